/* The kernels, written once over vectors.h. Each instruction set's file includes this last, having
 * defined KERNELS_NAME, the vector primitives and the integer product:
 *
 *   INLINE void add_block(int count, const uint8_t *weights, const Quantized *rows, floats sums[][2]);
 *
 * which adds one block of one panel, times row r, to sums[r] for each r below `count`.
 * A file with wider vectors defines TILE_PANELS and a whole multiply_tile instead.
 */
#include "wide.h"

#define KERNEL static TARGET

KERNEL void to_half(const float *values, half *out, size_t count) {
    const floats limit = splat(65504.0f);
    size_t i = 0;
    for (; i + 8 <= count; i += 8)
        store_halves(out + i, maximum(minimum(load(values + i), limit), -limit));
    if (i == count) return;
    half rest[8];
    floats last = load_up_to(values + i, (int)(count - i), 0);
    store_halves(rest, maximum(minimum(last, limit), -limit));
    memcpy(out + i, rest, (count - i) * sizeof(half));
}

KERNEL void from_half(const half *values, float scale, bool accumulate, float *out, int count) {
    for (int i = 0; i < count; i += 8) {
        floats x = load_halves_up_to(values + i, count - i) * scale;
        store_up_to(out + i, count - i, accumulate ? x + load_up_to(out + i, count - i, 0) : x);
    }
}

/* Left unsummed, so that several can be summed at once. */
INLINE floats products(const float *values, const half *others, int count) {
    floats total = {0};
    for (int i = 0; i < count; i += 8)
        total = multiply_add(load_up_to(values + i, count - i, 0),
                             load_halves_up_to(others + i, count - i), total);
    return total;
}

/* The sum of a row's differences from `center`, or of their squares. */
INLINE float sum_differences(const float *row, int width, float center, bool squared) {
    wide totals[2 * PARTS] = {{0}};
    int i = 0;
    for (; i + 32 <= width; i += 32)
        for (int part = 0; part < 2 * PARTS; part++) {
            const wide x = wide_load(row + i + WIDE * part) - center;
            totals[part] = squared ? wide_multiply_add(x, x, totals[part]) : x + totals[part];
        }
    floats total = fold(totals) + fold(totals + PARTS);
    for (; i < width; i += 8) {
        const floats x = load_up_to(row + i, width - i, center) - center;
        total += squared ? x * x : x;
    }
    return sum(total);
}

KERNEL void normalize(const Norm *norm, const float *row, float *out, int width) {
    const float *gain = norm->gain, *bias = norm->bias;
    const float mean = norm->centered ? sum_differences(row, width, 0, false) / (float)width : 0;
    const float variance = sum_differences(row, width, mean, true) / (float)width;
    const float factor = 1.0f / sqrtf(variance + norm->epsilon);
    int i = 0;
    for (; i + WIDE <= width; i += WIDE) {
        const wide x = (wide_load(row + i) - mean) * factor * wide_load(gain + i);
        wide_store(out + i, bias ? x + wide_load(bias + i) : x);
    }
    for (; i < width; i++) {
        const float x = (row[i] - mean) * factor * gain[i];
        out[i] = bias ? x + bias[i] : x;
    }
}

INLINE floats sigmoid(floats x) { return 1.0f / (1.0f + exponential(minimum(-x, splat(80.0f)))); }

KERNEL void recur(const float *entered, const float *before, float *state, float *sum, int width) {
    for (int i = 0, left = width; left > 0; i += 8, left -= 8) {
        const floats input = load_up_to(entered + i, left, 0);
        const floats kept = sigmoid(load_up_to(entered + width + i, left, 0));
        const floats old = before ? load_up_to(before + i, left, 0) : splat(0);
        const floats now = multiply_add(kept, old - input, input);
        store_up_to(state + i, left, now);
        store_up_to(sum + i, left, load_up_to(sum + i, left, 0) + maximum(now, splat(0)));
    }
}

/* Both rows have room for whole vectors. */
KERNEL void gelu(const float *row, float *out, int width) {
    for (int i = 0; i < width; i += WIDE) wide_store(out + i, wide_gelu(wide_load(row + i)));
}

