"""Runs plans as C code on the host."""

from . import native, pool, runtime, tables, toolchain

__all__ = ["native", "pool", "runtime", "tables", "toolchain"]
