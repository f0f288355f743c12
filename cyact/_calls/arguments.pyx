"""Turns what users pass into arrays and operands, or says what is wrong with it."""

import sys
from collections import deque
from functools import lru_cache
from numbers import Real

import numpy as np

cimport numpy as cnp
from cpython.ref cimport Py_INCREF
from libc.string cimport strcmp

from cyact._calls.sequences cimport read_numbers
from cyact._runtime.isa cimport DOUBLE
from cyact._runtime.memory cimport LARGE_RESULT, enter_cache, leave_cache
from cyact._engine.iterator cimport BFLOAT16, BOOL, FLOAT16, FORMATS, INT8, UINT8
from cyact._engine.validator cimport (
    add_axis, broadcasts_to, clobbers, normalized_axis, promote,
)

cdef extern from "Python.h":
    ctypedef struct TypeName "PyTypeObject":
        const char* tp_name
    Py_ssize_t PyNumber_AsSsize_t(object number, void* error) except? -1

cdef extern from "numpy/arrayobject.h":
    char PyArray_Type
    object new_like "PyArray_NewLikeArray"(cnp.ndarray, cnp.NPY_ORDER, void* dtype, int subclass)
    object new_from "PyArray_NewFromDescr"(
        void* kind, void* dtype, int ndim, const Py_ssize_t* shape, void* strides, void* data,
        int flags, void* base,
    )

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


@lru_cache(256)
def is_foreign_type(kind: object) -> bool:
    return any([f"{base.__module__}.".startswith(FOREIGN_PACKAGES) for base in kind.__mro__])


cdef bint is_foreign(value) except -1:
    return is_foreign_type(type(value))


cdef bint is_masked(value) except -1:
    return "numpy.ma" in sys.modules and np.ma.is_masked(value)


cdef bint holds_mask(sequence, masked_type) except -1:
    for item in sequence:
        if is_python_number(item) or cnp.PyArray_CheckExact(item) or cnp.PyArray_IsAnyScalar(item):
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
    array = read_numbers(tuple(value) if type(value) is deque or type(value) is range else value)
    if array is not None:
        return array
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
    return array.astype(np.float64, copy=False) if stored_format(array) <= BFLOAT16 else array


cdef cnp.ndarray as_array(value, str name):
    cdef cnp.ndarray array = value if cnp.PyArray_CheckExact(value) else converted(value, name)
    if stored_format(array) == FORMATS:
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
    # One bit for each axis.
    cdef unsigned long long axes = 0
    if axis is None:
        return ~0ULL
    if type(axis) is int or not isinstance(axis, (tuple, list)):
        take_axis(&axes, axis, ndim)
        return axes
    for one in axis:
        take_axis(&axes, one, ndim)
    return axes


cdef inline int take_axis(unsigned long long* axes, axis, int ndim) except -1:
    if not add_axis(axes, as_index(axis), ndim):
        position = as_axis(axis, max(ndim, 1))  # This raises if it is out of range.
        raise ValueError(f"axis must not repeat an axis; got {position} twice")
    return 0


cdef inline Py_ssize_t as_index(axis) except? -1:
    if not is_integer(axis):
        raise TypeError(f"an axis must be an integer; got {axis!r}")
    return PyNumber_AsSsize_t(axis, NULL)  # A huge one is clipped.


cdef bint is_integer(value) except -1:
    if type(value) is int:
        return True
    if isinstance(value, np.ndarray):
        return value.ndim == 0 and value.dtype.kind in "iu" and not is_masked(value)
    return hasattr(value, "__index__") and not isinstance(value, (bool, np.bool_))


cpdef int as_axis(axis, int ndim) except -1:
    """One axis, counted from the front."""
    cdef int position = normalized_axis(as_index(axis), ndim)
    if position < 0:
        raise np.exceptions.AxisError(axis, ndim)
    return position


cdef cnp.dtype working_dtype(Precision precision):
    return <cnp.dtype>WORKING_DTYPES[<int>precision]


cdef inline cnp.dtype dtype_of(Format format, cnp.ndarray array):
    # A half type comes from the array, as bfloat16 has no fixed type number.
    if format > FLOAT64:
        return cnp.PyArray_DescrFromType(array.descr.type_num)
    return working_dtype(<Precision>format)


cdef cnp.dtype float_dtype(cnp.ndarray array):
    # The dtype of a result computed from this array.
    return dtype_of(promote(FORMATS, stored_format(array)), array)


cdef cnp.dtype loss_dtype(cnp.ndarray scores):
    # Never half precision, in which a mean's gradient underflows.
    return working_dtype(working_precision(scores))


cdef cnp.dtype promoted_dtype(tuple values, list arrays):
    # `arrays` holds the values, converted.
    cdef Format format = FORMATS
    cdef cnp.ndarray array = None
    cdef Py_ssize_t k
    for k in range(len(values)):
        if not is_python_number(values[k]):
            array = arrays[k]
            format = promote(format, stored_format(array))
    return working_dtype(DOUBLE) if array is None else dtype_of(format, array)


