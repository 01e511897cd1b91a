"""One run of a function on a tape, which every reverse-mode transform starts from."""

import sys
from collections.abc import Mapping, Sequence

import numpy as np

from autograd.core import memory, trees
from autograd.core.partial import Partial
from autograd.core.tensor import Tensor, current, doubt
from autograd.core.types import Array, Tree
from autograd.engine.differentiating import constant_output
from autograd.engine.reverse.backward import back_propagate
from autograd.engine.reverse.nodes import GraphRoot
from autograd.engine.reverse.tape import Tape
from autograd.kernels import backend
from autograd.source.following import follow
from autograd.transforms.inputs import Inputs
from autograd.transforms.results import final_derivative, flatten_output, released, split_aux
from autograd.transforms.selection import Selection
from autograd.transforms.types import Function


class Recording:
    """Runs `fn` on a new tape, which the caller must release.

    Attributes:
        inputs: The tracked arguments and weights.
        outputs: The leaves of the result, without this tape's tracking.
        structure: The structure of those leaves.
        aux: The auxiliary results.
        root: The node at which the backward pass starts.
    """

    def __init__(
        self,
        fn: Function,
        selection: Selection,
        args: Sequence[object],
        kwargs: Mapping[str, object],
        has_aux: bool,
    ) -> None:
        self.tape = tape = Tape()
        references = sys.getrefcount(tape)
        try:
            with tape:
                self._record(fn, selection, args, kwargs, has_aux)
            if tape.variables.has_large_arrays and memory.pool is None:
                memory.start_pool()
            if selection.weights:
                self.inputs.check_weights_were_used(tape)
            if tape.uses:
                needed = tape.ancestors(self.root.inputs)
                self.inputs.check_survivors(
                    tape, (*args, *kwargs.values()), lambda x: x is None or x.variable in needed
                )
            # Each tracked Tensor that outlives the call refers to the tape; see `engine.survivors`.
            if sys.getrefcount(tape) > references:
                tape.inputs = self.inputs.identities()
                if len(tape.inputs) > 1:
                    tape.mark_sources([source.note for source in self.inputs.sources])
        except BaseException:
            tape.release()
            raise

    def _record(
        self,
        fn: Function,
        selection: Selection,
        args: Sequence[object],
        kwargs: Mapping[str, object],
        has_aux: bool,
    ) -> None:
        """Run `fn`. This frame's Tensors must be gone before references to the tape are counted."""
        tape = self.tape
        self.inputs = Inputs(selection, args, tape, tape.leaf)
        given, self.inputs.args = self.inputs.args, []
        value, aux = split_aux(follow(fn, given, kwargs), has_aux)
        leaves, self.structure = flatten_output(value)
        self.outputs, tracked = leaves, []
        for k, x in enumerate(leaves):
            if isinstance(x, Tensor):
                x = current(x)
                if x.traced_by is tape:
                    tracked.append((k, tape.note_of(x)))
                else:
                    constant_output(x, tape)
                leaves[k] = self._handed_out(x)
        self.root = GraphRoot(tracked)
        self.aux: tuple[object, ...] = aux and trees.replace(self._handed_out, aux)

    def _handed_out(self, x: object) -> object:
        """A result for the caller, who may write to it without changing an argument or a weight."""
        tape = self.tape
        value = released(x, tape)
        if not isinstance(x, Tensor) or isinstance(value, np.generic | Tensor):
            return value
        t = current(x)
        fresh = t.traced_by is tape and not tape.note_of(t).variable.is_leaf and value.base is None
        return value if fresh else backend.copy(value)

    @property
    def value(self) -> Tree:
        """The function's result, without the auxiliary values."""
        return trees.unflatten(self.structure, self.outputs)

    def pull(self, seeds: Sequence[Array | None], retain: bool) -> list[Array]:
        """Run the backward pass from a cotangent per output, and give a gradient per source."""
        found = back_propagate(self.tape, self.root, seeds, retain)
        gradients = []
        for source in self.inputs.sources:
            g = None if source.note is None else found.get(source.note)
            if g is None and source.origin is not None and source.origin.replaced:
                doubt(
                    f"the gradient of the Parameter that was {source.origin.replaced} is zero, "
                    "because that attribute has been given another value since. Update it in "
                    "place, with `*=` or .assign(), or ask the module for its parameters again."
                )
            if type(g) is Partial:
                gradients.append(final_derivative(g.value, source.value, g.owned))
                g.owned = False  # A weight that is listed twice needs a copy the second time.
            else:
                gradients.append(final_derivative(g, source.value))
        return gradients
