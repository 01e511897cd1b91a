"""Removes the tracer's Tensors from whatever a traced call leaves behind, when `jit` gives up.

The call has happened and is not repeated. Its result, and every value that it stored, must become
what the function would have made without `jit`: the same types, sharing memory in the same way.
"""

import collections
import functools
import types

import numpy as np

from autograd.compiler.capture.results import Results, ViewStep, is_value, viewed
from autograd.compiler.guards import purity
from autograd.compiler.guards.signature import Signature
from autograd.compiler.guards.state import Items, Slot, attributes_of
from autograd.core.parameter import Parameter
from autograd.core.sizes import Size, sizes_in, substituted
from autograd.core.storage import slowest_first
from autograd.core.tensor import UNTRACKED, Tensor, current, decided, twin
from autograd.core.types import Array, OpArgument, Operand, Tree
from autograd.engine.mutation import views
from autograd.kernels import backend


class Unwrapper:
    """Maps any object to its counterpart without the tracer, changing it in place if it can."""

    def __init__(self, results: Results, call: Signature) -> None:
        self._results, self._call = results, call
        # By id: each object and its counterpart. Holding the object keeps its id from being reused.
        self._done: dict[int, tuple[object, object]] = {}

    def __call__(self, x: Tree) -> Tree:
        if type(x) is Size or type(x) is slice:
            return substituted(x, int)
        key, results = id(x), self._results
        if key in self._done:
            return self._done[key][1]
        if key in results.arguments:
            return self._call.arrays[results.arguments[key]]
        if key in results.containers:
            return self._call.mutable[results.containers[key]]
        if key in results.known or is_value(x) or isinstance(x, Parameter):
            return x
        self._done[key] = x, x  # This ends the recursion if the object contains itself.
        new = self._tensor(x) if isinstance(x, Tensor) else self._object(x)
        self._done[key] = x, new
        return new

    def _tensor(self, t: Tensor) -> Operand:
        root, tracer = views.root_of(t), self._results.tracer
        if root is not t and not isinstance(root, Parameter):
            steps = [
                ViewStep(step.op, tuple(map(_as_index, step.args)), step.writable)
                for step in views.lineage(t)
            ]
            return viewed(self(root), steps)
        if t.traced_by.level > tracer.level:
            # It has outlived a transform inside the function, and would do so without `jit` too.
            if isinstance(t.primal, Tensor):
                inner = self(t.primal)
                t.primal = inner.primal if _is_untracked(inner) else inner
            return t
        form, now = self._results.form(t), current(t)
        if now.traced_by is not tracer:
            return now.primal if now.traced_by is UNTRACKED and form.origins is None else t
        return form.of(_own_copy(now.primal, t))

    def _object(self, x: object) -> object:
        if isinstance(x, tuple):
            new = list(map(self, x))
            if any(a is not b for a, b in zip(x, new, strict=True)):
                old, x = x, tuple.__new__(type(x), new)
                getattr(x, "__dict__", {}).update(getattr(old, "__dict__", {}))
        elif isinstance(x, list | dict | collections.deque):
            Items(x).repair(self)
        elif isinstance(x, set | frozenset):
            for item in x:
                self(item)
            if isinstance(x, set):
                Items(x).repair(self)
            elif type(x) is frozenset and [*sizes_in(list(x))]:
                return frozenset(substituted(list(x), int))
        elif isinstance(x, np.ndarray) and x.dtype == object:
            for index in np.ndindex(x.shape):
                if (item := self(x[index])) is not x[index]:
                    x[index] = item
        elif isinstance(x, types.MethodType):
            owner = self(x.__self__)
            return x if owner is x.__self__ else getattr(owner, x.__name__)
        elif isinstance(x, functools.partial):
            return type(x)(self(x.func), *self(x.args), **self(x.keywords))
        elif isinstance(x, types.FunctionType):
            x.__defaults__, x.__kwdefaults__ = self(x.__defaults__), self(x.__kwdefaults__)
            for cell in x.__closure__ or ():
                Slot(cell, "cell_contents").repair(self)
        elif isinstance(x, BaseException):
            x.args = self(x.args)
        if not purity.is_ours(type(x)):
            for each in attributes_of(x):
                each.repair(self)
        return x


def _is_untracked(x: object) -> bool:
    return isinstance(x, Tensor) and x.traced_by is UNTRACKED


def _as_index(x: OpArgument) -> OpArgument:
    """An argument of a view's op, with the value in place of an index that was traced."""
    return decided(x.primal) if isinstance(x, Tensor) else substituted(x, int)


def _own_copy(value: Array, root: Tensor) -> Array:
    """The value of `root` in memory of its own, laid out as NumPy would have it.

    The tracer lets values share memory because it never changes one, but the caller may.
    """
    if isinstance(value, Tensor):
        return twin(value)
    order = slowest_first(root.shape, views.strides(root))
    laid_out = views.in_order(value, order)
    return backend.copy(laid_out)
