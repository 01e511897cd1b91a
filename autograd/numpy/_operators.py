"""Gives the Tensor its operators and NumPy's protocols."""

import math
import operator
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from autograd.core import labels
from autograd.core.dispatch import is_weak
from autograd.core.op import Op
from autograd.core.operands import as_array
from autograd.core.tensor import WEAK, Array, Tensor, decided
from autograd.engine import views
from autograd.numpy import _creation, _indexing
from autograd.numpy._dispatch import FUNCTIONS, array_function, array_ufunc, deliver
from autograd.ops import logic
from autograd.ops.families import UFUNCS

Method = Callable[..., Any]

_ARITHMETIC = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "truediv": np.divide,
    "floordiv": np.floor_divide,
    "mod": np.remainder,
    "pow": np.power,
    "matmul": np.matmul,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "lshift": np.left_shift,
    "rshift": np.right_shift,
}
_COMPARISONS = {"lt": np.less, "le": np.less_equal, "gt": np.greater, "ge": np.greater_equal}
_UNARY = {"neg": np.negative, "pos": np.positive, "abs": np.absolute, "invert": np.invert}


def _unary(op: Op) -> Method:
    return lambda self: self._trace.unary(op, self)


def _forward(ufunc: np.ufunc) -> Method:
    op = UFUNCS.get(ufunc)
    return (lambda x, y: ufunc(x, y)) if op is None else lambda x, y: x._trace.binary(op, x, y)


def _reflected(ufunc: np.ufunc) -> Method:
    op = UFUNCS.get(ufunc)
    return (lambda y, x: ufunc(x, y)) if op is None else lambda y, x: y._trace.binary(op, x, y)


def _in_place(forward: Method) -> Method:
    def update(self: Tensor, other: Any) -> Array:
        result = forward(self, other)
        if views.is_scalar(self):
            return result
        if type(result) is Tensor:
            return deliver(result, self)
        return labels.labelled_like(deliver(as_array(result), self), result)

    return update


def _equality(op: Op, unlike: bool) -> Method:
    def compare(self: Tensor, other: Any) -> Array:
        if other is None or isinstance(other, str | bytes | dict) or type(other) is object:
            return np.full(self.shape, unlike)[()]
        return op.on_operands(self, other)

    return compare


def _round(self: Tensor, ndigits: int | None = None) -> Any:
    if ndigits is None:
        return round(decided(self))
    out: Any = np.round(self, ndigits)
    if self._alias is WEAK:
        out._alias = WEAK  # a Python number stays one
    return out


def _divmod(x: Any, y: Any) -> Any:
    return (x // y, x % y) if is_weak(x) and is_weak(y) else np.divmod(x, y)


def _array_function(self: Tensor, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
    implementation = FUNCTIONS.get(function)
    if implementation is not None and "cupy" not in sys.modules:
        return implementation(*args, **kwargs)
    if (
        implementation is None and function in _creation.CREATORS
    ):  # by `like=self`, which NumPy has taken out of `kwargs`
        return _creation.created_like(self, function, args, kwargs)
    return array_function(self, function, types, args, kwargs)


def attach(name: str, member: Any) -> None:
    """Add a method or property to the Tensor."""
    assert name not in vars(Tensor), name
    setattr(Tensor, name, member)


for _name, _ufunc in _ARITHMETIC.items():
    attach(f"__{_name}__", _forward(_ufunc))
    attach(f"__r{_name}__", _reflected(_ufunc))
    attach(f"__i{_name}__", _in_place(_forward(_ufunc)))
for _name, _ufunc in _COMPARISONS.items():
    attach(f"__{_name}__", _forward(_ufunc))
for _name, _ufunc in _UNARY.items():
    attach(f"__{_name}__", _unary(UFUNCS[_ufunc]))
for _whole in (math.floor, math.ceil, math.trunc):
    attach(f"__{_whole.__name__}__", lambda self, whole=_whole: whole(decided(self)))
attach("__eq__", _equality(logic.equal, False))
attach("__ne__", _equality(logic.not_equal, True))
attach("__divmod__", _divmod)
attach("__rdivmod__", lambda y, x: _divmod(x, y))
attach("__round__", _round)
attach("__contains__", lambda self, item: operator.truth(np.any(self == item)))
attach("__getitem__", _indexing.get)
attach("__setitem__", _indexing.put)
attach("__array_ufunc__", array_ufunc)
attach("__array_function__", _array_function)
