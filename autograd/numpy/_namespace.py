"""Builds `autograd.numpy` and its submodules from NumPy's own names.

A call without a Tensor goes straight to NumPy. One with a Tensor anywhere in its arguments goes to
the overloads, even where NumPy would not have looked, such as inside a list.

Stored pickles name this module and its classes, so those names must not change.
"""

import functools
import importlib
from collections.abc import Callable, Iterable, Sequence
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np

from autograd.core.operands import as_array, as_operand
from autograd.core.tensor import ACTIVE, Tensor, enclosing, holds_tensor
from autograd.core.types import Array
from autograd.engine.mutation import views
from autograd.overloads import registered as registered  # Importing it registers the overloads.
from autograd.overloads.array import creation, grids
from autograd.overloads.array.axes import atleast_1d, broadcast_arrays
from autograd.overloads.array.gathering import gather, known
from autograd.overloads.array.shapes import concatenate, converted, flat, stack
from autograd.overloads.interop.cupy import PackedCall, retry_on_tensors
from autograd.overloads.protocols import array_function

Function: TypeAlias = Callable[..., Any]  # It has the signature of one of NumPy's functions.

# Checking for these common types first avoids a call of `holds_tensor`.
_PLAIN = frozenset({np.ndarray, np.float64, np.int64, float, int, bool, str, type, type(None)})
# These create arrays that are usually filled in afterwards.
_BUFFERS = (np.zeros, np.ones, np.empty, np.full, np.eye, np.identity)
_BUFFERS_LIKE = (np.zeros_like, np.ones_like, np.empty_like, np.full_like)


def _routed(function: Function, overload: PackedCall) -> Function:
    """Route a call to `overload` if an argument holds a Tensor, or else to NumPy's `function`."""

    def call(*args: object, **kwargs: object) -> object:
        for x in args:
            if type(x) not in _PLAIN and (type(x) is Tensor or holds_tensor(x)):
                return overload(args, kwargs)
        try:
            if not kwargs:
                return function(*args)
            for x in kwargs.values():
                if type(x) not in _PLAIN and holds_tensor(x):
                    break
            else:
                return function(*args, **kwargs)
        except TypeError as error:
            return retry_on_tensors(overload, args, kwargs, error)
        return overload(args, kwargs)

    return call


def _dispatched(function: Function) -> Function:
    """The counterpart of a function that NumPy dispatches through `__array_function__`."""
    return _routed(function, functools.partial(array_function, function))


def _creator(function: Function) -> Function:
    """The counterpart of a function such as `np.array`, which NumPy dispatches only by `like=`."""

    def overload(args: Sequence[object], kwargs: dict[str, object]) -> Array:
        like = kwargs.pop("like", None)
        if isinstance(like, Tensor):
            return creation.created_like(like, function, args, kwargs)
        return creation.create(function, args, kwargs)

    if function is np.fromiter:  # An iterator cannot be searched for Tensors beforehand.
        return lambda *args, **kwargs: overload(args, kwargs)
    return _routed(function, overload)


def _buffer(create: Function) -> Function:
    """`create`, but inside a transform it gives a Tensor, which accepts tracked writes."""

    def call(*args: object, **kwargs: object) -> Array:
        out = create(*args, **kwargs)
        trace = ACTIVE.get()
        if trace is None or isinstance(out, Tensor | np.ma.MaskedArray | np.matrix):
            return out
        # Integers are never tracked, so they need to be Tensors only under vmap and jit.
        if any(out.dtype.kind in "fc" or not t.differentiates for t in enclosing(trace)):
            return creation.writable(out)
        return out

    return call


def _apply_along_axis(*args: Any, **kwargs: Any) -> Array:
    # Inside a transform the function may give Tensors, whatever it is applied to.
    if ACTIVE.get() is None and not holds_tensor([*args, *kwargs.values()]):
        return np.apply_along_axis(*args, **kwargs)
    return grids.apply_along_axis(*args, **kwargs)


def _isscalar(element: object) -> bool:
    return views.is_scalar(element) if isinstance(element, Tensor) else np.isscalar(element)


class _Ufunc:
    """One of NumPy's ufuncs, which also takes lists of Tensors."""

    def __init__(self, ufunc: np.ufunc) -> None:
        self.__wrapped__, self.__doc__ = ufunc, ufunc.__doc__

    def __call__(self, *args: Any, **kwargs: Any) -> object:
        for x in args:
            if type(x) is list or type(x) is tuple:
                return self.__wrapped__(*_stacked(args), **kwargs)
        try:
            return self.__wrapped__(*args, **kwargs) if kwargs else self.__wrapped__(*args)
        except TypeError as error:
            if holds_tensor([args, *kwargs.values()]):
                raise
            return retry_on_tensors(
                lambda xs, named: self.__wrapped__(*xs, **named), args, kwargs, error
            )

    def __getattr__(self, name: str) -> object:
        found = getattr(self.__wrapped__, name)
        if name in ("reduce", "accumulate", "reduceat", "outer"):
            return lambda *args, **kwargs: found(*_stacked(args), **kwargs)
        if name == "at":  # A tuple of indices has one for each axis, and must not be stacked.
            return lambda a, indices, *values: found(a, indices, *_stacked(values))
        return found

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """This makes `isinstance(x, np.ufunc)` true."""
        return np.ufunc

    def __eq__(self, other: object) -> bool:
        return getattr(other, "__wrapped__", other) is self.__wrapped__

    def __hash__(self) -> int:
        return hash(self.__wrapped__)

    def __repr__(self) -> str:
        return repr(self.__wrapped__)

    def __reduce_ex__(self, protocol: object) -> tuple[object, ...]:
        return _Ufunc, (self.__wrapped__,)


