"""The Python entry points of the softmax family, and of prelu's backward."""

import numpy as np

cimport cython
cimport numpy as cnp
from libc.math cimport isnan

from cyact._calls.arguments cimport (
    as_array, as_axes, as_real, attach, attach_per_row, checked_out, copy_if_overlap, float_dtype,
    new_array, precision_of, promoted_dtype, require_broadcast, result_array, returned, size_of,
    working_dtype,
)
from cyact._calls.targets cimport total_within
from cyact._runtime.cyact_pool cimport thread_limit
from cyact._runtime.isa cimport DOUBLE, SINGLE, Precision, find_loop
from cyact._engine.iterator cimport MAX_AXES
from cyact._engine.validator cimport check_temperature, reduced_shape
from cyact._engine.rows cimport run_rows, set_temperature, start_rows
from cyact._engine.tiles cimport MASKED, ROW_RESULTS, ROW_WEIGHTS
from cyact._kernels.interface cimport FILTER, FIRST, RESULT, SECOND, RowLoops

cnp.import_array()


cdef cnp.ndarray one_per_row(
    cnp.ndarray full, unsigned long long axes, bint keepdims, cnp.dtype dtype, out
):
    cdef Py_ssize_t[<int>MAX_AXES] shape
    cdef int ndim = reduced_shape(full.ndim, <Py_ssize_t*>full.shape, axes, keepdims, shape)
    if out is not None:
        return checked_out(out, ndim, shape)
    if ndim < 2 or cnp.PyArray_IS_C_CONTIGUOUS(full) or not size_of(full):
        return new_array(ndim, shape, dtype)
    first = slice(1) if keepdims else 0  # The rows' first entries give the order of the axes.
    index = tuple([first if axes >> axis & 1 else slice(None) for axis in range(full.ndim)])
    return result_array(None, full[index], dtype)


cdef int run_on_rows(
    RowJob* job, cnp.ndarray full, unsigned long long axes, double* total
) except -1:
    cdef int ndim = full.ndim
    cdef const Py_ssize_t* shape = <Py_ssize_t*>full.shape
    if size_of(full) < 1024:  # Releasing the GIL would be much of the cost.
        return run_rows(job, ndim, shape, axes, thread_limit(), total)
    with nogil:
        return run_rows(job, ndim, shape, axes, thread_limit(), total)


cpdef cnp.ndarray as_bools(where):
    """A mask of bools, or of the integers 0 and 1, as bools."""
    cdef cnp.ndarray mask = as_array(np.array(where) if isinstance(where, int) else where, "where")
    if mask.descr.type_num == cnp.NPY_BOOL:
        return mask
    cdef bint integers = cnp.PyArray_ISINTEGER(mask)
    if integers and not isnan(total_within(mask, 0, 1)):
        return mask.astype(bool)
    with np.errstate(invalid="ignore"):
        is_additive = (mask < 0).any()
    raise (ValueError if integers else TypeError)(
        "where must hold bools, or the integers 0 and 1, with True or 1 for the entries that "
        f"count; got {'other values, of ' * integers}dtype {mask.dtype}. "
        + ("If it is an additive mask, add it to the scores instead" if is_additive
           else "Pass `mask == value`, with the value that marks those entries")
    )


cdef cnp.ndarray as_mask(where, cnp.ndarray x):
    cdef cnp.ndarray mask = as_bools(where)
    require_broadcast(mask, "where", x)
    return mask


