/* A program is a whole pass of a network: instructions that work on a few buffers of rows. */
#ifndef LIVEBEAM_PROGRAM_H
#define LIVEBEAM_PROGRAM_H

#include "kernels.h"

/* The process's worker threads, in pool.c. One caller at a time may use them. */
enum { MOST_LANES = 64, MOST_TASKS = 64 };

/* A job has lanes that never wait for each other. A lane is a series of stages, and a stage has
 * tasks that can run at once. */
typedef struct {
    int lanes;
    /* Moves a lane on to its next stage, or its first. Returns the stage's tasks, or 0 at the end. */
    int (*advance)(void *data, int lane);
    void (*run)(void *data, int lane, int task, int tasks, int thread);
    void *data;
} Job;

/* Threads that share a job from now on, the caller included. Returns how many could be had. */
int pool_resize(int threads);
int pool_size(void);

/* Returns when every lane has ended. */
void pool_run(Job job);

typedef enum { OK, NO_MEMORY, BAD_INDEX } Outcome;

/* Numbered as in backends/int8/program.py. */
typedef enum {
    LOAD,      /* to = the batch's `loaded` */
    SAVE,      /* the batch's `saved`, if it has any, = from */
    EMBED,     /* to = table[tokens, or positions] * scale */
    NORMALIZE, /* to = norm(from) */
    MULTIPLY,  /* to = layer(from) */
    ROTATE,    /* turns the first `width` columns of `to`, by the frequencies in `numbers` */
    STORE,     /* cache[slots] = from, starting at `column` */
    ATTEND,    /* to = attention for the queries in `from`, with any position bias in `numbers` */
    TOGETHER,  /* to = attention for many queries, which all have the first row's context. Any
                  `table` has a key for each distance, and `numbers` the shift. */
    SELECT,    /* answers the query for the states in `to`: see selection.c */
    NORMALIZE_HEADS, /* each head in `width` columns of `to`, starting at `column` */
    GELU,      /* to = gelu(from) */
    RECUR,     /* an SSRU: cache[slots] = its new state, and to += relu(state). from: inputs, gates */
    CONVOLVE,  /* to = the first row's context, gated and convolved with the taps in `numbers` */
    KINDS
} Kind;

enum { BUFFERS = 3 };

typedef struct {
    Kind kind;
    int from, to; /* buffers */
    int width;    /* of the rows, where no layer or heads say it */
    bool accumulate, by_position, to_source;
    const Linear *layer;
    Norm norm;
    const half *table; /* [table_rows, width] */
    int table_rows, cache, column, reach;
    float scale;
    const float *numbers;
    const half *mean_row; /* [width], or NULL: what a screen's estimates leave out of every logit */
    int window;           /* if not 0, the most slots that a row attends to */
    bool same_angles;     /* as those of the ROTATE before it, which are kept */
    const float *shares;  /* [query heads], or NULL: each one's part in the batch's `weights` */
    Padding padding;
} Instruction;

typedef struct {
    Heads heads;
    const Instruction *instructions;
    int count;
} Program;

/* Row r attends to the lengths[r] cache slots that end at last[r], each linked to the one before. */
typedef struct {
    const int32_t *links;                      /* [slots] */
    const int32_t *last, *lengths, *positions; /* [rows] */
    int window;                                /* as an instruction's */
} Context;

/* A list of tokens for each row: row r has tokens[starts[r]] up to tokens[starts[r + 1]]. */
typedef struct {
    const int32_t *starts; /* [rows + 1], or NULL where all are empty */
    const int32_t *tokens;
} TokenLists;

typedef struct {
    int count, bytes;
    const int32_t *rows; /* [count] */
    const uint8_t *bits; /* [count, bytes]: a bit for each token, from the lowest */
} Masks;

typedef struct {
    int count;
    const int32_t *counts; /* [rows]: how many of `count` each row needs, or NULL for all */
    TokenLists excluded, extra;
    Masks allowed;
    int32_t *tokens;        /* out: [rows, count] */
    float *log_probs;       /* out: [rows, count], -inf where the tokens ran out */
    float *extra_log_probs; /* out: one for each extra token */
    float *normalizers;     /* out: [rows] */
} Query;

/* What a run reads and writes. Only what its instructions use need be there. */
typedef struct {
    int rows, slot_count;
    half *cache; /* [layers, slot_count, 2, key heads, head size] */
    const int32_t *tokens, *slots; /* [rows] */
    Context own, source;
    Query query;
    float *loaded, *saved; /* [rows, the instruction's width] */
    float *weights;        /* [rows, query heads, longest_source], or NULL */
    int longest_source;
    /* [rows, observed_width], or NULL. Each dense MULTIPLY copies its inputs to its `column`. */
    float *observed;
    size_t observed_width;
    /* [threads, instructions, 2], or NULL. Adds up seconds, and the columns that a sparse layer
     * read or the tokens that were scored in full. */
    double *tally;
} Batch;

/* Fills in the layer's weights and scales, and its balance unless it is fitted.
 * weights: [outputs, inputs], halves or floats */
Outcome pack_linear(const Kernels *kernels, Linear *layer, const void *weights, bool are_halves);

/* One at a time. Checks the links that it follows. All other indices must be in range. */
Outcome run_program(const Kernels *kernels, const Program *program, const Batch *batch);

/* logits [rows, tokens] = states [rows, width] times the table [tokens, width]. One at a time. */
void score_all_tokens(const Kernels *kernels, const float *states, int rows, int width,
                      const half *table, int tokens, float *logits);

/* The rest is for run_program. */

static inline int smaller(int a, int b) { return a < b ? a : b; }
static inline int greater(int a, int b) { return a > b ? a : b; }
static inline int divide_up(int a, int b) { return (a + b - 1) / b; }

/* Cuts the rows into at most `wanted` lanes, and returns how many.
 * edges: [wanted + 1]; scratch: [rows + slot_count], which may hold anything. */
int cut_lanes(const Batch *batch, bool is_ordered, int wanted, int *edges, int32_t *scratch);
/* A row at or just after this one where a beam starts, if there is any. */
int beam_edge(const Batch *batch, int row, int end);

size_t attention_scratch(int longest);
/* `attention` has its queries, out and positions at row 0. Returns false if links leave the cache. */
bool attend_rows_of(const Kernels *kernels, Attention attention, const half *cache, int slot_count,
                    Context context, int first, int end, int first_head, int end_head, void *scratch);

size_t blocked_scratch(int length, int size);
/* The same for TOGETHER. It fills in the entries. */
bool attend_together(const Kernels *kernels, Blocked blocked, const half *cache, int slot_count,
                     Context context, int first_head, int end_head, void *scratch);

/* The same for CONVOLVE. scratch: [the context's length] pointers */
bool convolve_rows(const Kernels *kernels, Convolution convolution, const half *cache,
                   int slot_count, Context context, void *scratch);

size_t selection_scratch(int vocabulary);
/* Returns how many tokens it scored in full. estimates: [padded_outputs], which it overwrites. */
int select_tokens(const Kernels *kernels, const Instruction *select, const float *state,
                  Estimate *estimates, const Query *query, int row, void *scratch);

#endif
