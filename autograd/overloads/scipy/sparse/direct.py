"""`spsolve`, `splu` and `spsolve_triangular`. The solves for derivatives reuse the factors."""

import functools
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse
import scipy.sparse.linalg
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg._dsolve import _superlu, linsolve

from autograd.core.tensor import Tensor, doubt, has_effect, to_plain
from autograd.core.types import Array, DType, NDArray
from autograd.engine.mutation import buffers
from autograd.ops.shape import cast
from autograd.overloads.scipy.arrays import gather
from autograd.overloads.scipy.sparse.entries import (
    Matrix,
    anywhere,
    compiled,
    flat,
    intercepts,
    method,
    peeked,
    summed,
    varies_in_batch,
)
from autograd.overloads.scipy.sparse.matmul import compressed
from autograd.overloads.scipy.sparse.operators import dense, frozen, holds_tracked, without_rule
from autograd.overloads.scipy.sparse.product_op import Pattern, assembled
from autograd.overloads.scipy.sparse.solve_op import NOTHING, System, solve
from autograd.overloads.scipy.sparse.zeros import note_kept
from autograd.source import leftovers, routes
from autograd.source.calls import callee
from autograd.source.routes import Thunk

SuperLU = Any  # SciPy has no annotations.


class Factored(System):
    """Solves by LU factors, which it keeps for as long as it is given the same values.

    Args:
        name: The routine that the user has called, for messages.
        pattern: That of a CSC matrix.
        factor: Gives the factors of a CSC matrix.
    """

    def __init__(
        self, name: str, pattern: Pattern, dtype: DType, factor: Callable[[Matrix], SuperLU]
    ) -> None:
        super().__init__(pattern, dtype)
        self.name, self.factor = name, factor
        self.latest: tuple[Matrix, SuperLU] | None = None

    def factors(self, values: NDArray) -> tuple[Matrix, SuperLU]:
        latest = self.latest
        if latest is None or not np.array_equal(latest[0].data, values):
            matrix = assembled(values.astype(self.dtype), self.oriented(False))
            latest = self.latest = matrix, self.factor(matrix)
        return latest

    def solve(self, values: NDArray, b: NDArray, transposed: bool) -> NDArray:
        matrix, factors = self.factors(values)
        x = factors.solve(b, "T" if transposed else "N")
        # Rounding hides most singular matrices from SuperLU, but then `x` is no solution.
        missed = np.linalg.norm((matrix.T if transposed else matrix) @ x - b)
        if missed > np.finfo(self.dtype).eps ** 0.2 * np.linalg.norm(b):
            doubt(
                f"the matrix of {self.name} is singular to working precision, so the derivative is "
                "not reliable. Remove its null space, as by a boundary condition, or rescale it."
            )
        return x


class _Constant(System):
    """Solves by factors that SciPy has made of a constant matrix."""

    def __init__(self, factors: SuperLU) -> None:
        super().__init__(None, factors.solve(np.zeros((factors.shape[0], 0), bool)).dtype)
        self.factors = factors

    def solve(self, values: NDArray, b: NDArray, transposed: bool) -> NDArray:
        return self.factors.solve(b, "T" if transposed else "N")


def _solved(system: System, values: Array, n: int, rhs: Any, trans: str = "N") -> Array:
    """What `SuperLU.solve` gives."""
    b = dense(rhs)
    if trans not in ("N", "T", "H"):
        raise ValueError("trans must be N, T, or H")
    if b.ndim not in (1, 2) or len(b) != n:
        raise ValueError(f"a right-hand side of shape {b.shape} does not fit {n} unknowns")
    if not np.can_cast(b.dtype, system.dtype):
        raise TypeError(f"cannot solve for a right-hand side of {b.dtype} in {system.dtype}")
    b = cast(b, system.dtype)
    if trans == "H":
        return solve(b.conj(), values, NOTHING, system, True, True).conj()
    return solve(b, values, NOTHING, system, trans == "T", True)


def solve_by_factors(f: Any, args: routes.Args, kwargs: routes.Kwargs) -> Thunk | None:
    """The route of the method `solve` of SciPy's own factors."""
    if not holds_tracked(*args, *kwargs.values()):
        return None
    leftovers.note_conversion()
    system, n = _Constant(f.__self__), f.__self__.shape[0]
    return functools.partial(_solved, system, NOTHING, n, *args, **kwargs)


class TrackedLU:
    """Stands for the `SuperLU` object of a matrix with tracked entries."""

    def __init__(self, system: Factored, values: Array, is_complete: bool) -> None:
        self.shape = system.oriented(False).shape
        self._system, self._values, self._is_complete = system, values, is_complete
        leftovers.note(self)
        if not is_complete:
            self._factors("spilu")
        elif not varies_in_batch(values):
            system.factors(peeked(values))  # A singular matrix raises here, as in SciPy.

    def _factors(self, name: str) -> SuperLU:
        if not buffers.is_tracked(self._values):
            return self._system.factors(to_plain(self._values, name))[1]
        has_effect(f"it needs the {name} of a traced sparse matrix")
        return self._system.factors(frozen(self._values, name))[1]

    def solve(self, rhs: Any, trans: str = "N") -> Array:
        """See `scipy.sparse.linalg.SuperLU.solve`."""
        if self._is_complete:
            return _solved(self._system, self._values, self.shape[0], rhs, trans)
        x = _solved(_Constant(self._factors("spilu")), NOTHING, self.shape[0], rhs, trans)
        return without_rule("spilu", x, self._values)

    def __getattr__(self, name: str) -> Any:
        if name not in ("L", "U", "nnz", "perm_c", "perm_r"):
            raise AttributeError(f"'SuperLU' object has no attribute {name!r}")
        found = getattr(self._factors(f"SuperLU.{name}"), name)
        if name in ("L", "U") and isinstance(self._values, Tensor):
            found = found.copy()
            found.data = without_rule(f"SuperLU.{name}", found.data, self._values)
        return found


