"""The Python entry point of the row operations."""

import numpy as np

cimport cython
cimport numpy as cnp
from cpython.ref cimport PyObject
from libc.float cimport DBL_MAX, FLT_MAX
from libc.math cimport INFINITY, NAN, isnan

from cyact._calls.arguments cimport (
    as_array, as_axes, as_real, checked_out, copy_if_overlap, fill_view, float_dtype, is_dense,
    new_array, precision_of, promoted_dtype, result_array, returned, shape_of, shape_tuple, size_of,
    stored_format, working_dtype,
)
from cyact._calls.map_call cimport run_on_arrays
from cyact._calls.targets cimport total_within
from cyact._engine.blocks cimport Kernel
from cyact._engine.iterator cimport BOOL, FLOAT64, MAX_AXES, ArrayView
from cyact._engine.row_job cimport MASK, ROW_INPUTS, ROW_OUTPUTS
from cyact._engine.row_operation cimport (
    BROADCAST, COLUMN, FULL, MASKING, MAX_RESULTS, MAX_VALUES, NUMBER, PER_ROW, REDUCED, SUMMED,
    Role, Rows, Slot, attach_slot, fits, shape_for,
)
from cyact._engine.rows cimport run_rows, start_rows
from cyact._engine.validator cimport POSITIVE, REAL, check_parameter, reduced_shape
from cyact._kernels.interface cimport FIRST_OUTPUT, ElementLoop, RowKernel, moderate_temperature
from cyact._runtime.cyact_pool cimport thread_limit
from cyact._runtime.isa cimport DOUBLE, SINGLE, Precision, find_loop

from cyact._engine.validator import DOMAINS

cnp.import_array()

MODERATE_TEMPERATURE = moderate_temperature()
cdef ElementLoop saturate = <ElementLoop>find_loop("saturate", DOUBLE)
cdef dict RESULT_ROLES = {"full": FULL, "operand": FULL, "per_row": REDUCED, "row": SUMMED}


cdef int declare(RowOperation* operation, spec) except -1:
    # Inputs and results take the kernel's views in the order in which they are declared.
    cdef Slot* slot = operation.slots
    cdef int view = 0
    operation.kernels[0] = <RowKernel>find_loop(spec.kernel, SINGLE)
    operation.kernels[1] = <RowKernel>find_loop(spec.kernel, DOUBLE)
    operation.values, operation.results = len(spec.values), len(spec.results)
    if operation.values > MAX_VALUES:
        raise ValueError(f"{spec.name} has more operands and parameters than a call can take")
    for each in spec.operands:
        role = (MASKING if each.holds == "mask"
                else COLUMN if each.relation == "along_axis" else BROADCAST)
        slot[0] = Slot(role, <int>MASK if role == MASKING else view, 0, REAL, each.required,
                       each.holds in ("reals", "outputs"))
        slot, view = slot + 1, view + (role != MASKING)
    for k, each in enumerate(spec.parameters):
        slot[0] = Slot(PER_ROW if each.per_row else NUMBER, ROW_INPUTS, k, DOMAINS[each.domain],
                       True, False)
        slot += 1
    for view, each in enumerate(spec.results, FIRST_OUTPUT):
        role = RESULT_ROLES[each.shape]
        slot[0] = Slot(role, <int>ROW_OUTPUTS if role == REDUCED else view, 0, REAL, True, False)
        slot += 1
    return 0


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
        + ("If it is an additive mask, pass it as bias=" if is_additive
           else "Pass `mask == value`, with the value that marks those entries. To add, use bias=")
    )


cdef int refuse_shape(cnp.ndarray array, str name, Role role, Rows rows) except -1:
    cdef Py_ssize_t[<int>MAX_AXES] lengths
    shape = shape_tuple(shape_for(role, rows, lengths), lengths)
    start = f"{name} has shape {shape_of(array)}"
    if role == COLUMN:
        raise ValueError(f"{start}, but needs the shape of x along axis, {shape}" + (
            ". There is no normalized_shape: axis= says that" * np.array_equal(array, shape)
        ))
    raise ValueError(f"{start}, which does not broadcast to {shape}" + (
        ". It has one value for each row, so it needs length 1 along axis" * (role == PER_ROW)
    ))


