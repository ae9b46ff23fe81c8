/* Whole operations on batches of rows: the kernels, shared out among the pool's threads. */
#ifndef LIVEBEAM_OPERATIONS_H
#define LIVEBEAM_OPERATIONS_H

#include "kernels.h"

typedef enum { OK, NO_MEMORY, BAD_INDEX } Outcome;

/* A list of tokens for each row: row r has tokens[starts[r]] up to tokens[starts[r + 1]]. */
typedef struct {
    const int32_t *starts; /* [rows + 1], or NULL where all are empty */
    const int32_t *tokens;
} TokenLists;

typedef struct {
    const half *table; /* [outputs, inputs]: the layer's weights, unquantised */
    float *logits;     /* [logit_rows, outputs]: scratch */
    int logit_rows, count;
    TokenLists excluded, extra;
    int32_t *tokens;        /* out: [rows, count] */
    float *log_probs;       /* out: [rows, count], -inf where the tokens ran out */
    float *extra_log_probs; /* out: one for each extra token */
    float *normalizers;     /* out: [rows] */
} Selection;

/* Row r attends to the lengths[r] cache slots that end at last[r], each linked to the one before. */
typedef struct {
    const half *cache; /* [slots, 2, key_heads, head_size] */
    const int32_t *links; /* [slots] */
    const int32_t *last, *lengths, *positions; /* [rows] */
    int slots, heads, key_heads, head_size;
    const float *bias; /* as in Context */
    int reach, longest;
} Attention;

/* Row r goes to table[slots[r]]. */
typedef struct {
    half *table; /* [any, width] */
    int width;
    const int32_t *slots; /* [rows], all different */
} Store;

/* input: [rows, stride], of which each row's first `width` are kept. */
void store_rows(const Kernels *kernels, Store store, const float *input, size_t stride, int rows);

/* Fills in the layer's weights, scales and balance. weights: [outputs, inputs] */
Outcome pack_linear(const Kernels *kernels, Linear *layer, const float *weights);

Outcome apply_linear(const Kernels *kernels, const Linear *layer, const float *input, int rows,
                     float *out, bool accumulate);

/* The output layer, log-softmax and top-k. */
Outcome select_tokens(const Kernels *kernels, const Linear *layer, const float *input, int rows,
                      const Selection *selection);

/* queries: [rows, stride], of which each row's first heads * head_size are read. */
Outcome apply_attention(const Kernels *kernels, const Attention *attention, const float *queries,
                        size_t stride, int rows, float *out);

#endif
