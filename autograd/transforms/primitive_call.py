"""One call of a primitive. It adapts the user's body and rules, on trees, to an op on arrays."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Protocol, TypeAlias

import numpy as np

from autograd.core import trees
from autograd.core.callback import Backward, Packed, Tangent, call
from autograd.core.errors import ConversionError, forgive, unwrapped
from autograd.core.naming import name_of
from autograd.core.plain import is_inexact
from autograd.core.tensor import Tensor, to_plain
from autograd.core.types import Array, Tree
from autograd.engine.batching import is_batched
from autograd.engine.custom_rules import CustomRule
from autograd.engine.forward.transposition import Derivatives
from autograd.engine.returned import received
from autograd.kernels import backend
from autograd.ops.families import zeros
from autograd.ops.shape import clone
from autograd.source.following import for_tensors
from autograd.transforms.types import Function

Arrays: TypeAlias = Sequence[Array]
FlatRule: TypeAlias = Callable[..., Derivatives]  # A `Backward` or a `Tangent`.


class Definition(Protocol):
    """The parts of a `Primitive` that a call uses."""

    _body: Function
    _bprop: Function | None
    _tangent: Function | None

    def _run(self, args: Sequence[object], kwargs: Mapping[str, object]) -> Tree: ...


class PrimitiveCall(CustomRule):
    """The callback for one call. Pass it to the op `call`, with the arrays from `take_arrays`."""

    outputs: Packed  # It is set when the body has run.

    def __init__(
        self, primitive: Definition, args: Sequence[object], kwargs: Mapping[str, object]
    ) -> None:
        self.name, self.primitive = name_of(primitive._body), primitive
        self.inputs = Packed((args, kwargs))
        self.has_bprop, self.has_tangent = bool(primitive._bprop), bool(primitive._tangent)

    # These are properties, because a bound method kept on its own object is a reference cycle.

    @property
    def backward(self) -> Backward | None:  # type: ignore[override]
        return functools.partial(self._apply_rule, self._backward) if self.has_bprop else None

    @property
    def tangent(self) -> Tangent | None:  # type: ignore[override]
        return functools.partial(self._apply_rule, self._tangent) if self.has_tangent else None

    def take_arrays(self) -> list[Array]:
        """Take the arrays out of the arguments, and note how the body should get each."""
        arrays = self.inputs.take()
        self.is_tensor = [isinstance(x, Tensor) for x in arrays]
        # A Python number and a NumPy scalar promote differently only beside a narrower float.
        narrow = any(x.dtype.char in "efF" for x in arrays)
        self.is_number = [narrow and isinstance(x, Tensor) and x.is_weak for x in arrays]
        # Results of these types become arrays. Under `vmap` integers may differ between examples.
        batched = any(map(is_batched, arrays))
        self.number_types = (float, complex, int, bool) if batched else (float, complex)
        return arrays

    def run(self, *arrays: Array) -> tuple[Array, ...]:
        # Both inputs and outputs are copied, because the body may write to the one and reuse the
        # other.
        given = [
            x.item() if number else backend.copy(x) if tensor else x
            for x, tensor, number in zip(arrays, self.is_tensor, self.is_number, strict=True)
        ]
        args, kwargs = self.inputs.fill(given)
        result = self.primitive._run(args, kwargs)
        self.outputs = Packed(
            trees.replace(lambda y: np.array(y)[()] if type(y) in self.number_types else y, result)
        )
        try:
            found = [to_plain(y, "a primitive's result") for y in self.outputs.take()]
        except ConversionError:
            raise ConversionError(
                f"the primitive {self.name} reads a requested weight or a tracked or batched "
                "value by closure, so its rule cannot see it: pass it as an argument"
            ) from None
        return tuple(map(backend.copy, found) if any(self.is_tensor) else found)

    def _apply_rule(
        self, rule: FlatRule, arrays: Arrays, out: Arrays, seeds: Arrays, *wanted: Sequence[bool]
    ) -> Derivatives:
        """Apply `rule` to a whole batch at once or, if it needs plain arrays, to each example.

        `seeds` are cotangents or tangents. Only a backward rule takes `wanted`.
        """
        flat = [*arrays, *out, *seeds]
        if not any(map(is_batched, flat)):
            return rule(arrays, out, seeds, *wanted)
        try:
            return rule(arrays, out, [clone(x) for x in seeds], *wanted)
        except (ConversionError, ValueError) as error:
            if not isinstance(error, ConversionError) and unwrapped(error) is None:
                raise
            forgive(error)
        return list(call.outputs(_PlainRule(self.name, rule, len(arrays), len(out), wanted), *flat))

    def _rule_arguments(
        self, arrays: Arrays, out: Arrays
    ) -> tuple[tuple[object, ...], dict[str, object], object]:
        """The call's `args`, `kwargs` and result, rebuilt from the residuals for a user's rule."""
        pairs = zip(arrays, self.is_tensor, strict=True)
        args, kwargs = self.inputs.fill([_protected(x, tensor) for x, tensor in pairs])
        return args, kwargs, self.outputs.fill([_protected(y, True) for y in out])

    def _backward(
        self, arrays: Arrays, out: Arrays, cotangents: Arrays, wanted: Sequence[bool]
    ) -> Derivatives:
        assert self.primitive._bprop is not None
        args, kwargs, result = self._rule_arguments(arrays, out)
        rule = for_tensors(self.primitive._bprop, [*arrays, *cotangents])
        found = rule(*args, result, self.outputs.fill(cotangents, False), **kwargs)
        who = f"the bprop of {self.name}"
        needed = {index for index, want in zip(self.inputs.places, wanted, strict=True) if want}
        leaves: list[object] = []
        for k, (arg, entry) in enumerate(zip(args, one_per_input(found, args, who), strict=True)):
            arg_leaves, structure = trees.flatten(arg)
            if needed.isdisjoint(range(len(leaves), len(leaves) + len(arg_leaves))):
                entry = None
            leaves += trees.flatten_like(structure, entry, f"result {k} of {who}", f"input {k}")
        if max(needed, default=-1) >= len(leaves):
            raise TypeError(f"{self.name} got a tracked keyword-only argument: pass it by position")
        return [
            _checked(leaves[index], x, who, "an input") if index in needed else None
            for index, x in zip(self.inputs.places, arrays, strict=True)
        ]

    def _tangent(self, arrays: Arrays, out: Arrays, tangents: Arrays) -> Derivatives:
        assert self.primitive._tangent is not None
        args, kwargs, result = self._rule_arguments(arrays, out)
        by_index = dict(zip(self.inputs.places, tangents, strict=True))
        arg_tangents, keyword_tangents = trees.unflatten(
            self.inputs.structure,
            [
                by_index.get(k, 0.0 if type(x) in (int, float, complex) else None)
                for k, x in enumerate(self.inputs.leaves)
            ],
        )
        first_keyword = len(self.is_tensor) - len(Packed(keyword_tangents).places)
        if any(self.is_tensor[first_keyword:]):
            raise TypeError(f"{self.name} got a Tensor by keyword only: pass it by position")
        rule = for_tensors(self.primitive._tangent, [*arrays, *tangents])
        found = rule(*args, result, arg_tangents, **kwargs)
        who = f"the tangent rule of {self.name}"
        leaves = trees.flatten_like(self.outputs.structure, found, f"the result of {who}", "out")
        return [
            _checked(leaves[index], y, who, "an output") if is_inexact(y) else None
            for index, y in zip(self.outputs.places, out, strict=True)
        ]


class _PlainRule(CustomRule):
    """A primitive's rule as an opaque call, which `vmap` loops over."""

    def __init__(
        self,
        name: str,
        rule: FlatRule,
        input_count: int,
        output_count: int,
        wanted: tuple[Sequence[bool], ...],
    ) -> None:
        self.name, self.rule, self.wanted = f"the rule of {name}", rule, wanted
        self.input_count, self.output_count = input_count, output_count

    def run(self, *flat: Array) -> tuple[Array, ...]:
        middle, end = self.input_count, self.input_count + self.output_count
        arrays, out, seeds = flat[:middle], flat[middle:end], flat[end:]
        found = self.rule(arrays, out, [backend.copy(x) for x in seeds], *self.wanted)
        return tuple(
            zeros(x.shape, x.dtype, x) if d is None else backend.copy(to_plain(d, self.name))
            for d, x in zip(found, arrays if self.wanted else out, strict=True)
        )


