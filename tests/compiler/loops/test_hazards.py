"""Programs that a careless compiler of loops would get wrong. Any way of running them will do."""

import numpy as np
import pytest

import autograd as ag
from tests.compiler.loops.staged import assert_close, point

CASES = []


def case(f):
    CASES.append(f)
    return f


@case
def listed_and_written(x):
    y, path = x * 1.0, []
    for k in range(20):
        if k < 15:
            y = np.sin(y)
        path.append(y)
    path[16][0] = 5.0
    return np.sum(np.array(path) * y)


@case
def a_view_of_the_last(x):
    y = x
    for _ in range(20):
        y = np.sin(y)
        head = y[:3]
    y *= 2
    return head @ x[:3]


@case
def the_last_item(x):
    y, path = x, []
    for _ in range(20):
        y = np.sin(y)
        path.append(y)
    y *= 2
    return np.sum(np.array(path) ** 2)


@case
def rows_of_a_table(x):
    table = np.outer(x, x)
    listed = [table[k % 8] for k in range(20)]
    table[2] = 1.0
    return np.sum(np.array(listed) ** 2)


@case
def the_first_item(x):
    first = y = x * 1.0
    path = []
    for _ in range(20):
        path.append(y)
        y = np.sin(y)
    first *= 2
    return np.sum(np.array(path) ** 2)


@case
def never_rebound(x):
    first = best = x * 1.0
    for a in x:
        if a > 100:
            best = best * 2
    best[0] = 0.0
    return first @ first


@case
def column_major(x):
    y = x.reshape(2, 4).T * 1
    for a in x:
        y = y * 0.9 + 0.1 * a
    y.ravel()[0] = 0.0  # That is a copy.
    return np.sum(y**2)


@case
def one_list_under_two_names(x):
    for a in x:
        first = second = [a, 2 * a]
    first[0] = 5.0
    return second[0] * second[1]


@case
def sorted_while_it_grows(x):
    items, total = [1.0], 0.0
    for k in range(8):
        total += sorted(items)[-1] * x[k]
        items.append(3.0 + k)
    return total


@case
def length_of_a_dict(x):
    seen, total = {}, 0.0
    for a in x:
        total += len(seen) * a
        seen["last"] = a
    return total


@case
def a_list_left_over(x):
    total = 0.0
    for k in range(8):
        row = [x[j] for j in range(k + 1)]
        total += sum(row)
    return total * len(row)


@case
def breadth_first(x):
    total = 0.0
    for a in x:
        queue = [a]
        for b in queue:
            total += b * b
            if len(queue) < 4:
                queue.append(b / 2)
    return total


@case
def an_iterator_used_up(x):
    total = 0.0
    for _ in range(2):
        pairs = zip(x, x, strict=True)
        for _ in range(5):
            for a, b in pairs:
                total += a * b
    return total


@case
def a_set_with_repeats(x):
    total = 0.0
    for k in range(8):
        for j in {0, k % 2}:
            total += x[j]
    return total


@case
def ints_among_floats(x):
    total = 0.0
    for t in [1, 2.5, 3, 4, 5]:
        total += x[0] * t if isinstance(t, int) else x[1]
    return total


@case
def arithmetic_on_a_count(x):
    count, debt, found = 0, 0.0, False
    for a in x:
        if a > 0:
            count, debt, found = count + 7, debt - 1, True
    large = (10**count + count * 2**62 + (count << 62)) % 1001
    return x[0] * (large + (found + found) + 2**-count + (found is True) + abs(debt**0.5))


@pytest.mark.filterwarnings("ignore:jit.* runs eagerly")
@pytest.mark.parametrize("f", CASES)
def test_the_result_is_pythons(f):
    step = ag.jit(ag.value_and_grad(f))
    for x in (point(0), point(1)):
        value, gradient = step(x)
        assert_close(value, f(x))
        assert_close(gradient, ag.grad(f)(x))


def test_a_result_of_broadcast_arrays_is_read_without_numpys_warning():
    def f(x):
        rows, total = np.broadcast_arrays(np.arange(8), np.ones((2, 1)))[0], 0.0
        for k in range(8):
            total += x[rows[1, k]]
        return total

    assert "is compiled as a loop" in ag.jit(ag.grad(f)).explain(point())
