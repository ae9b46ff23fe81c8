/* Runs a program. With many rows, each thread gets a lane of its own, and takes those rows through
 * all the layers without waiting. With few, the threads share each layer's weights between them. */
#include "program.h"

#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>


enum {
    LANE_ROWS = 14,         /* fewer would spend longer reading the weights than multiplying them */
    BAND_BYTES = 320 << 10, /* quantised rows that stay in a core's L2 cache while panels pass */
    ESTIMATE_BYTES = 6 << 20, /* a lane's */
    TASK_BYTES = 128 << 10,   /* of weights */
};

/* A lane works on an instruction a band of rows at a time, in up to three phases. */
typedef enum { QUANTIZING, MULTIPLYING, BY_ROWS } Phase;

typedef struct {
    _Alignas(64) const Instruction *instruction; /* NULL before the first */
    Phase phase;
    int first, end; /* the band */
} Cursor;

typedef struct {
    const Kernels *kernels;
    const Program *program;
    const Batch *batch;
    int lanes, edges[MOST_LANES + 1];
    Cursor cursors[MOST_LANES];
    atomic_bool failed;

    float *buffers[BUFFERS]; /* [rows, strides[b]] */
    size_t strides[BUFFERS];
    float *angles;        /* [rows, head size]: the latest rotation's cosines, then its sines */
    char *quantized;      /* for each lane, its whole tiles and one more */
    Estimate *estimates;  /* [lanes, estimate_rows, estimate_stride] */
    char *scratch;        /* [threads, scratch_bytes] */
    size_t blocks, estimate_rows, estimate_stride, scratch_bytes;
} Run;

static float *row_of(const Run *run, int buffer, int row) {
    return run->buffers[buffer] + row * run->strides[buffer];
}

static bool is_dense(const Instruction *in) { return in->layer && !in->layer->sparse; }

static bool is_skipped(const Instruction *in, const Batch *batch) {
    return in->kind == SAVE && !batch->saved;
}

/* So few rows are likely one beam. Split by heads, no two cores fetch the same keys. */
static bool splits_heads(const Cursor *at) {
    return at->instruction->kind == ATTEND && at->end - at->first <= 2 * ATTENDING_ROWS;
}

static int count_tasks(const Run *run, const Cursor *at) {
    const Instruction *in = at->instruction;
    const int rows = at->end - at->first, threads = pool_size();
    const int most = smaller(4 * divide_up(threads, run->lanes), MOST_TASKS);
    if (threads == 1 || in->kind == RECUR) return 1; /* a state may need the row before it */
    if (at->phase == MULTIPLYING) {
        const int strips = divide_up(in->layer->outputs, STRIP);
        const int by_size = (int)((size_t)in->layer->outputs * in->layer->inputs / TASK_BYTES);
        return smaller(smaller(strips, MOST_TASKS), greater(most, by_size));
    }
    if (splits_heads(at)) return smaller(smaller(run->program->heads.queries, threads), MOST_TASKS);
    if (in->kind == ATTEND) return smaller(divide_up(rows, ATTENDING_ROWS), most);
    if (in->kind == TOGETHER) return smaller(run->program->heads.queries, MOST_TASKS);
    if (in->layer && at->phase == BY_ROWS)
        return smaller(rows, in->kind == SELECT ? MOST_TASKS : most);
    return smaller(divide_up(rows, 8), most);
}

static int advance(void *data, int lane) {
    Run *run = data;
    Cursor *at = &run->cursors[lane];
    const Instruction *in = at->instruction, *instructions = run->program->instructions;
    if (in && at->phase < (in->kind == SELECT ? BY_ROWS : MULTIPLYING))
        return at->phase++, count_tasks(run, at);
    const int end = run->edges[lane + 1];
    if (!in || at->end == end) {
        do {
            if ((in = in ? in + 1 : instructions) == instructions + run->program->count) return 0;
        } while (is_skipped(in, run->batch));
        at->instruction = in, at->end = run->edges[lane];
    }
    const int left = end - at->end;
    const Kernels *kernels = run->kernels;
    int most = left;
    if (is_dense(in))
        most = kernels->tile_rows * (1 + BAND_BYTES / (in->layer->blocks * kernels->quantized_bytes));
    if (in->kind == SELECT) most = smaller(most, (int)run->estimate_rows);
    at->first = at->end, at->end += divide_up(left, divide_up(left, most));
    at->phase = is_dense(in) ? QUANTIZING : BY_ROWS;
    return count_tasks(run, at);
}

