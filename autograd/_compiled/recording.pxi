# Ops on the Tensors of a tape, of forward mode and of a batch. Where a function here gives
# NotImplemented it has changed nothing, and the reference takes over.


cdef object apply_unary(Table table, x, tuple statics):
    """`op(x, *statics)`, for a Tensor `x`."""
    cdef TraceFields trace = trace_of(ready(<TensorFields?>x))
    cdef int mode = mode_of(trace)
    found = NotImplemented
    if mode != REFERENCE and takes(trace, table):
        if table.is_elementwise and table.count == 1 and not statics:
            found = elementwise(trace, mode, table, x, None)
        elif mode == TAPE and is_own(x, trace) and make_current(<TensorFields>x):
            found = record(trace, table, (x,) + statics)
    return table.op.dispatch(x, *statics) if found is NotImplemented else found


cdef object apply_binary(TraceFields trace, Table table, x, y):
    """An operator or a ufunc, of whose operands one belongs to `trace`."""
    if type(x) is Tensor is type(y) and is_further_in(y if is_own(x, trace) else x, trace):
        trace = (<TensorFields>(y if is_own(x, trace) else x)).trace
    cdef int mode = mode_of(trace)
    found = NotImplemented
    if mode == REFERENCE:
        pass
    elif table.is_comparison:
        if mode != BATCH:
            found = compared_values(trace, table, x, y)
    elif not takes(trace, table) or table.count != 2 or x is None or y is None:
        pass
    elif table.is_elementwise:
        found = elementwise(trace, mode, table, x, y)
    elif mode == TAPE and is_operand(x, trace) and is_operand(y, trace):
        found = record(trace, table, (x, y))
    return reference_binary(trace, table.op, x, y) if found is NotImplemented else found


cdef inline bint is_further_in(x, TraceFields trace) noexcept:
    """Whether `x` belongs to a trace that the core handles, and that runs inside `trace`."""
    if not is_tensor(x) or REFERENCE in (mode_of(trace), mode_of((<TensorFields>x).trace)):
        return False
    return (<TensorFields>x).trace.level > trace.level


cdef inline bint is_outer_constant(x, TraceFields trace) noexcept:
    """Whether `x` is a Tensor of an outer trace that the core handles, with no aliasing."""
    if not is_tensor(x) or (<TensorFields>x).alias is not None:
        return False
    if mode_of((<TensorFields>x).trace) == REFERENCE:
        return False
    return (<TensorFields>x).trace.level < trace.level


cdef inline TraceFields trace_of(TensorFields t):
    """The trace of `t`. A slice that has not been taken yet has none, so it is taken first."""
    if t.trace is UNTRACKED and type(t.alias) is View:
        make_current(t)
    return t.trace


cdef inline TraceFields trace_among(x, y):
    """The trace of the first Tensor among two operands."""
    return trace_of(<TensorFields>(x if is_tensor(x) else y))


cdef inline bint takes(TraceFields trace, Table table) noexcept:
    """An op with kinks needs `engine.kinks` wherever a second derivative may be taken."""
    if table.has_kink and trace.mode != BATCH:
        return table.is_usual and trace.outer is None and trace.inner is None
    return table.is_usual


cdef bint is_operand(x, TraceFields trace) except -1:
    """Whether `x` is a current Tensor of `trace`, or a constant that an op takes as it is."""
    if type(x) is Tensor:
        if is_outer_constant(x, trace):
            return True
        return is_tensor(x) and make_current(<TensorFields>x) and (<TensorFields>x).trace is trace
    if not is_ndarray(x):
        return is_number(x)
    cdef int kind = cnp.PyArray_TYPE(<ndarray>x)
    if kind != NPY_DOUBLE and kind != NPY_FLOAT and kind != NPY_BOOL and kind != cnp.NPY_LONG:
        return False
    return cnp.PyArray_ISNOTSWAPPED(<ndarray>x)


cdef inline object without_layer(x, TraceFields trace):
    return primal_of(<TensorFields>x) if is_own(x, trace) else x


cdef object compared_values(TraceFields trace, Table table, x, y):
    cdef double a, b
    if read_number(x, trace, &a) and read_number(y, trace, &b):
        if table is LESS or table is GREATER:
            return numpy_bool(a < b if table is LESS else a > b)
        if table is LESS_EQUAL or table is GREATER_EQUAL:
            return numpy_bool(a <= b if table is LESS_EQUAL else a >= b)
    if not (is_operand(x, trace) and is_operand(y, trace)):
        return NotImplemented
    x, y = without_layer(x, trace), without_layer(y, trace)
    if not (is_ndarray(x) or is_number(x)) or not (is_ndarray(y) or is_number(y)):
        return NotImplemented
    return table.forward(x, y)


