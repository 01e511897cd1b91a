import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import autograd as ag

X = np.array([1.0, 2.0])


def test_hooks_run_in_order_once_on_the_whole_sum():
    seen = []

    def f(x):
        y = x * 2
        y.register_hook(lambda g: seen.append(g.tolist()))
        y.register_hook(lambda g: g + 1)
        y.register_hook(lambda g: g * 10)
        return y[0] + np.sum(y * 3)

    assert_array_equal(ag.grad(f)(X), [100, 80])
    assert seen == [[4, 3]]


@pytest.mark.parametrize("kind", [ag.Parameter, ag.Tensor])
def test_a_hook_from_outside_lasts_until_removed(kind):
    t, gradient = kind(X), ag.grad(np.sum)
    handle = t.register_hook(lambda g: g * 2)
    once = t.register_hook(lambda g: once.remove() or g * 3)
    with t.register_hook(lambda g: g * 5):
        assert [gradient(t)[0], gradient(t)[0]] == [30, 10]
    assert gradient(t)[0] == 2
    handle.remove()
    handle.remove()
    assert gradient(t)[0] == 1


@pytest.mark.parametrize("kind", [np.array, ag.Tensor, ag.Parameter])
def test_a_hook_on_an_argument_lasts_for_that_call(kind):
    def f(x):
        x.register_hook(lambda g: g * 2)
        return x.sum()

    t = kind(X)
    assert [ag.grad(f)(t)[0], ag.grad(f)(t)[0], ag.grad(np.sum)(t)[0]] == [2, 2, 1]


def test_a_weight_that_is_also_an_argument_fires_once_on_its_total():
    w, seen = ag.Parameter(3.0), []
    w.register_hook(lambda g: seen.append(float(g)))
    ag.grad(lambda a: a * w, 0, [w, w])(w)
    assert seen == [6]


def test_a_hook_may_read_and_update_weights():
    w = ag.Parameter(X)
    w.register_hook(lambda g: g + 0.5 * w)
    w.register_hook(lambda g: w.assign(w - g))
    g = ag.grad(lambda: np.sum(w * w), w)()
    assert type(g) is np.ndarray and g.tolist() == [2.5, 5] and w.tolist() == [-1.5, -3]


@pytest.mark.parametrize(
    "result, error", [(np.ones(3), ValueError), (X.astype("f"), TypeError), ("a", TypeError)]
)
def test_a_wrong_result_names_the_hook(result, error):
    def spoiler(g):
        return result

    w = ag.Parameter(X)
    w.register_hook(spoiler)
    with pytest.raises(error, match="spoiler"):
        ag.grad(w.sum, w)()
    with pytest.raises(error, match="spoiler"):
        ag.grad(lambda x: ag.hook_backward(spoiler)(x).sum())(X)


@pytest.mark.parametrize("size", [2, 20_000])
def test_a_hook_cannot_corrupt_another_branch_nor_be_corrupted(size):
    mine = np.ones(size)

    def scribble(g):
        g *= 100

    def f(a, b, c):
        twice = c * 2
        b.register_hook(scribble)
        d = c + 0
        d.register_hook(lambda g: mine)
        return np.sum((a + b + d + twice) * 1)

    assert [g[0] for g in ag.grad(f, "all")(*[np.ones(size)] * 3)] == [1, 1, 3]
    assert (mine == 1).all()


def test_no_gradient_no_call():
    seen, unrequested = [], ag.Parameter(X)
    pair = ag.primitive(lambda x: (x * 2, x * 3))
    pair.bprop(lambda x, out, dout: 2 * dout[0] + 3 * dout[1])

    def f(x, unused):
        used, spare = pair(x)
        watched = dict(used=used, spare=spare, unused=unused, dead=x * 2, constant=unrequested * 2)
        for name, t in {**watched, "unrequested": unrequested}.items():
            t.register_hook(lambda g, name=name: seen.append(name))
        return np.sum(used * watched["constant"])

    ag.grad(f, (0, 1))(X, X)
    assert seen == ["used"]


def test_hook_backward():
    seen = []

    def swap(gs):
        seen.append([g.tolist() for g in gs])
        return gs[1], gs[0]

    def f(a, b):
        a, b = ag.hook_backward(swap)(a, b)
        return np.sum(a * 3)

    assert [g.tolist() for g in ag.grad(f, (0, 1))(X, X)] == [[0, 0], [3, 3]]
    assert seen == [[[3, 3], [0, 0]]]
    assert ag.hook_backward(swap)(X) is X
    assert ag.jvp(f, (X, X), (X, X)) == (9, 9)


def test_hook_backward_is_the_identity_on_anything():
    def f(s, plain):
        d, label, same = ag.hook_backward(lambda gs: ({"s": -gs[0]["s"]}, None, None))(
            {"s": s}, "label", plain
        )
        out = np.sum(d["s"] * same)
        plain[:] = 0
        assert label == "label" and out.dtype == np.float32
        return out

    assert ag.grad(f)(2.0, X.astype("f")) == -3


def test_hooks_are_differentiated_and_see_one_example_under_vmap():
    def by_method(x):
        y = x * 1
        y.register_hook(lambda g: g / np.sum(g))
        return np.sum(y**2)

    def by_function(x):
        return np.sum(ag.hook_backward(lambda gs: (gs[0] / np.sum(gs[0]),))(x) ** 2)

    rows = np.array([[1.0, 3.0], [2.0, 2.0]])
    for f in (by_method, by_function):
        assert_allclose(ag.vmap(ag.grad(f))(rows), rows / 4)
        assert_allclose(ag.grad(ag.vmap(f))(rows), rows / 4)
        assert_allclose(ag.jacfwd(ag.grad(f))(rows[0]), np.array([[3, -1], [-3, 1]]) / 16)


def test_a_hook_on_an_argument_that_is_not_requested_ends_with_the_call():
    def f(x, y):
        y.register_hook(lambda g: g * 2)
        return np.sum(x * y)

    t = ag.Tensor(X)
    ag.grad(f)(X, t)
    assert_array_equal(ag.grad(np.sum)(t), 1)
