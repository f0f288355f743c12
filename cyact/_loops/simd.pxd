# The few vector operations that a compiler will not find in plain loops.

from libc.stdint cimport uint16_t


cdef extern from *:
    """
    #include <string.h>
    #if defined(__F16C__) || defined(__AVX2__)
    #include <immintrin.h>
    #define CYACT_HAS_F16C 1
    #define cyact_widen8(from, to) \\
        _mm256_storeu_ps(to, _mm256_cvtph_ps(_mm_loadu_si128((const __m128i*)(from))))
    #define cyact_narrow8(from, to) \\
        _mm_storeu_si128((__m128i*)(to), _mm256_cvtps_ph(_mm256_loadu_ps(from), 0))
    #else
    #define CYACT_HAS_F16C 0
    #define cyact_widen8(from, to)
    #define cyact_narrow8(from, to)
    #endif

    #if defined(__GNUC__) || defined(__clang__)
    /* A call left in a loop would stop it from vectorising. */
    #undef CYTHON_INLINE
    #define CYTHON_INLINE inline __attribute__((always_inline))
    #ifdef __clang__  /* Left alone, it unrolls a short loop first, and then cannot vectorise it. */
    #define CYACT_SIMD \\
        _Pragma("clang loop vectorize(assume_safety) vectorize_width(16) unroll(disable)")
    #define CYACT_SIMD4
    #else
    #define CYACT_SIMD _Pragma("omp simd")
    #define CYACT_SIMD4 CYACT_SIMD
    #endif
    #define cyact_prefetch(address) __builtin_prefetch(address)
    #define CYACT_HAS_SHUFFLES 1

    static CYTHON_INLINE void cyact_transpose(
        const char* from, Py_ssize_t from_stride, char* to, Py_ssize_t to_stride, int itemsize
    ) {
        typedef float Four __attribute__((vector_size(16), aligned(1), may_alias));
        typedef double Two __attribute__((vector_size(16), aligned(1), may_alias));
        #define CYACT_ROW(type, i) (*(const type*)(from + (i) * from_stride))
        #define CYACT_COLUMN(type, i) (*(type*)(to + (i) * to_stride))
        #ifdef __clang__
        #define CYACT_MIX(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
        #else
        typedef int Order __attribute__((vector_size(16)));
        #define CYACT_MIX(a, b, ...) __builtin_shuffle(a, b, (Order){__VA_ARGS__})
        #endif
        if (itemsize == 4) {
            Four a = CYACT_ROW(Four, 0), b = CYACT_ROW(Four, 1);
            Four c = CYACT_ROW(Four, 2), d = CYACT_ROW(Four, 3);
            Four ab0 = CYACT_MIX(a, b, 0, 4, 1, 5), ab1 = CYACT_MIX(a, b, 2, 6, 3, 7);
            Four cd0 = CYACT_MIX(c, d, 0, 4, 1, 5), cd1 = CYACT_MIX(c, d, 2, 6, 3, 7);
            CYACT_COLUMN(Four, 0) = CYACT_MIX(ab0, cd0, 0, 1, 4, 5);
            CYACT_COLUMN(Four, 1) = CYACT_MIX(ab0, cd0, 2, 3, 6, 7);
            CYACT_COLUMN(Four, 2) = CYACT_MIX(ab1, cd1, 0, 1, 4, 5);
            CYACT_COLUMN(Four, 3) = CYACT_MIX(ab1, cd1, 2, 3, 6, 7);
        } else {
            Two a = CYACT_ROW(Two, 0), b = CYACT_ROW(Two, 1);
            Two first = {a[0], b[0]}, second = {a[1], b[1]};
            CYACT_COLUMN(Two, 0) = first;
            CYACT_COLUMN(Two, 1) = second;
        }
    }
    #else
    #define CYACT_SIMD
    #define CYACT_SIMD4
    #define cyact_prefetch(address)
    #define CYACT_HAS_SHUFFLES 0
    #define cyact_transpose(from, from_stride, to, to_stride, itemsize)
    #endif
    """
    # Says that the lanes of the next loop are independent. That loop must be `for i in range(16)`:
    # for any bound but a literal, Cython would put statements between the pragma and the loop.
    # The slashes turn the call's own parentheses into a comment.
    void simd "CYACT_SIMD //"() noexcept nogil
    void simd_of_four "CYACT_SIMD4 //"() noexcept nogil

    void prefetch "cyact_prefetch"(const void* address) noexcept nogil

    # Transposes a square whose rows are 16 bytes, of 4-byte or 8-byte items.
    const bint HAS_SHUFFLES "CYACT_HAS_SHUFFLES"
    void transpose_square "cyact_transpose"(
        const char* source, Py_ssize_t source_stride, char* target, Py_ssize_t target_stride,
        int itemsize,
    ) noexcept nogil

    # Convert eight values from and to float16.
    const bint HAS_F16C "CYACT_HAS_F16C"
    void widen_eight "cyact_widen8"(const uint16_t* source, float* target) noexcept nogil
    void narrow_eight "cyact_narrow8"(const float* source, uint16_t* target) noexcept nogil
