from cyact._engine.blocks cimport Kernel
from cyact._engine.iterator cimport ArrayView, IterSpace, Operand
from cyact._kernels.interface cimport MAX_ARRAYS, ElementLoop


cdef struct StridedJob:
    const Kernel* kernel
    # NULL, or the loop in double precision. It takes over where rounding would change the second
    # input, a loss's target, whose last digits the subtraction from a score can bring to the fore.
    ElementLoop wide_loop
    Operand operands[<int>MAX_ARRAYS]
    IterSpace space
    double* totals  # One for each block.


cdef bint merges_into_one_run(
    StridedJob* job, const Kernel* kernel, const ArrayView* arrays, const ArrayView* full
) noexcept nogil
cdef double run_strided(StridedJob* job, ElementLoop wide_loop, int threads) except? -1 nogil
cdef double iterate(
    const Kernel* kernel, ElementLoop wide_loop, const IterSpace* space, const Operand* operands,
    Py_ssize_t first, Py_ssize_t end,
) noexcept nogil
