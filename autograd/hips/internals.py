"""The names in HIPS's `core` and `wrap_util` that ceviche and pymoo import."""

import functools
from collections.abc import Callable

from autograd import core
from autograd.core.types import Tree
from autograd.hips.boxes import VJPNode, backward_pass
from autograd.hips.differential_operators import Argnum, at_argnum, pullback, pushforward
from autograd.hips.spaces import vspace
from autograd.transforms.pickling import picklable
from autograd.transforms.types import Function

__all__ = ["unary_to_nary"]


def unary_to_nary(operator: Function) -> Callable[..., Function]:
    """Turn an operator on functions of one argument into a transform that takes `argnum`.

    Args:
        operator: `operator(f, x, *options)` gives a result for the function `f` at `x`.

    Returns:
        The transform `(fun, argnum=0, *options)`, whose result has the arguments of `fun`.
    """

    def transform(fun: Function, argnum: Argnum = 0, *args: Tree, **kwargs: Tree) -> Function:
        return at_argnum(fun, argnum, lambda f, x: operator(f, x, *args, **kwargs))

    made = picklable(functools.wraps(operator)(transform))
    del transform.__dict__["__wrapped__"]  # Its signature is not the operator's.
    return made


# Our own `autograd.core` is a layer below this package, so it cannot import these itself.
vars(core).update(
    VJPNode=VJPNode,
    backward_pass=backward_pass,
    make_jvp=pushforward,
    make_vjp=pullback,
    vspace=vspace,
)
