"""A type test gives the answer for a tracked value that it gives for the plain one."""

import collections.abc
import numbers

import numpy as np
import pytest

import autograd as ag

CLASSES = (
    *(float, int, complex, np.ndarray, np.generic, np.floating, np.float32, float | list),
    *(numbers.Real, numbers.Number, collections.abc.Iterable, collections.abc.Sized),
)


def matched(x):
    match x:
        case np.ndarray():
            return "array"
        case np.floating():
            return "scalar"
        case float():
            return "float"


def answers(x):
    return {
        "isinstance": [isinstance(x, kind) for kind in CLASSES],
        "type": (type(x), x.__class__),
        "hasattr": [hasattr(x, name) for name in ("shape", "__len__", "__iter__", "is_integer")],
        "getattr": getattr(x, "ndim", None),
        "match": matched(x),
    }


def numpys_answers(x):
    return np.isscalar(x), np.iterable(x), np.ndim(x)


TRANSFORMS = {
    "grad": lambda fn, x: ag.grad(fn)(x),
    "jvp": lambda fn, x: ag.jvp(fn, (x,), (x,)),
    "vmap": lambda fn, x: ag.vmap(fn)(np.stack([x, x])),
    "jit": lambda fn, x: ag.jit(fn)(x),
    "jit of grad": lambda fn, x: ag.jit(ag.grad(fn))(x),
    "grad of grad": lambda fn, x: ag.grad(lambda y: np.sum(ag.grad(fn)(y)))(x),
}
VALUES = {
    "array": np.ones(2),
    "no axes": np.array(1.0),
    "float64": np.float64(1),
    "float32": np.float32(1),
    "float": 1.0,
}


# `jit` may leave a function that uses NumPy's tests uncompiled. For the others, that is an error.
MAY_RUN_EAGERLY = pytest.mark.filterwarnings("ignore:jit.* runs eagerly, because it tests whether")


@pytest.mark.parametrize("ask", [answers, pytest.param(numpys_answers, marks=MAY_RUN_EAGERLY)])
@pytest.mark.parametrize("value", VALUES)
@pytest.mark.parametrize("transform", TRANSFORMS)
def test_answers(transform, value, ask):
    def all_answers(x):
        return [ask(x), ask(x * 2), ask(np.sum(x))]

    def fn(x):
        assert all_answers(x) == expected
        return np.sum(x * x)

    x = VALUES[value]
    expected = all_answers(np.stack([x, x])[0] if transform == "vmap" else x)
    TRANSFORMS[transform](fn, x)
