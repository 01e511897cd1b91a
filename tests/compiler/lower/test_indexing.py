"""Gathers and scatters in native code, against NumPy's own indexing."""

import os

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import autograd as ag
from autograd import nn
from autograd.kernels.cpu import tables
from tests import checks
from tests.native import assert_raises_natively, natively, when_fuzzing

pytestmark = pytest.mark.usefixtures("native")


@pytest.fixture(scope="module", autouse=True)
def _small_arrays_are_divided_among_threads():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tables, "GRAIN", 100)
        yield


def read_and_write(x, values, indices, key):
    arrays = iter(indices)
    key = tuple(next(arrays) if item == "array" else item for item in key)
    assigned, added = x.copy(), x.copy()
    assigned[key] = values
    np.add.at(added, key, values)
    return x[key], assigned, added


@settings(max_examples=int(os.environ.get("NATIVE_EXAMPLES", "25")))
@given(
    key=st.lists(
        st.sampled_from(["array", "array", -1, None, slice(None), slice(None, None, -2)]),
        max_size=3,
    ),
    block=st.sampled_from([(), (1,), (7,), (3, 4), (300,)]),
    last=st.sampled_from([1, 3, 200]),
    seed=st.integers(0, 2**16),
)
def test_any_key_means_what_it_means_to_numpy(key, block, last, seed):
    rng = np.random.default_rng(seed)
    key.insert(rng.integers(len(key) + 1), "array")
    x = rng.normal(size=(3, 2, 4, last))
    lengths = dict(enumerate(x.shape))
    axes = [k for k, item in enumerate(item for item in key if item is not None) if item == "array"]
    shapes = [tuple(rng.choice([n, n, 1]) for n in block)[rng.integers(2) :] for _ in axes]
    indices = [
        np.asarray(rng.integers(-lengths[k], lengths[k], shape))
        for k, shape in zip(axes, shapes, strict=True)
    ]
    values = rng.normal(size=read_and_write(x, 0.0, indices, key)[0].shape)
    found = natively(read_and_write, x, values, indices, tuple(key))
    for a, b in zip(found, read_and_write(x, values, indices, key), strict=True):
        np.testing.assert_array_equal(a, b, strict=True)


@pytest.mark.parametrize(
    ("dtype", "value", "index"),
    [when_fuzzing("?", "?", "u1"), ("i2", "i1", "i4"), when_fuzzing("c8", "f4", "u8")],
)
def test_other_dtypes(dtype, value, index):
    x, values = (np.arange(10).reshape(5, 2) % 3).astype(dtype), np.array([1, 100], value)
    args = x, values, [np.array([4, 0, 4, 4], index)], ("array",)
    for a, b in zip(natively(read_and_write, *args), read_and_write(*args), strict=True):
        np.testing.assert_array_equal(a, b, strict=True)


def test_gradients_count_repeated_reads_and_only_the_last_write():
    def loss(x, values, i):
        y = x * 2
        y[i] = values
        return y @ np.arange(5.0) + np.take(x, i - 10, mode="wrap").sum()

    i = np.array([1, 3, -4, 3, 0])
    to_x, to_values = natively(ag.grad(loss, (0, 1)), np.ones(5), np.ones(5), i)
    np.testing.assert_array_equal(to_x, [1, 2, 4, 2, 8])
    np.testing.assert_array_equal(to_values, [0, 0, 1, 3, 0])


def test_an_embedding_and_its_loss_need_no_numpy():
    embedding = nn.Embedding(6, 4, seed=0)

    def loss(ids, labels):
        logits = embedding(ids)
        picked = np.take_along_axis(logits, labels[:, None], 1)
        return nn.cross_entropy(logits, labels) + picked.sum()

    both = ag.value_and_grad(loss, embedding.weight)
    ids, labels = np.array([5, 0, 5]), np.array([3, 1, 0])
    checks.assert_same(natively(both, ids, labels), both(ids, labels))
    compiled = ag.jit(both)
    compiled(ids, labels)
    assert_raises_natively(IndexError, compiled, -ids, labels)


@pytest.mark.parametrize("result", range(3), ids=["gather", "assignment", "scatter-add"])
def test_an_index_out_of_range_raises(result):
    compiled = ag.jit(lambda x, i: read_and_write(x * 2, 1.0, [i], ["array"])[result] * 2)
    x, i = np.ones(4), np.zeros(1000, int)
    compiled(x, i)
    for bad in (4, -5, np.iinfo(int).min, np.iinfo(int).max):
        assert_raises_natively(IndexError, compiled, x, np.r_[i[1:], bad])
