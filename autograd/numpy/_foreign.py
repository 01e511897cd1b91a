"""Lets a Tensor meet SciPy's ufuncs and sparse matrices, and pandas's products, without imports.

Nobody can hold one of those before importing its module, so `sys.modules` tells enough.
"""

import importlib
import sys
from collections.abc import Callable
from types import FrameType, ModuleType
from typing import Any

import numpy as np

from autograd.core.tensor import Tensor
from autograd.numpy import _pandas_products

importlib.import_module("autograd.numpy._operators")  # attaches the operators that are extended


def load_rules_for(ufunc: np.ufunc) -> None:
    if "scipy.special" in sys.modules:
        importlib.import_module("autograd.scipy.special")


def is_sparse(x: Any) -> bool:
    modules = map(sys.modules.get, ("scipy.sparse", "cupyx.scipy.sparse"))
    return any(module is not None and module.issparse(x) for module in modules)


def _or_sparse(dense: Callable[[Tensor, Any], Any], order: int) -> Callable[[Tensor, Any], Any]:
    def product(self: Tensor, other: Any) -> Any:
        if isinstance(other, _DENSE) or not is_sparse(other):
            return dense(self, other)
        return importlib.import_module("autograd.scipy.sparse").dot(*(self, other)[::order])

    return product


def _array(self: Tensor, dtype: Any = None, copy: bool | None = None) -> Any:
    # `sparse @ t` ignores NumPy's protocols and converts `t`. SciPy hands the product to
    # `t.__rmatmul__` only if that conversion gives a 0-d object array.
    frame: Any = sys._getframe(1)
    if frame.f_code.co_name == "dot" and frame.f_globals["__name__"].startswith("pandas."):
        if (stand_in := _pandas_products.stand_in(frame, self)) is not None:
            return stand_in
    while frame is not None and frame.f_globals.get("__name__", "").startswith("scipy.sparse._"):
        if frame.f_code.co_name == "__matmul__":
            return np.empty((), object)
        frame = frame.f_back
    return _convert(self, dtype, copy)


def _array_namespace(self: Tensor, api_version: str | None = None) -> ModuleType:
    """The array API's namespace for a Tensor: `autograd.numpy`, except for SciPy's ufuncs.

    With SCIPY_ARRAY_API=1, a wrapper around each of those asks for its arguments' namespace. It
    refuses a mix of namespaces, and converts arrays of an unknown one. Given NumPy's, it calls the
    ufunc, which then hands the call to the Tensor.
    """
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and frame.f_globals.get("__name__", "").startswith(_SCIPY_MODULES):
        if frame.f_globals["__name__"] == _UFUNC_WRAPPERS:
            return frame.f_globals["array_namespace"](np.empty(0))  # SciPy has its own for NumPy.
        frame = frame.f_back
    return sys.modules["autograd.numpy"]


_SCIPY_MODULES = ("scipy.", "array_api_compat.")  # Some distributions ship the second separately.
_UFUNC_WRAPPERS = "scipy.special._support_alternative_backends"
_DENSE = (Tensor, np.ndarray)
_convert = Tensor.__array__
for _name, _member in {
    "__matmul__": _or_sparse(vars(Tensor)["__matmul__"], 1),
    "__rmatmul__": _or_sparse(vars(Tensor)["__rmatmul__"], -1),
    "__array__": _array,
    "__array_namespace__": _array_namespace,
}.items():
    setattr(Tensor, _name, _member)
