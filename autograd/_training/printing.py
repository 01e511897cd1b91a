"""The `repr` of a module: its settings, and the layers within it."""

import textwrap
from collections.abc import Iterator
from typing import Any

from autograd._training.members import children
from autograd.core.naming import name_of
from autograd.core.parameter import Parameter


def described(module: Any, module_type: type, around: tuple[int, ...] = ()) -> str:
    """The text for `module`, which lies within the modules and containers with the ids `around`."""
    settings = module.extra_repr()
    lines = [
        f"({path}): {text}"
        for path, x in _parts(module, module_type, around)
        # A layer's settings tell the shapes of its weights.
        if not (settings and isinstance(x, Parameter))
        for text in [_text(x, module_type, (*around, id(module)))]
    ]
    if not lines:
        return f"{type(module).__name__}({settings})"
    body = textwrap.indent("\n".join([settings, *lines] if settings else lines), "  ")
    return f"{type(module).__name__}(\n{body}\n)"


def _parts(x: object, module_type: type, around: tuple[int, ...]) -> Iterator[tuple[str, object]]:
    """The modules, Parameters and functions in `x` and in its containers, with their paths."""
    for _, key, child in children(x, module_type) or ():
        if isinstance(child, Parameter) or callable(child):
            yield str(key), child
        elif id(child) not in around:
            for path, part in _parts(child, module_type, (*around, id(child))):
                yield f"{key}.{path}", part


def _text(x: Any, module_type: Any, around: tuple[int, ...]) -> str:
    if isinstance(x, Parameter):
        return f"{type(x).__name__}(shape={x.shape}, dtype={x.dtype})"
    if not isinstance(x, module_type):
        return name_of(x)
    if id(x) in around:
        return "..."
    has_own_repr = type(x).__repr__ is not module_type.__repr__
    return repr(x) if has_own_repr else described(x, module_type, around)
