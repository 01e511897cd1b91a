"""The bodies of the Tensor's operators that take more than one op."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from autograd.core import labels
from autograd.core.dispatch import is_weak
from autograd.core.op import Op
from autograd.core.operands import as_array
from autograd.core.overloading import FUNCTIONS, Implementation, implements_method
from autograd.core.tensor import Tensor, current, decided, layers
from autograd.core.types import Array, Tree
from autograd.engine.mutation import views
from autograd.ops.elementwise import logic
from autograd.ops.shape import stop_gradient
from autograd.overloads.array import creation, indexing
from autograd.overloads.protocols import array_function, deliver

implements_method("getitem")(indexing.get)
implements_method("setitem")(indexing.put)


@implements_method("update")
def _update(t: Tensor, result: Array) -> Array:
    """Finish an in-place operator such as `t += x`, given the `result` of `t + x`."""
    if views.is_scalar(t):
        return result
    if type(result) is Tensor:
        return deliver(result, t)
    return labels.labelled_like(deliver(as_array(result), t), result)


@implements_method("equality")
def _equality(t: Tensor, other: object, op: Op) -> Array:
    """`t == other` or `t != other`. An object that is not numeric equals no element."""
    if other is None or isinstance(other, str | bytes | dict) or type(other) is object:
        return np.full(t.shape, op is logic.not_equal)[()]
    return op.on_operands(t, other)


@implements_method("decided_whole")
def _decided_whole(t: Tensor, rounding: np.ufunc) -> Any:
    """The value of `t`, for Python to round. It is rounded first if `jit` is to guard it."""
    if t.dtype.kind == "f" and any(each.traced_by.inspects for each in layers(current(t))):
        return decided(rounding(stop_gradient(t)))
    return decided(t)


@implements_method("round")
def _round(t: Tensor, ndigits: int | None) -> int | Tensor:
    if ndigits is None:
        return round(_decided_whole(t, np.rint))  # NumPy checks that it is a scalar.
    out: Any = np.round(t, ndigits)
    if t.is_weak:
        out.is_weak = True
    return out


@implements_method("divmod")
def _divmod(x: Array, y: Array) -> tuple[Array, Array]:
    return (x // y, x % y) if is_weak(x) and is_weak(y) else np.divmod(x, y)


@implements_method("function")
def _function(
    t: Tensor, function: Implementation, args: Sequence[object], kwargs: dict[str, object]
) -> Tree:
    """The body of `__array_function__`, and of the methods that are NumPy functions."""
    if function not in FUNCTIONS and function in creation.CREATORS:
        # `t` was the `like=` argument, which NumPy has removed from `kwargs`.
        return creation.created_like(t, function, args, kwargs)
    return array_function(function, args, kwargs)
