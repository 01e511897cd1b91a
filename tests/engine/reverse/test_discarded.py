"""NaN and infinity in discarded positions change no derivative, and a true NaN still shows."""

import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import autograd as ag
from tests import checks
from tests.sourceless import sourceless

K = np.array([[0.9, -0.4, 0.2], [0.3, 0.7, -0.5], [-0.6, 0.1, 0.8]])
SPREAD = np.diag([1.0, 2.0, 4.0])


def definite(z):
    return z[:, :, None] * z[:, None, :] / 9 + SPREAD


def softmax(z):
    e = np.exp(z - z.max(1, keepdims=True))
    return e / e.sum(1, keepdims=True)


# Each maps rows of three to rows of three, and `w` is shared by all the rows.
STEPS = {
    "root": lambda z, w: np.sqrt(z * z + 1) * w[0],
    "quotient": lambda z, w: np.log(2 + np.sin(z)) / (1 + (z * w[1]) ** 2),
    "power": lambda z, w: (1.5 + np.tanh(z)) ** w[2],
    "relu": lambda z, w: np.maximum(z @ w, 0.1 * z),
    "softmax": lambda z, w: softmax(z * w[0]),
    "moments": lambda z, w: (z - z.mean(1, keepdims=True)) / (1 + z.var(1)[:, None]),
    "norm": lambda z, w: z / np.linalg.norm(z + w[0], axis=1, keepdims=True),
    "product": lambda z, w: np.cumprod(np.cos(z), 1) + np.prod(np.tanh(z), 1)[:, None],
    "sort": lambda z, w: np.sort(z + w[1], 1).cumsum(1) / 3,
    "join": lambda z, w: np.concatenate([z[:, 1:] * z[:, :1], np.sin(z[:, :1])], 1),
    "left": lambda z, w: (w @ z.T).T,
    "gram": lambda z, w: z + np.tanh(np.diag(z @ w @ z.T))[:, None],
    "einsum": lambda z, w: np.einsum("ij,jk,ik->ik", z, w, np.cos(z)),
    "fft": lambda z, w: np.fft.fft(z).real / 3 + z,
    "columns": lambda z, w: np.linalg.solve(w + 3 * np.eye(3), z.T).T,
    "solve": lambda z, w: np.linalg.solve(definite(np.tanh(z)), w[0][:, None])[..., 0],
    "inverse": lambda z, w: np.linalg.inv(definite(np.tanh(z))) @ w[1],
    "det": lambda z, w: z * np.linalg.det(definite(np.tanh(z)))[:, None] / 8,
    "cholesky": lambda z, w: np.linalg.cholesky(definite(np.tanh(z))) @ w[2],
    "qr": lambda z, w: np.linalg.qr(definite(np.tanh(z)))[1] @ w[2],
    "eigh": lambda z, w: np.linalg.eigh(definite(np.tanh(z)))[1] ** 2 @ w[0],
}


def overwritten(y, good):
    y = y.copy()
    y[~good] = 0
    return y


def beyond_bounds(y, good):
    """Infinite, with an infinite slope, in the rows that are not good."""
    return (
        np.where(good[:, None], y, 1 + np.cos(np.nan_to_num(y, posinf=0, neginf=0)) ** 2)
        / good[:, None]
    )


# Each keeps the good rows, and drops the others or makes them constant.
DISCARDS = {
    "where": lambda y, good: np.where(good[:, None], y, 0),
    "mask": lambda y, good: y[good],
    "index": lambda y, good: np.take(y, np.flatnonzero(good), 0),
    "slices": lambda y, good: np.stack([y[k] for k in range(len(good)) if good[k]]),
    "write": overwritten,
    "sum": lambda y, good: np.sum(y[None], 0, where=good[:, None]),
    "nansum": lambda y, good: np.nansum(missing(y, good)[None], 0),
    "nanmax": lambda y, good: np.nanmax(np.stack([missing(y, good), np.full(y.shape, -1e3)]), 0),
    "fmax": lambda y, good: np.fmax(missing(y, good), -1e3),
    "maximum": lambda y, good: np.maximum(-beyond_bounds(-y, good), -1e3),
    "clip": lambda y, good: np.clip(beyond_bounds(y, good), -1e3, 1e3),
}


def missing(y, good):
    return y * np.where(good, 1, np.nan)[:, None]


def second(f):
    return ag.grad(lambda x, w, d: sum(np.sum(np.sin(g)) for g in first(f)(x, w, d)), (0, 1))


def first(f):
    return ag.grad(f, (0, 1))


def batched(f):
    def both(x, w, d):
        found = ag.vmap(first(f), (0, None, 0))(np.stack([x * 0.5, x]), w, np.stack([d, d]))
        return [g[1] for g in found]

    return both


