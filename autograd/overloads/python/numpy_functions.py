"""The routes of NumPy's functions and ufuncs.

NumPy hands a call to a Tensor that is one of its main arguments. These routes add the other cases:
a Tensor in a list or in another object, a plain array that holds tracked values, a plain array as
the destination of tracked values, and a class that overrides NumPy's functions in Python.
"""

import functools
import importlib
import inspect
from functools import partial
from typing import Any

import numpy as np
from numpy.linalg import _umath_linalg

from autograd.core import labels
from autograd.core.errors import ConversionError
from autograd.core.habits import FOREIGN_KEYWORDS
from autograd.core.operands import as_operand
from autograd.core.overloading import FUNCTIONS, UFUNCS
from autograd.core.tensor import Tensor, holds_tensor
from autograd.engine.mutation import buffers
from autograd.engine.mutation.loans import LOANS, before_write
from autograd.engine.mutation.shadows import SHADOWS
from autograd.kernels import backend
from autograd.overloads.array.creation import CREATORS
from autograd.overloads.interop.foreign import is_sparse
from autograd.overloads.protocols import CONSTANT, array_function
from autograd.overloads.python import object_arrays, subclasses
from autograd.overloads.python.lifted_calls import (
    DISPATCHER,
    NOWHERE,
    PLAIN,
    SIMPLE,
    as_view,
    lifted_call,
    named,
    natively,
    opened,
    position_of_out,
)
from autograd.source import caches, routes, special, twins
from autograd.source.calls import callee, prepare
from autograd.source.lifting import Lifter, is_plain_array
from autograd.source.routes import Args, Function, Kwargs, Thunk, direct

_WRITING = named("copyto put putmask place put_along_axis fill_diagonal")  # To the first argument.
# These give a view where they can, so a plain array is first handed to them as it is.
_VIEWING = named(
    """reshape ravel transpose swapaxes moveaxis squeeze expand_dims atleast_1d atleast_2d
    atleast_3d real imag"""
)
# These do not read the elements of their arrays.
_DESCRIBING = named(
    """shape ndim size result_type can_cast common_type iscomplexobj isrealobj shares_memory
    may_share_memory zeros_like ones_like empty_like"""
)
COMPARING = named("allclose isclose array_equal array_equiv equal not_equal")
_WITH_CALLBACKS = named("apply_along_axis apply_over_axes piecewise pad")
_SPECIAL = _VIEWING | _DESCRIBING | COMPARING | _WITH_CALLBACKS


def _function(f: Any, args: Args, kwargs: Kwargs) -> Thunk:
    """The route of each function that NumPy dispatches by `__array_function__`."""
    if LOANS and kwargs.get("overwrite_input") and args and is_plain_array(args[0]):
        before_write(args[0])
    if f in _SPECIAL and args and (call := _special(f, args, kwargs)) is not None:
        return call
    if 0 < len(args) <= _written_at(f) and "out" not in kwargs:
        options = _simple_operand(tuple(kwargs.values())) if kwargs else None
        if (found := _simple_operand(args)) is None:
            if options is None:
                return partial(f, *args, **kwargs)
        elif type(found) is Tensor and f in FUNCTIONS:
            if options is None or type(options) is Tensor:
                is_usual = found.traced_by.nan_watch is None and not backend.gpu_in_use()
                if is_usual and (not kwargs or FOREIGN_KEYWORDS.isdisjoint(kwargs)):
                    return partial(FUNCTIONS[f], *args, **kwargs)
                return partial(array_function, f, args, kwargs)
    items = [x for arg in args for x in (arg if type(arg) in (tuple, list) else [arg])]
    owner, method = _overrider([*items, *kwargs.values()], "__array_function__")
    if method is not None:
        override = partial(callee(method), owner, f, (type(owner),), args, kwargs)
        return partial(_unless_declined, override, partial(f, *args, **kwargs))
    if owner is not None:
        return lifted_call(f, args, kwargs, natively)
    return without_overrides(f, args, kwargs)


@functools.cache
def _written_at(f: Function) -> int:
    """The position of the first argument that `f` may write to."""
    return 0 if f in _WRITING or f is np.nan_to_num else position_of_out(f)


def _simple_operand(args: Args) -> object:
    """A quick look at the usual arguments: numbers, numeric arrays, Tensors, and lists of those.

    It gives a Tensor among them, or None if there is none. Anything else that it meets is returned,
    and so is an array that may hold tracked values.
    """
    found = None
    for arg in args:
        for x in arg if type(arg) is list or type(arg) is tuple else (arg,):
            kind = type(x)
            if kind is Tensor:
                found = x
            elif kind not in PLAIN:
                return x
            elif kind is np.ndarray and (x.dtype.hasobject or (SHADOWS and buffers.shadow_of(x))):
                return x
    return found


