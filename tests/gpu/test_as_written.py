"""Unmodified code on CuPy's arrays. The oracle is the same code on NumPy's."""

import math
import numbers

import cupy
import numpy as np
import pytest

import autograd as ag
from tests.gpu.checks import DEVICE, assert_same, at_most, gpu

X = np.array([0.3, -0.7, 1.1])
PROGRAMS = []
pytestmark = pytest.mark.filterwarnings("ignore:jit.* runs eagerly")


@pytest.fixture(autouse=True)
def _on_the_operands_device():
    """`cupy.zeros` makes its array on the current device."""
    with cupy.cuda.Device(DEVICE):
        yield


def case(program):
    PROGRAMS.append(program)
    return program


@case
def elements(xp, x):
    out = xp.zeros(3)
    tail = out[1:]
    for i in range(3):
        out[i] = x[i] * x[i - 1]
    tail *= x[0]
    return out.sum()


@case
def views(xp, x):
    out = xp.ones((3, 4))
    column, flipped = out[:, 1], out.T[::-1]
    column[:] = x
    flipped[0] += x * x
    out[0, 1] = 5.0
    out.reshape(-1)[4] = x[2]
    return xp.sum(xp.sin(out) * flipped.T)


@case
def arrays_as_keys(xp, x):
    out = xp.zeros(5)
    out[xp.array([4, 0, 2])] = x
    out[[1, 3]] += x[:2] ** 2
    return (out[xp.array([0, 1, 4])] * x).sum()


@case
def destinations(xp, x):
    out, other = xp.empty(3), xp.zeros(3)
    xp.multiply(x, x, out=out)
    out += x
    xp.copyto(other, out)
    other[:1].fill(2.0)
    return xp.dot(out, other) + out @ other


@case
def functions_of_a_buffer(xp, x):
    out = xp.zeros((2, 3))
    out[0], out[1] = x, xp.exp(x)
    both = xp.concatenate([out, xp.where(out > 0.5, out, 0)])
    return xp.linalg.norm(both) + xp.mean(out.copy()) + np.sum(xp.cumsum(out, 1)) + abs(out).max()


@case
def rows(xp, x):
    out = xp.ones((2, 3))
    for row in out:
        row *= x
    first, second = out
    return sum(each * each for each in first) + second[1]


@case
def complex_parts(xp, x):
    out = xp.zeros(3, complex)
    out.real = x
    out[1:] += 1j * x[:2]
    return xp.abs(out * out).sum()


@case
def conversions(xp, x):
    matrix = xp.array([x, xp.asarray(x, dtype=float) ** 2])
    return xp.sum(xp.ascontiguousarray(matrix.T) ** 2) + xp.asarray([x[0], x[1]]).prod()


@case
def methods_of_a_constant(xp, x):
    return xp.arange(3.0).dot(x) + xp.full(2, x[0]).sum()


@case
def type_tests(xp, x):
    assert isinstance(x, xp.ndarray) and type(x) is xp.ndarray and not isinstance(x, numbers.Real)
    assert cupy.get_array_module(x) is xp and isinstance(x, np.ndarray) == (xp is np)
    return (x * x).sum()


@case
def python_numbers(xp, x):
    return math.sin(x[0]) * float(x[1]) + x[2].item() * x.sum()


def on_both(transform, program, x):
    return transform(lambda y: program(cupy, y))(gpu(x)), transform(lambda y: program(np, y))(x)


TRANSFORMS = {
    "grad": ag.value_and_grad,
    "jvp": lambda fn: lambda x: ag.jvp(fn, (x,), (x,)),
    "hessian": ag.hessian,
    "jit": lambda fn: lambda x: [*map(ag.jit(ag.grad(fn)), (x, x * 1.1))],
    "grad(jit)": lambda fn: ag.grad(ag.jit(fn)),
}


@pytest.mark.parametrize("transform", TRANSFORMS.values(), ids=TRANSFORMS)
@pytest.mark.parametrize("program", PROGRAMS)
def test_it_gives_what_it_gives_on_the_host(program, transform):
    assert_same(*on_both(transform, program, X))


@pytest.mark.parametrize("program", PROGRAMS)
def test_vmap(program):
    found, expected = on_both(lambda fn: ag.vmap(ag.grad(fn)), program, np.stack([X, X * 1.1]))
    assert_same(found, expected)


@pytest.mark.parametrize("transform", [ag.grad, ag.jacfwd])
def test_a_workspace_is_plain_afterwards(transform):
    work = cupy.ones((2, 3))
    row = work[1]

    def f(x):
        row[:2] = x[:2] ** 2
        return work.sum()

    assert_same(transform(f)(gpu(X)), 2 * X * [1, 1, 0])
    assert_same(work, np.array([[1, 1, 1], [X[0] ** 2, X[1] ** 2, 1]]))


def test_a_large_array_may_be_changed_after_an_op_has_used_it():
    def f(x):
        source, total = cupy.zeros(10_000), 0
        for step in (1, 2, 3):
            source[37] = step
            total = total + cupy.sum(x[0] * source)
            cupy.multiply(source, 2, out=source)
        return total

    assert_same(ag.grad(f)(gpu(X)), np.array([6.0, 0, 0]))


@pytest.mark.parametrize("program", [elements, views])
def test_a_buffer_does_not_make_the_host_wait(program):
    x = gpu(X)

    def f(y):
        with cupy.cuda.Device(DEVICE):
            return program(cupy, y)

    with cupy.cuda.Device(0), at_most(waits=0):
        ag.grad(f)(x)