def _columns(n: int, indices: NDArray, indptr: NDArray) -> Pattern:
    return Pattern(False, indices.copy(), indptr.copy(), (n, n))


@compiled(_superlu, "gstrf")
def _factor(
    routine: Any, n: int, count: int, data: Array, indices: NDArray, indptr: NDArray, **options: Any
) -> TrackedLU:
    def factor(matrix: Matrix) -> SuperLU:
        return routine(n, count, matrix.data, matrix.indices, matrix.indptr, **options)

    system = Factored("splu", _columns(n, indices, indptr), data.dtype, factor)
    return TrackedLU(system, flat(data).copy(), not options.get("ilu"))


def complete_factors(name: str, ordering: str | None, matrix: Matrix) -> SuperLU:
    try:
        return scipy.sparse.linalg.splu(matrix, ordering)
    except RuntimeError as error:
        if "singular" not in str(error):
            raise
    raise np.linalg.LinAlgError(f"the matrix of {name} is singular, so there is no derivative")


@compiled(_superlu, "gssv")
def _spsolve(_: Any, n: int, count: int, *args: Any, options: dict[str, Any]) -> tuple[Array, int]:
    data, indices, indptr, b, is_csc = args
    factor = functools.partial(complete_factors, "spsolve", options.get("ColPerm"))
    system = Factored("spsolve", _columns(n, indices, indptr), data.dtype, factor)
    return _solved(system, flat(data), n, b, "N" if is_csc else "T"), 0


@intercepts(linsolve, "spsolve")
def _sparse_solution(_: Any, A: Any, b: Any, *args: object, **kwargs: object) -> Thunk | None:
    """SciPy would drop each zero of a sparse solution. Only those that must be 0 are left out."""
    if not scipy.sparse.issparse(b) or b.ndim == 1 or b.shape[1] <= 1 or not holds_tracked(A, b):
        return None

    def run() -> Matrix:
        is_compressed = scipy.sparse.issparse(A) and A.format in ("csr", "csc")
        kind = type(A) if is_compressed else scipy.sparse.csc_array
        dtype = np.result_type(A.dtype, b.dtype, np.float32)
        matrix = method(callee(scipy.sparse.csc_array)(A), "astype", dtype)
        factors, (values, pattern) = callee(linsolve.splu)(matrix), compressed(method(b, "tocsc"))
        _, links = compressed(matrix)
        _, parts = connected_components(assembled(np.ones(len(links.indices)), links))
        rows, found = [], []
        for start, stop in itertools.pairwise(pattern.indptr):
            given = pattern.indices[start:stop]
            x = callee(factors.solve)(summed(values[start:stop], given, b.shape[0]))
            rows.append(np.flatnonzero(np.isin(parts, parts[given])))
            found.append(gather(x, rows[-1]))
        columns = np.repeat(np.arange(len(rows)), list(map(len, rows)))
        entries = note_kept(np.concatenate(found)), (np.concatenate(rows), columns)
        return callee(kind)(entries, shape=b.shape)

    return run


class _Triangular(System):
    def __init__(self, pattern: Pattern, dtype: DType, lower: bool, unit_diagonal: bool) -> None:
        super().__init__(pattern, dtype)
        self.lower, self.unit_diagonal = lower, unit_diagonal

    def solve(self, values: NDArray, b: NDArray, transposed: bool) -> NDArray:
        matrix = assembled(values, self.oriented(transposed)).copy()
        return scipy.sparse.linalg.spsolve_triangular(
            matrix, b, self.lower != transposed, unit_diagonal=self.unit_diagonal
        )


@intercepts(linsolve, "spsolve_triangular")
def _triangular(
    _: Any,
    A: Any,
    b: Any,
    lower: bool = True,
    overwrite_A: bool = False,
    overwrite_b: bool = False,
    unit_diagonal: bool = False,
) -> Thunk | None:
    def run() -> Array:
        values, pattern = compressed(callee(scipy.sparse.csr_array)(A))
        (rows, columns), n = pattern.coordinates, pattern.shape[0]
        if pattern.shape != (n, n):
            raise ValueError(f"A must be a square matrix but its shape is {pattern.shape}.")
        depth = rows - columns if lower else columns - rows
        if anywhere(gather(values, np.flatnonzero(depth < 0)) != 0):
            raise ValueError(
                "the matrix of spsolve_triangular has entries in the other triangle: remove them "
                "with scipy.sparse.tril or triu"
            )
        read = np.flatnonzero(depth >= bool(unit_diagonal))
        pattern = Pattern(
            True, pattern.indices[read], np.searchsorted(read, pattern.indptr), (n, n)
        )
        pattern.indptr = pattern.indptr.astype(pattern.indices.dtype)
        rhs = dense(b)
        dtype = np.result_type(values.dtype, rhs.dtype, np.float32)
        system = _Triangular(pattern, dtype, bool(lower), unit_diagonal)
        return _solved(system, cast(gather(values, read), dtype), n, rhs)

    return run if holds_tracked(A, b) else None
