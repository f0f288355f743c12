cimport numpy as cnp

from cyact._calls.loss cimport Loss
from cyact._kernels.interface cimport ElementLoop


cdef class ElementLossKind:
    cdef ElementLoop loops[2][3][2]  # By weighting, order of derivative and precision.
    cdef bint takes_probabilities


cdef Loss new_element_loss(
    ElementLossKind kind, cnp.ndarray scores, target, sample_weight, positive_weight, reduction
)
