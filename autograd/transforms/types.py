"""The types that the transforms' signatures share."""

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal, ParamSpec, TypeAlias, TypeVar, TypeVarTuple, final

import numpy as np

from autograd.core.parameter import Parameter
from autograd.core.types import Tree

# `P` is the parameters of the user's function, and `R` its result. Their defaults, for which
# Python 3.11 has no syntax, are what a type checker takes for a ufunc.
if TYPE_CHECKING:
    import typing_extensions

    P = typing_extensions.ParamSpec("P", default=...)
    R = typing_extensions.TypeVar("R", default=Tree)
else:
    P, R = ParamSpec("P"), TypeVar("R")
Ts = TypeVarTuple("Ts")  # The positional arguments, for a transform that calls the function itself.

# A function whose signature a transform passes on. Ufuncs are set apart, because a ParamSpec would
# keep only their first overload, which takes no arrays.
Transformable: TypeAlias = Callable[P, R] | np.ufunc
Function: TypeAlias = Callable[..., Tree]  # A user's function whose signature is not passed on.


@final
class Default:
    """The type of `DEFAULT`, which stands for a `grad_position` that was not given."""

    def __repr__(self) -> str:
        return "<the first argument, unless weights are given>"


DEFAULT = Default()

Position: TypeAlias = int | np.integer[Any]
Weights: TypeAlias = Parameter | Mapping[Any, Parameter] | Iterable[Parameter]
GradPosition: TypeAlias = Position | Iterable[Position] | Literal["all"] | Weights | Default | None
