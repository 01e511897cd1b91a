"""The Tensor's operators, and the protocols by which NumPy and CuPy hand calls to it."""

import sys
from collections.abc import Mapping, Sequence
from types import ModuleType
from typing import Any, Protocol, Self, TypeVar

import numpy as np
from numpy import (
    absolute,
    add,
    bitwise_and,
    bitwise_or,
    bitwise_xor,
    divide,
    equal,
    floor_divide,
    greater,
    greater_equal,
    invert,
    left_shift,
    less,
    less_equal,
    multiply,
    ndarray,
    negative,
    not_equal,
    positive,
    power,
    remainder,
    right_shift,
    subtract,
)
from numpy.typing import ArrayLike

from autograd.core.op import Op
from autograd.core.overloading import FUNCTIONS, METHODS, UFUNCS
from autograd.core.types import Array, Generic
from autograd.kernels import backend

TensorT = TypeVar("TensorT")  # It is always `Tensor`, which is built on this module.


class AppliesOps(Protocol):
    """The part of a `Trace` that operators need."""

    def unary(self, op: Op, x: Any, /) -> Any: ...
    def binary(self, op: Op, x: Any, y: Any, /) -> Any: ...


class Operators(Generic[TensorT]):
    """Each operator sends the op of its ufunc straight to the Tensor's trace."""

    __slots__ = ()
    __array_priority__ = 1000.0
    __pandas_priority__ = 5000
    traced_by: AppliesOps

    def __neg__(self) -> TensorT:
        return self.traced_by.unary(UFUNCS[negative], self)

    def __pos__(self) -> TensorT:
        return self.traced_by.unary(UFUNCS[positive], self)

    def __abs__(self) -> TensorT:
        return self.traced_by.unary(UFUNCS[absolute], self)

    def __invert__(self) -> TensorT:
        return self.traced_by.unary(UFUNCS[invert], self)

    def __add__(self, other: ArrayLike) -> TensorT:
        return self.traced_by.binary(UFUNCS[add], self, other)

    def __radd__(self, other: ArrayLike) -> TensorT:
        return self.traced_by.binary(UFUNCS[add], other, self)

    def __sub__(self, other: ArrayLike) -> TensorT:
        return self.traced_by.binary(UFUNCS[subtract], self, other)

    def __rsub__(self, other: ArrayLike) -> TensorT:
        return self.traced_by.binary(UFUNCS[subtract], other, self)

    def __mul__(self, other: ArrayLike) -> TensorT:
        return self.traced_by.binary(UFUNCS[multiply], self, other)

    def __rmul__(self, other: ArrayLike) -> TensorT:
        return self.traced_by.binary(UFUNCS[multiply], other, self)

    def __truediv__(self, other: ArrayLike) -> TensorT:
        return self.traced_by.binary(UFUNCS[divide], self, other)

    def __rtruediv__(self, other: ArrayLike) -> TensorT:
        return self.traced_by.binary(UFUNCS[divide], other, self)

    def __floordiv__(self, other: ArrayLike) -> TensorT:
        return self.traced_by.binary(UFUNCS[floor_divide], self, other)

    def __rfloordiv__(self, other: ArrayLike) -> TensorT:
        return self.traced_by.binary(UFUNCS[floor_divide], other, self)

    def __mod__(self, other: ArrayLike) -> TensorT:
        return self.traced_by.binary(UFUNCS[remainder], self, other)

    def __rmod__(self, other: ArrayLike) -> TensorT:
        return self.traced_by.binary(UFUNCS[remainder], other, self)

    def __pow__(self, other: ArrayLike) -> TensorT:
        return self.traced_by.binary(UFUNCS[power], self, other)

    def __rpow__(self, other: ArrayLike) -> TensorT:
        return self.traced_by.binary(UFUNCS[power], other, self)

    def __and__(self, other: ArrayLike) -> TensorT:
        return self.traced_by.binary(UFUNCS[bitwise_and], self, other)

    def __rand__(self, other: ArrayLike) -> TensorT:
        return self.traced_by.binary(UFUNCS[bitwise_and], other, self)

    def __or__(self, other: ArrayLike) -> TensorT:
        return self.traced_by.binary(UFUNCS[bitwise_or], self, other)

    def __ror__(self, other: ArrayLike) -> TensorT:
        return self.traced_by.binary(UFUNCS[bitwise_or], other, self)

    def __xor__(self, other: ArrayLike) -> TensorT:
        return self.traced_by.binary(UFUNCS[bitwise_xor], self, other)

    def __rxor__(self, other: ArrayLike) -> TensorT:
        return self.traced_by.binary(UFUNCS[bitwise_xor], other, self)

    def __lshift__(self, other: ArrayLike) -> TensorT:
        return self.traced_by.binary(UFUNCS[left_shift], self, other)

    def __rlshift__(self, other: ArrayLike) -> TensorT:
        return self.traced_by.binary(UFUNCS[left_shift], other, self)

    def __rshift__(self, other: ArrayLike) -> TensorT:
        return self.traced_by.binary(UFUNCS[right_shift], self, other)

    def __rrshift__(self, other: ArrayLike) -> TensorT:
        return self.traced_by.binary(UFUNCS[right_shift], other, self)

    def __matmul__(self, other: object) -> TensorT:
        return METHODS["matmul"](self, self, other)

    def __rmatmul__(self, other: object) -> TensorT:
        return METHODS["matmul"](self, other, self)

    def __divmod__(self, other: ArrayLike) -> tuple[TensorT, TensorT]:
        return METHODS["divmod"](self, other)

    def __rdivmod__(self, other: ArrayLike) -> tuple[TensorT, TensorT]:
        return METHODS["divmod"](other, self)

    # `t += x` writes to `t`. A scalar is immutable, as in NumPy, so for one it only rebinds `t`.

    def __iadd__(self, other: ArrayLike) -> Self:
        return METHODS["update"](self, Operators.__add__(self, other))

    def __isub__(self, other: ArrayLike) -> Self:
        return METHODS["update"](self, Operators.__sub__(self, other))

    def __imul__(self, other: ArrayLike) -> Self:
        return METHODS["update"](self, Operators.__mul__(self, other))

    def __itruediv__(self, other: ArrayLike) -> Self:
        return METHODS["update"](self, Operators.__truediv__(self, other))

    def __ifloordiv__(self, other: ArrayLike) -> Self:
        return METHODS["update"](self, Operators.__floordiv__(self, other))

    def __imod__(self, other: ArrayLike) -> Self:
        return METHODS["update"](self, Operators.__mod__(self, other))

    def __ipow__(self, other: ArrayLike) -> Self:
        return METHODS["update"](self, Operators.__pow__(self, other))

    def __iand__(self, other: ArrayLike) -> Self:
        return METHODS["update"](self, Operators.__and__(self, other))

    def __ior__(self, other: ArrayLike) -> Self:
        return METHODS["update"](self, Operators.__or__(self, other))

    def __ixor__(self, other: ArrayLike) -> Self:
        return METHODS["update"](self, Operators.__xor__(self, other))

    def __ilshift__(self, other: ArrayLike) -> Self:
        return METHODS["update"](self, Operators.__lshift__(self, other))

    def __irshift__(self, other: ArrayLike) -> Self:
        return METHODS["update"](self, Operators.__rshift__(self, other))

    def __imatmul__(self, other: object) -> Self:
        return METHODS["update"](self, Operators.__matmul__(self, other))

    # A comparison has no derivative, so under `grad` its result is a plain array.

    def __lt__(self, other: ArrayLike) -> Array:
        return self.traced_by.binary(UFUNCS[less], self, other)

    def __le__(self, other: ArrayLike) -> Array:
        return self.traced_by.binary(UFUNCS[less_equal], self, other)

    def __gt__(self, other: ArrayLike) -> Array:
        return self.traced_by.binary(UFUNCS[greater], self, other)

    def __ge__(self, other: ArrayLike) -> Array:
        return self.traced_by.binary(UFUNCS[greater_equal], self, other)

    def __eq__(self, other: object) -> Array:  # type: ignore[override]
        return METHODS["equality"](self, other, UFUNCS[equal])

    def __ne__(self, other: object) -> Array:  # type: ignore[override]
        return METHODS["equality"](self, other, UFUNCS[not_equal])

    def __contains__(self, item: object) -> bool:
        return bool(np.any(self == item))

    def __getitem__(self, key: object) -> TensorT:
        return METHODS["getitem"](self, key)

    def __setitem__(self, key: object, value: ArrayLike) -> None:
        METHODS["setitem"](self, key, value)

    def __delitem__(self, key: object) -> None:
        raise ValueError("cannot delete array elements: use np.delete")

    def __array_ufunc__(
        self, ufunc: np.ufunc, method: str, *inputs: object, **kwargs: object
    ) -> Any:
        op = UFUNCS.get(ufunc)
        if op is None or kwargs or method != "__call__":
            return METHODS["ufunc"](ufunc, method, inputs, kwargs)
        if len(inputs) == 1:
            out = self.traced_by.unary(op, self)
        elif len(inputs) == 2:
            x, y = inputs
            if type(x) is ndarray and sys._getframe(1).f_code.co_name in _SERIES:
                METHODS["check_series"](sys._getframe(1))
            out = self.traced_by.binary(op, x, y)
        else:
            out = op.on_operands(*inputs)
        if op.arithmetic and isinstance(out, Operators):
            out._become_strong()  # `1.0 + 2.0` is a weak Python float; `np.add` never gives one.
        return out

    def _become_strong(self) -> None:
        raise NotImplementedError

    def __array_function__(
        self, function: object, types: object, args: Sequence[object], kwargs: Mapping[str, object]
    ) -> Any:
        implementation = FUNCTIONS.get(function)
        if implementation is not None and not backend.gpu_in_use():
            return implementation(*args, **kwargs)
        return METHODS["function"](self, function, args, kwargs)

    def __array_namespace__(self, api_version: str | None = None) -> ModuleType:
        if api_version is not None:
            np.empty(0).__array_namespace__(api_version=api_version)  # type: ignore[arg-type]
        return METHODS["namespace"](sys._getframe(1))

    def __cupy_override_elementwise_kernel__(
        self, kernel: object, *args: object, **kwargs: object
    ) -> Any:
        return METHODS["cupy_kernel"](self, kernel, *args, **kwargs)

    @property
    def __cuda_array_interface__(self) -> dict[str, object]:
        caller = sys._getframe(1)
        # Followed code reads an attribute through a hook.
        while caller.f_back and caller.f_globals.get("__name__") == "autograd.source.members":
            caller = caller.f_back
        return METHODS["cuda_interface"](self, caller)


# The functions of `numpy.polynomial` that go wrong for a Tensor without NumPy noticing.
_SERIES = frozenset("polyval chebval legval lagval hermval hermeval".split())
