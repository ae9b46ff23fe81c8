/* The kernels for x86 processors with AVX-512 and VNNI. */
#include "kernels.h"

#if defined(__x86_64__)
#define KERNELS_NAME "avx512-vnni"
#define TARGET __attribute__((target("avx2,fma,f16c,avx512f,avx512vl,avx512bw,avx512dq,avx512vnni")))
#define TILE_PANELS 2
#define HAS_VNNI
#include "avx512.h"
#include "generic.h"

const Kernels *avx512_vnni_kernels(void) {
    return avx512_kernels() && __builtin_cpu_supports("avx512vnni") ? &kernels : NULL;
}
#else
const Kernels *avx512_vnni_kernels(void) { return NULL; }
#endif
