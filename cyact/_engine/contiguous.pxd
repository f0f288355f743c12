from cyact._engine.blocks cimport Kernel


cdef double run_contiguous(
    const Kernel* kernel, void** arrays, Py_ssize_t n, bint flush, int threads
) except? -1 nogil
