# The loop of `back_propagate`, with the common cases of `FuncBackwardNode` and `accumulate`.
#
# The sum of a scalar entry is a double in a C array. Any other is in the pass's `GradientSums`: by
# its variable or, for a write that has none, by its position. An array there that nothing else
# refers to belongs to the pass, which may change it in place.

cdef enum:  # The state of a scalar's sum. A discarded one is zero; see Note [Masks].
    UNREACHED, DISCARDED, REACHED


cdef object ZEROS = np.zeros


cdef struct Dense:
    double *values
    char *live  # NULL if all elements are.
    npy_intp size


cdef inline bint is_exclusive(PyObject *x, Py_ssize_t holders) noexcept:
    """Whether `x` is an array whose memory only these `holders` can reach."""
    if references(x) != holders or not is_ndarray(<object>x):
        return False
    cdef PyObject *owner = x if base_of(x) == NULL else base_of(x)
    if owner != x and not (references(owner) == 1 and is_ndarray(<object>owner)):
        return False
    cdef bint owns_data = cnp.PyArray_CHKFLAGS(<ndarray>owner, cnp.NPY_ARRAY_OWNDATA)
    return owns_data and cnp.PyArray_ISCARRAY(<ndarray>x)


cdef inline bint is_of_dtype(x, TypeFields meta) noexcept:
    cdef int kind = kind_of(x)
    return kind >= 0 and meta.dtype is (DOUBLE if kind == NPY_DOUBLE else SINGLE)


cdef bint has_type(x, TypeFields meta) except -1:
    """Whether the plain `x` has the shape and the dtype of `meta`."""
    cdef tuple shape = meta.shape
    cdef int k
    if not is_ndarray(x):
        return not shape and is_of_dtype(x, meta)
    if cnp.PyArray_NDIM(<ndarray>x) != len(shape) or not is_of_dtype(x, meta):
        return False
    for k in range(len(shape)):
        if type(shape[k]) is not int or cnp.PyArray_DIM(<ndarray>x, k) != <npy_intp>shape[k]:
            return False
    return True


cdef inline bint is_mask(x) noexcept:
    return is_ndarray(x) and cnp.PyArray_TYPE(<ndarray>x) == NPY_BOOL


cdef inline bint is_full(x) noexcept:
    """Whether `x` is a mask that is known to have every element set."""
    if not is_mask(x) or not cnp.PyArray_IS_C_CONTIGUOUS(<ndarray>x):
        return False
    return memchr(cnp.PyArray_DATA(<ndarray>x), 0, cnp.PyArray_SIZE(<ndarray>x)) == NULL


cdef inline bint is_dense_mask(live, ndarray value) noexcept:
    """Whether `live` is a writable mask in C's order, with an element for each of `value`."""
    if not is_mask(live) or not cnp.PyArray_ISCARRAY(<ndarray>live):
        return False
    return cnp.PyArray_SAMESHAPE(<ndarray>live, value)


cdef ndarray full_mask(ndarray x):
    cdef ndarray mask = cnp.PyArray_EMPTY(cnp.PyArray_NDIM(x), cnp.PyArray_DIMS(x), NPY_BOOL, 0)
    memset(cnp.PyArray_DATA(mask), 1, cnp.PyArray_SIZE(mask))
    return mask


cdef inline PartialFields partial(value, live, bint owned):
    cdef PartialFields g = <PartialFields>constructed(Partial)
    g.value, g.live, g.owned = value, live, owned
    return g


