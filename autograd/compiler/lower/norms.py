"""A pass that writes norms and their gradients as elementwise ops and reductions, which fuse.

It follows the `forward` of each op in `ops.reduce.norms`, so a norm overflows where NumPy's does,
and its gradient does not.
"""

import numpy as np

from autograd.compiler.ir.program import Program, Term, Value
from autograd.compiler.lower.complex_numbers import FLOATS
from autograd.compiler.lower.expressions import Expr, apply, where
from autograd.compiler.passes.redundancy import remove_dead_code
from autograd.compiler.passes.rewriting import compiler_pass, rewrite
from autograd.core.types import Axes
from autograd.ops.elementwise.arithmetic import (
    complex_sign,
    from_parts,
    imag,
    real,
    real_sign,
    sqrt,
    square,
)
from autograd.ops.elementwise.logic import isinf
from autograd.ops.reduce import norms
from autograd.ops.reduce.reductions import largest, smallest, total


def _parts(x: Expr) -> list[Expr]:
    return [apply(real, x), apply(imag, x)] if x.term.dtype.kind == "c" else [x]


def _divided(x: Expr, divisor: Expr) -> Expr:
    """`x` over a real `divisor`. Complex division would overflow if that is subnormal."""
    parts = [part / divisor for part in _parts(x)]
    return apply(from_parts, *parts) if len(parts) == 2 else parts[0]


def _norm(x: Expr, axes: Axes, keepdims: bool, p: float) -> Expr:
    if p != 2:
        return apply(total, abs(x) ** p, axes, keepdims) ** (1 / p)
    first, *rest = [apply(square, part) for part in _parts(x)]
    return apply(sqrt, apply(total, sum(rest, first), axes, keepdims))


def _euclidean_unit(x: Expr, length: Expr, axes: Axes) -> Expr:
    """`_unit` for a real `x`. It saves a pass by choosing a power of two from `length` alone."""
    dtype = x.term.dtype
    # With these powers, the largest square of a vector that is finite and not zero is normal.
    low, high, up, down = (
        Expr(np.ldexp(dtype.type(1), np.finfo(dtype).maxexp * k // 8)) for k in (-3, 3, 6, -5)
    )
    scale = where(length < low, up, where(length > high, down, 1))
    y = x * scale
    squares = apply(total, apply(square, y), axes, True)
    infinities = apply(total, where(apply(isinf, y), Expr(dtype.type(1)), 0), axes, True)
    is_infinite = apply(isinf, squares + infinities)  # Taking both at once keeps them in one loop.
    divisor = apply(sqrt, where(is_infinite, infinities, where(squares.equals(0), 1, squares)))
    # Multiplying again is quicker than keeping `y`.
    limit = where(apply(isinf, x), apply(real_sign, x), 0)
    return where(is_infinite, limit, x * scale) / divisor


def _unit(x: Expr, length: Expr, axes: Axes, p: float) -> Expr:
    """`x` over its norm. A program has no branches, so `x` is always rescaled first."""
    if p == 2 and x.term.dtype == length.term.dtype:
        return _euclidean_unit(x, length, axes)
    scale = apply(largest if p > 0 else smallest, abs(x), axes, True)
    sign = apply(complex_sign if x.term.dtype.kind == "c" else real_sign, x)
    y = where(apply(isinf, x) & apply(isinf, scale), sign, _divided(x, scale))
    return where(scale.equals(0), 0, _divided(y, _norm(y, axes, True, p)))


@compiler_pass
def expand_norms(program: Program) -> Program:
    """Replace each `norm` and `unit`."""
    ops = (norms.norm, norms.unit)
    if not any(node.op in ops for node in program.nodes):
        return program

    def rule(node: Value) -> Term:
        if node.op not in ops or node.args[0].dtype not in FLOATS or 0 in node.args[0].shape:
            return node
        x, rest = Expr(node.args[0]), node.args[1:]
        found = _norm(x, *rest) if node.op is norms.norm else _unit(x, Expr(rest[0]), *rest[1:])
        return found.cast(node.dtype).term

    return remove_dead_code(rewrite(program, rule))
