"""`einsum`, as transposes and matrix products, so that BLAS does the work."""

import functools
import math
import operator
import string
from collections.abc import Sequence
from typing import Any

import numpy as np

from autograd.core.operands import as_array
from autograd.core.overloading import implements
from autograd.core.types import Array, Shape
from autograd.engine.mutation import views
from autograd.ops.array.indexing import getitem
from autograd.ops.array.strided import diagonal
from autograd.ops.linalg.matmul import matmul
from autograd.ops.reduce.reductions import total
from autograd.ops.shape import reshape, transpose
from autograd.overloads.array.shapes import converted
from autograd.overloads.protocols import deliver

Labels = tuple[int, ...]  # one per axis: a letter's code, or negative for an axis of `...`
Term = tuple[Array, Labels]

_LETTERS = string.ascii_uppercase + string.ascii_lowercase


def arranged(x: Array, axes: Sequence[int], shape: Shape) -> Array:
    """`x` transposed and then reshaped, without the steps that would change nothing."""
    x = x if list(axes) == sorted(axes) else transpose(x, tuple(axes))
    return x if x.shape == shape else reshape(x, shape)


def contract(first: Term, second: Term, kept: Sequence[int]) -> Term:
    """The product of two terms, summed over the labels that both have and that are not `kept`."""
    (x, left), (y, right) = first, second
    sizes = dict(zip(left + right, x.shape + y.shape, strict=True))
    stack = [k for k in left if k in right and k in kept]
    summed = [k for k in left if k in right and k not in kept]
    rows, columns = [k for k in left if k not in right], [k for k in right if k not in left]

    def grouped(z: Array, labels: Labels, *groups: list[int]) -> Array:
        shape = [sizes[k] for k in stack] + [math.prod(sizes[k] for k in g) for g in groups]
        order = [labels.index(k) for group in (stack, *groups) for k in group]
        return arranged(z, order, tuple(shape))

    if summed:
        z = matmul(grouped(x, left, rows, summed), grouped(y, right, summed, columns))
    else:
        z = grouped(x, left, rows, []) * grouped(y, right, [], columns)
    labels = (*stack, *rows, *columns)
    return arranged(z, (), tuple(sizes[k] for k in labels)), labels


def _spelled(sublist: Any) -> str:
    numbers = [k if k is ... else operator.index(k) for k in sublist]
    if any(k is not ... and not 0 <= k < len(_LETTERS) for k in numbers):
        raise ValueError(f"subscript is not within the valid range [0, {len(_LETTERS)})")
    return "".join("..." if k is ... else _LETTERS[k] for k in numbers)


def _read(operands: Sequence[Any]) -> tuple[str, list[Array]]:
    """The subscripts and the arrays, from either way of calling `einsum`."""
    if isinstance(operands[0], str | bytes):
        text = operands[0] if isinstance(operands[0], str) else operands[0].decode()
        return text, [as_array(x) for x in operands[1:]]
    pairs = len(operands) // 2 * 2
    text = ",".join(map(_spelled, operands[1:pairs:2]))
    result = "".join(f"->{_spelled(sublist)}" for sublist in operands[pairs:])
    return text + result, [as_array(x) for x in operands[:pairs:2]]


def _labels(term: str, ndim: int) -> Labels:
    before, _, after = term.partition("...")
    return (*map(ord, before), *range(len(before) + len(after) - ndim, 0), *map(ord, after))


@functools.lru_cache(512)
def _parse(text: str, shapes: tuple[Shape, ...]) -> tuple[list[Labels], Labels, dict[int, int]]:
    """The labels of each operand and of the result, and the size that each label stands for."""
    ndim = np.ndim(np.einsum(text, *[np.ones((1,) * len(s)) for s in shapes]))  # or NumPy's error
    given, arrow, wanted = text.replace(" ", "").partition("->")
    if not arrow:
        wanted = "..." + "".join(sorted(c for c in given if c.isalpha() and given.count(c) == 1))
    inputs = [_labels(term, len(s)) for term, s in zip(given.split(","), shapes, strict=True)]
    sizes: dict[int, int] = {}
    for labels, shape in zip(inputs, shapes, strict=True):
        for label, n in zip(labels, shape, strict=True):
            size = sizes[label] = n if sizes.get(label, 1) == 1 else sizes[label]
            if n not in (1, size) or n != shape[labels.index(label)]:
                name = chr(label) if label > 0 else "..."
                raise ValueError(f"einsum's {name!r} has two sizes in {text!r} for shapes {shapes}")
    return inputs, _labels(wanted, ndim), sizes


