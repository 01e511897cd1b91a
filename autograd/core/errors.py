"""Errors that several layers raise."""

from autograd.core.frames import Location


class GradientWarning(UserWarning):
    """A derivative may be wrong or incomplete. The message names the cause and the remedy."""


class ConversionError(TypeError):
    """A Tensor was asked for a plain value that would lose what a transform knows of it."""


class PlaceError(TypeError, ValueError):
    """Arrays that must be on one device are on different ones.

    CuPy raises a TypeError for some such cases and a ValueError for others, so this is both.
    """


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
