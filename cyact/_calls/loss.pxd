cimport numpy as cnp

from cyact._engine.validator cimport Domain
from cyact._kernels.interface cimport MAX_PARAMETERS
from cyact._runtime.isa cimport Precision


cdef class Loss:
    cdef cnp.ndarray target
    cdef cnp.ndarray weights  # They broadcast to the unreduced loss.
    cdef bint mean, unreduced
    cdef bint has_factors  # Weights or targets scale the terms, perhaps by 0.
    cdef bint condenses  # It has the two methods for that.
    cdef double heaviest  # The largest total of any array of weights.
    cdef double divisor  # The total weight for a mean, else 1.

    cdef int choose(self, reduction) except -1
    cdef tuple take_weights(self, value, str name, bint for_mean, bint may_be_negative)
    cdef double gradient_scale(self, Precision precision) except -1
    cdef double reduced(self, double total) noexcept
    cdef object evaluate(self, cnp.ndarray scores, cnp.ndarray gradient)
    cdef object answer(self, cnp.ndarray scores, int order, out)

    # For each kind of loss to fill in.
    cdef tuple sample_arrays(self)
    cdef object counting(self, tuple samples)
    cdef cnp.ndarray new_losses(self, cnp.ndarray scores)
    cdef int copy_overlapping(self, cnp.ndarray gradient) except -1
    cdef double compute(
        self, cnp.ndarray scores, tuple given, cnp.ndarray losses, cnp.ndarray gradient,
        cnp.ndarray hessian,
    ) except? -1
    cdef int condense(
        self, cnp.ndarray block, Py_ssize_t first, tuple given, cnp.ndarray summary, Py_ssize_t k
    ) except -1
    cdef cnp.ndarray losses_from(self, cnp.ndarray summary, tuple given)


cdef class LossKind:
    cdef bint has_classes
    cdef tuple parameters  # The name of each, that name in bytes, and the default.
    cdef Domain domains[<int>MAX_PARAMETERS]

    cdef int read_parameters(self, tuple options, Precision precision, double* values) except -1
    cdef Loss checked(self, cnp.ndarray scores, target, tuple options, reduction)