def forward_over_reverse(f):
    return lambda x, w, d: ag.jvp(lambda x, w: first(f)(x, w, d), (x, w), (np.ones_like(x), K))[1]


TRANSFORMS = {
    "first": first,
    "second": second,
    "forward": lambda f: ag.jacfwd(f, (0, 1)),
    "forward over reverse": forward_over_reverse,
    "vmap": batched,
    "jit of grad": lambda f: ag.jit(first(f)),
    "grad of jit": lambda f: first(ag.jit(f)),
}


def program(steps, discard, good):
    @np.errstate(all="ignore")  # In the forward pass NumPy warns, with or without a tape.
    def f(x, w, data):
        z = x * data
        for name in steps:
            z = STEPS[name](z, w)
        return np.sum(np.sin(DISCARDS[discard](z, good) if discard else z))

    return f


@st.composite
def problems(draw):
    steps = draw(st.lists(st.sampled_from(sorted(STEPS)), min_size=1, max_size=3))
    good = np.array(draw(st.permutations([True, True, False, draw(st.booleans())])))
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    x, data = rng.uniform(0.5, 1.5, (2, 4, 3))
    for row in np.flatnonzero(~good):
        target = draw(st.sampled_from([x, data]))
        target[row, draw(st.integers(0, 2))] = draw(st.sampled_from([np.nan, np.inf, -np.inf]))
    return steps, good, x, K + rng.uniform(-0.1, 0.1, (3, 3)), data


def runs(f, *args):
    """LAPACK refuses some matrices that are not finite."""
    try:
        f(*args)
    except np.linalg.LinAlgError:
        return False
    return True


@pytest.mark.parametrize("transform", TRANSFORMS)
@settings(max_examples=25)
@given(problem=problems(), discard=st.sampled_from(sorted(DISCARDS)))
def test_derivatives_are_those_of_the_good_rows_alone(transform, problem, discard):
    steps, good, x, w, data = problem
    f = program(steps, discard, good)
    steps = steps if runs(f, x, w, data) else ["root"]
    oracle = TRANSFORMS["first" if "jit" in transform else transform](program(steps, None, good))
    by_x, by_w = oracle(x[good], w, data[good])
    expected = np.zeros_like(x)
    expected[good] = by_x
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "jit.* runs eagerly")
        found = TRANSFORMS[transform](program(steps, discard, good))(x, w, data)
    checks.assert_same(found, (expected, by_w), rtol=1e-9)


@pytest.mark.parametrize("transform", TRANSFORMS)
@settings(max_examples=8)
@given(problem=problems(), discard=st.sampled_from(["where", "index", "write", "clip"]))
def test_a_true_nan_shows(transform, problem, discard):
    steps, good, x, w, data = problem
    row = np.flatnonzero(good)[0]
    data[row] = np.nan
    steps = steps if runs(program(steps, discard, good), x, w, data) else ["root"]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "jit.* runs eagerly")
        by_x, _ = TRANSFORMS[transform](program(steps, discard, good))(x, w, data)
    assert np.isnan(by_x[row]).all()


@pytest.mark.parametrize("vmap", [False, True])
@pytest.mark.parametrize("pick", [np.diag, np.tril, lambda y: np.where(K > 0, y, 0)])
@pytest.mark.parametrize("side", [0, 1])
def test_a_nan_in_a_partly_discarded_product_reaches_only_what_depends_on_it(vmap, pick, side):
    operands = [K + 1, K * 2]
    operands[side][1, 1] = np.nan

    def by_products(a, b):
        return pick((a[:, :, None] * b).sum(1)).sum()

    gradient = ag.grad(lambda a, b: pick(a @ b).sum(), (0, 1))
    found = gradient(*operands)
    if vmap:
        found = [g[0] for g in ag.vmap(gradient)(*[x[None] for x in operands])]
    checks.assert_same(found, ag.grad(by_products, (0, 1))(*operands))
    assert 0 < np.isnan(found[1 - side]).sum() < 3


def distances(p):
    squares = ((p[:, None] - p) ** 2).sum(-1)
    np.fill_diagonal(squares, 0)
    return np.sqrt(squares).sum()


def filled_in(x):
    y = np.zeros_like(x)
    y[0] = x[0]
    roots = np.sqrt(y)
    y[2] = x[2]
    return roots.sum() + np.sqrt(y).sum()


