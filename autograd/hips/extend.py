"""HIPS's `autograd.extend`: primitives whose rules are given an argument at a time.

In HIPS's words, `ans` is the primitive's result, `g` is a cotangent or a tangent, and an `argnum`
is an argument's position. Rules are adapted by `partial`, because a closure cannot be pickled.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Literal, TypeAlias, TypeVar

from autograd.core import trees
from autograd.core.errors import GradientWarning
from autograd.core.frames import warn
from autograd.core.naming import name_of, named_after
from autograd.core.tensor import to_plain
from autograd.core.types import Tree
from autograd.hips._staging import (
    Argnums,
    Args,
    JvpRule,
    Kwargs,
    Pullback,
    Staged,
    VjpMaker,
    leaves_of,
)
from autograd.hips.spaces import vspace
from autograd.numpy.numpy_vjps import unbroadcast, unbroadcast_f
from autograd.source.twins import is_own
from autograd.transforms.custom import Primitive, stop_gradient
from autograd.transforms.pickling import Transformed, picklable
from autograd.transforms.types import Function, P, R, Transformable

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
    "vspace",
]

RuleT = TypeVar("RuleT")
Vjp: TypeAlias = Callable[[Tree], object]  # From the cotangent to one argument's gradient.


def primitive(body: Transformable[P, R]) -> Primitive[P, R]:
    """Make a function opaque, so that its derivatives come from `defvjp` and `defjvp`.

    Args:
        body: The function. It gets plain arrays, and may call anything.

    Returns:
        A function with the same arguments and results.

    Example:
        >>> cube = primitive(lambda x: x**3)
        >>> defvjp(cube, lambda ans, x: lambda g: 3 * x**2 * g)
        >>> grad(cube)(2.0)
        np.float64(12.0)
    """
    return Staged(body)


def plain(tree: object) -> Tree:
    """`tree` with a plain array for each Tensor, and so with no gradient."""
    return trees.replace(lambda x: to_plain(x, "getval"), stop_gradient(tree))


@picklable
def notrace_primitive(body: Transformable[P, R]) -> Callable[P, R]:
    """Make a function whose result is a constant.

    Args:
        body: The function.

    Returns:
        A function that calls `body` on the plain arrays under its arguments.
    """

    def constant(*args: P.args, **kwargs: P.kwargs) -> R:
        return body(*plain(args), **plain(kwargs))

    return named_after(body, constant)


def _staged(fun: Function) -> Staged[..., object]:
    """The primitive that takes the rules for `fun`.

    HIPS accepts rules for any function, and differentiates through the body of one that is not a
    primitive. ceviche relies on that. Such rules go to a primitive that nobody calls.
    """
    if not isinstance(fun, Primitive):
        unused: Staged[..., object] = Staged(fun)
        if is_own(fun) and not isinstance(fun, Transformed):  # In HIPS, this one is a primitive.
            warn(
                f"{name_of(fun)} keeps its own derivative, so this rule will not be used. Wrap it "
                "in autograd.extend.primitive, give that the rule, and call the wrapper.",
                GradientWarning,
            )
        return unused
    if fun._bprop is not None or fun._tangent is not None:
        raise TypeError(f"{name_of(fun)} has a .bprop or .tangent: give all its rules that way")
    if not isinstance(fun, Staged):
        fun.__class__ = Staged  # Code for HIPS may take `primitive` from the top level.
    assert isinstance(fun, Staged)
    return fun


def _rule_finder(
    fun: Function, kind: str, rules: Sequence[RuleT], argnums: Iterable[int] | None
) -> Callable[[int], RuleT]:
    """Check `rules`, and return the function that finds the one for an argument's position."""
    table = dict(zip(itertools.count() if argnums is None else argnums, rules, strict=False))
    for rule in rules:
        if rule is not None and not callable(rule) and not (kind == "JVP" and rule == "same"):
            raise TypeError(f"a {kind} of {name_of(fun)} must be a function or None, not {rule!r}")
    return functools.partial(_rule_at, name_of(fun), kind, table)


def _rule_at(name: str, kind: str, table: Mapping[int, RuleT], k: int) -> RuleT:
    if k not in table:
        raise NotImplementedError(
            f"{name} has no {kind} for argument {k}: give def{kind.lower()} one, or None if that "
            "derivative is zero"
        )
    return table[k]


def defvjp_argnums(fun: Function, vjpmaker: VjpMaker) -> None:
    """Give a primitive one reverse rule that finds all the gradients together.

    Args:
        fun: The primitive.
        vjpmaker: `vjpmaker(argnums, ans, args, kwargs)(g)` gives a gradient for each of `argnums`.
    """
    _staged(fun)._vjps = vjpmaker


