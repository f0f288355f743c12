"""Runs an element loop over arrays of any type and layout, through the iterator."""

from cyact._engine.blocks cimport apply, new_totals, sum_and_free
from cyact._engine.cycles cimport Cycle, find_cycle, run_cycle
from cyact._engine.iterator cimport (
    arrange, broadcast_operand, ceil_divide, describe, is_flat, is_packed, keeps_subnormals, locate,
    stage_line, task_size,
)
from cyact._runtime.cyact_pool cimport Queue, next_task, share_work
from cyact._runtime.float_mode cimport clear_inexact, enter_mode, leave_mode, was_inexact
from cyact._runtime.isa cimport DOUBLE

cdef enum:
    BUFFER_BYTES = 4096  # A call's buffers fit in the first cache together.
    LONG_RUN = 128  # From this length, it pays to stop at the end of each run and not copy it.
    LONG_READY_RUN = 8  # The same, if no array needs a buffer anyway.


cdef bint is_constant(const IterSpace* space, int k) noexcept nogil:
    cdef int axis
    for axis in range(space.ndim):
        if space.strides[axis][k]:
            return False
    return True


cdef inline unsigned unready_operands(
    const IterSpace* space, const Operand* operands, int count
) noexcept nogil:
    # A bit for each that always needs a buffer.
    cdef unsigned unready = 0
    cdef int k
    for k in range(count):
        if operands[k].data and (operands[k].convert or not is_packed(space, operands, k)):
            unready |= 1 << k
    return unready


