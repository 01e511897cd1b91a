"""Converts a flat index into an index per axis."""

import numpy as np

from autograd.core.dispatch import define_op

unravel_index = define_op(
    "unravel_index",
    lambda flat, shape, order: np.unravel_index(flat, shape, order),
    batch=lambda op, _, *args: op(*args),
    samples=lambda array: [(np.array([5, 0, 2]), (2, 3), "F"), (np.array(4), (2, 3), "C")],
)
