"""Time the large workloads, scaled up, on a GPU beside PyTorch and JAX.

    python benchmarks/gpu.py [options of compare.py]

It runs whichever of the two peers this Python has with CUDA, and says which it left out.
"""

import os
import subprocess
import sys
from pathlib import Path

import numpy
import workloads
from workloads import normal

HERE = Path(__file__).resolve().parent
PROBES = {
    "jit_gpu": "import autograd; autograd.Tensor(1.0).to('cuda')",
    "torch_eager_gpu": "import torch; assert torch.cuda.is_available(), 'this PyTorch has no CUDA'",
    "jax_jit_gpu": "import jax; jax.devices('gpu')",
}


def likelihood(rng, rows=32_000_000):
    loss, params, _ = workloads.likelihood(rng)
    data = [rng.weibull(1.5, rows) + 0.01, (rng.random(rows) < 0.7) * 1.0, normal(rng, rows)]
    return loss, params, data


def heat(rng, n=4096):
    params = [normal(rng, n, n), 0.1 + 0.1 * rng.random((n, n))]
    return workloads.heat(rng)[0], params, [normal(rng, n, n)]


def gmm(rng, points=100_000):
    loss, params, _ = workloads.gmm(rng)
    return loss, params, [normal(rng, points, 20)]


def gaussian_process(rng, n=4000):
    loss, params, _ = workloads.gaussian_process(rng)
    return loss, params, [normal(rng, n, 3), normal(rng, n, 1), numpy.eye(n)]


def mlp(rng, batch=8192, width=4096):
    shapes = [(784, width), (width,), (width, width), (width,), (width, 10), (10,)]
    params = [normal(rng, *shape, scale=0.015, dtype="float32") for shape in shapes]
    labels = numpy.eye(10, dtype="float32")[rng.integers(10, size=batch)]
    return workloads.mlp(rng)[0], params, [normal(rng, batch, 784, dtype="float32"), labels]


def transformer(rng, batch=16, tokens=512, width=512, heads=8):
    return workloads.transformer(rng, batch, tokens, width, heads)


WORKLOADS = {w.__name__: w for w in (likelihood, heat, gmm, gaussian_process, mlp, transformer)}


def main():
    engines = []
    for engine, probe in PROBES.items():
        done = subprocess.run([sys.executable, "-c", probe], capture_output=True, text=True)
        if not done.returncode:
            engines.append(engine)
            continue
        print(f"skipped {engine}: {done.stderr.strip().splitlines()[-1]}", flush=True)
        if engine == "jit_gpu":
            return 0
    command = [sys.executable, HERE / "compare.py", *engines, "eager_gpu", "--suite", "gpu"]
    return subprocess.run([*command, *sys.argv[1:]]).returncode


if __name__ == "__main__":
    os.environ["PYTHONPATH"] = os.pathsep.join([str(HERE.parent), os.environ.get("PYTHONPATH", "")])
    sys.exit(main())
