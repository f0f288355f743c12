from cpython.mem cimport PyMem_RawFree

cdef enum:
    LARGE_RESULT = 128 << 10  # Bytes. From this size malloc may give freed pages back to the OS.

cdef void* take(void* context, size_t size) noexcept
cdef void give_back(void* context, void* data, size_t size) noexcept
cdef bint enter_cache() except -1
cdef int leave_cache() except -1
cdef void* new_scratch(size_t size) except NULL nogil


cdef inline void free_scratch(void* memory) noexcept nogil:
    PyMem_RawFree(memory)
