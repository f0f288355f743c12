"""What the functions with a vector along an axis, or with halves, need beyond an element loop.

And dropout's Python entry point.
"""

from operator import index

import numpy as np

cimport numpy as cnp
from cpython.ref cimport Py_INCREF
from libc.stdint cimport uint64_t

from cyact._calls.arguments cimport (
    as_array, as_axis, as_real, attach, copy_if_overlap, fill_view, float_dtype, is_integer,
    precision_of, promoted_dtype, require_broadcast, result_array, returned, same_shape, shape_of,
    size_of, working_dtype,
)
from cyact._calls.map_call cimport prepared_loop
from cyact._calls.row_call cimport converted_once, run_on_rows
from cyact._engine.dropping cimport run_dropout
from cyact._engine.iterator cimport MAX_AXES, ArrayView
from cyact._engine.maps cimport MIN_BLOCK
from cyact._engine.row_job cimport ROW_INPUTS, ROW_OUTPUTS, RowJob
from cyact._engine.rows cimport start_rows
from cyact._engine.validator cimport UNIT, check_parameter
from cyact._kernels.interface cimport FIRST_OUTPUT, RowKernel
from cyact._runtime.cyact_pool cimport thread_limit
from cyact._runtime.isa cimport DOUBLE, SINGLE, Precision, find_loop

from cyact._calls.targets import require_finite

cdef extern from "numpy/arrayobject.h":
    char PyArray_Type
    object view_of "PyArray_NewFromDescr"(
        void* kind, void* dtype, int ndim, const Py_ssize_t* shape, const void* strides, void* data,
        int flags, void* base,
    )

cnp.import_array()

cdef enum:
    NARROW_ROW = 64  # Entries. Shorter rows cost more to start than to sum across.
    WIDE_ROW = 1024

cdef RowKernel[2] prelu_kernels = [
    <RowKernel>find_loop("prelu_backward", SINGLE), <RowKernel>find_loop("prelu_backward", DOUBLE)
]
cdef RowKernel[2] biased_kernels = [
    <RowKernel>find_loop("biased_backward", SINGLE), <RowKernel>find_loop("biased_backward", DOUBLE)
]


cdef cnp.ndarray laid_along(cnp.ndarray vector, int axis, int ndim):
    if axis == ndim - 1 and vector.ndim == 1:
        return vector
    return vector.reshape((size_of(vector),) + (1,) * (ndim - axis - 1))


cdef int refuse_length(cnp.ndarray vector, str name, cnp.ndarray x, int axis) except -1:
    raise ValueError(
        f"{name} has shape {shape_of(vector)}, but along axis {axis} of x, of shape "
        f"{shape_of(x)}, it must have shape {(x.shape[axis],)}"
    )


def shaped_bias(bias, cnp.ndarray x, axis):
    """The bias, shaped to broadcast against x."""
    cdef cnp.ndarray vector = as_array(bias, "bias")
    cdef int position = as_axis(axis, x.ndim)
    if vector.ndim != 1 or vector.shape[0] != x.shape[position]:
        refuse_length(vector, "bias", x, position)
    return laid_along(vector, position, x.ndim)


def shaped_slopes(alpha, cnp.ndarray x, axis, dtype):
    """alpha, checked for a result of this dtype, and shaped to broadcast against x."""
    cdef cnp.ndarray slopes = as_array(alpha, "alpha")
    cdef Py_ssize_t count = size_of(slopes)
    cdef int position
    require_finite(slopes, "alpha", dtype)
    if axis is not None:
        position = as_axis(axis, x.ndim)
        if count != 1 and (slopes.ndim != 1 or count != x.shape[position]):
            refuse_length(slopes, "alpha", x, position)
        return laid_along(slopes, position, x.ndim)
    if slopes.ndim != 1 or count < 2 or x.ndim <= 2 or count not in shape_of(x):
        return slopes
    if (x.shape[1] == count) == (x.shape[x.ndim - 1] == count):
        raise ValueError(
            f"alpha has {count} values, which must be the length of either axis 1 or "
            f"the last of x, of shape {shape_of(x)}. Say which holds the channels with axis="
        )
    return laid_along(slopes, 1, x.ndim) if x.shape[1] == count else slopes


