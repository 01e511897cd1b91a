"""Derivative rules: how one is written, and how the engine calls it.

A rule's first parameter is the gradient, tangent or mask. Its others are filled by name:

    an argument's name          that argument of the op
    out                         the op's result
    <name>_shape, <name>_dtype  only the shape or dtype of an argument or of `out`
    live                        the mask of the output's live elements (see `core.partial`), or
                                None. A rule that names it must apply it too.
    factors                     what the op's `factoring` has kept, or None
    wanted                      in a `Joint`: for each operand, whether it needs a gradient

The tape saves only the arrays that a rule names. So `lambda g, out: g * out`, the rule of `exp`,
lets the operand be freed. These saved values are the op's *residuals*.

A rule never writes to its arguments. It may leave the engine to undo broadcasting and promotion.
With several outputs, the gradient and the mask are tuples, with None for an unused output.
"""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, TypeAlias

from autograd.core.frames import GENERATED_FILE
from autograd.core.types import Array, OpArgument

Rule: TypeAlias = Callable[..., object]
# `(out, *args)`. An array that no rule names is replaced by its `ArrayType`, and `out` by None.
Residuals: TypeAlias = Sequence[OpArgument]
OUT = -1  # Stands for `out` among the positions of the arguments that a rule reads.


class BoundRule(Protocol):
    """A rule whose named parameters are taken from the residuals."""

    def __call__(
        self, g: object, residuals: Residuals, live: object = None, wanted: Sequence[bool] = (), /
    ) -> Any: ...


class Joint(NamedTuple):
    """One rule that returns the gradients of several neighbouring `operands`, as a sequence."""

    rule: Rule
    operands: str


def same(g: Array) -> Array:
    """The rule of an operand that gets the gradient as it is."""
    return g


def unknown(g: Array) -> Array:
    """In place of a rule: this operand has a derivative, but there is no formula for it."""
    raise NotImplementedError


@dataclass(frozen=True, slots=True)
class OperandRule:
    """How the gradient and its mask get back to one operand."""

    vjp: BoundRule
    spread: BoundRule | None
    reads: frozenset[int]  # The positions of the arguments whose values these two need, or `OUT`.
    is_unknown: bool
    handles_live: bool


class Parameters:
    """The names of an op's arguments. If it is `variadic`, the last stands for all that remain."""

    def __init__(self, op_name: str, names: Sequence[str]) -> None:
        self.op_name = op_name
        self.variadic = names[-1].startswith("*")
        self.names = [name.lstrip("*") for name in names]

    def bind(self, rule: Rule) -> tuple[BoundRule, frozenset[int]]:
        """`rule` as the engine calls it, and the positions of the values that it reads."""
        entries = ["out", *self.names]
        reads, arguments = set(), ["g"]
        for name in parameter_names(rule)[1:]:
            if name in ("live", "wanted"):
                arguments.append(name)
                continue
            if name == "factors" and name not in entries:  # They follow the arguments.
                arguments.append(f"(f[{len(entries)}:] or [None])[0]")
                continue
            entry, _, attribute = (name, "", "") if name in entries else name.rpartition("_")
            if entry not in entries or attribute not in ("", "shape", "dtype"):
                raise TypeError(
                    f"a rule of {self.op_name} names {name!r}, which is none of {entries}"
                )
            k = entries.index(entry)
            if not attribute or entry == "out":
                reads.add(k - 1)
            if self.variadic and k == len(self.names):
                arguments.append(f"[x.{attribute} for x in f[{k}:]]" if attribute else f"f[{k}:]")
            else:
                arguments.append(f"f[{k}].{attribute}" if attribute else f"f[{k}]")
        # The adapter is generated, because it is the innermost call of every backward pass.
        body = "g" if rule is same else f"rule({', '.join(arguments)})"
        source = f"lambda g, f, live=None, wanted=None: {body}"
        return eval(compile(source, GENERATED_FILE, "eval"), {"rule": rule}), frozenset(reads)

    def operand_rules(
        self, vjp: Sequence[Rule | None] | Joint, spread: Sequence[Rule | None] | Rule | None
    ) -> list[OperandRule | None]:
        """An entry for each parameter, which is None if no derivative passes through it."""
        count = len(self.names)
        if isinstance(vjp, Joint):
            vjp = [vjp.rule if name in vjp.operands.split() else None for name in self.names]
        spreads = [spread] * count if spread is None or callable(spread) else spread
        padded = ([*rules, *[None] * (count - len(rules))] for rules in (vjp, spreads))
        return [
            None if rule is None else self._operand_rule(rule, mask_rule)
            for rule, mask_rule in zip(*padded, strict=True)
        ]

    def _operand_rule(self, rule: Rule, mask_rule: Rule | None) -> OperandRule:
        vjp, reads = self.bind(rule)
        spread, mask_reads = (None, frozenset[int]()) if mask_rule is None else self.bind(mask_rule)
        handles_live = "live" in parameter_names(rule)[1:]
        return OperandRule(vjp, spread, reads | mask_reads, rule is unknown, handles_live)


def parameter_names(fn: Callable[..., object]) -> list[str]:
    parameters = inspect.signature(fn).parameters.values()
    return ["*" * (p.kind is p.VAR_POSITIONAL) + p.name for p in parameters]
