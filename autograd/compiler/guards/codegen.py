"""Small generated functions, for what every warm call does: a loop over closures costs thrice."""

from collections.abc import Callable, Iterable
from typing import Any

from autograd.core.frames import GENERATED_FILE


class Source:
    """No value is ever spliced into the text: each gets a name."""

    def __init__(self) -> None:
        self._names: dict[str, Any] = {"__name__": __name__}

    def name(self, x: Any) -> str:
        name = f"c{len(self._names)}"
        self._names[name] = x
        return name

    def fill(self, template: str, *values: Any) -> str:
        return template.format(*map(self.name, values))

    def function(self, parameters: str, lines: Iterable[str]) -> Callable[..., Any]:
        text = "\n    ".join([f"def generated({parameters}):", *lines])
        exec(compile(text, GENERATED_FILE, "exec"), self._names)
        return self._names.pop("generated")
