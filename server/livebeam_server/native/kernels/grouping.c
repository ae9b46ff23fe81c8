/* Which rows go together: into a thread's lane, and into one pass over the cache. */
#include <stdlib.h>
#include <string.h>

#include "program.h"

int beam_edge(const Batch *batch, int row, int end) {
    const int32_t *sources = batch->source.last;
    for (int edge = row; sources && row > 0 && edge < smaller(row + ATTENDING_ROWS, end); edge++)
        if (sources[edge] != sources[edge - 1]) return edge;
    return row;
}

/* A row that follows another row of the same run must be in its lane. */
int cut_lanes(const Batch *batch, bool is_ordered, int wanted, int *edges, int32_t *scratch) {
    const int rows = batch->rows;
    int32_t *ties = scratch;           /* the last row that each row must be with */
    int32_t *writers = scratch + rows; /* the row that writes each slot, where that row agrees */
    for (int row = 0; row < rows && wanted > 1; row++) {
        ties[row] = row;
        if (batch->slots) writers[batch->slots[row]] = row;
    }
    for (int row = 0; row < rows && wanted > 1 && is_ordered && batch->slots; row++) {
        const int before = batch->own.links[batch->slots[row]];
        if (batch->own.positions[row] == 0 || before < 0 || before >= batch->slot_count) continue;
        const int other = writers[before];
        if (other >= 0 && other < rows && batch->slots[other] == before)
            ties[smaller(row, other)] = greater(ties[smaller(row, other)], greater(row, other));
    }
    int lanes = edges[0] = 0;
    for (int row = 1, tied = 0, latest = 0; row <= rows && lanes + 1 < wanted; row++) {
        if ((tied = greater(tied, ties[row - 1])) >= row) continue;
        const int aim =
            beam_edge(batch, edges[lanes] + (rows - edges[lanes]) / (wanted - lanes), rows);
        if (row >= aim) {
            const int cut =
                latest > edges[lanes] && (row == rows || aim - latest < row - aim) ? latest : row;
            if (cut < rows) edges[++lanes] = cut;
        }
        latest = row;
    }
    edges[++lanes] = rows;
    return lanes;
}

size_t attention_scratch(int longest) {
    return (size_t)ATTENDING_ROWS * longest * (2 * sizeof(half *) + 8 * sizeof(float));
}

typedef struct {
    const half *cache;
    size_t entry_size;
    int slot_count, most_rows;
    Context context;
} Source;

/* Takes rows from `row` on into the group, while they start as the first does. */
static bool group_rows(const Source *s, int row, int end, Group *group) {
    const Context c = s->context;
    const half **first = group->entries;
    for (group->rows = 0; group->rows < s->most_rows && row < end; group->rows++, row++) {
        const half **own = first + group->rows * group->room;
        const int length = group->lengths[group->rows] =
            c.window ? smaller(c.lengths[row], c.window) : c.lengths[row];
        int t = length - 1;
        for (int slot = c.last[row]; t >= 0; t--, slot = c.links[slot]) {
            if (slot < 0 || slot >= s->slot_count) return false;
            own[t] = s->cache + s->entry_size * slot;
            /* Chains that have met stay together. */
            if (own != first && t < group->lengths[0] && own[t] == first[t]) break;
        }
        if (own == first) group->shared = length;
        else if (t < 0) break;
        else memcpy(own, first, t * sizeof *own), group->shared = smaller(group->shared, t + 1);
    }
    return true;
}

bool attend_rows_of(const Kernels *kernels, Attention a, const half *cache, int slot_count,
                    Context context, int first, int end, int first_head, int end_head,
                    void *scratch) {
    const Source source = {cache, 2 * (size_t)a.heads.keys * a.heads.size, slot_count,
                           a.heads.size % LEAST_PART ? 1 : ATTENDING_ROWS, context};
    int longest = 0;
    for (int row = first; row < end; row++) longest = greater(longest, context.lengths[row]);
    const half **entries = scratch;
    a.group = (Group){.room = longest, .entries = entries};
    a.next = (Group){.room = longest, .entries = entries + ATTENDING_ROWS * longest};
    float *scores = (float *)(entries + 2 * ATTENDING_ROWS * longest);
    if (!group_rows(&source, first, end, &a.group)) return false;
    for (int row = first, moved = first; row < end; row += moved) {
        a.positions += moved, a.queries += moved * a.stride, a.out += moved * a.out_stride;
        if (a.shares) a.weights += moved * a.heads.queries * a.longest;
        moved = a.group.rows;
        if (!group_rows(&source, row + moved, end, &a.next)) return false;
        kernels->attend(&a, first_head, end_head, scores);
        const Group done = a.group;
        a.group = a.next, a.next = done;
    }
    return true;
}

size_t blocked_scratch(int length, int size) {
    return blocked_floats(length, size) * sizeof(float) + length * sizeof(half *);
}

bool attend_together(const Kernels *kernels, Blocked b, const half *cache, int slot_count,
                     Context context, int first_head, int end_head, void *scratch) {
    const Source source = {cache, 2 * (size_t)b.heads.keys * b.heads.size, slot_count, 1, context};
    b.length = context.lengths[0];
    Group group = {.entries = (void *)((float *)scratch + blocked_floats(b.length, b.heads.size))};
    if (!group_rows(&source, 0, 1, &group)) return false;
    b.entries = group.entries;
    for (int head = first_head; head < end_head; head++) kernels->attend_blocked(&b, head, scratch);
    return true;
}

bool convolve_rows(const Kernels *kernels, Convolution c, const half *cache, int slot_count,
                   Context context, void *scratch) {
    const Source source = {cache, 2 * (size_t)c.width, slot_count, 1, context};
    Group group = {.entries = scratch};
    if (!group_rows(&source, 0, 1, &group)) return false;
    c.entries = group.entries, c.length = context.lengths[0];
    kernels->convolve(&c);
    return true;
}
