"""Lowers linear systems, inverses, determinants and Cholesky factors to subroutines.

A matrix is factored once, however many nodes need its factors or those of its transpose. So in
the gradient of `solve(a, b)`, the node `solve(a.T, g)` only substitutes. The LU factors of a
symmetric matrix follow from its Cholesky factor, if the program has computed that before.
"""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence

import numpy as np

from autograd.compiler.ir.formulas import TYPES
from autograd.compiler.ir.program import Term, Value
from autograd.compiler.lower.plan_builder import PlanBuilder
from autograd.compiler.passes.rewriting import made_by
from autograd.core.op import Op
from autograd.core.types import DType, Shape
from autograd.kernels import cpu, plan
from autograd.ops import shape
from autograd.ops.linalg import determinants, solvers
from autograd.ops.results import is_shaped

subroutines = cpu.factorisations
DOUBLE = subroutines.DOUBLE


def _identities(a: Term) -> tuple[Hashable, Hashable]:
    """A key for the matrices in `a`, and the key that their transposes would have."""
    if type(a) is not Value:
        own, transposed = ((x.shape, x.dtype, x.tobytes()) for x in (a, shape.swap(a)))
        return own, transposed
    source, axes = a.args if made_by(a, shape.transpose) else (a, range(len(a.shape)))
    return (source, *axes), (source, *axes[:-2], axes[-1], axes[-2])


