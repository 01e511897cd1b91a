"""`__array_function__`, the fallback for a function with no overload, and the `out` argument.

NumPy's other protocol, `__array_ufunc__`, is in `elementwise.ufunc_calls`.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from autograd.core import trees
from autograd.core.callback import Callback, Packed, call, call_constant
from autograd.core.devices import beside_operands
from autograd.core.habits import point_out_keywords
from autograd.core.operands import as_array
from autograd.core.overloading import FUNCTIONS, Implementation
from autograd.core.sizes import broadcast_shapes
from autograd.core.tensor import Tensor
from autograd.core.types import Array, NDArray, Tree
from autograd.engine.mutation import views
from autograd.kernels import backend
from autograd.ops.shape import cast
from autograd.overloads.arguments import Casting

# Functions that need no overload, because their results have no derivative.
CONSTANT: set[object] = set()


class _NumPyCall(Callback):
    """One call of a NumPy function on plain values, which a trace sees as a single op."""

    pure = True

    def __init__(
        self, function: Implementation, args: Sequence[object], kwargs: Mapping[str, object]
    ) -> None:
        self.name, self.function, self.inputs = name_of(function), function, Packed((args, kwargs))

    def run(self, *arrays: NDArray) -> tuple[NDArray, ...]:
        # The arrays are read-only, so that a function that writes to its argument raises.
        args, kwargs = self.inputs.fill([backend.read_only(x) for x in arrays])
        result = self.function(*args, **kwargs)
        self.outputs = Packed(trees.replace(_as_scalar, result))
        return tuple(y if backend.is_writable(y) else backend.copy(y) for y in self.outputs.take())


def _as_scalar(y: object) -> object:
    """A Python number as a NumPy scalar, which an op can return. Anything else is unchanged."""
    return np.array(y)[()] if type(y) in (bool, int, float, complex) else y


def name_of(function: Callable[..., object]) -> str:
    """The dotted name of a function or of a ufunc's method, for messages."""
    owner = getattr(function, "__self__", None)
    if isinstance(owner, np.ufunc):
        return f"{name_of(owner)}.{function.__name__}"
    module = getattr(function, "__module__", None)
    return f"{module}.{function.__name__}" if module else str(function.__name__)


def run_plain(
    function: Implementation, args: Sequence[object], kwargs: Mapping[str, object], constant: bool
) -> Tree:
    """Run `function` itself on the plain values of its arguments, as one op.

    If it is `constant`, its results have no derivative. Otherwise, a gradient that reaches them is
    an error.
    """
    kwargs = dict(kwargs)
    out = kwargs.pop("out", None)
    callback = _NumPyCall(function, args, kwargs)
    results = (call_constant if constant else call).outputs(callback, *callback.inputs.take())
    return deliver(callback.outputs.fill(results), out)


def deliver(
    result: Any, out: object, casting: Casting = "same_kind", where: ArrayLike = True
) -> Any:
    """Return `result`, or write it to `out` and return `out`. Both may be tuples of arrays."""
    if out is None:
        return result
    if isinstance(out, tuple):
        results = result if isinstance(result, tuple) else (result,)
        done = [deliver(y, o, casting, where) for y, o in zip(results, out, strict=True)]
        return tuple(done) if isinstance(result, tuple) else done[0]
    if not isinstance(out, Tensor) and not backend.is_array(out):
        raise TypeError("return arrays must be of ArrayType")
    if not np.can_cast(result.dtype, out.dtype, casting):
        raise TypeError(f"cannot cast the result from {result.dtype} to {out.dtype} by {casting!r}")
    if result.shape != out.shape and broadcast_shapes(result.shape, out.shape) != out.shape:
        raise ValueError(f"a result of shape {result.shape} does not fit an output of {out.shape}")
    if where is True:
        views.assign(out, result)
        return out
    mask = as_mask(where)
    if broadcast_shapes(mask.shape, out.shape) != out.shape:
        raise ValueError(f"where= does not broadcast to an output of shape {out.shape}")
    views.assign_where(out, mask, result)
    return out


def as_mask(where: ArrayLike) -> Array:
    """A `where=` argument as a boolean array."""
    mask = as_array(where)
    if not hasattr(where, "dtype"):  # NumPy converts a list or a number to booleans.
        return cast(mask, bool)
    if mask.dtype != bool:
        raise TypeError(f"where= must be boolean, not {mask.dtype}")
    return mask


def array_function(
    function: Implementation, args: Sequence[object], kwargs: dict[str, object]
) -> Tree:
    """Call the overload of `function`, or else `function` itself on plain values.

    `engine.nans.sites` finds this frame by its name, and reads `function` from it.
    """
    implementation = FUNCTIONS.get(function)
    try:
        if implementation is None:
            return run_plain(function, args, kwargs, function in CONSTANT)
        if backend.gpu_in_use():
            return beside_operands(implementation, args, kwargs)
        return implementation(*args, **kwargs)
    except TypeError as error:
        point_out_keywords(error, kwargs)
        raise
