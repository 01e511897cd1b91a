"""Gradients at discarded values, singular points, ties and writes, with the right values."""

import warnings

import numpy as np
import pytest

import autograd as ag

CASES = {}
TRANSFORMS = {
    "grad": ag.grad,
    "jit of grad": lambda f: ag.jit(ag.grad(f)),
    "grad of jit": lambda f: ag.grad(ag.jit(f)),
}


def case(at, expected, may_refuse=False):
    """One that `may_refuse` may give NaN or a TypeError, but never a finite wrong number."""

    def add(fn):
        CASES[fn.__name__] = fn, np.array(at, float), np.array(expected, float), may_refuse
        return fn

    return add


@case([-2, 9], [3, 1 / 6])
def guarded_root(x):
    return np.sum(np.where(x > 0, np.sqrt(x), 3 * x))


@case([[0, 0], [3, 4]], [[6 / 125, 8 / 125], [-6 / 125, -8 / 125]])
def pair_energy(p):
    r = np.sqrt(np.sum((p[:, None] - p[None, :]) ** 2, axis=2))
    return np.sum(np.where(np.eye(2) == 0, 1 / r, 0.0))


@case([5, 6, 7], [0.25, 0, 0.5])
def index_after_divide(x):
    d = np.array([4.0, 0.0, 2.0])
    return np.sum((x / d)[d > 0])


@case([0.5, -1], [4, 6])
def row_sliced_away(w):
    return np.sum((np.array([[1.0, 2.0], [3.0, 4.0], [np.nan, 1.0]]) @ w)[:2])


@case([[0, 0], [6, 8]], [[0, 0], [0.6, 0.8]])
def floored_length(v):
    return np.sum(np.maximum(np.sqrt(np.sum(v * v, axis=1)), 0.01))


@case(0, 1, may_refuse=True)
def zero_is_not_discarded(x):
    """The shortcut "0 * inf = 0" answers 0 here."""
    return np.cbrt(x) ** 3


@case([1, -2], [0, 0])
def squared_norm_at_minimum(x):
    return np.linalg.norm(x - np.array([1.0, -2.0])) ** 2


@case([5, 0, -3], [0, -15, 0])
def product_with_zero(x):
    return np.prod(x)


@case([[1, 2, 0], [3, 6, 0], [0, 0, 2]], [[12, -6, 0], [-4, 2, 0], [0, 0, 0]])
def singular_determinant(a):
    return np.linalg.det(a)


@case(0, -4)
def polynomial_at_origin(t):
    return np.sum(np.array([7.0, -4.0, 2.0, 1.0]) * t ** np.array([0.0, 1.0, 2.0, 3.0]))


@case([[2, 0], [0, 2]], [[1, 2.5], [2.5, 4]], may_refuse=True)
def tied_eigenvalues(a):
    """The shortcut "1 / gap = 0 at a tie" loses the 2.5."""
    w, v = np.linalg.eigh((a + a.T) / 2)
    return np.sum(((v * w) @ v.T) * np.array([[1.0, 2.0], [3.0, 4.0]]))


@case([0, 1e-9], [0, -(np.pi**2) * 1e-9 / 3])
def sinc_near_zero(x):
    return np.sum(np.sinc(x))


@case([3e-170, 1e-170], [1e170, -3e170])
def tiny_quotient(x):
    return x[0] / x[1]


@case([0, 1], [0.5, 1 / (1 + np.exp(-1))])
def softplus_from_kinks(z):
    """Right if `clip` and `maximum` split a tie evenly and `abs` has slope 0 at 0."""
    return np.sum(np.clip(z, 0.0, None) + np.log1p(np.exp(-np.abs(z))))


@case([[1, 2], [3, 4]], [[5, 0], [0, 7]])
def repeated_subscript(a):
    return np.einsum("kk,k->", a, np.array([5.0, 7.0]))


@case([3, 2], [0.6, 1.6])
def complex_in_between(x):
    return np.linalg.norm(x * np.array([1, 2j]))


@case([2, 3, 4], [16, 10, 6])
def running_product(x):
    y = x * 1.0
    for k in (1, 2):
        y[k] = y[k] * y[k - 1]
    return np.sum(y)


@case([1, 2, 3], [1, 10, 10])
def write_through_view(x):
    y = x * 1.0
    tail = y[1:]
    tail *= 10.0
    return np.sum(y)


@case([1, 1], [6, 6])
def reused_scratch(x):
    work, total = np.zeros(2), 0.0
    for _ in range(3):
        work += 1.0
        total = total + np.sum(x * work)
    return total


@case([1, 2, 3], [3, 4, 2], may_refuse=True)
def fill_plain_buffer(x):
    """Refused with plain NumPy, but right with `np.zeros_like(x)` or `autograd.numpy.zeros`."""
    out = np.zeros(2)
    for k in range(2):
        out[k] = x[k] * x[k + 1]
    return np.sum(out) + x[0]


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize("name", CASES)
def test_case(name, transform):
    fn, at, expected, may_refuse = CASES[name]
    gradient = TRANSFORMS[transform](fn)
    for _ in range(2):  # the second call runs the program
        try:
            with warnings.catch_warnings(), np.errstate(all="ignore"):
                warnings.filterwarnings("ignore", "jit.* runs eagerly")
                found = gradient(at)
        except TypeError:
            assert may_refuse
            return
        known = ~np.isnan(found) if may_refuse else ...
        atol = 1e-12 * np.abs(expected).max()
        np.testing.assert_allclose(found[known], expected[known], rtol=1e-6, atol=atol)
