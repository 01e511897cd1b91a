"""What Python's built-in functions, `math` and NumPy's commonest functions do in a staged loop.

NumPy's other functions go through their overloads; see `library`. Those that are here also take
arrays whose length varies.
"""

import functools
import importlib
import inspect
import itertools
import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from autograd.compiler.loops.builder import high, low
from autograd.compiler.loops.ir import FLOAT, INT, Int, Unstageable
from autograd.compiler.loops.scalars import Number, dtype_of, is_number, is_weak
from autograd.compiler.staging import lowering, prelude
from autograd.compiler.staging.arrays import is_tiny
from autograd.compiler.staging.context import is_record
from autograd.compiler.staging.lists import Lists
from autograd.compiler.staging.values import Generator, Items, Sublist
from autograd.compiler.staging.views import Extents, Ref, capacity
from autograd.core.op import Kind, Op
from autograd.core.overloading import UFUNCS
from autograd.ops.elementwise import arithmetic, selection
from autograd.ops.families import elementwise
from autograd.source import routes

F = TypeVar("F", bound=Callable[..., Any])
HANDLERS: dict[int, Callable[..., Any]] = {}  # By the id of the function that each stands for.


class Interpreter(Lists):
    """The part of the interpreter that these functions need."""

    def binary(self, op: Any, a: Any, b: Any) -> Any:
        raise NotImplementedError

    def items(self, x: Any) -> Items:
        raise NotImplementedError

    def unrolled(self, x: Any) -> list[Any]:
        raise NotImplementedError

    def consumed(self, x: Generator, start: Any = None) -> Any:
        raise NotImplementedError


def handles(*functions: object) -> Callable[[F], F]:
    """Declare `handler(interpreter, *args, **kwargs)`. It may decline with NotImplemented."""

    def register(handler: F) -> F:
        HANDLERS.update(dict.fromkeys(map(id, functions), handler))
        return handler

    return register


def scalar(s: Interpreter, x: Any) -> Any:
    """`x`, which Python would convert to a number."""
    if type(x) is Ref and not x.shape:
        return s.arrays.at(x, ())
    if not is_number(x):
        given = "an array" if type(x) is Ref else f"a {type(x).__name__}"
        raise Unstageable(f"it takes {given} for a number")
    return x


def specimen(x: Any) -> Any:
    """A plain value of the type that `x` stands for."""
    if type(x) is Number:
        return x.dtype.type(1).item() if x.weak else x.dtype.type(1)
    return np.broadcast_to(np.ones((), x.dtype), capacity(x.shape)) if type(x) is Ref else x


# Iteration.


@handles(range)
def _range(s: Interpreter, *args: Any) -> Any:
    given = [s.numbers.integer(scalar(s, x)) for x in args]
    if all(isinstance(x, int) for x in given):
        return range(*given)  # type: ignore[arg-type]
    return range_items(s, *([0, *given] if len(given) == 1 else given))


def range_items(s: Interpreter, start: Int, stop: Int, step: Int = 1) -> Items:
    builder, numbers = s.builder, s.numbers
    sign = 1 if high(step) > 0 else -1
    builder.check_less(0, builder.combine((step, sign)), "a range has an unexpected step")
    ends = [numbers.number(x) for x in (stop, start)[::sign]]
    span = builder.larger(numbers.integer(s.binary(operator.sub, *ends)), 0)
    size = builder.larger(builder.combine((step, sign)), 1)
    if size != 1:
        span = numbers.integer(
            s.binary(
                operator.floordiv,
                numbers.number(builder.combine((span, 1), (size, 1), constant=-1)),
                numbers.number(size),
            )
        )
    within = (low(start), high(stop) - 1) if sign > 0 else (low(stop) + 1, high(start))

    def item(k: Int) -> Any:
        value = builder.add(start, builder.multiply(k, step))
        if (
            not isinstance(value, int)
            and (value.low < within[0] or value.high > within[1])
            and within[0] <= within[1]
        ):
            value = builder.apply("{0}", [value], INT, within)
        return numbers.number(value)

    return Items(span, item, *((start, stop) if step == 1 else ()))


def _iterator(length: Int, item: Callable[[Int], Any], parts: Sequence[Items]) -> Items:
    return Items(length, item, is_iterator=True, lists=tuple(y for x in parts for y in x.lists))


@handles(itertools.count)
def _count(s: Interpreter, start: Any = 0) -> Items:
    first = s.numbers.integer(start)
    return replace(range_items(s, first, s.builder.add(first, 2**61)), is_iterator=True)


