from libc.stdint cimport int64_t

from cyact._engine.blocks cimport Kernel
from cyact._runtime.isa cimport Precision
from cyact._kernels.interface cimport RowLoops


cdef struct DenseRows:  # C-contiguous matrices in the working precision. Most may be NULL.
    const void* first
    const void* second
    const int64_t* labels
    void* result
    void* hessian
    void* row_results
    Py_ssize_t rows
    Py_ssize_t columns
    bint ignores_labels


cdef int run_dense_rows(
    const RowLoops* loops, Precision precision, DenseRows arrays, int threads, double* total
) except -1 nogil
cdef double run_contiguous(
    const Kernel* kernel, void** arrays, Py_ssize_t n, int threads
) except? -1 nogil
