"""The Python entry point of the element-wise functions."""

import numpy as np

cimport cython
cimport numpy as cnp
from cpython.ref cimport PyObject

from cyact._calls.arguments cimport (
    as_array, as_out, as_real, check_out, fill_view, float_dtype, is_python_number, new_array,
    new_scalar, refuse_broadcast, result_array, returned, shape_tuple, size_of, working_dtype,
)
from cyact._engine.iterator cimport C_ORDER, FLOAT32, FLOAT64, FORMATS, MAX_AXES, Format
from cyact._engine.maps cimport MIN_BLOCK, run_map
from cyact._engine.validator cimport (
    Domain, broadcast_shape, broadcasts_to, check_parameter, clobbers, overlap, promote,
)
from cyact._kernels.interface cimport MAX_ARRAYS, MAX_PARAMETERS
from cyact._runtime.cyact_pool cimport thread_limit
from cyact._runtime.isa cimport DOUBLE, SINGLE, find_loop, item_bytes

from cyact._engine.validator import DOMAINS

cnp.import_array()

cdef type SINGLE_TYPE = np.float32, DOUBLE_TYPE = np.float64


cdef enum:
    JOINT = MAX_ARRAYS - 1  # A place for a broadcast shape that no input has.


cdef struct Arrays:  # A call's inputs, and then its outputs.
    ArrayView views[<int>MAX_ARRAYS]
    PyObject* owners[<int>MAX_ARRAYS]


cdef double run_on_views(
    const Kernel* kernel, const ArrayView* views, const ArrayView* full, ElementLoop wide_loop
) except? -1:
    if full.size < MIN_BLOCK:
        return run_map(kernel, views, full, 1, wide_loop)
    with nogil:
        return run_map(kernel, views, full, thread_limit(), wide_loop)


cdef double run_on_arrays(Kernel kernel, tuple arrays, cnp.ndarray full) except? -1:
    # `arrays` broadcast to `full`. Returns the sum of the output that is None, if there is one.
    cdef ArrayView[<int>MAX_ARRAYS] views
    cdef ArrayView whole
    cdef int k
    whole.ndim, whole.shape, whole.size = full.ndim, <Py_ssize_t*>full.shape, size_of(full)
    for k in range(kernel.arrays):
        views[k].data = NULL
        if arrays[k] is not None:
            fill_view(&views[k], <cnp.ndarray>arrays[k])
    return run_on_views(&kernel, &views[0], &whole, NULL)


cdef inline void place_array(Arrays* arrays, int k, cnp.ndarray array) noexcept:
    arrays.owners[k] = <PyObject*>array
    fill_view(&arrays.views[k], array)


cdef inline list place_copy(Arrays* arrays, int k, cnp.ndarray array, list copies):
    # Returns the copies with this one, to keep them alive. Most calls never make the list.
    place_array(arrays, k, array)
    return [array, copies]


cdef inline cnp.ndarray place_output(Arrays* arrays, int k, out, int lead, cnp.dtype dtype):
    # `lead` gives the shape and the layout.
    cdef const ArrayView* full = &arrays.views[lead]
    cdef cnp.ndarray result = (
        as_out(out) if out is not None
        else new_array(full.ndim, full.shape, dtype) if full.orders & C_ORDER
        else result_array(None, <cnp.ndarray>arrays.owners[lead], dtype)
    )
    place_array(arrays, k, result)
    if out is not None:
        check_out(&arrays.views[k], full.ndim, full.shape)
    return result


cdef ElementLoop prepared_loop(
    function, Precision precision, tuple given, double* parameters
) except NULL:
    # That of an Elementwise, whose parameters are checked and filled in.
    (<Elementwise?>function).read_parameters(precision, given, parameters)
    return (<Elementwise>function).loops[<int>precision]


cdef inline bint is_number(value) noexcept:
    return is_python_number(value) or type(value) is SINGLE_TYPE or type(value) is DOUBLE_TYPE


cdef inline double number_of(value, str name) except? -1:
    cdef float single
    if type(value) is SINGLE_TYPE:
        cnp.PyArray_ScalarAsCtype(value, &single)
        return single
    return as_real(value, name) if type(value) is int else <double>value


