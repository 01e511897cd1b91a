"""The reverse-mode transforms: `grad`, `value_and_grad` and `vjp`."""

from __future__ import annotations

import functools
import threading
import weakref
from collections.abc import Callable
from typing import Literal, overload

import numpy as np

from autograd.core import trees
from autograd.core.devices import beside_operands, elsewhere
from autograd.core.frames import warn
from autograd.core.interrupts import DEBUGGER, interruptible
from autograd.core.naming import named_after
from autograd.core.parameter import Parameter
from autograd.core.tensor import Tensor, raw
from autograd.core.types import Array, Tree
from autograd.kernels import backend
from autograd.ops.families import filled
from autograd.ops.shape import clone
from autograd.transforms.debugging import debugged
from autograd.transforms.pickling import picklable
from autograd.transforms.recording import Recording
from autograd.transforms.results import checked_seeds, kind_of
from autograd.transforms.selection import Identified, Selection, position_of
from autograd.transforms.types import (
    DEFAULT,
    Function,
    GradPosition,
    P,
    R,
    Transformable,
    Ts,
    Weights,
)


# With `sens_param` the function takes one more argument than `fn`, which no ParamSpec can express.
@overload
def grad(
    fn: Transformable[P, object],
    grad_position: GradPosition = ...,
    weights: Weights | None = None,
    has_aux: bool = False,
    return_ids: bool = False,
    sens_param: Literal[False] = False,
    *,
    argnum: GradPosition = ...,
) -> Callable[P, Tree]: ...
@overload
def grad(
    fn: Transformable[P, object],
    grad_position: GradPosition = ...,
    weights: Weights | None = None,
    has_aux: bool = False,
    return_ids: bool = False,
    sens_param: bool = False,
    *,
    argnum: GradPosition = ...,
) -> Function: ...
@picklable
def grad(
    fn: Callable[..., object],
    grad_position: GradPosition = DEFAULT,
    weights: Weights | None = None,
    has_aux: bool = False,
    return_ids: bool = False,
    sens_param: bool = False,
    *,
    argnum: GradPosition = DEFAULT,
) -> Function:
    """Make the function that gives the gradient of `fn`, by reverse mode.

    Args:
        fn: The function. If it returns an array, or several outputs, they are summed.
        grad_position: The position of the argument to differentiate by, a sequence of positions,
            or "all". The default is 0, unless you give `weights`. You may also pass the weights
            here, as in `grad(fn, [w, b])`.
        weights: The Parameters to differentiate by: one, a dict of them, or any other iterable.
        has_aux: Whether `fn` returns `(value, *aux)`, of which only `value` is differentiated.
        return_ids: Whether to give each gradient as `(position or name, gradient)`, for `get_grad`.
            The weights must then have unique names.
        sens_param: Whether each call also takes the gradient of the output, in place of ones, as
            its last argument or as `sens=`. It must match the output's structure, shape and dtype.
        argnum: Another name for `grad_position`.

    Returns:
        A function with the arguments of `fn`. For one position or one Parameter it gives one
        gradient, which has the structure, shapes and dtypes of that input. For a sequence it gives
        a tuple, and for a dict of weights a dict. With "all", an argument that holds no floats gets
        None. For both positions and weights it gives the pair `(by position, by weight)`. With
        `has_aux` it gives `(gradients, aux)`, where `aux` is a tuple.

    Raises:
        ValueError: A position is out of range or repeated, nothing is requested, or `sens` has the
            wrong structure or shape.
        TypeError: A requested argument or weight holds no floats, a weight is not a Parameter,
            `sens` has the wrong dtype, or the output holds no floats. A complex output needs
            `sens_param`.

    Example:
        >>> grad(lambda x: np.sum(x**2))(np.array([1.0, 2.0]))
        array([2., 4.])
    """
    both = _value_and_grad(
        fn, Selection(position_of(grad_position, argnum), weights, return_ids), has_aux, sens_param
    )

    def gradient(*args: object, **kwargs: object) -> Tree:
        value: Tree
        value, gradients = both(*args, **kwargs)
        return (gradients, value[1:]) if has_aux else gradients

    return named_after(fn, gradient)


