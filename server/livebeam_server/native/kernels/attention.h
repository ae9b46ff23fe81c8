/* The attention kernel, a part of generic.h.
 *
 * Neighbouring rows are worked together, so that the entries they share are read and widened once.
 * A row's own arithmetic is the same whatever its neighbours are. Up to eight heads are taken at a
 * time, one in each lane of the softmax.
 */
#ifndef ACCUMULATORS
#define ACCUMULATORS 8 /* vectors that can stay in registers */
#endif

/* Leaves one head's product of `key` and row r's query, unsummed, in dots[r][head]. */
INLINE void dot_keys(int count, const float *queries, size_t stride, const half *key, int size,
                     floats dots[][8], int head) {
    floats totals[ATTENDING_ROWS] = {{0}};
#pragma GCC unroll 8
    for (int i = 0; i < size; i += 8) {
        floats part = load_halves_up_to(key + i, size - i);
        for (int r = 0; r < count; r++)
            totals[r] = multiply_add(load_up_to(queries + r * stride + i, size - i, 0), part, totals[r]);
    }
    for (int r = 0; r < count; r++) dots[r][head] = totals[r];
}

/* Scores entry t for the `count` rows from `row` on, which share it. scores: [rows, length, 8] */
INLINE void score_entry(const Context *context, int row, int count, int t, int first, int heads,
                        int size, float *scores) {
    const int length = context->length, values_at = context->key_heads * size;
    const int sharing = context->heads / context->key_heads;
    const half *const *entries = context->entries + row * length;
    const half *entry = entries[t];
    const half *later = entries[t + 3 < length ? t + 3 : t];
    const float *queries = context->queries + row * context->stride + first * size;
    floats dots[ATTENDING_ROWS][8];
    for (int h = 0; h < heads; h++) {
        const int at = (sharing == 1 ? first + h : (first + h) / sharing) * size;
        dot_keys(count, queries + h * size, context->stride, entry + at, size, dots, h);
        for (int i = 0; i < size; i += 32) {
            __builtin_prefetch(later + at + i);
            __builtin_prefetch(later + values_at + at + i, 0, 2);
        }
    }
    for (int r = 0; r < count; r++) {
        for (int h = heads; h < 8; h++) dots[r][h] = splat(0);
        floats score = sum_each(dots[r]);
        if (context->bias) {
            int reach = context->reach, offset = t - context->positions[row + r];
            offset = offset < -reach ? -reach : offset > reach ? reach : offset;
            score += load_up_to(context->bias + (offset + reach) * context->heads + first, heads, 0);
        }
        store(scores + 8 * ((row + r) * length + t), score);
    }
}

/* Turns one row's scores [length, 8] into weights, and returns their sums. */
INLINE floats weigh(float *scores, int length) {
    floats peak = splat(-INFINITY), total = {0};
    for (int t = 0; t < length; t++) peak = maximum(peak, load(scores + 8 * t));
    for (int t = 0; t < length; t++) {
        /* The floor keeps the products with the values clear of denormals, which are slow. */
        floats weight = exponential(maximum(load(scores + 8 * t) - peak, splat(-50.0f)));
        total += weight;
        store(scores + 8 * t, weight);
    }
    return total;
}

/* Writes one head's weighted means. `weights` and `totals` point at that head's lane. */
INLINE void mix_values(const Context *context, int rows, int head, int size, const float *weights,
                       const float *totals) {
    const int length = context->length, width = context->heads * size;
    const int values_at = (context->key_heads + head / (context->heads / context->key_heads)) * size;
    const int vectors = rows == 1 ? 8 : ACCUMULATORS / (rows == 2 ? 2 : 4);
    for (int start = 0; start < size; start += 8 * vectors) {
        const int left = size - start, at = head * size + start;
        floats sums[ATTENDING_ROWS][8];
        for (int r = 0; r < rows; r++)
            for (int i = 0; i < vectors; i++) sums[r][i] = splat(0);
        int t = 0;
        for (; t < context->shared; t++)
            for (int i = 0; i < vectors && 8 * i < left; i++) {
                floats value = load_halves_up_to(context->entries[t] + values_at + start + 8 * i, left - 8 * i);
                for (int r = 0; r < rows; r++)
                    sums[r][i] = multiply_add(splat(weights[8 * (r * length + t)]), value, sums[r][i]);
            }
        for (; rows > 1 && t < length; t++)
            for (int r = 0; r < rows; r++) {
                const half *values = context->entries[r * length + t] + values_at + start;
                for (int i = 0; i < vectors; i++)
                    sums[r][i] = multiply_add(splat(weights[8 * (r * length + t)]),
                                              load_halves(values + 8 * i), sums[r][i]);
            }
        for (int r = 0; r < rows; r++)
            for (int i = 0; i < vectors && 8 * i < left; i++)
                store_up_to(context->out + r * width + at + 8 * i, left - 8 * i,
                            sums[r][i] * (1 / totals[8 * r]));
    }
}

INLINE void attend_rows(const Context *context, int rows, int first, int heads, int size,
                        float *scores) {
    const int length = context->length;
    for (int t = 0; t < context->shared; t++)
        score_entry(context, 0, rows, t, first, heads, size, scores);
    for (int row = 0; rows > 1 && row < context->rows; row++)
        for (int t = context->shared; t < length; t++)
            score_entry(context, row, 1, t, first, heads, size, scores);
    float totals[8 * ATTENDING_ROWS];
    for (int r = 0; r < rows; r++) store(totals + 8 * r, weigh(scores + 8 * r * length, length));
    for (int r = 0; r < rows && context->longest; r++)
        for (int t = 0; t < length; t++)
            for (int h = 0; h < heads; h++)
                context->out[r * context->longest + t] += scores[8 * (r * length + t) + h] / totals[8 * r + h];
    for (int h = 0; h < heads && !context->longest; h++)
        mix_values(context, rows, first + h, size, scores + h, totals + h);
}

KERNEL void attend(const Context *given, int first_head, int end_head, float *scratch) {
    const Context context = *given; /* a copy, which the stores cannot alias */
    for (int first = first_head; first < end_head; first += 8) {
        const int heads = end_head - first < 8 ? end_head - first : 8;
        /* Constants let the compiler unroll, and keep the sums in registers. */
#define ROWS(COUNT)                                                                                \
    case COUNT:                                                                                    \
        attend_rows(&context, COUNT, first, heads, USUAL_HEAD_SIZE, scratch);                      \
        break;
        switch (context.head_size == USUAL_HEAD_SIZE ? context.rows : 0) {
            ROWS(1) ROWS(2) ROWS(3) ROWS(4)
        default:
            attend_rows(&context, 1, first, heads, context.head_size, scratch);
        }
#undef ROWS
    }
}