def without_overrides(f: Any, args: Args, kwargs: Kwargs) -> Thunk:
    """The call of a function of NumPy's, as an ndarray would make it."""
    if f.__wrapped__ in CREATORS:  # This is the dispatcher for `like=`, which it takes first.
        return partial(f, *args, **kwargs)
    has_subclass = subclasses.are_involved(args, kwargs)
    if has_subclass and (call := subclasses.by_overload(f, args, kwargs)) is not None:
        return call
    has_method = bool(args) and special.followed_method(args[0], f.__name__) is not None
    has_polynomial = np.poly1d in map(type, args)
    # NumPy's own Python handles subclasses and its polynomials, and calls an object's method. It
    # can also do for an overload.
    if has_subclass or has_method or has_polynomial or (f not in FUNCTIONS and f not in CONSTANT):
        if twins.is_followed(f.__wrapped__):
            return prepare(f.__wrapped__, *args, **kwargs)
        if has_subclass:
            return subclasses.on_bases(f, args, kwargs, keeps_class=f is np.dot)
    args = opened(args)
    if object_arrays.are_among(args):
        return partial(f, *object_arrays.boxed(args), **kwargs)
    out_at = _written_at(f)
    if f is np.nan_to_num and kwargs.get("copy", args[1] if len(args) > 1 else True):
        out_at = NOWHERE
    by_name = [] if out_at else [kwargs.get(name) for name in ("a", "arr", "dst")]
    return lifted_call(f, args, kwargs, array_function, [*args[out_at : out_at + 1], *by_name])


def _call_method(x: Any, name: str, /, *args: Any, **kwargs: Any) -> Any:
    """NumPy's `_wrapfunc`, by which a function such as `np.choose` calls a method."""
    if type(x) in (list, tuple):
        x = callee(np.asarray)(x)
    if (method := callee(getattr)(x, name, None)) is not None:
        try:
            return callee(method)(*args, **kwargs)
        except ConversionError:
            raise
        except TypeError:  # The method's signature is not that of an ndarray's.
            pass
    return callee(_INTERNALS._wrapit)(x, name, *args, **kwargs)


_INTERNALS: Any = importlib.import_module("numpy._core.fromnumeric")
if not inspect.isfunction(_INTERNALS._wrapfunc):  # It is compiled from NumPy 2.6 on.
    routes.route(_INTERNALS._wrapfunc)(
        lambda f, args, kwargs: partial(_call_method, *args, **kwargs)
    )


def _special(f: Any, args: Args, kwargs: Kwargs) -> Thunk | None:
    if f in _VIEWING:
        return as_view(f, args[0], args, kwargs)
    if f in _DESCRIBING:
        is_plain = is_plain_array(args[0]) and not holds_tensor([args, *kwargs.values()])
        return partial(f, *args, **kwargs) if is_plain else None
    if f in COMPARING:
        if len(args) > 1:
            caches.check(args[0], args[1], is_tolerant=True)
        return None
    return _with_callbacks(f, args, kwargs)


def _with_callbacks(f: Any, args: Args, kwargs: Kwargs) -> Thunk | None:
    if f is np.pad and not any(map(callable, (*args, *kwargs.values()))):
        return None
    lift = Lifter()
    lift((args, kwargs))
    if not lift.tensors:  # A callback may give tracked values all the same.
        return prepare(f.__wrapped__, *args, **kwargs)

    def followed(x: Any) -> Any:
        if type(x) in (list, tuple):
            return type(x)(map(followed, x))
        if not callable(x) or isinstance(x, type):
            return x
        return lambda *args, **kwargs: Lifter()(callee(x)(*args, **kwargs))

    options = {name: followed(x) for name, x in kwargs.items()}
    return lifted_call(f, followed(args), options, array_function)


def _overrider(args: Any, protocol: str) -> tuple[Any, Function | None]:
    """The first argument whose class overrides NumPy's `protocol`, and the method if followed."""
    found = [
        x
        for x in args
        if type(x) not in SIMPLE
        and not backend.on_device(x)
        and special.lookup(type(x).__mro__, protocol)
        not in (special.MISSING, vars(np.ndarray)[protocol])
    ]
    # NumPy asks a subclass before its base.
    kinds = set(map(type, found))
    found.sort(key=lambda x: any(type(x) in kind.__mro__[1:] for kind in kinds))
    for x in found:
        if (method := special.followed_method(x, protocol)) is not None:
            return x, method
    return found[0] if found else None, None


def _unless_declined(override: Thunk, native: Thunk) -> Any:
    result = override()
    return native() if result is NotImplemented else result


def _ufunc(f: Any, args: Args, kwargs: Kwargs) -> Thunk:
    """The route of each ufunc."""
    if (f in COMPARING or f is np.subtract) and len(args) > 1:
        caches.check(args[0], args[1], by_distance=f is np.subtract)
    elif not kwargs and len(args) == f.nin:
        kind = type(args[0])
        if not SHADOWS and (SIMPLE if f in UFUNCS else PLAIN).issuperset(map(type, args)):
            if Tensor not in map(type, args) or not object_arrays.are_among(args):
                return partial(f, *args)
        if len(args) == 1 and kind is np.ndarray:
            return partial(f, buffers.read(args[0]))
        if f is np.matmul and labels.is_pandas(args[0]):
            return prepare(args[0].__matmul__, args[1])
    return of_ufunc(f.__call__, args, kwargs)


