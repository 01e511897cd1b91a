"""Sample arguments for the ops of `autograd.ops.reduce`."""

import numpy as np

NORMS = [((3,), (0,), 2), ((2, 3), (0,), 2), ((2, 2), (0, 1), 3), ((2, 2), (1,), -0.5)]
ORDER = np.array([[2, 0, 1], [1, 2, 0]])
TABLE = np.array([-1.0, 0.0, 0.5])


def reductions(array):
    yield array(2, 3), (0, 1), False
    yield array(2, 3, 2), (1,), False
    yield array(2, 3, 2), (0, 2), True
    yield array(0, 2), (1,), False
    yield array(), (), False


def reductions_with_identity(array):
    """A reduction that has an identity can also reduce an empty axis."""
    return [*reductions(array), (array(2, 0), (1,), False)]


def scans(array, real=False):
    for shape, axis in [((5,), 0), ((2, 3, 2), 1), ((2, 1), 1), ((2, 0), 1)]:
        yield array(*shape, real=real), axis


def along_an_axis(*options):
    return lambda array: [(array(4), 0, *options), (array(2, 3, 2), 1, *options)]


def lookups(option):
    return lambda array: [(TABLE, array(2, 3, real=True), option)]


SAMPLES = {
    **dict.fromkeys(["max", "min", "nanmax", "nanmin", "any", "all"], reductions),
    "sum": reductions_with_identity,
    "prod": reductions_with_identity,
    "others": lambda array: [args[:2] for args in reductions(array)],
    "norm": lambda array: [(array(*shape, low=0.3), axes, p == 3, p) for shape, axes, p in NORMS],
    "unit": lambda array: [
        (array(*shape, low=0.3), np.zeros((1,) * len(shape), np.int8), axes, p)
        for shape, axes, p in NORMS
    ],
    # Scans.
    **dict.fromkeys(["cumsum", "cumprod", "cummax", "cummin"], scans),
    "cumlogaddexp": lambda array: scans(array, real=True),
    "recurrence": lambda array: [
        (array(6), array(7), 0, False),
        (array(3, 2), array(4, 2), 0, True),
        (array(2, 0), array(2, 1), 1, False),
        (np.array([True, False, True, True]), array(5), 0, True),
    ],
    "mended": lambda array: [(array(1), np.array([1]), np.array([0]), np.array([0]), 0)],
    # Sorting and searching.
    "argmax": along_an_axis(),
    "argmin": along_an_axis(),
    "argsort": along_an_axis("stable"),
    "argpartition": along_an_axis((1,)),
    "sort": along_an_axis(None),
    "partition": along_an_axis((1,)),
    "permute": lambda array: [(array(2, 3), ORDER, 1, False), (array(3, 2), ORDER.T, 0, True)],
    "level": lambda array: [(array(5), np.array([True, True, False, True]), 0)],
    "searchsorted": lookups("left"),
    "digitize": lookups(True),
    "isin": lookups((("invert", True),)),
}