def defvjp_argnum(fun: Function, vjpmaker: Callable[[int, Tree, Args, Kwargs], Vjp]) -> None:
    """Give a primitive one reverse rule that is called for each tracked argument.

    Args:
        fun: The primitive.
        vjpmaker: `vjpmaker(argnum, ans, args, kwargs)(g)` gives that argument's gradient.
    """
    defvjp_argnums(fun, functools.partial(_joint_vjp, vjpmaker))


def _joint_vjp(
    vjpmaker: Function, argnums: Argnums, ans: object, args: Args, kwargs: Kwargs
) -> Pullback:
    pulls = [vjpmaker(k, ans, args, kwargs) for k in argnums]
    return lambda g: [pull(g) for pull in pulls]


def defvjp(
    fun: Function, *vjpmakers: Callable[..., Vjp] | None, argnums: Iterable[int] | None = None
) -> None:
    """Give a primitive a reverse rule for each argument.

    Args:
        fun: The primitive. As in HIPS, any other function is accepted, and its rules are not used.
        *vjpmakers: Each `vjpmaker(ans, *args, **kwargs)(g)` gives one argument's gradient. None
            means that the gradient is zero.
        argnums: The positions of the arguments that the rules are for. The default is 0, 1, 2...
    """
    find = _rule_finder(fun, "VJP", vjpmakers, argnums)
    defvjp_argnum(fun, functools.partial(_one_vjp, find))


def _one_vjp(find: Function, k: int, ans: object, args: Args, kwargs: Kwargs) -> Vjp:
    rule = find(k)
    return (lambda g: None) if rule is None else rule(ans, *args, **kwargs)


def defjvp_argnums(fun: Function, jvpmaker: JvpRule) -> None:
    """Give a primitive one forward rule that takes all the tangents together.

    Args:
        fun: The primitive.
        jvpmaker: `jvpmaker(argnums, gs, ans, args, kwargs)` gives the tangent of the result.
    """
    _staged(fun)._jvps = jvpmaker


def defjvp_argnum(
    fun: Function, jvpmaker: Callable[[int, Tree, Tree, Args, Kwargs], object]
) -> None:
    """Give a primitive one forward rule that is called for each argument with a tangent.

    Args:
        fun: The primitive.
        jvpmaker: `jvpmaker(argnum, g, ans, args, kwargs)` gives that argument's term in the
            tangent of the result.
    """
    defjvp_argnums(fun, functools.partial(_total_jvp, jvpmaker))


def _total_jvp(
    jvpmaker: Function, argnums: Argnums, gs: Args, ans: object, args: Args, kwargs: Kwargs
) -> object:
    terms = [jvpmaker(k, g, ans, args, kwargs) for k, g in zip(argnums, gs, strict=True)]
    structure = trees.flatten(ans)[1]
    columns = [leaves_of(structure, term, "a JVP", "the result") for term in terms]
    sums = [sum(t for t in row if t is not None) for row in zip(*columns, strict=True)]
    return trees.unflatten(structure, sums)


def _linear_jvp(
    fun: Function, k: int, g: object, ans: object, args: Args, kwargs: Kwargs
) -> object:
    """The forward rule of a function that is linear in argument `k`."""
    return fun(*args[:k], g, *args[k + 1 :], **kwargs)


def defjvp(
    fun: Function,
    *jvpfuns: Function | Literal["same"] | None,
    argnums: Iterable[int] | None = None,
) -> None:
    """Give a primitive a forward rule for each argument.

    Args:
        fun: The primitive.
        *jvpfuns: Each `jvpfun(g, ans, *args, **kwargs)` gives one argument's term in the tangent
            of the result. None means zero, and "same" that `fun` is linear in that argument.
        argnums: The positions of the arguments that the rules are for. The default is 0, 1, 2...
    """
    find = _rule_finder(fun, "JVP", jvpfuns, argnums)
    defjvp_argnum(fun, functools.partial(_one_jvp, fun, find))


def _one_jvp(
    fun: Function, find: Function, k: int, g: object, ans: object, args: Args, kwargs: Kwargs
) -> object:
    rule = find(k)
    if isinstance(rule, str):
        return _linear_jvp(fun, k, g, ans, args, kwargs)
    return None if rule is None else rule(g, ans, *args, **kwargs)


def def_linear(fun: Function) -> None:
    """Give a primitive the forward rules of a function that is linear in each argument.

    Args:
        fun: The primitive.
    """
    defjvp_argnum(fun, functools.partial(_linear_jvp, fun))
