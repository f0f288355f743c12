from cyact._runtime.isa cimport Precision
from cyact._engine.tiles cimport RowJob
from cyact._kernels.interface cimport RowLoops

cdef void start_rows(RowJob* job, const RowLoops* loops, Precision precision) noexcept nogil
cdef void set_temperature(RowJob* job, double temperature) noexcept nogil
cdef int run_rows(
    RowJob* job, int ndim, const Py_ssize_t* shape, unsigned long long axes, int threads,
    double* total,
) except -1 nogil
