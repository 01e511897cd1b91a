"""Samples for the ops of `autograd.overloads.scipy`."""

import numpy as np

from autograd.overloads.scipy.sparse.product_op import Pattern, assembled
from autograd.overloads.scipy.sparse.solve_op import System
from autograd.overloads.scipy.special_ops import sp
from tests.ops.samples.common import POSITIVE, UNIT, elementwise
from tests.ops.samples.linalg import well_conditioned

ANY, INSIDE = (-2.0, 2.0), (0.2, 0.8)
UPPER = np.tri(3, dtype=bool).T
PATTERN = Pattern(True, np.array([0, 2, 2]), np.array([0, 2, 3]), (2, 3))


class Dense(System):
    def solve(self, values, b, transposed):
        matrix = assembled(values.astype(self.dtype), self.oriented(transposed))
        return np.linalg.solve(matrix.toarray(), b)


def sparse_systems(array):
    pattern = Pattern(False, np.array([0, 1, 1]), np.array([0, 2, 3]), (2, 2))
    values = array(3, low=1, high=2)
    return [(array(2, 2), values, np.zeros(0, int), Dense(pattern, values.dtype), False, True)]


def ufuncs(names, domain, real=False):
    """Samples for each of SciPy's ufuncs in `names`, complex too where it has such a loop."""
    found = {name: getattr(sp, name) for name in names.split()}
    return {
        name: elementwise(fn.nin, domain, real or not any("D" in loop for loop in fn.types))
        for name, fn in found.items()
    }


def by_last(names, fixed, domain=POSITIVE, real=True):
    """Samples whose leading arguments, which have no derivative, are the numbers `fixed`."""

    def samples(array):
        low, high = domain
        return [(*fixed, array(*shape, low=low, high=high, real=real)) for shape in [(), (2, 2)]]

    return dict.fromkeys(names.split(), samples)


def banded(array):
    ab = array(4, 4, low=-0.5, high=0.5)
    return [(ab + np.array([[0], [3], [0], [0]], ab.dtype), array(2, 4, 2), 2, 1)]


def riccati(array):
    a, b, s = array(2, 2, low=-1, high=1), well_conditioned(array, 2, 2), array(2, 2) / 10
    q, r = well_conditioned(array, 2, 2), well_conditioned(array, 2, 2)
    return [(a, b, q, r, s, discrete) for discrete in (False, True)]


SPECIAL = {
    **ufuncs("erf erfc ndtr log_ndtr expit log_expit gammasgn j0 j1 i0 i1 i0e i1e", ANY),
    **ufuncs("exp10 erfi erfcx erfinv", UNIT),
    **ufuncs("ndtri logit", INSIDE),
    **ufuncs("expi exp1 entr rel_entr kl_div gammaln betaln beta poch", POSITIVE),
    **ufuncs("y0 y1 k0 k1 k0e k1e", POSITIVE),
    **ufuncs("psi gamma loggamma", POSITIVE, real=True),
    **ufuncs("rgamma", ANY, real=True),
    **ufuncs("erfcinv", (0.2, 1.8)),
    **ufuncs("ndtri_exp", (-2.0, -0.3)),
    **ufuncs("xlogy xlog1py", [ANY, POSITIVE]),
    **by_last("zeta", [2.5]),
    **by_last("polygamma yn", [1]),
    **by_last("gammainc gammaincc", [1.5]),
    **by_last("gammaincinv gammainccinv", [1.5], INSIDE),
    **by_last("betainc betaincc betaincinv", [1.5, 2.5], INSIDE),
    **by_last("stdtr", [3.5], ANY),
    **by_last("jv iv ive", [1.5], real=False),
    **by_last("yv kv kve", [0.5], real=False),
    "mills": elementwise(1),
    "bell": lambda array: [(array(3), 0.5), (array(), 1.0)],
    "ratio": elementwise(2, [ANY, POSITIVE], real=True),
    "psi_step": lambda array: [
        (array(2, 1, low=0.3, real=True), array(3, low=0.3, real=True), 0),
        (array(3, low=0.3, real=True), 1e-4, 1),
        (array(3, low=-2.8, high=-2.2, real=True), 2.0, 1),
    ],
    "flat": elementwise(2, POSITIVE, real=True),
    "power_limit": elementwise(3, POSITIVE, real=True),
    "log_limit": elementwise(3, POSITIVE, real=True),
    "logsumexp": lambda array: [
        (array(2, 3, real=True), (0, 1), False),
        (array(2, 3, 2, real=True), (1,), True),
        (array(real=True), (), False),
    ],
    "weighted_exp": lambda array: [(array(2, 1), array(3))],
}
MATRICES = {
    "solve_triangular": lambda array: [
        (well_conditioned(array, 3, 3), array(2, 3, 2), True, False),
        (well_conditioned(array, 2, 3, 3), array(3, 1), False, True),
    ],
    "solve_banded": banded,
    "solve_sylvester": lambda array: [
        (well_conditioned(array, 3, 3), well_conditioned(array, 2, 2, 2), array(3, 2))
    ],
    "sqrtm": lambda array: [(well_conditioned(array, *shape),) for shape in [(3, 3), (2, 2, 2)]],
    "expm": lambda array: [(array(*s, low=-1, high=1),) for s in [(3, 3), (2, 2, 2), (0, 0)]],
    "eliminated": lambda array: [(well_conditioned(array, 2, 3, 3), UPPER[None].repeat(2, 0))],
    "polar_factor": lambda array: [(well_conditioned(array, 3, 3)[:, :2],)],
    "riccati": riccati,
    "sparse_product": lambda array: [
        (array(3), array(3), PATTERN),
        (array(2, 2), array(3), PATTERN.transposed()),
    ],
    "sparse_solve": sparse_systems,
    "slide": lambda array: [
        (array(1, 1, 5), array(1, 1, 3)),
        (array(2, 2, 3, 4), array(3, 2, 2, 2)),
        (array(2, 3), array(2, 3)),
    ],
}
SAMPLES = {f"scipy_{name}": samples for name, samples in (SPECIAL | MATRICES).items()}
SAMPLES["distance"] = elementwise(1, POSITIVE, True)
