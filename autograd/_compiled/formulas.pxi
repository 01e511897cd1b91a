# What the core knows of each op, and the calls of its programs on arrays.

cdef extern from "programs.h":
    enum: INPUTS, MOST_REGISTERS, MOST_AXES, ARRAYS, TARGET, MASK, SETS, ADDS, REDUCES
    enum: CALL, WHERE, CAST, C_ADD "ADD", C_SUBTRACT "SUBTRACT", C_MULTIPLY "MULTIPLY"
    enum: C_DIVIDE "DIVIDE", C_NEGATE "NEGATE", C_POWER "POWER"

    ctypedef union Number:
        double d
        float f
        unsigned char b

    ctypedef struct Instruction:
        cnp.PyUFuncGenericFunction loop
        void *data
        int code, count
        int operands[3]

    ctypedef struct Program:
        int first, registers, result, live, reads, cost
        char sizes[MOST_REGISTERS]
        Number constants[MOST_REGISTERS]
        Instruction instructions[MOST_REGISTERS]
        Instruction add

    ctypedef struct Job:
        const Program *program
        int mode, ndim, parts, reports
        npy_intp shape[MOST_AXES]
        npy_intp strides[ARRAYS][MOST_AXES]
        char *data[ARRAYS]
        npy_intp part_bytes

    double on_numbers(const Program *, double, double, double, double, int *) noexcept
    int on_arrays(Job *) noexcept nogil
    int PyUFunc_GiveFloatingpointErrors(const char *, int) except -1

cdef enum:  # The inputs of a program.
    GRADIENT, RESULT, FIRST, SECOND, LIVE

cdef enum:
    WORTH_THE_GIL = 1 << 13  # From this many elements on, other Python threads may run meanwhile.
    GRAIN = 1 << 15  # A thread must get this many additions' worth of work.
    EXPONENTS = 33  # The halves from -8 to 8 are built into the programs of a power.
    BOTH = 2  # In place of an operand's position: the two operands, which are one value.
    SCALARS = 0  # In place of a type number: NumPy's scalars of float64.

cdef dict INLINED = {
    np.add: C_ADD, np.subtract: C_SUBTRACT, np.multiply: C_MULTIPLY, np.divide: C_DIVIDE,
    np.negative: C_NEGATE, np.power: C_POWER,
}
cdef frozenset QUICK = frozenset(
    "add subtract multiply negative positive absolute square isnan less greater less_equal "
    "greater_equal equal not_equal logical_not bitwise_and bitwise_or maximum minimum".split()
)


cdef int find_loop(Instruction *step, cnp.ufunc function, list dtypes) except -1:
    """Have `step` call the inner loop of `function` for operands and a result of these dtypes."""
    *given, result = [each.char for each in dtypes]
    cdef int k = (<object>function).types.index("".join(given) + "->" + result)
    step.loop = function.functions[k]
    step.data = function.data[k] if function.data != NULL else NULL
    return 0


@cython.final
cdef class Compiled:
    """The program for a `Listing`, which it keeps so that the ufuncs stay loaded."""

    cdef Program program
    cdef object listing


cdef Compiled compiled(listing):
    if listing is None:
        return None
    cdef Compiled new = Compiled()
    cdef Program *program = &new.program
    cdef Instruction *step
    new.listing, steps = listing, listing.steps
    program.registers = program.first = len(steps)
    program.result, program.live, program.cost = listing.result, listing.live, 1
    for k, each in enumerate(steps):
        program.sizes[k] = each.dtype.itemsize
        if each.constant is not None:
            if each.dtype.char == "d":
                program.constants[k].d = each.constant
            elif each.dtype.char == "f":
                program.constants[k].f = each.constant
            else:
                program.constants[k].b = bool(each.constant)
        if each.function is None:
            continue
        program.first = min(program.first, k)
        step = &program.instructions[k]
        step.count = len(each.operands)
        for j, operand in enumerate(each.operands):
            step.operands[j] = operand
        if type(each.function) is str:
            step.code = WHERE if each.function == "where" else CAST
            program.cost += 1
            continue
        dtypes = [steps[operand].dtype for operand in each.operands] + [each.dtype]
        find_loop(step, each.function, dtypes)
        if step.loop == NULL:
            return None
        step.code = INLINED.get(each.function, CALL) if set(dtypes) == {DOUBLE} else CALL
        program.cost += 1 if each.function.__name__ in QUICK else 4
    used = {listing.result, listing.live}.union(*[each.operands for each in steps])
    program.reads = sum([1 << k for k in range(INPUTS) if k in used])
    find_loop(&program.add, np.add, [steps[0].dtype] * 3)
    return new


@cython.final
cdef class Formula:
    """The programs of one op for one dtype. Each is None if the op's Python must run instead."""

    cdef Table table
    cdef Compiled forward
    cdef tuple vjp, masked_vjp, jvp  # Each has a program for either operand.
    cdef object exponent
    cdef bytes name
    cdef int number  # Its position in `FORMULAS`.


cdef list FORMULAS = []


