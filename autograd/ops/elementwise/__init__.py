"""Ops that broadcast their operands, and work on each element by itself."""
