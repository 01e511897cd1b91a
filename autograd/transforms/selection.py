"""Which arguments and weights a derivative is taken by, and the shape of the answer."""

import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from autograd.core import labels, trees
from autograd.core.hooks import Hooks
from autograd.core.origins import Origin
from autograd.core.parameter import Parameter, read
from autograd.core.plain import clean_array
from autograd.core.processes import REQUESTING
from autograd.core.tensor import UNTRACKED, Tensor, Trace, as_constant, current
from autograd.core.types import Array
from autograd.engine import survivors
from autograd.engine.differentiating import Differentiating
from autograd.engine.mutation import views
from autograd.kernels import backend
from autograd.ops.families import filled
from autograd.transforms.derived import mark_derived

Track = Callable[[Array, Hooks | None], Tensor]  # makes a trace's Tensor from a value and its hooks
_PLAIN = frozenset({np.ndarray, np.float64, np.float32})
_USUAL = frozenset(map(np.dtype, "fd"))  # with these, an argument needs no further look


class _Default:
    def __repr__(self) -> str:
        return "<the first argument, unless weights are given>"


DEFAULT: Any = _Default()


class Identified(NamedTuple):
    """A gradient with its position or weight name."""

    id: int | str | None
    gradient: Any


class Source:
    """One array that the derivative is taken by."""

    __slots__ = ("meta", "origin", "value")

    def __init__(self, value: Array, meta: Any, origin: Origin | None = None) -> None:
        self.value = value
        self.origin = origin  # of a weight
        self.meta = meta  # the trace's note on its Tensor; None for a frozen weight


def is_differentiable(x: Any) -> bool:
    if isinstance(x := labels.bare(x), Tensor) or backend.is_array(x):
        return x.dtype.kind in "fc"
    return isinstance(x, float | complex) or (hasattr(x, "__array__") and _holds_floats(x))


def _holds_floats(x: Any) -> bool:
    return np.asarray(x).dtype.kind in "fc"


def _refusal(x: Any, name: str) -> TypeError:
    if hasattr(x, "toarray"):
        return TypeError(f"{name} is a sparse matrix, which can only be a constant: use .toarray()")
    kind = f"an array of {x.dtype}" if hasattr(x, "dtype") else f"of type {type(x).__name__}"
    return TypeError(
        f"cannot differentiate by {name}, which is {kind}: pass floats, such as 3.0 or "
        "x.astype(float), or request another position"
    )


def _is_position(x: Any) -> bool:
    return isinstance(x, int | np.integer) and not isinstance(x, bool)


class Selection:
    """The parsed `grad_position` and `weights` of a transform."""

    def __init__(self, position: Any, weights: Any, return_ids: bool = False) -> None:
        given = position is not DEFAULT and position is not None
        if given and not _is_position(position) and not isinstance(position, str):
            if not isinstance(position, Tensor | Mapping):
                position = _listed(position, "grad_position must be an integer, or several")
            if not isinstance(position, list) or any(isinstance(x, Tensor) for x in position):
                if weights is not None:
                    raise TypeError("weights were given twice: pass positions first, then weights")
                position, weights = None, position
            elif not position:
                position = None
        if position is DEFAULT:
            position = 0 if weights is None else None
        self.position, self.bare = position, _is_position(position)
        self._parse_weights(weights)
        self._check_positions()
        self.return_ids = return_ids
        if return_ids:
            names = [w.name for w in self.weights]
            if None in names or len(set(names)) < len({id(w) for w in self.weights}):
                raise ValueError(
                    f"return_ids needs a unique name on each weight, but they are {names}: "
                    "pass name= to Parameter"
                )

    def _parse_weights(self, weights: Any) -> None:
        self.has_weights = weights is not None
        self.single = isinstance(weights, Tensor) or backend.is_array(weights)
        self.keys = list(weights) if isinstance(weights, Mapping) else None
        if weights is None or self.single:
            self.weights: list[Parameter] = [weights] if self.single else []
        else:
            found = weights if self.keys is None else weights.values()
            self.weights = _listed(found, "weights must be a Parameter, or several")
        for k, w in enumerate(self.weights):
            if not isinstance(w, Parameter):
                name = (
                    "weights" if self.single else f"weights[{self.keys[k] if self.keys else k!r}]"
                )
                raise TypeError(
                    f"{name} is of type {type(w).__name__}, not a Parameter: wrap it in "
                    "autograd.Parameter, or pass it as an argument and request its position"
                )

    def _check_positions(self) -> None:
        position = self.position
        if position is None and not self.weights:
            raise ValueError("there is nothing to differentiate: give a position or some weights")
        if isinstance(position, str) and position != "all":
            raise ValueError(f"grad_position is {position!r}, but the only word it takes is 'all'")
        for each in position if isinstance(position, list) else ():
            if not _is_position(each):
                raise TypeError(f"grad_position holds {each!r}: give integers, or Parameters alone")

    def positions(self, count: int) -> list[int]:
        """The requested positions in a call with `count` arguments, none negative."""
        if self.bare and 0 <= self.position < count:
            return [int(self.position)]
        if self.position is None or isinstance(self.position, str):
            return [] if self.position is None else list(range(count))
        found: list[int] = []
        for each in self.position if isinstance(self.position, list) else [self.position]:
            if not -count <= each < count:
                raise ValueError(
                    f"position {each} is out of range: the call has {count} positional arguments, "
                    "and keyword arguments have no position"
                )
            if each % count in found:
                raise ValueError(f"position {each} is repeated: request each argument once")
            found.append(operator.index(each) % count)
        return found


