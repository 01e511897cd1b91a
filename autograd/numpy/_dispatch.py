"""NumPy's two protocols, and the tables that say what each of its functions means for a Tensor."""

import importlib
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from autograd.core import trees
from autograd.core.callback import Callback, Packed, call, call_constant
from autograd.core.operands import as_array, as_operand
from autograd.core.tensor import WEAK, Array, Tensor
from autograd.engine import views
from autograd.kernels import backend
from autograd.ops.families import UFUNCS
from autograd.ops.selection import where as where_op
from autograd.ops.shape import astype

F = TypeVar("F", bound=Callable[..., Any])

FUNCTIONS: dict[Any, Callable[..., Any]] = {}  # array functions, and ufuncs that are not one op
UFUNC_METHODS: dict[str, Callable[..., Any]] = {}  # `reduce` and the rest; the ufunc comes first
CONSTANT: set[Any] = set()  # functions whose results have no derivative


def implements(*functions: Any) -> Callable[[F], F]:
    """Declare what NumPy's `functions` do when they are given a Tensor."""

    def register(implementation: F) -> F:
        for function in functions:
            assert function not in FUNCTIONS, function
            FUNCTIONS[function] = implementation
        return implementation

    return register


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
    if where is not True:
        result = where_op(_mask(where), result, out)
    views.assign(out, result)
    return out


def _mask(where: Any) -> Array:
    mask = as_array(where)
    if mask.dtype != bool:
        raise TypeError(f"where= must be boolean, not {mask.dtype}")
    return mask


def array_function(self: Tensor, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
    implementation = FUNCTIONS.get(function)
    if implementation is None:
        return run_plain(function, args, kwargs, function in CONSTANT)
    return implementation(*args, **kwargs)


def array_ufunc(self: Tensor, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
    op = UFUNCS.get(ufunc)
    if op is None or kwargs or method != "__call__":
        return _call_ufunc(ufunc, method, inputs, kwargs)
    if len(inputs) == 1:
        out = self._trace.unary(op, self)
    else:
        out = self._trace.binary(op, *inputs) if len(inputs) == 2 else op.on_operands(*inputs)
    if self._alias is WEAK and isinstance(out, Tensor):
        out._alias = None  # an operator gives a Python number, but a ufunc gives NumPy's
    return out


def _call_ufunc(ufunc: np.ufunc, method: str, inputs: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    if ufunc not in UFUNCS and ufunc not in FUNCTIONS and getattr(np, ufunc.__name__, None) is None:
        importlib.import_module("autograd.numpy._foreign").load_rules_for(ufunc)
    if method != "__call__":
        if method in UFUNC_METHODS:
            return UFUNC_METHODS[method](ufunc, *inputs, **kwargs)
        return run_plain(getattr(ufunc, method), inputs, kwargs, constant=False)
    if ufunc not in UFUNCS and ufunc not in FUNCTIONS:
        return run_plain(ufunc, inputs, kwargs, ufunc in CONSTANT)
    return _with_keywords(ufunc, [as_operand(x) for x in inputs], **kwargs)


def _with_keywords(
    ufunc: np.ufunc,
    operands: list[Array],
    out: Any = None,
    where: Any = True,
    dtype: Any = None,
    casting: Any = "same_kind",
    signature: Any = None,
    order: str = "K",
    subok: bool = True,  # there are no subclasses to keep
    **core: Any,
) -> Any:
    if dtype is not None or signature is not None or casting != "same_kind":
        operands = _converted(ufunc, operands, dtype, signature, casting)
    if core and ufunc not in FUNCTIONS:
        raise TypeError(f"np.{ufunc.__name__} on a Tensor does not take {', '.join(core)}")
    result = (FUNCTIONS.get(ufunc) or UFUNCS[ufunc])(*operands, **core)
    if isinstance(result, Tensor) and result._alias is WEAK:
        result._alias = None
    if where is not True:
        # NumPy leaves the other elements uninitialised. Here they are zero.
        out = out or (None,) * ufunc.nout
        results = result if isinstance(result, tuple) else (result,)
        done = [
            where_op(_mask(where), y, y.dtype.type(0))
            if o is None
            else deliver(y, o, casting, where)
            for y, o in zip(results, out, strict=True)
        ]
        return tuple(done) if isinstance(result, tuple) else done[0]
    if out is None and order in ("C", "F") and ufunc.nout == 1:
        return result.copy(order)
    return deliver(result, out, casting)


def _converted(
    ufunc: np.ufunc, operands: list[Array], dtype: Any, signature: Any, casting: Any
) -> list[Array]:
    """The operands in the dtypes of the loop that NumPy would choose."""
    given = [type(x) if type(x) in (int, float, complex) else as_array(x).dtype for x in operands]
    if dtype is not None:
        signature = (None,) * ufunc.nin + (np.dtype(dtype),) * ufunc.nout
    options = {} if signature is None else {"signature": signature}
    loop = ufunc.resolve_dtypes((*given, *[None] * ufunc.nout), casting=casting, **options)
    arrays = map(as_array, operands)
    return [x if x.dtype == to else astype(x, to) for x, to in zip(arrays, loop, strict=False)]