cdef tuple shape_of(cnp.ndarray array):
    return (<object>array).shape


cdef tuple shape_tuple(int ndim, const Py_ssize_t* shape):
    return tuple([shape[axis] for axis in range(ndim)])


cdef int require_broadcast(cnp.ndarray array, str name, cnp.ndarray full) except -1:
    cdef ArrayView view, other
    fill_view(&view, array)
    if not broadcasts_to(&view, full.ndim, <Py_ssize_t*>full.shape):
        fill_view(&other, full)
        refuse_broadcast(&view, name, &other)
    return 0


cdef int refuse_broadcast(const ArrayView* array, str name, const ArrayView* full) except -1:
    raise ValueError(
        f"{name} has shape {shape_tuple(array.ndim, array.shape)}, which does not broadcast to "
        f"{shape_tuple(full.ndim, full.shape)}"
    )


cdef bint repeats_items(cnp.ndarray array) noexcept:
    cdef int axis
    for axis in range(array.ndim):
        if array.strides[axis] == 0 and array.shape[axis] > 1:
            return size_of(array) > 0
    return False


cdef cnp.ndarray as_rarer_out(out):
    if is_foreign(out):
        raise ForeignArray(f"out cannot be a {type(out).__name__} here")
    if not cnp.PyArray_Check(out):
        raise TypeError(f"out must be a NumPy array; got a {type(out).__name__}")
    cdef cnp.ndarray array = out
    if stored_format(array) > BFLOAT16:
        raise TypeError(
            f"out must be float16, bfloat16, float32 or float64; got dtype {array.dtype}"
        )
    if not cnp.PyArray_ISWRITEABLE(array):
        raise ValueError("out is read-only; it must be writable")
    return array


cdef int refuse_out(const ArrayView* out, int ndim, const Py_ssize_t* shape) except -1:
    if has_shape(out, ndim, shape):
        raise ValueError("out is broadcast or overlaps itself; it needs a place for every element")
    raise ValueError(
        f"out has shape {shape_tuple(out.ndim, out.shape)}, but the result has shape "
        f"{shape_tuple(ndim, shape)}"
    )


cdef cnp.ndarray checked_out(out, int ndim, const Py_ssize_t* shape):
    cdef ArrayView view
    fill_view(&view, as_out(out))
    check_out(&view, ndim, shape)
    return <cnp.ndarray>out


cdef inline cnp.ndarray empty(int ndim, const Py_ssize_t* shape, cnp.dtype dtype, like):
    # In the layout of `like`, or in C order if that is None.
    Py_INCREF(dtype)  # Either call takes this reference.
    if like is None:
        return <cnp.ndarray>new_from(&PyArray_Type, <void*>dtype, ndim, shape, NULL, NULL, 0, NULL)
    return <cnp.ndarray>new_like(<cnp.ndarray>like, cnp.NPY_KEEPORDER, <void*>dtype, False)


cdef inline cnp.ndarray allocated(int ndim, const Py_ssize_t* shape, cnp.dtype dtype, like):
    cdef size_t size = dtype.itemsize
    cdef int axis
    for axis in range(ndim):
        size *= <size_t>shape[axis]
    if size < LARGE_RESULT or not enter_cache():
        return empty(ndim, shape, dtype, like)
    try:
        return empty(ndim, shape, dtype, like)
    finally:
        leave_cache()


cdef cnp.ndarray new_array(int ndim, const Py_ssize_t* shape, cnp.dtype dtype):
    return allocated(ndim, shape, dtype, None)


cdef cnp.ndarray result_array(out, cnp.ndarray like, cnp.dtype dtype):
    if out is not None:
        return checked_out(out, like.ndim, <Py_ssize_t*>like.shape)
    if cnp.PyArray_IS_C_CONTIGUOUS(like) or repeats_items(like):
        return new_array(like.ndim, <Py_ssize_t*>like.shape, dtype)
    return allocated(like.ndim, <Py_ssize_t*>like.shape, dtype, like)


cdef cnp.ndarray copy_if_overlap(cnp.ndarray array, cnp.ndarray result, bint may_coincide):
    # The array, or a copy if writing the result would change values that are still to be read.
    cdef ArrayView source, out
    fill_view(&source, array)
    fill_view(&out, result)
    if not clobbers(&out, &source, may_coincide):
        return array
    cdef cnp.ndarray copy = allocated(source.ndim, source.shape, array.descr, array)
    cnp.PyArray_CopyInto(copy, array)
    return copy


def checked_array(value, str name):
    """as_array, for the wrapper."""
    return as_array(value, name)


def common_dtype(**values):
    """The dtype of a result computed from these arguments."""
    arrays = [as_array(value, name) for name, value in values.items()]
    return promoted_dtype(tuple(values.values()), arrays)


def new_result(out, cnp.ndarray like, cnp.dtype dtype):
    """result_array, for the wrapper."""
    return result_array(out, like, dtype)
