from libc.stdint cimport uint64_t

from cyact._engine.iterator cimport ArrayView
from cyact._runtime.isa cimport Precision

cdef void run_dropout(
    const ArrayView* arrays, Precision precision, double rate, uint64_t seed, uint64_t first,
    const Py_ssize_t* whole, int threads,
) noexcept nogil
