/* The int8 format, and the table of kernels that each instruction set fills in.
 *
 * A product is summed in blocks of 64 input columns. Within a block, the columns 0, 1 (mod 4) form
 * one half and 2, 3 (mod 4) the other. Weights and activations are scaled so that the Euclidean
 * norms of any two halves multiply to less than 2^15. By Cauchy-Schwarz each half's dot product
 * then fits 16 bits, so AVX2 can add sixteen multiplications in a 16-bit lane before it widens,
 * where plain int8 must widen after each. Partial sums may wrap around on the way; the total is
 * exact.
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
    STRIP = 64,    /* outputs are padded to a multiple of this, and shared out in such strips */
    OUTLIERS = 16, /* float32 columns that take the room of one block */
};

#ifndef TILE_ROWS
#define TILE_ROWS 6 /* rows that are computed together. An instruction set may have more. */
#endif

enum {
    ATTENDING_ROWS = 4, /* rows that attend together */
    LEAST_PART = 16,    /* heads whose size is a multiple of this get the fast attention */
    MOST_PART = 64,     /* of a head, that it works on at a time */
};

/* Rounding adds at most sqrt(32) / 2 to a half's norm: (200 + 2.83) * (158 + 2.83) < 2^15. */
#define WEIGHT_NORM 200.0f
#define ACTIVATION_NORM 158.0f

typedef uint16_t half;

/* A logit, roughly: in 32nds of a doubling. The two lowest values are marks. */
typedef int16_t Estimate;
enum { TAKEN = INT16_MIN, EXCLUDED, LOWEST_ESTIMATE };
#define ESTIMATE_UNITS 46.1662413f /* 32 / ln 2 */
enum { GROUP_SIZE = 16 }; /* estimates that share a maximum */

/* An estimate, shifted into a float's exponent, is its own exponential, but for a straight line
 * between each power of two and the next. That line is too high by LINE_EXCESS on average. */
#define LINE_EXCESS 1.0407f
static inline float rough_exponential(Estimate estimate, int ceiling) {
    const int raised = estimate - ceiling + 127 * 32;
    return (union { int32_t bits; float value; }){raised >= 32 ? raised << 18 : 0}.value;
}

typedef enum { ACT_NONE, ACT_RELU, ACT_GELU, ACT_GELU_TANH, ACT_SILU, ACT_COUNT } Activation;

typedef struct {
    const float *gain; /* [width], or NULL for no normalisation */
    const float *bias; /* [width], or NULL */
    float epsilon;
    bool centered; /* layer norm, not RMS norm */
} Norm;

/* One block of a tile's activations. Its size depends on the instruction set. */
typedef struct {
    union {
        _Alignas(64) int8_t values[TILE_ROWS][BLOCK];
        float outliers[TILE_ROWS][OUTLIERS];
    };
    int16_t offsets[TILE_ROWS][2]; /* -128 * each half's sum, mod 2^16: undoes the weights' 128 */
    int32_t offset[TILE_ROWS];     /* the same for the whole block, where sums have 32 bits */
    float scale[TILE_ROWS];
} Quantized;

typedef struct {
    int inputs, outputs, blocks;
    uint8_t *weights; /* [panels, blocks, BLOCK / 4, PANEL, 4], each 128 above its value */
    float *scales;    /* [padded_outputs] */
    float *bias;      /* [padded_outputs] */
    float *balance; /* [blocks * BLOCK]: each column's factor, moved from weights to activations */
    Norm norm;
    Activation activation;
    bool gated; /* the input is [2 * inputs]: activation(first half) * second half */
    /* After a ReLU, most models' activations are some 95% zeros. A sparse layer reads only the
     * other columns, in float32. Its weights are signed, and [inputs, padded_outputs]. */
    bool sparse;
    /* A language model's layer is fitted to its inputs: see backends/int8/outliers.py. The mean is taken
     * off them, and the outlying columns move to the last `outlier_blocks` of the blocks. Those
     * hold floats, with the weights as [OUTLIERS, PANEL]. */
    const float *mean;       /* [inputs], or NULL */
    const int32_t *outliers; /* [outlier_blocks * OUTLIERS] */
    int outlier_blocks;
} Linear;

static inline int integer_blocks(const Linear *layer) { return layer->blocks - layer->outlier_blocks; }

static inline size_t padded_outputs(size_t outputs) {
    return (outputs + STRIP - 1) / STRIP * STRIP;
}

/* Rows are multiplied in tiles of nearly equal size, the larger first. */
typedef struct {
    int count, least, larger;
} Tiles;

static inline Tiles tiles_of(int rows) {
    const int count = (rows + TILE_ROWS - 1) / TILE_ROWS;
    return (Tiles){count, rows / count, rows % count};
}

/* Where a product goes. Rows have room for the padded outputs. */
typedef struct {
    enum { OVERWRITE, ACCUMULATE, ESTIMATE } mode;
    void *data; /* [rows, stride] floats, or else Estimates */
    size_t stride;
} Destination;

typedef struct {
    int queries, keys, size; /* neighbouring query heads share a key head */
} Heads;

/* The last `rows` entries of a source stand for all that it lacks of `whole`, and for themselves. */
typedef struct {
    int rows, whole;
} Padding;

/* How many entries each of them stands for. */
static inline float padding_weight(Padding padding, int length) {
    if (padding.rows < 1 || padding.whole <= length) return 1;
    return (float)(padding.whole - length + padding.rows) / (float)padding.rows;
}

