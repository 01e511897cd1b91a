"""One run of a function on a tape, which every reverse-mode transform starts from."""

import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from autograd.core import trees
from autograd.core.partial import Partial
from autograd.core.tensor import Tensor, current, doubt
from autograd.core.types import Array
from autograd.engine.differentiating import constant_output
from autograd.engine.reverse.backward import back_propagate
from autograd.engine.reverse.fast_paths import FastTape
from autograd.engine.reverse.nodes import GraphRoot
from autograd.kernels import backend
from autograd.transforms.results import flatten_output, like_source, released, split_aux
from autograd.transforms.selection import Inputs, Selection


class Recording:
    def __init__(
        self,
        fn: Callable[..., Any],
        selection: Selection,
        args: Sequence[Any],
        kwargs: dict[str, Any],
        has_aux: bool,
    ) -> None:
        self.tape = tape = FastTape()
        references = sys.getrefcount(tape)
        try:
            with tape:
                self._record(fn, selection, args, kwargs, has_aux)
            if tape.uses:
                needed = tape.ancestors(self.root.inputs)
                self.inputs.check_survivors(
                    tape, (*args, *kwargs.values()), lambda x: x is None or x.variable in needed
                )
            if sys.getrefcount(tape) > references:  # each survivor adds one
                tape.inputs = self.inputs.identities()
                if len(tape.inputs) > 1:
                    tape.mark_sources([source.meta for source in self.inputs.sources])
        except BaseException:
            tape.release()
            raise

    def _record(
        self,
        fn: Callable[..., Any],
        selection: Selection,
        args: Sequence[Any],
        kwargs: dict[str, Any],
        has_aux: bool,
    ) -> None:
        tape = self.tape
        self.inputs = Inputs(selection, args, tape, tape.leaf)
        given, self.inputs.args = self.inputs.args, []
        value, aux = split_aux(fn(*given, **kwargs), has_aux)
        leaves, self.structure = flatten_output(value)
        self.outputs, tracked = leaves, []
        for k, x in enumerate(leaves):
            if isinstance(x, Tensor):
                x = current(x)
                if x.traced_by is tape:
                    tracked.append((k, x.trace_note))
                else:
                    constant_output(x, tape)
                leaves[k] = self._handed_out(x)
        self.root = GraphRoot(tracked)
        self.aux = aux and trees.replace(self._handed_out, aux)

    def _handed_out(self, x: Any) -> Any:
        """A result for the caller, who may write to it without reaching an argument or a weight."""
        value = released(x, self.tape)
        if not isinstance(x, Tensor) or isinstance(value, np.generic | Tensor):
            return value
        t = current(x)
        fresh = (
            t.traced_by is self.tape and not t.trace_note.variable.is_leaf and value.base is None
        )
        return value if fresh else backend.copy(value)

    @property
    def value(self) -> Any:
        return trees.unflatten(self.structure, self.outputs)

    def pull(self, seeds: Sequence[Array], retain: bool) -> list[Array]:
        """A gradient for each source."""
        found = back_propagate(self.tape, self.root, seeds, retain)
        gradients = []
        for source in self.inputs.sources:
            g = found.get(source.meta)
            if g is None and source.origin is not None and source.origin.replaced:
                doubt(
                    f"the gradient of the Parameter that was {source.origin.replaced} is zero, "
                    "because that attribute has been given another value since. Update it in "
                    "place, with `*=` or .assign(), or ask the module for its parameters again."
                )
            if type(g) is Partial:
                gradients.append(like_source(g.value, source.value, g.owned))
                g.owned = False  # a weight may be listed twice
            else:
                gradients.append(like_source(g, source.value))
        return gradients
