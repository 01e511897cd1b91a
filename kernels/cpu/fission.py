"""Splits the loop of a kernel into several loops, which take each block of a row in turn.

A later loop reads the values of earlier ones from small buffers. `libmvec` does this for Clang. For
any compiler, two more things are quicker in separate loops:

- In `exp(log(x))`, each instruction waits for the one before, and the chain is too long for the
  processor to start on the next elements meanwhile.
- GCC cannot vectorise a call of `sin` in a loop that also stores booleans, or that selects by one.
"""

import re
from collections.abc import Callable, Iterator, Sequence

from ..plan import Body, Formula

_DEFINITION = re.compile(r"const (\w+) (v\d+) = ")
_VARIABLE = re.compile(r"\bv\d+\b")
_LONG = 20  # A formula that costs this much is a long chain of instructions.


def after_long_formulas(
    body: Body, lines: Sequence[str], calls_library: Callable[[Formula], bool]
) -> list[list[str]]:
    """The `lines` of `body` as loops, in which neither of the two cases above occurs."""
    count = len(body.loads)
    loops: list[list[str]] = [[]]
    kinds = [x.used_as for x in body.loads] + [x.formula.result for x in body.statements]
    waiting: set[int] = set()  # The registers that depend on a long formula in the latest loop.
    cut = 0  # The position in the latest loop that follows its last long formula.
    for k, (formula, operands) in enumerate(body.statements, count):
        if "b1" in kinds and calls_library(formula):
            loops += [[lines[k]], []]
            waiting.clear()
            continue
        waits, is_long = not waiting.isdisjoint(operands), formula.cost >= _LONG
        if waits and is_long:
            loops[-1:] = loops[-1][:cut], loops[-1][cut:]
            waiting.clear()
        loops[-1].append(lines[k])
        if waits or is_long:
            waiting.add(k)
        cut = len(loops[-1]) if is_long else cut
    loops[-1] += lines[count + len(body.statements) :]
    # Only the last loop stores, so each can load for itself. The compiler drops unused loads.
    return [[*lines[:count], *loop] for loop in loops if loop]


def over_a_block(
    loops: Sequence[list[str]], block: int, between: Sequence[str] = ()
) -> Iterator[str]:
    """Runs each of `loops` for `i` from `start` to `end`, which are at most `block` apart.

    `between` has the code, if any, that follows each loop but the last.
    """
    for name, kind in _carry_variables(loops).items():
        yield buffer(kind, name, block)
    for k, loop in enumerate(loops):
        yield from ["#pragma omp simd", "for (i8 i = start; i < end; i++) {", *loop, "}"]
        yield from between[k : k + 1]


def buffer(kind: str, name: str, block: int) -> str:
    """The declaration of an array with an element for each of a block."""
    return f"{kind} {name}[{block}] __attribute__((aligned(64)));"


def _carry_variables(loops: Sequence[list[str]]) -> dict[str, str]:
    """Make each loop store the variables that later ones read. Returns each new buffer's type."""
    buffers: dict[str, str] = {}
    earlier: dict[str, tuple[str, list[str]]] = {}  # Each variable's type, and its defining loop.
    for loop in loops:
        defined = {name: (kind, loop) for kind, name in _DEFINITION.findall("".join(loop))}
        for name in sorted((earlier.keys() - defined.keys()) & {*_VARIABLE.findall("".join(loop))}):
            kind, defining_loop = earlier[name]
            if f"kept_{name}" not in buffers:
                buffers[f"kept_{name}"] = kind
                defining_loop.append(f"kept_{name}[i - start] = {name};")
            loop.insert(0, f"const {kind} {name} = kept_{name}[i - start];")
        earlier.update(defined)
    return buffers
