/* The kernels for AVX-512, but for the integer product. They give AVX2's results to the bit: the
 * integer sums are exact in all, and the floats meet in the same order.
 *
 * The including file defines TILE_PANELS and TARGET, and after this header these three.
 */
#include "x86_vectors.h"

INLINE __m512i start_total(const Quantized *rows, int r);
INLINE __m512i add_products(__m512i total, __m512i weights, __m512i activations);
/* One 32-bit sum for each output. */
INLINE __m512i widen(__m512i total);

#define WIDE 16
#define ACCUMULATORS 16
typedef float wide __attribute__((vector_size(64)));
typedef int32_t wide_ints __attribute__((vector_size(64)));
typedef uint32_t wide_bits __attribute__((vector_size(64)));

INLINE wide wide_splat(float x) { return _mm512_set1_ps(x); }
INLINE wide wide_multiply_add(wide a, wide b, wide c) { return _mm512_fmadd_ps(a, b, c); }
INLINE wide wide_maximum(wide a, wide b) { return _mm512_max_ps(a, b); }
INLINE unsigned positive_lanes(wide x) { return _mm512_cmp_ps_mask(x, wide_splat(0), _CMP_GT_OQ); }

INLINE floats fold(const wide parts[1]) {
    return _mm512_castps512_ps256(parts[0]) + _mm512_extractf32x8_ps(parts[0], 1);
}

INLINE floats fold_maximum(wide x) {
    return maximum(_mm512_castps512_ps256(x), _mm512_extractf32x8_ps(x, 1));
}

INLINE wide wide_swap1(wide x) { return _mm512_permute_ps(x, _MM_SHUFFLE(2, 3, 0, 1)); }

INLINE void store_block(int8_t *to, const wide_ints v[BLOCK / WIDE]) {
    __m512i bytes = _mm512_packs_epi16(_mm512_packs_epi32((__m512i)v[0], (__m512i)v[1]),
                                       _mm512_packs_epi32((__m512i)v[2], (__m512i)v[3]));
    __m512i order = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
    _mm512_storeu_si512(to, _mm512_permutexvar_epi32(order, bytes));
}

INLINE wide wide_bytes(const int8_t *from) {
    return _mm512_cvtepi32_ps(_mm512_cvtepi8_epi32(_mm_loadu_si128((const __m128i *)from)));
}

INLINE wide_ints wide_shorts(const int16_t *from) {
    return (wide_ints)_mm512_cvtepi16_epi32(_mm256_loadu_si256((const __m256i *)from));
}

INLINE wide wide_halves(const half *from) {
    return _mm512_cvtph_ps(_mm256_loadu_si256((const __m256i *)from));
}

INLINE void store_wide_shorts(int16_t *to, wide_ints values) {
    _mm256_storeu_si256((__m256i *)to, _mm512_cvtepi32_epi16((__m512i)values));
}

#include "wide.h"

INLINE __m512i broadcast_four(const void *from) {
    int32_t bytes;
    memcpy(&bytes, from, 4);
    return _mm512_set1_epi32(bytes);
}

/* A panel fills one register. With several, each activation that is loaded is used several times.
 */
INLINE void multiply_tile(const Linear *layer, int count, const Quantized *rows, int panel,
                          Destination to, int row, uintptr_t ahead, int lines) {
    const int blocks = layer->blocks, column = panel * PANEL;
    const size_t panel_bytes = (size_t)blocks * BLOCK * PANEL;
    const uint8_t *weights = layer->weights + panel * panel_bytes;
    wide sums[TILE_ROWS][TILE_PANELS];
    for (int r = 0; r < count; r++)
        for (int p = 0; p < TILE_PANELS; p++) {
            sums[r][p] = wide_splat(0);
            prefetch_outputs(to, row + r, column + (TILE_PANELS + p) * PANEL);
        }
    for (int b = integer_blocks(layer); b > 0; b--, weights += BLOCK * PANEL, rows++) {
        for (int i = 0; i < lines; i++, ahead += 64)
            for (int p = 0; p < TILE_PANELS; p++)
                __builtin_prefetch((const void *)(ahead + p * panel_bytes), 0, 2);
        __m512i totals[TILE_ROWS][TILE_PANELS];
        for (int r = 0; r < count; r++)
            for (int p = 0; p < TILE_PANELS; p++) totals[r][p] = start_total(rows, r);
#pragma GCC unroll 16
        for (int i = 0; i < BLOCK; i += 4) {
            __m512i parts[TILE_PANELS];
            for (int p = 0; p < TILE_PANELS; p++)
                parts[p] = _mm512_loadu_si512(weights + p * panel_bytes + i * PANEL);
            for (int r = 0; r < count; r++) {
                __m512i activations = broadcast_four(rows->values[r] + i);
                for (int p = 0; p < TILE_PANELS; p++)
                    totals[r][p] = add_products(totals[r][p], parts[p], activations);
            }
        }
        for (int r = 0; r < count; r++) {
            wide scale = wide_splat(rows->scale[r]);
            for (int p = 0; p < TILE_PANELS; p++)
                sums[r][p] =
                    wide_multiply_add(_mm512_cvtepi32_ps(widen(totals[r][p])), scale, sums[r][p]);
        }
    }
    for (int b = layer->outlier_blocks; b > 0; b--, weights += BLOCK * PANEL, rows++) {
        for (int i = 0; i < lines; i++, ahead += 64)
            for (int p = 0; p < TILE_PANELS; p++)
                __builtin_prefetch((const void *)(ahead + p * panel_bytes), 0, 2);
        for (int i = 0; i < OUTLIERS; i++)
            for (int p = 0; p < TILE_PANELS; p++) {
                const wide part = wide_load((const float *)(weights + p * panel_bytes) + i * PANEL);
                for (int r = 0; r < count; r++)
                    sums[r][p] = wide_multiply_add(part, wide_splat(rows->outliers[r][i]), sums[r][p]);
            }
    }
    for (int p = 0, at = column; p < TILE_PANELS; p++, at += PANEL) {
        const wide scales = wide_load(layer->scales + at), bias = wide_load(layer->bias + at);
        for (int r = 0; r < count; r++) finish_outputs(sums[r][p], scales, bias, to, row + r, at);
    }
}

#ifdef HAS_VNNI
/* The integer product with VNNI: four multiplications into each 32-bit lane. */
INLINE __m512i start_total(const Quantized *rows, int r) { return _mm512_set1_epi32(rows->offset[r]); }

/* In assembly, since compilers copy the total to another register each time. */
INLINE __m512i add_products(__m512i total, __m512i weights, __m512i activations) {
    __asm__("vpdpbusd %2, %1, %0" : "+v"(total) : "v"(weights), "v"(activations));
    return total;
}

INLINE __m512i widen(__m512i total) { return total; }
#endif
