"""The functions of Python and NumPy that take a Size without pinning it; see Note [Sizes]."""

import math
import operator
from functools import partial
from typing import Any

import numpy as np

from autograd.core.operands import as_operand
from autograd.core.sizes import Size, first_size
from autograd.core.tensor import Tensor, as_tensor, twin
from autograd.ops.array.positions import compared_indices, counting
from autograd.ops.shape import cast
from autograd.overloads.array.creation import full_like
from autograd.source import routes
from autograd.source.routes import Args, Function, Kwargs, Thunk

_route = partial(routes.route, table=routes.TRACING_ROUTES)
_NUMBERS = frozenset({Size, int, float})
_FILLS = {np.zeros: 0, np.empty: 0, np.ones: 1}


@_route(len)
def _len(f: Function, args: Args, kwargs: Kwargs) -> Thunk | None:
    is_tensor = len(args) == 1 and type(args[0]) is Tensor
    return args[0].__len__ if is_tensor and not kwargs else None


@_route(int, float, operator.index, *[f for f in vars(math).values() if callable(f)])
def _of_numbers(f: Function, args: Args, kwargs: Kwargs) -> Thunk | None:
    size = first_size(args)
    if size is None or kwargs or not _NUMBERS.issuperset(map(type, args)):
        return None
    return partial(size.table.computed, f, *args)


@_route(np.prod)
def _product(f: Function, args: Args, kwargs: Kwargs) -> Thunk | None:
    """The number of elements in a shape."""
    if len(args) != 1 or kwargs or type(args[0]) is not tuple or first_size(args) is None:
        return None
    if not {Size, int} >= set(map(type, args[0])):
        return None

    def call() -> Any:
        count = as_operand(math.prod(args[0]))
        if not isinstance(count, Tensor):
            return np.int64(count)
        count.is_weak = False  # It is a NumPy integer, which promotes float32 to float64.
        return count

    return call


@_route(*_FILLS, np.full)
def _filled(f: Any, args: Args, kwargs: Kwargs) -> Thunk | None:
    kwargs = dict(kwargs)
    for name in ("shape", "fill_value")[len(args) : 1 + (f is np.full)]:
        if name not in kwargs:
            return None
        args = (*args, kwargs.pop(name))
    if first_size(args[:1]) is None or not kwargs.keys() <= {"dtype"}:
        return None
    shape, fill, *rest = (
        args if f is np.full and len(args) > 1 else (args[0], _FILLS.get(f), *args[1:])
    )
    if fill is None or len(rest) > 1 or np.ndim(fill):
        return None
    dtype: Any = rest[0] if rest else kwargs.get("dtype")
    default = getattr(fill, "dtype", None) or np.result_type(0 if type(fill) is Size else fill)
    dtype = (default if f is np.full else float) if dtype is None else dtype
    return partial(full_like, np.empty(0), fill, dtype, shape=shape)


@_route(np.tri, np.eye, np.identity)
def _by_diagonals(f: Any, args: Args, kwargs: Kwargs) -> Thunk | None:
    names = ("n", "dtype") if f is np.identity else ("N", "M", "k", "dtype")
    given = {**dict(zip(names, args, strict=False)), **kwargs}
    if len(given) != len(args) + len(kwargs) or not given.keys() <= set(names):
        return None
    rows, dtype = given.get(names[0]), given.get("dtype")
    numbers: Any = rows, rows if given.get("M") is None else given["M"], given.get("k", 0)
    if first_size(numbers) is None or not {Size, int} >= set(map(type, numbers)):
        return None
    if numbers[0] < 0 or numbers[1] < 0 or np.dtype(dtype).kind not in "biufc":
        return None
    test = np.greater_equal if f is np.tri else np.equal
    return lambda: twin(as_tensor(cast(compared_indices(test, *numbers), np.dtype(dtype))))


@_route(np.arange)
def _arange(f: Function, args: Args, kwargs: Kwargs) -> Thunk | None:
    are_integers = {Size, int} >= set(map(type, args)) and len(args) in (1, 2)
    if first_size(args) is None or not are_integers or not kwargs.keys() <= {"dtype"}:
        return None
    start, stop = (0, *args)[-2:]

    def call() -> Any:
        out = counting(max(stop - start, 0)) + start
        out = cast(out, kwargs.get("dtype") or out.dtype)
        return twin(as_tensor(out)) if isinstance(out, Tensor) else out

    return call
