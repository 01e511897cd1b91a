"""Arithmetic between Tensors and xarray's arrays.

xarray can hold a Tensor as its data, and works on it through NumPy's protocols. So the result of
such arithmetic is a real DataArray, and every method has xarray's own meaning.
"""

import functools
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, Protocol, Self

from autograd.core import labels
from autograd.core.tensor import Tensor
from autograd.core.types import Array
from autograd.overloads.interop import labelled


class _XarrayObject(Protocol):
    """A DataArray or a Variable."""

    @property
    def data(self) -> Array: ...
    def copy(self, deep: bool, data: Array) -> Self: ...


def _array_function(
    self: _XarrayObject,
    function: Callable[..., object],
    types: Collection[type],
    args: Sequence[object],
    kwargs: Mapping[str, object],
) -> object:
    if not isinstance(self.data, Tensor):
        return labelled.without_dispatch(function)(*args, **kwargs)
    return labelled.array_function(self, function, types, args, kwargs)


@functools.cache
def _dispatching_class() -> type:
    """A subclass of DataArray that passes NumPy's functions on to its Tensor, unconverted."""
    base = sys.modules["xarray"].DataArray

    def attribute(self: _XarrayObject, name: str) -> object:
        try:
            return base.__getattr__(self, name)
        except AttributeError:
            if name.startswith("_"):
                raise
            return getattr(self.data, name)  # A Tensor adds `reshape`, `register_hook` and others.

    members = {"__array_function__": _array_function, "__getattr__": attribute, "__slots__": ()}
    return type("DataArray", (base,), members)


def _with_dispatch(x: Any) -> Any:
    """`x`, with its class changed to `_dispatching_class()` if it is a DataArray of a Tensor."""
    if type(x) is sys.modules["xarray"].DataArray and isinstance(x.data, Tensor):
        x.__class__ = _dispatching_class()
    return x


class _Adapter:
    """The `labels.Adapter` for xarray."""

    def recognises(self, kind: type) -> bool:
        return labels.derives_from(kind, "xarray", "DataArray", "Variable")

    def strip(self, x: _XarrayObject) -> Array:
        return x.data

    def label(self, values: Array, model: _XarrayObject) -> _XarrayObject:
        return _with_dispatch(model.copy(deep=False, data=values))

    def combine(self, fn: Callable[..., object], name: str, operands: Sequence[Any]) -> object:
        if name in ("matmul", "divmod", "modf", "frexp"):  # xarray does not define these.
            return fn(*[x.data if self.recognises(type(x)) else x for x in operands])
        xarray = sys.modules["xarray"]
        join = xarray.get_options()["arithmetic_join"]
        return _with_dispatch(xarray.apply_ufunc(fn, *operands, join=join, dask="allowed"))


labels.ADAPTERS.append(_Adapter())
