/* Runs every operation on seeded numbers with each instruction set, and prints a line of results
 * for each. Built for two processors, it shows whether their kernels agree. */
#include <stdio.h>
#include <stdlib.h>

#include "operations.h"
#include "pool.h"

enum { ROWS = 13, INPUTS = 150, OUTPUTS = 75, COUNT = 20, HEADS = 3, SIZE = 10 };

static float *seeded(int count, unsigned seed) {
    float *values = malloc(sizeof(float) * count);
    for (int i = 0; i < count; i++)
        values[i] = (float)((seed = seed * 1664525 + 1013904223) >> 16) / 32768 - 1;
    return values;
}

static void print(const float *values, int count) {
    for (int i = 0; i < count; i++) printf(" %.7g", values[i]);
}

static void exercise(const Kernels *kernels) {
    static uint8_t packed[128 * 192];
    static float scales[128], balance[192], out[ROWS * OUTPUTS], logits[ROWS * OUTPUTS];
    static float log_probs[ROWS * COUNT], normalizers[ROWS];
    static half table[OUTPUTS * INPUTS];
    static int32_t tokens[ROWS * COUNT], links[ROWS], last[ROWS], lengths[ROWS];
    float *weights = seeded(OUTPUTS * INPUTS, 1), *x = seeded(2 * ROWS * INPUTS, 2);
    Linear layer = {INPUTS, OUTPUTS, 3, 5, packed, scales, seeded(128, 3), balance};
    printf("%s", kernels->name);

    pack_linear(kernels, &layer, weights);
    for (layer.activation = 0; layer.activation < ACT_COUNT; layer.activation++) {
        layer.gated = layer.activation == ACT_GELU_TANH;
        apply_linear(kernels, &layer, x, ROWS - layer.activation, out, layer.activation % 2);
        print(out, ROWS * OUTPUTS);
    }

    layer.activation = ACT_NONE;
    layer.norm = (Norm){seeded(INPUTS, 4), seeded(INPUTS, 5), 1e-5f, true};
    kernels->to_half(weights, table, OUTPUTS * INPUTS);
    Selection selection = {table, logits, ROWS, COUNT, {0}, {0}, tokens, log_probs, NULL, normalizers};
    select_tokens(kernels, &layer, x, ROWS, &selection);
    print(log_probs, ROWS * COUNT);

    for (int row = 0; row < ROWS; row++) links[row] = row - 1, last[row] = row, lengths[row] = row + 1;
    Attention attention = {table, links, last, lengths, last, ROWS, HEADS, HEADS, SIZE, seeded(9 * HEADS, 6), 4};
    apply_attention(kernels, &attention, x, INPUTS, ROWS, out);
    print(out, ROWS * HEADS * SIZE);

    layer.sparse = true;
    pack_linear(kernels, &layer, weights);
    apply_linear(kernels, &layer, x, ROWS, out, false);
    print(out, ROWS * OUTPUTS);
    printf("\n");
}

int main(void) {
    const Kernels *all[] = {avx2_kernels(), arm_dot_kernels(), portable_kernels()};
    pool_resize(2);
    for (int i = 0; i < 3; i++)
        if (all[i]) exercise(all[i]);
}