@cython.final
cdef class BackwardPass:
    cdef Variables variables
    cdef object sums, visit, hooks
    cdef dict table, widened  # The first is `sums` again, under the type that is quick to use.
    cdef dict postponed  # For an array's variable, the traced sum of each of some of its elements.
    cdef bint retain
    cdef int length
    cdef double *scalars
    cdef char *states

    def __cinit__(self, Variables variables, sums, visit, hooks, bint retain):
        self.variables, self.sums, self.visit, self.hooks = variables, sums, visit, hooks
        self.table, self.postponed = <dict>sums, {}
        self.widened, self.retain, self.length = sums.widened, retain, variables.length
        self.scalars = <double *>PyMem_RawCalloc(self.length + 1, sizeof(double))
        self.states = <char *>PyMem_RawCalloc(self.length + 1, 1)
        if self.scalars == NULL or self.states == NULL:
            raise MemoryError

    def __dealloc__(self):
        PyMem_RawFree(self.scalars)
        PyMem_RawFree(self.states)

    def reaches(self, int start, int stop):
        """Whether any flat entry in this range has a sum that is not in the `GradientSums`."""
        cdef int k
        for k in range(max(start, 0), min(stop, self.length)):
            if self.states[k] or k in self.table:
                return True
        return False

    cdef int run(self) except -1:
        cdef int k
        cdef Entry entry
        self.sums.reaches_flat = self.reaches
        try:
            for k in range(self.length - 1, -1, -1):
                if not k & 0xFFF:
                    PyErr_CheckSignals()
                if k >= self.variables.length:
                    raise RuntimeError("the tape was released during its backward pass")
                entry = self.variables.entries[k]
                if entry.variable >= 0 and self.visit_variable(k, &entry):
                    continue
                if entry.kind == WRITE:
                    self.undo_write(k, &entry)
                elif self.states[k] == UNREACHED:
                    pass
                elif entry.kind == SCALAR:
                    self.undo_scalar(k, &entry)
                elif not self.undo_read(k, &entry):
                    self.by_reference(k)
        finally:
            del self.sums.reaches_flat
        return 0

    cdef inline void add_scalar(self, int k, double d, bint is_live) noexcept:
        if is_live:
            self.scalars[k] = self.scalars[k] + d if self.states[k] == REACHED else d
            self.states[k] = REACHED
        elif self.states[k] == UNREACHED:
            self.states[k] = DISCARDED

    cdef bint took_scalar(self, int k, g) except -1:
        """Add `g` to the flat sum at `k`, if it is a plain double with or without a mask."""
        value, live = (g.value, g.live) if type(g) is Partial else (g, None)
        if not is_double(value) or not (live is None or type(live) is NUMPY_BOOL or is_mask(live)):
            return False
        self.add_scalar(k, double_in(value), live is None or live)
        return True

    cdef int gather(self, int k, variable) except -1:
        """Move what the entry at `k` has by its position to the sum of its variable."""
        cdef char state = self.states[k]
        self.states[k] = UNREACHED
        if state == REACHED:
            self.accumulate(variable, boxed(self.scalars[k]), None)
        elif state == DISCARDED:
            self.accumulate(variable, partial(boxed(0), numpy_bool(False), False), None)
        elif self.variables.entries[k].kind == WRITE:
            g = self.table.pop(k, None)
            if g is not None:
                self.accumulate(variable, g, g)
        return 0

    cdef bint visit_variable(self, int k, Entry *entry) except -1:
        """Handle an entry that has a variable. It gives False if its flat rule must still run."""
        variable = self.variables.objects[entry.variable]
        self.gather(k, variable)
        if entry.kind == IMPORT:
            return True
        if self.postponed:
            for key, d in self.postponed.pop(variable, {}).items():
                reference_accumulate(self.sums, variable, Scattered(d, key, (), None), None)
        cdef PyObject *found = PyDict_GetItem(self.sums, variable)
        if found == NULL:
            return True
        node = variable.node
        cdef bint is_hooked = self.hooks and variable in self.hooks
        cdef bint is_plain = not is_hooked and not (self.widened and variable in self.widened)
        if entry.kind == WRITE and is_plain:
            return False
        if is_plain and node is LEAF and base_is_own(found):
            PyDict_SetItem(self.sums, variable, partial(<object>found, None, True))
        g = self.table.pop(variable)
        if is_plain and entry.kind != VARIABLE and self.took_scalar(k, g):
            return False
        if type(node) is FlatNode and is_plain:
            node.saved, node.inputs = self.variables.unfolded(k)
        elif not is_plain or type(node) is not FuncBackwardNode or type(node.saved) is not list:
            self.visit(variable, g)
            return True
        self.run_node(node, g)
        if not self.retain:
            variable.node = None
        return True

    cdef int by_reference(self, int k) except -1:
        variable = self.variables.variable_at(k)
        self.gather(k, variable)
        self.visit(variable, self.table.pop(variable))
        return 0

    # Flat entries.

    cdef inline int undo_scalar(self, int k, Entry *entry) except -1:
        cdef tuple rules = (<Formula>FORMULAS[entry.formula]).vjp
        cdef Operands *of = &entry.of.operands
        cdef int j, operand, live = 0
        cdef double d = 0
        for j in range(2):
            operand = entry.b if j else entry.a
            if operand >= 0:
                if self.states[k] == REACHED:
                    d = evaluated(rules[j], self.scalars[k], of.out, of.x, of.y, &live)
                self.add_scalar(operand, d, live)
        return 0

    cdef inline object key_of(self, int k):
        cdef int place = self.variables.entries[k].variable
        return k if place < 0 else self.variables.objects[place]

    cdef bint undo_read(self, int k, Entry *entry) except -1:
        cdef Dense dense
        g = self.owned_sum(self.key_of(entry.a), self.variables.objects[entry.of.place.type])
        if g is None or not as_dense(g, &dense) or entry.of.place.index >= dense.size:
            return False
        if self.states[k] == REACHED:
            dense.values[entry.of.place.index] += self.scalars[k]
            if dense.live != NULL:
                dense.live[entry.of.place.index] = 1
        return True

    cdef int undo_write(self, int k, Entry *entry) except -1:
        cdef Dense dense
        cdef npy_intp index = entry.of.place.index
        key = self.key_of(k)
        if PyDict_GetItem(self.sums, key) == NULL:
            return 0
        if entry.a < 0 and entry.b < 0:
            del self.table[key]
            return 0
        g = self.owned_sum(key, self.variables.objects[entry.of.place.type])
        if g is not None and entry.a >= 0 and g.live is None:
            g.live = full_mask(g.value)
        if g is None or not as_dense(g, &dense) or index >= dense.size:
            return self.by_reference(k)
        del self.table[key]
        if entry.b >= 0:
            self.add_scalar(entry.b, dense.values[index], dense.live == NULL or dense.live[index])
        if entry.a < 0:
            return 0
        dense.values[index], dense.live[index] = 0, 0
        before = self.key_of(entry.a)
        if type(before) is not int:
            self.accumulate(before, g, None)
        elif PyDict_GetItem(self.sums, before) == NULL:
            PyDict_SetItem(self.sums, before, g)
        else:
            self.accumulate(self.variables.variable_at(entry.a), g, None)
        return 0

    cdef PartialFields owned_sum(self, key, TypeFields meta):
        """The sum for `key` as a `Partial` of dense plain arrays that the pass owns, or None.

        `meta` gives only the shape and the dtype.
        """
        cdef PyObject *found = PyDict_GetItem(self.sums, key)
        if found == NULL:
            is_leaf = getattr(key, "node", None) is LEAF
            keeps_mask = not is_leaf or self.sums.masks_at_leaves
            shape = meta.shape
            live = ZEROS(shape, NUMPY_BOOL) if keeps_mask else None
            g = partial(ZEROS(shape, meta.dtype), live, True)
        elif is_exclusive(found, 1) and has_type(<object>found, meta):
            g = partial(<object>found, None, True)
        else:
            old = <object>found
            g = <PartialFields>old if type(old) is Partial else partial(old, None, False)
            value, live = g.value, g.live
            if not is_ndarray(value):
                return None
            if not (live is None or is_mask(live) or type(live) is NUMPY_BOOL):
                return None
            if g.owned and cnp.PyArray_ISCARRAY(<ndarray>value):
                if live is None or is_dense_mask(live, <ndarray>value):
                    return g
            if not has_type(value, meta):
                return None
            g = partial(value.copy(), None, True)
            if live is not None:
                g.live = np.empty(value.shape, bool)
                g.live[...] = live
        PyDict_SetItem(self.sums, key, g)
        return g

    # Nodes.

    cdef int run_node(self, node, g) except -1:
        """`FuncBackwardNode.backward`. The caller holds `g` once."""
        cdef Table table = table_of(node.op)
        if type(g) is list:
            node.backward(g, self.sums)
            return 0
        value, live = g, None
        if type(g) is Partial:
            value, live = (<PartialFields>g).value, (<PartialFields>g).live
        cdef list saved = node.saved, inputs = node.inputs
        if table.op is setitem and is_ndarray(value) and len(saved) == 5:
            value = None
            return self.undo_assignment(node, g)
        if live is not None and is_full(live):
            live = None
        if table is GETITEM and self.undo_slice(saved, inputs[0][1], value, live):
            return 0
        if table is GETITEM and live is None and self.postpone(saved, inputs[0][1], value):
            return 0
        if table.op is total and live is None and kind_of(value) >= 0:
            meta = inputs[0][1]
            # A program takes any strides.
            if is_fixed(meta.shape) and (not is_ndarray(value) or is_elementwise(meta.node)):
                return self.accumulate(meta, repeated(value, meta.shape, saved[2]), None)
        if table.is_joint:
            node.backward(g, self.sums)
            return 0
        cdef Py_ssize_t remaining = len(inputs)
        cdef bint is_last_use
        if remaining == 2 and table.is_elementwise and inputs[0][1] is inputs[1][1]:  # `x * x`
            if self.fused(table, BOTH, inputs[0][1], value, live, saved, False):
                return 0
        for k, meta in inputs:
            remaining -= 1
            # The two holders are `value` and either `g` or the `Partial` that it is.
            is_last_use = not remaining and is_exclusive(<PyObject *>value, 2)
            is_last_use = is_last_use and (value is g or references(<PyObject *>g) == 1)
            if table.is_elementwise and self.fused(table, k, meta, value, live, saved, is_last_use):
                continue
            if live is None:
                d = table.rules[min(k, table.count - 1)](value, saved, None)
                if d is not None:
                    self.accumulate(meta, d, value)
                d = None
            else:
                FuncBackwardNode(table.op, saved, [(k, meta)]).backward(g, self.sums)
        return 0

    cdef bint fused(
        self, Table table, int k, TypeFields meta, g, live, list saved, bint may_overwrite
    ) except -1:
        """Run the rule for operand `k`, undo its broadcast and add to its sum, in one pass."""
        cdef int kind = kind_of(g)
        if kind < 0 or not axes_of(g) or not is_of_dtype(g, meta):
            return False
        y = saved[2] if table.count == 2 else None
        cdef Formula formula = formula_of(table, kind, y)
        cdef Compiled code = formula.vjp[k] if live is None else formula.masked_vjp[k]
        cdef Call call
        start_call(&call, kind, cnp.PyArray_NDIM(<ndarray>g), cnp.PyArray_DIMS(<ndarray>g))
        if code is None or not add_inputs(&call, code, g, saved[0], saved[1], y):
            return False
        cdef bint is_same = code.program.result == GRADIENT
        if code.program.live >= 0:
            if live is not None and not (is_mask(live) and add_array(&call, LIVE, <ndarray>live)):
                return False
            if code.program.live != LIVE:
                live = new_output(&call, MASK, NPY_BOOL)
            if not meta.shape and is_mask(live):
                return self.reduced(&call, meta, live)
            if is_same and code.program.live == LIVE:
                self.accumulate(meta, partial(g, live, False), g)
                return True
        elif not has_type(g, meta):
            return self.reduced(&call, meta, None)
        elif is_same:
            self.accumulate(meta, g, g)
            return True
        else:
            target = self.sum_in_place(meta)
            if target is not None:
                call.job.mode = ADDS
                add_array(&call, TARGET, target)
                run(&call)
                return True
        may_overwrite = may_overwrite and add_array(&call, TARGET, <ndarray>g)
        d = g if may_overwrite else new_output(&call, TARGET, kind)
        run(&call)
        self.accumulate(meta, d if live is None else partial(d, live, False), d)
        return True

    cdef bint reduced(self, Call *call, TypeFields meta, live) except -1:
        """Add up the call's result to the shape of `meta`, in doubles. Each thread has its own.

        Only a scalar may have a mask. It is discarded if every element that it went into is.
        """
        cdef int parts = parts_for(call)
        cdef tuple shape = meta.shape
        cdef npy_intp lengths[MOST_AXES + 1]
        cdef int k
        if len(shape) > call.job.ndim:
            return False
        lengths[0] = parts
        for k in range(len(shape)):
            lengths[k + 1] = shape[k]
        sums = cnp.PyArray_ZEROS(len(shape) + (parts > 1), lengths + (parts == 1), NPY_DOUBLE, 0)
        if not add_array(call, TARGET, sums if parts == 1 else sums[0, ...]):
            return False
        call.job.mode, call.job.part_bytes = REDUCES, cnp.PyArray_NBYTES(<ndarray>sums) // parts
        run(call, parts)
        d = np.add.reduce(sums) if parts > 1 else sums if shape else sums[()]
        sums, d = None, d if call.kind == NPY_DOUBLE else d.astype(np.float32)
        if live is not None and not np.count_nonzero(live):
            d = partial(d, numpy_bool(False), False)
        self.accumulate(meta, d, None)
        return True

    cdef bint undo_slice(self, saved, TypeFields meta, g, live) except -1:
        """The rule of `getitem` for a basic key."""
        if len(saved) != 3 or not is_of_dtype(g, meta) or not (live is None or is_mask(live)):
            return False
        if not is_fixed(meta.shape):
            return False
        if meta in self.widened or (meta in self.table and not self.takes_a_term(meta)):
            return False
        whole = self.owned_sum(meta, meta)
        if whole is None:
            return False
        key = saved[2]
        part = whole.value[key]
        if not is_ndarray(part):
            whole.value[key] = part + g
        elif not add_into(<ndarray>part, g):
            part += g
        if whole.live is None:
            pass
        elif live is None:
            whole.live[key] = True
        else:
            whole.live[key] |= live
        return True

    cdef bint postpone(self, list saved, TypeFields meta, g) except -1:
        """Add up the traced gradients of one element, so that it is scattered once and not for
        each read. The first read is not postponed, which shows that the array has been reached.
        """
        if len(saved) != 3 or not is_traced_double(g) or meta not in self.table:
            return False
        key = saved[2]
        if not all([type(item) is int for item in key]):
            return False
        elements = self.postponed.setdefault(meta, {})
        elements[key] = elements[key] + g if key in elements else g
        return True

    cdef int undo_assignment(self, node, g) except -1:
        """The rule of `setitem` for a basic key."""
        saved, operands = node.saved, dict(node.inputs)
        PyDict_SetItem(self.sums, node, g)  # This lends `g` to `owned_sum`, under a key of its own.
        whole = self.owned_sum(node, saved[1])
        del self.table[node]
        key = saved[4]
        if whole is None or not whole.value.ndim:
            node.backward(g, self.sums)
            return 0
        if 1 in operands:
            d = whole.value[key].copy()
            live = None if whole.live is None else whole.live[key].copy()
            if live is not None and not is_full(live):
                d = partial(d, live, False)
            self.accumulate(operands[1], d, None)
        if 0 in operands:
            if whole.live is None:
                whole.live = full_mask(whole.value)
            whole.value[key], whole.live[key] = 0, False
            self.accumulate(operands[0], whole, None)
        return 0

    # Accumulation.

    cdef bint takes_a_term(self, TypeFields meta) except -1:
        """Count a further term of a sum, unless the sum is due to be widened."""
        if meta.dtype is DOUBLE:
            return True
        terms = self.sums.terms
        count = terms.get(meta, 0) + 1
        if count > MOST_TERMS or meta in self.widened:
            return False
        terms[meta] = count
        return True

    cdef ndarray sum_in_place(self, TypeFields meta):
        """The array to add a term with no mask to, if the pass has one for `meta`."""
        cdef PyObject *found = PyDict_GetItem(self.sums, meta)
        if found == NULL:
            return None
        if type(<object>found) is Partial:
            g = <PartialFields>found
            value = g.value
            if not g.owned or not is_ndarray(value) or not cnp.PyArray_ISCARRAY(<ndarray>value):
                return None
        elif is_exclusive(found, 1):
            g, value = None, <object>found
        else:
            return None
        if not has_type(value, meta) or not self.takes_a_term(meta):
            return None
        if g is not None:
            g.live = None
        return <ndarray>value

    cdef int accumulate(self, TypeFields meta, d, shared) except -1:
        cdef PyObject *old = PyDict_GetItem(self.sums, meta)
        if type(d) is Partial:
            if is_masked_array(d, meta) and (<object>meta).node is not LEAF:
                if PyDict_GetItem(self.sums, meta) == NULL:
                    return PyDict_SetItem(self.sums, meta, d)
                if self.add_masked(meta, d):
                    return 0
        elif type(d) is Tensor:
            if meta.dtype is DOUBLE and not meta.shape and is_traced_double(d):
                if old == NULL or is_traced_double(<object>old):
                    d = d if old == NULL else self.table[meta] + d
                    return PyDict_SetItem(self.sums, meta, d)
        elif kind_of(d) >= 0 and has_type(d, meta):
            if old == NULL:
                return PyDict_SetItem(self.sums, meta, d)
            target = self.sum_in_place(meta) if is_ndarray(d) else None
            if target is not None:
                if not add_into(target, d):
                    np.add(target, d, target)
                return 0
            is_alike = type(<object>old) is type(d) and has_type(<object>old, meta)
            if is_alike and self.takes_a_term(meta):
                return PyDict_SetItem(self.sums, meta, computed(ADD, self.table[meta], d))
        reference_accumulate(self.sums, meta, d, shared)
        return 0

    cdef bint add_masked(self, TypeFields meta, d) except -1:
        """Add a term with a full-size mask to a sum. An element is live if it is in either."""
        if type(self.table[meta]) is Partial and not is_masked_array(self.table[meta], meta):
            return False
        whole = self.owned_sum(meta, meta)
        if whole is None or not self.takes_a_term(meta):
            return False
        if not add_into(whole.value, d.value):
            whole.value += d.value
        if whole.live is not None:
            whole.live |= d.live
        return True


