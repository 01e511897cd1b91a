"""Views and writes with NumPy's meaning. Other packages reach all of `mutation` through here.

Note [Views and writes]
-----------------------
The traces need values that never change, because a tape may have saved any of them. NumPy code
writes to arrays, and expects every view to see the write. Both hold if a Tensor is a variable that
names a value, and a write makes it name a new one:

    the user's code         the ops that the traces see
    a = x * 2               a0 = multiply(x, 2)
    row = a[1]              row0 = getitem(a0, 1)
    row[2] = y              a1 = setitem(a0, y, (1, 2))     The write goes to the root, `a`.
    return row.sum()        row1 = getitem(a1, 1)           `row` is stale, and is taken again.
                            sum(row1)

A *root* is a Tensor that is no view. From its first write on, it has a `Storage`, whose version
counts the writes. A view has a `View`, which holds its parent, the op that made it, and the root's
version at that time. A view with an older version is *stale*, and catches up when it is next read.

Making a new value need not copy. After a write the root is the *sole* holder of its memory, until
an op takes the whole array. Meanwhile further writes are done in place, and a read of a part copies
that part. So a loop that fills an array costs its elements, and not their number squared.

    keys        composes indices
    aliases     `View`, and how a stale view catches up
    reads       takes views and indexes
    layout      the strides that NumPy's array would have
    writes      gives a root its new value
"""

from autograd.engine.mutation.aliases import View, lineage, positions, root_of
from autograd.engine.mutation.layout import (
    in_order,
    is_plainly_contiguous,
    laid_out_as,
    reshaped,
    strides,
)
from autograd.engine.mutation.reads import copied, index, is_number, is_scalar, is_view_at, view
from autograd.engine.mutation.writes import (
    as_own_array,
    assign,
    assign_where,
    is_writable,
    require_writable,
    write,
)

__all__ = [
    "View",
    "as_own_array",
    "assign",
    "assign_where",
    "copied",
    "in_order",
    "index",
    "is_number",
    "is_plainly_contiguous",
    "is_scalar",
    "is_view_at",
    "is_writable",
    "laid_out_as",
    "lineage",
    "positions",
    "require_writable",
    "reshaped",
    "root_of",
    "strides",
    "view",
    "write",
]
