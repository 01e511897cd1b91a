"""Hands a gradient and a Hessian-vector product to scipy.optimize.minimize."""

import numpy as np
from scipy.optimize import minimize

import autograd as ag


def rosenbrock(x):
    return np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


def hessian_times(x, v):
    """Forward mode over reverse mode: a few gradients' work, and no matrix."""
    return ag.jvp(ag.grad(rosenbrock), (x,), (v.astype(x.dtype),))[1]


result = minimize(
    ag.value_and_grad(rosenbrock),
    np.zeros(30),
    jac=True,
    hessp=hessian_times,
    method="trust-krylov",
    options={"gtol": 1e-6},
)
print(result.message)
print(f"{result.nit} steps, {result.njev} gradients, {result.nhev} Hessian-vector products")
print(f"largest distance from the known minimum: {np.abs(result.x - 1).max():.1e}")
