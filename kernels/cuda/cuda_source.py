"""Generates the CUDA source of loops. No text of a user's ever goes into it.

A kernel has its shape and strides written in, so that finding an element costs no real division.
Offsets and constants are its arguments, so that the steps of an unrolled loop share one kernel.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple, final

from ..backend import on_host
from ..cpu.c_source import expression
from ..plan import SET, Access, Body, Indexed, Loop, StoreMode, coalesce, code_of

THREADS, WARP = 256, 32
NARROW = 2**31 - 2**20  # Up to this many elements an index is an `int`, with room to overshoot.
# A fused multiply-add would round one value in two ways in two kernels, and so break `x == max`.
OPTIONS = ("--fmad=false",)
_BUSY = 512  # A reduction with fewer blocks than this is split, to give every multiprocessor work.
_PER_THREAD = 16  # Each thread of a split reduction takes at least this many elements.

PRELUDE = """\
typedef float f4; typedef double f8; typedef bool b1;
typedef signed char i1; typedef short i2; typedef int i4; typedef long long i8;
typedef unsigned char u1; typedef unsigned short u2; typedef unsigned u4;
typedef unsigned long long u8;
struct c8 { f4 re, im; }; struct c16 { f8 re, im; };
#define COMPLEX(T, re, im) (T{re, im})
#undef INFINITY
#undef NAN
#define INFINITY __int_as_float(0x7f800000)
#define NAN __int_as_float(0x7fc00000)
#define DEVICE static __device__ __forceinline__
template <class T> DEVICE T sum_of(T a, T b) { return a + b; }
template <class T> DEVICE T max_of(T a, T b) { return (a > b) | (a != a) ? a : b; }
template <class T> DEVICE T min_of(T a, T b) { return (a < b) | (a != a) ? a : b; }
DEVICE f4 sech2f(f4 x) { f4 e = expf(-2 * fabsf(x)); return 4 * e / ((1 + e) * (1 + e)); }
DEVICE f8 sech2(f8 x) { f8 e = exp(-2 * fabs(x)); return 4 * e / ((1 + e) * (1 + e)); }
template <class T> DEVICE void add_at(T *p, T x) { atomicAdd(p, x); }
DEVICE void add_at(i8 *p, i8 x) { atomicAdd((u8 *)p, (u8)x); }
DEVICE void add_at(b1 *p, b1 x) { if (x) *p = true; }
DEVICE i8 wrapped(i8 k, i8 n) { k %= n; return k < 0 ? k + n : k; }
"""
ATOMIC = frozenset("b1 i4 i8 u4 u8 f4 f8".split())  # The dtypes that `add_at` takes.


@final
class Kernel(NamedTuple):
    """One launch of a CUDA kernel."""

    text: str  # Its source, from the list of parameters on.
    blocks: int
    arguments: Sequence[Access]  # Each is passed by address, or by value if `is_number`.
    summary: str


class Tiling(NamedTuple):
    """How a block's threads share out a reduction: `rows` results, with `lanes` threads each."""

    rows: int
    lanes: int
    parts: int  # The number of blocks that share each result.


def is_number(x: Access) -> bool:
    """Whether `x` is a single real constant on the host, which a kernel takes by value."""
    return x.buffer.size == 1 and x.buffer.dtype.kind != "c" and on_host(x.buffer.array)


def module(texts: Sequence[str]) -> str:
    """A translation unit in which the kernels are called k0, k1 and so on."""
    head = f'extern "C" __global__ void __launch_bounds__({THREADS})'
    return PRELUDE + "".join(f"{head} k{k}{text}\n" for k, text in enumerate(texts))


def _kernel(
    arrays: Sequence[Access], writes: int, lines: list[str], blocks: int, summary: str
) -> Kernel:
    """The kernel with the body `lines`. It writes to the last `writes` of `arrays` (p0, p1...)."""
    parameters = [
        f"{'const ' * (k < len(arrays) - writes)}{code_of(x.buffer.dtype)} "
        f"{'*' * (not is_number(x))}p{k}"
        for k, x in enumerate(arrays)
    ]
    wide = max(math.prod(arrays[0].shape), *[x.buffer.size for x in arrays]) > NARROW
    types = "typedef i8 I; typedef u8 U;" if wide else "typedef i4 I; typedef u4 U;"
    text = "\n".join([f"({', '.join(parameters)}) {{", types, *lines, "}"])
    return Kernel(text, blocks, arrays, summary)


