"""Lets a Tensor meet CuPy's own functions, without importing CuPy.

CuPy's ufuncs and its `where` hand the call to an operand that has a hook for that, which this
module implements. Many of its other functions only call a method of their argument.
"""

import inspect
import sys
from collections.abc import Callable, Sequence
from types import FrameType
from typing import Any, Protocol, TypeAlias

import numpy as np

from autograd.core import trees
from autograd.core.errors import ConversionError, forgive
from autograd.core.overloading import implements_method
from autograd.core.tensor import Tensor, to_plain
from autograd.core.types import NDArray, Outputs, Tree
from autograd.kernels import backend
from autograd.overloads.protocols import array_function

_INTERFACE = "__cuda_array_interface__"
_SPECIAL = "cupyx.scipy.special"

# A function that takes the positional arguments of a call as a tuple, and the others as a dict.
PackedCall: TypeAlias = Callable[[Sequence[object], dict[str, Any]], Tree]


class _Kernel(Protocol):
    """One of CuPy's ufuncs or elementwise kernels."""

    name: str


def _counterpart(kernel: _Kernel) -> Callable[..., object]:
    """The function of NumPy or SciPy that has the same name as CuPy's `kernel`."""
    if kernel.name == "cupy_where":
        return np.where
    for gpu_module, cpu_module in (("cupy", "numpy"), (_SPECIAL, "scipy.special")):
        for name, found in vars(sys.modules.get(gpu_module, sys)).items():
            if found is kernel and hasattr(sys.modules.get(cpu_module), name):
                function = getattr(sys.modules[cpu_module], name)
                # With SCIPY_ARRAY_API=1, SciPy wraps its ufuncs in Python functions.
                return inspect.unwrap(function) if gpu_module == _SPECIAL else function
    raise TypeError(
        f"CuPy's kernel {kernel.name} cannot take a Tensor: call the NumPy function of that name, "
        "which runs on the GPU too, or give the kernel a rule with autograd.primitive"
    )


@implements_method("cupy_kernel")
def _elementwise_kernel(self: Tensor, kernel: _Kernel, *args: object, **kwargs: object) -> Outputs:
    """Run NumPy's counterpart of `kernel`. As in CuPy, the outputs may follow the operands."""
    function = _counterpart(kernel)
    if not isinstance(function, np.ufunc):
        return array_function(function, args, kwargs)
    operands, out = args[: function.nin], args[function.nin :] or (kwargs.pop("out", None),)
    if out[0] is not None:
        kwargs["out"] = out
    return Tensor.__array_ufunc__(self, function, "__call__", *operands, **kwargs)


@implements_method("cuda_interface")
def _interface(self: Tensor, caller: FrameType) -> dict[str, object]:
    """A Tensor's `__cuda_array_interface__`, through which other libraries read GPU memory.

    It is offered only to Python code that asks for it by name, and to CuPy's functions that create
    arrays, such as `asarray`. CuPy looks for it in `array @ t` too. If it were there, CuPy would
    try to compute that product itself and fail. Without it, CuPy hands the product to `t`.
    """
    asked = _INTERFACE in caller.f_code.co_names or _INTERFACE in caller.f_code.co_consts
    if not asked and not caller.f_globals.get("__name__", "").startswith("cupy._creation"):
        raise AttributeError(f"a Tensor's {_INTERFACE} is that of its .data")
    if self.device == "cpu":
        raise AttributeError(f"a Tensor on the CPU has no {_INTERFACE}: move it with .to('cuda')")
    try:
        return getattr(to_plain(self, _INTERFACE), _INTERFACE)
    except ConversionError as error:
        forgive(error)
        raise _Refused(*error.args) from None


class _Refused(ConversionError, AttributeError):
    """It makes `hasattr` false. The caller then tries a conversion, whose error says why."""


def retry_on_tensors(
    call: PackedCall, args: Sequence[object], kwargs: dict[str, object], error: TypeError
) -> Tree:
    """Repeat a call that raised `error`, with each plain CuPy array wrapped in a Tensor.

    CuPy lacks some of NumPy's functions and keywords, which the overloads provide. The result has
    plain arrays again. If no argument is a CuPy array, `error` is raised as it is.
    """
    pairs: list[tuple[NDArray, Tensor]] = []

    def wrapped(x: Tree) -> Tree:
        if not backend.on_device(x):
            return x
        pairs.append((x, Tensor(x)))
        return pairs[-1][1]

    given = trees.map_leaves(wrapped, (args, kwargs))
    if not pairs:
        raise error
    result = call(*given)
    for x, t in pairs:
        if t.write_count:  # A write to the Tensor, as through `out`, must reach the array.
            with backend.at(x):
                x[...] = t.data
    originals = {id(t): x for x, t in pairs}
    return trees.map_leaves(
        lambda y: originals.get(id(y), y.data) if isinstance(y, Tensor) else y, result
    )
