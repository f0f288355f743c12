# The few vector operations that a compiler will not find in plain loops.

from libc.stdint cimport uint16_t


cdef extern from *:
    """
    #include <string.h>
    #if defined(__AVX512F__)
    #include <immintrin.h>
    #define CYACT_HAS_F16C 1
    #define cyact_widen(from, to) \\
        _mm512_storeu_ps(to, _mm512_cvtph_ps(_mm256_loadu_si256((const __m256i*)(from))))
    #define cyact_narrow(from, to) \\
        _mm256_storeu_si256((__m256i*)(to), _mm512_cvtps_ph(_mm512_loadu_ps(from), 0))
    #elif defined(__AVX2__)
    #include <immintrin.h>
    #define CYACT_HAS_F16C 1
    #define cyact_widen8(from, to) \\
        _mm256_storeu_ps(to, _mm256_cvtph_ps(_mm_loadu_si128((const __m128i*)(from))))
    #define cyact_narrow8(from, to) \\
        _mm_storeu_si128((__m128i*)(to), _mm256_cvtps_ph(_mm256_loadu_ps(from), 0))
    #define cyact_widen(from, to) (cyact_widen8(from, to), cyact_widen8((from) + 8, (to) + 8))
    #define cyact_narrow(from, to) (cyact_narrow8(from, to), cyact_narrow8((from) + 8, (to) + 8))
    #else
    #define CYACT_HAS_F16C 0
    #define cyact_widen(from, to)
    #define cyact_narrow(from, to)
    #endif

    #ifdef __clang__  /* It would hand the next loop its first value, and then not vectorise it. */
    #define cyact_widen_step(from, to) \\
        do { cyact_widen(from, to); __asm__ volatile("" : : "r"(to) : "memory"); } while (0)
    #else
    #define cyact_widen_step cyact_widen
    #endif

    #if defined(__x86_64__) || defined(_M_X64)
    #include <xmmintrin.h>
    #define cyact_stream16(from, to) _mm_stream_ps((float*)(to), _mm_loadu_ps((float*)(from)))
    #else
    #define cyact_stream16(from, to) memcpy(to, from, 16)
    #endif
    #if defined(__AVX__)
    #define cyact_stream32(from, to) _mm256_stream_ps((float*)(to), _mm256_loadu_ps((float*)(from)))
    #else
    #define cyact_stream32(from, to) \\
        (cyact_stream16(from, to), cyact_stream16((from) + 16, (to) + 16))
    #endif

    #if defined(__GNUC__) || defined(__clang__)
    /* A call left in a loop would stop it from vectorising. */
    #undef CYTHON_INLINE
    #define CYTHON_INLINE inline __attribute__((always_inline))
    #ifdef __clang__  /* Left alone, it unrolls a short loop first, and then cannot vectorise it. */
    #define CYACT_SIMD \\
        _Pragma("clang loop vectorize(assume_safety) vectorize_width(16) unroll(disable)")
    #define CYACT_SIMD4
    #pragma clang diagnostic ignored "-Wpass-failed"  /* It warns of copies that it has removed. */
    #else
    #define CYACT_SIMD _Pragma("omp simd")
    #define CYACT_SIMD4 CYACT_SIMD
    /* GCC would read the math's hidden zero again after each streaming store, but not call this. */
    static __attribute__((const, noipa, unused)) float cyact_constant_zero(void) { return 0; }
    #undef CYACT_UNSEEN_ZERO
    #define CYACT_UNSEEN_ZERO cyact_constant_zero()
    #endif
    #define CYACT_NEVER_INLINE __attribute__((noinline))
    #define cyact_prefetch(address) __builtin_prefetch(address, 0, 2)
    #else
    #define CYACT_SIMD
    #define CYACT_SIMD4
    #define CYACT_NEVER_INLINE
    #define cyact_prefetch(address)
    #endif
    """
    # Says that the lanes of the next loop are independent. That loop must be `for i in range(16)`:
    # for any bound but a literal, Cython would put statements between the pragma and the loop.
    # The slashes turn the call's own parentheses into a comment.
    void simd "CYACT_SIMD //"() noexcept nogil
    void simd_of_four "CYACT_SIMD4 //"() noexcept nogil

    ctypedef void not_inlined "CYACT_NEVER_INLINE void"  # A return type.

    void prefetch "cyact_prefetch"(const void* address) noexcept nogil

    # Store so many bytes at an aligned address, without reading that memory into the cache first.
    void stream16 "cyact_stream16"(const char* source, char* target) noexcept nogil
    void stream32 "cyact_stream32"(const char* source, char* target) noexcept nogil

    # Convert 16 values from and to float16.
    const bint HAS_F16C "CYACT_HAS_F16C"
    void widen_step "cyact_widen_step"(const uint16_t* source, float* target) noexcept nogil
    void narrow_step "cyact_narrow"(const float* source, uint16_t* target) noexcept nogil