@cython.final
cdef class Elementwise:
    """An element loop, with the names of its inputs and the declarations of its parameters.

    The first `leading` inputs broadcast together to the result's shape. The rest broadcast to it.
    The last `array_parameters` of them have no say in its dtype.
    """

    cdef ElementLoop loops[4]
    cdef tuple names, encoded_names
    cdef readonly tuple parameter_names, defaults
    cdef Domain domains[<int>MAX_PARAMETERS]
    cdef double usual[<int>MAX_PARAMETERS]
    cdef int inputs, leading, promoting, outputs

    def __init__(
        self, str name, tuple inputs, tuple parameters=(), leading=1, outputs=1, array_parameters=0
    ):
        for precision in range(4):
            self.loops[precision] = <ElementLoop>find_loop(name, <Precision>precision)
        self.names, self.inputs, self.leading, self.outputs = inputs, len(inputs), leading, outputs
        self.promoting = self.inputs - array_parameters
        self.parameter_names = tuple([parameter.name for parameter in parameters])
        self.defaults = tuple([parameter.default for parameter in parameters])
        self.encoded_names = tuple([parameter.name.encode() for parameter in parameters])
        for k, parameter in enumerate(parameters):
            self.domains[k], self.usual[k] = DOMAINS[parameter.domain], parameter.default

    def unary(self, x, out, tuple parameters, /):
        cdef PyObject* given[2]
        given[0], given[1] = <PyObject*>x, <PyObject*>out
        if out is None and is_number(x):
            return self.on_numbers(given, 1, parameters)
        return self.on_arrays(given, 1, 1, parameters)

    def binary(self, x, second, out, tuple parameters, /):
        cdef PyObject* given[3]
        given[0], given[1], given[2] = <PyObject*>x, <PyObject*>second, <PyObject*>out
        if out is None and is_number(x) and is_number(second):
            return self.on_numbers(given, 2, parameters)
        return self.on_arrays(given, 2, 1, parameters)

    def general(self, tuple values, tuple outs, tuple parameters):
        """Any inputs. There is one entry in `outs`, and in the result, for each output."""
        cdef PyObject* given[<int>MAX_ARRAYS]
        cdef tuple both = values + outs
        cdef int k
        for k in range(self.inputs + self.outputs):
            given[k] = <PyObject*>both[k]
        results = self.on_arrays(given, self.inputs, self.outputs, parameters)
        return results if self.outputs == 2 else (results,)

    cdef inline on_numbers(self, PyObject** given, int inputs, tuple given_parameters):
        # Numbers need no arrays, and have no shape or overlap to check.
        cdef Format format = FORMATS
        cdef int k
        for k in range(inputs):
            value = <object>given[k]
            if not is_python_number(value):
                format = promote(format, FLOAT32 if type(value) is SINGLE_TYPE else FLOAT64)
        cdef Precision precision = SINGLE if format == FLOAT32 else DOUBLE
        cdef double[<int>MAX_PARAMETERS] parameters
        cdef double[3] doubles
        cdef float[3] singles
        cdef char* numbers = <char*>(<void*>&singles[0] if precision == SINGLE else &doubles[0])
        cdef int size = <int>item_bytes(precision)
        cdef ArrayView[3] views
        for k in range(inputs):
            doubles[k] = number_of(<object>given[k], <str>self.names[k])
            singles[k] = <float>doubles[k]
        for k in range(inputs + 1):
            views[k] = ArrayView(
                numbers + k * size, <Format>precision, size, False, C_ORDER, 0, 1, NULL, NULL
            )
        self.read_parameters(precision, given_parameters, parameters)
        cdef Kernel kernel = Kernel(self.loops[<int>precision], precision, inputs, inputs + 1,
                                    &parameters[0])
        run_map(&kernel, &views[0], &views[0], 1, NULL)
        return new_scalar(singles[inputs] if precision == SINGLE else doubles[inputs], precision)

    cdef inline on_arrays(self, PyObject** given, int inputs, int outputs, tuple given_parameters):
        # `given` has the inputs, and then `out` or None for each output. Where their numbers are
        # constants, the compiler unrolls the loops over them.
        cdef Arrays arrays
        cdef list copies = None
        cdef Format format = FORMATS
        cdef int typed = 0, output, k
        for k in range(inputs):
            value = <object>given[k]
            if cnp.PyArray_CheckExact(value):
                place_array(&arrays, k, <cnp.ndarray>value)
            if not cnp.PyArray_CheckExact(value) or arrays.views[k].format == FORMATS:
                copies = place_copy(&arrays, k, as_array(value, self.names[k]), copies)
            if k < self.promoting and not is_python_number(value):
                format, typed = promote(format, arrays.views[k].format), k

        format = FLOAT64 if format == FORMATS else format
        cdef Precision precision = DOUBLE if format == FLOAT64 else SINGLE
        cdef cnp.dtype dtype = (working_dtype(precision) if format <= FLOAT64
                                else float_dtype(<cnp.ndarray>arrays.owners[typed]))
        cdef double[<int>MAX_PARAMETERS] parameters
        cdef bint usual = self.read_parameters(precision, given_parameters, parameters)

        cdef Py_ssize_t[<int>MAX_AXES] shape
        cdef int lead = 0 if self.leading == 1 else self.broadcast_pair(&arrays, shape)
        cdef const ArrayView* full = &arrays.views[lead]
        for k in range(self.leading, inputs):
            if not broadcasts_to(&arrays.views[k], full.ndim, full.shape):
                refuse_broadcast(&arrays.views[k], self.names[k], full)
        first = place_output(&arrays, inputs, <object>given[inputs], lead, dtype)
        if outputs == 2:
            second = place_output(&arrays, inputs + 1, <object>given[inputs + 1], lead, dtype)
            if overlap(&arrays.views[inputs], &arrays.views[inputs + 1]):
                raise ValueError("the two arrays of out overlap; each result needs its own place")
        for output in range(inputs, inputs + outputs):
            for k in range(inputs if <object>given[output] is not None else 0):
                if clobbers(&arrays.views[output], &arrays.views[k], True):
                    copies = place_copy(&arrays, k, (<object>arrays.owners[k]).copy("K"), copies)

        if format > FLOAT64 and usual and self.takes_as_stored(&arrays, format):
            precision = <Precision>format
        cdef Kernel kernel = Kernel(self.loops[<int>precision], precision, inputs,
                                    inputs + outputs, &parameters[0])
        run_on_views(&kernel, arrays.views, full, NULL)
        if outputs == 1:
            return returned(first, <object>given[inputs])
        return returned(first, <object>given[inputs]), returned(second, <object>given[inputs + 1])

    cdef inline bint read_parameters(
        self, Precision precision, tuple given, double* parameters
    ) except -1:
        # Returns whether they are the defaults.
        cdef bint usual = True
        cdef Py_ssize_t k
        for k in range(len(given)):
            parameters[k] = as_real(given[k], <str>self.parameter_names[k])
            usual &= parameters[k] == self.usual[k]
            if not usual:
                check_parameter(<bytes>self.encoded_names[k], self.domains[k], parameters[k],
                                parameters[k - 1] if k else 0, precision)
        return usual

    cdef int broadcast_pair(self, Arrays* arrays, Py_ssize_t* shape) except -1:
        # Returns the place of a view with the shape that the first two inputs broadcast to.
        cdef ArrayView* views = arrays.views
        cdef ArrayView* joint = &views[<int>JOINT]
        cdef int k
        for k in range(2):
            if broadcasts_to(&views[1 - k], views[k].ndim, views[k].shape):
                return k
        joint.ndim = broadcast_shape(&views[0], &views[1], shape)
        if joint.ndim < 0:
            raise ValueError(
                f"{self.names[0]} has shape {shape_tuple(views[0].ndim, views[0].shape)} and "
                f"{self.names[1]} has shape {shape_tuple(views[1].ndim, views[1].shape)}, "
                "which do not broadcast together"
            )
        joint.shape, joint.orders, joint.size = shape, C_ORDER, 1
        for k in range(joint.ndim):
            joint.size *= shape[k]
        return JOINT

    cdef bint takes_as_stored(self, const Arrays* arrays, Format half) noexcept:
        # Whether a loop converts as it goes, which spares the buffers.
        cdef bint fits = self.loops[<int>half] != NULL
        cdef int k
        for k in range(self.inputs + self.outputs):
            fits &= arrays.views[k].format == half
        return fits
