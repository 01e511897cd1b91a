"""The rule of the Newton solve that `solve_bvp` makes on each of its meshes.

The rest of `solve_bvp` is followed. Its Newton steps are not, since they are damped or too few if
the guess is good already, and then give only a part of the derivative.
"""

from typing import Any

import numpy as np

from autograd.core.operands import as_array
from autograd.core.types import Array
from autograd.overloads.scipy.solvers import equations, implicit
from autograd.overloads.scipy.solvers.calls import Call
from autograd.overloads.scipy.solvers.closures import isolated
from autograd.overloads.scipy.solvers.implicit import NoDerivative, as_reals, from_reals
from autograd.source.following import call_back
from autograd.source.lifting import lifted


def newton_rule(call: Call) -> Any:
    (y, p, is_singular), closure = call.run(), call.closure
    model = np.append(y, p)

    def unknowns(z: Array) -> tuple[Array, Array]:
        x = from_reals(z, model)
        return x[: y.size].reshape(y.shape), x[y.size :]

    def residual(z: Array) -> Array:
        states, parameters = unknowns(z)
        inside = as_array(lifted(call_back(call["col_fun"], states, parameters)[0]))
        ends = as_array(lifted(call_back(call["bc"], states[:, 0], states[:, -1], parameters)))
        return as_reals(np.concatenate([inside.ravel(), ends]))

    try:
        with isolated():
            given = as_reals(model)
            bound = closure.bound(residual, closure.plain)
            z, system = equations.polished(bound, given, closure.precision)
            equations.require_near(z, given, {"success": True})
    except NoDerivative as reason:
        message = f"the result of solve_bvp has no derivative, because {reason}"
        return *map(implicit.failing(closure, message), (y, p)), is_singular
    z = implicit.chord(closure.bound(residual, None), z, system, closure.order)
    return *map(implicit.like, (y, p), unknowns(z)), is_singular
