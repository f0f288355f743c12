"""The entry point of code that Numba compiled.

A sound call runs without the GIL. Any other is repeated through the Python function, which words
the error, or copies an input that overlaps `out`.

Numba keeps compiled callers on disk across upgrades of cyact. So View, Call, Status and the
functions in SYMBOLS never change: something new takes a new symbol.
"""

import os

import numpy as np

cimport cython
cimport numpy as cnp
from cpython.ref cimport Py_INCREF, PyObject

from cyact._calls.arguments cimport format_of
from cyact._runtime.cyact_pool cimport thread_limit
from cyact._engine.maps cimport ElementJob, Kernel, run_elements, run_packed
from cyact._runtime.isa cimport DOUBLE, SINGLE, Precision, find_loop
from cyact._engine.iterator cimport ArrayView, Format, Operand, describe
from cyact._engine.validator cimport overlaps_itself
from cyact._engine.rows cimport run_rows, set_temperature, start_rows
from cyact._engine.tiles cimport MASKED, ROW_RESULTS, RowJob
from cyact._kernels.interface cimport FILTER, FIRST, RESULT, SECOND, ElementLoop, RowLoops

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

cnp.import_array()

cdef enum:
    PAGE = 4096
    WORTH_HUGE_PAGES = 1 << 22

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


cdef enum Status:
    DONE = 0
    VALUE_ERROR = 1
    AXIS_ERROR = 2
    DECLINED = 3  # Never leaves this file. Running out of memory gives -1.


cdef Format[<int>cnp.NPY_DOUBLE + 1] formats  # By NumPy's type number.
for number in range(cnp.NPY_DOUBLE + 1):
    formats[number] = format_of(cnp.PyArray_DescrFromType(number))


@cython.final
cdef class Function:
    """A public function and its loops. Compiled code knows it by its address."""

    cdef void* loops[2]
    cdef bint by_rows, reduces
    cdef object public
    cdef tuple parameter_names

    def __init__(self, public, str loops, tuple parameter_names, bint by_rows, bint reduces):
        self.loops[0], self.loops[1] = find_loop(loops, SINGLE), find_loop(loops, DOUBLE)
        self.public, self.parameter_names = public, parameter_names
        self.by_rows, self.reduces = by_rows, reduces


cdef bint read_axes(const Call* call, unsigned long long* axes) noexcept nogil:
    # One bit for each axis. False if one is out of range or repeated.
    cdef Py_ssize_t count = max(call.x.ndim, 1), axis, k
    axes[0] = 0 if call.axes else ~0ULL
    for k in range(call.axis_count):
        axis = call.axes[k] + (count if call.axes[k] < 0 else 0)
        if not 0 <= axis < count or axes[0] >> axis & 1:
            return False
        axes[0] |= 1ULL << axis
    return True


cdef void reduced_shape(const Call* call, Py_ssize_t* shape) noexcept nogil:
    # Of logsumexp's result. With bad axes it is left as it is, for `run` to complain.
    cdef unsigned long long axes
    cdef int axis
    for axis in range(call.x.ndim if read_axes(call, &axes) else 0):
        if call.keepdims or not axes >> axis & 1:
            shape[0] = 1 if axes >> axis & 1 else call.x.shape[axis]
            shape += 1


cdef void describe_view(
    Operand* operand, const View* view, const Call* call, bint written
) noexcept nogil:
    cdef size_t offsets = <size_t>view.data
    cdef int axis
    describe(operand, view.data, formats[view.type_num], <Precision>call.precision, written)
    for axis in range(view.ndim):
        offsets |= view.strides[axis]
    operand.plain = not offsets & (operand.itemsize - 1)


cdef bint attach_out(Operand* operand, const Call* call, unsigned long long reduced) noexcept nogil:
    # False unless `out` has a place of its own for each result, and nothing more.
    cdef const View* out = call.out
    cdef Py_ssize_t length
    cdef int own = 0, axis
    describe_view(operand, out, call, True)
    cdef ArrayView view = ArrayView(
        out.data, operand.format, operand.itemsize, False, <int>out.ndim, out.shape, out.strides
    )
    if overlaps_itself(&view):
        return False
    for axis in range(call.x.ndim):
        operand.strides[axis] = 0
        if call.keepdims or not reduced >> axis & 1:
            length = 1 if reduced >> axis & 1 else call.x.shape[axis]
            if own == out.ndim or out.shape[own] != length:
                return False
            operand.strides[axis] = out.strides[own] if length > 1 else 0
            own += 1
    return own == out.ndim


cdef inline (char*, char*) span(const Operand* operand, const View* x) noexcept nogil:
    cdef Py_ssize_t below = 0, above = operand.itemsize, reach
    cdef int axis
    for axis in range(x.ndim):
        reach = operand.strides[axis] * (x.shape[axis] - 1)
        below, above = below + min(reach, 0), above + max(reach, 0)
    return operand.data + below, operand.data + above


cdef bint attach_input(
    Operand* operand, const View* view, const Call* call, const Operand* out, bint may_be_out
) noexcept nogil:
    # False if it does not broadcast to x, or if writing `out` might change it too early.
    cdef Py_ssize_t extra = call.x.ndim - view.ndim, length
    cdef int axis
    if extra < 0:
        return False
    describe_view(operand, view, call, False)
    cdef bint is_out = operand.data == out.data and operand.itemsize == out.itemsize
    for axis in range(call.x.ndim):
        length = view.shape[axis - extra] if axis >= extra else 1
        if length == 0 or length != 1 and length != call.x.shape[axis]:
            return False
        operand.strides[axis] = view.strides[axis - extra] if length > 1 else 0
        is_out &= operand.strides[axis] == out.strides[axis]
    low, high = span(operand, call.x)
    out_low, out_high = span(out, call.x)
    return is_out and may_be_out or high <= out_low or out_high <= low