cdef inline bint is_masked_array(PartialFields g, TypeFields meta) except -1:
    """Whether a `Partial` has a plain array of the type of `meta`, and a mask of its shape."""
    value, live = g.value, g.live
    if not is_ndarray(value) or not is_mask(live) or not has_type(value, meta):
        return False
    return cnp.PyArray_SAMESHAPE(<ndarray>live, <ndarray>value)


cdef inline bint base_is_own(PyObject *x) noexcept:
    """Whether `x` is an array that owns its memory, and that has one holder."""
    return is_exclusive(x, 1) and base_of(x) == NULL


cdef inline bint is_fixed(tuple shape) noexcept:
    """Whether `shape` has none of the Sizes of `jit`."""
    for n in shape:
        if type(n) is not int:
            return False
    return True


cdef inline bint is_elementwise(node) except -1:
    return type(node) is FuncBackwardNode and table_of(node.op).is_elementwise


cdef object repeated(g, tuple shape, axes):
    """A read-only broadcast of `g`, which is the gradient that a sum over `axes` passes on."""
    cdef npy_intp lengths[64]
    cdef npy_intp strides[64]
    cdef ndarray source = cnp.PyArray_GETCONTIGUOUS(cnp.PyArray_FROM_O(g))
    cdef npy_intp step = cnp.PyArray_ITEMSIZE(source)
    cdef int k
    for k in range(len(shape) - 1, -1, -1):
        lengths[k], strides[k] = shape[k], 0 if k in axes else step
        step *= lengths[k] if strides[k] else 1
    if step != cnp.PyArray_NBYTES(source):
        raise ValueError("a gradient does not have the shape of its sum")
    cdef void *data = cnp.PyArray_DATA(source)
    out = cnp.PyArray_New(ndarray, len(shape), lengths, kind_of(g), strides, data, 0, 0, None)
    cnp.set_array_base(out, source)
    return out if shape else g


cdef bint as_dense(PartialFields g, Dense *dense) except -1:
    """Point `dense` at the arrays of a result of `owned_sum`, if they have doubles."""
    value, live = g.value, g.live
    if kind_of(value) != NPY_DOUBLE:
        return False
    dense.values = <double *>cnp.PyArray_DATA(<ndarray>value)
    dense.size = cnp.PyArray_SIZE(<ndarray>value)
    dense.live = NULL if live is None else <char *>cnp.PyArray_DATA(<ndarray>live)
    return True


cdef bint add_into(ndarray target, d) except -1:
    cdef Call call
    cdef int kind = kind_of(target)
    if kind < 0:
        return False
    start_call(&call, kind, cnp.PyArray_NDIM(target), cnp.PyArray_DIMS(target))
    if not add_inputs(&call, identity(kind), d, None, None, None):
        return False
    if not add_array(&call, TARGET, target):
        return False
    call.job.mode = ADDS
    run(&call)
    return True
