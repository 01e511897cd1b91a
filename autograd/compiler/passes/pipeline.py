"""The passes that every program goes through, in order."""

from autograd.compiler.ir.program import Program
from autograd.compiler.passes.algebra import simplify
from autograd.compiler.passes.products import merge_summed_products, narrow_products
from autograd.compiler.passes.redundancy import (
    fold_constants,
    merge_common_subexpressions,
    remove_dead_code,
)
from autograd.compiler.passes.rewriting import compiler_pass
from autograd.compiler.passes.slices import fuse_slice_scatter

PASSES = (
    remove_dead_code,
    simplify,
    fold_constants,
    merge_common_subexpressions,
    remove_dead_code,
    narrow_products,
    merge_summed_products,
    fuse_slice_scatter,
)


@compiler_pass
def optimise(program: Program) -> Program:
    """Run all of `PASSES`."""
    for each in PASSES:
        program = each(program)
    return program
