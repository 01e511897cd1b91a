"""Which libraries' functions depend on their arguments alone, and which objects hide state."""

import builtins
import collections
import datetime
import decimal
import enum
import functools
import logging
import re
import threading
import types

import numpy as np

from autograd.core import objects
from autograd.core.frames import Location
from autograd.core.op import Op
from autograd.engine.randomness import GENERATORS
from autograd.source.special import HEAP_TYPE, is_compiled

# The code of these packages is not inspected, and is assumed never to be patched. `autograd` covers
# the engine, the ops, the overloads and the kernels, whose state no result depends on.
_TRUSTED = frozenset(
    """numpy scipy pandas cupy cupyx cupy_backends builtins math cmath operator _operator itertools
    functools _functools collections _collections dataclasses typing abc _abc enum copy contextlib
    warnings _warnings logging numbers string re types heapq _heapq bisect _bisect statistics
    fractions decimal pathlib reprlib autograd _csparsetools einops array_api_compat""".split()
)
# Libraries call these to look at functions, frames and modules, and to take locks.
_INTROSPECTION = frozenset(
    """inspect sys importlib _frozen_importlib keyword textwrap weakref _weakref _weakrefset _thread
    threading traceback _sre _struct copyreg""".split()
)
# These parts of autograd keep state, such as a layer's mode, and are guarded like a user's code.
_CLIENTS = ("autograd.nn", "autograd.optim", "autograd.distributed")
# Functions of trusted packages that read or change something outside the program.
_OUTSIDE_WORLD = frozenset(
    """open input eval exec globals breakpoint __import__ load loadtxt genfromtxt fromfile fromregex
    memmap save savez savez_compressed savetxt loadmat savemat seterr set_printoptions Path cwd
    home""".split()
)
# `cupy.cuda` and `cupy_backends` switch devices and streams, which a program would not repeat.
_OUTSIDE_MODULES = ("cupy.random", "cupy.cuda", "cupy_backends", "scipy.io", "pandas.io")
PANDAS_EFFECTS = frozenset(
    """to_csv to_json to_pickle to_parquet to_excel to_sql to_hdf to_feather to_clipboard plot eval
    query attrs now today utcnow""".split()
)
_READS_ANY_ATTRIBUTE = frozenset(
    "getattr setattr delattr hasattr vars dir attrgetter methodcaller asdict astuple".split()
)
# A transform may run a backward pass, and so a Parameter's hooks, unless it is in one of these.
_RUNS_NO_HOOKS = tuple(f"autograd.transforms.{x}" for x in "jit vmap jvp custom pickling".split())
_DIFFERENTIATES = ("autograd.transforms", "autograd.hips", "autograd.testing")
# Names that, in code that tests types, may tell a Tensor from what it stands for.
ARRAY_TYPES = frozenset({"ndarray", "Tensor", "generic"})
NUMBER_TYPES = frozenset("float floating integer number inexact Number Real Integral".split())
FILE_METHODS = frozenset(
    """open read_text read_bytes write_text write_bytes exists is_file is_dir stat glob rglob
    iterdir mkdir touch unlink rename""".split()
)


def _if_defined(module: types.ModuleType, name: str) -> tuple[type, ...]:
    """The module's member of that name in a tuple, which is empty if this Python lacks it."""
    return (getattr(module, name),) if hasattr(module, name) else ()


FROZEN_DICT = _if_defined(builtins, "frozendict")
# C types whose whole state is in their items or attributes, or can never change.
_OPEN = frozenset(
    {object, tuple, list, dict, set, frozenset, int, float, complex, str, bytes, type}
    | {collections.OrderedDict, collections.defaultdict, collections.deque, types.SimpleNamespace}
    | {types.MappingProxyType, *FROZEN_DICT, BaseException, Exception}
)
# Objects of these types are immutable or global, so every call can return the same one.
VALUES = (np.generic, np.dtype, complex, slice, enum.Enum, decimal.Decimal, type, types.ModuleType)
# Objects of these types need no guard beyond their identity.
HARMLESS = (
    np.dtype,
    np.ufunc,
    np.generic,
    np.finfo,
    np.iinfo,
    slice,
    complex,
    re.Pattern,
    decimal.Decimal,
    datetime.date,
    datetime.timedelta,
    logging.Logger,  # Like `print`, a logger has its effect only while tracing.
    types.GenericAlias,
    types.UnionType,
    types.GetSetDescriptorType,
    types.MemberDescriptorType,
    types.WrapperDescriptorType,
    types.MethodDescriptorType,
    types.ClassMethodDescriptorType,
    type(NotImplemented),
    type(threading.Lock()),
    type(threading.RLock()),
    type(vars(Location)["file"]),  # This is the type of a named tuple's fields.
    Op,
    *_if_defined(builtins, "sentinel"),
    *map(type, _if_defined(functools, "Placeholder")),
    # The first use of a lazy import replaces it with the real object, and a guard notices that.
    *_if_defined(types, "LazyImportType"),
)
# A call of one of these leads to another call, which followed code reports too.
_PASS_CALLS_ON = (types.MethodType, functools.partial, staticmethod, functools._lru_cache_wrapper)


def module_of(x: object) -> str:
    """The name of the module that defines the module, function or class `x`."""
    if isinstance(x, types.ModuleType):
        return x.__name__
    # `functools.wraps` copies another function's `__module__`.
    if isinstance(x, types.FunctionType):
        return str(x.__globals__.get("__name__", ""))
    module = getattr(x, "__module__", None)
    if isinstance(x, type) and not isinstance(module, str):
        # The function type of some versions of Cython holds its instances' descriptor under that
        # name. The repr, "<class 'module.name'>", still has the module.
        return type.__repr__(x).split("'")[1].rpartition(".")[0]
    return str(module or "")


