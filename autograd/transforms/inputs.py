"""Tracks the selected arguments and weights of one call, and arranges their derivatives."""

from collections.abc import Callable, Iterable, Sequence
from typing import Generic, TypeAlias

import numpy as np

from autograd.core import labels, trees
from autograd.core.hooks import Hooks
from autograd.core.origins import Origin
from autograd.core.parameter import Parameter, read
from autograd.core.plain import clean_array
from autograd.core.processes import REQUESTING
from autograd.core.tensor import UNTRACKED, NoteT, Tensor, Trace, as_constant, current, doubt
from autograd.core.types import Array, Tree
from autograd.engine import survivors
from autograd.engine.differentiating import Differentiating
from autograd.engine.mutation import views
from autograd.ops.families import filled
from autograd.transforms.derived import mark_derived
from autograd.transforms.selection import Identified, Selection, is_differentiable

# Makes a tracked Tensor from an input's value and the hooks that are registered on that input.
Track: TypeAlias = Callable[[Array, Hooks | None], Tensor]
# An argument's structure and, for each leaf, the index of its Source or None if it has none.
_Layout: TypeAlias = tuple[trees.Structure, list[int | None]]

# A contiguous argument of one of these types and dtypes can be tracked without further checks.
_PLAIN_TYPES = frozenset({np.ndarray, np.float64, np.float32})
_USUAL_DTYPES = frozenset(map(np.dtype, "fd"))
_PYTHON_FLOATS: tuple[type, ...] = (float, complex)


class Source(Generic[NoteT]):
    """One array that the derivative is taken by."""

    __slots__ = ("note", "origin", "value")

    def __init__(self, value: Array, note: NoteT | None, origin: Origin | None = None) -> None:
        self.value = value
        self.note = note  # The trace's note on its Tensor, or None for a frozen weight.
        self.origin = origin  # Only a weight has one.


