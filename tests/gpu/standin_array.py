"""A strict stand-in for `cupy.ndarray`. It keeps its elements in a NumPy array that nobody sees.

Where CuPy differs from NumPy it follows CuPy, and where CuPy leaves a result undefined it gives
one that is not NumPy's. What CuPy only warns of, such as an operand on another device, it refuses.
"""

import collections
import functools
import inspect
import operator
import re
import threading
import types

import cupy as real
import cupyx as real_cupyx  # noqa: F401
import numpy as np

COUNTS = collections.Counter()  # "uploads", "waits" (every download is one) and "launches"
DEVICES = 2
OutOfMemoryError = real.cuda.memory.OutOfMemoryError
_INTERFACE = "__cuda_array_interface__"  # CuPy looks for it from compiled code, with no frame
_SCALARS = (bool, int, float, complex, np.bool_, np.number)


class _State(threading.local):
    device = 0
    allocations_left = float("inf")


STATE = _State()


class Device:
    def __init__(self, device=None):
        self.id = STATE.device if device is None else int(getattr(device, "id", device))
        self._before = []

    def use(self):
        if not 0 <= self.id < DEVICES:
            raise RuntimeError("cudaErrorInvalidDevice: invalid device ordinal")
        STATE.device = self.id
        return self

    def __enter__(self):
        before = STATE.device
        self.use()
        self._before.append(before)
        return self

    def __exit__(self, *error):
        STATE.device = self._before.pop()

    def __eq__(self, other):
        return isinstance(other, Device) and other.id == self.id

    def synchronize(self):
        COUNTS["waits"] += 1


class Stream:
    """Kernels run at once here, so a stream is always done."""

    done = True

    def __init__(self, null=False, non_blocking=False):
        self.is_non_blocking = non_blocking

    def synchronize(self):
        COUNTS["waits"] += 1


class MemoryPointer:
    def __init__(self, ptr, keeps, device_id):
        self.ptr, self._keeps, self.device_id = ptr, keeps, device_id

    def __add__(self, offset):
        return MemoryPointer(self.ptr + offset, self._keeps, self.device_id)


def wrap(a, base=None):
    """The NumPy result `a` as a view of `base`, or else as new memory on the current device."""
    a = np.asarray(a)
    if a.dtype.char not in "?bhilqBHILQefdFD":
        raise ValueError(f"Unsupported dtype {a.dtype}")
    if base is None:
        STATE.allocations_left -= 1
        if STATE.allocations_left < 0:
            raise OutOfMemoryError(a.nbytes, 0, 0)
        a = a if a.flags.writeable else a.copy()
    elif not a.flags.writeable:
        a = _at(a.ctypes.data, a.shape, a.dtype, a.strides, a)
    x = object.__new__(ndarray)
    x._a, x._device = a, STATE.device if base is None else base._device
    x.base = base if base is None or base.base is None else base.base
    return x


def _at(address, shape, dtype, strides, keeps):
    layout = {"shape": shape, "typestr": dtype.str, "strides": strides, "version": 3}
    interface = {**layout, "data": (address, False)}
    return np.asarray(types.SimpleNamespace(__array_interface__=interface, keeps=keeps))


def garbage(shape, dtype, order="C"):
    a = np.empty(shape, dtype, order)
    a.ravel("K").view(np.uint8)[:] = 0xFF if a.dtype.kind != "b" else 1  # NaN, or -1
    return a


def operand(x):
    """What a kernel may take: an array on the current device, or a scalar."""
    if isinstance(x, ndarray):
        if x._device != STATE.device:
            raise ValueError(
                f"The device where the array resides ({x._device}) is different from the current "
                f"device ({STATE.device})."
            )
        return x._a
    if not isinstance(x, _SCALARS):
        raise TypeError(f"Unsupported type {type(x)}")
    return x


def upload(x, dtype=None, **options):
    a = np.array(x, dtype, **options)
    COUNTS["uploads"] += 1
    return wrap(a)


