"""The methods and properties that a Tensor has in common with an ndarray."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NoReturn, SupportsIndex, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from autograd.core.habits import Habits
from autograd.core.overloading import METHODS
from autograd.core.types import Array, Generic, Shape

TensorT = TypeVar("TensorT")  # It is always `Tensor`, which is built on this module.
Order: TypeAlias = Literal["K", "A", "C", "F"] | None
Casting: TypeAlias = Literal["no", "equiv", "safe", "same_kind", "unsafe"]


def refuse_new_shape() -> NoReturn:
    raise AttributeError(
        "a Tensor cannot change its shape in place: write t = t.reshape(shape) or "
        "t = np.resize(t, shape)"
    )


class ArrayMethods(Habits, Generic[TensorT]):
    """Each method takes the same arguments as the ndarray's. `autograd.overloads` has its body."""

    __slots__ = ()

    def _call(
        self, function: Callable[..., object], args: Sequence[object], options: Mapping[str, object]
    ) -> Any:
        return METHODS["function"](self, function, (self, *args), options)

    def choose(self, *args: object, **options: object) -> TensorT:
        """See `numpy.choose`."""
        return self._call(np.choose, args, options)

    def cumprod(self, *args: object, **options: object) -> TensorT:
        """See `numpy.cumprod`."""
        return self._call(np.cumprod, args, options)

    def cumsum(self, *args: object, **options: object) -> TensorT:
        """See `numpy.cumsum`."""
        return self._call(np.cumsum, args, options)

    def diagonal(self, *args: object, **options: object) -> TensorT:
        """See `numpy.diagonal`."""
        return self._call(np.diagonal, args, options)

    def dot(self, *args: object, **options: object) -> TensorT:
        """See `numpy.dot`."""
        return self._call(np.dot, args, options)

    def max(self, *args: object, **options: object) -> TensorT:
        """See `numpy.max`."""
        return self._call(np.max, args, options)

    def mean(self, *args: object, **options: object) -> TensorT:
        """See `numpy.mean`."""
        return self._call(np.mean, args, options)

    def min(self, *args: object, **options: object) -> TensorT:
        """See `numpy.min`."""
        return self._call(np.min, args, options)

    def prod(self, *args: object, **options: object) -> TensorT:
        """See `numpy.prod`."""
        return self._call(np.prod, args, options)

    def ravel(self, *args: object, **options: object) -> TensorT:
        """See `numpy.ravel`."""
        return self._call(np.ravel, args, options)

    def repeat(self, *args: object, **options: object) -> TensorT:
        """See `numpy.repeat`."""
        return self._call(np.repeat, args, options)

    def round(self, *args: object, **options: object) -> TensorT:
        """See `numpy.round`."""
        return self._call(np.round, args, options)

    def squeeze(self, *args: object, **options: object) -> TensorT:
        """See `numpy.squeeze`."""
        return self._call(np.squeeze, args, options)

    def std(self, *args: object, **options: object) -> TensorT:
        """See `numpy.std`."""
        return self._call(np.std, args, options)

    def sum(self, *args: object, **options: object) -> TensorT:
        """See `numpy.sum`."""
        return self._call(np.sum, args, options)

    def swapaxes(self, *args: object, **options: object) -> TensorT:
        """See `numpy.swapaxes`."""
        return self._call(np.swapaxes, args, options)

    def take(self, *args: object, **options: object) -> TensorT:
        """See `numpy.take`."""
        return self._call(np.take, args, options)

    def trace(self, *args: object, **options: object) -> TensorT:
        """See `numpy.trace`."""
        return self._call(np.trace, args, options)

    def var(self, *args: object, **options: object) -> TensorT:
        """See `numpy.var`."""
        return self._call(np.var, args, options)

    # These have no derivative, so under `grad` their results are plain arrays.

    def all(self, *args: object, **options: object) -> Array:
        """See `numpy.all`."""
        return self._call(np.all, args, options)

    def any(self, *args: object, **options: object) -> Array:
        """See `numpy.any`."""
        return self._call(np.any, args, options)

    def argmax(self, *args: object, **options: object) -> Array:
        """See `numpy.argmax`."""
        return self._call(np.argmax, args, options)

    def argmin(self, *args: object, **options: object) -> Array:
        """See `numpy.argmin`."""
        return self._call(np.argmin, args, options)

    def argpartition(self, *args: object, **options: object) -> Array:
        """See `numpy.argpartition`."""
        return self._call(np.argpartition, args, options)

    def argsort(self, *args: object, **options: object) -> Array:
        """See `numpy.argsort`."""
        return self._call(np.argsort, args, options)

    def searchsorted(self, *args: object, **options: object) -> Array:
        """See `numpy.searchsorted`."""
        return self._call(np.searchsorted, args, options)

    def nonzero(self, *args: object, **options: object) -> tuple[Array, ...]:
        """See `numpy.nonzero`."""
        return self._call(np.nonzero, args, options)

    def compress(
        self, condition: ArrayLike, axis: int | None = None, out: Array | None = None
    ) -> TensorT:
        """See `numpy.compress`."""
        return METHODS["function"](self, np.compress, (condition, self, axis, out), {})

    def clip(
        self,
        min: ArrayLike | None = None,
        max: ArrayLike | None = None,
        out: Array | None = None,
        **options: object,
    ) -> TensorT:
        """See `numpy.clip`."""
        return self._call(np.clip, (min, max, out), options)

    def reshape(
        self,
        *shape: SupportsIndex | Sequence[SupportsIndex],
        order: Order = "C",
        copy: bool | None = None,
    ) -> TensorT:
        """The same elements in another shape. It is a view wherever NumPy's would be one."""
        return METHODS["reshape"](self, shape, order, copy)

    def transpose(self, *axes: SupportsIndex | Sequence[SupportsIndex] | None) -> TensorT:
        """A view with its axes in the given order, or else reversed."""
        return METHODS["transpose"](self, axes)

    def astype(
        self,
        dtype: DTypeLike,
        order: Order = "K",
        casting: Casting = "unsafe",
        subok: bool = True,
        copy: bool = True,
    ) -> TensorT:
        """The values as `dtype`. A gradient passes only between floating dtypes."""
        return METHODS["astype"](self, dtype, order, casting, copy)

    def copy(self, order: Order = "C") -> TensorT:
        """A differentiable copy, with its axes in that `order` in memory."""
        return METHODS["copy"](self, order)

    def clone(self) -> TensorT:
        """A differentiable copy with storage of its own."""
        return METHODS["clone"](self)

    def __copy__(self) -> TensorT:
        return self.clone()

    def __deepcopy__(self, memo: dict[int, object]) -> TensorT:
        return self.clone()

    def flatten(self, order: Order = "C") -> TensorT:
        """A copy with one axis."""
        return METHODS["flatten"](self, order)

    def view(self, dtype: DTypeLike | None = None, type: type | None = None) -> TensorT:
        """The same memory, perhaps as integers, or as the pairs of reals in complex numbers."""
        return METHODS["view"](self, dtype, type)

    def to(self, device: str) -> TensorT:
        """Move the values to a device. The move is differentiable.

        Args:
            device: "cpu", "cuda" or "cuda:N".

        Returns:
            A copy on that device, or this Tensor if it is already there.
        """
        return METHODS["to"](self, device)

    def conj(self) -> TensorT:
        """The complex conjugate, which for real numbers is this Tensor."""
        return METHODS["conj"](self)

    to_device = to
    conjugate = conj

    # These write to the Tensor.

    def fill(self, value: ArrayLike) -> None:
        """Set every element to one number."""
        METHODS["fill"](self, value)

    def put(self, *args: object, **options: object) -> None:
        """See `numpy.put`."""
        self._call(np.put, args, options)

    def sort(self, axis: int = -1, *args: object, **options: object) -> None:
        """Sort along `axis`, in place."""
        METHODS["sort"](self, axis, *args, **options)

    def partition(self, kth: ArrayLike, axis: int = -1, *args: object, **options: object) -> None:
        """See `numpy.partition`. It works in place."""
        METHODS["partition"](self, kth, axis, *args, **options)

    def setflags(self, write: bool | None = None, align: object = None, uic: object = None) -> None:
        """Accepted, for code that guards its arrays. A Tensor stays writable all the same."""

    def is_integer(self) -> bool:
        """For a scalar, whether it is a whole number."""
        return METHODS["is_integer"](self)

    def __array_wrap__(
        self, array: Any, context: object = None, return_scalar: bool = False
    ) -> Any:
        return array[()] if return_scalar else array

    def resize(self, *args: object, **options: object) -> NoReturn:
        refuse_new_shape()

    @property
    def T(self) -> TensorT:
        return METHODS["T"](self)

    @property
    def mT(self) -> TensorT:
        return METHODS["mT"](self)

    @property
    def real(self) -> TensorT:
        return self._call(np.real, (), {})

    @real.setter
    def real(self, value: ArrayLike) -> None:
        METHODS["set_real"](self, value)

    @property
    def imag(self) -> TensorT:
        return self._call(np.imag, (), {})

    @imag.setter
    def imag(self, value: ArrayLike) -> None:
        METHODS["set_imag"](self, value)

    # These describe the memory that NumPy's array would have.

    @property
    def flat(self) -> "np.flatiter[np.ndarray[Any, Any]]":
        return METHODS["flat"](self)

    @flat.setter
    def flat(self, values: ArrayLike) -> None:
        METHODS["set_flat"](self, values)

    @property
    def flags(self) -> Any:
        return METHODS["flags"](self)

    @property
    def base(self) -> TensorT | None:
        return METHODS["base"](self)

    @property
    def strides(self) -> Shape:
        return METHODS["strides"](self)
