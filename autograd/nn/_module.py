"""The base of layers and models."""

import functools
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, ParamSpec, Protocol, Self, TypeVar

from numpy.typing import ArrayLike

from autograd._training import checkpoints, state_dicts
from autograd._training.buffers import Buffers
from autograd._training.files import Path
from autograd._training.intercepting import ModuleHooks, with_bprop, with_hooks
from autograd._training.members import (
    assigned,
    members,
    parameters_among,
    weights_among,
    weights_and_buffers_among,
)
from autograd._training.printing import described
from autograd._training.state import Buffer, move
from autograd.core.devices import beside_operands, elsewhere
from autograd.core.hooks import HookHandle
from autograd.core.parameter import Parameter
from autograd.core.types import NDArray
from autograd.source.following import call_back

P = ParamSpec("P")
R_co = TypeVar("R_co", covariant=True)


class _HasForward(Protocol[P, R_co]):
    def forward(self, *args: P.args, **kwargs: P.kwargs) -> R_co: ...


class Module:
    """Holds Parameters and other modules as attributes. Define `forward`, and call the module.

    It may also define `bprop(self, *inputs, out, dout)`, to replace the derivative of `forward`.
    That returns a gradient per input, or the pair of those and `{weight: gradient}`. Requesting the
    gradient of a weight that it leaves out raises a `ValueError`.

    Attributes:
        training: Whether layers such as `Dropout` act as in training. `train` and `eval` set it.

    Example:
        >>> class Residual(Module):
        ...     def __init__(self):
        ...         self.layer = Linear(4, 4)
        ...
        ...     def forward(self, x):
        ...         return x + self.layer(x)
        >>> [name for name, _ in Residual().named_parameters()]
        ['layer.weight', 'layer.bias']
    """

    # These are on the class, so that a subclass need not call `super().__init__()`.
    training = True
    bprop: Callable[..., Any] | None = None
    _backward_hooks: tuple[ModuleHooks, ModuleHooks] | None = None  # The pre-hooks, and the others.

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """Compute the output. Call the module itself, so that `bprop` and the hooks apply."""
        raise NotImplementedError("a Module needs a forward method: define it in your subclass")

    if TYPE_CHECKING:
        # To a type checker, a call has the signature of the subclass's own `forward`.
        def __call__(self: _HasForward[P, R_co], *args: P.args, **kwargs: P.kwargs) -> R_co: ...

    else:

        def __call__(self, *args: Any, **kwargs: Any) -> Any:
            if elsewhere(args):
                return beside_operands(self, args, kwargs)
            forward = self.forward if self.bprop is None else functools.partial(with_bprop, self)
            if self._backward_hooks is None or not any(self._backward_hooks):
                return call_back(forward, *args, **kwargs)
            return with_hooks(self, forward, *self._backward_hooks, args, kwargs)

    def __setattr__(self, name: str, value: object) -> None:
        """An array that replaces a weight becomes a weight, and goes on being trained."""
        super().__setattr__(name, assigned(self, name, value))

    def __repr__(self) -> str:
        return described(self, Module)

    def extra_repr(self) -> str:
        """Define this to show a layer's settings in its `repr`, in place of its weights.

        Returns:
            The text that follows the name of the class.
        """
        return ""

    def register_buffer(self, name: str, tensor: ArrayLike | None) -> None:
        """Add state that is saved and moved with the weights, but is not trained.

        The attribute is a frozen Parameter. Update it with `.assign(stop_gradient(value))`, which
        works under `grad` and which `jit` compiles.

        Args:
            name: The attribute's name.
            tensor: Its initial values, which are copied, or None to set the attribute to None.
        """
        self.__setattr__(name, None if tensor is None else Buffer(tensor))

    def named_parameters(self) -> list[tuple[str, Parameter]]:
        """List the weights with their names.

        Returns:
            `(path, weight)` pairs, with paths such as "blocks.0.weight". A tied weight is listed
            once, under its first path.
        """
        return weights_among(members(self, Module))

    def parameters(self) -> list[Parameter]:
        """List the weights, including those in nested modules and containers.

        Returns:
            Each weight once, in the order of definition.
        """
        return [weight for _, weight in self.named_parameters()]

    def _state(self) -> list[tuple[str, Parameter]]:
        """The weights, and also the Parameters that are not trained, such as generators."""
        return parameters_among(members(self, Module))

    def train(self, mode: bool = True) -> Self:
        """Set `training` on this module and on every module inside it.

        Args:
            mode: True for training, or False for evaluation.

        Returns:
            This module.
        """
        for each in members(self, Module):
            if isinstance(each.value, Module):
                each.value.training = bool(mode)
        return self

    def eval(self) -> Self:
        """The same as `train(False)`.

        Returns:
            This module.
        """
        return self.train(False)

    def to(self, device: str) -> Self:
        """Move every Parameter to a device. Each stays the same object.

        Args:
            device: "cpu", "cuda" or "cuda:N".

        Returns:
            This module.
        """
        move([parameter for _, parameter in self._state()], device)
        return self

    def register_backward_pre_hook(self, hook: Callable[[Self, Any], object]) -> HookHandle:
        """Call `hook(module, douts)` before this module's backward pass.

        Args:
            hook: Gets a tuple with the gradient of each output. It may return a new tuple.

        Returns:
            A handle whose `remove()` takes the hook off. It also works in a `with` statement.
        """
        return self._register(0, hook)

    def register_backward_hook(self, hook: Callable[[Self, Any, Any], object]) -> HookHandle:
        """Call `hook(module, dinputs, douts)` after this module's backward pass.

        Args:
            hook: Gets a tuple with the gradient of each positional argument, or None for one that
                needs none, and a tuple with that of each output. It may return new `dinputs`.

        Returns:
            A handle whose `remove()` takes the hook off. It also works in a `with` statement.
        """
        return self._register(1, hook)

    def _register(self, position: int, hook: Callable[..., Any]) -> HookHandle:
        if not callable(hook):
            raise TypeError(f"a hook is a function of the module and its gradients, not {hook!r}")
        self._backward_hooks = self._backward_hooks or (ModuleHooks(), ModuleHooks())
        return HookHandle(self._backward_hooks[position], hook)

    def state_dict(self) -> dict[str, NDArray]:
        """Copy the weights and the registered buffers. Later training does not change the copies.

        Returns:
            An array for each path, such as "blocks.0.weight". A tied weight is under all its paths.
        """
        return state_dicts.copied(weights_and_buffers_among(members(self, Module, repeats=True)))

    def load_state_dict(
        self, state_dict: Mapping[str, ArrayLike], strict: bool = True
    ) -> state_dicts.IncompatibleKeys:
        """Assign to the weights and the registered buffers. Each stays the same object.

        Args:
            state_dict: An array for each path, as `state_dict()` gives here or in PyTorch.
            strict: If False, names that only the dict has, or only the module, are skipped.

        Returns:
            The names that were skipped, as the lists `missing_keys` and `unexpected_keys`.

        Raises:
            ValueError: A name, shape or dtype does not fit. Nothing has been changed.
        """
        named = weights_and_buffers_among(members(self, Module, repeats=True))
        remedy = "to load only the names that match, pass strict=False"
        return state_dicts.restore(named, state_dict, strict, remedy)

    def save(self, path: Path) -> None:
        """Write its weights, arrays and random generators to a safetensors file, atomically.

        Args:
            path: The file to create or replace. Its folder must exist.
        """
        checkpoints.write(path, self._state(), "module", Buffers(members(self, Module)))

    def load(self, path: Path, strict: bool = True) -> Self:
        """Restore the state that `save` wrote.

        Args:
            path: A safetensors file.
            strict: If False, names that only the file has, or only the module, are skipped. At
                least one must match.

        Returns:
            This module.

        Raises:
            ValueError: The file is damaged or does not fit this module. Nothing has been changed.
        """
        checkpoints.read(path, self._state(), "module", Buffers(members(self, Module)), strict)
        return self
