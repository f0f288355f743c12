"""The entry point of code that Numba compiled.

A sound call runs without the GIL. Any other is repeated through the Python function, which words
the error, copies an input that overlaps `out`, or checks a mask of integers.

Numba keeps compiled callers on disk across upgrades of cyact. So View, Call, Extras, Status
and the functions in SYMBOLS never change: something new takes a new symbol.
"""

import os

import numpy as np

cimport cython
cimport numpy as cnp
from cpython.ref cimport Py_INCREF, PyObject
from libc.stdint cimport int64_t, uint64_t

from cyact._calls.arguments cimport format_of
from cyact._calls.row_call cimport declare
from cyact._engine.blocks cimport Kernel
from cyact._engine.dropping cimport run_dropout
from cyact._engine.iterator cimport BOOL, C_ORDER, FLOAT64, INT64, ArrayView, Format
from cyact._engine.maps cimport run_map
from cyact._engine.row_job cimport RowJob
from cyact._engine.row_operation cimport (
    BROADCAST, FULL, MASKING, NUMBER, PER_ROW, RowOperation, Rows, Slot, attach_slot, fits,
)
from cyact._engine.rows cimport run_rows, start_rows
from cyact._engine.validator cimport (
    add_axis, broadcasts_to, clobbers, has_shape, overlaps_itself, reduced_shape,
)
from cyact._kernels.interface cimport ElementLoop
from cyact._runtime.cyact_pool cimport thread_limit
from cyact._runtime.isa cimport DOUBLE, SINGLE, Precision, find_loop
from cyact._runtime.memory cimport LARGE_RESULT, give_back, take

from cyact._ops import softmax

cdef extern from *:
    """
    #ifdef __linux__
    #include <sys/mman.h>
    #endif
    #ifdef MADV_HUGEPAGE
    #define cyact_ask_for_huge_pages(start, size) (void)madvise(start, size, MADV_HUGEPAGE)
    #else
    #define cyact_ask_for_huge_pages(start, size) (void)0
    #endif
    """
    void ask_for_huge_pages "cyact_ask_for_huge_pages"(char* start, size_t size) noexcept nogil

cdef extern from "Python.h":
    void* PyEval_GetFrame()
    bint PyGILState_Check() nogil

cnp.import_array()

cdef enum:
    PAGE = 4096
    WORTH_HUGE_PAGES = 1 << 22

cdef double COLD = softmax.COLD, HOT = softmax.HOT
cdef bint wants_huge_pages = os.environ.get("NUMPY_MADVISE_HUGEPAGE") != "0"


cdef struct View:  # An array, or a scalar with no axes.
    char* data
    Py_ssize_t type_num
    Py_ssize_t ndim
    const Py_ssize_t* shape
    const Py_ssize_t* strides


cdef struct Call:
    PyObject* function  # A Function.
    Py_ssize_t precision
    const View* x
    const View* grad  # May be NULL, as may `where`.
    const View* where
    const View* out
    const double* parameters
    const Py_ssize_t* axes  # NULL for all of them.
    Py_ssize_t axis_count
    Py_ssize_t parameters_are_valid
    Py_ssize_t keepdims
    Py_ssize_t out_is_new


cdef struct Extras:  # For a call that has more. Any may be NULL.
    const View* operands[2]  # Those that Call lacks, in their order, or the seed.
    const View* sums[2]  # The results after the first.


cdef enum Status:
    DONE = 0
    VALUE_ERROR = 1
    AXIS_ERROR = 2
    DECLINED = 3  # Never leaves this file. Running out of memory gives -1.


cdef enum Kind:
    ELEMENTWISE
    NUMBERED
    ROWS


cdef Extras NO_EXTRAS
cdef Format[<int>cnp.NPY_DOUBLE + 1] formats  # By NumPy's type number.
cdef int[<int>cnp.NPY_DOUBLE + 1] itemsizes
for number in range(cnp.NPY_DOUBLE + 1):
    dtype = cnp.PyArray_DescrFromType(number)
    formats[number], itemsizes[number] = format_of(dtype), dtype.itemsize


@cython.final
cdef class Function:
    """A public function and its loops. Compiled code knows it by its address."""

    cdef ElementLoop loops[2]
    cdef RowOperation operation
    cdef Kind kind
    cdef bint has_temperature
    cdef object public
    cdef tuple input_names, parameter_names, extra_names

    def __init__(self, public, spec, tuple input_names, tuple extra_names):
        self.public, self.input_names, self.extra_names = public, input_names, extra_names
        self.parameter_names = tuple([parameter.name for parameter in spec.parameters])
        self.has_temperature = any([parameter.per_row for parameter in spec.parameters])
        self.kind = {"elementwise": ELEMENTWISE, "numbered": NUMBERED, "rows": ROWS}[spec.kind]
        if self.kind == ROWS:
            declare(&self.operation, spec)
        elif self.kind == ELEMENTWISE:
            self.loops[0] = <ElementLoop>find_loop(spec.kernel, SINGLE)
            self.loops[1] = <ElementLoop>find_loop(spec.kernel, DOUBLE)


