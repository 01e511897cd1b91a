"""Times lifelines' Weibull regression on its Rossi data, here and on HIPS autograd.

    python benchmarks/lifelines_fit.py --peers PYTHON

Both interpreters need lifelines, and PYTHON's `autograd` must be HIPS's. They take turns, so that
a slow spell of the machine falls on both.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def measure(fits):
    import lifelines
    from lifelines.datasets import load_rossi

    import autograd

    data, seconds = load_rossi(), []
    for _ in range(fits + 1):
        start = time.perf_counter()
        model = lifelines.WeibullAFTFitter().fit(data, "week", "arrest")
        seconds.append(time.perf_counter() - start)
    ours = hasattr(autograd, "Tensor")
    return {"ours": ours, "seconds": seconds[1:], "likelihood": float(model.log_likelihood_)}


def measured_by(python, fits, ours):
    environment = os.environ | {"PYTHONPATH": str(ROOT) if ours else ""}
    command = [os.path.abspath(python), __file__, "--fits", str(fits), "--worker"]
    with tempfile.TemporaryDirectory() as elsewhere:
        output = subprocess.check_output(command, cwd=elsewhere, env=environment)
    result = json.loads(output)
    if result["ours"] != ours:
        sys.exit(f"{python} imports the wrong autograd: --peers needs an environment with HIPS's")
    return result


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--peers", help="a Python with lifelines and HIPS autograd")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--fits", type=int, default=7, help="per round, after one to warm up")
    parser.add_argument("--worker", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.worker:
        print(json.dumps(measure(options.fits)))
        return
    pythons = {"autograd": sys.executable} | ({"HIPS": options.peers} if options.peers else {})
    runs = {name: [] for name in pythons}
    for _ in range(options.rounds):
        for name, python in pythons.items():
            runs[name].append(measured_by(python, options.fits, name == "autograd"))
    medians = {}
    for name, results in runs.items():
        medians[name] = statistics.median(s for result in results for s in result["seconds"])
        likelihood = results[0]["likelihood"]
        print(f"{name:10}{medians[name] * 1e3:8.1f} ms per fit, log-likelihood {likelihood:.4f}")
    if options.peers:
        print(f"{medians['autograd'] / medians['HIPS']:.2f} of HIPS's time")


if __name__ == "__main__":
    main()
