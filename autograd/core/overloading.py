"""The tables that say what NumPy's functions and an ndarray's methods mean for a Tensor.

A Tensor only looks its behaviour up here. `autograd.overloads` fills the tables, since the
implementations need ops and views, which are built on Tensors.
"""

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

import numpy as np

from autograd.core.op import Op

Implementation: TypeAlias = Callable[..., Any]  # Each has the signature of what it implements.
F = TypeVar("F", bound=Implementation)

UFUNCS: dict[np.ufunc, Op] = {}  # The ufuncs that are one op each.
FUNCTIONS: dict[object, Implementation] = {}  # Array functions, and the other ufuncs.
METHODS: dict[str, Implementation] = {}  # The Tensor's methods that no NumPy function stands for.


def implements(*functions: object) -> Callable[[F], F]:
    """Declare what NumPy's `functions` do when they are given a Tensor."""

    def register(implementation: F) -> F:
        for function in functions:
            assert function not in FUNCTIONS, function
            FUNCTIONS[function] = implementation
        return implementation

    return register


def implements_method(name: str) -> Callable[[F], F]:
    """Declare the body of one of the Tensor's methods."""

    def register(implementation: F) -> F:
        assert name not in METHODS, name
        METHODS[name] = implementation
        return implementation

    return register