@handles(zip)
def _zip(s: Interpreter, *iterables: Any, strict: bool = False) -> Items:
    parts = list(map(s.items, iterables))
    for each in parts[1:] if strict else ():
        s.arrays.require_equal(parts[0].length, each.length)
    length = functools.reduce(s.builder.smaller, [x.length for x in parts]) if parts else 0
    return _iterator(length, lambda k: tuple(x.item(k) for x in parts), parts)


@handles(enumerate)
def _enumerate(s: Interpreter, iterable: Any, start: Any = 0) -> Items:
    inner, first = s.items(iterable), s.numbers.integer(start)
    return _iterator(
        inner.length, lambda k: (s.numbers.number(s.builder.add(first, k)), inner.item(k)), [inner]
    )


@handles(reversed)
def _reversed(s: Interpreter, sequence: Any) -> Items:
    if type(sequence) is range:
        return s.items(sequence[::-1])
    inner = s.items(sequence)

    def item(k: Int) -> Any:
        at = s.builder.combine((inner.length, 1), (k, -1), constant=-1)
        return inner.item(at if low(at) >= 0 else s.builder.apply("{0}", [at], INT, (0, high(at))))

    return _iterator(inner.length, item, [inner])


@handles(np.ndindex)
def _ndindex(s: Interpreter, *shape: Any) -> Items:
    lengths = shape_from(s, shape[0] if len(shape) == 1 else shape)
    return _product(s, *[range_items(s, 0, n) for n in lengths])


def _product(s: Interpreter, *iterables: Any, repeat: int = 1) -> Items:
    parts = list(map(s.items, iterables)) * repeat

    def item(k: Int) -> Any:
        rest, found = s.numbers.number(k), []
        for each in reversed(parts):
            length = s.numbers.number(s.builder.larger(each.length, 1))
            found.append(each.item(s.numbers.integer(s.binary(operator.mod, rest, length))))
            rest = s.binary(operator.floordiv, rest, length)
        return tuple(found[::-1])

    return _iterator(s.builder.product([x.length for x in parts]), item, parts)


handles(itertools.product)(_product)


@handles(len)
def _len(s: Interpreter, x: Any) -> Any:
    if type(x) is Ref or isinstance(x, Items | Sublist) or s.staged_list(x) is not None:
        return s.numbers.number(s.items(x).length)
    if isinstance(x, dict):
        return len(s.keys_of(x))
    return NotImplemented if type(x) is Number or not isinstance(x, tuple | list) else len(x)


@handles(tuple)
def _tuple(s: Interpreter, items: Any = ()) -> Any:
    return tuple(s.unrolled(items))


@handles(list)
def _list(s: Interpreter, items: Any = ()) -> Any:
    return s.consumed(items) if isinstance(items, Generator) else s.unrolled(items)


@handles(slice)
def _slice(s: Interpreter, *args: Any) -> slice:
    return slice(*args)


# Python's numbers.


@handles(float)
def _float(s: Interpreter, x: Any = 0.0) -> Any:
    return (
        Number(s.numbers.cast(scalar(s, x), FLOAT), True)
        if type(x) in (Ref, Number)
        else NotImplemented
    )


@handles(bool)
def _bool(s: Interpreter, x: Any = False) -> Any:
    return (
        Number(s.numbers.truth(scalar(s, x)), True) if type(x) in (Ref, Number) else NotImplemented
    )


def _to_integer(op: Op | None, s: Interpreter, x: Any, *more: Any) -> Any:
    if more or type(x) not in (Ref, Number):
        return NotImplemented
    x = scalar(s, x)
    x = s.numbers.apply(op, x) if op is not None and x.dtype.kind == "f" else x
    return s.numbers.number(s.numbers.integer(Number(s.numbers.cast(x, INT))))


handles(int, math.trunc, operator.index)(functools.partial(_to_integer, None))
for _function, _ufunc in ((math.floor, np.floor), (math.ceil, np.ceil), (round, np.rint)):
    handles(_function)(functools.partial(_to_integer, UFUNCS[_ufunc]))


@handles(divmod)
def _divmod(s: Interpreter, a: Any, b: Any) -> Any:
    return s.binary(operator.floordiv, a, b), s.binary(operator.mod, a, b)


