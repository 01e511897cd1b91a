import numpy as np
import pytest
from hypothesis import given, settings

import autograd as ag
from autograd.compiler.ir.program import Value
from autograd.compiler.lower.replaying import replayed
from autograd.compiler.passes import pipeline as passes
from tests.compiler.same import traced
from tests.programs import LARGE, programs


def interpreted(program, arrays):
    """What the program means. It fails if a value is used before it is made, or is mistyped."""
    env = dict(zip(program.inputs, arrays, strict=True))
    for node in program.nodes:
        args = [env[x] if type(x) is Value else x for x in node.args_without_write()]
        env[node] = y = node.op.forward(*args)
        assert (y.shape, y.dtype) == (node.shape, node.dtype)
    return [env[x] if type(x) is Value else x for x in program.outputs]


def arrays_of(ys):
    return [np.asarray(y) for y in ys]


@settings(max_examples=150)
@given(programs())
def test_each_pass_keeps_the_results(case):
    program, expected = traced(case.fn, *case.arrays(0)), arrays_of(case.fn(*case.arrays(1)))
    for each in (lambda same: same, *passes.PASSES):
        program = each(program)
        case.assert_close(arrays_of(interpreted(program, case.arrays(1))), expected)
    case.assert_close(arrays_of(replayed(program)(case.arrays(1))), expected)


@pytest.mark.parametrize(("cases", "count"), [(programs(), 100), (programs(LARGE), 30)])
def test_jit_gives_what_numpy_gives(cases, count):
    @settings(max_examples=count)
    @given(cases)
    def check(case):
        compiled = ag.jit(case.fn)
        case.assert_agrees(compiled)
        assert compiled.cache_info() == (1, 1, 0, 1)

    check()


@given(programs())
def test_gradients_agree_inside_and_around_jit(case):
    def gradient(fn):
        return ag.grad(lambda *xs: sum(np.sin(y).sum() for y in fn(*xs)), "all")

    expected = gradient(case.fn)
    for found in (gradient(ag.jit(case.fn)), ag.jit(expected)):
        for seed in (0, 1):
            case.assert_close(found(*case.arrays(seed)), expected(*case.arrays(seed)))
