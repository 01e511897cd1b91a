"""Lowers complex values, by way of a pass that splits them into real and imaginary parts.

Note [Complex numbers]
----------------------
The pass replaces each op on complex values by real ops on their parts, and a `from_parts` that
joins the results. The next such op takes the parts from that node, which is then dead code:

    %1 = conjugate(%0)               %1 = real(%0)
    %2 = sum(%1)            ==>      %2 = imag(%0)
                                     %3 = negative(%2)
                                     %4 = sum(%1)
                                     %5 = sum(%3)
                                     %6 = from_parts(%4, %5)

So a complex array is in memory only as an input, as an output, or beside an op that NumPy still
runs, such as an FFT. Generated code can load and store its elements, which is all that `real`,
`imag` and `from_parts` need.
"""

from collections.abc import Callable

import numpy as np

from autograd.compiler.ir.formulas import COMPLEX_TYPES, TYPES
from autograd.compiler.ir.program import Program, Term, Value
from autograd.compiler.lower.complex_functions import (
    FORMULAS,
    Parts,
    choose,
    is_nonzero,
    whole_power,
)
from autograd.compiler.lower.expressions import Expr, apply
from autograd.compiler.lower.plan_builder import PlanBuilder
from autograd.compiler.passes.redundancy import merge_common_subexpressions, remove_dead_code
from autograd.compiler.passes.rewriting import compiler_pass, made_by, rewrite
from autograd.core.op import Op
from autograd.core.types import DType, OpArgument
from autograd.kernels import plan
from autograd.ops import shape
from autograd.ops.array import indexing, strided
from autograd.ops.array.slices import slice_scatter
from autograd.ops.elementwise import arithmetic
from autograd.ops.elementwise.arithmetic import from_parts, imag, real
from autograd.ops.elementwise.selection import where
from autograd.ops.linalg.matmul import matmul
from autograd.ops.linalg.results import real_dtype
from autograd.ops.reduce.reductions import total
from autograd.ops.results import is_shaped, promoted_dtype

FLOATS = COMPLEX_TYPES | {real_dtype(dtype) for dtype in COMPLEX_TYPES}
_LARGEST_POWER = 16  # A whole power up to this is multiplied out.


def _is_complex(x: OpArgument) -> bool:
    return type(x) is complex or (is_shaped(x) and x.dtype.kind == "c")


def _parts(x: OpArgument, dtype: DType) -> Parts:
    """The parts of an array or a number, once it is converted to the precision of `dtype`."""
    precision = real_dtype(dtype)
    if isinstance(x, int | float | complex | np.generic):
        with np.errstate(all="ignore"):
            return Parts(Expr(precision.type(x.real)), Expr(precision.type(x.imag)))
    if made_by(x, from_parts) and x.dtype in COMPLEX_TYPES:
        re, im = (_unexpanded(part).cast(precision) for part in x.args)
        return Parts(re, im)
    if _is_complex(x):
        return Parts(apply(real, x).cast(precision), apply(imag, x).cast(precision))
    return Parts(Expr(x).cast(precision), Expr(precision.type(0)))


def _unexpanded(part: Term) -> Expr:
    return Expr(part.args[0] if made_by(part, shape.broadcast_to) else part)


def _whole_parts(x: OpArgument, dtype: DType) -> Parts:
    """`_parts`, each in the shape of `x`."""
    return Parts(*[part.expand(np.shape(x)) for part in _parts(x, dtype)])


def _elementwise(node: Value) -> Parts | Expr:
    dtype = node.dtype if _is_complex(node) else promoted_dtype(*node.args)
    return FORMULAS[node.op](*[_parts(x, dtype) for x in node.args])


def _from_parts(node: Value) -> Parts:
    return Parts(*[_parts(x, node.dtype).re for x in node.args])


def _astype(node: Value) -> Parts | Expr | None:
    x = node.args[0]
    if node.dtype.kind == "b":
        return is_nonzero(_parts(x, x.dtype))
    return _parts(x, node.dtype) if _is_complex(node) else None


def _where(node: Value) -> Parts | None:
    chosen, x, y = node.args
    if isinstance(chosen, int | float) or _is_complex(chosen):
        return None
    return choose(Expr(chosen), _parts(x, node.dtype), _parts(y, node.dtype))


