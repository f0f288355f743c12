from cyact._runtime.isa cimport Precision

cdef enum Domain:  # In the order of cyact._spec's names for them.
    REAL
    POSITIVE
    NONNEGATIVE
    BOUND
    ORDERED

cdef int check_parameter(
    const char* name, Domain domain, double value, double previous, Precision precision
) except -1 nogil
