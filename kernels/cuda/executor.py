"""Runs a plan on a GPU: each loop is a generated kernel, and the rest are calls to CuPy.

Nothing here waits for the device. Scratch memory comes from CuPy's pool at each call, which is
what makes a program safe to run from several threads and on several streams.
"""

import collections
import math
import sys
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias, final

import numpy as np

from .. import backend
from ..backend import NDArray, Shape
from ..cpu.native import MAX_KERNELS, TooManyKernels
from ..plan import (
    SET,
    Access,
    Buffer,
    Call,
    Donated,
    Indexed,
    Loop,
    Plan,
    Product,
    Step,
    Store,
    accesses_of,
    allocate,
    memory,
    move,
    neutral,
)
from . import cuda_source
from .cuda_source import Kernel, is_number

_MAX_LOADED = 4096


class RawKernel(Protocol):
    """A `cupy.RawKernel`."""

    def __call__(self, grid: Shape, block: Shape, args: tuple[object, ...], /) -> None: ...


_Address: TypeAlias = tuple[int, int]  # Which of a call's arrays, and how many bytes into it.


@final
class _Launch(NamedTuple):
    kernel: RawKernel
    grid: Shape
    arguments: Sequence[tuple[int | None, Any]]  # Each is an `_Address`, or None and a number.


class _CupyCall(NamedTuple):
    call: Call
    addresses: dict[Access, _Address]


_loaded: dict[tuple[str, str], RawKernel] = {}  # The key is the device and the source.


class Unavailable(Exception):
    """CuPy could not compile the kernels."""


def _multiply(a: NDArray, b: NDArray, out: NDArray) -> None:
    if a.ndim == 2 and out.flags.c_contiguous:  # `dot` is quicker, but needs a contiguous `out`.
        a.dot(b, out)
    else:
        np.matmul(a, b, out=out)


def _number(x: Access) -> np.generic:
    """The value of a constant for which `is_number` holds."""
    assert x.buffer.array is not None
    return x.buffer.array[0]


def _fill(loop: Loop) -> np.generic | None:
    """The number that `loop` sets a whole buffer to, if that is all it does."""
    if len(loop.accesses) != 2 or loop.body.statements or loop.body.stores[0].mode != SET:
        return None
    source, target = loop.accesses
    return _number(source) if is_number(source) and target.is_whole() else None


def _launches(steps: Sequence[Step]) -> Iterator[tuple[Step, Kernel | Call]]:
    """Each step, with its kernel or call. A fill is put off, as a reduction may not need it."""
    fills: dict[Buffer, Loop] = {}
    for step in steps:
        if type(step) is Loop and _fill(step) is not None:
            fills[step.accesses[1].buffer] = step
            continue
        fresh = _fresh_targets(step, fills) if type(step) is Loop else set()
        for x in accesses_of(step):
            fill = fills.pop(x.buffer, None)
            if fill is not None and x.buffer not in fresh:
                yield fill, cuda_source.elementwise(fill)
        if type(step) is Loop:
            yield from _loop_launches(step, fresh)
        elif type(step) is Indexed:
            yield step, cuda_source.indexed(step)
        elif type(step) is Product:
            yield step, Call("matmul", _multiply, step, ())
        else:
            assert type(step) is Call  # Only a plan for the host has subroutines.
            yield step, step
    yield from ((fill, cuda_source.elementwise(fill)) for fill in fills.values())


def _stores(loop: Loop) -> list[tuple[Access, Store]]:
    return list(zip(loop.accesses[len(loop.body.loads) :], loop.body.stores, strict=True))


def _results(x: Access, axes: Sequence[int]) -> Access:
    """The distinct elements of a store `x` that reduces `axes`."""
    return x._replace(shape=tuple(1 if k in axes else n for k, n in enumerate(x.shape)))


def _fresh_targets(loop: Loop, fills: dict[Buffer, Loop]) -> set[Buffer]:
    """The buffers that `loop` reduces into in full, and that hold only a neutral value."""
    return {
        x.buffer
        for x, (_, _, mode) in _stores(loop)
        if x.buffer in fills
        and (axes := cuda_source.reduced_axes(x, mode))
        and _results(x, axes).is_whole()
        and _fill(fills[x.buffer]) == neutral(mode, x.buffer.dtype)
    }


def _loop_launches(loop: Loop, fresh: set[Buffer]) -> Iterator[tuple[Step, Kernel]]:
    """A kernel for each set of axes that is reduced, and one more where blocks share a result."""
    groups = collections.defaultdict(list)
    for x, store in _stores(loop):
        groups[cuda_source.reduced_axes(x, store.mode)].append((x, store))
    plain = groups.pop((), [])
    if not groups:
        yield loop, cuda_source.elementwise(loop)
        return
    loads = loop.accesses[: len(loop.body.loads)]
    for number, (axes, folds) in enumerate(groups.items(), 1):
        tiles, after = cuda_source.tiling(loop.shape, axes), []
        starts = [tiles.parts > 1 or x.buffer in fresh for x, _ in folds]
        for k, (x, store) in enumerate(folds if tiles.parts > 1 else ()):
            total = _results(x, axes)
            copies = allocate(x.buffer.dtype, (tiles.parts, *total.shape))
            folds[k] = copies.select((0,)).broadcast(loop.shape), store
            gather = move(copies, total.broadcast(copies.shape), store.mode)
            after.append(gather)
        # The plain stores go in the last kernel, because they may overwrite a load.
        stores = folds + (plain if number == len(groups) else [])
        body = loop.body._replace(stores=tuple(store for _, store in stores))
        part = Loop(body, loop.shape, [*loads, *[x for x, _ in stores]])
        yield part, cuda_source.reduction(part, axes, tiles, starts)
        for gather in after:
            yield from _loop_launches(gather, fresh)


