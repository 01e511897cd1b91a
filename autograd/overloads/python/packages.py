"""The routes into packages that are not followed: pandas, CuPy, Numba and f2py.

None of them is imported here. A user who holds one of their functions has imported it already.
"""

import builtins
import importlib
import pickle
import sys
import types
from functools import partial
from typing import Any

import numpy as np

from autograd.core import labels
from autograd.core.operands import as_array
from autograd.core.tensor import Tensor, raw
from autograd.kernels import backend
from autograd.overloads.array import creation
from autograd.overloads.scipy import SUBMODULES
from autograd.source import leftovers, opaque, routes, special
from autograd.source.calls import prepare
from autograd.source.lifting import Lifter
from autograd.source.routes import Args, Kwargs, Route, Thunk

_ASKING_FOR_A_MASK = ("is_masked", "isMaskedArray", "getmask", "getmaskarray")  # They read no data.
_BUILT_IN = frozenset(
    x for x in (*vars(types).values(), *vars(builtins).values()) if type(x) is type
)


def _tracked(args: Args, kwargs: Kwargs) -> tuple[Args, Kwargs] | None:
    """The arguments, lifted, if any holds a tracked value."""
    lift = Lifter()
    lifted = lift((args, kwargs))
    return lifted if lift.has_tracked() else None


def _numba(f: Any, args: Args, kwargs: Kwargs) -> Thunk | None:
    """A function that Numba compiles keeps its Python source, which can be followed."""
    return None if _tracked(args, kwargs) is None else prepare(f.py_func, *args, **kwargs)


def _pandas_product(f: Any, args: Args, kwargs: Kwargs) -> Thunk | None:
    """pandas leaves its other operators to a Tensor, but converts the operand of `dot`."""
    given = Lifter()(args)
    if kwargs or len(given) != 1 or not isinstance(given[0], Tensor):
        return None
    return partial(given[0].__rmatmul__, f.__self__)


def _pandas_constructor(cls: Any, args: Args, kwargs: Kwargs) -> Thunk | None:
    """A Series or a DataFrame of tracked values is a Tensor with the labels that pandas gives it.

    pandas is given the positions of the elements as data, and its result is used as an index.
    """
    if (given := _tracked(args, kwargs)) is None:
        return None
    options = {name: x for name, x in given[1].items() if name not in ("data", "dtype", "copy")}
    data, rest = (given[0][0], given[0][1:]) if given[0] else (given[1].get("data"), ())
    parts: list[Any] = []

    def positions(x: Any) -> Any:
        values = as_array(x)
        grid = np.arange(values.size).reshape(values.shape) + sum(part.size for part in parts)
        parts.append(values.ravel())
        if labels.adapter_for(type(x)) is None:
            return grid[()]
        pandas = sys.modules["pandas"]
        return (pandas.Series if grid.ndim == 1 else pandas.DataFrame)(grid, *x.axes)

    numbered = (
        {key: positions(x) for key, x in data.items()}
        if isinstance(data, dict)
        else positions(data)
    )
    model = cls(numbered, *rest, **options)
    values = np.concatenate([*parts, [np.nan]])[model.fillna(-1).to_numpy(np.intp)]
    leftovers.note_conversion()
    return partial(labels.labelled_like, values, model)


def _cupy(f: Any, args: Args, kwargs: Kwargs) -> Thunk | None:
    """On tracked values, a function of CuPy's is NumPy's of the same name."""
    name, cupy = _name_in_cupy(f), sys.modules["cupy"]
    if name == "get_array_module":
        return partial(f, *[raw(x) if isinstance(x, Tensor) else x for x in args])
    if _tracked(args, kwargs) is None:
        return None
    if name == "asnumpy":
        return partial(as_array(Lifter()(args[0])).to, "cpu")  # type: ignore[attr-defined]
    for theirs, ours in ((cupy, np), (cupy.linalg, np.linalg), (cupy.fft, np.fft)):
        if getattr(theirs, name, None) is f and hasattr(ours, name):
            call = prepare(getattr(ours, name), *args, **kwargs)
            return partial(_on_the_gpu, call) if getattr(ours, name) in creation.CREATORS else call
    return None


def _name_in_cupy(f: Any) -> str:
    """A ufunc of CuPy's goes by the name of its kernel, such as `cupy_sin`."""
    return str(getattr(f, "__name__", "")).removeprefix("cupy_")


def _on_the_gpu(call: Thunk) -> Any:
    out = call()
    return out.to("cuda") if isinstance(out, Tensor) and out.device == "cpu" else out


@routes.route(pickle.dump, pickle.dumps)
def _pickled(f: Any, args: Args, kwargs: Kwargs) -> Thunk | None:
    """A Tensor refuses to be pickled if it is tracked, but an array would store a placeholder."""
    lift = Lifter()
    lift(args)
    return opaque.call(f, args, kwargs) if lift.pairs or lift.subclassed else None


def _is_of_an_extension(f: Any) -> bool:
    """Whether `f` is compiled code that would be taken for a part of the standard library.

    The class of f2py's routines claims to be built in. A class from Cython may look like Python's.
    """
    if isinstance(f, type):
        init = special.lookup(f.__mro__, "__init__")
        return type(init).__name__ == "cython_function_or_method"
    return type(f).__module__ == "builtins" and type(f) not in _BUILT_IN


def _is_from_scipy(f: Any) -> bool:
    """Whether `f` may be SciPy's. The routines of f2py do not say where they are from."""
    return type(f).__name__ == "fortran" or str(getattr(f, "__module__", "")).startswith("scipy.")


def _find(f: Any) -> Route | None:
    if routes.ON_DEMAND and _is_from_scipy(f):  # No Python of SciPy's may have been called yet.
        routes.load_on_demand("scipy")
        if (route := routes.ROUTES.get(id(f)) or routes.CLASS_ROUTES.get(type(f))) is not None:
            return route
    if _is_of_an_extension(f) and callable(f):
        return opaque.call
    if type(getattr(f, "__self__", None)).__name__ == "SuperLU" and f.__name__ == "solve":
        return importlib.import_module("autograd.overloads.scipy.sparse.direct").solve_by_factors
    package = str(getattr(f, "__module__", None)).partition(".")[0]
    if str(type(f).__module__).startswith("numba.") and hasattr(f, "py_func"):
        return _numba
    if package == "numpy" and getattr(f, "__name__", "") in _ASKING_FOR_A_MASK:
        return routes.direct
    if package == "pandas":
        if isinstance(f, type) and labels.derives_from(f, "pandas", "Series", "DataFrame"):
            return _pandas_constructor
        if getattr(f, "__name__", "") in ("dot", "__matmul__") and hasattr(f, "__self__"):
            return _pandas_product
    if backend.gpu_in_use() and not isinstance(f, type) and not hasattr(f, "__func__"):
        cupy, name = sys.modules["cupy"], _name_in_cupy(f)
        if any(vars(module).get(name) is f for module in (cupy, cupy.linalg, cupy.fft)):
            return _cupy
    return None


routes.FINDERS.append(_find)
routes.ON_DEMAND.update({f"scipy.{name}": f"autograd.scipy.{name}" for name in SUBMODULES})
