# The floating-point mode that loops run in, so that neither the caller's mode nor the thread
# matters. On x86 subnormal results take several times longer, so they are flushed to zero.
# Subnormal inputs still count.

cdef extern from *:
    """
    #if defined(__x86_64__) || defined(_M_X64)
    #include <xmmintrin.h>
    static inline unsigned cyact_enter_mode(int flush) {
        unsigned previous = _mm_getcsr();
        _mm_setcsr((previous & 0x3F) | (flush ? 0x9F80 : 0x1F80));
        return previous;
    }
    #define cyact_leave_mode(previous) _mm_setcsr(previous)
    #else
    #define cyact_enter_mode(flush) 0
    #define cyact_leave_mode(previous) (void)(previous)
    #endif
    """
    unsigned enter_mode "cyact_enter_mode"(bint flush) noexcept nogil
    void leave_mode "cyact_leave_mode"(unsigned previous) noexcept nogil
