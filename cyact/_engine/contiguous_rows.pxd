from cyact._engine.row_job cimport RowJob

cdef int run_few_rows(
    RowJob* job, Py_ssize_t rows, Py_ssize_t entries, double* total
) noexcept nogil
cdef int run_matrices(
    RowJob* job, Py_ssize_t rows, Py_ssize_t entries, int threads, double* total
) except -1 nogil
