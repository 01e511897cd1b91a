# The hooks of followed code, for numbers, Tensors and ndarrays. `autograd.source` is the reference.
#
# A hook in Python only chooses a call, so that the user's own frame can make it. These have no
# frame, and so make the call themselves. Their names end in `_now`.

cdef dict OPERATOR_TABLES = {}  # By the function of an operator, or of an augmented assignment.
cdef dict MATH = {}  # For each function of `math` that is one op, the table of that op.
cdef dict ROUTES, RECENT_TWINS, RECENT_NAMES, SUSPICIONS, STAGERS, LEFT, IN_PLACE, WITNESSES
cdef object direct, reference_callee, reference_prepare, COMPARING, DISPATCHER = type(np.sum)
cdef object FUNCTION = types.FunctionType, BUILT_IN = types.BuiltinFunctionType
cdef object NUMPY_ARRAY = np.array, NUMPY_DOT = np.dot, NUMPY_SUM = np.sum, SUB = operator.sub
cdef object NUMPY_CONCATENATE = np.concatenate
cdef object MIN = min, MAX = max, ABS = abs


cdef link_hooks():
    global ROUTES, RECENT_TWINS, RECENT_NAMES, SUSPICIONS, STAGERS, LEFT, IN_PLACE, WITNESSES
    global direct, reference_callee, reference_prepare, COMPARING
    from autograd.overloads.python.numbers import FORMULAS as math_formulas
    from autograd.overloads.python.numpy_functions import COMPARING
    from autograd.source.rewriting import HOOKS
    from autograd.source.routes import ROUTES, direct
    from autograd.source.witnesses import WITNESSES

    RECENT_TWINS, RECENT_NAMES, SUSPICIONS = twins.RECENT, members.RECENT, caches.SUSPICIONS.data
    STAGERS, LEFT, IN_PLACE = loops.STAGERS, leftovers.LEFT, operators.IN_PLACE
    reference_callee, reference_prepare = calls.callee, calls.prepare
    for function, op in {**operators.OPS, operator.matmul: matmul}.items():
        OPERATOR_TABLES[function] = table_of(op)
    for name, ufunc in {**math_formulas, "log": np.log, "hypot": np.hypot}.items():
        if hasattr(math, name) and ufunc in UFUNCS and table_of(UFUNCS[ufunc]).is_elementwise:
            MATH[getattr(math, name)] = table_of(UFUNCS[ufunc])
    for hook in (
        are_simple, tested, new_binary_now(<void *>binary_now), comparison_now, compared_now,
        unary_now, in_place_now, item, item_target, item_place, update, attribute, callee,
        prepare_now, deferred, goes_on, iterated,
    ):
        setattr(HOOKS, hook.__name__, hook)


cdef inline object taken(tuple step):
    """Make the call that a hook in Python has chosen."""
    return step[0](*step[1:])


cdef inline bint is_simple(x) noexcept:
    return type(x) is Tensor or is_number(x) or type(x) is bool or type(x) is NUMPY_BOOL


def are_simple(*operands):
    for x in operands:
        if not is_number(x):  # For a Tensor, the hooks are quicker than NumPy's dispatch.
            return False
    return True


def tested(x, /):
    return x if is_simple(x) else operators.tested(x)


# Operators.

cdef inline bint is_numeric(x) noexcept:
    return is_simple(x) or (is_ndarray(x) and cnp.PyArray_ISNUMBER(<ndarray>x))


cdef object binary(op, a, b):
    if is_number(a) and is_number(b):
        return op(a, b)
    if not is_numeric(a) or not is_numeric(b):
        return taken(operators.binary(op, a, b))
    if SHADOWS:
        a, b = lifted(a) if is_ndarray(a) else a, lifted(b) if is_ndarray(b) else b
    table = OPERATOR_TABLES.get(op)
    if table is not None and (is_tensor(a) or is_tensor(b)):
        return apply_binary(trace_among(a, b), <Table>table, a, b)
    return op(a, b)


