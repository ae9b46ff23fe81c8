/* Quantises a layer's weights, once. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "pool.h"
#include "program.h"

typedef struct {
    const Kernels *kernels;
    const Linear *layer;
    const float *weights;
    float *scratch; /* [threads, blocks * BLOCK] */
    int strips;
    bool started;
} Packing;

static int advance(void *data, int lane) {
    Packing *packing = data;
    if (packing->started) return 0;
    packing->started = true;
    return smaller(packing->strips, MOST_TASKS);
}

static void pack_strips(void *data, int lane, int task, int tasks, int thread) {
    const Packing *p = data;
    const int first = p->strips * task / tasks, end = p->strips * (task + 1) / tasks;
    for (int panel = first * (STRIP / PANEL); panel < end * (STRIP / PANEL); panel++)
        p->kernels->pack(p->layer, p->weights, panel, p->scratch + thread * p->layer->blocks * BLOCK);
}

Outcome pack_linear(const Kernels *kernels, Linear *layer, const float *weights) {
    /* A column of large weights would coarsen its neighbours' scale. Moving the square root of its
     * size into the activations shares the rounding error between the two. */
    float *restrict balance = layer->balance;
    const int inputs = layer->inputs, step = 1 + layer->outputs / 2048; /* a sample is enough */
    memset(balance, 0, sizeof(float) * layer->blocks * BLOCK);
    for (int output = 0; output < layer->outputs; output += step) {
        const float *row = weights + (size_t)output * inputs;
        for (int i = 0; i < inputs; i++) balance[i] += row[i] * row[i];
    }
    double mean = 1e-30;
    for (int i = 0; i < inputs; i++) mean += balance[i] / inputs;
    for (int i = 0; i < layer->blocks * BLOCK; i++)
        balance[i] = (float)sqrt(sqrt(balance[i] / mean + 1e-3));

    float *scratch = malloc(sizeof(float) * pool_size() * layer->blocks * BLOCK);
    if (!scratch) return NO_MEMORY;
    Packing packing = {kernels, layer, weights, scratch, divide_up(layer->outputs, STRIP)};
    pool_run((Job){1, advance, pack_strips, &packing});
    free(scratch);
    return OK;
}
