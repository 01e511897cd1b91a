"""Parses and checks a transform's request: the positions and weights to differentiate by."""

import collections
import weakref
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, TypeGuard

import numpy as np

from autograd.core import labels
from autograd.core.parameter import Parameter
from autograd.core.tensor import Tensor
from autograd.core.types import Tree
from autograd.kernels import backend
from autograd.transforms.types import DEFAULT, GradPosition, Position, Weights

# The ids of the weights in the latest requests for a tuple, by the least of those ids.
_ORDERS: dict[int, collections.deque[list[int]]] = {}


class Identified(NamedTuple):
    """A gradient with its position or weight name."""

    id: int | str | None
    gradient: Tree


def is_differentiable(x: object) -> bool:
    """Whether the leaf `x` holds real or complex floats."""
    if isinstance(x := labels.bare(x), Tensor) or backend.is_array(x):
        return x.dtype.kind in "fc"
    if isinstance(x, float | complex):
        return True
    return hasattr(x, "__array__") and np.asarray(x).dtype.kind in "fc"


def position_of(grad_position: GradPosition, argnum: GradPosition) -> GradPosition:
    """Whichever of these two names for one argument was given."""
    if argnum is not DEFAULT and grad_position is not DEFAULT:
        raise TypeError("argnum is another name for grad_position: give one of them")
    return grad_position if argnum is DEFAULT else argnum


class Selection:
    """The parsed `grad_position` and `weights` of a transform."""

    def __init__(
        self, position: GradPosition, weights: Weights | None, return_ids: bool = False
    ) -> None:
        positions, requested_weights = _separated(position, weights)
        self._parse_weights(requested_weights)
        self._parse_positions(positions)
        self.return_ids = return_ids
        if return_ids:
            names = [w.name for w in self.weights]
            if None in names or len(set(names)) < len({id(w) for w in self.weights}):
                raise ValueError(
                    f"return_ids needs a unique name on each weight, but they are {names}: "
                    "pass name= to Parameter"
                )

    def _parse_weights(self, weights: object) -> None:
        self.has_weights = weights is not None
        # One weight gets a bare gradient, a mapping gets a dict, and anything else gets a tuple.
        self.single_weight = isinstance(weights, Tensor) or backend.is_array(weights)
        self.keys = list(weights) if isinstance(weights, Mapping) else None
        if weights is None or self.single_weight:
            candidates = [weights] if self.single_weight else []
        else:
            values = weights.values() if isinstance(weights, Mapping) else weights
            candidates = _listed(values, "weights must be a Parameter, or several")
        self.weights: list[Parameter] = []
        for k, w in enumerate(candidates):
            if not isinstance(w, Parameter):
                key = self.keys[k] if self.keys else k
                name = "weights" if self.single_weight else f"weights[{key!r}]"
                raise TypeError(
                    f"{name} is of type {type(w).__name__}, not a Parameter: wrap it in "
                    "autograd.Parameter, or pass it as an argument and request its position"
                )
            self.weights.append(w)
        if self.keys is None and len(self.weights) > 1:
            _note_order(self.weights)

    def _parse_positions(self, position: object) -> None:
        if position is None and not self.weights:
            raise ValueError("there is nothing to differentiate: give a position or some weights")
        if isinstance(position, str) and position != "all":
            raise ValueError(f"grad_position is {position!r}, but the only word it takes is 'all'")
        self.has_positions = position is not None
        self.all_positions = isinstance(position, str)
        self.single_position = _is_position(position)  # Its gradient is not put in a tuple.
        self._positions: tuple[int, ...] = (int(position),) if _is_position(position) else ()
        for each in position if isinstance(position, list) else ():
            if not _is_position(each):
                raise TypeError(f"grad_position holds {each!r}: give integers, or Parameters alone")
            self._positions += (int(each),)

    def positions(self, count: int) -> Sequence[int]:
        """The requested positions in a call with `count` arguments. None of them is negative."""
        if self.single_position and 0 <= self._positions[0] < count:
            return self._positions
        if self.all_positions:
            return list(range(count))
        found: list[int] = []
        for each in self._positions:
            if not -count <= each < count:
                raise ValueError(
                    f"position {each} is out of range: the call has {count} positional arguments, "
                    "and keyword arguments have no position"
                )
            if each % count in found:
                raise ValueError(f"position {each} is repeated: request each argument once")
            found.append(each % count)
        return found


def _note_order(weights: Sequence[Parameter]) -> None:
    order = list(map(id, weights))
    if (key := min(order)) not in _ORDERS:
        _ORDERS[key] = collections.deque(maxlen=8)
        weakref.finalize(weights[order.index(key)], _ORDERS.pop, key, None).atexit = False
    if order not in _ORDERS[key]:
        _ORDERS[key].append(order)


def are_requested_in_another_order(weights: Sequence[Parameter]) -> bool:
    """Whether transforms have been asked for just these weights, and never in this order."""
    own = list(map(id, weights))
    orders = list(_ORDERS.get(min(own), ()))
    return own not in orders and sorted(own) in map(sorted, orders)


def _separated(position: object, weights: object) -> tuple[object, object]:
    """The positions and the weights, since `grad(f, weights)` has the weights in second place.

    The positions come back as an integer, a list, a string or None. Their entries are unchecked.
    """
    if position is DEFAULT:
        return 0 if weights is None else None, weights
    if position is None or _is_position(position) or isinstance(position, str):
        return position, weights
    if not isinstance(position, Tensor | Mapping):
        position = _listed(position, "grad_position must be an integer, or several")
        if not any(isinstance(x, Tensor) for x in position):
            return position or None, weights
    if weights is not None:
        raise TypeError("weights were given twice: pass positions first, then weights")
    return None, position


def _is_position(x: object) -> TypeGuard[Position]:
    return isinstance(x, int | np.integer) and not isinstance(x, bool)


def _listed(x: object, expectation: str) -> list[object]:
    if not isinstance(x, Iterable):
        raise TypeError(f"{expectation}, not {x!r}")
    return list(x)
