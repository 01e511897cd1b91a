"""Python's numbers and NumPy's scalars: `float(t)`, `t.item()`, `math` and `cmath`.

The result of each is a weak Tensor, which stands for a Python number.
"""

import cmath
import functools
import importlib
import math
import sys
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from autograd.core.operands import as_array
from autograd.core.tensor import Tensor, current, decided, doubt, raw, twin
from autograd.engine.batching import is_batched
from autograd.engine.mutation import buffers, views
from autograd.kernels import backend
from autograd.ops.elementwise.arithmetic import from_parts
from autograd.ops.shape import cast
from autograd.overloads.array.grids import has_one_value
from autograd.source import caches, leftovers, special
from autograd.source.calls import callee
from autograd.source.iteration import iterated
from autograd.source.lifting import ATOMS, bare, lifted
from autograd.source.routes import Args, Function, Kwargs, Thunk, route, substitutes
from autograd.source.specimens import specimen

_DOUBLE, _COMPLEX = np.dtype(float), np.dtype(complex)
_float64: Any = np.float64


def as_number(x: Any) -> Any:
    """What `.item()` gives for the scalar `x`."""
    if not isinstance(x, Tensor):
        return x.item() if backend.is_array(x) else x
    if x.dtype.kind not in "fc":
        return decided(x).item()
    if not buffers.is_tracked(x):
        return x.item()
    out = twin(current(cast(x, _COMPLEX if x.dtype.kind == "c" else _DOUBLE)))  # type: ignore[arg-type]
    out.is_weak = True
    return out


def _scalar(x: Any, kind: type[float] | type[complex]) -> Any:
    """An argument that Python would convert to `kind`, as a scalar Tensor or as that number."""
    if type(x) is Tensor and type(x.primal) is _float64 and kind is float:
        return x if x.aliasing is None else twin(current(x))
    if type(x) not in ATOMS:
        for name in ("__complex__", "__float__")[kind is float :]:
            if (method := special.followed_method(x, name)) is not None:
                x = callee(method)(x)
                break
        x = bare(x)
    if not buffers.is_tracked(x):
        return x if isinstance(x, str) else kind(x)
    if x.shape or (x.dtype.kind == "c" and kind is float):
        # This conversion of a stand-in lets NumPy refuse or warn, as it would for the plain value.
        kind(specimen(x) if x.is_weak else np.zeros(x.shape, x.dtype))
    one = x if views.is_scalar(x) else x[(0,) * x.ndim]
    return twin(current(cast(one, np.dtype(kind))))  # type: ignore[arg-type]


def _is_plain(args: Args) -> bool:
    return ATOMS.issuperset(map(type, args))


def _parsed(text: str) -> float:
    """`float(text)`. It warns if that brings back the tracked number that was last shown."""
    number, t = float(text), caches.TEXTS[-1]
    if t.size == 1 and buffers.is_tracked(t) and _is_on_the_host(t) and raw(t) == number != 0:
        doubt(
            "a tracked value was turned into text and back, which cuts its gradient. Use the value "
            "itself, or autograd.stop_gradient(x) if a constant is meant."
        )
    return number


@route(float, Tensor.__float__)
def _float(f: Function, args: Args, kwargs: Kwargs) -> Thunk:
    if caches.TEXTS and len(args) == 1 and type(args[0]) is str:
        return functools.partial(_parsed, args[0])
    if kwargs or len(args) != 1 or type(args[0]) in ATOMS or type(args[0]) is memoryview:
        return functools.partial(f, *args, **kwargs)
    leftovers.note_conversion()
    return lambda: float(x) if isinstance(x := _scalar(args[0], float), str) else as_number(x)


