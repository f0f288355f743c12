from cython cimport floating
from libc.stdint cimport int64_t

from cyact._core.elements cimport Kernel
from cyact._core.isa cimport Precision
from cyact._loops.interface cimport RowLoops


cdef struct DenseRows:  # C-contiguous matrices in the working precision. Most may be NULL.
    const void* first
    const void* second
    const int64_t* labels
    void* result
    void* hessian
    void* row_results
    Py_ssize_t rows
    Py_ssize_t columns


cdef int run_dense_rows(
    const RowLoops* loops, Precision precision, DenseRows arrays, int threads, double* total
) except -1 nogil

cdef int map_views(
    const Kernel* kernel, const floating[::1] x, const floating[::1] second, floating[::1] out
) except -1
cdef int map_row_views(
    const RowLoops* loops, const floating[:, ::1] x, const floating[:, ::1] second,
    floating[:, ::1] out,
) except -1


cdef enum:
    # From here on a call goes through memoryviews. Below, acquiring them costs as much as the loop.
    WORTH_A_VIEW = 65536
