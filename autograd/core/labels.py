"""Tells the labelled arrays of pandas and xarray from plain ones.

Their arithmetic aligns by label, and their reductions skip NaN. So they cannot simply be converted
to arrays when they meet a Tensor. `overloads.interop` registers an adapter for each library.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, Protocol

from autograd.core.tensor import Tensor
from autograd.core.types import Array, Tree


class Adapter(Protocol):
    """What the engine needs to know about one library's labelled arrays."""

    def recognises(self, kind: type) -> bool: ...

    def strip(self, x: Any) -> Array:
        """The Tensor or array under the labels of `x`."""

    def label(self, values: Any, model: Any) -> Any:
        """`values`, a Tensor or an array, with the labels of `model`."""

    def combine(self, fn: Callable[..., Any], name: str, operands: Sequence[Any]) -> Any:
        """Apply the ufunc called `name` as the library would. `fn` does so for bare operands."""


ADAPTERS: list[Adapter] = []


def _find_adapter(kind: type) -> Adapter | None:
    return next((adapter for adapter in ADAPTERS if adapter.recognises(kind)), None)


adapter_for: Callable[[type], Adapter | None] = functools.lru_cache(maxsize=256)(_find_adapter)


def adapter_among(operands: Sequence[object]) -> Adapter | None:
    for x in operands:
        if (adapter := adapter_for(type(x))) is not None:
            return adapter
    return None


def derives_from(kind: type, package: str, *names: str) -> bool:
    """Whether `kind` is or extends one of these classes, without importing their package."""
    ours = (base for base in kind.__mro__ if str(base.__module__).partition(".")[0] == package)
    return any(base.__name__ in names for base in ours)


def is_pandas(x: object) -> bool:
    return derives_from(type(x), "pandas", "Series", "DataFrame")


def bare(x: Tree) -> Tree:
    """The Tensor under the labels of `x`, if there is one. Anything else is returned as it is."""
    adapter = adapter_for(type(x))
    return values if adapter and isinstance(values := adapter.strip(x), Tensor) else x


def labelled_like(values: Array, model: object) -> Tree:
    """`values` with the labels of `model`, if that has any."""
    adapter = adapter_for(type(model))
    return values if adapter is None else adapter.label(values, model)