class Factorisations:
    """Lowers the ops in `OPS` for one plan, and remembers what it has factored.

    Args:
        builder: Collects the steps.
        picks: For each node with several results, the nodes that take them.
    """

    def __init__(self, builder: PlanBuilder, picks: Mapping[Value, Sequence[Value]]) -> None:
        self.builder, self.picks = builder, picks
        self._factors: dict[Hashable, subroutines.LU] = {}
        self._choleskys: dict[Hashable, Value] = {}

    def lower(self, node: Value) -> bool:
        arrays = list(filter(is_shaped, node.args))
        if self.builder.on_gpu or subroutines.library() is None:
            return False
        if any(x.dtype not in TYPES or not 0 < math.prod(x.shape) < 2**31 for x in arrays):
            return False
        return OPS[node.op](self, node)

    def _copy(self, x: Term, dtype: DType = DOUBLE, to: Shape | None = None) -> plan.Access:
        """`x` in a new stack, broadcast to the shape `to`."""
        stack = subroutines.new_stack(dtype, to or x.shape)
        self.builder.move(self.builder.exact(x), stack)
        return stack

    def _lu(self, a: Term) -> tuple[subroutines.LU, bool]:
        """The factors, and whether they are those of the transpose of `a`."""
        own, transposed = _identities(a)
        if own not in self._factors:
            if transposed in self._factors:
                return self._factors[transposed], True
            step, self._factors[own] = subroutines.lu(self._copy(a), self._cholesky_of(own))
            self.builder.add(step)
        return self._factors[own], False

    def _cholesky_of(self, key: Hashable) -> plan.Access | None:
        """The Cholesky factor of the matrices with that `key`, if the plan still has it."""
        node = self._choleskys.get(key)
        if node is None or not self.builder.uses[node]:
            return None
        found = self.builder.strided(node)
        return found if found.buffer.dtype == DOUBLE and subroutines.is_stack(found) else None

    def _substitute(self, a: Term, x: plan.Access, transposed: bool, strict: bool) -> None:
        """Overwrite the stack `x` with the solution for `a`, or for its transpose."""
        factors, is_flipped = self._lu(a)
        count = math.prod(a.shape[:-2])
        if count == 1:  # All the columns then belong to one system.
            which, x = self.builder.constant(0, "i8"), _side_by_side(x)
        else:
            numbers = np.arange(count, dtype="i8").reshape(a.shape[:-2])
            which = self.builder.constant(np.broadcast_to(numbers, x.shape[:-2]).flatten())
        self.builder.add(subroutines.solve(factors, which, x, transposed != is_flipped, strict))

    def _inverse(self, a: Term, transposed: bool, strict: bool) -> plan.Access:
        builder, x = self.builder, subroutines.new_stack(DOUBLE, a.shape)
        builder.move(builder.constant(0.0, DOUBLE), x)
        builder.move(builder.constant(1.0, DOUBLE), x.diagonal())
        self._substitute(a, x, transposed, strict)
        return x

    def _determinant(self, a: Term) -> subroutines.Determinant:
        step, found = subroutines.determinant(self._lu(a)[0])
        self.builder.add(step)
        return found

    def solve(self, node: Value) -> bool:
        x = self._copy(node.args[1], to=node.shape)
        self._substitute(node.args[0], x, transposed=False, strict=True)
        self.builder.put(node, x)
        return True

    def inv(self, node: Value) -> bool:
        a, strict = node.args
        self.builder.put(node, self._inverse(a, transposed=False, strict=strict))
        return True

    def det(self, node: Value) -> bool:
        self.builder.put(node, self._determinant(node.args[0]).value)
        return True

    def slogdet(self, node: Value) -> bool:
        found = self._determinant(node.args[0])
        for value in self.picks[node]:
            self.builder.put(value, (found.sign, found.log)[value.args[1]])
        return True

    def cofactors(self, node: Value) -> bool:
        a, *directions = node.args
        if directions:
            return False
        det, out = self._determinant(a).value, self._inverse(a, transposed=True, strict=False)
        self.builder.add(subroutines.cofactors(self._copy(a), det, out))
        self.builder.put(node, out)
        return True

    def cholesky(self, node: Value) -> bool:
        factor = self._copy(node.args[0])
        self.builder.add(subroutines.cholesky(factor))
        self.builder.put(node, factor)
        self._choleskys[_identities(node.args[0])[0]] = node
        return True

    def invert_lower(self, node: Value) -> bool:
        if node.dtype.kind != "f":
            return False
        a, out = self.builder.exact(node.args[0]), subroutines.new_stack(node.dtype, node.shape)
        a = a if subroutines.is_stack(a) else self._copy(node.args[0], node.dtype)
        for step in subroutines.invert_lower(a, out):
            self.builder.add(step)
        self.builder.put(node, out)
        return True

    def triangular_product(self, node: Value) -> bool:
        *operands, forms = node.args
        if forms[:2] == "GG" or node.dtype.kind != "f":
            return False
        x, y = (self._whole(each, node) for each in operands)
        out = subroutines.new_stack(node.dtype, node.shape)
        if forms[1] == "G":
            self.builder.add(subroutines.triangular_product(x, y, out, forms))
        else:  # The transposed product leaves the result row-major, as most arrays are.
            forms = "".join(solvers.TRANSPOSED_FORM[forms[k]] for k in (1, 0, 2))
            self.builder.add(subroutines.triangular_product(y.swapped(), x.swapped(), out, forms))
            out = out.swapped()
        self.builder.put(node, out)
        return True

    def _whole(self, x: Term, like: Value) -> plan.Access:
        """`x` with the type of `like`, as a stack or in row-major order."""
        found = self.builder.exact(x)
        fits = (x.shape, x.dtype) == (like.shape, like.dtype)
        if fits and (found.is_row_major() or subroutines.is_stack(found)):
            return found
        return self._copy(x, like.dtype, like.shape)


def _side_by_side(x: plan.Access) -> plan.Access:
    """The columns of a whole stack, as one matrix."""
    n = x.shape[-2]
    return x._replace(shape=(n, x.buffer.size // n), strides=(1, n))


OPS: dict[Op, Callable[[Factorisations, Value], bool]] = {
    solvers.solve: Factorisations.solve,
    solvers.inv: Factorisations.inv,
    solvers.cholesky: Factorisations.cholesky,
    solvers.invert_lower: Factorisations.invert_lower,
    solvers.triangular_product: Factorisations.triangular_product,
    determinants.det: Factorisations.det,
    determinants.slogdet: Factorisations.slogdet,
    determinants.cofactors: Factorisations.cofactors,
}
