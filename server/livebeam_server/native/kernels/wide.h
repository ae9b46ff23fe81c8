/* The widest vector of floats, for the loops that gain from it. avx512.h has its own primitives.
 *
 * Results must not depend on the width. So a sum across lanes is always kept in sixteen, as PARTS
 * vectors, until it is folded.
 */
#ifndef LIVEBEAM_WIDE_H
#define LIVEBEAM_WIDE_H

#ifndef WIDE
#define WIDE 8
#define ACCUMULATORS 8 /* vectors that can stay in registers */
typedef floats wide;
typedef ints wide_ints;
typedef bits wide_bits;
#define wide_splat splat
#define wide_multiply_add multiply_add
#define wide_maximum maximum
#define wide_bytes load_bytes
#define wide_shorts load_shorts
#define wide_halves load_halves
#define wide_swap1 swap1
#define store_wide_shorts store_shorts
INLINE unsigned positive_lanes(wide x) { return lanes(x > 0); }
INLINE floats fold(const wide parts[2]) { return parts[0] + parts[1]; }
INLINE floats fold_maximum(wide x) { return x; }
INLINE void store_block(int8_t *to, const wide_ints values[BLOCK / WIDE]) {
    store_bytes(to, values), store_bytes(to + 32, values + 4);
}
#endif

enum { PARTS = 16 / WIDE };

INLINE wide wide_load(const float *from) {
    wide values;
    memcpy(&values, from, sizeof values);
    return values;
}

INLINE void wide_store(float *to, wide values) { memcpy(to, &values, sizeof values); }

INLINE wide wide_magnitude(wide x) { return (wide)((wide_ints)x & INT32_MAX); }

#define LOG2_E 1.44269504f

/* 2^x for x below 127, to a few parts in a million. Its floor of 2^-64 keeps products clear of
 * denormals, which are slow. */
INLINE wide power_of_two(wide x) {
    x = wide_maximum(x, wide_splat(-64));
    const wide shifted = x + ROUNDER, r = x - (shifted - ROUNDER);
    wide series = wide_multiply_add(r, wide_splat(0.00960040924f), wide_splat(0.0559169775f));
    series = wide_multiply_add(series, r, wide_splat(0.240237186f));
    series = wide_multiply_add(series, r, wide_splat(0.693121985f));
    series = wide_multiply_add(series, r, wide_splat(1));
    return (wide)((wide_bits)series + ((wide_bits)shifted << 23));
}

/* x Φ(x), without a division. The polynomial is fitted to log2 Φ(-|x|). */
INLINE wide wide_gelu(wide x) {
    const wide size = wide_magnitude(x);
    wide tail = wide_multiply_add(size, wide_splat(-0.000488118645f), wide_splat(0.0071988098f));
    tail = wide_multiply_add(tail, size, wide_splat(-0.0521468008f));
    tail = wide_multiply_add(tail, size, wide_splat(-0.459595725f));
    tail = wide_multiply_add(tail, size, wide_splat(-1.15100057f));
    tail = power_of_two(wide_multiply_add(tail, size, wide_splat(-1)));
    return wide_multiply_add(-size, tail, wide_maximum(x, wide_splat(0)));
}

/* Scales the sums for the outputs from `at` on, and writes them to a row. */
INLINE void finish_outputs(wide sums, wide scales, wide bias, Destination to, int row, int at) {
    wide y = wide_multiply_add(sums, scales, bias);
    if (to.mode == ESTIMATE) {
        y = wide_maximum(y * ESTIMATE_UNITS, wide_splat(LOWEST_ESTIMATE));
        y = ROUNDER - wide_maximum(-y, wide_splat(-INT16_MAX));
        store_wide_shorts((Estimate *)to.data + row * to.stride + at,
                          (wide_ints)y - (wide_ints)wide_splat(ROUNDER));
    } else {
        float *out = (float *)to.data + row * to.stride + at;
        wide_store(out, to.mode == ACCUMULATE ? y + wide_load(out) : y);
    }
}

/* Fetches the place where a row's outputs from `at` on will go. */
INLINE void prefetch_outputs(Destination to, int row, int at) {
    const size_t size = to.mode == ESTIMATE ? sizeof(Estimate) : sizeof(float);
    __builtin_prefetch((const void *)((uintptr_t)to.data + (row * to.stride + at) * size), 1, 2);
}

#endif
