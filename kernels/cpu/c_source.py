"""Generates the C source of loops. No text of a user's ever goes into it.

A kernel runs one plane of its loop: `rows` rows of `n` elements. `p` points to each array's first
element. `s` has each array's stride along a row, and then each one's stride between rows, in bytes.
For `y = 2 * x` on contiguous rows, the kernel is in effect

    void k0(char **p, const i8 *s, i8 rows, i8 n) {
        for (; rows--; p[0] += s[2], p[1] += s[3])
            for (i8 i = 0; i < n; i++) ((f8 *)p[1])[i] = 2 * ((f8 *)p[0])[i];
    }
"""

import functools
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ..plan import SET, Body, Formula
from . import fission, libmvec

BLOCK = 256  # This many elements are reduced together, before their result joins the total.
_EACH_BLOCK = f"""for (i8 start = 0; start < n; start += {BLOCK}) {{
const i8 end = n - start < {BLOCK} ? n : start + {BLOCK};"""
_CALL = re.compile(r"\b([a-z][a-z0-9_]*)\(")
_IN_HEADER = frozenset({"exp", "log", "tanh", "sech2"})  # `vector_math.h` defines these.
_INSTRUCTIONS = frozenset({"sqrt", "fabs", "copysign", "floor", "ceil", "trunc", "rint"})
_TWO_OPERANDS = frozenset({"pow", "atan2", "hypot", "fmod", "nextafter", "fmax", "fmin"})


class Kernel(NamedTuple):
    """Everything that a loop's code depends on. Loops with equal kernels share their code."""

    body: Body
    # Each array's stride along a row, in elements: 0, 1, or None if it is read from `s`.
    strides: tuple[int | None, ...]
    length: int | None  # The length of a row if it is fixed, or 0 for a loop over a single element.


@functools.cache
def resource(name: str) -> str:
    """The text of a file in the folder `c`."""
    return (Path(__file__).parent / "c" / name).read_text("utf-8")


def expression(formula: Formula, operands: Sequence[str], function: Callable[[str], str]) -> str:
    """`formula` on the named variables, with `function` giving each function's spelling."""
    text = _CALL.sub(lambda found: function(found[1]) + "(", formula.text)
    converted = [f"(({kind}){x})" for kind, x in zip(formula.operands, operands, strict=True)]
    return re.sub(r"\bT\(", f"({formula.working})(", text).format(*converted)


def _spelling(name: str, working: str) -> str:
    """The C name of the function `name` for the dtype code `working`."""
    if name in _IN_HEADER:
        return f"{name}_{working}"
    return "__builtin_" * (name in _INSTRUCTIONS) + name + "f" * (working == "f4")


def _library_calls(formula: Formula) -> set[str]:
    return set(_CALL.findall(formula.text)) - _IN_HEADER - _INSTRUCTIONS


def _library_functions(kernels: Sequence[Kernel]) -> list[libmvec.Function]:
    """The functions of the C library that `kernels` call."""
    formulas = {formula for kernel in kernels for formula, _ in kernel.body.statements}
    called = {(name, f.working) for f in formulas for name in _library_calls(f)}
    return [
        libmvec.Function(_spelling(name, working), working, 1 + (name in _TWO_OPERANDS))
        for name, working in sorted(called)
    ]


def _vector_functions(kernels: Sequence[Kernel]) -> list[libmvec.Function]:
    return list(filter(libmvec.has_vector_form, _library_functions(kernels)))


def link_choices(kernels: Sequence[Kernel]) -> list[list[str]]:
    """The compiler's arguments for the C library, with vector functions first and then without."""
    if not _vector_functions(kernels):
        return [["-lm"]]
    return [[*libmvec.compiler_arguments(), "-lm"], ["-lm"]]


def source(kernels: Sequence[Kernel]) -> str:
    """A translation unit in which the kernels are called k0, k1 and so on."""
    lines = [resource("types.h"), resource("vector_math.h")]
    for function in _library_functions(kernels):
        lines += libmvec.declarations(function)
    folds = {fold for kernel in kernels for fold in _folds(kernel).values()}
    lines += [f"FOLD({mode}_{kind}, {kind}, {mode}_of)" for mode, kind in sorted(folds)]
    for k, kernel in enumerate(kernels):
        lines += [f"void k{k}(char **p, const i8 *s, i8 rows, i8 n) {{", *_definition(kernel), "}"]
    return "\n".join(lines) + "\n"


def _in_memory(kind: str) -> str:
    """The C type of an array's elements. A NumPy bool is a byte that may exceed 1."""
    return "u1" if kind == "b1" else kind


