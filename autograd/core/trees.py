"""Nested tuples, lists, dicts, named tuples and dataclasses, as leaves and a structure.

`None` is a container with nothing in it. Anything else is a leaf.
"""

import collections
import dataclasses
import functools
import types
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from autograd.core.types import Tree

Keys: TypeAlias = tuple[Any, ...] | None  # A dict's keys, or field names. A sequence has none.
Extra: TypeAlias = tuple[tuple[str, object], ...] | None  # Other attributes, by name.


class Node(NamedTuple):
    """One container, without its leaves."""

    kind: type
    keys: Keys
    extra: Extra
    children: tuple["Node | None", ...]


Structure = Node | None  # None stands for a leaf.
_NOTHING = Node(type(None), None, None, ())
_ABSENT, _CHILD = object(), object()


@functools.lru_cache(maxsize=512)
def is_container(kind: type) -> bool:
    return kind is type(None) or issubclass(kind, (tuple, list, dict)) or _is_record(kind)


def _is_record(kind: type) -> bool:
    return hasattr(kind, "__dataclass_fields__")


def open_container(tree: Tree) -> tuple[Keys, Extra, Iterable[Tree]]:
    """A container's keys, extra and children."""
    if isinstance(tree, tuple | list):
        return None, _attributes(tree, {}), tree
    if isinstance(tree, dict):
        return tuple(tree), _attributes(tree, tree), tree.values()
    if tree is None:
        return None, None, ()
    fields = {f.name: getattr(tree, f.name, _ABSENT) for f in dataclasses.fields(tree)}
    fields = {name: value for name, value in fields.items() if value is not _ABSENT}
    return tuple(fields), _attributes(tree, fields), fields.values()


def _attributes(tree: Tree, children: dict[Any, Tree]) -> Extra:
    """The attributes that a container has besides its children.

    An attribute that is the child of the same name becomes `_CHILD`, and follows the new child.
    """
    kind = type(tree)
    if kind is dict or kind is list or kind is tuple:
        return None
    found = [
        (name, _CHILD if dict.get(children, name, _ABSENT) is value else value)
        for name, value in (vars(tree) if kind.__dictoffset__ else {}).items()
        # A cached property is left behind, to be computed again from the new children.
        if not isinstance(getattr(kind, name, None), functools.cached_property)
    ]
    if isinstance(tree, collections.defaultdict):
        found.append(("default_factory", tree.default_factory))
    return tuple(found)


def close_container(kind: Any, keys: Keys, extra: Extra, children: list[Tree]) -> Tree:
    """The inverse of `open_container`."""
    if kind is list:
        return children
    if kind is tuple or kind is type(None):
        return tuple(children) if kind is tuple else None
    items = {} if keys is None else dict(zip(keys, children, strict=True))
    if kind is dict:
        return items
    # No constructor runs, since its signature is unknown and it may reject a gradient as a value.
    tree: Any
    if issubclass(kind, tuple):
        built_in = isinstance(kind.__new__, types.BuiltinFunctionType)
        tree = (kind if built_in else tuple).__new__(kind, children)
    elif issubclass(kind, list):
        list.extend(tree := list.__new__(kind), children)
    elif issubclass(kind, dict):
        base: Any = collections.OrderedDict if issubclass(kind, collections.OrderedDict) else dict
        tree = base.__new__(kind)
        for item in items.items():
            base.__setitem__(tree, *item)
    else:
        tree, extra = object.__new__(kind), (*(extra or ()), *items.items())
    for name, value in extra or ():
        object.__setattr__(tree, name, items[name] if value is _CHILD else value)
    return tree


def flatten(tree: Tree) -> tuple[list[Tree], Structure]:
    """The leaves of `tree`, in order, and the structure from which `unflatten` rebuilds it."""
    kind: type = type(tree)
    if kind is not list and not is_container(kind):
        return [tree], None
    if kind is list or kind is tuple:
        for x in tree:
            inner: type = type(x)
            if inner is not np.ndarray and is_container(inner):
                break
        else:
            return list(tree), _flat(kind, len(tree))
    leaves: list[Tree] = []
    return leaves, _flatten(tree, leaves)


@functools.lru_cache(maxsize=64)
def _flat(kind: type, length: int) -> Node:
    return Node(kind, None, None, (None,) * length)


def _flatten(tree: Tree, leaves: list[Tree]) -> Structure:
    kind: type = type(tree)
    if not is_container(kind):
        leaves.append(tree)
        return None
    if tree is None:
        return _NOTHING
    keys, extra, children = open_container(tree)
    return Node(kind, keys, extra, tuple([_flatten(child, leaves) for child in children]))


