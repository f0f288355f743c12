#define CYACT_OP32(name) _mm_##name##_ps
#define CYACT_OP64(name) _mm_##name##_pd

#define CYACT_ANY_NONZERO(W, x) _mm_movemask_epi8((__m128i)(CYACT_BITS(32, x) != 0))
#define CYACT_SELECT(W, m, a, b) CYACT_REAL(W, ((m) & (cyact_mask)(a)) | (~(m) & (cyact_mask)(b)))
#define CYACT_WIDENED_SUM32(x) (_mm_cvtps_pd(x) + _mm_cvtps_pd(_mm_movehl_ps(x, x)))
#define CYACT_WIDE_PRODUCTS(x, factor) _mm_mul_epu32((__m128i)(x), _mm_set1_epi32((int)(factor)))
#define CYACT_LOW_PRODUCT(W, x, factor) CYACT_PRODUCT_HALVES(W, x, factor, 0x88)
