cimport numpy as cnp

from cyact._calls.loss cimport Loss


cdef Loss new_element_loss(
    cnp.ndarray scores, target, sample_weight, positive_weight, reduction, bint logistic
)
