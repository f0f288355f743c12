cimport numpy as cnp
from libc.stdint cimport int64_t

from cyact._engine.maps cimport Kernel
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

# These take contiguous arrays in the working precision. `second` may be None.
cdef int map_arrays(
    const Kernel* kernel, cnp.ndarray x, cnp.ndarray second, cnp.ndarray out
) except -1
cdef int map_matrices(
    const RowLoops* loops, cnp.ndarray x, cnp.ndarray second, cnp.ndarray out
) except -1


cdef enum:
    # From here on a call goes through memoryviews. Below, acquiring them would slow a cheap loop.
    WORTH_A_VIEW = 262144
