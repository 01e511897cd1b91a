"""The bodies of those of the Tensor's operators that are more than one op."""

from typing import Any

import numpy as np

from autograd.core import labels
from autograd.core.dispatch import is_weak
from autograd.core.op import Op
from autograd.core.operands import as_array
from autograd.core.overloading import FUNCTIONS, implements_method
from autograd.core.tensor import Tensor, decided
from autograd.core.types import Array
from autograd.engine.mutation import views
from autograd.ops.elementwise import logic
from autograd.overloads.array import creation as _creation
from autograd.overloads.array import indexing as _indexing
from autograd.overloads.protocols import array_function, deliver

implements_method("getitem")(_indexing.get)
implements_method("setitem")(_indexing.put)


@implements_method("update")
def _update(t: Tensor, result: Array) -> Array:
    """The end of `t += x`, given `t + x`."""
    if views.is_scalar(t):
        return result
    if type(result) is Tensor:
        return deliver(result, t)
    return labels.labelled_like(deliver(as_array(result), t), result)


@implements_method("equality")
def _equality(t: Tensor, other: object, op: Op) -> Array:
    if other is None or isinstance(other, str | bytes | dict) or type(other) is object:
        return np.full(t.shape, op is logic.not_equal)[()]
    return op.on_operands(t, other)


@implements_method("round")
def _round(t: Tensor, ndigits: int | None) -> Any:
    if ndigits is None:
        return round(decided(t))
    out: Any = np.round(t, ndigits)
    if t.is_weak:
        out.is_weak = True
    return out


@implements_method("divmod")
def _divmod(x: Any, y: Any) -> Any:
    return (x // y, x % y) if is_weak(x) and is_weak(y) else np.divmod(x, y)


@implements_method("function")
def _function(t: Tensor, function: Any, args: Any, kwargs: Any) -> Any:
    if function not in FUNCTIONS and function in _creation.CREATORS:
        # NumPy found `t` as `like=`, and has taken that out of `kwargs`.
        return _creation.created_like(t, function, args, kwargs)
    return array_function(function, args, kwargs)