static void rotate(const Run *run, const Instruction *in, int row, float *to) {
    const int size = run->program->heads.size, pairs = size / 2;
    float *cosines = run->angles + (size_t)row * size, *sines = cosines + pairs;
    for (int i = 0; i < pairs && !in->same_angles; i++) {
        const float angle = (float)run->batch->own.positions[row] * in->numbers[i];
        cosines[i] = cosf(angle), sines[i] = sinf(angle);
    }
    for (int at = 0; at < in->width; at += size) {
        float *restrict low = to + at, *restrict high = to + at + pairs;
        for (int i = 0; i < pairs; i++) {
            const float x = low[i], y = high[i];
            low[i] = x * cosines[i] - y * sines[i], high[i] = y * cosines[i] + x * sines[i];
        }
    }
}

static void normalize_heads(const Run *run, const Instruction *in, float *to) {
    const int size = run->program->heads.size;
    for (float *head = to + in->column; head < to + in->column + in->width; head += size)
        run->kernels->normalize(&in->norm, head, head, size);
}

static half *cache_of(const Run *run, const Instruction *in) {
    const Heads heads = run->program->heads;
    return run->batch->cache +
           (size_t)in->cache * run->batch->slot_count * 2 * heads.keys * heads.size;
}

static void attend(Run *run, const Cursor *at, int task, int tasks, void *scratch) {
    const Instruction *in = at->instruction;
    const Batch *batch = run->batch;
    Context context = in->to_source ? batch->source : batch->own;
    context.window = in->window;
    Attention a = {run->program->heads,    .bias = in->numbers,
                   .reach = in->reach,     .positions = context.positions,
                   run->buffers[in->from], run->buffers[in->to],
                   run->strides[in->from], run->strides[in->to]};
    a.padding = in->padding;
    if (batch->weights)
        a.shares = in->shares, a.weights = batch->weights, a.longest = batch->longest_source;
    int rows[] = {at->first, at->end}, heads[] = {0, a.heads.queries};
    for (int side = 0; side < 2; side++) {
        const int part = task + side, row = at->first + (at->end - at->first) * part / tasks;
        if (splits_heads(at)) heads[side] = a.heads.queries * part / tasks;
        else rows[side] = part ? beam_edge(batch, row, at->end) : row;
    }
    if (!attend_rows_of(run->kernels, a, cache_of(run, in), batch->slot_count, context, rows[0],
                        rows[1], heads[0], heads[1], scratch))
        atomic_store(&run->failed, true);
}

static void attend_heads(Run *run, const Cursor *at, int task, int tasks, void *scratch) {
    const Instruction *in = at->instruction;
    const Heads heads = run->program->heads;
    const Blocked b = {heads,
                       at->end - at->first,
                       .queries = row_of(run, in->from, at->first),
                       .out = row_of(run, in->to, at->first),
                       .stride = run->strides[in->from],
                       .out_stride = run->strides[in->to],
                       .padding = in->padding,
                       .distances = in->table,
                       .shift = in->numbers,
                       .reach = in->reach,
                       .position = run->batch->own.positions[at->first]};
    if (!attend_together(run->kernels, b, cache_of(run, in), run->batch->slot_count, run->batch->own,
                         heads.queries * task / tasks, heads.queries * (task + 1) / tasks, scratch))
        atomic_store(&run->failed, true);
}

static void convolve(Run *run, const Instruction *in, int first, int end, void *scratch) {
    const Batch *batch = run->batch;
    const Convolution c = {end - first,
                           batch->own.positions[first],
                           .width = in->width,
                           .reach = in->reach,
                           .taps = in->numbers,
                           .out = row_of(run, in->to, first),
                           .out_stride = run->strides[in->to]};
    if (!convolve_rows(run->kernels, c, cache_of(run, in), batch->slot_count, batch->own, scratch))
        atomic_store(&run->failed, true);
}

/* A state is in float32, and so fills the room of a key and a value. */
static void recur(Run *run, const Cursor *at) {
    const Instruction *in = at->instruction;
    const Batch *batch = run->batch;
    const size_t width = in->width / 2;
    float *states = (float *)cache_of(run, in);
    for (int row = at->first; row < at->end; row++) {
        const int slot = batch->slots[row], link = batch->own.links[slot];
        const bool follows = batch->own.positions[row] > 0;
        if (follows && (link < 0 || link >= batch->slot_count)) atomic_store(&run->failed, true);
        else
            run->kernels->recur(row_of(run, in->from, row), follows ? states + link * width : NULL,
                                states + slot * width, row_of(run, in->to, row), (int)width);
    }
}

