# cython: cdivision=True, boundscheck=False, wraparound=False
# Chooses among the three routes of an element-wise call, whoever makes it.

from cyact._engine.blocks cimport Kernel, apply
from cyact._engine.contiguous cimport run_contiguous
from cyact._engine.iterator cimport C_ORDER, FORTRAN_ORDER, ArrayView, Format
from cyact._engine.strided cimport StridedJob, merges_into_one_run, run_strided
from cyact._kernels.interface cimport MAX_ARRAYS, ElementLoop
from cyact._runtime.float_mode cimport enter_mode, leave_mode
from cyact._runtime.isa cimport STORED_BFLOAT16

cdef enum:
    MIN_BLOCK = 2048  # Fewer elements repay neither aligning, nor threads, nor releasing the GIL.


cdef inline double run_map(
    const Kernel* kernel, const ArrayView* arrays, const ArrayView* full, int threads,
    ElementLoop wide_loop,
) except? -1 nogil:
    # The arrays have passed the validator, and broadcast to the shape of `full`. Returns the sum of
    # the output that has no data, if there is one. StridedJob explains `wide_loop`.
    cdef void* addresses[<int>MAX_ARRAYS]
    cdef int shared_orders = C_ORDER | FORTRAN_ORDER, k
    cdef StridedJob job
    if full.size == 0:
        return 0
    for k in range(kernel.arrays):
        addresses[k] = arrays[k].data
        if arrays[k].data:
            shared_orders &= (arrays[k].orders if arrays[k].format == <Format>kernel.precision
                              and arrays[k].size == full.size else 0)

    if not (shared_orders or merges_into_one_run(&job, kernel, arrays, full)):
        return run_strided(&job, wide_loop, threads)
    cdef bint flush = kernel.precision != STORED_BFLOAT16
    if full.size >= MIN_BLOCK:
        return run_contiguous(kernel, addresses, full.size, flush, threads)
    cdef unsigned mode = enter_mode(flush)
    cdef double total = apply(kernel, addresses, full.size, False)
    leave_mode(mode)
    return total