def of_ufunc(f: Any, args: Args, kwargs: Kwargs, asks_overrides: bool = True) -> Thunk:
    """The route of a method of a ufunc, such as `reduce` or `__call__`."""
    ufunc, name = f.__self__, f.__name__
    if name == "__call__":
        f, outs = ufunc, args[ufunc.nin :]
    else:
        out_at = {"at": 0, "reduce": 3, "accumulate": 3, "reduceat": 4}.get(name, NOWHERE)
        outs = args[out_at : out_at + 1]
    out = kwargs.get("out")
    if out is ... and _holds_tensor(args):  # It asks for an array, even of no axes.
        rest = {key: x for key, x in kwargs.items() if key != "out"}
        return partial(_as_arrays, of_ufunc(getattr(ufunc, name), args, rest, asks_overrides))
    operands = (*args, *(out if type(out) is tuple else [out]))
    owner, method = _overrider(operands if asks_overrides else (), "__array_ufunc__")
    if method is not None and (inputs := _as_override_takes(ufunc, name, args, kwargs)):
        override = partial(callee(method), owner, ufunc, name, *inputs[0], **inputs[1])
        return partial(_unless_declined, override, partial(f, *args, **kwargs))
    if owner is None:
        if f is ufunc and len(args) == 1 and not kwargs and is_sparse(args[0]):
            # NumPy takes a sparse matrix for one object, and calls its method of the ufunc's name.
            names = [key for key, each in special.UNARY.items() if each is f] + [f.__name__]
            if hasattr(args[0], names[0]):
                return prepare(getattr(args[0], names[0]))
        if subclasses.are_involved(args, kwargs):
            return subclasses.on_bases(f, args, kwargs, keeps_class=kwargs.get("subok", True))
        is_key = [k == 1 and name in ("at", "reduceat") for k in range(len(args))]
        args = tuple(x if key else opened((x,))[0] for x, key in zip(args, is_key, strict=True))
        if object_arrays.are_among(args) or (ufunc.ntypes == 1 and ufunc.types[0].endswith("O")):
            return partial(f, *object_arrays.boxed(args), **kwargs)
    return lifted_call(f, args, kwargs, _with_lists_stacked, outs)


def _holds_tensor(args: Args) -> bool:
    lift = Lifter()
    lift(args)
    return bool(lift.tensors) or lift.has_tracked()


def _as_arrays(call: Thunk) -> Any:
    result, convert = call(), callee(np.asanyarray)
    return tuple(map(convert, result)) if type(result) is tuple else convert(result)


def _as_override_takes(
    ufunc: np.ufunc, name: str, args: Args, kwargs: Kwargs
) -> tuple[Args, Kwargs] | None:
    """The inputs and the keywords of a call, as NumPy gives them to `__array_ufunc__`."""
    count = {"__call__": ufunc.nin, "reduce": 1, "accumulate": 1, "reduceat": 2}.get(name, 3)
    if len(args) < min(count, 1):
        return None
    inputs, rest = args[:count], args[count:]
    names = ("axis", "dtype", "out", "keepdims", "initial", "where")
    more = {"out": rest} if name == "__call__" and rest else dict(zip(names, rest, strict=False))
    options = {**more, **kwargs}
    out = options.pop("out", None)
    outs = out if type(out) is tuple else (out,)
    if options.get("initial") is np._NoValue:
        del options["initial"]
    return inputs, options if all(x is None for x in outs) else {**options, "out": outs}


def _with_lists_stacked(f: Any, args: Args, kwargs: Kwargs) -> Any:
    def stacked(k: int, x: Any) -> Any:
        is_key = k == 1 and f.__name__ == "at"
        return as_operand(x) if type(x) in (list, tuple) and not is_key and holds_tensor(x) else x

    return f(*[stacked(k, x) for k, x in enumerate(args)], **kwargs)


# The array API's wrappers of NumPy call these ufuncs, which lie behind `np.linalg.solve`.
@routes.substitutes(_umath_linalg.solve)
def _solve_columns(a: Any, b: Any, signature: str | None = None) -> Any:
    return callee(np.linalg.solve)(a, b)


@routes.substitutes(_umath_linalg.solve1)
def _solve_vectors(a: Any, b: Any, signature: str | None = None) -> Any:
    return _solve_columns(a, callee(np.expand_dims)(b, -1))[..., 0]


routes.CLASS_ROUTES.update({DISPATCHER: _function, np.ufunc: _ufunc})
# Some of these are written in Python, but there is nothing in them to follow.
_INERT = "errstate finfo iinfo issubdtype dtype seterr geterr broadcast_shapes ndindex"
routes.route(*named(_INERT), *named("__enter__ __exit__", np.errstate))(direct)
