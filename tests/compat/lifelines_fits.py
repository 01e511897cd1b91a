"""Fits three of lifelines' regressions to its Rossi data, and holds them to HIPS's results.

Run by an interpreter whose `autograd` is HIPS's, `--record` writes those to `lifelines_fits.json`.
"""

import importlib.metadata
import json
import sys
import warnings
from pathlib import Path

import lifelines
import numpy as np
from lifelines.datasets import load_rossi

import autograd

RECORDED = Path(__file__).with_suffix(".json")
MODELS = {
    "WeibullAFTFitter": {},
    "LogNormalAFTFitter": {},
    "GeneralizedGammaRegressionFitter": {
        "regressors": {"mu_": "fin+age+prio", "sigma_": "1", "lambda_": "1"}
    },
}
# Its Hessian comes from nested finite differences: shuffling the rows moves HIPS's own by 3e-4.
SPREAD = {"GeneralizedGammaRegressionFitter": 1e-3}


def fitted(name):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the optimiser tries parameters that overflow
        model = getattr(lifelines, name)().fit(load_rossi(), "week", "arrest", **MODELS[name])
    return {
        "likelihood": float(model.log_likelihood_),
        "errors": {" ".join(key): value for key, value in model.standard_errors_.items()},
    }


def main(record):
    version = importlib.metadata.version("autograd")
    if hasattr(autograd, "Tensor") == record or version.endswith("+tape") == record:
        sys.exit(f"the installed autograd is {version}, which is the wrong one for this")
    found = {name: fitted(name) for name in MODELS}
    if record:
        RECORDED.write_text(json.dumps(found, indent=1) + "\n")
        return
    for name, expected in json.loads(RECORDED.read_text()).items():
        likelihood, errors = found[name]["likelihood"], found[name]["errors"]
        gap = np.max([abs(errors[key] / value - 1) for key, value in expected["errors"].items()])
        print(
            f"{name}: log-likelihood {likelihood:.6f}, standard errors within {gap:.0e} of HIPS's"
        )
        np.testing.assert_allclose(likelihood, expected["likelihood"], rtol=1e-8)
        np.testing.assert_array_less(gap, SPREAD.get(name, 1e-5))


if __name__ == "__main__":
    main("--record" in sys.argv)