def _extreme(compare: Any, s: Interpreter, *args: Any, **options: Any) -> Any:
    """Python's `min` or `max`, which gives the first of equal items."""
    if options:
        return NotImplemented
    if len(args) == 1 and isinstance(args[0], Generator):
        args = (s.consumed(args[0]),)
    if len(args) == 1 and not is_tiny((s.items(args[0]).length,)):
        return s.call(prelude.first_extreme, [args[0], compare], {})
    items = [scalar(s, x) for x in (args if len(args) > 1 else s.unrolled(args[0]))]
    best = items[0]
    for x in items[1:]:
        is_better = s.binary(compare, x, best)
        if type(is_better) is not Number:
            best = x if is_better else best
        elif dtype_of(x).kind == dtype_of(best).kind == "i" and s.promoted(x, best) == INT:
            pair = s.numbers.integer(x), s.numbers.integer(best)
            chosen = s.builder.smaller(*pair) if compare is operator.lt else s.builder.larger(*pair)
            best = s.numbers.number(chosen, is_weak(x) and is_weak(best))
        else:
            s.findings.has_ints_as_floats |= dtype_of(x).kind != dtype_of(best).kind
            chosen = s.numbers.apply(selection.where, is_better, x, best)
            best = Number(chosen.scalar, is_weak(x) and is_weak(best))
    return best


handles(min)(functools.partial(_extreme, operator.lt))
handles(max)(functools.partial(_extreme, operator.gt))


@handles(sum)
def _builtin_sum(s: Interpreter, items: Any, start: Any = 0) -> Any:
    if isinstance(items, Generator):
        return s.consumed(items, start)
    if type(items) is Ref or s.staged_list(items) is not None:
        x = s.as_array(items)
        if x.dtype.kind not in "iu" or x.dtype == INT:  # Narrower integers wrap around.
            total = s.arrays.total(x, [0])
            is_python = type(total) is Number and getattr(s.staged_list(items), "is_weak", False)
            return s.binary(operator.add, start, Number(total.scalar, True) if is_python else total)
    return functools.reduce(functools.partial(s.binary, operator.add), s.unrolled(items), start)


def _quantifier(is_any: bool, s: Interpreter, items: Any) -> Any:
    x = s.as_array(s.consumed(items) if isinstance(items, Generator) else items)
    if len(x.shape) != 1:
        return NotImplemented
    return Number(s.numbers.scalar(s.arrays.quantified(x, [0], False, is_any)), True)


handles(any)(functools.partial(_quantifier, True))
handles(all)(functools.partial(_quantifier, False))


@handles(isinstance)
def _isinstance(s: Interpreter, x: Any, classes: Any) -> bool:
    if type(x) is Number and x.dtype == FLOAT:
        s.tests_for_ints |= isinstance(specimen(x), classes) != isinstance(1, classes)
    return isinstance(specimen(x), classes)


@handles(type)
def _type(s: Interpreter, x: Any) -> type:
    s.tests_for_ints |= type(x) is Number and x.dtype == FLOAT
    return type(specimen(x))


for _test in (np.ndim, np.isscalar, np.iscomplexobj, np.isrealobj, callable):
    handles(_test)(lambda s, x, f=_test: f(specimen(x)))


# `math`. These ops are for it alone, since SciPy may not be there.

_erf = elementwise(
    np.vectorize(math.erf, "d"),
    lambda g, x: g * (np.exp(-x * x) * (2 / math.sqrt(math.pi))),
    name="math_erf",
    params="x",
    kind=Kind.INTERNAL,
    scalar_c="erf(x)",
)
_erfc = elementwise(
    np.vectorize(math.erfc, "d"),
    lambda g, x: g * (np.exp(-x * x) * (-2 / math.sqrt(math.pi))),
    name="math_erfc",
    params="x",
    kind=Kind.INTERNAL,
    scalar_c="erfc(x)",
)
_MATH = {
    **{
        name: UFUNCS[getattr(np, name)]
        for name in """sqrt exp exp2 expm1 log log2 log10 log1p cbrt sin cos tan asin acos atan
        atan2 sinh cosh tanh asinh acosh atanh hypot pow fabs copysign fmod degrees radians isnan
        isinf isfinite""".split()
    },
    "erf": _erf,
    "erfc": _erfc,
}
_NEVER_RAISING = frozenset(
    "cbrt atan atan2 tanh asinh fabs copysign degrees radians erf erfc".split()
)


