"""Lowers a program to a plan.

A view becomes a change of strides, an elementwise op or a reduction joins a loop (see Note
[Fusion]), and a matrix product goes to BLAS. Indexing, norms, complex numbers and factorisations
each have a module of their own. Every other node becomes a call to the array backend.
"""

import collections
import math
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from autograd.compiler.ir.formulas import TYPES, formula_of
from autograd.compiler.ir.program import Program, Term, Value, pick
from autograd.compiler.lower import complex_numbers, factorisations, images, indexing, norms
from autograd.compiler.lower.fusion import MAX_REGIONS, Pieces, count_regions
from autograd.compiler.lower.plan_builder import PlanBuilder
from autograd.compiler.passes.scheduling import sink_light_nodes
from autograd.core.op import INPLACE, Op
from autograd.kernels import linalg, plan
from autograd.ops import shape
from autograd.ops.array.indexing import getitem, index_add, last_writes, setitem
from autograd.ops.array.slices import slice_scatter
from autograd.ops.array.strided import diagonal, windows
from autograd.ops.elementwise import arithmetic
from autograd.ops.elementwise.identities import complain
from autograd.ops.elementwise.rounding import remainder
from autograd.ops.elementwise.selection import where
from autograd.ops.linalg.matmul import matmul
from autograd.ops.linalg.solvers import triangular_product
from autograd.ops.reduce import reductions

_MAX_PIECES = 8  # A concatenation of more parts than this is built in memory.
_FEW_SUMS = 256  # A matrix-vector product with fewer results than this is a loop.
SuitsBlas: TypeAlias = Callable[[plan.Access], bool]


def lower(
    program: Program,
    column_major: Sequence[int] = (),
    suits_blas: SuitsBlas | None = None,
    on_gpu: bool = False,
) -> plan.Plan:
    """The plan for `program`.

    `column_major` has the positions of the inputs that are laid out that way. `suits_blas` tells
    whether BLAS can read a matrix without a copy, and is None if there is no BLAS.
    """
    program = complex_numbers.split_complex(norms.expand_norms(program))
    return _Lowering(sink_light_nodes(program), column_major, suits_blas, on_gpu).plan