@pytest.mark.parametrize(
    "f",
    [
        lambda x: np.sqrt(np.maximum(x, 0)).sum(),
        lambda x: np.sqrt(np.maximum(x[1], 0)) + x[0],
        lambda x: np.arccos(np.clip(x / 1.5, -1, 1)).sum(),
        lambda x: np.sqrt(np.sum(np.where(x > 9, x, 0).reshape(1, 3).T ** 2)) + x[0],
        lambda x: np.cbrt(np.pad(x, 1)[::-1]).sum(),
        distances,
        filled_in,
    ],
)
def test_forward_mode_knows_that_a_chosen_constant_does_not_move(f):
    x, h = np.array([1.0, -2.0, 3.0]), 1e-6
    g = (lambda x: f(x[:, None])) if f is distances else f
    expected = np.array([(g(x + h * e) - g(x - h * e)) / (2 * h) for e in np.eye(3)])
    for transform in (ag.grad, ag.jacfwd, lambda f: ag.jit(ag.jacfwd(f))):
        checks.assert_same(transform(g)(x), expected, rtol=1e-7)
    checks.assert_same(ag.jvp(g, (x,), (np.ones(3),))[1], expected.sum(), rtol=1e-7)


def test_an_arithmetic_zero_in_a_tangent_is_not_a_constant():
    assert np.isnan(ag.jvp(lambda x: np.cbrt(x**3), (0.0,), (1.0,))[1])


def test_a_discarded_matrix_does_not_make_lapack_give_up():
    stack = np.stack([K, np.where(K > 0.8, np.inf, K)])
    gradient = ag.grad(lambda a: np.linalg.svdvals(a)[0, 0])
    if runs(np.linalg.svdvals, stack):
        u, _, vh = np.linalg.svd(K)
        expected = np.stack([np.outer(u[:, 0], vh[0]), np.zeros((3, 3))])
        checks.assert_same(gradient(stack), expected)
    else:  # This LAPACK refuses the plain call too, and its error must come through.
        assert not runs(gradient, stack)


@pytest.mark.parametrize("basis", [np.eye(3), K])
def test_a_discarded_defective_eigenvalue_leaves_the_others_right(basis):
    a = basis @ np.array([[1.0, 1, 0], [0, 1, 0], [0, 0, 3]]) @ np.linalg.inv(basis)
    gradient, h = ag.grad(lambda a: np.linalg.eigvals(a).real.max()), 1e-4
    expected = (gradient(a + h * K.T) - gradient(a - h * K.T)) / (2 * h)
    checks.assert_same(ag.jvp(gradient, (a,), (K.T,))[1], expected, rtol=1e-5)
    checks.assert_same(ag.vjp(gradient, a)[1](K.T)[0], expected, rtol=1e-5)


@pytest.mark.parametrize("transform", [ag.grad, ag.jacrev, ag.hessian])
def test_discarding_goes_through_an_elementwise_custom_rule(transform):
    root = ag.primitive(np.sqrt)
    root.bprop(lambda x, out, dout: dout / (2 * out))
    x = np.array([-1.0, 0.0, 4.0])
    with np.errstate(invalid="ignore"):
        found = transform(lambda x: np.where(x > 0, root(x * abs(x)), 0).sum() ** 2)(x)
        assert np.isnan(transform(lambda x: root(x)[::2].sum())(x)).any()
    checks.assert_same(found, transform(lambda x: x[2] ** 2)(x))


def test_a_custom_rule_runs_once_if_all_is_finite_and_may_refuse_tensors():
    calls, root = [], ag.primitive(np.sqrt)

    def rule(x, out, dout):
        calls.append(x)
        return np.asarray(dout) / (2 * out)

    root.bprop(sourceless(rule))
    gradient = ag.grad(lambda x: root(x)[1])
    assert gradient(np.array([1.0, 4.0])).tolist() == [0, 0.25] and len(calls) == 1
    checks.assert_same(gradient(np.array([0.0, 4.0])), np.array([np.nan, 0.25]))
    root.bprop(rule)  # Followed, the conversion takes the Tensor that marks what was discarded.
    assert gradient(np.array([0.0, 4.0])).tolist() == [0, 0.25]


@pytest.mark.parametrize("transform", [ag.grad, ag.jacfwd, ag.hessian])
def test_a_column_of_a_cholesky_factor_needs_only_its_own_part(transform):
    a = K @ K.T + np.eye(3)
    a[2, 2] = a[2, 1] = np.nan
    f = lambda a: np.sin(np.linalg.cholesky(a)[:, 0]).sum()  # noqa: E731
    if not runs(f, a):
        pytest.skip("this LAPACK refuses a NaN")
    expected = transform(lambda a: np.sin(a[:, 0] / np.sqrt(a[0, 0])).sum())(a)
    checks.assert_same(transform(f)(a), expected)


def test_the_sign_of_a_real_determinant_keeps_nothing_alive():
    def signed(a):
        sign, log = np.linalg.slogdet(a)
        return np.sum(sign * np.where(sign != 0, log, 0))

    found = ag.grad(signed)(np.stack([np.diag([2.0, -4.0]), np.ones((2, 2))]))
    checks.assert_same(found, np.stack([np.diag([-0.5, 0.25]), np.zeros((2, 2))]))
