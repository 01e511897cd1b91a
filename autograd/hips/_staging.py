"""Primitives with HIPS's two-stage VJPs.

A *maker* is called with the result and the arguments as soon as the body has run. It returns a
*pullback*, which the backward pass later calls with the cotangent.
"""

import functools
import itertools
import types
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from autograd.core import trees
from autograd.core.callback import Packed, call
from autograd.core.errors import ConversionError, forgive
from autograd.core.naming import name_of, named_after
from autograd.core.partial import Gradient
from autograd.core.tensor import ACTIVE, Tensor, Trace, as_constant
from autograd.core.types import Array, ArrayType, Tree
from autograd.engine.batching import is_batched
from autograd.engine.forward.transposition import Derivatives
from autograd.engine.returned import received
from autograd.engine.reverse import callbacks
from autograd.engine.reverse.accumulation import fit
from autograd.engine.reverse.nodes import HookBackwardNode
from autograd.engine.reverse.tape import Tape
from autograd.engine.reverse.variables import GradientSums
from autograd.kernels import backend
from autograd.ops.shape import expand
from autograd.transforms.custom import Primitive
from autograd.transforms.primitive_call import Arrays, PrimitiveCall
from autograd.transforms.types import P, R

Argnums: TypeAlias = tuple[int, ...]
Args: TypeAlias = tuple[Tree, ...]
Kwargs: TypeAlias = dict[str, Tree]
Pullback: TypeAlias = Callable[[Tree], Iterable[object]]  # It gives a gradient for each argnum.
VjpMaker: TypeAlias = Callable[[Argnums, Tree, Args, Kwargs], Pullback]
JvpRule: TypeAlias = Callable[[Argnums, Args, Tree, Args, Kwargs], object]

_STATIC = frozenset({bool, int, float, complex, str, type(None), types.FunctionType})
_ARRAYS = frozenset({np.ndarray, np.float64})
_PLAIN = _STATIC | _ARRAYS


class Staged(Primitive[P, R]):
    """A primitive with rules in the form of `defvjp_argnums` and `defjvp_argnums`."""

    _vjps: VjpMaker | None = None
    _jvps: JvpRule | None = None
    _returns_one_array = True  # Whether each call so far has returned one real floating array.

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        if self._bprop is not None or self._tangent is not None:
            return super().__call__(*args, **kwargs)
        if not kwargs and _PLAIN.issuperset(map(type, args)):
            return self._run(args, kwargs)
        tape = _only_tape(args, kwargs)
        if tape is not None and self._vjps is not None and self._returns_one_array:
            return self._on_tape(tape, args, kwargs)
        return self._general(args, kwargs)

    def _general(self, args: Args, kwargs: Kwargs) -> Tree:
        if not any(isinstance(x, Tensor) for x in trees.flatten((args, kwargs))[0]):
            return self._run(args, kwargs)
        callback = _StagedCall(self, args, kwargs)
        arrays = callback.take_arrays()
        out = call.outputs(callback, *arrays)
        if callback.has_bprop:
            callback.make_pullbacks(arrays, out)
        return callback.outputs.fill(out)

    # The next two methods repeat the general case for first derivatives of one array by arrays, at
    # a fraction of the cost, because libraries call their primitives in inner loops.

    def _on_tape(self, tape: Tape, args: Args, kwargs: Kwargs) -> Tree:
        assert self._vjps is not None
        given, residuals, argnums = list(args), list(args), []
        for k, x in enumerate(args):
            if type(x) is Tensor:
                given[k], residuals[k] = x.primal.copy("K"), x.primal
                argnums.append(k)
            elif type(x) is np.ndarray:
                residuals[k] = tape.protect(x, replaceable=False)  # The maker may keep it.
        ans = self._run(given, kwargs)
        if type(ans) not in _ARRAYS or ans.dtype.kind != "f":
            # The general case takes over, with a stand-in for the body, which must not run twice.
            self._returns_one_array = False
            done: Staged[..., object] = Staged(named_after(self._body, lambda *args, **kwargs: ans))
            done._vjps, done._jvps = self._vjps, self._jvps
            return done._general(args, kwargs)
        out = ans.copy("K")
        for_maker = [given[k] if k in argnums else x for k, x in enumerate(residuals)]
        token = ACTIVE.set(tape.outer)
        try:
            pull = self._vjps(tuple(argnums), out.copy("K"), tuple(for_maker), kwargs)
        except (ConversionError, NotImplementedError) as error:
            forgive(error)
            pull = None  # The error is raised again if a gradient does come this way.
        finally:
            ACTIVE.reset(token)
        backward = functools.partial(self._tape_backward, argnums, kwargs)
        inputs = [(k, args[k].trace_note) for k in argnums]
        node = HookBackwardNode(name_of(self._body), backward, (out, *residuals, pull), inputs)
        return tape.record(node, out)

    def _tape_backward(
        self, argnums: list[int], kwargs: Kwargs, saved: Args, g: Any, sums: GradientSums
    ) -> dict[int, Gradient | None]:
        """The gradients by position. Any `g` but a plain array goes to the general case."""
        out, *args, pull = saved
        if pull is not None and type(g) in _ARRAYS:
            who, found = f"the VJP of {name_of(self._body)}", list(pull(g.copy()))
            _require_one_each(found, argnums, who)
            # The gradients are copied, because the rule may keep the arrays that it returns.
            found = [d.copy("K") if type(d) is np.ndarray else d for d in found]
            return {k: _broadcast(d, args[k], who) for k, d in zip(argnums, found, strict=True)}
        callback = _StagedCall(self, tuple(args), kwargs)
        arrays, callback.outputs = callback.take_arrays(), Packed(out)
        callback.is_tensor = [type(x) in _ARRAYS for x in arrays]
        callback.pullbacks = [] if pull is None else [(out, pull)]
        positions = [k for k, x in enumerate(args) if type(x) in _ARRAYS]
        wanted = [k in argnums for k in positions]
        found = callbacks._backward(callback, wanted, (arrays, (out,)), [g], sums)
        return dict(zip(positions, found[1:], strict=True))


