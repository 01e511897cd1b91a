"""Follows non-finite elements back to the step that first made one, and says what happened."""

import heapq
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from autograd.core.partial import Partial
from autograd.core.types import NDArray, OpArgument, Operand
from autograd.engine.nans.provenance import Event, Note
from autograd.engine.nans.sites import Site, is_floating, named
from autograd.engine.reverse.nodes import FuncBackwardNode
from autograd.engine.reverse.variables import LEAF, FuncVariable, GradientSums

Masks: TypeAlias = list[NDArray | None]  # One per operand or result, or None if it is all False.
Namer: TypeAlias = Callable[[NDArray], str | None]  # Names an argument or weight by its values.

_SHOWN = 6  # A message lists this many elements of one operand.


class _Elements(NamedTuple):
    """Some elements of the results of one step."""

    event: Event
    masks: Masks


def _operand_elements(event: Event, masks: Masks) -> Masks:
    """The elements of each floating operand that the elements in `masks` were computed from."""
    op, args = event.op, [np.asarray(x) if is_floating(x) else x for x in event.args]
    floating = [k for k, x in enumerate(args) if is_floating(x)]
    found: Masks = [None] * len(args)
    first = next(mask for mask in masks if mask is not None)
    for k in floating:  # This guess stands wherever there is no rule to ask.
        if op is not None and op.elementwise:
            spread = np.broadcast_to(np.arange(args[k].size).reshape(args[k].shape), first.shape)
            found[k] = np.isin(np.arange(args[k].size), spread[first]).reshape(args[k].shape)
        else:
            found[k] = first if first.shape == args[k].shape else np.ones(args[k].shape, bool)
    if op is None or any(map(op.lacks_rule, range(len(op.params)))):
        return found
    # The mask of an operand's gradient marks exactly these elements, so run one backward step.
    leaves = [(k, FuncVariable(LEAF, args[k].shape, args[k].dtype)) for k in floating]
    leaves = [(k, leaf) for k, leaf in leaves if op.differentiable(k)]
    pairs = zip(masks, event.outs, strict=True)
    g: list[Any] = [None if m is None else Partial(m.astype(y.dtype), m) for m, y in pairs]
    out, sums = event.outs[0] if len(g) == 1 else tuple(event.outs), GradientSums()
    sums.masks_at_leaves = True
    if leaves:
        FuncBackwardNode(op, [out, *args], leaves).backward(g[0] if len(g) == 1 else g, sums)
    for k, leaf in leaves:
        d = sums.get(leaf)
        live = d.live if type(d) is Partial and d.live is not None else d is not None
        found[k] = np.broadcast_to(live, leaf.shape)
    return found


def _where(masks: Masks, arrays: Sequence[OpArgument], test: np.ufunc) -> Masks:
    """`masks`, narrowed to the elements of `arrays` that pass `test`."""
    found = [None if m is None else m & test(x) for m, x in zip(masks, arrays, strict=True)]
    return [np.asarray(m) if m is not None and m.any() else None for m in found]


def _some(masks: Masks) -> bool:
    return any(mask is not None for mask in masks)


def _inherited(event: Event, masks: Masks) -> tuple[Masks, Masks]:
    """The operands' non-finite elements behind `masks`, and the NaNs made here from infinities."""
    found: Masks = [None] * len(event.args)
    turned: Masks = []
    for kind in (np.isnan, np.isinf):
        own = _where(masks, event.outs, kind)
        if _some(own):
            feeding = _operand_elements(event, own)
            sources = _where(feeding, event.args, kind)
            if kind is np.isnan and not _some(sources):
                sources = _where(feeding, event.args, np.isinf)
                turned = own if _some(sources) else []
            found = [a if b is None else b if a is None else a | b for a, b in zip(found, sources)]  # noqa: B905
    return found, turned


def _earliest(starts: Sequence[tuple[Note, NDArray]]) -> tuple[_Elements, _Elements | None]:
    """The earliest step behind the masked elements, and the step where an infinity became NaN."""
    reached: dict[Event, Masks] = {}
    queue: list[tuple[int, Event]] = []

    def enqueue(note: Note | None, mask: NDArray | None) -> None:
        if note is not None and note.event is not None and mask is not None:
            if note.event not in reached:
                reached[note.event] = [None] * len(note.event.outs)
                heapq.heappush(queue, (-note.event.order, note.event))
            old = reached[note.event][note.output]
            reached[note.event][note.output] = np.asarray(mask if old is None else old | mask)

    for start in starts:
        enqueue(*start)
    turning = None
    while True:
        event = heapq.heappop(queue)[1]
        sources, turned = _inherited(event, masks := reached.pop(event))
        turning = _Elements(event, turned) if turned else turning
        for note, mask in zip(event.notes, sources, strict=True):
            enqueue(note, mask)
        if not queue:
            return _Elements(event, masks), turning


