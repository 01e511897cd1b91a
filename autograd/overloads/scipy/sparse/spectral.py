"""`expm_multiply` and `eigsh`, whose iterations stop by values, and so may miss a derivative."""

import functools
import math
from operator import matmul
from typing import Any

import numpy as np
import scipy.sparse
import scipy.sparse.linalg

from autograd.core.tensor import has_effect
from autograd.core.types import Array, NDArray
from autograd.ops.shape import stop_gradient
from autograd.overloads.scipy.sparse.direct import complete_factors
from autograd.overloads.scipy.sparse.entries import (
    Matrix,
    method,
    peeked,
    summed,
    varies_in_batch,
)
from autograd.overloads.scipy.sparse.operators import (
    Operator,
    constant_operator,
    dense,
    derivative_order,
    entries_of,
    frozen,
    generic_vector,
    is_matrix_free,
    solver_route,
    variation,
)
from autograd.overloads.scipy.sparse.product_op import Pattern, assembled, product
from autograd.overloads.scipy.sparse.solve_op import NOTHING, System, again
from autograd.source.calls import callee
from autograd.source.following import call_back

# For each bound on the norm of a step, the number of terms after which the Taylor series and its
# first derivatives have converged in double precision.
_TERMS = {0.25: 14, 1.0: 20, 4.0: 33}


def _rounded_up(x: Any) -> int:
    """The ceiling of `x`, or of its largest example in a batch."""
    x = np.ceil(x)
    return int(peeked(x).max() if varies_in_batch(x) else x)


def _exponential_action(routine: Any, options: dict[str, Any]) -> Array | Matrix:
    """SciPy ends its series once the values have converged, which at a steady state is at once."""
    operator, given = options["A"], options["B"]
    is_sparse = scipy.sparse.issparse(given)
    x = dense(method(given, "toarray") if is_sparse else given)
    n = len(x)
    if operator.shape != (n, n) or x.ndim > 2:
        raise ValueError(f"expm_multiply cannot take shapes {operator.shape} and {x.shape}")
    x = x.astype(np.result_type(x.dtype, operator.dtype, np.float32))
    if is_matrix_free(operator):
        has_effect("expm_multiply is given a LinearOperator")
        constant = constant_operator(operator, x.dtype, "expm_multiply")
        norm, apply = scipy.sparse.linalg.onenormest(constant), functools.partial(_times, operator)
    else:
        values, pattern = entries_of(operator)
        norm = summed(abs(stop_gradient(values)), pattern.coordinates[1], n).max()
        apply = functools.partial(_sparse_times, values, pattern)

    def advanced(y: Array, time: Any) -> Array:
        quarters = _rounded_up(4 * norm * abs(time))
        steps = max(math.ceil(quarters / 16), 1)
        count = next(k for bound, k in _TERMS.items() if quarters <= 4 * bound * steps)
        for _ in range(steps):
            term = y
            for k in range(1, count + 1):
                term = apply(term) * (time / (steps * k))
                y = y + term
        return y

    start, stop, number, endpoint = map(options.get, ("start", "stop", "num", "endpoint"))
    if all(option is None for option in (start, stop, number, endpoint)):
        x = advanced(x, 1.0)
        return callee(type(given))(x) if is_sparse else x
    number = 50 if number is None else number
    if number < 2:
        raise ValueError("at least two time points are required")
    if start is None or stop is None:
        raise TypeError("expm_multiply needs both start and stop for a sequence of times")
    step = (stop - start) / (number - (endpoint is None or bool(endpoint)))
    found = [advanced(x, start)]
    for _ in range(number - 1):
        found.append(advanced(found[-1], step))
    return np.stack(found)


def _sparse_times(values: Array, pattern: Pattern, x: Array) -> Array:
    return product(x, values, pattern)


def _times(operator: Operator, x: Array) -> Array:
    return dense(call_back(matmul, operator, x))


solver_route("expm_multiply", "B start stop A", _exponential_action)