/* Neighbouring rows whose entries start alike. */
typedef struct {
    int rows; /* up to ATTENDING_ROWS, and 1 unless the heads get the fast attention */
    int lengths[ATTENDING_ROWS];
    int shared;          /* how many entries, from the first on, are the same in all the rows */
    int room;            /* at least the longest length */
    const half **entries; /* [rows, room], each [2, key heads, head size]: a key, then a value */
} Group;

typedef struct {
    Heads heads;
    Group group;
    Group next; /* whose keys are fetched meanwhile */
    const float *bias; /* [2 * reach + 1, query heads] by key position - query position, or NULL */
    int reach;
    const int32_t *positions; /* [rows] */
    const float *queries;     /* [rows, stride] */
    float *out;               /* [rows, out_stride] */
    size_t stride, out_stride;
    /* Unless NULL, each head's weights, times its share, are added to `weights`. */
    const float *shares; /* [query heads] */
    float *weights;      /* [rows, query heads, longest] */
    size_t longest;
    Padding padding;
} Attention;

enum {
    BLOCKED_QUERIES = 48, /* the most that the blocked attention works together */
    BLOCKED_ENTRIES = 32, /* values that it widens at a time */
};

/* Rows that all attend to the same entries. */
typedef struct {
    Heads heads;
    int rows, length;
    const half *const *entries; /* [length], as in a Group */
    const float *queries;       /* [rows, stride] */
    float *out;                 /* [rows, out_stride] */
    size_t stride, out_stride;
    Padding padding;
    /* Unless NULL, a query plus `shift` also meets the key for its position less the entry's. */
    const half *distances; /* [2 * reach + 1, query heads * head size] */
    const float *shift;    /* [query heads * head size] */
    int reach, position;   /* the first row's. The others follow it. */
} Blocked;

/* A depthwise convolution along the entries, for neighbouring rows. */
typedef struct {
    int rows, position, length, width, reach;
    const half *const *entries; /* [length], each [2, width]: values, then their gates */
    const float *taps;          /* [2 * reach + 2, width]. The last row is the bias. */
    float *out;                 /* [rows, out_stride] */
    size_t out_stride;
} Convolution;

/* The floats that attend_blocked works in. */
static inline size_t blocked_floats(int length, int size) {
    return (size_t)(length + 8) * BLOCKED_QUERIES + (size + 8) * (BLOCKED_QUERIES + BLOCKED_ENTRIES);
}

typedef struct {
    const char *name;
    int tile_rows, quantized_bytes; /* this set's TILE_ROWS and sizeof(Quantized) */
    void (*to_half)(const float *values, half *out, size_t count);
    /* out = values * scale, or that much more */
    void (*from_half)(const half *values, float scale, bool accumulate, float *out, int count);
    void (*normalize)(const Norm *norm, const float *row, float *out, int width);
    /* weights: [up to PANEL, inputs], the panel's own; scratch: [blocks * BLOCK] */
    void (*pack)(const Linear *layer, const float *weights, int panel, float *scratch);
    /* Activation, norm, then rounding, for the row that is number `index` of `count`.
     * quantized: [tiles, blocks] of this set's Quantized; scratch: [blocks * BLOCK] */
    void (*quantize)(const Linear *layer, const float *row, int index, int count, void *quantized,
                     float *scratch);
    void (*multiply)(const Linear *layer, const void *quantized, int count, int first_strip,
                     int end_strip, Destination to);
    /* One row through a sparse layer. Returns the columns read. scratch: [2 * inputs] */
    int (*multiply_sparse)(const Linear *layer, const float *row, Destination to, float *scratch);
    /* scratch: [rows * room * 8] */
    void (*attend)(const Attention *attention, int first_head, int end_head, float *scratch);

    /* The rest choose tokens. estimates: [GROUP_SIZE, groups]; maxima: [groups], over the columns
     */
    void (*find_maxima)(const Estimate *estimates, int groups, Estimate *maxima);
    /* The highest floor that `wanted` groups reach, but no lower than `least`. */
    int (*find_floor)(const Estimate *maxima, int groups, int wanted, int least);
    /* Lists the estimates from `floor` up, marks them as TAKEN, and returns how many. The lists
     * need room for one more. */
    int (*take_from)(int floor, Estimate *estimates, int groups, Estimate *maxima, int32_t *tokens,
                     Estimate *values);
    /* masses: [size / STRIP], each strip's sum of rough_exponential */
    void (*sum_strips)(const Estimate *estimates, int size, int ceiling, float *masses);
    /* out[i] = row · table[tokens[i]] */
    void (*dot_rows)(const float *row, const half *table, int width, const int32_t *tokens,
                     int count, float *out);
    /* The `count` largest, best first, ties to the lowest index. Returns how many exceed -inf. */
    int (*largest)(const float *values, int size, int count, float *best, int32_t *indices);
    float (*log_sum_exp)(const float *values, int size);

    /* An SSRU's step for one row. entered: its inputs, then its gates; before: NULL at the start */
    void (*recur)(const float *entered, const float *before, float *state, float *sum, int width);

    /* The audio encoder's. */
    void (*gelu)(const float *row, float *out, int width);
    void (*attend_blocked)(const Blocked *blocked, int head, float *scratch);
    void (*convolve)(const Convolution *convolution);
} Kernels;

/* Each is NULL where this processor cannot run it. */
const Kernels *avx512_amx_kernels(void);
const Kernels *avx512_vnni_kernels(void);
const Kernels *avx512_kernels(void);
const Kernels *avx2_kernels(void);
const Kernels *arm_dot_kernels(void);
const Kernels *portable_kernels(void);

#endif
