"""Named Parameters as a dict of arrays."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from autograd._training.checkpoints import Named
from autograd.core.operands import as_array
from autograd.core.parameter import Parameter
from autograd.core.tensor import has_effect, to_plain
from autograd.core.types import NDArray
from autograd.kernels import backend


class IncompatibleKeys(NamedTuple):
    """The names that a load has left out."""

    missing_keys: list[str]  # The dict lacks these, so they keep their values.
    unexpected_keys: list[str]  # Only the dict has these.


def copied(named: Named) -> dict[str, NDArray]:
    """A copy of each array. A Parameter with several names is copied once."""
    has_effect("it makes a state_dict")
    distinct = {id(p): p for _, p in named}
    copies = {key: backend.copy(to_plain(p, "state_dict()")) for key, p in distinct.items()}
    return {name: copies[id(p)] for name, p in named}


def restore(
    named: Named, given: Mapping[str, ArrayLike], strict: bool, remedy: str
) -> IncompatibleKeys:
    """Assign to each Parameter that `given` names or, if anything is wrong with it, to none.

    The error for names that do not match gives the `remedy`.
    """
    has_effect("it loads a state_dict")
    if not isinstance(given, Mapping):
        raise TypeError(
            f"load_state_dict takes a dict of arrays, not {given!r:.40}: for a file, use .load"
        )
    known = dict(named)
    supplied = {id(p) for name, p in named if name in given}  # One name is enough for a tied one.
    missing = [name for name, p in named if id(p) not in supplied]
    unexpected = [name for name in given if name not in known]
    problems, updates = [], []
    if strict and missing:
        problems.append(f"missing from the dict: {', '.join(missing)}")
    if strict and unexpected:
        problems.append(f"unexpected in the dict: {', '.join(map(str, unexpected))}")
    if problems:
        problems.append(remedy)
    for name, p in named:
        try:
            updates += [(p, _converted(given[name], p))] if name in given else []
        except ValueError as error:
            problems.append(f"{name} {error}")
    if problems:
        raise ValueError(
            "cannot load the dict, so nothing was changed:\n  " + "\n  ".join(problems)
        )
    for p, array in updates:
        p.assign(array)
    return IncompatibleKeys(missing, unexpected)


def _converted(value: ArrayLike, parameter: Parameter) -> NDArray:
    """The values for `parameter`, which stay as they are while other Parameters are assigned."""
    array = to_plain(as_array(value), "load_state_dict()")
    if array.shape != parameter.shape:
        raise ValueError(f"has shape {array.shape}, but should have {parameter.shape}")
    if not np.can_cast(array.dtype, parameter.dtype, "same_kind"):
        raise ValueError(f"is {array.dtype}, but should be {parameter.dtype}")
    try:
        with np.errstate(over="raise"):
            return array.astype(parameter.dtype, copy=False)
    except FloatingPointError:
        raise ValueError(f"has values that are too large for {parameter.dtype}") from None
