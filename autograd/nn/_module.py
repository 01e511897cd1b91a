"""The base of layers and models."""

import collections
import dataclasses
import functools
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Self

from autograd._training import checkpoints
from autograd._training.intercepting import ModuleHooks, with_bprop, with_hooks
from autograd._training.state import State, move
from autograd.core import trees
from autograd.core.devices import beside_operands, elsewhere
from autograd.core.hooks import HookHandle
from autograd.core.parameter import Parameter


class Module:
    """Holds Parameters and other modules as attributes. Define `forward`, and call the module.

    It may also define `bprop(self, *inputs, out, dout)`, to replace the derivative of `forward`.
    That returns a gradient per input, or the pair of those and `{weight: gradient}`.
    """

    # On the class, so that a subclass need not call `super().__init__()`.
    training = True
    bprop: Callable[..., Any] | None = None
    _backward_hooks: tuple[ModuleHooks, ModuleHooks] | None = None

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError("a Module needs a forward method: define it in your subclass")

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if elsewhere(args):
            return beside_operands(self, args, kwargs)
        forward = self.forward if self.bprop is None else functools.partial(with_bprop, self)
        if self._backward_hooks is None or not any(self._backward_hooks):
            return forward(*args, **kwargs)
        return with_hooks(self, forward, *self._backward_hooks, args, kwargs)

    def named_parameters(self) -> list[tuple[str, Parameter]]:
        """Each weight once, with its first path, such as "blocks.0.weight"."""
        return [pair for pair in self._state() if not isinstance(pair[1], State)]

    def parameters(self) -> list[Parameter]:
        """Each weight once, through nested modules and containers, in the order of definition."""
        return [weight for _, weight in self.named_parameters()]

    def _state(self) -> list[tuple[str, Parameter]]:
        return [(name, x) for name, x in _walk(self, "", set()) if isinstance(x, Parameter)]

    def train(self, mode: bool = True) -> Self:
        """Set `training` on this module and on all inside it."""
        for _, x in _walk(self, "", set()):
            if isinstance(x, Module):
                x.training = bool(mode)
        return self

    def eval(self) -> Self:
        """`train(False)`."""
        return self.train(False)

    def to(self, device: str) -> Self:
        """Move every Parameter, in place, to "cpu", "cuda" or "cuda:N"."""
        move([parameter for _, parameter in self._state()], device)
        return self

    def register_backward_pre_hook(self, hook: Callable[..., Any]) -> HookHandle:
        """Call `hook(module, douts)` before its backward pass. It may return new `douts`."""
        return self._register(0, hook)

    def register_backward_hook(self, hook: Callable[..., Any]) -> HookHandle:
        """Call `hook(module, dinputs, douts)` after its backward pass. It may return new `dinputs`.

        There is one per positional argument: None for an argument that needs no gradient.
        """
        return self._register(1, hook)

    def _register(self, place: int, hook: Callable[..., Any]) -> HookHandle:
        if not callable(hook):
            raise TypeError(f"a hook is a function of the module and its gradients, not {hook!r}")
        self._backward_hooks = self._backward_hooks or (ModuleHooks(), ModuleHooks())
        return HookHandle(self._backward_hooks[place], hook)

    def save(self, path: checkpoints.Path) -> None:
        """Write its weights and its generators' states to a safetensors file, atomically."""
        checkpoints.write(path, self._state(), "module")

    def load(self, path: checkpoints.Path) -> Self:
        """Read what `save` wrote. A `ValueError` lists what does not fit, and changes nothing."""
        checkpoints.read(path, self._state(), "module")
        return self


def _walk(x: Any, path: str, seen: set[int]) -> Iterator[tuple[str, Any]]:
    """`x` and all that it holds, each once, with their paths."""
    if id(x) in seen:
        return
    children: Any = ()
    if isinstance(x, Module):
        children = [pair for pair in vars(x).items() if pair[0] != "_backward_hooks"]
    elif isinstance(x, Mapping):
        children = x.items()
    elif isinstance(x, list | tuple | collections.deque):
        children = enumerate(x)
    elif dataclasses.is_dataclass(x):
        keys, _, values = trees.open_container(x)
        children = zip(keys or (), values, strict=True)
    elif not isinstance(x, Parameter):
        return
    seen.add(id(x))
    yield path, x
    for key, child in children:
        yield from _walk(child, f"{path}.{key}" if path else str(key), seen)
