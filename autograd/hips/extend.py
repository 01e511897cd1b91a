"""HIPS's `autograd.extend`: primitives whose rules are given an argument at a time."""

import functools
import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from autograd.core import trees
from autograd.core.callback import call
from autograd.core.errors import ConversionError
from autograd.core.operands import as_array
from autograd.core.tensor import Array, Tensor, as_constant, to_plain
from autograd.core.trace import ACTIVE, Trace
from autograd.engine.accumulation import fit
from autograd.engine.batching import is_batched
from autograd.engine.hooks import name_of, received
from autograd.engine.tape import Tape
from autograd.engine.variables import Spec
from autograd.kernels import backend
from autograd.ops.shape import expand
from autograd.transforms.custom import Primitive, _Use, stop_gradient
from autograd.transforms.grad import Function, like

__all__ = [
    "def_linear",
    "defjvp",
    "defjvp_argnum",
    "defjvp_argnums",
    "defvjp",
    "defvjp_argnum",
    "defvjp_argnums",
    "notrace_primitive",
    "primitive",
    "unbroadcast",
    "unbroadcast_f",
]


class _Staged(Primitive):
    """A primitive with rules in the form of `defvjp_argnums` and `defjvp_argnums`."""

    _vjps: Function | None = None
    _jvps: Function | None = None

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if self._bprop is not None or self._tangent is not None:
            return super().__call__(*args, **kwargs)
        use = _StagedUse(self, args, kwargs)
        if not any(isinstance(x, Tensor) for x in use.inputs.leaves):
            return self._run(args, kwargs)
        arrays = use.arrays()
        out = call(use, *arrays)
        if use.has_bprop:
            use.stage(arrays, out)
        return use.outputs.fill(out)


