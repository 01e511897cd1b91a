"""`tree_map`, which applies a function to each leaf of nested containers."""

from autograd.core import trees
from autograd.core.types import Tree
from autograd.source.following import call_back
from autograd.transforms.types import Function


def tree_map(fn: Function, tree: Tree, *rest: Tree) -> Tree:
    """Apply `fn` to each leaf of a tree, or to the matching leaves of several.

    Args:
        fn: A function with one argument for each tree.
        tree: Nested tuples, lists, dicts, named tuples and dataclasses. Anything else is a leaf,
            except `None`, which stays `None`.
        *rest: More trees of that structure. A list matches a tuple, and dicts match by key. Where
            one of these has `None`, `fn` gets `None`.

    Returns:
        The results, in the structure of `tree`.

    Example:
        >>> tree_map(lambda w, g: w - 0.5 * g, {"a": 1.0, "b": [2.0]}, {"a": 1.0, "b": [1.0]})
        {'a': 0.5, 'b': [1.5]}
    """
    if not callable(fn):
        raise TypeError(f"tree_map takes the function first, and then the trees, not {fn!r:.40}")
    leaves, structure = trees.flatten(tree)
    others = [
        trees.flatten_like(structure, other, f"tree {k}", "tree 1")
        for k, other in enumerate(rest, 2)
    ]
    results = [call_back(fn, *row) for row in zip(leaves, *others, strict=True)]
    return trees.unflatten(structure, results)
