from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memset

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
    const void* shared[2]  # Inputs with a value for each column...
    void* sums[2]  # ...and such outputs.
    const void* table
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
cdef int checked_biased(
    const char* activation, bint backward, Precision precision, Matrices arrays
) except -1 nogil
cdef int checked_dropout(
    Precision precision, const void* x, void* out, Py_ssize_t n, double rate, uint64_t seed
) except -1 nogil


cdef inline Matrices no_matrices(Py_ssize_t rows, Py_ssize_t columns) noexcept nogil:
    cdef Matrices arrays
    memset(&arrays, 0, sizeof(arrays))
    arrays.rows, arrays.columns = rows, columns
    return arrays