def _unwrapped(x):
    if isinstance(x, list | tuple):
        return type(x)(map(_unwrapped, x))
    return operand(x) if isinstance(x, ndarray) or hasattr(x, "__array_ufunc__") else x


def _viewed(x):
    if isinstance(x, list | tuple):
        return type(x)(map(_viewed, x))
    return x._a if isinstance(x, ndarray) else _unwrapped(x)


def _wrapped(y, sources):
    if isinstance(y, list | tuple):
        items = [_wrapped(item, sources) for item in y]
        return type(y)(*items) if hasattr(y, "_fields") else type(y)(items)
    if not isinstance(y, np.ndarray | np.generic):
        return y
    for x in sources:
        if y is x._a:
            return x
        if isinstance(y, np.ndarray) and y.base is not None and np.may_share_memory(y, x._a):
            return wrap(y, x)
    return wrap(y)


def run(fn, args, kwargs, kernel=True):
    """NumPy's `fn` on the elements. Unless it runs a `kernel`, the current device is no matter."""
    sources = [x for x in (*args, *kwargs.values()) if isinstance(x, ndarray)]
    take = _unwrapped if kernel else _viewed
    with np.errstate(all="ignore"):
        return _wrapped(fn(*take(args), **{k: take(v) for k, v in kwargs.items()}), sources)


@functools.cache
def signature_of(function):
    """The real function's signature. A compiled one has it at the top of its docstring."""
    if inspect.isfunction(function):
        return inspect.signature(function)
    found = re.match(r"[\w.]+\((.*)\)", (function.__doc__ or "").split("\n")[0])
    if found is None:
        return inspect.signature(lambda *args, **kwargs: None)
    names = [re.search(r"(\**\w*)(=|$)", part.split(":")[0]) for part in found[1].split(", ")]
    return inspect.signature(
        eval("lambda " + ", ".join(n[1] + "=None" * bool(n[2]) for n in names) + ": None")
    )


def _index(item, n):
    return item % n if n and item.dtype.kind != "b" else item


def _key(x, key):
    """The key for NumPy, and whether it has arrays. Their indices wrap around."""
    items = list(key) if isinstance(key, tuple) else [key]
    for k, item in enumerate(items):
        if isinstance(item, list | tuple | np.ndarray):
            item = upload(item, None if np.size(item) or hasattr(item, "dtype") else int)
        if isinstance(item, ndarray):
            items[k] = operand(item)
            COUNTS["waits"] += item.dtype == bool  # to learn the size
        elif isinstance(item, bool | np.bool_):
            COUNTS["waits"] += 1
        elif not (item is None or item is ... or isinstance(item, slice | int | np.integer)):
            raise IndexError(f"arrays used as indices must be of integer type, not {type(item)}")
    widths = [
        item.ndim
        if np.result_type(getattr(item, "dtype", int)).kind == "b"
        else item is not None and item is not ...
        for item in [np.asarray(i) if isinstance(i, bool) else i for i in items]
    ]
    axis = 0
    for k, item in enumerate(items):
        if isinstance(item, np.ndarray) and axis < x.ndim:
            items[k] = np.asarray(_index(item, x.shape[axis]))
        axis += x.ndim - sum(widths) if item is ... else widths[k]
    advanced = any(isinstance(item, np.ndarray | bool | np.bool_) for item in items)
    return (*items, *[...] * (not any(item is ... for item in items))), advanced


_ATOMIC = {"add": "iILQefd", "maximum": "iILQfd", "minimum": "iILQfd", "subtract": "iI"}


