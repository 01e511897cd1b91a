"""Optimisers. All that changes between steps lies in Parameters, so a step compiles once."""

import functools
import math
import operator
from collections.abc import Iterator, Mapping
from typing import Any, Self

import numpy as np

from autograd._training import checkpoints
from autograd._training.files import Path
from autograd._training.state import State, device_of, in_transform, move, placed, zeros_for
from autograd.core import trees
from autograd.core.devices import beside_operands, elsewhere
from autograd.core.operands import as_array
from autograd.core.parameter import Parameter
from autograd.core.tensor import Tensor
from autograd.core.types import Array
from autograd.kernels import backend
from autograd.ops.elementwise.arithmetic import conj
from autograd.ops.families import constant
from autograd.ops.shape import cast

__all__ = ["SGD", "AdamW", "clip_by_global_norm", "global_norm"]


def _number(x: Any, name: str, below: float = math.inf) -> float:
    if not 0 <= x < below:
        raise ValueError(f"{name} is {x}, but must be at least 0 and less than {below}")
    return float(x)


def _wide(x: Array) -> Any:
    """The dtype to compute in: half precision would round most updates to nothing."""
    return np.result_type(x.dtype, np.float32)


def _wide_real(x: Array) -> Any:
    return np.finfo(_wide(x)).dtype


def _squared(x: Array) -> Array:
    return np.square(x.real) + np.square(x.imag) if x.dtype.kind == "c" else np.square(x)


class _Optimiser:
    _holds: str  # what its checkpoints say that they hold

    def _take(self, parameters: Any, lr: float) -> None:
        if isinstance(parameters, Tensor):
            parameters = [parameters]
        if not isinstance(parameters, Mapping):
            parameters = dict(enumerate(parameters))
        if not parameters:
            raise ValueError("there is nothing to optimise: pass model.parameters()")
        for key, p in parameters.items():
            if not isinstance(p, Parameter):
                raise TypeError(
                    f"parameters[{key!r}] is {p!r:.40}: pass Parameters, such as "
                    "model.parameters() or dict(model.named_parameters())"
                )
        self._keys, self._weights = list(parameters), list(parameters.values())
        first = {id(p): k for k, p in reversed(list(enumerate(self._weights)))}
        # A weight that is listed twice gets its whole gradient twice, so it takes only the first.
        self._places = [k for k in sorted(first.values()) if self._weights[k].dtype.kind in "fc"]
        self._lr = State(constant(np.zeros(()), self._weights[0]))
        self._shared = {"lr": self._lr}
        self._moments: list[dict[str, State]] = [{} for _ in self._weights]
        self.lr = lr

    def _add_moment(self, name: str, dtype_for: Any) -> None:
        for k in self._places:
            p = self._weights[k]
            self._moments[k][name] = zeros_for(p, dtype_for(p))

    @property
    def lr(self) -> Any:
        """The learning rate. Setting it, outside a compiled step or inside, compiles nothing."""
        return self._lr.clone() if in_transform() else float(self._lr)

    @lr.setter
    def lr(self, lr: Any) -> None:
        self._lr.assign(lr if isinstance(lr, Tensor) else _number(lr, "lr"))

    def _gradients(self, grads: Any) -> dict[int, Array]:
        """By place, for the weights that this step changes. It checks all before any changes."""
        if isinstance(grads, Mapping):
            if set(grads) != set(self._keys):
                raise ValueError(
                    f"step got gradients for {list(grads)}, but the weights are {self._keys}: give "
                    "the optimiser and grad the same dict, or pass a sequence in the same order"
                )
            grads = [grads[key] for key in self._keys]
        grads = [grads] if isinstance(grads, Tensor) or backend.is_array(grads) else list(grads)
        if len(grads) != len(self._weights):
            raise ValueError(
                f"step got {len(grads)} gradients for {len(self._weights)} weights: give the "
                "optimiser and grad the same weights"
            )
        found = {}
        for k in self._places:
            p = self._weights[k]
            if grads[k] is not None and p.requires_grad:
                g = as_array(grads[k])
                if g.shape != p.shape or device_of(g) != p.device:
                    raise ValueError(
                        f"gradient {self._keys[k]!r} has shape {g.shape} on {device_of(g)}, but "
                        f"its weight has {p.shape} on {p.device}: keep them in the same order"
                    )
                if g.dtype.kind == "c" and p.dtype.kind != "c":
                    raise TypeError(f"gradient {self._keys[k]!r} is complex, but not its weight")
                found[k] = g
        return found

    def step(self, grads: Any) -> None:
        """Update the weights, from their gradients as `grad` gives them. None skips a weight."""
        found = self._gradients(grads)
        move(list(self._shared.values()), self._weights[0].device)  # after a `model.to(...)`
        for p, moments in zip(self._weights, self._moments, strict=True):
            move(list(moments.values()), p.device)
        self._update(found)

    def _update(self, grads: dict[int, Array]) -> None:
        raise NotImplementedError

    def _each(self, grads: dict[int, Array]) -> Iterator[tuple[int, Parameter, Array]]:
        for k, g in grads.items():
            p = self._weights[k]
            with backend.using(p.device):  # for the caller's arithmetic on plain arrays too
                yield k, p, conj(cast(g, _wide(p)))  # a complex gradient is unconjugated

    def _state(self) -> list[tuple[str, Parameter]]:
        pairs = zip(self._keys, self._moments, strict=True)
        own = [(f"{key}.{name}", x) for key, moments in pairs for name, x in moments.items()]
        return [*self._shared.items(), *own]

    def save(self, path: Path) -> None:
        """Write its moments, counts and learning rate to a safetensors file, atomically."""
        checkpoints.write(path, self._state(), self._holds)

    def load(self, path: Path) -> Self:
        """Read what `save` wrote. A `ValueError` lists what does not fit, and changes nothing."""
        checkpoints.read(path, self._state(), self._holds)
        return self


