"""Removes a routine's dead code, finds what depends on what, and checks that it is well formed."""

import collections
from collections.abc import Collection, Iterable, Iterator

from autograd.compiler.ir.verifier import MalformedProgram
from autograd.compiler.loops.ir import (
    FLOAT,
    Affine,
    Apply,
    Block,
    Branch,
    Buffer,
    Check,
    Constant,
    Load,
    Loop,
    Read,
    Scalar,
    Statement,
    Store,
    Update,
)

Edge = tuple[object, object]  # The second depends on the first.


def _data_edges(statement: Statement) -> Iterator[Edge]:
    """How values flow through one statement, apart from the choice of elements and of branches."""
    if isinstance(statement, Load):
        yield from ((root, statement) for root in statement.memory.roots)
    elif isinstance(statement, Store):
        yield from ((statement, root) for root in statement.memory.roots)
        yield statement.value, statement
    elif isinstance(statement, Read):
        yield statement.cell, statement
    elif isinstance(statement, Update):
        yield from ((statement.value, statement), (statement, statement.cell))
    elif isinstance(statement, Loop):
        for each in statement.carried:
            yield from ((each.first, each.param), (each.next, each.param))
            yield each.param, each.result
        yield from ((term, total) for total, term in statement.sums)
    elif isinstance(statement, Branch):
        yield from ((x, result) for result, *values in statement.results for x in values)


def _all_edges(block: Block, region: Statement | None = None) -> Iterator[Edge]:
    """Every dependence under `block`, which belongs to the loop or branch `region`."""
    for statement in block.statements:
        yield from _data_edges(statement)
        if region is not None:
            yield region, statement
        if isinstance(statement, Loop):
            controls = [statement.start, statement.stop, statement.goes_on]
            yield from ((x, statement) for x in controls if x is not None)
            defined = [statement.index, statement.end, *[total for total, _ in statement.sums]]
            defined += [x for each in statement.carried for x in (each.param, each.result)]
            yield from ((statement, x) for x in defined)
        elif isinstance(statement, Branch):
            yield statement.condition, statement
            yield from ((statement, result) for result, _, _ in statement.results)
        else:
            yield from ((x, statement) for x in statement.uses())
        for inner in statement.blocks():
            yield from _all_edges(inner, statement)


def _reached(starts: Iterable[object], edges: Iterable[Edge]) -> set[object]:
    after = collections.defaultdict(list)
    for a, b in edges:
        after[a].append(b)
    queue = list(starts)
    found = set(queue)
    for x in queue:
        for y in after[x]:
            if y not in found:
                found.add(y)
                queue.append(y)
    return found


def dependents(root: Block, buffers: Iterable[Buffer]) -> set[object]:
    """The scalars and buffers whose values may depend on `buffers` in any way."""
    return _reached(buffers, _all_edges(root))


def computed_from(root: Block, buffers: Iterable[Buffer]) -> set[object]:
    """The scalars and buffers into which values of `buffers` go as operands."""
    statements = list(root.walk())
    edges = [edge for x in statements for edge in _data_edges(x)]
    edges += [(y, x) for x in statements if isinstance(x, Apply | Affine) for y in x.uses()]
    return _reached(buffers, edges)


def _derivative_edges(root: Block) -> Iterator[Edge]:
    for statement in root.walk():
        for a, b in _data_edges(statement):
            if getattr(b, "dtype", FLOAT).kind == "f":
                yield a, b
        if isinstance(statement, Apply) and statement.op is not None:
            args = enumerate(statement.args)
            yield from ((x, statement) for k, x in args if statement.op.differentiable(k))
        if isinstance(statement, Load | Store):  # A choice needs a shadow of each buffer.
            roots = statement.memory.roots
            yield from ((a, b) for a in roots for b in roots)


def active(root: Block, buffers: Iterable[Buffer]) -> set[object]:
    """The scalars and buffers that have a derivative with respect to `buffers`."""
    return _reached(buffers, _derivative_edges(root))


def useful(root: Block, buffers: Iterable[Buffer]) -> set[object]:
    """The scalars and buffers with respect to which `buffers` have a derivative."""
    return _reached(buffers, ((b, a) for a, b in _derivative_edges(root)))


def remove_dead_code(root: Block, results: Collection[Buffer]) -> None:
    """Keep only the checks, and what the buffers `results` depend on."""
    checks = [each for each in root.walk() if isinstance(each, Check)]
    _keep(root, _reached([*results, *checks], ((b, a) for a, b in _all_edges(root))))


def _keep(block: Block, live: set[object]) -> None:
    block.statements = [each for each in block.statements if each in live]
    block.cells = [each for each in block.cells if each in live]
    block.known = {key: x for key, x in block.known.items() if x in live}
    for statement in block.statements:
        if isinstance(statement, Loop):
            statement.carried = [each for each in statement.carried if each.param in live]
            statement.sums = [each for each in statement.sums if each[0] in live]
        elif isinstance(statement, Branch):
            statement.results = [each for each in statement.results if each[0] in live]
        for inner in statement.blocks():
            _keep(inner, live)


def used_buffers(*roots: Block) -> set[Buffer]:
    accesses = [x for root in roots for x in root.walk() if isinstance(x, Load | Store)]
    return {buffer for access in accesses for buffer in access.memory.roots}


def verify(block: Block, given: Iterable[Scalar], stage: str) -> set[Scalar]:
    """Raise `MalformedProgram` if a scalar is used where it is not defined."""
    defined = set(given)

    def require(scalars: Iterable[Scalar | None], visible: set[Scalar]) -> None:
        if not all(x is None or isinstance(x, Constant) or x in visible for x in scalars):
            raise MalformedProgram(f"after {stage}: a routine uses a scalar that is not defined")

    for statement in block.statements:
        if isinstance(statement, Loop):
            carried = statement.carried
            require([statement.start, statement.stop, *[x.first for x in carried]], defined)
            bound = [statement.index, *[x.param for x in carried]]
            require(statement.uses(), verify(statement.body, [*defined, *bound], stage))
            defined |= {statement.end, *[x.result for x in carried], *dict(statement.sums)}
        elif isinstance(statement, Branch):
            require([statement.condition], defined)
            for k, side in enumerate(statement.sides, 1):
                require([each[k] for each in statement.results], verify(side, defined, stage))
            defined |= {each[0] for each in statement.results}
        else:
            require(statement.uses(), defined)
            if isinstance(statement, Scalar):
                defined.add(statement)
    return defined
