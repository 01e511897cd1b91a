"""Runs the library's own functions on staged values, such as `np.outer`, a layer or `grad(f)`.

Each staged value becomes a Tensor of a trace whose ops go into the routine. So every overload that
is written in ops works in a loop, and so does a transform inside one.
"""

import types
from collections.abc import Sequence
from typing import Any

import numpy as np

from autograd.compiler.loops.ir import Buffer, Unstageable
from autograd.compiler.loops.scalars import Number, is_number
from autograd.compiler.staging.boundary import is_array
from autograd.compiler.staging.context import Context, is_record, leaves
from autograd.compiler.staging.lowering import IN_OPS, lowered
from autograd.compiler.staging.values import Closure, Generator, Items, Method, Sublist
from autograd.compiler.staging.views import Ref, fixed
from autograd.core import objects
from autograd.core.naming import name_of
from autograd.core.op import Op
from autograd.core.parameter import BindsParameters, Parameter
from autograd.core.tensor import NotingTrace, Tensor, current, twin
from autograd.core.types import Array, OpArgument, Outputs
from autograd.engine.mutation import views
from autograd.kernels import backend
from autograd.ops.draws import draw
from autograd.source.calls import callee
from autograd.source.lifting import Lifter


class Staging(NotingTrace[Any], BindsParameters):
    """The note on each of its Tensors is a Ref or a Number. Their primals are only zeros."""

    inspects = True

    def __init__(self, context: Context) -> None:
        super().__init__()
        self.context, self.drawing = context, context.draws.drawing

    def tensor(self, x: Any) -> Any:
        if type(x) is Number:
            t = self.wrap(x.dtype.type(0), Number(x.scalar))
            t.is_weak = x.weak and x.dtype.kind == "f"
            return t
        if type(x) is Ref:
            shape = fixed(x.shape, "a function of NumPy's")
            zeros = (
                np.zeros(shape[::-1], x.dtype).T
                if self.context.arrays.is_unordered(x)
                else np.zeros(shape, x.dtype)
            )
            return self.wrap(zeros, x)
        is_scalar = isinstance(x, np.generic)
        return self.wrap(x, Number(self.context.numbers.scalar(x))) if is_scalar else x

    def value(self, x: Any) -> Any:
        """The staged value of an op's argument."""
        context = self.context
        if self.owns(x):
            return self.note_of(x)
        if isinstance(x, Tensor):
            return (
                context.take(x)
                if views.is_scalar(x)
                else context.boundary.constant(twin(current(x)))
            )
        if backend.on_device(x):
            return context.boundary.constant(x.copy())
        if isinstance(x, np.ndarray):
            return context.plain_array(x.copy()) if x.ndim else x[()]
        return x

    def process(self, op: Op, args: Sequence[OpArgument]) -> Outputs:
        if op in IN_OPS:
            return IN_OPS[op](*args)
        context = self.context
        context.count_op()
        if op is draw:
            return self.tensor(
                context.draws.next(args, [(x.token, x.most_trips) for x in context.loops])
            )
        out = lowered(context, op, list(map(self.value, args)))
        return tuple(map(self.tensor, out)) if type(out) is tuple else self.tensor(out)

    def convert(self, t: Tensor, how: str) -> Any:
        raise Unstageable(f"it converts a value for {how}")

    def decide(self, t: Tensor) -> Any:
        raise Unstageable("a function of the library's branches on a value")

    def show(self, t: Tensor) -> None:
        raise Unstageable("it turns a value into text")

    def outlive(self, t: Tensor) -> Any:
        raise Unstageable("a value of one iteration is kept outside the loop")

    def register_hook(self, t: Tensor, hook: Any) -> Any:
        raise Unstageable("it registers a hook")

    def read(self, parameter: Parameter) -> None:
        return None

    def write(self, parameter: Parameter, value: Array) -> bool:
        raise Unstageable("it updates a Parameter, as dropout and batch normalisation do")

    def side_effect(self, what: str) -> None:
        raise Unstageable(what)


