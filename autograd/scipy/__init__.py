"""SciPy's functions with derivatives. Each submodule is imported on first use."""

import importlib
from types import ModuleType

from autograd.overloads.scipy import SUBMODULES

try:
    importlib.import_module("scipy")
except ImportError as error:
    raise ImportError(
        "autograd.scipy needs SciPy: pip install scipy, or install this package with its "
        'extra, as in pip install ".[scipy]"'
    ) from error

__all__ = list(SUBMODULES)


def __getattr__(name: str) -> ModuleType:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return importlib.import_module(f"{__name__}.{name}")