def _for(p: Parameter, x: Array) -> Array:
    """A scalar, in the precision and the place that the update of `p` is computed in."""
    return placed(cast(x, _wide_real(p)), p)


class SGD(_Optimiser):
    """Gradient descent: `v = momentum * v + g + weight_decay * p`, and then `p -= lr * v`."""

    _holds = "SGD"

    def __init__(
        self, parameters: Any, lr: float = 1e-3, momentum: float = 0.0, weight_decay: float = 0.0
    ) -> None:
        self.momentum = _number(momentum, "momentum", 1)
        self.weight_decay = _number(weight_decay, "weight_decay")
        self._take(parameters, lr)
        if momentum:
            self._add_moment("velocity", _wide)

    def _update(self, grads: dict[int, Array]) -> None:
        if self.momentum and not any(self._moments):
            raise ValueError("this SGD was made without momentum, so it keeps no velocity")
        for k, p, g in self._each(grads):
            g = g + p * self.weight_decay if self.weight_decay else g
            if self._moments[k]:
                velocity = self._moments[k]["velocity"]
                velocity.assign(g := velocity * self.momentum + g)
            p.assign(p - g * _for(p, self._lr))


class AdamW(_Optimiser):
    """Adam, with a weight decay that does not pass through its moments."""

    _holds = "AdamW"

    def __init__(
        self,
        parameters: Any,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.01,
    ) -> None:
        self.betas = _number(betas[0], "betas[0]", 1), _number(betas[1], "betas[1]", 1)
        self.eps, self.weight_decay = _number(eps, "eps"), _number(weight_decay, "weight_decay")
        self._take(parameters, lr)
        # A count for each weight, so that one that thaws late starts as the others did.
        counts = constant(np.zeros(len(self._weights), np.int64), self._weights[0])
        self._shared["steps"] = State(counts)
        self._add_moment("mean", _wide)
        self._add_moment("square", _wide_real)

    def _update(self, grads: dict[int, Array]) -> None:
        first, second = self.betas
        steps = self._shared["steps"]
        steps.assign(steps + constant(np.array([k in grads for k in range(len(steps))]), steps))
        count = cast(np.maximum(steps, 1), np.float64)
        # The moments start at zero. Correcting for that is folded into these scalars.
        root = np.sqrt(1 - second**count)
        rates, floors = self._lr * root / (1 - first**count), self.eps * root
        decay = 1 - self._lr * self.weight_decay
        for k, p, g in self._each(grads):
            mean, square = self._moments[k]["mean"], self._moments[k]["square"]
            mean.assign(mean * first + g * (1 - first))
            square.assign(square * second + _squared(g) * (1 - second))
            direction = mean / (np.sqrt(square) + _for(p, floors[k]))
            p.assign(p * _for(p, decay) - direction * _for(p, rates[k]))


def global_norm(grads: Any) -> Array:
    """The Euclidean norm of all the arrays in a tree, taken together, in double precision."""
    leaves = [as_array(g) for g in trees.flatten(grads)[0]]
    if elsewhere(leaves):
        return beside_operands(global_norm, [leaves], {})
    sums = [_squared(cast(g, np.result_type(g.dtype, np.float64))).sum() for g in leaves]
    return np.sqrt(functools.reduce(operator.add, sums) if sums else 0.0)


def clip_by_global_norm(grads: Any, max_norm: float) -> Any:
    """The tree `grads`, scaled down where that is needed to bring its norm to `max_norm`."""
    if not isinstance(max_norm, Tensor) and not max_norm > 0:
        raise ValueError(f"max_norm is {max_norm}, but must be positive")
    if elsewhere([grads]):
        return beside_operands(clip_by_global_norm, [grads, max_norm], {})
    scale = 1 / np.maximum(global_norm(grads) / max_norm, 1)

    def scaled(g: Array) -> Array:
        return cast(g * cast(scale, _wide_real(g)), g.dtype if g.dtype.kind in "fc" else _wide(g))

    return trees.map_leaves(lambda g: scaled(as_array(g)), grads)
