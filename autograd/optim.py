"""Optimisers. Their state is kept in Parameters, so `jit` compiles a training step only once."""

import functools
import math
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, MutableMapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from autograd._training import checkpoints, state_dicts
from autograd._training.files import Path
from autograd._training.state import State, device_of, in_transform, move, on_same_device, zeros_for
from autograd.core import habits, trees
from autograd.core.devices import beside_operands, elsewhere
from autograd.core.errors import GradientWarning
from autograd.core.frames import warn
from autograd.core.operands import as_array
from autograd.core.parameter import Parameter
from autograd.core.tensor import Tensor
from autograd.core.types import Array, DType, NDArray, Tree
from autograd.kernels import backend
from autograd.ops.elementwise.arithmetic import conj
from autograd.ops.families import constant
from autograd.ops.shape import cast
from autograd.transforms.selection import are_requested_in_another_order

__all__ = ["SGD", "AdamW", "clip_by_global_norm", "global_norm"]

_Weights: TypeAlias = Parameter | Iterable[Parameter] | Mapping[Any, Parameter]
_Groups: TypeAlias = Iterable[Mapping[str, Any]]
_Gradients: TypeAlias = Array | Iterable[ArrayLike | None] | Mapping[Any, ArrayLike | None]
_TreeT = TypeVar("_TreeT")
_LABELS = ("name", "initial_lr")  # A group keeps these for its user, and a step ignores them.


def _setting(x: float, name: str, below: float = math.inf) -> float:
    """The hyperparameter `x`, which must be at least 0 and less than `below`."""
    if not 0 <= x < below:
        raise ValueError(f"{name} is {x}, but must be at least 0 and less than {below}")
    return float(x)


def _checked(name: str, value: Any) -> Any:
    """The value of a setting other than the learning rate."""
    if name == "betas":
        return _setting(value[0], "betas[0]", 1), _setting(value[1], "betas[1]", 1)
    if name in _LABELS:
        return value
    return _setting(value, name, 1 if name == "momentum" else math.inf)


def _wide(x: Array) -> DType:
    """The dtype to compute in. Half precision would round most updates to nothing."""
    return np.result_type(x.dtype, np.float32)


def _wide_real(x: Array) -> DType:
    return np.finfo(_wide(x)).dtype


def _squared(x: Array) -> Array:
    """The squared magnitude of each element."""
    return np.square(x.real) + np.square(x.imag) if x.dtype.kind == "c" else np.square(x)


def _keyed(parameters: Any, start: int = 0) -> dict[Any, Parameter]:
    """The weights by their own keys, or else by their positions, which count from `start`."""
    if not isinstance(parameters, Mapping):
        listed = [parameters] if isinstance(parameters, Tensor) else parameters
        parameters = dict(enumerate(listed, start))
    for key, p in parameters.items():
        if not isinstance(p, Parameter):
            raise TypeError(
                f"parameters[{key!r}] is {p!r:.40}: pass Parameters, such as "
                "model.parameters() or dict(model.named_parameters())"
            )
    return dict(parameters)


def _as_groups(parameters: Any) -> list[Mapping[str, Any]]:
    """The constructor's first argument as groups. Bare weights form one."""
    if isinstance(parameters, Iterable) and not isinstance(parameters, Tensor | Mapping):
        parameters = list(parameters)
        if parameters and all(isinstance(each, Mapping) for each in parameters):
            return parameters
    return [{"params": parameters}]


def _rate(state: State) -> float | Tensor:
    return state.clone() if in_transform() else float(state)


def _set_rate(state: State, lr: float | Tensor) -> None:
    state.assign(lr if isinstance(lr, Tensor) else _setting(lr, "lr"))


class _Group(NamedTuple):
    """Weights that share their settings. Pickles store the fields."""

    positions: tuple[int, ...]
    rate: State
    has_own_rate: bool  # If so, setting the optimiser's `lr` leaves it alone.
    settings: dict[str, Any]  # Only those that it does not take from the optimiser.


