"""Reads from the call stack which of the user's calls, or which derivative rule, an op serves."""

import os
import sys
from collections.abc import Callable, Sequence
from types import FrameType
from typing import NamedTuple

from autograd.core.frames import PACKAGE_FOLDER, Location, is_library_file
from autograd.core.op import Op
from autograd.core.operators import Operators
from autograd.core.types import OpArgument, Operand
from autograd.engine.forward import tangents as forward
from autograd.engine.reverse.nodes import FuncBackwardNode
from autograd.engine.reverse.variables import Cotangent, GradientSums

_TRANSFORMS = os.path.join(PACKAGE_FOLDER, "transforms", "")
_MACHINERY = tuple(
    os.path.join(PACKAGE_FOLDER, name, "")
    for name in ("core", "ops", "engine", "source", "compiler")
)
_OVERLOADS = ("autograd.overloads", "autograd.numpy")
_PROTOCOLS = (Operators.__array_function__.__code__, Operators.__array_ufunc__.__code__)


class Site(NamedTuple):
    """One op of the user's function."""

    op: str
    function: str | None  # The function that the user called, if the op is only one step of it.
    where: Location
    operands: list[tuple[str, Operand]]  # The floating ones, with their names.
    elementwise: bool = False
    rules: tuple[str, ...] = ()  # "backward" or "tangent", for each derivative taken of the op.


class SitedNode(FuncBackwardNode):
    """A node that remembers its op's site, so that the ops of its rule can find it on the stack."""

    __slots__ = ("lift", "site")
    lift: Callable[[Cotangent], Cotangent]  # It makes the rule's ops pass through the `Watch`.
    site: Site

    def backward(self, g: Cotangent, sums: GradientSums) -> None:
        super().backward(self.lift(g), sums)


def named(op: Op, args: Sequence[OpArgument]) -> list[tuple[str, Operand]]:
    """The operands of `op` that are floating, with their names."""
    last = len(op.params) - 1
    names = [*op.params[:last], *[op.params[last]] * (len(args) - last)]
    if op.variadic:
        names[last:] = [f"input {k}" for k in range(len(args) - last)]
    return [(name, x) for name, x in zip(names, args, strict=True) if is_floating(x)]


def is_floating(x: object) -> bool:
    kind = getattr(getattr(x, "dtype", None), "kind", None)
    return kind in ("f", "c") or type(x) in (float, complex)


def site_of(op: Op, args: Sequence[OpArgument]) -> Site:
    """The site of `op`, which is being applied to `args` now."""
    frame: FrameType = sys._getframe(1)
    rules: tuple[str, ...] = ()
    function, below_transform = None, True
    while frame.f_back is not None and is_library_file(frame.f_code.co_filename):
        code = frame.f_code
        if code is SitedNode.backward.__code__:
            site: Site = frame.f_locals["self"].site
            return site._replace(rules=(*site.rules, "backward", *rules))
        if code is forward.apply_rule.__code__:
            op, args = frame.f_locals["op"], frame.f_locals["primals"]
            # A function that the rule calls is not the one that the user called.
            rules, function = ("tangent", *rules), None
        below_transform = below_transform and not code.co_filename.startswith(_TRANSFORMS)
        if below_transform and (code in _PROTOCOLS or not code.co_filename.startswith(_MACHINERY)):
            function = _function_of(frame) or function
        frame = frame.f_back
    name = op.label(args)
    if function is not None and function.endswith("." + name):
        name, function = name if function.count(".") == 1 else function, None
    where = Location(frame.f_code.co_filename, frame.f_lineno)
    return Site(name, function, where, named(op, args), op.elementwise, rules)


def _function_of(frame: FrameType) -> str | None:
    """The public name of the library's or NumPy's function that runs in `frame`, if it has one."""
    name = frame.f_code.co_qualname
    if frame.f_code in _PROTOCOLS or name in ("array_function", "array_ufunc"):
        called = frame.f_locals["ufunc" if "array_ufunc" in name else "function"]
        method = frame.f_locals.get("method", "__call__")
        module = getattr(called, "__module__", None) or "ufunc"
        return f"{module}.{called.__name__}" + ("" if method == "__call__" else f".{method}")
    module = frame.f_globals.get("__name__", "")
    if "<" in name or "._" in name or name.startswith("_") or module.startswith(_OVERLOADS):
        return None
    return ".".join([*[part for part in module.split(".") if not part.startswith("_")], name])
