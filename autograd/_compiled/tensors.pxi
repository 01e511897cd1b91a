# The base classes of Tensors, traces and the other objects that each op uses. `core/fields.py` has
# their counterparts in Python.


cdef class TraceFields:
    cdef public bint closed, is_nested
    cdef public int mode
    cdef public long long level
    cdef public object outer, inner, variables
    cdef bint has_converted  # Whether `leftovers.note_conversion` has been told.

    def unary(self, op, x, /, *statics):
        return apply_unary(table_of(op), x, statics)

    def binary(self, op, x, y, /):
        return apply_binary(self, table_of(op), x, y)

    def process_quickly(self, op, args, /):
        if self.mode == TAPE:
            found = record(self, table_of(op), tuple(args))
            if found is not NotImplemented:
                return found
        return self.process_smooth(op, args)


cdef class TensorFields:
    # If `is_double`, the primal is `value`, and `array` is None until Python asks for it. If the
    # note is a tape's `Variables`, it stands for their flat entry at `position`.
    cdef object array, note, alias
    cdef TraceFields trace
    cdef double value
    cdef int position
    cdef bint is_double
    cdef bint is_temporary  # Whether it will be freed as soon as the op in hand has run.

    @property
    def primal(self):
        return primal_of(ready(self))

    @primal.setter
    def primal(self, x):
        set_primal(ready(self), x)

    @property
    def traced_by(self):
        return ready(self).trace

    @traced_by.setter
    def traced_by(self, TraceFields trace not None):
        ready(self).trace = trace

    @property
    def trace_note(self):
        return note_of(ready(self))

    @trace_note.setter
    def trace_note(self, note):
        ready(self).note = note

    @property
    def aliasing(self):
        return ready(self).alias

    @aliasing.setter
    def aliasing(self, alias):
        ready(self).alias = alias

    def become(self, TensorFields other not None):
        copy_fields(ready(self), ready(other))

    def __neg__(self):
        if mode_of(ready(self).trace) == REFERENCE:
            return reference_operators.__neg__(self)
        return apply_unary(NEGATIVE, self, ())

    def __abs__(self):
        if mode_of(ready(self).trace) == REFERENCE:
            return reference_operators.__abs__(self)
        return apply_unary(ABSOLUTE, self, ())

    def __add__(self, other):
        return apply_binary(trace_of(ready(self)), ADD, self, other)

    def __radd__(self, other):
        return apply_binary(trace_of(ready(self)), ADD, other, self)

    def __sub__(self, other):
        return apply_binary(trace_of(ready(self)), SUBTRACT, self, other)

    def __rsub__(self, other):
        return apply_binary(trace_of(ready(self)), SUBTRACT, other, self)

    def __mul__(self, other):
        return apply_binary(trace_of(ready(self)), MULTIPLY, self, other)

    def __rmul__(self, other):
        return apply_binary(trace_of(ready(self)), MULTIPLY, other, self)

    def __truediv__(self, other):
        return apply_binary(trace_of(ready(self)), DIVIDE, self, other)

    def __rtruediv__(self, other):
        return apply_binary(trace_of(ready(self)), DIVIDE, other, self)

    def __pow__(self, other, modulus):
        if modulus is not None:
            return NotImplemented
        return apply_binary(trace_of(ready(self)), POWER, self, other)

    def __rpow__(self, other, modulus):
        if modulus is not None:
            return NotImplemented
        return apply_binary(trace_of(ready(self)), POWER, other, self)

    def __richcmp__(self, other, int how):
        if how == Py_LT or how == Py_LE:
            table = LESS if how == Py_LT else LESS_EQUAL
            return apply_binary(trace_of(ready(self)), table, self, other)
        if how == Py_GT or how == Py_GE:
            table = GREATER if how == Py_GT else GREATER_EQUAL
            return apply_binary(trace_of(ready(self)), table, self, other)
        if how == Py_EQ:
            return reference_operators.__eq__(self, other)
        return reference_operators.__ne__(self, other)

    def __getitem__(self, key):
        return get_from_tensor(self, key)

    def __setitem__(self, key, value):
        if not put_in_tensor(self, key, value):
            METHODS["setitem"](self, key, value)

    def __delitem__(self, key):
        reference_operators.__delitem__(self, key)


cdef extern from *:
    """
    static int inherit_new(PyObject *kind) {
        ((PyTypeObject *)kind)->tp_new = PyBaseObject_Type.tp_new;
    #if PY_VERSION_HEX >= 0x030A0000
        ((PyTypeObject *)kind)->tp_vectorcall = NULL;
    #endif
        const int status = PyDict_DelItemString(((PyTypeObject *)kind)->tp_dict, "__new__");
        PyType_Modified((PyTypeObject *)kind);
        return status;
    }
    #define allocated(kind) ((PyTypeObject *)(kind))->tp_alloc((PyTypeObject *)(kind), 0)
    #define new_instance(kind, args) \\
        ((PyTypeObject *)(kind))->tp_new((PyTypeObject *)(kind), args, NULL)
    static inline void set_to_none(PyObject *x, int count) {
        while (count--) ((PyObject **)(x + 1))[count] = Py_NewRef(Py_None);
    }
    """
    int inherit_new(object) except -1
    object allocated(object)  # An instance whose fields are null.
    object new_instance(object, tuple)
    void set_to_none(object, int)  # It fills the first fields of an object.