cdef Py_ssize_t packed_size(const Operand* operand, const View* x) noexcept nogil:
    # 0 unless it is C-contiguous and in the working precision.
    cdef Py_ssize_t size = 1
    cdef int axis
    for axis in range(x.ndim - 1, -1, -1):
        if x.shape[axis] > 1 and operand.strides[axis] != size * operand.itemsize:
            return 0
        size *= x.shape[axis]
    return size if operand.plain and not operand.convert else 0


cdef int by_elements(const Call* call, ElementLoop loop) except -1 nogil:
    cdef int inputs = 2 if call.grad else 1, k
    cdef ElementJob job
    cdef Operand* out = &job.operands[inputs]
    cdef void* arrays[3]
    cdef double total
    job.kernel = Kernel(loop, <Precision>call.precision, inputs, inputs + 1, call.parameters)
    job.wide_loop = NULL
    if not attach_out(out, call, 0):
        return DECLINED
    cdef Py_ssize_t size = packed_size(out, call.x)
    for k in range(inputs):
        if not attach_input(&job.operands[k], call.grad if k else call.x, call, out, True):
            return DECLINED
        size = min(size, packed_size(&job.operands[k], call.x))
        arrays[k] = job.operands[k].data
    arrays[inputs] = out.data
    if size:
        run_packed(&job.kernel, arrays, size, thread_limit())
    else:
        run_elements(&job, call.x.ndim, call.x.shape, thread_limit(), &total)
    return DONE


cdef int by_rows(const Call* call, const RowLoops* loops, bint reduces) except -1 nogil:
    cdef RowJob job
    cdef Operand* operands = job.operands
    cdef Operand* out = &operands[<int>ROW_RESULTS if reduces else <int>RESULT]
    cdef unsigned long long axes
    start_rows(&job, loops, <Precision>call.precision)
    if not (
        read_axes(call, &axes)
        and attach_out(out, call, axes if reduces else 0)
        and attach_input(&operands[<int>FIRST], call.x, call, out, not reduces)
        and (not call.grad or attach_input(&operands[<int>SECOND], call.grad, call, out, True))
        and (not call.where or attach_input(&operands[<int>FILTER], call.where, call, out, False))
    ):
        return DECLINED
    if call.where:
        job.filtering = MASKED
    if not reduces:
        set_temperature(&job, call.parameters[0])
    run_rows(&job, call.x.ndim, call.x.shape, axes, thread_limit(), NULL)
    return DONE


cdef borrowed_array(const View* view):
    return cnp.PyArray_New(
        np.ndarray, view.ndim, <cnp.npy_intp*>view.shape, view.type_num,
        <cnp.npy_intp*>view.strides, view.data, 0, cnp.NPY_ARRAY_WRITEABLE, None,
    )


cdef void report_lost_error(error) noexcept:
    raise error  # Which `noexcept` hands to sys.unraisablehook.


cdef int through_python(const Call* call, PyObject** message) except -1 with gil:
    cdef Function function = <Function>call.function
    arrays = [borrowed_array(call.x)] + ([borrowed_array(call.grad)] if call.grad else [])
    options = {name: call.parameters[k] for k, name in enumerate(function.parameter_names)}
    if call.axes:
        options["axis"] = tuple([call.axes[k] for k in range(call.axis_count)])
    elif function.by_rows:
        options["axis"] = None
    if call.where:
        options["where"] = borrowed_array(call.where)
    if call.keepdims:
        options["keepdims"] = True
    try:
        function.public(*arrays, **options, out=borrowed_array(call.out))
    except ValueError as error:
        if not PyEval_GetFrame():  # A worker of prange, whose errors Numba drops in silence.
            report_lost_error(error)
        # Numba raises it anew, since its `try` cannot catch an error that Python has set.
        text = str(error)
        Py_INCREF(text)
        message[0] = <PyObject*>text
        return AXIS_ERROR if isinstance(error, np.exceptions.AxisError) else VALUE_ERROR
    return DONE


cdef void prepare_pages(const Call* call) noexcept nogil:
    # NumPy asks for huge pages and Numba does not, which makes a large result four times slower.
    cdef size_t size = 4 << call.precision, skipped = -<size_t>call.out.data % PAGE
    cdef int axis
    for axis in range(call.out.ndim):
        size *= call.out.shape[axis]
    if wants_huge_pages and size >= WORTH_HUGE_PAGES:
        ask_for_huge_pages(call.out.data + skipped, size - skipped)


cdef int run(const Call* call, PyObject** message) except -1 nogil:
    cdef void* loops = (<Function>call.function).loops[call.precision]
    cdef int status
    if call.out_is_new:
        prepare_pages(call)
    if not call.parameters_are_valid or call.where and call.where.type_num != cnp.NPY_BOOL:
        status = DECLINED
    elif (<Function>call.function).by_rows:
        status = by_rows(call, <RowLoops*>loops, (<Function>call.function).reduces)
    else:
        status = by_elements(call, <ElementLoop>loops)
    return through_python(call, message) if status == DECLINED else status


SYMBOLS = {"cyact_run": <size_t>&run, "cyact_reduced_shape": <size_t>&reduced_shape}