def _folds(kernel: Kernel) -> dict[int, tuple[str, str]]:
    """For each array that a whole row is reduced into: the mode, and the type of a block."""
    body = kernel.body
    found: dict[int, tuple[str, str]] = {}
    types = [kind for _, kind in body.loads] + [formula.result for formula, _ in body.statements]
    for k, (register, kind, mode) in enumerate(body.stores, len(body.loads)):
        if mode != SET and kernel.strides[k] == 0 and kernel.length != 0:
            found[k] = mode, "f4" if types[register] == "f4" else _in_memory(kind)
    return found


def _definition(kernel: Kernel) -> Iterator[str]:
    """The lines of a kernel's body."""
    body, strides, length = kernel
    count, folds = len(strides), _folds(kernel)
    kinds = [_in_memory(kind) for kind, _ in body.loads] + [
        _in_memory(s.stored_as) for s in body.stores
    ]
    if length == 0:
        yield from _element(body, [f"*({kind} *)p[{k}]" for k, kind in enumerate(kinds)], {})
        return
    if length is not None:
        yield f"n = {length};"
    for k in range(count):  # The compiler knows that no store can change these local copies.
        yield f"char *p{k} = p[{k}]; const i8 s{k} = s[{k}], r{k} = s[{count + k}];"
    yield f"for (; rows--; {', '.join(f'p{k} += r{k}' for k in range(count))}) {{"
    elements = []
    for k, (kind, stride) in enumerate(zip(kinds, strides, strict=True)):
        if stride == 0:
            yield f"{kind} a{k} = *({kind} *)p{k};"
            elements.append(f"a{k}")
        elif stride == 1:
            elements.append(f"(({kind} *)p{k})[i]")
        else:
            elements.append(f"*({kind} *)(p{k} + i * s{k})")
    if folds:
        yield _EACH_BLOCK
        for k, (_, kind) in folds.items():
            yield fission.buffer(kind, f"t{k}", BLOCK)
    is_vectorised = any(stride == 1 for stride in strides) and not _may_collide(kernel)
    element = list(_element(body, elements, folds))
    loop = ["#pragma omp simd"] if is_vectorised else []
    loop.append("for (i8 i = start; i < end; i++) {" if folds else "for (i8 i = 0; i < n; i++) {")
    loop += [*element, "}"]
    loops = fission.after_long_formulas(body, element, lambda f: bool(_library_calls(f)))
    if is_vectorised and length is None and len(loops) > 1:
        loop = list(fission.over_a_block(loops, BLOCK))
        loop = loop if folds else [_EACH_BLOCK, *loop, "}"]
    if is_vectorised and (functions := _vector_functions([kernel])):
        split = list(libmvec.split_loop(element, functions, BLOCK))
        split = split if folds else [_EACH_BLOCK, *split, "}"]
        loop = ["#if SPLITS_LOOPS", *split, "#else", *loop, "#endif"]
    yield from loop
    for k, (mode, kind) in folds.items():
        yield f"const {kinds[k]} block{k} = {mode}_{kind}(t{k}, end - start);"
        yield f"a{k} = {mode}_of(a{k}, block{k});"
    if folds:
        yield "}"
    yield from (f"*({kinds[k]} *)p{k} = a{k};" for k in folds)
    yield "}"


def _may_collide(kernel: Kernel) -> bool:
    """Whether a store that combines has an unknown stride, which could be 0."""
    stores = zip(kernel.body.stores, kernel.strides[len(kernel.body.loads) :], strict=True)
    return any(mode != SET and stride is None for (_, _, mode), stride in stores)


def _element(
    body: Body, elements: Sequence[str], folds: dict[int, tuple[str, str]]
) -> Iterator[str]:
    """The statements for one element. `elements` has the C lvalue of each load and store."""
    for k, (_, kind) in enumerate(body.loads):
        yield f"const {kind} v{k} = {elements[k]};"
    for k, (formula, operands) in enumerate(body.statements, len(body.loads)):
        spell = functools.partial(_spelling, working=formula.working)
        text = expression(formula, [f"v{j}" for j in operands], spell)
        yield f"const {formula.result} v{k} = {text};"
    for k, (register, kind, mode) in enumerate(body.stores, len(body.loads)):
        if k in folds:
            yield f"t{k}[i - start] = v{register};"
        elif mode == SET:
            yield f"{elements[k]} = ({kind})v{register};"
        else:
            yield f"{elements[k]} = ({kind}){mode}_of({elements[k]}, v{register});"
