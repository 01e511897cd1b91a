"""A stand-in for the `cupy` module, with only the names, keywords and loops of the installed one.

The real CuPy imports without a GPU, and NumPy computes the values.
"""

import functools
import importlib
import inspect
import sys
import types

import cupy as real
import cupyx.scipy.special as real_special
import numpy as np
import scipy.linalg
import scipy.sparse
import scipy.special

from tests.gpu import emulation, standin_values
from tests.gpu import standin_array as core
from tests.gpu.standin_array import COUNTS, ndarray, operand, run, upload, wrap

# Read from CuPy's source. A function that is not listed takes a device array first, and no number
# or list in place of a further array.
_WAITS = """
    argpartition argwhere average bincount compress delete expm extract flatnonzero histogram
    histogram2d histogramdd intersect1d lstsq nanmax nanmin nonzero percentile pinv place quantile
    ravel_multi_index real_if_close roots setdiff1d trim_zeros union1d unique unravel_index
""".split()
_TAKES_NUMBERS = """
    allclose clip copyto fill_diagonal full_like isclose lstsq matrix_rank nan_to_num norm pad
    percentile pinv polygamma quantile where zeta
""".split()
_NO_KERNEL = """broadcast_to can_cast diagonal expand_dims flip iscomplexobj may_share_memory
    moveaxis ndim reshape result_type shape size squeeze swapaxes transpose""".split()
_CREATORS = "arange eye identity linspace ones tri zeros".split()


class ufunc:
    def __init__(self, theirs, ours):
        self._theirs, self._ours, self.name = theirs, ours, theirs.name
        self.__name__ = theirs.__name__

    def __call__(self, *args, **kwargs):
        for x in args:
            if hasattr(x, "__cupy_override_elementwise_kernel__"):
                return x.__cupy_override_elementwise_kernel__(self, *args, **kwargs)
        if not kwargs.keys() <= {"out", "dtype", "casting"}:
            raise TypeError(f"Wrong arguments {kwargs}")
        inputs = [operand(x) for x in args][: self._theirs.nin]
        if any(map(np.iscomplexobj, inputs)) and not any("D" in t for t in self._theirs.types):
            raise TypeError(f"Wrong type of arguments for {self.name}")
        if self._ours in standin_values.UFUNCS:
            return run(standin_values.UFUNCS[self._ours], args, kwargs)
        if len(args) == len(inputs) and isinstance(self._ours, np.ufunc):
            kwargs.setdefault("order", "C")
        return run(self._ours, args, kwargs)

    def at(self, a, indices, b=None):
        if self._theirs._scatter_op is None:
            raise NotImplementedError(f"`{self.name}.at` is not supported yet")
        core.scatter(a, indices, b, self._ours.__name__)

    def _only_sums_and_products(self, method, *args, **kwargs):
        if self.name not in ("cupy_add", "cupy_multiply"):
            raise NotImplementedError(f"`{self.name}.{method}` is not supported yet")
        return run(getattr(self._ours, method), args, kwargs)

    reduce = functools.partialmethod(_only_sums_and_products, "reduce")
    accumulate = functools.partialmethod(_only_sums_and_products, "accumulate")


def _function(name, theirs, ours):
    def function(*args, **kwargs):
        for x in args[1:] if name == "where" else ():  # which is a ufunc inside
            if hasattr(x, "__cupy_override_elementwise_kernel__"):
                kernel = types.SimpleNamespace(name=real._sorting.search._where_ufunc.name)
                return x.__cupy_override_elementwise_kernel__(kernel, *args)
        if not isinstance(theirs, type(real.matmul)):
            core.signature_of(theirs).bind(*args, **kwargs)
        if name not in (*_CREATORS, "einsum", "polygamma", "result_type", "can_cast"):
            firsts = args[0] if isinstance(args[0], list | tuple) else args[:1]
            if not all(
                isinstance(x, ndarray) or (name == "where" and np.isscalar(x)) for x in firsts
            ):
                raise TypeError(f"cupy.{name} takes a cupy.ndarray, not {type(args[0])}")
            if name == "where" and type(args[0]) is bool:
                raise AttributeError("'bool' object has no attribute 'astype'")
            if name not in _TAKES_NUMBERS and any(isinstance(x, float | np.inexact) for x in args):
                raise TypeError(f"cupy.{name} takes no number in place of an array")
        COUNTS["waits"] += name == "choose" and kwargs.get("mode", "raise") == "raise"
        COUNTS["waits"] += name in _WAITS or (name == "where" and len(args) == 1)
        found = run(ours, args, kwargs, kernel=name not in _NO_KERNEL)
        return wrap(found) if type(found) in (bool, int) and name not in _NO_KERNEL else found

    # `jit` does not read a function whose globals are CuPy's, and must not read this one.
    as_cupys = {**globals(), "__name__": "cupy"}
    return types.FunctionType(function.__code__, as_cupys, name, closure=function.__closure__)


