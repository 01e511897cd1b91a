"""`scipy.optimize`. Roots and optima have derivatives by all that their functions can reach."""

import importlib.util
from typing import Any, NoReturn

import numpy as np
import scipy.optimize

from autograd.core.operands import as_array
from autograd.core.tensor import decided
from autograd.overloads.scipy.bridge import rest_of
from autograd.overloads.scipy.solvers.calls import solver
from autograd.overloads.scipy.solvers.equations import root_rule
from autograd.overloads.scipy.solvers.optima import optimum_rule
from autograd.source import routes

_ROOTS = """bisect brenth brentq ridder toms748 newton root_scalar root fsolve fixed_point anderson
    broyden1 broyden2 newton_krylov diagbroyden excitingmixing linearmixing""".split()
_OPTIMA = """minimize minimize_scalar brent golden fminbound fmin fmin_bfgs fmin_cg fmin_cobyla
    fmin_l_bfgs_b fmin_ncg fmin_powell fmin_slsqp fmin_tnc least_squares leastsq curve_fit
    lsq_linear nnls basinhopping brute differential_evolution direct dual_annealing shgo
    linprog""".split()
__all__ = [*_ROOTS, *_OPTIMA]
_SOLVERS = {
    name: solver(getattr(scipy.optimize, name), rule)
    for names, rule in ((_ROOTS, root_rule), (_OPTIMA, optimum_rule))
    for name in names
}
_others = rest_of(scipy.optimize)

if importlib.util.find_spec("scipy.optimize.elementwise"):
    _elementwise = importlib.import_module("scipy.optimize.elementwise")
    solver(_elementwise.find_root, root_rule)
    solver(_elementwise.find_minimum, optimum_rule)


@routes.substitutes(scipy.optimize.linear_sum_assignment)
def _assignment(cost_matrix: Any, maximize: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """The result is a pair of indices, which have no derivative."""
    return scipy.optimize.linear_sum_assignment(decided(as_array(cost_matrix)), maximize)


@routes.substitutes(scipy.optimize.milp)
def _milp(*args: object, **kwargs: object) -> NoReturn:
    raise NotImplementedError(
        "scipy.optimize.milp has no derivative rule: solve it on stop_gradient of its inputs, and "
        "then fix the integer unknowns by bounds and call linprog"
    )


def __getattr__(name: str) -> Any:
    return _SOLVERS.get(name) or _others(name)
