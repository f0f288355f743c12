cimport numpy as cnp

from cyact._runtime.isa cimport SINGLE, Precision
from cyact._engine.iterator cimport (
    BFLOAT16, C_ORDER, FLOAT32, FLOAT64, FORMATS, FORTRAN_ORDER, ArrayView, Format, Operand,
    broadcast_operand, per_row_operand,
)
from cyact._engine.validator cimport has_shape, overlaps_itself, promote

cdef extern from "numpy/arrayscalars.h":
    """
    #define cyact_blank_float32() PyArrayScalar_New(Float)
    #define cyact_blank_float64() PyArrayScalar_New(Double)
    """
    object blank_float32 "cyact_blank_float32"()
    object blank_float64 "cyact_blank_float64"()
    ctypedef struct PyFloatScalarObject:
        float obval
    ctypedef struct PyDoubleScalarObject:
        double obval

cdef cnp.ndarray as_array(value, str name)
cdef double as_real(value, str name) except? -1
cdef unsigned long long as_axes(axis, int ndim) except? 0
cdef bint is_integer(value) except -1
cpdef int as_axis(axis, int ndim) except -1
cdef Format format_of(cnp.dtype dtype) noexcept
cdef cnp.dtype float_dtype(cnp.ndarray array)
cdef cnp.dtype promoted_dtype(tuple values, list arrays)
cdef cnp.dtype working_dtype(Precision precision)
cdef cnp.dtype loss_dtype(cnp.ndarray scores)
cdef tuple shape_of(cnp.ndarray array)
cdef tuple shape_tuple(int ndim, const Py_ssize_t* shape)
cdef int require_broadcast(cnp.ndarray array, str name, cnp.ndarray full) except -1
cdef int refuse_broadcast(const ArrayView* array, str name, const ArrayView* full) except -1
cdef cnp.ndarray new_array(int ndim, const Py_ssize_t* shape, cnp.dtype dtype)
cdef cnp.ndarray result_array(out, cnp.ndarray like, cnp.dtype dtype)
cdef cnp.ndarray as_rarer_out(out)
cdef int refuse_out(const ArrayView* out, int ndim, const Py_ssize_t* shape) except -1
cdef cnp.ndarray checked_out(out, int ndim, const Py_ssize_t* shape)
cdef cnp.ndarray copy_if_overlap(cnp.ndarray array, cnp.ndarray result, bint may_coincide)


cdef inline Format stored_format(cnp.ndarray array) noexcept:
    cdef int number = cnp.PyArray_TYPE(array)
    if number == cnp.NPY_FLOAT or number == cnp.NPY_DOUBLE:  # These need no call.
        return FLOAT32 if number == cnp.NPY_FLOAT else FLOAT64
    return format_of(array.descr)


cdef inline bint is_python_number(value) noexcept:
    # These take the dtype of the arrays beside them.
    return type(value) is float or type(value) is int or type(value) is bool


cdef inline void fill_view(ArrayView* view, cnp.ndarray array) noexcept:
    # In place, since to copy a struct that was just written stalls the CPU. The caller keeps the
    # array alive.
    cdef int orders = (C_ORDER * cnp.PyArray_IS_C_CONTIGUOUS(array)
                       | FORTRAN_ORDER * cnp.PyArray_IS_F_CONTIGUOUS(array))
    view.data, view.itemsize = array.data, <int>cnp.PyArray_ITEMSIZE(array)
    view.format, view.swapped = stored_format(array), cnp.PyArray_ISBYTESWAPPED(array)
    view.orders = orders if cnp.PyArray_ISBEHAVED_RO(array) else 0
    view.ndim, view.size = array.ndim, size_of(array)
    view.shape, view.strides = <Py_ssize_t*>array.shape, <Py_ssize_t*>array.strides


cdef inline cnp.ndarray as_out(out):
    if cnp.PyArray_CheckExact(out) and stored_format(<cnp.ndarray>out) <= BFLOAT16 and (
        cnp.PyArray_ISWRITEABLE(<cnp.ndarray>out)
    ):
        return <cnp.ndarray>out
    return as_rarer_out(out)


cdef inline int check_out(const ArrayView* out, int ndim, const Py_ssize_t* shape) except -1:
    if not has_shape(out, ndim, shape) or overlaps_itself(out):
        refuse_out(out, ndim, shape)
    return 0


cdef inline void attach(
    Operand* operand, cnp.ndarray array, int ndim, Precision precision, bint written
) noexcept:
    cdef ArrayView view
    fill_view(&view, array)
    broadcast_operand(operand, &view, ndim, precision, written)


cdef inline void attach_per_row(
    Operand* operand, cnp.ndarray array, cnp.ndarray full, unsigned long long axes,
    Precision precision, bint written,
) noexcept:
    cdef ArrayView view
    fill_view(&view, array)
    per_row_operand(operand, &view, full.ndim, <Py_ssize_t*>full.shape, axes, precision, written)


cdef inline Precision precision_of(cnp.dtype dtype) noexcept:
    return <Precision>(dtype.type_num == cnp.NPY_DOUBLE)


cdef inline Precision working_precision(cnp.ndarray array) noexcept:
    return <Precision>(promote(FORMATS, stored_format(array)) == FLOAT64)


cdef inline object new_scalar(double value, Precision precision):
    if precision == SINGLE:
        scalar = blank_float32()
        (<PyFloatScalarObject*>scalar).obval = <float>value
    else:
        scalar = blank_float64()
        (<PyDoubleScalarObject*>scalar).obval = value
    return scalar


cdef inline object returned(cnp.ndarray result, out):
    # What the caller gets: their own `out`, or a NumPy scalar in place of a 0-d array.
    if out is not None:
        return out
    return result if result.ndim else cnp.PyArray_ToScalar(result.data, result)


cdef inline bint is_dense(array, int type_num) noexcept:
    # A plain C-contiguous array of that type.
    return (cnp.PyArray_CheckExact(array) and cnp.PyArray_TYPE(<cnp.ndarray>array) == type_num
            and cnp.PyArray_ISCARRAY_RO(<cnp.ndarray>array))


# NumPy's own versions of these two are calls, which a small array would notice.

cdef inline Py_ssize_t size_of(cnp.ndarray array) noexcept:
    cdef Py_ssize_t size = 1
    cdef int axis
    for axis in range(array.ndim):
        size *= array.shape[axis]
    return size


cdef inline bint same_shape(cnp.ndarray array, cnp.ndarray other) noexcept:
    cdef ArrayView view
    view.ndim, view.shape = array.ndim, <Py_ssize_t*>array.shape
    return has_shape(&view, other.ndim, <Py_ssize_t*>other.shape)
