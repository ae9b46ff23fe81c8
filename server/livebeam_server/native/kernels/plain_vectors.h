/* The primitives of vectors.h in plain C, for the compiler to vectorise as it can. */
#include "vectors.h"

INLINE floats choose(ints mask, floats a, floats b) {
    return (floats)((mask & (ints)a) | (~mask & (ints)b));
}

INLINE floats multiply_add(floats a, floats b, floats c) { return a * b + c; }
INLINE floats maximum(floats a, floats b) { return choose(a > b, a, b); }

INLINE unsigned lanes(ints m) {
    m &= (ints){1, 2, 4, 8, 16, 32, 64, 128};
    return (unsigned)(m[0] | m[1] | m[2] | m[3] | m[4] | m[5] | m[6] | m[7]);
}

INLINE floats load_bytes(const int8_t *from) {
    int8_t bytes __attribute__((vector_size(8)));
    memcpy(&bytes, from, sizeof bytes);
    return __builtin_convertvector(__builtin_convertvector(bytes, ints), floats);
}

INLINE ints load_shorts(const int16_t *from) {
    return (ints){from[0], from[1], from[2], from[3], from[4], from[5], from[6], from[7]};
}

INLINE void store_shorts(int16_t *to, ints values) {
    for (int i = 0; i < 8; i++) to[i] = (int16_t)values[i];
}

#if defined(__aarch64__)
typedef __fp16 stored_halves __attribute__((vector_size(16)));

INLINE floats load_halves(const half *from) {
    stored_halves values;
    memcpy(&values, from, sizeof values);
    return __builtin_convertvector(values, floats);
}

INLINE void store_halves(half *to, floats values) {
    stored_halves halves = __builtin_convertvector(values, stored_halves);
    memcpy(to, &halves, sizeof halves);
}
#else
typedef half stored_halves __attribute__((vector_size(16)));

/* Both take finite values only. A subnormal half is a count of 2^-24. */
INLINE floats load_halves(const half *from) {
    stored_halves halves;
    memcpy(&halves, from, sizeof halves);
    ints code = __builtin_convertvector(halves, ints), size = code & 0x7fff;
    floats normal = (floats)((size << 13) + (112 << 23));
    floats value = choose(size < 0x400, __builtin_convertvector(size, floats) * 0x1p-24f, normal);
    return choose(code > 0x7fff, -value, value);
}

INLINE void store_halves(half *to, floats values) {
    floats size = magnitude(values);
    ints normal = ((ints)size - (112 << 23) + 0xfff + (((ints)size >> 13) & 1)) >> 13;
    ints code = (ints)choose(size < 0x1p-14f, (floats)nearest(size * 0x1p24f), (floats)normal);
    code |= ((ints)values >> 16) & 0x8000;
    stored_halves halves = __builtin_convertvector(code, stored_halves);
    memcpy(to, &halves, sizeof halves);
}
#endif

INLINE floats sum_each(const floats v[8]) {
    return (floats){sum(v[0]), sum(v[1]), sum(v[2]), sum(v[3]),
                    sum(v[4]), sum(v[5]), sum(v[6]), sum(v[7])};
}

INLINE void store_bytes(int8_t *to, const ints values[4]) {
    for (int i = 0; i < 32; i++) to[i] = (int8_t)values[i / 8][i % 8];
}
