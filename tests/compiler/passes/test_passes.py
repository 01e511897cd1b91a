import numpy as np
import pytest

import autograd as ag
from autograd.compiler.ir.inlining import inline
from autograd.compiler.ir.program import Program, Value, check
from autograd.compiler.lower.replaying import replayed
from autograd.compiler.passes import pipeline as passes
from autograd.compiler.passes.redundancy import fold_constants
from autograd.ops.elementwise import arithmetic
from tests.compiler.same import X, assert_identical, traced
from tests.memory import peak_bytes

GRID = np.arange(12.0).reshape(3, 4)


def ops_of(fn, *xs):
    """The names of the optimised program's ops. It must give what `fn` gives."""
    program = passes.optimise(traced(fn, *xs))
    assert_identical(replayed(program)(xs), list(fn(*xs)))
    return [node.op.name for node in program.nodes]


def test_dead_code_and_common_subexpressions_go():
    assert ops_of(lambda x: [np.sin(x), np.exp(x) + np.exp(x)][1:], X) == ["exp", "add"]


def test_constants_that_are_merely_equal_are_not_merged():
    def f(k):
        return k * 0.0, k * -0.0, k * 0, k + np.float32(0)

    assert len(ops_of(f, np.arange(3))) == 4


def test_constants_are_folded():
    x = Value.input((3,), X.dtype)
    constant = Value(arithmetic.negative, (X,), (3,), X.dtype)
    total = Value(arithmetic.add, (x, constant), (3,), X.dtype)
    folded = fold_constants(Program([x], [constant, total], [total]))
    assert len(folded.nodes) == 1
    assert_identical(replayed(folded)([X * 3]), [X * 2])


def test_only_exact_algebra_is_done():
    assert ops_of(lambda x: [-np.negative(x.T.T * 1).copy() / 1], GRID) == []
    assert ops_of(lambda x: [x + 0, x * 0, x - x], X) == ["add", "multiply", "subtract"]
    assert ops_of(lambda k: [k * 1.0], np.arange(3)) == ["multiply"]


def repeated(x):
    top = x[:2]
    return [np.concatenate([top, x[1:], top])]


FUSED = [
    lambda x: [np.concatenate([x[1:], x[:1]])],
    lambda x: [np.concatenate([x[:, ::-2], x[:, 1:3]], axis=-1)],
    lambda x: [np.concatenate([x[:1, 1:], x[1:, :3], x[:0, :3]])],
    repeated,
]


@pytest.mark.parametrize("fn", FUSED)
def test_a_concatenation_of_slices_is_one_op_whose_gradient_adds_overlaps(fn):
    assert ops_of(fn, GRID) == ["slice_scatter"]
    program = passes.optimise(traced(fn, GRID))
    found = ag.grad(lambda x: np.sum(inline(program, [x])[0] ** 2) / 2)(GRID + 1)
    uses = np.bincount(fn(GRID)[0].astype(int).ravel(), minlength=12).reshape(3, 4)
    assert_identical(found, uses * (GRID + 1))


@pytest.mark.parametrize(
    "fn",
    [
        lambda x: [np.concatenate([x[1:], x * 2])],
        lambda x: [np.concatenate([y := x[1:], x[:1]]), y * 2],
        lambda x: [np.concatenate([y := x[1:], x[:1]]), y],
        lambda x: [np.concatenate([x[[0, 2]], x[:1]])],
        lambda x: [np.concatenate([x[0], x[1]])],
        lambda x: [np.concatenate([x.astype(np.float32)[1:], x[:1]])],
    ],
    ids=["not a slice", "used again", "an output", "a gather", "drops an axis", "another dtype"],
)
def test_other_concatenations_stay(fn):
    assert "slice_scatter" not in ops_of(fn, GRID)


def test_a_chain_reuses_one_buffer():
    def f(x):
        for k in range(20):
            x = np.tanh(x * 0.5 + k)
        x[0] = 1
        return [x]

    x = np.ones(100_000)
    run = replayed(traced(f, x))
    assert peak_bytes(run, [x]) < 1.5 * x.nbytes
    assert_identical([run([x]), x], [f(x), np.ones(100_000)])


def test_a_buffer_is_not_reused_while_a_view_of_it_lives():
    def f(x):
        y = x * 2
        back = y[::-1]
        return [np.exp(y) + back, (z := x + 1) * z[::-1]]

    ops_of(f, np.linspace(0, 1, 10_000))


def test_a_check_of_a_constant_is_left_to_run_with_the_program():
    branch = Value(check, (np.True_, 0, (False,)), (), np.dtype(bool))
    assert fold_constants(Program([], [branch], [])).nodes == [branch]
