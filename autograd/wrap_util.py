"""The name of HIPS autograd's `wrap_util` module that other libraries import."""

from autograd.hips.internals import unary_to_nary

__all__ = ["unary_to_nary"]