@route(complex, Tensor.__complex__)
def _complex(f: Function, args: Args, kwargs: Kwargs) -> Thunk:
    given = (*args, *kwargs.values())
    if _is_plain(given) or len(given) > 2 or any(isinstance(x, str) for x in given):
        return functools.partial(f, *args, **kwargs)

    def convert(real: Any = 0, imag: Any = None) -> Any:
        if imag is None:
            return as_number(_scalar(real, complex))
        a, b = _scalar(real, complex), _scalar(imag, complex)
        if Tensor not in (type(a), type(b)):
            return complex(a.real - b.imag, a.imag + b.real)
        return as_number(from_parts(a.real - b.imag, a.imag + b.real))

    leftovers.note_conversion()
    return functools.partial(convert, *args, **kwargs)


@substitutes(Tensor.item)
def _item(t: Tensor, *index: Any) -> Any:
    np.empty(t.shape, "V0").item(*index)  # NumPy checks the index.
    key = index[0] if len(index) == 1 else index or 0
    return as_number(t if views.is_scalar(t) else t[key] if type(key) is tuple else t.flat[key])


@substitutes(Tensor.tolist)
def _tolist(t: Any) -> Any:
    if t.dtype.kind not in "fc":
        return decided(t).tolist()
    return [_tolist(row) for row in t] if t.ndim else as_number(t if views.is_scalar(t) else t[()])


def _cast_to(kind: type) -> Function:
    def convert(x: Any) -> Any:
        out: Any = as_array(x).astype(kind)
        return out if out.ndim or not isinstance(out, Tensor) or views.is_scalar(out) else out[()]

    return convert


for _kind in {
    np.dtype(code).type for code in "?" + np.typecodes["AllInteger"] + np.typecodes["AllFloat"]
}:
    substitutes(_kind)(_cast_to(_kind))


def _elementary(original: Function, formula: Function, kind: type[float] | type[complex]) -> None:
    """Declare that `original`, a function of numbers of `kind`, is `formula` on tracked values."""

    def call(*args: Any) -> Any:
        xs = [_scalar(x, kind) for x in args]
        tensors = [x for x in xs if type(x) is Tensor]
        if not tensors:
            return original(*xs)
        leftovers.note_conversion()
        if all(type(t.primal) is _float64 and t.traced_by.differentiates for t in tensors):
            # Python raises where NumPy would warn, as for the logarithm of 0.
            original(*[x.primal if type(x) is Tensor else x for x in xs])
            return _as_numbers(formula(*xs))
        if not all(map(_is_on_the_host, tensors)):
            return _as_numbers(formula(*xs))
        try:
            original(*[raw(x).item() if type(x) is Tensor else x for x in xs])
        except (ValueError, OverflowError):
            list(map(decided, tensors))  # Under `jit`, the error belongs to these very values.
            raise
        out = formula(*xs)
        if isinstance(out, Tensor) and not has_one_value(out) and original not in _TOTAL:
            bool(np.isfinite(out))  # Under `jit`, values for which Python raises are traced anew.
        return _as_numbers(out)

    def to_call(f: Function, args: Args, kwargs: Kwargs) -> Thunk:
        if kwargs or _is_plain(args):
            return functools.partial(f, *args, **kwargs)
        return functools.partial(call, *args)

    route(original)(to_call)


def _as_numbers(result: Any) -> Any:
    if type(result) is Tensor and type(result.primal) is _float64 and result.traced_by.level:
        out = twin(result)
        out.is_weak = True
        return out
    return tuple(map(as_number, result)) if type(result) is tuple else as_number(result)


def _is_on_the_host(t: Tensor) -> bool:
    """Whether `t` has one value, which can be read without waiting for a GPU."""
    return backend.on_host(raw(t)) and not is_batched(t)


def _special(name: str) -> Function:
    """The op of `scipy.special` with this name. Only its use needs SciPy."""
    return lambda x: getattr(importlib.import_module("autograd.scipy.special"), name)(x)


def _log(x: Any, *base: Any) -> Any:
    return np.log(x) / np.log(base[0]) if base else np.log(x)


