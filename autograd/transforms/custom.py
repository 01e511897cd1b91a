"""Control of the backward pass: `primitive`, `hook_backward`, `recompute`, `stop_gradient`."""

import functools
import inspect
import types
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from autograd.core import labels, trees
from autograd.core.callback import Callback, Packed, call
from autograd.core.dispatch import is_weak
from autograd.core.errors import ConversionError, unwrapped
from autograd.core.naming import name_of, named_after
from autograd.core.operands import as_array
from autograd.core.plain import is_inexact
from autograd.core.tensor import ACTIVE, Tensor, enclosing, holds_tensor, to_plain
from autograd.core.types import Array, ArrayType
from autograd.engine.batching import is_batched, over_examples
from autograd.engine.custom_rules import CustomRule
from autograd.engine.returned import checked, received
from autograd.engine.reverse import recompute as recomputing
from autograd.kernels import backend
from autograd.ops import shape as ops
from autograd.ops.families import zeros
from autograd.transforms.grad import Function


class Primitive:
    """A function that the library does not look into, with the rules that it was given."""

    __qualname__: str

    def __init__(self, body: Function) -> None:
        named_after(body, self)
        self._body = body
        self._bprop: Function | None = None
        self._tangent: Function | None = None
        self._arity = 0  # how many inputs the rules insist on getting by position

    def bprop(self, rule: Function) -> Function:
        """Set `rule(*inputs, out, dout)`, which returns a gradient, or None, per input."""
        self._bprop = self._noted(rule)
        return rule

    def tangent(self, rule: Function) -> Function:
        """Set `rule(*inputs, out, tangents)`, which returns the tangent of `out`."""
        self._tangent = self._noted(rule)
        return rule

    def _noted(self, rule: Function) -> Function:
        self._arity = sum(p.default is p.empty for p in _positional(rule)) - 2
        return rule

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __reduce__(self) -> str:
        return self.__qualname__  # by name, like the function that it replaces

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if kwargs or len(args) < self._arity:
            args = self._by_position(args, kwargs)
        use = _Use(self, args, kwargs)
        out = call(use, *use.arrays())
        return use.outputs.fill(out)

    def _run(self, args: Any, kwargs: Any) -> Any:
        """The body, outside the transforms, so that `autograd.numpy.zeros` is a plain array.

        A transform that must see the body read a Parameter stays in force.
        """
        if any(t.weights or not (t.differentiates or t.batched) for t in enclosing(ACTIVE.get())):
            return self._body(*args, **kwargs)
        token = ACTIVE.set(None)
        try:
            return self._body(*args, **kwargs)
        finally:
            ACTIVE.reset(token)

    def _by_position(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
        """`args`, followed by the keywords and defaults that are inputs to the rules."""
        rest = _positional(self._body)[len(args) :]
        tensors = [
            k + 1 for k, p in enumerate(rest) if holds_tensor(trees.flatten(kwargs.get(p.name))[0])
        ]
        for p in rest[: max(0, self._arity - len(args), *tensors)]:
            if p.name not in kwargs and p.default is p.empty:
                break  # the call itself will say what is missing
            args += (kwargs.pop(p.name, p.default),)
        return args


def _positional(fn: Function) -> list[inspect.Parameter]:
    try:
        parameters = inspect.signature(fn).parameters.values()
    except ValueError:  # compiled code need not have a signature
        return []
    return [p for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]


class _Use(CustomRule):
    """One call of a primitive."""

    outputs: Packed

    def __init__(self, primitive: Primitive, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.name, self.primitive = name_of(primitive._body), primitive
        self.inputs = Packed((args, kwargs))
        self.has_bprop, self.has_tangent = bool(primitive._bprop), bool(primitive._tangent)

    # Properties, because a bound method kept on its own object is a reference cycle.

    @property
    def backward(self) -> Any:  # type: ignore[override]
        return functools.partial(self._looping, self._backward) if self.has_bprop else None

    @property
    def tangent(self) -> Any:  # type: ignore[override]
        return functools.partial(self._looping, self._tangent) if self.has_tangent else None

    def arrays(self) -> list[Array]:
        arrays = self.inputs.take()
        self.tensors = [isinstance(x, Tensor) for x in arrays]
        # Beside single precision it shows whether a number is Python's or NumPy's.
        narrow = any(x.dtype.char in "efF" for x in arrays)
        self.weak = [narrow and isinstance(x, Tensor) and x.is_weak for x in arrays]
        # Whatever differs between the examples of a batch must come out as an array.
        looped = any(map(is_batched, arrays))
        self.numbers = (float, complex, int, bool) if looped else (float, complex)
        return arrays

    def run(self, *arrays: Any) -> tuple[Any, ...]:
        # Copies both ways: the body may write to what it gets, and reuse what it returns.
        given = [
            x.item() if weak else backend.copy(x) if tensor else x
            for x, tensor, weak in zip(arrays, self.tensors, self.weak, strict=True)
        ]
        args, kwargs = self.inputs.fill(given)
        result = self.primitive._run(args, kwargs)
        self.outputs = Packed(
            trees.replace(lambda y: np.array(y)[()] if type(y) in self.numbers else y, result)
        )
        try:
            found = [to_plain(y, "a primitive's result") for y in self.outputs.take()]
        except ConversionError:
            raise ConversionError(
                f"the primitive {self.name} reads a requested weight or a tracked or batched "
                "value by closure, so its rule cannot see it: pass it as an argument"
            ) from None
        return tuple(map(backend.copy, found) if any(self.tensors) else found)

    def _looping(self, rule: Function, arrays: Any, out: Any, given: Any, *wanted: Any) -> Any:
        """`rule` on a whole batch at once or, if it needs plain arrays, on each example."""
        flat = [*arrays, *out, *given]
        if not any(map(is_batched, flat)):
            return rule(arrays, out, given, *wanted)
        try:
            return rule(arrays, out, [ops.clone(x) for x in given], *wanted)
        except (ConversionError, ValueError) as error:
            if not isinstance(error, ConversionError) and unwrapped(error) is None:
                raise
        return list(call(_PlainRule(self.name, rule, len(arrays), len(out), wanted), *flat))

    def _given(self, arrays: Sequence[Array], out: Sequence[Array]) -> tuple[Any, Any, Any]:
        pairs = zip(arrays, self.tensors, strict=True)
        args, kwargs = self.inputs.fill([_guarded(x, tensor) for x, tensor in pairs])
        return args, kwargs, self.outputs.fill([_guarded(y, True) for y in out])

    def _backward(
        self, arrays: Sequence[Array], out: Sequence[Array], douts: Any, wanted: Sequence[bool]
    ) -> list[Array]:
        assert self.primitive._bprop is not None
        args, kwargs, result = self._given(arrays, out)
        found = self.primitive._bprop(*args, result, self.outputs.fill(douts, False), **kwargs)
        who = f"the bprop of {self.name}"
        places = {place for place, want in zip(self.inputs.places, wanted, strict=True) if want}
        leaves: list[Any] = []
        for k, (arg, entry) in enumerate(zip(args, _one_per_input(found, args, who), strict=True)):
            own, structure = trees.flatten(arg)
            needed = not places.isdisjoint(range(len(leaves), len(leaves) + len(own)))
            entry = entry if needed else None
            leaves += trees.flatten_like(structure, entry, f"result {k} of {who}", f"input {k}")
        if max(places, default=-1) >= len(leaves):
            raise TypeError(f"{self.name} got a tracked keyword-only argument: pass it by position")
        return [
            _fitting(leaves[place], x, who, "an input") if place in places else None
            for place, x in zip(self.inputs.places, arrays, strict=True)
        ]

    def _tangent(self, arrays: Sequence[Array], out: Sequence[Array], tangents: Any) -> list[Array]:
        assert self.primitive._tangent is not None
        args, kwargs, result = self._given(arrays, out)
        by_place = dict(zip(self.inputs.places, tangents, strict=True))
        directions, keywords = trees.unflatten(
            self.inputs.structure,
            [
                by_place.get(k, 0.0 if type(x) in (int, float, complex) else None)
                for k, x in enumerate(self.inputs.leaves)
            ],
        )
        first = len(self.tensors) - len(Packed(keywords).places)
        if any(self.tensors[first:]):
            raise TypeError(f"{self.name} got a Tensor by keyword only: pass it by position")
        found = self.primitive._tangent(*args, result, directions, **kwargs)
        who = f"the tangent rule of {self.name}"
        leaves = trees.flatten_like(self.outputs.structure, found, f"the result of {who}", "out")
        return [
            _fitting(leaves[place], y, who, "an output") if is_inexact(y) else None
            for place, y in zip(self.outputs.places, out, strict=True)
        ]


class _PlainRule(CustomRule):
    """A primitive's rule as an opaque call, which `vmap` loops over."""

    def __init__(self, name: str, rule: Function, inputs: int, outputs: int, wanted: Any) -> None:
        self.name, self.rule, self.wanted = f"the rule of {name}", rule, wanted
        self.inputs, self.outputs = inputs, outputs

    def run(self, *flat: Any) -> tuple[Any, ...]:
        end = self.inputs + self.outputs
        arrays, out, given = flat[: self.inputs], flat[self.inputs : end], flat[end:]
        found = self.rule(arrays, out, [backend.copy(x) for x in given], *self.wanted)
        return tuple(
            zeros(x.shape, x.dtype, x) if d is None else backend.copy(to_plain(d, self.name))
            for d, x in zip(found, arrays if self.wanted else out, strict=True)
        )


def _guarded(x: Array, copy: bool) -> Array:
    """A saved value for a rule, which must not change it for other rules."""
    if isinstance(x, Tensor):
        return Tensor(x)
    return backend.copy(x) if copy else backend.read_only(x)


def _one_per_input(found: Any, args: Sequence[Any], who: str) -> Sequence[Any]:
    several = isinstance(found, tuple | list)
    if len(args) == 1:
        nested = isinstance(args[0], tuple | list)
        wrapped = several and len(found) == 1
        if wrapped and nested and len(args[0]) == 1:
            wrapped = isinstance(found[0], tuple | list)
        if wrapped or not several or nested:
            return found if wrapped else [found]
    if not several or len(found) != len(args):
        raise ValueError(
            f"{who} returned {len(found) if several else 1} gradients for {len(args)} inputs: "
            "return one per input, with None for those that have none"
        )
    return found


def _fitting(d: Any, model: Array, who: str, what: str) -> Array:
    if d is None:
        return None
    try:
        d = received(d)
    except TypeError as error:
        raise TypeError(f"{who} must return arrays or None: {error}") from None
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

    def identity(*xs: Any) -> Any:
        leaves, structure = trees.flatten(xs)
        packed = Packed(trees.map_leaves(lambda x: as_array(x) if is_weak(x) else x, xs))

        def hook(*douts: Array) -> Sequence[Array]:
            given = packed.fill([ops.clone(g) for g in douts], False)
            new = fn(given)
            if new is None:
                return douts
            entries = tuple(_one_per_input(new, given, who))
            found = trees.flatten_like(structure, entries, f"the result of {who}", "its argument")
            return [
                g if found[k] is None else checked(found[k], ArrayType(g.shape, g.dtype), who)
                for k, g in zip(packed.places, douts, strict=True)
            ]

        out = call(_Hooked(hook), *packed.take())
        for k, y in zip(packed.places, out, strict=True):
            if isinstance(y, Tensor) and is_inexact(y):
                y.is_weak = is_weak(leaves[k])
                leaves[k] = labels.labelled_like(y, leaves[k])
        same = trees.unflatten(structure, leaves)
        return same[0] if len(xs) == 1 else same

    return named_after(fn, identity)


def recompute(fn: Function) -> Function:
    """`fn`, but under `grad` it saves only its inputs, and runs again in the backward pass."""

    def recomputed(*args: Any, **kwargs: Any) -> Any:
        return recomputing.run(fn, args, kwargs)

    return named_after(fn, recomputed)


def stop_gradient(tree: Any) -> Any:
    """`tree`, with each Tensor replaced by a copy through which no derivative passes."""
    return trees.replace(_stopped, tree)


def _stopped(x: Any) -> Any:
    if (held := labels.bare(x)) is not x:
        return labels.labelled_like(_stopped(held), x)
    if not isinstance(x, Tensor):
        return x
    out = ops.stop_gradient(x)
    if x.is_weak:
        out.is_weak = True
    return out