@cython.final
cdef class Rowwise:
    """A row operation, with the name of its first argument."""

    cdef const RowLoops* loops[2]
    cdef str first_name

    def __init__(self, str name, str first_name):
        self.loops[0] = <RowLoops*>find_loop(name, SINGLE)
        self.loops[1] = <RowLoops*>find_loop(name, DOUBLE)
        self.first_name = first_name

    def forward(self, x, axis, where, temperature, out):
        cdef cnp.ndarray array = as_array(x, self.first_name)
        return self.map(array, None, float_dtype(array), axis, where, temperature, out)

    def backward(self, y, grad, axis, where, temperature, out):
        cdef cnp.ndarray first = as_array(y, self.first_name), second = as_array(grad, "grad")
        require_broadcast(second, "grad", first)
        dtype = (float_dtype(first) if first.descr is second.descr
                 else promoted_dtype((y, grad), [first, second]))
        return self.map(first, second, dtype, axis, where, temperature, out)

    cdef map(self, cnp.ndarray x, cnp.ndarray grad, cnp.dtype dtype, axis, where, given, out):
        cdef Precision precision = precision_of(dtype)
        cdef unsigned long long axes = as_axes(axis, x.ndim)
        cdef double temperature = as_real(given, "temperature")
        check_temperature(temperature)
        cdef cnp.ndarray mask = None if where is None else as_mask(where, x)
        cdef cnp.ndarray result = result_array(out, x, dtype)
        cdef RowJob job
        if out is not None:
            x = copy_if_overlap(x, result, True)
            grad = grad if grad is None else copy_if_overlap(grad, result, True)
            mask = mask if mask is None else copy_if_overlap(mask, result, False)

        self.start(&job, x, grad, mask, precision)
        set_temperature(&job, temperature)
        attach(&job.operands[<int>RESULT], result, x.ndim, precision, True)
        run_on_rows(&job, x, axes, NULL)
        return returned(result, out)

    def reduce(self, x, axis, where, bint keepdims, out):
        cdef cnp.ndarray array = as_array(x, self.first_name)
        cdef cnp.dtype dtype = float_dtype(array)
        cdef Precision precision = precision_of(dtype)
        cdef unsigned long long axes = as_axes(axis, array.ndim)
        cdef cnp.ndarray mask = None if where is None else as_mask(where, array)
        cdef cnp.ndarray result = one_per_row(array, axes, keepdims, dtype, out)
        cdef RowJob job
        if out is not None:
            array = copy_if_overlap(array, result, False)
            mask = mask if mask is None else copy_if_overlap(mask, result, False)
        self.start(&job, array, None, mask, precision)
        attach_per_row(&job.operands[<int>ROW_RESULTS], result, array, axes, precision, True)
        run_on_rows(&job, array, axes, NULL)
        return returned(result, out)

    def backward_with_slope(self, x, grad, cnp.ndarray alpha):
        """The gradients for x and alpha. A row is the entries that share one alpha."""
        cdef list arrays = [as_array(x, self.first_name), as_array(grad, "grad")]
        cdef cnp.ndarray full = arrays[0]
        require_broadcast(arrays[1], "grad", full)
        require_broadcast(alpha, "alpha", full)
        cdef cnp.dtype dtype = promoted_dtype((x, grad), arrays)
        cdef Precision precision = precision_of(dtype)
        cdef cnp.ndarray for_x = result_array(None, full, dtype)
        cdef cnp.ndarray for_alpha = result_array(None, alpha, working_dtype(precision))
        cdef unsigned long long axes = 0
        cdef int extra = full.ndim - alpha.ndim, axis
        cdef RowJob job
        for axis in range(full.ndim):
            axes |= <unsigned long long>(axis < extra or alpha.shape[axis - extra] == 1) << axis
        self.start(&job, full, arrays[1], None, precision)
        attach(&job.operands[<int>RESULT], for_x, full.ndim, precision, True)
        attach(&job.operands[<int>ROW_WEIGHTS], alpha, full.ndim, precision, False)
        attach(&job.operands[<int>ROW_RESULTS], for_alpha, full.ndim, precision, True)
        run_on_rows(&job, full, axes, NULL)
        return returned(for_x, None), for_alpha

    cdef void start(
        self, RowJob* job, cnp.ndarray x, cnp.ndarray grad, cnp.ndarray mask, Precision precision
    ) noexcept:
        start_rows(job, self.loops[<int>precision], precision)
        attach(&job.operands[<int>FIRST], x, x.ndim, precision, False)
        if grad is not None:
            attach(&job.operands[<int>SECOND], grad, x.ndim, precision, False)
        if mask is not None:
            job.filtering = MASKED
            attach(&job.operands[<int>FILTER], mask, x.ndim, precision, False)
