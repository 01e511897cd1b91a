"""`jit`: gives what the function gives, from a program where that is provably the same."""

import functools
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

from numpy.linalg import LinAlgError

from autograd.compiler import explaining
from autograd.compiler.cache import LIMIT, MAX_PATHS, Cache, Entry
from autograd.compiler.calls import Path
from autograd.compiler.capture import Capture
from autograd.compiler.guards import FloatArgument, Guard
from autograd.compiler.places import Contents
from autograd.compiler.program import Diverged
from autograd.compiler.reach import Reach, Unsafe
from autograd.compiler.signature import Signature
from autograd.core.devices import beside_operands, elsewhere
from autograd.core.errors import warn
from autograd.core.trace import ACTIVE, enclosing
from autograd.engine.hooks import name_of
from autograd.engine.tape import Tape
from autograd.transforms.debugging import DEBUGGER
from autograd.transforms.grad import Function, like

_MANY_RECOMPILES = 8
_HOPELESS = 2 * LIMIT  # misses in a row, after which only one call in `_NOW_AND_THEN` is traced
_NOW_AND_THEN = 32
_MAX_PINNED = 8  # values of a float argument that Python needs as a number
_RETRIES = 2  # an effect may be the filling of a cache, which happens only once
_TIE = "a branch on a value is a tie that rounding decides"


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
        name = name_of(self._fn)
        module: Any = sys.modules.get(self.__module__)
        found = functools.reduce(lambda x, part: getattr(x, part, None), name.split("."), module)
        return name if found is self else (jit, (self._fn,))  # a decorator took the function's name

    def cache_info(self) -> CacheInfo:
        """How many calls were `hits`, `misses` and `eager`, and the cache's `size`."""
        size = sum(len(entry.paths) for entry in self._cache.entries)
        return CacheInfo(self._hits, self._misses, self._eager, size)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if (debugger := DEBUGGER.get()) is not None:
            return debugger.run("jit", self._fn, args, kwargs)
        if (active := ACTIVE.get()) is not None and any(t.inspects for t in enclosing(active)):
            return self._fn(*args, **kwargs)
        call = Signature(args, kwargs)
        entry = self._cache.find(call.key, call.floats)
        if entry is None:
            return self._miss(call, None)
        path, settled = entry.latest, -1
        while path is not None:
            if path.may_refuse and (reason := path.obstacle(call)):
                return self._eagerly(reason, call)
            try:
                outputs = path.compute(call)
            except Diverged as branch:
                if branch.place <= settled:  # two programs round it differently
                    return self._eagerly(_TIE, call)
                path, settled = entry.path_after(path, branch), branch.place
                continue
            except Exception as error:
                fault = self._note_error(error)
            else:
                entry.latest = path
                self._hits += 1
                self._misses_in_a_row = 0
                return path.commit(call, outputs)
            return self._after_error(fault, call)
        return self._miss(call, entry)

    def _note_error(self, error: Exception) -> str | None:
        """A program failed. Returns the error's text, unless it is one that the data can cause."""
        if isinstance(error, MemoryError | Warning):
            raise error
        self._eager += 1
        self._history.eager = _TIE if type(error) is Diverged else f"it raised {error!r:.200}"
        return None if isinstance(error, Diverged | LinAlgError | IndexError) else f"{error!r:.200}"

    def _after_error(self, fault: str | None, call: Signature) -> Any:
        """Run the function, which may catch its program's error, or raise it at the user's line."""
        result = self._fn(*call.args, **call.kwargs)
        if fault is not None:
            cause = f"its program raised {fault}. Unless your code catches that, please report it"
            self._warn("fault", f"ran uncompiled, with the same result, because {cause}")
        return result

    def _eagerly(self, reason: str, call: Signature) -> Any:
        self._note_eager(reason)
        if elsewhere(call.args):
            return beside_operands(self._fn, call.args, call.kwargs)
        return self._fn(*call.args, **call.kwargs)

    def _note_eager(self, reason: str) -> None:
        self._eager += 1
        self._history.eager = reason
        self._warn("eager", f"runs eagerly, because {reason}. The result is the same")

    def _warn(self, kind: str, text: str) -> None:
        if kind not in self._warned:
            self._warned.add(kind)
            warn(f"jit({name_of(self._fn)}) {text}; see .explain()")

    def _miss(self, call: Signature, entry: Entry | None) -> Any:
        if reason := (call.refusal() if entry is None else entry.reason):
            return self._eagerly(reason, call)
        if entry is not None and len(entry.paths) >= MAX_PATHS:
            return self._eagerly(f"it branches on values in over {MAX_PATHS} ways", call)
        self._misses_in_a_row += 1
        if self._misses_in_a_row > _HOPELESS and self._misses_in_a_row % _NOW_AND_THEN:
            return self._eagerly(f"every call needs a new trace: {self._history.recompiled}", call)
        try:
            reach = Reach(self._fn, call)
        except Unsafe as unsafe:
            reason = str(unsafe)
        else:
            return self._trace(reach, call, entry)
        refused = self._new_entry(call, [], ())
        refused.reason = reason
        self._cache.add(refused)
        return self._eagerly(reason, call)

    def _trace(self, reach: Reach, call: Signature, entry: Entry | None) -> Any:
        cause = self._history.cause(self._cache.entries, entry, call)
        floats = self._history.varying(call, reach) if entry is None else entry.floats
        run = Capture(reach, call, floats)
        run.tracer.may_pin = entry is None or len(entry.paths) < _MAX_PINNED
        tape = next((t for t in enclosing(ACTIVE.get()) if isinstance(t, Tape)), None)
        recorded = 0 if tape is None else len(tape.variables)

        def forget() -> None:
            """The call is about to be recorded again, and `recompute` must find it there once."""
            if tape is not None:
                tape.forget(recorded)

        again = False
        try:
            run.run(self._fn)
        except Exception as error:
            if not (run.is_repeatable or run.misled) or isinstance(error, MemoryError | Warning):
                run.finish(error)
                raise
            run.reason, again = f"it raised {error!r:.200} on Tensors", True
        if run.misled:  # nothing is remembered, since the next call's arguments may be apart
            run.undo()
            forget()
            return self._eagerly(run.misled, call)
        if run.path is None:
            again |= run.is_lazy and run.is_repeatable
            if again:
                forget()
            # If it raises on plain arrays too, so be it.
            result = self._fn(*call.args, **call.kwargs) if again else run.finish()
            self._remember_failure(run, entry)
            return result
        self._remember(run, run.path, entry)
        self._history.recompiled = cause
        reason = run.path.obstacle(call)
        if reason and run.tracer.leaked:  # the run's hooks are in place
            self._note_eager(reason)
            return run.finish()
        forget()
        run.release()
        return self._eagerly(reason, call) if reason else self._first_run(run.path, call, cause)

    def _first_run(self, path: Path, call: Signature, cause: str) -> Any:
        try:
            outputs = path.compute(call)
        except Exception as error:
            fault = self._note_error(error)
        else:
            self._misses += 1
            if self._misses > _MANY_RECOMPILES and not path.outcomes:
                self._warn("recompile", f"has compiled {self._misses} times, this time as {cause}")
            return path.commit(call, outputs)
        return self._after_error(fault, call)

    def _remember(self, run: Capture, path: Path, entry: Entry | None) -> None:
        if entry is not None:
            entry.add(path)
            return
        entry = self._new_entry(run.call, run.reach.guards, run.floats, run.reach.alive)
        entry.add(path)
        self._cache.add(entry)

    def _remember_failure(self, run: Capture, entry: Entry | None) -> None:
        assert run.reason is not None
        self._effects += bool(run.changed)
        if not run.changed or run.drawn or self._effects > _RETRIES:
            if entry is None:
                # Running eagerly is always right, so these guards only say when to try again.
                changed = set(run.changed)
                kept = [g for g in run.reach.guards if g not in changed and type(g) is not Contents]
                entry = self._new_entry(run.call, kept, run.floats, run.reach.alive)
                entry.reason = run.reason
                self._cache.add(entry)
            entry.reason = run.reason
        self._note_eager(run.reason)

    @staticmethod
    def _new_entry(
        call: Signature, guards: Sequence[Guard], floats: Sequence[int], alive: Any = None
    ) -> Entry:
        names = [name for name, x in call.leaves() if type(x) is float] if alive else []
        fixed = [
            FloatArgument(k, call.floats[k], x) for k, x in enumerate(names) if k not in floats
        ]
        entry = Entry(call.key, [*guards, *fixed], call.summary())
        entry.floats, entry.alive = floats, (call.objects, alive)
        return entry

    def explain(self, /, *args: Any, **kwargs: Any) -> str:
        """The guards, program and kernels for these arguments, and why it last compiled or did not.

        It may trace the function, and then undoes what that did: no argument or Parameter changes.
        """
        call = Signature(args, kwargs)
        entry = self._cache.find(call.key, call.floats)
        return explaining.report(self._fn, call, entry, self._history)


class _Method:
    """A compiled method of one instance."""

    _reachable = ("__func__", "__self__")

    def __init__(self, jitted: Jitted, instance: object) -> None:
        self.__func__, self.__self__ = jitted, instance

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.__func__(self.__self__, *args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__func__, name)

    def __reduce__(self) -> Any:
        return _Method, (self.__func__, self.__self__)

    def explain(self, /, *args: Any, **kwargs: Any) -> str:
        return self.__func__.explain(self.__self__, *args, **kwargs)


def jit(fn: Function) -> Jitted:
    """`fn`, compiled: the same results, of the same types.

    What cannot be proved safe to compile runs eagerly, with one warning that says why. The result
    has `.explain(*args)` and `.cache_info()`.
    """
    return Jitted(fn)
