"""Times a Hessian and per-example gradients beside the peers, and what `recompute` trades.

    python benchmarks/transforms.py --peers PEER_VENV/bin/python

HIPS autograd has this package's import name, so the peers run in an interpreter of their own.
"""

import argparse
import os
import pickle
import statistics
import subprocess
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parent.parent


def rosenbrock(xp, x):
    return xp.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


def example_loss(xp, params, x, y):
    w1, b1, w2, b2 = params
    logits = xp.tanh(x @ w1 + b1) @ w2 + b2
    return xp.log(xp.sum(xp.exp(logits))) - xp.sum(logits * y)


def inputs():
    rng = np.random.default_rng(0)
    params = [0.2 * rng.normal(size=shape) for shape in [(20, 32), (32,), (32, 10), (10,)]]
    labels = np.eye(10)[rng.integers(10, size=256)]
    return rng.normal(size=100), params, rng.normal(size=(256, 20)), labels


def ours(point, params, rows, labels):
    import autograd as ag

    hessian = ag.hessian(lambda x: rosenbrock(np, x))
    each = ag.vmap(ag.grad(lambda *args: example_loss(np, *args)), (None, 0, 0))
    return lambda: [hessian(point)], lambda: each(params, rows, labels)


def torch_func(point, params, rows, labels):
    import torch
    from torch import func

    point, rows, labels, *params = map(torch.from_numpy, (point, rows, labels, *params))
    hessian = func.hessian(lambda x: rosenbrock(torch, x))
    each = func.vmap(func.grad(lambda *args: example_loss(torch, *args)), (None, 0, 0))
    return lambda: [hessian(point)], lambda: each(params, rows, labels)


def hips(point, params, rows, labels):
    import autograd
    import autograd.numpy as anp

    if hasattr(autograd, "Parameter"):
        sys.exit("--peers must be a Python that has HIPS autograd, and not this package")
    hessian = autograd.hessian(lambda x: rosenbrock(anp, x))
    one = autograd.grad(lambda *args: example_loss(anp, *args))

    def each():  # it has no vmap
        gradients = [one(params, x, y) for x, y in zip(rows, labels, strict=True)]
        return [np.stack(parts) for parts in zip(*gradients, strict=True)]

    return lambda: [hessian(point)], each


ENGINES = {"autograd": ours, "torch.func": torch_func, "HIPS": hips}
WORKLOADS = ["Hessian, 100 variables", "per-example gradients, 256 rows"]


def timed(call, seconds):
    """The median time of `call`, after one call to warm up, and its last result."""
    result, times = call(), []
    while len(times) < 3 or sum(times) < seconds:
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return statistics.median(times), result


def work(engine, path):
    runs = [timed(call, 0.3) for call in ENGINES[engine](*inputs())]
    plain = [(seconds, [np.asarray(x) for x in result]) for seconds, result in runs]
    Path(path).write_bytes(pickle.dumps(plain))


def launch(engine, peers):
    python, path = (sys.executable, str(ROOT)) if engine == "autograd" else (peers, "")
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "result")
        command = [python, __file__, "--worker", engine, out]
        subprocess.run(command, check=True, env={**os.environ, "PYTHONPATH": path})
        return pickle.loads(out.read_bytes())


def compare(peers, rounds):
    names = list(ENGINES) if peers else ["autograd"]
    runs = [{name: launch(name, peers) for name in names} for _ in range(rounds)]
    print(f"{'ms (ours over theirs)':34}" + "".join(f"{name:>18}" for name in names))
    for k, workload in enumerate(WORKLOADS):
        for name in names:
            for a, b in zip(runs[0]["autograd"][k][1], runs[0][name][k][1], strict=True):
                np.testing.assert_allclose(a, b, 1e-9, 1e-11, strict=True, err_msg=name)
        own, *others = [statistics.median(run[name][k][0] for run in runs) for name in names]
        cells = [f"{own * 1e3:.2f}", *[f"{t * 1e3:.2f} ({own / t:.3f})" for t in others]]
        print(f"{workload:34}" + "".join(f"{cell:>18}" for cell in cells))


def pendulums(wrap, steps=1000, block=25):
    """The final energy of a row of damped pendulums, as a function of their first angles."""

    @wrap
    def advance(angle, speed):
        for _ in range(block):
            speed = speed - 0.01 * (np.sin(angle) + 0.1 * speed * abs(speed))
            angle = angle + 0.01 * speed
        return angle, speed

    def energy(angle):
        speed = 0 * angle
        for _ in range(steps // block):
            angle, speed = advance(angle, speed)
        return np.sum(speed**2 / 2 - np.cos(angle))

    return energy


def trade(size):
    sys.path.insert(0, str(ROOT))
    import autograd as ag

    angles, rows = np.linspace(0.1, 2, size), []
    print(f"\n{f'1,000 steps on {size:,} elements':34}{'seconds':>18}{'peak MB':>18}")
    for name, wrap in [("everything saved", lambda fn: fn), ("recompute, by 25", ag.recompute)]:
        gradient = ag.grad(pendulums(wrap))
        seconds, result = timed(lambda gradient=gradient: gradient(angles), 0)
        tracemalloc.start()
        gradient(angles)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        rows.append((seconds, peak, result))
        print(f"{name:34}{seconds:18.2f}{peak / 1e6:18.1f}")
    np.testing.assert_allclose(rows[1][2], rows[0][2], 1e-12)
    print(f"{'ratio':34}{rows[1][0] / rows[0][0]:18.2f}{rows[1][1] / rows[0][1]:18.3f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--peers", help="a Python that has torch and HIPS autograd")
    parser.add_argument("--only", choices=["peers", "recompute"])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--size", type=int, default=30_000, help="elements in the simulation")
    parser.add_argument("--worker", nargs=2, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.worker:
        work(*args.worker)
        return
    if args.only != "recompute":
        compare(args.peers, args.rounds)
    if args.only != "peers":
        trade(args.size)


if __name__ == "__main__":
    main()