cdef cnp.ndarray half_of(cnp.ndarray x, int axis, const Py_ssize_t* shape, bint second):
    cdef cnp.dtype dtype = x.descr
    Py_INCREF(dtype)  # The call takes this reference.
    cdef cnp.ndarray half = view_of(
        &PyArray_Type, <void*>dtype, x.ndim, shape, x.strides,
        x.data + second * shape[axis] * x.strides[axis],
        cnp.PyArray_FLAGS(x) & cnp.NPY_ARRAY_WRITEABLE, NULL,
    )
    cnp.set_array_base(half, x)
    return half


cpdef bint gate_is_second(gate) except -1:
    """glu's option."""
    if not isinstance(gate, str) or gate not in ("first", "second"):
        raise ValueError(f"gate must be 'first' or 'second', for a half of x; got {gate!r:.60}")
    return gate == "second"


def gate_and_value(cnp.ndarray x, axis, gate):
    """Views of the two halves of x. Slicing would take as long as a small call."""
    cdef Py_ssize_t[<int>MAX_AXES] shape
    cdef int position = as_axis(axis, x.ndim), k
    cdef bint second = gate_is_second(gate)
    if x.shape[position] % 2:
        raise ValueError(
            f"x has length {x.shape[position]} along axis {position}, but needs an even length to "
            "be halved"
        )
    for k in range(x.ndim):
        shape[k] = x.shape[k] >> (k == position)
    return half_of(x, position, shape, second), half_of(x, position, shape, not second)


def gradient_dtype(x, grad):
    return promoted_dtype((x, grad), [as_array(x, "x"), as_array(grad, "grad")])


cdef bint are_narrow(
    cnp.ndarray x, cnp.ndarray grad, cnp.ndarray shared, cnp.ndarray for_x
) noexcept:
    # Whether they are many contiguous short rows, with a shared value for each entry.
    return (size_of(x) >= 32 * WIDE_ROW and shared.ndim == 1 and same_shape(x, grad)
            and 1 < shared.shape[0] < NARROW_ROW and cnp.PyArray_IS_C_CONTIGUOUS(x)
            and cnp.PyArray_IS_C_CONTIGUOUS(grad) and cnp.PyArray_IS_C_CONTIGUOUS(for_x))


cdef by_wider_rows(x, grad, cnp.ndarray shared, for_x, loop, tuple parameters):
    # Takes several rows as one, and then those that are left. Returns the shared gradient.
    cdef Py_ssize_t width = shared.shape[0], joined = WIDE_ROW // (16 * width) * 16
    cdef Py_ssize_t end = x.size // (joined * width) * (joined * width)
    x, grad, for_x = x.ravel(), grad.ravel(), np.asarray(for_x).ravel()
    sums = []
    for part, values in (slice(end), np.tile(shared, joined)), (slice(end, None), shared):
        shape = -1, len(values)
        sums.append(shared_gradients(x[part].reshape(shape), grad[part].reshape(shape), values,
                                     for_x[part].reshape(shape), loop, parameters)[1])
    with np.errstate(all="ignore"):
        total = np.concatenate(sums).reshape(-1, width).sum(0, np.float64)
        return total.astype(sums[0].dtype)


