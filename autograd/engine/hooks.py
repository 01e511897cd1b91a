"""Runs the hooks of one tensor on its gradient."""

from collections.abc import Sequence
from typing import Any

from autograd.core.devices import in_place_of
from autograd.core.hooks import Hook, Hooks
from autograd.core.operands import as_array
from autograd.core.partial import Partial, value_of
from autograd.core.tensor import Array, Tensor, as_constant, current
from autograd.core.trace import ACTIVE
from autograd.engine.callbacks import still_discarded
from autograd.engine.variables import Spec
from autograd.ops.shape import clone


def name_of(fn: Any) -> str:
    return str(getattr(fn, "__qualname__", None) or getattr(fn, "__name__", None) or repr(fn))


def run_hooks(groups: Sequence[Hooks], g: Any, spec: Spec) -> Any:
    for hooks, key in [(group, key) for group in groups for key in list(group)]:
        hook = hooks.get(key)  # an earlier one may have removed it
        new = None if hook is None else _call(hook, clone(value_of(g)))
        if new is not None:
            who = f"the hook {name_of(hook)}"
            new = in_place_of(checked(new, spec, who), value_of(g), f"the result of {who}")
            g = still_discarded(clone(new), g.live if type(g) is Partial else None)
    return g


def _call(hook: Hook, g: Array) -> Any:
    trace = ACTIVE.get()
    return hook(g) if trace is None or trace.watcher is None else trace.watcher.run_hook(hook, g)


def received(x: Any) -> Array:
    """What the user's code returned, as an array or as a Tensor of a running transform."""
    x = as_array(x)
    return as_constant(current(x), ACTIVE.get()) if isinstance(x, Tensor) else x


def checked(new: Any, spec: Spec, who: str) -> Array:
    """`new`, which must be able to replace a gradient like `spec`."""
    if type(new) in (int, float) or (type(new) is complex and spec.dtype.kind == "c"):
        new = spec.dtype.type(new)
    try:
        new = received(new)
    except TypeError as error:
        raise TypeError(f"{who} must return an array or None: {error}") from None
    if new.shape != spec.shape:
        raise ValueError(
            f"{who} returned shape {new.shape} for a gradient of shape {spec.shape}: "
            "return that shape, or None to keep the gradient"
        )
    if new.dtype != spec.dtype:
        raise TypeError(
            f"{who} returned {new.dtype} for a gradient of {spec.dtype}: "
            "convert it with .astype(g.dtype)"
        )
    return new
