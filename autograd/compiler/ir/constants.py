"""Tells when two static values are the same, for guards and passes alike."""

import struct
from collections.abc import Hashable
from typing import Any

import numpy as np

# The types whose values are compared with `==`. A float is not one, because `0.0 == -0.0`.
ATOMS = frozenset({type(None), bool, int, str, bytes, type(...), range})


def key_of(x: Any) -> Hashable:
    """A key that is equal for values that no code can tell apart, such as two equal ints.

    The key of any other object is its id, so the caller must keep that object alive.
    """
    kind: Any = type(x)
    if kind in ATOMS:
        return kind, x
    if kind is float:
        return kind, struct.pack("d", x)
    if kind is complex or kind is slice:
        return kind, repr(x)
    if kind is tuple:
        return kind, *map(key_of, x)
    if isinstance(x, np.generic):
        return x.dtype.str, x.tobytes()
    return (kind, str(x)) if isinstance(x, np.dtype) else id(x)