cdef double check_parameters(
    cnp.ndarray values, bytes name, const Slot* slot, Precision precision
) except? -1:
    # Checks them all. Returns what stands for them in a kernel: 0 if one is extreme, and else 1.
    if not isnan(total_within(values, 1 / moderate_temperature(), moderate_temperature())):
        return 1
    with np.errstate(invalid="ignore"):
        for value in (values.min(), values.max()):
            check_parameter(name, slot.domain, value, 0, DOUBLE)
    positive = values[values > 0]  # Unlike a number, an array is rounded to the precision.
    for value in (positive.min(), positive.max()) if positive.size else ():
        check_parameter(name, POSITIVE, value, 0, precision)
    return 0


cdef cnp.ndarray converted_once(cnp.ndarray array, cnp.ndarray x, cnp.dtype dtype, bint finite):
    # An array that many rows share, made ready for them all. `finite` keeps finite values so.
    cdef double limit = FLT_MAX if finite and precision_of(dtype) == SINGLE else INFINITY
    cdef bint narrows = limit < DBL_MAX and stored_format(array) == FLOAT64
    cdef cnp.dtype working = working_dtype(precision_of(dtype))
    if is_dense(array, working.type_num) or 4 * size_of(array) > size_of(x) and not narrows:
        return array
    cdef cnp.ndarray result = new_array(array.ndim, <Py_ssize_t*>array.shape, working)
    run_on_arrays(Kernel(saturate, DOUBLE, 1, 2, &limit), (array, result), array)
    return result


cdef inline bint is_ready_row(value, Precision precision, Rows rows) noexcept:
    # The usual weights, which a small call should not have to look at any further.
    return (is_dense(value, cnp.NPY_FLOAT if precision == SINGLE else cnp.NPY_DOUBLE)
            and (<cnp.ndarray>value).ndim == 1 and rows.ndim and rows.axes == 1ULL << rows.ndim - 1
            and (<cnp.ndarray>value).shape[0] == rows.shape[rows.ndim - 1])


cdef inline void attach_array(
    RowJob* job, const Slot* slot, cnp.ndarray array, Rows rows
) noexcept:
    cdef ArrayView view
    fill_view(&view, array)
    attach_slot(job, slot, &view, rows)


