#define CYACT_OP32(name) _mm256_##name##_ps
#define CYACT_OP64(name) _mm256_##name##_pd
#define CYACT_BLOCK(x, k) _mm256_extractf128_ps((__m256)(x), k)

#define CYACT_ANY_NONZERO(W, x) (!_mm256_testz_si256((__m256i)(x), (__m256i)(x)))
#define CYACT_ZERO_BYTES(W, x) \
    ((uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8((__m256i)(x), _mm256_setzero_si256())))
#define CYACT_SELECT(W, m, a, b) CYACT_OP##W(blendv)(b, a, CYACT_REAL(W, m))
#define CYACT_WIDE_PRODUCTS(x, factor) _mm256_mul_epu32((__m256i)(x), _mm256_set1_epi32((int)(factor)))
#define CYACT_LOW_PRODUCT CYACT_MULTIPLIED

#define CYACT_TABLE_BYTES 32
#define CYACT_LOOKUP(W, table, index) \
    CYACT_REAL(W, _mm256_permutevar8x32_ps(CYACT_LOAD(32, table), (__m256i)(index)))

/* There is a masked store too, but AMD's CPUs take dozens of cycles over it. */
#define CYACT_LOAD_FIRST(W, source, count) CYACT_OP##W(maskload)((const cyact_number##W*)(source), \
    (__m256i)(CYACT_LANE_NUMBERS(W) < CYACT_CONSTANT(W, count)))
#define CYACT_BOOLS32(p) _mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i*)(p)))
#define CYACT_BOOLS64(p) _mm256_cvtepu8_epi64(_mm_loadu_si32(p))
#define CYACT_LOAD_BOOLS(W, source) \
    ((cyact_mask)_mm256_cmpgt_epi##W(CYACT_BOOLS##W(source), _mm256_setzero_si256()))
#define CYACT_STREAM_HALF(target, x, k) _mm_stream_ps((float*)(target) + 4 * k, CYACT_BLOCK(x, k))
#define CYACT_STREAM_BLOCKS(W, target, x) \
    (CYACT_STREAM_HALF(target, x, 0), CYACT_STREAM_HALF(target, x, 1))

#define CYACT_WIDENED_SUM32(x) (_mm256_cvtps_pd(CYACT_BLOCK(x, 0)) + _mm256_cvtps_pd(CYACT_BLOCK(x, 1)))

#define CYACT_LOAD_FLOAT16(W, source) \
    CYACT_REAL(W, _mm256_cvtph_ps(_mm_loadu_si128((const __m128i*)(source))))
#define CYACT_STORE_FLOAT16(W, target, x) \
    _mm_storeu_si128((__m128i*)(target), _mm256_cvtps_ph((__m256)(x), 0))

#define CYACT_LOAD_BLOCKS(W, source, stride) \
    CYACT_REAL(W, _mm256_loadu2_m128((const float*)((source) + (stride)), (const float*)(source)))
#define CYACT_STORE_BLOCKS(W, target, stride, x) \
    _mm256_storeu2_m128((float*)((target) + (stride)), (float*)(target), (__m256)(x))
#define CYACT_EVEN_BLOCKS(W, a, b) CYACT_OP##W(permute2f128)(a, b, 0x20)
#define CYACT_ODD_BLOCKS(W, a, b) CYACT_OP##W(permute2f128)(a, b, 0x31)
