# Reads nested lists and tuples of the common numbers in one pass. NumPy makes two slower ones.

cimport numpy as cnp
from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.long cimport PyLong_AsLongLongAndOverflow
from libc.stdint cimport int64_t

cdef extern from "numpy/arrayscalars.h":
    """
    #define cyact_is_scalar(item, kind) Py_IS_TYPE(item, &Py##kind##ArrType_Type)
    #define cyact_is_float32(item) cyact_is_scalar(item, Float)
    #define cyact_is_float64(item) cyact_is_scalar(item, Double)
    #define cyact_is_int64(item) cyact_is_scalar(item, Int64)
    #define cyact_float32_of(item) PyArrayScalar_VAL(item, Float)
    #define cyact_int64_of(item) PyArrayScalar_VAL(item, Int64)
    """
    bint is_float32 "cyact_is_float32"(item)
    bint is_float64 "cyact_is_float64"(item)
    bint is_int64 "cyact_is_int64"(item)
    float float32_of "cyact_float32_of"(item)
    int64_t int64_of "cyact_int64_of"(item)

cdef enum:
    MAX_DEPTH = 32


cdef inline bint is_nested(item) noexcept:
    return type(item) is list or type(item) is tuple


cdef inline bint read_integer(item, int64_t* value) except -1:
    cdef int overflow = 0
    if type(item) is int:
        value[0] = PyLong_AsLongLongAndOverflow(item, &overflow)
    elif is_int64(item):
        value[0] = int64_of(item)
    else:
        return False
    return not overflow


cdef inline bint read_real(item, double* value) except -1:
    cdef int64_t whole
    if type(item) is float or is_float64(item):
        value[0] = PyFloat_AS_DOUBLE(item)  # NumPy's float64 is a float.
    elif is_float32(item):
        value[0] = float32_of(item)
    elif read_integer(item, &whole):
        value[0] = <double>whole
    else:
        return False
    return True


cdef inline bint read_axis(items, cnp.ndarray array, int axis, char* data) except -1:
    cdef Py_ssize_t left = array.shape[axis], stride = array.strides[axis]
    cdef bint innermost = axis == array.ndim - 1, real = cnp.PyArray_ISFLOAT(array)
    if not is_nested(items):
        return False
    for item in items:
        if not left or not (
            read_axis(item, array, axis + 1, data) if not innermost
            else read_real(item, <double*>data) if real
            else read_integer(item, <int64_t*>data)
        ):
            return False
        left -= 1
        data += stride
    return not left


cdef inline cnp.ndarray read_numbers(items):
    # As int64 or float64, going by the first number. None leaves anything else to NumPy.
    cdef cnp.npy_intp[<int>MAX_DEPTH] shape
    cdef cnp.ndarray array
    cdef int ndim = 0, kind
    cdef int64_t whole
    cdef double real
    first = items
    while is_nested(first) and ndim < MAX_DEPTH:
        shape[ndim] = len(first)
        first = next(iter(first), None)
        ndim += 1
    if not ndim or not read_real(first, &real):
        return None
    kind = cnp.NPY_INT64 if read_integer(first, &whole) else cnp.NPY_DOUBLE
    try:
        array = cnp.PyArray_EMPTY(ndim, shape, kind, False)
    except (MemoryError, ValueError):  # Ragged lists can suggest any size.
        return None
    return array if read_axis(items, array, 0, array.data) else None
