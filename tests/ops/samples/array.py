"""Samples for the ops of `autograd.ops.shape` and `autograd.ops.array`."""

import numpy as np

from autograd.ops.array.indexing import ALL, SLOT, fill

_ROWS, _COLUMNS = np.array([[2], [0], [-1]]), np.array([1, 0])
# Each is a key into an array of shape (3, 2, 2), followed by its index arrays.
_KEYS = [
    ((1, slice(None, None, -2)),),
    ((..., None, 0),),
    ((2, 1, -1),),
    ((slice(0, 0),),),
    ((SLOT,), _ROWS),
    ((ALL, SLOT, 1), _COLUMNS),
    ((SLOT, ALL, SLOT), _ROWS, _COLUMNS),
    ((None, 0, ..., SLOT), _COLUMNS),
    ((ALL, SLOT), np.array(1)),
    ((ALL, 0, None, SLOT), np.array(1)),
]


def _updates(array):
    for key, *indices in _KEYS:
        shape = np.empty((3, 2, 2))[fill(key, indices)].shape
        yield array(3, 2, 2), array(*shape), False, key, *indices
    yield array(3, 2), array(2), False, (SLOT,), _ROWS
    yield array(3), 0.5, False, (slice(1, None),)


SAMPLES = {
    "reshape": lambda array: [(array(2, 3), (3, 1, 2)), (array(), (1,)), (array(0, 2), (0,))],
    "transpose": lambda array: [(array(2, 3, 2), (1, 2, 0)), (array(), ()), (array(0, 2), (1, 0))],
    "broadcast_to": lambda array: [
        (array(3, 1), (2, 3, 2)),
        (array(), (2,)),
        (array(1, 2), (0, 2)),
    ],
    "unbroadcast": lambda array: [(array(2, 3, 2), (3, 1)), (array(2), ()), (array(0, 2), (1, 2))],
    "clone": lambda array: [(array(2, 3),), (array(),)],
    "stop_gradient": lambda array: [(array(2),)],
    "astype": lambda array: [(array(3), np.dtype(complex)), (array(real=True), np.dtype(float))],
    "to_device": lambda array: [(array(3), "cpu", "cpu")],
    "concatenate": lambda array: [(1, array(2, 1), array(2, 0), array(2, 3)), (0, array(2))],
    "getitem": lambda array: [(array(3, 2, 2), *rest) for rest in _KEYS],
    "index_add": _updates,
    "setitem": _updates,
    "index_maximum": _updates,
    "index_minimum": _updates,
    "last_writes": lambda array: [(np.array([[1, 0, 1]]),)],
    "nonzero": lambda array: [(np.array([[True, False], [True, True]]),)],
    "unravel_index": lambda array: [(np.array([5, 0, 2]), (2, 3), "F"), (np.array(4), (2, 3), "C")],
    "slice_scatter": lambda array: [
        (1, ((slice(1, None),), (slice(2), slice(None, None, -2))), array(3, 2), array(2, 4))
    ],
    "diagonal": lambda array: [(array(2, 2, 3), 1), (array(3, 2), -1), (array(2, 2), 3)],
    "windows": lambda array: [(array(4, 2), 0, 2), (array(2, 4), 1, 3), (array(2), 0, 0)],
    "overlap_add": lambda array: [(array(3, 2, 2), 0), (array(2, 2, 3), 1)],
    "reinterpret": lambda array: [(array(2, 4), None)],
}
