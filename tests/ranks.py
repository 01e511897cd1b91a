"""What each rank does in the tests of `distributed`: `python -m tests.ranks CASE [PATH]`."""

import multiprocessing
import sys
import warnings

import numpy as np
import pytest

import autograd as ag
from autograd import distributed, optim
from tests.checks import assert_same
from tests.models import Classifier, batch, trainer

RANK, SIZE = distributed.rank(), distributed.size()


def train(transform=lambda step: step):
    model = Classifier(seed=RANK, dropout=0)
    distributed.broadcast_parameters(model)
    optimiser = optim.SGD(model.parameters(), lr=0.3, momentum=0.9)
    share = lambda grads: distributed.mean_gradients(grads, bucket_bytes=100)  # noqa: E731
    step = transform(trainer(model, optimiser, share))
    for k in range(4):
        step(*[x[RANK::SIZE] for x in batch(k)])
    return model


def values():
    ranks = np.arange(SIZE)
    for dtype in (np.float16, np.float64, np.complex64, np.int32):
        x = np.arange(6, dtype=dtype).reshape(2, 3).T
        assert_same(distributed.all_reduce(x + RANK), sum(x + k for k in range(SIZE)))
        assert_same(distributed.all_gather(x + RANK), np.stack([x + k for k in range(SIZE)]))
    assert distributed.all_reduce(True) == SIZE
    assert distributed.all_reduce(RANK, "mean") == ranks.mean()
    assert distributed.all_gather(RANK).tolist() == ranks.tolist()
    assert distributed.all_gather(np.ones((0, 2))).shape == (SIZE, 0, 2)
    pairs = [("a", np.float32([RANK])), ("b", (None, 2.0 * RANK)), ("c", np.full((2, 1), RANK / 1))]
    mean = distributed.mean_gradients(dict(pairs[:: 1 - 2 * RANK]))
    expected = [np.float32([ranks.mean()]), 2 * ranks.mean(), np.full((2, 1), ranks.mean())]
    assert_same([mean[key] for key in "abc"], expected)
    weight = ag.Parameter(float(RANK))
    distributed.broadcast_parameters([weight], root=SIZE - 1)
    assert weight == SIZE - 1


def derivatives():
    def loss(rank, x, total, everyone):  # each rank discards what the other uses
        return np.sin(total)[rank] * x[0] + np.where(rank, np.sum(everyone[0] ** 3), 0)

    def local(x):
        return loss(RANK, x, distributed.all_reduce(x * x), distributed.all_gather(np.exp(x)))

    def whole(xs):
        return sum(loss(k, xs[k], np.sum(xs * xs, 0), np.exp(xs)) for k in range(SIZE))

    def twice(f):
        return lambda x: np.sum(ag.grad(f)(x) ** 2)

    xs = np.random.default_rng(0).normal(size=(SIZE, 3))
    assert_same(ag.grad(local)(xs[RANK]), ag.grad(whole)(xs)[RANK])
    assert_same(ag.grad(twice(local))(xs[RANK]), ag.grad(twice(whole))(xs)[RANK])
    tangent = ag.jvp(local, (xs[RANK],), (xs[RANK],))[1]
    assert_same(distributed.all_reduce(tangent), ag.jvp(whole, (xs,), (xs,))[1])
    both = ag.vmap(ag.grad(local))(np.stack([xs[RANK], -xs[RANK]]))
    assert_same(both, np.stack([ag.grad(whole)(at)[RANK] for at in (xs, -xs)]))


def everything(path):
    values()
    derivatives()
    with pytest.raises(ValueError, match=r"tree\['w'\] of shape \(1,\).* rank 1 .*shape \(2,\)"):
        distributed.mean_gradients({"b": 1.0, "w": np.ones(1 + RANK)})
    with pytest.raises(ValueError, match="float32"):
        distributed.broadcast_parameters(ag.Parameter(np.ones(1, "fd"[RANK])))
    with pytest.raises(ValueError, match="all_gather"):
        [distributed.all_gather, distributed.all_reduce][RANK](1.0)
    with pytest.raises(ValueError, match="the gradient of call"):  # used on one rank alone
        ag.grad(lambda x: [distributed.all_reduce(x), distributed.all_reduce(x)][RANK])(1.0)
    with pytest.warns(match="communicates"):
        assert_same(train(ag.jit).parameters(), train().parameters())
    train().save(f"{path}.{RANK}")


def in_a_child(compiled):
    with pytest.raises(RuntimeError, match=f"started by rank {RANK}"):
        distributed.all_reduce(1.0)
    return distributed.rank(), distributed.size(), compiled(0.0)


def children(method):
    """Unless it is forked, a child imports this module, and with it `distributed`, once more."""
    # MPI has threads, and from Python 3.12 a fork warns of any.
    warnings.filterwarnings("ignore", ".*multi-threaded", DeprecationWarning)
    with multiprocessing.get_context(method).Pool(1) as pool:
        found = pool.apply_async(in_a_child, [slope]).get(timeout=30)
    assert found == (RANK, SIZE, 1)
    assert distributed.all_reduce(1) == SIZE


@ag.jit
def slope(x):
    return ag.grad(np.sin)(x)


def shapes():
    distributed.all_reduce(np.ones(2 + RANK))


def exception():
    distributed.all_reduce(1 / (1 - RANK))


def exit():
    distributed.all_reduce(sys.exit() if RANK else 1)


if __name__ == "__main__":
    warnings.simplefilter("error")
    globals()[sys.argv[1]](*sys.argv[2:])
