"""Chooses among the three routes of a row call, whoever makes it."""

from cyact._engine.contiguous_rows cimport run_few_rows, run_matrices
from cyact._engine.iterator cimport INT64, MAX_OPERANDS, Operand, keeps_subnormals
from cyact._engine.row_job cimport MASK, ROW_INDICES, ROW_INPUTS
from cyact._engine.row_plan cimport are_few, suits_matrices
from cyact._engine.strided_rows cimport run_strided_rows
from cyact._kernels.interface cimport DESCRIBE, KEPT, MAX_LANES, ElementLoop, Tile
from cyact._runtime.isa cimport DOUBLE, SINGLE, find_loop

cdef ElementLoop[2] add_up = [
    <ElementLoop>find_loop("total", SINGLE), <ElementLoop>find_loop("total", DOUBLE)
]
cdef float[8 * <int>MAX_LANES] floats = [0] * 4 * MAX_LANES + [1] * 4 * MAX_LANES
cdef double[4 * <int>MAX_LANES] doubles = [0] * 2 * MAX_LANES + [1] * 2 * MAX_LANES


cdef void start_rows(RowJob* job, RowKernel kernel, Precision precision) noexcept nogil:
    # With no operands.
    cdef int k
    job.kernel, job.precision, job.summed_across, job.table = kernel, precision, 0, NULL
    job.add_up = add_up[<int>precision]
    job.defaults = <char*>&floats[0] if precision == SINGLE else <char*>&doubles[0]
    for k in range(MAX_OPERANDS):
        job.operands[k].data = NULL


cdef inline void describe(RowJob* job) noexcept nogil:
    cdef Tile tile
    cdef int k
    job.present = 0
    for k in range(MASK + 1):
        job.present |= (job.operands[k].data != NULL) << k
    tile.present, tile.parameters = job.present, &job.parameters[0]
    tile.has_row_inputs = job.operands[<int>ROW_INPUTS].data != NULL
    job.kernel(&job.description, &tile, DESCRIBE)
    job.flush = not (job.description.keeps_subnormals
                     or keeps_subnormals(job.operands, MAX_OPERANDS))


cdef inline unsigned large_views(
    const RowJob* job, int ndim, const Py_ssize_t* shape
) noexcept nogil:
    cdef unsigned large = 0
    cdef int axis = 0, k
    while axis < ndim - 1 and shape[axis] == 1:
        axis += 1
    for k in range(<int>KEPT if ndim else 0):
        large |= (job.operands[k].data != NULL and job.operands[k].strides[axis] != 0) << k
    return large


cdef inline bint is_c_contiguous(
    const Operand* operand, int first, int end, const Py_ssize_t* shape
) noexcept nogil:
    # Along these axes.
    cdef Py_ssize_t stride = operand.itemsize
    cdef int axis
    for axis in range(end - 1, first - 1, -1):
        if operand.strides[axis] != stride and shape[axis] != 1:
            return False
        stride *= shape[axis]
    return operand.plain


cdef inline bint are_matrices(const RowJob* job, int ndim, const Py_ssize_t* shape) noexcept nogil:
    # For rows along the last axis: whether the kernel can take every array as it is.
    cdef unsigned one_row = job.description.columns | job.summed_across
    cdef const Operand* operand
    cdef int k
    for k in range(MAX_OPERANDS):
        operand = &job.operands[k]
        if operand.data and (
            k == MASK or (operand.format != INT64 if k == ROW_INDICES else operand.convert != NULL)
            or not is_c_contiguous(operand, ndim - 1 if one_row >> k & 1 else 0, ndim - (k > MASK),
                                   shape)
        ):
            return False
    return True


cdef int run_rows(
    RowJob* job, int ndim, const Py_ssize_t* shape, unsigned long long axes, int threads,
    double* total,
) except -1 nogil:
    # The bits of `axes` say which run along a row. `total`, if any, gets the rows' summed outputs.
    # Sums across rows need at least one row.
    cdef Py_ssize_t rows = 1
    cdef int axis
    describe(job)
    if total:
        total[0] = 0
    for axis in range(ndim - 1):
        rows *= shape[axis]
    cdef bint matrices = ndim and axes == 1ULL << (ndim - 1) and are_matrices(job, ndim, shape)
    if matrices and are_few(job, rows, shape[ndim - 1]):
        return run_few_rows(job, rows, shape[ndim - 1], total)
    job.large = large_views(job, ndim, shape)
    if matrices and suits_matrices(job, rows, shape[ndim - 1]):
        return run_matrices(job, rows, shape[ndim - 1], threads, total)
    return run_strided_rows(job, ndim, shape, axes, threads, total)
