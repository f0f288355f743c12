cimport numpy as cnp

from cyact._engine.row_job cimport RowJob
from cyact._engine.row_operation cimport RowOperation

cdef int declare(RowOperation* operation, spec) except -1
cdef cnp.ndarray one_per_row(
    cnp.ndarray full, unsigned long long axes, bint keepdims, cnp.dtype dtype, out
)
cdef int run_on_rows(
    RowJob* job, cnp.ndarray full, unsigned long long axes, double* total
) except -1
cdef cnp.ndarray converted_once(cnp.ndarray array, cnp.ndarray x, cnp.dtype dtype, bint finite)
