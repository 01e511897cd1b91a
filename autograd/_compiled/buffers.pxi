# Plain arrays of doubles that hold values of a tape. `engine/mutation/buffers.py` is the reference;
# see Note [Shadows]. The core reads and writes the shadow's Tensor of all values directly.


cdef ShadowFields UNKNOWN = ShadowFields()


cdef inline PyObject *owner_of(x) noexcept:
    """The array that owns the memory of `x`, or NULL if the chain of bases has other objects."""
    cdef PyObject *owner = <PyObject *>x
    while base_of(owner) != NULL:
        owner = base_of(owner)
        if not is_ndarray(<object>owner):
            return NULL
    return owner


cdef ShadowFields shadow_of(x):
    """The shadow of an ndarray, None if it has none, or `UNKNOWN` if only Python can tell."""
    if not SHADOWS:
        return None
    cdef PyObject *owner = owner_of(x)
    return UNKNOWN if owner == NULL else <ShadowFields>SHADOWS.get(<size_t>owner)


cdef inline bint may_be_on_loan(x) except -1:
    cdef PyObject *owner = owner_of(x)
    return owner == NULL or <size_t>owner in LOANS


cdef inline object held(ShadowFields shadow):
    """Take the shadow's lock, unless no other thread exists. `unlock` takes the result."""
    if is_the_only_thread():
        return None
    shadow.lock.acquire()
    return shadow.lock


cdef inline uint64_t bits_at(const char *address) noexcept:
    return (<const uint64_t *>address)[0]


cdef inline bint is_of_doubles(ShadowFields shadow) noexcept:
    return shadow is not None and shadow.is_of_doubles


cdef TensorFields values_of(ShadowFields shadow):
    """The Tensor of all of a shadow's values, if it is a tape's and has the memory's layout."""
    values = shadow.saved() if shadow.unsaved else shadow.values
    if not is_tensor(values) or mode_of((<TensorFields>values).trace) != TAPE:
        return None
    array = (<TensorFields>values).array
    if not is_ndarray(array) or kind_of(array) != NPY_DOUBLE:
        return None
    if not cnp.PyArray_IS_C_CONTIGUOUS(<ndarray>array):
        return None
    return <TensorFields>values if is_root(<TensorFields>values) else None


cdef inline bint is_of_a_tape(ShadowFields shadow) except -1:
    """Whether a tape wrote last. Otherwise single elements are best left out of its Tensor."""
    cdef TraceFields trace = shadow.writer
    return mode_of(trace) == TAPE and not trace.is_nested


cdef object get_from_plain(ndarray x, key):
    """`x[key]` for a key that has no Tensor, or NotImplemented."""
    cdef npy_intp flat
    cdef double *address = element_at(x, key, &flat)
    if address == NULL:
        if not is_basic(key):
            return NotImplemented
        part = (<object>x)[key]
        is_exact = cnp.PyArray_ISINTEGER(x) or cnp.PyArray_ISBOOL(x)
        return part if is_ndarray(part) or not SHADOWS or is_exact else NotImplemented
    if not isnan(address[0]) or not SHADOWS:
        return boxed(address[0])
    shadow = shadow_of(x)
    if not is_of_doubles(shadow) or bits_at(<char *>address) != shadow.pattern:
        return NotImplemented
    flat = (<size_t>address - shadow.start) // sizeof(double)
    shadow.uses += 1
    scalars = shadow.scalars
    if scalars:
        found = scalars.get(flat)
        if found is not None:
            return found
    cdef TensorFields values
    lock = held(shadow)
    try:
        values = values_of(shadow) if is_of_a_tape(shadow) else None
        if values is None or not 0 <= flat < cnp.PyArray_SIZE(<ndarray>values.array):
            return shadow.element(flat)
        address = <double *>cnp.PyArray_DATA(<ndarray>values.array) + flat
        return element_on_tape(values, flat, address[0])
    finally:
        unlock(lock)


