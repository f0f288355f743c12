/* Read READS arrays and write WRITES arrays, with next to no arithmetic. */
#include <stddef.h>
#include <string.h>
#ifdef __SSE2__
#include <immintrin.h>
#endif

#if defined(__AVX512F__)
typedef __m512i vector;
#define STREAM _mm512_stream_si512
#elif defined(__AVX2__)
typedef __m256i vector;
#define STREAM _mm256_stream_si256
#elif defined(__SSE2__)
typedef __m128i vector;
#define STREAM _mm_stream_si128
#else
typedef long long vector __attribute__((vector_size(16)));
#define STREAM(to, value) (*(to) = (value))
#endif

enum { STORES, STREAMING_STORES, MEMCPY };

volatile vector sink; /* Keeps the reads alive when nothing is written. */

static inline void move(vector **arrays, size_t start, size_t stop, int streaming)
{
    vector *at[READS + WRITES], seen = {0};
    memcpy(at, arrays, sizeof at);
#pragma GCC unroll 4
    for (size_t i = start; i < stop; i++) {
        vector mixed = at[0][i];
        for (int r = 1; r < READS; r++)
            mixed ^= at[r][i];
        seen ^= mixed;
        for (int w = READS; w < READS + WRITES; w++) {
            if (streaming)
                STREAM(at[w] + i, mixed);
            else
                at[w][i] = mixed;
        }
    }
    sink = seen;
    __sync_synchronize();
}

void touch(vector **arrays, size_t bytes, int threads, int method)
{
    size_t share = bytes / sizeof(vector) / threads;
#pragma omp parallel for num_threads(threads)
    for (int t = 0; t < threads; t++) {
        size_t start = t * share;
        if (method == MEMCPY)
            memcpy(arrays[READS + WRITES - 1] + start, arrays[0] + start, share * sizeof(vector));
        else if (method == STREAMING_STORES)
            move(arrays, start, start + share, 1);
        else
            move(arrays, start, start + share, 0);
    }
}
