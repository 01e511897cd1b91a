"""The op record: everything that the library knows about one operation.

An op's arguments are positional: operands, and static values such as axes. `core.dispatch` makes a
record callable, and `ops.families` fills most of one in.
"""

import enum
from collections.abc import Callable, Sequence
from typing import Any, NoReturn, TypeAlias, TypedDict, Unpack

from autograd.core.rules import BoundRule, Joint, OperandRule, Parameters, Rule, parameter_names
from autograd.core.types import Array, ArrayType, OpArgument, Outputs


class Kind(enum.Flag):
    """What an op does. The engine and the passes test this, and never the string of its name."""

    GENERAL = enum.auto()  # It computes new arrays, in a way that no kind below describes.
    ELEMENTWISE = enum.auto()  # It broadcasts, and a Python number takes the other operands' dtype.
    REDUCTION = enum.auto()  # Its arguments start with `(x, axes, keepdims)`.
    VIEW = enum.auto()  # Its result may share memory with the first argument.
    WRITE = enum.auto()  # It takes `(x, value, inplace, ...)`, and writes to `x` if `inplace`.
    TRANSFER = enum.auto()  # It moves an array between devices.
    CALLBACK = enum.auto()  # It runs the Python `Callback` that is its first argument.
    INTERNAL = enum.auto()  # It is the library's own bookkeeping, not a function of arrays.
    # An elementwise op may be one of these too.
    ARITHMETIC = enum.auto()  # It is an operator that gives a Python number for Python numbers.
    COMPARISON = enum.auto()
    LOGICAL = enum.auto()  # It uses only the truth of its operands.
    SELECTION = enum.auto()  # Its first operand is a condition that chooses between the others.


class Effect(enum.Enum):
    """What running an op can do besides giving its result. Only a pure op is ever dead code."""

    PURE = enum.auto()
    MAY_RAISE = enum.auto()  # A caller may run it for the error alone, as with `cholesky`.
    EXTERNAL = enum.auto()  # It runs unknown Python, or talks to other processes.


INPLACE = 2  # The position of the `inplace` argument of a `Kind.WRITE`.

ResultRule: TypeAlias = Callable[..., ArrayType | tuple[ArrayType, ...]]
BatchRule: TypeAlias = Callable[..., Outputs]
WholeJvp: TypeAlias = Callable[..., object]


def depends_on_values(*args: OpArgument) -> NoReturn:
    """The `result` rule of an op such as `nonzero`, whose shape or dtype depends on the values."""
    raise TypeError("the shape or dtype of this op's result depends on its operands' values")


class Record(TypedDict, total=False):
    """The fields of an op, besides its name and its `forward`. `core.rules` explains rules.

    Every op needs `kind` and `result`, from its own declaration or from its family.
    """

    kind: Kind
    effect: Effect  # The default is `Effect.PURE`.
    # `result(*args)` gives the `ArrayType` of each output. Of an array among `args`, it reads only
    # the shape and dtype.
    result: ResultRule
    # The arguments' names, if `forward` has no signature to read them from.
    params: str
    # A rule for each leading argument, with None for one that has no derivative, or one `Joint`.
    # Without any, the result is a constant.
    vjp: Sequence[Rule | None] | Joint
    # A rule for each leading argument, or `jvp(op, args, tangents, out)`. Without it, forward mode
    # transposes `vjp`.
    jvp: Sequence[Rule | None] | WholeJvp
    # `batch(op, batched, *args)` applies the op to a batch. The batch axis comes first in the
    # result, and in the arguments that `batched` flags. Without it, `vmap` loops.
    batch: BatchRule
    # Maps the mask of the output's live elements to an operand's: one rule for all operands, or
    # one each. Without it, any live element makes the whole operand live.
    spread: Sequence[Rule | None] | Rule
    # Whether the rules turn a zero gradient into zeros, even where the operands are not finite.
    exact: bool
    # Whether the `Joint` gets a `Partial`, which it may write to if the backward pass owns it.
    consumes: bool
    # `kink(out, *args)` gives a mask of the outputs that lie on a kink. A wider mask will do.
    kink: Callable[..., Array | bool]
    # The scalar C expression of an elementwise op, for operands of the dtype kinds in `c_kinds`,
    # by default "f". They arrive converted to one type `T`. Write a fraction as `T(0.5)`.
    c: str | None
    c_kinds: str
    # The expression for a compiled loop, if fused array code does better to leave the op to NumPy.
    scalar_c: str
    # Whether `forward` takes Tensors too, as operators and ufuncs do.
    dispatches: bool
    # `for_tape(args, wanted, needs_masks)` may replace static arguments before a tape runs the op,
    # so that the run stores what the rule will need for the operands at the positions `wanted`.
    for_tape: Callable[[list[OpArgument], Sequence[int], bool], None]
    # A tape tries `factoring(*args)` in place of `forward`. It gives None, or the result with the
    # factors that it has made on the way, which a rule may name as `factors`.
    factoring: Callable[..., tuple[Any, object] | None]