cdef bint put_in_plain(ndarray x, key, value) except -1:
    """`x[key] = value`, if it is one of the common cases."""
    cdef npy_intp flat
    if not cnp.PyArray_ISWRITEABLE(x):
        return False
    if LOANS and may_be_on_loan(x):
        before_write(x)
    cdef double *address = element_at(x, key, &flat)
    if type(value) is not Tensor:
        if address != NULL and (type(value) is float or is_double(value)):
            address[0] = double_in(value)
            return True
        if not is_basic(key) or not (is_number(value) or is_ndarray(value)):
            return False
        if is_ndarray(value):
            if kind_of(value) < 0 and not cnp.PyArray_ISINTEGER(<ndarray>value):
                return False
            value = lifted(value)
        if type(value) is not Tensor:
            (<object>x)[key] = value
            return True
    if not is_tensor(value) or kind_of(x) != NPY_DOUBLE or not is_basic(key):
        return False
    cdef double number
    if address != NULL and not read_number(value, (<TensorFields>value).trace, &number):
        return False
    if mode_of(trace_of(<TensorFields>value)) != TAPE or not cnp.PyArray_SIZE(x):
        return False
    shadow = shadow_of(x)
    if shadow is None:
        shadow = buffers.new_shadow(x)
    if not is_of_doubles(shadow):
        return False
    lock = held(shadow)
    try:
        if address == NULL:
            return write_part(shadow, (<object>x)[key], <TensorFields>value)
        return write_one(shadow, address, <TensorFields>value)
    finally:
        unlock(lock)


cdef bint write_one(ShadowFields shadow, double *address, TensorFields value) except -1:
    cdef TensorFields values = writable_values(shadow, value.trace)
    cdef npy_intp flat = (<size_t>address - shadow.start) // sizeof(double)
    if values is None or not write_element(values, flat, value):
        return False
    (<uint64_t *>address)[0] = shadow.pattern
    shadow.uses += 1
    scalars = shadow.scalars
    if scalars:
        scalars.pop(flat, None)
    return True


cdef TensorFields writable_values(ShadowFields shadow, TraceFields tape):
    """The Tensor of all values of `shadow`, if `tape` can write to it, or else None."""
    cdef TensorFields values
    if shadow.values is None and not shadow.unsaved:
        shadow.settle_with(tape)
        shadow.values = values = constant_on(tape, np.zeros(shadow.shape))
        storage_of(values).sole = True
    values = values_of(shadow) if shadow.writer is tape else None
    return values if values is not None and values.trace is tape else None


cdef TensorFields constant_on(TraceFields tape, ndarray x):
    """A Tensor of `tape` that has no inputs: an entry that writes nothing to a constant array."""
    cdef Variables variables = <Variables?>tape.variables
    cdef TensorFields t = wrapped(x, tape, variables)
    cdef int described = variables.keep(type_of(x))
    cdef Entry *entry = variables.add(WRITE, -1, -1)
    entry.of.place.index, entry.of.place.type = 0, described
    t.position = variables.length - 1
    return t


cdef tuple key_in(ndarray whole, ndarray part, npy_intp first):
    """The basic key that selects from `whole` the memory of `part`, from element `first` on."""
    cdef int axis, k = 0, ndim = cnp.PyArray_NDIM(part)
    cdef npy_intp unit, start, length, step, n
    cdef list key = []
    if not 0 <= first < cnp.PyArray_SIZE(whole):
        return None
    for axis in range(cnp.PyArray_NDIM(whole)):
        while k < ndim and cnp.PyArray_DIM(part, k) == 1:
            key.append(None)
            k += 1
        unit, length = cnp.PyArray_STRIDE(whole, axis), cnp.PyArray_DIM(whole, axis)
        if length == 1:
            key.append(0)
            continue
        start = first * <npy_intp>sizeof(double) // unit % length
        if k == ndim or cnp.PyArray_STRIDE(part, k) < unit or cnp.PyArray_STRIDE(part, k) % unit:
            key.append(start)
            continue
        step, n = cnp.PyArray_STRIDE(part, k) // unit, cnp.PyArray_DIM(part, k)
        if start + (n - 1) * step >= length:
            return None
        key.append(shared_slice(start, start + (n - 1) * step + 1, step))
        k += 1
    while k < ndim and cnp.PyArray_DIM(part, k) == 1:
        key.append(None)
        k += 1
    return untracked(tuple(key)) if k == ndim else None


cdef inline npy_intp first_of(ndarray part, ShadowFields shadow) noexcept:
    return (<size_t>cnp.PyArray_DATA(part) - shadow.start) // sizeof(double)


