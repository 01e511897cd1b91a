"""The type names that every layer uses.

Rules and overloads are written against `Array`, so the same code runs on plain arrays and under
any transform. Code that needs an array's memory or its values says `NDArray` instead.
"""

from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

from autograd.core.fields import TypeFields
from autograd.kernels import backend

Axes: TypeAlias = backend.Axes
DType: TypeAlias = backend.DType
NDArray: TypeAlias = backend.NDArray
Number: TypeAlias = backend.Number
Shape: TypeAlias = backend.Shape

# Two things have no static type, because only the running program knows it.
Tree: TypeAlias = Any  # A user's nest of containers, with arrays or anything else as its leaves.
OpArgument: TypeAlias = Any  # An operand or a static value such as an axis. Each op has its own.


# A plain array or a Tensor. Type checkers take a Tensor for a kind of ndarray; see `ArrayBase`.
Array: TypeAlias = backend.NDArray
Operand: TypeAlias = Array | Number  # A Python number stays one, so that it promotes weakly.
Outputs: TypeAlias = Array | tuple[Array, ...]  # What an op returns.


# A Tensor goes wherever an ndarray is expected, so type checkers are told that it is one. At run
# time it must not be, because NumPy would then read its memory and bypass the traces.
if TYPE_CHECKING:
    ArrayBase: TypeAlias = backend.NDArray
else:
    ArrayBase = object

# Tensor's bases are generic for type checkers alone. Otherwise a user's subclass could not list
# `typing.Generic` before Tensor.
if TYPE_CHECKING:
    from typing import Generic as Generic
else:

    class Generic:
        __slots__ = ()

        def __class_getitem__(cls, parameters: object) -> type:
            return cls


class Shaped(Protocol):
    """An array, an `ArrayType` or a value of the IR."""

    @property
    def shape(self) -> Shape: ...
    @property
    def dtype(self) -> DType: ...


class ArrayType(TypeFields):
    """The shape and dtype of an array, without its values."""

    __slots__ = ()

    def __init__(self, shape: Shape, dtype: DType) -> None:
        self.shape, self.dtype = shape, dtype

    def __repr__(self) -> str:
        return f"{self.dtype}[{','.join(map(str, self.shape))}]"
