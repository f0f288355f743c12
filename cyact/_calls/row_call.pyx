"""The Python entry points of the row operations, and of prelu's backward."""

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
from cyact._engine.validator cimport Domain, check_parameter, reduced_shape
from cyact._engine.rows cimport run_rows, start_rows
from cyact._engine.row_job cimport MASK, ROW_INPUTS, ROW_OUTPUTS
from cyact._kernels.interface cimport FIRST_OUTPUT, MAX_ROW_PARAMETERS, RowKernel

from cyact._engine.validator import DOMAINS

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
    """An operation of the kind "rows", from its declaration.

    It takes up to two parameters, and up to two inputs, of which the second broadcasts to the
    first. Its one result has a value for each entry or each row.
    """

    cdef RowKernel kernels[2]
    cdef tuple names, parameter_names, encoded_names
    cdef Domain domains[<int>MAX_ROW_PARAMETERS]
    cdef bint reduces

    def __init__(self, operation):
        self.kernels[0] = <RowKernel>find_loop(operation.kernel, SINGLE)
        self.kernels[1] = <RowKernel>find_loop(operation.kernel, DOUBLE)
        self.names, self.reduces = operation.required, operation.reduces_rows
        self.parameter_names = tuple([parameter.name for parameter in operation.parameters])
        self.encoded_names = tuple([name.encode() for name in self.parameter_names])
        for k, parameter in enumerate(operation.parameters):
            self.domains[k] = DOMAINS[parameter.domain]

    def run(self, axis, where, out, bint keepdims, first, a=None, b=None, c=None, /):
        """After the first input come the second, if any, and the parameters. Tuples are slower."""
        cdef cnp.ndarray x = as_array(first, <str>self.names[0]), second = None
        cdef cnp.dtype dtype = float_dtype(x)
        cdef Py_ssize_t k
        if len(self.names) > 1:
            second = as_array(a, <str>self.names[1])
            require_broadcast(second, <str>self.names[1], x)
            if second.descr is not x.descr:
                dtype = promoted_dtype((first, a), [x, second])
            a, b = b, c
        cdef Precision precision = precision_of(dtype)
        cdef unsigned long long axes = as_axes(axis, x.ndim)
        cdef RowJob job
        start_rows(&job, self.kernels[<int>precision], precision)
        for k in range(len(self.parameter_names)):
            job.parameters[k] = as_real(b if k else a, <str>self.parameter_names[k])
            check_parameter(<bytes>self.encoded_names[k], self.domains[k], job.parameters[k],
                            job.parameters[max(k - 1, 0)], precision)
        cdef cnp.ndarray mask = None if where is None else as_mask(where, x)
        cdef cnp.ndarray result = (one_per_row(x, axes, keepdims, dtype, out) if self.reduces
                                   else result_array(out, x, dtype))

        x = x if out is None else copy_if_overlap(x, result, not self.reduces)
        attach(&job.operands[0], x, x.ndim, precision, False)
        if second is not None:
            second = second if out is None else copy_if_overlap(second, result, not self.reduces)
            attach(&job.operands[1], second, x.ndim, precision, False)
        if mask is not None:
            mask = mask if out is None else copy_if_overlap(mask, result, False)
            attach(&job.operands[<int>MASK], mask, x.ndim, precision, False)
        if self.reduces:
            attach_per_row(&job.operands[<int>ROW_OUTPUTS], result, x, axes, precision, True)
        else:
            attach(&job.operands[<int>FIRST_OUTPUT], result, x.ndim, precision, True)
        run_on_rows(&job, x, axes, NULL)
        return returned(result, out)


cdef RowKernel[2] prelu_kernels = [
    <RowKernel>find_loop("prelu_backward", SINGLE), <RowKernel>find_loop("prelu_backward", DOUBLE)
]


def prelu_gradients(x, grad, cnp.ndarray alpha):
    """The gradients for x, and for an alpha that broadcasts to it."""
    cdef list arrays = [as_array(x, "x"), as_array(grad, "grad")]
    cdef cnp.ndarray full = arrays[0]
    require_broadcast(arrays[1], "grad", full)
    require_broadcast(alpha, "alpha", full)
    cdef cnp.dtype dtype = promoted_dtype((x, grad), arrays)
    cdef Precision precision = precision_of(dtype)
    cdef cnp.ndarray for_x = result_array(None, full, dtype)
    cdef cnp.ndarray for_alpha = result_array(None, alpha, working_dtype(precision))
    cdef unsigned long long shared = 0  # The axes along which entries share a slope.
    cdef int ndim = full.ndim, extra = ndim - alpha.ndim, axis
    cdef RowJob job
    for axis in range(ndim):
        shared |= <unsigned long long>(axis < extra or alpha.shape[axis - extra] == 1) << axis
    # Many long rows with a slope for each entry are read in order, and summed across.
    cdef bint across = (ndim and shared == (1ULL << (ndim - 1)) - 1 and full.shape[ndim - 1] >= 256
                        and size_of(full) >= 16 * size_of(alpha)
                        and cnp.PyArray_IS_C_CONTIGUOUS(full))
    start_rows(&job, prelu_kernels[<int>precision], precision)
    attach(&job.operands[0], full, ndim, precision, False)
    attach(&job.operands[1], arrays[1], ndim, precision, False)
    attach(&job.operands[2 if across else <int>ROW_INPUTS], alpha, ndim, precision, False)
    attach(&job.operands[<int>FIRST_OUTPUT], for_x, ndim, precision, True)
    attach(&job.operands[FIRST_OUTPUT + 1 if across else <int>ROW_OUTPUTS], for_alpha, ndim,
           precision, True)
    job.summed_across = across << (FIRST_OUTPUT + 1)
    run_on_rows(&job, full, 1ULL << (ndim - 1) if across else shared, NULL)
    return returned(for_x, None), for_alpha
