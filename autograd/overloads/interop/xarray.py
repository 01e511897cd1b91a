"""Arithmetic between Tensors and xarray's arrays.

xarray can hold a Tensor as its data, and works on it through NumPy's protocols. So the result of
such arithmetic is a real DataArray, and every method has xarray's own meaning.
"""

import functools
import sys
from collections.abc import Callable, Sequence
from typing import Any

from autograd.core import labels
from autograd.core.tensor import Tensor
from autograd.overloads.interop import labelled as _labelled


def _array_function(self: Any, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
    if not isinstance(self.data, Tensor):
        return function.__wrapped__(*args, **kwargs)
    return _labelled.array_function(self, function, types, args, kwargs)


@functools.cache
def _holder_type() -> Any:
    """A DataArray that also takes NumPy's functions, which would otherwise convert its Tensor."""
    base = sys.modules["xarray"].DataArray

    def attribute(self: Any, name: str) -> Any:
        try:
            return base.__getattr__(self, name)
        except AttributeError:
            if name.startswith("_"):
                raise
            return getattr(self.data, name)  # such as `reshape` and `register_hook`

    members = {"__array_function__": _array_function, "__getattr__": attribute, "__slots__": ()}
    return type("DataArray", (base,), members)


def _taking_functions(x: Any) -> Any:
    if type(x) is sys.modules["xarray"].DataArray and isinstance(x.data, Tensor):
        x.__class__ = _holder_type()
    return x


class _Adapter:
    def recognises(self, kind: type) -> bool:
        return labels.derives_from(kind, "xarray", "DataArray", "Variable")

    def strip(self, x: Any) -> Any:
        return x.data

    def label(self, values: Any, model: Any) -> Any:
        return _taking_functions(model.copy(deep=False, data=values))

    def combine(self, fn: Callable[..., Any], name: str, operands: Sequence[Any]) -> Any:
        if name in ("matmul", "divmod", "modf", "frexp"):  # xarray has no meaning for these
            return fn(*[x.data if self.recognises(type(x)) else x for x in operands])
        xarray = sys.modules["xarray"]
        join = xarray.get_options()["arithmetic_join"]
        return _taking_functions(xarray.apply_ufunc(fn, *operands, join=join, dask="allowed"))


labels.ADAPTERS.append(_Adapter())
