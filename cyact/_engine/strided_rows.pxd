from cyact._engine.row_job cimport RowJob

cdef int run_strided_rows(
    RowJob* job, int ndim, const Py_ssize_t* shape, unsigned long long axes, int threads,
    double* total,
) except -1 nogil
