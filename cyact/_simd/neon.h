#include <arm_neon.h>

#define CYACT_NEON(W, x) ((CYACT_TYPE##W)(x))
#define CYACT_TYPE32 float32x4_t
#define CYACT_TYPE64 float64x2_t
#define CYACT_BINARY(W, name, a, b) CYACT_REAL(W, name##_f##W(CYACT_NEON(W, a), CYACT_NEON(W, b)))

#define CYACT_MUL_ADD(W, a, b, c) \
    CYACT_REAL(W, vfmaq_f##W(CYACT_NEON(W, c), CYACT_NEON(W, a), CYACT_NEON(W, b)))
#define CYACT_SQRT(W, x) CYACT_REAL(W, vsqrtq_f##W(CYACT_NEON(W, x)))
#define CYACT_MAXIMUM(W, a, b) CYACT_BINARY(W, vmaxq, a, b)
#define CYACT_MINIMUM(W, a, b) CYACT_BINARY(W, vminq, a, b)
#define CYACT_FLUSHED(W, x) (x)
#define CYACT_ANY_NONZERO(W, x) (vmaxvq_u32((uint32x4_t)(x)) != 0)
#define CYACT_SELECT(W, m, a, b) \
    CYACT_REAL(W, vbslq_u32((uint32x4_t)(m), (uint32x4_t)(a), (uint32x4_t)(b)))
#define CYACT_LOW_PRODUCT CYACT_MULTIPLIED
#define CYACT_HIGH_PRODUCT(W, x, factor) CYACT_REAL(W, vuzp2q_u32( \
    vreinterpretq_u32_u64(vmull_n_u32(vget_low_u32((uint32x4_t)(x)), (uint32_t)(factor))), \
    vreinterpretq_u32_u64(vmull_high_n_u32((uint32x4_t)(x), (uint32_t)(factor)))))

#define CYACT_STREAM CYACT_STORE
#define CYACT_WIDENED_SUM32(x) CYACT_REAL(64, \
    vcvt_f64_f32(vget_low_f32(CYACT_NEON(32, x))) + vcvt_high_f64_f32(CYACT_NEON(32, x)))

#define CYACT_LOAD_FLOAT16(W, source) \
    CYACT_REAL(W, vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16((const uint16_t*)(source)))))
#define CYACT_STORE_FLOAT16(W, target, x) \
    vst1_u16((uint16_t*)(target), vreinterpret_u16_f16(vcvt_f16_f32(CYACT_NEON(32, x))))

#define CYACT_INTERLEAVE_LOW(W, a, b) CYACT_BINARY(W, vzip1q, a, b)
#define CYACT_INTERLEAVE_HIGH(W, a, b) CYACT_BINARY(W, vzip2q, a, b)