def _only_tape(args: Args, kwargs: Kwargs) -> Tape | None:
    """The tape of all the Tensors, if they hold host arrays and no argument is a container."""
    tape: Trace | None = None
    for x in args:
        if type(x) is Tensor:
            unsettled = x.aliasing is not None and not x.aliasing.is_current()
            if unsettled or type(x.primal) not in _ARRAYS or tape not in (None, x.traced_by):
                return None
            tape = x.traced_by
        elif type(x) not in _STATIC and (type(x) not in _ARRAYS or x.dtype.kind not in "biufc"):
            return None
    if not isinstance(tape, Tape) or tape.closed:
        return None
    return tape if _STATIC.issuperset(map(type, kwargs.values())) else None


def _require_one_each(found: Sequence[object], argnums: Sequence[int], who: str) -> None:
    if len(found) != len(argnums):
        raise ValueError(f"{who} returned {len(found)} gradients for the arguments {argnums}")


class _Chosen(NamedTuple):
    """Some of a call's positional arguments, and how all of them lie among the call's leaves."""

    argnums: list[int]
    structures: Sequence[trees.Structure]
    starts: list[int]  # The index of each argument's first leaf.


class _StagedCall(PrimitiveCall):
    """One call of a `Staged` primitive."""

    def __init__(self, primitive: Staged[..., Tree], args: Args, kwargs: Kwargs) -> None:
        super().__init__(primitive, args, kwargs)
        self.staged = primitive
        self.has_bprop, self.has_tangent = bool(primitive._vjps), bool(primitive._jvps)
        # Each tape has its own pullback, which is found by the primal of its first tracked output.
        self.pullbacks: list[tuple[Array, Pullback]] = []

    def make_pullbacks(self, arrays: Arrays, out: Arrays) -> None:
        """Call the maker for each tape at once, since it may read state that the body just left."""
        while tracked := [y for y in out if isinstance(y, Tensor) and y.traced_by.differentiates]:
            trace = tracked[0].traced_by
            wanted = [isinstance(x, Tensor) and x.traced_by is trace for x in arrays]
            arrays, out = [_below(x, trace) for x in arrays], [_below(y, trace) for y in out]
            if not isinstance(trace, Tape) or any(map(is_batched, arrays)):
                continue
            pairs = zip(arrays, wanted, strict=True)
            safe = [x if want else trace.protect(x, replaceable=False) for x, want in pairs]
            token = ACTIVE.set(trace.outer)
            try:
                self.pullbacks.append((tracked[0].primal, self._pullback(safe, out, wanted)))
            except (ConversionError, NotImplementedError) as error:
                forgive(error)  # It is raised again if a gradient does come this way.
            finally:
                ACTIVE.reset(token)

    def _pullback(self, arrays: Arrays, out: Arrays, wanted: Sequence[bool]) -> Pullback:
        assert self.staged._vjps is not None
        args, kwargs, ans = self._rule_arguments(arrays, out)
        return self.staged._vjps(tuple(self._holding(wanted).argnums), ans, args, kwargs)

    def _holding(self, flags: Sequence[bool]) -> _Chosen:
        """The arguments that hold one of the arrays whose flag is set."""
        assert self.inputs.structure is not None and self.inputs.structure.children[0] is not None
        structures = self.inputs.structure.children[0].children
        starts = [0, *itertools.accumulate(map(trees.count, structures))]
        indices = list(itertools.compress(self.inputs.places, flags))
        if indices and indices[-1] >= starts[-1]:
            raise TypeError(f"{self.name} got a tracked keyword argument: pass it by position")
        spans = enumerate(itertools.pairwise(starts))
        argnums = [k for k, (start, end) in spans if any(start <= i < end for i in indices)]
        return _Chosen(argnums, structures, starts)

    def _backward(
        self, arrays: Arrays, out: Arrays, cotangents: Arrays, wanted: Sequence[bool]
    ) -> Derivatives:
        argnums, structures, starts = self._holding(wanted)
        made = [pull for first, pull in self.pullbacks if any(y is first for y in out)]
        pull = made[0] if made else self._pullback(arrays, out, wanted)
        who, found = f"the VJP of {self.name}", list(pull(self.outputs.fill(cotangents, False)))
        _require_one_each(found, argnums, who)
        leaves: dict[int, object] = {}
        for k, d in zip(argnums, found, strict=True):
            leaves.update(enumerate(leaves_of(structures[k], d, who, f"argument {k}"), starts[k]))
        triples = zip(self.inputs.places, arrays, wanted, strict=True)
        return [_broadcast(leaves[index], x, who) if want else None for index, x, want in triples]

    def _tangent(self, arrays: Arrays, out: Arrays, tangents: Arrays) -> Derivatives:
        assert self.staged._jvps is not None
        pairs = zip(self.is_tensor, tangents, strict=True)
        # A tangent of zeros stands for a constant, whose argument need not have a rule.
        varying = [flag and (not backend.on_host(t) or bool(t.any())) for flag, t in pairs]
        argnums = self._holding(varying).argnums
        if not argnums:
            return [np.zeros_like(y) for y in out]
        args, kwargs, ans = self._rule_arguments(arrays, out)
        leaves: list[object] = [0.0 if type(x) is float else None for x in self.inputs.leaves]
        for index, t in zip(self.inputs.places, tangents, strict=True):
            leaves[index] = t
        arg_tangents = trees.unflatten(self.inputs.structure, leaves)[0]
        given = tuple(arg_tangents[k] for k in argnums)
        who = f"the JVP of {self.name}"
        found = self.staged._jvps(tuple(argnums), given, ans, args, kwargs)
        leaves = leaves_of(self.outputs.structure, found, who, "the result")
        results = zip(self.outputs.places, out, strict=True)
        return [_broadcast(leaves[index], y, who, may_sum=False) for index, y in results]


