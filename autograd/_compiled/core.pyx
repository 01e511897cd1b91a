# cython: language_level=3, binding=False, auto_pickle=False, boundscheck=False, wraparound=False
# cython: cdivision=True, initializedcheck=False
"""The compiled core. See Note [The compiled core] in this package's `__init__.py`."""

cimport cython
cimport numpy as cnp
from cpython.dict cimport PyDict_GetItem, PyDict_SetItem
from cpython.exc cimport PyErr_CheckSignals
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.mem cimport PyMem_RawCalloc, PyMem_RawFree, PyMem_RawRealloc
from cpython.object cimport PyObject, PyTypeObject, Py_EQ, Py_GE, Py_GT, Py_LE, Py_LT
from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_New
from libc.math cimport fabs, isfinite, isnan, isnormal
from libc.stdint cimport uint64_t
from libc.string cimport memchr, memset
from numpy cimport NPY_BOOL, NPY_DOUBLE, NPY_FLOAT, ndarray, npy_intp

import math
import operator
import types
import weakref

import numpy as np

cnp.import_array()
cnp.import_ufunc()


cdef extern from *:
    """
    #include <numpy/arrayscalars.h>
    static PyObject *boxed(double x) {
        PyObject *scalar = PyArrayScalar_New(Double);
        if (scalar) PyArrayScalar_ASSIGN(scalar, Double, x);
        return scalar;
    }
    #define is_double(x) Py_IS_TYPE(x, &PyDoubleArrType_Type)
    #define is_single(x) Py_IS_TYPE(x, &PyFloatArrType_Type)
    #define is_numpy_int(x) Py_IS_TYPE(x, &PyLongArrType_Type)
    #define is_ndarray(x) Py_IS_TYPE(x, &PyArray_Type)
    #define double_in(x) PyFloat_AS_DOUBLE(x)
    #define single_in(x) PyArrayScalar_VAL(x, Float)
    #define numpy_int_in(x) PyArrayScalar_VAL(x, Long)
    #define numpy_bool(x) Py_NewRef((x) ? PyArrayScalar_True : PyArrayScalar_False)
    static inline int is_the_only_thread(void) {
        PyThreadState *own = PyThreadState_Get();
        return !PyThreadState_Next(own) && PyInterpreterState_ThreadHead(own->interp) == own;
    }
    #if PY_VERSION_HEX >= 0x030E0000  // From 3.14 on, the stack may borrow a variable's reference.
    #define is_only_on_the_stack(x) PyUnstable_Object_IsUniqueReferencedTemporary(x)
    #else
    #define is_only_on_the_stack(x) (Py_REFCNT(x) == 1)
    #endif
    #define references(x) Py_REFCNT(x)
    #define base_of(x) PyArray_BASE((PyArrayObject *)(x))
    """
    object boxed(double)  # A `np.float64`.
    object numpy_bool(bint)
    bint is_double(object)
    bint is_single(object)
    bint is_numpy_int(object)
    bint is_ndarray(object)
    double double_in(object)  # It takes a `np.float64` or a Python float.
    float single_in(object)
    long numpy_int_in(object)
    bint is_the_only_thread()
    bint is_only_on_the_stack(PyObject *)  # It is for an argument that Python code has passed.
    Py_ssize_t references(PyObject *)
    PyObject *base_of(PyObject *)
    void PyObject_GC_Track(void *)
    void PyObject_GC_UnTrack(void *)
    bint PyObject_IS_GC(object)
    bint PyObject_GC_IsTracked(object)
    object PyDataMem_SetHandler(PyObject *)
    PyObject *PyDataMem_DefaultHandler


cdef extern from "memory_pool.h":
    void *pool_around(void *)
    size_t kept_bytes
    enum: SMALLEST, LIMIT


cdef enum:  # These are the values of `Mode`.
    REFERENCE, TAPE, FORWARD, BATCH

cdef object DOUBLE = np.dtype(np.float64), SINGLE = np.dtype(np.float32)
cdef object NUMPY_BOOL = np.bool_, NUMPY_UFUNC = np.ufunc

# The core is loaded before the rest of the package, and `link` fills these in after it.
cdef object Tensor, PYTHON_NUMBER, ACTIVE, Partial, Storage, View, ArrayType, reference_operators
cdef object FuncVariable, FuncBackwardNode, FlatNode, LEAF, reference_accumulate
cdef object Tracer, thread_count, getitem, setitem, where, matmul, total, outer_tilt, equal
cdef object buffers, views, members, operators, calls, caches, leftovers, loops, iteration, twins
cdef object UNTRACKED, NO_ORIGINS, NOT_TAKEN, before_write, reference_storage_of
cdef object concatenate, find_blas
cdef object reference_binary, Scattered, joined_with_parents
cdef Py_ssize_t COPY_LIMIT, COPY_RATIO, MOST_TERMS
cdef dict METHODS, UFUNCS, SHADOWS, LOANS
cdef Table ADD, SUBTRACT, MULTIPLY, DIVIDE, POWER, NEGATIVE, ABSOLUTE, MATMUL, GETITEM
cdef Table LESS, LESS_EQUAL, GREATER, GREATER_EQUAL


