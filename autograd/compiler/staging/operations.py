"""Operators, attributes, items and iteration, on the values of a staged loop."""

import functools
import operator
import types
from typing import Any

import numpy as np

from autograd.compiler.loops.ir import Constant, Int, Scalar, Unstageable
from autograd.compiler.loops.scalars import Number, dtype_of
from autograd.compiler.staging import functions, library
from autograd.compiler.staging.context import is_record
from autograd.compiler.staging.lowering import element_or_view
from autograd.compiler.staging.values import (
    UNDEFINED,
    Broken,
    Generator,
    Items,
    Maybe,
    Method,
    Sublist,
)
from autograd.compiler.staging.views import Ref
from autograd.core.overloading import UFUNCS
from autograd.ops.elementwise import selection
from autograd.source import special, twins
from autograd.source.operators import BINARY, IN_PLACE

_MOST_UNROLLED = 256  # The most items that a loop or a function goes through one by one.


def is_staged(x: object) -> bool:
    return type(x) is Ref or type(x) is Number


def _is_set(value: Any) -> Any:
    if isinstance(value, Broken):
        raise Unstageable(f"an item or an attribute {value.reason}")
    return value.flag if isinstance(value, Maybe) else value is not UNDEFINED


class Operations(functions.Interpreter):
    # Operators.

    def binary(self, op: Any, a: Any, b: Any) -> Any:
        names = BINARY[op]
        for x, name, other in ((a, names.method, b), (b, names.reflected, a)):
            if not is_staged(x) and (method := special.followed_method(x, name)) is not None:
                if (result := self.call(method, [x, other], {})) is not NotImplemented:
                    return result
        if (
            op in (operator.add, operator.mul)
            and any(map(is_record, (a, b)))
            and not any(map(is_staged, (a, b)))
        ):
            return op(
                *[type(x)(self.items_of(x)) if type(x) in (tuple, list) else x for x in (a, b)]
            )
        if self.is_static((a, b)):
            with np.errstate(all="ignore"):
                return op(a, b)
        if op in (operator.eq, operator.ne) and any(
            x is None or isinstance(x, str) for x in (a, b)
        ):
            if Ref not in (type(a), type(b)):
                return op is operator.ne
        if Ref not in (type(a), type(b)) and any(map(is_record, (a, b))):
            raise Unstageable("it compares, joins or repeats sequences that vary")
        self.count_op()
        a, b = self.as_array(a), self.as_array(b)
        if op is operator.matmul:
            return self.arrays.product(a, b)
        return self.arrays.elementwise(UFUNCS[names.ufunc], [a, b], as_operator=True)

    def unary(self, op: Any, x: Any) -> Any:
        name = f"__{op.__name__}__"
        if is_staged(x):
            self.count_op()
            if op is operator.invert and type(x) is Number and x.weak:
                return self.binary(operator.sub, -1, x)
            return self.arrays.elementwise(UFUNCS[special.UNARY[name]], [x], as_operator=True)
        method = special.followed_method(x, name)
        return op(x) if method is None else self.call(method, [x], {})

    def in_place(self, op: Any, a: Any, b: Any) -> Any:
        if type(a) is list and op is operator.iadd and not is_staged(b):
            for each in self.unrolled(b):
                self.append(a, each)
            return a
        if not is_staged(a) and (method := special.followed_method(a, f"__{op.__name__}__")):
            return self.call(method, [a, b], {})
        if isinstance(a, list | set | dict):
            raise Unstageable(f"it changes a {type(a).__name__} in place")
        result = self.binary(IN_PLACE[op], a, b)
        if type(a) is not Ref:
            return result
        self.deliver(a, result)
        return a

    def deliver(self, out: Ref, result: Any) -> None:
        """Write the result of a ufunc to `out`."""
        if not out.writable or not np.can_cast(dtype_of(result), out.dtype, "same_kind"):
            raise Unstageable("an array cannot take the result of an operation")
        if len(getattr(result, "shape", ())) > len(out.shape):
            raise Unstageable("the result of an operation does not fit its destination")
        self.arrays.assign(out, result)

    def truth(self, x: Any) -> bool | Scalar:
        if type(x) is Ref:
            if any(n != 1 for n in x.shape):
                raise Unstageable("it takes the truth of an array")
            x = self.arrays.at(x, (0,) * len(x.shape))
        if type(x) is Number:
            found = self.numbers.truth(x)
            return bool(found.value) if isinstance(found, Constant) else found
        if isinstance(x, Items | Sublist) or self.staged_list(x) is not None:
            return self.truth(self.numbers.number(self.items(x).length))
        for name in ("__bool__", "__len__"):
            if (method := special.followed_method(x, name)) is not None:
                return self.truth(self.call(method, [x], {}))
        return bool(self.keys_of(x) if isinstance(x, dict) else x)

    def contains(self, container: Any, x: Any) -> Any:
        if self.is_static(x) and isinstance(container, dict | set | frozenset | str | range):
            place = self.token_of(container), ("item", x)
            return x in container if place not in self.state else _is_set(self.state[place])
        matches = [self.binary(operator.eq, x, each) for each in self.unrolled(container)]
        if Ref in map(type, matches):
            raise Unstageable("it looks for an array among items")
        return functools.reduce(
            functools.partial(self.binary, operator.or_),
            [Number(m.scalar, True) if type(m) is Number else bool(m) for m in matches],
            False,
        )

    # Iteration.

    def items(self, x: Any) -> Items:
        if isinstance(x, Generator):
            x = self.consumed(x)
        if isinstance(x, Items):
            return x
        if type(x) is range:
            return Items(
                len(x),
                lambda k: (
                    x[k]
                    if isinstance(k, int)
                    else self.binary(
                        operator.add,
                        x.start,
                        self.binary(operator.mul, x.step, self.numbers.number(k)),
                    )
                ),
                x.start if x.step == 1 else None,
            )
        if type(x) is Ref:
            if not x.shape:
                raise Unstageable("it iterates over an array without axes")
            return Items(x.shape[0], lambda k: self._row(x, k))
        if (staged := self.staged_list(x)) is not None:
            length = self.rows_of(staged).shape[0]
            return Items(length, lambda k: self.list_item(x, self.numbers.number(k)), lists=(x,))
        if isinstance(x, Sublist):
            return Items(x.row.shape[0], lambda k: Number(self._row(x.row, k).scalar, x.is_weak))
        if isinstance(
            x, dict | set | frozenset | str | type({}.keys()) | type({}.values()) | type({}.items())
        ):
            x = tuple(self.keys_of(x) if isinstance(x, dict) else x)
        if is_record(x):
            return Items(len(x), lambda k: self.item_of(x, self.numbers.number(k)), lists=(x,))
        raise Unstageable(f"it iterates over a {type(x).__name__}")

    def _row(self, x: Ref, k: Int) -> Any:
        """`x[k]`, for a `k` that is known to be in range."""
        row = Ref(
            x.memory,
            self.builder.combine((x.offset, 1), (k, x.strides[0])),
            x.shape[1:],
            x.strides[1:],
            x.writable,
        )
        return row if row.shape else self.arrays.at(row, ())

    def unrolled(self, x: Any) -> list[Any]:
        items = self.items(x)
        if not isinstance(items.length, int) or items.length > _MOST_UNROLLED:
            raise Unstageable("it needs the items of a long or varying sequence one by one")
        return [items.item(k) for k in range(items.length)]

    # Items.

    def _key(self, key: Any) -> list[Any]:
        parts = list(key) if type(key) is tuple else [key]
        for k, part in enumerate(map(self.take, parts)):
            if is_record(part) or type(part) is range:
                part = self.as_array(part, None if len(part) else np.dtype(int))
            parts[k] = self.arrays.at(part, ()) if type(part) is Ref and not part.shape else part
        return parts

    def item_of(self, x: Any, key: Any) -> Any:
        if type(x) is Ref:
            self.count_op()
            return element_or_view(self.arrays, x, self._key(key))
        if type(x) is Number:
            return library.call(self, operator.getitem, [x, key], {})
        key = functions.scalar(self, key) if type(key) is Ref else key
        if (method := special.followed_method(x, "__getitem__")) is not None:
            return self.call(method, [x, key], {})
        is_range = isinstance(x, Sublist) or (isinstance(x, Items) and not x.is_iterator)
        if is_range or (type(x) is range and type(key) is Number):
            items = self.items(x)
            return items.item(self.arrays.position(self.numbers.integer(key), items.length))
        if is_record(x) and (type(key) is Number or self.staged_list(x) is not None):
            if type(key) is slice:
                raise Unstageable("it slices a list that changes")
            return self.list_item(x, key)
        if not self.is_static(key):
            raise Unstageable(f"it looks a varying key up in a {type(x).__name__}")
        if isinstance(x, dict) and (place := (self.token_of(x), ("item", key))) in self.state:
            return self.defined(self.state[place], key)
        if not isinstance(x, dict | list | tuple | str | range) or (
            isinstance(x, dict) and key not in x
        ):
            raise Unstageable(f"it indexes a {type(x).__name__}")
        return self.take(x[key])

    def set_item(self, x: Any, key: Any, value: Any) -> None:
        if type(x) is Ref:
            if not x.writable:
                raise Unstageable("it writes to an array that is read-only")
            self.count_op()
            parts, value = self._key(key), self.as_array(value)
            if (
                len(parts) == 1
                and type(mask := parts[0]) is Ref
                and mask.dtype == bool
                and type(value) is not Ref
            ):
                self.masked(x, mask, value)
            else:
                self.arrays.assign(self.arrays.indexed(x, parts), value)
        elif (method := special.followed_method(x, "__setitem__")) is not None:
            self.call(method, [x, key, value], {})
        elif isinstance(x, Sublist) or self.is_row_of_a_table(x):
            self.set_table_item(x, functions.scalar(self, key), value)
        elif type(x) is list and type(key) is not slice:
            self.set_list_item(x, functions.scalar(self, key), value)
        elif type(x) is dict and self.is_static(key):
            if (
                self.home_of(x) is self.builder.block
                and (self.token_of(x), ("item", key)) not in self.state
            ):
                x[key] = value
            else:
                self.store_in(x, ("item", key), value, x.get(key, UNDEFINED))
        else:
            raise Unstageable(f"it assigns to an item of a {type(x).__name__}")

    def masked(self, x: Ref, mask: Ref, value: Any) -> None:
        """`x[mask] = value`, where `value` is a number or has the shape of `x`."""
        for a, b in zip(mask.shape, x.shape, strict=False):
            self.arrays.require_equal(a, b)
        wide = self.arrays.indexed(mask, [..., *[None] * (len(x.shape) - len(mask.shape))])
        value = value if type(value) is Ref else Number(self.numbers.cast(value, x.dtype))
        self.arrays.assign(x, self.arrays.elementwise(selection.where, [wide, value, x]))

    # Attributes.

    def attribute(self, x: Any, name: str) -> Any:
        if is_staged(x):
            return self._of_array(x, name)
        if type(x) is list:
            return Method(x, name)
        if isinstance(x, Items | Generator):
            raise Unstageable(f"it uses {name} of an iterator")
        if (place := (self.token_of(x), ("attribute", name))) in self.state:
            return self.defined(self.state[place], name)
        if isinstance(x, types.ModuleType | type) or special.is_compiled(type(x)):
            return self.take(getattr(x, name))
        found = special.lookup(type(x).__mro__, name)
        if isinstance(found, property) and twins.is_followed(found.fget):
            return self.call(found.fget, [x], {})
        is_plain = type(found) in (
            types.FunctionType,
            types.MemberDescriptorType,
            staticmethod,
            classmethod,
        ) or not hasattr(found, "__get__")
        is_own = name in getattr(x, "__dict__", ()) or (
            isinstance(x, tuple) and name in getattr(x, "_fields", ())
        )
        if special.followed_method(x, "__getattribute__") or not (
            is_own or (is_plain and found is not special.MISSING)
        ):
            raise Unstageable(f"reading {name} of a {type(x).__name__} runs code")
        return self.take(getattr(x, name))

    def has_attribute(self, x: Any, name: str) -> Any:
        if (place := (self.token_of(x), ("attribute", name))) in self.state:
            return _is_set(self.state[place])
        found = special.lookup(type(x).__mro__, name)
        if isinstance(found, property) or special.followed_method(x, "__getattr__"):
            raise Unstageable(f"reading {name} of a {type(x).__name__} runs code")
        if type(x).__module__ == Items.__module__:
            raise Unstageable(f"it asks an iterator or a function for {name}")
        return hasattr(functions.specimen(x), name)

    def _of_array(self, x: Any, name: str) -> Any:
        if not hasattr(functions.specimen(x), name):
            raise Unstageable(f"it asks a number or an array for {name}")
        if name in ("shape", "size"):
            return functions.shape_of(self, x) if name == "shape" else functions.size_of(self, x)
        if name in ("ndim", "dtype", "itemsize"):
            return getattr(functions.specimen(x), name)
        if name in ("T", "real"):
            return self.arrays.transposed(x) if name == "T" and type(x) is Ref else x
        if callable(getattr(np.ndarray, name, None)):
            return Method(x, name)
        return library.call(self, None, [x], {}, name)

    def set_attribute(self, x: Any, name: str, value: Any, by_default: bool = False) -> None:
        method = None if by_default else special.lookup(type(x).__mro__, "__setattr__")
        found = special.lookup(type(x).__mro__, name)
        if twins.is_followed(method):
            self.call(method, [x, name, value], {})
        elif isinstance(found, property) and twins.is_followed(found.fset):
            self.call(found.fset, [x, value], {})
        else:
            is_plain = type(found) is types.MemberDescriptorType or (
                not hasattr(found, "__set__") and hasattr(x, "__dict__")
            )
            is_usual = method in (None, object.__setattr__, types.SimpleNamespace.__setattr__)
            if (
                is_staged(x)
                or isinstance(x, type | types.ModuleType)
                or not is_plain
                or not is_usual
            ):
                raise Unstageable(f"it assigns to {name} of a {type(x).__name__}")
            first = UNDEFINED if self.home_of(x) else getattr(x, name, UNDEFINED)
            self.store_in(x, ("attribute", name), value, first)
