#include "operations.h"

#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "pool.h"

/* The quantised rows that meet each panel should stay in a core's L2 cache. */
#define GROUP_BYTES (320 * 1024)

static int divide_up(int a, int b) { return (a + b - 1) / b; }
static int smaller(int a, int b) { return a < b ? a : b; }

/* Each task takes a run of the job's items: rows or panels. */
typedef struct Job {
    Outcome (*run)(const struct Job *job, int first, int end);
    int items, tasks;
    atomic_int outcome;
    const Kernels *kernels;
    const Linear *layer;
    const Selection *selection;
    const Attention *attention;
    Store store;
    const float *input;
    float *out;
    size_t stride;
    Quantized *quantized; /* [rows, blocks] */
    int rows, first_row;
    bool accumulate;
} Job;

static void run_task(void *argument, int index) {
    Job *job = argument;
    int first = (int)((int64_t)job->items * index / job->tasks);
    int end = (int)((int64_t)job->items * (index + 1) / job->tasks);
    Outcome outcome = job->run(job, first, end);
    if (outcome != OK) atomic_store(&job->outcome, outcome);
}

/* Tasks hold about `grain` items, and come in a number that the threads divide. */
static Outcome share_out(Job *job, Outcome (*run)(const Job *, int, int), int items, int grain) {
    int tasks = divide_up(items, grain), threads = pool_size();
    job->run = run, job->items = items;
    job->tasks = tasks > 1 ? smaller(items, divide_up(tasks, threads) * threads) : tasks;
    pool_run(run_task, job, job->tasks);
    return atomic_load(&job->outcome);
}

static Outcome convert_rows(const Job *job, int first, int end) {
    const size_t width = job->store.width;
    for (int row = first; row < end; row++) {
        half *entry = job->store.table + job->store.slots[row] * width;
        job->kernels->to_half(job->input + row * job->stride, entry, width);
    }
    return OK;
}

void store_rows(const Kernels *kernels, Store store, const float *input, size_t stride, int rows) {
    Job job = {.kernels = kernels, .store = store, .input = input, .stride = stride};
    share_out(&job, convert_rows, rows, 32);
}

static float *allocate_row(const Linear *layer) {
    return malloc(sizeof(float) * layer->blocks * BLOCK);
}

static Outcome pack_panels(const Job *job, int first, int end) {
    float *scratch = allocate_row(job->layer);
    if (!scratch) return NO_MEMORY;
    for (int panel = first; panel < end; panel++)
        job->kernels->pack(job->layer, job->input, panel, scratch);
    free(scratch);
    return OK;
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
    Job job = {.kernels = kernels, .layer = layer, .input = weights};
    return share_out(&job, pack_panels, layer->panels, 8);
}

static const float *input_row(const Job *job, int row) {
    return job->input + (size_t)row * job->layer->inputs * (job->layer->gated ? 2 : 1);
}

static Outcome quantize_rows(const Job *job, int first, int end) {
    float *prepared = allocate_row(job->layer);
    if (!prepared) return NO_MEMORY;
    for (int row = first; row < end; row++) {
        job->kernels->prepare(job->layer, input_row(job, row), prepared);
        job->kernels->quantize(job->layer, prepared, job->quantized + row * job->layer->blocks);
    }
    free(prepared);
    return OK;
}

static Outcome multiply_panel_pairs(const Job *job, int first, int end) {
    const int end_panel = smaller(2 * end, job->layer->panels);
    job->kernels->multiply(job->layer, job->quantized, job->rows, 2 * first, end_panel, job->out,
                           (size_t)job->layer->outputs, job->accumulate);
    return OK;
}

static Outcome multiply_sparse_rows(const Job *job, int first, int end) {
    float *scratch = malloc(2 * sizeof(float) * job->layer->inputs);
    if (!scratch) return NO_MEMORY;
    for (int row = first; row < end; row++) {
        float *out = job->out + (size_t)row * job->layer->outputs;
        job->kernels->multiply_sparse(job->layer, input_row(job, row), out, job->accumulate, scratch);
    }
    free(scratch);
    return OK;
}