@cython.final
cdef class Rowwise:
    """An operation of the kind "rows", from its declaration."""

    cdef RowOperation operation
    cdef tuple names, encoded_names
    cdef double defaults[<int>MAX_VALUES]

    def __init__(self, spec):
        declare(&self.operation, spec)
        self.names = tuple([each.name for each in spec.values])
        self.encoded_names = tuple([name.encode() for name in self.names])
        for k, parameter in enumerate(spec.parameters, len(spec.operands)):
            self.defaults[k] = NAN if parameter.default is None else parameter.default

    def run(self, axis, out, bint keepdims, first, a=None, b=None, c=None, d=None, /):
        """The operands come in their order, and then the parameters. A tuple would be slower."""
        cdef PyObject* given[<int>MAX_VALUES]
        given[1], given[2] = <PyObject*>a, <PyObject*>b
        given[3], given[4] = <PyObject*>c, <PyObject*>d
        cdef const Slot* slots = self.operation.slots
        cdef const Slot* results = slots + self.operation.values
        cdef cnp.ndarray x = as_array(first, <str>self.names[0]), array
        cdef cnp.dtype dtype = float_dtype(x)
        cdef bint is_ready
        cdef int k
        if self.operation.values > 1 and slots[1].promotes:
            array = as_array(a, <str>self.names[1])
            if array.descr is not x.descr:
                dtype = promoted_dtype((first, a), [x, array])
            a, given[1] = array, <PyObject*>array
        cdef Precision precision = precision_of(dtype)
        cdef Rows rows = Rows(x.ndim, <Py_ssize_t*>x.shape, as_axes(axis, x.ndim), keepdims)
        cdef cnp.ndarray result = (
            result_array(out, x, dtype) if results.role == FULL
            else one_per_row(x, rows.axes, keepdims, dtype, out)
        )

        cdef RowJob job
        cdef list kept = None  # Arrays made here. Most calls make none.
        start_rows(&job, self.operation.kernels[<int>precision], precision)
        cdef bint in_place = results.role == FULL  # It may be.
        cdef cnp.ndarray source = x if out is None else copy_if_overlap(x, result, in_place)
        attach_array(&job, slots, source, rows)
        attach_array(&job, results, result, rows)
        for k in range(1, self.operation.values):
            value = <object>given[k]
            if value is None and not slots[k].required or self.takes_number(&job, k, value):
                continue
            is_ready = slots[k].role == COLUMN and is_ready_row(value, precision, rows)
            array = <cnp.ndarray>value if is_ready else self.checked(&job, k, value, x, dtype, rows)
            if out is not None:
                array = copy_if_overlap(array, result, in_place and slots[k].promotes)
            attach_array(&job, &slots[k], array, rows)
            if array is not value:
                kept = [array, kept]
        if self.operation.results == 1:
            run_on_rows(&job, x, rows.axes, NULL)
            return returned(result, out)
        cdef cnp.ndarray second = new_sums(&job, results + 1, x, rows), third = None
        if self.operation.results == MAX_RESULTS:
            third = new_sums(&job, results + 2, x, rows)
        run_on_rows(&job, x, rows.axes, NULL)
        if third is None:
            return returned(result, out), returned(second, None)
        return returned(result, out), returned(second, None), returned(third, None)

    cdef inline bint takes_number(self, RowJob* job, int k, value) except -1:
        cdef const Slot* slot = &self.operation.slots[k]
        if slot.role != NUMBER and not (slot.role == PER_ROW and is_scalar(value)):
            return False
        if type(value) is float and <double>value == self.defaults[k]:
            job.parameters[slot.parameter] = value
            return True
        job.parameters[slot.parameter] = as_real(value, <str>self.names[k])
        check_parameter(<bytes>self.encoded_names[k], slot.domain, job.parameters[slot.parameter],
                        job.parameters[max(slot.parameter - 1, 0)], job.precision)
        return True

    cdef inline cnp.ndarray checked(
        self, RowJob* job, int k, value, cnp.ndarray x, cnp.dtype dtype, Rows rows
    ):
        cdef const Slot* slot = &self.operation.slots[k]
        cdef cnp.ndarray array = (as_bools(value) if slot.role == MASKING
                                  else as_array(value, <str>self.names[k]))
        cdef ArrayView view
        fill_view(&view, array)
        if not fits(slot.role, &view, rows):
            refuse_shape(array, self.names[k], slot.role, rows)
        if slot.role == BROADCAST and not slot.promotes and view.format == BOOL:
            raise TypeError(f"{self.names[k]} is added, so it cannot be bools. Use where=")
        if slot.role == PER_ROW:
            job.parameters[slot.parameter] = check_parameters(
                array, self.encoded_names[k], slot, job.precision
            )
        elif not slot.promotes and slot.role != MASKING:
            return converted_once(array, x, dtype, slot.role == BROADCAST)
        return array


cdef inline bint is_scalar(value) except -1:
    # Whether a parameter that may have a value for each row has just one.
    if type(value) is float or type(value) is int:
        return True
    if isinstance(value, (np.ndarray, np.generic)):
        return not value.ndim
    return not (hasattr(value, "ndim") or isinstance(value, (list, tuple)))


cdef inline cnp.ndarray new_sums(RowJob* job, const Slot* slot, cnp.ndarray x, Rows rows):
    cdef Py_ssize_t[<int>MAX_AXES] shape
    cdef cnp.ndarray sums = new_array(shape_for(SUMMED, rows, shape), shape,
                                      working_dtype(job.precision))
    if not size_of(x):
        sums.fill(0)
    attach_array(job, slot, sums, rows)
    return sums