def first_index(mask: NDArray) -> tuple[int, ...]:
    return tuple(map(int, np.argwhere(mask)[0]))


def _at(x: NDArray, index: tuple[int, ...]) -> str:
    return f" at index {index} of shape {x.shape}" if index else ""


def _listed(x: Operand, mask: NDArray | bool = True) -> str:
    """Some of the chosen elements of `x`, among them any that is not finite."""
    values = np.asarray(x)[np.broadcast_to(mask, np.shape(x))]
    if values.size == 1:
        return str(values[0])
    shown = values[np.sort(np.argsort(np.isfinite(values), kind="stable")[:_SHOWN])]
    more = f", and {values.size - _SHOWN} more" if values.size > _SHOWN else ""
    return f"[{', '.join(map(str, shown))}{more}]"


def _subject(site: Site) -> str:
    """The op or rule at `site`, as a message names it."""
    name = site.op if site.function is None else f"{site.function} (in its step {site.op})"
    if len(site.rules) > 1:
        return f"the derivative of order {len(site.rules)} of {name}"
    return f"the {site.rules[0]} rule of {name}" if site.rules else name


def _site_inputs(site: Site, out: NDArray, index: tuple[int, ...]) -> list[str]:
    """The inputs of the op whose rule failed. One that lines up with `out` is shown at `index`."""
    found = []
    for name, x in site.operands:
        pairs = zip(np.shape(x)[::-1], out.shape[::-1], strict=False)
        aligned = np.ndim(x) <= out.ndim and all(n in (1, m) for n, m in pairs)
        if aligned and (site.elementwise or np.shape(x) == out.shape):
            found.append(f"{name} = {np.broadcast_to(x, out.shape)[index]}")
        else:
            found.append(f"{name} = {_listed(x)}")
    return found


def _account(event: Event, masks: Masks, name_of: Namer | None) -> list[str]:
    """The lines that describe `event` at the first masked element.

    `name_of` is given only for the earliest step, whose operand may have been bad from the start.
    """
    k, chosen = next((k, mask) for k, mask in enumerate(masks) if mask is not None)
    site, out, index = event.site, np.asarray(event.outs[k]), first_index(chosen)
    one: Masks = [None] * len(masks)
    one[k] = only = np.zeros(out.shape, bool)
    only[index] = True
    lines = [f"{_subject(site)} made {out[index]}{_at(out, index)}", f"  at {site.where}"]
    if name_of is not None:
        for x, mask in zip(event.args, _inherited(event, one)[0], strict=True):
            if mask is not None and not (site.rules and np.ndim(x) == 0):
                x, at = np.asarray(x), first_index(mask)
                source = name_of(x) or "a constant, a seed or a value from plain NumPy code"
                lines[0] = f"{source} was already {x[at]}{_at(x, at)} when {_subject(site)} used it"
                break
    pairs = zip(event.args, _operand_elements(event, one), strict=True)
    texts = [None if mask is None or not mask.any() else _listed(x, mask) for x, mask in pairs]
    if site.rules or event.op is None:
        inputs = _site_inputs(site, out, index)
    else:
        used = [text for text, x in zip(texts, event.args, strict=True) if is_floating(x)]
        names = [name for name, _ in named(event.op, event.args)]
        inputs = [f"{name} = {text}" for name, text in zip(names, used, strict=True) if text]
    lines += [f"  inputs there: {', '.join(inputs)}"] if inputs else []
    if site.rules and event.op is not None:
        step = f"{event.op.name}({', '.join(filter(None, texts))})"
        lines.append(f"  the rule computed {step} = {out[index]}")
    return lines + [f"  NumPy reported: {report}" for report in event.reports]


def explain(starts: Sequence[tuple[Note, NDArray]], name_of: Namer) -> list[str]:
    """The lines of a message on where the masked elements of some Tensors stopped being finite."""
    with np.errstate(all="ignore"):
        earliest, turning = _earliest(starts)
        lines = _account(*earliest, name_of)
        if turning is not None and turning.event is not earliest.event:
            later = _account(*turning, None)
            lines += [f"Then {later[0]}", *later[1:]]
    return lines
