"""The chord method of Note [Solvers], and the linear solves that it rests on."""

from collections.abc import Callable, Sequence
from typing import Any, NoReturn, Protocol

import numpy as np
import scipy.linalg
import scipy.sparse.linalg

from autograd.core.dispatch import define_op
from autograd.core.op import Kind, Op
from autograd.core.operands import as_array
from autograd.core.plain import is_inexact
from autograd.core.tensor import Tensor, as_tensor, plain_value, twin
from autograd.core.types import Array, NDArray
from autograd.engine.forward.tangents import Missing
from autograd.ops.elementwise.identities import rounded_as
from autograd.ops.families import batch_unchanged, linear
from autograd.ops.results import same_as_first
from autograd.ops.shape import cast
from autograd.overloads.scipy.solvers.closures import Closure

_SINGULAR = 1e-13  # The least reciprocal condition number, once rows and columns are scaled.


class NoDerivative(Exception):
    """SciPy's answer has no derivative that can be trusted. The message has cause and remedy."""


SINGULAR = (
    "its Jacobian or Hessian is singular at the answer, which is therefore not isolated or not "
    "smooth: remove redundant unknowns and constraints, or add a small penalty"
)


class System(Protocol):
    """A constant square matrix, ready for solves."""

    def solve(self, rows: NDArray, transposed: bool) -> NDArray:
        """The solution for each of the `rows`."""


def _solve(x: NDArray, system: System, transposed: bool) -> NDArray:
    if not x.any():  # The chord method's own residuals are all zero.
        return np.zeros_like(x)
    with np.errstate(all="ignore"):
        return system.solve(x.reshape(-1, x.shape[-1]), transposed).reshape(x.shape)


solve: Op = linear(
    "implicit_solve",
    _solve,
    lambda g, system, transposed: solve(g, system, not transposed),
    kind=Kind.INTERNAL,
    result=same_as_first,
    batch=batch_unchanged,
)


class Dense:
    def __init__(self, matrix: NDArray) -> None:
        if not np.isfinite(matrix).all() or not (matrix.any(0).all() and matrix.any(1).all()):
            raise NoDerivative(SINGULAR)
        self._rows = abs(matrix).max(1)
        self._columns = abs(matrix / self._rows[:, None]).max(0)
        scaled = matrix / self._rows[:, None] / self._columns
        self._lu, self._pivots, _ = scipy.linalg.lapack.dgetrf(scaled)
        if not scipy.linalg.lapack.dgecon(self._lu, abs(scaled).sum(0).max())[0] > _SINGULAR:
            raise NoDerivative(SINGULAR)

    def solve(self, rows: NDArray, transposed: bool) -> NDArray:
        before, after = (self._columns, self._rows) if transposed else (self._rows, self._columns)
        found = scipy.linalg.lapack.dgetrs(self._lu, self._pivots, (rows / before).T, transposed)
        return found[0].T / after


class Sparse:
    def __init__(self, matrix: Any) -> None:
        try:
            self._lu = scipy.sparse.linalg.splu(matrix.tocsc())
        except RuntimeError:
            raise NoDerivative(SINGULAR) from None
        # A solve for a random right-hand side loses all its digits if the matrix is singular.
        x = np.random.default_rng(0).uniform(1, 2, matrix.shape[0])
        if not np.all(abs(self._lu.solve(matrix @ x) - x) < 1e-3):
            raise NoDerivative(SINGULAR)

    def solve(self, rows: NDArray, transposed: bool) -> NDArray:
        return self._lu.solve(rows.T, "T" if transposed else "N").T


class Symmetric:
    """A large symmetric matrix, of which only products are known."""

    def __init__(self, times: Callable[[NDArray], NDArray], n: int) -> None:
        self._matrix = scipy.sparse.linalg.LinearOperator((n, n), times, dtype=float)

    def solve(self, rows: NDArray, transposed: bool) -> NDArray:
        found = np.zeros_like(rows)
        for x, b in zip(found, rows, strict=True):
            rest, size = b, np.linalg.norm(b)
            # MINRES measures its residual against that of the matrix, so it is restarted.
            for _ in range(4):
                if (left := np.linalg.norm(rest)) > 1e-10 * size:
                    x += left * scipy.sparse.linalg.minres(self._matrix, rest / left, rtol=1e-12)[0]
                    rest = b - self._matrix @ x
            if np.linalg.norm(rest) > 1e-6 * size:
                raise np.linalg.LinAlgError(f"an optimum has no derivative: {SINGULAR}")
        return found


def change_of(x: Array) -> Array:
    """Zeros, with the derivatives of `x`."""
    return x - plain_value(x)


def chord(residual: Callable[[Array], Array], x: Array, system: System, order: int) -> Array:
    """The plain root `x`, with its derivatives up to `order`."""
    for _ in range(order):
        x = x - solve(change_of(residual(x)), system, False)
    return x


def like(model: Any, x: Array) -> Any:
    """The value and type of SciPy's result `model`, with the derivatives of a nearly equal `x`."""
    value = np.asarray(model)
    if not isinstance(x, Tensor) or not is_inexact(value):
        return model
    t = twin(as_tensor(value + cast(change_of(x), value.dtype).reshape(value.shape)))
    if isinstance(model, np.ndarray):
        return t if t.ndim else t[...].copy()
    t.is_weak = type(model) in (float, complex)
    return t


def _raise(g: Array, message: str) -> NoReturn:
    raise RuntimeError(message)


_failed = define_op(
    "without_derivative",
    lambda x, message: np.float64(0),
    vjp=[_raise],
    jvp=lambda op, args, tangents, out: Missing(args[1]),
    kind=Kind.INTERNAL,
    result=lambda x, message: same_as_first(np.float64(0)),
)


def failing(closure: Closure, message: str) -> Callable[[Any], Any]:
    """A function that makes a result raise `message`, if a derivative must pass through it."""
    values: Sequence[Array] = [t for t in closure.values if is_inexact(t)]
    zero = sum(_failed(t, message) for t in values)
    return lambda x: like(x, np.broadcast_to(zero, np.shape(x)))


def undefined_like(closure: Closure, model: Any) -> Any:
    """SciPy's `model`, with a derivative of NaN by each of the tracked values."""
    if not is_inexact(value := np.asarray(model)):
        return model
    zeros = np.zeros(value.shape)
    with np.errstate(all="ignore"):  # The sine carries the NaN to every order.
        total = sum(np.sum(t.real) for t in closure.values if is_inexact(t))
        return like(model, rounded_as(np.sin((total + zeros) * np.nan), zeros))


def as_reals(x: Any) -> Array:
    """`x` as a vector of float64. The imaginary parts of a complex one follow the real parts."""
    array = as_array(x)
    array = array if array.ndim == 1 else array.ravel()
    if array.dtype.kind == "c":
        array = np.concatenate([array.real, array.imag])
    return cast(array, np.float64)


def from_reals(x: Array, model: Any) -> Any:
    """A new array or number of the form of `model`, from `as_reals` of one."""
    if np.iscomplexobj(model):
        x = x[: len(x) // 2] + 1j * x[len(x) // 2 :]
    return x.reshape(np.shape(model)).copy() if isinstance(model, np.ndarray) else x[0]
