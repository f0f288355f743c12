"""The entry points of cyact.kernels: bare pointers, checked without the GIL, on one thread."""

from libc.math cimport isnan

from cyact._engine.contiguous cimport run_dense_rows
from cyact._engine.maps cimport ElementJob, checking_within, run_elements, run_packed
from cyact._runtime.isa cimport SINGLE, find_loop, item_bytes
from cyact._engine.iterator cimport FLOAT32, Format, describe
from cyact._engine.validator cimport probability_slack
from cyact._kernels.interface cimport CountLabels

cdef CountLabels count_labels = <CountLabels>find_loop("count_labels", SINGLE)


cdef inline bint overlap(const void* a, size_t a_size, const void* b, size_t b_size) noexcept nogil:
    return a and b and <size_t>a < <size_t>b + b_size and <size_t>b < <size_t>a + a_size


cdef int refuse_overlap() except -1 nogil:
    raise ValueError("an output overlaps another array; it must be exactly an input, or apart")


cdef inline int check_overlap(void** arrays, int inputs, int count, size_t size) except -1 nogil:
    cdef int output, other
    for output in range(inputs, count):
        for other in range(output):
            if (other >= inputs or arrays[other] != arrays[output]) and overlap(
                arrays[other], size, arrays[output], size
            ):
                refuse_overlap()
    return 0


cdef int checked_elements(const Kernel* kernel, void** arrays, Py_ssize_t n) except -1 nogil:
    if n > 0:
        check_overlap(arrays, kernel.inputs, kernel.arrays, n * item_bytes(kernel.precision))
        run_packed(kernel, arrays, n, 1)
    return 0


cdef double summed(Kernel kernel, void** arrays, Py_ssize_t n) except? -1 nogil:
    # Returns the sum of the output that is NULL, if there is one.
    cdef ElementJob job
    cdef double total = 0
    cdef int k
    job.kernel, job.wide_loop = kernel, NULL
    for k in range(kernel.arrays):
        describe(&job.operands[k], arrays[k], <Format>kernel.precision, kernel.precision,
                 k >= kernel.inputs)
        job.operands[k].strides[0] = job.operands[k].itemsize
    run_elements(&job, 1, &n, 1, &total)
    return total


cdef double checked_loss(
    Kernel kernel, void** arrays, Py_ssize_t n, bint logistic
) except? -1 nogil:
    cdef double[2] bounds = [-probability_slack(FLOAT32), 1 + probability_slack(FLOAT32)]
    cdef void* target[2]
    if n <= 0:
        return 0
    target[0], target[1] = arrays[1], NULL
    check_overlap(arrays, kernel.inputs, kernel.arrays, n * item_bytes(kernel.precision))
    if logistic and isnan(summed(checking_within(kernel.precision, &bounds[0]), target, n)):
        raise ValueError("target must lie in [0, 1], but holds a value outside it")
    return summed(kernel, arrays, n)


cdef int refuse_labels(DenseRows arrays) except -1 with gil:
    cdef Py_ssize_t row = 0
    while row < arrays.rows - 1 and not isnan(
        count_labels(arrays.labels + row, 1, arrays.columns, -100)
    ):
        row += 1
    raise ValueError(
        f"labels holds {arrays.labels[row]} at index {row}, but a label must be in "
        f"[0, {arrays.columns}), or -100"
    )


cdef double checked_rows(
    const RowLoops* loops, Precision precision, DenseRows arrays, bint summed
) except? -1 nogil:
    cdef Py_ssize_t rows = arrays.rows
    cdef size_t item = item_bytes(precision), size = rows * arrays.columns * item
    cdef double total = 0, counted
    cdef void* matrices[4]
    if rows <= 0 or arrays.columns < 0:
        return 0
    matrices[0], matrices[1] = <void*>arrays.first, <void*>arrays.second
    matrices[2], matrices[3] = arrays.result, arrays.hessian
    check_overlap(matrices, 2, 4, size)
    if (overlap(arrays.row_results, rows * item, arrays.first, size)
            or overlap(arrays.labels, rows * 8, arrays.result, size)
            or overlap(arrays.labels, rows * 8, arrays.hessian, size)):
        refuse_overlap()
    if arrays.labels:
        counted = count_labels(arrays.labels, rows, arrays.columns, -100)
        if isnan(counted):
            refuse_labels(arrays)
        arrays.ignores_labels = counted < rows
    run_dense_rows(loops, precision, arrays, 1, &total if summed else NULL)
    return total
