# Products, sums and concatenations of large plain arrays, which threads share.

cdef extern from "products.h":
    ctypedef struct Products:
        int ndim, parts, is_double
        npy_intp shape[MOST_AXES]
        npy_intp strides[3][MOST_AXES]
        char *data[3]
        long long m, n
        long long s[9]

    ctypedef struct RowSums:
        const Instruction *add
        char *x
        char *sums
        npy_intp rows, n, size
        int parts

    int multiply(Products *) noexcept nogil
    int sum_rows(RowSums *) noexcept nogil
    void use_blas(const void *) noexcept
    void after_fork() noexcept
    int pthread_atfork(void *, void *, void (*)() noexcept)

cdef enum:
    PRODUCT_GRAIN = 1 << 19  # A thread must get this many multiplications.
    LONGEST_ROW = 8192  # NumPy may sum a longer row in pieces of this size.
    WAKES_BLAS = 1 << 18  # From this many on, OpenBLAS would set its own threads spinning.

cdef object can_divide_products = None  # It is None until the first large product.

pthread_atfork(NULL, NULL, after_fork)


cdef bint has_blas() except -1:
    global can_divide_products
    cdef bytes words
    if can_divide_products is None:
        found = find_blas()
        if found is not None:
            words = bytes(found.words)
            use_blas(<const char *>words)
        can_divide_products = found is not None and found.can_be_divided
    return can_divide_products


cdef bint suits_blas(ndarray x) noexcept:
    cdef int last = cnp.PyArray_NDIM(x) - 1
    cdef npy_intp down = cnp.PyArray_STRIDE(x, last - 1), across = cnp.PyArray_STRIDE(x, last)
    cdef npy_intp size = cnp.PyArray_ITEMSIZE(x)
    if max(down, across) >= 2**31 or down % size or across % size:
        return False
    if across == size:
        return down >= size * cnp.PyArray_DIM(x, last)
    return down == size and across >= size * cnp.PyArray_DIM(x, last - 1)


def divided_product(x, y, /):
    """`x @ y` for two ndarrays, or None if NumPy's own would be as quick."""
    cdef int k, axis, errors, kind = kind_of(x)
    if not is_ndarray(x) or not is_ndarray(y) or kind < 0 or kind_of(y) != kind:
        return None
    cdef ndarray a = x, b = y, each
    cdef int left = cnp.PyArray_NDIM(a), right = cnp.PyArray_NDIM(b), ndim = max(left, right)
    if min(left, right) < 2:
        return None
    if cnp.PyArray_DATA(a) == cnp.PyArray_DATA(b):  # NumPy has `syrk` for that.
        return None
    cdef Products job
    cdef npy_intp length = cnp.PyArray_DIM(a, left - 1)
    cdef npy_intp shape[MOST_AXES]
    job.m, job.n = cnp.PyArray_DIM(a, left - 2), cnp.PyArray_DIM(b, right - 1)
    cdef double work = <double>job.m * job.n * length
    if length != cnp.PyArray_DIM(b, right - 2) or min(job.m, job.n, length) < 2:
        return None
    if max(job.m, job.n, length) >= 2**31 or not suits_blas(a) or not suits_blas(b):
        return None
    job.ndim, job.is_double = ndim - 2, kind == NPY_DOUBLE
    for axis in range(job.ndim):
        shape[axis] = 1
        for k in range(2):
            each = b if k else a
            at = axis - ndim + cnp.PyArray_NDIM(each)
            job.strides[k][axis] = 0
            if at >= 0 and cnp.PyArray_DIM(each, at) != 1:
                if shape[axis] != 1 and shape[axis] != cnp.PyArray_DIM(each, at):
                    return None
                shape[axis] = cnp.PyArray_DIM(each, at)
                job.strides[k][axis] = cnp.PyArray_STRIDE(each, at)
        job.shape[axis] = shape[axis]
        work *= shape[axis]
    if work < WAKES_BLAS or threads() < 2 or not has_blas():
        return None
    if not (has_stack_in_order(a) and has_stack_in_order(b)):  # NumPy's result keeps their order.
        return None
    job.parts = <int>min(max(work / PRODUCT_GRAIN, 1), threads())
    shape[ndim - 2], shape[ndim - 1] = job.m, job.n
    cdef ndarray out = cnp.PyArray_EMPTY(ndim, shape, kind, 0)
    for axis in range(job.ndim):
        job.strides[2][axis] = cnp.PyArray_STRIDE(out, axis)
    job.data[:] = [cnp.PyArray_BYTES(a), cnp.PyArray_BYTES(b), cnp.PyArray_BYTES(out)]
    job.s[:] = [
        0, cnp.PyArray_STRIDE(b, right - 1), cnp.PyArray_ITEMSIZE(out),
        cnp.PyArray_STRIDE(a, left - 2), 0, cnp.PyArray_STRIDE(out, ndim - 2),
        length, cnp.PyArray_STRIDE(a, left - 1), cnp.PyArray_STRIDE(b, right - 2),
    ]
    with nogil:
        errors = multiply(&job)
    if errors:
        PyUFunc_GiveFloatingpointErrors("matmul", errors)
    return out