def _listed(x: Any, expectation: str) -> list[Any]:
    if not isinstance(x, Iterable):
        raise TypeError(f"{expectation}, not {x!r}")
    return list(x)


def _tracked(x: Any, trace: Trace, track: Track) -> tuple[Tensor, Array]:
    """The Tensor that the derivative by `x` is taken by, and what the function gets for `x`."""
    if not isinstance(x, Tensor):
        weak = type(x) in (float, complex)
        x = np.asarray(x)[()] if weak else clean_array(x)
        t = track(x, None)
    else:
        weak, now = x.is_weak, current(x)
        if now.traced_by is trace:
            # Also a weight. Adding a tracked -0.0 changes no value, and catches the partial.
            own = track(filled(now.shape, -0.0, now.dtype, now), None)
            return own, now + own
        if x.traced_by is UNTRACKED and not hasattr(x, "leaf_hooks"):
            x.leaf_hooks = {}
        t = track(as_constant(now, trace), getattr(x, "leaf_hooks", None))
    t.is_weak = weak
    return t, views.laid_out_as(t, x)


class Inputs:
    """One call's arguments, with the selected arrays replaced by Tensors of `trace`."""

    def __init__(self, selection: Selection, args: Sequence[Any], trace: Trace, track: Track):
        self.selection, self.args = selection, list(args)
        self.positions = selection.positions(len(args))
        self.sources: list[Source] = []
        self._weights: list[int] = []  # each one's place among the sources
        self._arguments: list[tuple[trees.Structure, list[int | None]] | None] = []
        for w in selection.weights:
            self._weights.append(len(self.sources))
            self._bind(w, trace, track)
        for position in self.positions:
            self._arguments.append(self._replace(position, trace, track))
        if not self.sources:
            raise ValueError(
                "there is nothing to differentiate: no requested argument holds floats"
            )

    def _bind(self, w: Parameter, trace: Trace, track: Track) -> None:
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
        bound = trace.weights.get(w.weight_origin)
        self.sources.append(
            Source(value, None if bound is None else bound.trace_note, w.weight_origin)
        )

    def _replace(
        self, position: int, trace: Trace, track: Track
    ) -> tuple[trees.Structure, list[int | None]] | None:
        leaves, structure = trees.flatten(self.args[position])
        slots: list[int | None] = [None] * len(leaves)
        sources, start = self.sources, len(self.sources)
        for k, x in enumerate(leaves):
            if type(x) in _PLAIN and x.dtype in _USUAL and x.flags.forc:
                own = leaves[k] = track(x, None)
            elif is_differentiable(x):
                own, tracked = _tracked(labels.bare(x), trace, track)
                leaves[k] = labels.labelled_like(tracked, x)
            elif isinstance(self.selection.position, str):
                continue
            else:
                raise _refusal(x, trees.paths(structure, f"argument {position}")[k])
            slots[k] = len(sources)
            sources.append(Source(own.primal, own.trace_note))
        if len(sources) == start and isinstance(self.selection.position, str):
            return None
        given, self.args[position] = self.args[position], trees.unflatten(structure, leaves)
        if structure is not None:
            mark_derived(structure, given, self.args[position], trace)
        return structure, slots

    def identities(self) -> list[survivors.Input]:
        """What tells a later call whether it has the same inputs."""
        return [each.origin or survivors.Fingerprint(each.value) for each in self.sources]

    def check_survivors(
        self, trace: Differentiating, arguments: Iterable[Any], matters: Callable[[Any], bool]
    ) -> None:
        """Warn if the call has used what an earlier one computed from the same inputs."""
        pairs = zip(self.identities(), self.sources, strict=True)
        tracked = {identity for identity, source in pairs if source.meta is not None}
        uses, trace.uses = trace.uses, ()
        survivors.check(uses, tracked, arguments, matters)

    def arrange(self, results: Sequence[Any]) -> Any:
        """One result per source, in the structure that the selection promises."""
        selection = self.selection
        by_position: Any = []
        for found in self._arguments:
            leaves = []
            for k in found[1] if found else [None]:
                leaves.append(None if k is None else results[k])
            by_position.append(trees.unflatten(found and found[0], leaves))
        if selection.bare and not (selection.has_weights or selection.return_ids):
            return by_position[0]
        by_weight: Any = list(map(results.__getitem__, self._weights))
        if selection.return_ids:
            by_position = list(map(Identified, self.positions, by_position))
            by_weight = list(map(Identified, [w.name for w in selection.weights], by_weight))
        by_position = by_position[0] if selection.bare else tuple(by_position)
        if not selection.has_weights:
            return by_position
        if selection.keys is not None:
            by_weight = dict(zip(selection.keys, by_weight, strict=True))
        else:
            by_weight = by_weight[0] if selection.single else tuple(by_weight)
        return by_weight if selection.position is None else (by_position, by_weight)