@cython.final
cdef class Table:
    """The fields of an op, in a form that is quick to read."""

    cdef object op, forward, call
    cdef list rules  # The `vjp` of each parameter, or None.
    cdef list reads  # For each, a bit mask of the residuals that it reads.
    cdef list formulas
    cdef int count  # The number of its parameters.
    cdef bint is_usual  # Whether the core can record it.
    cdef bint is_elementwise, is_arithmetic, is_joint, is_comparison, has_kink


cdef dict TABLES = {}


cdef Table table_of(op):
    cdef PyObject *known = PyDict_GetItem(TABLES, op)
    if known != NULL:
        return <Table>known
    from autograd.core.op import Kind

    cdef Table table = Table()
    table.op, table.forward, table.call, table.count = op, op.forward, op.call, len(op.params)
    table.rules = [rule and rule.vjp for rule in op.rules]
    table.reads = [
        sum([2 << k if k >= 0 else 1 for k in rule.reads]) if rule else 0 for rule in op.rules
    ]
    table.is_usual = not (
        op.constant or op.opaque or op.for_tape or op.factoring or op is outer_tilt
        or table.count > 20  # Its masks of `reads` would overflow.
        or Kind.TRANSFER in op.kind or any([op.lacks_rule(k) for k in range(table.count)])
    )
    table.is_joint = op.joint_start is not None
    table.is_elementwise = (
        op.elementwise and table.count <= 2 and table.is_usual and not table.is_joint
    )
    table.is_arithmetic, table.has_kink = op.arithmetic, op.kink is not None
    table.is_comparison = Kind.COMPARISON in op.kind and op is not equal
    table.formulas = [None] * (3 * (EXPONENTS + 1))
    return TABLES.setdefault(op, table)


cdef inline Formula formula_of(Table table, int kind, second):
    """The programs of an elementwise op for a type number, or for `SCALARS`."""
    cdef int slot = 0
    cdef double twice
    if table is POWER and read_number(second, None, &twice) == IS_NUMBER | IS_WEAK:
        twice *= 2
        if fabs(twice) <= EXPONENTS // 2 and twice == <int>twice:
            slot = 1 + EXPONENTS // 2 + <int>twice
    cdef int place = 3 * slot + (0 if kind == SCALARS else 1 if kind == NPY_DOUBLE else 2)
    found = table.formulas[place]
    if found is None:
        found = table.formulas[place] = new_formula(table, kind, second if slot else None)
    return <Formula>found


cdef inline Compiled identity(int kind):
    """The program whose result is its gradient."""
    return formula_of(ADD, kind, None).vjp[0]


cdef Formula new_formula(Table table, int kind, exponent):
    tracer = Tracer(table.op, SINGLE if kind == NPY_FLOAT else DOUBLE, kind == SCALARS, exponent)
    cdef Formula formula = Formula()
    formula.table, formula.exponent = table, exponent
    formula.forward = compiled(tracer.forward())
    if formula.forward is not None:
        listing = formula.forward.listing
        formula.name = listing.steps[listing.result].function.__name__.encode()
    # An op that is not one ufunc may round in one way as a program, and in another in Python. Its
    # rules would then mix the two.
    positions = range(0 if formula.forward is None else table.count if exponent is None else 1)
    both = tracer.vjp_of_both() if len(positions) == 2 else None
    missing = [None] * (BOTH - len(positions))
    formula.vjp = (*[compiled(tracer.vjp(k, False)) for k in positions], *missing, compiled(both))
    formula.masked_vjp = (*[compiled(tracer.vjp(k, True)) for k in positions], *missing, None)
    formula.jvp = (*[compiled(tracer.jvp(k)) for k in positions], *missing)
    formula.number = len(FORMULAS)
    FORMULAS.append(formula)
    return formula


cdef inline double evaluated(code, double g, double out, double x, double y, int *live) noexcept:
    """The result of a `Compiled` on doubles."""
    return on_numbers(&(<Compiled>code).program, g, out, x, y, live)


# On arrays. A `Call` is filled in by `add_operand`, and then run.

cdef struct Call:
    Job job
    Number numbers[INPUTS]
    int kind  # NumPy's number for the dtype.
    npy_intp size


cdef inline int kind_of(x) noexcept:
    """The type number of an array or a NumPy scalar that a program can take, and otherwise -1."""
    if not is_ndarray(x):
        return NPY_DOUBLE if is_double(x) else NPY_FLOAT if is_single(x) else -1
    if cnp.PyArray_NDIM(<ndarray>x) > MOST_AXES or not cnp.PyArray_ISBEHAVED_RO(<ndarray>x):
        return -1
    cdef int kind = cnp.PyArray_TYPE(<ndarray>x)
    return kind if kind == NPY_DOUBLE or kind == NPY_FLOAT else -1


cdef inline int axes_of(x) noexcept:
    """The number of axes of an ndarray, and 0 for anything else."""
    return cnp.PyArray_NDIM(<ndarray>x) if is_ndarray(x) else 0


