"""Gives a routine the arrays of the function around it."""

import math
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

import numpy as np

from autograd.compiler.loops.ir import Buffer, Constant, Scalar, Unstageable
from autograd.compiler.loops.scalars import Number, dtype_of
from autograd.compiler.staging.arrays import Arrays
from autograd.compiler.staging.views import Ref
from autograd.core import labels
from autograd.core.devices import device_or_none
from autograd.core.op import Op
from autograd.core.sizes import Size, first_size, substituted
from autograd.core.storage import dense_strides
from autograd.core.tensor import UNTRACKED, Tensor, current, origins_of, twin
from autograd.core.types import Array, ArrayType, DType
from autograd.engine.mutation import buffers, views
from autograd.kernels import backend
from autograd.ops.shape import cast, to_device
from autograd.source.lifting import is_subclassed


def is_array(x: object) -> bool:
    """Whether `x` is a Tensor, or a plain array on any device. A NumPy scalar is not."""
    return isinstance(x, Tensor | np.ndarray) or backend.on_device(x)


def moved(x: Array, device: str | None) -> Array:
    """`x` on `device`, with its derivative."""
    here = device_or_none(x)
    if here == device:
        return x
    there = to_device(x, device, here)
    return there if there.ndim else there[()]


class Input(NamedTuple):
    """Where a buffer's first values come from.

    Attributes:
        value: Gives them. It is called once the whole loop has been staged.
        home: The array that gets the last values, if the buffer stands for its memory.
    """

    value: Callable[[], Array]
    home: Any = None


class Boundary:
    """Gives each array from outside the loop a buffer, which all its views share.

    Args:
        arrays: Makes the routine.
        written: The ids of the arrays that an earlier pass has found the loop to write to.
        lower: Applies an op, to repeat the steps that made a view.
        takes_sizes: Whether a Size becomes an input. Otherwise it is pinned.
    """

    def __init__(
        self,
        arrays: Arrays,
        written: Collection[int],
        lower: Callable[[Op, list[Any]], Any],
        takes_sizes: bool,
    ) -> None:
        self._takes_sizes = takes_sizes
        self.arrays, self.written, self.lower = arrays, written, lower
        self.inputs: dict[Buffer, Input] = {}
        self.outer: dict[object, Any] = {}  # For a Ref or a Scalar, the object that it stands for.
        self._taken: dict[int, tuple[object, Any]] = {}  # By id: an object, and its staged value.
        self._roots: dict[int, Ref] = {}

    def take(self, x: Any) -> Any:
        """`x` as the loop sees it: an array is a Ref, and a tracked scalar is a Number."""
        if type(x) is Size and self._takes_sizes:
            x = self._taken.setdefault(id(x), (x, x.table.as_tensor(x)))[1]
        if not is_array(x):
            is_sized = type(x) in (Size, tuple, slice) and first_size(x) is not None
            return substituted(x, int) if is_sized else x
        if id(x) not in self._taken:
            if labels.bare(x) is not x or is_subclassed(x):
                raise Unstageable(f"it computes with a {type(x).__name__}")
            dtype_of(x)
            new = self._tensor(x) if isinstance(x, Tensor) else self._plain(x)
            self._taken[id(x)] = x, new
            self.outer.setdefault(new.scalar if type(new) is Number else new, x)
        return self._taken[id(x)][1]

    def _input(self, x: Any, source: Input) -> Ref:
        routine, device = self.arrays.routine, device_or_none(x)
        if device not in (None, "cpu", routine.device):
            if routine.device != "cpu":
                raise Unstageable("its arrays are on several GPUs")
            routine.device = str(device)
        shape = tuple(map(int, x.shape))
        buffer = routine.buffer(x.dtype, math.prod(shape), shape)
        buffer.is_written = source.home is not None and id(source.home) in self.written
        self.inputs[buffer] = source
        return Ref(buffer, 0, shape, dense_strides(shape, range(len(shape))))

    def constant(self, x: Array) -> Ref:
        """An input that nothing else refers to."""
        dtype_of(x)
        return self._input(x, Input(lambda: x))._replace(writable=False)

    def given(self, x: ArrayType, value: Callable[[], Array]) -> Ref:
        """An input on the host, whose values are not there yet."""
        return self._input(np.broadcast_to(x.dtype.type(), x.shape), Input(value))._replace(
            writable=False
        )

    def _tensor(self, t: Tensor) -> Any:
        if views.is_scalar(t):
            now = current(t)
            if now.traced_by is UNTRACKED and not origins_of(now):
                return now.primal.item() if t.is_weak else now.primal
            builder = self.arrays.builder
            with builder.at_root():
                return Number(self.arrays.at(self.constant(twin(now)), ()).scalar, t.is_weak)
        if not isinstance(plain := buffers.behind(t), Tensor):
            return self._plain(plain)
        root = views.root_of(t)
        if id(root) not in self._roots:
            self._roots[id(root)] = self._input(root, Input(lambda: twin(current(root)), root))
            if not views.is_plainly_contiguous(root):
                self.arrays.unordered.update(self._roots[id(root)].memory.roots)
        found = whole = self._roots[id(root)]
        with self.arrays.builder.at_root():
            for step in views.lineage(t):
                found = self.lower(step.op, [found, *map(self.take, step.args)])
        if type(found) is not Ref or found.memory is not whole.memory:
            raise Unstageable("it uses a view that has no strides")
        return found._replace(writable=views.is_writable(t))

    def _plain(self, x: Any) -> Ref:
        owner = backend.owner_of(x)
        if (
            not backend.is_buffer(owner)
            or not owner.flags.forc
            or owner.dtype != x.dtype
            or not x.size
        ):
            if id(owner) in self.written:
                raise Unstageable("it writes to memory that is viewed as several dtypes")
            return self._input(x, Input(lambda: buffers.read(x)))._replace(writable=False)
        if id(owner) not in self._roots:
            rows = owner if owner.flags.c_contiguous else owner.T
            self._roots[id(owner)] = self._input(rows, Input(lambda: buffers.read(rows), owner))
        offset = (backend.address_of(x) - backend.address_of(owner)) // x.itemsize
        strides = tuple(step // x.itemsize for step in x.strides)
        return Ref(self._roots[id(owner)].memory, offset, x.shape, strides, backend.is_writable(x))

    def state(self, first: Any, dtype: DType) -> Ref:
        """A buffer of the loop's own that starts as `first`, a Scalar or a Ref from outside."""
        x: Any
        if isinstance(first, Constant):
            x = np.asarray(first.value, first.dtype).astype(dtype)
        elif (x := first if is_array(first) else self.outer.get(first)) is None:
            if not isinstance(first, Scalar):
                raise Unstageable("a variable starts as something that the loop cannot take over")
            return self._computed_state(first, dtype)
        new = self._input(
            x,
            Input(
                lambda: cast(twin(current(x)) if isinstance(x, Tensor) else buffers.read(x), dtype)
            ),
        )
        assert isinstance(new.memory, Buffer)
        new.memory.dtype, new.memory.is_written = dtype, True
        return new

    def _computed_state(self, first: Scalar, dtype: DType) -> Ref:
        """A state whose first value the routine itself computes, when it is at its start."""
        builder = self.arrays.builder
        new = self.state(builder.constant(0, dtype), dtype)
        branch = builder.branch(builder.apply("!{0}", [self.arrays.routine.first], np.dtype(bool)))
        with builder.inside(branch.sides[0]):
            builder.store(new.memory, 0, first)
        builder.emit(branch)
        return new
