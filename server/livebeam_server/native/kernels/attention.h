/* The attention kernel, a part of generic.h.
 *
 * Neighbouring rows are worked together, so that the entries they share are read and widened once.
 * A row's own arithmetic is the same whatever its neighbours are. Up to eight heads are taken at a
 * time, one in each lane of the softmax. `part` is the columns of a head that are worked at a time,
 * or 0 for a head whose size suits none.
 *
 * The cache comes from main memory. So values are fetched while keys are scored, and the next
 * group's keys while values are mixed. The values of a long source would not stay in the L2 cache,
 * so they are mixed a run of entries at a time, while the next run is fetched.
 */
enum { RUN_ENTRIES = 64 };

/* The heads that are being worked. */
typedef struct {
    int first, count;
    int keys_at[8], values_at; /* where in an entry each head's key is, and its value after that */
} Eight;

INLINE void prefetch_part(const half *start, int part) {
    for (int i = 0; i < part; i += 32) __builtin_prefetch(start + i, 0, 2);
}

/* Scores entry t for the `count` rows from `row` on, which share it. scores: [rows, room, 8] */
INLINE void score_entry(const Attention *a, const Eight *eight, int row, int count, int t,
                        int part, float *scores) {
    const int size = a->heads.size;
    const half *const *entries = a->group.entries + row * a->group.room, *entry = entries[t];
    const half *later = entries[t + 3 < a->group.lengths[row] ? t + 3 : t];
    const float *queries = a->queries + row * a->stride + eight->first * size;
    floats dots[ATTENDING_ROWS][8];
    for (int h = 0; h < eight->count; h++, queries += size) {
        const half *key = entry + eight->keys_at[h];
        if (!part) {
            dots[0][h] = products(queries, key, size);
            continue;
        }
        wide totals[ATTENDING_ROWS][PARTS] = {{{0}}};
        int start = 0;
        do {
            if (t < RUN_ENTRIES) prefetch_part(key + eight->values_at + start, part);
            prefetch_part(later + eight->keys_at[h] + start, part);
            for (int i = 0; i < part / WIDE; i++) {
                const wide columns = wide_halves(key + start + WIDE * i);
                for (int r = 0; r < count; r++)
                    totals[r][i % PARTS] =
                        wide_multiply_add(wide_load(queries + r * a->stride + start + WIDE * i),
                                          columns, totals[r][i % PARTS]);
            }
        } while (__builtin_expect((start += part) < size, 0));
        for (int r = 0; r < count; r++) dots[r][h] = fold(totals[r]);
    }
    for (int r = 0; r < count; r++) {
        for (int h = eight->count; h < 8; h++) dots[r][h] = splat(0);
        store(scores + 8 * ((row + r) * a->group.room + t), sum_each(dots[r]));
    }
}

/* Adds any position bias to a row's scores [length, 8], and turns them into weights, whose sums
 * it returns. */
KERNEL void weigh(const Attention *a, const Eight *eight, int row, float *scores, float *totals) {
    const int length = a->group.lengths[row], reach = a->reach;
    const float times = padding_weight(a->padding, length);
    floats peak = splat(-INFINITY), total = {0};
    for (int t = 0; t < length; t++) {
        floats score = load(scores + 8 * t);
        if (a->bias) {
            int offset = t - a->positions[row];
            offset = offset < -reach ? -reach : offset > reach ? reach : offset;
            score += load_up_to(a->bias + (offset + reach) * a->heads.queries + eight->first,
                                eight->count, 0);
            store(scores + 8 * t, score);
        }
        peak = maximum(peak, score);
    }
    for (int t = 0; t < length; t++) {
        /* The floor keeps the products with the values clear of denormals, which are slow. */
        floats weight = exponential(maximum(load(scores + 8 * t) - peak, splat(-50.0f)));
        if (t >= length - a->padding.rows) weight *= times;
        total += weight;
        store(scores + 8 * t, weight);
    }
    store(totals, total);
}

/* Adds the run of entries from `first` on to one head's weighted sums, which the last run turns into
 * means. `weights` and `totals` point at that head's lane. */
