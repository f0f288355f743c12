# cython: cdivision=True, boundscheck=False, wraparound=False
# What the routes of an element-wise call share: a loop on one block, and the sum over the blocks.

from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memset

from cyact._engine.iterator cimport neumaier_sum
from cyact._kernels.interface cimport LANES, MOST_ARRAYS, ElementLoop
from cyact._runtime.isa cimport Precision, item_bytes, total_of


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


cdef inline void** skipped(
    const Kernel* kernel, void** arrays, Py_ssize_t n, void** rest
) noexcept nogil:
    cdef int k
    for k in range(kernel.arrays):
        rest[k] = <char*>arrays[k] + n * item_bytes(kernel.precision) if arrays[k] else NULL
    return rest


cdef inline double apply(
    const Kernel* kernel, void** arrays, Py_ssize_t n, bint streaming
) noexcept nogil:
    # What is left after the whole steps goes through the same loop, and gets the same bits.
    cdef double[<int>MOST_ARRAYS][<int>LANES] padded
    cdef void* last[<int>MOST_ARRAYS]
    cdef Py_ssize_t size = item_bytes(kernel.precision), step = LANES << (size == 2)
    cdef Py_ssize_t left = n & (step - 1), body = n - left
    cdef double total = kernel.loop(arrays, body, kernel.parameters, streaming) if body else 0
    cdef char* terms = <char*>padded[kernel.inputs]
    cdef int k
    if not left:
        return total
    if body and not is_in_place(kernel, arrays):  # The last step can simply overlap the others.
        skipped(kernel, arrays, n - step, last)
        if not last[kernel.inputs]:
            last[kernel.inputs] = terms
        kernel.loop(last, step, kernel.parameters, False)
        terms += (step - left) * size
    else:
        for k in range(kernel.arrays):
            last[k] = padded[k]
        for k in range(kernel.inputs):
            memset(last[k], 0, sizeof(padded[k]))
            memcpy(last[k], <char*>arrays[k] + body * size, left * size)
        kernel.loop(last, step, kernel.parameters, False)
        for k in range(kernel.inputs, kernel.arrays):
            if arrays[k]:
                memcpy(<char*>arrays[k] + body * size, last[k], left * size)
    return 0 if arrays[kernel.inputs] else total + total_of(kernel.precision, terms, left)


cdef inline double* new_totals(Py_ssize_t blocks, double* sole) except NULL nogil:
    # A place for each block's sum, so that the order of adding never depends on the threads.
    cdef double* totals = sole if blocks == 1 else <double*>malloc(blocks * sizeof(double))
    if not totals:
        with gil:
            raise MemoryError()
    return totals


cdef inline double sum_and_free(double* totals, Py_ssize_t blocks) noexcept nogil:
    if blocks == 1:
        return totals[0]
    cdef double total = neumaier_sum(totals, blocks, 1)
    free(totals)
    return total
