"""The compiled core, which does what every eager op pays for. Everything works without it.

Note [The compiled core]
------------------------
The Python of `core`, `engine` and `source` is the reference, and handles every case. The core takes
the common cases, and hands any other to that Python at once, before it has changed anything. It has
no derivative rule of its own: `engine.formulas` turns the ops' rules into programs that it runs.

    core.pyx        its links to the Python, and the list of its parts
    tensors.pxi     the fields and operators of Tensors and traces
    formulas.pxi    runs an op's programs, which `programs.h` executes
    arrays.pxi      products, which `products.h` divides among threads, and concatenations
    variables.pxi   the tape's entries; see Note [Flat entries]
    recording.pxi   ops in reverse mode, in forward mode and under `vmap`
    indexing.pxi    elements and slices of Tensors
    buffers.pxi     elements and slices of plain arrays that hold tracked values
    backward.pxi    the loop of the backward pass, and accumulation
    hooks.pxi       the hooks of followed code
    memory_pool.h   keeps freed arrays for the next call
"""

import enum
import importlib
import os
from typing import Any


class Mode(enum.IntEnum):
    """What the core does with the ops of a trace. With `REFERENCE`, it leaves all to Python."""

    REFERENCE, TAPE, FORWARD, BATCH = range(4)


def _load() -> Any:
    if os.environ.get("AUTOGRAD_COMPILED_CORE") == "0":
        return None
    try:
        return importlib.import_module("autograd._compiled.core")
    except ModuleNotFoundError:  # There was no C compiler when the package was installed.
        return None


CORE = _load()


def has_compiled_core() -> bool:
    """Whether the compiled core is in use. Without it, eager mode is slower and otherwise the same.

    Returns:
        False if the package was installed without a C compiler, if it runs from a checkout that
        has not been built, or if `AUTOGRAD_COMPILED_CORE` is 0.

    Example:
        >>> has_compiled_core() in (True, False)
        True
    """
    return CORE is not None
