"""Roots of equations. Newton's method checks SciPy's answer, and gives the Jacobian there."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from autograd.core.tensor import plain_value
from autograd.core.types import Array, NDArray
from autograd.overloads.scipy.solvers import implicit
from autograd.overloads.scipy.solvers.calls import Call, replaced
from autograd.overloads.scipy.solvers.closures import isolated
from autograd.overloads.scipy.solvers.implicit import NoDerivative, System, as_reals, from_reals
from autograd.source.following import call_back
from autograd.transforms.grad import vjp
from autograd.transforms.jacobians import jacrev
from autograd.transforms.jvp import jvp
from autograd.transforms.sparse_jacobians import SparseJacobian

Residual: TypeAlias = Callable[[Array], Array]

_DENSE = 600  # With more unknowns than this, the Jacobian is not made as a dense matrix.
_MOST_STEPS = 8
# These take any `args` but a tuple for one argument. The others unpack it.
_TAKE_ONE_VALUE = """bisect brenth brentq ridder toms748 root_scalar root fsolve leastsq minimize
    minimize_scalar basinhopping quad quad_vec""".split()
NOT_CONVERGED = (
    "the solve did not converge: check its status, and give it more iterations, tighter "
    "tolerances or another start. The function must be smooth at the answer"
)


def _linearised(f: Residual, x: NDArray, is_symmetric: bool) -> tuple[NDArray, System]:
    if x.size <= _DENSE:
        matrix, (value,) = jacrev(lambda x: (f(x),) * 2, has_aux=True)(x)
        if matrix.shape[0] != x.size:
            raise NoDerivative("it does not have as many equations as unknowns: use least_squares")
        # A buffer that has held a tracked value can make these Tensors, though they are constant.
        return plain_value(value), implicit.Dense(plain_value(matrix))
    value, pull = vjp(f, x)
    value = plain_value(value)
    if is_symmetric:
        return value, implicit.Symmetric(lambda v: plain_value(pull(v.ravel())[0]), x.size)
    return value, implicit.Sparse(SparseJacobian()(f, x))


def polished(
    f: Residual, x: NDArray, precision: float, is_symmetric: bool = False
) -> tuple[NDArray, System]:
    """The simple root of `f` that lies near `x`, and the Jacobian there.

    `precision` is that of the least precise floats in which `f` may compute.
    """
    relative, absolute = max(1e-9, 30 * precision), max(1e-13, precision)
    for _ in range(_MOST_STEPS):
        value, system = _linearised(f, x, is_symmetric)
        step = implicit.solve(value, system, False)
        size, x = abs(step).max(initial=0), x - step
        if not size:
            return x, system
        # At a multiple root the slope keeps changing, and at a jump the residual does not shrink.
        rest, slope = implicit.solve(
            plain_value(np.stack(jvp(f, (x,), (step / size,)))), system, False
        )
        is_straight = abs(slope - step / size).max() < 100 * relative
        if is_straight and abs(rest).max() <= size / 10 + relative * abs(x).max() + absolute:
            return x, system
        if not np.isfinite(x).all():
            break
    raise NoDerivative(NOT_CONVERGED if is_straight else f"{implicit.SINGULAR}. Or {NOT_CONVERGED}")


def require_near(x: NDArray, given: NDArray, result: Any) -> None:
    """Raise unless SciPy's answer is as close to the exact `x` as its own status promises."""
    parts = [*result, None] if isinstance(result, tuple) else [result]
    flags = [each.get("success", each.get("converged")) for each in parts if isinstance(each, dict)]
    status = next((bool(np.all(flag)) for flag in flags if flag is not None), None)
    relative, absolute = {True: (0.05, 1e-3), None: (1e-3, 1e-3), False: (1e-5, 1e-7)}[status]
    if not abs(x - given).max(initial=0) <= relative * abs(given).max(initial=0) + absolute:
        raise NoDerivative(NOT_CONVERGED)


def answer_in(result: Any) -> Any:
    """The solution in a result of any of SciPy's solvers."""
    first = result[0] if isinstance(result, tuple) else result
    return first.get("x", first.get("root")) if isinstance(first, dict) else first


def filled_in(call: Call, result: Any, known: list[tuple[Any, Array | None]], why: str = "") -> Any:
    """`result`, in which each part that is `known` has the derivatives of its counterpart.

    Any other float raises if a derivative must pass through it. So does a part whose counterpart is
    None, and the error then says `why`.
    """
    others = implicit.failing(
        call.closure,
        f"of the results of {call.name}, only the answer and the least value have derivatives: "
        "compute this one from the answer, or pass it through stop_gradient",
    )
    parts = {id(model): x for model, x in known}

    def new(model: Any) -> Any:
        if id(model) not in parts:
            return others(model)
        if (x := parts[id(model)]) is not None:
            return implicit.like(model, x)
        message = f"the result of {call.name} has no derivative, because {why}"
        return implicit.failing(call.closure, message)(model)

    return replaced(result, new)


def extras_of(call: Call, args: Any) -> tuple[Any, ...]:
    """The further arguments of the user's function, from the `args` of a call."""
    if args is None:
        return ()
    return (args,) if call.name in _TAKE_ONE_VALUE and not isinstance(args, tuple) else tuple(args)


def root_rule(call: Call) -> Any:
    """The rule of each root finder, and of `fixed_point`."""
    result, closure = call.run(), call.closure
    model = answer_in(result)

    def residual(z: Array) -> Array:
        x = from_reals(z, model)
        y = call_back(call.function, x, *extras_of(call, call["args"]))
        if any(call[k] and not callable(call[k]) for k in ("jac", "fprime", "fprime2")):
            y = y[0]  # The function gives its derivatives too.
        y = y - x if call.name == "fixed_point" else y
        return as_reals(np.asarray(0j) + y if np.iscomplexobj(model) else y)

    try:
        with isolated():
            given = as_reals(model)
            z, system = polished(closure.bound(residual, closure.plain), given, closure.precision)
            require_near(z, given, result)
    except NoDerivative as reason:
        return filled_in(call, result, [(model, None)], str(reason))
    z = implicit.chord(closure.bound(residual, None), z, system, closure.order)
    return filled_in(call, result, [(model, from_reals(z, model))])