cdef inline ArrayView view_of(const View* view) noexcept nogil:
    cdef int itemsize = itemsizes[view.type_num], axis
    cdef bint contiguous = not <size_t>view.data & (itemsize - 1)
    cdef Py_ssize_t size = 1
    for axis in range(view.ndim - 1, -1, -1):
        contiguous &= view.shape[axis] == 1 or view.strides[axis] == size * itemsize
        size *= view.shape[axis]
    return ArrayView(view.data, formats[view.type_num], itemsize, False, C_ORDER * contiguous,
                     <int>view.ndim, size, view.shape, view.strides)


cdef bint read_axes(const Call* call, unsigned long long* axes) noexcept nogil:
    cdef Py_ssize_t k
    axes[0] = 0 if call.axes else ~0ULL
    for k in range(call.axis_count):
        if not add_axis(axes, call.axes[k], <int>call.x.ndim):
            return False
    return True


cdef void result_shape(const Call* call, Py_ssize_t* shape) noexcept nogil:
    # Of a reduction. With bad axes it is left as it is, for `run` to complain.
    cdef unsigned long long axes
    if read_axes(call, &axes):
        reduced_shape(<int>call.x.ndim, call.x.shape, axes, call.keepdims, shape)


cdef void row_shape(const Call* call, Py_ssize_t* shape) noexcept nogil:
    cdef unsigned long long axes
    if read_axes(call, &axes):
        reduced_shape(<int>call.x.ndim, call.x.shape, ~axes, False, shape)


cdef inline bint takes_results(const ArrayView* out, const ArrayView* x) noexcept nogil:
    return has_shape(out, x.ndim, x.shape) and not (overlaps_itself(out) or clobbers(out, x, True))


cdef int by_elements(const Call* call, ElementLoop loop) except -1 nogil:
    cdef int inputs = 2 if call.grad else 1
    cdef Kernel kernel = Kernel(loop, <Precision>call.precision, inputs, inputs + 1,
                                call.parameters)
    cdef ArrayView[3] views
    cdef const ArrayView* x = &views[0]
    cdef const ArrayView* out = &views[inputs]
    views[0], views[inputs] = view_of(call.x), view_of(call.out)
    if call.grad:
        views[1] = view_of(call.grad)
    if not takes_results(out, x) or call.grad and not (
        broadcasts_to(&views[1], x.ndim, x.shape) and not clobbers(out, &views[1], True)
    ):
        return DECLINED
    run_map(&kernel, &views[0], x, thread_limit(), NULL)
    return DONE


cdef int by_index(const Call* call, const View* seed) noexcept nogil:
    # The seed has 64 bits.
    cdef ArrayView[2] views
    views[0], views[1] = view_of(call.x), view_of(call.out)
    if not takes_results(&views[1], &views[0]) or (
        formats[seed.type_num] == INT64 and (<int64_t*>seed.data)[0] < 0
    ):
        return DECLINED
    run_dropout(&views[0], <Precision>call.precision, call.parameters[0], (<uint64_t*>seed.data)[0],
                0, call.x.shape, thread_limit())
    return DONE


cdef inline bint needs_python(
    const Slot* slot, const ArrayView* array, const Call* call
) noexcept nogil:
    # It checks masks of integers and arrays of parameters, narrows a bias without overflow, and
    # takes a bias after an extreme temperature.
    if slot.role == BROADCAST and not slot.promotes:
        return (array.format == FLOAT64 and call.precision == SINGLE
                or (<Function>call.function).has_temperature
                and not COLD <= call.parameters[0] <= HOT)
    return slot.role == PER_ROW or slot.role == MASKING and array.format != BOOL


cdef int by_rows(
    const Call* call, const Extras* extras, const RowOperation* operation
) except -1 nogil:
    cdef ArrayView out = view_of(call.out), array
    cdef Rows rows = Rows(<int>call.x.ndim, call.x.shape, 0, call.keepdims)
    cdef const Slot* results = &operation.slots[operation.values]
    cdef const Slot* slot
    cdef const View* view
    cdef RowJob job
    cdef int extra = 0, k
    if (overlaps_itself(&out) or not read_axes(call, &rows.axes)
            or not fits(results.role, &out, rows)):
        return DECLINED
    start_rows(&job, operation.kernels[call.precision], <Precision>call.precision)
    for k in range(operation.values):
        slot = &operation.slots[k]
        if slot.role == NUMBER or slot.role == PER_ROW:
            job.parameters[slot.parameter] = call.parameters[slot.parameter]
        if k == 0 or slot.promotes or slot.role == MASKING or slot.role == NUMBER:
            view = call.x if k == 0 else call.grad if slot.promotes else call.where
        else:
            view, extra = extras.operands[extra], extra + 1
        if slot.role == NUMBER or not view:
            continue
        array = view_of(view)
        if (needs_python(slot, &array, call) or not fits(slot.role, &array, rows)
                or clobbers(&out, &array, results.role == FULL and slot.promotes)):
            return DECLINED
        attach_slot(&job, slot, &array, rows)
    attach_slot(&job, results, &out, rows)
    for k in range(1, operation.results):
        array = view_of(extras.sums[k - 1])
        attach_slot(&job, results + k, &array, rows)
    run_rows(&job, rows.ndim, rows.shape, rows.axes, thread_limit(), NULL)
    return DONE


