cimport numpy as cnp

from cyact._engine.row_job cimport RowJob

cdef cnp.ndarray one_per_row(
    cnp.ndarray full, unsigned long long axes, bint keepdims, cnp.dtype dtype, out
)
cdef int run_on_rows(
    RowJob* job, cnp.ndarray full, unsigned long long axes, double* total
) except -1
