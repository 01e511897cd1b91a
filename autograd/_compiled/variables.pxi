# The entries of a tape. `engine/reverse/variables.py` has the same interface on a list.
#
# Note [Flat entries]
# -------------------
# A variable with its node takes hundreds of bytes, and the cycle collector must walk it. So an op
# on doubles, a read of one element and a write of one are *flat*: 40 bytes in a C array, which name
# their operands by position. For `y = x[0] * 3.0`:
#
#     0  VARIABLE  the leaf x
#     1  ELEMENT   a=0, index 0
#     2  SCALAR    a=1, multiply, with the operands and the result
#
# A flat entry is only a short form of an ordinary node. When Python asks for its variable, as a
# hook or `graph` does, the variable is made, and its `FlatNode` unfolds the entry on demand. So a
# gradient that the core cannot handle, such as a batch of them, simply takes the reference path.

cdef enum:
    VARIABLE  # An ordinary variable.
    IMPORT  # It gives a position to a variable that Python has made. It is no variable itself.
    SCALAR
    ELEMENT
    WRITE  # `a` is the array before, and `b` the value. Either is -1 if it is a constant.

cdef struct Operands:
    double x, y, out

cdef struct Place:
    npy_intp index  # It counts in C's order.
    int type  # The position among the objects of something with the array's shape.

cdef union Payload:
    Operands operands
    Place place

cdef struct Entry:
    int a, b  # The positions of the operands, or -1 for one that has no gradient.
    int variable  # A position among the objects, or -1 while a flat entry has no variable.
    unsigned short formula
    char kind
    Payload of


cdef inline object untracked(x):
    """Hide a part of the graph from the cycle collector, which would walk it again and again.

    A tape is released by hand. One that is kept instead, and so may be in a cycle, is `expose`d.
    """
    PyObject_GC_UnTrack(<PyObject *>x)
    return x


cdef inline void track(x) noexcept:
    if PyObject_IS_GC(x) and not PyObject_GC_IsTracked(x):
        PyObject_GC_Track(<PyObject *>x)


