"""Decides whether a call of a compiled function runs a cached program, is traced, or is eager.

    call -> Signature -> Cache.find -> hit:  run the entry's program for the branches taken
                                    -> miss: find the guards, trace, store the program, and run it

Wherever a program cannot be proved to give what the function gives, the function itself runs.
"""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

from numpy.linalg import LinAlgError

from autograd.compiler.driver import explaining
from autograd.compiler.driver.cache import LIMIT, MAX_PATHS, Cache, Entry
from autograd.compiler.driver.calls import Path
from autograd.compiler.driver.traced_call import Capture
from autograd.compiler.driver.varying import MOST_MISFITS, General, Varying
from autograd.compiler.guards.reach import Reach, Unsafe
from autograd.compiler.guards.signature import Signature
from autograd.compiler.guards.state import Contents, Table
from autograd.compiler.guards.tree import FloatArgument, Guard
from autograd.compiler.ir.program import Diverged, LoopStopped, Resized
from autograd.compiler.loops.libraries import seconds_spent
from autograd.core.devices import beside_operands, elsewhere
from autograd.core.frames import warn
from autograd.core.interrupts import DEBUGGER, interruptible
from autograd.core.naming import name_of, named_after
from autograd.core.tensor import ACTIVE, enclosing
from autograd.core.types import Tree
from autograd.engine.reverse.tape import Tape
from autograd.source.following import call_back

_MANY_RECOMPILES = 8  # More compilations than this get a warning.
# After this many misses in a row, only one call in `_NOW_AND_THEN` is traced.
_HOPELESS = 2 * LIMIT
_NOW_AND_THEN = 32
# The most values to compile for, of a float argument that Python needs as a number.
_MAX_PINNED = 8
_RETRIES = 2  # A side effect is forgiven this often, since it may be the filling of a cache.
_SLOW_LOOPS = 0.25  # If loops took more seconds than this, the traced run itself serves the call.
_TIE = "a branch on a value is a tie that rounding decides"


class CacheInfo(NamedTuple):
    """The counts that a compiled function's `cache_info()` returns.

    Attributes:
        hits: The calls that found a program.
        misses: The calls that compiled one.
        eager: The calls that ran the function itself.
        size: The programs in the cache.
    """

    hits: int
    misses: int
    eager: int
    size: int


