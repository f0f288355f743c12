cdef enum Precision:
    SINGLE
    DOUBLE
    STORED_FLOAT16  # Some element loops convert these as they go, and compute in single.
    STORED_BFLOAT16

cdef void* find_loop(str name, Precision precision) except? NULL


cdef inline Py_ssize_t item_bytes(Precision precision) noexcept nogil:
    return 4 << precision if precision <= DOUBLE else 2
