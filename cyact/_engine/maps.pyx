"""Runs an element loop over whole arrays, in blocks that threads share."""

from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memset

from cyact._runtime.cyact_pool cimport run_tasks
from cyact._runtime.float_mode cimport clear_inexact, enter_mode, leave_mode, was_inexact
from cyact._runtime.isa cimport DOUBLE, SINGLE, STORED_BFLOAT16, find_loop, item_bytes, total_of
from cyact._engine.iterator cimport (
    arrange, careful_sum, ceil_divide, describe, is_packed, keeps_subnormals, locate, stage_line,
    task_size,
)
from cyact._runtime.streaming cimport finish_streaming, is_worth_streaming
from cyact._kernels.interface cimport LANES

cdef enum:
    BUFFER_BYTES = 4096  # A call's buffers fit in the first cache together.
    WORTH_ALIGNING = 2048
    LONG_RUN = 128  # From this length, it pays to stop at the end of each run and not copy it.

cdef ElementLoop[2] within = [
    <ElementLoop>find_loop("within", SINGLE), <ElementLoop>find_loop("within", DOUBLE)
]


cdef Kernel checking_within(Precision precision, const double* bounds) noexcept nogil:
    # Its sum is that of the magnitudes, or NaN if any value is outside the two bounds.
    return Kernel(within[<int>precision], precision, 1, 2, bounds)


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


