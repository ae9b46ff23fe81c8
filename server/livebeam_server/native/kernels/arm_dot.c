/* The kernels for 64-bit Arm processors with the dot-product instructions. */
#include "kernels.h"

#if defined(__aarch64__) && (defined(__ARM_FEATURE_DOTPROD) || defined(__linux__))
#include <arm_neon.h>

#define KERNELS_NAME "arm-dot"
#if defined(__ARM_FEATURE_DOTPROD)
#define TARGET
#define HAS_DOT_PRODUCT true
#else
#include <sys/auxv.h>
#if defined(__clang__)
#define TARGET __attribute__((target("dotprod")))
#else
#define TARGET __attribute__((target("arch=armv8.2-a+dotprod")))
#endif
#define HAS_DOT_PRODUCT (getauxval(AT_HWCAP) & HWCAP_ASIMDDP)
#endif
#include "plain_vectors.h"

/* In assembly, since Clang before 16 declares the intrinsic only if the whole file may use it. */
INLINE int32x4_t add_products(int32x4_t total, int8x16_t weights, int8x16_t activations) {
    __asm__("sdot %0.4s, %1.16b, %2.16b" : "+w"(total) : "w"(weights), "w"(activations));
    return total;
}

INLINE void add_block(int count, const uint8_t *weights, const Quantized *rows, floats sums[][2]) {
    int32x4_t totals[TILE_ROWS][4];
    for (int r = 0; r < count; r++)
        for (int part = 0; part < 4; part++) totals[r][part] = vdupq_n_s32(0);
    for (int i = 0; i < BLOCK; i += 4) {
        int8x16_t parts[4];
        for (int part = 0; part < 4; part++) {
            uint8x16_t raised = vld1q_u8(weights + i * PANEL + 16 * part);
            parts[part] = vreinterpretq_s8_u8(veorq_u8(raised, vdupq_n_u8(128)));
        }
        for (int r = 0; r < count; r++) {
            int32_t four;
            memcpy(&four, rows->values[r] + i, 4);
            int8x16_t activations = vreinterpretq_s8_s32(vdupq_n_s32(four));
            for (int part = 0; part < 4; part++)
                totals[r][part] = add_products(totals[r][part], parts[part], activations);
        }
    }
    for (int r = 0; r < count; r++) {
        float outputs[PANEL];
        for (int part = 0; part < 4; part++)
            vst1q_f32(outputs + 4 * part, vcvtq_f32_s32(totals[r][part]));
        for (int side = 0; side < 2; side++)
            sums[r][side] += load(outputs + 8 * side) * rows->scale[r];
    }
}

#include "generic.h"

const Kernels *arm_dot_kernels(void) { return HAS_DOT_PRODUCT ? &kernels : NULL; }
#else
const Kernels *arm_dot_kernels(void) { return NULL; }
#endif
