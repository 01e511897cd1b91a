"""Control of the backward pass: `primitive`, `hook_backward`, `recompute`, `stop_gradient`."""

import inspect
import types
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from autograd.core import trees
from autograd.core.callback import Callback, Packed, call
from autograd.core.errors import ConversionError
from autograd.core.operands import as_array
from autograd.core.tensor import WEAK, Array, Tensor, is_inexact, to_plain
from autograd.engine import recompute as recomputing
from autograd.engine.batching import over_examples
from autograd.engine.hooks import checked, name_of, received
from autograd.engine.variables import Spec
from autograd.kernels import backend
from autograd.ops import shape as ops
from autograd.transforms.grad import Function, like


class Primitive:
    """A function that the library does not look into, with the rules that it was given."""

    def __init__(self, body: Function) -> None:
        like(body, self)
        self._body = body
        self._bprop: Function | None = None
        self._tangent: Function | None = None

    def bprop(self, rule: Function) -> Function:
        """Set `rule(*inputs, out, dout)`, which returns a gradient, or None, per input."""
        self._bprop = rule
        return rule

    def tangent(self, rule: Function) -> Function:
        """Set `rule(*inputs, out, tangents)`, which returns the tangent of `out`."""
        self._tangent = rule
        return rule

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if kwargs:
            args, kwargs = self._by_position(args, kwargs)
        use = _Use(self, args, kwargs)
        out = call(use, *use.arrays())
        return use.outputs.fill(out)

    def _by_position(self, args: Any, kwargs: Any) -> tuple[Any, Any]:
        """Keyword arguments that hold Tensors are inputs like any other, so they need a place."""
        if not any(isinstance(x, Tensor) for x in trees.flatten(kwargs)[0]):
            return args, kwargs
        bound = inspect.signature(self._body).bind(*args, **kwargs)
        return bound.args, bound.kwargs


