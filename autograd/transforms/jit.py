"""`jit`: gives what the function gives, from a program where that is provably the same."""

import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

from autograd.compiler import explaining
from autograd.compiler.cache import LIMIT, MAX_PATHS, Cache, Entry
from autograd.compiler.calls import Path
from autograd.compiler.capture import Capture
from autograd.compiler.guards import Contents, Expression, Guard
from autograd.compiler.program import Diverged
from autograd.compiler.reach import Reach, Unsafe
from autograd.compiler.signature import Signature, is_input, named_leaves, summary
from autograd.core import trees
from autograd.core.trace import ACTIVE, enclosing
from autograd.engine.hooks import name_of
from autograd.engine.tape import Tape
from autograd.transforms.debugging import DEBUGGER
from autograd.transforms.grad import Function, like

_MANY_RECOMPILES = 8
_RETRIES = 2  # an effect may be the filling of a cache, which happens only once
_NO_RESULT = object()


class CacheInfo(NamedTuple):
    hits: int  # calls that found a program
    misses: int  # calls that made one
    eager: int  # calls that did neither
    size: int  # programs held


class Jitted:
    """A compiled function."""

    _reachable = ("_fn",)  # what a `jit` around this one must guard

    def __init__(self, fn: Function) -> None:
        like(fn, self)
        self._fn, self._cache = fn, Cache()
        self._hits = self._misses = self._eager = self._misses_in_a_row = self._effects = 0
        self._history = explaining.History()
        self._warned: set[str] = set()

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else _Method(self, instance)

    def __reduce__(self) -> Any:
        return jit, (self._fn,)

    def cache_info(self) -> CacheInfo:
        """How many calls were `hits`, `misses` and `eager`, and the cache's `size`."""
        size = sum(len(entry.paths) for entry in self._cache.entries)
        return CacheInfo(self._hits, self._misses, self._eager, size)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if (debugger := DEBUGGER.get()) is not None:
            return debugger.run("jit", self._fn, args, kwargs)
        if (active := ACTIVE.get()) is not None and any(t.inspects for t in enclosing(active)):
            return self._fn(*args, **kwargs)
        call = Signature(args, kwargs)
        if call.refusal is not None:
            return self._eagerly(call.refusal, args, kwargs)
        entry = self._cache.find(call.key, call.floats)
        if entry is None:
            return self._trace(call, None, args, kwargs)
        if entry.reason is not None:
            return self._eagerly(entry.reason, args, kwargs)
        path: Path | None = entry.paths[0]
        while path is not None:
            try:
                result = self._replay(path, entry, call, args, kwargs)
            except Diverged as branch:
                path = entry.path_after(path, branch.place, branch.outcome)
                continue
            if path is not entry.paths[0]:
                entry.paths = [path, *[each for each in entry.paths if each is not path]]
            if result is _NO_RESULT:
                return self._fn(*args, **kwargs)
            self._hits += 1
            self._misses_in_a_row = 0
            return result
        return self._trace(call, entry, args, kwargs)

    def _replay(self, path: Path, entry: Entry, call: Signature, args: Any, kwargs: Any) -> Any:
        if path.argument_writes and path.writes_to_shared_memory(call.arrays, entry.captured):
            self._note_eager("it writes to an argument that shares memory with another array")
            return _NO_RESULT
        try:
            outputs = path.compute(call.arrays, call.floats, call.plain)
        except (Diverged, MemoryError, Warning):
            raise
        except Exception as error:  # the function may catch it, and otherwise says it better
            self._eager += 1
            self._history.eager = f"its program raised {error!r:.200}"
            return _NO_RESULT
        return path.commit(call.arrays, outputs)

    def _eagerly(self, reason: str, args: Any, kwargs: Any) -> Any:
        self._note_eager(reason)
        return self._fn(*args, **kwargs)

    def _note_eager(self, reason: str) -> None:
        self._eager += 1
        self._history.eager = reason
        self._warn("eager", f"runs eagerly, because {reason}. The result is the same")

    def _warn(self, kind: str, text: str) -> None:
        if kind not in self._warned:
            self._warned.add(kind)
            level = explaining.depth_of_user()
            warnings.warn(f"jit({name_of(self._fn)}) {text}; see .explain()", stacklevel=level)

    def _trace(self, call: Signature, entry: Entry | None, args: Any, kwargs: Any) -> Any:
        words = summary(args, kwargs)
        cause = self._history.cause(self._cache.entries, entry, call, words)
        if self._misses_in_a_row >= 2 * LIMIT:
            return self._eagerly(f"every call needs a new program: {cause}", args, kwargs)
        if entry is not None and len(entry.paths) >= MAX_PATHS:
            return self._eagerly(f"it branches on values in over {MAX_PATHS} ways", args, kwargs)
        try:
            reach = self._reach(call, args, kwargs)
        except Unsafe as unsafe:
            self._add(call, words, [], None, (), str(unsafe))
            return self._eagerly(str(unsafe), args, kwargs)
        floats = self._history.varying(call, reach) if entry is None else entry.floats
        run = Capture(reach, call, floats)
        tape = next((t for t in enclosing(ACTIVE.get()) if isinstance(t, Tape)), None)
        recorded = 0 if tape is None else len(tape.variables)
        try:
            run.run(self._fn, args, kwargs)
        except Exception as error:
            if not run.is_repeatable or isinstance(error, MemoryError | Warning):
                run.finish()
                raise
            run.reason = f"it raised {error!r:.200} on Tensors"
            result = self._fn(*args, **kwargs)  # if it raises on plain arrays too, so be it
            self._remember(run, entry, call, words, args, kwargs)
            return result
        if run.path is None:
            result = run.finish()
            self._remember(run, entry, call, words, args, kwargs)
            return result
        if tape is not None:  # the program is about to record the same, as one node
            tape.forget(recorded)
        entry = self._remember(run, entry, call, words, args, kwargs)
        assert entry is not None
        try:
            result = self._replay(run.path, entry, call, args, kwargs)
        except Diverged:  # a tie that the program's rounding decides the other way
            self._eager += 1
            result = _NO_RESULT
        if result is _NO_RESULT:
            return self._fn(*args, **kwargs)
        self._misses += 1
        self._misses_in_a_row += 1
        self._history.recompiled = cause
        if self._misses > _MANY_RECOMPILES and not run.path.outcomes:
            self._warn("recompile", f"has compiled {self._misses} times, this time as {cause}")
        return result

    def _reach(self, call: Signature, args: Any, kwargs: Any) -> Reach:
        names = {id(x): name for name, x in named_leaves(args, kwargs)}
        roots = [(names.get(id(x), "an argument"), x) for x in call.objects]
        return Reach([(name_of(self._fn), self._fn), *roots])

    def _remember(
        self, run: Capture, entry: Entry | None, call: Signature, words: Any, args: Any, kwargs: Any
    ) -> Entry | None:
        if run.path is not None and entry is not None:
            entry.paths = [run.path, *entry.paths]
            return entry
        names = [name for name, x in named_leaves(args, kwargs) if type(x) is float]
        guards = [_float_guard(k, x, names[k]) for k, x in enumerate(call.floats)]
        guards = [guard for k, guard in enumerate(guards) if k not in run.floats]
        if run.path is not None:
            return self._add(call, words, run.reach.guards + guards, run, run.floats, None)
        assert run.reason is not None
        self._effects += bool(run.changed)
        if entry is not None:
            entry.reason = run.reason
        elif not run.changed or run.drew or self._effects > _RETRIES:
            # Running eagerly is always right, so these guards only say when to try again.
            changed = {guard.expression.identity for guard in run.changed}
            kept = [
                guard
                for guard in run.reach.guards
                if guard.expression.identity not in changed and not isinstance(guard.key, Contents)
            ]
            self._add(call, words, kept + guards, run, run.floats, run.reason)
        self._misses_in_a_row += 1
        self._note_eager(run.reason)
        return None

    def _add(
        self,
        call: Signature,
        words: dict[str, str],
        guards: Sequence[Guard],
        run: Capture | None,
        floats: Sequence[int],
        reason: str | None,
    ) -> Entry:
        entry = Entry(call.key, guards, words)
        entry.reason, entry.floats, entry.alive = reason, floats, call.objects
        if run is not None:
            entry.alive, entry.captured = (call.objects, run.reach.alive), run.reach.arrays
            entry.paths = [] if run.path is None else [run.path]
        self._cache.add(entry)
        return entry

    def explain(self, *args: Any, **kwargs: Any) -> str:
        """The guards, program and kernels for these arguments, and why it last compiled or did not.

        It may trace the function, on copies: no argument and no Parameter changes.
        """
        args, kwargs = trees.map_leaves(lambda x: x.copy("K") if is_input(x) else x, (args, kwargs))
        call = Signature(args, kwargs)
        entry = self._cache.find(call.key, call.floats)
        reason = call.refusal or (None if entry is None else entry.reason)
        guards = [] if entry is None else entry.guards
        path = None if entry is None or reason else entry.paths[0]
        if entry is None and reason is None:
            try:
                run = Capture(self._reach(call, args, kwargs), call, ())
                run.tracer.copy_parameters = True
                run.run(self._fn, args, kwargs)
                reason, guards, path = run.reason, run.reach.guards, run.path
            except Unsafe as unsafe:
                reason = str(unsafe)
        name, words = name_of(self._fn), summary(args, kwargs)
        return explaining.report(name, self._history, reason, words, guards, path, call)


class _Method:
    """A compiled method of one instance."""

    def __init__(self, jitted: Jitted, instance: object) -> None:
        self._jitted, self._instance = jitted, instance
        self.cache_info = jitted.cache_info

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._jitted(self._instance, *args, **kwargs)

    def explain(self, *args: Any, **kwargs: Any) -> str:
        return self._jitted.explain(self._instance, *args, **kwargs)


def _float_guard(k: int, x: float, name: str) -> Guard:
    expression = Expression((float, k), name, lambda floats: floats[k].hex())
    return Guard(expression, x.hex(), f"== {x!r}")


def jit(fn: Function) -> Jitted:
    """`fn`, compiled: the same results, of the same types.

    What cannot be proved safe to compile runs eagerly, with one warning that says why. The result
    has `.explain(*args)` and `.cache_info()`.
    """
    return Jitted(fn)
