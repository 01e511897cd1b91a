"""einops, and code that is written to the array API standard."""

import runpy

import array_api_compat
import einops
import numpy as np
import pytest

import autograd as ag
from autograd.overloads.interop import einops as adapter
from tests import checks

X = np.arange(1.0, 7.0).reshape(2, 3)


def with_einops(x):
    tiled = einops.repeat(einops.rearrange([x, x**2], "k a b -> b (k a)"), "b c -> b c 2")
    packed, _ = einops.pack([einops.reduce(tiled, "b c r -> b", "mean"), x.T], "b *")
    return einops.einsum(packed, packed, "b c, b c ->")


def by_compat(x):
    xp = array_api_compat.array_namespace(x, X)
    return xp.linalg.vector_norm(xp.concat([xp.asarray(x), X]) @ xp.matrix_transpose(x))


def by_protocol(x):
    (xp,) = {each.__array_namespace__(api_version="2023.12") for each in (x, X)}
    out = xp.zeros(x.shape, dtype=x.dtype, device=x.device)
    out[0, ...] = xp.cumulative_sum(xp.vecdot(x.mT, X.mT))
    return xp.sum(xp.astype(out, xp.float64) * x)


@pytest.mark.parametrize("f", [with_einops, by_compat, by_protocol])
def test_under_each_transform(f):
    ag.testing.check_grads(f, (X,), order=1)
    checks.assert_same(ag.vmap(f)(np.stack([X, 2 * X])), np.array([f(X), f(2 * X)]))
    compiled = ag.jit(ag.grad(f))
    for _ in range(3):
        checks.assert_same(compiled(X), ag.grad(f)(X))
    assert compiled.cache_info().hits


@pytest.mark.parametrize("f", [with_einops, by_compat])
def test_a_parameter_inside_and_outside_a_transform(f):
    w = ag.Parameter(X)
    assert float(f(w)) == pytest.approx(f(X))
    checks.assert_same(ag.grad(lambda: f(w), w)(), ag.grad(f)(X))


def test_einops_may_be_imported_first():
    assert runpy.run_path(adapter.__file__)["_backends"]


def test_the_namespace_outside_followed_code():
    t = ag.Tensor(X)
    xp = array_api_compat.array_namespace(t, 1.0)
    assert xp is t.__array_namespace__() is ag.numpy
    assert xp.__array_api_version__ == np.__array_api_version__
    assert xp.__array_namespace_info__().default_device() == t.device
    with pytest.raises(ValueError, match="not supported"):
        t.__array_namespace__(api_version="1999.12")
