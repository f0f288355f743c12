# cython: cdivision=True, boundscheck=False, wraparound=False
# Contiguous arrays beside one input that repeats, such as a bias or a number. That is written out
# for a stretch, and then they all take the contiguous route, however short the rows are.

from libc.string cimport memcpy

from cyact._engine.blocks cimport Kernel, apply
from cyact._engine.contiguous cimport run_contiguous
from cyact._engine.iterator cimport IterSpace, Operand, is_flat, keeps_subnormals, stage_line
from cyact._kernels.interface cimport MAX_ARRAYS, ElementLoop
from cyact._runtime.float_mode cimport enter_mode, leave_mode
from cyact._runtime.isa cimport item_bytes
from cyact._runtime.memory cimport free_scratch, new_scratch

cdef enum:
    STRETCH = 2048  # Elements, for each call of the loop.
    MAX_PERIOD = 8192  # A longer one is a long enough run by itself.


cdef struct Cycle:
    const Kernel* kernel
    int operand
    Py_ssize_t period
    char* values  # A period and a stretch of them.


cdef inline Cycle find_cycle(
    const Kernel* kernel, const IterSpace* space, const Operand* operands
) noexcept nogil:
    # Its operand is −1 if the arrays are not like this.
    cdef Cycle cycle = Cycle(kernel, -1, space.shape[0] if space.ndim == 2 else 1, NULL)
    cdef int k
    if space.ndim > 2 or cycle.period > MAX_PERIOD or space.size < 2 * (STRETCH + cycle.period):
        return cycle
    for k in range(kernel.arrays):
        if not operands[k].data or is_flat(space, operands, k):
            continue
        if k >= kernel.inputs or cycle.operand >= 0 or space.strides[space.ndim - 1][k]:
            return Cycle(kernel, -1, 0, NULL)
        cycle.operand = k
    return cycle


cdef inline double apply_cycle(
    char** given, Py_ssize_t n, const Cycle* cycle, bint streaming
) noexcept nogil:
    # An ElementLoop. The address that it is given for the cycle tells only how far along it is.
    cdef Py_ssize_t size = item_bytes(cycle.kernel.precision), step = STRETCH % cycle.period, at = 0
    cdef Py_ssize_t phase = (given[cycle.operand] - cycle.values) // size % cycle.period
    cdef void* arrays[<int>MAX_ARRAYS]
    cdef double total = 0
    cdef int k
    while at < n:
        for k in range(cycle.kernel.arrays):
            arrays[k] = given[k] + at * size if given[k] else NULL
        arrays[cycle.operand] = cycle.values + phase * size
        total += apply(cycle.kernel, arrays, min(n - at, <Py_ssize_t>STRETCH), streaming)
        phase += step - cycle.period if phase + step >= cycle.period else step
        at += STRETCH
    return total


cdef inline double run_cycle(
    Cycle cycle, const IterSpace* space, const Operand* operands, int threads
) except? -1 nogil:
    cdef Kernel kernel = cycle.kernel[0]
    cdef Py_ssize_t size = item_bytes(kernel.precision), done = cycle.period * size
    cdef Py_ssize_t end = (done + STRETCH * size + 63) // 64 * 64
    cdef char* memory = <char*>new_scratch(end + 128 + 8 * cycle.period)
    cdef void* arrays[<int>MAX_ARRAYS]
    cdef int k
    for k in range(kernel.arrays):
        arrays[k] = operands[k].data
    # Placed as the last array is, so that blocks start on its cache lines too.
    cycle.values = memory + (<size_t>arrays[kernel.arrays - 1] - <size_t>memory) % 64 // 8 * 8
    cdef bint flush = not keeps_subnormals(operands, kernel.arrays)
    cdef unsigned mode = enter_mode(flush)
    stage_line(space, operands, cycle.operand, 0, cycle.period, cycle.values, cycle.values + end)
    leave_mode(mode)
    while done < end:
        memcpy(cycle.values + done, cycle.values, min(done, end - done))
        done *= 2
    kernel.loop, kernel.parameters = <ElementLoop>apply_cycle, <double*>&cycle
    arrays[cycle.operand] = cycle.values
    try:
        return run_contiguous(&kernel, arrays, space.size, flush, threads)
    finally:
        free_scratch(memory)
