"""The entry points of cyact.kernels: bare pointers, checked without the GIL, on one thread."""

from libc.math cimport isnan

from cyact._core.dense cimport run_dense_rows
from cyact._core.elements cimport ElementJob, run_elements, run_packed
from cyact._core.isa cimport DOUBLE, SINGLE, find_loop
from cyact._core.layout cimport Format, describe
from cyact._loops.interface cimport ElementLoop

cdef ElementLoop[2] within = [
    <ElementLoop>find_loop("within", SINGLE), <ElementLoop>find_loop("within", DOUBLE)
]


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
        check_overlap(arrays, kernel.inputs, kernel.arrays, n * (4 << kernel.precision))
        run_packed(kernel, arrays, n, 1)
    return 0


cdef double summed(Kernel kernel, void** arrays, Py_ssize_t n) except? -1 nogil:
    # Returns the sum of the output that is NULL, if there is one.
    cdef ElementJob job
    cdef double total = 0
    cdef int k
    job.kernel = kernel
    for k in range(kernel.arrays):
        describe(&job.operands[k], arrays[k], <Format>kernel.precision, kernel.precision,
                 k >= kernel.inputs)
        job.operands[k].strides[0] = job.operands[k].itemsize
    run_elements(&job, 1, &n, 1, &total)
    return total


cdef double checked_loss(
    Kernel kernel, void** arrays, Py_ssize_t n, bint logistic
) except? -1 nogil:
    cdef double[2] bounds = [0, 1]
    cdef void* target[2]
    if n <= 0:
        return 0
    target[0], target[1] = arrays[1], NULL
    check_overlap(arrays, kernel.inputs, kernel.arrays, n * (4 << kernel.precision))
    cdef Kernel check = Kernel(within[<int>kernel.precision], kernel.precision, 1, 2, &bounds[0])
    if logistic and isnan(summed(check, target, n)):
        raise ValueError("target must lie in [0, 1], but holds a value outside it")
    return summed(kernel, arrays, n)


cdef int refuse_label(long long label, Py_ssize_t row, Py_ssize_t classes) except -1 with gil:
    raise ValueError(
        f"labels holds {label} at index {row}, but a label must be in [0, {classes}), or -100"
    )


cdef double checked_rows(
    const RowLoops* loops, Precision precision, DenseRows arrays, bint summed
) except? -1 nogil:
    cdef Py_ssize_t rows = arrays.rows, row
    cdef size_t item = 4 << precision, size = rows * arrays.columns * item
    cdef double total = 0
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
    for row in range(rows if arrays.labels else 0):
        if arrays.labels[row] != -100 and not 0 <= arrays.labels[row] < arrays.columns:
            refuse_label(arrays.labels[row], row, arrays.columns)
    run_dense_rows(loops, precision, arrays, 1, &total if summed else NULL)
    return total