def unflatten(structure: Structure, leaves: Iterable[Tree]) -> Tree:
    if structure is None:
        return next(iter(leaves))
    if structure.kind is list and not any(structure.children):
        return list(leaves)
    return _unflatten(structure, iter(leaves))


def _unflatten(node: Structure, leaves: Iterator[Tree]) -> Tree:
    if node is None:
        return next(leaves)
    children = [next(leaves) if c is None else _unflatten(c, leaves) for c in node.children]
    return close_container(node.kind, node.keys, node.extra, children)


def map_leaves(fn: Callable[[Tree], Tree], tree: Tree) -> Tree:
    leaves, structure = flatten(tree)
    return unflatten(structure, map(fn, leaves))


def replace(fn: Callable[[Tree], Tree], tree: Tree, _inside: tuple[int, ...] = ()) -> Tree:
    """Like `map_leaves`, but a container in which nothing changed is returned itself."""
    kind: type = type(tree)
    if not is_container(kind):
        return fn(tree)
    if id(tree) in _inside:
        return tree
    keys, extra, children = open_container(tree)
    old = list(children)
    new = [replace(fn, child, (*_inside, id(tree))) for child in old]
    same = all(a is b for a, b in zip(old, new, strict=True))
    return tree if same else close_container(kind, keys, extra, new)


def _steps(node: Node) -> list[str]:
    """The Python syntax that selects each child, such as `.name` or `[0]`."""
    names = getattr(node.kind, "_fields", node.keys if _is_record(node.kind) else None)
    if names is not None:
        return [f".{name}" for name in names]
    return [f"[{key!r}]" for key in node.keys or range(len(node.children))]


def paths(structure: Structure, root: str) -> list[str]:
    """How the user would spell each leaf, for messages."""
    if structure is None:
        return [root]
    pairs = zip(structure.children, _steps(structure), strict=True)
    return [path for child, step in pairs for path in paths(child, root + step)]


def describe(node: Structure) -> str:
    if node is None:
        return "an array"
    if node.kind is type(None):
        return "None"
    inside = f"with keys {list(node.keys)}" if node.keys else f"of {len(node.children)}"
    return f"a {node.kind.__name__} {inside}"


def _align(node: Node, tree: Tree, name: str, model: str) -> list[Tree]:
    """The children of `tree`, in the order of `node`'s."""
    kind: type = type(tree)
    if is_container(kind) and (tree is None) == (node.kind is type(None)):
        keys, _, found = open_container(tree)
        children = list(found)
        if keys is None and node.keys is None and len(children) == len(node.children):
            return children
        if keys is not None and node.keys is not None and set(keys) == set(node.keys):
            by_key = dict(zip(keys, children, strict=True))
            return [by_key[key] for key in node.keys]
    raise _mismatch(node, tree, name, model)


def _mismatch(node: Structure, tree: Tree, name: str, model: str) -> ValueError:
    found = describe(flatten(tree)[1])
    return ValueError(f"{name} is {found}, but {model} is {describe(node)}: make them match")


def flatten_like(structure: Structure, tree: Tree, name: str, model: str) -> list[Tree]:
    """The leaves of `tree`, which must have the given `structure`.

    None may stand for a leaf, or for a whole subtree. An error calls the tree `name`, and calls the
    value that `structure` came from `model`.
    """
    if tree is None:
        return [None] * count(structure)
    if structure is None:
        kind: type = type(tree)
        if is_container(kind):
            raise _mismatch(None, tree, name, model)
        return [tree]
    children = _align(structure, tree, name, model)
    return [
        leaf
        for node, child, step in zip(structure.children, children, _steps(structure), strict=True)
        for leaf in flatten_like(node, child, name + step, model + step)
    ]


def spread_prefix(structure: Structure, prefix: Tree, name: str, model: str) -> list[Tree]:
    """One entry per leaf, from a tree whose leaves (`None` included) stand for whole subtrees."""
    kind: type = type(prefix)
    if prefix is None or not is_container(kind):
        return [prefix] * count(structure)
    if structure is None:
        raise _mismatch(None, prefix, name, model)
    children = _align(structure, prefix, name, model)
    return [
        leaf
        for node, child, step in zip(structure.children, children, _steps(structure), strict=True)
        for leaf in spread_prefix(node, child, name + step, model + step)
    ]


def count(structure: Structure) -> int:
    return 1 if structure is None else sum(map(count, structure.children))
