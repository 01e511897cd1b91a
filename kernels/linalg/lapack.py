"""Calls the BLAS and LAPACK that NumPy is linked to, for routines that NumPy does not offer.

Each function takes large real matrices on the host. It gives None for any other operand, and where
the library goes by a name that we do not know. The caller then uses NumPy's own functions.
"""

import ctypes
import functools
import importlib
import math
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..backend import NDArray

_FEWEST_ROWS = 48  # On a smaller matrix, a call through ctypes costs more than it saves.


class Symbols(NamedTuple):
    functions: list[Any]  # One that the library lacks is None.
    is_wide: bool  # Whether its integers have 64 bits.


def find(required: Sequence[str], optional: Sequence[str] = ()) -> Symbols | None:
    """The functions of NumPy's BLAS or LAPACK that have these names, in one of the known forms."""
    try:
        library = ctypes.CDLL(importlib.import_module("numpy._core._multiarray_umath").__file__)
    except (ImportError, OSError):
        return None
    config = np.show_config("dicts").get("Build Dependencies", {}).get("blas", {})
    spellings = [("scipy_{}64_", True), ("{}64_", True), ("{}$NEWLAPACK$ILP64", True)]
    spellings += [("{}_64", True), ("scipy_{}", False)]
    if "64" not in str(config.get("name")) and "USE64BITINT " not in str(config):
        spellings.append(("{}", False))
    for spelling, is_wide in spellings:
        found = [getattr(library, spelling.format(name), None) for name in (*required, *optional)]
        if all(found[: len(required)]):
            return Symbols(found, is_wide)
    return None


@functools.cache
def _routine(name: str) -> Symbols | None:
    return find([f"{name}_"])


def _takes(name: str, a: object) -> bool:
    """Whether `a` is a matrix that is worth a call of the routine `name`, and there is one."""
    if type(a) is not np.ndarray or a.ndim != 2 or a.dtype != np.float64:
        return False
    return _FEWEST_ROWS <= len(a) == a.shape[1] and _routine(name) is not None


def _call(name: str, *args: Any) -> int:
    """Call a Fortran routine. A None among `args` stands for its `info`, which is returned."""
    found = _routine(name)
    assert found is not None
    integer = ctypes.c_int64 if found.is_wide else ctypes.c_int32
    info = integer(0)

    def reference(x: Any) -> Any:
        if isinstance(x, np.ndarray):
            return ctypes.c_void_p(x.ctypes.data)
        if isinstance(x, str):
            return x.encode()
        return ctypes.byref(
            info if x is None else integer(x) if type(x) is int else ctypes.c_double(x)
        )

    lengths = [ctypes.c_size_t(1) for x in args if isinstance(x, str)]  # Fortran takes these last.
    found.functions[0](*map(reference, args), *lengths)
    return info.value


class LU(NamedTuple):
    """The factors of a matrix, in Fortran's order, as `getrf` leaves them."""

    packed: NDArray
    pivots: NDArray

    def solve_transposed(self, b: object) -> NDArray | None:
        """The solution of `a.T @ x = b`."""
        if type(b) is not np.ndarray or b.ndim != 2 or b.dtype != np.float64:
            return None
        x, n = np.array(b, order="F"), len(self.packed)
        _call("dgetrs", "T", n, x.shape[1], self.packed, n, self.pivots, x, n, None)
        return x

    def transposed_inverse(self) -> NDArray:
        inverse = self.solve_transposed(np.eye(len(self.packed)))
        assert inverse is not None
        return inverse


def _unfactored(a: NDArray, name: str) -> LU:
    found = _routine(name)
    assert found is not None
    return LU(np.array(a, order="F"), np.empty(len(a), np.int64 if found.is_wide else np.int32))


def solve(a: NDArray, b: NDArray) -> tuple[NDArray, LU] | None:
    """`np.linalg.solve` with the factors that it has made, unless `a` is singular."""
    if not _takes("dgesv", a) or type(b) is not np.ndarray or b.dtype != a.dtype:
        return None
    if b.ndim != 2 or len(b) != len(a) or not b.size:
        return None
    factors, x, n = _unfactored(a, "dgesv"), np.array(b, order="F"), len(a)
    if _call("dgesv", n, x.shape[1], factors.packed, n, factors.pivots, x, n, None):
        return None
    return np.ascontiguousarray(x), factors


def slogdet(a: NDArray) -> tuple[tuple[np.float64, np.float64], LU] | None:
    """`np.linalg.slogdet` with the factors that it has made, if those are finite and regular."""
    if not _takes("dgetrf", a):
        return None
    factors, n = _unfactored(a, "dgetrf"), len(a)
    is_singular = _call("dgetrf", n, n, factors.packed, n, factors.pivots, None)
    diagonal = factors.packed.diagonal()
    if is_singular or not np.isfinite(diagonal).all():
        return None
    flips = np.count_nonzero(factors.pivots != np.arange(1, n + 1)) + np.count_nonzero(diagonal < 0)
    log = functools.reduce(operator.add, map(math.log, np.abs(diagonal).tolist()))
    return (np.float64(1 - flips % 2 * 2), np.float64(log)), factors


def det(a: NDArray) -> tuple[np.float64, LU] | None:
    """`np.linalg.det` with the factors that it has made, if those are finite and regular."""
    if (found := slogdet(a)) is None:
        return None
    (sign, log), factors = found
    return sign * (math.exp(log) if abs(log) < 700 else np.exp(log)), factors


# To Fortran, a matrix in C's order is its own transpose, and its lower triangle is the upper one.


def _stored(x: NDArray, form: str) -> tuple[NDArray, str, str]:
    """The memory of `x`, the half with its triangle `form`, and the flag that gives `x.T`."""
    if x.flags.f_contiguous and x.flags.aligned:
        return x, form, "T"
    return np.require(x, requirements=["C", "A"]), "U" if form == "L" else "L", "N"


def _keep(x: NDArray, form: str) -> NDArray:
    """Put zeros outside the triangle `form` of `x`, which is in C's order."""
    if form != "G":
        half, rest = ("L", x[:-1, 1:]) if form == "L" else ("U", x[1:, :-1])
        _call("dlaset", half, len(rest), len(rest), 0.0, 0.0, rest, len(x))
    return x


def triangular_product(x: NDArray, y: NDArray, forms: str) -> NDArray | None:
    """`triangular.product`, if `x` is a triangle."""
    if forms[0] == "G" or not _takes("dtrmm", x) or not _takes("dlaset", y) or len(x) != len(y):
        return None
    triangle, half, how = _stored(x, forms[0])
    out, n = _keep(np.array(y, order="C"), forms[1]), len(x)
    _call("dtrmm", "R", half, how, "N", n, n, 1.0, triangle, n, out, n)
    return _keep(out, forms[2])


def invert_lower(a: NDArray) -> NDArray | None:
    """The inverse of the lower triangle of `a`, unless that is singular."""
    if not _takes("dtrtri", a) or not _takes("dlaset", a):
        return None
    out = _keep(np.array(a, order="C"), "L")
    return None if _call("dtrtri", "U", "N", len(a), out, len(a), None) else out