class _GroupView(MutableMapping[str, Any]):
    """A group as the dict that describes it. Setting an item changes the optimiser."""

    def __init__(self, optimiser: "_Optimiser", index: int) -> None:
        self._optimiser, self._index = optimiser, index

    def _as_dict(self) -> dict[str, Any]:
        optimiser = self._optimiser
        group = optimiser._all_groups()[self._index]
        weights = [optimiser._weights[k] for k in group.positions]
        return {"params": weights, "lr": _rate(group.rate), **optimiser._settings(group)}

    def __getitem__(self, name: str) -> Any:
        return self._as_dict()[name]

    def __setitem__(self, name: str, value: Any) -> None:
        self._optimiser._configure(self._index, name, value)

    def __delitem__(self, name: str) -> None:
        raise TypeError(f"{name!r} cannot be removed from a group: assign another value instead")

    def __iter__(self) -> Iterator[str]:
        return iter(self._as_dict())

    def __len__(self) -> int:
        return len(self._as_dict())

    def __repr__(self) -> str:
        return repr(self._as_dict())


class _Optimiser:
    """The bookkeeping of every optimiser. Its attributes' names are stored in pickles."""

    _holds: str  # The name under which its checkpoints are saved.
    _groups: Sequence[_Group] = ()  # A pickle from before there were groups has none.

    def _set_up(self, parameters: _Weights | _Groups, lr: float) -> None:
        given = _as_groups(parameters)
        positions = self._gather(given)
        first = {id(p): k for k, p in reversed(list(enumerate(self._weights)))}
        # These are the positions of the weights to update. A weight that is listed twice gets its
        # whole gradient at both positions, so only the first one counts.
        self._places = [k for k in sorted(first.values()) if self._weights[k].dtype.kind in "fc"]
        self._moments: list[dict[str, State]] = [{} for _ in self._weights]
        self._groups = [
            _Group(own, State(constant(np.zeros(()), self._weights[0])), "lr" in group, {})
            for own, group in zip(positions, given, strict=True)
        ]
        # `lr` stands for the rate of the first group that has none of its own, if there is one.
        self._lr = min(self._groups, key=lambda group: group.has_own_rate).rate
        self._shared = {  # The state that belongs to no single weight.
            "lr" if group.rate is self._lr else f"groups.{index}.lr": group.rate
            for index, group in enumerate(self._groups)
        }
        for index, group in enumerate(given):
            for name, value in {"lr": lr, **group}.items():
                if name != "params":
                    self._configure(index, name, value)

    def _gather(self, groups: Sequence[Mapping[str, Any]]) -> list[tuple[int, ...]]:
        """Store the groups' weights and keys in order, and return the positions of each group."""
        found: dict[Any, Parameter] = {}
        positions = []
        for index, group in enumerate(groups):
            if "params" not in group:
                raise ValueError(f"group {index} has no weights: list them under the key 'params'")
            own, earlier = _keyed(group["params"], len(found)), set(found.values())
            if repeated := [key for key, p in own.items() if key in found or p in earlier]:
                raise ValueError(
                    f"group {index} repeats the weights or keys {repeated} of an earlier group: "
                    "put each weight in one group, under a key of its own"
                )
            positions.append(tuple(range(len(found), len(found) + len(own))))
            found |= own
        if not found:
            raise ValueError("there is nothing to optimise: pass model.parameters()")
        self._keys, self._weights = list(found), list(found.values())
        return positions

    def _defaults(self) -> dict[str, Any]:
        """The optimiser's own settings, other than the learning rate."""
        raise NotImplementedError

    def _all_groups(self) -> Sequence[_Group]:
        return self._groups or [_Group(tuple(range(len(self._weights))), self._lr, False, {})]

    def _settings(self, group: _Group) -> dict[str, Any]:
        return {**self._defaults(), **group.settings}

    def _configure(self, index: int, name: str, value: Any) -> None:
        """Give one group its own value of a setting."""
        groups = self._all_groups()
        if name == "lr":
            _set_rate(groups[index].rate, value)
        elif name in self._defaults() or name in _LABELS:
            groups[index].settings[name] = _checked(name, value)
            self._groups = groups
        else:
            known = ", ".join(["lr", *self._defaults(), *_LABELS])
            raise ValueError(f"{name!r} is not a setting of a group of {self._holds}: give {known}")

    def _add_moment(
        self, name: str, dtype_for: Callable[[Array], DType], positions: Iterable[int]
    ) -> None:
        for k in set(positions).intersection(self._places):
            p = self._weights[k]
            self._moments[k][name] = zeros_for(p, dtype_for(p))

    def parameters(self) -> list[Parameter]:
        """List the weights, for `grad`.

        Returns:
            The weights of each group in turn, which is the order that `step` expects.
        """
        return list(self._weights)

    @property
    def param_groups(self) -> tuple[_GroupView, ...]:
        """Each group's "params" and settings. A setting can be assigned, as in a dict."""
        return tuple(_GroupView(self, index) for index in range(len(self._all_groups())))

    @property
    def lr(self) -> float | Tensor:
        """The learning rate: a float or, inside a transform, a Tensor.

        Setting it, outside a compiled step or inside one, causes no new compilation. It does not
        change the groups that were made with a rate of their own.
        """
        return _rate(self._lr)

    @lr.setter
    def lr(self, lr: float | Tensor) -> None:
        following = [group for group in self._all_groups() if not group.has_own_rate]
        if not following:
            raise ValueError(
                "every group has a learning rate of its own: set param_groups[k]['lr'] instead"
            )
        for group in following:
            _set_rate(group.rate, lr)

    def _gradients(self, grads: Any) -> dict[int, Array]:
        """The checked gradient of each weight that this step will change, by position."""
        if isinstance(grads, Mapping):
            if set(grads) != set(self._keys):
                raise ValueError(
                    f"step got gradients for {list(grads)}, but the weights are {self._keys}: give "
                    "the optimiser and grad the same dict, or pass a sequence in the same order"
                )
            grads = [grads[key] for key in self._keys]
        elif len(self._groups) > 1 and are_requested_in_another_order(self._weights):
            warn(
                "step takes gradients in the order of the groups, but grad was given the weights "
                "in another order: give it the optimiser's .parameters(), or step with a dict",
                GradientWarning,
            )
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
                        f"its weight has {p.shape} on {p.device}: give grad the weights in the "
                        "order of the optimiser's .parameters()"
                    )
                if g.dtype.kind == "c" and p.dtype.kind != "c":
                    raise TypeError(f"gradient {self._keys[k]!r} is complex, but not its weight")
                found[k] = g
        return found

    def step(self, grads: _Gradients) -> None:
        """Update the weights in place. If any gradient does not fit, none is changed.

        Args:
            grads: A gradient for each weight, as `grad` gives them: in the order of
                `parameters()`, or under the same keys. A weight is skipped if its gradient is None,
                or if it has `requires_grad=False`.
        """
        found = self._gradients(grads)
        # The state follows the weights, which `model.to(...)` may have moved.
        move(list(self._shared.values()), self._weights[0].device)
        for p, moments in zip(self._weights, self._moments, strict=True):
            move(list(moments.values()), p.device)
        self._update(found)

    def _update(self, grads: dict[int, Array]) -> None:
        raise NotImplementedError

    def _each(
        self, group: _Group, grads: dict[int, Array]
    ) -> Iterator[tuple[int, Parameter, Array]]:
        """Each position, weight and direction of ascent, while the weight's device is current."""
        for k in group.positions:
            if k in grads:
                p = self._weights[k]
                with backend.using(p.device):
                    yield k, p, conj(cast(grads[k], _wide(p)))  # `grad` does not conjugate.

    def _state(self) -> list[tuple[str, Parameter]]:
        pairs = zip(self._keys, self._moments, strict=True)
        own = [(f"{key}.{name}", x) for key, moments in pairs for name, x in moments.items()]
        return [*self._shared.items(), *own]

    def state_dict(self) -> dict[str, NDArray]:
        """Copy its moments, counts and learning rates.

        Returns:
            The arrays that `save` would write, by name.
        """
        return state_dicts.copied(self._state())

    def load_state_dict(self, state_dict: Mapping[str, ArrayLike]) -> None:
        """Restore the state that `state_dict` copied.

        Args:
            state_dict: The state of an optimiser with the same weights, groups and settings.

        Raises:
            ValueError: A name, shape or dtype does not fit. Nothing has been changed.
        """
        remedy = "make the optimiser with the same weights, groups and settings"
        state_dicts.restore(self._state(), state_dict, True, remedy)

    def save(self, path: Path) -> None:
        """Write its moments, counts and learning rates to a safetensors file, atomically.

        Args:
            path: The file to create or replace. Its folder must exist.
        """
        checkpoints.write(path, self._state(), self._holds)

    def load(self, path: Path) -> Self:
        """Restore the state that `save` wrote.

        Args:
            path: A safetensors file.

        Returns:
            This optimiser.

        Raises:
            ValueError: The file is damaged or does not fit. Nothing has been changed.
        """
        checkpoints.read(path, self._state(), self._holds)
        return self


