/* The kernels that choose tokens, a part of generic.h. selection.c puts them together. */

KERNEL void find_maxima(const Estimate *restrict estimates, int groups, Estimate *restrict maxima) {
    memcpy(maxima, estimates, groups * sizeof(Estimate));
    for (int member = 1; member < GROUP_SIZE; member++) {
        estimates += groups;
        for (int g = 0; g < groups; g++)
            maxima[g] = estimates[g] > maxima[g] ? estimates[g] : maxima[g];
    }
}

INLINE int count_from(const Estimate *values, int size, Estimate floor) {
    int total = 0;
    for (int start = 0; start < size; start += INT16_MAX) {
        const int end = size - start < INT16_MAX ? size : start + INT16_MAX;
        uint16_t count = 0; /* as narrow as the values, so that twice as many fit a vector */
        for (int i = start; i < end; i++) count += values[i] >= floor;
        total += count;
    }
    return total;
}

KERNEL int find_floor(const Estimate *maxima, int groups, int wanted, int least) {
    if (count_from(maxima, groups, (Estimate)least) <= wanted) return least;
    for (int high = INT16_MAX + 1; high - least > 1;) {
        const int middle = least + (high - least) / 2;
        if (count_from(maxima, groups, (Estimate)middle) >= wanted) least = middle;
        else high = middle;
    }
    return least;
}

/* Without branches on the data, which would be guessed wrong for every token. */
KERNEL int take_from(int floor, Estimate *estimates, int groups, Estimate *maxima, int32_t *tokens,
                     Estimate *values) {
    int found = 0;
    for (int start = 0; start < groups; start += 4 * WIDE) {
        uint64_t reaching = 0;
        for (int i = 0; i < 4 * WIDE; i += WIDE) {
            wide_ints above = wide_shorts(maxima + start + i) - (floor - 1);
            reaching |= (uint64_t)positive_lanes(__builtin_convertvector(above, wide)) << i;
        }
        if (groups - start < 4 * WIDE) reaching &= ((uint64_t)1 << (groups - start)) - 1;
        for (; reaching; reaching &= reaching - 1) {
            const int g = start + __builtin_ctzll(reaching);
            int left = TAKEN;
            for (int member = 0, token = g; member < GROUP_SIZE; member++, token += groups) {
                const int value = values[found] = estimates[token], is_taken = value >= floor;
                const int kept = estimates[token] =
                    (Estimate)(value + (-is_taken & (TAKEN - value)));
                left = kept > left ? kept : left;
                tokens[found] = token;
                found += is_taken;
            }
            maxima[g] = (Estimate)left;
        }
    }
    return found;
}

KERNEL void sum_strips(const Estimate *estimates, int size, int ceiling, float *masses) {
    for (int start = 0; start < size; start += STRIP) {
        wide totals[PARTS] = {{0}};
        for (int i = 0; i < STRIP / WIDE; i++) {
            wide_ints raised = wide_shorts(estimates + start + WIDE * i) + (127 * 32 - ceiling);
            totals[i % PARTS] += (wide)((raised & (raised >= 32)) << 18);
        }
        *masses++ = sum(fold(totals));
    }
}

KERNEL void dot_rows(const float *row, const half *table, int width, const int32_t *tokens,
                     int count, float *out) {
    for (int n = 0; n < count; n++) {
        const half *weights = table + (size_t)tokens[n] * width;
        const half *later = table + (size_t)tokens[n + 2 < count ? n + 2 : n] * width;
        wide totals[2][PARTS] = {{{0}}};
        int at = 0;
        for (; at + 32 <= width; at += 32) {
            __builtin_prefetch(later + at, 0, 2);
            for (int i = 0; i < 32 / WIDE; i++)
                totals[i / PARTS][i % PARTS] = wide_multiply_add(
                    wide_load(row + at + WIDE * i), wide_halves(weights + at + WIDE * i),
                    totals[i / PARTS][i % PARTS]);
        }
        out[n] =
            sum(fold(totals[0]) + fold(totals[1]) + products(row + at, weights + at, width - at));
    }
}

KERNEL int largest(const float *values, int size, int count, float *best, int32_t *indices) {
    int found = 0;
    float floor = -INFINITY;
    for (int i = 0; i < size && count > 0; i++) {
        if (!(values[i] > floor)) continue;
        int place = found < count ? found++ : count - 1;
        for (; place > 0 && best[place - 1] < values[i]; place--) {
            best[place] = best[place - 1];
            indices[place] = indices[place - 1];
        }
        best[place] = values[i];
        indices[place] = i;
        if (found == count) floor = best[count - 1];
    }
    return found;
}

KERNEL float log_sum_exp(const float *values, int size) {
    floats peaks = splat(-INFINITY), total = {0};
    for (int i = 0; i < size; i += 8)
        peaks = maximum(peaks, load_up_to(values + i, size - i, -INFINITY));
    const float peak = largest_lane(peaks);
    for (int i = 0; i < size; i += 8)
        total += exponential(load_up_to(values + i, size - i, -INFINITY) - peak);
    return peak + logf(sum(total));
}
