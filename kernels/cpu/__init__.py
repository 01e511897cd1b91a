"""Runs plans as C code on the host."""

from . import c_source, convolution, native, patches, runtime, tables, toolchain

__all__ = ["c_source", "convolution", "native", "patches", "runtime", "tables", "toolchain"]
