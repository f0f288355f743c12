# When results should go straight to memory, and not through the cache.

cdef extern from *:
    """
    #ifdef __linux__
    #include <sys/mman.h>
    static inline int cyact_is_resident(const void* address) {
        unsigned char state = 0;
        mincore((void*)((size_t)address >> 16 << 16), 1, &state);
        return state & 1;
    }
    #else
    #define cyact_is_resident(address) 1
    #endif

    #if defined(__x86_64__) || defined(_M_X64)
    #include <xmmintrin.h>
    #define cyact_finish_streaming() _mm_sfence()
    #else
    #define cyact_finish_streaming()
    #endif
    """
    bint is_resident "cyact_is_resident"(const void* address) noexcept nogil

    # Makes streamed stores visible to other threads.
    void finish_streaming "cyact_finish_streaming"() noexcept nogil

cdef enum:
    BEYOND_CACHE = 32 << 20  # Bytes in all of a call's arrays.


cdef inline bint is_worth_streaming(size_t touched, const char* middle) noexcept nogil:
    # Not to new pages: Linux clears them as they are first used, which leaves them in the cache.
    return touched >= BEYOND_CACHE and is_resident(middle)