@overload
def value_and_grad(
    fn: Transformable[P, R],
    grad_position: GradPosition = ...,
    weights: Weights | None = None,
    has_aux: bool = False,
    return_ids: bool = False,
    sens_param: Literal[False] = False,
    *,
    argnum: GradPosition = ...,
) -> Callable[P, tuple[R, Tree]]: ...
@overload
def value_and_grad(
    fn: Transformable[P, R],
    grad_position: GradPosition = ...,
    weights: Weights | None = None,
    has_aux: bool = False,
    return_ids: bool = False,
    sens_param: bool = False,
    *,
    argnum: GradPosition = ...,
) -> Callable[..., tuple[R, Tree]]: ...
@picklable
def value_and_grad(
    fn: Callable[..., object],
    grad_position: GradPosition = DEFAULT,
    weights: Weights | None = None,
    has_aux: bool = False,
    return_ids: bool = False,
    sens_param: bool = False,
    *,
    argnum: GradPosition = DEFAULT,
) -> Function:
    """Make the function that gives both the value of `fn` and its gradient, from one run.

    Args:
        fn: The function. If it returns an array, or several outputs, they are summed.
        grad_position: The position of the argument to differentiate by, a sequence of positions,
            or "all". The default is 0, unless you give `weights`. You may also pass the weights
            here, as in `grad(fn, [w, b])`.
        weights: The Parameters to differentiate by: one, a dict of them, or any other iterable.
        has_aux: Whether `fn` returns `(value, *aux)`, of which only `value` is differentiated.
        return_ids: Whether to give each gradient as `(position or name, gradient)`, for `get_grad`.
            The weights must then have unique names.
        sens_param: Whether each call also takes the gradient of the output, in place of ones, as
            its last argument or as `sens=`. It must match the output's structure, shape and dtype.
        argnum: Another name for `grad_position`.

    Returns:
        A function with the arguments of `fn`. It gives `(value, gradients)`, or with `has_aux`
        `((value, *aux), gradients)`. The gradients are arranged as by `grad`. Outside other
        transforms, the value holds plain arrays where `fn` returned Tensors.

    Example:
        >>> w = Parameter(np.array([1.0, 2.0]))
        >>> value_and_grad(lambda: np.sum(w**2), w)()
        (np.float64(5.0), array([2., 4.]))
    """
    selection = Selection(position_of(grad_position, argnum), weights, return_ids)
    return _value_and_grad(fn, selection, has_aux, sens_param)


def _value_and_grad(
    fn: Function, selection: Selection, has_aux: bool, sens_param: bool
) -> Function:
    @debugged("grad", has_aux)
    def value_and_gradient(*args: object, **kwargs: object) -> tuple[Tree, Tree]:
        if sens_param:
            if "sens" not in kwargs and not args:
                raise TypeError("with sens_param, pass the seed last or as sens=")
            sens, args = (kwargs.pop("sens"), args) if "sens" in kwargs else (args[-1], args[:-1])
        run = Recording(fn, selection, args, kwargs, has_aux)
        try:
            if sens_param:
                _require_floating(run)
                seeds = checked_seeds(sens, run.structure, run.outputs, "sens", "the output")
            else:
                seeds = _default_seeds(run, has_aux)
            gradients = run.inputs.arrange(run.pull(seeds, retain=False))
        finally:
            run.tape.release()
        return ((run.value, *run.aux) if has_aux else run.value), gradients

    return named_after(fn, value_and_gradient)


def _require_floating(run: Recording) -> None:
    if not any(kind_of(x) in "fc" for x in run.outputs):
        found = ", ".join(str(getattr(x, "dtype", type(x).__name__)) for x in run.outputs)
        raise TypeError(
            f"the function returned {found or None}, with nothing floating to differentiate: "
            "return a float or a float array"
        )


def _default_seeds(run: Recording, has_aux: bool) -> list[Array | None]:
    """The cotangents that sum the outputs: ones for a floating array, and None for the rest."""
    outputs = run.outputs
    if len(outputs) == 1 and isinstance(outputs[0], np.floating):
        scalar_type: type = type(outputs[0])
        return [scalar_type(1)]
    _require_floating(run)
    if not has_aux and len(outputs) > 1:
        warn(
            f"the function returned {len(outputs)} outputs, and the gradient is that of their sum. "
            "If only the first is the loss, pass has_aux=True."
        )
    seeds: list[Array | None] = []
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


