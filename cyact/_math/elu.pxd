# cython: language_level=3, cdivision=True, boundscheck=False, wraparound=False
# The exponential linear units. Both sides are computed before one is chosen, which vectorises.

from cython cimport floating

from cyact._math.arithmetic cimport at_most
from cyact._math.exponential cimport expm1_of_negative, lifted_exp, lowered
from cyact._math.primitives cimport choose


cdef inline floating elu(floating x, double alpha) noexcept nogil:
    cdef floating left = <floating>alpha * expm1_of_negative(at_most(x, 0))
    return choose(x >= <floating>0, x, left)


cdef inline floating elu_derivative(floating x, double alpha) noexcept nogil:
    cdef floating left = lowered(<floating>alpha) * lifted_exp(at_most(x, 0))
    return choose(x > <floating>0, <floating>1, left)


cdef inline floating elu_derivative_from_output(floating y, double alpha) noexcept nogil:
    cdef floating left = y + <floating>alpha
    return choose(y > <floating>0, <floating>1, left)


cdef inline floating selu(floating x) noexcept nogil:
    # Just below 0 it is a straight line too, and a subnormal x may have a normal result.
    cdef floating slope = choose(x > <floating>0, <floating>1.0507009873554805,
                                 <floating>1.7580993408473768)
    cdef floating left = <floating>1.7580993408473768 * expm1_of_negative(at_most(x, 0))
    return choose(x > <floating>-1e-20, slope * x, left)


cdef inline floating selu_derivative(floating x) noexcept nogil:
    cdef floating left = elu_derivative(x, 1.7580993408473768)
    return choose(x > <floating>0, <floating>1.0507009873554805, left)


cdef inline floating celu(floating x, double alpha) noexcept nogil:
    # Just below 0 it is still x, and x / alpha may have underflowed.
    cdef floating exponent = at_most(x, 0) / <floating>alpha
    return choose(exponent > <floating>-1e-20, x, <floating>alpha * expm1_of_negative(exponent))


cdef inline floating celu_derivative(floating x, double alpha) noexcept nogil:
    return lowered(lifted_exp(at_most(x, 0) / <floating>alpha))
