"""Gives derivatives to an answer that SciPy has computed.

SciPy runs on plain values, so the checks, errors, signs and order are those of the installed
release. A rule then writes the same answer as a formula in differentiable calls. Only the
derivatives of that formula are used.
"""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np

from autograd.core import trees
from autograd.core.operands import as_array, floating
from autograd.core.rules import parameter_names
from autograd.core.tensor import Tensor
from autograd.core.types import Array, Shape, Tree
from autograd.ops.elementwise.identities import rounded_as
from autograd.ops.linalg.factors import undefined
from autograd.ops.shape import cast, stop_gradient
from autograd.overloads.protocols import run_plain
from autograd.overloads.python.numbers import as_number
from autograd.overloads.scipy.bridge import ORIGINALS, instead_of
from autograd.source.routes import Function

# How many last axes of an operand belong to one problem. A tuple is for a tuple of operands.
Core: TypeAlias = int | tuple[int, ...]


class _OnCopies:
    """Calls a function on copies, since SciPy may overwrite an array or refuse a read-only one."""

    # Whether the result was a Python number. An op makes it NumPy's, which promotes differently.
    gave_number = False

    def __init__(self, function: Function) -> None:
        self.function, self.__name__ = function, function.__name__
        self.__module__ = getattr(function, "__module__", "scipy")

    def __call__(self, /, *args: object, **kwargs: object) -> object:
        args, kwargs = trees.replace(_copied, (args, kwargs))
        result = self.function(*args, **kwargs)
        self.gave_number = type(result) in (float, complex)
        return result


def _copied(x: object) -> object:
    return x.copy("K") if isinstance(x, np.ndarray) else x


def computed(function: Function, /, *args: object, **kwargs: object) -> Any:
    """The result of `function` for the plain values of its arguments, as a constant."""
    call = _OnCopies(function)
    value = run_plain(call, args, kwargs, constant=True)
    return as_number(value) if call.gave_number else value


def answer(value: Array, formula: Array) -> Array:
    """The constant `value`, with the derivatives of `formula`, which has as many elements."""
    if not isinstance(formula, Tensor) or not np.size(value):
        return value
    if not hasattr(value, "dtype") or getattr(value, "is_weak", False):
        return as_number(answer(as_array(value).reshape(1), formula)[0])
    x = formula if value.dtype.kind == "c" else formula.real
    return rounded_as(cast(x.reshape(value.shape), value.dtype), value)


def checked_answer(value: Array, formula: Array) -> Array:
    """`answer`, for a formula that may take another branch than SciPy. Its slope is then NaN."""
    if not value.size:
        return value
    formula = formula.reshape(value.shape)
    tolerance = float(np.finfo(value.dtype).eps) ** 0.25 * (1 + abs(value).max())
    agrees = abs(stop_gradient(formula) - value).max() <= tolerance
    return answer(value, undefined(formula, ~agrees))


def aligned(value: Array, formula: Array, axis: int) -> Array:
    """`answer`, for vectors along `axis` whose signs or phases may differ from SciPy's."""
    overlap = (np.conj(stop_gradient(formula)) * value).sum(axis=axis, keepdims=True)
    overlap = np.where(overlap == 0, 1, overlap)
    return answer(value, formula * (overlap / abs(overlap)))


def rule_of(original: Function, **cores: Core) -> Callable[[Function], Function]:
    """Make SciPy's `original` differentiable, by a rule that returns its answer with derivatives.

    The rule's first parameter is SciPy's answer. Its others are filled by name from the call, with
    SciPy's defaults. It returns NotImplemented for options that have no derivative.

    Args:
        original: SciPy's function.
        cores: The operands, which the rule gets as floating arrays. Where SciPy takes a stack of
            problems, the rule is run on each. A core of -1 leaves the stacks to the rule.
    """
    signature = inspect.signature(original)

    def decorate(rule: Function) -> Function:
        names = parameter_names(rule)[1:]

        def ours(*args: object, **kwargs: object) -> Tree:
            call = signature.bind(*args, **kwargs)
            for name in cores.keys() & call.arguments.keys():
                call.arguments[name] = _operand(call.arguments[name], cores[name])
            args, kwargs = call.args, call.kwargs
            value = computed(ORIGINALS[ours], *args, **kwargs)
            call.apply_defaults()
            given = {name: call.arguments[name] for name in names if name in call.arguments}
            with np.errstate(all="ignore"):
                found = _over_stack(rule, value, given, cores)
            if found is NotImplemented:
                return run_plain(_OnCopies(ORIGINALS[ours]), args, kwargs, constant=False)
            return found

        ours.__name__ = ours.__qualname__ = rule.__name__
        ours.__module__ = rule.__module__
        ours.__doc__ = f"SciPy's `{rule.__name__}`, with derivatives."
        public = instead_of(original)(ours)
        public.__signature__ = signature  # type: ignore[attr-defined]
        return public

    return decorate


def _operand(x: Any, core: Core) -> Any:
    if x is None:
        return None
    if isinstance(core, int):
        return floating(x)
    # The parts of a tuple may be indices or flags, which keep their types.
    return tuple(y if isinstance(y, bool) else as_array(y) for y in x)


def _stack_of(x: Any, core: int) -> Shape:
    return () if core < 0 else np.shape(x)[: max(np.ndim(x) - core, 0)]


def _over_stack(
    rule: Function, value: Tree, given: dict[str, Any], cores: Mapping[str, Core]
) -> Any:
    """Run `rule` on each problem of a stack, and join its results."""

    def each(name: str, visit: Callable[[Any, int], Any]) -> Any:
        x, core = given[name], cores[name]
        return visit(x, core) if isinstance(core, int) else tuple(map(visit, x, core))

    stacks: list[Shape] = []
    for name in cores:
        each(name, lambda x, core: stacks.append(_stack_of(x, core)))
    stack = np.broadcast_shapes(*stacks)
    if not stack:
        return rule(value, **given)
    if 0 in stack:
        return value
    # Some releases of SciPy give a list for a stack, where they give a tuple for one problem.
    leaves, structure = trees.flatten(tuple(value) if isinstance(value, list) else value)

    def problem(index: tuple[int, ...]) -> Any:
        def part(x: Any, core: int) -> Any:
            own = _stack_of(x, core)
            return np.broadcast_to(x, stack + x.shape[len(own) :])[index] if own else x

        one = [y[index] if np.shape(y)[: len(stack)] == stack else y for y in leaves]
        operands = {name: each(name, part) for name in cores}
        return rule(trees.unflatten(structure, one), **given | operands)

    results = [problem(index) for index in np.ndindex(stack)]
    if results[0] is NotImplemented:
        return NotImplemented
    columns = zip(*[trees.flatten(result)[0] for result in results], strict=True)
    joined = [
        np.stack(parts).reshape(y.shape) if np.shape(y)[: len(stack)] == stack else y
        for y, parts in zip(leaves, columns, strict=True)
    ]
    return trees.unflatten(trees.flatten(value)[1], joined)