def _scalar_for(p: Parameter, x: Array) -> Array:
    """The scalar `x`, in the precision and on the device of the update of `p`."""
    return on_same_device(cast(x, _wide_real(p)), p)


class SGD(_Optimiser):
    """Gradient descent: `v = momentum * v + g + weight_decay * p`, and then `p -= lr * v`.

    Args:
        parameters: The weights to update: one Parameter, an iterable of them such as
            `model.parameters()`, or a dict of them. Or a list of groups: each is a dict with such
            weights under "params", and with any of the settings below that differ for them.
        lr: The learning rate.
        momentum: The share of the velocity `v` that is kept at each step. With 0, none is stored.
        weight_decay: The multiple of each weight that is added to its gradient.

    Example:
        >>> w = Parameter(np.array([1.0, 2.0]))
        >>> SGD([w], lr=0.5).step([np.ones(2)])
        >>> w.data
        array([0.5, 1.5])
    """

    _holds = "SGD"

    def __init__(
        self,
        parameters: _Weights | _Groups,
        lr: float = 1e-3,
        momentum: float = 0.0,
        weight_decay: float = 0.0,
    ) -> None:
        self.momentum = _checked("momentum", momentum)
        self.weight_decay = _checked("weight_decay", weight_decay)
        self._set_up(parameters, lr)
        for group in self._groups:
            if self._settings(group)["momentum"]:
                self._add_moment("velocity", _wide, group.positions)

    def _defaults(self) -> dict[str, Any]:
        return {"momentum": self.momentum, "weight_decay": self.weight_decay}

    def _update(self, grads: dict[int, Array]) -> None:
        groups = [(group, self._settings(group)) for group in self._all_groups()]
        for group, settings in groups:
            lacking = [k for k in group.positions if k in grads and not self._moments[k]]
            if settings["momentum"] and lacking:
                raise ValueError("this SGD was made without momentum, so it keeps no velocity")
        for group, settings in groups:
            for k, p, g in self._each(group, grads):
                g = g + p * settings["weight_decay"] if settings["weight_decay"] else g
                if self._moments[k]:
                    velocity = self._moments[k]["velocity"]
                    velocity.assign(g := velocity * settings["momentum"] + g)
                p.assign(p - g * _scalar_for(p, group.rate))


