from cyact._engine.contiguous cimport DenseRows
from cyact._engine.blocks cimport Kernel
from cyact._runtime.isa cimport Precision
from cyact._kernels.interface cimport RowLoops

cdef int checked_elements(const Kernel* kernel, void** arrays, Py_ssize_t n) except -1 nogil
cdef double checked_loss(
    Kernel kernel, void** arrays, Py_ssize_t n, bint takes_probabilities
) except? -1 nogil
cdef double checked_rows(
    const RowLoops* loops, Precision precision, DenseRows arrays, bint summed
) except? -1 nogil
