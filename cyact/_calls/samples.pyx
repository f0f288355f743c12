"""The output layer's view of its arguments: samples on any leading axes, taken in runs."""

from math import prod

import numpy as np

cimport numpy as cnp

from cyact._calls.arguments cimport as_array, shape_of
from cyact._calls.loss cimport LossKind
from cyact._engine.iterator cimport MAX_AXES

from cyact._calls.loss_kinds import KINDS
from cyact._spec import LOSSES

cnp.import_array()

cdef double NOTHING = 0
cdef dict OPTIONS = {
    loss.name: {option.name: option.default for option in loss.options} for loss in LOSSES
}


cdef cnp.ndarray stand_in(tuple shape, cnp.dtype dtype):
    # An array like the scores, which takes no memory and is never read.
    cdef cnp.npy_intp[<int>MAX_AXES] lengths
    for axis, length in enumerate(shape):
        lengths[axis] = length
    return cnp.PyArray_SimpleNewFromData(len(shape), lengths, dtype.type_num, &NOTHING)


cpdef tuple checked_options(name, dict given, tuple fixed):
    """All the options of the loss of this name, in order. Those in `fixed` may not be given."""
    if not isinstance(name, str) or name not in OPTIONS:
        raise ValueError(f"loss must be one of {', '.join(map(repr, OPTIONS))}; got {name!r}")
    cdef dict options = OPTIONS[name]
    for key in given:
        if key in fixed or key not in options:
            taken = ", ".join([each for each in options if each not in fixed])
            raise TypeError(f"{name} has no option {key!r} here; it takes {taken or 'none'}")
    return tuple((options | given if given else options).values())


cdef Loss checked_loss(name, tuple shape, cnp.dtype dtype, target, reduction, dict given):
    # For scores of this shape and dtype. Any classes lie along the last axis.
    cdef tuple options = checked_options(name, given, ("axis",))
    cdef LossKind kind = KINDS[name]
    cdef Py_ssize_t last = len(shape) - 1, outputs = shape[last]
    if kind.has_classes:
        return kind.checked(stand_in(shape, dtype), target, options, reduction)

    target = as_array(target, "target")
    if outputs == 1 and shape_of(target) == shape[:last]:
        target = target[..., None]
    cdef Loss loss = kind.checked(stand_in(shape, dtype), target, options, reduction)
    if loss.mean and outputs:  # A sample's loss sums over its outputs.
        loss.divisor /= outputs
    return loss


cdef bint is_shared(cnp.ndarray array, tuple samples) except -1:
    # Whether it is the same for every sample.
    return shape_of(array)[:len(samples)] == (1,) * len(samples) != samples


cdef bint merges(cnp.ndarray array, tuple samples) except -1:
    # Whether the axes of the samples become one without a copy.
    return len(samples) < 2 or (cnp.PyArray_IS_C_CONTIGUOUS(array)
                                and shape_of(array)[:len(samples)] == samples)


cdef cnp.ndarray rows_of(cnp.ndarray array, tuple samples, Py_ssize_t start, Py_ssize_t count):
    # Up to `count` samples of an array whose first axes broadcast to `samples`, on one axis.
    if not array.ndim:
        return array
    if array.shape[0] == 1 and is_shared(array, samples):
        return array[(0,) * (len(samples) - 1)]
    if len(samples) != 1:
        total, rest = prod(samples), shape_of(array)[len(samples):]
        if not merges(array, samples):
            return rows_at(array, samples, np.arange(start, min(start + count, total)))
        array = array.reshape((total,) + rest)
    return part(array, start, count)


cdef cnp.ndarray rows_at(cnp.ndarray array, tuple samples, index):
    # The same, for the samples at these places in C order.
    if not array.ndim or is_shared(array, samples):
        return rows_of(array, samples, 0, 0)
    whole = np.broadcast_to(array, samples + shape_of(array)[len(samples):])
    return whole[np.unravel_index(index, samples)]


cdef Py_ssize_t copied_bytes(Loss loss, tuple samples, bint gathers) except -1:
    # The most that rows_of, or if it `gathers` rows_at, copies of the loss's arrays for a sample.
    cdef Py_ssize_t total = 0
    cdef cnp.ndarray array
    for array in loss.sample_arrays():
        if (array.ndim > len(samples) and (gathers or not merges(array, samples))
                and not is_shared(array, samples)):
            total += array.shape[array.ndim - 1] * cnp.PyArray_ITEMSIZE(array)
    return total
