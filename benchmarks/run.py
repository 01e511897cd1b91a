"""Runs the comparisons that docs/performance.md reports, and draws its chart.

    python benchmarks/run.py --peers PEER_VENV/bin/python [--chart docs/performance.svg]

It takes about fifteen minutes. Run nothing else meanwhile.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from workloads import WORKLOADS

HERE = Path(__file__).parent
WITHOUT_A_LOOP = "likelihood,gmm,gaussian_process,mlp,transformer"  # the rest take minutes
LABELS = {"eager": "autograd", "jit": "autograd jit", "jax_jit": "JAX jit", "hips": "HIPS"}


def script(name, *arguments, **environment):
    print(f"\n$ {name} {' '.join(map(str, arguments))}", flush=True)
    command = [sys.executable, HERE / name, *map(str, arguments)]
    subprocess.run(command, check=True, env={**os.environ, **environment})


def draw(table, path):
    import matplotlib.pyplot as plt

    plt.rcParams["svg.fonttype"] = "none"
    figure, axes = plt.subplots(figsize=(7.5, 4.2), layout="constrained")
    for (engine, label), marker in zip(LABELS.items(), "oD^x", strict=True):
        ratios = [row["time"][engine] / row["time"]["torch_eager"] for row in table.values()]
        axes.plot(ratios, list(table), marker, label=label)
    axes.axvline(1, color="grey", linewidth=1)
    axes.set(xscale="log", xlabel="Time for a value and gradient, over PyTorch eager's")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.invert_yaxis()
    axes.grid(axis="y", alpha=0.3)
    figure.legend(loc="outside upper center", ncols=4, frameon=False)
    figure.savefig(path, metadata={"Date": None} if path.endswith(".svg") else None)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--peers", required=True, help="a Python that has the peers")
    parser.add_argument("--chart", help="where to draw the chart")
    args = parser.parse_args()
    peers = "--peers", args.peers
    with tempfile.TemporaryDirectory() as directory:
        table, cache = Path(directory, "table.json"), str(Path(directory, "kernels"))
        for name in WORKLOADS:  # the first call of each, in a new process with an empty cache
            empty = str(Path(directory, name))
            script("compare.py", "jit", "--rounds", 1, "--only", name, AUTOGRAD_CACHE_DIR=empty)
        script("compare.py", "jit", "--rounds", 1, AUTOGRAD_CACHE_DIR=cache)  # fills this one
        engines = "jit", "jax_jit", "torch_eager", "eager", "hips", "jit_no_compiler"
        script(
            "compare.py", *engines, *peers, "--rounds", 5, "--json", table, AUTOGRAD_CACHE_DIR=cache
        )
        if args.chart:
            draw(json.loads(table.read_text()), args.chart)
    script("compare.py", "jit", "torch_compile", *peers, "--only", WITHOUT_A_LOOP)
    script("compare.py", *engines[:4], *peers, "--suite", "more_workloads")
    with tempfile.TemporaryDirectory() as empty:
        for suite in ("programs", "more_programs"):
            script("loops.py", "jit", *peers, "--suite", suite, AUTOGRAD_CACHE_DIR=empty)
    script("loops.py", "eager")
    for name in ("changing.py", "resnet.py", "transforms.py"):
        script(name, *peers)
    for name in ("solvers.py", "scaling.py", "writes.py", "jit_overheads.py"):
        script(name)


if __name__ == "__main__":
    main()