def _math(name: str, s: Interpreter, *args: Any) -> Any:
    if not any(type(x) in (Ref, Number) for x in args):
        return NotImplemented
    op, xs = _MATH.get(name) or _log_gamma(), [scalar(s, x) for x in args]
    xs = [Number(s.numbers.cast(x, FLOAT), True) if type(x) is Number else float(x) for x in xs]
    if name == "log" and len(xs) == 2:
        logs = [_math(name, s, x) if type(x) is Number else math.log(x) for x in xs]
        return s.binary(operator.truediv, *logs)
    if name == "hypot" and len(xs) != 2:
        return functools.reduce(
            functools.partial(_math, name, s), [Number(s.numbers.scalar(x), True) for x in xs], 0.0
        )
    out = s.numbers.scalar(s.numbers.apply(op, *xs))
    if out.dtype == FLOAT and name not in _NEVER_RAISING:
        s.numbers.check_domain(list(map(s.numbers.scalar, xs)), out, f"math.{name} raises an error")
    return Number(out, True)


def _log_gamma() -> Op:
    """SciPy's op, whose derivatives followed code takes for `math.lgamma` too."""
    special = importlib.import_module("scipy.special")
    routes.load_on_demand(special.__name__)
    return UFUNCS[special.gammaln]


@handles(math.dist)
def _dist(s: Interpreter, p: Any, q: Any) -> Any:
    a, b = (s.arrays.copy(s.as_array(x), FLOAT) for x in (p, q))
    if len(a.shape) != 1 or len(b.shape) != 1:
        return NotImplemented
    s.arrays.require_equal(a.shape[0], b.shape[0])
    return Number(s.numbers.scalar(_norm(s, s.binary(operator.sub, a, b))), True)


for _name in (*_MATH, "lgamma"):
    handles(getattr(math, _name))(functools.partial(_math, _name))


# NumPy.


def shape_from(s: Interpreter, shape: Any) -> Extents:
    lengths = [shape] if is_number(shape) else s.unrolled(shape)
    found = tuple(s.numbers.integer(scalar(s, n)) for n in lengths)
    for n in found:
        s.builder.check_less(0, n, "an array has a negative length", or_equal=True)
    return found


@handles(np.full)
def _full(s: Interpreter, shape: Any, fill_value: Any, dtype: Any = None) -> Ref:
    fill = s.as_array(fill_value)
    return s.arrays.copy(fill, dtype and dtype_of(np.zeros((), dtype)), shape_from(s, shape))


@handles(np.full_like)
def _full_like(s: Interpreter, a: Any, fill_value: Any, dtype: Any = None) -> Ref:
    a = s.as_array(a)
    lengths = [s.numbers.number(n) for n in getattr(a, "shape", ())]
    out = _full(s, lengths, fill_value, dtype_of(a) if dtype is None else dtype)
    if type(a) is Ref and s.arrays.is_unordered(a):
        s.arrays.unordered.update(out.memory.roots)
    return out


for _plain, _like, _fill in (
    (np.zeros, np.zeros_like, 0),
    (np.empty, np.empty_like, 0),
    (np.ones, np.ones_like, 1),
):
    handles(_plain)(lambda s, shape, dtype=float, fill=_fill: _full(s, shape, fill, dtype or float))
    handles(_like)(lambda s, a, dtype=None, fill=_fill: _full_like(s, a, fill, dtype))


@handles(np.array, np.copy)
def _array(s: Interpreter, x: Any, dtype: Any = None) -> Ref:
    dtype = None if dtype is None else dtype_of(np.zeros((), dtype))
    return s.arrays.copy(s.as_array(s.consumed(x) if isinstance(x, Generator) else x, dtype), dtype)


@handles(np.asarray, np.asanyarray)
def _asarray(s: Interpreter, x: Any, dtype: Any = None) -> Ref:
    return x if type(x) is Ref and (dtype is None or x.dtype == dtype) else _array(s, x, dtype)


@handles(np.arange)
def _arange(s: Interpreter, *args: Any) -> Any:
    if Number not in map(type, args) or any(dtype_of(x).kind != "i" for x in args):
        return NotImplemented
    items = _range(s, *args)
    return s.arrays.computed((items.length,), INT, lambda index: items.item(index[0]), [], 1)


for _kind in (np.float64, np.float32, np.int64, np.int32, np.intp, np.bool_):
    handles(_kind)(
        lambda s, x, kind=_kind: (
            lowering.converted(s.arrays, s.as_array(x), kind)
            if type(x) in (Ref, Number)
            else NotImplemented
        )
    )


@handles(np.shape)
def shape_of(s: Interpreter, x: Any) -> tuple[Any, ...]:
    return tuple(map(s.numbers.number, getattr(s.as_array(x), "shape", ())))


@handles(np.size)
def size_of(s: Interpreter, x: Any) -> Any:
    return s.numbers.number(s.builder.product(getattr(s.as_array(x), "shape", ())))


