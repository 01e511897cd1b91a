"""Walks the call stack, so that a message can name the user's line and not one of ours."""

import linecache
import os
import re
import sys
import warnings
from collections.abc import Iterator
from types import CodeType, FrameType, ModuleType
from typing import NamedTuple

import numpy as np

from autograd.kernels import backend

GENERATED_FILE = "<autograd rule>"  # The file name under which we compile generated Python.
PACKAGE_FOLDER = os.path.join(os.path.dirname(os.path.dirname(__file__)), "")
CORE_FOLDER = "autograd/_compiled/"  # This is how a traceback names the files of the compiled core.
# In a checkout, `kernels/` lies outside the package's folder.
_OWN_FOLDERS = (
    PACKAGE_FOLDER,
    os.path.join(os.path.dirname(os.path.dirname(backend.__file__)), ""),
)
_LIBRARY_FOLDERS = (*_OWN_FOLDERS, os.path.join(os.path.dirname(np.__file__), ""))
_INSTALLED = re.compile(r"[/\\](site|dist)-packages[/\\]")


class Location(NamedTuple):
    """A line of source code."""

    file: str
    line: int

    def __str__(self) -> str:
        text = linecache.getline(self.file, self.line).strip()
        return f"{self.file}, line {self.line}" + (f": {text}" if text else "")


def is_own_file(file: str) -> bool:
    return file.startswith(_OWN_FOLDERS) or file == GENERATED_FILE


def is_installed_file(file: str) -> bool:
    return _INSTALLED.search(file) is not None


def is_library_file(file: str) -> bool:
    """Whether `file` is ours or NumPy's."""
    return file.startswith(_LIBRARY_FOLDERS) or file == GENERATED_FILE


def is_rewritten(code: CodeType) -> bool:
    """Whether `code` is followed. Only `source.rewriting` makes a module a constant."""
    return ModuleType in map(type, code.co_consts)


def outwards(frame: FrameType | None) -> Iterator[FrameType]:
    """`frame`, its caller, and so on to the bottom of the stack."""
    while frame is not None:
        yield frame
        frame = frame.f_back


def module_name(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__", ""))


def frames_up_to_user() -> list[FrameType]:
    """The frames from the caller's outwards, up to and including the first of the user's code."""
    frames = []
    for frame in outwards(sys._getframe(1)):
        frames.append(frame)
        if not is_library_file(frame.f_code.co_filename):
            break
    return frames


def user_frame() -> FrameType:
    """The innermost frame on the stack that is neither ours nor NumPy's."""
    return frames_up_to_user()[-1]


def user_location() -> Location:
    frame = user_frame()
    return Location(frame.f_code.co_filename, frame.f_lineno)


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the user's line, however many of our own calls lie between."""
    warnings.warn(message, category, stacklevel=len(frames_up_to_user()))