cdef inline void start_call(Call *call, int kind, int ndim, npy_intp *shape) noexcept:
    cdef int k
    call.kind, call.size = kind, 1
    call.job.ndim, call.job.mode, call.job.part_bytes, call.job.reports = ndim, SETS, 0, False
    for k in range(ndim):
        call.job.shape[k] = shape[k]
        call.size *= shape[k]
    for k in range(ARRAYS):
        call.job.data[k] = NULL


cdef bint add_array(Call *call, int slot, ndarray x) noexcept:
    """Broadcast `x` to the call's shape. It is refused unless its axes are in C's order."""
    cdef int k, missing = call.job.ndim - cnp.PyArray_NDIM(x)
    cdef npy_intp step, least = 0
    if missing < 0:
        return False
    for k in range(call.job.ndim - 1, -1, -1):
        step = 0
        if k >= missing and cnp.PyArray_DIM(x, k - missing) != 1:
            step = cnp.PyArray_STRIDE(x, k - missing)
            if cnp.PyArray_DIM(x, k - missing) != call.job.shape[k] or (step and step < least):
                return False
            least = step or least
        call.job.strides[slot][k] = step
    call.job.data[slot] = <char *>cnp.PyArray_DATA(x)
    return True


cdef bint add_operand(Call *call, int slot, x) noexcept:
    """Give the call an array or a scalar of its own dtype, or a Python number. Else it is False."""
    cdef double value
    cdef int k
    if is_ndarray(x):
        return kind_of(x) == call.kind and add_array(call, slot, <ndarray>x)
    if is_single(x) and call.kind == NPY_FLOAT:
        value = single_in(x)
    elif not read_number(x, None, &value) or is_numpy_int(x):
        return False
    if call.kind == NPY_DOUBLE:
        call.numbers[slot].d = value
    elif is_double(x) or (isfinite(value) and fabs(value) > 3e38):
        return False
    else:
        call.numbers[slot].f = <float>value
    call.job.data[slot] = <char *>&call.numbers[slot]
    for k in range(call.job.ndim):
        call.job.strides[slot][k] = 0
    return True


cdef bint add_inputs(Call *call, Compiled code, g, out, x, y) noexcept:
    """Give the call its program, with those of the inputs that the program reads."""
    cdef int reads = code.program.reads
    call.job.program = &code.program
    return (
        (not reads & 1 << GRADIENT or add_operand(call, GRADIENT, g))
        and (not reads & 1 << RESULT or add_operand(call, RESULT, out))
        and (not reads & 1 << FIRST or add_operand(call, FIRST, x))
        and (not reads & 1 << SECOND or add_operand(call, SECOND, y))
    )


cdef inline ndarray new_output(Call *call, int slot, int kind):
    cdef ndarray out = cnp.PyArray_EMPTY(call.job.ndim, call.job.shape, kind, 0)
    add_array(call, slot, out)
    return out


cdef int parts_for(Call *call) except -1:
    cdef npy_intp most = call.size * call.job.program.cost // GRAIN
    return 1 if most < 2 else min(most, <npy_intp>threads())


cdef int THREADS = 0


cdef inline int threads() except -1:
    return THREADS or use_threads(thread_count())


cpdef int use_threads(int count) except -1:
    """Set the number of threads for large arrays. With 0, it is looked up again."""
    global THREADS
    THREADS = count
    return count


cdef int run(Call *call, int parts=0) except -1:
    """Run a call that has a target. The result is its floating-point errors."""
    cdef int errors
    if not call.size:
        return 0
    call.job.parts = parts or parts_for(call)
    if call.size < WORTH_THE_GIL:
        return on_arrays(&call.job)
    with nogil:
        errors = on_arrays(&call.job)
    return errors


cdef object computed(Table table, x, y, ndarray spare=None):
    """The value of an elementwise op on plain operands. `y` is None if it has only one.

    `spare` is an operand that nothing will read again, whose memory the result may take.
    """
    cdef Call call
    cdef npy_intp shape[MOST_AXES]
    cdef int k, errors, kind = kind_of(x if is_ndarray(x) else y)
    cdef int m = axes_of(x), n = axes_of(y), ndim = max(m, n)
    cdef Formula formula
    if kind >= 0 and 0 < ndim <= MOST_AXES:
        for k in range(1, ndim + 1):
            shape[ndim - k] = cnp.PyArray_DIM(<ndarray>x, m - k) if k <= m else 1
            if k <= n and shape[ndim - k] == 1:
                shape[ndim - k] = cnp.PyArray_DIM(<ndarray>y, n - k)
        formula = formula_of(table, kind, y)
        start_call(&call, kind, ndim, shape)
        if formula.forward is not None and add_inputs(&call, formula.forward, None, None, x, y):
            is_reused = axes_of(spare) == ndim and cnp.PyArray_SIZE(spare) == call.size
            is_reused = is_reused and add_array(&call, TARGET, spare)
            out = spare if is_reused else new_output(&call, TARGET, kind)
            call.job.reports = True
            errors = run(&call)
            if errors:
                PyUFunc_GiveFloatingpointErrors(formula.name, errors)
            return out
    return table.forward(x) if y is None else table.forward(x, y)
