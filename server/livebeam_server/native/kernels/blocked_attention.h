/* Attention for many queries over the same entries, as an audio encoder has. A part of generic.h.
 *
 * Each lane of a vector is one query, and keys and values are broadcast. So both products keep their
 * sums in registers, the softmax needs no sum across lanes, and a query's arithmetic is the same
 * whatever its neighbours and the vectors' width.
 */
enum {
    QUERY_VECTORS = 3,
    TILE_QUERIES = QUERY_VECTORS * WIDE, /* at most BLOCKED_QUERIES */
    TILE_SCALARS = ACCUMULATORS / 2,     /* keys, or columns of the values, that a tile takes */
};

/* sums[s] += scalars[s * across + k * along] * columns[k], for each k below `depth`.
 * columns: [depth, TILE_QUERIES] */
INLINE void add_outer_products(int vectors, const float *scalars, int across, int along,
                               const float *columns, int depth, wide sums[][QUERY_VECTORS]) {
    for (int k = 0; k < depth; k++, scalars += along, columns += TILE_QUERIES) {
        wide column[QUERY_VECTORS];
        for (int v = 0; v < vectors; v++) column[v] = wide_load(columns + v * WIDE);
        for (int s = 0; s < TILE_SCALARS; s++) {
            const wide scalar = wide_splat(scalars[s * across]);
            for (int v = 0; v < vectors; v++)
                sums[s][v] = wide_multiply_add(scalar, column[v], sums[s][v]);
        }
    }
}

/* out: [size, rounded up to 8] */
INLINE void widen_part(const half *part, int size, float *out) {
    int i = 0;
    for (; i + WIDE <= size; i += WIDE) wide_store(out + i, wide_halves(part + i));
    for (; i < size; i += 8) store(out + i, load_halves_up_to(part + i, size - i));
}

/* Widens one head's part of entry t, and fetches that of a later one. The last entry stands in for
 * any past the end. */
INLINE void widen_entry(const Blocked *b, int t, int at, int size, float *out) {
    const int last = b->length - 1, later = t + BLOCKED_ENTRIES;
    for (int i = 0; i < size && later <= last; i += 32)
        __builtin_prefetch(b->entries[later] + at + i, 0, 2);
    widen_part(b->entries[t < last ? t : last] + at, size, out);
}

/* lanes: [size, TILE_QUERIES]; shift: [size], or NULL */
INLINE void fill_lanes(const Blocked *b, int head, int row, int rows, int vectors, int size,
                       const float *shift, float *lanes) {
    for (int r = 0; r < vectors * WIDE; r++) {
        const float *query = b->queries + (row + (r < rows ? r : 0)) * b->stride + head * size;
        for (int i = 0; i < size; i++)
            lanes[i * TILE_QUERIES + r] = (shift ? query[i] + shift[i] : query[i]) * LOG2_E;
    }
}

/* Starts the scores. One distance's key meets each query at another entry, along a diagonal. */
KERNEL void score_distances(const Blocked *b, int head, int row, int rows, float *lanes,
                            float *widened, float *scores) {
    const int size = b->heads.size, padded = (size + 7) / 8 * 8;
    fill_lanes(b, head, row, rows, QUERY_VECTORS, size, b->shift + head * size, lanes);
    memset(scores, 0, sizeof(float) * (b->length + TILE_SCALARS) * TILE_QUERIES);
    for (int t = 1 - rows; t < b->length; t += TILE_SCALARS) { /* the first query's entry */
        wide sums[TILE_SCALARS][QUERY_VECTORS];
        float products[TILE_SCALARS][TILE_QUERIES];
        for (int s = 0; s < TILE_SCALARS; s++) {
            int at = b->position + row - (t + s) + b->reach;
            at = at < 0 ? 0 : at > 2 * b->reach ? 2 * b->reach : at;
            widen_part(b->distances + ((size_t)at * b->heads.queries + head) * size, size,
                       widened + s * padded);
            for (int v = 0; v < QUERY_VECTORS; v++) sums[s][v] = wide_splat(0);
        }
        add_outer_products(QUERY_VECTORS, widened, padded, 1, lanes, size, sums);
        for (int s = 0; s < TILE_SCALARS; s++)
            for (int v = 0; v < QUERY_VECTORS; v++) wide_store(products[s] + v * WIDE, sums[s][v]);
        for (int s = 0; s < TILE_SCALARS; s++)
            for (int r = t + s < 0 ? -t - s : 0; r < rows && t + s + r < b->length; r++)
                scores[(t + s + r) * TILE_QUERIES + r] = products[s][r];
    }
}