def scatter(x, key, value, name=None):
    a, (key, advanced) = operand(x), _key(x, key)
    if not advanced:
        if name is not None:
            getattr(np, name)(a[key], operand(value), out=a[key])
        elif isinstance(value, np.ndarray) and value.shape == ():
            a[key] = value
        else:
            a[key] = operand(value)
        return
    value = operand(value if isinstance(value, ndarray) else upload(value, a.dtype))
    places = np.arange(a.size).reshape(a.shape)[key]
    value = np.broadcast_to(value.astype(a.dtype), places.shape)
    if name is None:  # backwards, so that the first of several writes stays, and not the last
        a.flat[places.ravel()[::-1]] = value.ravel()[::-1]
    elif a.dtype.char not in _ATOMIC[name]:
        raise TypeError(f"cupy.{name}.at does not support {a.dtype}")
    else:
        with np.errstate(all="ignore"):  # an atomic comparison passes over a NaN
            getattr(np, {"maximum": "fmax", "minimum": "fmin"}.get(name, name)).at(a, key, value)


class ndarray:
    __slots__ = ("__weakref__", "_a", "_device", "base")
    __array_priority__ = 100
    __hash__ = None

    def __init__(self, shape, dtype=float, memptr=None, strides=None, order="C"):
        shape = tuple(shape) if np.iterable(shape) else (shape,)
        self.base = None
        if memptr is None:
            self._a, self._device = wrap(garbage(shape, dtype, order))._a, STATE.device
        else:
            strides = strides and tuple(strides)
            self._a = _at(memptr.ptr, shape, np.dtype(dtype), strides or None, memptr)
            self._device = memptr.device_id

    shape, dtype, ndim, size, itemsize, nbytes, strides = (
        property(operator.attrgetter(f"_a.{name}"))
        for name in "shape dtype ndim size itemsize nbytes strides".split()
    )
    device = property(lambda self: Device(self._device))
    data = property(lambda self: MemoryPointer(self._a.ctypes.data, self._a, self._device))
    T = property(lambda self: wrap(self._a.T, self))

    @property
    def flags(self):
        c, f = self._a.flags.c_contiguous, self._a.flags.f_contiguous
        return types.SimpleNamespace(
            c_contiguous=c, f_contiguous=f, fnc=f and not c, forc=f or c, owndata=self.base is None
        )

    @property
    def real(self):
        return wrap(self._a.real, self) if self.dtype.kind == "c" else self

    @real.setter
    def real(self, value):
        self.real[...] = value

    @property
    def imag(self):
        if self.dtype.kind == "c":
            return wrap(self._a.imag, self)
        return wrap(np.zeros_like(operand(self)))

    @imag.setter
    def imag(self, value):
        wrap(self._a.imag, self)[...] = value

    @property
    def __cuda_array_interface__(self):
        return {**self._a.__array_interface__, "stream": 1}

    def get(self, stream=None, order="C", out=None, blocking=True):
        COUNTS["waits"] += 1
        return self._a.copy(order)

    def set(self, arr, stream=None):
        assert type(arr) is np.ndarray and (arr.shape, arr.dtype) == (self.shape, self.dtype)
        COUNTS["uploads"] += 1
        operand(self)[...] = arr

    def copy(self, order="C"):
        return wrap(self._a.copy(order))  # on the current device, wherever this array is

    def astype(self, dtype, order="K", casting=None, subok=None, copy=True):
        if casting is not None or subok is not None:
            raise TypeError("casting and subok are not supported yet")
        return run(np.ndarray.astype, (self, dtype, order), {"copy": copy})

    def dot(self, b, out=None):
        if out is not None and not out.flags.c_contiguous:
            raise ValueError("Output array must be C-contiguous")
        return run(np.ndarray.dot, (self, b, out), {})

    def __getitem__(self, key):
        key, advanced = _key(self, key)
        return (
            wrap(np.array(operand(self)[key], order="C")) if advanced else wrap(self._a[key], self)
        )

    def __setitem__(self, key, value):
        scatter(self, key, value)

    def __len__(self):
        return len(self._a)

    def __iter__(self):
        return (self[k] for k in range(len(self)))

    def __array__(self, *args, **kwargs):
        raise TypeError("Implicit conversion to a NumPy array is not allowed. Please use `.get()`")

    def __copy__(self):
        return self.copy()

    def __deepcopy__(self, memo):
        with self.device:
            return self.copy()

    def __reduce__(self):
        return upload, (self.get(),)

    def __array_ufunc__(self, ufunc, method, *inputs, **kwargs):
        import cupy
        import cupyx.scipy.special

        name = ufunc.__name__
        found = getattr(cupy, name, None) or getattr(cupyx.scipy.special, name, None)
        known = (*_SCALARS, ndarray, np.ndarray)
        if found is None or not all(
            isinstance(x, known) or hasattr(x, _INTERFACE)
            for x in (*inputs, *kwargs.get("out", ()))
        ):
            return NotImplemented
        if "out" in kwargs:
            (kwargs["out"],) = kwargs["out"]
        if name.startswith(("greater", "less", "equal", "not_equal")):
            inputs = [x.item() if type(x) is np.ndarray and not x.ndim else x for x in inputs]
        return (found if method == "__call__" else getattr(found, method))(*inputs, **kwargs)

    def __array_function__(self, function, kinds, args, kwargs):
        import cupy

        try:
            path = [*function.__module__.split(".")[1:], function.__name__]
            found = functools.reduce(getattr, path, cupy)
        except AttributeError:
            return NotImplemented
        if found is function or not all(issubclass(k, ndarray | np.ndarray) for k in kinds):
            return NotImplemented
        return found(*args, **kwargs)


