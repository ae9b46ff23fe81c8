/* The kernels for any processor. */
#define KERNELS_NAME "portable"
#define TARGET
#include "plain_vectors.h"

/* Eight 16-bit lanes, which every processor with vectors has. Unsigned, so that they may wrap. */
typedef uint16_t shorts __attribute__((vector_size(16)));

INLINE void add_block(int count, const uint8_t *weights, const Quantized *rows, floats sums[][2]) {
    for (int r = 0; r < count; r++) {
        const int8_t *values = rows->values[r];
        shorts totals[4] = {{0}};
        for (int i = 0; i < BLOCK; i += 4) {
            const uint16_t a = values[i], b = values[i + 1];
            const uint16_t c = values[i + 2], d = values[i + 3];
            const shorts even = {a, c, a, c, a, c, a, c}, odd = {b, d, b, d, b, d, b, d};
            for (int part = 0; part < 4; part++) {
                shorts pairs; /* little-endian: the even column is the low byte */
                memcpy(&pairs, weights + i * PANEL + 16 * part, sizeof pairs);
                totals[part] += (pairs & 0xff) * even + (pairs >> 8) * odd;
            }
        }
        uint16_t lanes[PANEL][2];
        float outputs[PANEL];
        memcpy(lanes, totals, sizeof lanes);
        for (int o = 0; o < PANEL; o++)
            outputs[o] = (float)((int16_t)(lanes[o][0] + rows->offsets[r][0]) +
                                 (int16_t)(lanes[o][1] + rows->offsets[r][1]));
        for (int side = 0; side < 2; side++)
            sums[r][side] += load(outputs + 8 * side) * rows->scale[r];
    }
}

#include "generic.h"

const Kernels *portable_kernels(void) { return &kernels; }