def is_trusted(x: object) -> bool:
    """Whether a module, function or class is from a library whose code needs no guards."""
    module = module_of(x)
    return module.partition(".")[0] in _TRUSTED and not module.startswith(_CLIENTS)


def is_ours(x: object) -> bool:
    """Whether `x` is from a trusted part of autograd."""
    return is_trusted(x) and module_of(x).partition(".")[0] == "autograd"


def is_array_api_wrapper(fn: object) -> bool:
    """Whether `fn` is a wrapper that SCIPY_ARRAY_API=1 puts around a special function.

    Its closure holds nothing of the user's, but leads to a table of all of SciPy's functions.
    """
    return module_of(fn) == "scipy.special._support_alternative_backends"


def is_fft(x: object) -> bool:
    """Whether `x` is one of the compiled dispatchers that `scipy.fft` has for functions."""
    return type(x).__name__ == "_Function" and module_of(x).startswith("scipy.fft")


def touches_the_world(x: object) -> bool:
    """Whether a trusted function or class uses state that no guard sees, such as files."""
    name, module = getattr(x, "__name__", ""), module_of(x)
    if module.startswith("numpy.random"):  # A draw from an existing generator shows in its state.
        return name in ("seed", "set_state", "set_bit_generator")
    if module.startswith("pandas") and (name in PANDAS_EFFECTS or name.startswith("read_")):
        return True
    return name in _OUTSIDE_WORLD or module.startswith(_OUTSIDE_MODULES)


def is_trusted_by_libraries(x: object) -> bool:
    """`is_trusted`, with the parts of the standard library that only a library may call."""
    return is_trusted(x) or module_of(x).partition(".")[0] in _INTROSPECTION


def is_known_to_be_pure(f: object) -> bool:
    """Whether a call of `f` depends only on its arguments, and on the object whose method it is.

    Python that is followed counts as pure here, because each of its own calls is judged in turn.
    """
    if not callable(f) or isinstance(f, _PASS_CALLS_ON):
        return True
    if is_fft(f):
        return True
    owner = getattr(f, "__self__", None)
    if type(owner).__name__.startswith("pybind11_detail_function_record"):
        owner = None  # It is a function of a module, which pybind11 binds to a record of its own.
    if isinstance(f, types.FunctionType):
        is_on_disk = module_of(f).startswith("pathlib") and f.__name__ in FILE_METHODS
        return is_trusted_by_libraries(f) and not touches_the_world(f) and not is_on_disk
    if isinstance(f, type):
        compiled = next(base for base in f.__mro__ if is_compiled(base))
        return _is_of_a_pure_class(compiled) and not (is_trusted(f) and touches_the_world(f))
    if isinstance(type(f).__call__, types.FunctionType):
        return True
    if isinstance(owner, type):  # A class method, such as `datetime.now`, gets no object to read.
        classes = [base for base in owner.__mro__ if getattr(f, "__name__", "") in vars(base)]
        is_clock = getattr(f, "__name__", "") in PANDAS_EFFECTS
        return is_trusted_by_libraries(classes[0] if classes else type(owner)) and not is_clock
    if owner is not None and not isinstance(owner, types.ModuleType):
        name = getattr(f, "__name__", "")
        kind = next((base for base in type(owner).__mro__ if name in vars(base)), type(owner))
        return _is_of_a_pure_class(kind) and name not in ("tofile", "dump")
    if hasattr(f, "__objclass__"):
        return _is_of_a_pure_class(f.__objclass__)
    # A routine from f2py does not tell its module, but the routines of LAPACK are among those.
    home = owner or (f if module_of(f) else type(f))
    return is_trusted_by_libraries(home) and not touches_the_world(f)


def _is_of_a_pure_class(kind: type) -> bool:
    return is_trusted_by_libraries(kind) or issubclass(kind, (*HARMLESS, *GENERATORS))


@functools.lru_cache(maxsize=256)
def names_used_by_library_bases(kind: type) -> frozenset[str]:
    """The attributes that the methods which a class inherits from a library can use."""
    methods = [
        part
        for base in kind.__mro__
        if is_trusted(base) and not is_ours(base)
        for member in vars(base).values()
        for part in objects.wrapped_by(member) or [member]
        if isinstance(part, types.FunctionType)
    ]
    names = {name for method in methods for name in objects.names_in(method.__code__)}
    return frozenset(name for name in names if not name.startswith("__"))


def tests_for_an_array(x: object) -> bool:
    """Whether a trusted function answers differently for an array and for its Tensor."""
    return getattr(x, "__name__", "") == "get_array_module"


def runs_hooks(x: object) -> bool:
    """Whether a trusted function or class may start a backward pass."""
    return module_of(x).startswith(_DIFFERENTIATES) and module_of(x) not in _RUNS_NO_HOOKS


def reads_any_attribute(x: object) -> bool:
    """Whether a trusted function can use attributes that its caller does not name."""
    return getattr(x, "__name__", "") in _READS_ANY_ATTRIBUTE or module_of(x) == "copy"


def hides_state(kind: type) -> bool:
    """Whether instances keep state in C, such as the position of an iterator or a file."""
    return any(
        base not in _OPEN
        and (
            not base.__flags__ & HEAP_TYPE
            or isinstance(vars(base).get("__new__"), types.BuiltinFunctionType)
        )
        and base.__module__ != "typing"
        for base in kind.__mro__
    )
