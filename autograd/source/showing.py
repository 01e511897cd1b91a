"""Lets followed code turn tracked values into text, as it would their plain values."""

from typing import Any

from autograd.core import trees
from autograd.core.tensor import Tensor, current, layers, raw
from autograd.engine.batching import is_batched
from autograd.engine.mutation import buffers
from autograd.source import caches
from autograd.source.lifting import ATOMS, bare
from autograd.source.rewriting import hook
from autograd.source.witnesses import WITNESSES, note_use


@hook
def shown(x: Any) -> Any:
    """`x`, with the plain value in place of each tracked one. Text has no derivative to lose."""
    if type(x) in ATOMS:
        return x
    return trees.replace(_plain, x) if type(x) in (tuple, list, dict) else _plain(x)


@hook
def quoted(x: Any) -> Any:
    """`x`, for `repr`, which shows a Tensor as a Tensor unless only `jit` has made it one."""
    if type(x) in ATOMS:
        return x
    plain, x = shown(x), bare(x)
    if not WITNESSES:
        return x
    leaves = [each for each in trees.flatten(x)[0] if type(each) is Tensor]
    traces = [layer.traced_by for each in leaves for layer in layers(each)]
    return plain if traces and all(trace.inspects for trace in traces) else x


def _plain(x: Any) -> Any:
    if WITNESSES:
        note_use(x, "__repr__")
    x = bare(x)
    if type(x) is not Tensor or not buffers.is_tracked(x):
        return x
    t = current(x)
    if is_batched(t):
        return x
    for layer in layers(t):
        layer.traced_by.show(layer)
    caches.note_text(t)
    return raw(t).item() if x.is_weak else raw(t)
