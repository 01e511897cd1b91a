"""Calls in a staged loop. A Python function is staged in place, from its source."""

import ast
import builtins
import functools
import inspect
import math
import operator
import types
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from autograd.compiler.loops.ir import Scalar, Unstageable
from autograd.compiler.loops.scalars import Number
from autograd.compiler.staging import functions, library, lowering, prelude
from autograd.compiler.staging.liveness import variables_of
from autograd.compiler.staging.operations import Operations
from autograd.compiler.staging.values import (
    EXIT,
    IRRELEVANT,
    RESULT,
    RUNS,
    UNDEFINED,
    Closure,
    Generator,
    Items,
    Method,
    Scope,
)
from autograd.compiler.staging.views import Ref
from autograd.core.naming import name_of
from autograd.core.overloading import UFUNCS
from autograd.engine.randomness import NUMPY_GENERATORS
from autograd.kernels import backend
from autograd.source import comprehensions, locating, routes, special, twins, witnesses
from autograd.source.operators import BINARY

_DEEPEST = 40  # The most calls that may be nested.
# With static arguments, these have no effect and always give the same.
_PURE = frozenset(
    {bool, complex, dict, float, frozenset, int, set, str}
    | {abs, format, issubclass, len, max, min, pow, repr, round, sorted}
)
_PURE_OWNERS = (str, tuple, int, float, frozenset, np.generic, np.dtype)
_READING = frozenset({"get", "keys", "values", "items"})  # These are methods of a dict.
_CONSTANT_ARRAYS = frozenset(
    getattr(np, name) for name in "array arange eye identity tri finfo iinfo dtype".split()
)
# These methods of an array do what NumPy's functions of the same names do.
_LIKE_FUNCTIONS = "all any argmax argmin cumprod cumsum dot max mean min prod std sum var".split()
_DRAWN = frozenset(
    name
    for kind in NUMPY_GENERATORS
    for name in vars(kind)
    if name not in ("shuffle", "permuted", "bytes", "spawn", "seed", "set_state", "get_state")
)
_UNARY = {abs: operator.abs, operator.abs: operator.abs, operator.neg: operator.neg}


@functools.lru_cache(maxsize=1024)
def _source(code: types.CodeType, file: str, namespace: "_ById") -> locating.Function:
    return locating.locate(code, namespace.value).node


