/* The kernels for x86 processors with AVX-512 but no VNNI. They sum in 16-bit lanes, as AVX2 does. */
#include "kernels.h"

#if defined(__x86_64__)
#define KERNELS_NAME "avx512"
#define TARGET __attribute__((target("avx2,fma,f16c,avx512f,avx512vl,avx512bw,avx512dq")))
#define TILE_PANELS 2
#include "avx512.h"

INLINE __m512i start_total(const Quantized *rows, int r) { return broadcast_four(rows->offsets[r]); }

/* In assembly, since compilers regroup these sums and then run out of registers. */
INLINE __m512i add_products(__m512i total, __m512i weights, __m512i activations) {
    __m512i pairs;
    __asm__ volatile("vpmaddubsw %3, %2, %1\n\tvpaddw %1, %0, %0"
                     : "+v"(total), "=&v"(pairs)
                     : "v"(weights), "v"(activations));
    return total;
}

INLINE __m512i widen(__m512i total) { return _mm512_madd_epi16(total, _mm512_set1_epi16(1)); }

#include "generic.h"

const Kernels *avx512_kernels(void) {
    bool runs = avx2_kernels() && __builtin_cpu_supports("avx512vl") &&
                __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq");
    return runs ? &kernels : NULL;
}
#else
const Kernels *avx512_kernels(void) { return NULL; }
#endif
