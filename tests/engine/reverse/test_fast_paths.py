"""`FastTape` must record the graph that the reference `Tape` records, and give the same bits."""

import operator

import numpy as np
import pytest
from hypothesis import given, settings

from autograd.core.partial import value_of
from autograd.core.tensor import Tensor, current
from autograd.core.types import ArrayType
from autograd.engine.reverse.backward import back_propagate
from autograd.engine.reverse.fast_paths import FastTape, QuickBackwardNode
from autograd.engine.reverse.nodes import FuncBackwardNode, GraphRoot
from autograd.engine.reverse.tape import Tape
from tests.programs import programs


def described(x):
    """A residual or a result, in a form that compares exactly."""
    if isinstance(x, ArrayType):
        return "not saved", x.shape, x.dtype
    if isinstance(x, np.ndarray | np.generic):
        return type(x), x.shape, x.dtype, x.tobytes()
    return list(map(described, x)) if isinstance(x, tuple | list) else (type(x), repr(x))


def residuals(node):
    """A fast path saves an unread NumPy scalar itself, which is quicker than saving its type."""
    saved = list(node.saved or ())
    if isinstance(node, FuncBackwardNode) and len(saved) == 3:
        reads = {k for position, _ in node.inputs for k in node.op.rule_for(position).reads}
        for k in {0, 1} - reads - dict(node.inputs).keys():
            if isinstance(x := saved[k + 1], np.generic):
                saved[k + 1] = ArrayType(x.shape, x.dtype)
    return described(saved)


def recording(tape, fn, arrays):
    """The graph, results and gradients, and how many nodes came from a fast path."""
    with tape:
        xs = [tape.leaf(np.asarray(x)[()] if type(x) is float else x) for x in arrays]
        leaves = list(map(tape.note_of, xs))
        for t, x in zip(xs, arrays, strict=True):
            t.is_weak = type(x) is float
        ys = [current(y) for y in fn(*xs) if isinstance(y, Tensor)]
        ys = list(filter(tape.owns, ys))
    number = {variable: k for k, variable in enumerate(tape.variables)}
    nodes = [variable.node for variable in tape.variables]
    graph = [
        (getattr(node, "op", None), [(k, number[m]) for k, m in node.inputs], residuals(node))
        for node in nodes
    ]
    root = GraphRoot([(k, tape.note_of(y)) for k, y in enumerate(ys)])
    found = back_propagate(tape, root, [np.full(y.shape, 0.7, y.dtype) for y in ys])
    results = [(y.is_weak, described(y.primal)) for y in ys]
    gradients = [described(value_of(found.get(leaf))) for leaf in leaves]
    return (graph, results, gradients), sum(type(node) is QuickBackwardNode for node in nodes)


def assert_same(fn, make_arrays):
    fast, short_cuts = recording(FastTape(), fn, make_arrays())
    reference, none = recording(Tape(), fn, make_arrays())
    assert fast == reference
    assert none == 0
    return short_cuts


def test_random_programs():
    short_cuts = []

    @settings(max_examples=150)
    @given(programs())
    def check(case):
        short_cuts.append(assert_same(case.fn, case.arrays))

    check()
    assert sum(short_cuts) > len(short_cuts)


OPERANDS = {
    "float": 1.5,
    "float64": np.float64(0.75),
    "float32": np.array([0.5, 2.0], np.float32),
    "matrix": np.array([[1.0, 2.0], [0.5, 3.0]]),
    "complex": np.array([1 + 2j, 0.5j]),
}
CONSTANTS = [2, 0.5, np.float32(3), np.array([1, 2]), np.array([True, True]), np.ones(2, "f4")]
BINARY = [operator.add, operator.sub, operator.mul, operator.truediv, operator.pow, np.multiply]


@pytest.mark.parametrize("second", OPERANDS)
@pytest.mark.parametrize("first", OPERANDS)
def test_every_pairing_of_operands(first, second):
    def fn(x, y):
        pairs = [(x, y), (x, x), *[(x, c) for c in CONSTANTS], *[(c, y) for c in CONSTANTS]]
        return [-x, np.exp(y), *[op(a, b) for op in BINARY for a, b in pairs]]

    assert assert_same(fn, lambda: [OPERANDS[first], OPERANDS[second]]) > 0