cdef class Rows:
    """Goes through the rows of an array, along its last axis."""

    cdef ndarray x
    cdef npy_intp index[MOST_AXES]
    cdef char *row
    cdef npy_intp n, step

    def __cinit__(self, ndarray x):
        self.x, self.row = x, <char *>cnp.PyArray_DATA(x)
        self.n = cnp.PyArray_DIM(x, cnp.PyArray_NDIM(x) - 1)
        self.step = cnp.PyArray_STRIDE(x, cnp.PyArray_NDIM(x) - 1)

    cdef inline bint advance(self) noexcept:
        cdef int k
        for k in range(cnp.PyArray_NDIM(self.x) - 2, -1, -1):
            self.index[k] += 1
            self.row += cnp.PyArray_STRIDE(self.x, k)
            if self.index[k] < cnp.PyArray_DIM(self.x, k):
                return True
            self.row -= self.index[k] * cnp.PyArray_STRIDE(self.x, k)
            self.index[k] = 0
        return False


cdef object lifted(x):
    """`buffers.read` for the operand of an op, which needs no note of the array's strides."""
    shadow = shadow_of(x)
    if shadow is None or not cnp.PyArray_SIZE(<ndarray>x):
        return x
    found = NotImplemented
    if is_of_doubles(shadow) and kind_of(x) == NPY_DOUBLE and cnp.PyArray_NDIM(<ndarray>x):
        lock = held(shadow)
        try:
            found = read_part(<ndarray>x, shadow) if is_of_a_tape(shadow) else NotImplemented
        finally:
            unlock(lock)
    return buffers.read_by_ops(x) if found is NotImplemented else found


def read(x):
    """`buffers.read`."""
    if is_ndarray(x) and cnp.PyArray_IS_C_CONTIGUOUS(<ndarray>x):
        return lifted(x)
    return buffers.read_by_ops(x)


cdef object read_part(ndarray x, ShadowFields shadow):
    cdef TensorFields values = values_of(shadow)
    if values is None:
        return NotImplemented
    cdef ndarray whole = values.array
    cdef npy_intp i, count = 0, size = cnp.PyArray_SIZE(x)
    cdef tuple key = key_in(whole, x, first_of(x, shadow))
    if key is None or size == cnp.PyArray_SIZE(whole) >= WORTH_THE_GIL:  # That needs no copy.
        return NotImplemented
    cdef ndarray out = cnp.PyArray_EMPTY(cnp.PyArray_NDIM(x), cnp.PyArray_DIMS(x), NPY_DOUBLE, 0)
    cdef ndarray mask = cnp.PyArray_EMPTY(cnp.PyArray_NDIM(x), cnp.PyArray_DIMS(x), NPY_BOOL, 0)
    cdef uint64_t bits, pattern = shadow.pattern
    cdef uint64_t *to = <uint64_t *>cnp.PyArray_DATA(out)
    cdef char *tracked = <char *>cnp.PyArray_DATA(mask)
    cdef char *start = <char *>shadow.start
    cdef char *source
    cdef Rows rows = Rows(x)
    while True:
        source = <char *>cnp.PyArray_DATA(whole) + (rows.row - start)
        for i in range(rows.n):
            bits = bits_at(rows.row + i * rows.step)
            tracked[i] = bits == pattern
            to[i] = bits_at(source + i * rows.step) if bits == pattern else bits
            count += bits == pattern
        to, tracked = to + rows.n, tracked + rows.n
        if not rows.advance():
            break
    if not count:
        return x
    shadow.uses += 1
    cdef TensorFields t = recorded_slice(values, key, out)
    if count == size:
        return t
    return recorded(values.trace, where, [None, mask, t.note, t.note], [(1, t.note)], out)


cdef bint write_part(ShadowFields shadow, part, TensorFields value) except -1:
    """`part[...] = value`, for a view of a plain array, and a value of its shape or a scalar."""
    if not axes_of(part) or kind_of(part) < 0 or not cnp.PyArray_SIZE(<ndarray>part):
        return False
    cdef TensorFields values = writable_values(shadow, value.trace)
    if values is None:
        return False
    cdef tuple key = key_in(values.array, part, first_of(part, shadow))
    if key is None or not write_slice(values, key, value):
        return False
    shadow.uses += 1
    if shadow.scalars:
        shadow.scalars = {}
    cdef uint64_t pattern = shadow.pattern
    cdef Rows rows = Rows(part)
    cdef npy_intp i
    while True:
        for i in range(rows.n):
            (<uint64_t *>(rows.row + i * rows.step))[0] = pattern
        if not rows.advance():
            return True
