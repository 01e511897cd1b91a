"""Hides the frames of hooks from the functions that count frames."""

import sys
import warnings
from collections.abc import Iterator
from types import FrameType
from typing import Any

from autograd.core.frames import outwards
from autograd.source.rewriting import is_hook
from autograd.source.routes import replaces


def _visible(frame: FrameType) -> Iterator[tuple[int, FrameType]]:
    """The frames of the program itself from `frame` outwards, each with its true distance."""
    for distance, each in enumerate(outwards(frame)):
        if not is_hook(each):
            yield distance, each


@replaces(warnings.warn)
def _warn(
    message: Any, category: Any = None, stacklevel: int = 1, *args: Any, **options: Any
) -> None:
    frames = _visible(sys._getframe())
    level, skipped = 1 << 20, options.pop("skip_file_prefixes", ())
    remaining = max(stacklevel, 2 if skipped else 1)
    for k, (distance, frame) in enumerate(frames):
        remaining -= not (k and frame.f_code.co_filename.startswith(skipped))
        if not remaining:
            level = distance + 1
            break
    warnings.warn(message, category, level, *args, **options)


@replaces(sys._getframe)
def _getframe(depth: int = 0, /) -> FrameType:
    for k, (_, frame) in enumerate(_visible(sys._getframe())):
        if k >= depth:
            return frame
    raise ValueError("call stack is not deep enough")
