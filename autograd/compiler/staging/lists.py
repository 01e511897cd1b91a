"""Lists that a staged loop appends to, or whose items it reads or assigns by a varying index.

Such a list is a buffer with a row for each item. An item is copied in, so an array that has been
appended must not be written to afterwards.
"""

import ast
import math
from collections.abc import Collection
from typing import Any, NoReturn

import numpy as np

from autograd.compiler.capture.tracing import Tracer
from autograd.compiler.loops.ir import FLOAT, INT, Block, Unstageable
from autograd.compiler.loops.scalars import Number, dtype_of, is_number, is_weak
from autograd.compiler.staging.boundary import is_array, moved
from autograd.compiler.staging.context import Context, Findings, ListForm, Restage, is_record
from autograd.compiler.staging.lowering import element_or_view
from autograd.compiler.staging.values import Scope, StagedList, Sublist
from autograd.compiler.staging.views import Ref, fixed
from autograd.core.devices import device_or_none
from autograd.core.operands import as_array
from autograd.core.tensor import Tensor
from autograd.core.types import DType
from autograd.engine.mutation import views
from autograd.kernels import backend
from autograd.ops.shape import cast
from autograd.source.lifting import Lifter

FULL = "a list has outgrown the room that was made for it"
_MOST_LISTS = 24


