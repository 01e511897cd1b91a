"""Named Parameters in a safetensors file, which holds arrays and text and can run no code."""

import collections
import contextlib
import os
import shutil
import uuid
from collections.abc import Sequence
from typing import Any

import numpy as np

from autograd._training.state import State, has_effect
from autograd.core.parameter import Parameter
from autograd.core.tensor import to_plain
from autograd.kernels import backend

FORMAT, VERSION = "autograd", "1"
Path = str | os.PathLike[str]
Named = Sequence[tuple[str, Parameter]]


def _safetensors() -> Any:
    try:
        import safetensors.numpy
    except ImportError as error:
        raise ImportError("checkpoints need safetensors: pip install safetensors") from error
    return safetensors


def _as_stored(parameter: Parameter) -> Any:
    array = to_plain(parameter, "saving")
    array = np.asarray(array.get() if backend.on_device(array) else array, order="C")
    return np.stack([array.real, array.imag], -1) if array.dtype.kind == "c" else array


def _stored_shape(parameter: Parameter) -> tuple[int, ...]:
    return parameter.shape + (2,) * (parameter.dtype.kind == "c")


def write(path: Path, named: Named, holds: str) -> None:
    """Whatever goes wrong, `path` is afterwards either the old file or the whole new one."""
    has_effect("it saves a checkpoint")
    library = _safetensors()
    counts = collections.Counter(name for name, _ in named)
    if repeated := [name for name, count in counts.items() if count > 1]:
        raise ValueError(f"several Parameters are called {repeated}: give them distinct keys")
    arrays = {name: _as_stored(parameter) for name, parameter in named}
    target = os.path.realpath(path)  # a link stays a link
    folder = os.path.dirname(target)
    if not os.path.isdir(folder):
        raise FileNotFoundError(f"cannot save to {path}: make the folder {folder} first")
    temporary = os.path.join(folder, f".{uuid.uuid4().hex}.partial")
    metadata = {"format": FORMAT, "format_version": VERSION, "holds": holds}
    try:
        with open(temporary, "xb") as file:
            usual = os.fstat(file.fileno()).st_mode  # safetensors makes its files private
        try:
            library.numpy.save_file(arrays, temporary, metadata)
        except library.SafetensorError as error:
            raise OSError(f"cannot save to {path}, which is as it was: {error}") from None
        with open(temporary, "r+b") as file:
            os.fsync(file.fileno())  # or a power cut could leave the new name on no data
        os.chmod(temporary, usual)
        with contextlib.suppress(FileNotFoundError):
            shutil.copymode(target, temporary)
        os.replace(temporary, target)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.remove(temporary)


def read(path: Path, named: Named, holds: str) -> None:
    """Assign to every Parameter or, if anything is wrong with the file, to none."""
    has_effect("it loads a checkpoint")
    library = _safetensors()
    open(path, "rb").close()  # for Python's own errors, which name the path
    try:
        with library.safe_open(os.fspath(path), "numpy") as file:
            problems, values = _contents(file, dict(named), holds)
    except library.SafetensorError as error:
        problems = [f"it is truncated, damaged or not a safetensors file ({error})"]
    if problems:
        raise ValueError(f"cannot load {path}, so nothing was changed:\n  " + "\n  ".join(problems))
    while values:  # one at a time, so that there are never more than two copies
        parameter, array = values.pop()
        parameter.assign(array)


def _contents(file: Any, named: dict[str, Parameter], holds: str) -> tuple[list[str], list[Any]]:
    metadata, names = file.metadata() or {}, set(file.keys())
    version = metadata.get("format_version")
    if version is None and holds == "module":  # weights from elsewhere, with no generator's state
        named = {name: p for name, p in named.items() if name in names or not isinstance(p, State)}
    elif version not in (None, VERSION):
        return [f"it has format version {version}, and this release reads {VERSION}: upgrade"], []
    problems, values = [], []
    if metadata.get("holds", holds) != holds:
        problems.append(f"it holds the state of {metadata['holds']!r}, and not of {holds!r}")
    if missing := [name for name in named if name not in names]:
        problems.append(f"missing from the file: {', '.join(missing)}")
    if unexpected := sorted(names.difference(named)):
        problems.append(f"unexpected in the file: {', '.join(unexpected)}")
    for name, parameter in named.items():
        if name in names:
            try:
                values.append((parameter, _converted(file, name, parameter)))
            except ValueError as error:
                problems.append(f"{name} {error}")
    return problems, values


def _converted(file: Any, name: str, parameter: Parameter) -> Any:
    stored = file.get_slice(name)
    shape, expected = tuple(stored.get_shape()), _stored_shape(parameter)
    if shape != expected:
        raise ValueError(f"has shape {shape} in the file, but should have {expected}")
    dtype = np.empty(0, parameter.dtype).real.dtype
    try:
        array = file.get_tensor(name)
    except (TypeError, AttributeError):  # bfloat16 and the like
        raise ValueError(f"is {stored.get_dtype()}, which NumPy lacks: save it as F32") from None
    if array.dtype.kind != dtype.kind:
        raise ValueError(f"is {array.dtype} in the file, but should be {dtype}")
    try:
        with np.errstate(over="raise"):
            array = array.astype(dtype, copy=False)
    except FloatingPointError:
        raise ValueError(f"has values that are too large for {dtype}") from None
    return array.view(parameter.dtype)[..., 0] if parameter.dtype.kind == "c" else array
