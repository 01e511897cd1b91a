"""`vmap`'s trace: a Tensor's primal has a leading axis that the Tensor hides."""

from collections.abc import Callable, Sequence
from typing import NoReturn

import numpy as np

from autograd._compiled import Mode
from autograd.core.errors import ConversionError
from autograd.core.frames import module_name, user_frame
from autograd.core.hooks import Hook, HookHandle
from autograd.core.naming import name_of
from autograd.core.op import Op
from autograd.core.tensor import NotingTrace, Tensor, as_constant, current, decided, wrap
from autograd.core.types import Array, ArrayType, OpArgument, Outputs
from autograd.engine.returned import checked
from autograd.ops.elementwise.tilts import any_in_batch
from autograd.ops.families import zeros
from autograd.ops.shape import broadcast_to


class Batch(NotingTrace[None]):
    """Applies each op to `size` examples at once. Its Tensors need no note."""

    batched = reshapes = True

    def __init__(self, size: int, source: Callable[[], str] | None = None) -> None:
        super().__init__()
        self.size, self.mode = size, Mode.BATCH
        self.source = source  # It names the mapped arguments, for messages.

    def shape_of(self, t: Tensor) -> tuple[int, ...]:
        return t.primal.shape[1:]

    def hide(self, x: Array) -> Tensor:
        """The batch `x` as one example: a Tensor without the first axis."""
        return wrap(x, self, None)

    def reveal(self, x: Array) -> Array:
        """`x` with its batch axis first. A value that is not batched is repeated."""
        if isinstance(x, Tensor):
            x = current(x)
            if x.traced_by is self:
                return x.primal
            x = as_constant(x, self)
        return broadcast_to(x, (self.size, *x.shape))

    def process(self, op: Op, args: Sequence[OpArgument]) -> Outputs:
        batched = [isinstance(x, Tensor) and x.traced_by is self for x in args]
        primals = [x.primal if flag else x for x, flag in zip(args, batched, strict=True)]
        if op is any_in_batch:
            return op(*primals)
        out: Outputs
        if op.opaque and (whole := primals[0].over_batch(batched[1:])) is not None:
            out = op(whole, *map(self.reveal, args[1:]))
        else:
            out = (op.batch or self._loop)(op, batched, *primals)
        return tuple(map(self.hide, out)) if isinstance(out, tuple) else self.hide(out)

    def _loop(self, op: Op, batched: Sequence[bool], *args: OpArgument) -> Outputs:
        """The batch rule of an op that has none. An empty batch runs one example of zeros."""

        def example(k: int) -> list[OpArgument]:
            return [
                x if not flag else x[k] if self.size else zeros(x.shape[1:], x.dtype, x)
                for x, flag in zip(args, batched, strict=True)
            ]

        def stack(parts: Sequence[Array]) -> Array:
            if any(part.shape != parts[0].shape for part in parts):
                shapes = {part.shape for part in parts}
                raise ValueError(
                    f"under vmap, {op.label(args)} gives shapes that differ between examples "
                    f"({' and '.join(map(str, sorted(shapes)[:2]))}): in place of a boolean "
                    "index, use np.where(mask, x, 0)"
                )
            return np.stack(parts)[: self.size]

        results = [op(*example(k)) for k in range(max(self.size, 1))]
        if isinstance(results[0], tuple):
            return tuple(map(stack, zip(*results, strict=True)))
        return stack(results)

    def _refusal(self, t: Tensor, action: str, remedy: str) -> ConversionError:
        where = "in a Jacobian or a batched hook"
        if self.source is not None:
            where = f"under vmap over {self.source()}"
        return self.refusal(
            f"cannot {action} {where}: this Tensor of shape {t.shape} stands for a whole batch, "
            f"of shape {t.primal.shape}. {remedy}"
        )

    def convert(self, t: Tensor, how: str) -> NoReturn:
        remedy = "Keep it a Tensor. To index or fill a plain array, wrap that in autograd.Tensor."
        raise self._refusal(t, f"convert a batched value for {how}", remedy)

    def decide(self, t: Tensor) -> Array:
        # SciPy checks its arguments with branches, which a user cannot rewrite. Those may go on if
        # all examples take the same side.
        if t.dtype == bool and self.size and module_name(user_frame()).startswith("scipy."):
            sides = decided(t.primal)
            if (sides == sides[0]).all():
                return sides[0]
        remedy = "Choose with np.where, or give that argument in_axes=None."
        raise self._refusal(t, "branch on, count with or slice by a batched value", remedy)

    def outlive(self, t: Tensor) -> NoReturn:
        raise ValueError(
            "this Tensor escaped from a vmap call that has ended: return it from the function"
        )

    def register_hook(self, t: Tensor, hook: Hook) -> HookHandle:
        if not isinstance(t.primal, Tensor):
            return HookHandle({}, hook)
        expected = ArrayType(t.shape, t.dtype)

        def per_example(g: Array) -> list[Array | None]:
            new = hook(g)
            return [None if new is None else checked(new, expected, f"the hook {name_of(hook)}")]

        return t.primal.register_hook(lambda g: over_examples(per_example, [g])[0])


def is_batched(x: object) -> bool:
    """Whether any layer of `x` hides a batch axis."""
    while isinstance(x, Tensor):
        if x.traced_by.batched:
            return True
        x = x.primal
    return False


def over_examples(
    fn: Callable[..., Sequence[Array | None]], arrays: Sequence[Array]
) -> list[Array | None]:
    """`fn` on each example of `arrays`, whose first axis is the batch. A None result stays None."""
    with Batch(arrays[0].shape[0]) as trace:
        return [None if y is None else trace.reveal(y) for y in fn(*map(trace.hide, arrays))]