cdef object elementwise(TraceFields trace, int mode, Table table, x, y):
    """An elementwise op. `y` is None if it has only one operand."""
    cdef double a = 0, b = 0
    cdef int first = read_number(x, trace, &a)
    cdef int second = IS_NUMBER | IS_WEAK if y is None else read_number(y, trace, &b)
    if first and second and mode != BATCH:
        found = on_scalars(trace, table, x, y, first, second, a, b, False)
        if found is not NotImplemented:
            return found
    if not (fits(x, y, trace) and (y is None or fits(y, x, trace))):
        return NotImplemented
    if mode == TAPE:
        found = record(trace, table, (x,) if y is None else (x, y))
    else:
        found = pushed(trace, table, x, y) if mode == FORWARD else batched(trace, table, x, y)
    if table.is_arithmetic and is_weak(x) and (y is None or is_weak(y)) and type(found) is Tensor:
        (<TensorFields>found).alias = PYTHON_NUMBER
    return found


cdef inline bint is_weak(x) noexcept:
    if type(x) is Tensor:
        return (<TensorFields>x).alias is PYTHON_NUMBER
    return type(x) is float or type(x) is int


cdef bint fits(x, other, TraceFields trace) except -1:
    """`is_operand`, which also takes a weak Tensor if it promotes as a float64 does."""
    if not is_own(x, trace) or not is_weak(x):
        return is_operand(x, trace)
    if x.dtype is not DOUBLE:
        return False
    return other is None or is_weak(other) or getattr(other, "dtype", None) is DOUBLE


cdef object on_scalars(
    TraceFields trace, Table table, x, y, int first, int second, double a, double b, bint is_math
):
    """An op on doubles. A function of `math` gives a Python number, and must not fail here."""
    cdef Formula formula = formula_of(table, SCALARS, y)
    cdef tuple rules = formula.vjp if trace.mode == TAPE else formula.jvp
    cdef bint moves_x = first & IS_TRACKED, moves_y = second & IS_TRACKED
    cdef int live
    if formula.forward is None or not (moves_x or moves_y):
        return NotImplemented
    if (moves_x and rules[0] is None) or (moves_y and rules[1] is None):
        return NotImplemented
    if trace.mode == FORWARD and not (
        (not moves_x or is_double((<TensorFields>x).note))
        and (not moves_y or is_double((<TensorFields>y).note))
    ):
        return NotImplemented
    cdef double out = evaluated(formula.forward, 0, 0, a, b, &live), tangent
    cdef bint gives_exact_zero = a == 0 or table is SUBTRACT or (b == 0 and y is not None)
    if not isnormal(out) and not (out == 0 and gives_exact_zero):
        if is_math and not isfinite(out):
            return NotImplemented
        if not is_math:  # NumPy may have a warning to give.
            out = table.forward(boxed(a)) if y is None else table.forward(boxed(a), boxed(b))
    cdef bint weak = is_math or (table.is_arithmetic and first & second & IS_WEAK)
    if trace.mode == FORWARD:
        tangent = -0.0
        if moves_x:
            tangent += evaluated(rules[0], double_in((<TensorFields>x).note), out, a, b, &live)
        if moves_y:
            tangent += evaluated(rules[1], double_in((<TensorFields>y).note), out, a, b, &live)
        return new_scalar(trace, boxed(tangent), out, weak)
    cdef Variables variables = <Variables?>trace.variables
    cdef TensorFields t = new_scalar(trace, variables, out, weak)
    cdef int left = variables.position_of(<TensorFields>x) if moves_x else -1
    cdef int right = variables.position_of(<TensorFields>y) if moves_y else -1
    cdef Entry *entry = variables.add(SCALAR, left, right)
    entry.formula = formula.number
    entry.of.operands.x, entry.of.operands.y, entry.of.operands.out = a, b, out
    t.position = variables.length - 1
    return t


# Reverse mode.

