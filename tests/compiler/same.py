"""What "jit(f) gives what f gives" means: the same types throughout, and the same values."""

import dataclasses
import warnings

import numpy as np

import autograd as ag
from autograd.compiler.capture.tracing import Tracer
from autograd.compiler.ir.program import Program

X = np.array([0.5, -1.0, 2.0])


@dataclasses.dataclass
class State:
    x: np.ndarray
    steps: int = 0

    def __post_init__(self):
        self.double = 2 * self.x


class Box:
    def __init__(self, value):
        self.value = value


def assert_identical(found, expected):
    assert type(found).__qualname__ == type(expected).__qualname__
    if isinstance(expected, ag.Tensor):
        assert_identical(found.data, expected.data)
    elif isinstance(expected, np.ndarray | np.generic | float | complex):
        a, b = np.asarray(found), np.asarray(expected)
        assert (a.shape, a.dtype) == (b.shape, b.dtype)
        if b.dtype.kind not in "fc":
            np.testing.assert_array_equal(a, b)
            return
        tolerance = 100 * np.finfo(b.dtype).eps
        np.testing.assert_allclose(a, b, rtol=tolerance, atol=tolerance)
    elif isinstance(expected, tuple | list):
        for a, b in zip(found, expected, strict=True):
            assert_identical(a, b)
    elif isinstance(expected, dict):
        assert_identical(list(found.items()), list(expected.items()))
    elif hasattr(expected, "__dict__") and not callable(expected):
        assert_identical(vars(found), vars(expected))
    else:
        assert found == expected


def agrees(fn, *calls):
    """Hold `jit(fn)` to `fn` on each tuple of arguments. A warning fails the test."""
    compiled = ag.jit(fn)
    for args in calls:
        assert_identical(compiled(*args), fn(*args))
    return compiled


def traced(fn, *arrays):
    with Tracer() as tracer:
        outputs = [tracer.operand(y) for y in fn(*map(tracer.input, arrays))]
    assert tracer.failure is None
    return Program(tracer.inputs, tracer.nodes, outputs)


def warnings_of(action):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        action()
    return [str(each.message) for each in caught]


def cases(table):
    """A decorator that adds a function to `table`."""
    return lambda fn: table.append(fn) or fn


def name(fn):
    return fn.__name__
