# Tells probabilities from a teacher's raw scores, for Python and Cython alike.

from cyact._engine.iterator cimport Format
from cyact._engine.validator cimport probability_slack


cdef inline double total_slack(Format format) noexcept nogil:
    # How far from 1 a row of probabilities may add up.
    return max(probability_slack(format), 1e-3)


cdef inline int refuse_probabilities() except -1 with gil:
    raise ValueError(
        "target must hold the teacher's raw scores, but each of its rows is a set of "
        "probabilities. For those use cross_entropy, or pass their logarithms"
    )
