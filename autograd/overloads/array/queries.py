"""Queries of dtypes, and tests of values such as `isclose` and `array_equal`."""

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from autograd.core.operands import as_array, as_operand
from autograd.core.overloading import implements
from autograd.core.tensor import UNTRACKED, Tensor, current, decided
from autograd.core.types import Array, DType
from autograd.ops.elementwise import logic
from autograd.overloads.arguments import Casting, Out
from autograd.overloads.elementwise.ufunc_calls import promotes_as


@implements(np.result_type)
def dtype_of(*arrays_and_dtypes: ArrayLike | DTypeLike) -> DType:
    return np.result_type(*map(promotes_as, arrays_and_dtypes))


@implements(np.can_cast)
def can_cast(from_: Array | DTypeLike, to: Tensor | DTypeLike, casting: Casting = "safe") -> bool:
    from_ = from_.dtype if isinstance(from_, Tensor) else from_
    to = to.dtype if isinstance(to, Tensor) else to
    return np.can_cast(from_, to, casting)


@implements(np.common_type)
def common_type(*arrays: Array) -> type[np.inexact]:
    return np.common_type(*[np.empty(0, x.dtype) for x in arrays])


@implements(np.min_scalar_type)
def min_scalar_type(a: Array, /) -> DType:
    return a.dtype if a.ndim else np.min_scalar_type(decided(a))  # A scalar's value decides.


implements(np.iscomplexobj)(lambda x: x.dtype.kind == "c")
implements(np.isrealobj)(lambda x: x.dtype.kind != "c")
implements(np.iscomplex)(lambda x: np.imag(x) != 0)
implements(np.isreal)(lambda x: np.imag(x) == 0)


@implements(np.isposinf)
def isposinf(x: ArrayLike, out: Out = None) -> Array:
    return np.logical_and(np.isinf(as_array(x)), ~np.signbit(as_array(x)), out=out)


@implements(np.isneginf)
def isneginf(x: ArrayLike, out: Out = None) -> Array:
    return np.logical_and(np.isinf(as_array(x)), np.signbit(as_array(x)), out=out)


@implements(np.isclose)
def isclose(
    a: ArrayLike,
    b: ArrayLike,
    rtol: ArrayLike = 1e-5,
    atol: ArrayLike = 1e-8,
    equal_nan: bool = False,
) -> Array:
    return logic.isclose(*map(as_operand, (a, b, rtol, atol)), bool(equal_nan))


def _everywhere(mask: Array) -> bool | Array:
    """Whether all of `mask` is true: a Python bool, unless `mask` is batched or being compiled."""
    found = np.all(mask)
    if isinstance(found, Tensor) and current(found).traced_by is not UNTRACKED:
        return found
    return bool(found)


@implements(np.allclose)
def allclose(
    a: ArrayLike,
    b: ArrayLike,
    rtol: ArrayLike = 1e-5,
    atol: ArrayLike = 1e-8,
    equal_nan: bool = False,
) -> bool | Array:
    return _everywhere(isclose(a, b, rtol, atol, equal_nan))


def _comparable(*given: ArrayLike) -> list[Array] | None:
    """The arguments as arrays, or None if one is ragged or not numeric, and so equals no Tensor."""
    try:
        return [as_array(x) for x in given]
    except (TypeError, ValueError):
        if any(getattr(x, "dtype", None) == np.dtype(object) or np.ma.isMA(x) for x in given):
            raise
        return None


@implements(np.array_equal)
def array_equal(a1: ArrayLike, a2: ArrayLike, equal_nan: bool = False) -> bool | Array:
    pair = _comparable(a1, a2)
    if pair is None or pair[0].shape != pair[1].shape:
        return False
    x, y = pair
    return _everywhere((x == y) | (np.isnan(x) & np.isnan(y)) if equal_nan else x == y)


@implements(np.array_equiv)
def array_equiv(a1: ArrayLike, a2: ArrayLike) -> bool | Array:
    pair = _comparable(a1, a2)
    if pair is None:
        return False
    x, y = pair
    lengths = zip(x.shape[::-1], y.shape[::-1], strict=False)
    return all(m == n or 1 in (m, n) for m, n in lengths) and _everywhere(x == y)