def get_grad(gradients: object, identifier: int | str | Parameter) -> Tree:
    """Find one gradient in a result that was made with `return_ids=True`.

    Args:
        gradients: The result of a function from `grad` or `value_and_grad`.
        identifier: An argument's position, a weight's name, or a Parameter that has a name.

    Returns:
        The gradient by that argument or weight.

    Example:
        >>> get_grad(grad(lambda x, y: x * y, (0, 1), return_ids=True)(2.0, 3.0), 1)
        np.float64(2.0)
    """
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
        self._lock = threading.RLock()  # `recompute` adds to the tape during a backward pass.
        # Tensors that outlived the call, hooks and `recompute` refer to the tape, and would keep
        # its residuals alive. Only then is there a finaliser, since Python drops a Ctrl-C in one.
        if run.tape.inputs:
            weakref.finalize(self, run.tape.release).atexit = False

    @interruptible
    def __call__(self, dout: object) -> Tree:
        if (debugger := DEBUGGER.get()) is not None:
            return debugger.run("pull", self, (dout,), {})
        run = self._run
        seeds = checked_seeds(dout, run.structure, run.outputs, "the cotangent", "the output")
        with self._lock:
            return run.inputs.arrange(run.pull(seeds, retain=True))


@overload
def vjp(
    fn: Callable[[*Ts], R],
    *args: *Ts,
    weights: Weights | None = None,
    has_aux: Literal[False] = False,
) -> tuple[R, _Pullback]: ...
@overload
def vjp(
    fn: Callable[[*Ts], object], *args: *Ts, weights: Weights | None = None, has_aux: Literal[True]
) -> tuple[Tree, _Pullback, tuple[Tree, ...]]: ...
@overload
def vjp(
    fn: Callable[[*Ts], object], *args: *Ts, weights: Weights | None = None, has_aux: bool
) -> tuple[Tree, ...]: ...
@interruptible  # type: ignore[misc]  # mypy cannot match `*args: Tree` with `*args: *Ts`.
def vjp(
    fn: Function, *args: Tree, weights: Weights | None = None, has_aux: bool = False
) -> tuple[Tree, ...]:
    """Run `fn`, and keep what is needed to multiply cotangents by its Jacobian.

    Args:
        fn: The function.
        *args: Its arguments. All of those that hold floats are differentiated.
        weights: Parameters to differentiate by too: one, a dict of them, or any other iterable.
        has_aux: Whether `fn` returns `(value, *aux)`, of which only `value` is differentiated.

    Returns:
        `(out, pull)`, or with `has_aux` `(out, pull, aux)`. `pull(dout)` takes a cotangent with
        the structure, shapes and dtypes of `out`. It gives a tuple with each argument's gradient,
        or None for an argument that holds no floats. With `weights` it gives the pair of that
        tuple and their gradients. It can be called many times, and does not run `fn` again.

    Example:
        >>> out, pull = vjp(lambda x: x**2, np.array([1.0, 2.0]))
        >>> pull(np.array([1.0, 10.0]))
        (array([ 2., 40.]),)
    """
    if elsewhere(args):
        return tuple(beside_operands(vjp, (fn, *args), {"weights": weights, "has_aux": has_aux}))
    if (debugger := DEBUGGER.get()) is not None:
        again: Function = functools.partial(vjp, fn, weights=weights, has_aux=has_aux)
        return tuple(debugger.run("vjp", again, args, {}, has_aux))
    run = Recording(fn, Selection("all", weights), args, {}, has_aux)
    pull = _Pullback(run)
    _require_floating(run)
    run.tape.prune(run.root.inputs)
    run.tape.variables.expose()
    # The tape may hold these very arrays, and the caller may write to them.
    out, aux = trees.replace(_copied_if_plain, (run.value, run.aux))
    return (out, pull, aux) if has_aux else (out, pull)


def _copied_if_plain(x: object) -> object:
    return clone(x) if not isinstance(x, Tensor) and backend.is_array(x) else x
