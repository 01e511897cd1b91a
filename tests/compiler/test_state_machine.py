"""Any sequence of changes to globals, attributes, items and arrays leaves `jit(f)` equal to `f`."""

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

import autograd as ag
from tests.compiler.same import X, assert_identical

VALUES = st.sampled_from([1, 1.0, True, 2, 0.0, -0.0, 0.5, np.float32(1), np.float64(1)])
PROGRAM = """
def helper(x):
    return x * table["a"][0] + model.k

def f(x):
    y = helper(x) * g + np.copysign(array, g)
    return (y * table.get("b", 1) if model.on else y @ weight), type(g).__name__
"""


class Machine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        model = type("Model", (), {"k": 1, "on": True})()
        self.state = dict(np=np, g=1, table={"a": [1]}, array=np.ones(3), model=model)
        self.state.update(weight=ag.Parameter(X), __name__="user")
        exec(PROGRAM, self.state)
        self.compiled, self.x = ag.jit(self.state["f"]), X

    @rule(value=VALUES)
    def set_global(self, value):
        self.state["g"] = value

    @rule(value=VALUES, attribute=st.sampled_from(["k", "on"]), shared=st.booleans())
    def set_attribute(self, value, attribute, shared):
        model = self.state["model"]
        setattr(type(model) if shared else model, attribute, value)

    @rule()
    def delete(self):
        vars(self.state["model"]).clear()
        self.state["table"].pop("b", None)

    @rule(value=VALUES, nested=st.booleans())
    def set_item(self, value, nested):
        table = self.state["table"]
        (table["a"] if nested else table)[0 if nested else "b"] = value

    @rule(value=VALUES, which=st.sampled_from(["array", "weight"]))
    def write(self, value, which):
        self.state[which][1] = value

    @rule(value=VALUES)
    def rebind(self, value):
        self.state["array"] = np.full(3, value)
        self.state["table"] = {"a": [value]}

    @rule(dtype=st.sampled_from([float, np.float32, int]))
    def pass_another(self, dtype):
        self.x = (self.x + 1).astype(dtype)

    @invariant()
    def jit_gives_what_f_gives(self):
        assert_identical(self.compiled(self.x), self.state["f"](self.x))
        assert self.compiled.cache_info().eager == 0


@pytest.mark.filterwarnings("ignore:jit.* has compiled")
def test_any_sequence_of_changes():
    run_state_machine_as_test(Machine, settings=settings(max_examples=25, stateful_step_count=25))
