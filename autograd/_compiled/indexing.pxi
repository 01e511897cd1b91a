# Elements and slices of Tensors. `overloads/array/indexing.py` is the reference.


cdef inline bint read_index(x, npy_intp *index) noexcept:
    cdef int overflow = 0
    if type(x) is int:
        index[0] = PyLong_AsLongLongAndOverflow(x, &overflow)
    elif is_numpy_int(x):
        index[0] = numpy_int_in(x)
    else:
        return False
    return not overflow


cdef double *element_at(x, key, npy_intp *flat) noexcept:
    """The address of `x[key]`, if that is one double and within range. `flat` gets its index."""
    if kind_of(x) != NPY_DOUBLE or not is_ndarray(x):
        return NULL
    cdef int k, ndim = cnp.PyArray_NDIM(<ndarray>x)
    cdef bint is_tuple = type(key) is tuple
    if not ndim or ndim != (len(<tuple>key) if is_tuple else 1):
        return NULL
    cdef char *address = <char *>cnp.PyArray_DATA(<ndarray>x)
    cdef npy_intp i, n
    flat[0] = 0
    for k in range(ndim):
        n = cnp.PyArray_DIM(<ndarray>x, k)
        if not read_index((<tuple>key)[k] if is_tuple else key, &i) or i < -n or i >= n:
            return NULL
        i += n if i < 0 else 0
        flat[0] = flat[0] * n + i
        address += i * cnp.PyArray_STRIDE(<ndarray>x, k)
    return <double *>address


cdef inline bint is_bound(x) noexcept:
    return x is None or type(x) is int or is_numpy_int(x)


cdef bint is_basic(key) except -1:
    """Whether `key` has only slices, integers, None and an ellipsis, and so gives no copy."""
    for item in <tuple>key if type(key) is tuple else (key,):
        if type(item) is slice:
            if not (is_bound(item.start) and is_bound(item.stop) and is_bound(item.step)):
                return False
        elif not (is_bound(item) or item is Ellipsis):
            return False
    return True


cdef inline object python_bound(x):
    return numpy_int_in(x) if is_numpy_int(x) else x


cdef tuple key_of_op(key):
    """A basic key as an op takes it: a tuple, with only Python's integers."""
    cdef list items = []
    for item in <tuple>key if type(key) is tuple else (key,):
        if type(item) is slice:
            start, stop = python_bound(item.start), python_bound(item.stop)
            item = shared_slice(start, stop, python_bound(item.step))
        items.append(python_bound(item))
    return untracked(tuple(items))


cdef list SLICES = [slice(None)] * 4096


cdef object shared_slice(start, stop, step):
    """A slice, and a recent one if possible. The cycle collector must walk each that is kept."""
    cdef size_t place = <size_t>hash(start) * 67 + <size_t>hash(stop) * 1031 + <size_t>hash(step)
    place %= len(SLICES)
    known = SLICES[place]
    if not (known.start == start and known.stop == stop and known.step == step):
        known = SLICES[place] = slice(start, stop, step)
    return known


cdef inline bint is_tape_array(x) noexcept:
    """Whether `x` is a Tensor of a tape, and its primal is an array of floats with some axes."""
    if not is_tensor(x) or mode_of((<TensorFields>x).trace) != TAPE:
        return False
    array = (<TensorFields>x).array
    return is_ndarray(array) and kind_of(array) >= 0 and cnp.PyArray_NDIM(<ndarray>array) > 0


cdef object get_from_tensor(x, key):
    """`x[key]`."""
    found = NotImplemented
    if is_tensor(x) and is_ndarray((<TensorFields>x).array):
        found = read_element(<TensorFields>x, key)
        if found is NotImplemented:
            found = view_of(<TensorFields>x, key)
    elif is_tensor(x):
        found = read_nested_element(<TensorFields>x, key)
    return METHODS["getitem"](x, key) if found is NotImplemented else found


