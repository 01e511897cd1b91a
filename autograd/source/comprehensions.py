"""Spells a comprehension as a function with loops, which is the form that `jit` stages."""

import ast
import functools
from typing import Any

from autograd.source import locating

# This variable holds the list or the sum. No program is likely to have one of the same name.
COLLECTED = "collected_by_a_comprehension_"
_SUMMING = f"def f({COLLECTED}):\n {COLLECTED} = {COLLECTED} + X\n return {COLLECTED}"
_LISTING = f"def f():\n {COLLECTED} = []\n {COLLECTED}.append(X)\n return {COLLECTED}"


class ListingLoop(ast.For):
    """A loop of a list comprehension. A short one is unrolled, so its items may be anything."""


@functools.lru_cache(maxsize=1024)
def as_function(node: ast.GeneratorExp | ast.ListComp, sums: bool) -> ast.FunctionDef:
    """The function's last statement but one is the loop. One that `sums` takes the start."""
    function: Any = locating.parse(_SUMMING if sums else _LISTING).body[0]
    for each in ast.walk(function):
        ast.copy_location(each, node)
    step = function.body[-2]
    if sums:
        step.value.right = node.elt
    else:
        step.value.args = [node.elt]
    for part in reversed(node.generators):
        for condition in reversed(part.ifs):
            step = ast.copy_location(ast.If(condition, [step], []), node)
        kind = ast.For if sums else ListingLoop
        step = ast.copy_location(kind(part.target, part.iter, [step], []), node)
    function.body[-2] = step
    return function
