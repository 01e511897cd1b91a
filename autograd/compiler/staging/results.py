"""Gives the function around a loop the results of its routine, as Python would have left them."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from autograd.compiler.ir.program import LoopStopped
from autograd.compiler.loops import analysis
from autograd.compiler.loops.ir import Buffer, Choice, Memory, Scalar, Unstageable, may_alias
from autograd.compiler.loops.scalars import Number
from autograd.compiler.staging.boundary import moved
from autograd.compiler.staging.carrying import Carrier
from autograd.compiler.staging.context import Context, Peel, is_record, leaves
from autograd.compiler.staging.values import IRRELEVANT, UNDEFINED, Maybe, Place
from autograd.compiler.staging.views import Ref, are_disjoint
from autograd.core.devices import device_or_none
from autograd.core.storage import Storage
from autograd.core.tensor import Tensor, Trace, as_tensor, decided, layers, raw, twin
from autograd.core.types import Array
from autograd.engine.mutation import buffers, rows, views
from autograd.kernels import backend


def check_exportable(context: Context, carrier: Carrier, places: Collection[Place]) -> None:
    """Refuse a loop after which two names of one array would be two arrays."""
    for slot in carrier.slots.values():
        if slot.key[0] not in places:
            continue
        if getattr(slot.form, "how", None) == "moved":
            raise Unstageable(f"{slot.name} is left as a view whose position depends on the data")
        sources = [
            x
            for x in carrier.slots.values()
            if slot.origin and x.origin and may_alias(x.head.memory, slot.last.memory)
        ]
        if any(x.head[1:4] != slot.last[1:4] for x in sources):
            raise Peel(f"{slot.name} may be left as a view of an array from before the loop")
        if slot in carrier.shared and not all(map(carrier.is_fresh, slot.last.memory.roots)):
            raise Unstageable(f"{slot.name} is left as a view of another array")
    for ref, staged, _ in context.appended:
        if staged.token not in context.outer_lists:
            continue
        if not all(map(carrier.is_fresh, ref.memory.roots)):
            raise Unstageable("it puts an array from outside, or a view of one, into a list")
        for slot in carrier.not_alone:
            if may_alias(slot.head.memory, ref.memory):
                raise Peel(f"{slot.name} starts as an array that is also known under another name")
    for buffer, source in context.boundary.inputs.items():
        is_integer = buffer.is_written and buffer.dtype.kind != "f"
        if (
            is_integer
            and backend.is_buffer(source.home)
            and id(source.home) not in (carrier.sole or ())
        ):
            raise Unstageable("it writes to an array of integers that has several names or views")


def _left_on_gpu(context: Context, inputs: Sequence[Array]) -> set[object]:
    """The buffers that Python would leave on a GPU: those that are computed from arrays there."""
    routine, sources = context.routine, context.boundary.inputs
    given = [x for x, y in zip(routine.inputs, inputs, strict=True) if device_or_none(y) != "cpu"]
    if not given:
        return set()
    staying = [x for x in routine.inputs if x not in given and sources[x].home is not None]
    return analysis.computed_from(routine.root, given).difference(staying)


class Results:
    """The outputs of one routine.

    Attributes:
        replaced: By id, the plain arrays whose variables must now hold a Tensor, with that Tensor.
    """

    def __init__(
        self, context: Context, carrier: Carrier, inputs: Sequence[Array], outputs: Sequence[Array]
    ) -> None:
        self.context, self.carrier, routine = context, carrier, context.routine
        traced = [
            x for x, value in zip(routine.inputs, inputs, strict=True) if isinstance(value, Tensor)
        ]
        varying = analysis.dependents(routine.root, traced)
        on_gpu = _left_on_gpu(context, inputs)
        self._values: dict[Memory, Any] = {}
        for buffer, y in zip(routine.outputs, outputs, strict=False):
            if buffer not in varying and isinstance(y, Tensor):  # It is the same in every call.
                y = raw(y)[(0,) * (raw(y).ndim - y.ndim)].copy()
            self._values[buffer] = y if buffer in on_gpu else moved(y, "cpu")
        context.draws.check(self._values)
        self._inputs = inputs
        self.replaced: dict[int, Any] = {}
        self._arrays: dict[object, Any] = {}

    def write_back(self) -> None:
        for buffer, (_, home) in self.context.boundary.inputs.items():
            if home is None or buffer not in self._values:
                continue
            value = self._values[buffer]
            if isinstance(home, Tensor):
                views.assign(home, value)
            elif isinstance(value, Tensor) and id(home) in (self.carrier.sole or ()):
                self.replaced[id(home)] = _own_array(value if home.flags.c_contiguous else value.T)
            else:
                buffers.put(home if home.flags.c_contiguous else home.T, ..., value)
        for items in self.context.outer_lists.values():
            staged = self.context.lists[id(items)]
            values = _own_array(self._values[staged.rows.memory])
            if self.context.findings.lists[id(items)].is_table:
                for k, row in enumerate(
                    items if staged.rows.memory in self.context.builder.written else ()
                ):
                    row[:] = rows.rows_of(values[k], 0, len(row), staged.is_weak)
                continue
            length = int(decided(self._values[staged.length.memory]))
            has_arrays = len(staged.rows.shape) > 1
            start = len(items) if has_arrays else 0  # Its arrays keep their identity.
            appended = [ref for ref, target, _ in self.context.appended if target is staged]
            if not all(map(self._is_known, appended)):
                values = unwritable(values)
            items[start:] = rows.rows_of(values, start, length, staged.is_weak)
            if len(appended) == 1 and self._is_known(appended[0]) and length > start:
                self._arrays[appended[0]] = items[-1]

    def _is_known(self, x: Ref) -> bool:
        """Whether it is certain which variables and items share the memory of `x` afterwards."""
        context, body = self.context, self.carrier.loop.body
        if not isinstance(x.memory, Buffer) or context.arrays.born.get(x.memory) is not body:
            return False
        listed = [each for each in context.appended if may_alias(each[0].memory, x.memory)]
        for ref, staged, block in listed:
            if block is not body or sum(each[1] is staged for each in context.appended) > 1:
                return False
            if any(not are_disjoint(ref, each[0]) for each in listed if each[1] is not staged):
                return False
        named = [slot.last for slot in self.carrier.slots.values() if slot.last is not None]
        others = [*named, *[each[0] for each in listed]]
        return all(y == x or are_disjoint(x, y) for y in others if may_alias(x.memory, y.memory))

    def value(self, x: Any) -> Any:
        """The Python value of `x`, the value of a variable after the loop."""
        if isinstance(x, Maybe):
            return self.value(x.value) if self.value(x.flag) else UNDEFINED
        if type(x) is Number:
            return self._number(x)
        if type(x) is Ref:
            found = self._array(x)
            return self.replaced.get(id(found), found)
        if is_record(x) and any(type(each) in (Ref, Number) for each in leaves(x)):
            items = list(map(self.value, x))
            return items if isinstance(x, list) else tuple.__new__(type(x), items)
        return None if x is IRRELEVANT else x

    def _scalar(self, x: Scalar) -> Any:
        return self._values[self.carrier.states[x].memory]

    def _is_constant_to(self, trace: Trace, x: Number) -> bool:
        if not trace.differentiates:
            return False
        routine = self.context.routine
        pairs = zip(routine.inputs, self._inputs, strict=True)
        moving = [buffer for buffer, y in pairs if any(t.traced_by is trace for t in layers(y))]
        return self.carrier.states[x.scalar].memory not in analysis.active(routine.root, moving)

    def _number(self, x: Number) -> Any:
        value = self._scalar(x.scalar)
        value = moved(value, "cpu") if x.weak else value
        while x.weak and isinstance(value, Tensor) and self._is_constant_to(value.traced_by, x):
            value = value.primal  # Python's own rules then apply to it, as they do without `jit`.
        if not isinstance(value, Tensor):
            return value.item() if x.weak else value[()]
        if x.weak and x.dtype == bool:
            return bool(value)
        value = twin(value)
        value.is_weak = x.weak
        return value

    def _array(self, x: Ref) -> Any:
        outer = self.context.boundary.outer
        if isinstance(x.memory, Choice) and x.memory.selector in self.carrier.states:
            number = int(decided(self._scalar(x.memory.selector)))
            x = x._replace(memory=self.context.routine.buffers[number])
        if x in outer:
            return outer[x]
        slot = next(each for each in self.carrier.slots.values() if each.own == x)
        if slot.origin is not None and (origin := int(decided(self._scalar(slot.origin.result)))):
            return outer[self.carrier.not_alone[origin - 1].first]
        key = slot.last or x  # Variables that were last assigned one array still share it.
        if key not in self._arrays:
            whole = self._values[x.memory]
            lengths = [int(decided(self._scalar(each.result))) for each in slot.lengths]
            self._arrays[key] = _own_array(
                whole[tuple(map(slice, lengths))].copy() if lengths else whole
            )
            is_shared = slot in self.carrier.shared and not self._is_known(key)
            if is_shared or self.context.arrays.is_unordered(x):
                self._arrays[key] = unwritable(self._arrays[key])
        return self._arrays[key]


class _Shared(Storage):
    """The storage of a copy, where NumPy's array may have other names or another layout."""

    __slots__ = ()

    def store(self, t: Tensor, value: Tensor, sole: bool) -> None:
        raise LoopStopped("it writes to an array whose sharing of memory a loop has left unknown")


def unwritable(x: Any) -> Array:
    """`x`, to which a write is an error. `jit` then runs the function itself instead."""
    if backend.on_device(x):  # CuPy has no read-only flag.
        x = Tensor(x)
    if isinstance(x, Tensor):
        x = twin(x)
        x.aliasing = _Shared(x)
    else:
        x.flags.writeable = False
    return x


def _own_array(x: Array) -> Array:
    if not isinstance(x, Tensor):
        return x if backend.on_device(x) else np.asarray(x)
    return twin(as_tensor(x)) if x.ndim else views.as_own_array(x)
