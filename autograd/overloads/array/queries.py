"""Questions about dtypes, which read no values, and tests of values."""

from typing import Any

import numpy as np

from autograd.core.operands import as_array, as_operand
from autograd.core.overloading import implements
from autograd.core.tensor import UNTRACKED, Tensor, current, decided
from autograd.core.types import Array
from autograd.ops.elementwise import logic
from autograd.overloads.protocols import promotes_as


@implements(np.result_type)
def dtype_of(*arrays_and_dtypes: Any) -> np.dtype[Any]:
    return np.result_type(*map(promotes_as, arrays_and_dtypes))


@implements(np.can_cast)
def can_cast(from_: Any, to: Any, casting: Any = "safe") -> bool:
    from_, to = (x.dtype if isinstance(x, Tensor) else x for x in (from_, to))
    return np.can_cast(from_, to, casting)


@implements(np.common_type)
def common_type(*arrays: Array) -> Any:
    return np.common_type(*[np.empty(0, x.dtype) for x in arrays])


@implements(np.min_scalar_type)
def min_scalar_type(a: Array, /) -> np.dtype[Any]:
    return a.dtype if a.ndim else np.min_scalar_type(decided(a))  # a scalar's goes by its value


implements(np.iscomplexobj)(lambda x: x.dtype.kind == "c")
implements(np.isrealobj)(lambda x: x.dtype.kind != "c")
implements(np.iscomplex)(lambda x: np.imag(x) != 0)
implements(np.isreal)(lambda x: np.imag(x) == 0)


@implements(np.isposinf)
def isposinf(x: Any, out: Any = None) -> Array:
    return np.logical_and(np.isinf(as_array(x)), ~np.signbit(as_array(x)), out=out)


@implements(np.isneginf)
def isneginf(x: Any, out: Any = None) -> Array:
    return np.logical_and(np.isinf(as_array(x)), np.signbit(as_array(x)), out=out)


@implements(np.isclose)
def isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Array:
    return logic.isclose(*map(as_operand, (a, b, rtol, atol)), bool(equal_nan))


def _everywhere(mask: Array) -> Any:
    """A Python bool, as in NumPy, unless it is batched or being compiled."""
    found = np.all(mask)
    traced = isinstance(found, Tensor) and current(found).traced_by is not UNTRACKED
    return found if traced else bool(found)


@implements(np.allclose)
def allclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Any:
    return _everywhere(isclose(a, b, rtol, atol, equal_nan))


def _comparable(*given: Any) -> list[Array] | None:
    """The arrays, or None if one is ragged or is not numbers, and so equals no Tensor."""
    try:
        return [as_array(x) for x in given]
    except (TypeError, ValueError):
        if any(getattr(x, "dtype", None) == np.dtype(object) or np.ma.isMA(x) for x in given):
            raise
        return None


@implements(np.array_equal)
def array_equal(a1: Any, a2: Any, equal_nan: bool = False) -> Any:
    pair = _comparable(a1, a2)
    if pair is None or pair[0].shape != pair[1].shape:
        return False
    x, y = pair
    return _everywhere((x == y) | (np.isnan(x) & np.isnan(y)) if equal_nan else x == y)


@implements(np.array_equiv)
def array_equiv(a1: Any, a2: Any) -> Any:
    pair = _comparable(a1, a2)
    if pair is None:
        return False
    x, y = pair
    lengths = zip(x.shape[::-1], y.shape[::-1], strict=False)
    return all(m == n or 1 in (m, n) for m, n in lengths) and _everywhere(x == y)
