"""Named Parameters in a safetensors file, which holds arrays and text and can run no code."""

import collections
import functools
import json
import os
from collections.abc import Sequence
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np

from autograd._training.buffers import Buffers, Update, on_host
from autograd._training.files import Path, replacing
from autograd._training.members import is_generator
from autograd.core.parameter import Parameter
from autograd.core.tensor import has_effect
from autograd.core.types import NDArray, Shape
from autograd.kernels import backend

FORMAT, VERSION = "autograd", "1"
Named: TypeAlias = Sequence[tuple[str, Parameter]]


def _safetensors() -> ModuleType:
    try:
        import safetensors.numpy
    except ImportError as error:
        raise ImportError("checkpoints need safetensors: pip install safetensors") from error
    return safetensors


def _as_stored(parameter: Parameter) -> NDArray:
    """The array for the file. A complex one gets a last axis for its real and imaginary parts."""
    array = on_host(parameter)
    return np.stack([array.real, array.imag], -1) if array.dtype.kind == "c" else array


def _stored_shape(parameter: Parameter) -> Shape:
    return parameter.shape + (2,) * (parameter.dtype.kind == "c")


def write(path: Path, named: Named, holds: str, buffers: Buffers | None = None) -> None:
    """Save a checkpoint. Whatever goes wrong, `path` is either the old file or the whole new one.

    `holds` says whose state it is, such as "module" or "AdamW", and `read` must be given the same.
    """
    has_effect("it saves a checkpoint")
    library = _safetensors()
    extra, manifest = ([], {}) if buffers is None else buffers.stored()
    pairs = [*[(name, _as_stored(parameter)) for name, parameter in named], *extra]
    counts = collections.Counter(name for name, _ in pairs)
    if repeated := [name for name, count in counts.items() if count > 1]:
        raise ValueError(f"several Parameters are called {repeated}: give them distinct keys")
    metadata = {"format": FORMAT, "format_version": VERSION, "holds": holds}
    metadata["checksums"] = json.dumps({name: backend.checksum(array) for name, array in pairs})
    if manifest:
        metadata["buffers"] = json.dumps(manifest)
    with replacing(path) as temporary:
        try:
            library.numpy.save_file(dict(pairs), temporary, metadata)
        except library.SafetensorError as error:
            raise OSError(f"cannot save to {path}, which is as it was: {error}") from None


def read(
    path: Path, named: Named, holds: str, buffers: Buffers | None = None, strict: bool = True
) -> None:
    """Assign to every Parameter and buffer or, if anything is wrong with the file, to none.

    Unless it is `strict`, it skips the names that only the file has, or only `named`.
    """
    has_effect("it loads a checkpoint")
    library = _safetensors()
    open(path, "rb").close()  # This raises Python's own errors, which name the path.
    try:
        with library.safe_open(os.fspath(path), "numpy") as file:
            problems, updates = _contents(file, dict(named), holds, buffers or Buffers([]), strict)
    except (library.SafetensorError, json.JSONDecodeError) as error:
        problems = [f"it is truncated, damaged or not a safetensors file ({error})"]
    if problems:
        raise ValueError(f"cannot load {path}, so nothing was changed:\n  " + "\n  ".join(problems))
    updates.reverse()
    while updates:  # Each array is freed once it is assigned, so at most two copies exist.
        updates.pop()()


def _contents(
    file: Any, named: dict[str, Parameter], holds: str, buffers: Buffers, strict: bool
) -> tuple[list[str], list[Update]]:
    """The problems with the file, and the updates that would load it."""
    metadata, names = file.metadata() or {}, set(file.keys())
    version = metadata.get("format_version")
    if version is None and holds == "module":
        # The file holds another library's weights, so it need not have our generators' state.
        named = {name: p for name, p in named.items() if name in names or not is_generator(p)}
    elif version not in (None, VERSION):
        return [f"it has format version {version}, and this release reads {VERSION}: upgrade"], []
    checksums, manifest = (json.loads(metadata.get(key, "{}")) for key in ("checksums", "buffers"))
    problems = []
    updates: list[Update] = []
    if metadata.get("holds", holds) != holds:
        problems.append(f"it holds the state of {metadata['holds']!r}, and not of {holds!r}")
    # A partial load that matches nothing is a mistake, such as a prefix on every name.
    strict = strict or names.isdisjoint(named)
    if strict and (missing := [name for name in named if name not in names]):
        problems.append(f"missing from the file: {', '.join(missing)}")
    if strict and (unexpected := sorted(names.difference(named, manifest))):
        problems.append(f"unexpected in the file: {', '.join(unexpected)}")
    for name in {**named, **manifest}:
        try:
            if name in names:
                array = _checked(file, name, checksums.get(name))
                if name in named:
                    value = _converted(array, named[name])
                    updates.append(functools.partial(named[name].assign, value))
                else:
                    updates.append(buffers.update(name, manifest[name], array))
        except ValueError as error:
            problems.append(f"{name} {error}")
    if not strict and any(
        tuple(file.get_slice(name).get_shape()) != _stored_shape(named[name])
        for name in names.intersection(named)
    ):
        problems.append(
            "strict=False skips only unmatched names: to resize a layer, load into a model with "
            "the old shapes, and then assign the new layer"
        )
    return problems, updates


def _checked(file: Any, name: str, checksum: int | None) -> NDArray:
    """The array `name` in the file, which must match its checksum if it has one."""
    try:
        array: NDArray = file.get_tensor(name)
    except (TypeError, AttributeError):  # Its dtype is one such as bfloat16.
        kind = file.get_slice(name).get_dtype()
        raise ValueError(f"is {kind}, which NumPy lacks: save it as F32") from None
    if checksum not in (None, backend.checksum(array)):
        raise ValueError(
            "is damaged, as it does not match its checksum: use another copy of the file. If you "
            "edited it on purpose, remove 'checksums' from its metadata."
        )
    return array


def _converted(array: NDArray, parameter: Parameter) -> NDArray:
    """The inverse of `_as_stored`, which also converts to the precision of `parameter`."""
    expected = _stored_shape(parameter)
    if array.shape != expected:
        raise ValueError(f"has shape {array.shape} in the file, but should have {expected}")
    dtype = np.empty(0, parameter.dtype).real.dtype
    if array.dtype.kind != dtype.kind:
        raise ValueError(f"is {array.dtype} in the file, but should be {dtype}")
    try:
        with np.errstate(over="raise"):
            array = array.astype(dtype, copy=False)
    except FloatingPointError:
        raise ValueError(f"has values that are too large for {dtype}") from None
    return array.view(parameter.dtype)[..., 0] if parameter.dtype.kind == "c" else array
