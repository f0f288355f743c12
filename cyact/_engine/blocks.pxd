# cython: cdivision=True, boundscheck=False, wraparound=False
# What the routes of an element-wise call share: a loop on one block, and the sum over the blocks.

from cyact._engine.iterator cimport neumaier_sum
from cyact._kernels.interface cimport ElementLoop
from cyact._runtime.isa cimport Precision
from cyact._runtime.memory cimport free_scratch, new_scratch


cdef struct Kernel:  # An element loop, ready to call.
    ElementLoop loop
    Precision precision
    int inputs
    int arrays  # Inputs and outputs. If the first output has no data, it is summed.
    const double* parameters


cdef inline bint is_in_place(const Kernel* kernel, void** arrays) noexcept nogil:
    cdef int output, k
    for output in range(kernel.inputs, kernel.arrays):
        for k in range(kernel.inputs):
            if arrays[k] == arrays[output]:
                return True
    return False


cdef inline double apply(
    const Kernel* kernel, void** arrays, Py_ssize_t n, bint streaming
) noexcept nogil:
    return kernel.loop(arrays, n, kernel.parameters, streaming)


cdef inline double* new_totals(Py_ssize_t blocks, double* sole) except NULL nogil:
    # A place for each block's sum, so that the order of adding never depends on the threads.
    return sole if blocks == 1 else <double*>new_scratch(blocks * sizeof(double))


cdef inline double sum_and_free(double* totals, Py_ssize_t blocks) noexcept nogil:
    if blocks == 1:
        return totals[0]
    cdef double total = neumaier_sum(totals, blocks, 1)
    free_scratch(totals)
    return total
