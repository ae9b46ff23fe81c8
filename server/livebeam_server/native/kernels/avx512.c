/* The kernels for x86 processors with AVX-512 and VNNI. They give AVX2's results to the bit: the
 * integer sums are exact in both, and the floats meet in the same order. */
#include "kernels.h"

#if defined(__x86_64__)
#define KERNELS_NAME "avx512-vnni"
#define TARGET __attribute__((target("avx2,fma,f16c,avx512f,avx512vl,avx512bw,avx512vnni")))
#include "x86_vectors.h"

/* A panel fills one register. With two, each activation that is loaded is used twice. */
#define TILE_PANELS 2
#define ACCUMULATORS 16

/* In assembly, since compilers copy the total to another register each time. */
INLINE __m512i add_products(__m512i total, __m512i weights, __m512i activations) {
    __asm__("vpdpbusd %2, %1, %0" : "+v"(total) : "v"(weights), "v"(activations));
    return total;
}

INLINE __m512i broadcast_four(const int8_t *from) {
    int32_t bytes;
    memcpy(&bytes, from, 4);
    return _mm512_set1_epi32(bytes);
}

INLINE void multiply_tile(const Linear *layer, int count, const Quantized *rows, int panel,
                          float *out, size_t stride, bool accumulate, uintptr_t ahead, int lines) {
    const int blocks = layer->blocks, column = panel * PANEL;
    const size_t panel_bytes = (size_t)blocks * BLOCK * PANEL;
    const uint8_t *weights = layer->weights + panel * panel_bytes;
    __m512 sums[TILE_ROWS][2];
    for (int r = 0; r < count; r++) {
        sums[r][0] = sums[r][1] = _mm512_setzero_ps();
        __builtin_prefetch(out + r * stride + column + 3 * PANEL - 1, 1, 2);
        __builtin_prefetch(out + r * stride + column + 4 * PANEL - 1, 1, 2);
    }
    for (int b = 0; b < blocks; b++, weights += BLOCK * PANEL) {
        for (int i = 0; i < lines; i++, ahead += 64) {
            __builtin_prefetch((const void *)ahead, 0, 2);
            __builtin_prefetch((const void *)(ahead + panel_bytes), 0, 2);
        }
        __m512i totals[TILE_ROWS][2];
        for (int r = 0; r < count; r++)
            totals[r][0] = totals[r][1] = _mm512_set1_epi32(rows[r * blocks + b].offset);
#pragma GCC unroll 16
        for (int i = 0; i < BLOCK; i += 4) {
            __m512i first = _mm512_loadu_si512(weights + i * PANEL);
            __m512i second = _mm512_loadu_si512(weights + panel_bytes + i * PANEL);
            for (int r = 0; r < count; r++) {
                __m512i activations = broadcast_four(rows[r * blocks + b].values + i);
                totals[r][0] = add_products(totals[r][0], first, activations);
                totals[r][1] = add_products(totals[r][1], second, activations);
            }
        }
        for (int r = 0; r < count; r++) {
            __m512 scale = _mm512_set1_ps(rows[r * blocks + b].scale);
            for (int p = 0; p < 2; p++)
                sums[r][p] = _mm512_fmadd_ps(_mm512_cvtepi32_ps(totals[r][p]), scale, sums[r][p]);
        }
    }
    for (int p = 0; p < 2; p++) {
        const int at = column + p * PANEL, left = layer->outputs - at;
        if (left <= 0) return;
        const __mmask16 present = left < PANEL ? (1 << left) - 1 : 0xffff;
        const __m512 scales = _mm512_loadu_ps(layer->scales + at);
        const __m512 bias = _mm512_loadu_ps(layer->bias + at);
        for (int r = 0; r < count; r++) {
            float *to = out + r * stride + at;
            __m512 y = _mm512_fmadd_ps(sums[r][p], scales, bias);
            if (accumulate) y += _mm512_maskz_loadu_ps(present, to);
            if (left < PANEL) _mm512_mask_storeu_ps(to, present, y);
            else _mm512_storeu_ps(to, y);
        }
    }
}

#include "generic.h"

const Kernels *avx512_kernels(void) {
    bool runs = avx2_kernels() && __builtin_cpu_supports("avx512vl") &&
                __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vnni");
    return runs ? &kernels : NULL;
}
#else
const Kernels *avx512_kernels(void) { return NULL; }
#endif
