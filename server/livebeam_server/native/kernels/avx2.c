/* The kernels for x86 processors with AVX2, FMA and F16C. */
#include "kernels.h"

#if defined(__x86_64__)
#include <cpuid.h>
#include <immintrin.h>

#define KERNELS_NAME "avx2"
#define TARGET __attribute__((target("avx2,fma,f16c")))
#include "vectors.h"

INLINE floats multiply_add(floats a, floats b, floats c) { return _mm256_fmadd_ps(a, b, c); }
INLINE floats maximum(floats a, floats b) { return _mm256_max_ps(a, b); }
INLINE unsigned lanes(ints mask) { return (unsigned)_mm256_movemask_ps((floats)mask); }

INLINE floats load_bytes(const int8_t *from) {
    return _mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(_mm_loadl_epi64((const __m128i *)from)));
}

INLINE floats load_halves(const half *from) {
    return _mm256_cvtph_ps(_mm_loadu_si128((const __m128i *)from));
}

INLINE void store_halves(half *to, floats values) {
    _mm_storeu_si128((__m128i *)to, _mm256_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT));
}

INLINE floats sum_each(const floats v[8]) {
    floats low = _mm256_hadd_ps(_mm256_hadd_ps(v[0], v[1]), _mm256_hadd_ps(v[2], v[3]));
    floats high = _mm256_hadd_ps(_mm256_hadd_ps(v[4], v[5]), _mm256_hadd_ps(v[6], v[7]));
    return _mm256_blend_ps(low, high, 0xf0) + _mm256_permute2f128_ps(low, high, 0x21);
}

INLINE void store_bytes(int8_t *to, const ints v[4]) {
    __m256i bytes = _mm256_packs_epi16(_mm256_packs_epi32((__m256i)v[0], (__m256i)v[1]),
                                       _mm256_packs_epi32((__m256i)v[2], (__m256i)v[3]));
    __m256i order = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);
    _mm256_storeu_si256((__m256i *)to, _mm256_permutevar8x32_epi32(bytes, order));
}

INLINE __m256i broadcast_four_bytes(const void *from) {
    int32_t bytes;
    memcpy(&bytes, from, 4);
    return _mm256_set1_epi32(bytes);
}

/* In assembly, since compilers regroup these sums and then run out of registers. */
INLINE __m256i add_products(__m256i total, __m256i weights, __m256i activations) {
    __m256i pairs;
    __asm__ volatile("vpmaddubsw %3, %2, %1\n\tvpaddw %1, %0, %0"
                     : "+x"(total), "=&x"(pairs)
                     : "x"(weights), "x"(activations));
    return total;
}

INLINE void add_block(int count, const uint8_t *weights, const Quantized *rows, int stride,
                      floats sums[][2]) {
    __m256i totals[TILE_ROWS][2];
    for (int r = 0; r < count; r++)
        totals[r][0] = totals[r][1] = broadcast_four_bytes(rows[r * stride].offsets);
#pragma GCC unroll 16
    for (int i = 0; i < BLOCK; i += 4) {
        __m256i low = _mm256_loadu_si256((const __m256i *)(weights + i * PANEL));
        __m256i high = _mm256_loadu_si256((const __m256i *)(weights + i * PANEL + 32));
        for (int r = 0; r < count; r++) {
            __m256i activations = broadcast_four_bytes(rows[r * stride].values + i);
            totals[r][0] = add_products(totals[r][0], low, activations);
            totals[r][1] = add_products(totals[r][1], high, activations);
        }
    }
    const __m256i ones = _mm256_set1_epi16(1);
    for (int r = 0; r < count; r++) {
        floats scale = splat(rows[r * stride].scale);
        for (int side = 0; side < 2; side++) {
            floats total = _mm256_cvtepi32_ps(_mm256_madd_epi16(totals[r][side], ones));
            sums[r][side] = multiply_add(total, scale, sums[r][side]);
        }
    }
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
