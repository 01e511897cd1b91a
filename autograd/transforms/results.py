"""The values that cross the edge of a transform: outputs going out, and seeds coming in."""

from collections.abc import Sequence

import numpy as np

from autograd.core import labels, trees
from autograd.core.devices import on_device_of
from autograd.core.operands import as_array
from autograd.core.tensor import ACTIVE, Tensor, Trace, as_constant, current, raw
from autograd.core.types import Array, Tree
from autograd.engine.mutation import arguments
from autograd.engine.mutation.loans import Loan
from autograd.engine.returned import received
from autograd.engine.reverse.tape import is_small
from autograd.kernels import backend
from autograd.ops.array.indexing import getitem
from autograd.ops.families import constant
from autograd.ops.shape import clone


def released(x: object, trace: Trace) -> Tree:
    """A leaf of a result, for the caller of `trace`. It is plain unless another transform runs."""
    if not isinstance(x, Tensor):
        bare = labels.bare(x)
        return x if bare is x else labels.labelled_like(released(bare, trace), x)
    t = current(x)
    value = t.primal if t.traced_by is trace else t
    return as_constant(current(value), trace.outer) if isinstance(value, Tensor) else value


def flatten_output(value: object) -> tuple[list[Tree], trees.Structure]:
    """The leaves of a function's result. A derivative has no labels, so they come off here."""
    leaves, structure = trees.flatten(value)
    return [x if type(x) is Tensor else labels.bare(x) for x in leaves], structure


def copied_if_small(x: Array) -> Array:
    """Protect an argument from writes by its owner, since an inner tape may save it uncopied."""
    if not backend.is_array(x):
        return x
    if is_small(x) or arguments.has_been_written(x):
        return backend.compact_copy(x)
    if (trace := ACTIVE.get()) is not None:
        trace.loans = (*trace.loans, Loan(x, arguments.call_in))
    return x


def split_aux(result: object, has_aux: bool) -> tuple[object, tuple[object, ...]]:
    """The part of a function's result that is differentiated, and the auxiliary values."""
    if not has_aux:
        return result, ()
    if not isinstance(result, tuple | list) or not result:
        found = trees.describe(trees.flatten(result)[1])
        raise TypeError(f"with has_aux the function must return (value, *aux), but it gave {found}")
    return result[0], tuple(result[1:])


def kind_of(x: object) -> str:
    """The dtype kind of an output, or "O" for one that is not numeric."""
    if isinstance(x, np.floating):
        return "f"
    if isinstance(x, Tensor) or backend.is_array(x):
        if x.dtype.hasobject and any(isinstance(item, Tensor) for item in x.flat):
            raise TypeError("the result is an object array of Tensors: build it with np.stack")
        return str(x.dtype.kind)
    return np.dtype(type(x)).kind if type(x) in (bool, int, float, complex) else "O"


def checked_seeds(
    given: object,
    structure: trees.Structure,
    primals: Sequence[Tree],
    name: str,
    primal_name: str,
) -> list[Array | None]:
    """The leaves of a user's tangent or cotangent, each checked against its primal.

    A primal that is not floating gets None. The two names are for error messages.
    """
    try:
        leaves = trees.flatten_like(structure, given, name, primal_name)
    except ValueError as error:
        found, wanted = ([np.shape(x) for x in xs[:8]] for xs in (trees.flatten(given)[0], primals))
        raise ValueError(f"{error}. Its shapes are {found}, and should be {wanted}") from None
    names = zip(trees.paths(structure, name), trees.paths(structure, primal_name), strict=True)
    return [
        _checked_seed(x, as_array(primal), *both) if kind_of(primal) in "fc" else None
        for x, primal, both in zip(leaves, primals, names, strict=True)
    ]


def _checked_seed(x: object, primal: Array, name: str, primal_name: str) -> Array:
    if x is None:
        raise ValueError(f"{name} is None, but {primal_name} has shape {primal.shape}: pass zeros")
    if type(x) in (int, float) or (type(x) is complex and primal.dtype.kind == "c"):
        x = constant(primal.dtype.type(x), primal)
    seed = received(x)
    if seed.shape != primal.shape:
        raise ValueError(
            f"{name} has shape {seed.shape}, but {primal_name} has shape {primal.shape}: "
            "make them match"
        )
    if seed.dtype.kind in "biu":  # SciPy probes a product with integers.
        seed = seed.astype(primal.dtype)
    if seed.dtype != primal.dtype:
        raise TypeError(
            f"{name} is {seed.dtype}, but {primal_name} is {primal.dtype}: convert it with .astype"
        )
    return on_device_of(seed, primal, f"matching {name} to {primal_name}")


def final_derivative(d: Array | None, primal: Array, owned: bool = False) -> Array:
    """The derivative `d` for the user to keep: it is writable, and shares memory with nothing.

    None becomes zeros. With no axes, it is a scalar or a 0-d array according to what `primal` is.
    An `owned` array belongs to nobody else, and needs no copy.
    """
    if type(d) is np.ndarray and d.ndim:
        return d if owned else backend.copy(d)
    if d is None:
        d, owned = backend.zeros(primal.shape, primal.dtype, raw(primal)), True
    if isinstance(d, Tensor):
        d = received(d)
    if isinstance(d, Tensor) and not raw(d).shape and type(raw(d)) is not type(raw(primal)):
        # The conversion is an op here, so that a program compiled by `jit` repeats it.
        return getitem(d, (...,) if isinstance(raw(primal), np.ndarray) else ())
    if not primal.shape and backend.on_host(d):
        return np.array(d) if isinstance(raw(primal), np.ndarray) else d[()]
    return d if owned or isinstance(d, Tensor) else clone(d)