/* The size of the fewest equal groups of at most `limit` rows. */
static int group_size(int rows, int limit) { return divide_up(rows, divide_up(rows, limit)); }

Outcome apply_linear(const Kernels *kernels, const Linear *layer, const float *input, int rows,
                     float *out, bool accumulate) {
    if (rows == 0) return OK;
    Job job = {.kernels = kernels, .layer = layer, .input = input, .out = out};
    job.accumulate = accumulate;
    if (layer->sparse) return share_out(&job, multiply_sparse_rows, rows, 1 + rows / 16);

    const int row_bytes = layer->blocks * (int)sizeof(Quantized);
    const int group = group_size(rows, TILE_ROWS + GROUP_BYTES / row_bytes);
    job.quantized = malloc((size_t)group * row_bytes);
    Outcome outcome = job.quantized ? OK : NO_MEMORY;
    for (int first = 0; first < rows && outcome == OK; first += group) {
        job.rows = smaller(group, rows - first);
        job.out = out + (size_t)first * layer->outputs;
        /* Long runs of panels stream best from memory, and short ones even out the threads. */
        const int pairs = divide_up(layer->panels, 2);
        const int grain = smaller(divide_up(pairs, 4 * pool_size()), 32);
        outcome = share_out(&job, quantize_rows, job.rows, 1 + 64 / layer->blocks);
        if (outcome == OK) outcome = share_out(&job, multiply_panel_pairs, pairs, grain);
        job.input = input_row(&job, job.rows);
    }
    free(job.quantized);
    return outcome;
}

/* Returns the log of the softmax's denominator. Nearly all of int8's error lies in the best logits,
 * so a fixed number of them, whatever the request asked for, are first computed again. */
static float rescore(const Job *job, const float *prepared, float *logits) {
    const Linear *layer = job->layer;
    float best[RESCORED], peak = -INFINITY;
    int32_t tokens[RESCORED];
    int found = job->kernels->largest(logits, layer->outputs, RESCORED, best, tokens);
    for (int i = 0; i < found; i++) {
        const half *weights = job->selection->table + (size_t)tokens[i] * layer->inputs;
        float logit = job->kernels->dot_half(prepared, weights, layer->inputs);
        logits[tokens[i]] = logit += layer->bias[tokens[i]];
        peak = logit > peak ? logit : peak;
    }
    return job->kernels->log_sum_exp(logits, layer->outputs, peak);
}

static Outcome select_rows(const Job *job, int first, int end) {
    const Selection *s = job->selection;
    const int size = job->layer->outputs;
    float *prepared = allocate_row(job->layer);
    if (!prepared) return NO_MEMORY;
    for (int row = job->first_row + first; row < job->first_row + end; row++) {
        float *logits = s->logits + (size_t)(row - job->first_row) * size;
        job->kernels->prepare(job->layer, input_row(job, row), prepared);
        const float normalizer = s->normalizers[row] = rescore(job, prepared, logits);
        if (s->extra.starts)
            for (int i = s->extra.starts[row]; i < s->extra.starts[row + 1]; i++)
                s->extra_log_probs[i] = logits[s->extra.tokens[i]] - normalizer;
        if (s->excluded.starts)
            for (int i = s->excluded.starts[row]; i < s->excluded.starts[row + 1]; i++)
                logits[s->excluded.tokens[i]] = -INFINITY;

        float *log_probs = s->log_probs + (size_t)row * s->count;
        int32_t *tokens = s->tokens + (size_t)row * s->count;
        int found = job->kernels->largest(logits, size, s->count, log_probs, tokens);
        for (int i = 0; i < found; i++) log_probs[i] -= normalizer;
        for (int i = found; i < s->count; i++) log_probs[i] = -INFINITY, tokens[i] = 0;
    }
    free(prepared);
    return OK;
}

