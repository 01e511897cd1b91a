"""The base classes whose fields the compiled core reads. Where there is one, it supplies them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from autograd._compiled import CORE, Mode
from autograd.kernels import backend

NDArray: TypeAlias = backend.NDArray


def binary(trace: object, op: Any, x: object, y: object, /) -> NDArray:
    """Apply an operator or a ufunc to what the user gave it. `jit` looks for this frame."""
    return op.on_operands(x, y)


if TYPE_CHECKING or CORE is None:

    class TensorFields:
        __slots__ = ("aliasing", "primal", "trace_note", "traced_by")
        primal: NDArray
        trace_note: object
        traced_by: Any

        def become(self, other: TensorFields) -> None:
            """Take the present value of `other`. This is how a write or a view changes a Tensor."""
            self.primal, self.traced_by = other.primal, other.traced_by
            self.trace_note = other.trace_note

    class TraceFields:
        """Its methods are the ways into a trace that the core makes quicker, as `mode` says."""

        mode = Mode.REFERENCE
        is_nested = False  # Whether it takes a derivative, of which another is being taken.

        def unary(self, op: Any, x: NDArray, /, *statics: Any) -> NDArray:
            """Apply an op whose only array is this trace's Tensor `x`."""
            return op.dispatch(x, *statics)

        binary = binary

        def process_quickly(self: Any, op: Any, args: Sequence[Any], /) -> Any:
            return self.process_smooth(op, args)

    class StorageFields:
        __slots__ = ("lock", "sole", "version")

    class TypeFields:
        __slots__ = ("dtype", "shape")

    class PartialFields:
        __slots__ = ("live", "owned", "value")

    class ShadowFields:
        pass

else:
    TensorFields, TraceFields = CORE.TensorFields, CORE.TraceFields
    StorageFields, ShadowFields = CORE.StorageFields, CORE.ShadowFields
    TypeFields, PartialFields = CORE.TypeFields, CORE.PartialFields
