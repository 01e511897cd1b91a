"""Control of the backward pass: `primitive`, `hook_backward`, `recompute`, `stop_gradient`."""

from __future__ import annotations

import inspect
import types
from collections.abc import Callable, Mapping, Sequence
from typing import Concatenate, Generic, ParamSpec, Protocol, Self, TypeVar, overload

from autograd.core import labels, trees
from autograd.core.callback import Callback, Packed, call
from autograd.core.dispatch import is_weak
from autograd.core.naming import name_of, named_after
from autograd.core.operands import as_array
from autograd.core.plain import is_inexact
from autograd.core.tensor import ACTIVE, Tensor, enclosing, holds_tensor
from autograd.core.types import Array, ArrayType, Tree
from autograd.engine.batching import over_examples
from autograd.engine.mutation.reach import check_reach
from autograd.engine.mutation.shadows import SHADOWS
from autograd.engine.returned import checked
from autograd.engine.reverse import recompute as recomputing
from autograd.kernels import backend
from autograd.ops import shape as ops
from autograd.source.following import follow
from autograd.transforms.pickling import global_name, picklable
from autograd.transforms.primitive_call import PrimitiveCall, one_per_input
from autograd.transforms.types import Function, P, R, Transformable, Ts

T = TypeVar("T")
Q = ParamSpec("Q")
RuleT = TypeVar("RuleT", bound=Callable[..., object])


class Primitive(Generic[P, R]):
    """A function that the library does not look into, with the rules that it was given."""

    __qualname__: str

    def __init__(self, body: Transformable[P, R]) -> None:
        named_after(body, self)
        self._body: Function = body
        self._bprop: Function | None = None
        self._tangent: Function | None = None
        self._arity = 0  # The number of inputs that the rules need to get by position.

    def bprop(self, rule: RuleT) -> RuleT:
        """Set the rule for reverse mode. Use this as a decorator.

        Args:
            rule: `rule(*inputs, out, dout)` returns a gradient, or None, for each input. Their
                number and shapes are checked. If the rule has a parameter before `out` for a
                keyword or default argument, it gets that argument by position. Other keyword
                arguments are passed as keywords.

        Returns:
            `rule` itself.
        """
        self._arity, self._bprop = _input_count(rule), rule
        return rule

    def tangent(self, rule: RuleT) -> RuleT:
        """Set the rule for forward mode, which is otherwise derived from `bprop`.

        Args:
            rule: `rule(*inputs, out, tangents)` gets a tuple with the tangent of each input, and
                returns the tangent of `out`.

        Returns:
            `rule` itself.
        """
        self._arity, self._tangent = _input_count(rule), rule
        return rule

    @overload
    def __get__(self, instance: None, owner: type | None = None) -> Self: ...
    @overload
    def __get__(
        self: Primitive[Concatenate[T, Q], R], instance: T, owner: type | None = None
    ) -> Callable[Q, R]: ...
    def __get__(self, instance: object, owner: type | None = None) -> object:
        return self if instance is None else types.MethodType(self, instance)

    def __reduce__(self) -> str | tuple[object, ...]:
        # The rules are its state, which is set last, because they may call the primitive itself.
        return global_name(self) or (object.__new__, (type(self),), vars(self))

    def __copy__(self) -> Self:
        return self  # The `copy` module treats any function so.

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        inputs = self._by_position(args, kwargs) if kwargs or len(args) < self._arity else args
        callback = PrimitiveCall(self, inputs, kwargs)
        out = call.outputs(callback, *callback.take_arrays())
        return callback.outputs.fill(out)

    def _run(self, args: Sequence[object], kwargs: Mapping[str, object]) -> Tree:
        """Run the body outside the transforms, so that `autograd.numpy.zeros` is a plain array.

        The transforms stay in force if one of them must see the body read a Parameter.
        """
        if SHADOWS:
            holders = [x for x in trees.flatten((args, kwargs))[0] if not backend.is_array(x)]
            check_reach(f"the primitive {name_of(self._body)}", self._body, holders)
        if any(t.weights or not (t.differentiates or t.batched) for t in enclosing(ACTIVE.get())):
            return self._body(*args, **kwargs)
        token = ACTIVE.set(None)
        try:
            return self._body(*args, **kwargs)
        finally:
            ACTIVE.reset(token)

    def _by_position(
        self, args: tuple[object, ...], kwargs: dict[str, object]
    ) -> tuple[object, ...]:
        """`args`, followed by the keywords and defaults that the rules need by position.

        Those keywords are removed from `kwargs`.
        """
        rest = _positional(self._body)[len(args) :]
        up_to_a_tensor = [
            k + 1 for k, p in enumerate(rest) if holds_tensor(trees.flatten(kwargs.get(p.name))[0])
        ]
        for p in rest[: max(0, self._arity - len(args), *up_to_a_tensor)]:
            if p.name not in kwargs and p.default is p.empty:
                break  # Calling the body will report the missing argument.
            args += (kwargs.pop(p.name, p.default),)
        return args


def _positional(fn: Callable[..., object]) -> list[inspect.Parameter]:
    try:
        parameters = inspect.signature(fn).parameters.values()
    except ValueError:  # Compiled code need not have a signature.
        return []
    return [p for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]