cdef inline bint may_stream(const Kernel* kernel, void** arrays, Py_ssize_t n) noexcept nogil:
    # For contiguous arrays. In place, the output's memory is in the cache anyway.
    cdef size_t size = item_bytes(kernel.precision), count = 0
    cdef char* last = <char*>arrays[kernel.arrays - 1]
    cdef int k
    for k in range(kernel.arrays):
        count += arrays[k] != NULL
    return (last and not is_in_place(kernel, arrays)
            and is_worth_streaming(n * size * count, last + n // 2 * size))


cdef struct PackedJob:
    const Kernel* kernel
    void** arrays
    Py_ssize_t n
    Py_ssize_t head  # The first block also takes this many elements before it.
    Py_ssize_t block
    bint streaming
    double* totals  # One for each block, or NULL.


cdef void packed_block(void* argument, Py_ssize_t index, int worker) noexcept nogil:
    cdef const PackedJob* job = <PackedJob*>argument
    cdef void* arrays[<int>MOST_ARRAYS]
    cdef Py_ssize_t start = job.head + index * job.block
    cdef unsigned mode = enter_mode(job.kernel.precision != STORED_BFLOAT16)
    if index == 0:
        apply(job.kernel, job.arrays, start, False)
    cdef double total = apply(job.kernel, skipped(job.kernel, job.arrays, start, arrays),
                              min(job.block, job.n - start), job.streaming)
    if job.totals:
        job.totals[index] = total
    if job.streaming:
        finish_streaming()
    leave_mode(mode)


cdef double run_few(const Kernel* kernel, void** arrays, Py_ssize_t n) noexcept nogil:
    # For short, contiguous arrays of the type that the loop takes. Returns what the loop does.
    cdef unsigned mode = enter_mode(kernel.precision != STORED_BFLOAT16)
    cdef double total = apply(kernel, arrays, n, False)
    leave_mode(mode)
    return total


cdef void share_packed(
    const Kernel* kernel, void** arrays, Py_ssize_t n, int threads, double* totals
) noexcept nogil:
    cdef size_t size = item_bytes(kernel.precision), out = <size_t>arrays[kernel.inputs]
    cdef size_t last = <size_t>arrays[kernel.arrays - 1]
    cdef PackedJob job = PackedJob(kernel, arrays, n, 0, task_size(n), False, totals)
    if totals:  # A sum's blocks depend on neither the addresses nor the threads.
        job.streaming = last % 16 == 0
    else:  # Blocks start on the output's cache lines.
        job.head, job.block = -out % 64 // size, job.block if threads > 1 else n
        job.streaming = out % size == 0 and (last - out) % 16 == 0
    job.streaming = job.streaming and may_stream(kernel, arrays, n)
    run_tasks(packed_block, &job, ceil_divide(n - job.head, job.block), threads, n)


cdef void run_packed(const Kernel* kernel, void** arrays, Py_ssize_t n, int threads) noexcept nogil:
    # For contiguous arrays of the type that the loop takes.
    if n < WORTH_ALIGNING:
        run_few(kernel, arrays, n)
    else:
        share_packed(kernel, arrays, n, threads, NULL)


cdef bint is_constant(const Space* space, int k) noexcept nogil:
    cdef int axis
    for axis in range(space.ndim):
        if space.strides[axis][k]:
            return False
    return True


cdef inline unsigned unready_operands(
    const Space* space, const Operand* operands, int count
) noexcept nogil:
    # A bit for each that always needs a buffer.
    cdef unsigned unready = 0
    cdef int k
    for k in range(count):
        if operands[k].data and (operands[k].convert or not is_packed(space, operands, k)):
            unready |= 1 << k
    return unready


cdef double iterate(
    const Kernel* kernel, ElementLoop wide_loop, const Space* space, const Operand* operands,
    Py_ssize_t first, Py_ssize_t end,
) noexcept nogil:
    # Each array is used where it lies if it can be, and through a buffer if not.
    cdef char[(<int>MOST_ARRAYS + 2) * <int>BUFFER_BYTES + 64] memory
    cdef char* buffers = <char*>((<size_t>&memory[0] + 63) // 64 * 64)
    cdef char* raw = buffers + <int>MOST_ARRAYS * BUFFER_BYTES
    cdef void* arrays[<int>MOST_ARRAYS]
    cdef Py_ssize_t[<int>MOST_ARRAYS] offsets
    cdef unsigned unready = unready_operands(space, operands, kernel.arrays), staged
    cdef Py_ssize_t capacity = BUFFER_BYTES // (8 if kernel.precision == DOUBLE else 4)
    cdef bint long_runs = space.shape[0] >= LONG_RUN, watched
    cdef Py_ssize_t chunk = end - first if long_runs and not unready else capacity
    cdef Py_ssize_t start = first, count, run
    cdef double total = 0
    cdef int k
    while start < end:
        run = locate(space, kernel.arrays, start, &offsets[0])
        count, staged = min(end - start, chunk, run if long_runs else chunk), 0
        for k in range(kernel.arrays):
            if not operands[k].data or count <= run and not unready >> k & 1:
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
    Kernel kernel, ElementLoop loop, const Space* space, const Operand* operands, Py_ssize_t first,
    Py_ssize_t end,
) noexcept nogil:
    cdef Operand[<int>MOST_ARRAYS] wide
    cdef int k
    kernel.loop, kernel.precision = loop, DOUBLE
    for k in range(kernel.arrays):
        wide[k].data = NULL
        if operands[k].data:
            describe(&wide[k], operands[k].data, operands[k].format, DOUBLE, operands[k].written)
            wide[k].swapped, wide[k].plain = operands[k].swapped, operands[k].plain
    return iterate(&kernel, NULL, space, &wide[0], first, end)


cdef void any_block(void* argument, Py_ssize_t index, int worker) noexcept nogil:
    cdef ElementJob* job = <ElementJob*>argument
    cdef Py_ssize_t block = task_size(job.space.size), first = index * block
    cdef unsigned mode = enter_mode(not keeps_subnormals(job.operands, job.kernel.arrays))
    job.totals[index] = iterate(&job.kernel, job.wide_loop, &job.space, job.operands, first,
                                min(first + block, job.space.size))
    leave_mode(mode)


cdef int run_elements(
    ElementJob* job, int ndim, const Py_ssize_t* shape, int threads, double* total
) except -1 nogil:
    # For arrays of any type and layout. They are walked in the order of the last output.
    cdef const Kernel* kernel = &job.kernel
    cdef const Operand* operands = job.operands
    cdef void* arrays[<int>MOST_ARRAYS]
    cdef int last = kernel.arrays - 1, k
    arrange(&job.space, operands, kernel.arrays, last if operands[last].data else 0, ndim, shape,
            ~0ULL)
    for k in range(kernel.arrays):
        arrays[k] = operands[k].data
    cdef Py_ssize_t n = job.space.size, tasks = ceil_divide(n, task_size(n))
    cdef bint packed = job.space.ndim == 1 and not unready_operands(
        &job.space, operands, kernel.arrays
    )
    total[0] = 0
    if packed and arrays[kernel.inputs]:
        run_packed(kernel, arrays, n, threads)
        return 0
    job.totals = total if tasks <= 1 else <double*>malloc(tasks * sizeof(double))
    if not job.totals:
        raise MemoryError()
    if packed:
        share_packed(kernel, arrays, n, threads, job.totals)
    else:
        run_tasks(any_block, job, tasks, threads, n)
    if tasks > 1:
        total[0] = careful_sum(job.totals, tasks, 1)
        free(job.totals)
    return 0
