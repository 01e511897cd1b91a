"""Sends an op to the innermost trace among its operands."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from autograd.core.tensor import UNTRACKED, WEAK, Tensor, as_constant, current

if TYPE_CHECKING:
    from autograd.core.op import Op
    from autograd.core.trace import Trace

PYTHON_SCALARS = frozenset({bool, int, float, complex})
STATIC = frozenset({tuple, bool, int, str, type(None)})  # the usual types that are no array
_NO_TENSOR = STATIC | {np.ndarray, np.float64, float}
PYTHON_OPERATORS = frozenset(
    "add subtract multiply divide power negative positive absolute floor_divide remainder".split()
)


def apply(op: Op, args: Sequence[Any]) -> Any:
    trace: Trace | None = None
    for x in args:
        if type(x) not in _NO_TENSOR and isinstance(x, Tensor):  # a failing isinstance is slow
            if (
                (x._alias is not None and not x._alias.is_current())
                or x._trace.closed
                or (trace is not None and x._trace is not trace)
            ):
                return _apply_mixed(op, args)
            trace = x._trace
    return op.forward(*args) if trace is None else trace.process(op, args)


def _apply_mixed(op: Op, given: Sequence[Any]) -> Any:
    """The general case: several traces, Parameters, views that are behind, Python floats."""
    weak = op.elementwise and any(isinstance(x, Tensor) and x._alias is WEAK for x in given)
    stays_weak = weak and op.name in PYTHON_OPERATORS and all(map(is_weak, given))
    if weak and not stays_weak:
        given = _promote(given)
    args = [current(x) if isinstance(x, Tensor) else x for x in given]
    trace: Trace = UNTRACKED
    for x in args:
        if isinstance(x, Tensor) and x._trace.level > trace.level:
            trace = x._trace
    for k, x in enumerate(args):
        if isinstance(x, Tensor) and x._trace is not trace:
            args[k] = as_constant(x, trace)
    out = trace.process(op, args)
    if stays_weak and isinstance(out, Tensor):
        out._alias = WEAK
    return out


def is_weak(x: Any) -> bool:
    return x._alias is WEAK if isinstance(x, Tensor) else type(x) in PYTHON_SCALARS


def _promote(args: Sequence[Any]) -> Sequence[Any]:
    """Give each Tensor that stands for a Python number the dtype that NumPy would give it."""
    strong = [x.dtype for x in args if not is_weak(x)]
    promoted = list(args)
    for k, x in enumerate(args):
        if strong and isinstance(x, Tensor) and x._alias is WEAK:
            dtype = np.result_type(*strong, 0j if x.dtype.kind == "c" else 0.0)
            if dtype != x.dtype:
                promoted[k] = x.astype(dtype)
    return promoted