@handles(np.where)
def _where(s: Interpreter, condition: Any, x: Any, y: Any) -> Any:
    found = s.arrays.elementwise(selection.where, [s.as_array(each) for each in (condition, x, y)])
    return lowering.as_ref(s.arrays, found)


@handles(np.dot)
def _dot(s: Interpreter, a: Any, b: Any) -> Any:
    a, b = s.as_array(a), s.as_array(b)
    is_simple = all(type(x) is Ref and 0 < len(x.shape) < 3 for x in (a, b))
    return s.arrays.product(a, b) if is_simple else NotImplemented


def _reduction(reduce: Callable[..., Any]) -> Callable[..., Any]:
    def handler(s: Interpreter, a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
        a = lowering.as_ref(s.arrays, s.as_array(a))
        axes = (
            range(len(a.shape))
            if axis is None
            else sorted(normalize_axis_tuple(axis, len(a.shape)))
        )
        return reduce(s, a, list(axes), keepdims)

    return handler


def _mean(s: Interpreter, a: Ref, axes: Sequence[int], keepdims: bool) -> Any:
    count = s.builder.product([a.shape[k] for k in axes])
    total = s.arrays.total(a if a.dtype.kind == "f" else s.arrays.copy(a, FLOAT), axes, keepdims)
    return s.arrays.elementwise(arithmetic.divide, [total, s.numbers.number(count)])


handles(np.sum)(_reduction(lambda s, *args: s.arrays.total(*args)))
handles(np.prod)(_reduction(lambda s, *args: lowering.product(s.arrays, *args)))
handles(np.mean)(_reduction(_mean))
handles(np.max, np.amax)(_reduction(lambda s, *args: s.arrays.extremum(*args, selection.maximum)))
handles(np.min, np.amin)(_reduction(lambda s, *args: s.arrays.extremum(*args, selection.minimum)))
handles(np.any)(_reduction(lambda s, *args: s.arrays.quantified(*args, is_any=True)))
handles(np.all)(_reduction(lambda s, *args: s.arrays.quantified(*args, is_any=False)))


@handles(np.linalg.norm)
def _norm(s: Interpreter, x: Any) -> Any:
    x = lowering.as_ref(s.arrays, s.as_array(x))
    return lowering.norm(s.arrays, x, range(len(x.shape)), False, 2)


@handles(np.outer)
def _outer(s: Interpreter, a: Any, b: Any) -> Any:
    a, b = s.as_array(a), s.as_array(b)
    if any(type(x) is not Ref or len(x.shape) != 1 for x in (a, b)):
        return NotImplemented
    return s.arrays.elementwise(arithmetic.multiply, [s.arrays.indexed(a, [..., None]), b])


@handles(np.bincount)
def _bincount(s: Interpreter, x: Any, /, weights: Any = None, minlength: Any = 0) -> Any:
    if type(minlength) is not Number and not minlength:
        raise Unstageable("numpy.bincount has no minlength, so its length depends on the data")
    x, weights = s.as_array(x), None if weights is None else s.as_array(weights)
    given = [x] if weights is None else [x, weights]
    if any(type(y) is not Ref or len(y.shape) != 1 for y in given) or x.dtype.kind != "i":
        return NotImplemented
    return s.call(prelude.bincount, [x, weights, minlength], {})


def _on_varying_vector(stand_in: Any, s: Interpreter, x: Any, *args: Any, **kwargs: Any) -> Any:
    if type(x) is not Ref or x.is_fixed or len(x.shape) != 1 or x.dtype.kind != "f":
        return NotImplemented
    try:
        inspect.signature(stand_in).bind(x, *args, **kwargs)
    except TypeError:
        return NotImplemented
    is_positional_axis = bool(args) and "ddof" in inspect.signature(stand_in).parameters
    return NotImplemented if is_positional_axis else s.call(stand_in, [x, *args], kwargs)


for _original, _stand_in in prelude.ON_VARYING_VECTORS.items():
    handles(_original)(functools.partial(_on_varying_vector, _stand_in))


@handles(np.concatenate, np.hstack)
def _concatenate(s: Interpreter, arrays: Any) -> Any:
    if not is_record(arrays) or s.staged_list(arrays) is not None:
        return NotImplemented
    if all(type(x) is not Ref or x.is_fixed for x in arrays):
        return NotImplemented
    parts = list(map(s.as_array, arrays))
    if any(len(getattr(x, "shape", ())) != 1 for x in parts):
        return NotImplemented
    return s.arrays.concatenated(parts, 0, np.result_type(*[x.dtype for x in parts]))
