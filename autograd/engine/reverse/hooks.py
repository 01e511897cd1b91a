"""Runs the hooks of one tensor on its gradient."""

from collections.abc import Sequence
from typing import Any

from autograd.core.devices import on_device_of
from autograd.core.hooks import Hook, Hooks
from autograd.core.naming import name_of
from autograd.core.partial import Partial, value_of
from autograd.core.tensor import ACTIVE
from autograd.core.types import Array, ArrayType
from autograd.engine.returned import checked
from autograd.engine.reverse.callbacks import still_discarded
from autograd.ops.shape import clone


def run_hooks(groups: Sequence[Hooks], g: Any, spec: ArrayType) -> Any:
    for hooks, key in [(group, key) for group in groups for key in list(group)]:
        hook = hooks.get(key)  # an earlier one may have removed it
        new = None if hook is None else _call(hook, clone(value_of(g)))
        if new is not None:
            who = f"the hook {name_of(hook)}"
            new = on_device_of(checked(new, spec, who), value_of(g), f"the result of {who}")
            g = still_discarded(clone(new), g.live if type(g) is Partial else None)
    return g


def _call(hook: Hook, g: Array) -> Any:
    trace = ACTIVE.get()
    return (
        hook(g) if trace is None or trace.nan_watch is None else trace.nan_watch.run_hook(hook, g)
    )