def link():
    """Look up the Python that the core works with. Call it once all ops have been registered."""
    global Tensor, PYTHON_NUMBER, ACTIVE, Partial, Storage, View, ArrayType, reference_operators
    global FuncVariable, FuncBackwardNode, FlatNode, LEAF, reference_accumulate
    global Tracer, thread_count, getitem, setitem, where, matmul, total, outer_tilt, equal
    global buffers, views, members, operators, calls, caches, leftovers, loops, iteration, twins
    global UNTRACKED, NO_ORIGINS, NOT_TAKEN, before_write, reference_storage_of
    global COPY_LIMIT, COPY_RATIO, concatenate, find_blas, reference_binary, Scattered
    global METHODS, UFUNCS, SHADOWS, LOANS, MOST_TERMS, joined_with_parents
    global ADD, SUBTRACT, MULTIPLY, DIVIDE, POWER, NEGATIVE, ABSOLUTE, MATMUL, GETITEM
    global LESS, LESS_EQUAL, GREATER, GREATER_EQUAL
    from autograd.core.fields import binary as reference_binary
    from autograd.core.operators import Operators as reference_operators
    from autograd.core.overloading import METHODS, UFUNCS
    from autograd.core.partial import Partial, Scattered
    from autograd.core.storage import Storage
    from autograd.core.tensor import ACTIVE, PYTHON_NUMBER, UNTRACKED, Tensor
    from autograd.core.origins import NO_ORIGINS
    from autograd.core.types import ArrayType
    from autograd.engine.formulas import Tracer
    from autograd.engine.mutation import buffers, views
    from autograd.engine.mutation.aliases import COPY_RATIO, NOT_TAKEN, View, joined_with_parents
    from autograd.engine.mutation.aliases import storage_of as reference_storage_of
    from autograd.engine.mutation.loans import LOANS, before_write
    from autograd.engine.mutation.shadows import SHADOWS
    from autograd.engine.reverse.accumulation import accumulate as reference_accumulate
    from autograd.engine.reverse.nodes import FlatNode, FuncBackwardNode
    from autograd.engine.reverse.tape import COPY_LIMIT
    from autograd.engine.reverse.variables import LEAF, FuncVariable
    from autograd.kernels.cpu.runtime import blas as find_blas
    from autograd.kernels.cpu.runtime import thread_count
    from autograd.kernels.linalg import dense
    from autograd.ops.shape import concatenate
    from autograd.ops.array.indexing import getitem, setitem
    from autograd.ops.elementwise.logic import equal
    from autograd.ops.elementwise.selection import where
    from autograd.ops.elementwise.tilts import outer_tilt
    from autograd.ops.linalg.matmul import matmul
    from autograd.ops.reduce.reductions import total
    from autograd.source import caches, calls, iteration, leftovers, loops, members, operators
    from autograd.source import twins

    ADD, SUBTRACT = table_of(UFUNCS[np.add]), table_of(UFUNCS[np.subtract])
    MULTIPLY, DIVIDE = table_of(UFUNCS[np.multiply]), table_of(UFUNCS[np.divide])
    POWER, NEGATIVE = table_of(UFUNCS[np.power]), table_of(UFUNCS[np.negative])
    ABSOLUTE, MATMUL, GETITEM = table_of(UFUNCS[np.absolute]), table_of(matmul), table_of(getitem)
    LESS, LESS_EQUAL = table_of(UFUNCS[np.less]), table_of(UFUNCS[np.less_equal])
    GREATER, GREATER_EQUAL = table_of(UFUNCS[np.greater]), table_of(UFUNCS[np.greater_equal])
    dense.divided_product, dense.row_sums = divided_product, row_sums
    MOST_TERMS = dense.most_terms(SINGLE)
    link_hooks()


POOL_LIMIT = LIMIT


def memory_handlers():
    """NumPy's own handler of memory, and the pool's. A handler is a set of functions (NEP 49)."""
    numpys = <object>PyDataMem_DefaultHandler
    ours = pool_around(PyCapsule_GetPointer(numpys, "mem_handler"))
    return numpys, PyCapsule_New(ours, "mem_handler", NULL)


def use_default_memory():
    PyDataMem_SetHandler(NULL)


def bytes_kept():
    return kept_bytes


include "tensors.pxi"
include "formulas.pxi"
include "arrays.pxi"
include "variables.pxi"
include "recording.pxi"
include "indexing.pxi"
include "buffers.pxi"
include "backward.pxi"
include "hooks.pxi"
