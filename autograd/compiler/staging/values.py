"""The values that a staged loop can have in its variables, besides numbers and Refs."""

from __future__ import annotations

import ast
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from autograd.compiler.loops.ir import Block, Int
from autograd.compiler.staging.liveness import Variables
from autograd.compiler.staging.views import Ref

# A variable, an attribute or an item: a token for its owner, and its name or key. Its value is
# kept by the interpreter, so that staging changes nothing outside.
Place: TypeAlias = tuple[object, object]
EXIT, RESULT = ".exit", ".result"  # Each call has these variables too.
# The values of EXIT. After anything but RUNS, the statements of the block are skipped.
RUNS, CONTINUES, BREAKS, RETURNS, RAISES = range(5)


class _Marker:
    def __init__(self, name: str) -> None:
        self.name = name


UNDEFINED: Any = _Marker("undefined")
IRRELEVANT: Any = _Marker("irrelevant")  # No code that runs can read it.


@dataclass(frozen=True)
class Maybe:
    """The value of a variable that has been assigned only if `flag` is set."""

    flag: Any
    value: Any


@dataclass(frozen=True)
class Broken:
    """The value of a variable that cannot be staged. That matters only if it is read."""

    reason: str


@dataclass(eq=False)
class Scope:
    """One call of a function."""

    token: object
    variables: Variables
    file: str
    namespace: Mapping[str, Any]  # Its globals.
    private_prefix: str
    block: Block | None  # The block in which the call is made.
    parent: Scope | None = None  # The call in which a function of the loop's own was defined.
    cells: Mapping[str, Any] = field(default_factory=dict)  # Those of a real function, by name.
    sharing: Scope | None = None  # The call whose variables may be among those cells.
    # These two are set for the function that holds the outermost loop.
    first_values: Mapping[str, Any] = field(default_factory=dict)
    qualname: str = ""


@dataclass(eq=False)
class Closure:
    """A function, a lambda or a comprehension that is defined in the loop."""

    node: ast.FunctionDef | ast.Lambda
    scope: Scope
    defaults: list[Any]
    keyword_defaults: dict[str, Any]


@dataclass(eq=False)
class Generator:
    """A generator expression. It is evaluated when something consumes it."""

    node: ast.GeneratorExp | ast.ListComp
    scope: Scope


class Method(NamedTuple):
    """A method of a staged value, or of an object whose attributes are staged."""

    owner: Any
    function: Any  # A name, or a function that takes `owner` first.


@dataclass(frozen=True)
class Items:
    """Something to iterate over, such as a range. `item(k)` gives its item number `k`."""

    length: Int
    item: Callable[[Int], Any]
    start: Int | None = None  # For a range with a step of 1: its first item.
    stop: Int | None = None
    is_iterator: bool = False  # Whether Python would use it up by iterating over it.
    lists: tuple[list[Any], ...] = ()  # Those that its items come from.


@dataclass(eq=False)
class StagedList:
    """A list whose length or items change in a staged loop. Its items have one shape and dtype."""

    rows: Ref  # It has room for the most items.
    length: Ref  # It has no axes.
    is_weak: bool
    token: object


@dataclass(eq=False)
class Sublist:
    """An item of a staged list of lists, which is a row of its buffer."""

    table: list[Any]
    row: Ref
    is_weak: bool
