"""Calls of code that is not followed: compiled code, Python without source, and autograd itself."""

import traceback
import types
from functools import partial
from typing import Any

from autograd.core import objects, trees
from autograd.core.errors import ConversionError
from autograd.core.frames import (
    Location,
    is_installed_file,
    is_own_file,
    module_name,
    outwards,
    user_frame,
    user_location,
)
from autograd.core.tensor import Tensor, Trace, current, doubt, layers, to_plain
from autograd.engine.mutation import buffers, reach
from autograd.engine.mutation.loans import LOANS, before_write
from autograd.engine.mutation.shadows import SHADOWS
from autograd.source import twins
from autograd.source.lifting import Lifter, as_window, bare, is_plain_array
from autograd.source.routes import Args, Function, Kwargs, Thunk

_RULE = (
    "Wrap the call in a function with a derivative rule, with autograd.primitive. If its result is "
    "meant as a constant, pass autograd.stop_gradient(x)."
)
_OUTSIDE_PANDAS = (
    "pandas cannot hold a tracked value. Keep it in a variable of its own, as in df.y - x, or pass "
    "autograd.stop_gradient(x) to store it as a constant."
)
_MOVE = "Define it in a file or a notebook cell, where it can be read."
_HOLDING_ARRAYS = ("pandas.", "xarray.", "scipy.sparse.")
_TYPE_TESTS = frozenset({"isinstance", "isscalar", "type"})
_TESTED_TYPES = frozenset({"ndarray", "float", "floating", "isscalar", "Number", "Real", "generic"})


def call_ours(f: Function, args: Args, kwargs: Kwargs) -> Thunk:
    """The route of our own functions. They take Tensors in any tree, and follow callbacks."""
    if SHADOWS:
        args, kwargs = trees.replace(windowed, (args, kwargs))
    if LOANS and "out" in kwargs and is_plain_array(kwargs["out"]):
        before_write(kwargs["out"])
    return partial(f, *args, **kwargs)


def windowed(x: Any) -> Any:
    return as_window(x) if is_plain_array(x) else x


def call(f: Function, args: Args, kwargs: Kwargs) -> Thunk:
    """The route of any other code. It may write to its arguments, and may refuse a Tensor."""
    lift = Lifter(lambda x: as_window(x) if buffers.holds_tracked(x) else x)
    out = kwargs.get("out")
    args, kwargs = lift(args), lift(kwargs)
    if is_plain_array(out) and _python_function(f) is None:  # It is only written to.
        kwargs = {**kwargs, "out": out}
        lift.arrays.append(out)  # type: ignore[arg-type]
    if LOANS:
        for x in lift.arrays:
            before_write(x)
    if SHADOWS:
        for x in filter(buffers.holds_tracked, lift.subclassed):
            t = bare(x)
            trace = _refusing_trace([t]) or t.traced_by
            raise _explained(f, trace, f"\nThe value is in an array of class {type(x).__name__}.")
        _check_reach(f, lift.others)
    if not lift.tensors and not any(map(callable, args)):  # A callback may give tracked values.
        return partial(f, *args, **kwargs)
    if _python_function(f) is None:
        args = tuple(map(_for_compiled_code, args))
        kwargs = {name: _for_compiled_code(x) for name, x in kwargs.items()}
    elif lift.has_tracked():
        _check_type_tests(f)
    return partial(_guarded, f, args, kwargs, lift.tensors)


def _for_compiled_code(x: object) -> object:
    """A plain array in place of a Tensor that has no derivative to lose."""
    if type(x) is not Tensor or _refusing_trace([x]) is not None:
        return x
    if not buffers.is_tracked(x) and not isinstance(plain := buffers.as_plain_array(x), Tensor):
        return plain
    value = to_plain(x, "an array")
    return value.item() if x.is_weak else value


def _refusing_trace(tensors: list[Tensor]) -> Trace | None:
    """A trace that would lose something if one of `tensors` were converted."""
    for t in tensors:
        for layer in layers(current(t)):
            if layer.traced_by.differentiates or layer.traced_by.batched:
                return layer.traced_by
    return None


def _guarded(f: Function, args: Args, kwargs: Kwargs, tensors: list[Tensor]) -> Any:
    """Make the call. If it fails because of a Tensor, the error names it."""
    refusing = _refusing_trace(tensors)
    earlier = None if refusing is None else refusing.refused
    try:
        return f(*args, **kwargs)
    except Exception as error:
        cause = _refusal_behind(error)
        trace = cause.trace if cause is not None and isinstance(cause.trace, Trace) else refusing
        if trace is None or (cause is not None and (cause.is_explained or cause.trace is None)):
            raise
        if cause is not None:
            detail = "" if _why_not(f)[1] is _RULE else f"\nIn it, {cause}"
        elif _python_function(f) is not None:
            raise
        elif trace.refused is not earlier or "Tensor" in str(error) or _is_about_arguments(error):
            detail = f"\nIt raised {type(error).__name__}: {error}"
        else:
            raise
        raise _explained(f, trace, detail) from error