class _Lowering:
    """Lowers one program. Each method in `_HANDLERS` returns whether it has lowered its node."""

    def __init__(
        self,
        program: Program,
        column_major: Sequence[int],
        suits_blas: SuitsBlas | None,
        on_gpu: bool,
    ) -> None:
        outputs = [x for x in program.outputs if type(x) is Value]
        uses = collections.Counter([x for n in program.nodes for x in n.args if type(x) is Value])
        uses.update(outputs)
        self.builder = builder = PlanBuilder(uses, set(outputs), on_gpu)
        self.suits_blas = suits_blas
        self.picks = collections.defaultdict(list)
        for node in program.nodes:
            if node.op is pick:
                self.picks[node.args[0]].append(node)
        self.factorisations = factorisations.Factorisations(builder, self.picks)
        inputs = []
        for k, x in enumerate(program.inputs):
            order = range(len(x.shape))[::-1] if k in column_major else None
            inputs.append(plan.allocate(x.dtype, x.shape, order))
            inputs[-1].buffer.is_scratch = False
            builder.put(x, inputs[-1])
        for node in program.nodes:
            if not _HANDLERS.get(node.op, _Lowering.elementwise)(self, node):
                self.call(node)
            for x in node.args:
                if type(x) is Value:
                    uses[x] -= 1
        results = list(map(self.output, program.outputs))
        self.plan = plan.Plan(inputs, builder.steps, results)

    def output(self, x: Term) -> plan.Access:
        """`x` in a row-major buffer of its own, which the caller will get."""
        location = self.builder.find(x)
        if (
            type(location) is Pieces
            or not (location.buffer.is_scratch and location.is_row_major())
            or location.buffer.dtype != x.dtype
        ):
            location = self.builder.copy(x)
        location.buffer.is_scratch = False
        return location

    def call(self, node: Value) -> None:
        """Lower `node` to a call of its op's `forward`."""
        builder, args = self.builder, list(node.args_without_write())
        results: list[plan.Access | None] = []
        if node.op.overwrites:
            target = builder.writable(args[0])
            args[0], args[INPLACE] = target, True
        args = [builder.exact(x) if type(x) is Value else x for x in args]
        if node.op.overwrites:
            builder.put(node, target)
        else:
            results = [None] * (node.shape[0] if node.is_tuple else 1)
            for value in self.picks[node] if node.is_tuple else [node]:
                k = value.args[1] if node.is_tuple else 0
                results[k] = result = results[k] or plan.allocate(value.dtype, value.shape)
                builder.put(value, result)
        builder.add(plan.Call(node.op.name, node.op.forward, args, results))

    def elementwise(self, node: Value) -> bool:
        found = formula_of(node)
        if found is not None:
            self.builder.fuse(node, *found)
        return found is not None

    def clone(self, node: Value) -> bool:
        self.builder.put(node, self.builder.find(node.args[0]))
        return True

    def transpose(self, node: Value) -> bool:
        self.builder.put(node, self.builder.strided(node.args[0]).transpose(node.args[1]))
        return True

    def broadcast(self, node: Value) -> bool:
        self.builder.put(node, self.builder.strided(node.args[0]).broadcast(node.shape))
        return True

    def diagonal(self, node: Value) -> bool:
        self.builder.put(node, self.builder.strided(node.args[0]).diagonal(node.args[1]))
        return True

    def windows(self, node: Value) -> bool:
        """Use overlapping strides, since a copy would repeat each element for every window."""
        access = self.builder.strided(node.args[0])
        strides = (*access.strides, access.strides[node.args[1]])
        self.builder.put(node, access._replace(shape=node.shape, strides=strides))
        return True

    def reshape(self, node: Value) -> bool:
        builder, x = self.builder, node.args[0]
        view = builder.strided(x).reshape(node.shape)
        builder.put(node, view or builder.copy(x).regroup(node.shape))
        return True

    def getitem(self, node: Value) -> bool:
        x, key, *indices = node.args
        if indices:
            return indexing.lower_gather(self.builder, node)
        self.builder.put(node, self.builder.strided(x).select(key))
        return True

    def concatenate(self, node: Value) -> bool:
        return self.join(node, node.args[0], [(x, ()) for x in node.args[1:]])

    def slice_scatter(self, node: Value) -> bool:
        axis, keys, *xs = node.args
        return self.join(node, axis, list(zip(xs, keys, strict=True)))

    def join(self, node: Value, axis: int, parts: Sequence[tuple[Term, plan.BasicKey]]) -> bool:
        """Lower the concatenation of `x[key]` for each `(x, key)` in `parts`."""
        builder, boxes, start = self.builder, [], [0] * len(node.shape)
        for x, key in parts:
            box = builder.exact(x).select(key)
            if 0 not in box.shape:
                boxes.append((tuple(start), box))
            start[axis] += box.shape[axis]
        pieces = Pieces(node.shape, tuple(boxes), None)
        if 0 < len(boxes) <= _MAX_PIECES and all(x.dtype == node.dtype for x, _ in parts):
            builder.put(node, pieces)
        else:
            whole = plan.allocate(node.dtype, node.shape)
            builder.move(pieces, whole)
            builder.put(node, whole)
        return True

    def update(self, node: Value) -> bool:
        """Lower `x[key] = value` or `x[key] += value`."""
        builder, (x, value, _, key, *indices) = self.builder, node.args
        if indices:
            return indexing.lower_scatter(builder, node)
        adds = node.op is index_add
        same_dtype = getattr(value, "dtype", node.dtype) == node.dtype and node.dtype in TYPES
        if not same_dtype:
            return False
        if adds and node.dtype.kind == "f" and type(value) is Value and self.add_padded(node):
            return True
        target = builder.writable(x)
        source = (
            builder.exact(value) if type(value) is Value else builder.constant(value, node.dtype)
        )
        builder.move(source, target.select(key), plan.SUM if adds else plan.SET)
        builder.put(node, target)
        return True

    def add_padded(self, node: Value) -> bool:
        """Lower `x[key] += value` as `x + padded(value)`, which can fuse, if that is worthwhile."""
        builder, (x, value, _, key) = self.builder, node.args
        if not node.shape or not all(
            type(item) is int or (type(item) is slice and item.step in (None, 1)) for item in key
        ):
            return False
        items = [*key, *[slice(None)] * (len(node.shape) - len(key))]
        spans: list[int | range] = [
            range(n)[item] for n, item in zip(node.shape, items, strict=True)
        ]
        start = tuple(span.start if isinstance(span, range) else span for span in spans)
        extent = tuple(len(span) if isinstance(span, range) else 1 for span in spans)
        if 0 in extent or (
            4 * math.prod(extent) < math.prod(node.shape) and not builder.is_open(x)
        ):
            return False
        part = builder.exact(value).broadcast(tuple(len(s) for s in spans if isinstance(s, range)))
        # Adding -0.0 changes no float, whereas adding 0.0 changes -0.0.
        nothing = builder.constant(-0.0, node.dtype).broadcast(node.shape)
        padded = Pieces(node.shape, ((start, part.regroup(extent)),), nothing)
        if count_regions(padded.cuts()) > MAX_REGIONS:
            return False
        found = formula_of(Value(arithmetic.add, (node, node), node.shape, node.dtype))
        assert found is not None
        builder.fuse(node, found[0], [x, padded])
        return True

    def reduction(self, node: Value) -> bool:
        x, mode = node.args[0], _REDUCTIONS[node.op]
        axes = node.args[1]
        if node.op is shape.unbroadcast:
            padded = (1,) * (len(x.shape) - len(axes)) + axes
            axes = tuple(k for k, n in enumerate(padded) if n != x.shape[k])
        if x.dtype not in TYPES or (node.dtype.kind == "b" and x.dtype.kind != "b"):
            return False
        self.builder.reduce(
            node, x, axes, plan.MAX if (mode, node.dtype.kind) == (plan.SUM, "b") else mode
        )
        return True

    def matmul(self, node: Value) -> bool:
        builder, (x, y) = self.builder, node.args
        same_dtype = x.dtype == y.dtype == node.dtype and node.dtype.char in "fd"
        sizes = (*x.shape, *y.shape)
        if (
            self.suits_blas is None
            or not same_dtype
            or 0 in sizes
            or max(map(math.prod, (x.shape, y.shape, node.shape))) >= 2**31
        ):
            return False
        if min(len(x.shape), len(y.shape)) == 1:
            # Copying the matrix to suit BLAS would cost more than the loop.
            matrix = x if len(y.shape) == 1 else y
            if math.prod(node.shape) < _FEW_SUMS or not self.suits_blas(builder.exact(matrix)):
                return self.sum_of_products(node)
        a, b = self.matrix(x, (None, ...)), self.matrix(y, (..., None))
        batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
        out = plan.allocate(node.dtype, (*batch, a.shape[-2], b.shape[-1]))
        builder.put(node, out.regroup(node.shape))
        rows = math.prod(a.shape[:-1])
        flat = a.reshape((rows, a.shape[-1])) if len(b.shape) == 2 else None
        # One large product is faster than many small ones.
        if flat is not None and self.suits_blas(flat):
            builder.add(plan.Product(flat, b, out.regroup((rows, b.shape[-1]))))
        else:
            a, b = (z.broadcast((*batch, *z.shape[-2:])) for z in (a, b))
            builder.add(plan.Product(a, b, out))
        return True

    def sum_of_products(self, node: Value) -> bool:
        """Lower a product with a vector to a loop, which threads can divide along the sum."""
        builder, (x, y) = self.builder, node.args
        axis = len(x.shape) - 1 if len(y.shape) == 1 else len(y.shape) - 2
        if len(y.shape) > 1:
            column = Value.input((*x.shape, 1), x.dtype)
            builder.put(column, builder.exact(x).select((..., None)))
            x = column
        terms = Value(
            arithmetic.multiply, (x, y), np.broadcast_shapes(x.shape, y.shape), node.dtype
        )
        # This keeps `terms` if a full group is closed between the product and the sum.
        builder.uses[terms] += 1
        self.elementwise(terms)
        builder.reduce(node, terms, (axis,), plan.SUM)
        builder.uses[terms] -= 1
        return True

    def triangular_product(self, node: Value) -> bool:
        """Lower the product to a subroutine, or else to products of blocks."""
        if self.factorisations.lower(node):
            return True
        builder, (x, y, forms) = self.builder, node.args
        same_dtype = x.dtype == y.dtype and x.dtype.char in "fd" and x.shape == y.shape
        if self.suits_blas is None or not same_dtype or 0 in x.shape:
            return False
        a, b = (
            self.matrix(self.triangle(x, forms[0]), ()),
            self.matrix(self.triangle(y, forms[1]), ()),
        )
        whole = Value.input(node.shape, node.dtype)
        out = plan.allocate(node.dtype, node.shape)
        builder.put(whole, out)
        builder.move(builder.constant(0.0, node.dtype), out)
        for i, j, k in linalg.triangular.blocks(node.shape[-1], forms):
            parts = a.select((..., i, k)), b.select((..., k, j)), out.select((..., i, j))
            builder.add(plan.Product(*parts))
        builder.put(node, builder.find(self.triangle(whole, forms[2])))
        return True

    def triangle(self, x: Term, form: str) -> Term:
        """The lower ("L") or upper triangle of `x`, or all of it if the form is general ("G")."""
        if form == "G":
            return x
        below = linalg.triangular.below(x.shape[-1])
        triangle = Value(where, (below if form == "L" else below.T, x, 0.0), x.shape, x.dtype)
        self.builder.uses[triangle] += 1
        self.elementwise(triangle)
        self.builder.find(triangle)
        self.builder.uses[triangle] -= 1
        return triangle

    def matrix(self, x: Term, key_for_a_vector: plan.BasicKey) -> plan.Access:
        """`x` as a matrix that BLAS can read. It is copied if need be."""
        assert self.suits_blas is not None
        key = key_for_a_vector if len(x.shape) == 1 else ()
        access = self.builder.exact(x).select(key)
        return access if self.suits_blas(access) else self.builder.copy(x).select(key)


