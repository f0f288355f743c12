"""Turns what users pass into arrays and operands, or says what is wrong with it."""

import sys
from collections import deque
from numbers import Real

import numpy as np

cimport numpy as cnp
from cpython.ref cimport Py_INCREF
from libc.string cimport strcmp

from cyact._runtime.isa cimport DOUBLE, SINGLE
from cyact._engine.iterator cimport (
    BFLOAT16, BOOL, FLOAT16, FLOAT32, FLOAT64, FORMATS, INT8, UINT8, describe,
)
from cyact._engine.validator cimport broadcasts_to, clobbers, overlaps_itself

cdef extern from "Python.h":
    ctypedef struct TypeName "PyTypeObject":
        const char* tp_name
    Py_ssize_t PyNumber_AsSsize_t(object number, void* error) except? -1

cdef extern from "numpy/arrayobject.h":
    object new_like "PyArray_NewLikeArray"(cnp.ndarray, cnp.NPY_ORDER, void* dtype, int subclass)
    object scalar_from "PyArray_Scalar"(void* data, cnp.dtype dtype, void* base)

cnp.import_array()

cdef tuple WORKING_DTYPES = (np.dtype(np.float32), np.dtype(np.float64))
cdef tuple SEQUENCES = (list, tuple, deque)
cdef tuple FOREIGN_PACKAGES = ("numpy.ma.", "pandas.", "xarray.", "dask.", "dask_expr.")


class ForeignArray(TypeError):
    """An argument has a mask or labels, or is lazy. The wrapper catches this and unwraps it."""


cdef Format format_of(cnp.dtype dtype) noexcept:
    # FORMATS for a dtype that is not a real number.
    cdef int number = dtype.type_num
    cdef int width = (dtype.itemsize > 1) + (dtype.itemsize > 2) + (dtype.itemsize > 4)
    if number == cnp.NPY_FLOAT:
        return FLOAT32
    if number == cnp.NPY_DOUBLE:
        return FLOAT64
    if number == cnp.NPY_FLOAT16:
        return FLOAT16
    if number == cnp.NPY_BOOL:
        return BOOL
    if cnp.PyTypeNum_ISINTEGER(number):
        return <Format>((INT8 if cnp.PyTypeNum_ISSIGNED(number) else UINT8) + width)
    cdef const char* name = (<TypeName*>dtype.typeobj).tp_name
    # Up to ml_dtypes 0.5.0 the name has no package.
    if width == 1 and not (strcmp(name, "ml_dtypes.bfloat16") and strcmp(name, "bfloat16")):
        return BFLOAT16
    return FORMATS


cdef bint is_foreign(value) except -1:
    for kind in type(value).__mro__:
        if f"{kind.__module__}.".startswith(FOREIGN_PACKAGES):
            return True
    return False


cdef bint is_masked(value) except -1:
    return "numpy.ma" in sys.modules and np.ma.is_masked(value)


cdef bint holds_mask(sequence, masked_type) except -1:
    for item in sequence:
        if type(item) is float or type(item) is int or cnp.PyArray_IsAnyScalar(item):
            continue
        if (holds_mask(item, masked_type) if isinstance(item, SEQUENCES)
                else isinstance(np.asanyarray(item), masked_type)):
            return True
    return False


cdef cnp.ndarray converted(value, str name):
    cdef cnp.ndarray array
    if type(value) is float or type(value) is int:
        array = cnp.PyArray_EMPTY(0, NULL, cnp.NPY_DOUBLE, False)
        (<double*>array.data)[0] = as_real(value, name)
        return array
    if cnp.PyArray_IsAnyScalar(value):
        return cnp.PyArray_FROM_O(value)
    if not isinstance(value, SEQUENCES):
        if not is_foreign(value):
            value = np.asanyarray(value)  # Its __array__ may give a masked array, as netCDF's do.
            if cnp.PyArray_CheckExact(value) or not is_foreign(value):
                return np.asarray(value)
        raise ForeignArray(f"{name} cannot be a {type(value).__name__} here")
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{name} is a ragged sequence; it must be rectangular") from error
    if "numpy.ma" in sys.modules and holds_mask(value, sys.modules["numpy.ma"].MaskedArray):
        raise TypeError(f"{name} is a sequence of masked values; join them with np.ma.stack")
    # NumPy keeps integers beyond 64 bits as objects.
    if array.descr.type_num == cnp.NPY_OBJECT and all([isinstance(x, Real) for x in array.ravel()]):
        return np.reshape([as_real(x, name) for x in array.ravel()], shape_of(array))
    return array.astype(np.float64, copy=False) if format_of(array.descr) <= BFLOAT16 else array