cdef object record(TraceFields tape, Table table, tuple args):
    """`Tape.process_smooth`. Each Tensor among `args` is current."""
    if not table.is_usual or mode_of(tape) != TAPE:
        return NotImplemented
    for x in args:
        if type(x) is not Tensor and isinstance(x, TensorFields):
            return NotImplemented
    cdef ndarray spare = spare_among(tape, table, args) if table.is_elementwise else None
    cdef list primals = [without_layer(x, tape) for x in args]
    cdef bint has_outer = False  # Whether a primal is a Tensor of an outer trace.
    for x in primals:
        has_outer = has_outer or type(x) is Tensor
    if has_outer:
        out = table.call(*primals)
    elif table.is_elementwise:
        out = computed(table, primals[0], primals[1] if table.count == 2 else None, spare)
    else:
        out = None
        if table.op is concatenate:
            out = concatenated(primals[0], primals[1:])
        elif table.op is total:
            out = summed(primals[0], primals[1], primals[2])
        elif table is MATMUL and are_vectors(primals[0], primals[1]):
            out = cnp.PyArray_MatrixProduct(primals[0], primals[1])
        out = table.forward(*primals) if out is None else out
    if kind_of(out) < 0 and not (has_outer and is_tensor(out) and is_real_on_the_host(out)):
        return tape.record_op(table.op, args, primals, out)

    cdef list inputs = []
    cdef int k, reads = 0, last = table.count - 1
    for k in range(len(args)):
        if primals[k] is not args[k] and table.rules[min(k, last)] is not None:
            inputs.append((k, note_of(<TensorFields>args[k])))
            reads |= <int>table.reads[min(k, last)]
    if not inputs:
        return tape.record_op(table.op, args, primals, out)
    cdef list saved = [out if reads & 1 else None]
    for k in range(len(args)):
        x = primals[k]
        if x is not args[k]:
            saved.append(x if reads & 2 << min(k, last) else note_of(<TensorFields>args[k]))
        elif is_ndarray(x) or type(x) is Tensor or isinstance(x, np.generic):
            saved.append(protected(tape, x) if reads & 2 << min(k, last) else type_of(x))
        else:
            saved.append(x)
    return recorded(tape, table.op, saved, inputs, out)


cdef ndarray spare_among(TraceFields tape, Table table, tuple args):
    """The primal of an operand that is a temporary, and that nothing else holds."""
    cdef int k, reads = 0
    for k in range(len(args)):
        reads |= <int>table.reads[k] if is_own(args[k], tape) else 0
    for k in range(len(args)):
        if is_own(args[k], tape) and (<TensorFields>args[k]).is_temporary and not reads & 2 << k:
            t = <TensorFields>args[k]
            if t.alias is None and base_is_own(<PyObject *>t.array):
                return t.array
    return None


cdef inline object protected(TraceFields tape, x):
    if is_ndarray(x) and cnp.PyArray_NBYTES(<ndarray>x) <= COPY_LIMIT:
        return cnp.PyArray_NewCopy(<ndarray>x, cnp.NPY_KEEPORDER)
    if is_tensor(x):  # A later write to it must not reach the tape.
        return twin(<TensorFields>x)
    return x if is_number(x) else tape.protect(x)


cdef inline object type_of(x):
    cdef TypeFields described = <TypeFields>constructed(ArrayType)
    described.shape, described.dtype = x.shape, x.dtype
    return untracked(described)


cdef bint is_real_on_the_host(TensorFields t) except -1:
    while is_tensor(t.array):
        t = <TensorFields>t.array
    return t.is_double or kind_of(t.array) >= 0


cdef inline TypeFields new_variable(TypeFields model, out):
    """The variable of `out`, without its node. It shares the shape of `model` if it can."""
    cdef TypeFields variable = untracked(constructed(FuncVariable))
    if is_ndarray(out) and has_type(out, model):
        variable.shape, variable.dtype = model.shape, model.dtype
    elif is_traced_double(out):
        variable.shape, variable.dtype = (), DOUBLE
    else:
        variable.shape, variable.dtype = out.shape, out.dtype
    return variable


cdef TensorFields recorded(TraceFields tape, op, list saved, list inputs, out):
    """Put the node of a built-in op on the tape, and give its result as a Tensor."""
    cdef Variables variables = <Variables?>tape.variables
    node, variable = untracked(allocated(FuncBackwardNode)), new_variable(inputs[0][1], out)
    node.op, node.saved, node.inputs = op, untracked(saved), untracked(inputs)
    (<object>variable).node = node
    for part in inputs:
        untracked(part)
    if is_ndarray(out) and cnp.PyArray_NBYTES(<ndarray>out) >= SMALLEST:
        variables.has_large_arrays = True
    cdef TensorFields t = wrapped(out, tape, variable)
    t.position = variables.add_object(VARIABLE, variable)
    return t


# Forward mode.

