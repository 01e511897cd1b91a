"""Recovers the permeability of an aquifer from the water levels in a few wells.

The model is ordinary SciPy: a spline through a coarse grid, and a sparse solve of Darcy's law.
Usage: python examples/aquifer.py [plot.png]
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
from scipy import interpolate, optimize, sparse
from scipy.sparse.linalg import splu

import autograd as ag

CELLS, KNOTS, NOISE = 32, 7, 0.002
knots, cells = np.linspace(0, 1, KNOTS), (np.arange(CELLS) + 0.5) / CELLS
wells = (CELLS * np.arange(3, CELLS, 6)[:, None] + np.arange(3, CELLS, 6)).ravel()
pumps = np.zeros((CELLS**2, 4))  # There is one test for each of four pumps.
pumps[wells[[6, 8, 16, 18]], range(4)] = 1

# Each face has the cells on its two sides. Outside the square, the level is held at zero.
step = sparse.eye_array(CELLS + 1, CELLS) - sparse.eye_array(CELLS + 1, CELLS, k=-1)
same = sparse.eye_array(CELLS)
drop = sparse.vstack([sparse.kron(step, same), sparse.kron(same, step)], format="csr")
mean = sparse.diags_array(1 / abs(drop).sum(1)) @ abs(drop)


def log_permeability(coarse):
    return interpolate.RectBivariateSpline(knots, knots, coarse.reshape(KNOTS, KNOTS))(cells, cells)


def levels(field):
    conductance = sparse.diags_array(np.exp(mean @ field.ravel()))
    return splu((drop.T @ conductance @ drop).tocsc()).solve(pumps)[wells]


x, y = np.meshgrid(cells, cells, indexing="ij")
true = np.exp(-20 * ((x - 0.35) ** 2 + (y - 0.6) ** 2)) - np.exp(
    -20 * ((x - 0.7) ** 2 + (y - 0.3) ** 2)
)
measured = levels(true) + np.random.default_rng(0).normal(0, NOISE, (len(wells), 4))


def misfit(coarse):
    errors = (levels(log_permeability(coarse)) - measured) / NOISE
    return np.sum(errors**2) + np.sum((coarse / 0.5) ** 2)


fit = optimize.minimize(ag.value_and_grad(misfit), np.zeros(KNOTS**2), jac=True, tol=1e-1)
found = log_permeability(fit.x)
print(f"{fit.njev} gradients by {fit.x.size} unknowns")
print(f"correlation with the true field: {np.corrcoef(found.ravel(), true.ravel())[0, 1]:.3f}")

figure, panels = plt.subplots(1, 2, figsize=(8, 3.6), layout="constrained", sharey=True)
for axes, field, title in zip(panels, (true, found), ("true", "recovered"), strict=True):
    image = axes.pcolormesh(x, y, field, vmin=-1, vmax=1, cmap="RdBu")
    axes.plot(x.flat[wells], y.flat[wells], "k.", label="wells")
    axes.set(title=title, aspect="equal")
panels[0].legend(loc="upper right")
figure.colorbar(image, label="log of the permeability")
path = sys.argv[1] if len(sys.argv) > 1 else "aquifer.png"
figure.savefig(path, dpi=120)
plt.close(figure)
print(f"saved {path}")
