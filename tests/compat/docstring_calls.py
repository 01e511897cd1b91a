"""Turns the docstring examples of NumPy and SciPy into functions to differentiate.

An example is run until it calls the documented function with floating arguments. The function to
differentiate repeats that call with other values for those arguments, and returns a random
projection of the floating results.
"""

import ast
import contextlib
import copy
import doctest
import importlib
import inspect
import io
import linecache
import sys
import tempfile
import warnings
from unittest import mock

import numpy as np

MODULES = """numpy numpy.linalg numpy.fft numpy.polynomial.polynomial numpy.polynomial.chebyshev
    numpy.polynomial.legendre numpy.polynomial.hermite numpy.polynomial.laguerre
    numpy.polynomial.polyutils numpy.lib.scimath numpy.lib.stride_tricks scipy.constants
    scipy.cluster.vq scipy.differentiate scipy.optimize scipy.stats.mstats scipy.stats.qmc
    scipy.stats.contingency scipy.integrate scipy.interpolate scipy.linalg scipy.signal
    scipy.signal.windows scipy.spatial.distance scipy.special scipy.stats""".split()
# The examples of these use files or global settings, or give memory that is not initialised.
UNSUITABLE = (
    "_",
    "save",
    "load",
    "genfrom",
    "fromfile",
    "fromregex",
    "memmap",
    "set",
    "empty",
    "test",
)
# The examples of these take many seconds each.
SLOW = """shares_memory nquad make_distribution multiscale_graphcorr power recipinvgauss
    studentized_range basinhopping differential_evolution dual_annealing fmin_cobyla lsq_linear fit
    kappa4 kstwo qmc_quad yeojohnson_normplot""".split()
LARGEST = 20_000  # The most elements that a call may be differentiated by.
SEED = 0


def documented():
    """The dotted name of each public callable that has examples."""
    seen = set()
    for module in map(importlib.import_module, MODULES):
        for name in sorted(set(getattr(module, "__all__", dir(module)))):
            found = getattr(module, name)
            if callable(found) and ">>>" in (found.__doc__ or "") and id(found) not in seen:
                seen.add(id(found))
                is_slow = name in SLOW and found is not np.power
                if not is_slow and (not name.startswith(UNSUITABLE) or name.endswith("1d")):
                    yield f"{module.__name__}.{name}"


def floats_in(result, depth=0):
    """The floating arrays and numbers in a result, as real arrays."""
    if isinstance(result, np.ndarray | np.generic | float | complex):
        array = np.asarray(result)
        return (
            {"f": [array], "c": [array.real, array.imag]}[array.dtype.kind]
            if (array.dtype.kind in "fc")
            else []
        )
    if isinstance(result, dict):
        result = list(result.values())
    elif not isinstance(result, list | tuple):
        result = list(getattr(result, "__dict__", {}).values()) if depth < 2 else []
    return [array for each in result for array in floats_in(each, depth + 1)]


def projection(result):
    rng, total = np.random.default_rng(2), 0.0
    for array in floats_in(result):
        total = total + np.sum(
            np.where(np.isfinite(array), array, 0) * rng.normal(size=array.shape)
        )
    return total


def _numbers(x, kinds):
    """`x` as an array, if it is a number, an array or a nested list of one of these kinds."""
    if type(x) not in (float, complex, np.float64, np.complex128, np.ndarray, list, tuple):
        return None
    try:
        array = np.asarray(x)
    except (ValueError, TypeError):
        return None
    is_double = array.dtype.kind == "i" or array.dtype in (float, complex)
    is_suitable = array.dtype.kind in kinds and is_double and array.size
    return array if is_suitable and np.isfinite(array).all() else None


