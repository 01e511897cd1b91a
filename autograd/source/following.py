"""Runs a function so that NumPy, `math` and other people's packages keep the gradient.

Note [Following the source]
---------------------------
NumPy hands `np.sin(t)` to the Tensor `t`. No protocol does so for `np.asarray(t)`, `math.sin(t)`,
`plain[i] = t` or `isinstance(t, np.ndarray)`. So a transform does not call the user's function. It
calls a *twin*, which is compiled from the same source with a hook around each such step:

    def f(x):                       def f(x):
        out = np.zeros(2)               out = prepare(np.zeros, 2)()
        out[0] = math.sin(x)            item_target(out)[0] = prepare(math.sin, x)()
        return g(out)                   return callee(g)(out)

`callee` gives the twin of `g` in turn, and so the whole call tree is followed, into any package.
A compiled function has no source. If it has a *route*, that gives it a meaning for tracked values.
Otherwise it is called as it is, and a tracked value that it tries to convert raises an error.

    locating    finds a function's syntax tree, and checks it against the running code
    rewriting   puts the hooks in
    twins       decides which functions are followed
    calls, operators, members, iteration, loops, showing    the hooks
    routes      the tables of compiled functions, which `overloads.python` fills
    lifting     finds tracked values in plain arrays; see Note [Shadows]
    specimens   answers type tests
    opaque      calls code that is not followed
    caches      notices a cache that is keyed by value
    leftovers   makes plain what the call has stored
"""

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from types import TracebackType
from typing import Any, TypeVar

from autograd.core import trees
from autograd.core.errors import ConversionError
from autograd.core.tensor import ACTIVE, Tensor, plain_value
from autograd.engine.differentiating import Differentiating
from autograd.engine.mutation import placeholders, shadows, sharing
from autograd.engine.mutation.shadows import SHADOWS
from autograd.source import leftovers, members, opaque, twins
from autograd.source import loops as loops  # Importing it defines its hooks.
from autograd.source.calls import callee
from autograd.source.lifting import bare, is_plain_array
from autograd.source.rewriting import HOOK_FOLDERS as HOOK_FOLDERS
from autograd.source.rewriting import is_hook

R = TypeVar("R")


def follow(fn: Callable[..., R], args: Sequence[Any], kwargs: Mapping[str, Any] = {}) -> R:
    """`fn(*args, **kwargs)`, followed. In the result, an array with tracked values is a Tensor."""
    active = ACTIVE.get()
    if active is None:
        return fn(*args, **kwargs)
    token = None
    if isinstance(active, Differentiating) and not active.is_nested:
        active.leftovers = active.leftovers or leftovers.Leftovers(active)
        token = leftovers.CURRENT.set(active.leftovers)
    made = shadows.Shadow.made
    try:
        result = callee(fn)(*args, **kwargs)
        if SHADOWS or shadows.Shadow.made != made:
            leftovers.note_conversion()
            result = _checked(result)
        return result
    except BaseException as error:
        _hide_hooks(error)
        raise
    finally:
        if active.outer is None or token is not None:
            twins.RECENT.clear()
            members.RECENT.clear()
        if token is not None:
            leftovers.leave(token)


def call_back(fn: Callable[..., R], /, *args: Any, **kwargs: Any) -> R:
    """Call the user's `fn` from within the library. If a transform is running, it is followed."""
    if ACTIVE.get() is None:
        return fn(*args, **kwargs)
    result = callee(fn)(*args, **kwargs)
    return trees.replace(opaque.windowed, result) if SHADOWS else result


def for_tensors(fn: Callable[..., R], arrays: Iterable[object]) -> Callable[..., R]:
    """`fn`, to be followed only if one of the `arrays` that it will get is a Tensor."""
    return functools.partial(call_back, fn) if Tensor in map(type, arrays) else fn


def _checked(result: Any) -> Any:
    """`result` lifted. It is refused if a placeholder has gone into it."""
    known: dict[int, object] = {}
    shared: Mapping[int, object] = {}
    if (active := ACTIVE.get()) and not active.differentiates and not active.batched:
        # The results of `jit` share memory as the function's do.
        shared = sharing.read_together(filter(is_plain_array, trees.flatten(result)[0]))

    def leaf(x: object) -> object:
        if id(x) in shared and shared[id(x)] is x:
            return x
        new = (
            known[id(x)] if id(x) in known else known.setdefault(id(x), shared.get(id(x), bare(x)))
        )
        if placeholders.came_from_one(plain_value(new)):
            raise ConversionError(
                "the result has a NaN because code that is not followed, such as compiled code or "
                "the body of a primitive, read an array that holds tracked values. Pass that array "
                "to it as an argument, and not inside an object or by closure."
            )
        return new

    return trees.replace(leaf, result)


def _hide_hooks(error: BaseException) -> None:
    """Take the frames of hooks out of `error`, and out of the errors that are shown with it."""
    queue, seen = [error], {id(error)}
    for each in queue:
        BaseException.with_traceback(each, _without_hooks(each.__traceback__))
        grouped = each.exceptions if isinstance(each, BaseExceptionGroup) else ()
        for other in (each.__cause__, each.__context__, *grouped):
            if other is not None and id(other) not in seen:
                seen.add(id(other))
                queue.append(other)


def _without_hooks(traceback: TracebackType | None) -> TracebackType | None:
    """`traceback` without the frames of hooks, which are not part of the user's program."""
    kept = []
    while traceback is not None:
        if not is_hook(traceback.tb_frame):
            kept.append(traceback)
        traceback = traceback.tb_next
    for entry in reversed(kept):
        entry.tb_next, traceback = traceback, entry
    return traceback
