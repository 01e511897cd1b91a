"""Matrices and LinearOperators as the solvers see them: followed, or frozen into constants."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse
import scipy.sparse.linalg
from scipy.sparse.linalg import LinearOperator, aslinearoperator

from autograd.core.errors import ConversionError, forgive
from autograd.core.operands import as_array
from autograd.core.tensor import Tensor, current, layers
from autograd.core.types import Array, DType, NDArray
from autograd.ops.shape import stop_gradient
from autograd.overloads.protocols import run_plain
from autograd.overloads.scipy.sparse.entries import has_tracked, intercepts, peeked, varies_in_batch
from autograd.overloads.scipy.sparse.matmul import compressed
from autograd.overloads.scipy.sparse.product_op import Pattern, assembled
from autograd.source.following import call_back
from autograd.source.lifting import Lifter, bare
from autograd.source.routes import Thunk
from autograd.transforms.grad import vjp

Operator = Any  # A dense or sparse matrix, or a LinearOperator.


def dense(x: Any) -> Array:
    """The present value of an array or of nested lists."""
    return as_array(bare(Lifter()(x)))


def generic_vector(n: int, dtype: DType) -> NDArray:
    """A vector that is special to no matrix."""
    return np.cos(np.arange(n) ** 2).astype(dtype)


def is_matrix_free(x: object) -> bool:
    return hasattr(x, "matvec")


def applied(operator: Operator, x: Array) -> Array:
    """The followed product of a matrix-free `operator` and a vector."""
    return dense(call_back(aslinearoperator(operator).matvec, x))


def holds_tracked(*operands: Any) -> bool:
    """Whether any of these numbers, arrays, sparse matrices and operators has a tracked value."""
    lift = Lifter()
    for x in operands:
        if scipy.sparse.issparse(x):
            if has_tracked(x):
                return True
            continue
        if is_matrix_free(x):  # Only a product shows what its code reads.
            x = applied(x, np.ones(x.shape[-1], np.result_type(getattr(x, "dtype", None), "f")))
        lift(x)
        if lift.has_tracked():
            return True
    return False


def solver_route(names: str, operands: str, ours: Callable[[Any, dict[str, Any]], object]) -> None:
    """Send each solver in `names` to `ours` if one of its `operands` holds a tracked value.

    `ours` gets SciPy's function, and the arguments of the call by name. The `operands` are tested
    in order, so an operator should come last: its test takes a product.
    """

    @intercepts(scipy.sparse.linalg, names)
    def route(routine: Any, *args: Any, **kwargs: Any) -> Thunk | None:
        options = inspect.signature(routine).bind(*args, **kwargs).arguments
        if not holds_tracked(*map(options.get, operands.split())):
            return None
        return functools.partial(ours, routine, options)


def derivative_order(x: Array) -> int:
    """The highest order of derivative that the running transforms can take of `x`."""
    tracked = layers(current(x)) if isinstance(x, Tensor) else ()
    return sum(layer.traced_by.differentiates for layer in tracked)


def frozen(x: Array, name: str, roughly: bool = False) -> NDArray:
    """A plain copy of `x`, for the routine `name`. The caller has made `jit` run eagerly.

    If `x` is needed only `roughly`, one example of a batch stands for all.
    """
    if varies_in_batch(x):
        if roughly and (examples := peeked(x)).size:
            return examples.reshape(-1, *x.shape)[0].copy()
        raise NotImplementedError(f"{name} cannot take this batched value: loop in place of vmap")
    return np.array(peeked(x))


def variation(x: Array) -> Array:
    """Zeros that have the derivatives of `x`."""
    return x - stop_gradient(x)


def without_rule(name: str, value: Any, *sources: Array) -> Array:
    """`value`, which depends on `sources` in an unknown way. A gradient that reaches it raises."""

    def zero(*_: NDArray) -> NDArray:
        return np.zeros((), np.result_type(getattr(value, "dtype", float)))[()]

    zero.__module__, zero.__name__ = "scipy.sparse.linalg", name
    tensors = [x for x in sources if isinstance(x, Tensor)]
    return value + run_plain(zero, tensors, {}, constant=False) if tensors else value


def entries_of(matrix: Operator) -> tuple[Array, Pattern]:
    """The values and the pattern of a sparse or dense matrix."""
    if scipy.sparse.issparse(matrix):
        return compressed(matrix)
    m, n = (values := dense(matrix)).shape
    return values.reshape(-1), Pattern(True, np.tile(np.arange(n), m), np.arange(m + 1) * n, (m, n))


def constant_operator(
    operator: Operator, dtype: DType, name: str, hermitian: bool = False, roughly: bool = False
) -> LinearOperator:
    """`operator` for plain vectors. An adjoint that it lacks is found by reverse mode.

    If that fails too, an operator that is `hermitian` stands for its adjoint. So does one that is
    needed only `roughly`, as a preconditioner is.
    """
    if not is_matrix_free(operator):
        values, pattern = entries_of(operator)
        return aslinearoperator(assembled(frozen(values, name, roughly), pattern))
    operator = aslinearoperator(operator)

    def forward(x: NDArray) -> NDArray:
        return frozen(applied(operator, x), name, roughly)

    @functools.cache
    def find_adjoint() -> Callable[[NDArray], Array]:
        own = functools.partial(call_back, operator.rmatvec)
        try:
            own(np.zeros(operator.shape[0], dtype))
        except NotImplementedError:
            try:
                pull = vjp(
                    functools.partial(applied, operator), np.zeros(operator.shape[1], dtype)
                )[1]
            except ConversionError as error:
                forgive(error)
                if hermitian or roughly:
                    return forward
                raise NotImplementedError(f"the gradient of {name} needs an rmatvec") from error
            return lambda y: pull(y.conj())[0].conj()
        return own

    def adjoint(y: NDArray) -> NDArray:
        return frozen(dense(find_adjoint()(y.astype(dtype))), name, roughly)

    return LinearOperator(operator.shape, forward, adjoint, dtype=dtype)