class Op:
    """One operation. `forward` computes it on plain arrays, and gives one or a tuple of them."""

    def __init__(self, name: str, forward: Callable[..., Any], **record: Unpack[Record]) -> None:
        self.name, self.forward = name, forward
        self.kind = kind = record["kind"]
        self.effect = record.get("effect", Effect.PURE)
        self.result = record["result"]
        self.batch, self.kink = record.get("batch"), record.get("kink")
        self.scalar_c, self.for_tape = record.get("scalar_c"), record.get("for_tape")
        self.factoring = record.get("factoring")
        self.exact, self.consumes = record.get("exact", False), record.get("consumes", False)
        self.c, self.c_kinds = record.get("c"), record.get("c_kinds", "f")
        # The quickest way to apply it to operands that may be an outer trace's Tensors.
        self.call: Callable[..., Any] = forward if record.get("dispatches") else self

        # Testing a flag is slow, so the kinds that every eager op asks about are attributes too.
        self.elementwise, self.view = Kind.ELEMENTWISE in kind, Kind.VIEW in kind
        self.overwrites, self.opaque = Kind.WRITE in kind, Kind.CALLBACK in kind
        self.arithmetic = Kind.ARITHMETIC in kind
        self.dynamic = self.result is depends_on_values

        parameters = Parameters(name, record.get("params", "").split() or parameter_names(forward))
        self.params, self.variadic = parameters.names, parameters.variadic
        vjp, jvp = record.get("vjp", ()), record.get("jvp")
        self.rules = parameters.operand_rules(vjp, record.get("spread"))
        self.constant = not any(self.rules)
        # For a `Joint`, the position of the first operand that it serves.
        self.joint_start = (
            self.params.index(vjp.operands.split()[0]) if isinstance(vjp, Joint) else None
        )
        self.whole_jvp = jvp if callable(jvp) else None
        self.jvp_rules: list[BoundRule | None] | None = None
        if jvp is not None and not callable(jvp):
            self.jvp_rules = [None if rule is None else parameters.bind(rule)[0] for rule in jvp]

    def __call__(self, *args: OpArgument) -> Array:
        """Apply an op with one output to Tensors or plain arrays."""
        raise NotImplementedError

    def dispatch(self, *args: OpArgument) -> Array:
        """Apply the op without the short cut to `Trace.unary`, which itself falls back on this."""
        raise NotImplementedError

    def outputs(self, *args: OpArgument) -> tuple[Array, ...]:
        """Apply an op with several outputs."""
        raise NotImplementedError

    def on_operands(self, *args: object) -> Array:
        """Apply it to whatever NumPy would take as arrays, such as lists and pandas's columns."""
        raise NotImplementedError

    def rule_for(self, position: int) -> OperandRule | None:
        rules = self.rules
        return rules[position] if position < len(rules) else rules[-1]

    def differentiable(self, position: int) -> bool:
        return self.rules[min(position, len(self.rules) - 1)] is not None

    def lacks_rule(self, position: int) -> bool:
        """Whether that operand has a derivative for which there is no formula."""
        rule = self.rule_for(position)
        return rule is not None and rule.is_unknown

    def label(self, args: Sequence[OpArgument]) -> str:
        """Its name for messages. A callback goes by the name of the user's function."""
        return str(args[0].name) if self.opaque else self.name

    def __repr__(self) -> str:
        return f"<op {self.name}>"
