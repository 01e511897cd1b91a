"""Runs plans as C code on the host."""

from . import native, runtime, tables, toolchain

__all__ = ["native", "runtime", "tables", "toolchain"]
