/* The kernels for x86 processors with AVX-512 and VNNI. */
#include "kernels.h"

#if defined(__x86_64__)
#define KERNELS_NAME "avx512-vnni"
#define TARGET __attribute__((target("avx2,fma,f16c,avx512f,avx512vl,avx512bw,avx512dq,avx512vnni")))
#define TILE_PANELS 2
#include "avx512.h"

INLINE __m512i start_total(const Quantized *row) { return _mm512_set1_epi32(row->offset); }

/* In assembly, since compilers copy the total to another register each time. */
INLINE __m512i add_products(__m512i total, __m512i weights, __m512i activations) {
    __asm__("vpdpbusd %2, %1, %0" : "+v"(total) : "v"(weights), "v"(activations));
    return total;
}

INLINE __m512i widen(__m512i total) { return total; }

#include "generic.h"

const Kernels *avx512_vnni_kernels(void) {
    return avx512_kernels() && __builtin_cpu_supports("avx512vnni") ? &kernels : NULL;
}
#else
const Kernels *avx512_vnni_kernels(void) { return NULL; }
#endif
