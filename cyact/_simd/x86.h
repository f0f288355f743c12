/* What SSE2, AVX2 and AVX-512 spell alike. CYACT_OP32(max) is _mm256_max_ps, for one. */

#include <immintrin.h>

#define CYACT_SQRT(W, x) CYACT_OP##W(sqrt)(x)
#if CYACT_VECTOR_BYTES == 64
/* The unmasked forms pass on an undefined vector, which keeps GCC from merging equal formulas. */
#define CYACT_ALL_LANES(W, name, a, b) CYACT_OP##W(maskz_##name)(-1, a, b)
#else
#define CYACT_ALL_LANES(W, name, a, b) CYACT_OP##W(name)(a, b)
#endif
#define CYACT_MAXIMUM(W, a, b) CYACT_ALL_LANES(W, max, a, b)
#define CYACT_MINIMUM(W, a, b) CYACT_ALL_LANES(W, min, a, b)
#define CYACT_INTERLEAVE_LOW(W, a, b) CYACT_OP##W(unpacklo)(a, b)
#define CYACT_INTERLEAVE_HIGH(W, a, b) CYACT_OP##W(unpackhi)(a, b)
#define CYACT_PRODUCTS(half, x, factor) CYACT_REAL(32, CYACT_WIDE_PRODUCTS( \
    CYACT_INTERLEAVE_##half(32, CYACT_REAL(32, x), CYACT_REAL(32, x)), factor))
#define CYACT_PRODUCT_HALVES(W, x, factor, order) CYACT_REAL(W, CYACT_OP32(shuffle)( \
    CYACT_PRODUCTS(LOW, x, factor), CYACT_PRODUCTS(HIGH, x, factor), order))
#define CYACT_HIGH_PRODUCT(W, x, factor) CYACT_PRODUCT_HALVES(W, x, factor, 0xDD)
#define CYACT_STREAM(W, target, x) CYACT_OP##W(stream)((cyact_number##W*)(target), x)
#define CYACT_PINNED(W, x) ({ cyact_real##W held = (x); __asm__("" : "+v"(held)); held; })
#define CYACT_FLUSHED(W, x) ((x) - CYACT_PINNED(W, (cyact_real##W){0}))  /* Or it would go. */

#if CYACT_HAS_FMA
#define CYACT_MUL_ADD(W, a, b, c) CYACT_OP##W(fmadd)(a, b, c)
#else
#define CYACT_MUL_ADD(W, a, b, c) ((a) * (b) + (c))
#endif

#if CYACT_VECTOR_BYTES == 64
#include "avx512.h"
#elif CYACT_VECTOR_BYTES == 32
#include "avx2.h"
#else
#include "sse2.h"
#endif
