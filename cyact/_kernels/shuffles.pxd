# Transposing a small square in registers.

cdef extern from *:
    """
    #if defined(__GNUC__) || defined(__clang__)
    #ifdef __clang__
    #define CYACT_MIX(order, a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
    #else
    #define CYACT_MIX(order, a, b, ...) __builtin_shuffle(a, b, (order){__VA_ARGS__})
    #endif
    #define CYACT_VECTOR(item, name, size) \\
        typedef item name __attribute__((vector_size(size), aligned(1), may_alias))
    CYACT_VECTOR(float, cyact_f4, 16);
    CYACT_VECTOR(int, cyact_i4, 16);
    CYACT_VECTOR(double, cyact_d2, 16);
    CYACT_VECTOR(long long, cyact_l2, 16);

    #ifdef __AVX__
    #include <immintrin.h>
    #define CYACT_WIDEST_SQUARE 32
    /* Two squares of 16 bytes at once: this row, and the row half a wide square further down. */
    #define CYACT_ROWS(i) _mm256_loadu2_m128( \\
        (const float*)(from + (16 / itemsize + (i)) * from_stride), \\
        (const float*)(from + (i) * from_stride))
    #define CYACT_PAIRS(half, a, b) \\
        _mm256_castpd_ps(_mm256_unpack##half##_pd(_mm256_castps_pd(a), _mm256_castps_pd(b)))

    static inline __attribute__((always_inline)) void cyact_transpose_half(
        const char* from, Py_ssize_t from_stride, char* to, Py_ssize_t to_stride, int itemsize
    ) {
        __m256 a = CYACT_ROWS(0), b = CYACT_ROWS(1);
        if (itemsize == 4) {
            __m256 c = CYACT_ROWS(2), d = CYACT_ROWS(3);
            __m256 ab = _mm256_unpackhi_ps(a, b), cd = _mm256_unpackhi_ps(c, d);
            _mm256_storeu_ps((float*)(to + 2 * to_stride), CYACT_PAIRS(lo, ab, cd));
            _mm256_storeu_ps((float*)(to + 3 * to_stride), CYACT_PAIRS(hi, ab, cd));
            a = _mm256_unpacklo_ps(a, b), b = _mm256_unpacklo_ps(c, d);
        }
        _mm256_storeu_ps((float*)to, CYACT_PAIRS(lo, a, b));
        _mm256_storeu_ps((float*)(to + to_stride), CYACT_PAIRS(hi, a, b));
    }
    #else
    #define CYACT_WIDEST_SQUARE 16
    #define cyact_transpose_half(from, from_stride, to, to_stride, itemsize)
    #endif

    static inline __attribute__((always_inline)) void cyact_transpose(
        const char* from, Py_ssize_t from_stride, char* to, Py_ssize_t to_stride, int itemsize,
        int width
    ) {
        #define CYACT_ROW(type, i) (*(const type*)(from + (i) * from_stride))
        #define CYACT_COLUMN(type, i) (*(type*)(to + (i) * to_stride))
        if (width == 32) {
            cyact_transpose_half(from, from_stride, to, to_stride, itemsize);
            to += 16 / itemsize * to_stride;
            cyact_transpose_half(from + 16, from_stride, to, to_stride, itemsize);
        } else if (itemsize == 4) {
            cyact_f4 a = CYACT_ROW(cyact_f4, 0), b = CYACT_ROW(cyact_f4, 1);
            cyact_f4 c = CYACT_ROW(cyact_f4, 2), d = CYACT_ROW(cyact_f4, 3);
            cyact_f4 ab0 = CYACT_MIX(cyact_i4, a, b, 0, 4, 1, 5);
            cyact_f4 ab1 = CYACT_MIX(cyact_i4, a, b, 2, 6, 3, 7);
            cyact_f4 cd0 = CYACT_MIX(cyact_i4, c, d, 0, 4, 1, 5);
            cyact_f4 cd1 = CYACT_MIX(cyact_i4, c, d, 2, 6, 3, 7);
            CYACT_COLUMN(cyact_f4, 0) = CYACT_MIX(cyact_i4, ab0, cd0, 0, 1, 4, 5);
            CYACT_COLUMN(cyact_f4, 1) = CYACT_MIX(cyact_i4, ab0, cd0, 2, 3, 6, 7);
            CYACT_COLUMN(cyact_f4, 2) = CYACT_MIX(cyact_i4, ab1, cd1, 0, 1, 4, 5);
            CYACT_COLUMN(cyact_f4, 3) = CYACT_MIX(cyact_i4, ab1, cd1, 2, 3, 6, 7);
        } else {
            cyact_d2 a = CYACT_ROW(cyact_d2, 0), b = CYACT_ROW(cyact_d2, 1);
            CYACT_COLUMN(cyact_d2, 0) = CYACT_MIX(cyact_l2, a, b, 0, 2);
            CYACT_COLUMN(cyact_d2, 1) = CYACT_MIX(cyact_l2, a, b, 1, 3);
        }
    }
    #else
    #define CYACT_WIDEST_SQUARE 0
    #define cyact_transpose(from, from_stride, to, to_stride, itemsize, width)
    #endif
    """
    # Items are 4 or 8 bytes. The square's width is 16 or 32 bytes, and at most WIDEST_SQUARE.
    const int WIDEST_SQUARE "CYACT_WIDEST_SQUARE"
    void transpose_square "cyact_transpose"(
        const char* source, Py_ssize_t source_stride, char* target, Py_ssize_t target_stride,
        int itemsize, int width,
    ) noexcept nogil
