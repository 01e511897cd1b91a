"""Tells whether Python that is not followed can get at a plain array that holds tracked values.

It would read placeholders there. A NaN in the result is noticed, but a branch on one is not.
"""

import types
from collections.abc import Iterable

from autograd.core import objects
from autograd.core.frames import is_library_file
from autograd.core.tensor import doubt
from autograd.engine.mutation import buffers
from autograd.kernels import backend


def check_reach(name: str, function: object, arguments: Iterable[object]) -> None:
    """Warn if `function` can reach such an array by closure, or inside one of its `arguments`.

    An attribute counts only if the code on the way names it.
    """
    names = set[str]()

    def parts(x: object) -> list[object]:
        if isinstance(x, types.FunctionType):
            if is_library_file(x.__code__.co_filename):
                return []
            names.update(objects.names_in(x.__code__))
            return objects.usable_by(x)
        if isinstance(x, tuple | list | dict | types.MethodType) or objects.wrapped_by(x):
            return objects.held_by(x)
        if isinstance(x, types.ModuleType) or backend.is_array(x):
            return []
        classes = (x if isinstance(x, type) else type(x)).__mro__
        spaces = [getattr(x, "__dict__", {}), *map(vars, classes[:-1])]
        found = [each[key] for each in spaces for key in (*names, "__call__") if key in each]
        is_slot = types.MemberDescriptorType.__instancecheck__
        return [getattr(x, each.__name__, None) if is_slot(each) else each for each in found]

    roots, count = [function, *arguments], -1
    while count < len(names):  # A function that is found late may name more attributes.
        count = len(names)
        for x in objects.walk(roots, parts):
            if backend.is_buffer(x) and buffers.holds_tracked(x):
                warn_of_reach(name)
                return


def warn_of_reach(name: str) -> None:
    doubt(
        f"{name} is not followed, and can reach an array that holds tracked values, where it "
        "would read NaN. Pass it that array as an argument, or give it a copy of its own."
    )