Outcome select_tokens(const Kernels *kernels, const Linear *layer, const float *input, int rows,
                      const Selection *selection) {
    if (rows == 0) return OK;
    const int group = group_size(rows, selection->logit_rows);
    Job job = {.kernels = kernels, .layer = layer, .input = input, .selection = selection};
    Outcome outcome = OK;
    for (; job.first_row < rows && outcome == OK; job.first_row += group) {
        int count = smaller(group, rows - job.first_row);
        outcome = apply_linear(kernels, layer, input_row(&job, job.first_row), count,
                               selection->logits, false);
        if (outcome == OK) outcome = share_out(&job, select_rows, count, 1);
    }
    return outcome;
}

/* Follows a row's links. Returns false if they leave the cache. entries: [lengths[row]] */
static bool list_entries(const Attention *a, int row, const half **entries) {
    const size_t width = (size_t)a->key_heads * a->head_size;
    for (int t = a->lengths[row] - 1, slot = a->last[row]; t >= 0; t--, slot = a->links[slot]) {
        if (slot < 0 || slot >= a->slots) return false;
        entries[t] = a->cache + 2 * width * slot;
    }
    return true;
}

/* Takes rows from `row` on into the context, while they start as the first does. */
static bool group_rows(const Attention *a, int row, int end, const half **entries, Context *group) {
    const int length = group->shared = group->length = a->lengths[row];
    const int most = smaller(a->head_size == USUAL_HEAD_SIZE ? ATTENDING_ROWS : 1, end - row);
    for (group->rows = 0; group->rows < most; group->rows++, row++) {
        if (a->lengths[row] != length) break;
        const half **own = entries + group->rows * length;
        if (!list_entries(a, row, own)) return false;
        if (own[0] != entries[0]) break;
        /* Chains that have met stay together, so the last entry in common tells of all before it. */
        while (own[group->shared - 1] != entries[group->shared - 1]) group->shared--;
    }
    return true;
}

static Outcome attend_part(const Job *job, int first, int end, int first_head, int end_head) {
    const Attention *a = job->attention;
    int longest = 0;
    for (int row = first; row < end; row++) {
        if (a->lengths[row] < 1 || a->lengths[row] > a->slots) return BAD_INDEX;
        if (a->positions[row] < 0 || (a->longest && a->lengths[row] > a->longest)) return BAD_INDEX;
        if (a->lengths[row] > longest) longest = a->lengths[row];
    }
    const size_t capacity = (size_t)ATTENDING_ROWS * longest;
    const half **entries = malloc(capacity * (sizeof(half *) + 8 * sizeof(float)));
    if (!entries) return NO_MEMORY;
    Context group = {.heads = a->heads, .head_size = a->head_size, .entries = entries};
    group.key_heads = a->key_heads, group.longest = a->longest;
    group.bias = a->bias, group.reach = a->reach, group.stride = job->stride;
    for (int row = first; row < end; row += group.rows) {
        if (!group_rows(a, row, end, entries, &group)) return free(entries), BAD_INDEX;
        group.positions = a->positions + row;
        group.queries = job->input + row * job->stride;
        group.out = job->out + (size_t)row * (a->longest ? a->longest : a->heads * a->head_size);
        job->kernels->attend(&group, first_head, end_head, (float *)(entries + capacity));
    }
    free(entries);
    return OK;
}

static Outcome attend_by_rows(const Job *job, int first, int end) {
    return attend_part(job, first, end, 0, job->attention->heads);
}

static Outcome attend_by_heads(const Job *job, int first, int end) {
    return attend_part(job, 0, job->rows, first, end);
}

Outcome apply_attention(const Kernels *kernels, const Attention *attention, const float *queries,
                        size_t stride, int rows, float *out) {
    if (rows == 0) return OK;
    Job job = {.kernels = kernels, .attention = attention, .input = queries, .out = out};
    job.stride = stride, job.rows = rows;
    /* So few rows are likely one beam. Split by heads, no two cores fetch the same keys. */
    const int heads = attention->heads;
    if (rows <= 2 * ATTENDING_ROWS && !attention->longest)
        return share_out(&job, attend_by_heads, heads, divide_up(heads, pool_size()));
    return share_out(&job, attend_by_rows, rows, ATTENDING_ROWS + rows / (4 * pool_size()));
}
