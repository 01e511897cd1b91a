"""Generates the small Python functions that every call of a compiled function runs.

Guards that are compiled into one function run three times faster than a loop over closures.
"""

from collections.abc import Callable, Iterable
from typing import Any

from autograd.core.frames import GENERATED_FILE


class Source:
    """The namespace of a generated function. Values get names, and never enter its text."""

    def __init__(self) -> None:
        self._names: dict[str, Any] = {"__name__": __name__}

    def name(self, x: object) -> str:
        """A new global variable that holds `x`."""
        name = f"c{len(self._names)}"
        self._names[name] = x
        return name

    def fill(self, template: str, *values: object) -> str:
        """`template`, with a variable for each of `values` in its fields."""
        return template.format(*map(self.name, values))

    def function(self, parameters: str, lines: Iterable[str]) -> Callable[..., Any]:
        """Compile a function from its parameter list and the lines of its body."""
        text = "\n    ".join([f"def generated({parameters}):", *lines])
        exec(compile(text, GENERATED_FILE, "exec"), self._names)
        return self._names.pop("generated")