class _ById:
    """Makes a dict the key of a cache."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __hash__(self) -> int:
        return id(self.value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _ById) and other.value is self.value


class Calls(Operations):
    site: ast.AST  # The call in hand.

    def run(self, statements: Sequence[ast.stmt]) -> None:
        raise NotImplementedError

    def choice(self, condition: bool | Scalar, value: Callable[[], Any], default: Any) -> Any:
        """`value() if condition else default`."""
        raise NotImplementedError

    def returned(self) -> Any:
        raise NotImplementedError

    def call(self, f: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        if isinstance(f, Closure):
            scope = self._scope(f.node, f.scope.file, f.scope.namespace, f.scope.private_prefix)
            scope.parent = f.scope
            return self._inline(f.node, scope, f.defaults, f.keyword_defaults, args, kwargs)
        if isinstance(f, Method):
            return self._method(f.owner, f.function, args, kwargs)
        if isinstance(f, types.MethodType) and isinstance(f.__self__, NUMPY_GENERATORS):
            if self.draws.drawing.source_of(f.__self__) is None or f.__name__ not in _DRAWN:
                raise Unstageable(f"it calls {f.__name__} of a generator that a loop cannot use")
            return library.call(self, f, args, kwargs)
        if isinstance(f, types.MethodType):
            return self.call(f.__func__, [f.__self__, *args], kwargs)
        if isinstance(f, functools.partial):
            return self.call(f.func, [*map(self.take, f.args), *args], {**f.keywords, **kwargs})
        kwargs = {name: self.take(x) for name, x in kwargs.items()}
        is_ours = twins.is_own(f)
        original = getattr(f, "__wrapped__", f) if is_ours else f  # As in `autograd.numpy`.
        if (result := self._built_in(original, args, kwargs)) is not NotImplemented:
            return result
        if type(f) is types.FunctionType and self._is_inlined(f):
            return self._function(f, args, kwargs)
        if (
            is_ours
            or library.takes_whole(f)
            or isinstance(f, np.ufunc | type(np.sum))
            or backend.is_device_function(f)
            or (
                id(f) in routes.ROUTES
                and str(getattr(f, "__module__", "")).startswith(("numpy", "scipy"))
            )
        ):
            return library.call(self, f, args, kwargs)
        if isinstance(f, type):
            return self._construct(f, args, kwargs)
        if type(method := special.lookup(type(f).__mro__, "__call__")) is types.FunctionType:
            return self.call(method, [f, *args], kwargs)
        if hasattr(f, "py_func"):  # Numba has compiled it from this.
            return self.call(f.py_func, args, kwargs)
        raise Unstageable(f"it calls {name_of(f)}")

    def _is_inlined(self, f: types.FunctionType) -> bool:
        if f.__module__ == prelude.__name__:
            return True
        routes.load_on_demand(f.__module__)
        return (
            twins.is_followed(f)
            and id(f) not in routes.ROUTES
            and not twins.is_standard(f.__module__)
            and not library.takes_whole(f)
        )

    def _built_in(self, f: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        """The result of a function that needs neither its source nor an overload."""
        if (handler := functions.HANDLERS.get(id(f))) is not None and _binds(handler, args, kwargs):
            self.count_op()
            if (result := handler(self, *args, **kwargs)) is not NotImplemented:
                return result
        if isinstance(f, np.ufunc) and f in UFUNCS and f.signature is None:
            return self._ufunc(f, args, kwargs)
        owner = getattr(f, "__self__", None)
        if (
            isinstance(owner, np.ufunc)
            and f.__name__ == "at"
            and owner in UFUNCS
            and len(args) == 3
        ):
            part = self.arrays.indexed(args[0], self._key(args[1]))
            return self.arrays.assign(part, self.as_array(args[2]), UFUNCS[owner])
        if type(f) in (types.BuiltinFunctionType, type, np.ufunc):
            if (f in BINARY or f is pow) and len(args) == 2:
                return self.binary(operator.pow if f is pow else f, *args)
            if f in _UNARY:
                return self.unary(_UNARY[f], *args)
            if f is getattr and len(args) == 2:
                return self.attribute(*args)
            if f is hasattr:
                return self.has_attribute(*args)
            if f is getattr:
                is_there = self.truth(self.has_attribute(*args[:2]))
                return self.choice(is_there, lambda: self.attribute(*args[:2]), args[2])
            if f is dict and not args:
                return self.made(kwargs, self.site)
            if isinstance(owner, dict) and f.__name__ in _READING and self.is_static(args):
                if f.__name__ == "get":
                    is_there, default = self.truth(self.contains(owner, args[0])), [*args, None][1]
                    return self.choice(is_there, lambda: self.item_of(owner, args[0]), default)
                keys = tuple(self.keys_of(owner))
                if f.__name__ == "keys":
                    return keys
                values = tuple(self.item_of(owner, key) for key in keys)
                return values if f.__name__ == "values" else tuple(zip(keys, values, strict=True))
        if f is object.__setattr__ or (
            type(f) is types.MethodWrapperType
            and f.__name__ == "__setattr__"
            and f.__objclass__ is object
        ):
            x, name, value = args if owner is None else (owner, *args)
            return self.set_attribute(x, name, value, by_default=True)
        if self.is_static((args, kwargs)) and self._is_pure(f, owner):
            result = f(*args, **kwargs)
            return self.plain_array(result) if isinstance(result, np.ndarray) else result
        return NotImplemented

    def _is_pure(self, f: Any, owner: Any) -> bool:
        if type(f) is types.BuiltinFunctionType and (
            owner is math or isinstance(owner, _PURE_OWNERS)
        ):
            return True
        if isinstance(f, type) and issubclass(f, np.generic):
            return True
        return isinstance(f, type | types.BuiltinFunctionType | types.FunctionType) and (
            f in _PURE or f in _CONSTANT_ARRAYS
        )

    def _ufunc(self, f: np.ufunc, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        outs = [
            *args[f.nin :],
            *[x for name, x in kwargs.items() if name == "out" and x is not None],
        ]
        if (
            kwargs.keys() - {"out"}
            or len(args) < f.nin
            or len(outs) > 1
            or any(type(x) is not Ref for x in outs)
        ):
            return NotImplemented
        self.count_op()
        result = self.arrays.elementwise(UFUNCS[f], [self.as_array(x) for x in args[: f.nin]])
        for out in outs:
            self.deliver(out, result)
        return outs[0] if outs else result

    def _method(self, x: Any, name: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        if type(x) is list:
            if name in ("append", "extend") and len(args) == 1:
                for each in args if name == "append" else self.unrolled(args[0]):
                    self.append(x, each)
                return None
            is_fixed = any(each is x for each in self.iterated) or not self.is_changed_in_place(x)
            if is_fixed or name not in ("pop", "insert", "reverse", "copy", "clear"):
                raise Unstageable(f"it calls {name} of a list")
            return getattr(x, name)(*args)
        if not args and not kwargs and name in ("copy", "item", "conj", "conjugate"):
            if name == "item":
                one = x if type(x) is Number else self.arrays.at(self.arrays.reshape(x, ()), ())
                return Number(one.scalar, True)
            return self.arrays.copy(x) if name == "copy" and type(x) is Ref else x
        if len(args) == 1 and not kwargs and name in ("fill", "astype"):
            if name == "astype":
                return lowering.converted(self.arrays, x, args[0])
            return self.set_item(x, ..., functions.scalar(self, args[0]))
        if name in _LIKE_FUNCTIONS:
            result = self._built_in(getattr(np, name), [x, *args], kwargs)
            if result is not NotImplemented:
                return result
        return library.call(self, None, [x, *args], kwargs, name)

    def _construct(self, cls: type, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        if (
            issubclass(cls, tuple)
            and hasattr(cls, "_fields")
            and not twins.is_followed(cls.__new__)
        ):
            return cls(*args, **kwargs)
        init = special.lookup(cls.__mro__, "__init__")
        new: object = cls.__new__
        if new is not object.__new__ or type(cls).__call__ is not type.__call__:
            raise Unstageable(f"it makes a {cls.__name__}")
        x = self.made(object.__new__(cls), self.site)
        if twins.is_followed(init):
            self.call(init, [x, *args], kwargs)
        elif hasattr(cls, "__dataclass_fields__") and not hasattr(cls, "__post_init__"):
            blank = types.SimpleNamespace()
            init(blank, *args, **kwargs)
            for name, value in vars(blank).items():
                self.set_attribute(x, name, value, by_default=True)
        elif init is not object.__init__:
            raise Unstageable(f"it makes a {cls.__name__}")
        return x

    # Python functions.

    def _scope(self, node: Any, file: str, namespace: Any, prefix: str) -> Scope:
        if len(self.path) > _DEEPEST:
            raise Unstageable("its calls are nested too deeply, as in a recursion")
        if variables_of(node).is_generator or isinstance(node, ast.AsyncFunctionDef):
            raise Unstageable("it calls a generator or a coroutine")
        return Scope(
            self.new_token(self.site),
            variables_of(node),
            file,
            namespace,
            prefix,
            self.builder.block,
        )

    def _function(self, f: types.FunctionType, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        witnesses.note_call(f)
        code = f.__code__
        node = _source(code, code.co_filename, _ById(f.__globals__))
        scope = self._scope(node, code.co_filename, f.__globals__, locating.private_prefix(code))
        scope.cells = dict(zip(code.co_freevars, f.__closure__ or (), strict=True))
        # A function that the loop's own function has defined shares that function's variables.
        if code.co_qualname.startswith(f"{self.outermost.qualname}.<locals>."):
            scope.sharing = self.outermost
        return self._inline(node, scope, f.__defaults__ or (), f.__kwdefaults__ or {}, args, kwargs)

    def _inline(
        self,
        node: Any,
        scope: Scope,
        defaults: Sequence[Any],
        keyword_defaults: dict[str, Any],
        args: Sequence[Any],
        kwargs: dict[str, Any],
    ) -> Any:
        bound = _signature(node.args, defaults, keyword_defaults).bind(*args, **kwargs)
        bound.apply_defaults()
        outer = self.scope, self.path, self.site
        self.scope, self.path = scope, (*self.path, self.site)
        self.state.update({(scope.token, EXIT): RUNS, (scope.token, RESULT): IRRELEVANT})
        for name, value in bound.arguments.items():
            self.bind(
                name,
                self.made(value, node)
                if node.args.kwarg and name == node.args.kwarg.arg
                else value,
            )
        self.run(scope.variables.body)
        result = self.returned()
        self.scope, self.path, self.site = outer
        if not scope.variables.makes_closures:
            self.state = {
                place: x for place, x in self.state.items() if place[0] is not scope.token
            }
        return result

    def bind(self, name: str, value: Any) -> None:
        """Assign to a variable of the function in hand."""
        scope = self.scope
        if name in scope.variables.globals:
            raise Unstageable(f"it assigns to the global {name}")
        if type(value) is Ref and scope.variables.reads[name] > 1:
            recipe = self.builder.recipes.get(value.memory)
            if recipe is not None and getattr(recipe, "cost", 0) > _WORTH_KEEPING:
                self.arrays.kept(value)
        if isinstance(value, Generator | Items):
            self.unread[scope.token, name] = len(self.loops)
        owner = self.owner_of(name)
        if owner is scope:
            self.state[scope.token, name] = value
        elif isinstance(owner, Scope):
            self.store((owner.token, name), value, owner.block)
        else:
            self.store_in(owner, ("attribute", "cell_contents"), value, _contents(owner))

    def owner_of(self, name: str) -> Any:
        """The scope or the cell that holds the variable `name`, or None if it is a global."""
        scope: Scope | None = self.scope
        while scope is not None:
            if name in scope.variables.local or (
                scope is self.outermost and name in scope.first_values
            ):
                return scope
            if name in scope.cells:
                shared = scope.sharing
                is_shared = shared is not None and shared.first_values.get(
                    name, UNDEFINED
                ) is _contents(scope.cells[name])
                return shared if is_shared else scope.cells[name]
            scope = scope.parent
        return None

    def variable(self, name: str) -> Any:
        owner = None if name in self.scope.variables.globals else self.owner_of(name)
        if isinstance(owner, Scope):
            return self.defined(self.stored((owner.token, name)), name)
        if owner is not None:
            return self.defined(
                self.state.get((id(owner), ("attribute", "cell_contents")), _contents(owner)), name
            )
        found = self.scope.namespace.get(name, UNDEFINED)
        return self.defined(
            getattr(builtins, name, UNDEFINED) if found is UNDEFINED else found, name
        )

    def consumed(self, x: Generator, start: Any = None) -> Any:
        """The list of the items of a comprehension or, given a `start`, their sum."""
        node = comprehensions.as_function(x.node, start is not None)
        return self.call(Closure(node, x.scope, [], {}), [] if start is None else [start], {})

    def real_function(self, f: Closure | Method, convert: Callable[[Any], Any]) -> Any:
        """A function of the loop's own as a Python function, on `convert` of its variables."""
        if isinstance(f, Method):
            return getattr(convert(f.owner), f.function)
        outer, self.scope = self.scope, f.scope
        own = variables_of(f.node)
        names = sorted(
            name for name in own.reads if name not in own.local and self.owner_of(name) is not None
        )
        cells = {name: convert(self.variable(name)) for name in names}
        self.scope = outer
        if own.outer:
            raise Unstageable(
                "a function that a transform calls assigns to a variable of the loop's"
            )
        made = locating.defined(f.node, f.scope.file, f.scope.namespace, cells)
        made.__defaults__ = tuple(convert(f.defaults)) or None
        made.__kwdefaults__ = convert(f.keyword_defaults) or None
        return made