static Destination destination(const Run *run, int lane, int row) {
    const Instruction *in = run->cursors[lane].instruction;
    if (in->kind != SELECT)
        return (Destination){in->accumulate ? ACCUMULATE : OVERWRITE, row_of(run, in->to, row),
                             run->strides[in->to]};
    const size_t place = lane * run->estimate_rows + (row - run->cursors[lane].first);
    return (Destination){ESTIMATE, run->estimates + place * run->estimate_stride,
                         run->estimate_stride};
}

/* Returns what the tally counts. */
static int work_row(const Run *run, int lane, int row, void *scratch) {
    const Kernels *kernels = run->kernels;
    const Batch *batch = run->batch;
    const Instruction *in = run->cursors[lane].instruction;
    float *from = row_of(run, in->from, row), *to = row_of(run, in->to, row);
    const size_t width = in->width;
    switch (in->kind) {
    case LOAD:
        return memcpy(to, batch->loaded + row * width, width * sizeof(float)), 0;
    case SAVE:
        return memcpy(batch->saved + row * width, from, width * sizeof(float)), 0;
    case EMBED: {
        const int index = (in->by_position ? batch->own.positions : batch->tokens)[row];
        return kernels->from_half(in->table + index * width, in->scale, in->accumulate, to,
                                  in->width),
               0;
    }
    case NORMALIZE:
        return kernels->normalize(&in->norm, from, to, in->width), 0;
    case GELU:
        return kernels->gelu(from, to, in->width), 0;
    case ROTATE:
        return rotate(run, in, row, to), 0;
    case NORMALIZE_HEADS:
        return normalize_heads(run, in, to), 0;
    case STORE:
        return kernels->to_half(from + in->column, cache_of(run, in) + batch->slots[row] * width,
                                width),
               0;
    case MULTIPLY:
        return kernels->multiply_sparse(in->layer, from, destination(run, lane, row), scratch);
    default:
        return select_tokens(kernels, in, to, destination(run, lane, row).data, &batch->query, row,
                             scratch);
    }
}

/* Of the quantised rows of the lanes before this one, which starts at `row`. */
static size_t quantized_bytes(const Run *run, int lane, int row) {
    return (row / run->kernels->tile_rows + lane) * run->blocks * run->kernels->quantized_bytes;
}

static void quantize_row(const Run *run, const Cursor *at, int row, void *out, float *prepared) {
    const Instruction *in = at->instruction;
    const Batch *batch = run->batch;
    run->kernels->quantize(in->layer, row_of(run, in->from, row), row - at->first,
                           at->end - at->first, out, prepared);
    if (batch->observed && in->kind == MULTIPLY)
        memcpy(batch->observed + row * batch->observed_width + in->column, prepared,
               in->layer->inputs * sizeof(float));
}

static double seconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static void run_task(void *data, int lane, int task, int tasks, int thread) {
    Run *run = data;
    const Cursor *at = &run->cursors[lane];
    const Instruction *in = at->instruction;
    const int rows = at->end - at->first;
    void *quantized = run->quantized + quantized_bytes(run, lane, run->edges[lane]);
    void *scratch = run->scratch + thread * run->scratch_bytes;
    const double started = run->batch->tally ? seconds() : 0;
    int counted = 0;
    if (at->phase == MULTIPLYING) {
        const int strips = divide_up(in->layer->outputs, STRIP);
        run->kernels->multiply(in->layer, quantized, rows, strips * task / tasks,
                               strips * (task + 1) / tasks, destination(run, lane, at->first));
    } else if (in->kind == ATTEND) {
        attend(run, at, task, tasks, scratch);
    } else if (in->kind == RECUR) {
        recur(run, at);
    } else if (in->kind == TOGETHER) {
        attend_heads(run, at, task, tasks, scratch);
    } else if (in->kind == CONVOLVE) {
        convolve(run, in, at->first + rows * task / tasks, at->first + rows * (task + 1) / tasks,
                 scratch);
    } else {
        for (int r = rows * task / tasks; r < rows * (task + 1) / tasks; r++)
            if (at->phase == BY_ROWS) counted += work_row(run, lane, at->first + r, scratch);
            else quantize_row(run, at, at->first + r, quantized, scratch);
    }
    if (!run->batch->tally) return;
    double *tally =
        run->batch->tally + 2 * (thread * run->program->count + (in - run->program->instructions));
    tally[0] += seconds() - started, tally[1] += counted;
}

