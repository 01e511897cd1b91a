"""Finds all that a module holds, and keeps a weight from dropping out of that unnoticed."""

import collections
import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from autograd._training.state import State
from autograd.core import trees
from autograd.core.parameter import Parameter
from autograd.core.plain import is_inexact
from autograd.core.tensor import UNTRACKED, Tensor, current, doubt
from autograd.kernels import backend


class Member(NamedTuple):
    path: str  # such as "blocks.0.weight"
    value: Any
    holder: Any  # the module or container that has it
    key: Any  # its attribute's name, key or position there


def members(root: Any, module_type: type) -> list[Member]:
    """`root` and all within its modules and containers, in the order of definition.

    A Parameter, module or container is listed once. Other values are listed for each place.
    """
    found: list[Member] = []
    seen: set[int] = set()

    def visit(member: Member) -> None:
        x = member.value
        children = _children(x, module_type)
        if children is not None or isinstance(x, Parameter):
            if id(x) in seen:
                return
            seen.add(id(x))
        found.append(member)
        for key, child in children or ():
            visit(Member(f"{member.path}.{key}" if member.path else str(key), child, x, key))

    visit(Member("", root, None, None))
    return found


def _children(x: Any, module_type: type) -> Iterable[tuple[Any, Any]] | None:
    if isinstance(x, module_type):
        return [pair for pair in vars(x).items() if pair[0] != "_backward_hooks"]
    if isinstance(x, Mapping):
        return x.items()
    if isinstance(x, list | tuple | collections.deque):
        return enumerate(x)
    if dataclasses.is_dataclass(x) and not isinstance(x, type):
        keys, _, values = trees.open_container(x)
        return zip(keys or (), values, strict=True)
    return None


def parameters_among(found: Sequence[Member]) -> list[tuple[str, Parameter]]:
    return [(each.path, each.value) for each in found if isinstance(each.value, Parameter)]


def weights_among(found: Sequence[Member]) -> list[tuple[str, Parameter]]:
    for each in found:
        _warn_if_weight_is_lost(each.path, each.value)
    return [pair for pair in parameters_among(found) if not isinstance(pair[1], State)]


def assigned(module: Any, name: str, value: Any) -> Any:
    """What to store for `module.name = value`."""
    old = vars(module).get(name)
    if isinstance(old, Parameter) and value is not old:
        value = _replacing(old, value, f"{type(module).__name__}.{name}")
    if isinstance(value, Parameter):
        value.weight_origin.replaced = None
    return value


def _replacing(old: Parameter, value: Any, attribute: str) -> Any:
    """What to store when `value` is assigned to the `attribute` that holds the weight `old`.

    An array, or a Tensor that was computed from weights, becomes a new Parameter. `old` keeps its
    values, as it would in plain Python, and a gradient that is still asked of it warns. A tracked
    value stays as it is, for a function that swaps weights in, and so does an explicit constant.
    """
    if isinstance(value, Tensor) and not isinstance(value, Parameter):
        if current(value).traced_by is UNTRACKED and not current(value).trace_note:
            return value
        becomes_weight = not _is_transformed(current(value))
    else:
        becomes_weight = backend.is_array(value)
    old.weight_origin.replaced = attribute
    if becomes_weight and (is_inexact(value) or not old.requires_grad):
        new = object.__new__(type(old))
        Parameter.__init__(new, value, old.name, old.requires_grad)
        return new
    return value


def _is_transformed(x: Any) -> bool:
    """Whether a derivative or a batch passes through `x`."""
    while isinstance(x, Tensor):
        if x.traced_by.differentiates or x.traced_by.batched:
            return True
        x = x.primal
    return False


def _warn_if_weight_is_lost(path: str, x: Any) -> None:
    """For `weights[0] = weights[0] * 0.1`, which no module can see as it happens."""
    if type(x) is not Tensor or x.traced_by is not UNTRACKED or len(x.trace_note) != 1:
        return
    (origin,) = x.trace_note
    if origin.parameter is not None and origin.parameter() is None:
        doubt(
            f"{path} was computed from {origin}, which no longer exists, and is no Parameter "
            "itself, so it will not be trained. Update a weight in place, with `*=` or .assign(). "
            "If it is meant as a constant, store autograd.stop_gradient(value)."
        )
