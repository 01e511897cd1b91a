"""Functions that choose each element from one of several arrays, and discard the others."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy._core.umath import clip as clip_ufunc  # type: ignore[attr-defined]
from numpy.typing import ArrayLike

from autograd.core.labels import labelled_like
from autograd.core.operands import as_array, as_operand
from autograd.core.overloading import Implementation, implements
from autograd.core.tensor import as_tensor
from autograd.core.types import Array, Operand, Outputs
from autograd.engine.batching import is_batched
from autograd.ops.array.indexing import nonzero
from autograd.ops.elementwise import selection
from autograd.ops.shape import cast
from autograd.overloads.arguments import NO_VALUE, Out
from autograd.overloads.array.queries import dtype_of
from autograd.overloads.array.shapes import converted
from autograd.overloads.protocols import deliver

implements(clip_ufunc)(selection.clip)  # `ndarray.clip` calls this ufunc.


@implements(np.where)
def where(condition: ArrayLike, /, *choices: ArrayLike) -> Outputs:
    chosen = converted(as_array(condition), bool)
    if len(choices) not in (0, 2):
        raise ValueError("either both or neither of x and y should be given")
    return (
        selection.where(chosen, *map(as_operand, choices)) if choices else nonzero.outputs(chosen)
    )


@implements(np.clip)
def clip(
    a: ArrayLike,
    a_min: ArrayLike | None = NO_VALUE,
    a_max: ArrayLike | None = NO_VALUE,
    out: Out = None,
    *,
    min: ArrayLike | None = NO_VALUE,
    max: ArrayLike | None = NO_VALUE,
    **keywords: object,
) -> Array:
    if (a_min is NO_VALUE) != (a_max is NO_VALUE):
        raise TypeError("clip() needs both a_min and a_max: pass None for no bound")
    if a_min is not NO_VALUE and (min is not NO_VALUE or max is not NO_VALUE):
        raise ValueError("pass either a_min and a_max, or min and max")
    original, a = a, as_array(a)
    given = (min, max) if a_min is NO_VALUE else (a_min, a_max)
    low, high = (None if x is None or x is NO_VALUE else as_operand(x) for x in given)
    if a.dtype.kind in "iu":  # A Python integer beyond the range of the dtype clips nothing.
        low = None if type(low) is int and low <= np.iinfo(a.dtype).min else low
        high = None if type(high) is int and high >= np.iinfo(a.dtype).max else high
    bounds = [x for x in (low, high) if x is not None]
    ufuncs: tuple[Implementation, ...]  # It is indexed by the number of bounds.
    ufuncs = np.positive, np.minimum if low is None else np.maximum, clip_ufunc
    return labelled_like(ufuncs[len(bounds)](a, *bounds, out=out, **keywords), original)


def _first_of(conditions: Sequence[Array], choices: Sequence[Operand]) -> Array:
    """For each element, the choice of the first true condition. The last choice is the default."""
    dtype = dtype_of(*choices)
    *rest, result = [cast(x, dtype) for x in choices]
    for condition, choice in zip(conditions[::-1], rest[::-1], strict=True):
        result = selection.where(condition, choice, result)
    return result


@implements(np.select)
def select(
    condlist: Sequence[ArrayLike], choicelist: Sequence[ArrayLike], default: ArrayLike = 0
) -> Array:
    if len(condlist) != len(choicelist) or not len(condlist):
        raise ValueError("select needs as many choices as conditions, and one at least")
    conditions = [as_array(x) for x in condlist]
    for k, condition in enumerate(conditions):
        if condition.dtype != bool:
            raise TypeError(f"entry {k} of condlist must be boolean, not {condition.dtype}")
    return _first_of(conditions, [as_operand(x) for x in (*choicelist, default)])


@implements(np.choose)
def choose(
    a: ArrayLike, choices: Iterable[ArrayLike], out: Out = None, mode: str = "raise"
) -> Array:
    operands = [as_operand(x) for x in choices]
    if not operands:
        raise ValueError("choose needs at least one choice")
    index = selection.choice(as_array(a), len(operands), mode)
    result = _first_of([index == k for k in range(len(operands))], [*operands, operands[0]])
    if out is not None and np.shape(out) != result.shape:
        raise TypeError(f"choose gives shape {result.shape}, but out has {np.shape(out)}")
    return deliver(result if result.ndim else result[()], out, "unsafe")


@implements(np.piecewise)
def piecewise(
    x: ArrayLike,
    condlist: Any,
    funclist: Sequence[Callable[..., ArrayLike] | ArrayLike],
    *args: object,
    **kw: object,
) -> Array:
    x = as_tensor(as_array(x))
    listed = isinstance(condlist, list | tuple) or np.ndim(condlist)
    if not listed or (x.ndim and not np.ndim(as_array(condlist[0]))):
        condlist = [condlist]
    conditions = [converted(as_array(condition), bool) for condition in condlist]
    count = len(conditions)
    if len(funclist) == count + 1:
        conditions.append(~np.any(np.stack(conditions), axis=0))
    elif len(funclist) != count:
        raise ValueError(f"{count} conditions need {count} or {count + 1} functions")
    y = np.zeros_like(x)
    for condition, piece in zip(conditions, funclist, strict=True):
        batched = is_batched(condition) and condition.shape == x.shape
        if not callable(piece) and batched:
            y[...] = selection.where(condition, converted(as_array(piece), x.dtype), y)
        elif not callable(piece):
            y[condition] = piece
        elif batched and x.dtype.kind in "fc":
            # Each example of the batch selects a different number of elements, so the function gets
            # every element. The unselected ones are NaN, which shows if the function mixes them in.
            found = as_array(piece(np.where(condition, x, np.nan).reshape(-1), *args, **kw))
            found = found.reshape(x.shape) if found.size == x.size else found
            y[...] = selection.where(condition, converted(found, x.dtype), y)
        elif (selected := x[condition]).size:
            y[condition] = piece(selected, *args, **kw)
    return y
