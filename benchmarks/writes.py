"""Times 2,000 writes in a small and in a large array: a write should cost its slice alone.

Run it as `python benchmarks/writes.py`. It prints milliseconds.
"""

import timeit
from functools import partial

import numpy as np

import autograd as ag

WRITES = 2_000
SIZES = (2_000, 200_000)


def elements(y):
    for k in range(1, WRITES):
        y[k] = y[k - 1] * 0.5


def added(y):
    for k in range(1, WRITES):
        y[k] += y[k - 1] * 0.5


def through_a_view(y):
    backwards = y[::-1]
    for k in range(1, WRITES):
        backwards[k] = backwards[k - 1] * 0.5


def chained(y):
    for k in range(1, WRITES):
        y[k % 4][k // 4] = y[k % 4 - 1][k // 4] * 0.5


def scattered(y):
    for k in range(1, WRITES):
        np.add.at(y, [k, k], y[k - 1] * 0.25)


CASES = {
    "y[i] = v": (elements, (-1,)),
    "y[i] += v": (added, (-1,)),
    "view[i] = v": (through_a_view, (-1,)),
    "matrix[i] = row": (elements, (-1, 4)),
    "matrix[i] += row": (added, (-1, 4)),
    "matrix[i][j] = v": (chained, (4, -1)),
    "np.add.at(y, i, v)": (scattered, (-1,)),
}
MODES = {"grad": ag.grad, "jvp": lambda fn: lambda x: ag.jvp(fn, (x,), (x,))}


def milliseconds(loop, shape, mode):
    """The best time at each size. The sizes take turns, so that noise falls on both alike."""

    def total(x):
        y = x * 1.0
        loop(y)
        return y.sum()

    # A matrix of rows is wider, so that it too has `size` places to write to.
    xs = [np.ones((n, *shape[1:]) if shape[0] < 0 else n).reshape(shape) for n in SIZES]
    runs = [[timeit.timeit(partial(mode(total), x), number=1) for x in xs] for _ in range(5)]
    return 1e3 * np.min(runs, axis=0)


def main():
    print("| Write |", *[f"{mode}, {n:,} |" for mode in MODES for n in SIZES])
    print("|---|" + "--:|" * len(MODES) * len(SIZES))
    for name, (loop, shape) in CASES.items():
        times = [ms for mode in MODES.values() for ms in milliseconds(loop, shape, mode)]
        print(f"| `{name}` |", *[f"{ms:.0f} |" for ms in times])


if __name__ == "__main__":
    main()
