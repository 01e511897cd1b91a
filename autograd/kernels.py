"""Makes a checkout's top-level `kernels/` importable as `autograd.kernels`.

An install puts the package itself at this name, and a package takes precedence over a module.
"""

import os
from typing import TYPE_CHECKING

__path__ = [os.path.join(os.path.dirname(os.path.dirname(os.path.realpath(__file__))), "kernels")]

if TYPE_CHECKING:
    from kernels import backend as backend
    from kernels import cofactors as cofactors
    from kernels import cuda as cuda
    from kernels import cuda_source as cuda_source
    from kernels import dense as dense
    from kernels import gaps as gaps
    from kernels import native as native
    from kernels import notices as notices
    from kernels import plan as plan
    from kernels import replay as replay
    from kernels import runtime as runtime
    from kernels import spectra as spectra
    from kernels import tables as tables
    from kernels import toolchain as toolchain
    from kernels import triangular as triangular
