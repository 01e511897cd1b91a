"""Why a function was compiled again or ran eagerly, in words."""

import sys
import textwrap
from collections.abc import Hashable, Sequence

from autograd.compiler.cache import LIMIT, Entry
from autograd.compiler.calls import Path
from autograd.compiler.guards import Guard
from autograd.compiler.reach import Reach
from autograd.compiler.signature import Signature
from autograd.core.errors import is_library_file
from autograd.core.tensor import raw


class History:
    """What the calls so far have shown."""

    def __init__(self) -> None:
        self.recompiled: str | None = None
        self.eager: str | None = None
        self._floats: dict[Hashable, tuple[Sequence[float], set[int]]] = {}

    def varying(self, call: Signature, reach: Reach) -> set[int]:
        """The float arguments that have had more than one value, and so should be inputs."""
        if not call.floats or {"isinstance", "float"} <= reach.names:  # a Tensor is no float
            return set()
        if len(self._floats) > LIMIT:
            self._floats.clear()
        first, changed = self._floats.setdefault(call.key, (call.floats, set()))
        changed.update(k for k, x in enumerate(call.floats) if x.hex() != first[k].hex())
        return set(changed)

    def cause(
        self, entries: Sequence[Entry], entry: Entry | None, call: Signature, words: dict[str, str]
    ) -> str:
        """Why no program served `call`."""
        if entry is not None:
            return "a branch on a value went a new way"
        alike = [each for each in entries if each.key == call.key]
        if not entries:
            return "it was the first call"
        latest = max(alike or entries, key=lambda each: each.used)
        for guard in latest.guards if alike else ():
            if not guard.holds(call.floats):
                return f"{guard.expression.text} changed"
        for name, now in words.items():
            if latest.summary.get(name, now) != now:
                return f"{name} changed from {latest.summary[name]} to {now}"
        return "the structure of the arguments changed"


def depth_of_user() -> int:
    """The `stacklevel` of the user's line, for a warning that the caller gives."""
    depth, frame = 1, sys._getframe(1)
    while frame.f_back is not None and is_library_file(frame.f_code.co_filename):
        depth, frame = depth + 1, frame.f_back
    return depth


def report(
    name: str,
    history: History,
    reason: str | None,
    words: dict[str, str],
    guards: Sequence[Guard],
    path: Path | None,
    call: Signature,
) -> str:
    lines = [f"jit({name}) " + (f"runs eagerly, because {reason}" if reason else "is compiled")]
    if history.recompiled:
        lines.append(f"It last compiled because {history.recompiled}.")
    if history.eager:
        lines.append(f"It last ran eagerly because {history.eager}.")
    checks = [f"{argument} is {text}" for argument, text in words.items()]
    sections = {"Guards": "\n".join([*checks, *map(str, guards)])}
    if path is not None:
        examples = [*map(raw, call.arrays), *[p._value for p in path.parameters]]
        sections["Program"] = str(path.runnable.optimised)
        sections["Kernels"] = path.runnable.executor(examples).describe()
    lines += [f"\n{title}:\n{textwrap.indent(text, '  ')}" for title, text in sections.items()]
    return "\n".join(lines)
