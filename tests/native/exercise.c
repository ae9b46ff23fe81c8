/* Runs a decoder layer on seeded numbers with each instruction set, and prints a line of results
 * for each. Built for two processors, it shows whether their kernels agree. It needs no Python, so
 * it also runs under the thread sanitizer. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "program.h"

enum {
    CHAINS = 5,
    LENGTH = 9,
    ROWS = CHAINS * LENGTH,
    MODEL = 70,
    HIDDEN = 150,
    TOKENS = 300,
    COUNT = 5
};

static float *seeded(int count, float size) {
    static unsigned seed;
    if (count == 0) seed = 0;
    float *values = malloc(sizeof(float) * (count + 1));
    for (int i = 0; i < count; i++)
        values[i] = size * ((float)((seed = seed * 1664525 + 1013904223) >> 16) / 32768 - 1);
    return values;
}

static const Linear *packed(const Kernels *kernels, Linear settings, const float *weights) {
    Linear *layer = memcpy(malloc(sizeof settings), &settings, sizeof settings);
    const int outputs = (int)padded_outputs(layer->outputs);
    layer->blocks = divide_up(layer->inputs, BLOCK);
    layer->weights = malloc(outputs * layer->blocks * BLOCK);
    layer->scales = seeded(outputs, 1), layer->bias = seeded(outputs, 0.1f);
    layer->balance = seeded(layer->blocks * BLOCK, 1);
    pack_linear(kernels, layer, weights ? weights : seeded(layer->outputs * layer->inputs, 0.1f),
                false);
    return layer;
}

static void exercise(const Kernels *k, Heads heads, int rows) {
    static int32_t tokens[ROWS], slots[ROWS], links[ROWS], lengths[ROWS], positions[ROWS],
        best[ROWS * COUNT];
    static float saved[ROWS * MODEL], weights[ROWS * 3 * LENGTH], log_probs[ROWS * COUNT],
        normalizers[ROWS];
    static half table[TOKENS * MODEL];
    static _Alignas(float) half cache[2 * ROWS * 2 * 64];
    const int width = heads.queries * heads.size, entry = 2 * heads.keys * heads.size;
    const float *embeddings = seeded(TOKENS * MODEL, 1);
    const Norm norm = {seeded(MODEL, 1), seeded(MODEL, 1), 1e-5f, true};
    const Linear *output = packed(k, (Linear){MODEL, TOKENS}, embeddings);
    k->to_half(embeddings, table, TOKENS * MODEL);
    const Instruction instructions[] = {
        {EMBED, 0, 0, MODEL, .table = table, .scale = 2},
        {MULTIPLY, 0, 1, .layer = packed(k, (Linear){MODEL, width + entry, .norm = norm}, NULL)},
        {ROTATE, 1, 1, width + entry / 2, .numbers = seeded(heads.size, 1)},
        {STORE, 1, 1, entry, .column = width},
        {ATTEND, 1, 2, width, .to_source = true, .shares = (const float[]){0.5f, 0.25f, 0}},
        {ATTEND, 1, 2, width, .numbers = seeded(9 * heads.queries, 1), .reach = 4},
        {MULTIPLY, 2, 0, .accumulate = true, .layer = packed(k, (Linear){width, MODEL}, NULL)},
        {MULTIPLY, 0, 1, .layer = packed(k, (Linear){MODEL, HIDDEN, .activation = ACT_GELU}, NULL)},
        {GELU, 1, 1, HIDDEN},
        {MULTIPLY, 1, 2,
         .layer =
             packed(k, (Linear){HIDDEN / 2, HIDDEN, .activation = ACT_SILU, .gated = true}, NULL)},
        {MULTIPLY, 2, 0, .accumulate = true,
         .layer = packed(k, (Linear){HIDDEN, MODEL, .activation = ACT_RELU, .sparse = true}, NULL)},
        {RECUR, 1, 0, entry, .cache = 1},
        {NORMALIZE, 0, 0, MODEL, .norm = norm},
        {SAVE, 0, 0, MODEL},
        {SELECT, 0, 0, MODEL, .layer = output, .table = table, .table_rows = TOKENS,
         .numbers = output->bias},
    };
    Program program = {heads, instructions, sizeof instructions / sizeof *instructions};
    for (int row = 0; row < ROWS; row++) {
        tokens[row] = 6 * row, slots[row] = row, links[row] = row - 1;
        positions[row] = row % LENGTH, lengths[row] = row % LENGTH + 1;
    }
    const Context own = {links, slots, lengths, positions};
    const Batch batch = {
        rows,
        ROWS,
        cache,
        tokens,
        slots,
        own,
        own,
        {COUNT, .tokens = best, .log_probs = log_probs, .normalizers = normalizers},
        .saved = saved,
        .weights = weights,
        .longest_source = LENGTH};
    for (int repeat = 0; repeat < 5; repeat++) {
        memset(weights, 0, sizeof weights);
        if (run_program(k, &program, &batch) != OK) exit(1);
    }
    for (int i = 0; i < rows * MODEL; i++) printf(" %.7g", saved[i]);

    /* Every row now attends to all the entries that were stored. */
    const Instruction together[] = {
        {TOGETHER, 1, 2, width},
        {TOGETHER, 1, 2, width, .table = table, .numbers = seeded(width, 1), .reach = 7},
        {CONVOLVE, 1, 2, entry / 2, .numbers = seeded(5 * entry, 1), .reach = 4},
    };
    Batch shared = batch;
    shared.slots = NULL, shared.own.last = &slots[rows - 1];
    lengths[0] = rows;
    for (int row = 0; row < rows; row++) positions[row] = row;
    for (int kind = 0; kind < 3; kind++) {
        const Instruction encoder[] = {
            instructions[0], instructions[1], together[kind], {SAVE, 2, 2, heads.size}};
        if (run_program(k, &(Program){heads, encoder, 4}, &shared) != OK) exit(1);
        for (int i = 0; i < rows * heads.size; i++) printf(" %.7g", saved[i]);
    }
    for (int i = 0; i < rows * heads.queries * LENGTH; i++) printf(" %.7g", weights[i]);
    for (int i = 0; i < rows * COUNT; i++) printf(" %.7g", log_probs[i]);
}

int main(void) {
    const Kernels *all[] = {arm_dot_kernels(), portable_kernels()};
    for (int i = 0; i < 2; i++) {
        if (!all[i]) continue;
        seeded(0, 0);
        printf("%s", all[i]->name);
        for (int threads = 2; threads <= 4; threads++) {
            pool_resize(threads);
            exercise(all[i], (Heads){3, 1, 64}, ROWS);
            exercise(all[i], (Heads){2, 1, 16 * (threads - 1)}, ROWS);
            exercise(all[i], (Heads){2, 2, 10}, threads + 3);
        }
        printf("\n");
    }
}