static void raise_to(size_t *size, size_t least) { *size = *size < least ? least : *size; }

/* Finds the sizes that every instruction fits. */
static void measure(Run *run) {
    const Program *program = run->program;
    const Batch *batch = run->batch;
    int longest = 0;
    for (int row = 0; row < batch->rows; row++) {
        if (batch->own.lengths) longest = greater(longest, batch->own.lengths[row]);
        if (batch->source.lengths) longest = greater(longest, batch->source.lengths[row]);
    }
    run->scratch_bytes = attention_scratch(longest);
    for (const Instruction *in = program->instructions; in < program->instructions + program->count;
         in++) {
        const Linear *layer = in->layer;
        raise_to(&run->strides[in->from],
                 layer ? layer->inputs << layer->gated : in->column + in->width);
        raise_to(&run->strides[in->to], in->kind == MULTIPLY ? layer->outputs : in->width);
        if (in->kind == TOGETHER)
            raise_to(&run->scratch_bytes, blocked_scratch(longest, program->heads.size));
        if (!layer) continue;
        raise_to(&run->blocks, is_dense(in) ? layer->blocks : 0);
        raise_to(&run->scratch_bytes, 2 * sizeof(float) * layer->blocks * BLOCK);
        if (in->kind != SELECT) continue;
        raise_to(&run->scratch_bytes, selection_scratch(layer->outputs));
        raise_to(&run->estimate_stride, padded_outputs(layer->outputs) + 32);
        run->estimate_rows =
            smaller(divide_up(batch->rows, run->lanes) + 2 * ATTENDING_ROWS,
                    greater(ESTIMATE_BYTES / sizeof(Estimate) / run->estimate_stride, 48));
    }
    /* An odd number of cache lines, so that a tile's rows fall into different sets. */
    for (int b = 0; b < BUFFERS; b++) run->strides[b] = padded_outputs(run->strides[b]) + 16;
    run->scratch_bytes = (run->scratch_bytes + 63) / 64 * 64;
}

static void *take(uintptr_t *next, size_t bytes) {
    void *taken = (void *)*next;
    *next += (bytes + 63) / 64 * 64;
    return taken;
}

/* Shares out the memory from `start` on, and returns where that ends. */
static uintptr_t lay_out(Run *run, uintptr_t next, int32_t **cutting) {
    const size_t rows = run->batch->rows;
    run->scratch = take(&next, pool_size() * run->scratch_bytes);
    *cutting = take(&next, (rows + run->batch->slot_count) * sizeof(int32_t));
    for (int b = 0; b < BUFFERS; b++)
        run->buffers[b] = take(&next, rows * run->strides[b] * sizeof(float));
    run->angles = take(&next, rows * run->program->heads.size * sizeof(float));
    run->quantized = take(&next, quantized_bytes(run, run->lanes, rows));
    run->estimates =
        take(&next, run->lanes * run->estimate_rows * run->estimate_stride * sizeof(Estimate));
    return next;
}

/* Whether a row may read what the row before it has just stored. */
static bool is_ordered(const Program *program) {
    for (int i = 0; i < program->count; i++) {
        const Kind kind = program->instructions[i].kind;
        if (kind == ATTEND || kind == RECUR) return true;
    }
    return false;
}

Outcome run_program(const Kernels *kernels, const Program *program, const Batch *batch) {
    if (batch->rows == 0 || program->count == 0) return OK;
    Run run = {kernels, program, batch};
    run.lanes = greater(smaller(smaller(pool_size(), MOST_LANES), batch->rows / LANE_ROWS), 1);
    measure(&run);
    int32_t *cutting;
    const size_t needed = lay_out(&run, 64, &cutting);
    /* Every run works in the same memory, which only grows. Untouched pages cost nothing. */
    static void *workspace;
    static size_t workspace_bytes;
    if (workspace_bytes < needed) {
        free(workspace);
        workspace_bytes = (workspace = calloc(2, needed)) ? 2 * needed : 0;
        if (!workspace) return NO_MEMORY;
    }
    lay_out(&run, ((uintptr_t)workspace + 63) / 64 * 64, &cutting);
    run.lanes = cut_lanes(batch, is_ordered(program), run.lanes, run.edges, cutting);
    pool_run((Job){run.lanes, advance, run_task, &run});
    return atomic_load(&run.failed) ? BAD_INDEX : OK;
}