class _Bordered(System):
    """Solves for the change of one eigenvector. It factors its matrix only if that is needed."""

    def __init__(self, a: Matrix, m: Matrix, value: float, vector: NDArray) -> None:
        super().__init__(None, vector.dtype)
        self.parts = a, m, value, vector

    @functools.cached_property
    def factors(self) -> Any:
        a, m, value, vector = self.parts
        border = scipy.sparse.csc_array((m @ vector)[:, None])
        matrix = scipy.sparse.block_array([[a - value * m, border], [border.T, None]], format="csc")
        factors = complete_factors("eigsh", None, matrix.astype(self.dtype))
        probe = np.append(generic_vector(len(vector), self.dtype), 0).astype(self.dtype)
        growth = np.linalg.norm(m @ factors.solve(probe)[:-1]) * abs(a).max() / abs(m).max()
        if growth > np.finfo(self.dtype).eps ** -0.8 * np.linalg.norm(probe):
            raise np.linalg.LinAlgError(
                f"the eigenvalue {value:.6g} of eigsh is repeated, so there is no derivative"
            )
        return factors

    def solve(self, values: NDArray, b: NDArray, transposed: bool) -> NDArray:
        return self.factors.solve(b)  # The matrix is symmetric.


def _eigenpairs(routine: Any, options: dict[str, Any]) -> Array | tuple[Array, Array]:
    """SciPy finds the pairs, and Newton steps give their derivatives. See Note [Corrections]."""
    a, m = options.pop("A"), options.pop("M", None)
    operands = [a, scipy.sparse.eye_array(a.shape[0], dtype=a.dtype) if m is None else m]
    if any(is_matrix_free(x) or x.dtype.kind == "c" for x in operands):
        raise NotImplementedError("eigsh has derivatives only for real matrices with entries")
    if options.get("mode", "normal") != "normal":
        raise NotImplementedError("eigsh has derivatives only with mode='normal'")
    has_effect("eigsh runs on constants")
    entries = [entries_of(x) for x in operands]
    constants = [assembled(frozen(values, "eigsh"), pattern).copy() for values, pattern in entries]
    for key in ("sigma", "v0"):
        if options.get(key) is not None:
            options[key] = frozen(options[key], "eigsh")[()]
    for key in ("Minv", "OPinv"):
        if options.get(key) is not None:
            options[key] = constant_operator(options[key], constants[0].dtype, "eigsh")
    wants_vectors = options.pop("return_eigenvectors", True)
    call = functools.partial(
        routine, constants[0], M=None if m is None else constants[1], **options
    )
    values, vectors = call()
    if not wants_vectors:  # SciPy then gives the values in another order.
        alone = call(return_eigenvectors=False)
        order = np.argsort(values)[np.argsort(np.argsort(alone))]
        values, vectors = alone, vectors[:, order]

    def times(which: int, x: Array) -> Array:
        data, pattern = entries[which]
        return (product(x, data, pattern) + product(x, data, pattern.transposed())) / 2

    new_values, new_vectors = [], []
    depth = derivative_order(times(0, vectors[:, 0]) + times(1, vectors[:, 0]))
    for value, vector in zip(values, vectors.T, strict=True):
        system, x, quotients = _Bordered(constants[0], constants[1], value, vector), vector, []
        for _ in range(max(depth, 1)):
            ax, mx = times(0, x), times(1, x)
            quotients.append((x @ ax) / (x @ mx))
            residual = np.append(quotients[-1] * mx - ax, (1 - x @ mx) / 2)
            x = x + again(variation(residual).astype(vector.dtype), NOTHING, system)[:-1]
        # A vector that is right to the order k gives a quotient that is right to the order 2k + 1.
        new_values.append(value + variation(quotients[depth // 2]))
        new_vectors.append(x)
    return (
        (np.stack(new_values), np.stack(new_vectors, 1)) if wants_vectors else np.stack(new_values)
    )


solver_route("eigsh", "A M sigma v0", _eigenpairs)
