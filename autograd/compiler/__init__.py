"""Tracing, programs, passes and guards: what is behind `jit`. Internal."""
