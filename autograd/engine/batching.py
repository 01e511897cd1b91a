"""`vmap`'s trace: a Tensor's value has a leading axis that the Tensor hides."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from autograd.core.errors import ConversionError
from autograd.core.hooks import Hook, HookHandle
from autograd.core.naming import name_of
from autograd.core.op import Op
from autograd.core.tensor import Tensor, Trace, as_constant, current, wrap
from autograd.core.types import Array, ArrayType
from autograd.engine.returned import checked
from autograd.ops.elementwise.tilts import any_in_batch
from autograd.ops.families import zeros
from autograd.ops.shape import broadcast_to


class Batch(Trace):
    batched = True

    def __init__(self, size: int, source: Callable[[], str] | None = None) -> None:
        super().__init__()
        self.size = size
        self.source = source  # names the arguments that are mapped, for messages

    def hide(self, x: Array) -> Tensor:
        return wrap(x, self, None)

    def reveal(self, x: Array) -> Array:
        """`x` with its batch axis first. One that does not vary is repeated."""
        if isinstance(x, Tensor):
            x = current(x)
            if x.traced_by is self:
                return x.primal
            x = as_constant(x, self)
        return broadcast_to(x, (self.size, *x.shape))

    def process(self, op: Op, args: Sequence[Any]) -> Any:
        batched = [isinstance(x, Tensor) and x.traced_by is self for x in args]
        values = [x.primal if flag else x for x, flag in zip(args, batched, strict=True)]
        if op is any_in_batch:
            return op(*values)
        if op.opaque and (whole := values[0].over_batch(batched[1:])) is not None:
            out = op(whole, *map(self.reveal, args[1:]))
        else:
            out = (op.batch or self._loop)(op, batched, *values)
        return tuple(map(self.hide, out)) if type(out) is tuple else self.hide(out)

    def _loop(self, op: Op, batched: Sequence[bool], *args: Any) -> Any:
        def example(k: int) -> list[Any]:
            return [
                x if not flag else x[k] if self.size else zeros(x.shape[1:], x.dtype, x)
                for x, flag in zip(args, batched, strict=True)
            ]

        def stack(parts: Sequence[Array]) -> Array:
            if len(shapes := {part.shape for part in parts}) > 1:
                raise ValueError(
                    f"under vmap, {op.label(args)} gives shapes that differ between examples "
                    f"({' and '.join(map(str, sorted(shapes)[:2]))}): in place of a boolean "
                    "index, use np.where(mask, x, 0)"
                )
            return np.stack(parts)[: self.size]

        results = [op(*example(k)) for k in range(max(self.size, 1))]
        if type(results[0]) is tuple:
            return tuple(map(stack, zip(*results, strict=True)))
        return stack(results)

    def _refuse(self, t: Tensor, what: str, remedy: str) -> ConversionError:
        where = "in a Jacobian or a batched hook"
        if self.source is not None:
            where = f"under vmap over {self.source()}"
        return ConversionError(
            f"cannot {what} {where}: this Tensor of shape {t.shape} stands for a whole batch, "
            f"of shape {t.primal.shape}. {remedy}"
        )

    def convert(self, t: Tensor, how: str) -> Any:
        remedy = "Keep it a Tensor. To index or fill a plain array, wrap that in autograd.Tensor."
        raise self._refuse(t, f"convert a batched value for {how}", remedy)

    def decide(self, t: Tensor) -> Any:
        remedy = "Choose with np.where, or give that argument in_axes=None."
        raise self._refuse(t, "branch on, count with or slice by a batched value", remedy)

    def outlive(self, t: Tensor) -> Any:
        raise ValueError(
            "this Tensor escaped from a vmap call that has ended: return it from the function"
        )

    def register_hook(self, t: Tensor, hook: Hook) -> HookHandle:
        if not isinstance(t.primal, Tensor):
            return HookHandle({}, hook)
        spec = ArrayType(t.shape, t.dtype)

        def per_example(g: Array) -> list[Array]:
            new = hook(g)
            return [None if new is None else checked(new, spec, f"the hook {name_of(hook)}")]

        return t.primal.register_hook(lambda g: over_examples(per_example, [g])[0])


def is_batched(x: Array) -> bool:
    """Whether any layer of `x` hides a batch axis."""
    while isinstance(x, Tensor):
        if x.traced_by.batched:
            return True
        x = x.primal
    return False


def over_examples(fn: Callable[..., Sequence[Array]], arrays: Sequence[Array]) -> list[Array]:
    """`fn` on each example of `arrays`, whose first axis is the batch. None stays None."""
    with Batch(arrays[0].shape[0]) as trace:
        return [None if y is None else trace.reveal(y) for y in fn(*map(trace.hide, arrays))]