class _Call:
    """Converts the arguments of one call, and then its result."""

    def __init__(self, context: Context) -> None:
        self.context, self.trace = context, Staging(context)
        self.given: dict[Ref, Tensor] = {}
        self.first_buffer = len(context.routine.buffers)
        self._returned: set[Buffer] = set()

    def argument(self, x: Any) -> Any:
        context = self.context
        x = context.take(x)
        if context.staged_list(x) is not None or isinstance(x, Sublist):
            x = context.as_array(x)
        if type(x) is Ref:
            return self.given.setdefault(x, self.trace.tensor(x))
        if is_record(x):
            items = list(map(self.argument, x))
            return items if isinstance(x, list) else tuple.__new__(type(x), items)
        if type(x) is dict:
            return {key: self.argument(context.item_of(x, key)) for key in context.keys_of(x)}
        if isinstance(x, Closure | Method):
            return self.callback(x)
        if isinstance(x, Generator | Items):
            raise Unstageable("it hands an iterator to a function of the library's")
        if context.changed_keys(x):
            raise Unstageable("it hands an object that it changes to a function of the library's")
        return self.trace.tensor(x) if type(x) is Number else x

    def callback(self, f: Closure | Method) -> Any:
        """A function of the loop's own, for the library to call."""

        def call(*args: Any, **kwargs: Any) -> Any:
            now = self.context.library_calls[-1]  # As in `grad(f)(x)`, it may be a later one.
            if any(
                isinstance(x, Tensor) and current(x).traced_by is not now.trace
                for x in leaves((args, kwargs))
            ):
                return callee(self.context.real_function(f, now.argument))(*args, **kwargs)
            return now.argument(self.context.call(f, now.result(args), now.result(kwargs)))

        return call

    def result(self, y: Any) -> Any:
        if type(y) is dict:
            return {key: self.result(item) for key, item in y.items()}
        if is_record(y):
            items = list(map(self.result, y))
            return items if isinstance(y, list) else tuple.__new__(type(y), items)
        y = Lifter()(y)
        if isinstance(y, np.ndarray):
            return self.context.plain_array(y)
        if backend.on_device(y):
            return self.context.arrays.copy(self.trace.value(y))
        if not isinstance(y, Tensor):
            return y
        now = current(y)
        if now.traced_by is not self.trace:  # It is the same in each iteration.
            value = self.trace.value(y)
            return self.context.arrays.copy(value) if type(value) is Ref else value
        value, arrays = self.trace.note_of(now), self.context.arrays
        if views.is_scalar(y):
            return Number((arrays.at(value, ()) if type(value) is Ref else value).scalar, y.is_weak)
        root = views.root_of(y)
        for ref, t in self.given.items():
            if root is t:  # It is a view of an argument.
                for step in views.lineage(y):
                    ref = lowered(self.context, step.op, [ref, *map(self.trace.value, step.args)])
                return ref._replace(writable=ref.writable and views.is_writable(y))
        # An op may give its operand's memory where NumPy gives a new array.
        roots = getattr(getattr(value, "memory", None), "roots", ())
        is_own = all(
            x.number >= self.first_buffer and x.shape is None and x not in self._returned
            for x in roots
        )
        self._returned.update(roots)
        return value if type(value) is Ref and is_own and value.writable else arrays.copy(value)


def takes_whole(f: object) -> bool:
    """Whether `f` is another package's Python that runs on Tensors here, as our own functions do.

    The source of `scipy.ndimage` only checks options, and then calls a compiled routine. Followed
    code has a stand-in for that routine, which the interpreter of loops does not.
    """
    return type(f) is types.FunctionType and str(f.__module__).startswith("scipy.ndimage.")


def call(
    context: Context, f: Any, args: Sequence[Any], kwargs: dict[str, Any], method: str | None = None
) -> Any:
    """Call `f`, or else the `method` of the first argument."""
    each = _Call(context)
    flat = list(leaves((args, kwargs)))
    has_narrow = any(
        type(x) in (Ref, Number) and x.dtype.itemsize < 8 and x.dtype.kind != "b" for x in flat
    )
    if has_narrow and any(type(x) is Number and x.weak and x.dtype.kind == "i" for x in flat):
        raise Unstageable(
            f"{name_of(f)} gets a varying Python int beside an array of low precision"
        )
    others = [x for x in (f, *flat) if not is_number(x) and type(x) not in (Ref, Closure, Method)]
    context.reached += [
        x for x in others if not is_array(x) and not isinstance(x, types.ModuleType)
    ]
    context.library_calls.append(each)
    with each.trace:
        given, options = each.argument(list(args)), each.argument(dict(kwargs))
        if method is not None:
            f = getattr(given.pop(0), method)
        result = each.result(callee(f)(*given, **options) if callable(f) else f)
        for ref, t in each.given.items():
            if t.write_count:
                if not ref.writable:
                    raise Unstageable("it writes to an array that is read-only")
                context.arrays.assign(ref, each.trace.value(current(t)))
    context.library_calls.pop()
    return result


def reachable(roots: Sequence[object]) -> list[object]:
    """What the code in `roots` can read, besides its arguments."""
    return list(objects.walk(roots, objects.usable_by))
