"""Lets a Tensor meet CuPy's own functions, without importing CuPy.

Its ufuncs and `where` ask their operands, and many other functions only call a method.
"""

import inspect
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

import numpy as np

from autograd.core import trees
from autograd.core.errors import ConversionError
from autograd.core.overloading import implements_method
from autograd.core.tensor import Tensor, to_plain
from autograd.kernels import backend
from autograd.overloads.protocols import array_function

_INTERFACE = "__cuda_array_interface__"
_SPECIAL = "cupyx.scipy.special"


def _counterpart(kernel: Any) -> Any:
    """The ufunc of NumPy or SciPy that does what CuPy's `kernel` does."""
    if kernel.name == "cupy_where":
        return np.where
    for theirs, ours in (("cupy", "numpy"), (_SPECIAL, "scipy.special")):
        for name, found in vars(sys.modules.get(theirs, sys)).items():
            if found is kernel and hasattr(sys.modules.get(ours), name):
                function = getattr(sys.modules[ours], name)
                # With SCIPY_ARRAY_API=1, SciPy wraps its ufuncs in Python functions.
                return inspect.unwrap(function) if theirs == _SPECIAL else function
    raise TypeError(
        f"CuPy's kernel {kernel.name} cannot take a Tensor: call the NumPy function of that name, "
        "which runs on the GPU too, or give the kernel a rule with autograd.primitive"
    )


@implements_method("cupy_kernel")
def _elementwise_kernel(self: Tensor, kernel: Any, *args: Any, **kwargs: Any) -> Any:
    function = _counterpart(kernel)
    if not isinstance(function, np.ufunc):
        return array_function(function, args, kwargs)
    operands, out = args[: function.nin], args[function.nin :] or (kwargs.pop("out", None),)
    if out[0] is not None:
        kwargs["out"] = out
    return Tensor.__array_ufunc__(self, function, "__call__", *operands, **kwargs)


@implements_method("cuda_interface")
def _interface(self: Tensor, caller: FrameType) -> Any:
    """Offered only to Python code that asks for it by name, and to `cupy.asarray` and its kin.

    CuPy looks for it in `array @ t` too. If it were there, CuPy would keep the product to itself
    and then fail, where it otherwise hands the product to `t`.
    """
    asked = _INTERFACE in caller.f_code.co_names or _INTERFACE in caller.f_code.co_consts
    if not asked and not caller.f_globals.get("__name__", "").startswith("cupy._creation"):
        raise AttributeError(f"a Tensor's {_INTERFACE} is that of its .data")
    if self.device == "cpu":
        raise AttributeError(f"a Tensor on the CPU has no {_INTERFACE}: move it with .to('cuda')")
    try:
        return getattr(to_plain(self, _INTERFACE), _INTERFACE)
    except ConversionError as error:
        raise _Refused(*error.args) from None


class _Refused(ConversionError, AttributeError):
    """So that `hasattr` says no, and whoever asks goes on to a conversion that explains."""


def by_tensors(call: Callable[[Any, Any], Any], args: Any, kwargs: Any, error: TypeError) -> Any:
    """A call on plain CuPy arrays that CuPy has refused, as it lacks the function or a keyword."""
    pairs: list[tuple[Any, Tensor]] = []

    def wrapped(x: Any) -> Any:
        if not backend.on_device(x):
            return x
        pairs.append((x, Tensor(x)))
        return pairs[-1][1]

    given = trees.map_leaves(wrapped, (args, kwargs))
    if not pairs:
        raise error
    found = call(*given)
    for x, t in pairs:
        if t.write_count:  # it was written to
            with backend.at(x):
                x[...] = t.data
    originals = {id(t): x for x, t in pairs}
    return trees.map_leaves(
        lambda y: originals.get(id(y), y.data) if isinstance(y, Tensor) else y, found
    )