class AdamW(_Optimiser):
    """Adam, with a weight decay that does not pass through its moments.

    Args:
        parameters: The weights to update: one Parameter, an iterable of them such as
            `model.parameters()`, or a dict of them. Or a list of groups: each is a dict with such
            weights under "params", and with any of the settings below that differ for them.
        lr: The learning rate.
        betas: The decay rates of the running means of the gradient and of its square.
        eps: A number that is added to the root of the mean square, to avoid dividing by zero.
        weight_decay: Each step multiplies the weights by `1 - lr * weight_decay`.

    Example:
        >>> w = Parameter(np.array([1.0, 2.0]))
        >>> AdamW([w], lr=0.5, weight_decay=0).step([np.ones(2)])
        >>> w.data.round(3)
        array([0.5, 1.5])
    """

    _holds = "AdamW"

    def __init__(
        self,
        parameters: _Weights | _Groups,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.01,
    ) -> None:
        self.betas, self.eps = _checked("betas", betas), _checked("eps", eps)
        self.weight_decay = _checked("weight_decay", weight_decay)
        self._set_up(parameters, lr)
        # Each weight counts its own steps, so that one that is unfrozen late starts afresh.
        counts = constant(np.zeros(len(self._weights), np.int64), self._weights[0])
        self._shared["steps"] = State(counts)
        self._add_moment("mean", _wide, self._places)
        self._add_moment("square", _wide_real, self._places)

    def _defaults(self) -> dict[str, Any]:
        return {"betas": self.betas, "eps": self.eps, "weight_decay": self.weight_decay}

    def _update(self, grads: dict[int, Array]) -> None:
        steps = self._shared["steps"]
        steps.assign(steps + constant(np.array([k in grads for k in range(len(steps))]), steps))
        count = cast(np.maximum(steps, 1), np.float64)
        for group in self._all_groups():
            settings = self._settings(group)
            first, second = settings["betas"]
            # The moments start at zero. Correcting for that is folded into these scalars.
            root = np.sqrt(1 - second**count)
            rates, floors = group.rate * root / (1 - first**count), settings["eps"] * root
            decay = 1 - group.rate * settings["weight_decay"]
            for k, p, g in self._each(group, grads):
                mean, square = self._moments[k]["mean"], self._moments[k]["square"]
                mean.assign(mean * first + g * (1 - first))
                square.assign(square * second + _squared(g) * (1 - second))
                direction = mean / (np.sqrt(square) + _scalar_for(p, floors[k]))
                p.assign(p * _scalar_for(p, decay) - direction * _scalar_for(p, rates[k]))


