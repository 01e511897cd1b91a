import numpy as np
import pytest

import autograd as ag
from autograd.compiler.ir.program import Program, Value, check, pick
from autograd.compiler.ir.verifier import MalformedProgram, verify
from autograd.compiler.passes import pipeline, rewriting
from autograd.core.callback import call
from autograd.ops.elementwise.arithmetic import add, negative
from tests.compiler.same import X, traced

F8 = X.dtype
x = Value.input((3,), F8)
y = Value(negative, (x,), (3,), F8)
z = Value(add, (x, y), (3,), F8)


def with_node(op, args, shape=(3,), dtype=F8):
    node = Value(op, args, shape, dtype)
    return Program([x], [node], [node])


def checks(*branches):
    return Program([x], [Value(check, (x, k, (1,)), (), np.dtype(bool)) for k in branches], [x])


FAULTS = [
    (Program([x, y], [], [y]), "listed as an input"),
    (Program([x, x], [], [x]), "listed twice"),
    (Program([], [x], [x]), "listed as a node"),
    (Program([x], [z, y], [z]), "before it is computed"),
    (Program([x], [y, y], [y]), "computed twice"),
    (Program([x], [y], [z]), "never computed"),
    (Program([x], [], [ag.Tensor(X)]), "nor a plain array"),
    (with_node(add, (x,)), "has 1 arguments"),
    (with_node(add, (x, ag.Tensor(X))), "holds a Tensor"),
    (with_node(call, (None, x)), "cannot be replayed"),
    (with_node(pick, (x, 0)), "picks from no tuple"),
    (with_node(add, (x, np.ones((2, 3)))), r"is float64\[3\], but its op gives float64\[2,3\]"),
    (with_node(add, (x, 1j)), "its op gives complex128"),
    (checks(1, 0), "out of order"),
]


@pytest.mark.parametrize(("program", "fault"), FAULTS, ids=[fault for _, fault in FAULTS])
def test_a_fault_is_named(program, fault):
    with pytest.raises(MalformedProgram, match=f"after a test: .*{fault}"):
        verify(program, "a test")


def test_several_results_must_be_picked():
    program = traced(lambda a: np.linalg.eigh(a), np.eye(2))
    verify(program, "tracing")
    with pytest.raises(MalformedProgram, match="output 0 is a tuple"):
        verify(program._replace(outputs=program.nodes[:1]), "a test")


def test_jit_does_not_hide_a_faulty_pass(monkeypatch):
    @rewriting.compiler_pass
    def backwards(program):
        return program._replace(nodes=program.nodes[::-1])

    monkeypatch.setattr(pipeline, "PASSES", (backwards,))
    with pytest.raises(MalformedProgram, match="after backwards"):
        ag.jit(lambda x: np.sin(x) + x)(X)
