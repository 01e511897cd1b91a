"""Calls a module that has its own backward rule (`bprop`), or backward hooks."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol, TypeAlias

from autograd.core import trees
from autograd.core.naming import name_of
from autograd.core.parameter import BindsParameters, Parameter
from autograd.core.tensor import (
    ACTIVE,
    Tensor,
    Trace,
    as_tensor,
    current,
    enclosing,
    has_effect,
    layers,
    wrap,
)
from autograd.core.types import Array, Tree
from autograd.engine.reverse.tape import Tape
from autograd.source.following import call_back
from autograd.transforms.custom import hook_backward, primitive
from autograd.transforms.primitive_call import one_per_input

_Gradients: TypeAlias = tuple[Tree, ...]  # One for each argument, or for each output.


class _Module(Protocol):
    """The part of `nn.Module`, which imports this module, that a `bprop` needs."""

    @property
    def bprop(self) -> Callable[..., object] | None: ...
    @property
    def forward(self) -> Callable[..., object]: ...
    def named_parameters(self) -> list[tuple[str, Parameter]]: ...


def _on_a_tape(tree: Tree) -> bool:
    """Whether a running tape tracks any leaf of `tree`."""
    tensors = (current(x) for x in trees.flatten(tree)[0] if isinstance(x, Tensor))
    traces = (layer.traced_by for t in tensors for layer in layers(t))
    return any(isinstance(trace, Tape) and not trace.closed for trace in traces)


class _Bound(BindsParameters):
    """While it is active, reading each of `weights` gives its counterpart in `values`."""

    def __init__(self, weights: Sequence[Parameter], values: Sequence[Array]) -> None:
        super().__init__()
        self.values = {w.weight_origin: as_tensor(x) for w, x in zip(weights, values, strict=True)}

    def read(self, parameter: Parameter) -> Tensor | None:
        return self.values.get(parameter.weight_origin)


def with_bprop(module: _Module, *args: object, **kwargs: object) -> object:
    """`module.forward`, as a primitive of the arguments and of the module's weights."""
    named = {name: w for name, w in module.named_parameters() if w.requires_grad}
    weights = list(named.values())
    requested = {name: w for name, w in named.items() if _on_a_tape(w)}
    who = type(module).__name__

    def body(values: Sequence[Array], /, *inputs: object, **options: object) -> object:
        with _Bound(weights, values):
            return module.forward(*inputs, **options)

    body.__qualname__ = who
    opaque = primitive(body)

    @opaque.bprop
    def _(values: Sequence[Array], /, *rest: object, **options: object) -> tuple[object, ...]:
        assert module.bprop is not None
        with _Bound(weights, values):
            found, by_weight = _split(module.bprop(*rest, **options))
        if missing := [name for name, w in requested.items() if w not in by_weight]:
            raise ValueError(
                f"the bprop of {who} gives no gradient for its weights {missing}: return "
                "(the inputs' gradients, {weight: gradient}), or do not request them"
            )
        by_input = one_per_input(found, args, f"the bprop of {who}")
        return [by_weight.get(w) for w in weights], *by_input

    return opaque(weights, *args, **kwargs)


def _split(found: object) -> tuple[object, dict[Parameter, Array]]:
    """A bprop's result as the inputs' gradients, and the weights' gradients."""
    if isinstance(found, tuple | list) and len(found) == 2 and isinstance(found[1], dict):
        if found[1] and all(isinstance(key, Parameter) for key in found[1]):
            return found[0], found[1]
    return found, {}


class ModuleHooks(dict[object, Callable[..., Any]]):
    """A module's hooks of one kind. Like a Parameter's hooks, they are not copied or pickled."""

    def __reduce__(self) -> tuple[object, ...]:
        return ModuleHooks, ()


def _run(hooks: ModuleHooks, module: object, gradients: _Gradients, *more: object) -> _Gradients:
    """`gradients` after each hook has had the chance to replace them."""
    for key in list(hooks):
        hook = hooks.get(key)  # An earlier hook may have removed this one.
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


def _hooked(
    hook: Callable[[_Gradients], _Gradients], hooks: ModuleHooks, xs: tuple[object, ...]
) -> tuple[object, ...]:
    """`xs`, with `hook` on their gradients. Errors name the user's `hooks`, which it runs."""
    named = functools.partial(hook)
    named.__qualname__ = " or ".join(map(name_of, hooks.values()))  # type: ignore[attr-defined]
    out = hook_backward(named)(*xs)
    return (out,) if len(xs) == 1 else out


def _in_this_batch(x: Tree, batches: Sequence[Trace]) -> Tree:
    """An earlier hook's argument, moved to this hook's `batches`. Under `vmap` each has its own."""
    if isinstance(x, Tensor) and x.traced_by.batched and x.traced_by.closed:
        return wrap(_in_this_batch(x.primal, batches[1:]), batches[0], None)
    return x


def with_hooks(
    module: object,
    forward: Callable[..., object],
    pre: ModuleHooks,
    post: ModuleHooks,
    args: Sequence[object],
    kwargs: Mapping[str, object],
) -> object:
    """Call `forward`, with the hooks `pre` on its outputs' gradients and `post` on its inputs'."""
    if not any(isinstance(trace, Tape) for trace in enclosing(ACTIVE.get())):
        has_effect("it calls a module with hooks, which a later grad must see")
        return call_back(forward, *args, **kwargs)
    tracked = [_on_a_tape(x) for x in args]
    handed: list[_Gradients] = []  # In each pass, `at_outputs` leaves its result for `at_inputs`.

    def at_inputs(gradients: _Gradients) -> _Gradients:
        batches = [trace for trace in enclosing(ACTIVE.get()) if trace.batched]
        douts = trees.map_leaves(
            lambda x: _in_this_batch(x, batches), handed.pop() if handed else ()
        )
        given = iter(gradients)
        new = _run(post, module, tuple(next(given) if flag else None for flag in tracked), douts)
        return tuple(g for g, flag in zip(new, tracked, strict=True) if flag)

    def at_outputs(gradients: _Gradients) -> _Gradients:
        gradients = _run(pre, module, gradients)
        if post and any(tracked):
            handed[:] = [gradients]
        elif post:  # Only the weights need gradients, so `at_inputs` will not run.
            _run(post, module, (None,) * len(args), trees.map_leaves(_copied, gradients))
        return gradients

    if post and any(tracked):
        chosen = tuple(x for x, flag in zip(args, tracked, strict=True) if flag)
        hooked = iter(_hooked(at_inputs, post, chosen))
        args = [next(hooked) if flag else x for x, flag in zip(args, tracked, strict=True)]
    out = call_back(forward, *args, **kwargs)
    if not isinstance(out, tuple):
        return _hooked(at_outputs, pre, (out,))[0]
    return trees.close_container(type(out), None, None, list(_hooked(at_outputs, pre, out)))


def _copied(x: object) -> object:
    return x.copy() if hasattr(x, "copy") else x