cdef cnp.ndarray as_array(value, str name):
    cdef cnp.ndarray array = value if cnp.PyArray_CheckExact(value) else converted(value, name)
    if format_of(array.descr) == FORMATS:
        came = f"dtype {array.dtype} ({array.dtype.type.__name__})"
        if not cnp.PyArray_Check(value):
            came = f"a {type(value).__name__}, of {came}"
        raise TypeError(
            f"{name} must hold real numbers (bool, integers, or floats of up to 64 bits), "
            f"in a dense array; got {came}"
        )
    return array


cdef double as_real(value, str name) except? -1:
    if type(value) is float:
        return value
    if type(value) is not int and not (
        isinstance(value, Real)
        or isinstance(value, (np.ndarray, np.generic)) and value.ndim == 0
        and format_of(value.dtype) != FORMATS and not is_masked(value)
    ):
        raise TypeError(f"{name} must be a real number; got {type(value).__name__} {value!r:.60}")
    try:
        return float(value)
    except OverflowError:
        raise ValueError(f"{name} must be finite; got a number too large for float64") from None


cdef unsigned long long as_axes(axis, int ndim) except? 0:
    # One bit for each axis. A scalar counts as a row of one.
    cdef unsigned long long axes = 0, bit
    cdef int count = max(ndim, 1)
    if axis is None:
        return ~0ULL
    if type(axis) is int or not isinstance(axis, (tuple, list)):
        return 1ULL << as_axis(axis, count)
    for one in axis:
        bit = 1ULL << as_axis(one, count)
        if axes & bit:
            raise ValueError(f"axis must not repeat an axis; got {axis!r}")
        axes |= bit
    return axes


cdef bint is_integer(value) except -1:
    if type(value) is int:
        return True
    if isinstance(value, np.ndarray):
        return value.ndim == 0 and value.dtype.kind in "iu" and not is_masked(value)
    return hasattr(value, "__index__") and not isinstance(value, (bool, np.bool_))


cpdef int as_axis(axis, int ndim) except -1:
    """One axis, counted from the front."""
    if not is_integer(axis):
        raise TypeError(f"an axis must be an integer; got {axis!r}")
    cdef Py_ssize_t index = PyNumber_AsSsize_t(axis, NULL)  # A huge one is clipped.
    if not -ndim <= index < ndim:
        raise np.exceptions.AxisError(axis, ndim)
    return index + ndim if index < 0 else index


cdef cnp.dtype working_dtype(Precision precision):
    return <cnp.dtype>WORKING_DTYPES[<int>precision]


cdef cnp.dtype float_dtype(cnp.ndarray array):
    # The dtype of a result computed from this array.
    cdef Format format = format_of(array.descr)
    if format == FLOAT16 or format == BFLOAT16:
        return cnp.PyArray_DescrFromType(array.descr.type_num)
    return working_dtype(SINGLE if format == FLOAT32 else DOUBLE)


cdef cnp.dtype loss_dtype(cnp.ndarray scores):
    # Never half precision, in which a mean's gradient underflows.
    return working_dtype(precision_of(float_dtype(scores)))


cdef object scalar_at(void* value, Precision precision):
    return scalar_from(value, working_dtype(precision), NULL)


cdef object new_scalar(double value, Precision precision):
    cdef float single = <float>value
    return scalar_at(&value if precision == DOUBLE else <void*>&single, precision)


cdef cnp.dtype promoted_dtype(tuple values, list arrays, Py_ssize_t count):
    # Of the first `count` values, which `arrays` holds converted.
    # Python's numbers take the arrays' dtype.
    cdef cnp.dtype result = None, dtype
    cdef Py_ssize_t k
    for k in range(count):
        value = values[k]
        if type(value) is float or type(value) is int or type(value) is bool:
            continue
        dtype = float_dtype(<cnp.ndarray>arrays[k])
        if result is None:
            result = dtype
        elif result.type_num != dtype.type_num:
            result = working_dtype(<Precision>(precision_of(result) | precision_of(dtype)))
    return working_dtype(DOUBLE) if result is None else result


