import itertools

import numpy as np
import pytest

from autograd.extend import defjvp, defvjp, primitive
from autograd.test_util import check_equivalent, check_grads, combo_check, scalar_close

X = np.array([0.3, -0.7])


def exponential(faulty_order=0, faulty_mode=None):
    """exp, whose rules each call the next primitive of a chain. One rule is off by 0.1%."""
    chain = [primitive(lambda x: np.exp(x)) for _ in range(5)]
    for order, (fn, slope) in enumerate(itertools.pairwise(chain), 1):
        rev, fwd = (1 + 1e-3 * ((order, m) == (faulty_order, faulty_mode)) for m in ("rev", "fwd"))
        defvjp(fn, lambda ans, x, slope=slope, k=rev: lambda g: k * g * slope(x))
        defjvp(fn, lambda g, ans, x, slope=slope, k=fwd: k * g * slope(x))
    return chain[0]


def test_right_rules_pass():
    check_grads(exponential(), order=3)(X)


@pytest.mark.parametrize(("mode", "other"), [("fwd", "rev"), ("rev", "fwd")])
@pytest.mark.parametrize("order", [1, 2, 3])
def test_a_wrong_rule_is_rejected_at_its_order_and_in_its_mode(order, mode, other):
    fn, kind = exponential(order, mode), "JVP" if mode == "fwd" else "VJP"
    for modes in ([mode], [other, mode]):
        with pytest.raises(AssertionError, match=kind):
            check_grads(fn, modes=modes, order=order)(X)
    check_grads(fn, modes=[other], order=order)(X)
    if order > 1:
        check_grads(fn, order=order - 1)(X)


def test_combo_check_tries_every_combination():
    right, wrong = exponential(), exponential(1, "rev")
    check = combo_check(lambda x, n, bad: (wrong if bad and n == 2 else right)(x), order=1)
    check([X], [1, 2], bad=[False])
    with pytest.raises(AssertionError):
        check([X], [1, 2], bad=[False, True])


@pytest.mark.parametrize(
    "other", [[X, 2.1], [X], [X[:, None], 2.0], [X, np.float32(2)], [X, np.nan]]
)
def test_check_equivalent(other):
    check_equivalent([X, 2.0], [X + 1e-9, np.float64(2)])
    with pytest.raises(AssertionError):
        check_equivalent([X, 2.0], other)


def test_scalar_close():
    assert scalar_close(1e9, 1e9 + 1) and scalar_close(0, 1e-7) and not scalar_close(1, 1.0001)
