"""HIPS's `autograd.extend`: primitives whose rules are given an argument at a time."""

import functools
import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from autograd.core import trees
from autograd.core.naming import name_of, named_after
from autograd.core.tensor import to_plain
from autograd.hips._staging import Staged, leaves_of
from autograd.numpy.numpy_vjps import unbroadcast, unbroadcast_f
from autograd.transforms.custom import Primitive, stop_gradient
from autograd.transforms.grad import Function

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


def primitive(body: Function) -> Function:
    """Make `body` opaque. Give it derivatives with `defvjp` and `defjvp`."""
    return Staged(body)


def plain(tree: Any) -> Any:
    return trees.replace(lambda x: to_plain(x, "getval"), stop_gradient(tree))


def notrace_primitive(body: Function) -> Function:
    """`body` on plain arrays. Its result is a constant."""

    def constant(*args: Any, **kwargs: Any) -> Any:
        return body(*plain(args), **plain(kwargs))

    return named_after(body, constant)


def _staged(fun: Any) -> Staged:
    if not isinstance(fun, Primitive):
        raise TypeError(
            f"{name_of(fun)} is not a primitive, so it cannot take a rule: wrap it in "
            "autograd.extend.primitive, and call the wrapper"
        )
    if fun._bprop is not None or fun._tangent is not None:
        raise TypeError(f"{name_of(fun)} has a .bprop or .tangent: give all its rules that way")
    if not isinstance(fun, Staged):
        fun.__class__ = Staged  # HIPS code may take `primitive` from the top level
    assert isinstance(fun, Staged)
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
        columns = [leaves_of(structure, part, "a JVP", "the result") for part in parts]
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
