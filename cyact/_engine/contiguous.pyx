"""Walks contiguous arrays of the type that a loop takes, in blocks that threads share."""

from cython cimport view
from libc.stdint cimport uint16_t

from cyact._engine.blocks cimport apply, is_in_place, new_totals, sum_and_free
from cyact._engine.iterator cimport MAX_TASK, ceil_divide, task_size
from cyact._kernels.interface cimport MAX_ARRAYS
from cyact._runtime.cyact_pool cimport Queue, next_task, share_work
from cyact._runtime.float_mode cimport enter_mode, leave_mode
from cyact._runtime.isa cimport DOUBLE, SINGLE, item_bytes
from cyact._runtime.streaming cimport finish_streaming, is_worth_streaming

ctypedef fused stored:
    float
    double
    uint16_t  # Either half type.

# These own nothing, so copies of them need no reference counting.
cdef float[::view.indirect_contiguous, ::1] NO_FLOATS
cdef double[::view.indirect_contiguous, ::1] NO_DOUBLES
cdef uint16_t[::view.indirect_contiguous, ::1] NO_HALVES


cdef struct ContiguousJob:
    const Kernel* kernel
    void** arrays
    Py_ssize_t n
    Py_ssize_t head  # The first block also takes this many elements before it.
    Py_ssize_t block
    bint flush
    bint streaming
    double* totals  # One for each block, or NULL.


cdef inline void walk_blocks(
    const ContiguousJob* job, stored[::view.indirect_contiguous, ::1] arrays, Queue* queue
) noexcept nogil:
    # arrays[k, i] is element i of array k. Every thread runs this loop, on the blocks that it wins.
    cdef void* block[<int>MAX_ARRAYS]
    cdef Py_ssize_t index, start, k
    cdef double total
    while (index := next_task(queue)) >= 0:
        start = job.head + index * job.block
        if index == 0 and start:
            apply(job.kernel, job.arrays, start, False)
        for k in range(arrays.shape[0]):
            block[k] = &arrays[k, start] if job.arrays[k] else NULL
        total = apply(job.kernel, block, min(job.block, arrays.shape[1] - start), job.streaming)
        if job.totals:
            job.totals[index] = total


cdef inline void borrow_and_walk(
    const ContiguousJob* job, stored[::view.indirect_contiguous, ::1] arrays, Queue* queue
) noexcept nogil:
    # Points an empty memoryview at the caller's memory. To acquire buffers takes the GIL, which
    # Numba and Cython callers lack, and a fifth of the time of a relu on 10^4 elements.
    arrays._data = <char*>job.arrays
    arrays.shape[0], arrays.shape[1] = job.kernel.arrays, job.n
    arrays.strides[0], arrays.strides[1] = sizeof(void*), sizeof(stored)
    arrays.suboffsets[0], arrays.suboffsets[1] = 0, -1
    walk_blocks(job, arrays, queue)


cdef void take_blocks(void* argument, Queue* queue) noexcept nogil:
    cdef const ContiguousJob* job = <ContiguousJob*>argument
    cdef unsigned mode = enter_mode(job.flush)
    if job.kernel.precision == SINGLE:
        borrow_and_walk(job, NO_FLOATS, queue)
    elif job.kernel.precision == DOUBLE:
        borrow_and_walk(job, NO_DOUBLES, queue)
    else:
        borrow_and_walk(job, NO_HALVES, queue)
    if job.streaming:
        finish_streaming()
    leave_mode(mode)


cdef inline bint has_aliases(const Kernel* kernel, void** arrays) noexcept nogil:
    # Two outputs are streamed in pieces of 16 bytes. A load just behind such a piece, in the low 12
    # bits of its address, waits for it (4K aliasing), which doubles the time.
    cdef int output, k
    for output in range(kernel.inputs, kernel.arrays if kernel.arrays - kernel.inputs == 2 else 0):
        for k in range(kernel.inputs if arrays[output] else 0):
            if 0 < (<size_t>arrays[output] - <size_t>arrays[k]) % 4096 < 256:
                return True
    return False


cdef inline bint may_stream(const Kernel* kernel, void** arrays, Py_ssize_t n) noexcept nogil:
    # In place, the output's memory is in the cache anyway.
    cdef size_t size = item_bytes(kernel.precision), count = 0
    cdef char* last = <char*>arrays[kernel.arrays - 1]
    cdef int k
    for k in range(kernel.arrays):
        count += arrays[k] != NULL
    return (last and not is_in_place(kernel, arrays)
            and is_worth_streaming(n * size * count, last + n // 2 * size)
            and not has_aliases(kernel, arrays))


cdef double run_contiguous(
    const Kernel* kernel, void** arrays, Py_ssize_t n, bint flush, int threads
) except? -1 nogil:
    cdef size_t size = item_bytes(kernel.precision), out = <size_t>arrays[kernel.inputs]
    cdef size_t last = <size_t>arrays[kernel.arrays - 1]
    cdef ContiguousJob job = ContiguousJob(kernel, arrays, n, 0, task_size(n), flush,
                                           last % 16 == 0, NULL)
    cdef double sole
    if out:  # Blocks start on its cache lines. A sum's depend on neither addresses nor threads.
        job.head, job.block = -out % 64 // size, job.block if threads > 1 else MAX_TASK
        job.streaming = out % size == 0 and (last - out) % 16 == 0
    job.streaming = job.streaming and may_stream(kernel, arrays, n)
    cdef Py_ssize_t blocks = ceil_divide(n - job.head, job.block)
    if not out:
        job.totals = new_totals(blocks, &sole)
    share_work(take_blocks, &job, blocks, threads, n)
    return sum_and_free(job.totals, blocks) if job.totals else 0