cdef inline bint are_vectors(x, y) noexcept:
    """Whether these are two plain vectors of one length and one floating dtype."""
    if not (axes_of(x) == axes_of(y) == 1 and kind_of(x) == kind_of(y) >= 0):
        return False
    return cnp.PyArray_SAMESHAPE(<ndarray>x, <ndarray>y)


cdef bint has_stack_in_order(ndarray x) noexcept:
    cdef npy_intp least = 0
    cdef int k
    for k in range(cnp.PyArray_NDIM(x) - 3, -1, -1):
        if cnp.PyArray_DIM(x, k) > 1:
            if cnp.PyArray_STRIDE(x, k) < least:
                return False
            least = cnp.PyArray_STRIDE(x, k)
    return True


def row_sums(ndarray x, /):
    """`x.sum(-1)` to the last bit, or None for an array that is left to NumPy."""
    cdef int errors, kind = kind_of(x), last = cnp.PyArray_NDIM(x) - 1
    if kind < 0 or last < 1 or not cnp.PyArray_IS_C_CONTIGUOUS(x):
        return None
    if not 1 < cnp.PyArray_DIM(x, last) <= LONGEST_ROW:
        return None
    cdef ndarray sums = cnp.PyArray_ZEROS(last, cnp.PyArray_DIMS(x), kind, 0)
    cdef RowSums job
    job.add, job.size = &identity(kind).program.add, cnp.PyArray_ITEMSIZE(x)
    job.x, job.sums = cnp.PyArray_BYTES(x), cnp.PyArray_BYTES(sums)
    job.rows, job.n = cnp.PyArray_SIZE(sums), cnp.PyArray_DIM(x, last)
    job.parts = <int>min(max(cnp.PyArray_SIZE(x) // GRAIN, 1), threads())
    with nogil:
        errors = sum_rows(&job)
    if errors:
        PyUFunc_GiveFloatingpointErrors("reduce", errors)
    return sums


cdef object summed(x, axes, keepdims):
    """`x.sum()` to the last bit for a small array in C's order, or else None."""
    cdef int kind = kind_of(x)
    if kind < 0 or keepdims or not 0 < axes_of(x) == len(axes):
        return None
    if not cnp.PyArray_IS_C_CONTIGUOUS(<ndarray>x) or cnp.PyArray_SIZE(<ndarray>x) > LONGEST_ROW:
        return None
    cdef ndarray out = cnp.PyArray_ZEROS(0, NULL, kind, 0)
    cdef RowSums job
    job.add, job.size = &identity(kind).program.add, cnp.PyArray_ITEMSIZE(out)
    job.x, job.sums = cnp.PyArray_BYTES(<ndarray>x), cnp.PyArray_BYTES(out)
    job.rows, job.n, job.parts = 1, cnp.PyArray_SIZE(<ndarray>x), 1
    return None if sum_rows(&job) else out[()]


cdef object concatenated(int axis, list parts):
    """`np.concatenate` for plain arrays of one floating dtype in C's order, or else None."""
    cdef int k, kind = kind_of(parts[0]), ndim = axes_of(parts[0])
    cdef npy_intp shape[MOST_AXES]
    cdef Call call
    if kind < 0 or not 0 <= axis < ndim:
        return None
    for k in range(ndim):
        shape[k] = 0 if k == axis else cnp.PyArray_DIM(<ndarray>parts[0], k)
    for part in parts:
        if not is_ndarray(part) or kind_of(part) != kind or cnp.PyArray_NDIM(<ndarray>part) != ndim:
            return None
        for k in range(ndim):
            if k != axis and cnp.PyArray_DIM(<ndarray>part, k) != shape[k]:
                return None
        shape[axis] += cnp.PyArray_DIM(<ndarray>part, axis)
    cdef ndarray out = cnp.PyArray_EMPTY(ndim, shape, kind, 0)
    cdef char *start = cnp.PyArray_BYTES(out)
    for part in parts:
        start_call(&call, kind, ndim, cnp.PyArray_DIMS(<ndarray>part))
        if not add_inputs(&call, identity(kind), part, None, None, None):
            return None
        call.job.data[TARGET] = start
        for k in range(ndim):
            call.job.strides[TARGET][k] = cnp.PyArray_STRIDE(out, k)
        run(&call)
        start += cnp.PyArray_DIM(<ndarray>part, axis) * cnp.PyArray_STRIDE(out, axis)
    return out
