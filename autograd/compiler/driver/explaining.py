"""Says in words why a function was compiled again or ran eagerly."""

import textwrap
import weakref
from collections.abc import Callable, Hashable, Sequence

from autograd.compiler.driver.cache import LIMIT, Entry
from autograd.compiler.driver.calls import Path
from autograd.compiler.driver.sized import Sized
from autograd.compiler.driver.traced_call import Capture
from autograd.compiler.guards.reach import Reach, Sightings, Unsafe
from autograd.compiler.guards.signature import Signature
from autograd.compiler.guards.tree import Floats, Guard
from autograd.core.naming import name_of
from autograd.core.tensor import raw


class History:
    """What a function's calls so far have shown."""

    def __init__(self) -> None:
        self.recompiled: str | None = None  # Why it last compiled.
        self.sightings = Sightings({}, weakref.WeakSet())
        self.eager: str | None = None  # Why it last ran eagerly.
        # For each signature: its first float arguments, and the positions of those that changed.
        self._floats: dict[Hashable, tuple[Floats, set[int]]] = {}

    def varying(self, call: Signature, family: Hashable, reach: Reach) -> list[int]:
        """The float arguments that have had more than one value, and so should be inputs."""
        # An input would be a Tensor, which fails a test such as `isinstance(x, float)`.
        if not call.floats or reach.tests_for_numbers:
            return []
        if len(self._floats) > LIMIT:
            self._floats.clear()
        first, changed = self._floats.setdefault(family, (call.floats, set()))
        changed.update([k for k, x in enumerate(call.floats) if x.hex() != first[k].hex()])
        return sorted(changed)

    def cause(self, entries: Sequence[Entry], entry: Entry | None, call: Signature) -> str:
        """Why no program served `call`."""
        if entry is not None:
            return (
                "its sizes fit no program" if call.sizes else "a branch on a value went a new way"
            )
        if not entries:
            return "it was the first call"
        same_key = [each for each in entries if each.key == call.key]
        latest = max(same_key or entries, key=lambda each: each.used)
        for guard in latest.guards if same_key else ():
            if not guard.holds(call.floats):
                return f"{guard.text} changed"
        for name, now in call.summary().items():
            if latest.summary.get(name, now) != now:
                return f"{name} changed from {latest.summary[name]} to {now}"
        return "the structure of the arguments changed"


class _Abandoned(BaseException):
    """Ends a rehearsal that would take very long, past any `except Exception` of the user's."""


def _abandon(reason: str) -> None:
    raise _Abandoned(reason)


def _rehearse(
    fn: Callable[..., object], call: Signature, memory_limit: int, sightings: Sightings
) -> tuple[str | None, Sequence[Guard], Path | None]:
    """Trace a call and undo it. Returns any reason to run eagerly, the guards and the path."""
    if reason := call.refusal():
        return reason, [], None
    try:
        run = Capture(Reach(fn, call, sightings), call, (), memory_limit, _abandon)
    except Unsafe as unsafe:
        return str(unsafe), [], None
    run.tracer.copies_inputs = True
    try:
        run.run(fn)
    except _Abandoned as reason:
        run.reason = str(reason)
    except Exception as error:
        run.reason = f"it raised {error!r:.200} on Tensors"
    finally:
        run.undo()
    return run.reason, run.reach.guards, run.path


def report(
    fn: Callable[..., object],
    call: Signature,
    entry: Entry | None,
    history: History,
    memory_limit: int,
) -> str:
    """The text of `explain`."""
    if entry is None:
        reason, guards, path = _rehearse(fn, call, memory_limit, history.sightings)
    else:
        reason, guards, path = entry.reason, entry.guards, entry.latest
    reason = reason if path is None else path.obstacle(call)
    state = f"runs eagerly, because {reason}" if reason else "is compiled"
    lines = [f"jit({name_of(fn)}) {state}"]
    if history.recompiled:
        lines.append(f"It last compiled because {history.recompiled}.")
    if history.eager:
        lines.append(f"It last ran eagerly because {history.eager}.")
    checks = [f"{argument} is {text}" for argument, text in call.summary().items()]
    sections = {"Guards": "\n".join([*checks, *map(str, guards)])}
    if path is not None:
        if path.loops:
            sections["Loops"] = "\n".join(path.loops)
        if isinstance(path.runnable, Sized):
            sections |= path.runnable.describe(call.sizes)
        else:
            sections["Program"] = str(path.runnable.optimised)
            sections["Kernels"] = path.runnable.describe(list(map(raw, path.inputs(call))))
    lines += [f"\n{title}:\n{textwrap.indent(text, '  ')}" for title, text in sections.items()]
    return "\n".join(lines)
