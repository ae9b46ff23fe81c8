/* Arithmetic on eight floats, in the compiler's own vector types.
 *
 * The including file defines TARGET, and after this header the primitives declared at its top.
 */
#include <math.h>
#include <string.h>

#include "kernels.h"

/* Vectors only pass between inlined functions, so their calling convention never matters. */
#pragma GCC diagnostic ignored "-Wpsabi"

#define INLINE static inline __attribute__((always_inline)) TARGET

typedef float floats __attribute__((vector_size(32)));
typedef int32_t ints __attribute__((vector_size(32)));
typedef uint32_t bits __attribute__((vector_size(32))); /* for sums that a NaN would overflow */

INLINE floats multiply_add(floats a, floats b, floats c);
INLINE floats maximum(floats a, floats b);
/* Bit i is set where lane i of the mask is. */
INLINE unsigned lanes(ints mask);
INLINE floats load_bytes(const int8_t *from);
INLINE ints load_shorts(const int16_t *from);
INLINE void store_shorts(int16_t *to, ints values);
INLINE floats load_halves(const half *from);
INLINE void store_halves(half *to, floats values);
/* Lane i of the result is the sum of vectors[i]. */
INLINE floats sum_each(const floats vectors[8]);
/* Narrows 32 integers, each within a byte's range. */
INLINE void store_bytes(int8_t *to, const ints values[4]);

INLINE floats splat(float x) { return (floats){x, x, x, x, x, x, x, x}; }

INLINE floats load(const float *from) {
    floats values;
    memcpy(&values, from, sizeof values);
    return values;
}

INLINE void store(float *to, floats values) { memcpy(to, &values, sizeof values); }

/* The loads and stores for a row's end, where `left` may be under 8. */
INLINE floats load_up_to(const float *from, int left, float padding) {
    if (__builtin_expect(left >= 8, 1)) return load(from);
    float values[8];
    for (int i = 0; i < 8; i++) values[i] = i < left ? from[i] : padding;
    return load(values);
}

INLINE void store_up_to(float *to, int left, floats values) {
    if (__builtin_expect(left >= 8, 1)) return store(to, values);
    for (int i = 0; i < left; i++) to[i] = values[i];
}

INLINE floats load_halves_up_to(const half *from, int left) {
    if (__builtin_expect(left >= 8, 1)) return load_halves(from);
    half values[8] = {0};
    memcpy(values, from, (size_t)left * sizeof(half));
    return load_halves(values);
}

INLINE floats minimum(floats a, floats b) { return -maximum(-a, -b); }
INLINE floats magnitude(floats x) { return (floats)((ints)x & INT32_MAX); }
INLINE float larger(float a, float b) { return a > b ? a : b; }

INLINE float sum(floats x) {
    return ((x[0] + x[4]) + (x[1] + x[5])) + ((x[2] + x[6]) + (x[3] + x[7]));
}

/* Exchange each lane with the one 1, 2 or 4 away. */
INLINE floats swap1(floats x) { return (floats){x[1], x[0], x[3], x[2], x[5], x[4], x[7], x[6]}; }
INLINE floats swap2(floats x) { return (floats){x[2], x[3], x[0], x[1], x[6], x[7], x[4], x[5]}; }
INLINE floats swap4(floats x) { return (floats){x[4], x[5], x[6], x[7], x[0], x[1], x[2], x[3]}; }

INLINE float largest_lane(floats x) {
    x = maximum(x, swap4(x));
    x = maximum(x, swap2(x));
    return maximum(x, swap1(x))[0];
}

/* Adding this to a small float leaves the nearest integer in the sum's low bits. */
#define ROUNDER 12582912.0f

INLINE ints nearest(floats x) { return (ints)((bits)(x + ROUNDER) - (bits)splat(ROUNDER)); }

/* e^x for x below 88, to a few parts in ten million; e^-87 for anything lower. */
INLINE floats exponential(floats x) {
    x = maximum(x, splat(-87.0f));
    floats shifted = multiply_add(x, splat(1.44269504f), splat(ROUNDER));
    floats r = multiply_add(shifted - ROUNDER, splat(-0.693147181f), x);
    floats series = multiply_add(r, splat(1.0f / 720), splat(1.0f / 120));
    series = multiply_add(series, r, splat(1.0f / 24));
    series = multiply_add(series, r, splat(1.0f / 6));
    series = multiply_add(series, r, splat(0.5f));
    series = multiply_add(series, r, splat(1.0f));
    series = multiply_add(series, r, splat(1.0f));
    return (floats)((bits)series + ((bits)shifted << 23));
}
