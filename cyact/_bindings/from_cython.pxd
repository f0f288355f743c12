from libc.stdint cimport int64_t

from cyact._engine.blocks cimport Kernel
from cyact._kernels.interface cimport RowKernel
from cyact._runtime.isa cimport Precision

cdef enum Target:  # What an element-wise loss's target must hold, by the names in cyact._spec.
    REALS
    PROBABILITIES
    COUNTS


cdef struct Matrices:  # C-contiguous, and in the working precision. Most may be NULL.
    const void* first
    const void* second
    const int64_t* labels
    void* result
    void* hessian
    void* row_results
    Py_ssize_t rows
    Py_ssize_t columns


cdef int checked_elements(const Kernel* kernel, void** arrays, Py_ssize_t n) except -1 nogil
cdef double checked_loss(
    Kernel kernel, void** arrays, Py_ssize_t n, Target target
) except? -1 nogil
cdef int check_logits(Precision precision, Matrices arrays) except -1 nogil
cdef double checked_rows(
    RowKernel kernel, Precision precision, Matrices arrays, const double* parameters, bint summed
) except? -1 nogil
