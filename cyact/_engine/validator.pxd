# cython: cdivision=True, boundscheck=False, wraparound=False
# The rules for arrays, for Python, Cython and Numba alike. They give verdicts without the GIL, and
# the caller words the error. What every small call needs is inline.

from cyact._engine.iterator cimport BFLOAT16, FLOAT16, ArrayView, Format

cdef bint overlaps_itself(const ArrayView* array) noexcept nogil
cdef bint overlap(const ArrayView* array, const ArrayView* other) noexcept nogil


cdef inline bint has_shape(
    const ArrayView* array, int ndim, const Py_ssize_t* shape
) noexcept nogil:
    cdef bint same = array.ndim == ndim
    cdef int axis
    for axis in range(ndim if same else 0):
        same &= array.shape[axis] == shape[axis]
    return same


cdef inline bint broadcasts_to(
    const ArrayView* array, int ndim, const Py_ssize_t* shape
) noexcept nogil:
    cdef int extra = ndim - array.ndim, axis
    cdef bint fits = extra >= 0
    for axis in range(array.ndim if fits else 0):
        fits &= array.shape[axis] == 1 or array.shape[axis] == shape[extra + axis]
    return fits


cdef inline int broadcast_shape(
    const ArrayView* array, const ArrayView* other, Py_ssize_t* shape
) noexcept nogil:
    # Fills in the shape that both broadcast to. Returns its length, or -1 if there is none.
    cdef int ndim = max(array.ndim, other.ndim), back
    for back in range(1, ndim + 1):
        shape[ndim - back] = array.shape[array.ndim - back] if back <= array.ndim else 1
        if shape[ndim - back] == 1 and back <= other.ndim:
            shape[ndim - back] = other.shape[other.ndim - back]
    return ndim if broadcasts_to(other, ndim, shape) else -1


cdef inline bint coincide(const ArrayView* array, const ArrayView* other) noexcept nogil:
    cdef bint same = (array.data == other.data and array.itemsize == other.itemsize
                      and has_shape(array, other.ndim, other.shape))
    cdef int axis
    for axis in range(array.ndim if same else 0):
        same &= array.strides[axis] == other.strides[axis] or array.shape[axis] == 1
    return same


cdef inline bint clobbers(
    const ArrayView* out, const ArrayView* source, bint may_be_in_place
) noexcept nogil:
    # Whether writing `out` could change values of `source` that are still to be read.
    return not (may_be_in_place and coincide(out, source)) and overlap(out, source)


cdef inline double probability_slack(Format format) noexcept nogil:
    # How far rounding may take a probability outside [0, 1]: a half type's epsilon, or eight of
    # float32's. float64 gets that too, since its values often come from float32.
    return 1.0 / (1 << (7 if format == BFLOAT16 else 10 if format == FLOAT16 else 20))
