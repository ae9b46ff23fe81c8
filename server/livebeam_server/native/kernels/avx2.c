/* The kernels for x86 processors with AVX2, FMA and F16C. */
#include "kernels.h"

#if defined(__x86_64__)
#include <cpuid.h>

#define KERNELS_NAME "avx2"
#define TARGET __attribute__((target("avx2,fma,f16c")))
#include "x86_vectors.h"

/* In assembly, since compilers regroup these sums and then run out of registers. */
INLINE __m256i add_products(__m256i total, __m256i weights, __m256i activations) {
    __m256i pairs;
    __asm__ volatile("vpmaddubsw %3, %2, %1\n\tvpaddw %1, %0, %0"
                     : "+x"(total), "=&x"(pairs)
                     : "x"(weights), "x"(activations));
    return total;
}

/* A full tile's integer sums need every register. Left to choose, compilers keep the float sums
 * there instead, which halves the speed. */
INLINE void keep_in_memory(floats sums[][2]) {
    __asm__ volatile("" : "+m"(*(floats(*)[TILE_ROWS][2])sums));
}

INLINE void add_block(int count, const uint8_t *weights, const Quantized *rows, floats sums[][2]) {
    __m256i totals[TILE_ROWS][2];
    for (int r = 0; r < count; r++)
        totals[r][0] = totals[r][1] = broadcast_four_bytes(rows->offsets[r]);
#pragma GCC unroll 16
    for (int i = 0; i < BLOCK; i += 4) {
        __m256i low = _mm256_loadu_si256((const __m256i *)(weights + i * PANEL));
        __m256i high = _mm256_loadu_si256((const __m256i *)(weights + i * PANEL + 32));
        for (int r = 0; r < count; r++) {
            __m256i activations = broadcast_four_bytes(rows->values[r] + i);
            totals[r][0] = add_products(totals[r][0], low, activations);
            totals[r][1] = add_products(totals[r][1], high, activations);
        }
    }
    keep_in_memory(sums);
    const __m256i ones = _mm256_set1_epi16(1);
    for (int r = 0; r < count; r++) {
        floats scale = splat(rows->scale[r]);
        for (int side = 0; side < 2; side++) {
            floats total = _mm256_cvtepi32_ps(_mm256_madd_epi16(totals[r][side], ones));
            sums[r][side] = multiply_add(total, scale, sums[r][side]);
        }
    }
    keep_in_memory(sums);
}

#include "generic.h"

const Kernels *avx2_kernels(void) {
    unsigned a, b, c, d;
    bool has_f16c = __get_cpuid(1, &a, &b, &c, &d) && (c & bit_F16C);
    bool runs = has_f16c && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    return runs ? &kernels : NULL;
}
#else
const Kernels *avx2_kernels(void) { return NULL; }
#endif
