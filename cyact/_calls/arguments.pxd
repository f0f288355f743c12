cimport numpy as cnp

from cyact._runtime.isa cimport Precision
from cyact._engine.iterator cimport ArrayView, Format, Operand

cdef cnp.ndarray as_array(value, str name)
cdef double as_real(value, str name) except? -1
cdef unsigned long long as_axes(axis, int ndim) except? 0
cdef bint is_integer(value) except -1
cpdef int as_axis(axis, int ndim) except -1
cdef Format format_of(cnp.dtype dtype) noexcept
cdef cnp.dtype float_dtype(cnp.ndarray array)
cdef cnp.dtype promoted_dtype(tuple values, list arrays, Py_ssize_t count)
cdef cnp.dtype working_dtype(Precision precision)
cdef cnp.dtype loss_dtype(cnp.ndarray scores)
cdef object scalar_at(void* value, Precision precision)
cdef object new_scalar(double value, Precision precision)
cdef tuple shape_of(cnp.ndarray array)
cdef int require_broadcast(cnp.ndarray array, str name, cnp.ndarray full) except -1
cdef cnp.ndarray result_array(out, cnp.ndarray like, cnp.dtype dtype)
cdef cnp.ndarray checked_out(out, int ndim, const cnp.npy_intp* shape)
cdef cnp.ndarray apart_from(cnp.ndarray array, cnp.ndarray result, bint may_coincide)
cdef void attach(
    Operand* operand, cnp.ndarray array, int ndim, Precision precision, bint written
) noexcept
cdef void attach_per_row(
    Operand* operand, cnp.ndarray array, cnp.ndarray full, unsigned long long axes,
    Precision precision, bint written,
) noexcept


cdef inline ArrayView view_of(cnp.ndarray array) noexcept:
    return ArrayView(
        array.data, format_of(array.descr), <int>cnp.PyArray_ITEMSIZE(array),
        cnp.PyArray_ISBYTESWAPPED(array), array.ndim, <Py_ssize_t*>array.shape,
        <Py_ssize_t*>array.strides,
    )


cdef inline Precision precision_of(cnp.dtype dtype) noexcept:
    return <Precision>(dtype.type_num == cnp.NPY_DOUBLE)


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
    cdef bint same = array.ndim == other.ndim
    cdef int axis
    for axis in range(array.ndim if same else 0):
        same &= array.shape[axis] == other.shape[axis]
    return same
