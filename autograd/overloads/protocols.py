"""NumPy's two protocols, and the tables that say what each of its functions means for a Tensor."""

import functools
from collections.abc import Callable, Sequence
from types import FrameType
from typing import Any

import numpy as np

from autograd.core import labels, trees
from autograd.core.callback import Callback, Packed, call, call_constant
from autograd.core.devices import beside_operands
from autograd.core.dispatch import is_weak
from autograd.core.operands import as_array, as_operand
from autograd.core.overloading import FUNCTIONS, UFUNCS, implements_method
from autograd.core.tensor import Tensor
from autograd.core.types import Array
from autograd.engine.mutation import views
from autograd.kernels import backend
from autograd.ops.elementwise.selection import where as where_op
from autograd.ops.shape import astype, cast
from autograd.overloads.interop import foreign

UFUNC_METHODS: dict[str, Callable[..., Any]] = {}  # `reduce` and the rest; the ufunc comes first
CONSTANT: set[Any] = set()  # functions whose results have no derivative


class _NumPyCall(Callback):
    pure = True

    def __init__(self, function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> None:
        self.name, self.function, self.inputs = name_of(function), function, Packed((args, kwargs))

    def run(self, *arrays: Any) -> tuple[Any, ...]:
        # Read-only, so that a function that writes to its argument cannot do so unnoticed.
        args, kwargs = self.inputs.fill([backend.read_only(x) for x in arrays])
        result = self.function(*args, **kwargs)
        self.outputs = Packed(trees.replace(_as_scalar, result))
        return tuple(y if backend.is_writable(y) else backend.copy(y) for y in self.outputs.take())


def _as_scalar(y: Any) -> Any:
    return np.array(y)[()] if type(y) in (bool, int, float, complex) else y


def name_of(function: Any) -> str:
    owner = getattr(function, "__self__", None)
    if isinstance(owner, np.ufunc):
        return f"{name_of(owner)}.{function.__name__}"
    module = getattr(function, "__module__", None)
    return f"{module}.{function.__name__}" if module else str(function.__name__)


def run_plain(function: Any, args: Sequence[Any], kwargs: dict[str, Any], constant: bool) -> Any:
    """Run `function` itself on the values. Unless it is `constant`, a gradient cannot pass."""
    kwargs = dict(kwargs)
    out = kwargs.pop("out", None)
    callback = _NumPyCall(function, args, kwargs)
    results = (call_constant if constant else call)(callback, *callback.inputs.take())
    return deliver(callback.outputs.fill(results), out)


def deliver(result: Any, out: Any, casting: Any = "same_kind", where: Any = True) -> Any:
    """Return `result`, or write it to the `out` argument and return that."""
    if out is None:
        return result
    if isinstance(out, tuple):
        results = result if isinstance(result, tuple) else (result,)
        done = [deliver(y, o, casting, where) for y, o in zip(results, out, strict=True)]
        return tuple(done) if isinstance(result, tuple) else done[0]
    if not isinstance(out, Tensor) and not backend.is_array(out):
        raise TypeError("return arrays must be of ArrayType")
    if not np.can_cast(result.dtype, out.dtype, casting):
        raise TypeError(f"cannot cast the result from {result.dtype} to {out.dtype} by {casting!r}")
    if result.shape != out.shape and np.broadcast_shapes(result.shape, out.shape) != out.shape:
        raise ValueError(f"a result of shape {result.shape} does not fit an output of {out.shape}")
    if where is True:
        views.assign(out, result)
        return out
    mask = as_mask(where)
    if np.broadcast_shapes(mask.shape, out.shape) != out.shape:
        raise ValueError(f"where= does not broadcast to an output of shape {out.shape}")
    views.assign_where(out, mask, result)
    return out


def as_mask(where: Any) -> Array:
    mask = as_array(where)
    if not hasattr(where, "dtype"):  # NumPy takes a list or a number by its truth
        return cast(mask, bool)
    if mask.dtype != bool:
        raise TypeError(f"where= must be boolean, not {mask.dtype}")
    return mask


def array_function(function: Any, args: Any, kwargs: Any) -> Any:
    implementation = FUNCTIONS.get(function)
    if implementation is None:
        return run_plain(function, args, kwargs, function in CONSTANT)
    if backend.gpu_in_use():
        return beside_operands(implementation, args, kwargs)
    return implementation(*args, **kwargs)


@implements_method("ufunc")
def array_ufunc(ufunc: np.ufunc, method: str, inputs: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """Every call of a ufunc but the plain call of one that is a single op."""
    if backend.gpu_in_use():
        return beside_operands(lambda *xs: _call_ufunc(ufunc, method, xs, kwargs), inputs, {})
    return _call_ufunc(ufunc, method, inputs, kwargs)


@implements_method("check_series")
def _refuse_several_series(caller: FrameType) -> None:
    """NumPy does not dispatch the series of `numpy.polynomial`.

    They evaluate each of several polynomials at each point only if `x` is an ndarray. With a Tensor
    they would silently pair the polynomials off with the points.
    """
    x = caller.f_locals.get("x")
    is_numpys = caller.f_globals.get("__package__") == "numpy.polynomial"
    if is_numpys and caller.f_locals.get("tensor") and isinstance(x, Tensor) and x.ndim:
        raise TypeError(
            f"{caller.f_code.co_name} cannot evaluate several polynomials at a Tensor of points: "
            "pass c.reshape(c.shape + (1,) * x.ndim) as the coefficients, and tensor=False"
        )


def has_rule(ufunc: np.ufunc) -> bool:
    return ufunc in UFUNCS or ufunc in FUNCTIONS


def _call_ufunc(ufunc: np.ufunc, method: str, inputs: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    if not has_rule(ufunc) and getattr(np, ufunc.__name__, None) is not ufunc:
        foreign.load_rules_for(ufunc)
    if method != "__call__":
        # NumPy puts operands that were given by name among the inputs too.
        kwargs = {name: x for name, x in kwargs.items() if name not in ("array", "indices")}
        if method in UFUNC_METHODS:
            return UFUNC_METHODS[method](ufunc, *inputs, **kwargs)
        return run_plain(getattr(ufunc, method), inputs, kwargs, constant=False)
    if (adapter := labels.adapter_among(inputs)) is not None:
        return adapter.combine(functools.partial(ufunc, **kwargs), ufunc.__name__, inputs)
    return _with_keywords(ufunc, [as_operand(x) for x in inputs], **kwargs)


def _with_keywords(
    ufunc: np.ufunc,
    operands: list[Array],
    out: Any = None,
    where: Any = True,
    dtype: Any = None,
    casting: Any = "same_kind",
    signature: Any = None,
    order: Any = "K",
    subok: bool = True,  # there are no subclasses to keep
    **core: Any,
) -> Any:
    if order != "K":
        np.empty(0).copy(order)  # NumPy's own error
    loop: Sequence[np.dtype[Any]] = ()
    chosen = dtype is not None or signature is not None or casting != "same_kind"
    if chosen or all(map(is_weak, operands)):  # Python's own arithmetic is not NumPy's
        loop = _loop(ufunc, operands, dtype, signature, casting)
    if where is not True:
        # What is left out must neither warn nor raise, so it is computed from a harmless number.
        where, harmless = as_mask(where), 0 if ufunc is np.arctanh else 1
        operands = [
            x if is_weak(x) else where_op(where, x, x.dtype.type(harmless)) for x in operands
        ]
    if loop:
        operands = [_converted(x, to) for x, to in zip(operands, loop, strict=False)]
    if ufunc in FUNCTIONS:
        result = FUNCTIONS[ufunc](*operands, **core)
    elif ufunc in UFUNCS and not core:
        result = UFUNCS[ufunc](*operands)
    else:
        result = run_plain(ufunc, operands, core, ufunc in CONSTANT)
    if ufunc.nout == 1:
        return _finished(result, out and out[0], casting, where, order)
    pairs = zip(result, out or (None,) * ufunc.nout, strict=True)
    return tuple(_finished(y, o, casting, where, order) for y, o in pairs)


def _finished(result: Array, out: Any, casting: Any, where: Any, order: Any) -> Array:
    if out is not None:
        return deliver(result, out, casting, where)
    if where is not True:  # NumPy leaves the other elements uninitialised
        result = where_op(where, result, result.dtype.type(0))
    return result.copy(order) if order in ("C", "F", "c", "f") else result


def _loop(
    ufunc: np.ufunc, operands: list[Array], dtype: Any, signature: Any, casting: Any
) -> tuple[np.dtype[Any], ...]:
    """The dtypes of the loop that NumPy would choose."""
    if dtype is not None:
        if signature is not None:
            raise TypeError("cannot specify both 'signature' and 'dtype'")
        signature = (None,) * ufunc.nin + (np.dtype(dtype),) * ufunc.nout
    given = [np.dtype(bool) if type(x) is bool else promotes_as(x) for x in operands]
    kinds = [x if isinstance(x, np.dtype) else type(x) for x in given]
    options = {} if signature is None else {"signature": signature}
    loop = ufunc.resolve_dtypes((*kinds, *[None] * ufunc.nout), casting=casting, **options)
    if any(to.kind not in "biufc" for to in loop):
        raise TypeError(f"a Tensor holds numbers, so {name_of(ufunc)} cannot use the loop {loop}")
    return loop


def promotes_as(x: Any) -> Any:
    """An operand's dtype, or a Python number if it is one or stands for one."""
    if isinstance(x, Tensor) and x.is_weak:
        return x.dtype.type(0).item()
    return x.dtype if isinstance(x, Tensor) or backend.is_array(x) else x


def _converted(x: Array, dtype: np.dtype[Any]) -> Array:
    if not hasattr(x, "dtype"):
        return dtype.type(x)
    return x if x.dtype == dtype and not is_weak(x) else astype(x, dtype)
