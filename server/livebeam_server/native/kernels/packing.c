/* Quantises a layer's weights, once. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "program.h"

typedef struct {
    const Kernels *kernels;
    const Linear *layer;
    const void *weights;
    bool are_halves;
    float *scratch; /* [threads, 1 + PANEL, blocks * BLOCK] */
    int strips;
    bool started;
} Packing;

static int advance(void *data, int lane) {
    Packing *packing = data;
    if (packing->started) return 0;
    packing->started = true;
    return smaller(packing->strips, MOST_TASKS);
}

/* Up to `count` outputs' weights as floats. room: [count, inputs] */
static const float *read_rows(const Packing *p, int first, int count, float *room) {
    const size_t start = (size_t)smaller(first, p->layer->outputs) * p->layer->inputs;
    if (!p->are_halves) return (const float *)p->weights + start;
    count = greater(smaller(count, p->layer->outputs - first), 0);
    p->kernels->from_half((const half *)p->weights + start, 1, false, room, count * p->layer->inputs);
    return room;
}

static void pack_strips(void *data, int lane, int task, int tasks, int thread) {
    const Packing *p = data;
    const int first = p->strips * task / tasks, end = p->strips * (task + 1) / tasks;
    const size_t width = p->layer->blocks * BLOCK;
    float *scratch = p->scratch + thread * (1 + PANEL) * width;
    for (int panel = first * (STRIP / PANEL); panel < end * (STRIP / PANEL); panel++)
        p->kernels->pack(p->layer, read_rows(p, panel * PANEL, PANEL, scratch + width), panel, scratch);
}

/* A column of large weights would coarsen its neighbours' scale. Moving the square root of its size
 * into the activations shares the rounding error between the two. */
static void balance_by_weights(const Packing *p) {
    const Linear *layer = p->layer;
    float *restrict balance = layer->balance;
    const int inputs = layer->inputs, step = 1 + layer->outputs / 2048; /* a sample is enough */
    memset(balance, 0, sizeof(float) * layer->blocks * BLOCK);
    for (int output = 0; output < layer->outputs; output += step) {
        const float *row = read_rows(p, output, 1, p->scratch);
        for (int i = 0; i < inputs; i++) balance[i] += row[i] * row[i];
    }
    double mean = 1e-30;
    for (int i = 0; i < inputs; i++) mean += balance[i] / inputs;
    for (int i = 0; i < layer->blocks * BLOCK; i++)
        balance[i] = (float)sqrt(sqrt(balance[i] / mean + 1e-3));
}

Outcome pack_linear(const Kernels *kernels, Linear *layer, const void *weights, bool are_halves) {
    float *scratch = malloc(sizeof(float) * pool_size() * (1 + PANEL) * layer->blocks * BLOCK);
    if (!scratch) return NO_MEMORY;
    Packing packing = {kernels, layer, weights, are_halves, scratch, divide_up(layer->outputs, STRIP)};
    if (!layer->mean) balance_by_weights(&packing);
    pool_run((Job){1, advance, pack_strips, &packing});
    free(scratch);
    return OK;
}
