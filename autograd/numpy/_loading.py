"""Imports the modules that declare ops and NumPy functions, so that no list has to name them."""

import importlib
import pkgutil


def load() -> None:
    for name in ("autograd.ops", "autograd.numpy"):
        for module in pkgutil.iter_modules(importlib.import_module(name).__path__):
            if name == "autograd.ops" or module.name.startswith("_"):
                importlib.import_module(f"{name}.{module.name}")
