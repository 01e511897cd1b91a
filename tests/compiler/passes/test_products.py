"""The passes on matrix products. The operands are whole numbers, so every order is exact."""

import numpy as np
import pytest

import autograd as ag
from autograd.compiler.lower.replaying import replayed
from autograd.compiler.passes import pipeline, products
from autograd.ops.linalg.matmul import matmul
from tests.compiler.same import assert_identical, traced

XS, YS = np.random.default_rng(0).integers(1, 9, (2, 10, 2, 12)).astype(float)


def products_of(fn, *xs):
    """The sizes `(m, k, n)` of the optimised program's products. It must give what `fn` gives."""
    program = pipeline.optimise(traced(fn, *xs))
    assert_identical(replayed(program)(xs), list(fn(*xs)))
    return [(*x.args[0].shape, x.shape[-1]) for x in program.nodes if x.op is matmul]


def test_only_the_wanted_part_of_a_product_is_computed():
    assert products_of(lambda x, y: [(x.T @ y)[3:, :5]], XS[0], YS[0]) == [(9, 2, 5)]
    assert products_of(lambda y: [(XS[0].T @ y)[-2:]], YS[0]) == [(2, 2, 12)]
    assert products_of(lambda x, y: [z := x.T @ y, z[3:]], XS[0], YS[0]) == [(12, 2, 12)]


@pytest.mark.parametrize(
    ("kept", "most", "lengths"),
    [(9, 100, [2, 18]), (4, 100, [2, 8, 10]), (9, 8, [2, 8, 8, 2])],
    ids=["whole", "a partial sum is used", "too long"],
)
def test_a_sum_of_thin_products_is_one_product(kept, most, lengths, monkeypatch):
    monkeypatch.setattr(products, "_MOST_TERMS", most)

    def fn(xs, ys):
        sums = [xs[0].T @ ys[0]]
        for k in range(1, 10):
            sums.append(sums[-1] + xs[k].T @ ys[k])
        return [sums[kept] * 2, sums[-1]]

    assert [k for _, k, _ in products_of(fn, XS, YS)] == lengths


def test_the_gradient_of_a_recurrent_weight():
    def loss(w):
        state = YS[0]
        for x in XS[:6]:
            state = np.concatenate([x, state], 1) @ w
        return state.sum()

    w = np.tri(24, 12)
    assert (24, 10, 12) in products_of(lambda w: [ag.grad(loss)(w)], w)
    assert_identical([ag.grad(ag.jit(loss))(w)], [ag.grad(loss)(w)])