cdef tuple shape_of(cnp.ndarray array):
    return (<object>array).shape


cdef int require_broadcast(cnp.ndarray array, str name, cnp.ndarray full) except -1:
    cdef ArrayView view = view_of(array)
    if not broadcasts_to(&view, full.ndim, <Py_ssize_t*>full.shape):
        raise ValueError(
            f"{name} has shape {shape_of(array)}, which does not broadcast to {shape_of(full)}"
        )
    return 0


cdef bint repeats_items(cnp.ndarray array) noexcept:
    cdef int axis
    for axis in range(array.ndim):
        if array.strides[axis] == 0 and array.shape[axis] > 1:
            return size_of(array) > 0
    return False


cdef cnp.ndarray checked_out(out, int ndim, const cnp.npy_intp* shape):
    if not cnp.PyArray_CheckExact(out):
        if is_foreign(out):
            raise ForeignArray(f"out cannot be a {type(out).__name__} here")
        if not cnp.PyArray_Check(out):
            raise TypeError(f"out must be a NumPy array; got a {type(out).__name__}")
    cdef cnp.ndarray array = out
    if format_of(array.descr) > BFLOAT16:
        raise TypeError(
            f"out must be float16, bfloat16, float32 or float64; got dtype {array.dtype}"
        )
    if array.ndim != ndim or not cnp.PyArray_CompareLists(array.shape, <cnp.npy_intp*>shape, ndim):
        needed = tuple([shape[axis] for axis in range(ndim)])
        raise ValueError(f"out has shape {shape_of(array)}, but the result has shape {needed}")
    if not cnp.PyArray_ISWRITEABLE(array):
        raise ValueError("out is read-only; it must be writable")
    cdef ArrayView view = view_of(array)
    if overlaps_itself(&view):
        raise ValueError("out is broadcast or overlaps itself; it needs a place for every element")
    return array


cdef cnp.ndarray result_array(out, cnp.ndarray like, cnp.dtype dtype):
    if out is not None:
        return checked_out(out, like.ndim, like.shape)
    Py_INCREF(dtype)  # The call takes this reference.
    return <cnp.ndarray>new_like(
        like, cnp.NPY_CORDER if repeats_items(like) else cnp.NPY_KEEPORDER, <void*>dtype, False
    )


cdef cnp.ndarray apart_from(cnp.ndarray array, cnp.ndarray result, bint may_coincide):
    # The array, or a copy if writing the result would change values that are still to be read.
    cdef ArrayView source = view_of(array), out = view_of(result)
    if clobbers(&out, &source, may_coincide):
        return cnp.PyArray_NewCopy(array, cnp.NPY_KEEPORDER)
    return array


cdef void attach(
    Operand* operand, cnp.ndarray array, int ndim, Precision precision, bint written
) noexcept:
    # Broadcast to `ndim` axes. The caller keeps the array alive.
    cdef int extra = ndim - array.ndim, axis
    describe(operand, array.data, format_of(array.descr), precision, written)
    operand.swapped = cnp.PyArray_ISBYTESWAPPED(array)
    operand.plain = cnp.PyArray_ISALIGNED(array) and not operand.swapped
    for axis in range(ndim):
        operand.strides[axis] = (
            array.strides[axis - extra] if axis >= extra and array.shape[axis - extra] != 1 else 0
        )


cdef void attach_per_row(
    Operand* operand, cnp.ndarray array, cnp.ndarray full, unsigned long long axes,
    Precision precision, bint written,
) noexcept:
    # The array has one value, or one for each row of `full`, with axes of length 1 anywhere.
    cdef int own = 0, axis
    attach(operand, array, 0, precision, written)
    for axis in range(full.ndim):
        while own < array.ndim and array.shape[own] == 1:
            own += 1
        operand.strides[axis] = 0
        if own < array.ndim and not axes >> axis & 1 and full.shape[axis] != 1:
            operand.strides[axis] = array.strides[own]
            own += 1


def checked_array(value, str name):
    """as_array, for the wrapper."""
    return as_array(value, name)


def common_dtype(**values):
    """The dtype of a result computed from these arguments."""
    arrays = [as_array(value, name) for name, value in values.items()]
    return promoted_dtype(tuple(values.values()), arrays, len(arrays))


def new_result(out, cnp.ndarray like, cnp.dtype dtype):
    """result_array, for the wrapper."""
    return result_array(out, like, dtype)
