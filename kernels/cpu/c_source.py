"""C source for loops. Only formulas, type codes and integers go into it, and never a user's text.

A kernel does one plane of its loop: `rows` rows of `n` elements. `p` points to each array's first
element, and `s` has each one's stride along a row, then each one's stride between rows, in bytes.
"""

import functools
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ..plan import SET, Body, Formula
from . import libmvec

BLOCK = 256  # elements that are reduced together, before their result joins the total
_EACH_BLOCK = f"""for (i8 start = 0; start < n; start += {BLOCK}) {{
const i8 end = n - start < {BLOCK} ? n : start + {BLOCK};"""
_CALL = re.compile(r"\b([a-z][a-z0-9_]*)\(")
_OURS = frozenset({"exp", "log", "tanh", "sech2"})
_INSTRUCTIONS = frozenset({"sqrt", "fabs", "copysign", "floor", "ceil", "trunc", "rint"})
_TWO_OPERANDS = frozenset({"pow", "atan2", "hypot", "fmod", "nextafter", "fmax", "fmin"})


class Kernel(NamedTuple):
    body: Body
    strides: tuple[int | None, ...]  # along a row, in elements: 0, 1, or None if it is in `s`
    length: int | None  # of a row, if it is fixed; 0 for one element in all


@functools.cache
def resource(name: str) -> str:
    return (Path(__file__).parent / "c" / name).read_text("utf-8")


def expression(formula: Formula, operands: Sequence[str], function: Callable[[str], str]) -> str:
    """`formula` on the named variables, with `function` giving each function's spelling."""
    text = _CALL.sub(lambda found: function(found[1]) + "(", formula.text)
    converted = [f"(({kind}){x})" for kind, x in zip(formula.operands, operands, strict=True)]
    return re.sub(r"\bT\(", f"({formula.working})(", text).format(*converted)


def _spelling(name: str, working: str) -> str:
    if name in _OURS:
        return f"{name}_{working}"
    return "__builtin_" * (name in _INSTRUCTIONS) + name + "f" * (working == "f4")


def _library_functions(kernels: Sequence[Kernel]) -> list[libmvec.Function]:
    formulas = {formula for kernel in kernels for formula, _ in kernel.body.statements}
    called = {(name, f.working) for f in formulas for name in _CALL.findall(f.text)}
    return [
        libmvec.Function(_spelling(name, working), working, 1 + (name in _TWO_OPERANDS))
        for name, working in sorted(called)
        if name not in _OURS | _INSTRUCTIONS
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
    lines = [resource("vector_math.h")]
    for function in _library_functions(kernels):
        lines += libmvec.declarations(function)
    folds = {fold for kernel in kernels for fold in _folds(kernel).values()}
    lines += [f"FOLD({how}_{kind}, {kind}, {how}_of)" for how, kind in sorted(folds)]
    for k, kernel in enumerate(kernels):
        lines += [f"void k{k}(char **p, const i8 *s, i8 rows, i8 n) {{", *_definition(kernel), "}"]
    return "\n".join(lines) + "\n"


def _in_memory(kind: str) -> str:
    return "u1" if kind == "b1" else kind


def _folds(kernel: Kernel) -> dict[int, tuple[str, str]]:
    """For each array that a row is reduced into, how, and the type of the blocks."""
    body, found = kernel.body, {}
    types = [kind for _, kind in body.loads] + [formula.result for formula, _ in body.statements]
    for k, (register, kind, how) in enumerate(body.stores, len(body.loads)):
        if how != SET and kernel.strides[k] == 0 and kernel.length != 0:
            found[k] = how, "f4" if types[register] == "f4" else _in_memory(kind)
    return found


def _definition(kernel: Kernel) -> Iterator[str]:
    body, strides, length = kernel
    count, folds = len(strides), _folds(kernel)
    kinds = [_in_memory(kind) for kind, _ in body.loads] + [_in_memory(s[1]) for s in body.stores]
    if length == 0:
        yield from _element(body, [f"*({kind} *)p[{k}]" for k, kind in enumerate(kinds)], {})
        return
    if length is not None:
        yield f"n = {length};"
    for k in range(count):  # copies, which no store can be thought to change
        yield f"char *p{k} = p[{k}]; const i8 s{k} = s[{k}], r{k} = s[{count + k}];"
    yield f"for (; rows--; {', '.join(f'p{k} += r{k}' for k in range(count))}) {{"
    places = []
    for k, (kind, stride) in enumerate(zip(kinds, strides, strict=True)):
        if stride == 0:
            yield f"{kind} a{k} = *({kind} *)p{k};"
        places.append(
            f"a{k}"
            if stride == 0
            else f"(({kind} *)p{k})[i]"
            if stride
            else f"*({kind} *)(p{k} + i * s{k})"
        )
    if folds:
        yield _EACH_BLOCK
        for k, (_, kind) in folds.items():
            yield f"{kind} t{k}[{BLOCK}] __attribute__((aligned(64)));"
    # A strided store that combines may hit one element throughout.
    is_vectorised = any(stride == 1 for stride in strides) and not _may_collide(kernel)
    element = list(_element(body, places, folds))
    loop = ["#pragma omp simd"] if is_vectorised else []
    loop.append("for (i8 i = start; i < end; i++) {" if folds else "for (i8 i = 0; i < n; i++) {")
    loop += [*element, "}"]
    if is_vectorised and (functions := _vector_functions([kernel])):
        split = list(libmvec.split_loop(element, functions, BLOCK))
        split = split if folds else [_EACH_BLOCK, *split, "}"]
        loop = ["#if SPLITS_LOOPS", *split, "#else", *loop, "#endif"]
    yield from loop
    for k, (how, kind) in folds.items():
        yield f"const {kinds[k]} block{k} = {how}_{kind}(t{k}, end - start);"
        yield f"a{k} = {how}_of(a{k}, block{k});"
    if folds:
        yield "}"
    yield from (f"*({kinds[k]} *)p{k} = a{k};" for k in folds)
    yield "}"


def _may_collide(kernel: Kernel) -> bool:
    stores = zip(kernel.body.stores, kernel.strides[len(kernel.body.loads) :], strict=True)
    return any(how != SET and stride is None for (_, _, how), stride in stores)


def _element(body: Body, places: Sequence[str], folds: dict[int, tuple[str, str]]) -> Iterator[str]:
    for k, (_, kind) in enumerate(body.loads):
        yield f"const {kind} v{k} = {places[k]};"
    for k, (formula, operands) in enumerate(body.statements, len(body.loads)):
        spell = functools.partial(_spelling, working=formula.working)
        text = expression(formula, [f"v{j}" for j in operands], spell)
        yield f"const {formula.result} v{k} = {text};"
    for k, (register, kind, how) in enumerate(body.stores, len(body.loads)):
        if k in folds:
            yield f"t{k}[i - start] = v{register};"
        elif how == SET:
            yield f"{places[k]} = ({kind})v{register};"
        else:
            yield f"{places[k]} = ({kind}){how}_of({places[k]}, v{register});"