/* One head, for the `rows` rows from `row` on, which fill `vectors` vectors. */
INLINE void attend_tile(const Blocked *b, int head, int row, int rows, int vectors, int size,
                        float *scratch) {
    const int padded = (size + 7) / 8 * 8, length = b->length;
    const int key_at = head / (b->heads.queries / b->heads.keys) * size;
    float *lanes = scratch;                             /* [padded, TILE_QUERIES] */
    float *widened = lanes + padded * TILE_QUERIES;     /* [BLOCKED_ENTRIES, padded] */
    float *scores = widened + BLOCKED_ENTRIES * padded; /* [length, TILE_QUERIES], in doublings */
    wide sums[TILE_SCALARS][QUERY_VECTORS], peaks[QUERY_VECTORS], totals[QUERY_VECTORS];

    if (b->distances) score_distances(b, head, row, rows, lanes, widened, scores);
    fill_lanes(b, head, row, rows, vectors, size, NULL, lanes);
    for (int v = 0; v < vectors; v++) peaks[v] = wide_splat(-INFINITY), totals[v] = wide_splat(0);
    for (int t = 0; t < length; t += TILE_SCALARS) {
        for (int s = 0; s < TILE_SCALARS; s++) {
            widen_entry(b, t + s, key_at, size, widened + s * padded);
            const float *start = scores + (t + s) * TILE_QUERIES;
            for (int v = 0; v < vectors; v++)
                sums[s][v] = b->distances ? wide_load(start + v * WIDE) : wide_splat(0);
        }
        add_outer_products(vectors, widened, padded, 1, lanes, size, sums);
        for (int s = 0; s < TILE_SCALARS; s++)
            for (int v = 0; v < vectors; v++) {
                wide_store(scores + (t + s) * TILE_QUERIES + v * WIDE, sums[s][v]);
                if (t + s < length) peaks[v] = wide_maximum(peaks[v], sums[s][v]);
            }
    }

    const float padding_times = padding_weight(b->padding, length);
    memset(lanes, 0, sizeof(float) * padded * TILE_QUERIES); /* now the values' weighted sums */
    for (int t = 0; t < length; t += BLOCKED_ENTRIES) {
        const int count = length - t < BLOCKED_ENTRIES ? length - t : BLOCKED_ENTRIES;
        float *weights = scores + t * TILE_QUERIES;
        for (int k = 0; k < count; k++) {
            widen_entry(b, t + k, b->heads.keys * size + key_at, size, widened + k * padded);
            const float times = t + k < length - b->padding.rows ? 1 : padding_times;
            for (int v = 0; v < vectors; v++) {
                float *at = weights + k * TILE_QUERIES + v * WIDE;
                const wide weight = power_of_two(wide_load(at) - peaks[v]) * times;
                totals[v] += weight;
                wide_store(at, weight);
            }
        }
        for (int i = 0; i < size; i += TILE_SCALARS) {
            for (int s = 0; s < TILE_SCALARS; s++)
                for (int v = 0; v < vectors; v++)
                    sums[s][v] = wide_load(lanes + (i + s) * TILE_QUERIES + v * WIDE);
            add_outer_products(vectors, widened + i, 1, padded, weights, count, sums);
            for (int s = 0; s < TILE_SCALARS; s++)
                for (int v = 0; v < vectors; v++)
                    wide_store(lanes + (i + s) * TILE_QUERIES + v * WIDE, sums[s][v]);
        }
    }
    for (int v = 0; v < vectors; v++) wide_store(scores + v * WIDE, 1.0f / totals[v]);
    for (int r = 0; r < rows; r++) {
        float *out = b->out + (row + r) * b->out_stride + head * size;
        for (int i = 0; i < size; i++) out[i] = lanes[i * TILE_QUERIES + r] * scores[r];
    }
}

KERNEL void attend_blocked(const Blocked *given, int head, float *scratch) {
    const Blocked b = *given; /* a copy, which the stores cannot alias */
    for (int row = 0; row < b.rows; row += TILE_QUERIES) {
        const int rows = b.rows - row < TILE_QUERIES ? b.rows - row : TILE_QUERIES;
        /* Constants let the compiler keep the sums in registers. */
#define VECTORS(COUNT)                                                                             \
    case COUNT:                                                                                    \
        attend_tile(&b, head, row, rows, COUNT, MOST_PART, scratch);                               \
        break;
        switch (b.heads.size == MOST_PART ? (rows + WIDE - 1) / WIDE : 0) {
            VECTORS(1) VECTORS(2) VECTORS(3)
        default:
            attend_tile(&b, head, row, rows, QUERY_VECTORS, b.heads.size, scratch);
        }
#undef VECTORS
    }
}
