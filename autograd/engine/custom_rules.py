"""A callback whose backward rule is written in NumPy calls, so that the engine can trace it."""

from collections.abc import Sequence

from autograd.core.callback import Callback
from autograd.core.errors import forgive
from autograd.core.partial import Partial
from autograd.core.tensor import Tensor, current
from autograd.core.types import Array
from autograd.engine.forward.tangents import Forward
from autograd.ops.families import zeros
from autograd.ops.shape import clone


class CustomRule(Callback):
    """A callback that can tell which input elements its live output gradients depend on."""

    def reached(
        self,
        inputs: Sequence[Array],
        outputs: Sequence[Array],
        gradients: Sequence[Partial | None],
        wanted: Sequence[bool],
    ) -> Sequence[Array | None]:
        """Run the rule again in forward mode, which carries masks through elementwise calls.

        The tape asks for this only when there is a NaN or an infinity to remove.
        """
        assert self.backward is not None
        with Forward() as trace:
            douts = [
                clone(zeros(y.shape, y.dtype, y))
                if g is None
                else trace.wrap(clone(g.value), Partial(clone(g.value), g.live))
                for g, y in zip(gradients, outputs, strict=True)
            ]
            try:
                results = self.backward(inputs, outputs, douts, wanted)
            except Exception as error:  # It has worked on plain arrays, so it cannot take Tensors.
                forgive(error)
                return [None] * len(inputs)
            found = [current(d) if isinstance(d, Tensor) else None for d in results]
            tangents = [trace.note_of(d) if trace.owns(d) else None for d in found]
        return [t.live if isinstance(t, Partial) else None for t in tangents]