/* Each entry is gated once, and added to every row that it reaches. */
KERNEL void convolve(const Convolution *given) {
    const Convolution c = *given;
    for (int r = 0; r < c.rows; r++)
        memcpy(c.out + r * c.out_stride, c.taps + (2 * c.reach + 1) * c.width, sizeof(float) * c.width);
    for (int t = -c.reach; t < c.rows + c.reach; t++) {
        if (c.position + t < 0 || c.position + t >= c.length) continue;
        const half *entry = c.entries[c.position + t];
        const int first = t < c.reach ? 0 : t - c.reach;
        const int end = t + c.reach < c.rows ? t + c.reach + 1 : c.rows;
        for (int i = 0, left = c.width; left > 0; i += 8, left -= 8) {
            const floats x = load_halves_up_to(entry + i, left) *
                             sigmoid(load_halves_up_to(entry + c.width + i, left));
            for (int r = first; r < end; r++) {
                float *out = c.out + r * c.out_stride + i;
                const floats tap = load_up_to(c.taps + (t - r + c.reach) * c.width + i, left, 0);
                store_up_to(out, left, multiply_add(x, tap, load_up_to(out, left, 0)));
            }
        }
    }
}

/* Any but ACT_GELU. */
INLINE floats activate(Activation activation, floats x) {
    switch (activation) {
    case ACT_RELU:
        return maximum(x, splat(0));
    case ACT_SILU:
        return x * sigmoid(x);
    case ACT_GELU_TANH:
        return x * sigmoid(1.59576912f * (x + 0.044715f * x * x * x));
    default:
        return x;
    }
}

/* Activation, then norm. out: [blocks * BLOCK], zero-padded */
INLINE void prepare(const Linear *layer, const float *row, float *out) {
    const int width = layer->inputs;
    if (layer->activation == ACT_GELU) {
        gelu(row, out, width);
        for (int i = 0; i < width && layer->gated; i += 8)
            store(out + i, load(out + i) * load_up_to(row + width + i, width - i, 0));
        row = out;
    } else if (layer->activation == ACT_NONE && !layer->norm.gain) {
        memcpy(out, row, sizeof(float) * width);
    } else if (layer->activation != ACT_NONE) {
        for (int i = 0; i < width; i += 8) {
            floats x = activate(layer->activation, load_up_to(row + i, width - i, 0));
            store(out + i, layer->gated ? x * load_up_to(row + width + i, width - i, 0) : x);
        }
        row = out;
    }
    if (layer->norm.gain) normalize(&layer->norm, row, out, width);
    for (int i = width; i < layer->blocks * BLOCK; i++) out[i] = 0;
}

/* Lanes 0 and 2 of the result are the sums over a block's first and second half. */
INLINE floats sum_halves(floats x) {
    x += swap4(x);
    return x + swap1(x);
}

/* The least scale that keeps a block's halves within `norm`, and its values within a byte. With
 * `paired`, the sums of neighbours stay within a byte too, so that AVX2's maddubs cannot saturate. */
INLINE float block_scale(const float *block, float norm, bool paired) {
    wide squares[PARTS] = {{0}}, peak = {0}, paired_peak = {0};
    for (int i = 0; i < BLOCK / WIDE; i++) {
        const wide x = wide_load(block + WIDE * i);
        squares[i % PARTS] = wide_multiply_add(x, x, squares[i % PARTS]);
        peak = wide_maximum(peak, wide_magnitude(x));
        if (paired) paired_peak = wide_maximum(paired_peak, wide_magnitude(x + wide_swap1(x)));
    }
    const floats halves = sum_halves(fold(squares));
    const float largest = largest_lane(fold_maximum(wide_maximum(peak, paired_peak)));
    float scale = larger(sqrtf(larger(halves[0], halves[2])) * (1.0f / norm), largest * (1.0f / 127));
    return larger(scale, 1e-18f); /* below this, the squares would underflow */
}

/* Returns the halves' sums, as sum_halves does. */
INLINE floats round_block(const float *block, float scale, int8_t out[BLOCK]) {
    const float inverse = 1.0f / scale;
    wide_ints rounded[BLOCK / WIDE];
    wide totals[PARTS] = {{0}}; /* of small integers, and so exact */
    for (int i = 0; i < BLOCK / WIDE; i++) {
        const wide shifted = wide_load(block + WIDE * i) * inverse + ROUNDER;
        rounded[i] = (wide_ints)((wide_bits)shifted - (wide_bits)wide_splat(ROUNDER));
        totals[i % PARTS] += shifted - ROUNDER;
    }
    store_block(out, rounded);
    return sum_halves(fold(totals));
}

/* Centres a row, and moves its outliers to their blocks. */
INLINE void take_outliers(const Linear *layer, float *prepared, Quantized *out, int r) {
    for (int i = 0; i < layer->inputs; i += 8)
        store(prepared + i, load(prepared + i) - load_up_to(layer->mean + i, layer->inputs - i, 0));
    for (int i = 0; i < layer->outlier_blocks * OUTLIERS; i++) {
        out[i / OUTLIERS].outliers[r][i % OUTLIERS] = prepared[layer->outliers[i]];
        prepared[layer->outliers[i]] = 0;
    }
}