@cython.final
cdef class Variables:
    # Any call into Python may add entries and so move them. No pointer may be kept across one.
    cdef Entry *entries
    cdef int length, capacity
    cdef list objects
    cdef list sources  # The result of `mark_sources` for each position.
    cdef readonly bint has_large_arrays
    cdef bint is_exposed
    cdef object __weakref__

    def __cinit__(self):
        self.objects = []

    def __dealloc__(self):
        PyMem_RawFree(self.entries)

    cdef inline Entry *add(self, char kind, int a, int b) except NULL:
        if self.length == self.capacity:
            self.grow()
        cdef Entry *entry = &self.entries[self.length]
        entry.kind, entry.a, entry.b, entry.variable = kind, a, b, -1
        self.length += 1
        return entry

    cdef int grow(self) except -1:
        cdef Py_ssize_t capacity = self.capacity + <Py_ssize_t>self.capacity // 2 + 24
        cdef void *moved = NULL
        if capacity < 2**31:
            moved = PyMem_RawRealloc(self.entries, capacity * sizeof(Entry))
        if moved == NULL:
            raise MemoryError("the tape is too long: compile the function with autograd.jit")
        self.entries, self.capacity = <Entry *>moved, capacity
        return 0

    cdef int keep(self, x) except -1:
        self.objects.append(x)
        return len(self.objects) - 1

    cdef int add_object(self, char kind, variable) except -1:
        cdef int place = self.keep(variable)
        self.add(kind, -1, -1).variable = place
        return self.length - 1

    cdef inline int position_of(self, TensorFields t) except -1:
        """The position that stands for a Tensor of this tape."""
        if 0 <= t.position < self.length:
            if t.note is self:
                return t.position
            place = self.entries[t.position].variable
            if place >= 0 and self.objects[place] is t.note:
                return t.position
        t.position = self.add_object(IMPORT, note_of(t))
        return t.position

    cdef inline int type_at(self, int k) noexcept:
        """The position among the objects of the type of the array at `k`."""
        cdef Entry *entry = &self.entries[k]
        return entry.of.place.type if entry.kind == WRITE else entry.variable

    cdef object variable_of(self, TensorFields t):
        """The variable of a Tensor with a flat entry. Once that is gone, it has no node."""
        if t.position < self.length:
            return self.variable_at(t.position)
        variable = FuncVariable(None, primal_of(t).shape, DOUBLE)
        if self.sources is not None and t.position < len(self.sources):
            variable.sources = self.sources[t.position]
        return variable

    cdef object variable_at(self, int k):
        if not 0 <= k < self.length:
            raise RuntimeError("this variable's tape has been released")
        cdef Entry entry = self.entries[k]
        if entry.variable >= 0:
            return self.objects[entry.variable]
        op = getitem if entry.kind == ELEMENT else setitem
        if entry.kind == SCALAR:
            op = (<Formula>FORMULAS[entry.formula]).table.op
        shape = self.objects[entry.of.place.type].shape if entry.kind == WRITE else ()
        node, variable = untracked(allocated(FlatNode)), untracked(constructed(FuncVariable))
        if self.is_exposed:
            track(node)
            track(variable)
        node.op, node.variables, node.position = op, weakref.ref(self), k
        variable.node, variable.shape, variable.dtype = node, shape, DOUBLE
        if self.sources is not None and k < len(self.sources):
            variable.sources = self.sources[k]
        if k < self.length and self.entries[k].variable < 0:  # Another thread may have been first.
            self.entries[k].variable = self.keep(variable)
        return self.variable_at(k)

    cpdef tuple unfolded(self, int k):
        """The residuals and the inputs of the node that the flat entry at `k` stands for."""
        self.variable_at(k)
        cdef Entry entry = self.entries[k]
        x = self.variable_at(entry.a) if entry.a >= 0 else None
        y = self.variable_at(entry.b) if entry.b >= 0 else None
        inputs = [(0, x)] * (x is not None) + [(1, y)] * (y is not None)
        if entry.kind == SCALAR:
            return scalar_residuals(&entry, x, y), inputs
        array = self.objects[entry.of.place.type]
        key = tuple([int(i) for i in np.unravel_index(entry.of.place.index, array.shape)])
        if entry.kind == ELEMENT:
            return [None, array, key], inputs
        return [None, array, ArrayType((), DOUBLE), False, key], inputs

    # The interface of a list.

    def append(self, variable):
        self.add_object(VARIABLE, variable)

    def __len__(self):
        return self.length

    def __getitem__(self, key):
        positions = range(self.length)[key]
        if type(key) is not slice:
            return self.variable_at(positions)
        return [self.variable_at(k) for k in positions if self.has_entry(k)]

    cdef inline bint has_entry(self, int k) noexcept:
        return k < self.length and self.entries[k].kind != IMPORT

    def __iter__(self):
        return iter(self[:])

    def __reversed__(self):
        return reversed(self[:])

    # What can be done without making a variable for each flat entry.

    def made(self, int start=0, Py_ssize_t stop=2**31):
        cdef int k
        return [
            self.objects[self.entries[k].variable]
            for k in range(max(start, 0), <int>min(stop, self.length))
            if self.has_entry(k) and self.entries[k].variable >= 0
        ]

    def truncate(self, int count):
        cdef int k
        dropped = []  # They are freed only when the entries are in order again.
        for k in range(max(count, 0), self.length):
            if self.entries[k].variable >= 0:
                dropped.append(self.objects[self.entries[k].variable])
                if self.entries[k].kind == VARIABLE:
                    self.objects[self.entries[k].variable] = None
        self.length = max(min(count, self.length), 0)
        if not self.length:
            PyMem_RawFree(self.entries)
            dropped, self.entries, self.capacity, self.objects = self.objects, NULL, 0, []

    def expose(self):
        self.is_exposed = True
        for variable in self.made():
            track(variable)
            track(variable.node)
            if type(variable.node) is FuncBackwardNode:
                for part in (variable.node.saved, variable.node.inputs, *variable.node.inputs):
                    track(part)

    def release(self):
        for variable in self.made():
            if type(variable) is FuncVariable:
                variable.node = None
        self.truncate(0)

    def ancestors(self, set needed):
        cdef bytearray flags = bytearray(self.length)
        cdef Entry entry
        cdef int k
        for k in range(self.length - 1, -1, -1):
            entry = self.entries[k] if k < self.length else entry
            if entry.variable >= 0:
                variable = self.objects[entry.variable]
                if flags[k]:
                    needed.add(variable.variable)
                elif entry.kind == IMPORT or variable not in needed:
                    continue
                if entry.kind == VARIABLE and variable.node is not None:
                    needed.update([meta.variable for _, meta in variable.node.inputs])
            elif not flags[k]:
                continue
            if entry.a >= 0:
                flags[entry.a] = 1
            if entry.b >= 0:
                flags[entry.b] = 1
        return needed

    def mark_sources(self, dict bits):
        cdef list found = []
        cdef Entry entry
        while len(found) < self.length:
            entry = self.entries[len(found)]
            sources = found[entry.a] if entry.a >= 0 else 0
            sources |= found[entry.b] if entry.b >= 0 else 0
            if entry.kind == IMPORT:
                sources = getattr(self.objects[entry.variable], "sources", -1)
            elif entry.variable >= 0:
                variable = self.objects[entry.variable]
                if entry.kind == VARIABLE:
                    sources, node = bits.get(variable, 0), variable.variable.node
                    for _, meta in () if node is None else node.inputs:
                        sources |= meta.sources
                variable.sources = sources
            found.append(sources)
        self.sources = found

    def propagate(self, sums, visit, hooks, bint retain):
        BackwardPass(self, sums, visit, hooks, retain).run()


cdef list scalar_residuals(Entry *entry, x, y):
    """As on the reference path, a tracked operand that no rule reads is saved as its variable."""
    cdef Formula formula = FORMULAS[entry.formula]
    cdef Table table = formula.table
    cdef Operands of = entry.of.operands
    cdef int reads = (0 if x is None else table.reads[0]) | (0 if y is None else table.reads[1])
    cdef list found = [boxed(of.out) if reads & 1 else None]
    found.append(of.x if x is None else boxed(of.x) if reads & 2 else x)
    if table.count == 2 and y is None:
        found.append(of.y if formula.exponent is None else formula.exponent)
    elif table.count == 2:
        found.append(boxed(of.y) if reads & 4 else y)
    return found
