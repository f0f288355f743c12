"""Checks an activation's parameters, for Python and for Cython callers."""

from libc.float cimport DBL_MIN, FLT_MIN
from libc.math cimport isfinite, isnan

from cyact._runtime.isa cimport SINGLE


cdef inline double rounded(double value, Precision precision) noexcept nogil:
    return <float>value if precision == SINGLE else value


cdef int check_parameter(
    const char* name, Domain domain, double value, double previous, Precision precision
) except -1 nogil:
    cdef double used = rounded(value, precision)
    cdef const char* needed
    if domain >= BOUND and isnan(used):
        needed = "a number"
    elif domain < BOUND and not isfinite(used):
        needed = "finite"
    elif domain == POSITIVE and used <= 0:
        needed = "positive"
    elif domain == POSITIVE and used < (FLT_MIN if precision == SINGLE else DBL_MIN):
        needed = "positive and not subnormal"
    elif domain == NONNEGATIVE and value < 0:
        needed = "0 or more"
    elif domain == ORDERED and used < rounded(previous, precision):
        needed = "at least low"
    else:
        return 0
    with gil:
        raise ValueError(
            f"{name.decode()} must be {needed.decode()} in "
            f"{'float32' if precision == SINGLE else 'float64'}; got {value!r}"
            + (f", with low={previous!r}" if domain == ORDERED else "")
        )
