"""A module's state other than its Parameters, for checkpoints: arrays, and random generators.

Each is stored as an array under its path, with an entry in a manifest that says how to restore it.
Python numbers and strings are taken for settings, which the constructor gives, and are not stored.
"""

import dataclasses
import functools
import json
import random
from collections.abc import Callable, Mapping, MutableMapping, MutableSequence, Sequence
from copy import deepcopy
from typing import Any, Literal, NotRequired, TypeAlias, TypedDict

import numpy as np

from autograd._training.members import Member
from autograd.core.frames import warn
from autograd.core.parameter import Parameter
from autograd.core.tensor import Tensor, to_plain
from autograd.core.types import Array, NDArray, Shape
from autograd.engine import randomness
from autograd.kernels import backend

Update: TypeAlias = Callable[[], None]  # It restores one value, and cannot fail.
BufferKind: TypeAlias = Literal["array", "generator", "scalar", "tensor"]

_STORABLE = "?bBhHiIlLqQefd"  # The dtypes that safetensors has.


class Entry(TypedDict):
    """The manifest's entry for one buffer. Only one that is stored as bytes has all three keys."""

    kind: BufferKind
    dtype: NotRequired[Any]  # As `np.lib.format` describes it.
    shape: NotRequired[Shape]


class Buffers:
    """Saves and restores the buffers among a module's members."""

    def __init__(self, members: Sequence[Member]) -> None:
        self._members = {each.path: each for each in members}

    def stored(self) -> tuple[list[tuple[str, NDArray]], dict[str, Entry]]:
        """The arrays to write, by path, and the manifest."""
        arrays, manifest = [], {}
        for path, member in self._members.items():
            if (kind := _kind_of(member.value)) is None:
                continue
            array = _as_array(member.value, kind)
            if array.dtype.hasobject:
                warn(f"{path} is an object array, which is not saved: convert it with .astype")
                continue
            entry: Entry = {"kind": kind}
            manifest[path] = entry
            if array.dtype.char not in _STORABLE or not array.dtype.isnative:
                entry["dtype"] = np.lib.format.dtype_to_descr(array.dtype)
                entry["shape"] = array.shape
                array = array.reshape(-1).view(np.uint8)
            arrays.append((path, array))
        return arrays, manifest

    def update(self, path: str, entry: Entry, array: NDArray) -> Update:
        """The update that restores one buffer. If that could fail, this raises `ValueError`."""
        if "dtype" in entry:
            array = array.view(np.lib.format.descr_to_dtype(entry["dtype"])).reshape(entry["shape"])
        member = self._members.get(path)
        old: Any = None if member is None else member.value
        if entry["kind"] == "generator":
            return _restoring_generator(old, json.loads(array.tobytes()))
        if _kind_of(old) == entry["kind"] != "scalar":
            now = _as_array(old, entry["kind"])
            if backend.same_bytes(now, array):  # It may be a read-only or shared constant.
                return lambda: None
            fits = (now.shape, now.dtype) == (array.shape, array.dtype)
            if fits and entry["kind"] == "array" and backend.is_writable(old):
                return functools.partial(old.__setitem__, ..., backend.beside(array, old))
        old_array = to_plain(old, "loading") if isinstance(old, Tensor) else old
        value = array[()] if entry["kind"] == "scalar" else backend.beside(array.copy(), old_array)
        return self._assignment(path, Tensor(value) if entry["kind"] == "tensor" else value)

    def _assignment(self, path: str, value: object) -> Update:
        """The update that puts `value` at `path`, where the module may have nothing yet."""
        key: Any
        if (member := self._members.get(path)) is not None:
            holder, key = member.holder, member.key
        else:
            above, _, key = path.rpartition(".")
            if above not in self._members:
                return lambda: None  # It is within a cache that this module has yet to make.
            holder = self._members[above].value
        if isinstance(holder, MutableSequence):
            return functools.partial(_put, holder, int(key), value)
        if isinstance(holder, MutableMapping):
            return functools.partial(holder.__setitem__, key, value)
        if isinstance(holder, tuple | Mapping) and member is not None:
            raise ValueError(f"cannot be replaced within a {type(holder).__name__}: use a list")
        if hasattr(holder, "__dict__") or dataclasses.is_dataclass(holder):
            return functools.partial(object.__setattr__, holder, key, value)
        return lambda: None


def _put(holder: MutableSequence[object], position: int, value: object) -> None:
    """Set or append. Buffers load in the order of saving, so a list regains its saved length."""
    if position < len(holder):
        holder[position] = value
    elif position == len(holder):
        holder.append(value)


def _kind_of(x: object) -> BufferKind | None:
    """How `x` is stored, or None if it is not a buffer."""
    if isinstance(x, Tensor):
        return None if isinstance(x, Parameter) else "tensor"
    if isinstance(x, randomness.GENERATORS):
        return None if isinstance(x, random.SystemRandom) else "generator"
    if isinstance(x, np.generic):
        return "scalar"
    return "array" if backend.is_buffer(x) else None


def on_host(x: Array) -> NDArray:
    """The values of `x` as a NumPy array in C order."""
    x = to_plain(x, "saving")
    return np.asarray(backend.to_host(x), order="C")


def _as_array(x: Any, kind: BufferKind) -> NDArray:
    if kind == "generator":
        text = json.dumps(randomness.state_of(x), default=np.ndarray.tolist)
        return np.frombuffer(text.encode(), np.uint8)
    return on_host(x)


def _restoring_generator(generator: Any, state: Any) -> Update:
    if isinstance(state, list):  # Python's own generator needs tuples, which JSON lacks.
        state = (state[0], tuple(state[1]), state[2])
    try:
        randomness.restore(deepcopy(generator), state)
    except (AttributeError, LookupError, TypeError, ValueError):
        raise ValueError(
            f"is a random generator of another kind in the file than the module's {generator!r}"
        ) from None
    return functools.partial(randomness.restore, generator, state)
