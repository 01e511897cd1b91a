"""Lets `autograd.scipy` follow the functions that SciPy writes in Python."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from autograd.core.tensor import ACTIVE
from autograd.overloads.scipy.bridge import rest_of
from autograd.source.following import call_back


def followed_from(source: object) -> Callable[[str], Any]:
    """A module's `__getattr__`, for the names of `source` that have no rule of their own.

    A Python function that it finds is followed while a derivative is being taken, even if its
    caller has no source. At other times it runs on the plain values, as one op.
    """
    as_one_op = rest_of(source)

    @functools.cache
    def find(name: str) -> object:
        whole = as_one_op(name)
        found = getattr(source, name)
        if isinstance(whole, np.ufunc) or not inspect.isfunction(getattr(found, "__func__", found)):
            return whole

        @functools.wraps(found)
        def followed(*args: object, **kwargs: object) -> object:
            active = ACTIVE.get()
            while active is not None and not active.differentiates:
                active = active.outer
            return whole(*args, **kwargs) if active is None else call_back(found, *args, **kwargs)

        return followed

    return find
