"""Runs plans as C code on the host."""

from . import c_source as c_source
from . import convolution as convolution
from . import factorisations as factorisations
from . import indexing as indexing
from . import native as native
from . import patches as patches
from . import runtime as runtime
from . import tables as tables
from . import toolchain as toolchain
