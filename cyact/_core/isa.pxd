cdef enum Precision:
    SINGLE
    DOUBLE

cdef void* find_loop(str name, Precision precision) except? NULL