cdef object read_element(TensorFields x, key):
    cdef npy_intp flat
    if type(x.alias) is View and is_stale(x.alias):
        return read_from_root(x.alias, key)
    cdef int mode = mode_of(x.trace)
    if mode != TAPE and mode != FORWARD:
        return NotImplemented
    if type(x.alias) is not Storage and not make_current(x):  # The storage stays the sole holder.
        return NotImplemented
    cdef double *address = element_at(x.array, key, &flat)
    if address == NULL:
        return NotImplemented
    if mode == TAPE:
        return element_on_tape(x, flat, address[0])
    cdef double value = address[0]
    cdef TraceFields batch = batch_of(x.note)
    if batch is not None:
        items = key if type(key) is tuple else (key,)
        rows = (<TensorFields>x.note).array[(slice(None), *items)]
        return new_scalar(x.trace, wrapped(rows.copy(), batch, None), value, False)
    address = element_at(x.note, key, &flat)
    if address == NULL:
        return NotImplemented
    return new_scalar(x.trace, boxed(address[0]), value, False)


cdef inline bint is_stale(alias) except -1:
    storage = (<TensorFields>alias.root).alias
    return type(storage) is Storage and alias.version != (<StorageFields>storage).version


cdef object read_from_root(alias, key):
    """One double of a stale view. Taking the view again would cost as much as all its elements."""
    cdef npy_intp flat
    cdef tuple sliced = key_in_root(alias)
    if sliced is None or not is_writable_root(alias.root):
        return NotImplemented
    cdef TensorFields root = alias.root
    cdef double *address = element_at(root.array[sliced], key, &flat)
    if address == NULL:
        return NotImplemented
    flat = address - <double *>cnp.PyArray_DATA(<ndarray>root.array)
    return element_on_tape(root, flat, address[0])


cdef object read_nested_element(TensorFields x, key):
    """One double of a tape's array, of which an outer transform takes a derivative too."""
    if mode_of(x.trace) != TAPE or not is_root(x):
        return NotImplemented
    if not is_tensor(x.array) or (<TensorFields>x.array).alias is not None:
        return NotImplemented
    element = read_element(<TensorFields>x.array, key)
    return element if element is NotImplemented else recorded_slice(x, key_of_op(key), element)


cdef TensorFields element_on_tape(TensorFields x, npy_intp flat, double value):
    cdef Variables variables = <Variables?>x.trace.variables
    cdef TensorFields t = new_scalar(x.trace, variables, value, False)
    cdef int array = variables.position_of(x)
    cdef Entry *entry = variables.add(ELEMENT, array, -1)
    entry.of.place.index, entry.of.place.type = flat, variables.type_at(array)
    t.position = variables.length - 1
    return t


cdef object view_of(TensorFields x, key):
    """`reads.view`, for a basic key and an array of a tape."""
    above = x.alias
    root = above.root if type(above) is View else x
    storage = (<TensorFields>root).alias
    if not is_tape_array(x) or not is_basic(key):
        return NotImplemented
    if not (storage is None or (type(storage) is Storage and root is x)):
        return NotImplemented
    items = key_of_op(key)
    part = x.array[items]
    if not is_ndarray(part):
        return NotImplemented
    alias = allocated(View)
    alias.root, alias.parent, alias.op, alias.args = root, x, getitem, (items,)
    alias.writable = root is x or above.writable
    if root is not x and above.parent is not root:
        alias.parent, joined = joined_with_parents(x, items)
        alias.args = (joined,)
    alias.positions, alias.context = None, ACTIVE.get()
    cdef TensorFields out
    if storage is not None and (<StorageFields>storage).sole:  # It is taken when it is first read.
        alias.version = NOT_TAKEN
        out = wrapped(stand_in(<ndarray>part), UNTRACKED, NO_ORIGINS)
    else:
        alias.version = 0 if storage is None else (<StorageFields>storage).version
        out = recorded_slice(x, items, part)
    out.alias = alias
    return out


cdef double ZERO = 0


cdef ndarray stand_in(ndarray model):
    """Read-only zeros of the type of `model`, which take no memory."""
    cdef npy_intp strides[64]  # NumPy has no more axes.
    memset(strides, 0, sizeof(npy_intp) * cnp.PyArray_NDIM(model))
    return cnp.PyArray_New(
        ndarray, cnp.PyArray_NDIM(model), cnp.PyArray_DIMS(model), cnp.PyArray_TYPE(model),
        strides, &ZERO, 0, 0, None,
    )


cdef inline TensorFields recorded_slice(TensorFields x, tuple key, part):
    meta = note_of(x)
    return recorded(x.trace, getitem, [None, meta, key], [(0, meta)], part)


