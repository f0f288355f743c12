"""The Python entry point of the element-wise functions."""

import numpy as np

cimport cython
cimport numpy as cnp

from cyact._calls.arguments cimport (
    apart_from, as_array, as_real, attach, format_of, is_dense, precision_of, promoted_dtype,
    require_broadcast, result_array, returned, same_shape, scalar_at, shape_of, size_of, view_of,
)
from cyact._runtime.cyact_pool cimport thread_limit
from cyact._engine.contiguous cimport WORTH_A_VIEW, map_arrays
from cyact._engine.maps cimport ElementJob, run_elements, run_few, run_packed
from cyact._runtime.float_mode cimport enter_mode, leave_mode
from cyact._runtime.isa cimport DOUBLE, SINGLE, Precision, find_loop, item_bytes
from cyact._engine.iterator cimport BFLOAT16, MOST_AXES, ArrayView, Format
from cyact._engine.validator cimport broadcast_shape
from cyact._engine.parameters cimport Domain, check_parameter
from cyact._kernels.interface cimport MOST_ARRAYS, MOST_PARAMETERS, ElementLoop, OfNumbers

from cyact._runtime.isa import LOOPS

cnp.import_array()

cdef enum:
    WORTH_RELEASING_THE_GIL = 2048

cdef type SINGLE_TYPE = np.float32, DOUBLE_TYPE = np.float64

DOMAINS = ("real", "positive", "nonnegative", "bound", "ordered")


cdef inline bint lie_packed(
    const Kernel* kernel, tuple arrays, cnp.ndarray full, void** addresses
) noexcept:
    cdef int number = cnp.NPY_DOUBLE if kernel.precision == DOUBLE else cnp.NPY_FLOAT, k
    for k in range(kernel.arrays):
        array = arrays[k]
        if array is None:
            addresses[k] = NULL
        elif is_dense(array, number) and same_shape(<cnp.ndarray>array, full):
            addresses[k] = (<cnp.ndarray>array).data
        else:
            return False
    return True


cdef double run_on_arrays(
    Kernel kernel, tuple arrays, cnp.ndarray full, ElementLoop wide_loop=NULL
) except? -1:
    # `arrays` broadcast to `full`. Returns the sum of the output that is None, if there is one.
    cdef ElementJob job
    cdef void* addresses[<int>MOST_ARRAYS]
    cdef double total = 0
    cdef int ndim = full.ndim, k
    cdef const Py_ssize_t* shape = <Py_ssize_t*>full.shape
    cdef Py_ssize_t n = size_of(full)
    if n < WORTH_RELEASING_THE_GIL and lie_packed(&kernel, arrays, full, addresses):
        return run_few(&kernel, addresses, n)
    job.kernel, job.wide_loop = kernel, wide_loop
    for k in range(kernel.arrays):
        job.operands[k].data = NULL
        if arrays[k] is not None:
            attach(&job.operands[k], <cnp.ndarray>arrays[k], ndim, kernel.precision,
                   k >= kernel.inputs)
    if n < WORTH_RELEASING_THE_GIL:
        run_elements(&job, ndim, shape, 1, &total)
    else:
        with nogil:
            run_elements(&job, ndim, shape, thread_limit(), &total)
    return total


cdef inline bint is_same_or_apart(cnp.ndarray a, cnp.ndarray b, Py_ssize_t size) noexcept:
    return a.data == b.data or a.data + size <= b.data or b.data + size <= a.data


cdef inline bint is_like(other, cnp.ndarray x) noexcept:
    # A plain array with the shape and the type of x, and contiguous in the same order.
    if not cnp.PyArray_CheckExact(other):
        return False
    cdef cnp.ndarray array = <cnp.ndarray>other
    return (cnp.PyArray_TYPE(array) == cnp.PyArray_TYPE(x) and cnp.PyArray_ISBEHAVED_RO(array)
            and cnp.PyArray_FLAGS(array) & cnp.PyArray_FLAGS(x)
            & (cnp.NPY_ARRAY_C_CONTIGUOUS | cnp.NPY_ARRAY_F_CONTIGUOUS)
            and (array is x or same_shape(array, x)))