def global_norm(grads: Tree) -> Array:
    """The Euclidean norm of all the arrays in a tree, taken together, in double precision.

    Args:
        grads: An array, or nested containers of arrays.

    Returns:
        A scalar.
    """
    leaves = [as_array(g) for g in trees.flatten(grads)[0]]
    if elsewhere(leaves):
        return beside_operands(global_norm, [leaves], {})
    sums = [_squared(cast(g, np.result_type(g.dtype, np.float64))).sum() for g in leaves]
    return np.sqrt(functools.reduce(operator.add, sums) if sums else 0.0)


def clip_by_global_norm(grads: _TreeT, max_norm: float | Tensor) -> _TreeT:
    """Scale a tree of gradients down, if necessary, so that its `global_norm` is `max_norm`.

    Args:
        grads: An array, or nested containers of arrays.
        max_norm: The largest norm to allow. It must be positive.

    Returns:
        A new tree of the same structure.

    Example:
        >>> clip_by_global_norm([np.array([6.0, 8.0])], 5.0)
        [array([3., 4.])]
    """
    if not isinstance(max_norm, Tensor) and not max_norm > 0:
        raise ValueError(f"max_norm is {max_norm}, but must be positive")
    if elsewhere([grads]):
        return beside_operands(clip_by_global_norm, [grads, max_norm], {})
    scale = 1 / np.maximum(global_norm(grads) / max_norm, 1)

    def scaled(g: Array) -> Array:
        return cast(g * cast(scale, _wide_real(g)), g.dtype if g.dtype.kind in "fc" else _wide(g))

    return trees.map_leaves(lambda g: scaled(as_array(g)), grads)


if not TYPE_CHECKING:
    _Optimiser.zero_grad = habits.Absent("zero_grad", habits.ZERO_GRAD, "an optimiser")

    def __getattr__(name: str) -> object:
        raise habits.missing_from(__name__, name, habits.OPTIM_ATTRIBUTES)
