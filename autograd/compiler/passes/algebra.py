"""A pass that applies identities such as `x * 1 == x`."""

import numpy as np

from autograd.compiler.ir.program import Program, Term, Value
from autograd.compiler.passes.rewriting import Rewrite, compiler_pass, made_by, rewrite
from autograd.core.op import Op
from autograd.core.types import OpArgument
from autograd.kernels import backend
from autograd.ops import shape
from autograd.ops.array.indexing import getitem
from autograd.ops.elementwise import arithmetic
from autograd.ops.elementwise.selection import where


def _is_all(x: object, number: float) -> bool:
    """Whether `x` is a constant that is `number`, or a broadcast of it."""
    if backend.is_buffer(x):  # On a GPU this waits, but only while compiling.
        return x.size > 0 and not any(x.strides) and bool(x[(0,) * x.ndim].item() == number)
    return (isinstance(x, np.generic) or type(x) in (int, float, bool)) and bool(x == number)


def _has_type_of(x: OpArgument, node: Value) -> bool:
    return hasattr(x, "dtype") and x.dtype == node.dtype and x.shape == node.shape


def _without_factor_one(node: Value, *orders: tuple[int, int]) -> Term:
    """The operand at `kept` if that at `one` is 1, for any `(kept, one)` among `orders`."""
    for kept, one in orders:
        # This does not hold for complex numbers: (inf + 0j) * 1 is not inf + 0j.
        if (
            node.dtype.kind != "c"
            and _is_all(node.args[one], 1)
            and _has_type_of(node.args[kept], node)
        ):
            return node.args[kept]
    return node


def _power(node: Value) -> Term:
    x, y = node.args
    if type(y) in (int, float) and y == 2 and _has_type_of(x, node):
        return node.replace(arithmetic.square, x)
    return _without_factor_one(node, (0, 1))


def _reshape(node: Value) -> Term:
    x = node.args[0].args[0] if made_by(node.args[0], shape.reshape) else node.args[0]
    return x if _has_type_of(x, node) else node.replace(shape.reshape, x, node.shape)


def _transpose(node: Value) -> Term:
    x, axes = node.args
    if made_by(x, shape.transpose):
        x, axes = x.args[0], tuple(x.args[1][k] for k in axes)
    same = axes == tuple(range(len(axes)))
    return x if same else node.replace(shape.transpose, x, axes)


def _where(node: Value) -> Term:
    for outcome, x in zip((True, False), node.args[1:], strict=True):
        if _is_all(node.args[0], outcome) and _has_type_of(x, node):
            return x
    return node


def _operand_if_same_type(node: Value) -> Term:
    return node.args[0] if _has_type_of(node.args[0], node) else node


_IDENTITIES: dict[Op, Rewrite] = {
    arithmetic.multiply: lambda node: _without_factor_one(node, (0, 1), (1, 0)),
    arithmetic.divide: lambda node: _without_factor_one(node, (0, 1)),
    arithmetic.power: _power,
    arithmetic.negative: lambda n: n.args[0].args[0] if made_by(n.args[0], n.op) else n,
    arithmetic.positive: _operand_if_same_type,
    # A copy is needless, since no Value changes and the executors copy shared results.
    # The copy of a slice stays, because it lets the whole array be written in place.
    shape.clone: lambda n: n if made_by(n.args[0], getitem) else _operand_if_same_type(n),
    shape.astype: _operand_if_same_type,
    shape.broadcast_to: _operand_if_same_type,
    shape.unbroadcast: _operand_if_same_type,
    shape.reshape: _reshape,
    shape.transpose: _transpose,
    where: _where,
}


@compiler_pass
def simplify(program: Program) -> Program:
    """Apply the identities that are exact for every float. `x + 0` and `x * 0` are not."""

    def rule(node: Value) -> Term:
        identity = _IDENTITIES.get(node.op)
        return node if identity is None else identity(node)

    return rewrite(program, rule)
