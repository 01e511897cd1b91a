"""Errors that several layers raise."""

from typing import Protocol

from autograd.core.frames import Location


class Refuser(Protocol):
    """The part of a `Trace` that remembers a refusal."""

    refused: str | None


class GradientWarning(UserWarning):
    """A derivative may be wrong or incomplete. The message names the cause and the remedy."""


class ConversionError(TypeError):
    """A Tensor was asked for a plain value that would lose what a transform knows of it."""

    trace: Refuser | None = None  # The trace that refused; see `Trace.refusal`.
    is_explained = False  # Whether the message names the call that could not be followed.

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), self.args


class PlaceError(TypeError, ValueError):
    """Arrays that must be on one device are on different ones.

    CuPy raises a TypeError for some such cases and a ValueError for others, so this is both.
    """


def no_rule(name: str, where: Location) -> NotImplementedError:
    return NotImplementedError(
        f"a gradient must pass through {name}, which has no derivative rule.\n  At {where}\n"
        "Give it one with autograd.primitive and .bprop, or cut it off with stop_gradient."
    )


def forgive(error: BaseException | None) -> None:
    """Have the traces forget the refusals that led to `error`, which the library has dealt with."""
    while error is not None:
        if isinstance(error, ConversionError) and error.trace is not None:
            error.trace.refused = None
        error = error.__cause__ or error.__context__


def unwrapped(error: BaseException) -> ConversionError | None:
    """Our own error, if NumPy replaced it with "setting an array element with a sequence"."""
    cause = error.__cause__
    if isinstance(cause, ConversionError) and str(error).startswith("setting an array element"):
        return ConversionError(*cause.args).with_traceback(error.__traceback__)
    return None