def _method(name, kernel):
    def method(self, *args, **kwargs):
        signature_of(getattr(real.ndarray, name)).bind(self, *args, **kwargs)
        COUNTS["waits"] += name == "nonzero"
        return run(getattr(np.ndarray, name), (self, *args), kwargs, kernel)

    method.__name__ = name
    return method


def _operator(ufunc, order=1, in_place=False):
    def apply(self, other):
        if getattr(other, "__array_ufunc__", ...) is None:
            return NotImplemented
        if in_place:
            return ufunc(self, other, out=self)
        return ufunc(*(self, other)[::order])

    return apply


def _unary(self, ufunc):
    return ufunc(self)


def _download(name):
    def method(self, *args):
        return getattr(self.get(), name)(*args)

    method.__name__ = name
    return method


for _name in "reshape transpose swapaxes squeeze view diagonal ravel".split():
    setattr(ndarray, _name, _method(_name, kernel=False))
for _name in """all any argmax argmin argsort clip conj conjugate cumprod cumsum fill flatten
    max mean min nonzero prod repeat round sort std sum trace var""".split():
    setattr(ndarray, _name, _method(_name, kernel=True))
for _name in "item tolist tobytes".split():
    setattr(ndarray, _name, _download(_name))
for _name in "bool int float complex repr str format".split():  # but there is no `__index__`
    setattr(ndarray, f"__{_name}__", _download(f"__{_name}__"))
for _pair in """add:add sub:subtract mul:multiply truediv:divide floordiv:floor_divide pow:power
    mod:remainder matmul:matmul and:bitwise_and or:bitwise_or xor:bitwise_xor lshift:left_shift
    rshift:right_shift""".split():
    _name, _ufunc = _pair.split(":")
    setattr(ndarray, f"__{_name}__", _operator(getattr(np, _ufunc)))
    setattr(ndarray, f"__r{_name}__", _operator(getattr(np, _ufunc), order=-1))
    setattr(ndarray, f"__i{_name}__", _operator(getattr(np, _ufunc), in_place=True))
for _pair in "lt:less le:less_equal gt:greater ge:greater_equal eq:equal ne:not_equal".split():
    _name, _ufunc = _pair.split(":")
    setattr(ndarray, f"__{_name}__", _operator(getattr(np, _ufunc)))
for _pair in "neg:negative pos:positive abs:absolute invert:invert".split():
    _name, _ufunc = _pair.split(":")
    setattr(ndarray, f"__{_name}__", functools.partialmethod(_unary, getattr(np, _ufunc)))
