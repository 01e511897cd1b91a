"""Shows how a gradient's time and memory grow when the problem is ten times the size.

    python benchmarks/scaling.py

Python's cycle collector walks a long tape now and then and a short one never. That is a constant
factor, which `--no-gc` leaves out.
"""

import argparse
import gc
import sys
import time
import tracemalloc
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import autograd as ag


def chain(n):
    def f(x):
        for _ in range(n // 2):
            x = x * 1.0 + 0.5
        return x

    return f, 1.0, 1.0


def reads(n):
    return lambda x: sum(x[k] ** 2 for k in range(n)), np.ones(n), 2.0


def writes(n):
    def f(x):
        y = np.zeros_like(x)
        for k in range(n):
            y[k] = x[k] ** 2
        return y.sum()

    return f, np.ones(n), 2.0


def shrinking(n):
    def f(x):
        a = x.copy()
        while len(a) > 1:
            a[1] += a[0]
            a = a[1:]
        return a[0]

    return f, np.ones(n), 1.0


def additions(n):
    def f(x):
        y = x
        for _ in range(n):
            y = y + x
        return y.sum()

    return f, np.ones(250_000), n + 1.0


CASES = [
    ("a chain of scalar ops", chain, 300_000),
    ("a loop that reads x[k]", reads, 30_000),
    ("a loop that writes y[k]", writes, 30_000),
    ("a = a[1:], with writes", shrinking, 1_000),
    ("additions of 2 MB arrays", additions, 50),
]


def measure(build, n, repeats):
    """The best time and the peak memory of one gradient, which is checked."""
    f, x, expected = build(n)
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        gradient = ag.grad(f)(x)
        times.append(time.perf_counter() - start)
        np.testing.assert_array_equal(gradient, expected)
    tracemalloc.start()
    ag.grad(f)(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return min(times), peak


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--no-gc", action="store_true", help="switch the cycle collector off")
    args = parser.parse_args()
    repeats = args.repeats
    if args.no_gc:
        gc.disable()
    print(f"{'':26}{'n':>8}{'ms':>9}{'at 10 n':>9}{'ratio':>7}{'MB':>9}{'at 10 n':>9}{'ratio':>7}")
    for name, build, n in CASES:
        (t, m), (t10, m10) = measure(build, n, repeats), measure(build, 10 * n, repeats)
        times = f"{t * 1e3:9.0f}{t10 * 1e3:9.0f}{t10 / t:7.1f}"
        print(f"{name:26}{n:8,}{times}{m / 1e6:9.1f}{m10 / 1e6:9.1f}{m10 / m:7.1f}")


if __name__ == "__main__":
    main()
