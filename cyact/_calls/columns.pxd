cimport numpy as cnp

cdef void add_to_rows(cnp.ndarray rows, cnp.ndarray addend) noexcept
cdef int add_up_rows(cnp.ndarray rows, cnp.ndarray totals) except -1
