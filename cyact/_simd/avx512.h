#define CYACT_OP32(name) _mm512_##name##_ps
#define CYACT_OP64(name) _mm512_##name##_pd
#define CYACT_BLOCK(x, k) _mm512_extractf32x4_ps((__m512)(x), k)
#define CYACT_HALF(x, k) _mm512_extractf32x8_ps((__m512)(x), k)
#define CYACT_COMPARE32 _mm512_cmp_ps_mask
#define CYACT_COMPARE64 _mm512_cmp_pd_mask
#define CYACT_FIRST(count) ((1u << (count)) - 1)

typedef __mmask16 cyact_mask;
#define CYACT_LESS(W, a, b) CYACT_COMPARE##W(a, b, _CMP_LT_OQ)
#define CYACT_LESS_EQUAL(W, a, b) CYACT_COMPARE##W(a, b, _CMP_LE_OQ)
#define CYACT_EQUAL(W, a, b) CYACT_COMPARE##W(a, b, _CMP_EQ_OQ)
#define CYACT_NOT_EQUAL(W, a, b) CYACT_COMPARE##W(a, b, _CMP_NEQ_UQ)
#define CYACT_ANY_NONZERO(W, x) _mm512_test_epi32_mask((__m512i)(x), (__m512i)(x))
#define CYACT_ZERO_BYTES(W, x) _mm512_testn_epi8_mask((__m512i)(x), (__m512i)(x))
#define CYACT_SELECT(W, m, a, b) CYACT_OP##W(mask_mov)(b, m, a)
#define CYACT_ZERO_UNLESS(W, m, x) CYACT_OP##W(maskz_mov)(m, x)
#define CYACT_ZERO_WHERE(W, m, x) CYACT_OP##W(mask_mov)(x, m, (cyact_real##W){0})
#define CYACT_LESS_BITS(W, a, b) _mm512_cmplt_epi32_mask((__m512i)(a), (__m512i)(b))
#define CYACT_WIDE_PRODUCTS(x, factor) _mm512_mul_epu32((__m512i)(x), _mm512_set1_epi32((int)(factor)))
#define CYACT_LOW_PRODUCT CYACT_MULTIPLIED

#define CYACT_TABLE_BYTES 128
#define CYACT_LOOKUP(W, table, index) CYACT_OP##W(permutex2var)( \
    CYACT_LOAD(W, table), (__m512i)(index), CYACT_LOAD(W, (const char*)(table) + 64))
#define CYACT_LDEXP(W, x, exponent) CYACT_ALL_LANES(W, scalef, x, exponent)
#define CYACT_MIN_MAGNITUDE(W, x, bound) CYACT_OP##W(range)(x, bound, 0xA)
#define CYACT_PAST_NEAREST_HALF(W, x) CYACT_OP##W(reduce)(x, 0x18)

#define CYACT_LOAD_FIRST(W, source, count) CYACT_OP##W(maskz_loadu)(CYACT_FIRST(count), source)
#define CYACT_BOOLS32(p) _mm_loadu_si128((const __m128i*)(p))
#define CYACT_BOOLS64(p) _mm_loadl_epi64((const __m128i*)(p))
#define CYACT_LOAD_BOOLS(W, source) _mm_test_epi8_mask(CYACT_BOOLS##W(source), _mm_set1_epi8(-1))
#define CYACT_STORE_MASKED(W, target, x, count) \
    CYACT_OP##W(mask_storeu)(target, CYACT_FIRST(count), x)
#define CYACT_EACH_BLOCK(put, target, stride, x) \
    (put((float*)(target), CYACT_BLOCK(x, 0)), put((float*)((target) + (stride)), CYACT_BLOCK(x, 1)), \
     put((float*)((target) + 2 * (stride)), CYACT_BLOCK(x, 2)), \
     put((float*)((target) + 3 * (stride)), CYACT_BLOCK(x, 3)))
#define CYACT_STREAM_BLOCKS(W, target, x) CYACT_EACH_BLOCK(_mm_stream_ps, target, 16, x)

#define CYACT_WIDENED_SUM32(x) (_mm512_cvtps_pd(CYACT_HALF(x, 0)) + _mm512_cvtps_pd(CYACT_HALF(x, 1)))

#define CYACT_LOAD_FLOAT16(W, source) \
    CYACT_REAL(W, _mm512_cvtph_ps(_mm256_loadu_si256((const __m256i*)(source))))
#define CYACT_STORE_FLOAT16(W, target, x) \
    _mm256_storeu_si256((__m256i*)(target), _mm512_cvtps_ph((__m512)(x), 0))

#define CYACT_LOAD_BLOCK(source) _mm_loadu_ps((const float*)(source))
#define CYACT_INSERT(x, source, stride, k) \
    _mm512_mask_broadcast_f32x4(x, 0xF << 4 * k, CYACT_LOAD_BLOCK((source) + k * (stride)))
#define CYACT_LOAD_BLOCKS(W, source, stride) CYACT_REAL(W, CYACT_INSERT(CYACT_INSERT(CYACT_INSERT( \
    _mm512_castps128_ps512(CYACT_LOAD_BLOCK(source)), \
    source, stride, 1), source, stride, 2), source, stride, 3))
#define CYACT_STORE_BLOCKS(W, target, stride, x) CYACT_EACH_BLOCK(_mm_storeu_ps, target, stride, x)
#define CYACT_BLOCKS(W, a, b, order) CYACT_REAL(W, _mm512_shuffle_f32x4((__m512)(a), (__m512)(b), order))
#define CYACT_EVEN_BLOCKS(W, a, b) CYACT_BLOCKS(W, a, b, 0x88)
#define CYACT_ODD_BLOCKS(W, a, b) CYACT_BLOCKS(W, a, b, 0xDD)