def _below(x: Array, trace: Trace) -> Array:
    """`x` without the layer of `trace`, which is how the rules of that trace get it."""
    if not isinstance(x, Tensor):
        return x
    return x.primal if x.traced_by is trace else as_constant(x, trace)


def leaves_of(structure: trees.Structure, d: object, who: str, primal_name: str) -> list[Tree]:
    """The leaves of the derivative `d`, which the rule `who` gave for a primal of `structure`."""
    if structure is None:
        return [d]
    if structure.keys is None and (isinstance(d, Tensor) or backend.is_array(d)) and d.ndim:
        d = list(d)  # The gradient of a list of numbers may come as an array.
    if d is not None and trees.flatten(d)[1] is None:
        raise ValueError(
            f"{who} returned one array, but {primal_name} is {trees.describe(structure)}"
        )
    return trees.spread_prefix(structure, d, f"the result of {who}", primal_name)


def _broadcast(found: object, primal: Array, who: str, may_sum: bool = True) -> Array | None:
    """A rule's result, broadcast or summed to its primal's shape, which HIPS lets a rule omit."""
    if found is None:
        return None
    if (d := received(found)).shape == primal.shape:
        return d
    sizes = list(zip(d.shape[::-1], primal.shape[::-1], strict=False))
    if d.ndim <= primal.ndim and all(m in (1, n) for m, n in sizes):
        return expand(d, primal.shape)
    if may_sum and d.ndim >= primal.ndim and all(n in (1, m) for m, n in sizes):
        return fit(d, ArrayType(primal.shape, d.dtype))
    raise ValueError(f"{who} returned shape {d.shape} for {primal.shape}: make them match")
