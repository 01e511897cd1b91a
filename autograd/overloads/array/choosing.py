"""Functions that choose each element from one of several arrays, and discard the others."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy._core.umath import clip as clip_ufunc  # type: ignore[attr-defined]

from autograd.core.labels import labelled_like
from autograd.core.operands import as_array, as_operand
from autograd.core.overloading import implements
from autograd.core.tensor import as_tensor
from autograd.core.types import Array
from autograd.engine.batching import is_batched
from autograd.ops.array.indexing import nonzero
from autograd.ops.elementwise import selection
from autograd.ops.shape import cast
from autograd.overloads.arguments import NO_VALUE
from autograd.overloads.array.queries import dtype_of
from autograd.overloads.array.shapes import converted
from autograd.overloads.protocols import deliver

implements(clip_ufunc)(selection.clip)  # what `ndarray.clip` calls


@implements(np.where)
def where(condition: Any, /, *choices: Any) -> Any:
    chosen = converted(as_array(condition), bool)
    if len(choices) not in (0, 2):
        raise ValueError("either both or neither of x and y should be given")
    return selection.where(chosen, *map(as_operand, choices)) if choices else nonzero(chosen)


@implements(np.clip)
def clip(
    a: Any,
    a_min: Any = NO_VALUE,
    a_max: Any = NO_VALUE,
    out: Any = None,
    *,
    min: Any = NO_VALUE,
    max: Any = NO_VALUE,
    **keywords: Any,
) -> Array:
    if (a_min is NO_VALUE) != (a_max is NO_VALUE):
        raise TypeError("clip() needs both a_min and a_max: pass None for no bound")
    if a_min is not NO_VALUE and (min is not NO_VALUE or max is not NO_VALUE):
        raise ValueError("pass either a_min and a_max, or min and max")
    model, a, given = a, as_array(a), (min, max) if a_min is NO_VALUE else (a_min, a_max)
    low, high = (None if x is None or x is NO_VALUE else as_operand(x) for x in given)
    if a.dtype.kind in "iu":  # a Python integer that the dtype cannot hold is no bound
        low = None if type(low) is int and low <= np.iinfo(a.dtype).min else low
        high = None if type(high) is int and high >= np.iinfo(a.dtype).max else high
    bounds = [x for x in (low, high) if x is not None]
    ufuncs: Any = np.positive, np.minimum if low is None else np.maximum, clip_ufunc
    return labelled_like(ufuncs[len(bounds)](a, *bounds, out=out, **keywords), model)


def _first_of(conditions: Sequence[Array], choices: Sequence[Array]) -> Array:
    """The choice of the first condition that holds, or else the last choice."""
    dtype = dtype_of(*choices)
    *rest, result = [cast(x, dtype) for x in choices]
    for condition, choice in zip(conditions[::-1], rest[::-1], strict=True):
        result = selection.where(condition, choice, result)
    return result


@implements(np.select)
def select(condlist: Any, choicelist: Any, default: Any = 0) -> Array:
    if len(condlist) != len(choicelist) or not len(condlist):
        raise ValueError("select needs as many choices as conditions, and one at least")
    conditions = [as_array(x) for x in condlist]
    for k, condition in enumerate(conditions):
        if condition.dtype != bool:
            raise TypeError(f"entry {k} of condlist must be boolean, not {condition.dtype}")
    return _first_of(conditions, [as_operand(x) for x in (*choicelist, default)])


@implements(np.choose)
def choose(a: Any, choices: Any, out: Any = None, mode: str = "raise") -> Array:
    choices = [as_operand(x) for x in choices]
    if not choices:
        raise ValueError("choose needs at least one choice")
    index = selection.choice(as_array(a), len(choices), mode)
    result = _first_of([index == k for k in range(len(choices))], [*choices, choices[0]])
    if out is not None and np.shape(out) != result.shape:
        raise TypeError(f"choose gives shape {result.shape}, but out has {np.shape(out)}")
    return deliver(result if result.ndim else result[()], out, "unsafe")


@implements(np.piecewise)
def piecewise(x: Any, condlist: Any, funclist: Any, *args: Any, **kw: Any) -> Array:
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
            # Examples select different numbers of elements, so the function gets all of them. The
            # others are NaN, which shows in the result if it mixes elements.
            found = as_array(piece(np.where(condition, x, np.nan).reshape(-1), *args, **kw))
            found = found.reshape(x.shape) if found.size == x.size else found
            y[...] = selection.where(condition, converted(found, x.dtype), y)
        elif (selected := x[condition]).size:
            y[condition] = piece(selected, *args, **kw)
    return y
