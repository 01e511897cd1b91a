"""Lists everything that a module holds, and notices when an assignment would lose a weight."""

import collections
import dataclasses
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from autograd._training.state import Buffer, State
from autograd.core import trees
from autograd.core.parameter import Parameter
from autograd.core.plain import is_inexact
from autograd.core.tensor import UNTRACKED, Tensor, current, doubt, layers, origins_of
from autograd.core.types import Array
from autograd.kernels import backend


class Member(NamedTuple):
    """One value within a module."""

    path: str  # For example, "blocks.0.weight".
    value: object
    holder: object  # The module or container that has it.
    key: Hashable  # Its attribute name, key or position in the holder.


class Entries(dict[str, Any]):
    """Members that a module keeps in a dict, but whose paths are those of attributes."""


def members(root: object, module_type: type, repeats: bool = False) -> list[Member]:
    """`root` and every value within its modules and containers, in the order of definition.

    A Parameter, module or container is listed once, unless `repeats` is set. Any other value is
    listed for each path to it. No path goes round a cycle.
    """
    found: list[Member] = []
    seen: set[int] = set()

    def visit(member: Member) -> None:
        x = member.value
        inside = children(x, module_type)
        if inside is not None or isinstance(x, Parameter):
            if id(x) in seen:
                return
            seen.add(id(x))
        found.append(member)
        for holder, key, child in inside or ():
            visit(Member(f"{member.path}.{key}" if member.path else str(key), child, holder, key))
        if repeats:
            seen.discard(id(x))

    visit(Member("", root, None, None))
    return found


def children(x: object, module_type: type) -> list[tuple[object, Hashable, object]] | None:
    """The holder, key and value of each item in `x`, or None if it is no module or container."""
    pairs: Iterable[tuple[Hashable, object]]
    if isinstance(x, module_type):
        found: list[tuple[object, Hashable, object]] = []
        for name, value in vars(x).items():
            if isinstance(value, Entries):
                found += [(value, *pair) for pair in value.items()]
            elif name != "_backward_hooks":
                found.append((x, name, value))
        return found
    if isinstance(x, Mapping):
        pairs = x.items()
    elif isinstance(x, list | tuple | collections.deque):
        pairs = enumerate(x)
    elif dataclasses.is_dataclass(x) and not isinstance(x, type):
        keys, _, values = trees.open_container(x)
        pairs = zip(keys or (), values, strict=True)
    else:
        return None
    return [(x, key, value) for key, value in pairs]


def parameters_among(found: Sequence[Member]) -> list[tuple[str, Parameter]]:
    return [(each.path, each.value) for each in found if isinstance(each.value, Parameter)]


def weights_among(found: Sequence[Member]) -> list[tuple[str, Parameter]]:
    """The Parameters that are not `State`, each with its path."""
    for each in found:
        _warn_if_weight_is_lost(each.path, each.value)
    return [pair for pair in parameters_among(found) if not isinstance(pair[1], State)]


def weights_and_buffers_among(found: Sequence[Member]) -> list[tuple[str, Parameter]]:
    """The Parameters that define a model, which leaves out its random generators."""
    return [(path, p) for path, p in parameters_among(found) if not is_generator(p)]


def is_generator(parameter: Parameter) -> bool:
    """Whether a Parameter of a module is the state of a layer's random generator."""
    return isinstance(parameter, State) and not isinstance(parameter, Buffer)


def assigned(module: object, name: str, value: object) -> object:
    """The value to store for `module.name = value`."""
    entries = vars(module).get("_entries")
    old = (entries if isinstance(entries, Entries) and name in entries else vars(module)).get(name)
    if isinstance(old, Parameter) and value is not old:
        value = _replacing(old, value, f"{type(module).__name__}.{name}")
    if isinstance(value, Parameter):
        value.weight_origin.replaced = None
    return value


def _replacing(old: Parameter, value: object, attribute: str) -> object:
    """The value to store when `value` is assigned to the `attribute` that holds the weight `old`.

    An array, or a Tensor that was computed from weights, becomes a new Parameter. `old` keeps its
    values, as it would in plain Python, and requesting its gradient afterwards warns. A tracked
    value is stored unchanged, so that a function can swap weights in. So is an explicit constant.
    """
    if isinstance(value, Tensor) and not isinstance(value, Parameter):
        now = current(value)
        if now.traced_by is UNTRACKED and not origins_of(now):
            return value
        array: Array | None = None if _is_transformed(now) else value
    else:
        array = value if backend.is_array(value) else None
    old.weight_origin.replaced = attribute
    if array is not None and (is_inexact(array) or not old.requires_grad):
        new = object.__new__(type(old))
        Parameter.__init__(new, array, old.name, old.requires_grad)
        return new
    return value


def _is_transformed(x: Tensor) -> bool:
    """Whether a derivative or a batch passes through `x`."""
    return any(t.traced_by.differentiates or t.traced_by.batched for t in layers(x))


def _warn_if_weight_is_lost(path: str, x: object) -> None:
    """Warn after `weights[0] = weights[0] * 0.1`, an assignment that no module can intercept."""
    if type(x) is not Tensor or len(origins_of(x)) != 1:
        return
    (origin,) = origins_of(x)
    if origin.parameter is not None and origin.parameter() is None:
        doubt(
            f"{path} was computed from {origin}, which no longer exists, and is no Parameter "
            "itself, so it will not be trained. Update a weight in place, with `*=` or .assign(). "
            "If it is meant as a constant, store autograd.stop_gradient(value)."
        )