def _input_count(rule: Callable[..., object]) -> int:
    """The number of a rule's required parameters, less the two for the output and the seed."""
    return sum(p.default is p.empty for p in _positional(rule)) - 2


def primitive(body: Transformable[P, R]) -> Primitive[P, R]:
    """Make a function opaque, so that its derivative comes from rules that you give.

    Args:
        body: The function. It gets plain arrays, and may call anything. It must take each tracked
            value and each requested weight as an argument, and not by closure.

    Returns:
        A function with the same arguments and results. Give it a derivative with its decorator
        `.bprop` and, optionally, a rule for forward mode with `.tangent`.

    Example:
        >>> @primitive
        ... def cube(x):
        ...     return x**3
        >>> @cube.bprop
        ... def _(x, out, dout):
        ...     return 3 * x**2 * dout
        >>> grad(cube)(2.0)
        np.float64(12.0)
    """
    return Primitive(body)


class _Hooked(Callback):
    """An identity whose backward rule passes the cotangents through `hook`."""

    identity = True

    def __init__(self, hook: Callable[..., Sequence[Array | None]]) -> None:
        self.name, self.hook = "hook_backward", hook
        self.backward = lambda arrays, out, cotangents, wanted: hook(*cotangents)
        self.tangent = lambda arrays, out, tangents: tangents

    def run(self, *arrays: Array) -> tuple[Array, ...]:
        return arrays

    def over_batch(self, batched: Sequence[bool]) -> Callback:
        return _Hooked(lambda *cotangents: over_examples(self.hook, cotangents))


class Identity(Protocol):
    """Returns its one argument, or the tuple of several."""

    @overload
    def __call__(self, x: T, /) -> T: ...
    @overload
    def __call__(self, *xs: *Ts) -> tuple[*Ts]: ...


@picklable
def hook_backward(fn: Callable[[tuple[Tree, ...]], object]) -> Identity:
    """Make an identity function that calls `fn` in the backward pass.

    Args:
        fn: Gets a tuple with the gradient of each argument, in which a missing one is zeros. It
            returns a tuple to replace them, or None to keep them.

    Returns:
        A function that returns its one argument, or the tuple of several.

    Example:
        >>> reverse = hook_backward(lambda gradients: (-gradients[0],))
        >>> grad(lambda x: 3 * reverse(x))(1.0)
        np.float64(-3.0)
    """
    who = f"the hook {name_of(fn)}"

    def identity(*xs: Tree) -> Tree:
        leaves, structure = trees.flatten(xs)
        packed = Packed(trees.map_leaves(lambda x: as_array(x) if is_weak(x) else x, xs))

        def hook(*cotangents: Array) -> Sequence[Array]:
            given = packed.fill([ops.clone(g) for g in cotangents], False)
            new = fn(given)
            if new is None:
                return cotangents
            entries = tuple(one_per_input(new, given, who))
            found = trees.flatten_like(structure, entries, f"the result of {who}", "its argument")
            return [
                g if found[k] is None else checked(found[k], ArrayType(g.shape, g.dtype), who)
                for k, g in zip(packed.places, cotangents, strict=True)
            ]

        out = call.outputs(_Hooked(hook), *packed.take())
        for k, y in zip(packed.places, out, strict=True):
            if isinstance(y, Tensor) and is_inexact(y):
                y.is_weak = is_weak(leaves[k])
                leaves[k] = labels.labelled_like(y, leaves[k])
        same = trees.unflatten(structure, leaves)
        return same[0] if len(xs) == 1 else same

    return named_after(fn, identity)  # type: ignore[return-value]


@picklable
def recompute(fn: Transformable[P, R]) -> Callable[P, R]:
    """Make a function save memory under `grad`, by running again in the backward pass.

    Args:
        fn: The function. Its random draws are replayed in the second run, which must give the
            same result as the first.

    Returns:
        A function with the same results. Under `grad` it saves only its inputs, and runs `fn`
        again in the backward pass.

    Example:
        >>> block = recompute(lambda x: np.sin(np.sin(x)))
        >>> grad(lambda x: block(block(x)))(0.0)
        np.float64(1.0)
    """

    followed = named_after(fn, lambda *args, **kwargs: follow(fn, args, kwargs))

    def recomputed(*args: P.args, **kwargs: P.kwargs) -> R:
        return recomputing.run(followed, args, kwargs)

    return named_after(fn, recomputed)


def stop_gradient(tree: T) -> T:
    """Make a value a constant for every derivative.

    Args:
        tree: A Tensor, or nested containers that hold Tensors.

    Returns:
        `tree`, with each Tensor replaced by a copy through which no derivative passes.

    Example:
        >>> grad(lambda x: x * stop_gradient(x))(3.0)
        np.float64(3.0)
    """
    return trees.replace(_stopped, tree)


def _stopped(x: object) -> Tree:
    if (bare := labels.bare(x)) is not x:
        return labels.labelled_like(_stopped(bare), x)
    if not isinstance(x, Tensor):
        return x
    out = ops.stop_gradient(x)
    if x.is_weak and isinstance(out, Tensor):
        out.is_weak = True
    return out
