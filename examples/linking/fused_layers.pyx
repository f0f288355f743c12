# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
"""Three ways to use cyact with no Python in the loop."""

from cython cimport floating
from cython.parallel cimport prange
from libc.stdint cimport int64_t

cimport cyact.kernels as kernels
from cyact.scalar cimport at_least, at_most, exp, gelu


def add_bias_and_gelu(floating[:, ::1] x, const floating[::1] bias):
    """Replace x with gelu(x + bias), in one pass over memory."""
    cdef Py_ssize_t row, column
    if bias.shape[0] != x.shape[1]:
        raise ValueError(f"x has {x.shape[1]} columns, but bias has {bias.shape[0]} values")
    with nogil:
        for row in range(x.shape[0]):
            for column in range(x.shape[1]):
                x[row, column] = gelu(x[row, column] + bias[column])


# A new activation: x·e^x below 0, and x above. Clamps in place of branches let it vectorise.

cdef inline floating left_part(floating x) noexcept nogil:
    return at_least(at_most(x, 0), -1000)  # Finite, so that -inf gives 0 and not inf·0.


cdef inline floating dip_of(floating x) noexcept nogil:
    return at_least(x, 0) + left_part(x) * exp(left_part(x))


cdef inline floating dip_slope(floating x) noexcept nogil:
    return (<floating>1 + left_part(x)) * exp(left_part(x))  # A bare 1.0 would be a double.


def dip(const floating[::1] x, floating[::1] value, floating[::1] slope):
    """Write the new activation to `value`, and its derivative to `slope`."""
    cdef Py_ssize_t i
    cdef floating element
    if not x.shape[0] == value.shape[0] == slope.shape[0]:
        raise ValueError("x, value and slope must have one length")
    with nogil:
        for i in range(x.shape[0]):
            element = x[i]
            value[i] = dip_of(element)
            slope[i] = dip_slope(element)


def sequence_loss(
    const floating[:, :, ::1] scores, const int64_t[:, ::1] labels, floating[:, :, ::1] gradient
):
    """Return the summed cross-entropy of a batch of sequences, which threads share out."""
    cdef Py_ssize_t i
    cdef double total = 0
    if not scores.shape[0] == labels.shape[0] == gradient.shape[0]:
        raise ValueError("scores, labels and gradient must hold the same number of sequences")
    for i in prange(scores.shape[0], nogil=True):
        total += kernels.cross_entropy_and_gradient(scores[i], labels[i], gradient[i])
    return total
