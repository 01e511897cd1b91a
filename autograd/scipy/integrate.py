"""`scipy.integrate`. Integrals and ODEs have derivatives by all that their functions can reach."""

import scipy.integrate
from scipy.integrate import _bvp

from autograd.overloads.scipy.bridge import rest_of
from autograd.overloads.scipy.solvers.boundaries import newton_rule
from autograd.overloads.scipy.solvers.calls import solver
from autograd.overloads.scipy.solvers.ode_calls import odeint_rule, solve_ivp_rule
from autograd.overloads.scipy.solvers.quadrature import quad_rule

__all__ = ["odeint", "quad", "quad_vec", "solve_ivp"]

__getattr__ = rest_of(scipy.integrate)

odeint = solver(scipy.integrate.odeint, odeint_rule)
solve_ivp = solver(scipy.integrate.solve_ivp, solve_ivp_rule)
quad = solver(scipy.integrate.quad, quad_rule)
quad_vec = solver(scipy.integrate.quad_vec, quad_rule)
solver(_bvp.solve_newton, newton_rule)
