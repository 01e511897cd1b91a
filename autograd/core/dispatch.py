"""Sends an op to the innermost trace among its operands."""

from __future__ import annotations

import re
from collections.abc import Sequence
from sys import modules
from typing import TYPE_CHECKING, Any

import numpy as np

from autograd.core import devices
from autograd.core.tensor import UNTRACKED, WEAK, Tensor, as_constant, current
from autograd.core.trace import REMARK, report_remark
from autograd.kernels import backend

if TYPE_CHECKING:
    from autograd.core.op import Op
    from autograd.core.trace import Trace

PYTHON_SCALARS = frozenset({bool, int, float, complex})
STATIC = frozenset({tuple, bool, int, str, type(None)})  # the usual types that are no array
_NO_TENSOR = STATIC | {np.ndarray, np.float64, float}
_NOT_IN_CUPY = re.compile(r"(?:operand type.s. all returned|no implementation found) .*?'([\w.]+)'")
PYTHON_OPERATORS = frozenset(
    "add subtract multiply divide power negative positive absolute floor_divide remainder".split()
)


def apply(op: Op, args: Sequence[Any]) -> Any:
    if "cupy" in modules and (gpu := devices.gpu_among(args)) is not None:
        return _apply_on_gpu(op, args, gpu)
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


def _apply_on_gpu(op: Op, args: Sequence[Any], gpu: str) -> Any:
    if not op.opaque:  # a callback's body may use several devices
        args = devices.gathered(op, _promote(args) if op.elementwise else args, gpu)
    try:
        with backend.using(gpu):
            if any(isinstance(x, Tensor) for x in args):
                return _apply_mixed(op, args)
            return op.forward(*args)
    except TypeError as error:
        if (lacking := _NOT_IN_CUPY.match(str(error))) is None:
            raise
    raise NotImplementedError(
        f"CuPy has no {lacking[1]}, which {op.label(args)} needs: compute that on the host, "
        f"between .to('cpu') and .to({gpu!r})"
    )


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
    remarked = []
    for k, x in enumerate(args):
        if isinstance(x, Tensor) and x._trace is not trace:
            if x._trace is UNTRACKED and REMARK in x._meta and op.differentiable(k):
                remarked.append(x._meta)
            args[k] = as_constant(x, trace)
    out = trace.process(op, args)
    for origins in remarked:
        report_remark(origins, out)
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
