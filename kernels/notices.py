"""The one warning that a process gets about its set-up."""

import warnings

_given: list[str] = []


def once(text: str) -> None:
    if not _given:
        _given.append(text)
        warnings.warn(text, stacklevel=2)
