/* The integer product with VNNI: four multiplications into each 32-bit lane. */
#include "avx512.h"

INLINE __m512i start_total(const Quantized *rows, int r) { return _mm512_set1_epi32(rows->offset[r]); }

/* In assembly, since compilers copy the total to another register each time. */
INLINE __m512i add_products(__m512i total, __m512i weights, __m512i activations) {
    __asm__("vpdpbusd %2, %1, %0" : "+v"(total) : "v"(weights), "v"(activations));
    return total;
}

INLINE __m512i widen(__m512i total) { return total; }