class Driver:
    """One function, its cache of programs, and the history of its calls."""

    _reachable = ("_fn",)  # The attributes that an enclosing `jit` must guard.

    def __init__(self, fn: Callable[..., Tree], memory_limit: int) -> None:
        named_after(fn, self)
        self._memory_limit = memory_limit
        self._fn, self._cache = fn, Cache()
        self._hits = self._misses = self._eager = self._misses_in_a_row = self._effects = 0
        self._history = explaining.History()
        self._varying = Varying()
        self._warned: set[str] = set()
        self._has_unchecked_kinks = False

    def cache_info(self) -> CacheInfo:
        """Count this function's calls by how they ran.

        Returns:
            A named tuple of the `hits`, the `misses`, the `eager` calls and the cache's `size`.
        """
        size = sum(len(entry.paths) for entry in self._cache.entries)
        return CacheInfo(self._hits, self._misses, self._eager, size)

    @interruptible
    def __call__(self, /, *args: Tree, **kwargs: Tree) -> Tree:
        if (debugger := DEBUGGER.get()) is not None:
            return debugger.run("jit", self._fn, args, kwargs)
        if (active := ACTIVE.get()) is not None and any(t.inspects for t in enclosing(active)):
            return call_back(self._fn, *args, **kwargs)
        call = Signature(args, kwargs)
        if active is not None and self._has_unchecked_kinks:
            # A program for a second derivative has checks that one for a first derivative lacks.
            call.context = ("differentiated",) * any(t.differentiates for t in enclosing(active))
            call.key += call.context
        entry = self._cache.find(call.key, call.floats) or self._find_general(call)
        if entry is None:
            return self._miss(call, None)
        if entry.has_sizes:
            return self._run_with_sizes(call, entry)
        path, settled = entry.latest, -1
        while path is not None:
            if path.may_refuse and (reason := path.obstacle(call)):
                return self._eagerly(reason, call)
            try:
                outputs = path.compute(call)
            except Diverged as divergence:
                # Two programs disagree about one branch, by rounding.
                if divergence.branch <= settled:
                    return self._eagerly(_TIE, call)
                path, settled = entry.path_after(path, divergence), divergence.branch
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

    def _find_general(self, call: Signature) -> Entry | None:
        """The entry that serves `call` with Sizes in place of some of its numbers."""
        general = self._varying.general(call)
        if general is None or (entry := self._cache.find(general.key, call.floats)) is None:
            return None
        call.sizes = general.sizes
        return entry

    def _run_with_sizes(self, call: Signature, entry: Entry) -> Tree:
        """Try each path in turn. Their conditions on Sizes form no tree, as branches do."""
        is_misfit = True
        for path in sorted(entry.paths, key=lambda each: each is not entry.latest):
            if path.may_refuse and (reason := path.obstacle(call)):
                return self._eagerly(reason, call)
            try:
                outputs = path.compute(call)
            except (Resized, Diverged) as stop:
                is_misfit &= type(stop) is Resized
                continue
            except Exception as error:
                fault = self._note_error(error)
            else:
                entry.latest = path
                self._hits += 1
                self._misses_in_a_row = 0
                return path.commit(call, outputs)
            return self._after_error(fault, call)
        entry.misfits += is_misfit
        if entry.misfits <= MOST_MISFITS:
            return self._miss(call, entry)
        if not call.sizes:
            return self._eagerly("Python needs the number of elements that a mask selects", call)
        self._varying.fix(call)
        call.sizes = ()
        return self._miss(call, None)

    def _note_error(self, error: Exception) -> str | None:
        """Count a program's failure. Returns its text, unless the data could have caused it."""
        if isinstance(error, MemoryError | Warning):
            raise error
        self._eager += 1
        self._history.eager = _TIE if type(error) is Diverged else f"it raised {error!r:.200}"
        if isinstance(error, LoopStopped):
            self._history.eager = f"in a compiled loop, {error}"
        return (
            None
            if isinstance(error, Diverged | LoopStopped | LinAlgError | IndexError)
            else f"{error!r:.200}"
        )

    def _after_error(self, fault: str | None, call: Signature) -> Tree:
        """Run the function, which may catch its program's error, or raise it at the user's line."""
        result = self._uncompiled(call)
        if fault is not None:
            cause = f"its program raised {fault}. Unless your code catches that, please report it"
            self._warn("fault", f"ran uncompiled, with the same result, because {cause}")
        return result

    def _eagerly(self, reason: str, call: Signature) -> Tree:
        self._note_eager(reason)
        return self._uncompiled(call)

    def _uncompiled(self, call: Signature) -> Tree:
        if elsewhere(call.args):
            return beside_operands(functools.partial(call_back, self._fn), call.args, call.kwargs)
        return call_back(self._fn, *call.args, **call.kwargs)

    def _note_eager(self, reason: str) -> None:
        self._eager += 1
        self._history.eager = reason
        self._warn_eager(reason)

    def _warn_eager(self, reason: str) -> None:
        self._warn("eager", f"runs eagerly, because {reason}. The result is the same")

    def _warn(self, kind: str, text: str) -> None:
        """Give the warning of this `kind`, once for each function."""
        if kind not in self._warned:
            self._warned.add(kind)
            warn(f"jit({name_of(self._fn)}) {text}; see .explain()")

    def _miss(self, call: Signature, entry: Entry | None) -> Tree:
        """Serve a call for which there is no program. `entry` is the one whose guards hold."""
        if reason := (call.refusal() if entry is None else entry.reason):
            return self._eagerly(reason, call)
        if entry is not None and len(entry.paths) >= MAX_PATHS:
            return self._eagerly(f"it branches on values in over {MAX_PATHS} ways", call)
        self._misses_in_a_row += 1
        if self._misses_in_a_row > _HOPELESS and self._misses_in_a_row % _NOW_AND_THEN:
            return self._eagerly(f"every call needs a new trace: {self._history.recompiled}", call)
        try:
            reach = Reach(self._fn, call, self._history.sightings)
        except Unsafe as unsafe:
            reason = str(unsafe)
        else:
            is_general = entry is None or bool(call.sizes)
            return self._trace(
                reach, call, entry, self._varying.general(call) if is_general else None
            )
        refused = self._new_entry(call, [], ())
        refused.reason = reason
        self._cache.add(refused)
        return self._eagerly(reason, call)

    def _trace(
        self, reach: Reach, call: Signature, entry: Entry | None, general: General | None
    ) -> Tree:
        """Trace the call, cache the program or the reason why there is none, and serve the call."""
        cause = self._history.cause(self._cache.entries, entry, call)
        floats = (
            self._history.varying(call, self._varying.outline(call).key, reach)
            if entry is None
            else entry.floats
        )
        probes = {} if general is None else self._varying.probes(call, general)
        call.sizes = () if general is None else general.sizes
        run = Capture(reach, call, floats, self._memory_limit, self._warn_eager, probes)
        run.is_patient = general is None and self._varying.is_familiar(call)
        run.tracer.may_pin = entry is None or len(entry.paths) < _MAX_PINNED
        tape = next((t for t in enclosing(ACTIVE.get()) if isinstance(t, Tape)), None)
        recorded = 0 if tape is None else len(tape.variables)

        def forget() -> None:
            """Take the traced run off the tape, where `recompute` must find the call only once."""
            if tape is not None:
                tape.forget(recorded)

        start = seconds_spent()
        again = False  # Whether to run the function a second time, on the real arguments.
        try:
            run.run(self._fn)
        except Exception as error:
            can_repeat = run.is_repeatable or run.misled or run.has_lost_effects or general
            if not can_repeat or isinstance(error, MemoryError | Warning):
                run.finish(error)
                raise
            is_ours = isinstance(error, LoopStopped)
            run.reason = str(error) if is_ours else f"it raised {error!r:.200} on Tensors"
            again = True
        if general is not None and (run.path is None or self._has_pinned(run, general)):
            # The function has been compiled before, so it has no effect that cannot be undone.
            if run.path is None:
                self._varying.fix(call)
            run.undo()
            forget()
            call.sizes = ()
            entry = self._find_general(call)
            return self._miss(call, None) if entry is None else self._run_with_sizes(call, entry)
        if run.misled:  # Nothing is cached, since the next call's arguments may not be aliased.
            run.undo()
            forget()
            return self._eagerly(run.misled, call)
        if run.path is not None and self._has_read_more(run):
            self._misses += 1
            return run.finish()
        if run.path is None:
            again |= run.has_lost_effects or (run.is_lazy and run.is_repeatable)
            if run.has_lost_effects:
                run.undo()
            if again:
                run.rewind()
                forget()
            # An error that the function raises on the real arguments is the user's to see.
            result = call_back(self._fn, *call.args, **call.kwargs) if again else run.finish()
            self._remember_failure(run, entry)
            return result
        self._has_unchecked_kinks |= run.tracer.has_unchecked_kinks
        self._remember(run, run.path, entry, general)
        self._history.recompiled = cause
        reason = run.path.obstacle(call)
        # The traced run has registered its hooks, so its own result must be used.
        if reason and run.tracer.leaked:
            self._note_eager(reason)
            return run.finish()
        if not reason and seconds_spent() - start > _SLOW_LOOPS:
            self._misses += 1
            return run.finish()
        forget()
        run.rewind()
        run.release()
        return self._eagerly(reason, call) if reason else self._first_run(run.path, call, cause)

    def _has_pinned(self, run: Capture, general: General) -> bool:
        """Whether the run needed some of its Sizes as numbers. Those are constants from now on."""
        sizing = run.tracer.sizing
        assert sizing is not None
        pairs = zip(general.positions, sizing.inputs, strict=True)
        if positions := [k for k, size in pairs if size.number in sizing.fixed]:
            self._varying.fix(run.call, positions)
        return bool(positions)

    def _has_read_more(self, run: Capture) -> bool:
        """Whether a library has used state that had no guard. The next call is traced with one."""
        news = run.witness.news
        if not (news.attributes or news.functions):
            return False
        self._history.sightings.update(news)
        try:
            wider = Reach(self._fn, run.call, self._history.sightings)
        except Unsafe:
            return True
        known = {guard.identity for guard in run.reach.guards}
        return any(guard.identity not in known for guard in wider.guards)

    def _first_run(self, path: Path, call: Signature, cause: str) -> Tree:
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

    def _remember(
        self, run: Capture, path: Path, entry: Entry | None, general: General | None
    ) -> None:
        self._varying.compiled(run.call)
        if entry is not None:
            entry.add(path)
            return
        entry = self._new_entry(run.call, run.reach.guards, run.floats, run.reach.alive)
        entry.key = run.call.key if general is None else general.key
        entry.add(path)
        self._cache.add(entry)

    def _remember_failure(self, run: Capture, entry: Entry | None) -> None:
        """Cache the reason to run eagerly, unless it is a side effect that may not recur."""
        assert run.reason is not None
        self._effects += bool(run.changed)
        if not run.changed or run.tracer.drawing.is_stray or self._effects > _RETRIES:
            if entry is None:
                # Running eagerly is always right, so these guards only say when to try again.
                changed = set(run.changed)
                kept = [
                    g
                    for g in run.reach.guards
                    if g not in changed and type(g) not in (Contents, Table)
                ]
                entry = self._new_entry(run.call, kept, run.floats, run.reach.alive)
                entry.reason = run.reason
                self._cache.add(entry)
            entry.reason = run.reason
        self._note_eager(run.reason)

    @staticmethod
    def _new_entry(
        call: Signature,
        guards: Sequence[Guard],
        floats: Sequence[int],
        alive: Sequence[object] = (),
    ) -> Entry:
        names = [name for name, x in call.leaves() if type(x) is float] if alive else []
        fixed = [
            FloatArgument(k, call.floats[k], x) for k, x in enumerate(names) if k not in floats
        ]
        entry = Entry(call.key, [*guards, *fixed], call.summary())
        entry.floats, entry.alive = floats, (call.objects, alive)
        return entry

    @interruptible
    def explain(self, /, *args: Tree, **kwargs: Tree) -> str:
        """Describe how a call with these arguments would run.

        It may trace the function, and then undoes what that did: no argument or Parameter changes.

        Args:
            *args: The positional arguments of the call.
            **kwargs: Its keyword arguments.

        Returns:
            The guards, program and kernels, and why the function last compiled or ran eagerly.
        """
        call = Signature(args, kwargs)
        entry = self._cache.find(call.key, call.floats) or self._find_general(call)
        return explaining.report(self._fn, call, entry, self._history, self._memory_limit)
