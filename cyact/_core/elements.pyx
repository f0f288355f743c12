"""Runs an element loop over whole arrays, in blocks that threads share."""

from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memset

from cyact._core.cyact_pool cimport run_tasks
from cyact._core.float_mode cimport enter_mode, finish_streaming, leave_mode
from cyact._core.isa cimport DOUBLE, SINGLE, STORED_BFLOAT16, find_loop, item_bytes
from cyact._core.layout cimport (
    arrange, careful_sum, ceil_divide, is_packed, keeps_subnormals, offset, run_left, stage_line,
)
from cyact._loops.interface cimport LANES, Total

cdef enum:
    BLOCK = 16384  # Elements in a task.
    CHUNK = 512  # Elements in a buffer. A call's buffers fit in the first cache together.
    WORTH_ALIGNING = 2048
    BEYOND_CACHE = 32 << 20  # Bytes in all arrays. From here on, results go straight to memory.
    LONG_RUN = 128  # From this length, it pays to stop at the end of each run and not copy it.

cdef Total[2] totals = [<Total>find_loop("total", SINGLE), <Total>find_loop("total", DOUBLE)]


cdef inline bint is_in_place(const Kernel* kernel, void** arrays) noexcept nogil:
    cdef int output, k
    for output in range(kernel.inputs, kernel.arrays):
        for k in range(kernel.inputs):
            if arrays[k] == arrays[output]:
                return True
    return False


cdef inline void apply(
    const Kernel* kernel, void** arrays, Py_ssize_t n, bint streaming
) noexcept nogil:
    # What is left after the whole steps goes through the same loop, and gets the same bits.
    cdef double[<int>MOST_ARRAYS][<int>LANES] padded
    cdef void* last[<int>MOST_ARRAYS]
    cdef Py_ssize_t size = item_bytes(kernel.precision), step = LANES << (size == 2)
    cdef Py_ssize_t left = n & (step - 1), body = n - left
    cdef int k
    if body:
        kernel.loop(arrays, body, kernel.parameters, streaming)
    if not left:
        return
    if body and not is_in_place(kernel, arrays):  # The last step can simply overlap the others.
        for k in range(kernel.arrays):
            last[k] = <char*>arrays[k] + (n - step) * size
        kernel.loop(last, step, kernel.parameters, False)
        return
    for k in range(kernel.arrays):
        last[k] = padded[k]
    for k in range(kernel.inputs):
        memset(last[k], 0, sizeof(padded[k]))
        memcpy(last[k], <char*>arrays[k] + body * size, left * size)
    kernel.loop(last, step, kernel.parameters, False)
    for k in range(kernel.inputs, kernel.arrays):
        memcpy(<char*>arrays[k] + body * size, last[k], left * size)


cdef struct PackedJob:
    const Kernel* kernel
    void** arrays
    Py_ssize_t n
    Py_ssize_t head  # The elements before the output's first whole cache line.
    bint streaming


cdef inline void apply_between(
    const PackedJob* job, Py_ssize_t start, Py_ssize_t end, bint streaming
) noexcept nogil:
    cdef void* arrays[<int>MOST_ARRAYS]
    cdef int k
    for k in range(job.kernel.arrays):
        arrays[k] = <char*>job.arrays[k] + start * item_bytes(job.kernel.precision)
    apply(job.kernel, arrays, end - start, streaming)


cdef void packed_block(void* argument, Py_ssize_t index, int worker) noexcept nogil:
    cdef const PackedJob* job = <PackedJob*>argument
    cdef Py_ssize_t start = job.head + index * BLOCK
    cdef unsigned mode = enter_mode(job.kernel.precision != STORED_BFLOAT16)
    if index == 0:
        apply_between(job, 0, start, False)
    apply_between(job, start, min(start + BLOCK, job.n), job.streaming)
    if job.streaming:
        finish_streaming()
    leave_mode(mode)


