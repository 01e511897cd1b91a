"""What a gradient costs, in runs of the function itself, on programs with loops.

    python loops.py eager                             small sizes, over the plain NumPy run
    python loops.py jit --peers PEER_VENV/bin/python  full sizes, over the run compiled by Numba

The unit computes no gradient, so about 2 to 3 is the limit. Each program has a process of its
own, calls alternate between two sets of inputs, and each gradient is held to the unit's central
difference along a random direction.
"""

import argparse
import importlib
import inspect
import json
import pickle
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy

UNITS = {"eager": "numpy", "jit": "numba"}


def prepare(engine, suite, function):
    if engine == "numpy":
        return function
    if engine == "numba":
        import numba

        for name, helper in inspect.getmembers(suite, inspect.isfunction):
            setattr(suite, name, numba.njit(helper))
        return getattr(suite, function.__name__)
    import autograd

    step = autograd.value_and_grad(function)
    return autograd.jit(step) if engine == "jit" else step


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def work(args, suite):
    engine, name, out = args.worker
    function, make, small, full = suite.PROGRAMS[name]
    size = int(args.scale * (small if args.mode == "eager" else full))
    inputs = [make(numpy.random.default_rng(seed), size) for seed in (0, 1)]
    step = prepare(engine, suite, function)
    times, results, before = [], [None, None], peak_megabytes()
    while len(times) < 5 or sum(times[2:]) < 0.5:
        turn, start = len(times) % 2, time.perf_counter()
        results[turn] = step(*inputs[turn])
        times.append(time.perf_counter() - start)
    row = {
        "first": times[0],
        "time": statistics.median(times[2:]),
        "megabytes": peak_megabytes() - before,
        "checks": [],
    }
    for (x, *rest), result in zip(inputs, results, strict=True):
        direction = numpy.random.default_rng(2).normal(size=x.shape) * (abs(x) + 0.01)
        if engine == args.mode:
            row["checks"] += [float(result[0]), float(numpy.sum(result[1] * direction))]
        else:
            h = 1e-7
            row["checks"] += [
                result,
                (step(x + h * direction, *rest) - step(x - h * direction, *rest)) / (2 * h),
            ]
    Path(out).write_bytes(pickle.dumps(row))


def launch(engine, name, args):
    python = args.peers if engine == "numba" else sys.executable
    options = ["--suite", args.suite, "--scale", str(args.scale)]
    with tempfile.NamedTemporaryFile() as out:
        command = [python, __file__, args.mode, "--worker", engine, name, out.name, *options]
        try:
            done = subprocess.run(command, capture_output=True, text=True, timeout=args.limit)
        except subprocess.TimeoutExpired:
            return f"{engine}: no answer in {args.limit} s"
        if done.returncode:
            return f"{engine}: {(done.stderr.strip().splitlines() or ['killed'])[-1][:110]}"
        return pickle.loads(Path(out.name).read_bytes())


def compare(name, args):
    """A row of the table, or why there is none."""
    unit, ours = launch(UNITS[args.mode], name, args), launch(args.mode, name, args)
    for row in (unit, ours):
        if isinstance(row, str):
            return row
    if not numpy.allclose(ours["checks"], unit["checks"], rtol=[1e-8, 1e-3] * 2, atol=0):
        return f"WRONG: values and slopes {ours['checks']}, not {unit['checks']}"
    return {"ratio": ours["time"] / unit["time"], "ours": ours, "unit": unit}


def report(args, suite):
    times = f"{UNITS[args.mode] + ' ms':>12}{args.mode + ' ms':>12}{'ratio':>9}"
    print(f"{'':16}{times}{'first, s':>10}{'unit':>7}{'added MB':>10}")
    table = {}
    for name in args.only.split(",") if args.only else suite.PROGRAMS:
        table[name] = row = compare(name, args)
        if isinstance(row, str):
            print(f"{name:16}{row}", flush=True)
            continue
        ours, unit = row["ours"], row["unit"]
        times = f"{unit['time'] * 1e3:12.2f}{ours['time'] * 1e3:12.2f}{row['ratio']:9.1f}"
        firsts = f"{ours['first']:10.1f}{unit['first']:7.1f}"
        print(f"{name:16}{times}{firsts}{ours['megabytes']:10.0f}", flush=True)
    if args.json:
        Path(args.json).write_text(json.dumps(table, indent=1))
    ratios = [row["ratio"] for row in table.values() if isinstance(row, dict)]
    mean = f"; geometric mean {statistics.geometric_mean(ratios):.1f}" if ratios else ""
    print(f"{len(ratios)} of {len(table)} are right{mean}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("mode", choices=UNITS)
    parser.add_argument("--peers", default=sys.executable, help="a Python that has Numba")
    parser.add_argument("--suite", default="programs", help="the module that holds PROGRAMS")
    parser.add_argument("--only", default="", help="program names, comma-separated")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies each program's size")
    parser.add_argument("--limit", type=int, default=90, help="seconds for one program")
    parser.add_argument("--json", help="also write the table to this file")
    parser.add_argument("--worker", nargs=3, help=argparse.SUPPRESS)
    args = parser.parse_args()
    (work if args.worker else report)(args, importlib.import_module(args.suite))


if __name__ == "__main__":
    main()
