"""`grad`, `value_and_grad` and `vjp`."""

import functools
import threading
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from autograd.core import trees
from autograd.core.devices import beside_operands, elsewhere
from autograd.core.frames import warn
from autograd.core.interrupts import DEBUGGER, interruptible
from autograd.core.naming import named_after
from autograd.core.parameter import Parameter
from autograd.core.tensor import Tensor, raw
from autograd.core.types import Array
from autograd.kernels import backend
from autograd.ops.families import filled
from autograd.ops.shape import clone
from autograd.transforms.debugging import debugged
from autograd.transforms.recording import Recording
from autograd.transforms.results import kind_of, matching
from autograd.transforms.selection import DEFAULT, Identified, Selection

Function = Callable[..., Any]


def position_of(grad_position: Any, argnum: Any) -> Any:
    if argnum is not DEFAULT and grad_position is not DEFAULT:
        raise TypeError("argnum is another name for grad_position: give one of them")
    return grad_position if argnum is DEFAULT else argnum


def value_and_grad(
    fn: Function,
    grad_position: Any = DEFAULT,
    weights: Any = None,
    has_aux: bool = False,
    return_ids: bool = False,
    sens_param: bool = False,
    *,
    argnum: Any = DEFAULT,
) -> Function:
    """Like `grad`, but the function returns `(value, gradients)`.

    With `has_aux` it returns `((value, *aux), gradients)`.
    """
    selection = Selection(position_of(grad_position, argnum), weights, return_ids)

    @debugged("grad", has_aux)
    def value_and_gradient(*args: Any, **kwargs: Any) -> Any:
        if sens_param:
            if "sens" not in kwargs and not args:
                raise TypeError("with sens_param, pass the seed last or as sens=")
            sens, args = (kwargs.pop("sens"), args) if "sens" in kwargs else (args[-1], args[:-1])
        run = Recording(fn, selection, args, kwargs, has_aux)
        try:
            if sens_param:
                _require_floating(run)
                seeds = matching(sens, run.structure, run.outputs, "sens", "the output")
            else:
                seeds = _ones(run, has_aux)
            gradients = run.inputs.arrange(run.pull(seeds, retain=False))
        finally:
            run.tape.release()
        return ((run.value, *run.aux) if has_aux else run.value), gradients

    return named_after(fn, value_and_gradient)


def grad(
    fn: Function,
    grad_position: Any = DEFAULT,
    weights: Any = None,
    has_aux: bool = False,
    return_ids: bool = False,
    sens_param: bool = False,
    *,
    argnum: Any = DEFAULT,
) -> Function:
    """The function that gives the gradient of `fn`, whose outputs are summed.

    grad_position: an argument's position, a sequence of them, or "all". Weights may stand here.
    weights:       a Parameter, or a dict or other iterable of them.
    has_aux:       `fn` returns `(value, *aux)`, and the result is `(gradients, aux)`.
    return_ids:    pair each gradient with its position or name, for `get_grad`.
    sens_param:    the call takes the outputs' seed, last or as `sens=`.
    """
    both = value_and_grad(
        fn, grad_position, weights, has_aux, return_ids, sens_param, argnum=argnum
    )

    def gradient(*args: Any, **kwargs: Any) -> Any:
        value, gradients = both(*args, **kwargs)
        return (gradients, value[1:]) if has_aux else gradients

    return named_after(fn, gradient)


def _require_floating(run: Recording) -> None:
    if not any(kind_of(x) in "fc" for x in run.outputs):
        found = ", ".join(str(getattr(x, "dtype", type(x).__name__)) for x in run.outputs)
        raise TypeError(
            f"the function returned {found or None}, with nothing floating to differentiate: "
            "return a float or a float array"
        )


def _ones(run: Recording, has_aux: bool) -> list[Array]:
    outputs = run.outputs
    if len(outputs) == 1 and isinstance(outputs[0], np.floating):
        return [type(outputs[0])(1)]
    _require_floating(run)
    if not has_aux and len(outputs) > 1:
        warn(
            f"the function returned {len(outputs)} outputs, and the gradient is that of their sum. "
            "If only the first is the loss, pass has_aux=True."
        )
    seeds: list[Array] = []
    for x in outputs:
        kind = kind_of(x)
        if kind == "c":
            raise TypeError(
                "the output is complex, so it has no one gradient: return its .real or its abs(), "
                "or give a seed with sens_param=True"
            )
        if kind != "f" or type(x) is float:
            seeds.append(None)
        elif x.shape or not backend.on_host(raw(x)):
            seeds.append(filled(x.shape, 1, x.dtype, x))
        else:
            seeds.append(x.dtype.type(1))
    return seeds


def get_grad(gradients: Any, identifier: int | str | Parameter) -> Any:
    """Find one gradient, by position, Parameter or name, in a result made with `return_ids`."""
    wanted = identifier.name if isinstance(identifier, Parameter) else identifier
    if not isinstance(wanted, int | str):
        raise TypeError(f"get_grad takes a position, a name or a named Parameter, not {wanted!r}")
    queue, seen = [gradients], []
    for x in queue:
        if isinstance(x, Identified):
            if x.id == wanted:
                return x.gradient
            seen.append(x.id)
        elif isinstance(x, tuple | list | dict):
            queue += x.values() if isinstance(x, dict) else x
    hint = f"it has {seen}" if seen else "pass return_ids=True to grad"
    raise ValueError(f"there is no gradient for {wanted!r} in this result: {hint}")


class _Pullback:
    """Maps a cotangent of the output to the gradients. It can be called again."""

    def __init__(self, run: Recording) -> None:
        self._run = run
        self._lock = threading.RLock()  # `recompute` refills the tape during a pass
        # Survivors, hooks and `recompute` refer to the tape, and would keep all that it saved.
        # There is no finaliser otherwise, because Python drops a Ctrl-C that lands in one.
        if run.tape.inputs:
            weakref.finalize(self, run.tape.release).atexit = False

    @interruptible
    def __call__(self, dout: Any) -> Any:
        if (debugger := DEBUGGER.get()) is not None:
            return debugger.run("pull", self, (dout,), {})
        run = self._run
        seeds = matching(dout, run.structure, run.outputs, "the cotangent", "the output")
        with self._lock:
            return run.inputs.arrange(run.pull(seeds, retain=True))


@interruptible
def vjp(fn: Function, *args: Any, weights: Any = None, has_aux: bool = False) -> tuple[Any, ...]:
    """Run `fn(*args)`, and return `(out, pull)`, with the tuple of aux third if `has_aux`.

    `pull(dout)` gives a tuple with each argument's gradient, None for one that is not
    differentiable. With `weights` it gives `(that, their gradients)`. It can be called again.
    """
    if elsewhere(args):
        return tuple(beside_operands(vjp, (fn, *args), {"weights": weights, "has_aux": has_aux}))
    if (debugger := DEBUGGER.get()) is not None:
        again = functools.partial(vjp, fn, weights=weights, has_aux=has_aux)
        return tuple(debugger.run("vjp", again, args, {}, has_aux))
    run = Recording(fn, Selection("all", weights), args, {}, has_aux)
    pull = _Pullback(run)
    _require_floating(run)
    run.tape.prune(run.root.inputs)
    # Copies, because the tape may hold these very arrays, and the caller may write to them.
    out, aux = trees.replace(_own, (run.value, run.aux))
    return (out, pull, aux) if has_aux else (out, pull)


def _own(x: Any) -> Any:
    return clone(x) if not isinstance(x, Tensor) and backend.is_array(x) else x
