"""The compiled core must give what the Python gives in a process that has no core."""

import os

import numpy as np
import pytest
from hypothesis import given, settings
from numpy.testing import assert_allclose

import autograd as ag
from autograd.core import trees
from autograd.core.overloading import UFUNCS
from autograd.engine.mutation import views
from tests._compiled import subjects
from tests._compiled.subjects import SUBJECTS, TRANSFORMS, X
from tests.programs import LARGE, ODD, SMALL, programs

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 40))


def assert_alike(found, expected, rtol=1e-12):
    for a, b in zip(trees.flatten(found)[0], trees.flatten(expected)[0], strict=True):
        assert (type(a), np.shape(a), np.result_type(a)) == (type(b), b.shape, b.dtype)
        assert_allclose(a, b, rtol=max(rtol, 8 * np.finfo(b.dtype).eps), atol=1e-15)


@pytest.mark.parametrize("f", SUBJECTS)
def test_the_steps_of_a_loop_never_reach_python(f, python_steps):
    counts = []
    for steps in (10, 40):
        python_steps.clear()
        ag.grad(f)(X, steps)
        counts.append(len(python_steps))
    assert counts[0] == counts[1]


def test_forward_mode_and_jacobians_of_scalars_never_reach_python(python_steps):
    ag.jvp(subjects.scalars, (X,), (X,))
    ag.jacfwd(subjects.scalars)(X)
    ag.jacrev(lambda x: np.array([subjects.scalars(x), x[0]]))(X)
    assert not python_steps


@pytest.mark.parametrize("name", TRANSFORMS)
@pytest.mark.parametrize("f", SUBJECTS)
def test_each_transform(f, name, reference):
    assert_alike(subjects.transformed(name, f), reference(subjects.transformed, name, f), 1e-10)


@pytest.mark.parametrize("f", [subjects.scalars, subjects.arrays])
def test_graph_shows_the_same_nodes(f, reference):
    assert subjects.graph_of(f) == reference(subjects.graph_of, f)


@pytest.mark.parametrize("lengths", [SMALL, ODD, LARGE], ids=["small", "odd", "large"])
def test_random_programs(lengths, reference):
    @settings(max_examples=EXAMPLES)
    @given(programs(lengths))
    def check(case):
        case.assert_close(subjects.of_a_case(case), reference(subjects.of_a_case, case))

    check()


OPERANDS = {
    "float": 1.5,
    "float64": np.float64(0.75),
    "float32": np.array([0.5, 2.0], np.float32),
    "matrix": np.array([[1.0, 2.0], [0.5, 3.0]]),
    "complex": np.array([1 + 2j, 0.5j]),
}


@pytest.mark.parametrize("second", OPERANDS)
@pytest.mark.parametrize("first", OPERANDS)
def test_every_pairing_of_operands(first, second, reference):
    args = OPERANDS[first], OPERANDS[second]
    assert_alike(subjects.pairings(*args), reference(subjects.pairings, *args))


SMOOTH = [
    ufunc
    for ufunc, op in UFUNCS.items()
    if getattr(np, ufunc.__name__, None) is ufunc and getattr(op, "elementwise", False)
    if f"{'d' * ufunc.nin}->d" in ufunc.types and not any(map(op.lacks_rule, range(ufunc.nin)))
]


@pytest.mark.parametrize("as_arrays", [False, True], ids=["scalars", "arrays"])
@pytest.mark.parametrize("ufunc", SMOOTH, ids=lambda ufunc: ufunc.__name__)
def test_zeros_infinities_and_nans(ufunc, as_arrays, reference):
    found, heard = subjects.at_special_points(ufunc, as_arrays)
    expected, expected_warnings = reference(subjects.at_special_points, ufunc, as_arrays)
    assert_allclose(found, expected, rtol=1e-14)
    assert heard == expected_warnings


def test_a_temporary_that_an_inner_tape_saves_is_not_overwritten():
    def outer(a):
        return np.sum(ag.grad(lambda y: np.sum(np.sin(a) * y))(X + 9) ** 2)

    assert_allclose(ag.grad(outer)(X), np.sin(2 * X))


def test_a_buffer_with_tracked_values_is_written_to_a_tensor():
    def fn(x):
        buffer, t = np.zeros(4), x * 1.0
        buffer[0] = x[0] * 2
        t[:] = buffer
        return np.sum(np.where(t > 0, t, 0.0))

    assert_allclose(ag.grad(fn)(X), [2, 0, 0, 0])


def test_a_nan_that_is_written_to_the_argument_and_then_discarded():
    def fn(x):
        x[0] = np.sqrt(x[1])
        return np.sum(x[1:]) + x[2]

    assert_allclose(ag.grad(fn)(np.array([1.0, 0.0, 3.0])), [0, 1, 2])


def test_a_view_with_more_axes_than_the_core_takes():
    def fn(x):
        buffer = np.zeros((2,) * 8)
        buffer[None, None, ...] = x
        return np.sum(buffer)

    assert ag.grad(fn)(np.ones((1, 1) + (2,) * 8)).sum() == 256


def test_a_chain_of_slices_stays_short():
    def fn(x):
        a = x * 1.0
        for _ in range(50):
            a = a[1:]
        assert len(views.lineage(a)) <= 2
        a[0] *= 3
        return a[0]

    assert ag.grad(fn)(np.ones(60))[50] == 3
