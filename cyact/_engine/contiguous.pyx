"""Entry points for contiguous float32 and float64 data: typed memoryviews, or pointers."""

cimport numpy as cnp
from cython cimport floating

from cyact._runtime.cyact_pool cimport thread_limit
from cyact._engine.maps cimport run_packed
from cyact._runtime.isa cimport DOUBLE, SINGLE
from cyact._engine.iterator cimport INT64, Format, Operand, describe
from cyact._engine.rows cimport run_rows, start_rows
from cyact._engine.tiles cimport LABELS, ROW_RESULTS, RowJob
from cyact._kernels.interface cimport FIRST, HESSIAN, RESULT, SECOND

cnp.import_array()


cdef inline void describe_matrix(
    Operand* operand, const void* data, Format format, Precision precision, bint written,
    Py_ssize_t columns,
) noexcept nogil:
    describe(operand, data, format, precision, written)
    operand.strides[0], operand.strides[1] = columns * operand.itemsize, operand.itemsize


cdef int run_dense_rows(
    const RowLoops* loops, Precision precision, DenseRows arrays, int threads, double* total
) except -1 nogil:
    cdef RowJob job
    cdef Operand* operands = job.operands
    cdef Format format = <Format>precision
    cdef Py_ssize_t columns = arrays.columns
    cdef Py_ssize_t[2] shape = [arrays.rows, columns]
    cdef double nothing = 0
    start_rows(&job, loops, precision)
    # Empty rows may come without memory, and NULL would mean that there is no operand.
    describe_matrix(&operands[<int>FIRST], arrays.first if columns else &nothing, format,
                    precision, False, columns)
    describe_matrix(&operands[<int>SECOND], arrays.second, format, precision, False, columns)
    describe_matrix(&operands[<int>RESULT], arrays.result, format, precision, True, columns)
    describe_matrix(&operands[<int>HESSIAN], arrays.hessian, format, precision, True, columns)
    describe_matrix(&operands[<int>ROW_RESULTS], arrays.row_results, format, precision, True, 1)
    if arrays.labels:
        job.labels_suffice = not arrays.ignores_labels
        describe_matrix(&operands[<int>LABELS], arrays.labels, INT64, DOUBLE, False, 1)
    return run_rows(&job, 2, shape, 0b10, threads, total)


cdef int map_views(
    const Kernel* kernel, const floating[::1] x, const floating[::1] second, floating[::1] out
) except -1:
    cdef void* arrays[3]
    arrays[0] = <void*>&x[0]
    if second is not None:
        arrays[1] = <void*>&second[0]
    arrays[kernel.inputs] = &out[0]
    with nogil:
        run_packed(kernel, arrays, x.shape[0], thread_limit())
    return 0


cdef int map_row_views(
    const RowLoops* loops, const floating[:, ::1] x, const floating[:, ::1] second,
    floating[:, ::1] out,
) except -1:
    cdef DenseRows arrays = DenseRows(
        &x[0, 0], NULL, NULL, &out[0, 0], NULL, NULL, x.shape[0], x.shape[1], False
    )
    if second is not None:
        arrays.second = <const floating*>&second[0, 0]
    with nogil:
        run_dense_rows(loops, SINGLE if floating is float else DOUBLE, arrays, thread_limit(), NULL)
    return 0


cdef inline flat(cnp.ndarray array):
    return array if array is None or array.ndim == 1 else cnp.PyArray_Ravel(array, cnp.NPY_ANYORDER)


cdef inline as_matrix(cnp.ndarray array):
    if array is None or array.ndim == 2:
        return array
    return array.reshape(-1, array.shape[array.ndim - 1])


cdef int map_arrays(
    const Kernel* kernel, cnp.ndarray x, cnp.ndarray second, cnp.ndarray out
) except -1:
    if kernel.precision == SINGLE:
        return map_views[float](kernel, flat(x), flat(second), flat(out))
    return map_views[double](kernel, flat(x), flat(second), flat(out))


cdef int map_matrices(
    const RowLoops* loops, cnp.ndarray x, cnp.ndarray second, cnp.ndarray out
) except -1:
    if cnp.PyArray_TYPE(x) == cnp.NPY_FLOAT:
        return map_row_views[float](loops, as_matrix(x), as_matrix(second), as_matrix(out))
    return map_row_views[double](loops, as_matrix(x), as_matrix(second), as_matrix(out))
