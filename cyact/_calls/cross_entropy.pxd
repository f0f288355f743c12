cimport numpy as cnp

from cyact._calls.loss cimport Loss


cdef Loss new_cross_entropy(
    cnp.ndarray scores, target, axis, sample_weight, class_weight, ignore_index, label_smoothing,
    reduction,
)
