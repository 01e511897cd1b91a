"""Lowers a program to a plan: what each kind of op becomes."""

import collections
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from autograd.compiler.ir.program import Program, Value, pick
from autograd.compiler.lower.building import Builder
from autograd.compiler.lower.formulas import TYPES, formula_of
from autograd.compiler.lower.fusion import MAX_REGIONS, Pieces, count_regions
from autograd.compiler.passes.scheduling import sink_light_nodes
from autograd.kernels import cuda, linalg, plan
from autograd.ops import shape
from autograd.ops.array.indexing import SLOT, getitem, index_add, layout, setitem
from autograd.ops.array.slices import slice_scatter
from autograd.ops.array.strided import windows
from autograd.ops.elementwise import arithmetic
from autograd.ops.elementwise.selection import where
from autograd.ops.linalg.matmul import matmul
from autograd.ops.linalg.solvers import triangular_product
from autograd.ops.reduce import reductions

_MAX_PIECES = 8
_FEW_SUMS = 256
Suits = Callable[[plan.Access], bool]


def lower(
    program: Program, flipped: Sequence[int] = (), blas: Suits | None = None, on_gpu: bool = False
) -> plan.Plan:
    """`flipped` inputs are column-major. `blas`, if there is one, says which matrices suit it."""
    return _Lowering(sink_light_nodes(program), flipped, blas, on_gpu).plan