cdef double walk_runs(
    const Kernel* kernel, const IterSpace* space, const Operand* operands, Py_ssize_t start,
    Py_ssize_t end,
) noexcept nogil:
    # For arrays that can be used where they lie. Along the second axis it needs no division.
    cdef char* arrays[<int>MAX_ARRAYS]
    cdef Py_ssize_t[<int>MAX_ARRAYS] offsets
    cdef Py_ssize_t length = space.shape[0], count, runs
    cdef double total = 0
    cdef int k
    while start < end:
        count, runs = min(locate(space, kernel.arrays, start, &offsets[0]), end - start), 1
        if count == length and space.ndim > 1:
            runs = min((end - start) // length, space.shape[1] - start // length % space.shape[1])
        for k in range(kernel.arrays):
            arrays[k] = operands[k].data + offsets[k] if operands[k].data else NULL
        start += runs * count
        while True:
            total += apply(kernel, <void**>arrays, count, False)
            runs -= 1
            if not runs:
                break
            for k in range(kernel.arrays):
                arrays[k] += space.strides[1][k]
    return total


cdef double iterate(
    const Kernel* kernel, ElementLoop wide_loop, const IterSpace* space, const Operand* operands,
    Py_ssize_t first, Py_ssize_t end,
) noexcept nogil:
    # Each array is used where it lies if it can be, and through a buffer if not.
    cdef char[(<int>MAX_ARRAYS + 2) * <int>BUFFER_BYTES + 64] memory
    cdef char* buffers = <char*>((<size_t>&memory[0] + 63) // 64 * 64)
    cdef char* raw = buffers + <int>MAX_ARRAYS * BUFFER_BYTES
    cdef void* arrays[<int>MAX_ARRAYS]
    cdef Py_ssize_t[<int>MAX_ARRAYS] offsets
    cdef unsigned unready = unready_operands(space, operands, kernel.arrays), staged
    cdef Py_ssize_t capacity = BUFFER_BYTES // (8 if kernel.precision == DOUBLE else 4)
    cdef bint long_runs = space.shape[0] >= LONG_RUN, watched
    cdef Py_ssize_t start = first, count, run
    cdef double total = 0
    cdef int k
    if not unready and (space.ndim == 1 or space.shape[0] >= LONG_READY_RUN):
        return walk_runs(kernel, space, operands, first, end)
    while start < end:
        run = locate(space, kernel.arrays, start, &offsets[0])
        count, staged = min(end - start, capacity, run if long_runs else capacity), 0
        for k in range(kernel.arrays):
            if not operands[k].data or not unready >> k & 1 and (
                count <= run or is_flat(space, operands, k)
            ):
                arrays[k] = operands[k].data + offsets[k] if operands[k].data else NULL
                continue
            arrays[k], staged = buffers + k * BUFFER_BYTES, staged | 1 << k
            if k >= kernel.inputs or start > first and is_constant(space, k):
                continue
            watched = k == 1 and wide_loop
            if watched:
                clear_inexact()
            if is_constant(space, k):
                stage_line(space, operands, k, 0, min(space.size, capacity), <char*>arrays[k], raw)
            else:
                stage_line(space, operands, k, start, count, <char*>arrays[k], raw)
            if watched and was_inexact():
                return total + iterate_wide(kernel[0], wide_loop, space, operands, start, end)
        total += apply(kernel, arrays, count, False)
        for k in range(kernel.inputs, kernel.arrays):
            if staged >> k & 1:
                stage_line(space, operands, k, start, count, <char*>arrays[k], raw)
        start += count
    return total


cdef double iterate_wide(
    Kernel kernel, ElementLoop loop, const IterSpace* space, const Operand* operands,
    Py_ssize_t first, Py_ssize_t end,
) noexcept nogil:
    cdef Operand[<int>MAX_ARRAYS] wide
    cdef int k
    kernel.loop, kernel.precision = loop, DOUBLE
    for k in range(kernel.arrays):
        wide[k].data = NULL
        if operands[k].data:
            describe(&wide[k], operands[k].data, operands[k].format, DOUBLE, operands[k].written)
            wide[k].swapped, wide[k].plain = operands[k].swapped, operands[k].plain
    return iterate(&kernel, NULL, space, &wide[0], first, end)


cdef void take_blocks(void* argument, Queue* queue) noexcept nogil:
    cdef StridedJob* job = <StridedJob*>argument
    cdef Py_ssize_t size = job.space.size, block = task_size(size), index
    cdef unsigned mode = enter_mode(not keeps_subnormals(job.operands, job.kernel.arrays))
    while (index := next_task(queue)) >= 0:
        job.totals[index] = iterate(job.kernel, job.wide_loop, &job.space, job.operands,
                                    index * block, min((index + 1) * block, size))
    leave_mode(mode)


cdef bint merges_into_one_run(
    StridedJob* job, const Kernel* kernel, const ArrayView* arrays, const ArrayView* full
) noexcept nogil:
    # Lays the job out in the order of the last output. True if that makes every array contiguous.
    cdef int last = kernel.arrays - 1, k
    job.kernel = kernel
    for k in range(kernel.arrays):
        job.operands[k].data = NULL
        if arrays[k].data:
            broadcast_operand(&job.operands[k], &arrays[k], full.ndim, kernel.precision,
                              k >= kernel.inputs)
    arrange(&job.space, job.operands, kernel.arrays, last if arrays[last].data else 0, full.ndim,
            full.shape, ~0ULL)
    return job.space.ndim == 1 and not unready_operands(&job.space, job.operands, kernel.arrays)


cdef double run_strided(StridedJob* job, ElementLoop wide_loop, int threads) except? -1 nogil:
    cdef Cycle cycle = find_cycle(job.kernel, &job.space, job.operands)
    if cycle.operand >= 0 and not (cycle.operand == 1 and wide_loop):
        return run_cycle(cycle, &job.space, job.operands, threads)
    cdef Py_ssize_t blocks = ceil_divide(job.space.size, task_size(job.space.size))
    cdef double sole
    job.wide_loop, job.totals = wide_loop, new_totals(blocks, &sole)
    share_work(take_blocks, job, blocks, threads, job.space.size)
    return sum_and_free(job.totals, blocks)
