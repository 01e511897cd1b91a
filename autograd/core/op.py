"""The op record: everything that the library knows about one operation."""

import copy
import inspect
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from autograd.core import dispatch, labels
from autograd.core.errors import RULE_FILE
from autograd.core.operands import as_operand
from autograd.core.tensor import Tensor

Rule = Callable[..., Any]
Frame = Sequence[Any]  # (out, *args); what no rule names is replaced by its shape and dtype

_ndarray = np.ndarray
OPS: dict[str, "Op"] = {}


class Joint(NamedTuple):
    """One rule that returns the gradients of several neighbouring `operands`, as a sequence."""

    rule: Rule
    operands: str


def same(g: Any) -> Any:
    """The rule of an operand that gets the gradient as it is."""
    return g


def unknown(g: Any) -> Any:
    """In place of a rule: this operand has a derivative, but there is no formula for it."""
    raise NotImplementedError


class Op:
    """One operation. Its arguments are positional: arrays, and immutable values such as axes.

    forward:  computes it on plain arrays. It returns an array or a tuple of them.
    params:   the arguments' names, where `forward` has no signature to read them from.
    vjp:      a rule per leading argument (None: no derivative), or one `Joint`. Without any, the
              result is a constant.
    jvp:      a rule per leading argument, or `fn(op, args, tangents, out)`. Without it, forward
              mode transposes `vjp`.
    spread:   maps the mask of the output's live elements to an operand's: one rule for all of
              them, or one each. Without it, any live element makes the whole operand live.
    batch:    `fn(op, batched, *args)`, with the batch axis first in the arguments that `batched`
              flags and in the result. Without it, `vmap` loops.
    kink:     `fn(out, *args)` gives a mask of the outputs that lie on a kink, or a wider one.
    c:        the scalar C expression of an elementwise op, for operands of the dtype kinds in
              `c_kinds`. They arrive converted to one type `T`; write a fraction as `T(0.5)`.
    samples:  `fn(array)` lists argument tuples for the generic tests, drawing each operand with
              `array(*shape, low=-2, high=2, real=False)`.

    A rule's first parameter is the gradient, tangent or mask. Its others are filled by name, and
    only what is named is saved: any argument, `out`, `<name>_shape`, `<name>_dtype`, `live` (the
    output's mask or None; the rule then handles it) and, in a `Joint`, `wanted`. A rule never
    writes to what it gets, and may leave broadcasting and the dtype for the engine to undo. With
    several outputs, the gradient and the mask are tuples, with None for an unused output.
    """

    def __init__(
        self,
        name: str,
        forward: Callable[..., Any],
        *,
        params: str | None = None,
        vjp: Sequence[Rule | None] | Joint = (),
        jvp: Sequence[Rule | None] | Callable[..., Any] | None = None,
        spread: Sequence[Rule | None] | Rule | None = None,
        batch: Callable[..., Any] | None = None,
        kink: Callable[..., Any] | None = None,
        c: str | None = None,
        c_kinds: str = "f",
        samples: Callable[[Any], Iterable[tuple[Any, ...]]] | None = None,
        elementwise: bool = False,  # broadcasts, and lets a Python scalar take the others' dtype
        exact: bool = False,  # its rules turn a zero gradient into zeros, whatever the values
        view: bool = False,  # the result may share memory with the first argument
        overwrites: bool = False,  # writes to its first argument if its `inplace` argument says so
        consumes: bool = False,  # its `Joint` gets a `Partial`, and may write to one that is owned
        dynamic: bool = False,  # the result's shape or dtype depends on the values
        opaque: bool = False,  # runs the callback that is its first argument
        internal: bool = False,  # a program's own bookkeeping, which takes no array of numbers
        dispatches: bool = False,  # `forward` is an operator or ufunc, so it takes Tensors too
    ) -> None:
        if name in OPS:
            raise ValueError(f"there already is an op called {name}")
        if not internal:
            OPS[name] = self
        self.name, self.forward, self.batch, self.c, self.samples = name, forward, batch, c, samples
        self.elementwise, self.exact, self.view = elementwise, exact, view
        self.overwrites, self.dynamic, self.opaque = overwrites, dynamic, opaque
        self.c_kinds, self.consumes = c_kinds, consumes
        self.call: Callable[..., Any] = forward if dispatches else self
        self.params = params.split() if params else _parameter_names(forward)
        self.variadic = self.params[-1].startswith("*")
        self.params[-1] = self.params[-1].lstrip("*")
        self._declare_vjp(vjp, spread)
        # For the tape's short cuts: whether the first operand, or each of two, has a plain rule.
        self.single = bool(self.rules[0]) and not self.unknown[0] and self.joint is None
        self.quick = self.single and all(self.rules) and not any(self.unknown)
        self.needs_both = self.needs[0] | self.needs[-1]
        self.jvp = jvp if jvp is None or callable(jvp) else [self._bind(r)[0] for r in jvp]
        self.kink: Callable[..., Any] | None = None
        self.smooth = copy.copy(self)  # the same op, for a trace that has seen to its kinks
        self.kink = kink

    def _declare_vjp(
        self, vjp: Sequence[Rule | None] | Joint, spread: Sequence[Rule | None] | Rule | None
    ) -> None:
        count = len(self.params)
        self.joint: Any = None
        if isinstance(vjp, Joint):
            operands = vjp.operands.split()
            given = [vjp.rule if name in operands else None for name in self.params]
            self.joint = self._bind(vjp.rule)[0]
            self.first = self.params.index(operands[0])
        else:
            given = [*vjp, *[None] * (count - len(vjp))]
        spreads = [spread] * count if spread is None or callable(spread) else list(spread)
        spreads += [None] * (count - len(spreads))
        self.constant = not any(given)
        self.unknown = [rule is unknown for rule in given]
        self.rules: list[Any] = []
        self.spreads: list[Any] = []
        self.needs: list[int] = []  # per argument: a bit for each frame entry that its rules read
        self.handles_live = False
        for rule, mask_rule in zip(given, spreads, strict=True):
            bound, needs = self._bind(rule)
            bound_mask, mask_needs = self._bind(mask_rule if rule else None)
            self.rules.append(bound)
            self.spreads.append(bound_mask)
            self.needs.append(needs | mask_needs)
            self.handles_live |= rule is not None and "live" in _parameter_names(rule)[1:]

    def _bind(self, rule: Rule | None) -> tuple[Any, int]:
        """`rule` as a function of `(g, frame, live, wanted)`, and the frame entries it reads."""
        if rule is None:
            return None, 0
        entries = ["out", *self.params]
        needs, arguments = 0, ["g"]
        for name in _parameter_names(rule)[1:]:
            base, _, attribute = name.rpartition("_")
            if name in ("live", "wanted"):
                arguments.append(name)
                continue
            if name in entries:
                base, attribute = name, ""
            elif base not in entries or attribute not in ("shape", "dtype"):
                raise TypeError(f"a rule of {self.name} names {name!r}, which is none of {entries}")
            k = entries.index(base)
            rest = self.variadic and k == len(self.params)
            if not attribute or base == "out":
                needs |= (-1 if rest else 1) << k
            if not attribute:
                arguments.append(f"f[{k}:]" if rest else f"f[{k}]")
            else:
                one = f"f[{k}].{attribute}"
                arguments.append(f"[x.{attribute} for x in f[{k}:]]" if rest else one)
        # Generated, because this is the innermost call of every backward pass.
        body = "g" if rule is same else f"rule({', '.join(arguments)})"
        source = f"lambda g, f, live=None, wanted=None: {body}"
        return eval(compile(source, RULE_FILE, "eval"), {"rule": rule}), needs

    def __call__(self, *args: Any) -> Any:
        x = args[0]
        if type(x) is Tensor:
            for other in args[1:]:
                if type(other) not in dispatch.STATIC:
                    break
            else:
                return x._trace.unary(self, *args)
        elif type(x) is _ndarray and len(args) == 2 and type(args[1]) is _ndarray:
            return self.forward(x, args[1])  # as in most rules
        return dispatch.apply(self, args)

    def on_arguments(self, *args: Any) -> Any:
        return dispatch.apply(self, args)

    def on_operands(self, *args: Any) -> Any:
        """Apply it to whatever NumPy would take as arrays."""
        if (adapter := labels.adapter_among(args)) is not None:
            return adapter.combine(self.on_operands, self.name, args)
        operands = [as_operand(x) for x in args]
        if type(args[0]) is complex and getattr(operands[-1], "dtype", None) == np.float64:
            operands[0] = np.complex128(args[0])  # or its operator would take a float64 for a float
        return dispatch.apply(self, operands)

    def differentiable(self, position: int) -> bool:
        return self.rules[min(position, len(self.rules) - 1)] is not None

    def label(self, args: Sequence[Any]) -> str:
        """What to call it in front of the user."""
        return str(args[0].name) if self.opaque else self.name

    def __repr__(self) -> str:
        return f"<op {self.name}>"


def _parameter_names(fn: Callable[..., Any]) -> list[str]:
    parameters = inspect.signature(fn).parameters.values()
    return ["*" * (p.kind is p.VAR_POSITIONAL) + p.name for p in parameters]