cdef object binary_now(PyObject *unused, PyObject **args, Py_ssize_t count):
    """In `x * 2 + y`, the sum may overwrite the product, which only the caller's stack holds.

    Cython's own wrapper would take references to the arguments, and so hide that.
    """
    if count != 3:
        raise TypeError("binary_now takes an operator and two operands")
    cdef int k = 1 if is_temporary_array(args[1]) else 2
    if not is_temporary_array(args[k]):
        return binary(<object>args[0], <object>args[1], <object>args[2])
    (<TensorFields>args[k]).is_temporary = goes_to_its_own_trace(args[k], args[3 - k])
    try:
        return binary(<object>args[0], <object>args[1], <object>args[2])
    finally:
        (<TensorFields>args[k]).is_temporary = False


cdef extern from *:
    """
    static PyObject *new_binary_now(void *function) {
        static PyMethodDef definition = {"binary_now", NULL, METH_FASTCALL, NULL};
        definition.ml_meth = (PyCFunction)function;
        return PyCFunction_New(&definition, NULL);
    }
    """
    object new_binary_now(void *)


cdef inline bint goes_to_its_own_trace(PyObject *t, PyObject *other) noexcept:
    """Whether an op on these is for the trace of `t` alone. Any other might save `t` too."""
    if is_tensor(<object>other):
        return (<TensorFields>other).trace is (<TensorFields>t).trace
    return is_numeric(<object>other) and not (SHADOWS and is_ndarray(<object>other))


cdef inline bint is_temporary_array(PyObject *x) noexcept:
    return is_only_on_the_stack(x) and is_tensor(<object>x) and is_ndarray((<TensorFields>x).array)


cdef object comparison(op, a, b):
    if SUSPICIONS or not is_numeric(a) or not is_numeric(b) or type(a) is bool or type(b) is bool:
        return taken(operators.comparison(op, a, b))
    found = binary(op, a, b)
    return bool(found) if type(found) is NUMPY_BOOL and is_weak(a) and is_weak(b) else found


def comparison_now(op, a, b, /):
    return comparison(op, a, b)


def compared_now(op, a, b, /):
    if not (is_number(a) and is_number(b)) and may_be_a_key(a, b, op is SUB):
        return taken(operators.compared(op, a, b))
    return binary(op, a, b) if op is SUB else comparison(op, a, b)


cdef bint may_be_a_key(a, b, bint by_distance) except -1:
    """False for two doubles in which `caches.check` would certainly see no cache."""
    cdef TraceFields trace = trace_among(a, b) if is_tensor(a) or is_tensor(b) else None
    cdef double x, y
    if mode_of(trace) == REFERENCE or not (read_number(a, trace, &x) and read_number(b, trace, &y)):
        return True
    if not fabs(x - y) <= 1e-5 * fabs(y) + 1e-8:
        return False
    if not by_distance or trace.mode == BATCH:
        return True
    inputs = trace.input_values
    if kind_of(inputs) != NPY_DOUBLE:
        return True
    return is_among(x if is_tensor(a) else y, <ndarray>inputs)


cdef bint is_among(double x, ndarray ordered) noexcept:
    cdef double *values = <double *>cnp.PyArray_DATA(ordered)
    cdef npy_intp middle, low = 0, high = cnp.PyArray_SIZE(ordered)
    while low < high:
        middle = (low + high) // 2
        if values[middle] == x:
            return True
        low, high = (middle + 1, high) if values[middle] < x else (low, middle)
    return False


def unary_now(op, a, /):
    if is_ndarray(a) and is_numeric(a):
        return op(lifted(a))
    return op(a) if is_simple(a) else taken(operators.unary(op, a))


cdef inline bint is_immutable(x) noexcept:
    if not is_tensor(x):
        return is_number(x)
    return (<TensorFields>x).is_double and ((<TensorFields>x).alias is None or is_weak(x))


cdef object in_place(op, a, b):
    if is_number(a) and is_number(b):
        return op(a, b)
    if is_immutable(a) and is_immutable(b):
        return binary(IN_PLACE[op], a, b)
    if not is_numeric(a) or not is_numeric(b):
        pass
    elif update_plain(op, a, b) if is_ndarray(a) else update_array(op, a, b):
        return a
    return taken(operators.in_place(op, a, b))


cdef bint update_array(op, a, b) except -1:
    table = OPERATOR_TABLES.get(IN_PLACE[op])
    if table is None or not (<Table>table).is_elementwise or not is_tensor(a):
        return False
    return update_tensor(<Table>table, a, lifted(b) if is_ndarray(b) else b)


