"""Runs plans and routines as CUDA kernels."""

from . import cuda_source, routines
from .executor import Cuda, Unavailable

__all__ = ["Cuda", "Unavailable", "cuda_source", "routines"]