def shared_gradients(x, grad, cnp.ndarray shared, out, loop, tuple parameters):
    """The gradients for x, and for an array that broadcasts to it.

    That is prelu's slopes if `loop` is None, or else a bias, and `loop` gives the gradient for x.
    """
    cdef cnp.ndarray full = as_array(x, "x"), upstream = as_array(grad, "grad")
    require_broadcast(upstream, "grad", full)
    if loop is None:
        require_broadcast(shared, "alpha", full)
    cdef cnp.dtype dtype = promoted_dtype((x, grad), [full, upstream])
    cdef Precision precision = precision_of(dtype)
    cdef RowJob job
    cdef RowKernel* kernels = &prelu_kernels[0] if loop is None else &biased_kernels[0]
    start_rows(&job, kernels[<int>precision], precision)
    if loop is not None:
        job.table = <void*>prepared_loop(loop, precision, parameters, job.parameters)
    cdef cnp.ndarray for_x = result_array(out, full, dtype)
    cdef cnp.ndarray for_shared = result_array(None, shared, working_dtype(precision))
    shared = converted_once(shared, full, dtype, False)
    if out is not None:
        full, upstream = copy_if_overlap(full, for_x, True), copy_if_overlap(upstream, for_x, True)
        shared = copy_if_overlap(shared, for_x, False)
    if are_narrow(full, upstream, shared, for_x):
        for_shared[...] = by_wider_rows(full, upstream, shared, for_x, loop, parameters)
        return returned(for_x, out), for_shared

    cdef unsigned long long axes = 0  # Those along which entries share a value.
    cdef int ndim = full.ndim, extra = ndim - shared.ndim, axis
    for axis in range(ndim):
        axes |= <unsigned long long>(axis < extra or shared.shape[axis - extra] == 1) << axis
    # Rows with a value for each entry are read in order, and summed across, unless they are short.
    cdef bint across = (ndim and axes == (1ULL << (ndim - 1)) - 1 and size_of(full)
                        and full.shape[ndim - 1] >= NARROW_ROW
                        and cnp.PyArray_IS_C_CONTIGUOUS(full))
    attach(&job.operands[0], full, ndim, precision, False)
    attach(&job.operands[1], upstream, ndim, precision, False)
    attach(&job.operands[2 if across or loop is not None else <int>ROW_INPUTS], shared, ndim,
           precision, False)
    attach(&job.operands[<int>FIRST_OUTPUT], for_x, ndim, precision, True)
    attach(&job.operands[FIRST_OUTPUT + 1 if across else <int>ROW_OUTPUTS], for_shared, ndim,
           precision, True)
    job.summed_across = across << (FIRST_OUTPUT + 1)
    run_on_rows(&job, full, 1ULL << (ndim - 1) if across else axes, NULL)
    return returned(for_x, out), for_shared


cdef uint64_t as_seed(seed) except? 0:
    if not is_integer(seed):
        raise TypeError(
            f"seed must be an integer, such as rng.integers(2**63); got {type(seed).__name__}"
        )
    if not 0 <= index(seed) < 1 << <object>64:
        raise ValueError(f"seed must be from 0 to 2**64 - 1; got {seed!r:.60}")
    return index(seed)


def dropped(x, str name, rate, seed, out, tuple corner=None, tuple whole=None):
    """Dropout. x may be the part of an array of shape `whole` that starts at `corner`."""
    cdef cnp.ndarray array = as_array(x, name)
    cdef cnp.dtype dtype = float_dtype(array)
    cdef Precision precision = precision_of(dtype)
    cdef double probability = as_real(rate, "rate")
    check_parameter("rate", UNIT, probability, 0, precision)
    cdef uint64_t key = as_seed(seed), first = 0
    cdef cnp.ndarray result = result_array(out, array, dtype)
    if out is not None:
        array = copy_if_overlap(array, result, True)
    cdef Py_ssize_t[<int>MAX_AXES] shape
    cdef int axis
    for axis in range(array.ndim):
        shape[axis] = array.shape[axis] if whole is None else whole[axis]
        first = first * shape[axis] + (0 if whole is None else <Py_ssize_t>corner[axis])
    cdef ArrayView[2] views
    fill_view(&views[0], array)
    fill_view(&views[1], result)
    if views[0].size < MIN_BLOCK:
        run_dropout(&views[0], precision, probability, key, first, shape, 1)
    else:
        with nogil:
            run_dropout(&views[0], precision, probability, key, first, shape, thread_limit())
    return returned(result, out)