cdef void run_packed(const Kernel* kernel, void** arrays, Py_ssize_t n, int threads) noexcept nogil:
    # For contiguous arrays of the type that the loop takes.
    cdef size_t size = item_bytes(kernel.precision), out = <size_t>arrays[kernel.inputs]
    cdef unsigned mode
    if n < WORTH_ALIGNING:
        mode = enter_mode(kernel.precision != STORED_BFLOAT16)
        apply(kernel, arrays, n, False)
        leave_mode(mode)
        return
    # In place, the output's memory is in the cache anyway.
    cdef bint streaming = (n * size * kernel.arrays >= BEYOND_CACHE and out % size == 0
                           and not is_in_place(kernel, arrays))
    cdef PackedJob job = PackedJob(kernel, arrays, n, -out % 64 // size, streaming)
    run_tasks(packed_block, &job, ceil_divide(n - job.head, BLOCK), threads)


cdef bint is_constant(const Space* space, int k) noexcept nogil:
    cdef int axis
    for axis in range(space.ndim):
        if space.strides[axis][k]:
            return False
    return True


cdef void any_block(void* argument, Py_ssize_t index, int worker) noexcept nogil:
    # Each array is used where it lies if it can be, and through a buffer if not.
    cdef ElementJob* job = <ElementJob*>argument
    cdef const Kernel* kernel = &job.kernel
    cdef const Space* space = &job.space
    cdef const Operand* operands = job.operands
    cdef double[<int>MOST_ARRAYS + 1][<int>CHUNK + 8] memory
    cdef char* raw = <char*>((<size_t>&memory[0][0] + 63) // 64 * 64)
    cdef char* buffer
    cdef void* arrays[<int>MOST_ARRAYS]
    cdef bint[<int>MOST_ARRAYS] staged
    cdef Py_ssize_t start = index * BLOCK, end = min(start + BLOCK, space.size), count, run
    cdef Py_ssize_t size = item_bytes(kernel.precision)
    cdef unsigned mode = enter_mode(not keeps_subnormals(operands, kernel.arrays))
    cdef double total = 0
    cdef Py_ssize_t chunk = BLOCK if space.shape[0] >= LONG_RUN else CHUNK
    cdef bint[<int>MOST_ARRAYS] ready
    cdef int k
    for k in range(kernel.arrays):
        ready[k] = operands[k].data and not operands[k].convert and is_packed(space, operands, k)
        chunk = chunk if ready[k] else CHUNK
    while start < end:
        count, run = min(end - start, chunk), run_left(space, start)
        if space.shape[0] >= LONG_RUN:
            count = min(count, run)
        for k in range(kernel.arrays):
            buffer = raw + (k + 1) * CHUNK * 8
            staged[k] = not ready[k] or run < count
            arrays[k] = buffer if staged[k] else operands[k].data + offset(space, k, start)
            if k < kernel.inputs and staged[k]:
                if not is_constant(space, k):
                    stage_line(space, operands, k, start, count, buffer, raw)
                elif start == index * BLOCK:
                    stage_line(space, operands, k, 0, min(space.size, CHUNK), buffer, raw)
        apply(kernel, arrays, count, False)
        for k in range(kernel.inputs, kernel.arrays):
            if not operands[k].data:
                memset(<char*>arrays[k] + count * size, 0, -count % <size_t>LANES * size)
                total += totals[<int>kernel.precision](arrays[k], count)
            elif staged[k]:
                stage_line(space, operands, k, start, count, <char*>arrays[k], raw)
        start += count
    job.totals[index] = total
    leave_mode(mode)


cdef int run_elements(
    ElementJob* job, int ndim, const Py_ssize_t* shape, int threads, double* total
) except -1 nogil:
    # For arrays of any type and layout. They are walked in the order of the last output.
    cdef int last = job.kernel.arrays - 1
    arrange(&job.space, job.operands, job.kernel.arrays, last if job.operands[last].data else 0,
            ndim, shape, ~0ULL)
    cdef Py_ssize_t tasks = ceil_divide(job.space.size, BLOCK)
    if tasks <= 1:
        job.totals = total
        any_block(job, 0, 0)
        return 0
    job.totals = <double*>malloc(tasks * sizeof(double))
    if not job.totals:
        raise MemoryError()
    run_tasks(any_block, job, tasks, threads)
    total[0] = careful_sum(job.totals, tasks, 1)
    free(job.totals)
    return 0
