"""Makes ops callable: a call goes to the innermost trace among its operands."""

import re
from collections.abc import Callable, Sequence
from typing import Any, Unpack

import numpy as np

from autograd.core import devices, labels
from autograd.core.op import Op, Record
from autograd.core.operands import PYTHON_SCALARS, as_operand
from autograd.core.origins import REMARK
from autograd.core.sizes import TABLES, Size, first_size
from autograd.core.tensor import (
    ACTIVE,
    UNTRACKED,
    Tensor,
    Trace,
    as_constant,
    current,
    origins_of,
    report_remark,
)
from autograd.core.types import Array, OpArgument, Outputs
from autograd.kernels import backend

STATIC = frozenset({tuple, bool, int, str, type(None)})  # The usual types of static arguments.
_NO_TENSOR = STATIC | {np.ndarray, np.float64, float}
_NOT_IN_CUPY = re.compile(r"(?:operand type.s. all returned|no implementation found) .*?'([\w.]+)'")


OPS: dict[str, Op] = {}  # Every op that has been defined, by name.
_ndarray = np.ndarray


def define_op(name: str, forward: Callable[..., object], **record: Unpack[Record]) -> Op:
    """A new op, which `forward` computes on plain arrays. `Record` describes the other fields."""
    if name in OPS:
        raise ValueError(f"there already is an op called {name}")
    op = OPS[name] = _CallableOp(name, forward, **record)
    return op


class _CallableOp(Op):
    def __call__(self, *args: OpArgument) -> Array:
        x = args[0]
        if type(x) is Tensor:
            for other in args[1:]:
                if type(other) not in STATIC:
                    break
            else:
                return x.traced_by.unary(self, *args)
        elif type(x) is _ndarray and len(args) == 2 and type(args[1]) is _ndarray:
            return self.forward(x, args[1])  # Most ops inside a rule are like this.
        return apply(self, args)

    def dispatch(self, *args: OpArgument) -> Array:
        return apply(self, args)

    def outputs(self, *args: OpArgument) -> tuple[Array, ...]:
        return apply(self, args)

    def on_operands(self, *args: object) -> Array:
        if (adapter := labels.adapter_among(args)) is not None:
            return adapter.combine(self.on_operands, self.name, args)
        operands: list[OpArgument] = [as_operand(x) for x in args]
        if type(args[0]) is complex and getattr(operands[-1], "dtype", None) == np.float64:
            # A float64 is a Python float too, so `complex.__mul__` would not leave it to NumPy.
            operands[0] = np.complex128(args[0])
        return apply(self, operands)


def apply(op: Op, args: Sequence[OpArgument]) -> Any:
    """`op(*args)`, which is one array or a tuple of them. Usually all Tensors share one trace."""
    if TABLES and (size := first_size(list(args))) is not None:
        if op.elementwise or op.overwrites:  # There, a Size by itself is an operand.
            args = [as_operand(x) if type(x) is Size else x for x in args]
        if not any(isinstance(x, Tensor) and current(x).traced_by is not UNTRACKED for x in args):
            return size.table.applied(op, [_plain(x) for x in args])
    if backend.gpu_in_use() and (gpu := devices.gpu_among(args)) is not None:
        return _apply_on_gpu(op, args, gpu)
    trace: Trace | None = None
    for x in args:
        if type(x) not in _NO_TENSOR and isinstance(x, Tensor):  # A failing isinstance is slow.
            if (
                (x.aliasing is not None and not x.aliasing.is_current())
                or x.traced_by.closed
                or (trace is not None and x.traced_by is not trace)
            ):
                return _apply_mixed(op, args)
            trace = x.traced_by
    return op.forward(*args) if trace is None else trace.process(op, args)


def _plain(x: OpArgument) -> OpArgument:
    return as_constant(current(x), ACTIVE.get()) if isinstance(x, Tensor) else x


def _apply_on_gpu(op: Op, args: Sequence[OpArgument], gpu: str) -> Outputs:
    if not op.opaque:  # A callback's body may use several devices.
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


def _apply_mixed(op: Op, given: Sequence[OpArgument]) -> Outputs:
    """The general case of `apply`, which handles Parameters, stale views and weak Tensors too.

    The op goes to the innermost trace among the operands. Other traces' Tensors are its constants.
    """
    weak = op.elementwise and any(isinstance(x, Tensor) and x.is_weak for x in given)
    stays_weak = weak and op.arithmetic and all(map(is_weak, given))
    if weak and not stays_weak:
        given = _promote(given)
    args = [current(x) if isinstance(x, Tensor) else x for x in given]
    trace: Trace = UNTRACKED
    for x in args:
        if isinstance(x, Tensor) and x.traced_by.level > trace.level:
            trace = x.traced_by
    remarked = []
    for k, x in enumerate(args):
        if isinstance(x, Tensor) and x.traced_by is not trace:
            if REMARK in origins_of(x) and op.differentiable(k):
                remarked.append(origins_of(x))
            args[k] = as_constant(x, trace)
    out = trace.process(op, args)
    for origins in remarked:
        report_remark(origins, out)
    if stays_weak and isinstance(out, Tensor):
        out.is_weak = True
    return out


def is_weak(x: object) -> bool:
    """Whether `x` is or stands for a Python number, which takes other operands' dtype."""
    return x.is_weak if isinstance(x, Tensor) else type(x) in PYTHON_SCALARS


def _fits(x: Tensor, dtype: np.dtype[Any]) -> bool:
    """Whether the integer `x` is in the range of `dtype`. Under `jit`, that becomes a branch."""
    return bool(np.equal(x.astype(dtype).astype(x.dtype), x) & (dtype.kind == "i" or x >= 0))


def _promote(args: Sequence[OpArgument]) -> Sequence[OpArgument]:
    """Give each Tensor that stands for a Python number the dtype that NumPy would give it."""
    strong = [x.dtype for x in args if not is_weak(x)]
    promoted = list(args)
    for k, x in enumerate(args):
        if strong and isinstance(x, Tensor) and x.is_weak:
            dtype = np.result_type(*strong, x.dtype.type(0).item())
            if dtype != x.dtype:
                # NumPy refuses an int that does not fit, or compares it exactly. A cast would wrap.
                is_narrowed = bool(TABLES) and dtype.kind in "iu"
                promoted[k] = int(x) if is_narrowed and not _fits(x, dtype) else x.astype(dtype)
    return promoted
