cimport numpy as cnp


cdef class Loss:
    cdef cnp.ndarray target
    cdef cnp.ndarray weights  # They broadcast to the unreduced loss.
    cdef bint mean, unreduced
    cdef bint skips_rows  # Some samples may count for nothing.
    cdef double divisor  # The total weight for a mean, else 1.

    cdef int choose(self, reduction) except -1
    cdef double reduced(self, double total) noexcept
    cdef object evaluate(self, cnp.ndarray scores, cnp.ndarray gradient)

    # For each kind of loss to fill in.
    cdef cnp.ndarray new_losses(self, cnp.ndarray scores)
    cdef int keep_apart_from(self, cnp.ndarray gradient) except -1
    cdef double compute(
        self, cnp.ndarray scores, cnp.ndarray target, cnp.ndarray weights, cnp.ndarray losses,
        cnp.ndarray gradient, cnp.ndarray hessian,
    ) except? -1
