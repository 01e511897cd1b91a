"""The entries of a sparse Jacobian, from one product for each colour; see `sparsity`.

A pattern is kept for later calls. Those may take another path through the function, so each call
takes one more product, with a random vector, and holds the matrix to it.
"""

import contextlib
from typing import Any

import numpy as np

from autograd.core.interrupts import interruptible
from autograd.core.naming import named_after
from autograd.core.operands import as_array
from autograd.core.tensor import has_effect, plain_value
from autograd.core.types import Array, NDArray, Tree
from autograd.engine.batching import is_batched, over_examples
from autograd.engine.mutation import buffers
from autograd.engine.randomness import Draws
from autograd.kernels import backend
from autograd.ops.families import constant
from autograd.source.following import follow
from autograd.transforms import sparsity
from autograd.transforms.grad import vjp
from autograd.transforms.jvp import jvp
from autograd.transforms.results import split_aux
from autograd.transforms.selection import Selection
from autograd.transforms.sparsity import Pattern, Vectorial
from autograd.transforms.types import Function

_BUDGET = 2**16  # A batch of products with more elements than this would outgrow the cache.


def _on_host(x: Array) -> NDArray:
    return backend.to_host(plain_value(x))


class _Products:
    """Products of the Jacobian of `f` at `x`, or of its transpose, with the rows of a matrix."""

    def __init__(self, f: Vectorial, x: Array) -> None:
        self._f, self._x = f, x
        self.y, self._pull = vjp(f, x)

    def __call__(self, seeds: NDArray, transposed: bool) -> list[Array]:
        f, x = self._f, self._x
        like = self.y if transposed else x
        one = self._pull if transposed else lambda v: jvp(f, (x,), (v,))[1:]
        at_once, found = max(_BUDGET // max(x.size, self.y.size, 1), 1), list[Any]()
        for start in range(0, len(seeds), at_once):
            chunk = constant(seeds[start : start + at_once].astype(like.dtype, copy=False), x)
            found += one(chunk[0]) if len(chunk) == 1 else over_examples(one, [chunk])
        return found


class _Scheme:
    """How to get the entries of `pattern`, by colouring its columns or else its rows."""

    def __init__(self, pattern: Pattern) -> None:
        self.pattern = pattern
        by_columns, by_rows = map(sparsity.coloured, (pattern, pattern.T.tocsr()))
        self._transposed = by_rows.cost <= 2 * by_columns.cost  # A tape serves all its products.
        _, is_long, colours = chosen = by_rows if self._transposed else by_columns
        rows = np.repeat(np.arange(pattern.shape[0]), np.diff(pattern.indptr))
        outer, inner = (pattern.indices, rows) if self._transposed else (rows, pattern.indices)
        self._colours, self._count, self._long = colours, chosen.size, np.flatnonzero(is_long)
        self._probe = np.random.default_rng(0).uniform(0.5, 1, len(colours))
        # The place of each entry among the products, when those are laid end to end.
        among_long = (np.cumsum(is_long) - 1)[outer] * len(colours) + inner
        self._places = np.where(
            is_long[outer],
            chosen.size * len(is_long) + among_long,
            colours[inner] * len(is_long) + outer,
        )

    def entries(self, products: _Products) -> Array:
        seeds = self._colours == np.arange(self._count)[:, None]
        parts = products(seeds, self._transposed)
        if len(self._long):
            units = self._long[:, None] == np.arange(self.pattern.shape[self._transposed])
            parts += products(units, not self._transposed)
        joined = np.concatenate([part.ravel() for part in parts])
        return np.take(joined, constant(self._places, joined))

    def is_complete(self, entries: Array, products: _Products) -> bool:
        """Whether the Jacobian seems to have no entry outside the pattern."""
        pattern, expected = self.pattern, _on_host(products(self._probe[None], self._transposed)[0])
        matrix = type(pattern)((_on_host(entries), pattern.indices, pattern.indptr), pattern.shape)
        matrix, precision = matrix.T if self._transposed else matrix, np.finfo(entries.dtype).eps
        with np.errstate(all="ignore"):
            gap = abs(matrix @ self._probe - expected) / precision**0.65
            return not np.any(gap > abs(expected)) or not np.any(gap > abs(matrix) @ self._probe)


def _matrix(pattern: Pattern, entries: Array) -> Any:
    parts = _on_host(entries), pattern.indices.copy(), pattern.indptr.copy()
    matrix = type(pattern)(parts, shape=pattern.shape)
    if buffers.is_tracked(entries):
        matrix.data = matrix.data.copy()
        buffers.put(matrix.data, ..., entries)
    return matrix


class SparseJacobian:
    """Gives Jacobians as `csr_array`s, and keeps their pattern. That may be `given`."""

    def __init__(self, given: Any = None) -> None:
        self._is_given, self._known = given is not None, None
        if given is not None:
            if np.ndim(given) != 2:
                raise TypeError("sparse must be True, or a matrix whose entries are the pattern")
            rows, columns = given.tocoo().coords if hasattr(given, "tocoo") else np.nonzero(given)
            self._known = _Scheme(sparsity.pattern_of(rows, columns, np.shape(given)))

    def __call__(self, f: Vectorial, x: Array) -> Any:
        products, known = _Products(f, x), self._known
        if known is not None and known.pattern.shape != (shape := (products.y.size, x.size)):
            if self._is_given:
                raise ValueError(
                    f"the pattern has shape {known.pattern.shape}, but the Jacobian has {shape}"
                )
            known = None
        if known is not None and known.is_complete(entries := known.entries(products), products):
            return _matrix(known.pattern, entries)
        pattern = sparsity.detected(f, plain_value(x))
        wider = _Scheme(pattern if known is None else pattern + known.pattern)
        pattern, entries = wider.pattern, wider.entries(products)
        if known is None or not self._is_given:
            self._known = wider
            return _matrix(pattern, entries)
        is_given = (pattern.astype(np.int8) + known.pattern).data > 1
        for k in np.flatnonzero(~is_given & (_on_host(entries) != 0))[:1]:
            entry = int(np.searchsorted(pattern.indptr, k, "right")) - 1, int(pattern.indices[k])
            raise ValueError(
                f"the pattern lacks the entry {entry}, which is not zero: add it, or pass "
                "sparse=True to have the pattern found"
            )
        return _matrix(known.pattern, entries[constant(np.flatnonzero(is_given), x)])


def sparse_jacobian(fn: Function, selection: Selection, has_aux: bool, sparse: Any) -> Function:
    """The function that `jacobian(fn, sparse=sparse)` gives."""
    finder = SparseJacobian(None if sparse is True else sparse)

    @interruptible
    def jacobian(*args: Any, **kwargs: object) -> Tree:
        k = selection.positions(len(args))[0] if selection.single_position else None
        x = as_array(0 if k is None or isinstance(args[k], dict) else args[k])
        if k is None or selection.has_weights or x.ndim != 1 or x.dtype.kind != "f":
            raise TypeError(
                "a sparse Jacobian is by one argument, which must be a vector of real floats: "
                "flatten the inputs into one, and take it apart in the function"
            )
        if is_batched(x):
            raise TypeError("sparse matrices cannot be batched: use a loop in place of vmap")
        has_effect("it returns a sparse matrix")
        draws, auxes = Draws(fn, args, kwargs), list[Tree]()

        def f(v: Array) -> Array:
            with draws.again() if auxes else contextlib.nullcontext():
                value, aux = split_aux(follow(fn, (*args[:k], v, *args[k + 1 :]), kwargs), has_aux)
            auxes[:] = [aux]
            y = as_array(value)
            if y.ndim > 1 or y.dtype.kind != "f":
                raise TypeError(
                    f"a sparse Jacobian is of a vector of real floats, but the function gives "
                    f"{y.dtype} of shape {y.shape}: flatten it with .ravel()"
                )
            return y.reshape(-1)

        matrix = finder(f, x)
        if has_aux:  # Those of the earlier runs belong to traces that have ended.
            f(x.copy())
        return (matrix, auxes[0]) if has_aux else matrix

    return named_after(fn, jacobian)
