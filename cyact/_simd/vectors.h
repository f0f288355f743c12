/* The primitives of primitives.pxd.in, on the vector types of GCC and clang. What needs no
   instruction of its own is here, and the rest is in a header for each instruction set. */

/* A loop must be one piece of code, with its formula's constants in registers. With a sanitizer's
   checks in each of its copies, that would take an hour to compile. */
#ifndef __SANITIZE_ADDRESS__
#undef CYTHON_INLINE
#define CYTHON_INLINE inline __attribute__((always_inline, unused))
#endif

#if defined(__AVX512F__)
#define CYACT_VECTOR_BYTES 64
#elif defined(__AVX2__)
#define CYACT_VECTOR_BYTES 32
#else
#define CYACT_VECTOR_BYTES 16
#endif

#define CYACT_VECTOR __attribute__((vector_size(CYACT_VECTOR_BYTES)))
typedef float cyact_real32 CYACT_VECTOR;
typedef double cyact_real64 CYACT_VECTOR;
typedef uint32_t cyact_unsigned32 CYACT_VECTOR;
typedef uint64_t cyact_unsigned64 CYACT_VECTOR;
typedef int32_t cyact_signed32 CYACT_VECTOR;
typedef float cyact_stored32 CYACT_VECTOR __attribute__((aligned(1), may_alias));
typedef double cyact_stored64 CYACT_VECTOR __attribute__((aligned(1), may_alias));

static const float cyact_counting32[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
static const double cyact_counting64[] = {0, 1, 2, 3, 4, 5, 6, 7};

#define CYACT_BITS(W, x) ((cyact_unsigned##W)(x))
#define CYACT_REAL(W, bits) ((cyact_real##W)(bits))
#define CYACT_SIGN(W) ((uint##W##_t)1 << (W - 1))

#define CYACT_CONSTANT(W, value) ((cyact_number##W)(value) - (cyact_real##W){0})
#define CYACT_BIT_PATTERN(W, bits) CYACT_REAL(W, (uint##W##_t)(bits) | (cyact_unsigned##W){0})
#define CYACT_ABSOLUTE(W, x) CYACT_REAL(W, CYACT_BITS(W, x) & ~CYACT_SIGN(W))
#define CYACT_COPYSIGN(W, x, sign) \
    CYACT_REAL(W, (CYACT_BITS(W, x) & ~CYACT_SIGN(W)) | (CYACT_BITS(W, sign) & CYACT_SIGN(W)))
#define CYACT_MULTIPLIED(W, x, factor) CYACT_REAL(W, CYACT_BITS(32, x) * (uint32_t)(factor))
#define CYACT_LOAD(W, source) (*(const cyact_stored##W*)(source))
#define CYACT_STORE(W, target, x) (*(cyact_stored##W*)(target) = (x))
#define CYACT_LANE_NUMBERS(W) CYACT_LOAD(W, cyact_counting##W)
#define CYACT_WIDENED_SUM(W, x) CYACT_WIDENED_SUM##W(x)
#define CYACT_WIDENED_SUM64(x) (x)

#if CYACT_VECTOR_BYTES < 64  /* A mask is a vector, with all of a lane's bits set or none. */
typedef cyact_unsigned32 cyact_mask;
#define CYACT_LESS(W, a, b) ((cyact_mask)((a) < (b)))
#define CYACT_LESS_EQUAL(W, a, b) ((cyact_mask)((a) <= (b)))
#define CYACT_EQUAL(W, a, b) ((cyact_mask)((a) == (b)))
#define CYACT_NOT_EQUAL(W, a, b) ((cyact_mask)((a) != (b)))
#define CYACT_LESS_BITS(W, a, b) ((cyact_mask)((cyact_signed32)(a) < (cyact_signed32)(b)))
#define CYACT_ZERO_UNLESS(W, m, x) CYACT_REAL(W, (m) & (cyact_mask)(x))
#define CYACT_ZERO_WHERE(W, m, x) CYACT_REAL(W, ~(m) & (cyact_mask)(x))
#endif

#if CYACT_VECTOR_BYTES == 16  /* A vector is one block. */
#define CYACT_FIRST32(p, count) {(p)[0], (count) > 1 ? (p)[1] : 0, (count) > 2 ? (p)[2] : 0, 0}
#define CYACT_FIRST64(p, count) {(p)[0], 0}
#define CYACT_LOAD_FIRST(W, source, count) \
    ((cyact_real##W)CYACT_FIRST##W((const cyact_number##W*)(source), count))
#define CYACT_BOOLS32(p) {(p)[0], (p)[1], (p)[2], (p)[3]}
#define CYACT_BOOLS64(p) {(p)[0], (p)[1]}
#define CYACT_LOAD_BOOLS(W, source) \
    ((cyact_mask)((cyact_unsigned##W)CYACT_BOOLS##W((const uint8_t*)(source)) != 0))
#define CYACT_LOAD_BLOCKS(W, source, stride) CYACT_LOAD(W, source)
#define CYACT_STORE_BLOCKS(W, target, stride, x) CYACT_STORE(W, target, x)
#endif

#if defined(__aarch64__)
#include "neon.h"
#else
#include "x86.h"
#endif
