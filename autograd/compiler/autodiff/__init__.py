"""Differentiates a program, for a compiled call under `grad`."""