class Lists(Context):
    def __init__(self, findings: Findings, scope: Scope, tracer: Tracer) -> None:
        super().__init__(findings, scope, tracer)
        self._growth: dict[object, int] = {}  # For each list, the most items that it may gain.
        self._tables: dict[int, tuple[object, list[Any]]] = {}  # By id: a row, and its list.
        self._columns: dict[int, tuple[object, list[tuple[Any, ...]]]] = {}

    def new_list(self, items: list[Any], node: ast.AST) -> list[Any]:
        """The list `items`, which the loop makes at `node`."""
        if self.home_of(items) is None:
            self.made(items, node)
            if (form := self.findings.lists.get(self.token_of(items))) is not None:
                rows = self.arrays.allocate((form.capacity, *form.shape), form.dtype)
                staged = StagedList(
                    rows, self.arrays.copy(0, INT), form.is_weak, self.token_of(items)
                )
                self.lists[id(items)] = staged
                if items and all(x is items[0] for x in items) and is_number(items[0]):
                    self._fit(items, items[0])
                    self.arrays.assign(rows._replace(shape=(len(items),)), items[0])
                    self.arrays.assign(staged.length, len(items))
                else:
                    for each in items:
                        self._push(items, staged, self.take(each))
        return items

    def staged_list(self, x: object) -> StagedList | None:
        if type(x) is not list:
            return None
        if id(x) in self.findings.sublists:
            raise Unstageable("it uses a list both by itself and as an item of another")
        if id(x) not in self.lists and (form := self.findings.lists.get(id(x))) is not None:
            first = np.zeros((form.capacity - len(x), *form.shape), form.dtype)
            if x:
                items = cast(as_array(Lifter()(x)), form.dtype)
                first = np.concatenate([items, moved(first, device_or_none(items))])
            state = self.boundary.state
            self.lists[id(x)] = StagedList(
                state(first, form.dtype), state(np.array(len(x)), INT), form.is_weak, id(x)
            )
            self.outer_lists[id(x)] = x
            self.reached += () if form.is_table else x
        return self.lists.get(id(x))

    def is_changed_in_place(self, x: list[Any]) -> bool:
        """Whether `x` is a list of this very block, which can simply be changed as Python would."""
        return self.home_of(x) is self.builder.block and id(x) not in self.lists

    def _fit(self, x: list[Any], value: Any, grows: bool = False) -> StagedList:
        """The staged form of `x`, once that has room for `value`."""
        token, staged = self.token_of(x), self.staged_list(x)
        old = self.findings.lists.get(token)
        items = [value] if old else [*x, value]
        forms = [*([old] if old else []), *map(_form_of, items)]
        if len({each.shape for each in forms}) > 1:
            raise Unstageable("a list holds items of different shapes")
        if old is not None and old.is_table:
            raise Unstageable("it changes a list of lists other than by their items")
        dtype = self._common_dtype(forms)
        capacity = len(x) if old is None else old.capacity
        if grows:
            self._growth[token] = self._growth.get(token, 0) + self._most_runs(self.home_of(x))
            capacity = max(capacity, len(x) + self._growth[token])
        new = ListForm(forms[0].shape, dtype, all(each.is_weak for each in forms), capacity)
        if staged is None or new != old:
            self._learn(x, new)
        return staged

    def _learn(self, x: list[Any], form: ListForm) -> NoReturn:
        findings = self.findings
        findings.lists[self.token_of(x)] = form
        if self.home_of(x) is None:
            # A list of the loop's own that has no token looks like a new outer one in each pass.
            findings.outer_lists[id(x)] = x
            if len(findings.outer_lists) > _MOST_LISTS or any(type(y) in (Ref, Number) for y in x):
                raise Unstageable("it changes a list that another may have replaced")
        raise Restage

    # A list of lists of numbers, such as the table of a dynamic program.

    def is_row_of_a_table(self, x: object) -> bool:
        return id(x) in self._tables

    def _make_table(self, x: list[Any]) -> NoReturn:
        items = [each for row in x for each in row]
        # A table may be large, so only one item of each type is asked for its form.
        samples = {
            (type(y), getattr(y, "dtype", 0), getattr(y, "is_weak", 0), getattr(y, "shape", ())): y
            for y in items
        }
        forms = set(map(_form_of, samples.values()))
        if (
            self.home_of(x) is not None
            or len(set(map(id, x))) < len(x)
            or any(y.shape for y in forms)
        ):
            raise Unstageable("it changes a list of lists that it has made, or that repeats one")
        self.findings.sublists.update(map(id, x))
        is_python = all(each.is_weak for each in forms)
        self._learn(x, ListForm((len(x[0]),), self._common_dtype(forms), is_python, len(x), True))

    def set_table_item(self, x: Any, index: Any, value: Any) -> None:
        if not isinstance(x, Sublist):
            self._make_table(self._tables[id(x)][1])
        if not is_number(value):
            raise Unstageable("it puts something other than a number into a list of lists")
        old = self.findings.lists[id(x.table)]
        dtype, is_python = (
            self._common_dtype([old, _form_of(value)]),
            old.is_weak and is_weak(value),
        )
        if (new := old._replace(dtype=dtype, is_weak=is_python)) != old:
            self._learn(x.table, new)
        self.arrays.assign(self.arrays.indexed(x.row, [index]), value)

    def _common_dtype(self, forms: Collection[ListForm]) -> DType:
        """The dtype of a list's buffer. Only a Python number may be held as a wider one."""
        dtype = np.result_type(*[each.dtype for each in forms])
        if any(
            x.dtype != dtype and not (x.is_weak and x.dtype == INT and dtype == FLOAT)
            for x in forms
        ):
            raise Unstageable("a list holds items of different types")
        self.findings.has_ints_as_floats |= any(x.dtype != dtype for x in forms)
        return dtype

    def _most_runs(self, home: Block | None) -> int:
        """How often the statement in hand can run for one list that was made in `home`."""
        bounds = [x.most_trips for x in self.loops if home is None or x.body.depth > home.depth]
        return math.prod(bounds) if math.prod(bounds) < 2**31 else self.findings.room

    def append(self, x: list[Any], value: Any) -> None:
        if any(each is x for each in self.iterated):
            raise Unstageable("it appends to a list that it is going through")
        if self.is_changed_in_place(x):
            x.append(value)
        else:
            value = self._item(value)
            self._push(x, self._fit(x, value, grows=True), value)

    def _item(self, value: Any) -> Any:
        if type(value) is not Ref and not is_number(value):
            raise Unstageable(f"it puts a {type(value).__name__} into a list")
        return value

    def _push(self, x: list[Any], staged: StagedList, value: Any) -> None:
        self._fit(x, self._item(value))
        length = self.arrays.at(staged.length, ()).scalar
        self.builder.check(
            self.builder.apply("(u8){0} < (u8){1}", [length, staged.rows.shape[0]], np.dtype(bool)),
            FULL,
        )
        rows = staged.rows
        self._copy_in(
            staged,
            Ref(
                rows.memory,
                self.builder.combine((length, rows.strides[0])),
                rows.shape[1:],
                rows.strides[1:],
            ),
            value,
        )
        self.arrays.assign(staged.length, self.numbers.number(self.builder.add(length, 1), False))

    def _copy_in(self, staged: StagedList, row: Ref, value: Any) -> None:
        if type(value) is Number and value.dtype != row.dtype:
            raise Unstageable("a list holds items of different types")
        if type(value) is Ref:
            for root in value.memory.roots:
                home = self.arrays.born.get(root)
                # A write that comes earlier in a loop comes later too, in the next iteration.
                around = [x for x in self.loops if home is None or home.depth < x.body.depth]
                since = self.builder.written[around[0].stores_before :] if around else []
                if any(root in each.roots for each in since):
                    raise Unstageable("it keeps an array in a list, and also writes to that array")
                self.arrays.frozen[root] = False
            self.appended.append((value, staged, self.builder.block))
        self.arrays.assign(row, value)

    def list_item(self, x: Any, index: Any) -> Any:
        """`x[index]`, for a list that is staged or an index that varies."""
        staged = self.staged_list(x)
        if staged is not None:
            rows, weak = self.rows_of(staged), staged.is_weak
        else:
            items = list(x)
            if not items:
                raise Unstageable("it indexes an empty list")
            if all(map(is_record, items)) and len({(type(each), len(each)) for each in items}) == 1:
                if len(items[0]) > 16 and type(x) is type(items[0]) is list:
                    self._make_table(x)
                if len(items[0]) > 16:
                    raise Unstageable("it goes through a list of long lists by a varying index")
                self.reached.append(x)
                columns = self._columns.setdefault(id(x), (x, list(zip(*items, strict=True))))[1]
                # A row that is a list becomes a tuple. An assignment to that makes `x` a table.
                kind = type(items[0]) if isinstance(items[0], tuple) else tuple
                row = tuple.__new__(kind, [self.list_item(each, index) for each in columns])
                if type(x) is type(items[0]) is list:
                    self._tables[id(row)] = row, x
                return row
            if not all(is_number(each) or type(each) is Ref or is_array(each) for each in items):
                raise Unstageable(
                    f"it goes through a list of {type(items[0]).__name__} by a varying index"
                )
            forms = set(map(_form_of, items))
            if len({form.shape for form in forms}) > 1:
                raise Unstageable("a list holds items of different shapes")
            self._common_dtype(forms)
            rows, weak = (
                self.as_array(x)._replace(writable=False),
                all(form.is_weak for form in forms),
            )
            for each in items if self.home_of(x) is not None or len(x) <= 16 else ():
                if type(ref := self.take(each)) is Ref:
                    self.arrays.frozen.update(dict.fromkeys(ref.memory.roots, False))
        found = element_or_view(self.arrays, rows, [index])
        if staged is not None and self.findings.lists[staged.token].is_table:
            return Sublist(x, found, weak)
        return Number(found.scalar, weak) if type(found) is Number else found

    def set_list_item(self, x: list[Any], index: Any, value: Any) -> None:
        if self.is_changed_in_place(x) and type(index) is not Number:
            x[index] = value
            return
        staged = self._fit(x, self._item(value))
        if type(value) is Ref:
            raise Unstageable("it replaces an array in a list")
        row = self.arrays.indexed(self.rows_of(staged), [index])
        assert isinstance(row, Ref)
        self._copy_in(staged, row, value)


def _form_of(x: Any) -> ListForm:
    if isinstance(x, Tensor):
        return ListForm(x.shape, x.dtype, views.is_number(x), 0)
    if type(x) is not Ref and not is_number(x) and not backend.is_buffer(x):
        raise Unstageable(f"a list that changes holds a {type(x).__name__}")
    return ListForm(fixed(getattr(x, "shape", ()), "a list"), dtype_of(x), is_weak(x), 0)
