"""The iterative solvers, which are differentiated by their answers and not by their iterations.

Note [Corrections]
------------------
A LinearOperator has no entries to make an op's operand of. So its system is solved with constants,
and the derivatives are put in afterwards by a step of iterative refinement:

    x = x + solve(frozen A, variation(b - A @ x))

The variation is 0, so `x` keeps its value. Each step makes one more order of derivative right.
"""

import functools
from collections.abc import Callable
from operator import sub
from typing import Any

import numpy as np
import scipy.sparse
import scipy.sparse.linalg
from scipy.sparse.linalg import LinearOperator, aslinearoperator
from scipy.sparse.linalg._interface import MatrixLinearOperator

from autograd.core.tensor import Tensor, decided, has_effect
from autograd.core.types import Array, DType, NDArray
from autograd.ops.shape import cast, stop_gradient
from autograd.overloads.scipy.sparse.operators import (
    Operator,
    applied,
    constant_operator,
    dense,
    derivative_order,
    entries_of,
    frozen,
    generic_vector,
    holds_tracked,
    is_matrix_free,
    solver_route,
    variation,
    without_rule,
)
from autograd.overloads.scipy.sparse.product_op import Pattern, assembled
from autograd.overloads.scipy.sparse.solve_op import NOTHING, System, again, solve
from autograd.source.calls import callee
from autograd.source.following import call_back

_PRECONDITIONERS = ("M", "M1", "M2")
_SHARED = ("maxiter", "restart", "inner_m", "outer_k", "m", "k")  # These serve derivatives too.
_REFINEMENTS = 4


class _Iterated(System):
    """Solves by SciPy's iterative `routine`, with the user's `options`.

    The `matrix` is the pattern of the op's values, or else a constant operator.
    """

    def __init__(
        self, routine: Any, matrix: Pattern | LinearOperator, dtype: DType, options: dict[str, Any]
    ) -> None:
        super().__init__(matrix if isinstance(matrix, Pattern) else None, dtype)
        self.routine, self.matrix, self.options = routine, matrix, options
        self.name = routine.__name__
        # An absolute tolerance is in the units of the user's right-hand side, and not of ours.
        wanted = max(options.get("rtol", 1e-5), min(options.get("atol", 0), 1e-8))
        self.rtol = min(max(wanted, np.finfo(dtype).eps ** 0.8), 1e-3)
        self.sample: tuple[NDArray, NDArray] | None = None  # A vector, and its product.
        if self.pattern is None:
            probe = generic_vector(matrix.shape[1], dtype)
            self.sample = probe, matrix @ probe

    def _operator(self, values: NDArray) -> LinearOperator:
        if self.sample is None:
            return aslinearoperator(assembled(values, self.oriented(False)))
        probe, product = self.sample
        if np.linalg.norm(self.matrix @ probe - product) > self.rtol * np.linalg.norm(product):
            raise RuntimeError(
                f"the LinearOperator of {self.name} has changed since the solve, so its derivative "
                "is lost. Bind the values that it reads, as with functools.partial."
            )
        return self.matrix

    def answer(self, values: NDArray, b: NDArray, start: NDArray, transposed: bool) -> NDArray:
        if b.ndim > 1:  # These are the examples of a batch.
            return np.stack([self.answer(values, column, start, False) for column in b.T], 1)
        options = {**self.options, "x0": start} if start.size else self.options
        x, info = self.routine(self._operator(values), b.copy(), **options)
        if info:
            raise np.linalg.LinAlgError(
                f"{self.name} did not converge (info={info}), so its result has no derivative. "
                "Raise maxiter or the tolerance, or give a preconditioner."
            )
        return x.astype(self.dtype, copy=False)

    def solve(self, values: NDArray, b: NDArray, transposed: bool) -> NDArray:
        operator = self._operator(values)
        given = {k: x for k, x in self.options.items() if x is not None}
        options = {k: x for k, x in given.items() if k in _SHARED or k in _PRECONDITIONERS}
        if transposed:
            operator, b = operator.H, b.conj()
            for old, new in zip(_PRECONDITIONERS, ("M", "M2", "M1"), strict=True):
                if old in given:
                    options[new] = given[old].H
        columns = [self._column(operator, y, options) for y in b.reshape(len(b), -1).T]
        x = np.stack(columns, 1).reshape(b.shape)
        return x.conj() if transposed else x

    def _column(self, operator: LinearOperator, b: NDArray, options: dict[str, Any]) -> NDArray:
        """One solution, which is held to its true residual."""
        x, residual, size = np.zeros_like(b), b, np.linalg.norm(b)
        if not np.isfinite(size):
            return np.full_like(b, np.nan)
        routine, missed = self.routine, size
        for _ in range(_REFINEMENTS):
            if missed <= 10 * self.rtol * size:
                return x
            with np.errstate(all="ignore"):
                step, info = routine(operator, residual / missed, rtol=self.rtol, **options)
                new = (x + missed * step).astype(b.dtype, copy=False)
                left = b - operator @ new
            if is_better := np.linalg.norm(left) < missed:
                x, residual, missed = new, left, np.linalg.norm(left)
            if info or not is_better:
                if routine is scipy.sparse.linalg.gmres:
                    break
                # A method that suits the user's right-hand side may break down on this one.
                routine = scipy.sparse.linalg.gmres
                options = {k: y for k, y in options.items() if k in ("M", "maxiter")}
        if missed > max(10 * self.rtol, np.finfo(b.dtype).eps ** 0.5) * size:
            raise np.linalg.LinAlgError(
                f"the solve for the derivative of {self.name} did not converge: its relative "
                f"residual is {missed / size:.1g}. The matrix may be singular. Otherwise raise "
                "maxiter, or give a preconditioner."
            )
        return x


