"""Lets a Tensor meet SciPy's ufuncs and sparse matrices, and code for the array API.

SciPy is not imported here. A user who holds one of its objects has already imported its module, so
looking in `sys.modules` is enough.
"""

import importlib
import sys
from types import FrameType, ModuleType

import numpy as np

from autograd.core.frames import module_name, outwards
from autograd.core.overloading import implements_method
from autograd.core.tensor import Tensor
from autograd.core.types import Array, NDArray
from autograd.ops.linalg.matmul import matmul

_SCIPY_MODULES = ("scipy.", "array_api_compat.")  # Some distributions ship the second separately.
_UFUNC_WRAPPERS = "scipy.special._support_alternative_backends"
_DENSE = (Tensor, np.ndarray)


def load_ufunc_rules() -> None:
    """Register the ops for SciPy's ufuncs, in case an unknown ufunc is one of them."""
    if "scipy.special" in sys.modules:
        importlib.import_module("autograd.scipy.special")


def is_sparse(x: object) -> bool:
    """Whether `x` is a sparse array or matrix of SciPy or CuPy."""
    modules = map(sys.modules.get, ("scipy.sparse", "cupyx.scipy.sparse"))
    return any(module is not None and module.issparse(x) for module in modules)


@implements_method("matmul")
def _matmul(t: Tensor, x: object, y: object) -> Array:
    """`x @ y`, where `t` is one of them, and the other may be a sparse matrix."""
    other = y if x is t else x
    if isinstance(other, _DENSE) or not is_sparse(other):
        return t.traced_by.binary(matmul, x, y)
    return importlib.import_module("autograd.scipy.sparse").dot(x, y)


@implements_method("stand_in")
def _stand_in(t: Tensor, caller: FrameType) -> NDArray | None:
    """The array that `np.asarray(t)` gives to a `caller` that is computing `@`, or else None."""
    for frame in outwards(caller):
        if not module_name(frame).startswith("scipy.sparse._"):
            break
        if frame.f_code.co_name == "__matmul__":
            # SciPy hands the product to `t.__rmatmul__` only if it gets a 0-d object array.
            return np.empty((), object)
    return None


def is_compat_lookup(frame: FrameType) -> bool:
    return frame.f_code.co_name == "array_namespace" and "array_api_compat" in module_name(frame)


def plain_namespace(lookup: FrameType) -> ModuleType:
    """The namespace that this call of `array_namespace` would find for a NumPy array."""
    options = {name: lookup.f_locals.get(name) for name in ("api_version", "use_compat")}
    return lookup.f_globals["array_namespace"](np.empty(0), **options)


@implements_method("namespace")
def _array_namespace(caller: FrameType) -> ModuleType:
    """The array API's namespace for a Tensor: `autograd.numpy`, except for SciPy's ufuncs.

    With SCIPY_ARRAY_API=1, a wrapper around each of those asks for its arguments' namespace. It
    refuses a mix of namespaces, and converts arrays of an unknown one. Given NumPy's, it calls the
    ufunc, which then hands the call to the Tensor.

    `array_api_compat`, of which packages ship their own copies, refuses a mix too. So beside a
    plain array, a Tensor has that array's namespace.
    """
    if is_compat_lookup(caller):
        if any(isinstance(x, np.ndarray | np.generic) for x in caller.f_locals.get("xs", ())):
            return plain_namespace(caller)
    for frame in outwards(caller):
        if not module_name(frame).startswith(_SCIPY_MODULES):
            break
        if module_name(frame) == _UFUNC_WRAPPERS:
            return frame.f_globals["array_namespace"](np.empty(0))  # SciPy has its own for NumPy.
    return sys.modules["autograd.numpy"]
