"""Passes that give BLAS fewer and larger matrix products, with no part that is thrown away."""

import collections

from autograd.compiler.ir.program import Program, Term, Value
from autograd.compiler.passes.redundancy import remove_dead_code
from autograd.compiler.passes.rewriting import compiler_pass, made_by, rewrite
from autograd.ops import shape
from autograd.ops.array.indexing import ALL, getitem, indexed_type
from autograd.ops.elementwise.arithmetic import add
from autograd.ops.linalg.matmul import matmul

_FEWEST_MERGED = 4
_MOST_TERMS = 1024  # The longest sum in a merged product. This bounds the operands kept for it.


def _private_products(program: Program) -> set[Value]:
    """The real products of two matrices whose results have only one use."""
    products = [node for node in program.nodes if node.op is matmul and node.dtype.kind == "f"]
    uses = _count_uses(program) if products else {}
    return {
        node
        for node in products
        if uses[node] == 1 and all((len(x.shape), x.dtype) == (2, node.dtype) for x in node.args)
    }


def _count_uses(program: Program) -> collections.Counter[Value]:
    terms = [x for node in program.nodes for x in node.args]
    return collections.Counter([x for x in (*terms, *program.outputs) if type(x) is Value])


def _sliced(x: Term, key: tuple[slice, slice]) -> Term:
    if type(x) is not Value:
        return x[key]
    part = indexed_type(x, key).shape
    return x if part == x.shape else Value(getitem, (x, key), part, x.dtype)


@compiler_pass
def narrow_products(program: Program) -> Program:
    """Turn `(x @ y)[i:j, k:l]` into `x[i:j] @ y[:, k:l]`, if nothing else uses the product.

    This arises in the gradient of `concatenate([data, state], 1) @ w`, where `data` needs none.
    """
    products = _private_products(program)
    if not products:
        return program
    originals = iter(program.nodes)  # This advances in step with `rewrite`.

    def rule(node: Value) -> Value:
        original = next(originals)
        if node.op is not getitem or not made_by(product := original.args[0], matmul):
            return node
        if product not in products or not all(
            type(item) is slice and item.step in (None, 1) for item in node.args[1]
        ):
            return node
        (x, y), (rows, columns) = node.args[0].args, [*node.args[1], ALL, ALL][:2]
        return node.replace(matmul, _sliced(x, (rows, ALL)), _sliced(y, (ALL, columns)))

    return remove_dead_code(rewrite(program, rule))


def _joined(axis: int, parts: list[Term]) -> Value:
    """The concatenation of matrices. Transposes are joined as they lie in memory."""
    sources = [x.args[0] for x in parts if made_by(x, shape.transpose) and x.args[1] == (1, 0)]
    if len(sources) == len(parts):
        whole = _joined(1 - axis, sources)
        return Value(shape.transpose, (whole, (1, 0)), whole.shape[::-1], whole.dtype)
    joined = shape.concatenated_type(axis, *parts)
    return Value(shape.concatenate, (axis, *parts), joined.shape, joined.dtype)


@compiler_pass
def merge_summed_products(program: Program) -> Program:
    """Turn `x1 @ y1 + x2 @ y2 + ...` into one product, if the operands are smaller than it.

    The gradient of a weight that each step of an unrolled loop uses is such a sum.
    """
    products = {
        node
        for node in _private_products(program)
        if 2 * node.args[0].shape[1] * sum(node.shape) <= node.shape[0] * node.shape[1]
    }
    if len(products) < _FEWEST_MERGED:
        return program
    uses = _count_uses(program)
    # The additions that follow one another to sum products, by the last of them.
    runs: dict[Value, list[Value]] = {}
    for node in program.nodes:
        if node.op is add and made_by(node.args[1], matmul) and node.args[1] in products:
            before, product = node.args
            if type(before) is Value and (before.shape, before.dtype) == (node.shape, node.dtype):
                if (product.shape, product.dtype) == (node.shape, node.dtype):
                    terms = sum(x.args[1].args[0].shape[1] for x in (*runs.get(before, ()), node))
                    goes_on = before in runs and uses[before] == 1 and terms <= _MOST_TERMS
                    runs[node] = [*runs.pop(before), node] if goes_on else [node]
    originals = iter(program.nodes)  # This advances in step with `rewrite`.

    def rule(node: Value) -> Value:
        run = runs.get(next(originals), ())
        if len(run) < _FEWEST_MERGED:
            return node
        rest, summed = node, []
        for _ in run:
            rest, product = rest.args
            summed.append(product)
        xs, ys = ([product.args[k] for product in summed] for k in (0, 1))
        return node.replace(add, rest, node.replace(matmul, _joined(1, xs), _joined(0, ys)))

    return remove_dead_code(rewrite(program, rule))
