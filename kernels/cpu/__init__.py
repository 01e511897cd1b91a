"""Runs plans as C code on the host."""

from . import c_source, native, runtime, tables, toolchain

__all__ = ["c_source", "native", "runtime", "tables", "toolchain"]
