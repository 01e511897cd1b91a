"""Fits a rod's conductivity and heat loss to two noisy thermometers, through a plain simulation.

The simulation is written as it would be without gradients: a loop that updates an array in place.
Usage: python examples/simulation.py [plot.png]
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from scipy.optimize import minimize

import autograd as ag

CELLS, STEPS, DT = 24, 150, 0.2
SENSORS = [3, 8]
TRUE, GUESS = np.array([1.5, 0.04]), np.array([0.3, 0.2])


def simulate(rates):
    conductivity, loss = rates
    heat = np.zeros(CELLS)
    readings = np.zeros((STEPS, len(SENSORS)))
    inside = heat[1:-1]  # a view
    for step in range(STEPS):
        heat[0] = 100.0 if step < 60 else 0.0  # the heater is switched off after a while
        inside += DT * (conductivity * (heat[2:] - 2 * inside + heat[:-2]) - loss * inside)
        heat[-1] = heat[-2]  # the far end is insulated
        readings[step] = heat[SENSORS]
    return readings


measured = simulate(TRUE) + np.random.default_rng(0).normal(0, 1.0, (STEPS, len(SENSORS)))


def misfit(rates):
    return np.mean((simulate(rates) - measured) ** 2)


# The time stepping is stable only for a conductivity below 0.5 / DT.
result = minimize(ag.value_and_grad(misfit), GUESS, jac=True, bounds=[(0, 2.3), (0, 0.5)])
print(f"{result.njev} gradients; root mean square misfit {np.sqrt(result.fun):.2f}")
for name, found, true in zip(("conductivity", "loss"), result.x, TRUE, strict=True):
    print(f"{name}: fitted {found:.4f}, true {true}")

time = DT * np.arange(1, STEPS + 1)
figure, axes = plt.subplots(figsize=(7, 4), layout="constrained")
before, after = simulate(GUESS), simulate(result.x)
for k, cell in enumerate(SENSORS):
    axes.plot(time, measured[:, k], ".", color=f"C{k}", alpha=0.4, label=f"cell {cell}, measured")
    axes.plot(time, before[:, k], ":", color=f"C{k}", label=f"cell {cell}, first guess")
    axes.plot(time, after[:, k], color=f"C{k}", label=f"cell {cell}, fitted")
axes.set(xlabel="time (s)", ylabel="warming (K)", title="A rod, heated at one end for 12 s")
axes.legend()
path = sys.argv[1] if len(sys.argv) > 1 else "simulation.png"
figure.savefig(path, dpi=120)
plt.close(figure)
print(f"wrote the picture to {Path(path).resolve()}")