class Call:
    """A call from an example, as a function of one vector that holds its floating arguments."""

    def __init__(self, function, args, kwargs):
        self.function, self.given = function, copy.deepcopy({**dict(enumerate(args)), **kwargs})
        self.varied = {}
        expected = self(np.empty(0))
        for key, x in self.given.items():
            # An array of integers is varied too, if floats in its place give the same result.
            if (array := _numbers(x, "fci")) is not None:
                self.varied[key] = array
                try:
                    is_same = np.isclose(self(self.point()), expected, rtol=1e-12, atol=0)
                except Exception:
                    is_same = False
                if not is_same:
                    del self.varied[key]

    def point(self):
        parts = [(x.real, x.imag) if x.dtype.kind == "c" else (x,) for x in self.varied.values()]
        return np.concatenate([[], *[x.ravel() for pair in parts for x in pair]])

    def result(self, vector):
        given, start = copy.deepcopy(self.given), 0
        for key, array in self.varied.items():
            new, start = vector[start : start + array.size].copy(), start + array.size
            if array.dtype.kind == "c":
                new, start = new + 1j * vector[start : start + array.size], start + array.size
            new, kind = new.reshape(array.shape), type(given[key])
            if kind in (list, tuple):
                new = kind(new.tolist())
            elif kind is not np.ndarray:
                new = new.item() if kind in (float, complex) else new[()]
            given[key] = new
        args = [given.pop(key) for key in list(given) if type(key) is int]
        np.random.seed(SEED)
        result = self.function(*args, **given)
        return args[:1] if result is None else result  # It works in place.

    def __call__(self, vector):
        return projection(self.result(vector))


class _Intercepting(ast.NodeTransformer):
    def visit_Call(self, node):
        self.generic_visit(node)
        return ast.Call(ast.Name("_intercept", ast.Load()), [node.func, *node.args], node.keywords)


class _Found(BaseException):
    """Ends an example once it has made a suitable call."""


def seeded():
    """A context in which a generator that is made without a seed always draws the same numbers."""
    real = np.random.default_rng
    np.random.seed(SEED)
    return mock.patch("numpy.random.default_rng", lambda x=None: real(SEED if x is None else x))


@contextlib.contextmanager
def _contained():
    """Examples draw no figures, print nothing, leave no files, and draw the same numbers."""
    plots = mock.MagicMock()
    plots.pyplot.subplots.side_effect = lambda *args, **kwargs: (mock.MagicMock(), mock.MagicMock())
    stand_ins = {"matplotlib": plots, "matplotlib.pyplot": plots.pyplot, "scipy.datasets": None}
    sys.modules.update(stand_ins)
    try:
        with (
            tempfile.TemporaryDirectory() as folder,
            contextlib.chdir(folder),
            contextlib.redirect_stdout(io.StringIO()),
            warnings.catch_warnings(action="ignore"),
            np.errstate(),
            np.printoptions(),
            seeded(),
        ):
            np.random.seed(SEED)
            yield
    finally:
        for name in stand_ins:
            del sys.modules[name]


def first_call(name):
    """The first suitable `Call` in the examples of `name`, or None.

    For a distribution, the call is one of its methods.
    """
    module, _, last = name.rpartition(".")
    target = getattr(importlib.import_module(module), last)

    def intercept(function, /, *args, **kwargs):
        is_method = inspect.ismethod(function) and function.__self__ is target
        if is_running and (function is target or (is_method and "pdf" in function.__name__)):
            with contextlib.suppress(Exception):
                call = Call(function, args, kwargs)
                x = call.point()
                if 0 < x.size <= LARGEST and floats_in(call.result(x)) and call(x) == call(x):
                    raise _Found(call)
        return function(*args, **kwargs)

    scope = {"np": np, "_intercept": intercept, last: target, "__name__": "example"}
    with _contained(), contextlib.ExitStack() as ending:
        is_running = [True]  # A callback from the example may be called after it has ended.
        ending.callback(is_running.clear)
        for example in doctest.DocTestParser().get_examples(target.__doc__):
            if "datasets" in example.source:  # These would be downloaded.
                return None
            try:
                # As in a notebook, the functions of an example have their source in `linecache`.
                source = ast.unparse(_Intercepting().visit(ast.parse(example.source))) + "\n"
                file = f"<{name}, line {example.lineno}>"
                linecache.cache[file] = len(source), None, source.splitlines(True), file
                exec(compile(source, file, "exec"), scope)
            except _Found as found:
                return found.args[0]
            except Exception:  # Some examples show an error, or need a real figure.
                continue
    return None