class _Use(Callback):
    """One call of a primitive."""

    outputs: Packed

    def __init__(self, primitive: Primitive, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.name, self.primitive = name_of(primitive._body), primitive
        self.inputs = Packed((args, kwargs))
        if primitive._bprop is not None:
            self.backward = self._backward
        if primitive._tangent is not None:
            self.tangent = self._tangent

    def arrays(self) -> list[Array]:
        return self.inputs.take()

    def run(self, *arrays: Any) -> tuple[Any, ...]:
        args, kwargs = self.inputs.fill([backend.read_only(x) for x in arrays])
        result = self.primitive._body(*args, **kwargs)
        result = trees.replace(
            lambda y: np.array(y)[()] if type(y) in (float, complex) else y, result
        )
        self.outputs = Packed(result)
        try:
            found = [to_plain(y, "a primitive's result") for y in self.outputs.take()]
        except ConversionError:
            raise ConversionError(
                f"the primitive {self.name} reads a requested weight or a tracked value by "
                "closure, so its rule cannot see it: pass it as an argument"
            ) from None
        return tuple(y if backend.is_writable(y) else backend.copy(y) for y in found)

    def _given(self, arrays: Sequence[Array], out: Sequence[Array]) -> tuple[Any, Any, Any]:
        args, kwargs = self.inputs.fill([_guarded(x) for x in arrays])
        return args, kwargs, self.outputs.fill([_guarded(y) for y in out])

    def _backward(
        self, arrays: Sequence[Array], out: Sequence[Array], douts: Any, wanted: Sequence[bool]
    ) -> list[Array]:
        assert self.primitive._bprop is not None
        args, kwargs, result = self._given(arrays, out)
        found = self.primitive._bprop(*args, result, self.outputs.fill(douts, False), **kwargs)
        who = f"the bprop of {self.name}"
        entries = _one_per_input(found, args, who)
        leaves: list[Any] = []
        for k, (arg, entry) in enumerate(zip(args, entries, strict=True)):
            structure = trees.flatten(arg)[1]
            leaves += trees.spread_prefix(structure, entry, f"result {k} of {who}", f"input {k}")
        gradients = []
        for place, x, want in zip(self.inputs.places, arrays, wanted, strict=True):
            if want and place >= len(leaves):
                raise TypeError(
                    f"{self.name} got a tracked keyword-only argument: pass it by position"
                )
            d = leaves[place] if want else None
            gradients.append(None if d is None else _fitting(d, x, who, "an input"))
        return gradients

    def _tangent(self, arrays: Sequence[Array], out: Sequence[Array], tangents: Any) -> list[Array]:
        assert self.primitive._tangent is not None
        args, kwargs, result = self._given(arrays, out)
        directions = self.inputs.fill(tangents, False)[0]
        directions = [0.0 if type(x) is float else t for x, t in zip(args, directions, strict=True)]
        found = self.primitive._tangent(*args, result, tuple(directions), **kwargs)
        who = f"the tangent rule of {self.name}"
        leaves = trees.spread_prefix(self.outputs.structure, found, f"the result of {who}", "out")
        return [
            None if leaves[place] is None else _fitting(leaves[place], y, who, "an output")
            for place, y in zip(self.outputs.places, out, strict=True)
        ]


def _guarded(x: Array) -> Array:
    """A saved value for a rule, which must not change it for other rules."""
    return Tensor(x) if isinstance(x, Tensor) else backend.read_only(x)


def _one_per_input(found: Any, args: Sequence[Any], who: str) -> Sequence[Any]:
    several = isinstance(found, tuple | list)
    if len(args) == 1:
        nested = isinstance(args[0], tuple | list)
        wrapped = several and len(found) == 1 and (not nested or isinstance(found[0], tuple | list))
        if wrapped or not several or nested:
            return found if wrapped else [found]
    if not several or len(found) != len(args):
        raise ValueError(
            f"{who} returned {len(found) if several else 1} gradients for {len(args)} inputs: "
            "return one per input, with None for those that have none"
        )
    return found


def _fitting(d: Any, model: Array, who: str, what: str) -> Array:
    d = received(d)
    if d.shape != model.shape:
        raise ValueError(
            f"{who} returned shape {d.shape} for {what} of shape {model.shape}: make them match, "
            "summing over any axes that were broadcast"
        )
    return d


def primitive(body: Function) -> Primitive:
    """Make `body` opaque: it gets plain arrays, and may call anything.

    Give it a derivative with the decorators `.bprop` and, if wanted, `.tangent`.
    """
    return Primitive(body)


class _Hooked(Callback):
    identity = True

    def __init__(self, hook: Callable[..., Sequence[Array]]) -> None:
        self.name, self.hook = "hook_backward", hook
        self.backward = lambda arrays, out, douts, wanted: hook(*douts)
        self.tangent = lambda arrays, out, tangents: tangents

    def run(self, *arrays: Any) -> tuple[Any, ...]:
        return arrays

    def over_batch(self, batched: Sequence[bool]) -> Callback:
        return _Hooked(lambda *douts: over_examples(self.hook, douts))


def hook_backward(fn: Callable[[tuple[Any, ...]], Any]) -> Function:
    """An identity function whose backward pass calls `fn` with the tuple of the gradients.

    Missing ones are zeros. `fn` may return a tuple to replace them, or None to keep them.
    """
    who = f"the hook {name_of(fn)}"

    def hook(*douts: Array) -> Sequence[Array]:
        new = fn(tuple(ops.clone(g) for g in douts))
        if new is None:
            return douts
        pairs = zip(_one_per_input(new, douts, who), douts, strict=True)
        return [g if d is None else checked(d, Spec(g.shape, g.dtype), who) for d, g in pairs]

    def identity(*xs: Any) -> Any:
        out = call(_Hooked(hook), *map(as_array, xs))
        same = [
            y if isinstance(y, Tensor) and is_inexact(y) else x
            for x, y in zip(xs, out, strict=True)
        ]
        return same[0] if len(xs) == 1 else tuple(same)

    return like(fn, identity)


def recompute(fn: Function) -> Function:
    """`fn`, but under `grad` it saves only its inputs, and runs again in the backward pass."""

    def recomputed(*args: Any, **kwargs: Any) -> Any:
        return recomputing.run(fn, args, kwargs)

    return like(fn, recomputed)


def stop_gradient(tree: Any) -> Any:
    """`tree`, with each Tensor replaced by a copy through which no derivative passes."""
    return trees.replace(_stopped, tree)


def _stopped(x: Any) -> Any:
    if not isinstance(x, Tensor):
        return x
    out = ops.stop_gradient(x)
    if x._alias is WEAK:
        out._alias = WEAK
    return out
