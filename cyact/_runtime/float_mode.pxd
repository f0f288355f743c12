# The floating-point mode that loops run in, so that neither the caller's mode nor the thread
# matters: rounding to nearest, with no traps. On x86 subnormal results take several times longer,
# so they are flushed to zero. Subnormal inputs still count. Arm cannot flush results alone, and is
# not slowed by them, so there nothing is flushed.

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
    #define cyact_clear_inexact() _mm_setcsr(_mm_getcsr() & ~0x20)
    #define cyact_was_inexact() (_mm_getcsr() & 0x20)
    #else
    #include <fenv.h>
    #define cyact_clear_inexact() feclearexcept(FE_INEXACT)
    #define cyact_was_inexact() fetestexcept(FE_INEXACT)
    #ifdef __aarch64__
    static inline void cyact_set_fpcr(unsigned long long mode) {
        __asm__ volatile("msr fpcr, %0" : : "r"(mode) : "memory");
    }
    static inline unsigned cyact_enter_mode(int flush) {
        unsigned long long previous;
        __asm__ volatile("mrs %0, fpcr" : "=r"(previous));
        if (previous) cyact_set_fpcr(0);  /* A write stalls the pipeline, and 0 is the default. */
        return (unsigned)previous;
    }
    #define cyact_leave_mode(previous) ((previous) ? cyact_set_fpcr(previous) : (void)0)
    #else
    #define cyact_enter_mode(flush) 0
    #define cyact_leave_mode(previous) (void)(previous)
    #endif
    #endif
    """
    unsigned enter_mode "cyact_enter_mode"(bint flush) noexcept nogil
    void leave_mode "cyact_leave_mode"(unsigned previous) noexcept nogil

    # IEEE 754's flag for a result that was rounded. It checks a conversion with no second pass.
    void clear_inexact "cyact_clear_inexact"() noexcept nogil
    bint was_inexact "cyact_was_inexact"() noexcept nogil