def array(obj, dtype=None, copy=True, order="K", subok=False, ndmin=0, *, blocking=False):
    if not isinstance(obj, ndarray) and hasattr(obj, "__cuda_array_interface__"):
        found = obj.__cuda_array_interface__
        memory = core.MemoryPointer(found["data"][0], obj, core.STATE.device)
        obj = ndarray(found["shape"], found["typestr"], memory, found["strides"])
    if not isinstance(obj, ndarray):
        return upload(obj, dtype, order=order, ndmin=ndmin)
    a = np.array(obj._a, dtype, copy=copy or obj.device != core.Device() or None, order=order)
    return obj if a is obj._a else wrap(a)


def asarray(a, dtype=None, order=None):
    return array(a, dtype, False, order or "K")


def get_array_module(*args):
    return sys.modules["cupy"] if any(isinstance(x, ndarray) for x in args) else np


def full(shape, fill_value, dtype=None, order="C"):
    if not (isinstance(fill_value, np.ndarray) and fill_value.size == 1):
        fill_value = operand(fill_value)
    return wrap(np.full(shape, fill_value, dtype, order))


def empty(shape, dtype=float, order="C"):
    return ndarray(shape, dtype, order=order)


def as_strided(x, shape=None, strides=None):
    return ndarray(x.shape if shape is None else shape, x.dtype, x.data, strides or x.strides)


class _Compressed:
    """A sparse matrix, with no more than a product needs."""

    ndim = 2

    def __init__(self, arg1, shape):
        (self.data, self.indices, self.indptr), self.shape = arg1, shape

    def __matmul__(self, x):
        parts = self.data, self.indices, self.indptr
        assert all(part.flags.c_contiguous for part in parts), "cuSPARSE gets only their addresses"
        COUNTS["waits"] += 1  # to learn whether any entry is repeated
        kind = getattr(scipy.sparse, f"{self.format}_matrix")
        return wrap(kind(tuple(map(operand, parts)), shape=self.shape) @ operand(x))


def _module(name, theirs=None, ours=None, **own):
    """A module with each name that `theirs` has: one of our `own`, or made from that of `ours`."""
    module = types.ModuleType(name)
    module.__path__ = []
    for each in dir(ours) if ours else ():
        found, value = getattr(theirs, each, None), getattr(ours, each)
        if each.startswith("_") or found is None or inspect.ismodule(found):
            continue
        if isinstance(found, real.ufunc):
            value = ufunc(found, value)
        elif found is not value and callable(found) and not isinstance(found, type):
            value = _function(each, found, standin_values.FUNCTIONS.get(each, value))
        setattr(module, each, value)
    for each, value in own.items():
        assert hasattr(theirs, each), f"{name} has no {each}"
        setattr(module, each, value)
    sys.modules[name] = module
    return module


def install():
    """Put the stand-in where `import cupy` finds it."""
    cupyx = importlib.import_module("cupyx")
    real.cuda.cublas = None  # only its names are read, and loading cuBLAS would take 400 MB
    linalg = importlib.import_module("cupyx.scipy.linalg")
    sparse = importlib.import_module("cupyx.scipy.sparse")
    for name in [name for name in sys.modules if name.split(".")[0] in ("cupy", "cupyx")]:
        del sys.modules[name]
    special = _module("cupyx.scipy.special", real_special, scipy.special)
    linalg = _module("cupyx.scipy.linalg", linalg, scipy.linalg)
    sparse = _module(
        "cupyx.scipy.sparse",
        sparse,
        issparse=lambda x: isinstance(x, _Compressed),
        csr_matrix=type("csr_matrix", (_Compressed,), {"format": "csr"}),
        csc_matrix=type("csc_matrix", (_Compressed,), {"format": "csc"}),
    )
    inner = _module("cupyx.scipy", cupyx.scipy, special=special, linalg=linalg, sparse=sparse)
    _module("cupyx", cupyx, scipy=inner)
    tricks = _module("cupy.lib.stride_tricks", real.lib.stride_tricks, as_strided=as_strided)
    cuda = _module(
        "cupy.cuda",
        real.cuda,
        Device=core.Device,
        Stream=core.Stream,
        get_current_stream=core.Stream,
        runtime=_module(
            "cupy.cuda.runtime",
            real.cuda.runtime,
            getDeviceCount=lambda: core.DEVICES,
            getDevice=lambda: core.STATE.device,
            setDevice=lambda number: core.Device(number).use(),
        ),
        memory=_module(
            "cupy.cuda.memory", real.cuda.memory, OutOfMemoryError=core.OutOfMemoryError
        ),
    )
    return _module(
        "cupy",
        real,
        np,
        __version__=real.__version__,
        ndarray=ndarray,
        ufunc=ufunc,
        array=array,
        asarray=asarray,
        asnumpy=lambda a: a.get() if isinstance(a, ndarray) else np.asarray(a),
        full=full,
        get_array_module=get_array_module,
        empty=empty,
        empty_like=lambda a, dtype=None: empty(a.shape, dtype or a.dtype),
        RawKernel=emulation.RawKernel,
        RawModule=emulation.RawModule,
        cuda=cuda,
        lib=_module("cupy.lib", real.lib, stride_tricks=tricks),
        linalg=_module("cupy.linalg", real.linalg, np.linalg),
        fft=_module("cupy.fft", real.fft, np.fft),
    )
