"""HIPS autograd's stand-ins for Python's built-ins, which see through Tensors."""

from autograd.hips.builtins import DictBox, dict, isinstance, list, tuple, type

__all__ = ["DictBox", "dict", "isinstance", "list", "tuple", "type"]
