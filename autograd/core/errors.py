"""Errors that several layers raise, and finding the user's line for them."""

import linecache
import os
import sys
import warnings
from types import FrameType
from typing import NamedTuple

import numpy as np

from autograd.kernels import backend

_LIBRARIES = tuple(
    os.path.dirname(path) + os.sep
    for path in (os.path.dirname(__file__), backend.__file__, np.__file__)
)
RULE_FILE = "<autograd rule>"


class GradientWarning(UserWarning):
    """A derivative may be wrong or incomplete. The message names the cause and the remedy."""


class ConversionError(TypeError):
    """A Tensor was asked for a plain value that would lose what a transform knows of it."""


class PlaceError(TypeError, ValueError):
    """Arrays that must be on one device are not. CuPy has either type for that, by the case."""


class Location(NamedTuple):
    file: str
    line: int

    def __str__(self) -> str:
        text = linecache.getline(self.file, self.line).strip()
        return f"{self.file}, line {self.line}" + (f": {text}" if text else "")


def is_library_file(file: str) -> bool:
    return file.startswith(_LIBRARIES) or file == RULE_FILE


def user_location() -> Location:
    """The innermost line on the stack that is neither ours nor NumPy's."""
    frame: FrameType = sys._getframe(1)
    while frame.f_back is not None and is_library_file(frame.f_code.co_filename):
        frame = frame.f_back
    return Location(frame.f_code.co_filename, frame.f_lineno)


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the user's line, however many of our own calls lie between."""
    frame, level = sys._getframe(0), 1
    while frame.f_back is not None and is_library_file(frame.f_code.co_filename):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def no_rule(name: str, where: Location) -> NotImplementedError:
    return NotImplementedError(
        f"a gradient must pass through {name}, which has no derivative rule.\n  At {where}\n"
        "Give it one with autograd.primitive and .bprop, or cut it off with stop_gradient."
    )


def unwrapped(error: BaseException) -> ConversionError | None:
    """Our own error, if NumPy replaced it with "setting an array element with a sequence"."""
    cause = error.__cause__
    if isinstance(cause, ConversionError) and str(error).startswith("setting an array element"):
        return ConversionError(*cause.args).with_traceback(error.__traceback__)
    return None
