# cython: cdivision=True, boundscheck=False, wraparound=False
# The rules for arrays, for Python, Cython and Numba alike. None needs the GIL. Those on arrays
# give a verdict, and the caller words the error. What every small call needs is inline.

from cyact._engine.iterator cimport BFLOAT16, FLOAT16, FLOAT32, FLOAT64, FORMATS, ArrayView, Format
from cyact._runtime.isa cimport Precision

cdef enum Domain:  # Of a parameter. DOMAINS has the names that cyact._spec uses.
    REAL
    POSITIVE
    NONNEGATIVE
    UNROUNDED  # Positive and finite as a double, whatever the precision. It may be subnormal.
    UNROUNDED_OR_ZERO
    UNIT  # From 0 to 1, as a double.
    BOUND
    ORDERED

cdef (double, double) domain_range(Domain domain, Precision precision) noexcept nogil
cdef int check_parameter(
    const char* name, Domain domain, double value, double previous, Precision precision
) except -1 nogil
cdef bint search_for_overlap(const ArrayView* array, const ArrayView* other) noexcept nogil
cdef bint search_for_self_overlap(const ArrayView* array) noexcept nogil


cdef inline bint is_unrounded(Domain domain) noexcept nogil:
    return UNROUNDED <= domain <= UNIT


cdef inline Format promote(Format result, Format data) noexcept nogil:
    # A result's format, given one more data argument. FORMATS stands for none so far, and Python's
    # numbers have no say.
    data = data if data <= BFLOAT16 else FLOAT64
    if result == FORMATS or result == data:
        return data
    return FLOAT64 if result == FLOAT64 or data == FLOAT64 else FLOAT32


cdef inline int normalized_axis(Py_ssize_t axis, int ndim) noexcept nogil:
    # Counted from the front, or −1 if there is no such axis.
    return <int>(axis + ndim if axis < 0 else axis) if -ndim <= axis < ndim else -1


cdef inline bint add_axis(unsigned long long* axes, Py_ssize_t axis, int ndim) noexcept nogil:
    # Sets the axis's bit. False if it is out of range or repeated. A number is a row of one.
    cdef int position = normalized_axis(axis, max(ndim, 1))
    if position < 0 or axes[0] >> position & 1:
        return False
    axes[0] |= 1ULL << position
    return True


cdef inline int reduced_shape(
    int ndim, const Py_ssize_t* shape, unsigned long long axes, bint keepdims, Py_ssize_t* reduced
) noexcept nogil:
    # Fills in the shape with one value for each row, and returns its length.
    cdef int count = 0, axis
    for axis in range(ndim):
        if keepdims or not axes >> axis & 1:
            reduced[count] = 1 if axes >> axis & 1 else shape[axis]
            count += 1
    return count


cdef inline bint has_shape(
    const ArrayView* array, int ndim, const Py_ssize_t* shape
) noexcept nogil:
    cdef int axis
    if array.ndim != ndim:
        return False
    for axis in range(ndim):
        if array.shape[axis] != shape[axis]:
            return False
    return True


cdef inline bint broadcasts_to(
    const ArrayView* array, int ndim, const Py_ssize_t* shape
) noexcept nogil:
    cdef int extra = ndim - array.ndim, axis
    if extra < 0:
        return False
    for axis in range(array.ndim):
        if array.shape[axis] != shape[extra + axis] and array.shape[axis] != 1:
            return False
    return True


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


cdef inline bint overlaps_itself(const ArrayView* array) noexcept nogil:
    return not array.orders and search_for_self_overlap(array)


cdef inline bint overlap(const ArrayView* array, const ArrayView* other) noexcept nogil:
    if not (array.orders and other.orders):
        return search_for_overlap(array, other)
    return max(array.data, other.data) < min(array.data + array.size * array.itemsize,
                                             other.data + other.size * other.itemsize)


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
    return overlap(out, source) and not (may_be_in_place and coincide(out, source))


cdef inline double probability_slack(Format format) noexcept nogil:
    # How far rounding may take a probability outside [0, 1]: a half type's epsilon, or eight of
    # float32's. float64 gets that too, since its values often come from float32.
    return 1.0 / (1 << (7 if format == BFLOAT16 else 10 if format == FLOAT16 else 20))