cdef inline TraceFields batch_of(tangent):
    """The trace of a tangent that is a batch of plain arrays, as in `jacfwd`, or else None."""
    if not is_tensor(tangent) or (<TensorFields>tangent).alias is not None:
        return None
    cdef TraceFields trace = (<TensorFields>tangent).trace
    return trace if mode_of(trace) == BATCH and is_ndarray((<TensorFields>tangent).array) else None


cdef object pushed(TraceFields trace, Table table, x, y):
    """An elementwise op on plain primals, whose tangents are plain or are all of one batch."""
    a, b = without_layer(x, trace), without_layer(y, trace)
    cdef int k, kind = kind_of(a if a is not x else b), rank = 0
    cdef TraceFields batch = None
    cdef list tangents = [None, None]
    if kind < 0:
        return NotImplemented
    cdef Formula formula = formula_of(table, kind, b)
    for primal in (a, b):
        if primal is not None and not (is_number(primal) or is_ndarray(primal)):
            return NotImplemented
        rank = max(rank, axes_of(primal))
    for k, operand in enumerate((x, y)):
        if not is_own(operand, trace):
            continue
        tangent = (<TensorFields>operand).note
        if k and tangents[0] is not None and batch_of(tangent) is not batch:
            return NotImplemented
        batch = batch_of(tangent)
        tangents[k] = tangent if batch is None else (<TensorFields>tangent).array
        if formula.jvp[k] is None or kind_of(tangents[k]) != kind:
            return NotImplemented
        if batch is not None and cnp.PyArray_NDIM(<ndarray>tangents[k]) != rank + 1:
            return NotImplemented
    if rank >= MOST_AXES or not (is_of_kind(a, kind) and is_of_kind(b, kind)):
        return NotImplemented
    if trace.largest > trace.limit or (rank and np.broadcast(a, b).size > trace.limit):
        return NotImplemented
    out = computed(table, a, b)
    if rank:
        trace.largest = max(trace.largest, out.size)
    cdef Call call
    cdef npy_intp shape[MOST_AXES]
    cdef int extra = batch is not None
    shape[0] = batch.size if extra else 0
    for k in range(rank):
        shape[k + extra] = cnp.PyArray_DIM(<ndarray?>out, k)
    found = None
    for k in range(2):
        if tangents[k] is None:
            continue
        start_call(&call, kind, rank + extra, shape)
        if not add_inputs(&call, formula.jvp[k], tangents[k], out, a, b):
            return trace.process_smooth(table.op, (x,) if y is None else (x, y), out)
        if found is None:
            found = new_output(&call, TARGET, kind)
        else:
            call.job.mode = ADDS
            add_array(&call, TARGET, found)
        run(&call)
    if batch is not None:
        return wrapped(out, trace, wrapped(found, batch, None))
    return wrapped(out, trace, found if rank else found[()])


cdef inline bint is_of_kind(x, int kind) noexcept:
    return x is None or type(x) is float or type(x) is int or kind_of(x) == kind


# vmap.

cdef object batched(TraceFields trace, Table table, x, y):
    """An elementwise op on primals whose batch axes line up as they are."""
    a, b = without_layer(x, trace), without_layer(y, trace)
    cdef int m = rank_of(a), n = 0 if b is None else rank_of(b)
    if m < 0 or n < 0:
        return NotImplemented
    # The batch axis comes first, so a constant must broadcast against an example's axes alone.
    cdef bint are_both_batched = a is not x and b is not y
    if not (m == n if are_both_batched else m > n if a is not x else n > m):
        return NotImplemented
    if type(a) is Tensor or type(b) is Tensor:
        return wrapped(table.call(a) if b is None else table.call(a, b), trace, None)
    return wrapped(computed(table, a, b), trace, None)


cdef bint is_traced_double(x) noexcept:
    """Whether `x` is a Tensor that stands for one double, and that `current` would leave alone."""
    if not is_tensor(x) or (<TensorFields>x).alias is not None or rank_of(x) != 0:
        return False
    while is_tensor(x) and not (<TensorFields>x).is_double:
        x = (<TensorFields>x).array
    return is_tensor(x) or kind_of(x) == NPY_DOUBLE


cdef int rank_of(x) noexcept:
    """The number of axes of a number, a plain array or a Tensor of those, and otherwise -1."""
    cdef int hidden = 0
    while is_tensor(x) and not (<TensorFields>x).is_double:
        if mode_of((<TensorFields>x).trace) == REFERENCE:
            return -1
        hidden += (<TensorFields>x).trace.mode == BATCH
        x = (<TensorFields>x).array
    if is_ndarray(x):
        return cnp.PyArray_NDIM(<ndarray>x) - hidden
    return 0 if is_tensor(x) or is_number(x) else -1