def _walk(
    counter: str, axes: Sequence[int], arrays: Sequence[Access]
) -> tuple[list[str], list[str]]:
    """The lines that turn the flat `counter` into indices on `axes`, and each array's offset."""
    shape = tuple(arrays[0].shape[k] for k in axes)
    runs, strides = coalesce(shape, [tuple(x.strides[k] for k in axes) for x in arrays])
    lines = [
        f"const I {counter}{k} = {counter} / (U){math.prod(runs[k + 1 :])}{f' % (U){n}' * (k > 0)};"
        for k, n in enumerate(runs)
    ]
    terms = [[f"{counter}{k} * {s}" for k, s in enumerate(each) if s] for each in strides]
    return lines, [" + ".join(each) or "0" for each in terms]


def _elements(arrays: Sequence[Access], *offsets: Sequence[str]) -> list[str]:
    """The expression for each array's element, at the sum of its `offsets`."""
    sums = map(" + ".join, zip(*offsets, strict=True))
    return [f"p{k}" + f"[{at}]" * (not is_number(arrays[k])) for k, at in enumerate(sums)]


def _values(body: Body, elements: Sequence[str]) -> Iterator[str]:
    """The statements that fill the registers v0, v1 and so on."""
    for k, (_, kind) in enumerate(body.loads):
        yield f"const {kind} v{k} = {elements[k]};"
    for k, (formula, operands) in enumerate(body.statements, len(body.loads)):
        suffix = "f" * (formula.working == "f4")
        text = expression(formula, [f"v{j}" for j in operands], f"{{}}{suffix}".format)
        yield f"const {formula.result} v{k} = {text};"


def _store(target: str, value: str, kind: str, mode: StoreMode) -> str:
    if mode == SET:
        return f"{target} = ({kind}){value};"
    return f"{target} = {mode}_of<{kind}>({target}, {value});"


