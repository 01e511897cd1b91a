"""Makes functions that a transform cannot follow, like those that `eval` and `exec` give."""

import types


def sourceless(fn):
    """A copy of `fn` whose source cannot be found."""
    code, hidden = _without_file(fn.__code__), ("__file__", "__loader__")
    names = {name: x for name, x in fn.__globals__.items() if name not in hidden}
    return types.FunctionType(code, names, fn.__name__, fn.__defaults__, fn.__closure__)


def _without_file(code):
    inner = [_without_file(x) if isinstance(x, types.CodeType) else x for x in code.co_consts]
    return code.replace(co_filename="<string>", co_consts=tuple(inner))
