"""The entry point of code that Numba compiled.

A sound call runs without the GIL. Any other is repeated through the Python function, which words
the error, copies an input that overlaps `out`, or checks a mask of integers.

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
from cyact._engine.blocks cimport Kernel
from cyact._engine.maps cimport run_map
from cyact._runtime.isa cimport DOUBLE, SINGLE, Precision, find_loop
from cyact._engine.iterator cimport (
    BOOL, C_ORDER, MAX_AXES, ArrayView, Format, Operand, broadcast_operand, per_row_operand,
)
from cyact._engine.validator cimport (
    add_axis, broadcasts_to, clobbers, has_shape, overlaps_itself, reduced_shape,
)
from cyact._engine.rows cimport run_rows, start_rows
from cyact._engine.row_job cimport MASK, ROW_OUTPUTS, RowJob
from cyact._kernels.interface cimport FIRST_OUTPUT, ElementLoop, RowKernel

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
cdef int[<int>cnp.NPY_DOUBLE + 1] itemsizes
for number in range(cnp.NPY_DOUBLE + 1):
    dtype = cnp.PyArray_DescrFromType(number)
    formats[number], itemsizes[number] = format_of(dtype), dtype.itemsize


@cython.final
cdef class Function:
    """A public function and its loops. Compiled code knows it by its address."""

    cdef void* loops[2]
    cdef bint by_rows, reduces
    cdef int parameter_count
    cdef object public
    cdef tuple parameter_names

    def __init__(self, public, str loops, tuple parameter_names, bint by_rows, bint reduces):
        self.loops[0], self.loops[1] = find_loop(loops, SINGLE), find_loop(loops, DOUBLE)
        self.public, self.parameter_names = public, parameter_names
        self.by_rows, self.reduces, self.parameter_count = by_rows, reduces, len(parameter_names)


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


cdef inline bint is_sound(
    const ArrayView* source, const ArrayView* x, const ArrayView* out, bint may_be_in_place
) noexcept nogil:
    return broadcasts_to(source, x.ndim, x.shape) and not clobbers(out, source, may_be_in_place)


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
    if (not has_shape(out, x.ndim, x.shape) or overlaps_itself(out) or clobbers(out, x, True)
            or call.grad and not is_sound(&views[1], x, out, True)):
        return DECLINED
    run_map(&kernel, &views[0], x, thread_limit(), NULL)
    return DONE


cdef int by_rows(const Call* call, RowKernel kernel, bint reduces, int parameters) except -1 nogil:
    cdef ArrayView x = view_of(call.x), out = view_of(call.out), grad, where
    cdef Precision precision = <Precision>call.precision
    cdef Py_ssize_t[<int>MAX_AXES] shape
    cdef unsigned long long axes
    cdef RowJob job
    cdef Operand* operands = job.operands
    cdef int k
    if not read_axes(call, &axes):
        return DECLINED
    cdef unsigned long long reduced = axes if reduces else 0
    if (not has_shape(&out, reduced_shape(x.ndim, x.shape, reduced, call.keepdims, shape), shape)
            or overlaps_itself(&out) or clobbers(&out, &x, not reduces)):
        return DECLINED
    start_rows(&job, kernel, precision)
    broadcast_operand(&operands[0], &x, x.ndim, precision, False)
    per_row_operand(&operands[<int>ROW_OUTPUTS if reduces else <int>FIRST_OUTPUT], &out, x.ndim,
                    x.shape, reduced, precision, True)
    if call.grad:
        grad = view_of(call.grad)
        if not is_sound(&grad, &x, &out, True):
            return DECLINED
        broadcast_operand(&operands[1], &grad, x.ndim, precision, False)
    if call.where:
        where = view_of(call.where)
        if where.format != BOOL or not is_sound(&where, &x, &out, False):
            return DECLINED
        broadcast_operand(&operands[<int>MASK], &where, x.ndim, precision, False)
    for k in range(parameters):
        job.parameters[k] = call.parameters[k]
    run_rows(&job, x.ndim, x.shape, axes, thread_limit(), NULL)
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
    if not call.parameters_are_valid:
        status = DECLINED
    elif (<Function>call.function).by_rows:
        status = by_rows(call, <RowKernel>loops, (<Function>call.function).reduces,
                         (<Function>call.function).parameter_count)
    else:
        status = by_elements(call, <ElementLoop>loops)
    return through_python(call, message) if status == DECLINED else status


SYMBOLS = {"cyact_run": <size_t>&run, "cyact_reduced_shape": <size_t>&result_shape}
