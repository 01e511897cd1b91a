"""Runs the hooks of one Tensor on its gradient."""

from collections.abc import Sequence

from autograd.core.devices import on_device_of
from autograd.core.hooks import Hook, Hooks
from autograd.core.naming import name_of
from autograd.core.partial import Gradient, Partial, value_of
from autograd.core.tensor import ACTIVE, Trace
from autograd.core.types import Array, ArrayType
from autograd.engine.returned import checked
from autograd.engine.reverse.callbacks import still_discarded
from autograd.ops.shape import clone


class HookRunner(Trace):
    """A `nan_watch` that calls hooks itself, so that it can blame a NaN on one."""

    def run_hook(self, hook: Hook, g: Array) -> object:
        raise NotImplementedError


def run_hooks(groups: Sequence[Hooks], g: Gradient, expected: ArrayType) -> Gradient:
    """`g` after each hook has had the chance to replace it with an array of the `expected` type."""
    for hooks, key in [(group, key) for group in groups for key in list(group)]:
        hook = hooks.get(key)  # An earlier hook may have removed this one.
        returned = None if hook is None else _call(hook, clone(value_of(g)))
        if returned is not None:
            who = f"the hook {name_of(hook)}"
            new = checked(returned, expected, who)
            new = on_device_of(new, value_of(g), f"the result of {who}")
            g = still_discarded(clone(new), g.live if type(g) is Partial else None)
    return g


def _call(hook: Hook, g: Array) -> object:
    trace = ACTIVE.get()
    watch = None if trace is None else trace.nan_watch
    return watch.run_hook(hook, g) if isinstance(watch, HookRunner) else hook(g)
