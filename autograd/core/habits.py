"""Pointers for the habits of PyTorch and JAX: each error says what to write here instead."""

import functools
from collections.abc import Callable, Iterable, Mapping
from typing import NoReturn, TypeVar

F = TypeVar("F", bound=Callable[..., object])

_BY_TRANSFORM = (
    "gradients are return values here. Put the computation in a function, and call "
    "autograd.value_and_grad(loss, weights)(*args) or autograd.grad(f)(x)"
)
_BY_REQUEST = "a transform tracks what it is asked for, as in autograd.grad(f, (0, 1))(x, y)"
_ATTRIBUTES = {
    "backward": _BY_TRANSFORM,
    "grad": _BY_TRANSFORM,
    "grad_fn": "autograd.graph(f, x) shows the backward graph",
    "retain_grad": "t.register_hook(fn) shows the gradient of an intermediate value",
    "requires_grad": _BY_REQUEST,
    "requires_grad_": _BY_REQUEST,
    "detach": "write autograd.stop_gradient(t)",
    "numpy": "write np.asarray(autograd.stop_gradient(t))",
    "cpu": "write t.to('cpu')",
    "cuda": "write t.to('cuda')",
    "dim": "write t.ndim",
    "numel": "write t.size",
    "permute": "write t.transpose(axes)",
    "unsqueeze": "write np.expand_dims(t, axis)",
    "expand": "write np.broadcast_to(t, shape)",
    "contiguous": "write np.ascontiguousarray(t)",
    "float": "write t.astype(np.float32)",
    "double": "write t.astype(np.float64)",
    "masked_fill": "write np.where(mask, value, t)",
    "clamp": "write t.clip(low, high)",
    "softmax": "write autograd.nn.softmax(t, axis)",
    "zero_": "write t[...] = 0",
    "at": "arrays are mutable here, so write y = t.copy(), and then y[i] = v",
    "block_until_ready": "leave the call out, since reading a result waits for it",
    **{name: f"write np.{name}(t)" for name in "abs cos exp log sin sqrt tanh".split()},
}
_KEYWORDS = {
    "dim": "axis",
    "dims": "axis",
    "keepdim": "keepdims",
    "unbiased": "ddof",
    "in_dims": "in_axes",
    "out_dims": "out_axes",
}
_NOT_STATIC = "Leave it out: jit finds for itself which arguments a program depends on."
_REMEDIES = {
    **{theirs: f"Here it is called {ours}=." for theirs, ours in _KEYWORDS.items()},
    "argnums": "Here it is called argnum= or grad_position=, and is the second argument.",
    "static_argnums": _NOT_STATIC,
    "static_argnames": _NOT_STATIC,
}
FOREIGN_KEYWORDS = frozenset(_REMEDIES)
MODULE_ATTRIBUTES = {
    "no_grad": "nothing is recorded outside a transform, and inside one there is stop_gradient",
    "backward": _BY_TRANSFORM,
    "Function": "give a function its own derivative with autograd.primitive and .bprop",
    "custom_vjp": "give a function its own derivative with autograd.primitive and .bprop",
    "custom_jvp": "give a function its own derivative with autograd.primitive and .tangent",
    "compile": "write autograd.jit(f)",
    "tensor": "pass a NumPy array, or make a weight with autograd.Parameter(array)",
}
_LIST_OF_LAYERS = "use a plain list or dict, in which parameters() finds the layers"
NN_ATTRIBUTES = {
    "Parameter": "write autograd.Parameter(array)",
    **dict.fromkeys(["ModuleList", "ModuleDict", "ParameterList"], _LIST_OF_LAYERS),
    "Identity": "write nn.Sequential()",
    "Flatten": "Sequential takes functions, so write lambda x: x.reshape(len(x), -1)",
    "AdaptiveAvgPool2d": "for an output of size 1, write x.mean((-2, -1), keepdims=True)",
    "Tanh": "Sequential takes functions, so write np.tanh",
    "Sigmoid": "Sequential takes functions, so write scipy.special.expit",
    "GELU": "Sequential takes functions, so write nn.gelu",
    "CrossEntropyLoss": "write nn.cross_entropy(logits, labels)",
    "MSELoss": "write np.mean((output - target) ** 2)",
    "functional": "the functions are in autograd.nn itself, as in nn.relu",
    "init": "assign the first values, as in layer.weight[...] = array",
}
OPTIM_ATTRIBUTES = {
    "Adam": "AdamW(parameters, weight_decay=0) is Adam without weight decay",
    "lr_scheduler": "set optimiser.lr, or each group's 'lr', before a step",
}
ZERO_GRAD = "leave the call out, since gradients are return values here and do not add up"


def missing_from(module: str, name: str, remedies: Mapping[str, str]) -> AttributeError:
    """The error for a name that `module` lacks."""
    remedy = f": {remedies[name]}" if name in remedies else ""
    return AttributeError(f"module {module!r} has no attribute {name!r}{remedy}")


class Absent:
    """An attribute that does not exist, as `hasattr` confirms, and whose error has a remedy.

    A `__getattr__` could give the same errors, but would slow down every attribute of a Tensor.
    """

    def __init__(self, name: str, remedy: str, owner: str = "a Tensor") -> None:
        self._message = f"{owner} has no attribute {name!r}: {remedy}"

    def __get__(self, instance: object, owner: type | None = None) -> NoReturn:
        raise AttributeError(self._message)


class Habits:
    """Gives a Tensor the errors for the attributes that it has in other libraries."""

    __slots__ = ()


for _name, _remedy in _ATTRIBUTES.items():
    setattr(Habits, _name, Absent(_name, _remedy))


def point_out_keywords(error: TypeError, keywords: Iterable[str]) -> None:
    """If `error` is about a keyword from another library, raise one that has the remedy too."""
    for name in keywords:
        if name in _REMEDIES and f"unexpected keyword argument {name!r}" in str(error):
            raise TypeError(f"{name}= is not a keyword of this call. {_REMEDIES[name]}") from None


def explains_keywords(fn: F) -> F:
    """Make `fn` give the remedy when it is called with a keyword from another library."""

    @functools.wraps(fn)
    def explaining(*args: object, **kwargs: object) -> object:
        try:
            return fn(*args, **kwargs)
        except TypeError as error:
            point_out_keywords(error, kwargs)
            raise

    return explaining  # type: ignore[return-value]
