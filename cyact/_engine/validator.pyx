"""The rules that are too long to be inline: parameters' domains, and the search for overlap."""

from libc.float cimport DBL_MAX, DBL_MIN, FLT_MAX, FLT_MIN
from libc.math cimport INFINITY, isfinite, isnan

from cyact._engine.iterator cimport MAX_AXES, ceil_divide
from cyact._runtime.isa cimport DOUBLE, SINGLE

cdef enum:
    MAX_STEPS = 1000  # A search that takes more counts as an overlap, which is the safe answer.

DOMAINS = {
    "real": REAL, "positive": POSITIVE, "nonnegative": NONNEGATIVE, "unrounded": UNROUNDED,
    "unrounded_or_zero": UNROUNDED_OR_ZERO, "unit": UNIT, "bound": BOUND,
    "ordered": ORDERED,
}
UNROUNDED_DOMAINS = {
    UNROUNDED: "be positive and finite", UNROUNDED_OR_ZERO: "be 0 or positive, and finite",
    UNIT: "lie in [0, 1]",
}


cdef (double, double) domain_range(Domain domain, Precision precision) noexcept nogil:
    # Of the parameter once it is rounded. An ORDERED one also starts at the one before it.
    cdef double high = INFINITY if domain >= BOUND else FLT_MAX if precision == SINGLE else DBL_MAX
    if is_unrounded(domain):
        return 5e-324 if domain == UNROUNDED else 0, 1 if domain == UNIT else DBL_MAX
    if domain == POSITIVE:
        return FLT_MIN if precision == SINGLE else DBL_MIN, high
    return 0 if domain == NONNEGATIVE else -high, high


def parameter_range(str domain, bint single):
    """domain_range for code that Numba inlines, and whether it applies before rounding."""
    low, high = domain_range(DOMAINS[domain], SINGLE if single else DOUBLE)
    return low, high, is_unrounded(DOMAINS[domain])


cdef inline double rounded(double value, Precision precision) noexcept nogil:
    return <float>value if precision == SINGLE else value


cdef int check_parameter(
    const char* name, Domain domain, double value, double previous, Precision precision
) except -1 nogil:
    cdef double used = value if is_unrounded(domain) else rounded(value, precision)
    low, high = domain_range(domain, precision)
    if (rounded(previous, precision) if domain == ORDERED else low) <= used <= high:
        return 0
    with gil:
        if is_unrounded(domain):
            raise ValueError(f"{name.decode()} must {UNROUNDED_DOMAINS[domain]}; got {value!r}")
        if domain >= BOUND:
            needed = "a number" if isnan(used) else "at least low"
        elif not isfinite(used):
            needed = "finite"
        elif domain == POSITIVE:
            needed = "positive and not subnormal" if used > 0 else "positive"
        else:
            needed = "0 or more"
        raise ValueError(
            f"{name.decode()} must be {needed} in "
            f"{'float32' if precision == SINGLE else 'float64'}; got {value!r}"
            + (f", with low={previous!r}" if domain == ORDERED else "")
        )


# Two items share a byte if Σ stride·index, over the axes of both arrays, falls in a small range.
# That is a bounded linear Diophantine problem, solved here by a depth-first search from the largest
# stride down. For slices of ordinary arrays it takes a step or two for each axis.

cdef struct Term:  # stride·index, for an index from 0 to `last`.
    Py_ssize_t stride
    Py_ssize_t last


cdef inline (char*, char*) extent(const ArrayView* array) noexcept nogil:
    # The addresses of the lowest item and of the highest.
    cdef Py_ssize_t below = 0, above = 0, reach
    cdef int axis
    for axis in range(array.ndim):
        reach = array.strides[axis] * (array.shape[axis] - 1)
        below, above = below + min(reach, 0), above + max(reach, 0)
    return array.data + below, array.data + above


cdef int add_terms(Term* terms, int count, const ArrayView* array) noexcept nogil:
    # An insertion sort, with the largest stride first. Returns the new count.
    cdef Py_ssize_t stride
    cdef int axis, place
    for axis in range(array.ndim):
        if array.shape[axis] > 1:
            stride, place = max(array.strides[axis], -array.strides[axis]), count
            while place and terms[place - 1].stride < stride:
                terms[place] = terms[place - 1]
                place -= 1
            terms[place] = Term(stride, array.shape[axis] - 1)
            count += 1
    return count


cdef bint reaches(
    const Term* terms, int count, Py_ssize_t low, Py_ssize_t high, int* steps
) noexcept nogil:
    # Whether the terms can add up to a number from low to high.
    cdef Py_ssize_t stride = terms[0].stride if count else 0, last = 0, rest = 0, index
    cdef int k
    if high < 0 or not stride:
        return low <= 0 <= high
    while count and terms[0].stride == stride:  # Terms of one stride act as one.
        last += terms[0].last
        terms, count = terms + 1, count - 1
    for k in range(count):
        rest += terms[k].stride * terms[k].last
    for index in range(ceil_divide(low - rest, stride), min(high // stride, last) + 1):
        steps[0] += 1
        if steps[0] > MAX_STEPS or reaches(
            terms, count, low - index * stride, high - index * stride, steps
        ):
            return True
    return False


cdef bint search_for_overlap(const ArrayView* array, const ArrayView* other) noexcept nogil:
    cdef Term[2 * <int>MAX_AXES] terms
    cdef int steps = 0
    low, high = extent(array)
    other_low, other_high = extent(other)
    if (high + array.itemsize <= other_low or other_high + other.itemsize <= low
            or not array.size or not other.size):
        return False
    # Counting up from one's lowest item and down from the other's highest, the two must meet.
    cdef Py_ssize_t gap = other_high - low
    cdef int count = add_terms(terms, add_terms(terms, 0, array), other)
    return reaches(terms, count, gap - array.itemsize + 1, gap + other.itemsize - 1, &steps)


cdef bint search_for_self_overlap(const ArrayView* array) noexcept nogil:
    # Two indices first differ on some axis, by 1 to `last`. On later ones it is −last to last.
    cdef Term[<int>MAX_AXES] terms
    cdef int count = add_terms(terms, 0, array), steps = 0, k
    cdef Py_ssize_t later = 0, gap
    cdef Term term
    for k in range(count - 1, -1, -1):
        term, gap = terms[k], later - terms[k].stride
        terms[k].last = term.last - 1
        if gap > -array.itemsize and reaches(
            &terms[k], count - k, gap - array.itemsize + 1, gap + array.itemsize - 1, &steps
        ):
            return array.size > 0
        terms[k].last = 2 * term.last
        later += term.stride * term.last
    return False
