"""Result rules on arguments that the ops' samples do not reach."""

import itertools

import numpy as np
import pytest

from autograd.core.dispatch import OPS
from autograd.core.types import ArrayType
from autograd.ops import results
from autograd.ops.array.indexing import SLOT, getitem
from autograd.ops.array.strided import diagonal, reinterpret
from autograd.ops.shape import reshape


def check(op, *args):
    types = [ArrayType(x.shape, x.dtype) if isinstance(x, np.ndarray) else x for x in args]
    found, expected = op.result(*types), op.forward(*args)
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype), args


@pytest.mark.parametrize("index_shapes", [[(), ()], [(5,), ()], [(6, 1), (0,)]])
def test_every_short_key(index_shapes):
    x = np.zeros((2, 3, 4))
    for length in range(5):
        for key in itertools.product([1, slice(-1, 0, -2), None, ..., SLOT], repeat=length):
            used = length - key.count(None) - key.count(...)
            if used <= x.ndim and key.count(...) <= 1 and key.count(SLOT) <= len(index_shapes):
                indices = [np.zeros(shape, int) for shape in index_shapes[: key.count(SLOT)]]
                check(getitem, x, key, *indices)


@pytest.mark.parametrize("name", ["add", "divide", "power", "maximum", "less", "logaddexp"])
@pytest.mark.parametrize("dtype", "?Bqefd")
def test_a_python_number_promotes_weakly(name, dtype):
    for number in [True, 1, 1.0, 2, 2.0, 0.5]:  # Equal numbers must not share a cached answer.
        check(OPS[name], np.ones((2, 3), dtype), number)
        check(OPS[name], number, np.ones((2, 3), dtype))


def test_a_numpy_scalar_promotes_strongly():
    check(OPS["add"], np.ones(2, np.float32), np.float64(1))


def test_reshape_infers_a_length():
    check(reshape, np.zeros((2, 6)), (3, -1))
    check(reshape, np.zeros((0, 6)), (-1,))


@pytest.mark.parametrize("offset", range(-5, 6))
def test_diagonals_inside_and_outside_the_matrix(offset):
    check(diagonal, np.zeros((2, 4)), offset)
    check(diagonal, np.zeros((4, 2)), offset)


def test_reinterpreting_changes_the_last_length():
    check(reinterpret, np.zeros((3, 2)), np.dtype(np.int16))
    check(reinterpret, np.zeros((3, 8), np.uint8), np.dtype(np.float32))
    check(reinterpret, np.zeros(()), np.dtype(np.int64))


def test_a_probe_takes_static_arguments_that_cannot_be_hashed():
    x = ArrayType((1000, 1000), np.dtype(np.float32))
    assert results.probed_dtype(lambda x, axes: x.sum(tuple(axes)), x, [0]) == np.float32
