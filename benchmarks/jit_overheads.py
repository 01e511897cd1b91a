"""What `jit` costs beside its kernels: finding a program, the first call, and having no compiler.

python benchmarks/jit_overheads.py [workload ...]
"""

import argparse
import functools
import os
import sys
import time
import timeit
import types
import warnings
from pathlib import Path

import numpy as np
from workloads import WORKLOADS

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import autograd as ag


def seconds(call, budget=0.15):
    """The best of several batches."""
    call()
    once = timeit.timeit(call, number=1)
    number = max(1, int(budget / 10 / once))
    repeat = min(10, max(3, int(budget / once)))
    return min(timeit.repeat(call, number=number, repeat=repeat)) / number


def by_argument():
    x = np.ones(1)
    return ag.jit(lambda pair: pair[0] + 1), lambda k: (x, str(k))


def by_attribute():
    config, x = types.SimpleNamespace(), np.ones(1)
    return ag.jit(lambda x: x + config.k), lambda k: setattr(config, "k", k) or x


def by_contents():
    w, x = np.ones(1), np.ones(1)
    return ag.jit(lambda x: x + w), lambda k: w.fill(k) or x


def lookup(build):
    """A whole warm call of a one-op function with one entry, and at the slowest of three in 50."""
    (one, only), (fifty, select) = build(), build()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "jit.* has compiled")
        for k in range(50):
            fifty(select(k))
    trials = [(one, only, 0), *[(fifty, select, k) for k in (0, 25, 49)]]
    # In turns, so that a change in the machine's speed falls on all of them.
    rounds = [
        [seconds(functools.partial(fn, choose(k)), 0.01) for fn, choose, k in trials]
        for _ in range(15)
    ]
    assert fifty.cache_info()[1:] == (50, 0, 50)
    alone, *among = map(min, zip(*rounds, strict=True))
    return alone, max(among)


def workload(name):
    """Seconds for an eager call, the first compiled one, and a warm one."""
    loss, params, data = WORKLOADS[name](np.random.default_rng(0))
    eager = ag.value_and_grad(functools.partial(loss, np))
    firsts = []
    for _ in range(3):
        compiled, start = ag.jit(eager), time.perf_counter()
        compiled(params, data)
        firsts.append(time.perf_counter() - start)
    rounds = [
        [seconds(functools.partial(fn, params, data), 0.1) for fn in (eager, compiled)]
        for _ in range(2)
    ]
    assert compiled.cache_info()[1:] == (1, 0, 1)
    plain, warm = map(min, zip(*rounds, strict=True))
    return plain, min(firsts), warm


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=list(WORKLOADS))
    names = parser.parse_args().workloads
    os.environ["AUTOGRAD_NATIVE"] = "0"
    print("| Entries differ by | 1 entry | 50 entries | Ratio |\n|---|---|---|---|")
    for build in (by_argument, by_attribute, by_contents):
        one, fifty = (1e6 * each for each in lookup(build))
        print(f"| {build.__name__[3:]} | {one:.2f} µs | {fifty:.2f} µs | {fifty / one:.2f} |")
    print("\n| Workload | Eager | First call | In eager calls | Warm call | Of eager |")
    print("|---|---|---|---|---|---|")
    for name in names:
        plain, first, warm = (1e3 * each for each in workload(name))
        cells = f"{plain:.3g} ms | {first:.3g} ms | {first / plain:.1f} | {warm:.3g} ms"
        print(f"| {name} | {cells} | {warm / plain:.2f} |")


if __name__ == "__main__":
    main()