_REDUCTIONS: dict[Op, plan.StoreMode] = {
    reductions.total: plan.SUM,
    shape.unbroadcast: plan.SUM,
    reductions.largest: plan.MAX,
    reductions.smallest: plan.MIN,
    reductions.any_of: plan.MAX,
    reductions.all_of: plan.MIN,
}
# Any other op is tried as an elementwise one.
_HANDLERS: dict[Op, Callable[[_Lowering, Value], bool]] = {
    **dict.fromkeys(_REDUCTIONS, _Lowering.reduction),
    **dict.fromkeys(images.OPS, lambda self, node: images.lower(self.builder, node)),
    **dict.fromkeys(factorisations.OPS, lambda self, node: self.factorisations.lower(node)),
    shape.clone: _Lowering.clone,
    shape.transpose: _Lowering.transpose,
    shape.broadcast_to: _Lowering.broadcast,
    shape.reshape: _Lowering.reshape,
    diagonal: _Lowering.diagonal,
    windows: _Lowering.windows,
    shape.concatenate: _Lowering.concatenate,
    slice_scatter: _Lowering.slice_scatter,
    getitem: _Lowering.getitem,
    index_add: _Lowering.update,
    setitem: _Lowering.update,
    last_writes: lambda self, node: indexing.lower_last_writes(self.builder, node),
    complain: lambda self, node: indexing.lower_complaint(self.builder, node),
    remainder: lambda self, x: self.elementwise(x) or indexing.lower_wrapping(self.builder, x),
    arithmetic.real: lambda self, node: complex_numbers.lower_part(self.builder, node),
    arithmetic.imag: lambda self, node: complex_numbers.lower_part(self.builder, node),
    arithmetic.from_parts: lambda self, node: complex_numbers.lower_join(self.builder, node),
    matmul: _Lowering.matmul,
    triangular_product: _Lowering.triangular_product,
    # The call that gives the tuple has recorded where each result is.
    pick: lambda self, node: True,
}
