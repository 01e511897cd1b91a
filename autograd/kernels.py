"""Makes a checkout's top-level `kernels/` importable as `autograd.kernels`.

An install puts the package itself at this name, and a package takes precedence over a module.
"""

import os
from typing import TYPE_CHECKING

__path__ = [os.path.join(os.path.dirname(os.path.dirname(os.path.realpath(__file__))), "kernels")]

# A type checker cannot follow `__path__`. So the library imports only these names from here, and
# reaches their submodules as attributes, as in `linalg.dense`.
if TYPE_CHECKING:
    from kernels import backend as backend
    from kernels import cpu as cpu
    from kernels import cuda as cuda
    from kernels import linalg as linalg
    from kernels import notices as notices
    from kernels import plan as plan
    from kernels import windows as windows