cdef borrowed_array(const View* view):
    return cnp.PyArray_New(
        np.ndarray, view.ndim, <cnp.npy_intp*>view.shape, view.type_num,
        <cnp.npy_intp*>view.strides, view.data, 0, cnp.NPY_ARRAY_WRITEABLE, None,
    )


cdef void report_lost_error(error) noexcept:
    raise error  # Which `noexcept` hands to sys.unraisablehook.


cdef int through_python(
    const Call* call, const Extras* extras, PyObject** message
) except -1 with gil:
    cdef Function function = <Function>call.function
    cdef int k
    options = {function.input_names[0]: borrowed_array(call.x), "out": borrowed_array(call.out)}
    for k, name in enumerate(function.parameter_names):
        options[name] = call.parameters[k]
    for k, name in enumerate(function.extra_names):
        if extras.operands[k]:
            options[name] = borrowed_array(extras.operands[k])[()]
    if call.grad:
        options[function.input_names[1]] = borrowed_array(call.grad)
    if call.axes:
        options["axis"] = tuple([call.axes[k] for k in range(call.axis_count)])
    elif function.kind == ROWS:
        options["axis"] = None
    if call.where:
        options["where"] = borrowed_array(call.where)
    if call.keepdims:
        options["keepdims"] = True
    try:
        results = function.public(**options)
        for k in range(function.operation.results - 1):
            borrowed_array(extras.sums[k])[...] = results[k + 1]
    except ValueError as error:
        if not PyEval_GetFrame():  # A worker of prange, whose errors Numba drops in silence.
            report_lost_error(error)
        # Numba raises it anew, since its `try` cannot catch an error that Python has set.
        text = str(error)
        Py_INCREF(text)
        message[0] = <PyObject*>text
        return AXIS_ERROR if isinstance(error, np.exceptions.AxisError) else VALUE_ERROR
    return DONE


cdef struct Runtime:  # How Numba's NRT_api_functions starts.
    void* (*allocate)(size_t size) noexcept nogil
    void* allocate_external
    void* (*manage_memory)(void* data, void (*free)(void*) noexcept nogil) noexcept nogil


cdef void free_cached(void* data) noexcept with gil:
    give_back(NULL, data, 0)


cdef void* allocate(const Runtime* runtime, size_t size) noexcept nogil:
    # Numba's MemInfo for a large result, or NULL. A thread without the GIL does not wait for it.
    if not PyGILState_Check():
        return runtime.allocate(size)
    with gil:
        data = take(NULL, size)
    return runtime.manage_memory(data, free_cached) if data else NULL


cdef void prepare_pages(const Call* call) noexcept nogil:
    # NumPy asks for huge pages and Numba does not, which makes a large result four times slower.
    cdef size_t size = 4 << call.precision, skipped = -<size_t>call.out.data % PAGE
    cdef int axis
    for axis in range(call.out.ndim):
        size *= call.out.shape[axis]
    if wants_huge_pages and size >= WORTH_HUGE_PAGES:
        ask_for_huge_pages(call.out.data + skipped, size - skipped)


cdef int run_with(const Call* call, PyObject** message, const Extras* extras) except -1 nogil:
    cdef Kind kind = (<Function>call.function).kind
    cdef int status
    if call.out_is_new:
        prepare_pages(call)
    if not call.parameters_are_valid:
        status = DECLINED
    elif kind == ELEMENTWISE:
        status = by_elements(call, (<Function>call.function).loops[call.precision])
    elif kind == NUMBERED:
        status = by_index(call, extras.operands[0])
    else:
        status = by_rows(call, extras, &(<Function>call.function).operation)
    return through_python(call, extras, message) if status == DECLINED else status


cdef int run(const Call* call, PyObject** message) except -1 nogil:
    return run_with(call, message, &NO_EXTRAS)


MIN_CACHED = LARGE_RESULT
SYMBOLS = {
    "cyact_run": <size_t>&run, "cyact_run_with": <size_t>&run_with,
    "cyact_reduced_shape": <size_t>&result_shape, "cyact_row_shape": <size_t>&row_shape,
    "cyact_allocate": <size_t>&allocate,
}
