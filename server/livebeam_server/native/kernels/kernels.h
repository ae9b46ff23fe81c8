/* The int8 format, and the table of kernels that each instruction set fills in.
 *
 * A product is summed in blocks of 64 input columns. Within a block, the columns 0, 1 (mod 4) form
 * one half and 2, 3 (mod 4) the other. Weights and activations are scaled so that the Euclidean
 * norms of any two halves multiply to less than 2^15. By Cauchy-Schwarz each half's dot product then
 * fits 16 bits, so AVX2 can add sixteen multiplications in a 16-bit lane before it widens, where
 * plain int8 must widen after each. Partial sums may wrap around on the way; the total is exact.
 *
 * Every scale belongs to one row, and every row's sums run in a fixed order. So a row's result
 * depends neither on the other rows nor on the number of threads.
 */
#ifndef LIVEBEAM_KERNELS_H
#define LIVEBEAM_KERNELS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    BLOCK = 64,    /* input columns that share an activation scale */
    PANEL = 16,    /* outputs that are packed, and computed, together */
    TILE_ROWS = 6, /* rows that are computed together */
    STRIP = 64,    /* outputs of a sparse layer that are computed together */
    RESCORED = 16, /* best logits that are computed again from unquantised values */
};

enum { ATTENDING_ROWS = 4, USUAL_HEAD_SIZE = 64 };

/* Rounding adds at most sqrt(32) / 2 to a half's norm: (200 + 2.83) * (158 + 2.83) < 2^15. */
#define WEIGHT_NORM 200.0f
#define ACTIVATION_NORM 158.0f

typedef uint16_t half;

typedef enum { ACT_NONE, ACT_RELU, ACT_GELU, ACT_GELU_TANH, ACT_SILU, ACT_COUNT } Activation;

typedef struct {
    const float *gain; /* [width], or NULL for no normalisation */
    const float *bias; /* [width], or NULL */
    float epsilon;
    bool centered; /* layer norm, not RMS norm */
} Norm;

/* One block of one row of activations. */
typedef struct {
    int8_t values[BLOCK];
    int16_t offsets[2]; /* -128 * each half's sum, mod 2^16: undoes the weights' 128 */
    int32_t offset;     /* the same for the whole block, where sums have 32 bits */
    float scale;
} Quantized;

typedef struct {
    int inputs, outputs, blocks, panels;
    uint8_t *weights; /* [panels, blocks, BLOCK / 4, PANEL, 4], each 128 above its value */
    float *scales;    /* [padded_outputs] */
    float *bias;      /* [padded_outputs] */
    float *balance;   /* [blocks * BLOCK]: each column's factor, moved from weights to activations */
    Norm norm;
    Activation activation;
    bool gated; /* the input is [2 * inputs]: activation(first half) * second half */
    /* After a ReLU, a trained model's activations are some 95% zeros. Such a layer reads only the
     * other columns, in float32. Its weights are signed, and [inputs, padded_outputs]. */
    bool sparse;
} Linear;

static inline size_t padded_outputs(size_t outputs) { return (outputs + STRIP - 1) / STRIP * STRIP; }

/* Neighbouring rows that attend to equally many entries. */
typedef struct {
    int rows; /* up to ATTENDING_ROWS, and 1 unless the heads have the usual size */
    int length, heads, key_heads, head_size;
    const half *const *entries; /* [rows, length], each [2, key_heads, head_size]: a key, then a value */
    int shared;                 /* how many, from the first on, are the same in all the rows */
    const float *bias; /* [2 * reach + 1, heads] by key position - query position, or NULL */
    int reach;
    const int32_t *positions; /* [rows] */
    const float *queries;     /* [rows, stride] */
    size_t stride;
    float *out; /* [rows, heads * head_size] */
    int longest; /* if not 0, out is [rows, longest], and each head's weights are added to it */
} Context;

typedef struct {
    const char *name;
    void (*to_half)(const float *values, half *out, size_t count);
    void (*from_half)(const half *values, float *out, int count);
    float (*dot_half)(const float *values, const half *others, int count);
    void (*normalize)(const Norm *norm, const float *row, float *out, int width);
    /* Packs up to PANEL rows of weights. scratch: [blocks * BLOCK] */
    void (*pack)(const Linear *layer, const float *weights, int panel, float *scratch);
    /* Activation, then norm. out: [blocks * BLOCK], zero-padded */
    void (*prepare)(const Linear *layer, const float *row, float *out);
    void (*quantize)(const Linear *layer, const float *prepared, Quantized *out);
    /* rows: [count, blocks]; out: [count, stride], of which the panels' columns are written.
     * The first panel is an even one, and so is the end, unless it is the layer's. */
    void (*multiply)(const Linear *layer, const Quantized *rows, int count, int first_panel,
                     int end_panel, float *out, size_t stride, bool accumulate);
    /* One row through a sparse layer. scratch: [2 * inputs] */
    void (*multiply_sparse)(const Linear *layer, const float *row, float *out, bool accumulate,
                            float *scratch);
    /* scratch: [rows * length * 8] */
    void (*attend)(const Context *context, int first_head, int end_head, float *scratch);
    /* The `count` largest, best first, ties to the lowest index. Returns how many exceed -inf. */
    int (*largest)(const float *values, int size, int count, float *best, int32_t *indices);
    float (*log_sum_exp)(const float *values, int size, float shift);
} Kernels;

/* Each is NULL where this processor cannot run it. */
const Kernels *avx512_kernels(void);
const Kernels *avx2_kernels(void);
const Kernels *arm_dot_kernels(void);
const Kernels *portable_kernels(void);

#endif