def _protected(x: Array, copy: bool) -> Array:
    """A residual in a form through which one rule cannot change it for the others."""
    if isinstance(x, Tensor):
        return Tensor(x)
    return backend.copy(x) if copy else backend.read_only(x)


def one_per_input(found: object, args: Sequence[object], who: str) -> Sequence[object]:
    """A rule's result as one entry for each of `args`. A lone entry need not be in a tuple."""
    if not isinstance(found, tuple | list):
        if len(args) == 1:
            return [found]
        count = 1
    else:
        if len(args) == 1 and isinstance(args[0], tuple | list):
            # The result is a sequence, but it may be the gradient of that sequence itself.
            wrapped = len(found) == 1 and (len(args[0]) != 1 or isinstance(found[0], tuple | list))
            return found if wrapped else [found]
        if (count := len(found)) == len(args):
            return found
    raise ValueError(
        f"{who} returned {count} gradients for {len(args)} inputs: "
        "return one per input, with None for those that have none"
    )


def _checked(found: object, primal: Array, who: str, primal_name: str) -> Array | None:
    """One leaf of a rule's result, which must be None or have the shape of its primal."""
    if found is None:
        return None
    try:
        d = received(found)
    except TypeError as error:
        raise TypeError(f"{who} must return arrays or None: {error}") from None
    if d.shape != primal.shape:
        raise ValueError(
            f"{who} returned shape {d.shape} for {primal_name} of shape {primal.shape}: "
            "make them match, summing over any axes that were broadcast"
        )
    return d
