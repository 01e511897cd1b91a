"""Where a tracked value reaches code that cannot be followed, the error names it and a remedy."""

import contextlib

import numpy as np
import pytest
import scipy.linalg

import autograd as ag
from tests import checks
from tests.sourceless import sourceless

X = np.array([0.3, -0.7, 1.1])
TRANSFORMS = {
    "grad": lambda fn: ag.grad(fn)(X),
    "jvp": lambda fn: ag.jvp(fn, (X,), (X,)),
    "hessian": lambda fn: ag.hessian(fn)(X),
    "vmap": lambda fn: ag.vmap(fn)(np.stack([X, X])),
    "jit(grad)": lambda fn: ag.jit(ag.grad(fn))(X),
    "grad(jit)": lambda fn: ag.grad(ag.jit(fn))(X),
    "recompute": lambda fn: ag.grad(ag.recompute(fn))(X),
}
every_transform = pytest.mark.parametrize("run", TRANSFORMS.values(), ids=TRANSFORMS)
pytestmark = pytest.mark.filterwarnings("ignore:jit.* runs eagerly")


def converting(x):
    return np.asarray(x).sum()


def compiled(x):
    """A function that ends in compiled code with no rule."""
    return scipy.linalg.lapack.dgeqrf(x[:, None])[0].sum()


def in_a_buffer(x):
    buffer = np.zeros(3)
    buffer[:] = x
    return buffer


@every_transform
@pytest.mark.parametrize("carry", [lambda x: x, in_a_buffer], ids=["directly", "in a buffer"])
def test_compiled_code_is_named(run, carry):
    with pytest.raises(TypeError, match=r"(?s)dgeqrf.*compiled code.*primitive"):
        run(lambda x: compiled(carry(x)))


@every_transform
@pytest.mark.parametrize("carry", [lambda x: x, in_a_buffer], ids=["directly", "in a buffer"])
def test_code_without_source_is_named(run, carry):
    unseen = sourceless(converting)
    with pytest.raises(TypeError, match=r"(?s)converting, which.*no source.*Define it in a file"):
        run(lambda x: unseen(carry(x)))
    run(lambda x: converting(carry(x)))


def test_the_error_points_at_the_users_line():
    with pytest.raises(TypeError, match=r"test_errors\.py, line \d+"):
        ag.grad(compiled)(X)


@pytest.mark.parametrize("carry", [lambda x: x, in_a_buffer], ids=["directly", "in a buffer"])
def test_the_remedies_for_compiled_code_work(carry):
    slopes = np.array([compiled(row) for row in np.eye(3)])
    with_rule = ag.primitive(compiled)
    with_rule.bprop(lambda x, out, dout: dout * slopes)
    checks.assert_same(ag.grad(lambda x: with_rule(carry(x)))(X), slopes)
    cut = ag.grad(lambda x: x[0] * compiled(ag.stop_gradient(carry(x))))(X)
    checks.assert_same(cut, compiled(X) * np.eye(3)[0])


def by_except(call, x):
    try:
        return call(x)
    except Exception:
        return x[0]


def by_suppress(call, x):
    with contextlib.suppress(TypeError):
        return call(x)
    return x[0]


def in_an_inner_derivative(call, x):
    return ag.grad(lambda y: y * by_except(call, x))(1.0)


@every_transform
@pytest.mark.parametrize(
    "swallow", [by_except, by_suppress, sourceless(by_except), in_an_inner_derivative]
)
@pytest.mark.parametrize("call", [compiled, sourceless(converting), lambda x: len(x.tobytes())])
def test_a_swallowed_refusal_is_heard(run, swallow, call):
    with pytest.warns(ag.GradientWarning, match="caught the following error"):
        run(lambda x: swallow(call, x))


@every_transform
def test_an_error_that_the_plain_function_catches_too_is_quiet(run):
    def f(x):
        return by_except(float, x) + by_except(lambda x: x[7], x)

    checks.assert_same(run(f), run(lambda x: 2 * x[0]))


def test_a_refusal_is_forgotten_when_its_call_ends():
    with pytest.raises(TypeError):
        ag.grad(compiled)(X)
    assert ag.grad(converting)(X).tolist() == [1, 1, 1]