INLINE void mix_values(const Attention *a, const Eight *eight, int rows, int h, int first,
                       int part, const float *weights, const float *totals) {
    const Group *group = &a->group;
    const int size = a->heads.size, room = group->room;
    const bool is_last = first + RUN_ENTRIES >= group->shared;
    const int count = is_last ? group->shared - first : RUN_ENTRIES;
    const half *const *ahead = is_last ? a->next.entries : group->entries + first + RUN_ENTRIES;
    const int coming = !is_last       ? group->shared - first - RUN_ENTRIES
                       : a->next.rows ? a->next.lengths[0]
                                      : 0;
    const int most = ACCUMULATORS / (rows > 2 ? 4 : rows);
    const int vectors = most < part / WIDE ? most : part / WIDE;
    for (int start = 0; start < size; start += WIDE * vectors) {
        const int key_at = eight->keys_at[h] + start, at = eight->values_at + key_at;
        float *out = a->out + (eight->first + h) * size + start;
        wide sums[ATTENDING_ROWS][MOST_PART / WIDE];
        for (int r = 0; r < rows; r++)
            for (int i = 0; i < vectors; i++)
                sums[r][i] = first ? wide_load(out + r * a->out_stride + WIDE * i) : wide_splat(0);
        for (int n = 0, t = first; n < count; n++, t++) {
            for (int i = 0; n < coming && i < WIDE * vectors; i += 32)
                __builtin_prefetch(ahead[n] + (is_last ? key_at : at) + i, 0, 2);
            for (int i = 0; i < vectors; i++) {
                const wide value = wide_halves(group->entries[t] + at + WIDE * i);
                for (int r = 0; r < rows; r++)
                    sums[r][i] = wide_multiply_add(wide_splat(weights[8 * (r * room + t)]), value,
                                                   sums[r][i]);
            }
        }
        for (int r = 0; r < rows; r++) {
            const int end = rows > 1 && is_last ? r * room + group->lengths[r] : 0;
            for (int t = r * room + group->shared; t < end; t++)
                for (int i = 0; i < vectors; i++)
                    sums[r][i] = wide_multiply_add(wide_splat(weights[8 * t]),
                                                   wide_halves(group->entries[t] + at + WIDE * i),
                                                   sums[r][i]);
            const float factor = is_last ? 1 / totals[8 * r] : 1;
            for (int i = 0; i < vectors; i++)
                wide_store(out + r * a->out_stride + WIDE * i, sums[r][i] * factor);
        }
    }
}

/* The same for one row, and a head of any size. */
INLINE void mix_any_values(const Attention *a, const Eight *eight, int h, const float *weights,
                           float total) {
    const int size = a->heads.size, at = eight->values_at + eight->keys_at[h];
    for (int i = 0; i < size; i += 8) {
        floats sums = {0};
        for (int t = 0; t < a->group.shared; t++)
            sums = multiply_add(splat(weights[8 * t]),
                                load_halves_up_to(a->group.entries[t] + at + i, size - i), sums);
        store_up_to(a->out + (eight->first + h) * size + i, size - i, sums * (1 / total));
    }
}

/* `weights` and `totals` point at the head's lane. */
KERNEL void add_weights(const Attention *a, int head, const float *weights, const float *totals) {
    for (int r = 0; r < a->group.rows; r++, weights += 8 * a->group.room) {
        float *out = a->weights + ((size_t)r * a->heads.queries + head) * a->longest;
        const float factor = a->shares[head] / totals[8 * r];
        for (int t = 0; t < a->group.lengths[r]; t++) out[t] += weights[8 * t] * factor;
    }
}

KERNEL void score_own_entries(const Attention *a, const Eight *eight, int row, int first,
                              int part, float *scores) {
    for (int t = first; t < a->group.lengths[row]; t++)
        if (part == MOST_PART) score_entry(a, eight, row, 1, t, MOST_PART, scores);
        else score_entry(a, eight, row, 1, t, LEAST_PART, scores);
}

INLINE void attend_rows(const Attention *a, const Eight *eight, int rows, int part, float *scores) {
    const int room = a->group.room, shared = a->group.shared;
    for (int t = 0; t < shared; t++) score_entry(a, eight, 0, rows, t, part, scores);
    float totals[8 * ATTENDING_ROWS];
    for (int r = 0; r < rows; r++) {
        if (rows > 1) score_own_entries(a, eight, r, shared, part, scores);
        weigh(a, eight, r, scores + 8 * r * room, totals + 8 * r);
    }
    for (int h = 0; h < eight->count; h++) {
        if (a->shares && a->shares[eight->first + h] > 0)
            add_weights(a, eight->first + h, scores + h, totals + h);
        if (!part) mix_any_values(a, eight, h, scores + h, totals[h]);
    }
    for (int first = 0; part && first < shared; first += RUN_ENTRIES)
        for (int h = 0; h < eight->count; h++)
            mix_values(a, eight, rows, h, first, part, scores + h, totals + h);
}

INLINE void attend_group(const Attention *a, const Eight *eight, int part, float *scores) {
    if (a->group.rows == 1) attend_rows(a, eight, 1, part, scores);
    else if (a->group.rows == 2) attend_rows(a, eight, 2, part, scores);
    else if (a->group.rows == 3) attend_rows(a, eight, 3, part, scores);
    else attend_rows(a, eight, ATTENDING_ROWS, part, scores);
}

KERNEL void attend(const Attention *given, int first_head, int end_head, float *scratch) {
    const Attention a = *given; /* a copy, which the stores cannot alias */
    const int sharing = a.heads.queries / a.heads.keys;
    for (int first = first_head; first < end_head; first += 8) {
        Eight eight = {
            first, end_head - first < 8 ? end_head - first : 8, {0}, a.heads.keys * a.heads.size};
        for (int h = 0; h < eight.count; h++)
            eight.keys_at[h] = (sharing == 1 ? first + h : (first + h) / sharing) * a.heads.size;
        /* Constants let the compiler unroll, and keep the sums in registers. */
        if (a.heads.size % MOST_PART == 0) attend_group(&a, &eight, MOST_PART, scratch);
        else if (a.heads.size % 32 == 0) attend_group(&a, &eight, 32, scratch);
        else if (a.heads.size % LEAST_PART == 0) attend_group(&a, &eight, LEAST_PART, scratch);
        else attend_rows(&a, &eight, 1, 0, scratch);
    }
}
