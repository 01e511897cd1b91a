"""The one list of the modules that say what NumPy's functions mean for a Tensor.

Importing a module enters its overloads, and those of its ops that are ufuncs, in the tables of
`core.overloading`. No entry replaces another, so the order does not matter.
"""

import autograd.ops.elementwise.arithmetic
import autograd.ops.elementwise.inverses
import autograd.ops.elementwise.logic
import autograd.ops.elementwise.rounding
import autograd.ops.elementwise.selection
import autograd.ops.elementwise.transcendental
import autograd.ops.linalg.matmul
import autograd.overloads.array.axes
import autograd.overloads.array.choosing
import autograd.overloads.array.creation
import autograd.overloads.array.editing
import autograd.overloads.array.gathering
import autograd.overloads.array.grids
import autograd.overloads.array.indexing
import autograd.overloads.array.joining
import autograd.overloads.array.matrices
import autograd.overloads.array.memory
import autograd.overloads.array.padding
import autograd.overloads.array.queries
import autograd.overloads.array.repeating
import autograd.overloads.array.saving
import autograd.overloads.array.sets
import autograd.overloads.array.shapes
import autograd.overloads.array.sorting
import autograd.overloads.array.splitting
import autograd.overloads.array.writing
import autograd.overloads.elementwise.complex_numbers
import autograd.overloads.elementwise.functions
import autograd.overloads.elementwise.ufunc_calls
import autograd.overloads.elementwise.ufunc_methods
import autograd.overloads.interop.cupy
import autograd.overloads.interop.einops
import autograd.overloads.interop.foreign
import autograd.overloads.interop.pandas
import autograd.overloads.interop.xarray
import autograd.overloads.linalg.decompositions
import autograd.overloads.linalg.einsum
import autograd.overloads.linalg.norms
import autograd.overloads.linalg.products
import autograd.overloads.linalg.qr
import autograd.overloads.linalg.solvers
import autograd.overloads.methods
import autograd.overloads.operators
import autograd.overloads.python.builtins
import autograd.overloads.python.callbacks
import autograd.overloads.python.conversions
import autograd.overloads.python.draws
import autograd.overloads.python.forwarders
import autograd.overloads.python.nditer
import autograd.overloads.python.numbers
import autograd.overloads.python.numpy_functions
import autograd.overloads.python.numpy_methods
import autograd.overloads.python.packages
import autograd.overloads.python.sizes
import autograd.overloads.python.stack
import autograd.overloads.reduce.histograms
import autograd.overloads.reduce.moments
import autograd.overloads.reduce.nan_reductions
import autograd.overloads.reduce.quantiles
import autograd.overloads.reduce.reductions
import autograd.overloads.signal.fft
import autograd.overloads.signal.polynomials
import autograd.overloads.signal.sampled
from autograd._compiled import CORE
from autograd.source.operators import link_ops

link_ops()
if CORE is not None:
    CORE.link()
