"""Makes loops call libmvec, glibc's library of vector forms of `sin`, `erf` and the like.

GCC needs only a declaration. Clang ignores that, and by itself knows the vector forms of just a
few functions. So for Clang a loop is split at each call, and the vector form is called by name:

    for each i:                        for each i of a block:  argument[i] = 2 * x[i]
        y[i] = sin(2 * x[i]) + 1       for each vector of it:  result[i:] = vector_sin(argument[i:])
                                       for each i of a block:  y[i] = result[i] + 1

The C code does either only if HAS_LIBMVEC is defined, and otherwise calls the scalar functions.
"""

import ctypes
import functools
import os
import platform
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from . import fission


class Function(NamedTuple):
    """A function of the C library."""

    name: str  # Its name in C, such as "sinf".
    kind: str  # The dtype code of its operands and of its result.
    operand_count: int

    @property
    def suffix(self) -> str:
        """The end of each vector form's symbol. The start names the instructions and the width."""
        return f"{'v' * self.operand_count}_{self.name}"


@functools.cache
def _library() -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL("libmvec.so.1") if platform.machine() == "x86_64" else None
    except OSError:
        return None


def has_vector_form(function: Function) -> bool:
    library, lanes = _library(), 4 if function.kind == "f4" else 2
    return library is not None and hasattr(library, f"_ZGVbN{lanes}{function.suffix}")


@functools.cache
def compiler_arguments() -> tuple[str, ...]:
    """The arguments that link the very file that this process has loaded.

    `-lmvec` would search the compiler's own C library. That of a conda compiler is an old one,
    whose libmvec is missing or has fewer functions.
    """
    library = _library()
    assert library is not None
    about = (ctypes.c_char_p * 4)()  # A Dl_info, whose first member is the path.
    ctypes.CDLL(None).dladdr(library["_ZGVbN2v_sin"], about)
    assert about[0] is not None
    return "-DHAS_LIBMVEC", os.fsdecode(about[0])


def declarations(function: Function) -> Iterator[str]:
    """The lines that declare `function`, and its vector form if it has one."""
    name, kind, count = function
    if has_vector_form(function):
        yield "#if SPLITS_LOOPS"
        yield (
            f"vector_{kind} vector_{name}({', '.join([f'vector_{kind}'] * count)})"
            f' __asm__(SYMBOL_START_{kind} "{function.suffix}");'
        )
        yield from ["#elif defined(HAS_LIBMVEC)", "#pragma omp declare simd notinbranch", "#endif"]
    yield f"__attribute__((const)) {kind} {name}({', '.join([kind] * count)});"


def _arguments(text: str, start: int) -> tuple[list[str], int]:
    """The arguments of the call whose parenthesis opens just before `start`, and where it ends."""
    arguments, depth = [], 0
    for position in range(start, len(text)):
        character = text[position]
        if depth == 0 and character in ",)":
            arguments.append(text[start:position])
            start = position + 1
            if character == ")":
                break
        depth += (character == "(") - (character == ")")
    return arguments, start


def split_loop(lines: Sequence[str], functions: Sequence[Function], block: int) -> Iterator[str]:
    """Loops that run the statements `lines` for `i` from `start` to `end`, at most `block` apart.

    The calls to `functions` are made between the loops. They have no effects, so one that stands
    in a branch of `?:` can be made for every element.
    """
    by_name = {function.name: function for function in functions}
    call = re.compile(rf"\b({'|'.join(by_name)})\(")
    buffers: dict[str, str] = {}  # The type of each array that passes values to a later loop.
    loops: list[list[str]] = [[]]
    calls: list[str] = []  # The code that follows each loop but the last.
    for line in lines:
        # The call that starts last has no other call in its arguments.
        while matches := list(call.finditer(line)):
            name, kind, _ = by_name[matches[-1][1]]
            arguments, end = _arguments(line, matches[-1].end())
            names = [f"call{len(calls)}_{k}" for k in range(len(arguments))]
            buffers.update(dict.fromkeys(names, kind))
            loops[-1] += [f"{x}[i - start] = {y};" for x, y in zip(names, arguments, strict=True)]
            loops.append([])
            operands = ", ".join(names)
            calls.append(f"APPLY{len(names)}({kind}, vector_{name}, end - start, {operands})")
            line = f"{line[: matches[-1].start()]}{names[0]}[i - start]{line[end:]}"
        loops[-1].append(line)
    yield from (fission.buffer(kind, name, block) for name, kind in buffers.items())
    yield from fission.over_a_block(loops, block, calls)
