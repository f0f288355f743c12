"""The output layer's view of its arguments: samples on any leading axes, taken in runs."""

from math import prod

import numpy as np

cimport numpy as cnp

from cyact._calls.arguments cimport as_array, shape_of
from cyact._calls.cross_entropy cimport new_cross_entropy
from cyact._calls.element_loss cimport new_element_loss
from cyact._engine.iterator cimport MAX_AXES

from cyact._calls.element_loss import KINDS
from cyact._spec import AXIS, LOSSES

cnp.import_array()

cdef const char* NOTHING = ""
cdef dict OPTIONS = {  # Here the classes always lie along the last axis.
    loss.name: {option.name: option.default for option in loss.options if option != AXIS}
    for loss in LOSSES
}


cdef cnp.ndarray stand_in(tuple shape):
    # An array with the shape of the scores, which takes no memory and is never read.
    cdef cnp.npy_intp[<int>MAX_AXES] lengths
    for axis, length in enumerate(shape):
        lengths[axis] = length
    return cnp.PyArray_SimpleNewFromData(len(shape), lengths, cnp.NPY_BOOL, <void*>NOTHING)


cdef Loss checked_loss(name, tuple samples, Py_ssize_t outputs, target, reduction, dict given):
    if not isinstance(name, str) or name not in OPTIONS:
        raise ValueError(f"loss must be one of {', '.join(map(repr, OPTIONS))}; got {name!r}")
    cdef dict options = OPTIONS[name]
    cdef tuple shape = samples + (outputs,)
    if given:
        if not given.keys() <= options.keys():
            raise TypeError(
                f"{name} has no option {min(given.keys() - options.keys())!r} here; "
                f"it takes {', '.join(options)}"
            )
        options = options | given
    kind = KINDS.get(name)
    if kind is None:
        return new_cross_entropy(
            stand_in(shape), target, -1, options["sample_weight"], options["class_weight"],
            options["ignore_index"], options["label_smoothing"], reduction,
        )

    target = as_array(target, "target")
    if outputs == 1 and shape_of(target) == samples:
        target = target[..., None]
    cdef Loss loss = new_element_loss(kind, stand_in(shape), target, options["sample_weight"],
                                      options.get("positive_weight", 1.0), reduction)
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
            index = np.unravel_index(np.arange(start, min(start + count, total)), samples)
            return np.broadcast_to(array, samples + rest)[index]
        array = array.reshape((total,) + rest)
    return part(array, start, count)


cdef Py_ssize_t copied_bytes(Loss loss, tuple samples) except -1:
    # The most that rows_of copies of the loss's arrays, for each sample.
    cdef Py_ssize_t total = 0
    cdef cnp.ndarray array
    for array in loss.sample_arrays():
        if array.ndim > len(samples) and not (merges(array, samples) or is_shared(array, samples)):
            total += array.shape[array.ndim - 1] * cnp.PyArray_ITEMSIZE(array)
    return total