class _StagedUse(_Use):
    """One call of such a primitive."""

    primitive: _Staged

    def __init__(self, source: _Staged, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        super().__init__(source, args, kwargs)
        self.has_bprop, self.has_tangent = bool(source._vjps), bool(source._jvps)
        self.staged: list[tuple[Array, Function]] = []  # per tape: its first output, and the VJP

    def stage(self, arrays: Sequence[Array], out: Sequence[Array]) -> None:
        """Make each tape's VJP now, as HIPS does: a maker may read what the body just left."""
        while tracked := [y for y in out if isinstance(y, Tensor) and y._trace.differentiates]:
            trace = tracked[0]._trace
            wanted = [isinstance(x, Tensor) and x._trace is trace for x in arrays]
            arrays, out = [_below(x, trace) for x in arrays], [_below(y, trace) for y in out]
            if not isinstance(trace, Tape) or any(map(is_batched, arrays)):
                continue
            safe = [x if want else trace.protect(x) for x, want in zip(arrays, wanted, strict=True)]
            token = ACTIVE.set(trace.outer)
            try:
                self.staged.append((tracked[0]._value, self._vjp(safe, out, wanted)))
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
        if len(found) != len(argnums):
            raise ValueError(f"{who} returned {len(found)} gradients for the arguments {argnums}")
        leaves: dict[int, Any] = {}
        for k, d in zip(argnums, found, strict=True):
            leaves.update(enumerate(_leaves(structures[k], d, who, f"argument {k}"), starts[k]))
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
        leaves = _leaves(self.outputs.structure, found, who, "the result")
        results = zip(self.outputs.places, out, strict=True)
        return [_fitting(leaves[place], y, who, narrows=False) for place, y in results]


def _below(x: Array, trace: Trace) -> Array:
    """`x` as the rules of `trace` get it."""
    if not isinstance(x, Tensor):
        return x
    return x._value if x._trace is trace else as_constant(x, trace)


def _leaves(structure: trees.Structure, d: Any, who: str, what: str) -> list[Any]:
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
        return fit(d, Spec(model.shape, d.dtype))
    raise ValueError(f"{who} returned shape {d.shape} for {model.shape}: make them match")


def primitive(body: Function) -> Function:
    """Make `body` opaque. Give it derivatives with `defvjp` and `defjvp`."""
    return _Staged(body)


def plain(tree: Any) -> Any:
    return trees.replace(lambda x: to_plain(x, "getval"), stop_gradient(tree))


def notrace_primitive(body: Function) -> Function:
    """`body` on plain arrays. Its result is a constant."""

    def constant(*args: Any, **kwargs: Any) -> Any:
        return body(*plain(args), **plain(kwargs))

    return like(body, constant)


def _staged(fun: Any) -> _Staged:
    if not isinstance(fun, Primitive):
        raise TypeError(
            f"{name_of(fun)} is not a primitive, so it cannot take a rule: wrap it in "
            "autograd.extend.primitive, and call the wrapper"
        )
    if fun._bprop is not None or fun._tangent is not None:
        raise TypeError(f"{name_of(fun)} has a .bprop or .tangent: give all its rules that way")
    if not isinstance(fun, _Staged):
        fun.__class__ = _Staged  # HIPS code may take `primitive` from the top level
    assert isinstance(fun, _Staged)
    return fun


def defvjp_argnums(fun: Function, vjpmaker: Function) -> None:
    """`vjpmaker(argnums, ans, args, kwargs)(g)` gives a gradient for each of `argnums`."""
    _staged(fun)._vjps = vjpmaker


def defvjp_argnum(fun: Function, vjpmaker: Function) -> None:
    """`vjpmaker(argnum, ans, args, kwargs)(g)` gives one argument's gradient."""

    def maker(argnums: Sequence[int], *call: Any) -> Function:
        pulls = [vjpmaker(k, *call) for k in argnums]
        return lambda g: [pull(g) for pull in pulls]

    defvjp_argnums(fun, maker)


def _table(fun: Function, kind: str, rules: Sequence[Any], argnums: Any) -> Callable[[int], Any]:
    table = dict(zip(itertools.count() if argnums is None else argnums, rules, strict=False))
    for rule in rules:
        if rule is not None and not callable(rule) and (kind, rule) != ("JVP", "same"):
            raise TypeError(f"a {kind} of {name_of(fun)} must be a function or None, not {rule!r}")

    def find(k: int) -> Any:
        if k not in table:
            raise NotImplementedError(
                f"{name_of(fun)} has no {kind} for argument {k}: give def{kind.lower()} one, or "
                "None if that derivative is zero"
            )
        return table[k]

    return find


def defvjp(fun: Function, *vjpmakers: Any, argnums: Iterable[int] | None = None) -> None:
    """`vjpmakers[k](ans, *args, **kwargs)(g)` gives argument k's gradient; None means zero."""
    find = _table(fun, "VJP", vjpmakers, argnums)

    def maker(k: int, ans: Any, args: Any, kwargs: Any) -> Function:
        rule = find(k)
        return (lambda g: None) if rule is None else rule(ans, *args, **kwargs)

    defvjp_argnum(fun, maker)


def defjvp_argnums(fun: Function, jvpmaker: Function) -> None:
    """`jvpmaker(argnums, gs, ans, args, kwargs)` gives the tangent of the result."""
    _staged(fun)._jvps = jvpmaker


def defjvp_argnum(fun: Function, jvpmaker: Function) -> None:
    """`jvpmaker(argnum, g, ans, args, kwargs)` gives one argument's part of that tangent."""

    def total(argnums: Sequence[int], gs: Sequence[Any], ans: Any, *call: Any) -> Any:
        parts = [jvpmaker(k, g, ans, *call) for k, g in zip(argnums, gs, strict=True)]
        structure = trees.flatten(ans)[1]
        columns = [_leaves(structure, part, "a JVP", "the result") for part in parts]
        sums = [sum(t for t in row if t is not None) for row in zip(*columns, strict=True)]
        return trees.unflatten(structure, sums)

    defjvp_argnums(fun, total)


def _same(fun: Function, k: int, g: Any, ans: Any, args: Any, kwargs: Any) -> Any:
    return fun(*args[:k], g, *args[k + 1 :], **kwargs)


def defjvp(fun: Function, *jvpfuns: Any, argnums: Iterable[int] | None = None) -> None:
    """`jvpfuns[k](g, ans, *args, **kwargs)` gives argument k's part of the tangent.

    None means zero, and "same" that `fun` is linear in that argument.
    """
    find = _table(fun, "JVP", jvpfuns, argnums)

    def part(k: int, g: Any, ans: Any, args: Any, kwargs: Any) -> Any:
        rule = find(k)
        if rule == "same":
            return _same(fun, k, g, ans, args, kwargs)
        return None if rule is None else rule(g, ans, *args, **kwargs)

    defjvp_argnum(fun, part)


def def_linear(fun: Function) -> None:
    """Give `fun`, which is linear in each argument, its forward rules."""
    defjvp_argnum(fun, functools.partial(_same, fun))


def unbroadcast(x: Any, target_meta: Any) -> Array:
    """`x` summed to the shape in `(shape, ndim, dtype, iscomplex)`, and real if that is."""
    x, (shape, _, _, is_complex) = as_array(x), target_meta
    x = fit(expand(x, np.broadcast_shapes(x.shape, shape)), Spec(tuple(shape), x.dtype))
    return x if is_complex else x.real


def unbroadcast_f(target: Any, f: Function) -> Function:
    """`f`, with its result summed to the shape of `target`."""
    x = as_array(target)
    meta = x.shape, x.ndim, x.dtype, x.dtype.kind == "c"
    return lambda g: unbroadcast(f(g), meta)
