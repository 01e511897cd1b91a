"""The list of the families. Importing one makes its ufuncs take Tensors."""

import autograd.overloads.scipy.special.bessel
import autograd.overloads.scipy.special.distributions
import autograd.overloads.scipy.special.elementary
import autograd.overloads.scipy.special.elliptic
import autograd.overloads.scipy.special.harmonics
import autograd.overloads.scipy.special.hypergeometric
import autograd.overloads.scipy.special.incomplete
import autograd.overloads.scipy.special.noncentral
import autograd.overloads.scipy.special.zeta  # noqa: F401
