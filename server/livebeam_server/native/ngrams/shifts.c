/* TER's edits. scoring/shifts.py has the same in Python, and explains the method. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "ngrams.h"

enum { MAX_BLOCK = 10, MAX_OFFSET = 50, MAX_TRIALS = 1000, BAND = 25, FAR = 1 << 29 };

typedef struct {
    const int32_t *reference;
    int length, reference_length, width;
    int *first, *end; /* [length + 1] each row's columns */
    int *costs;       /* [length + 1, width] of the words as they stand. Row 0 is not stored. */
    int *trial_costs; /* the same, of the words after a shift that is being tried */
} Band;

typedef struct {
    int gain, size, start, target;
} Shift;

static inline int min(int a, int b) { return a < b ? a : b; }
static inline int max(int a, int b) { return a > b ? a : b; }

static inline int cost_at(const Band *band, const int *costs, int i, int j) {
    if (j < band->first[i] || j >= band->end[i]) return FAR;
    return i ? costs[(size_t)i * band->width + j - band->first[i]] : j;
}

/* The edit distance of `words`, of which the first `same` are those that band->costs is for. */
static int fill(const Band *band, const int32_t *words, int same, int *costs) {
    const int *above = band->costs;
    for (int i = same + 1; i <= band->length; i++, above = costs) {
        int *cell = costs + (size_t)i * band->width;
        int left = FAR, diagonal = cost_at(band, above, i - 1, band->first[i] - 1);
        for (int j = band->first[i]; j < band->end[i]; j++) {
            int up = cost_at(band, above, i - 1, j);
            int replaced = j ? diagonal + (words[i - 1] != band->reference[j - 1]) : FAR;
            *cell++ = left = min(replaced, min(up, left) + 1);
            diagonal = up;
        }
    }
    return cost_at(band, above, band->length, band->reference_length);
}

static void align(const Band *band, const int32_t *words, int *after, int *wrong, int *missed) {
    for (int i = band->length, j = band->reference_length; i > 0 || j > 0;) {
        int cost = cost_at(band, band->costs, i, j);
        int differ = i && j && words[i - 1] != band->reference[j - 1];
        if (i && j && cost == cost_at(band, band->costs, i - 1, j - 1) + differ) {
            after[j] = i;
            wrong[--i] = missed[--j] = differ;
        } else if (!j || (i && cost == cost_at(band, band->costs, i - 1, j) + 1)) {
            wrong[--i] = 1;
        } else {
            after[j] = i;
            missed[--j] = 1;
        }
    }
    after[0] = 0;
}

/* Returns how many of the first words stay in place. */
static int shift_words(const int32_t *words, int length, Shift shift, int32_t *out) {
    int start = shift.start, size = shift.size;
    int place = shift.target > start + size ? shift.target - size : min(shift.target, length - size);
    memcpy(out, words, length * sizeof *words);
    if (place < start) memcpy(out + place + size, words + place, (start - place) * sizeof *words);
    else memcpy(out + start, words + start + size, (place - start) * sizeof *words);
    memcpy(out + place, words + start, size * sizeof *words);
    return min(place, start);
}

static bool is_better(Shift a, Shift b) {
    if (a.gain != b.gain) return a.gain > b.gain;
    if (a.size != b.size) return a.size > b.size;
    return a.start != b.start ? a.start < b.start : a.target < b.target;
}

/* `scratch` has room for 2 * (length + reference_length) + 1 numbers. */
static Shift best_shift(const Band *band, const int32_t *words, int distance, int *scratch,
                        int *trials) {
    int length = band->length, reference_length = band->reference_length;
    int *shifted = scratch, *wrong = shifted + length, *missed = wrong + length;
    int *after = missed + reference_length;
    align(band, words, after, wrong, missed);
    Shift best = {0};
    for (int start = 0; start < length; start++) {
        int end = min(start + MAX_OFFSET + 1, reference_length);
        for (int at = max(start - MAX_OFFSET, 0); at < end; at++) {
            int longest = min(MAX_BLOCK, min(length - start, reference_length - at));
            bool has_wrong = false, has_missed = false;
            for (int size = 1; size <= longest; size++) {
                if (words[start + size - 1] != band->reference[at + size - 1]) break;
                has_wrong |= wrong[start + size - 1];
                has_missed |= missed[at + size - 1];
                bool is_there = start < after[at + 1] && after[at + 1] <= start + size;
                if (!has_wrong || !has_missed || is_there) continue;
                for (int j = at; j <= at + size; j++) {
                    if (j > at && after[j] == after[j - 1]) continue;
                    if (++*trials >= MAX_TRIALS) return (Shift){0};
                    Shift shift = {0, size, start, after[j]};
                    int same = shift_words(words, length, shift, shifted);
                    shift.gain = distance - fill(band, shifted, same, band->trial_costs);
                    if (is_better(shift, best)) best = shift;
                }
            }
        }
    }
    return best;
}

int count_edits(const int32_t *candidate, int length, const int32_t *reference,
                int reference_length, int *trials) {
    *trials = 0;
    if (!length || !reference_length) return length + reference_length;
    double slope = (double)reference_length / length;
    int reach = slope / 2 > BAND ? (int)ceil(slope / 2 + BAND) : BAND;
    size_t rows = (size_t)length + 1, cells = rows * 2 * reach;
    int *memory = malloc((5 * rows + 2 * cells + 2 * (size_t)reference_length) * sizeof(int));
    if (!memory) return -1;
    Band band = {reference, length, reference_length, 2 * reach, memory, memory + rows,
                 memory + 2 * rows, memory + 2 * rows + cells};
    int *words = band.trial_costs + cells, *scratch = words + length;
    for (int i = 0; i <= length; i++) {
        int middle = (int)(i * slope);
        band.first[i] = max(middle - reach, 0);
        band.end[i] = i ? min(middle + reach, reference_length + 1) : reference_length + 1;
    }

    memcpy(words, candidate, length * sizeof *words);
    for (int shifts = 0, same = 0;; shifts++) {
        int distance = fill(&band, words, same, band.costs);
        Shift shift = best_shift(&band, words, distance, scratch, trials);
        if (shift.gain <= 0) {
            free(memory);
            return shifts + distance;
        }
        same = shift_words(words, length, shift, scratch);
        memcpy(words, scratch, length * sizeof *words);
    }
}