def _blanks(shapes: Sequence[Shape]) -> list[Any]:
    return [np.broadcast_to(0.0, shape) for shape in shapes]


@functools.lru_cache(512)
def _path(text: str, shapes: tuple[Shape, ...], optimize: Any) -> list[tuple[int, ...]]:
    """Which terms to multiply at each step. Their product joins the end of the list."""
    if optimize is False:  # all at once is no option for matrix products, so choose good pairs
        if len(shapes) < 3:
            return [tuple(range(len(shapes)))]
        optimize = ("greedy", 2**62)
    optimize = list(optimize) if isinstance(optimize, tuple) else optimize
    return np.einsum_path(text, *_blanks(shapes), optimize=optimize)[0][1:]


def _distinct(x: Array, labels: Labels) -> Term:
    """A view of the diagonal of each repeated label."""
    for label in sorted(set(labels)):
        while labels.count(label) > 1:
            j = labels.index(label)
            k = labels.index(label, j + 1)
            x = views.view(diagonal, np.moveaxis(x, (j, k), (-2, -1)), 0)
            labels = (*labels[:j], *labels[j + 1 : k], *labels[k + 1 :], label)
    return x, labels


def _summed(term: Term, kept: Sequence[int]) -> Term:
    x, labels = term
    axes = tuple(k for k, label in enumerate(labels) if label not in kept)
    x = converted(total(x, axes, False), x.dtype) if axes else x
    return x, tuple(label for label in labels if label in kept)


def _unstretched(x: Array, labels: Labels, sizes: dict[int, int]) -> Term:
    """Without the axes of one that broadcast: the term is the same all along their labels."""
    own = [(k, n) for k, n in zip(labels, x.shape, strict=True) if n == sizes[k]]
    return arranged(x, (), tuple(n for _, n in own)), tuple(k for k, _ in own)


def _product(terms: list[Term], result: Labels, path: list[tuple[int, ...]]) -> Term:
    for step in path:
        term, *others = [terms[k] for k in sorted(step)]
        terms = [t for k, t in enumerate(terms) if k not in step]
        while others:
            other = others.pop(0)
            later = result + tuple(k for _, labels in terms + others for k in labels)
            term = contract(_summed(term, later + other[1]), _summed(other, later + term[1]), later)
        terms.append(term)
    return _summed(terms[0], result)


@implements(np.einsum)
def einsum(
    *operands: Any,
    out: Any = None,
    optimize: Any = False,
    dtype: Any = None,
    order: Any = "K",
    casting: Any = "safe",
) -> Array:
    text, arrays = _read(operands)
    shapes = tuple(x.shape for x in arrays)
    inputs, result, sizes = _parse(text, shapes)
    if isinstance(optimize, list):
        optimize = tuple(tuple(step) if isinstance(step, list) else step for step in optimize)
    path = _path(text, shapes, optimize)
    order = (order or "K").upper()
    if order not in ("C", "F", "A", "K"):
        raise ValueError(f"order must be one of 'C', 'F', 'A' or 'K', not {order!r}")
    if len(arrays) == 1 and out is None and set(inputs[0]) == set(result):
        # NumPy gives a view here, in the operand's dtype and order whatever was asked for.
        x, labels = _distinct(arrays[0], inputs[0])
        return views.view(transpose, x, tuple(map(labels.index, result)))
    if dtype is None:
        dtype = np.result_type(*[x.dtype for x in (*arrays, out) if x is not None])
    terms = [
        _unstretched(*_distinct(converted(x, dtype, casting), labels), sizes)
        for x, labels in zip(arrays, inputs, strict=True)
    ]
    x, labels = _product(terms, result, path)
    x = arranged(x, [labels.index(k) for k in result], tuple(sizes[k] for k in result))
    if out is not None:
        return deliver(x.copy() if len(arrays) == 1 else x, out, casting)
    return getitem(x, ()) if not result else x.copy(order) if order in "CF" else x


@implements(np.einsum_path)
def einsum_path(*operands: Any, **options: Any) -> Any:
    text, arrays = _read(operands)
    return np.einsum_path(text, *_blanks([x.shape for x in arrays]), **options)