# Subclasses of Tensor may call `object.__new__`, which Python allows only if no base has a
# constructor of its own. That leaves the fields null, so all code starts with `ready` or `is_own`.
inherit_new(TensorFields)


cdef inline object constructed(kind):
    """An instance of a subclass of one of these classes, before `__init__`."""
    return new_instance(kind, ())


cdef inline TensorFields ready(TensorFields t):
    if <PyObject *>t.trace == NULL:
        set_to_none(t, 4)
    return t


cdef inline bint is_tensor(x) noexcept:
    """Whether `x` is a whole Tensor, and not of a subclass such as Parameter."""
    if type(x) is not Tensor or <PyObject *>(<TensorFields>x).trace == NULL:
        return False
    return (<TensorFields>x).trace is not None


cdef inline bint is_own(x, TraceFields trace) noexcept:
    return type(x) is Tensor and (<TensorFields>x).trace is trace


cdef inline int mode_of(TraceFields trace) noexcept:
    if trace is None or trace.closed:
        return REFERENCE
    if trace.mode == TAPE and type(trace.variables) is not Variables:
        return REFERENCE
    return trace.mode


cdef inline TensorFields new_tensor(TraceFields trace, note):
    cdef TensorFields t = ready(<TensorFields>allocated(Tensor))
    t.trace = trace
    t.note = note
    return t


cdef inline TensorFields new_scalar(TraceFields trace, note, double value, bint is_weak):
    cdef TensorFields t = new_tensor(trace, note)
    t.is_double, t.value = True, value
    if is_weak:
        t.alias = PYTHON_NUMBER
    return t


cdef inline TensorFields wrapped(primal, TraceFields trace, note):
    cdef TensorFields t = new_tensor(trace, note)
    set_primal(t, primal)
    return t


cdef inline int set_primal(TensorFields t, x) except -1:
    t.is_double = is_double(x)
    t.value = double_in(x) if t.is_double else 0
    t.array = x
    return 0


cdef inline object primal_of(TensorFields t):
    if t.is_double and t.array is None:
        t.array = boxed(t.value)
    return t.array


cdef inline object note_of(TensorFields t):
    if type(t.note) is Variables:
        t.note = (<Variables>t.note).variable_of(t)
    return t.note


cdef inline int copy_fields(TensorFields t, TensorFields source) except -1:
    t.array, t.note, t.trace = source.array, source.note, source.trace
    t.is_double, t.value, t.position = source.is_double, source.value, source.position
    return 0


cdef inline TensorFields twin(TensorFields t):
    cdef TensorFields new = new_tensor(t.trace, None)
    copy_fields(new, t)
    return new


cdef bint make_current(TensorFields t) except -1:
    """Do as `current` does, if that is simple and leaves `t` itself in use. A weak `t` fails."""
    alias = t.alias
    if alias is None:
        return True
    if type(alias) is Storage:
        (<StorageFields>alias).sole = False
        return True
    if type(alias) is View:
        storage = (<TensorFields>alias.root).alias
        return alias.version == (0 if storage is None else storage.version) or take_again(t)
    return False


# What `read_number` finds. A weak number stands for one of Python's.
cdef enum:
    IS_NUMBER = 1
    IS_WEAK = 2
    IS_TRACKED = 4


cdef inline int read_number(x, TraceFields trace, double *value) noexcept:
    """Read an operand that computes as a double does. The result is 0 for any other."""
    cdef long long whole
    cdef int overflow = 0
    if type(x) is Tensor:
        if (<TensorFields>x).trace is not trace or not (<TensorFields>x).is_double:
            return 0
        value[0] = (<TensorFields>x).value
        if (<TensorFields>x).alias is None:
            return IS_NUMBER | IS_TRACKED
        return IS_NUMBER | IS_TRACKED | IS_WEAK if (<TensorFields>x).alias is PYTHON_NUMBER else 0
    if type(x) is float or is_double(x):
        value[0] = double_in(x)
        return IS_NUMBER | IS_WEAK if type(x) is float else IS_NUMBER
    if type(x) is not int and not is_numpy_int(x):
        return 0
    whole = PyLong_AsLongLongAndOverflow(x, &overflow) if type(x) is int else numpy_int_in(x)
    value[0] = <double>whole
    if overflow or fabs(value[0]) >= 2.0**53:
        return 0
    return IS_NUMBER | IS_WEAK if type(x) is int else IS_NUMBER


cdef inline bint is_number(x) noexcept:
    return type(x) is float or type(x) is int or is_double(x) or is_numpy_int(x) or is_single(x)


cdef class StorageFields:
    cdef public bint sole
    cdef public Py_ssize_t version
    cdef public object lock


cdef class ShadowFields:
    cdef public bint is_of_doubles
    cdef public uint64_t pattern
    cdef public size_t start
    cdef public Py_ssize_t uses
    cdef public dict scalars, unsaved
    cdef public object values, writer, lock


cdef class TypeFields:
    cdef public object shape, dtype


cdef class PartialFields:
    cdef public object value, live
    cdef public bint owned