cdef inline bint is_number(value) noexcept:
    return (type(value) is float or type(value) is int or type(value) is SINGLE_TYPE
            or type(value) is DOUBLE_TYPE)


cdef inline int put_number(value, str name, Precision precision, void* place) except -1:
    if precision == DOUBLE:
        (<double*>place)[0] = as_real(value, name) if type(value) is int else value
    elif type(value) is SINGLE_TYPE:
        cnp.PyArray_ScalarAsCtype(value, place)
    else:
        (<float*>place)[0] = <float>as_real(value, name)
    return 0


@cython.final
cdef class Elementwise:
    """An element loop, with the names of its inputs and the table's rows for its parameters.

    The first `leading` inputs broadcast together to the result's shape. The rest broadcast to it.
    """

    cdef ElementLoop loops[4]
    cdef OfNumbers of_numbers[2]  # NULL for a gate.
    cdef tuple inputs, encoded_names
    cdef readonly tuple parameter_names, defaults
    cdef Domain domains[<int>MOST_PARAMETERS]
    cdef double usual[<int>MOST_PARAMETERS]
    cdef int leading, promoting, outputs

    def __init__(self, str name, tuple inputs, tuple parameters=(), leading=1, outputs=1):
        for precision in range(4):
            self.loops[precision] = <ElementLoop>find_loop(name, <Precision>precision)
        for precision in range(2 if f"{name}_of_numbers" in LOOPS else 0):
            self.of_numbers[precision] = <OfNumbers>find_loop(f"{name}_of_numbers",
                                                              <Precision>precision)
        self.inputs, self.leading, self.outputs = inputs, leading, outputs
        self.promoting = len(inputs) - ("alpha" in inputs)  # Parameters never change the dtype.
        self.parameter_names = tuple([parameter.name for parameter in parameters])
        self.defaults = tuple([parameter.default for parameter in parameters])
        self.encoded_names = tuple([parameter.name.encode() for parameter in parameters])
        for k, parameter in enumerate(parameters):
            self.domains[k], self.usual[k] = DOMAINS.index(parameter.domain), parameter.default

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

    cdef inline Kernel kernel(self, Precision precision, const double* parameters) noexcept:
        return Kernel(self.loops[<int>precision], precision, len(self.inputs),
                      len(self.inputs) + self.outputs, parameters)

    def unary(self, x, out, tuple parameters):
        result = self.on_usual(x, x, out, parameters)
        return self.general((x,), (out,), parameters)[0] if result is None else result

    def binary(self, x, second, out, tuple parameters):
        result = self.on_usual(x, second, out, parameters)
        return self.general((x, second), (out,), parameters)[0] if result is None else result

    cdef inline on_usual(self, first, other, out, tuple given):
        # The usual calls skip most of the checks. Returns None for any other.
        if cnp.PyArray_CheckExact(first):
            return self.on_dense(<cnp.ndarray>first, other, out, given)
        if out is None and self.of_numbers[0] != NULL and is_number(first) and is_number(other):
            return self.on_numbers(first, other, given)
        return None

    cdef on_numbers(self, first, other, tuple given):
        cdef bint single = ((type(first) is SINGLE_TYPE or type(other) is SINGLE_TYPE)
                            and type(first) is not DOUBLE_TYPE and type(other) is not DOUBLE_TYPE)
        cdef Precision precision = SINGLE if single else DOUBLE
        cdef double[<int>MOST_PARAMETERS] parameters
        cdef double[2] numbers
        put_number(first, <str>self.inputs[0], precision, &numbers[0])
        if len(self.inputs) == 2:
            put_number(other, <str>self.inputs[1], precision,
                       <char*>&numbers[0] + item_bytes(precision))
        self.read_parameters(precision, given, parameters)
        cdef unsigned mode = enter_mode(True)
        self.of_numbers[<int>precision](&numbers[0], parameters)
        leave_mode(mode)
        return scalar_at(&numbers[0], precision)

    cdef on_dense(self, cnp.ndarray x, other, out, tuple given):
        # Contiguous arrays of one shape, order and float type.
        cdef Format format = format_of(x.descr)
        if format > BFLOAT16 or not (is_like(x, x) and (other is x or is_like(other, x))
                                     and (out is None or is_like(out, x))):
            return None

        cdef cnp.ndarray second = <cnp.ndarray>other
        cdef double[<int>MOST_PARAMETERS] parameters
        cdef bint usual = self.read_parameters(precision_of(x.descr), given, parameters)
        cdef Precision precision = <Precision>format
        if precision > DOUBLE and (self.loops[<int>precision] == NULL or not usual):
            return None
        cdef Kernel kernel = self.kernel(precision, parameters)
        cdef cnp.ndarray result = result_array(out, x, x.descr)
        cdef Py_ssize_t n = size_of(x), size = n * item_bytes(precision)
        if not (is_same_or_apart(x, result, size) and is_same_or_apart(second, result, size)):
            return None
        cdef void* arrays[3]
        arrays[0], arrays[1] = x.data, second.data
        arrays[kernel.inputs] = result.data
        if n < WORTH_RELEASING_THE_GIL:
            run_packed(&kernel, arrays, n, 1)
        elif n < WORTH_A_VIEW or precision > DOUBLE:
            with nogil:
                run_packed(&kernel, arrays, n, thread_limit())
        else:
            map_arrays(&kernel, x, second if kernel.inputs == 2 else None, result)
        return returned(result, out)

    cpdef list general(self, tuple values, tuple outs, tuple given):
        """Any inputs. There is one entry in `outs`, and in the result, for each output."""
        cdef Py_ssize_t inputs = len(values), k
        cdef list arrays = [as_array(values[k], self.inputs[k]) for k in range(inputs)]
        cdef cnp.dtype dtype = promoted_dtype(values, arrays, self.promoting)
        cdef double[<int>MOST_PARAMETERS] parameters
        cdef bint usual = self.read_parameters(precision_of(dtype), given, parameters)
        cdef cnp.ndarray full = arrays[0], result
        if self.leading == 2 and not same_shape(full, arrays[1]):
            full = self.broadcast_pair(full, arrays[1])
        for k in range(self.leading, inputs):
            require_broadcast(arrays[k], self.inputs[k], full)
        for out in outs:
            result = result_array(out, full, dtype)
            for k in range(inputs if out is not None else 0):
                arrays[k] = apart_from(arrays[k], result, True)
            arrays.append(result)
        cdef Precision precision = <Precision>format_of(dtype)
        if precision > DOUBLE and not (usual and self.loops[<int>precision] != NULL and all(
            [format_of((<cnp.ndarray>array).descr) == <Format>precision for array in arrays]
        )):
            precision = SINGLE
        run_on_arrays(self.kernel(precision, parameters), tuple(arrays), full)
        return [returned(arrays[inputs + k], outs[k]) for k in range(len(outs))]

    cdef cnp.ndarray broadcast_pair(self, cnp.ndarray first, cnp.ndarray second):
        cdef ArrayView view = view_of(first), other = view_of(second)
        cdef Py_ssize_t[<int>MOST_AXES] lengths
        cdef int ndim = broadcast_shape(&view, &other, lengths)
        if ndim < 0:
            raise ValueError(
                f"{self.inputs[0]} has shape {shape_of(first)} and {self.inputs[1]} has shape "
                f"{shape_of(second)}, which do not broadcast together"
            )
        shape = tuple([lengths[axis] for axis in range(ndim)])
        return np.broadcast_to(second if shape_of(second) == shape else first, shape)
