/* The kernels, written once over vectors.h. Each instruction set's file includes this last, having
 * defined KERNELS_NAME, the vector primitives and the integer product:
 *
 *   INLINE void add_block(int count, const uint8_t *weights, const Quantized *rows, floats sums[][2]);
 *
 * which adds one block of one panel, times rows[r], to sums[r] for each r below `count`.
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

KERNEL void normalize(const Norm *norm, const float *row, float *out, int width) {
    float mean = 0;
    if (norm->centered) {
        floats total = {0};
        for (int i = 0; i < width; i += 8) total += load_up_to(row + i, width - i, 0);
        mean = sum(total) / (float)width;
    }
    floats squares = {0};
    for (int i = 0; i < width; i += 8) {
        floats x = load_up_to(row + i, width - i, mean) - mean;
        squares += x * x;
    }
    float factor = 1.0f / sqrtf(sum(squares) / (float)width + norm->epsilon);
    for (int i = 0; i < width; i += 8) {
        int left = width - i;
        floats x = (load_up_to(row + i, left, 0) - mean) * factor;
        x *= load_up_to(norm->gain + i, left, 0);
        store_up_to(out + i, left, norm->bias ? x + load_up_to(norm->bias + i, left, 0) : x);
    }
}

INLINE floats sigmoid(floats x) { return 1.0f / (1.0f + exponential(minimum(-x, splat(80.0f)))); }

/* Both rows have room for whole vectors. */
KERNEL void gelu(const float *row, float *out, int width) {
    for (int i = 0; i < width; i += WIDE) wide_store(out + i, wide_gelu(wide_load(row + i)));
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
    } else if (layer->activation != ACT_NONE || !layer->norm.gain) {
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
INLINE float block_scale(const floats block[8], float norm, bool paired) {
    floats squares = {0}, peak = {0};
    for (int i = 0; i < 8; i++) {
        squares += block[i] * block[i];
        peak = maximum(peak, magnitude(block[i]));
        if (paired) peak = maximum(peak, magnitude(block[i] + swap1(block[i])));
    }
    squares = sum_halves(squares);
    float scale = larger(sqrtf(larger(squares[0], squares[2])) * (1.0f / norm),
                         largest_lane(peak) * (1.0f / 127));
    return larger(scale, 1e-18f); /* below this, the squares would underflow */
}

/* Returns the halves' sums, as sum_halves does. */
INLINE floats round_block(const floats block[8], float scale, int8_t out[BLOCK]) {
    const float inverse = 1.0f / scale;
    ints rounded[8];
    bits total = {0};
    for (int i = 0; i < 8; i++) total += (bits)(rounded[i] = nearest(block[i] * inverse));
    store_bytes(out, rounded);
    store_bytes(out + 32, rounded + 4);
    return sum_halves(__builtin_convertvector((ints)total, floats));
}

/* Centres a row, and moves its outliers to their blocks. */
INLINE void take_outliers(const Linear *layer, float *prepared, Quantized *out) {
    for (int i = 0; i < layer->inputs; i += 8)
        store(prepared + i, load(prepared + i) - load_up_to(layer->mean + i, layer->inputs - i, 0));
    for (int i = 0; i < layer->outlier_blocks * OUTLIERS; i++) {
        out[i / OUTLIERS * TILE_ROWS].outliers[i % OUTLIERS] = prepared[layer->outliers[i]];
        prepared[layer->outliers[i]] = 0;
    }
}

KERNEL void quantize(const Linear *layer, const float *row, Quantized *out, float *prepared) {
    const int blocks = integer_blocks(layer);
    prepare(layer, row, prepared);
    if (layer->mean) take_outliers(layer, prepared, out + blocks * TILE_ROWS);
    for (int b = 0; b < blocks; b++, out += TILE_ROWS) {
        floats block[8];
        for (int i = 0, at = b * BLOCK; i < 8; i++, at += 8)
            block[i] = load(prepared + at) * load(layer->balance + at);
        out->scale = block_scale(block, ACTIVATION_NORM, true);
        ints sums = nearest(round_block(block, out->scale, out->values));
        out->offsets[0] = (int16_t)(-128u * (uint32_t)sums[0]);
        out->offsets[1] = (int16_t)(-128u * (uint32_t)sums[2]);
        out->offset = (int32_t)(-128u * ((uint32_t)sums[0] + (uint32_t)sums[2]));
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

        floats block[8];
        float scale = 0;
        for (i = 0; i < width; i += BLOCK) {
            memcpy(block, scratch + i, sizeof block);
            scale = larger(scale, block_scale(block, WEIGHT_NORM, false));
        }
        layer->scales[output] = scale;
        for (i = 0; i < outliers; i++) {
            const float weight = present ? row[layer->outliers[i]] / scale : 0;
            memcpy(packed + width * PANEL + sizeof weight * (i * PANEL + lane), &weight, sizeof weight);
        }
        for (i = 0; i < width; i += BLOCK) {
            uint32_t quads[BLOCK / 4];
            memcpy(block, scratch + i, sizeof block);
            round_block(block, scale, (int8_t *)quads);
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

static const Kernels kernels = {
    KERNELS_NAME, to_half, from_half, normalize, pack, quantize, multiply, multiply_sparse, attend,
    find_maxima, find_floor, take_from, sum_strips, dot_rows, largest, log_sum_exp,
    .gelu = gelu, .attend_blocked = attend_blocked,
};