/* Every scale is found before any is used, so that no block waits for a square root. */
KERNEL void quantize(const Linear *layer, const float *row, int index, int count, void *quantized,
                     float *prepared) {
    const Tiles tiles = tiles_of(count);
    const int blocks = integer_blocks(layer);
    const bool in_larger = index < tiles.larger * (tiles.least + 1);
    const int place = in_larger ? index : index - tiles.larger, size = tiles.least + in_larger;
    const int r = place % size;
    Quantized *out = (Quantized *)quantized + (size_t)(place / size) * layer->blocks;
    prepare(layer, row, prepared);
    if (layer->mean) take_outliers(layer, prepared, out + blocks, r);
    const float *balance = layer->balance;
    for (int b = 0; b < blocks; b++) {
        for (int at = b * BLOCK, i = 0; i < BLOCK / WIDE; i++, at += WIDE)
            wide_store(prepared + at, wide_load(prepared + at) * wide_load(balance + at));
        out[b].scale[r] = block_scale(prepared + b * BLOCK, ACTIVATION_NORM, true);
    }
    for (int b = 0; b < blocks; b++, out++) {
        ints sums = nearest(round_block(prepared + b * BLOCK, out->scale[r], out->values[r]));
        out->offsets[r][0] = (int16_t)(-128u * (uint32_t)sums[0]);
        out->offsets[r][1] = (int16_t)(-128u * (uint32_t)sums[2]);
        out->offset[r] = (int32_t)(-128u * ((uint32_t)sums[0] + (uint32_t)sums[2]));
    }
}

/* scratch: one output's weights, balanced. */
INLINE void pack_sparse(const Linear *layer, const float *scratch, int output) {
    const size_t stride = padded_outputs(layer->outputs);
    floats peak = splat(1e-18f);
    for (int i = 0; i < layer->inputs; i += 8) peak = maximum(peak, magnitude(load(scratch + i)));
    const float scale = layer->scales[output] = largest_lane(peak) / 127;
    for (int i = 0; i < layer->inputs; i += 8) {
        ints rounded = nearest(load(scratch + i) / scale);
        for (int j = 0; j < 8; j++) layer->weights[(i + j) * stride + output] = (uint8_t)rounded[j];
    }
}

KERNEL void pack(const Linear *layer, const float *weights, int panel, float *scratch) {
    const int width = integer_blocks(layer) * BLOCK, outliers = layer->outlier_blocks * OUTLIERS;
    uint8_t *packed = layer->weights + (size_t)panel * layer->blocks * BLOCK * PANEL;
    for (int lane = 0; lane < PANEL; lane++) {
        int output = panel * PANEL + lane;
        const float *row = weights + (size_t)lane * layer->inputs;
        int present = output < layer->outputs ? layer->inputs : 0, i = 0;
        for (; i < present; i += 8)
            store(scratch + i, load_up_to(row + i, present - i, 0) / load(layer->balance + i));
        for (; i < width; i += 8) store(scratch + i, splat(0));
        for (i = 0; i < outliers; i++) scratch[layer->outliers[i]] = 0;
        if (layer->sparse) {
            pack_sparse(layer, scratch, output);
            continue;
        }

        float scale = 0;
        for (i = 0; i < width; i += BLOCK)
            scale = larger(scale, block_scale(scratch + i, WEIGHT_NORM, false));
        layer->scales[output] = scale;
        for (i = 0; i < outliers; i++) {
            const float weight = present ? row[layer->outliers[i]] / scale : 0;
            memcpy(packed + width * PANEL + sizeof weight * (i * PANEL + lane), &weight, sizeof weight);
        }
        for (i = 0; i < width; i += BLOCK) {
            uint32_t quads[BLOCK / 4];
            round_block(scratch + i, scale, (int8_t *)quads);
            for (int q = 0; q < BLOCK / 4; q++) {
                quads[q] ^= 0x80808080u;
                memcpy(packed + (i + 4 * q) * PANEL + 4 * lane, &quads[q], 4);
            }
        }
    }
}

#include "products.h"
#include "attention.h"
#include "blocked_attention.h"
#include "estimates.h"

#ifndef MULTIPLY
#define MULTIPLY multiply
#endif

static const Kernels kernels = {
    KERNELS_NAME, TILE_ROWS, sizeof(Quantized), to_half, from_half, normalize, pack, quantize,
    MULTIPLY, multiply_sparse, attend,
    find_maxima, find_floor, take_from, sum_strips, dot_rows, largest, log_sum_exp,
    .recur = recur, .gelu = gelu, .attend_blocked = attend_blocked, .convolve = convolve,
};
