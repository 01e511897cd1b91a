"""`einsum`, as transposes and matrix products, so that BLAS does the work.

An axis with a letter has that letter's character code as its label. The axes that `...` stands for
have negative labels, which count from the last of them, so that they broadcast as usual.
"""

import functools
import operator
import string
from collections.abc import Iterable, Sequence
from types import EllipsisType
from typing import Any, NamedTuple, SupportsIndex, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from autograd.core.operands import as_array
from autograd.core.overloading import implements
from autograd.core.sizes import first_size, for_layout
from autograd.core.types import Array, NDArray, Shape
from autograd.engine.mutation import views
from autograd.ops.array.indexing import getitem
from autograd.ops.array.strided import diagonal
from autograd.ops.reduce.reductions import total
from autograd.ops.shape import transpose
from autograd.overloads.arguments import Casting, Out
from autograd.overloads.array.shapes import converted
from autograd.overloads.linalg.contraction import Labels, Term, arranged, contract
from autograd.overloads.protocols import deliver

# For each step, the positions of the terms to multiply. Their product joins the end of the list.
Path: TypeAlias = list[tuple[int, ...]]
# NumPy's `optimize`: a flag, the name of an algorithm, that name with a memory limit, or a path.
Optimize: TypeAlias = bool | str | Sequence[object]

_LETTERS = string.ascii_uppercase + string.ascii_lowercase


class _Subscripts(NamedTuple):
    inputs: list[Labels]
    output: Labels
    sizes: dict[int, int]  # The size of each label's axis, after broadcasting.


def _as_letters(sublist: Iterable[SupportsIndex | EllipsisType]) -> str:
    """The subscripts that a list of integers such as `[0, ..., 1]` stands for."""
    numbers = [k if k is ... else operator.index(k) for k in sublist]
    if any(k is not ... and not 0 <= k < len(_LETTERS) for k in numbers):
        raise ValueError(f"subscript is not within the valid range [0, {len(_LETTERS)})")
    return "".join("..." if k is ... else _LETTERS[k] for k in numbers)


def _text_and_arrays(operands: Sequence[Any]) -> tuple[str, list[Array]]:
    """Read `einsum("ij,j", a, b)`, or the interleaved form `einsum(a, [0, 1], b, [1])`."""
    if isinstance(operands[0], str | bytes):
        text = operands[0] if isinstance(operands[0], str) else operands[0].decode()
        return text, [as_array(x) for x in operands[1:]]
    end_of_pairs = len(operands) // 2 * 2
    inputs = ",".join(map(_as_letters, operands[1:end_of_pairs:2]))
    output = "".join(f"->{_as_letters(sublist)}" for sublist in operands[end_of_pairs:])
    return inputs + output, [as_array(x) for x in operands[:end_of_pairs:2]]


def _labels(subscripts: str, ndim: int) -> Labels:
    before, _, after = subscripts.partition("...")
    return (*map(ord, before), *range(len(before) + len(after) - ndim, 0), *map(ord, after))


@functools.lru_cache(512)
def _parse(text: str, shapes: tuple[Shape, ...]) -> _Subscripts:
    # A call on arrays of one element lets NumPy refuse malformed subscripts.
    output_ndim = np.ndim(np.einsum(text, *[np.ones((1,) * len(s)) for s in shapes]))
    given, arrow, output = text.replace(" ", "").partition("->")
    if not arrow:
        output = "..." + "".join(sorted(c for c in given if c.isalpha() and given.count(c) == 1))
    inputs = [_labels(term, len(s)) for term, s in zip(given.split(","), shapes, strict=True)]
    sizes: dict[int, int] = {}
    for labels, shape in zip(inputs, shapes, strict=True):
        for label, n in zip(labels, shape, strict=True):
            size = sizes[label] = n if sizes.get(label, 1) == 1 else sizes[label]
            # An axis of size 1 broadcasts against other operands, but not within its own.
            if n not in (1, size) or n != shape[labels.index(label)]:
                name = chr(label) if label > 0 else "..."
                raise ValueError(f"einsum's {name!r} has two sizes in {text!r} for shapes {shapes}")
    return _Subscripts(inputs, _labels(output, output_ndim), sizes)


def _placeholders(shapes: Sequence[Shape]) -> list[NDArray]:
    """Arrays of these shapes that take no memory."""
    return [np.broadcast_to(0.0, shape) for shape in shapes]