def kernels_of(source: str, count: int) -> list[RawKernel]:
    """The kernels k0, k1 and so on of a translation unit, on the current device."""
    try:
        module = sys.modules["cupy"].RawModule(code=source, options=cuda_source.OPTIONS)
        return [module.get_function(f"k{k}") for k in range(count)]
    except MemoryError:
        raise
    except Exception as error:  # CuPy has an error type for each library that may fail.
        raise Unavailable(f"CuPy could not compile its kernels: {error}") from error


def _compiled(device: str, texts: Sequence[str]) -> dict[str, RawKernel]:
    """The kernel for each source text. Those that are new go to NVRTC together."""
    found = {text: kernel for text in texts if (kernel := _loaded.get((device, text))) is not None}
    new = [text for text in dict.fromkeys(texts) if text not in found]
    if len(new) > MAX_KERNELS:
        raise TooManyKernels
    if new:
        found.update(zip(new, kernels_of(cuda_source.module(new), len(new)), strict=True))
        if len(_loaded) > _MAX_LOADED:
            _loaded.clear()
        _loaded.update(((device, text), found[text]) for text in new)
    return found


class Cuda:
    """The executor of a plan on one GPU."""

    def __init__(self, plan: Plan, device: str) -> None:
        self._cupy, self._device = sys.modules["cupy"], device
        pairs = list(_launches(plan.steps))
        steps = [step for step, _ in pairs]
        self._tasks = [task for _, task in pairs]
        self._offsets, self._size = memory.lay_out(steps)
        self._slots = {x.buffer: k for k, x in enumerate([*plan.inputs, *plan.outputs], 1)}
        self._constants: list[NDArray] = []
        self._column_major = {k for k, x in enumerate(plan.inputs) if not x.is_row_major()}
        self._results = [(x.shape, x.buffer.dtype) for x in plan.outputs]
        with backend.using(device):
            texts = [task.text for task in self._tasks if type(task) is Kernel]
            kernels = _compiled(device, texts)
            self._steps = [self._prepared(task, kernels) for task in self._tasks]

    def _place(self, x: Access) -> _Address:
        """The address of `x`. A constant is copied to the GPU when it is first met."""
        buffer, start = x.buffer, x.offset * x.buffer.dtype.itemsize
        if buffer.is_scratch:
            return 0, self._offsets[buffer] + start
        if buffer not in self._slots:
            self._slots[buffer] = len(self._slots) + 1
            self._constants.append(self._cupy.ascontiguousarray(self._cupy.asarray(buffer.array)))
        return self._slots[buffer], start

    def _prepared(self, task: Kernel | Call, kernels: dict[str, RawKernel]) -> _Launch | _CupyCall:
        """`task` with the addresses of its arrays worked out."""
        if type(task) is Call:
            addresses = {x: self._place(x) for x in accesses_of(task) if 0 not in x.shape}
            return _CupyCall(task, addresses)
        arguments = [(None, _number(x)) if is_number(x) else self._place(x) for x in task.arguments]
        return _Launch(kernels[task.text], (task.blocks,), arguments)

    def __call__(self, inputs: Sequence[NDArray], donated: Donated = ()) -> list[NDArray]:
        cupy, block = self._cupy, (cuda_source.THREADS,)
        with backend.using(self._device):
            given = [x.T if k in self._column_major else x for k, x in enumerate(inputs)]
            given = [x if x.flags.c_contiguous else x.copy() for x in given]
            outputs = [cupy.empty(shape, dtype) for shape, dtype in self._results]
            arrays: list[Any] = [
                cupy.empty(self._size, np.uint8),
                *given,
                *outputs,
                *self._constants,
            ]
            starts = [x.data.ptr for x in arrays]
            for step in self._steps:
                if type(step) is _Launch:
                    args = tuple([at if k is None else starts[k] + at for k, at in step.arguments])
                    step.kernel(step.grid, block, args)
                else:
                    self._call(step.call, step.addresses, arrays)
        return outputs

    def _call(self, call: Call, addresses: dict[Access, _Address], arrays: list[Any]) -> None:
        def array(x: Access) -> NDArray:
            dtype = x.buffer.dtype
            if not math.prod(x.shape):
                return self._cupy.empty(x.shape, dtype)
            slot, start = addresses[x]
            strides = tuple([step * dtype.itemsize for step in x.strides])
            return self._cupy.ndarray(x.shape, dtype, arrays[slot].data + start, strides)

        found = call.fn(*[array(x) if type(x) is Access else x for x in call.args])
        for x, y in zip(call.results, found if type(found) is tuple else [found], strict=False):
            if x is not None:
                array(x)[...] = y

    def describe(self) -> str:
        uses = collections.Counter((t.text, t.summary) for t in self._tasks if type(t) is Kernel)
        calls = collections.Counter(task.name for task in self._tasks if type(task) is Call)
        head = (
            f"{self._device}: {uses.total()} launches of {len(uses)} CUDA kernels, "
            f"{calls.total()} calls to CuPy; {self._size:,} bytes of scratch"
        )
        lines = [f"{count} x kernel: {summary}" for (_, summary), count in uses.most_common()]
        return "\n".join([head, *lines, *[f"{n} x CuPy: {name}" for name, n in calls.items()]])
