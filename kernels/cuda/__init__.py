"""Runs plans as CUDA kernels."""

from . import cuda_source
from .executor import Cuda, Unavailable

__all__ = ["Cuda", "Unavailable", "cuda_source"]