cdef bint update_plain(op, ndarray a, b) except -1:
    if LOANS and may_be_on_loan(a):
        before_write(a)
    cdef bint is_constant = shadow_of(b) is None if is_ndarray(b) else type(b) is not Tensor
    if is_constant and shadow_of(a) is None:
        op(a, b)
        return True
    table = OPERATOR_TABLES.get(IN_PLACE[op])
    if table is None or not (<Table>table).is_elementwise or kind_of(a) != NPY_DOUBLE:
        return False
    if not cnp.PyArray_NDIM(a) or not cnp.PyArray_ISWRITEABLE(a):
        return False
    if is_tensor(b) and mode_of(trace_of(<TensorFields>b)) != TAPE:
        return False
    if not keeps_type(a, primal_of(<TensorFields>b) if is_tensor(b) else b):
        return False
    set_item(a, Ellipsis, binary(IN_PLACE[op], a, b))
    return True


def in_place_now(op, a, b, /):
    return in_place(op, a, b)


# Items and attributes.

cdef object get_item(x, key):
    if type(x) is Tensor:
        return get_from_tensor(x, key)
    if type(x) is list or type(x) is tuple:
        return x[key]
    found = get_from_plain(<ndarray>x, key) if is_ndarray(x) else NotImplemented
    return members.item(x, key) if found is NotImplemented else found


def item(x, key, /):
    return get_item(x, key)


cdef int set_item(x, key, value) except -1:
    if SHADOWS and is_ndarray(value) and not is_ndarray(x) and shadow_of(value) is not None:
        members.set_item(x, key, value)
    elif not (put_in_plain(x, key, value) if is_ndarray(x) else put_in_tensor(x, key, value)):
        members.set_item(x, key, value)
    return 0


@cython.final
@cython.freelist(4)
cdef class ItemTarget:
    cdef object owner

    def __setitem__(self, key, value):
        set_item(self.owner, key, value)


def item_target(x, /):
    if type(x) is dict:
        return members.item_target(x)
    cdef ItemTarget target = ItemTarget.__new__(ItemTarget)
    target.owner = x
    return target


def item_place(x, key, /):
    return None, x, key, get_item(x, key)


def update(op, tuple place, operand, /):
    store, x, key, old = place
    new = in_place(op, old, operand)
    if store is not None:
        store(x, key, new)
    elif not (new is old and is_ndarray(old) and is_ndarray(x) and is_numeric(x) and is_basic(key)):
        set_item(x, key, new)  # Otherwise `old` is a view of `x`, and has been changed in place.
    return ()


def attribute(x, name, /):
    if is_ndarray(x) or type(x) is list:
        return getattr(x, name)
    names = RECENT_NAMES.get(type(x))
    if names is not None and name in <set>names and not LEFT and not WITNESSES:
        return getattr(x, name)
    return members.attribute(x, name)


# Calls and loops.

def callee(f, /):
    if WITNESSES:
        pass
    elif type(f) is FUNCTION:
        known = RECENT_TWINS.get(f)
        if known is not None and known[0] is f.__code__ and known[1] is f.__defaults__:
            return known[2]
    elif ROUTES.get(<size_t><PyObject *>f) is direct:
        return f
    return reference_callee(f)


def prepare_now(f, /, *args, **kwargs):
    found = NotImplemented
    if f is NUMPY_CONCATENATE and len(args) + len(kwargs) <= 2 and kwargs.keys() <= {"axis"}:
        found = call_concatenate(*args, **kwargs) if args else found
    elif args and not kwargs:
        found = call_quickly(f, args)
    return reference_prepare(f, *args, **kwargs)() if found is NotImplemented else found


