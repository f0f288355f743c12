"""Walks arrays in C order, whatever their layout, and tells dropout's loop each run's index."""

from cyact._engine.blocks cimport Kernel
from cyact._engine.iterator cimport (
    IterSpace, Operand, arrange, broadcast_operand, ceil_divide, keeps_subnormals, offset, run_left,
    task_size,
)
from cyact._engine.strided cimport iterate
from cyact._kernels.interface cimport Dropping, ElementLoop, NumberedLoop
from cyact._runtime.cyact_pool cimport run_tasks
from cyact._runtime.float_mode cimport enter_mode, leave_mode
from cyact._runtime.isa cimport DOUBLE, SINGLE, find_loop, item_bytes

cdef NumberedLoop[2] loops = [
    <NumberedLoop>find_loop("dropout", SINGLE), <NumberedLoop>find_loop("dropout", DOUBLE)
]


cdef struct DropoutJob:
    Precision precision
    Dropping dropping
    uint64_t first
    Operand operands[3]  # The last has no memory. Its "bytes" count the whole array's entries.
    IterSpace space
    IterSpace indices


cdef struct Cursor:
    const DropoutJob* job
    Py_ssize_t position


cdef double drop_runs(char** given, Py_ssize_t n, Cursor* cursor, bint streaming) noexcept nogil:
    # An ElementLoop, for the next n entries.
    cdef const DropoutJob* job = cursor.job
    cdef Py_ssize_t size = item_bytes(job.precision), done = 0, count
    cdef void* arrays[2]
    while done < n:
        arrays[0], arrays[1] = given[0] + done * size, given[1] + done * size
        count = min(run_left(&job.indices, cursor.position), n - done)
        if job.indices.strides[0][0] != 1:
            count = 1
        loops[<int>job.precision](arrays, count, &job.dropping,
                                  job.first + offset(&job.indices, 0, cursor.position))
        done, cursor.position = done + count, cursor.position + count
    return 0


cdef void drop_block(void* argument, Py_ssize_t index, int worker) noexcept nogil:
    cdef const DropoutJob* job = <DropoutJob*>argument
    cdef Py_ssize_t block = task_size(job.space.size)
    cdef Cursor cursor = Cursor(job, index * block)
    cdef Kernel kernel = Kernel(<ElementLoop>drop_runs, job.precision, 1, 2, <double*>&cursor)
    cdef unsigned mode = enter_mode(not keeps_subnormals(job.operands, 2))
    iterate(&kernel, NULL, &job.space, job.operands, index * block,
            min((index + 1) * block, job.space.size))
    leave_mode(mode)


cdef void run_dropout(
    const ArrayView* arrays, Precision precision, double rate, uint64_t seed, uint64_t first,
    const Py_ssize_t* whole, int threads,
) noexcept nogil:
    # The input and the output are a part of an array of shape `whole`, from its index `first`.
    cdef DropoutJob job
    cdef Operand* counting = &job.operands[2]
    cdef Py_ssize_t stride = 1
    cdef int ndim = arrays.ndim, k
    if not arrays.size:
        return
    job.precision, job.first = precision, first
    job.dropping = Dropping(seed, <unsigned>(rate * 65536 + 0.5), 1 / (1 - rate) if rate < 1 else 0)
    for k in range(2):
        broadcast_operand(&job.operands[k], &arrays[k], ndim, precision, k)
    counting.data, counting.itemsize = arrays.data, 1
    for k in range(ndim - 1, -1, -1):
        counting.strides[k], stride = stride, stride * whole[k]
    arrange(&job.space, job.operands, 2, 2, ndim, arrays.shape, ~0ULL)
    arrange(&job.indices, counting, 1, 0, ndim, arrays.shape, ~0ULL)
    run_tasks(drop_block, &job, ceil_divide(arrays.size, task_size(arrays.size)), threads,
              arrays.size)
