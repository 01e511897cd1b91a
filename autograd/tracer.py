"""The names of HIPS autograd's `tracer` module that other libraries import."""

from autograd.hips.tracer import ArrayBox, getval, isbox, new_box, notrace_primitive, primitive

__all__ = ["ArrayBox", "getval", "isbox", "new_box", "notrace_primitive", "primitive"]
