"""A module's call with its own backward rule, or with hooks around it."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from autograd._training.state import has_effect
from autograd.core import trees
from autograd.core.hooks import Hooks
from autograd.core.naming import name_of
from autograd.core.parameter import BindsParameters, Parameter
from autograd.core.tensor import ACTIVE, Tensor, Trace, as_tensor, current, enclosing, wrap
from autograd.core.types import Array
from autograd.engine.reverse.tape import Tape
from autograd.transforms.custom import hook_backward, primitive


def _layers(x: Any) -> Iterator[Trace]:
    x = current(x) if isinstance(x, Tensor) else x
    while isinstance(x, Tensor):
        yield x.traced_by
        x = x.primal


def _on_a_tape(tree: Any) -> bool:
    layers = (trace for x in trees.flatten(tree)[0] for trace in _layers(x))
    return any(isinstance(trace, Tape) and not trace.closed for trace in layers)


class _Bound(BindsParameters):
    """Makes `weights` stand for `values`, as they do for the rule of one call."""

    def __init__(self, weights: Sequence[Parameter], values: Sequence[Array]) -> None:
        super().__init__()
        self.values = {w.weight_origin: as_tensor(x) for w, x in zip(weights, values, strict=True)}

    def read(self, parameter: Parameter) -> Tensor | None:
        return self.values.get(parameter.weight_origin)


def with_bprop(module: Any, *args: Any, **kwargs: Any) -> Any:
    """`module.forward`, as a primitive of the arguments and of the module's weights."""
    named = {name: w for name, w in module.named_parameters() if w.requires_grad}
    weights = list(named.values())
    requested = {name: w for name, w in named.items() if _on_a_tape(w)}
    who = type(module).__name__

    def body(values: Any, /, *inputs: Any, **options: Any) -> Any:
        with _Bound(weights, values):
            return module.forward(*inputs, **options)

    body.__qualname__ = who
    opaque = primitive(body)

    @opaque.bprop
    def _(values: Any, /, *rest: Any, **options: Any) -> Any:
        with _Bound(weights, values):
            found, by_weight = _split(module.bprop(*rest, **options))
        if missing := [name for name, w in requested.items() if w not in by_weight]:
            raise ValueError(
                f"the bprop of {who} gives no gradient for its weights {missing}: return "
                "(the inputs' gradients, {weight: gradient}), or do not request them"
            )
        return [by_weight.get(w) for w in weights], *_per_input(found, args, who)

    return opaque(weights, *args, **kwargs)


def _split(found: Any) -> tuple[Any, dict[Parameter, Array]]:
    if isinstance(found, tuple | list) and len(found) == 2 and isinstance(found[1], dict):
        if found[1] and all(isinstance(key, Parameter) for key in found[1]):
            return found[0], found[1]
    return found, {}


def _per_input(found: Any, args: Sequence[Any], who: str) -> Sequence[Any]:
    entries = found if isinstance(found, tuple | list) else [found]
    if len(args) == 1 and isinstance(args[0], tuple | list):
        wrapped = len(entries) == 1 and isinstance(entries[0], tuple | list)
        return entries if wrapped else [found]
    if len(entries) != len(args):
        raise ValueError(
            f"the bprop of {who} returned {len(entries)} gradients for {len(args)} inputs: "
            "return one per input, with None for those that have none"
        )
    return entries


class ModuleHooks(dict[object, Any]):
    def __reduce__(self) -> tuple[Any, ...]:
        return ModuleHooks, ()  # like a Parameter's, they stay behind in a copy


def _run(hooks: Hooks, module: Any, gradients: tuple[Any, ...], *more: Any) -> tuple[Any, ...]:
    for key in list(hooks):
        hook: Any = hooks.get(key)  # an earlier one may have removed it
        new = None if hook is None else hook(module, gradients, *more)
        if new is not None:
            new = tuple(new) if isinstance(new, tuple | list) else (new,)
            if len(new) != len(gradients):
                raise ValueError(
                    f"the hook {name_of(hook)} returned {len(new)} gradients for "
                    f"{len(gradients)}: return one for each, or None to keep them"
                )
            gradients = new
    return gradients


def _through(hook: Callable[..., Any], hooks: Hooks, xs: tuple[Any, ...]) -> tuple[Any, ...]:
    named = functools.partial(hook)
    named.__qualname__ = " or ".join(map(name_of, hooks.values()))  # type: ignore[attr-defined]
    out = hook_backward(named)(*xs)
    return (out,) if len(xs) == 1 else out


def _in_this_batch(x: Any, batches: Sequence[Trace]) -> Any:
    """`x`, which an earlier hook got. Under `vmap`, each hook has a batch trace of its own."""
    if isinstance(x, Tensor) and x.traced_by.batched and x.traced_by.closed:
        return wrap(_in_this_batch(x.primal, batches[1:]), batches[0], x.trace_note)
    return x


def with_hooks(
    module: Any, forward: Callable[..., Any], pre: Hooks, post: Hooks, args: Any, kwargs: Any
) -> Any:
    """`forward`, with `pre` on the gradients of its outputs and `post` on its arguments'."""
    if not any(isinstance(trace, Tape) for trace in enclosing(ACTIVE.get())):
        has_effect("it calls a module with hooks, which a later grad must see")
        return forward(*args, **kwargs)
    tracked = [_on_a_tape(x) for x in args]
    handed: list[tuple[Any, ...]] = []  # from the outputs' hook to the inputs', in one pass

    def at_inputs(gradients: tuple[Any, ...]) -> tuple[Any, ...]:
        batches = [trace for trace in enclosing(ACTIVE.get()) if trace.batched]
        douts = trees.map_leaves(
            lambda x: _in_this_batch(x, batches), handed.pop() if handed else ()
        )
        given = iter(gradients)
        new = _run(post, module, tuple(next(given) if flag else None for flag in tracked), douts)
        return tuple(g for g, flag in zip(new, tracked, strict=True) if flag)

    def at_outputs(gradients: tuple[Any, ...]) -> tuple[Any, ...]:
        gradients = _run(pre, module, gradients)
        if post and any(tracked):
            handed[:] = [gradients]
        elif post:  # only its weights need gradients, so backward goes no further
            _run(post, module, (None,) * len(args), trees.map_leaves(_copied, gradients))
        return gradients

    if post and any(tracked):
        chosen = tuple(x for x, flag in zip(args, tracked, strict=True) if flag)
        hooked = iter(_through(at_inputs, post, chosen))
        args = [next(hooked) if flag else x for x, flag in zip(args, tracked, strict=True)]
    out = forward(*args, **kwargs)
    if not isinstance(out, tuple):
        return _through(at_outputs, pre, (out,))[0]
    return trees.close_container(type(out), None, None, list(_through(at_outputs, pre, out)))


def _copied(x: Any) -> Any:
    return x.copy() if hasattr(x, "copy") else x