def _unwrapped(operator: Operator) -> Operator:
    return operator.A if type(operator) is MatrixLinearOperator else operator


def _shifted(operator: Operator, shift: Any) -> Operator:
    if is_matrix_free(operator):
        matvec = functools.partial(applied, operator)
        return LinearOperator(operator.shape, lambda x: matvec(x) - shift * x, dtype=operator.dtype)
    diagonal = callee(scipy.sparse.eye_array(operator.shape[0], dtype=operator.dtype).multiply)(
        shift
    )
    return call_back(sub, callee(scipy.sparse.csr_array)(operator), diagonal)


def _corrected(x: Array, system: System, residual: Callable[[Array], Array]) -> Array:
    """The constant solution `x` with its derivatives. See Note [Corrections]."""
    first = residual(x)
    for step in range(derivative_order(first)):
        change = variation(residual(x) if step else first)
        x = x + again(cast(change, x.dtype), NOTHING, system)
    return x


def _solve_square(routine: Any, options: dict[str, Any]) -> tuple[Array, int]:
    name, operator, b = routine.__name__, _unwrapped(options.pop("A")), dense(options.pop("b"))
    operator = call_back(aslinearoperator, operator) if is_matrix_free(operator) else operator
    n = operator.shape[0]
    if operator.shape != (n, n) or b.shape not in ((n,), (n, 1)):
        raise ValueError(f"{name} needs one square matrix and one vector that fits it")
    if isinstance(shift := options.pop("shift", 0), Tensor) or shift:
        operator = _shifted(operator, shift)
    dtype = np.result_type(
        *[x.dtype if np.dtype(x.dtype).kind in "fc" else "d" for x in (operator, b)]
    )
    b, start = cast(b.reshape(n), dtype), NOTHING
    if not isinstance(options.get("x0"), str | None):
        start = dense(options.pop("x0")).reshape(n)
    for key in {"rtol", "atol"} & options.keys():
        options[key] = float(decided(options[key]))
    for key in _PRECONDITIONERS:
        if (given := _unwrapped(options.get(key))) is not None:
            if is_matrix_free(given) or holds_tracked(given):
                has_effect(f"the preconditioner of {name} may change")
            options[key] = constant_operator(given, dtype, name, roughly=True)
    if any(options.get(key) is not None for key in ("callback", "CU", "outer_v")):
        has_effect(f"{name} has a callback, or keeps state")
    if options.get("callback") is not None:
        options["callback"] = functools.partial(call_back, options["callback"])
    if not is_matrix_free(operator):
        values, pattern = entries_of(operator)
        return solve(b, values, start, _Iterated(routine, pattern, dtype, options), False, True), 0
    has_effect(f"{name} is given a LinearOperator")
    constant = constant_operator(operator, dtype, name, name in ("cg", "minres"))
    system = _Iterated(routine, constant, dtype, options)
    x = solve(stop_gradient(b), NOTHING, start, system, False, True)
    return _corrected(x, system, lambda x: b - applied(operator, x)), 0


solver_route(
    "bicg bicgstab cg cgs gcrotmk gmres lgmres minres qmr tfqmr",
    "b x0 shift A M M1 M2",
    _solve_square,
)


def _solve_least_squares(routine: Any, options: dict[str, Any]) -> tuple[Any, ...]:
    """SciPy finds the solution, and the normal equations give its derivatives."""
    name, b = routine.__name__, dense(options.pop("b")).reshape(-1)
    operator = call_back(aslinearoperator, options.pop("A"))
    damp, start, (m, n) = options.pop("damp", 0.0), options.pop("x0", None), operator.shape
    has_effect(f"{name} runs on constants")
    dtype = np.result_type(operator.dtype, b.dtype, np.float32)
    constant = constant_operator(_unwrapped(operator), dtype, name)
    weight = float(frozen(damp, name))
    start = np.zeros(n, dtype) if start is None else dense(start)
    guess = frozen(start, name)
    x, status, *others = routine(
        constant, frozen(b, name), weight, x0=guess.copy() if guess.any() else None, **options
    )
    if status in (3, 6, 7):
        raise np.linalg.LinAlgError(
            f"{name} did not converge (istop={status}), so its result has no derivative. Allow "
            "more iterations, or damp the problem."
        )

    def adjoint(y: Array) -> Array:
        return dense(call_back(operator.rmatvec, y))

    # SciPy solves for the step from `start`. A wide problem has it in the range of the adjoint.
    rest, is_wide = b - applied(operator, start), m < n
    gram = constant @ constant.H if is_wide else constant.H @ constant
    gram = gram + aslinearoperator(weight**2 * scipy.sparse.eye_array(min(m, n)))
    system = _Iterated(scipy.sparse.linalg.cg, gram, x.dtype, {"rtol": 0.0})
    system.name = name
    if is_wide:
        y = again(frozen(rest, name), NOTHING, system)
        y = _corrected(y, system, lambda y: rest - applied(operator, adjoint(y)) - damp**2 * y)
        step = adjoint(y)
    else:
        # This raises if the solution is not unique.
        again(generic_vector(n, x.dtype), NOTHING, system)
        step = _corrected(
            x - guess, system, lambda s: adjoint(rest - applied(operator, s)) - damp**2 * s
        )
    x = x + variation(start + step)
    count, *estimates = others
    return x, status, count, *[without_rule(f"{name}'s estimates", y, x) for y in estimates]


solver_route("lsmr lsqr", "b x0 damp A", _solve_least_squares)