cdef object call_quickly(f, tuple args):
    cdef bint are_numbers = True, are_scalars = True
    for each in args:
        are_numbers = are_numbers and is_number(each)
        are_scalars = are_scalars and is_immutable(each)
    x, y = args[0], args[1] if len(args) == 2 else None
    if type(f) is NUMPY_UFUNC:
        return f(*args) if are_numbers else call_ufunc(f, x, y, len(args))
    if type(f) is BUILT_IN:
        if are_scalars and (f is ABS or ((f is MIN or f is MAX) and len(args) > 1)):
            return f(*args)
        if f is NUMPY_ARRAY:
            return array_of_scalars(x) if len(args) == 1 else NotImplemented
        table = MATH.get(f) if are_scalars else None
        if table is not None and len(args) == (<Table>table).count:
            return f(*args) if are_numbers else call_math(<Table>table, x, y)
    elif f is float or f is int:
        if len(args) == 1 and are_scalars:
            return f(x) if are_numbers else as_python_number(f, <TensorFields>x)
    elif f is NUMPY_DOT and y is not None and is_matrix(x) and is_matrix(y):
        x, y = lifted(x) if is_ndarray(x) else x, lifted(y) if is_ndarray(y) else y
        if is_tensor(x) or is_tensor(y):
            return apply_binary(trace_among(x, y), MATMUL, x, y)
        return f(x, y)
    elif f is NUMPY_SUM and len(args) == 1 and is_matrix(x):
        x = lifted(x) if is_ndarray(x) else x
        if is_tensor(x):
            return apply_unary(table_of(total), x, (tuple(range(x.ndim)), False))
        return f(x)
    return NotImplemented


cdef inline bint is_matrix(x) except -1:
    """Whether `x` has one or two axes of floats, and is plain or is a tape's of a plain array."""
    if is_tensor(x) and mode_of(trace_of(<TensorFields>x)) == TAPE:
        x = (<TensorFields>x).array
    return is_ndarray(x) and kind_of(x) >= 0 and 1 <= cnp.PyArray_NDIM(<ndarray>x) <= 2


def call_concatenate(parts, axis=0):
    if type(axis) is not int or not (type(parts) is list or type(parts) is tuple):
        return NotImplemented
    cdef TraceFields tape = None
    for part in parts:
        if is_tensor(part):
            tape = trace_of(<TensorFields>part)
    if mode_of(tape) != TAPE:
        return NotImplemented
    for part in parts:
        if not is_operand(part, tape) or not is_ndarray(without_layer(part, tape)):
            return NotImplemented
        if is_ndarray(part) and shadow_of(part) is not None:
            return NotImplemented
    ndim = parts[0].ndim
    if not -ndim <= axis < ndim:
        return NotImplemented
    return record(tape, table_of(concatenate), (axis + ndim * (axis < 0), *parts))


cdef object call_ufunc(f, x, y, int count):
    op = UFUNCS.get(f)
    if op is None or count != (<cnp.ufunc>f).nin or count > 2 or f in COMPARING or f is np.subtract:
        return NotImplemented
    if not is_numeric(x) or not (count == 1 or is_numeric(y)):
        return NotImplemented
    cdef Table table = table_of(op)
    if not table.is_elementwise:
        return NotImplemented
    x, y = lifted(x) if is_ndarray(x) else x, lifted(y) if is_ndarray(y) else y
    if not (is_tensor(x) or is_tensor(y)) or mode_of(trace_among(x, y)) == REFERENCE:
        return f(x) if count == 1 else f(x, y)
    if count == 1:
        out = apply_unary(table, x, ())
    else:
        out = apply_binary(trace_among(x, y), table, x, y)
    if is_tensor(out) and is_weak(out):  # A ufunc never gives a Python number.
        (<TensorFields>out).alias = None
    return out


cdef object call_math(Table table, x, y):
    cdef TraceFields trace = trace_among(x, y)
    cdef double a = 0, b = 0
    cdef int mode = mode_of(trace), first = read_number(x, trace, &a)
    cdef int second = IS_NUMBER if y is None else read_number(y, trace, &b)
    if (mode != TAPE and mode != FORWARD) or not first or not second or not takes(trace, table):
        return NotImplemented
    note_conversion(trace)
    return on_scalars(trace, table, x, y, first, second, a, b, True)


cdef object as_python_number(kind, TensorFields x):
    cdef int mode = mode_of(x.trace)
    if mode != TAPE and mode != FORWARD:
        return NotImplemented
    if kind is int:
        return int(boxed(x.value))
    note_conversion(x.trace)
    cdef TensorFields t = new_scalar(x.trace, x.note, x.value, True)
    t.position = x.position
    return t


def deferred(f, /, *args, **kwargs):
    if f is range and not STAGERS and not kwargs:
        return range(*args)
    return loops.deferred(f, *args, **kwargs)


def goes_on(site, /):
    return not STAGERS or loops.goes_on(site)


def iterated(x, /):
    return x if type(x) is tuple or type(x) is list else iteration.iterated(x)
