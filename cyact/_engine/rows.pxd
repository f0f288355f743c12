from cyact._engine.row_job cimport RowJob
from cyact._kernels.interface cimport RowKernel
from cyact._runtime.isa cimport Precision

cdef void start_rows(RowJob* job, RowKernel kernel, Precision precision) noexcept nogil
cdef int run_rows(
    RowJob* job, int ndim, const Py_ssize_t* shape, unsigned long long axes, int threads,
    double* total,
) except -1 nogil