_WORTH_KEEPING = 8  # The cost above which an array that is read twice is not computed twice.


def _contents(cell: Any) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return UNDEFINED


def _binds(handler: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]) -> bool:
    try:
        _signature_of(handler).bind(None, *args, **kwargs)
    except TypeError:
        return False
    return True


_signature_of = functools.cache(inspect.signature)


def _signature(
    args: ast.arguments, defaults: Sequence[Any], keyword_defaults: dict[str, Any]
) -> inspect.Signature:
    kind = inspect.Parameter
    positional = [(x.arg, kind.POSITIONAL_ONLY) for x in args.posonlyargs] + [
        (x.arg, kind.POSITIONAL_OR_KEYWORD) for x in args.args
    ]
    padded = [*[kind.empty] * (len(positional) - len(defaults)), *defaults]
    params = [kind(name, how, default=x) for (name, how), x in zip(positional, padded, strict=True)]
    params += [kind(args.vararg.arg, kind.VAR_POSITIONAL)] if args.vararg else []
    params += [
        kind(x.arg, kind.KEYWORD_ONLY, default=keyword_defaults.get(x.arg, kind.empty))
        for x in args.kwonlyargs
    ]
    return inspect.Signature(
        params + ([kind(args.kwarg.arg, kind.VAR_KEYWORD)] if args.kwarg else [])
    )