class Inputs(Generic[NoteT]):
    """One call's arguments, with the selected arrays replaced by Tensors of `trace`."""

    def __init__(
        self,
        selection: Selection,
        args: Sequence[Tree],
        trace: Differentiating[NoteT],
        track: Track,
    ) -> None:
        self.selection, self.args = selection, list(args)
        self.positions = selection.positions(len(args))
        self.sources: list[Source[NoteT]] = []  # The weights come first, in their order.
        self._layouts: list[_Layout | None] = []  # None is for an argument that holds no floats.
        for w in selection.weights:
            self._track_weight(w, trace, track)
        for position in self.positions:
            self._layouts.append(self._track_argument(position, trace, track))
        if not self.sources:
            raise ValueError(
                "there is nothing to differentiate: no requested argument holds floats"
            )
        trace.arguments = [each.value for each in self.sources[len(selection.weights) :]]

    def _track_weight(self, w: Parameter, trace: Differentiating[NoteT], track: Track) -> None:
        if w.requires_grad and w.dtype.kind not in "fc":
            raise TypeError(
                f"cannot differentiate by {w.weight_origin}, which holds {w.dtype}: make it from "
                "floats, or give it requires_grad=False"
            )
        outer = read(w, trace.outer)
        value = outer.primal if outer.traced_by is UNTRACKED else as_constant(outer, None)
        if w.requires_grad and w.weight_origin not in trace.weights:
            trace.weights[w.weight_origin] = track(value, w.leaf_hooks)
            REQUESTING.add(trace)
        tracked = trace.weights.get(w.weight_origin)
        note = None if tracked is None else trace.note_of(tracked)
        self.sources.append(Source(value, note, w.weight_origin))

    def _track_argument(
        self, position: int, trace: Differentiating[NoteT], track: Track
    ) -> _Layout | None:
        leaves, structure = trees.flatten(self.args[position])
        indices: list[int | None] = [None] * len(leaves)
        sources, start = self.sources, len(self.sources)
        for k, x in enumerate(leaves):
            if type(x) in _PLAIN_TYPES and x.dtype in _USUAL_DTYPES and x.flags.forc:
                source = leaves[k] = track(x, None)
            elif is_differentiable(x):
                source, tracked = _track_leaf(labels.bare(x), trace, track)
                leaves[k] = labels.labelled_like(tracked, x)
            elif self.selection.all_positions:
                continue
            else:
                raise _refusal(x, trees.paths(structure, f"argument {position}")[k])
            indices[k] = len(sources)
            sources.append(Source(source.primal, trace.note_of(source)))
        if len(sources) == start and self.selection.all_positions:
            return None
        given, self.args[position] = self.args[position], trees.unflatten(structure, leaves)
        if structure is not None:
            mark_derived(structure, given, self.args[position], trace)
        return structure, indices

    def identities(self) -> list[survivors.Input]:
        """A key for each source, by which a later call can tell that it has the same input."""
        return [each.origin or survivors.Fingerprint(each.value) for each in self.sources]

    def check_survivors(
        self,
        trace: Differentiating[NoteT],
        arguments: Iterable[object],
        matters: Callable[[NoteT | None], bool],
    ) -> None:
        """Warn if the call has used a value that an earlier call computed from the same inputs.

        `matters(note)` tells whether the call's result depends on the Tensor with that note.
        """
        pairs = zip(self.identities(), self.sources, strict=True)
        tracked = {identity for identity, source in pairs if source.note is not None}
        uses, trace.uses = trace.uses, ()
        survivors.check(uses, tracked, arguments, matters)

    def check_weights_were_used(self, trace: Differentiating[NoteT]) -> None:
        """Warn if the call has used none of the weights, which then belong to another model.

        A weight that was used, even through `stop_gradient` or a comparison, may rightly get zeros.
        The call is also left alone if another warning tells where its weights have gone.
        """
        if trace.has_read_weights or trace.uses or trace.pending:
            return
        origins = [w.weight_origin for w in self.selection.weights if w.requires_grad]
        if origins and not any(origin.replaced for origin in origins):
            doubt(
                "the function reached none of the requested weights, so all their gradients are "
                "zero. If the model has been made again, copied or unpickled, request the "
                "parameters() of the one that the function calls. If the function uses an array "
                "that was taken from a weight beforehand, use the weight itself."
            )

    def arrange(self, results: Sequence[Array]) -> Tree:
        """Put one result per source into the structure that the selection promises."""
        selection = self.selection
        by_position = []
        for layout in self._layouts:
            leaves = []
            for k in layout[1] if layout else [None]:
                leaves.append(None if k is None else results[k])
            by_position.append(trees.unflatten(layout[0] if layout else None, leaves))
        if selection.single_position and not (selection.has_weights or selection.return_ids):
            return by_position[0]
        by_weight: Sequence[object] = results[: len(selection.weights)]
        if selection.return_ids:
            by_position = list(map(Identified, self.positions, by_position))
            by_weight = list(map(Identified, [w.name for w in selection.weights], by_weight))
        position_part = by_position[0] if selection.single_position else tuple(by_position)
        if not selection.has_weights:
            return position_part
        if selection.keys is not None:
            weight_part: object = dict(zip(selection.keys, by_weight, strict=True))
        else:
            weight_part = by_weight[0] if selection.single_weight else tuple(by_weight)
        return (position_part, weight_part) if selection.has_positions else weight_part


def _track_leaf(x: Array, trace: Trace, track: Track) -> tuple[Tensor, Array]:
    """The Tensor that the derivative by `x` is taken by, and the one that the function gets."""
    if not isinstance(x, Tensor):
        weak = type(x) in _PYTHON_FLOATS
        x = np.asarray(x)[()] if weak else clean_array(x)
        t = track(x, None)
    else:
        weak, now = x.is_weak, current(x)
        if now.traced_by is trace:
            # The argument is a requested weight too. Adding a tracked -0.0 changes no value, and
            # the gradient of that zero is the partial derivative by this position alone.
            zero = track(filled(now.shape, -0.0, now.dtype, now), None)
            return zero, now + zero
        if x.traced_by is UNTRACKED and not hasattr(x, "leaf_hooks"):
            x.leaf_hooks = {}
        t = track(as_constant(now, trace), getattr(x, "leaf_hooks", None))
    t.is_weak = weak
    return t, views.laid_out_as(t, x)


def _refusal(x: object, name: str) -> TypeError:
    """The error for a requested leaf, called `name`, that holds no floats."""
    if hasattr(x, "toarray"):
        return TypeError(f"{name} is a sparse matrix: pass its .data, and build it in the function")
    kind = f"an array of {x.dtype}" if hasattr(x, "dtype") else f"of type {type(x).__name__}"
    return TypeError(
        f"cannot differentiate by {name}, which is {kind}: pass floats, such as 3.0 or "
        "x.astype(float), or request another position"
    )