@functools.lru_cache(512)
def _path(text: str, shapes: tuple[Shape, ...], optimize: Optimize) -> Path:
    if optimize is False:
        # NumPy would multiply all terms at once. A matrix product takes two, so choose good pairs.
        if len(shapes) < 3:
            return [tuple(range(len(shapes)))]
        optimize = ("greedy", 2**62)
    optimize = list(optimize) if isinstance(optimize, tuple) else optimize
    return np.einsum_path(text, *_placeholders(shapes), optimize=optimize)[0][1:]


def _without_repeats(x: Array, labels: Labels) -> Term:
    """A view of the diagonal of each repeated label."""
    for label in sorted(set(labels)):
        while labels.count(label) > 1:
            j = labels.index(label)
            k = labels.index(label, j + 1)
            x = views.view(diagonal, np.moveaxis(x, (j, k), (-2, -1)), 0)
            labels = (*labels[:j], *labels[j + 1 : k], *labels[k + 1 :], label)
    return x, labels


def _without_broadcast_axes(x: Array, labels: Labels, sizes: dict[int, int]) -> Term:
    """The term without its axes of size 1 that broadcast, since it is constant along those."""
    own = [(k, n) for k, n in zip(labels, x.shape, strict=True) if n == sizes[k]]
    return arranged(x, (), tuple(n for _, n in own)), tuple(k for k, _ in own)


def _summed(term: Term, kept: Sequence[int]) -> Term:
    """The sum of `term` over the labels that are not `kept`, in its own dtype."""
    x, labels = term
    axes = tuple(k for k, label in enumerate(labels) if label not in kept)
    x = converted(total(x, axes, False), x.dtype) if axes else x
    return x, tuple(label for label in labels if label in kept)


def _product(terms: list[Term], output: Labels, path: Path) -> Term:
    """Multiply the terms in pairs, and sum over each label once no later term needs it."""
    for step in path:
        term, *others = [terms[k] for k in sorted(step)]
        terms = [t for k, t in enumerate(terms) if k not in step]
        while others:
            other = others.pop(0)
            later = output + tuple(k for _, labels in terms + others for k in labels)
            term = contract(_summed(term, later + other[1]), _summed(other, later + term[1]), later)
        terms.append(term)
    return _summed(terms[0], output)


@implements(np.einsum)
def einsum(
    *operands: object,
    out: Out = None,
    optimize: Optimize = False,
    dtype: DTypeLike | None = None,
    order: str | None = "K",
    casting: Casting = "safe",
) -> Array:
    text, arrays = _text_and_arrays(operands)
    shapes = tuple(x.shape for x in arrays)
    inputs, output, sizes = _parse(text, shapes := for_layout(shapes))
    if first_size([x.shape for x in arrays]) is not None:
        sizes = dict(sizes)
        for x, labels in zip(arrays, inputs, strict=True):
            sizes |= {k: n for k, n in zip(labels, x.shape, strict=True) if n != 1}
    if isinstance(optimize, list):  # The cache of paths needs a hashable key.
        optimize = tuple(tuple(step) if isinstance(step, list) else step for step in optimize)
    path = _path(text, shapes, optimize)
    order = (order or "K").upper()
    if order not in ("C", "F", "A", "K"):
        raise ValueError(f"order must be one of 'C', 'F', 'A' or 'K', not {order!r}")
    if len(arrays) == 1 and out is None and set(inputs[0]) == set(output):
        # With nothing to sum, NumPy gives a view, and ignores `dtype` and `order`.
        x, labels = _without_repeats(arrays[0], inputs[0])
        return views.view(transpose, x, tuple(map(labels.index, output)))
    if dtype is None:
        dtype = np.result_type(*[x.dtype for x in (*arrays, out) if x is not None])
    terms = [
        _without_broadcast_axes(*_without_repeats(converted(x, dtype, casting), labels), sizes)
        for x, labels in zip(arrays, inputs, strict=True)
    ]
    x, labels = _product(terms, output, path)
    x = arranged(x, [labels.index(k) for k in output], tuple(sizes[k] for k in output))
    if out is not None:
        return deliver(x.copy() if len(arrays) == 1 else x, out, casting)
    if not output:
        return getitem(x, ())
    return x.copy("F" if order == "F" else "C") if order in ("C", "F") else x


@implements(np.einsum_path)
def einsum_path(*operands: object, **options: Any) -> tuple[list[object], str]:
    text, arrays = _text_and_arrays(operands)
    return np.einsum_path(text, *_placeholders([x.shape for x in arrays]), **options)