class _Lowering:
    def __init__(
        self, program: Program, flipped: Sequence[int], blas: Suits | None, on_gpu: bool
    ) -> None:
        outputs = [x for x in program.outputs if type(x) is Value]
        uses = collections.Counter([x for n in program.nodes for x in n.args if type(x) is Value])
        uses.update(outputs)
        self.builder = builder = Builder(uses, set(outputs))
        self.blas, self.on_gpu = blas, on_gpu
        self.picks = collections.defaultdict(list)
        for node in program.nodes:
            if node.op is pick:
                self.picks[node.args[0]].append(node)
        inputs = []
        for k, x in enumerate(program.inputs):
            order = range(len(x.shape))[::-1] if k in flipped else None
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

    def output(self, x: Any) -> plan.Access:
        place = self.builder.find(x)
        own = type(place) is not Pieces and place.buffer.is_scratch and place.is_row_major()
        if not own or place.buffer.dtype != x.dtype:
            place = self.builder.copy(x)
        place.buffer.is_scratch = False
        return place

    def call(self, node: Value) -> None:
        builder, args = self.builder, list(node.args_without_write())
        results: list[plan.Access | None] = []
        if node.op.overwrites:
            target = builder.writable(args[0])
            args[0], args[2] = target, True
        args = [builder.exact(x) if type(x) is Value else x for x in args]
        if node.op.overwrites:
            builder.put(node, target)
        else:
            results = [None] * (node.shape[0] if node.is_tuple else 1)
            for value in self.picks[node] if node.is_tuple else [node]:
                k = value.args[1] if node.is_tuple else 0
                results[k] = results[k] or plan.allocate(value.dtype, value.shape)
                builder.put(value, results[k])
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

    def windows(self, node: Value) -> bool:
        """A copy would be as many times larger as a window is long."""
        place = self.builder.strided(node.args[0])
        strides = (*place.strides, place.strides[node.args[1]])
        self.builder.put(node, place._replace(shape=node.shape, strides=strides))
        return True

    def reshape(self, node: Value) -> bool:
        builder, x = self.builder, node.args[0]
        builder.put(
            node, builder.strided(x).reshape(node.shape) or builder.copy(x).reshape(node.shape)
        )
        return True

    def getitem(self, node: Value) -> bool:
        x, key, *indices = node.args
        if indices:
            return self.indexed(node, x, None, key, indices)
        self.builder.put(node, self.builder.strided(x).select(key))
        return True

    def indexed(self, node: Value, x: Any, added: Any, key: Any, indices: Sequence[Any]) -> bool:
        """A gather, or a scatter-add of `added`. Only CUDA has code for them."""
        builder = self.builder
        usable = cuda.cuda_source.ATOMIC if added is not None else map(plan.code_of, TYPES)
        if not self.on_gpu or plan.code_of(node.dtype) not in usable:
            return False
        if any(0 in each.shape for each in (node, x, *indices)):
            return False
        _, start, rank, _, axes = layout(len(x.shape), key, [len(i.shape) for i in indices])
        whole = builder.exact(x) if added is None else builder.writable(x)
        rest = whole.select([0 if item is SLOT else item for item in key])
        block = np.broadcast_shapes(*[i.shape for i in indices])
        extent = (*rest.shape[:start], *block, *rest.shape[start:])
        if 0 in extent:
            return False
        spread = rest.select((*[slice(None)] * start, *[None] * rank)).broadcast(extent)
        after = (..., *[None] * (len(rest.shape) - start))
        places = [builder.exact(i).select(after).broadcast(extent) for i in indices]
        if added is None:
            dense = plan.allocate(node.dtype, extent)
        elif hasattr(added, "dtype"):
            dense = builder.exact(added).broadcast(extent)
        else:
            dense = builder.constant(added, node.dtype).broadcast(extent)
        jumps = [(whole.shape[k], whole.strides[k]) for k in axes]
        builder.add(plan.Indexed(dense, spread, places, jumps, added is not None))
        builder.put(node, dense if added is None else whole)
        return True

    def concatenate(self, node: Value) -> bool:
        return self.join(node, node.args[0], [(x, ()) for x in node.args[1:]])

    def slice_scatter(self, node: Value) -> bool:
        axis, keys, *xs = node.args
        return self.join(node, axis, list(zip(xs, keys, strict=True)))

    def join(self, node: Value, axis: int, parts: Sequence[tuple[Any, Any]]) -> bool:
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
        builder, (x, value, _, key, *indices) = self.builder, node.args
        adds = node.op is index_add
        alike = getattr(value, "dtype", node.dtype) == node.dtype and node.dtype in TYPES
        if indices and adds and alike:
            return self.indexed(node, x, value, key, indices)
        if indices or not alike:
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
        """Adding to much of an array is a sum with a padded operand, which can fuse."""
        builder, (x, value, _, key) = self.builder, node.args
        if not node.shape or not all(
            type(item) is int or (type(item) is slice and item.step in (None, 1)) for item in key
        ):
            return False
        items = [*key, *[slice(None)] * (len(node.shape) - len(key))]
        spans: list[Any] = [range(n)[item] for n, item in zip(node.shape, items, strict=True)]
        start = tuple(span if type(span) is int else span.start for span in spans)
        extent = tuple(1 if type(span) is int else len(span) for span in spans)
        if 0 in extent or (
            4 * math.prod(extent) < math.prod(node.shape) and not builder.is_open(x)
        ):
            return False
        part = builder.exact(value).broadcast(tuple(len(s) for s in spans if type(s) is not int))
        nothing = builder.constant(-0.0, node.dtype).broadcast(node.shape)  # x + -0.0 is x
        padded = Pieces(node.shape, ((start, part.regroup(extent)),), nothing)
        if count_regions(padded.cuts()) > MAX_REGIONS:
            return False
        found = formula_of(Value(arithmetic.add, (node, node), node.shape, node.dtype))
        assert found is not None
        builder.fuse(node, found[0], [x, padded])
        return True

    def reduction(self, node: Value) -> bool:
        x, how = node.args[0], _REDUCTIONS[node.op]
        axes = node.args[1]
        if node.op is shape.unbroadcast:
            padded = (1,) * (len(x.shape) - len(axes)) + axes
            axes = tuple(k for k, n in enumerate(padded) if n != x.shape[k])
        if x.dtype not in TYPES or (node.dtype.kind == "b" and x.dtype.kind != "b"):
            return False
        self.builder.reduce(
            node, x, axes, plan.MAX if (how, node.dtype.kind) == (plan.SUM, "b") else how
        )
        return True

    def matmul(self, node: Value) -> bool:
        builder, (x, y) = self.builder, node.args
        alike = x.dtype == y.dtype == node.dtype and node.dtype.char in "fd"
        sizes = (*x.shape, *y.shape)
        if (
            self.blas is None
            or not alike
            or 0 in sizes
            or max(map(math.prod, (x.shape, y.shape, node.shape))) >= 2**31
        ):
            return False
        if min(len(x.shape), len(y.shape)) == 1:
            matrix = x if len(y.shape) == 1 else y  # a copy of it would cost more than the loop
            if math.prod(node.shape) < _FEW_SUMS or not self.blas(builder.exact(matrix)):
                return self.sum_of_products(node)
        a, b = self.matrix(x, (None, ...)), self.matrix(y, (..., None))
        batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
        out = plan.allocate(node.dtype, (*batch, a.shape[-2], b.shape[-1]))
        builder.put(node, out.regroup(node.shape))
        rows = math.prod(a.shape[:-1])
        flat = a.reshape((rows, a.shape[-1])) if len(b.shape) == 2 else None
        if flat is not None and self.blas(flat):  # one large product, not many small ones
            builder.add(plan.Product(flat, b, out.regroup((rows, b.shape[-1]))))
        else:
            a, b = (z.broadcast((*batch, *z.shape[-2:])) for z in (a, b))
            builder.add(plan.Product(a, b, out))
        return True

    def sum_of_products(self, node: Value) -> bool:
        """A product with a vector as a loop, which threads can divide along the sum."""
        builder, (x, y) = self.builder, node.args
        axis = len(x.shape) - 1 if len(y.shape) == 1 else len(y.shape) - 2
        if len(y.shape) > 1:
            column = Value.input((*x.shape, 1), x.dtype)
            builder.put(column, builder.exact(x).select((..., None)))
            x = column
        terms = Value(
            arithmetic.multiply, (x, y), np.broadcast_shapes(x.shape, y.shape), node.dtype
        )
        builder.uses[terms] += 1  # a full group is closed between the two
        self.elementwise(terms)
        builder.reduce(node, terms, (axis,), plan.SUM)
        builder.uses[terms] -= 1
        return True

    def triangular_product(self, node: Value) -> bool:
        builder, (x, y, forms) = self.builder, node.args
        alike = x.dtype == y.dtype and x.dtype.char in "fd" and x.shape == y.shape
        if self.blas is None or not alike or 0 in x.shape:
            return False
        a, b = self.matrix(self.part(x, forms[0]), ()), self.matrix(self.part(y, forms[1]), ())
        whole = Value.input(node.shape, node.dtype)
        out = plan.allocate(node.dtype, node.shape)
        builder.put(whole, out)
        builder.move(builder.constant(0.0, node.dtype), out)
        for i, j, k in linalg.triangular.blocks(node.shape[-1], forms):
            parts = a.select((..., i, k)), b.select((..., k, j)), out.select((..., i, j))
            builder.add(plan.Product(*parts))
        builder.put(node, builder.find(self.part(whole, forms[2])))
        return True

    def part(self, x: Any, form: str) -> Any:
        if form == "G":
            return x
        below = linalg.triangular.below(x.shape[-1])
        part = Value(where, (below if form == "L" else below.T, x, 0.0), x.shape, x.dtype)
        self.builder.uses[part] += 1
        self.elementwise(part)
        self.builder.find(part)
        self.builder.uses[part] -= 1
        return part

    def matrix(self, x: Any, key_for_a_vector: tuple[Any, ...]) -> plan.Access:
        assert self.blas is not None
        key = key_for_a_vector if len(x.shape) == 1 else ()
        place = self.builder.exact(x).select(key)
        return place if self.blas(place) else self.builder.copy(x).select(key)


_REDUCTIONS = {
    reductions.total: plan.SUM,
    shape.unbroadcast: plan.SUM,
    reductions.largest: plan.MAX,
    reductions.smallest: plan.MIN,
    reductions.any_of: plan.MAX,
    reductions.all_of: plan.MIN,
}
# Each returns whether it could, and otherwise the node becomes a call to the array backend.
_HANDLERS: dict[Any, Callable[[_Lowering, Value], bool]] = {
    **dict.fromkeys(_REDUCTIONS, _Lowering.reduction),
    shape.clone: _Lowering.clone,
    shape.transpose: _Lowering.transpose,
    shape.broadcast_to: _Lowering.broadcast,
    shape.reshape: _Lowering.reshape,
    windows: _Lowering.windows,
    shape.concatenate: _Lowering.concatenate,
    slice_scatter: _Lowering.slice_scatter,
    getitem: _Lowering.getitem,
    index_add: _Lowering.update,
    setitem: _Lowering.update,
    matmul: _Lowering.matmul,
    triangular_product: _Lowering.triangular_product,
    pick: lambda self, node: True,  # its call has placed it
}