def _explained(f: Function, trace: Trace, detail: str) -> ConversionError:
    """The error for a value of `trace` that `f` cannot take."""
    kind = "a batched" if trace.batched else "a tracked"
    reason, remedy = _why_not(f)
    remedy = _OUTSIDE_PANDAS if _name(f).startswith("pandas.") else remedy
    error = trace.refusal(
        f"{kind} value was passed to {_name(f)}, which cannot be followed because {reason}.\n"
        f"  At {user_location()}\n{_way_there()}{remedy}{detail}"
    )
    error.is_explained = True
    return error


def _is_about_arguments(error: Exception) -> bool:
    """Whether compiled code raised `error` itself, as it does for an argument that is no array."""
    assert error.__traceback__ is not None
    inner = [frame.f_code for frame, _ in traceback.walk_tb(error.__traceback__.tb_next)]
    # Cython adds frames of its own, which have no arguments or variables.
    is_from_python = any(code.co_nlocals for code in inner)
    return isinstance(error, TypeError | ValueError) and not is_from_python


def _way_there() -> str:
    """A line that names the call by which the user's own code entered an installed package.

    That is the call to which a remedy can be applied. The line is empty outside any package.
    """
    entered = None
    for frame in outwards(user_frame()):
        file = frame.f_code.co_filename
        if is_own_file(file) or twins.is_standard(module_name(frame)):
            continue
        if is_installed_file(file):
            entered = frame
        elif entered is None:
            break
        else:
            package, where = module_name(entered).partition(".")[0], Location(file, frame.f_lineno)
            return f"It was reached by this call into {package}:\n  At {where}\n"
    return ""


def _refusal_behind(error: BaseException | None) -> ConversionError | None:
    while error is not None and not isinstance(error, ConversionError):
        error = error.__cause__ or error.__context__
    return error


def _python_function(f: Any) -> types.FunctionType | None:
    """The Python function that a call of `f` starts in, if there is one."""
    f = f.__init__ if isinstance(f, type) else f  # type: ignore[misc]
    return f if type(f) is types.FunctionType else None


def _why_not(f: Function) -> tuple[str, str]:
    """Why `f` is not followed, and what the user can do."""
    function = _python_function(f)
    verdict = None if function is None else twins.twin_of(function)
    if not isinstance(verdict, twins.Unfollowed):
        return "it is compiled code with no derivative rule", _RULE
    if "has changed" in verdict.reason:
        return verdict.reason, "Load its module again, or restart Python."
    return verdict.reason, _MOVE if "no source" in verdict.reason else _RULE


def _name(f: Any) -> str:
    short = str(getattr(f, "__name__", type(f).__name__))
    name = str(getattr(f, "__qualname__", None) or short.removeprefix("function "))  # As in f2py.
    name = short if name.startswith("pybind11_") else name
    module = getattr(f, "__module__", None)
    return name if module in (None, "__main__", "builtins") else f"{module}.{name}"


def _check_reach(f: Function, others: list[object]) -> None:
    """Warn if `f` can reach, other than as an argument, a plain array that holds tracked values."""
    function = _python_function(f)
    verdict = None if function is None else twins.twin_of(function)
    is_sourceless = isinstance(verdict, twins.Unfollowed) and "source" in verdict.reason
    # A method of pandas keeps its values in an attribute, and would skip a placeholder as missing.
    # A routine for graphs would likewise read one in a sparse matrix as a missing edge.
    roots = [x for x in others if str(type(x).__module__).startswith(_HOLDING_ARRAYS)]
    if is_sourceless:
        reach.check_reach(_name(f), function, others)
        return
    reached = objects.walk(roots, objects.referred_to_by)
    if any(is_plain_array(x) and buffers.holds_tracked(x) for x in reached):  # type: ignore[arg-type]
        reach.warn_of_reach(_name(f))


def _check_type_tests(f: Function) -> None:
    """Warn if Python without source may take another branch for a Tensor than for an array."""
    function = _python_function(f)
    assert function is not None
    names = set(function.__code__.co_names)
    if names & _TYPE_TESTS and names & _TESTED_TYPES and "Tensor" not in names:
        if (why := _why_not(f))[1] is not _RULE:
            doubt(
                f"{_name(f)} tests the type of a value, and cannot be followed because {why[0]}. A "
                f"tracked value is not an ndarray or a float there. {why[1]}"
            )
