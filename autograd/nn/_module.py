"""The base of layers and models."""

import functools
from collections.abc import Callable
from typing import Any, Self

from autograd._training import checkpoints
from autograd._training.buffers import Buffers
from autograd._training.files import Path
from autograd._training.intercepting import ModuleHooks, with_bprop, with_hooks
from autograd._training.members import assigned, members, parameters_among, weights_among
from autograd._training.state import move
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

    def __setattr__(self, name: str, value: Any) -> None:
        """An array that takes a weight's place becomes a weight, and goes on being trained."""
        super().__setattr__(name, assigned(self, name, value))

    def named_parameters(self) -> list[tuple[str, Parameter]]:
        """Each weight once, with its first path, such as "blocks.0.weight"."""
        return weights_among(members(self, Module))

    def parameters(self) -> list[Parameter]:
        """Each weight once, through nested modules and containers, in the order of definition."""
        return [weight for _, weight in self.named_parameters()]

    def _state(self) -> list[tuple[str, Parameter]]:
        return parameters_among(members(self, Module))

    def train(self, mode: bool = True) -> Self:
        """Set `training` on this module and on all inside it."""
        for each in members(self, Module):
            if isinstance(each.value, Module):
                each.value.training = bool(mode)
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

    def save(self, path: Path) -> None:
        """Write its weights, arrays and random generators to a safetensors file, atomically."""
        checkpoints.write(path, self._state(), "module", Buffers(members(self, Module)))

    def load(self, path: Path) -> Self:
        """Read what `save` wrote. A `ValueError` lists what does not fit, and changes nothing."""
        checkpoints.read(path, self._state(), "module", Buffers(members(self, Module)))
        return self