def _hypot(*xs: Any) -> Any:
    return functools.reduce(np.hypot, xs) if len(xs) > 1 else np.abs(xs[0])


_RENAMED: dict[str, Any] = {
    "fabs": np.abs,
    "log": _log,
    "hypot": _hypot,
    "pow": np.power,
    "phase": np.angle,
}
_SHARED = "sqrt exp log log10 sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh"
_REAL = """expm1 exp2 log2 log1p cbrt atan2 hypot pow fabs copysign fmod degrees radians modf fmax
    fmin isnan isinf isfinite signbit"""
FORMULAS: dict[str, Function] = {
    "erf": _special("erf"),
    "erfc": _special("erfc"),
    "gamma": _special("gamma"),
    "lgamma": _special("gammaln"),
    "remainder": lambda x, y: x - np.rint(x / y) * y,
    "fma": lambda x, y, z: x * y + z,
    "frexp": np.frexp,
    "nextafter": np.nextafter,
    "ulp": lambda x: np.spacing(np.abs(x)),
    **{name: _RENAMED.get(name) or getattr(np, name) for name in f"{_SHARED} {_REAL}".split()},
}
# Python never raises for these, or only for an infinite argument.
_TOTAL = {
    getattr(math, name)
    for name in "sin cos tan atan atan2 tanh asinh erf erfc fabs isnan isinf isfinite".split()
}

for _name, _formula in FORMULAS.items():
    if hasattr(math, _name):
        _elementary(getattr(math, _name), _formula, float)
for _name in f"{_SHARED} phase isnan isinf isfinite".split():
    _elementary(getattr(cmath, _name), _RENAMED.get(_name) or getattr(np, _name), complex)
_elementary(cmath.polar, lambda z: (np.abs(z), np.angle(z)), complex)
_elementary(cmath.rect, lambda r, phi: from_parts(r * np.cos(phi), r * np.sin(phi)), float)


@substitutes(math.ldexp)
def _ldexp(x: Any, i: Any) -> Any:
    return as_number(np.ldexp(_scalar(x, float), int(i)))


@substitutes(math.isclose, cmath.isclose)
def _isclose(a: Any, b: Any, *, rel_tol: Any = 1e-9, abs_tol: Any = 0.0) -> bool:
    caches.check(a, b, is_tolerant=True)
    if a == b:
        return True
    distance = abs(a - b)
    return bool(np.isfinite(distance) and distance <= max(rel_tol * max(abs(a), abs(b)), abs_tol))


def _of_sequences(original: Function, formula: Callable[..., Any]) -> None:
    """Declare that `original`, a function of iterables of floats, is `formula` of their arrays."""

    def call(*iterables: Iterable[Any]) -> Any:
        lists = [list(map(lifted, iterated(each))) for each in iterables]
        if not any(buffers.is_tracked(x) for items in lists for x in items):
            return original(*lists)
        if len(set(map(len, lists))) > 1:
            raise ValueError(f"the arguments of math.{original.__name__} differ in length")
        leftovers.note_conversion()
        return as_number(
            formula(*[as_array([_scalar(x, float) for x in items]) for items in lists])
        )

    route(original)(lambda _, args, kwargs: functools.partial(call, *args, **kwargs))


def _fsum(x: Any) -> Any:
    """A sum that is exact where its value can be read. The correction has no derivative."""
    total = np.sum(x)
    if not has_one_value(x) or not _is_on_the_host(x):
        return total
    exact, rounded = math.fsum(raw(current(x))), raw(total)
    return total - rounded + exact if math.isfinite(exact) and exact != rounded else total


_of_sequences(math.fsum, _fsum)


def _dist(p: Any, q: Any) -> Any:
    caches.check(p, q, by_distance=True)
    return np.linalg.norm(p - q)


_of_sequences(math.dist, _dist)
if sys.version_info >= (3, 12):
    _of_sequences(math.sumprod, np.dot)