def _one_thread_each(arrays: Sequence[Access]) -> tuple[list[str], list[str], int]:
    """The opening lines, the offsets and the block count, for a thread per element."""
    shape = arrays[0].shape
    split, offsets = _walk("i", range(len(shape)), arrays)
    start = f"const U i = (U)blockIdx.x * {THREADS} + threadIdx.x;"
    size = math.prod(shape)
    return [start, f"if (i >= {size}) return;", *split], offsets, -(-size // THREADS)


def _summary(body: Body) -> str:
    work = f"{len(body.loads)} loads, {len(body.statements)} ops"
    return f"{work}, then {', '.join(mode for _, _, mode in body.stores)}"


def elementwise(loop: Loop) -> Kernel:
    """The kernel of a loop that reduces nothing."""
    body, arrays = loop.body, loop.accesses
    lines, offsets, blocks = _one_thread_each(arrays)
    elements = _elements(arrays, offsets)
    lines += _values(body, elements)
    for k, (register, kind, mode) in enumerate(body.stores, len(body.loads)):
        lines.append(_store(elements[k], f"v{register}", kind, mode))
    return _kernel(arrays, len(body.stores), lines, blocks, _summary(body))


def reduced_axes(x: Access, mode: StoreMode) -> tuple[int, ...]:
    """The axes along which a store to `x` combines its values."""
    pairs = enumerate(zip(x.shape, x.strides, strict=True))
    return () if mode == SET else tuple(k for k, (n, step) in pairs if n > 1 and not step)


def _power_of_two(n: int) -> int:
    return 1 << (n - 1).bit_length()


def _is_inner(shape: Sequence[int], axes: Sequence[int]) -> bool:
    """Whether the innermost axis of any length is among `axes`."""
    return math.prod(shape[axes[-1] + 1 :]) == 1


def tiling(shape: Sequence[int], axes: Sequence[int]) -> Tiling:
    """Share out a reduction so that neighbouring threads read neighbouring memory."""
    length = math.prod(shape[k] for k in axes)
    results = math.prod(shape) // length
    if _is_inner(shape, axes):
        lanes = min(_power_of_two(length), WARP if results > 8 * _BUSY else THREADS)
    elif results >= _BUSY * THREADS or length <= _PER_THREAD:
        lanes = 1
    else:
        lanes = THREADS // min(_power_of_two(results), WARP)
    blocks = -(-results * lanes // THREADS)
    parts = max(1, min(_BUSY // blocks, length // (lanes * _PER_THREAD)))
    return Tiling(THREADS // lanes, lanes, parts)


def reduction(loop: Loop, axes: Sequence[int], tiles: Tiling, fresh: Sequence[bool]) -> Kernel:
    """The kernel of a loop whose stores each reduce either `axes` or nothing.

    The order of its sums is fixed. A `fresh` store overwrites its target instead of combining with
    it. With several parts, each has its own copy of the results, and the copies follow one another
    in the store's buffer.
    """
    body, arrays, (rows, lanes, parts) = loop.body, loop.accesses, tiles
    kept = [k for k in range(len(loop.shape)) if k not in axes]
    length, results = (math.prod(loop.shape[k] for k in each) for each in (axes, kept))
    (outer, bases), (inner, offsets) = _walk("i", kept, arrays), _walk("j", axes, arrays)
    elements = _elements(arrays, bases, offsets)
    stores = list(enumerate(body.stores, len(body.loads)))
    folds = [(k, kind, mode) for k, (_, kind, mode) in stores if reduced_axes(arrays[k], mode)]
    if _is_inner(loop.shape, axes):
        lines, apart = [f"const u4 lane = threadIdx.x % {lanes}, row = threadIdx.x / {lanes};"], 1
    else:
        lines, apart = [f"const u4 lane = threadIdx.x / {rows}, row = threadIdx.x % {rows};"], rows
    lines.append(
        f"const U part = blockIdx.x % {parts}, i = (U)(blockIdx.x / {parts}) * {rows} + row;"
    )
    lines += [*outer, *[f"{kind} a{k} = {_neutral(mode, kind)};" for k, kind, mode in folds]]
    lines += [f"if (i < {results}) {{", "#pragma unroll 4"]
    lines.append(f"for (U j = part * {lanes} + lane; j < {length}; j += {parts * lanes}) {{")
    lines += [*inner, *_values(body, elements)]
    for k, (register, kind, mode) in stores:
        target = f"a{k}" if (k, kind, mode) in folds else elements[k]
        lines.append(_store(target, f"v{register}", kind, mode))
    lines.append("}}")
    if lanes > 1:
        lines += [f"__shared__ {kind} s{k}[{THREADS}];" for k, kind, _ in folds]
        lines.append(f"for (u4 h = {lanes // 2}; h; h /= 2) {{")
        lines += [f"if (lane >= h && lane < 2 * h) s{k}[threadIdx.x] = a{k};" for k, _, _ in folds]
        lines.append("__syncthreads();")
        for k, kind, mode in folds:
            other = f"s{k}[threadIdx.x + h * {apart}]"
            lines.append(f"if (lane < h) {_store(f'a{k}', other, kind, mode)}")
        lines.append("}")
    lines.append(f"if (lane || i >= {results}) return;")
    for k, kind, mode in folds:
        target = f"p{k}[{bases[k]} + (I)part * {results}]"
        lines.append(_store(target, f"a{k}", kind, SET if fresh[k - len(body.loads)] else mode))
    return _kernel(arrays, len(stores), lines, -(-results // rows) * parts, _summary(body))


def _neutral(mode: StoreMode, kind: str) -> str:
    """The C expression for the value that a reduction starts from."""
    if mode == "sum" or kind == "b1":
        return str(int(mode == "min"))
    if kind[0] == "f":
        return "INFINITY" if mode == "min" else "-INFINITY"
    largest = 2 ** (8 * int(kind[1]) - (kind[0] == "i")) - 1
    return f"({kind}){'~' * (mode == 'max')}{largest}ull"


def indexed(step: Indexed) -> Kernel:
    """The kernel of a gather or a scatter-add. An index out of range wraps, as it does in CuPy."""
    count, adds = len(step.indices), step.mode is not None
    pair = [step.dense, step.spread] if adds else [step.spread, step.dense]
    arrays = [*step.indices, *pair]
    lines, offsets, blocks = _one_thread_each(arrays)
    elements = _elements(arrays, offsets)
    k = count + adds
    jumps = [f"wrapped({elements[j]}, {n}) * {stride}" for j, (n, stride) in enumerate(step.axes)]
    chosen = f"p{k}" + f"[{' + '.join([offsets[k], *jumps])}]" * (not is_number(arrays[k]))
    lines.append(
        f"add_at(&{chosen}, {elements[count]});" if adds else f"{elements[-1]} = {chosen};"
    )
    return _kernel(arrays, 1, lines, blocks, "scatter-add" if adds else "gather")