def _stacked(args: Iterable[object]) -> list[Any]:
    """`args`, with each list that holds Tensors stacked into one Tensor."""
    return [as_operand(x) if holds_tensor(x) else x for x in args]


class _Concatenator:
    """`np.r_` or `np.c_`, which also takes Tensors as its parts and as the bounds of slices."""

    def __init__(self, plain: Any) -> None:
        self._plain, self.__doc__ = plain, plain.__doc__

    def __getitem__(self, key: object) -> Array:
        items = key if isinstance(key, tuple) else (key,)
        bounds = [(x.start, x.stop, x.step) for x in items if isinstance(x, slice)]
        if not holds_tensor([items, bounds]):
            return self._plain[key]
        directive = items[:1] if isinstance(items[0], str) else ()
        if directive in (("r",), ("c",)):
            raise TypeError("np.matrix is not supported: reshape the result to a row or a column")
        parts = [
            _spaced(x) if isinstance(x, slice) else as_operand(x) for x in items[len(directive) :]
        ]
        weak = [1j if x.dtype.kind == "c" else 1.0 for x in parts if views.is_number(x)]
        strong = [getattr(x, "dtype", x) for x in parts if not views.is_number(x)]
        dtype = np.result_type(*strong, *weak)
        parts = [converted(as_array(x), dtype) for x in parts]
        if self._plain is np.r_ and not directive:
            return concatenate([atleast_1d(x) for x in parts])
        # NumPy arranges the elements' positions, so that every directive means what it does there.
        starts = np.cumsum([0, *[x.size for x in parts]])
        positions = [np.arange(x.size).reshape(x.shape) + starts[k] for k, x in enumerate(parts)]
        return gather(concatenate([flat(x) for x in parts]), self._plain[*directive, *positions], 0)

    def __len__(self) -> int:
        return 0


def _spaced(part: slice) -> Array:
    """The numbers that a slice stands for. An imaginary step gives their count."""
    start = 0 if part.start is None else part.start
    if isinstance(part.step, complex | np.complexfloating):
        return grids.linspace(start, part.stop, int(abs(complex(part.step))))
    return creation.arange(start, part.stop, part.step)


class vectorize(np.vectorize):
    """`numpy.vectorize`. On Tensors it is a loop of differentiable calls."""

    def __call__(self, *args: object, **kwargs: object) -> object:
        # The arguments are keyed by position or by name, as they are in `self.excluded`.
        given: dict[int | str, Any] = dict(enumerate(args))
        given.update(kwargs.items())
        if not callable(self.pyfunc) or not holds_tensor(list(given.values())):
            return super().__call__(*args, **kwargs)
        if self.signature is not None:
            raise TypeError("vectorize takes no signature with Tensors: use autograd.vmap")
        mapped = [key for key in given if key not in self.excluded]
        arrays = broadcast_arrays(*[given[key] for key in mapped])
        if not arrays:
            return self.pyfunc(*args, **kwargs)
        if not arrays[0].size:
            return super().__call__(*known(args), **kwargs)
        results = []
        for index in np.ndindex(arrays[0].shape):
            given.update((key, x[index]) for key, x in zip(mapped, arrays, strict=True))
            named = {key: given[key] for key in kwargs}
            results.append(self.pyfunc(*[given[k] for k in range(len(args))], **named))
        several = isinstance(results[0], tuple)
        outputs = []
        for k, column in enumerate(zip(*results, strict=True) if several else [results]):
            dtype = as_array(column[0]).dtype if self.otypes is None else self.otypes[k]
            outputs.append(stack(column, dtype=dtype, casting="unsafe").reshape(arrays[0].shape))
        return tuple(outputs) if several else outputs[0]


def _counterpart(found: Any, module: str) -> object:
    """The object that stands for NumPy's `found` in the mirror module named `module`."""
    if isinstance(found, np.ufunc):
        return _Ufunc(found)
    if found is np.r_ or found is np.c_:
        return _Concatenator(found)
    if found is np.vectorize:
        return vectorize
    if isinstance(found, type) or not callable(found):
        return found
    if found in creation.CREATORS:
        overload = _creator(found)
    elif found is np.apply_along_axis or found is np.isscalar:
        overload = _isscalar if found is np.isscalar else _apply_along_axis
    elif isinstance(found, type(np.sum)):
        overload = _dispatched(found)
    else:
        return found
    if found in _BUFFERS or found in _BUFFERS_LIKE:
        overload = _buffer(overload)
    functools.update_wrapper(overload, found, updated=())
    overload.__module__ = module
    return overload


def mirror(source: str, namespace: dict[str, Any]) -> None:
    """Fill the module whose globals are `namespace` with the public names of NumPy's `source`."""
    module: ModuleType = importlib.import_module(source)
    name, names = namespace["__name__"], list(module.__all__)
    made: dict[int, object] = {}  # Two names for one function share one counterpart.
    for each in names:
        found = vars(module).get(each, module)
        if not isinstance(found, ModuleType):
            if id(found) not in made:
                made[id(found)] = _counterpart(found, name)
            namespace[each] = made[id(found)]

    def lookup(attribute: str) -> object:
        """Ask NumPy for other names: it imports submodules lazily, and explains removed names."""
        if attribute.startswith("_") and attribute not in (*names, "__array_api_version__"):
            raise AttributeError(f"module {name!r} has no attribute {attribute!r}")
        if module is np and attribute in ("linalg", "fft"):
            return importlib.import_module(f"{name}.{attribute}")
        return getattr(module, attribute)

    namespace.update(__all__=names, __getattr__=lookup, __dir__=lambda: sorted(names))