def _power(node: Value) -> Parts | None:
    x, n = node.args
    if type(n) not in (int, float) or not 2 <= abs(n) <= _LARGEST_POWER or n % 1:
        return None
    return whole_power(_parts(x, node.dtype), int(n))


def _matmul(node: Value) -> Parts:
    x, y = node.args
    (a, b), (c, d) = _whole_parts(x, node.dtype), _whole_parts(y, node.dtype)
    if not _is_complex(x):
        return Parts(apply(matmul, a, c), apply(matmul, a, d))
    if not _is_complex(y):
        return Parts(apply(matmul, a, c), apply(matmul, b, c))
    return Parts(
        apply(matmul, a, c) - apply(matmul, b, d), apply(matmul, a, d) + apply(matmul, b, c)
    )


def _on_each_part(operands: slice) -> Callable[[Value], Parts | None]:
    """The rule of an op that only moves or adds the elements of its arguments at `operands`."""

    def rule(node: Value) -> Parts | None:
        if not _is_complex(node):
            return None
        results = []
        for parts in zip(*[_whole_parts(x, node.dtype) for x in node.args[operands]], strict=True):
            args = list(node.args)
            args[operands] = parts
            results.append(apply(node.op, *args))
        return Parts(*results)

    return rule


def _view(node: Value) -> Parts | None:
    """A view of an array that is in memory anyway costs nothing, and stays."""
    return _on_each_part(slice(1))(node) if made_by(node.args[0], from_parts) else None


_VIEWS = (
    *(shape.reshape, shape.transpose, shape.broadcast_to, shape.clone),
    *(indexing.getitem, strided.diagonal, strided.windows),
)
# Each rule gives the parts of a complex result, a real result, or None to keep the node.
_RULES: dict[Op, Callable[[Value], Parts | Expr | None]] = {
    **dict.fromkeys(FORMULAS, _elementwise),
    **dict.fromkeys(_VIEWS, _view),
    **dict.fromkeys((total, shape.unbroadcast), _on_each_part(slice(1))),
    **dict.fromkeys((indexing.setitem, indexing.index_add), _on_each_part(slice(2))),
    shape.concatenate: _on_each_part(slice(1, None)),
    slice_scatter: _on_each_part(slice(2, None)),
    from_parts: _from_parts,
    shape.astype: _astype,
    where: _where,
    arithmetic.power: _power,
    matmul: _matmul,
}


def _split(node: Value) -> Term:
    rule, terms = _RULES.get(node.op), (node, *node.args)
    if rule is None or not any(map(_is_complex, terms)):
        return node
    if all(x.dtype in TYPES or x.dtype in COMPLEX_TYPES for x in terms if is_shaped(x)):
        found = rule(node)
    elif node.op is from_parts:  # `_parts` relies on each such node having been through here.
        found = rule(node) if node.dtype in COMPLEX_TYPES else None
    else:
        return node
    if isinstance(found, Parts):
        return node.replace(from_parts, *[part.expand(node.shape).term for part in found])
    return node if found is None else found.expand(node.shape).term


@compiler_pass
def split_complex(program: Program) -> Program:
    """Compute complex values by their parts; see Note [Complex numbers]."""
    if not any(x.dtype.kind == "c" for x in (*program.inputs, *program.nodes)):
        return program
    return remove_dead_code(merge_common_subexpressions(rewrite(program, _split)))


def lower_part(builder: PlanBuilder, node: Value) -> bool:
    """Lower `real` or `imag`."""
    if node.args[0].dtype not in COMPLEX_TYPES:
        return False
    whole, part = plan.code_of(node.args[0].dtype), plan.code_of(node.dtype)
    text = "{0}.re" if node.op is real else "{0}.im"
    builder.fuse(node, plan.Formula(text, (whole,), part, part, 0), node.args)
    return True


def lower_join(builder: PlanBuilder, node: Value) -> bool:
    """Lower `from_parts`."""
    if node.dtype not in COMPLEX_TYPES:
        return False
    whole, part = plan.code_of(node.dtype), plan.code_of(real_dtype(node.dtype))
    text = f"COMPLEX({whole}, {{0}}, {{1}})"
    builder.fuse(node, plan.Formula(text, (part, part), part, whole, 0), node.args)
    return True