cdef tuple key_in_root(alias):
    """The key of a view that was sliced directly from an array of a tape, or else None."""
    if type(alias) is not View or alias.parent is not alias.root or alias.op is not getitem:
        return None
    args = alias.args
    return args[0] if len(args) == 1 and is_tape_array(alias.root) else None


cdef bint take_again(TensorFields t) except -1:
    """`View.settle`, for a stale view that is a slice of its root."""
    alias = t.alias
    cdef tuple key = key_in_root(alias)
    if key is None or type((<TensorFields>alias.root).alias) is not Storage:
        return False
    cdef TensorFields root = alias.root
    cdef StorageFields storage = root.alias
    lock = locked(storage)
    if lock is False:
        return False
    try:
        part = root.array[key]
        if not is_ndarray(part):
            return False
        if storage.sole and part.size * COPY_RATIO < root.array.size:
            part = cnp.PyArray_NewCopy(<ndarray>part, cnp.NPY_KEEPORDER)
        else:
            storage.sole = False
        copy_fields(t, recorded_slice(root, key, part))
        alias.version = storage.version
    finally:
        unlock(lock)
    return True


cdef inline object locked(StorageFields storage):
    """Take the lock, unless no other thread exists. It is False if another thread has the lock."""
    if is_the_only_thread():
        return None
    return storage.lock if storage.lock.acquire(False) else False


cdef inline int unlock(lock) except -1:
    if lock is not None:
        lock.release()
    return 0


cdef inline bint is_writable_root(x) noexcept:
    if not is_tape_array(x) or not cnp.PyArray_IS_C_CONTIGUOUS(<ndarray>(<TensorFields>x).array):
        return False
    return is_root(<TensorFields>x)


cdef inline bint is_root(TensorFields x) noexcept:
    return x.alias is None or type(x.alias) is Storage


cdef inline StorageFields storage_of(TensorFields x):
    return <StorageFields?>(reference_storage_of(x) if x.alias is None else x.alias)


cdef inline int become_sole_holder(TensorFields x, StorageFields storage) except -1:
    if not storage.sole or not cnp.PyArray_ISWRITEABLE(<ndarray>x.array):
        x.array = cnp.PyArray_NewCopy(<ndarray>x.array, cnp.NPY_CORDER)
        storage.sole = True
    return 0


cdef bint put_in_tensor(x, key, value) except -1:
    """`x[key] = value`, for a basic key and a value of the same dtype that needs no broadcast."""
    cdef npy_intp flat
    if not is_writable_root(x):
        return False
    if element_at((<TensorFields>x).array, key, &flat) != NULL:
        return write_element(<TensorFields>x, flat, value)
    if not is_basic(key):
        return False
    items = key_of_op(key)
    alias = (<TensorFields>value).alias if is_tensor(value) else None
    if type(alias) is View and alias.parent is x and alias.writable and key_in_root(alias) == items:
        return True  # This is the end of `x[key] += y`.
    return write_slice(<TensorFields>x, items, value)


cdef bint write_slice(TensorFields x, tuple key, value) except -1:
    """Write to a root for which `is_writable_root` holds."""
    cdef bint is_tracked = is_own(value, x.trace)
    if is_tracked and not (is_weak(value) or make_current(<TensorFields>value)):
        return False
    source, part = without_layer(value, x.trace), x.array[key]
    if not is_ndarray(part) or kind_of(part) < 0 or not is_writable_root(x):
        return False
    if type(source) is not float and type(source) is not int and kind_of(source) != kind_of(part):
        return False
    if is_ndarray(source) and not cnp.PyArray_SAMESHAPE(<ndarray>part, <ndarray>source):
        return False
    cdef StorageFields storage = storage_of(x)
    lock = locked(storage)
    if lock is False:
        return False
    try:
        before = note_of(x)
        after = note_of(value) if is_tracked else ArrayType(np.shape(source), part.dtype)
        become_sole_holder(x, storage)
        x.array[key] = source
        inputs = [(0, before), (1, after)] if is_tracked else [(0, before)]
        saved = [None, before, after, True, key]
        copy_fields(x, recorded(x.trace, setitem, saved, inputs, x.array))
        storage.version += 1
    finally:
        unlock(lock)
    return True


