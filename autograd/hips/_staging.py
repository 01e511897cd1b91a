"""Primitives whose VJP is made when they are called, and applied later."""

import functools
import itertools
import types
from collections.abc import Sequence
from typing import Any

import numpy as np

from autograd.core import trees
from autograd.core.callback import Packed, call
from autograd.core.errors import ConversionError
from autograd.core.naming import name_of, named_after
from autograd.core.tensor import ACTIVE, Tensor, Trace, as_constant
from autograd.core.types import Array, ArrayType
from autograd.engine.batching import is_batched
from autograd.engine.returned import received
from autograd.engine.reverse import callbacks
from autograd.engine.reverse.accumulation import fit
from autograd.engine.reverse.nodes import HookBackwardNode
from autograd.engine.reverse.tape import Tape
from autograd.engine.reverse.variables import GradientSums
from autograd.kernels import backend
from autograd.ops.shape import expand
from autograd.transforms.custom import Primitive, _Use
from autograd.transforms.grad import Function

_STATIC = frozenset({bool, int, float, complex, str, type(None), types.FunctionType})
_ARRAYS = frozenset({np.ndarray, np.float64})
_PLAIN = _STATIC | _ARRAYS


class Staged(Primitive):
    """A primitive with rules in the form of `defvjp_argnums` and `defjvp_argnums`."""

    _vjps: Function | None = None
    _jvps: Function | None = None
    _single = True  # it has so far returned one floating array

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if self._bprop is not None or self._tangent is not None:
            return super().__call__(*args, **kwargs)
        if not kwargs and _PLAIN.issuperset(map(type, args)):
            return self._run(args, kwargs)
        tape = _only_tape(args, kwargs)
        if tape is not None and self._vjps is not None and self._single:
            return self._on_tape(tape, args, kwargs)
        return self._general(args, kwargs)

    def _general(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if not any(isinstance(x, Tensor) for x in trees.flatten((args, kwargs))[0]):
            return self._run(args, kwargs)
        use = _Call(self, args, kwargs)
        arrays = use.arrays()
        out = call(use, *arrays)
        if use.has_bprop:
            use.stage(arrays, out)
        return use.outputs.fill(out)

    # The next two are the general case written out for first derivatives of one array by arrays,
    # at a fraction of the cost: libraries call their primitives in inner loops.

    def _on_tape(self, tape: Tape, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        assert self._vjps is not None
        given, kept, argnums = list(args), list(args), []
        for k, x in enumerate(args):
            if type(x) is Tensor:
                given[k], kept[k] = x.primal.copy("K"), x.primal
                argnums.append(k)
            elif type(x) is np.ndarray:
                kept[k] = tape.protect(x)
        ans = self._run(given, kwargs)
        if type(ans) not in _ARRAYS or ans.dtype.kind != "f":
            self._single = False
            done = Staged(
                named_after(self._body, lambda *args, **kwargs: ans)
            )  # so that it runs once
            done._vjps, done._jvps = self._vjps, self._jvps
            return done._general(args, kwargs)
        out = ans.copy("K")
        for_rule = [given[k] if k in argnums else x for k, x in enumerate(kept)]
        token = ACTIVE.set(tape.outer)
        try:
            pull = self._vjps(tuple(argnums), out.copy("K"), tuple(for_rule), kwargs)
        except (ConversionError, NotImplementedError):
            pull = None  # it is raised again if a gradient does come this way
        finally:
            ACTIVE.reset(token)
        back = functools.partial(self._back, argnums, kwargs)
        inputs = [(k, args[k].trace_note) for k in argnums]
        node = HookBackwardNode(name_of(self._body), back, (out, *kept, pull), inputs)
        return tape.record(node, out)

    def _back(self, argnums: list[int], kwargs: Any, saved: Any, g: Any, sums: GradientSums) -> Any:
        out, *args, pull = saved
        if pull is not None and type(g) in _ARRAYS:
            who, found = f"the VJP of {name_of(self._body)}", list(pull(g.copy()))
            _require_one_each(found, argnums, who)
            # Copies, since the rule may keep what it returns.
            found = [d.copy("K") if type(d) is np.ndarray else d for d in found]
            return {k: _fitting(d, args[k], who) for k, d in zip(argnums, found, strict=True)}
        use = _Call(self, tuple(args), kwargs)
        arrays, use.outputs = use.arrays(), Packed(out)
        use.tensors = [type(x) in _ARRAYS for x in arrays]
        use.staged = [] if pull is None else [(out, pull)]
        places = [k for k, x in enumerate(args) if type(x) in _ARRAYS]
        wanted = [k in argnums for k in places]
        found = callbacks._backward(use, wanted, (arrays, (out,)), [g], sums)
        return dict(zip(places, found[1:], strict=True))


def _only_tape(args: Sequence[Any], kwargs: dict[str, Any]) -> Tape | None:
    """The tape of all the Tensors, if they hold host arrays and no argument is a container."""
    tape: Any = None
    for x in args:
        if type(x) is Tensor:
            unsettled = x.aliasing is not None and not x.aliasing.is_current()
            if unsettled or type(x.primal) not in _ARRAYS or tape not in (None, x.traced_by):
                return None
            tape = x.traced_by
        elif type(x) not in _STATIC and (type(x) not in _ARRAYS or x.dtype.kind not in "biufc"):
            return None
    simple = (
        type(tape) is Tape and not tape.closed and _STATIC.issuperset(map(type, kwargs.values()))
    )
    return tape if simple else None


def _require_one_each(found: Sequence[Any], argnums: Sequence[int], who: str) -> None:
    if len(found) != len(argnums):
        raise ValueError(f"{who} returned {len(found)} gradients for the arguments {argnums}")


class _Call(_Use):
    """One call of such a primitive."""

    primitive: Staged

    def __init__(self, source: Staged, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        super().__init__(source, args, kwargs)
        self.has_bprop, self.has_tangent = bool(source._vjps), bool(source._jvps)
        self.staged: list[tuple[Array, Function]] = []  # per tape: its first output, and the VJP

    def stage(self, arrays: Sequence[Array], out: Sequence[Array]) -> None:
        """Make each tape's VJP now, as HIPS does: a maker may read what the body just left."""
        while tracked := [y for y in out if isinstance(y, Tensor) and y.traced_by.differentiates]:
            trace = tracked[0].traced_by
            wanted = [isinstance(x, Tensor) and x.traced_by is trace for x in arrays]
            arrays, out = [_below(x, trace) for x in arrays], [_below(y, trace) for y in out]
            if not isinstance(trace, Tape) or any(map(is_batched, arrays)):
                continue
            safe = [x if want else trace.protect(x) for x, want in zip(arrays, wanted, strict=True)]
            token = ACTIVE.set(trace.outer)
            try:
                self.staged.append((tracked[0].primal, self._vjp(safe, out, wanted)))
            except (ConversionError, NotImplementedError):
                pass  # it is raised again if a gradient does come this way
            finally:
                ACTIVE.reset(token)

    def _vjp(self, arrays: Any, out: Any, wanted: Sequence[bool]) -> Function:
        assert self.primitive._vjps is not None
        args, kwargs, ans = self._given(arrays, out)
        return self.primitive._vjps(tuple(self._positions(wanted)[0]), ans, args, kwargs)

    def _positions(self, flags: Sequence[bool]) -> tuple[list[int], list[Any], list[int]]:
        """The arguments that hold a flagged array, and all arguments' structures and offsets."""
        assert self.inputs.structure is not None and self.inputs.structure.children[0] is not None
        structures = list(self.inputs.structure.children[0].children)
        starts = [0, *itertools.accumulate(map(trees.count, structures))]
        chosen = list(itertools.compress(self.inputs.places, flags))
        if chosen and chosen[-1] >= starts[-1]:
            raise TypeError(f"{self.name} got a tracked keyword argument: pass it by position")
        spans = enumerate(itertools.pairwise(starts))
        return [k for k, (a, b) in spans if any(a <= p < b for p in chosen)], structures, starts

    def _backward(self, arrays: Any, out: Any, douts: Any, wanted: Sequence[bool]) -> list[Array]:
        argnums, structures, starts = self._positions(wanted)
        made = [pull for first, pull in self.staged if any(y is first for y in out)]
        pull = made[0] if made else self._vjp(arrays, out, wanted)
        who, found = f"the VJP of {self.name}", list(pull(self.outputs.fill(douts, False)))
        _require_one_each(found, argnums, who)
        leaves: dict[int, Any] = {}
        for k, d in zip(argnums, found, strict=True):
            leaves.update(enumerate(leaves_of(structures[k], d, who, f"argument {k}"), starts[k]))
        triples = zip(self.inputs.places, arrays, wanted, strict=True)
        return [_fitting(leaves[place], x, who) if want else None for place, x, want in triples]

    def _tangent(self, arrays: Any, out: Any, tangents: Any) -> list[Array]:
        assert self.primitive._jvps is not None
        pairs = zip(self.tensors, tangents, strict=True)
        # Zeros stand for a constant, whose argument need not have a rule.
        moving = [flag and (not backend.on_host(t) or bool(t.any())) for flag, t in pairs]
        argnums = self._positions(moving)[0]
        if not argnums:
            return [np.zeros_like(y) for y in out]
        args, kwargs, ans = self._given(arrays, out)
        leaves = [0.0 if type(x) is float else None for x in self.inputs.leaves]
        for place, t in zip(self.inputs.places, tangents, strict=True):
            leaves[place] = t
        directions = trees.unflatten(self.inputs.structure, leaves)[0]
        given = tuple(directions[k] for k in argnums)
        who = f"the JVP of {self.name}"
        found = self.primitive._jvps(tuple(argnums), given, ans, args, kwargs)
        leaves = leaves_of(self.outputs.structure, found, who, "the result")
        results = zip(self.outputs.places, out, strict=True)
        return [_fitting(leaves[place], y, who, narrows=False) for place, y in results]


def _below(x: Array, trace: Trace) -> Array:
    """`x` as the rules of `trace` get it."""
    if not isinstance(x, Tensor):
        return x
    return x.primal if x.traced_by is trace else as_constant(x, trace)


def leaves_of(structure: trees.Structure, d: Any, who: str, what: str) -> list[Any]:
    if structure is None:
        return [d]
    if structure.keys is None and (isinstance(d, Tensor) or backend.is_array(d)) and d.ndim:
        d = list(d)  # the gradient of a list of numbers may come as an array
    if d is not None and trees.flatten(d)[1] is None:
        raise ValueError(f"{who} returned one array, but {what} is {trees.describe(structure)}")
    return trees.spread_prefix(structure, d, f"the result of {who}", what)


def _fitting(d: Any, model: Array, who: str, narrows: bool = True) -> Array:
    """HIPS lets a rule leave broadcasting to the ops around it, so that is allowed either way."""
    if d is None or (d := received(d)).shape == model.shape:
        return d
    sizes = list(zip(d.shape[::-1], model.shape[::-1], strict=False))
    if d.ndim <= model.ndim and all(m in (1, n) for m, n in sizes):
        return expand(d, model.shape)
    if narrows and d.ndim >= model.ndim and all(n in (1, m) for m, n in sizes):
        return fit(d, ArrayType(model.shape, d.dtype))
    raise ValueError(f"{who} returned shape {d.shape} for {model.shape}: make them match")
