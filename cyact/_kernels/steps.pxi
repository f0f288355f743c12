# Storing and adding up a step of 16 results.

from cyact._kernels.simd cimport stream16, stream32


cdef inline void store_step(const floating* results, floating* out) noexcept nogil:
    cdef Py_ssize_t i
    simd()
    for i in range(16):
        out[i] = results[i]


cdef inline void stream_step(const floating* results, floating* out, int width) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(16 * <int>sizeof(floating) // width):
        if width == 32:
            stream32(<const char*>results + 32 * i, <char*>out + 32 * i)
        else:
            stream16(<const char*>results + 16 * i, <char*>out + 16 * i)


cdef inline void add_step(const floating* results, double* lanes) noexcept nogil:
    cdef Py_ssize_t i
    simd()
    for i in range(16):
        lanes[i] += results[i]


cdef inline void clear_step(floating* lanes) noexcept nogil:
    cdef Py_ssize_t i
    simd()
    for i in range(16):
        lanes[i] = 0