cdef bint update_tensor(Table table, x, other) except -1:
    """`x += other` and its kin, for an array of a tape and an operand that keeps its type."""
    if not is_tensor(x) or not make_current(<TensorFields>x) or not is_tape_array(x):
        return False
    cdef TensorFields t = <TensorFields>x
    cdef tuple key = key_in_root(t.alias)
    if not (is_writable_root(t) if key is None else is_writable_root(t.alias.root)):
        return False
    if key is not None and not t.alias.writable:
        return False
    if not fits(other, t, t.trace) or not keeps_type(t.array, without_layer(other, t.trace)):
        return False
    new = apply_binary(t.trace, table, t, other)
    if key is not None:
        if not write_slice(t.alias.root, key, new):
            views.assign(t, new)
    elif is_writable_root(new) and (t.alias is None or t.alias.c_order) and is_the_only_thread():
        storage = storage_of(t)
        copy_fields(t, <TensorFields>new)
        storage.version, storage.sole = storage.version + 1, False
    else:
        views.assign(t, new)
    return True


cdef inline bint keeps_type(ndarray x, other) noexcept:
    """Whether an op on `x` and the plain `other` has the shape and the dtype of `x`."""
    if type(other) is float or type(other) is int:
        return True
    if kind_of(other) != kind_of(x):
        return False
    return not is_ndarray(other) or cnp.PyArray_SAMESHAPE(x, <ndarray>other)


cdef bint write_element(TensorFields x, npy_intp flat, value) except -1:
    """Write a double to a root of doubles, for which `is_writable_root` holds."""
    cdef double number
    cdef int before, source, how = read_number(value, x.trace, &number)
    cdef Variables variables = <Variables?>x.trace.variables
    cdef Entry *entry
    if not how or not 0 <= flat < cnp.PyArray_SIZE(<ndarray>x.array):
        return False
    cdef StorageFields storage = storage_of(x)
    lock = locked(storage)
    if lock is False:
        return False
    try:
        before = variables.position_of(x)
        source = variables.position_of(<TensorFields>value) if how & IS_TRACKED else -1
        become_sole_holder(x, storage)
        entry = variables.add(WRITE, before, source)
        entry.of.place.index, entry.of.place.type = flat, variables.type_at(before)
        (<double *>cnp.PyArray_DATA(<ndarray>x.array))[flat] = number
        x.position, x.note = variables.length - 1, variables
        storage.version += 1
    finally:
        unlock(lock)
    return True


cdef object array_of_scalars(items):
    """`np.array(items)` for nested lists of doubles, as the tape's writes to a constant array."""
    cdef npy_intp shape[MOST_AXES]
    cdef int ndim = 0, before = -1, how
    cdef list level = [items], inner
    while level and (type(level[0]) is list or type(level[0]) is tuple) and ndim < MOST_AXES:
        shape[ndim], inner = len(level[0]), []
        for row in level:
            if not (type(row) is list or type(row) is tuple) or len(row) != shape[ndim]:
                return NotImplemented
            inner += row
        level, ndim = inner, ndim + 1
    cdef TraceFields tape = None
    for item in level:
        if is_tensor(item):
            tape = (<TensorFields>item).trace
            break
    if not ndim or mode_of(tape) != TAPE:
        return NotImplemented
    cdef ndarray out = cnp.PyArray_EMPTY(ndim, shape, NPY_DOUBLE, 0)
    cdef double *data = <double *>cnp.PyArray_DATA(out)
    cdef npy_intp k
    for k in range(len(level)):
        if not read_number(level[k], tape, &data[k]):
            return NotImplemented
    note_conversion(tape)
    cdef Variables variables = <Variables?>tape.variables
    cdef TensorFields t = wrapped(out, tape, variables)
    cdef int source, described = variables.keep(type_of(out))
    cdef Entry *entry
    for k in range(len(level)):
        if type(level[k]) is Tensor:
            source = variables.position_of(<TensorFields>level[k])
            entry = variables.add(WRITE, before, source)
            entry.of.place.index, entry.of.place.type = k, described
            before = variables.length - 1
    t.position = before
    return t


cdef int note_conversion(TraceFields trace) except -1:
    if not trace.has_converted:
        leftovers.note_conversion()
        trace.has_converted = leftovers.CURRENT.get() is not None
    return 0
