/* The primitives of vectors.h, in AVX2, FMA and F16C. */
#include <immintrin.h>

#include "vectors.h"

INLINE floats multiply_add(floats a, floats b, floats c) { return _mm256_fmadd_ps(a, b, c); }
INLINE floats maximum(floats a, floats b) { return _mm256_max_ps(a, b); }
INLINE unsigned lanes(ints mask) { return (unsigned)_mm256_movemask_ps((floats)mask); }

INLINE floats load_bytes(const int8_t *from) {
    return _mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(_mm_loadl_epi64((const __m128i *)from)));
}

INLINE ints load_shorts(const int16_t *from) {
    return (ints)_mm256_cvtepi16_epi32(_mm_loadu_si128((const __m128i *)from));
}

INLINE void store_shorts(int16_t *to, ints values) {
    __m128i high = _mm256_extracti128_si256((__m256i)values, 1);
    _mm_storeu_si128((__m128i *)to, _mm_packs_epi32(_mm256_castsi256_si128((__m256i)values), high));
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
