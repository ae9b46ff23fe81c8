/* Clipped n-gram matches.
 *
 * A word or n-gram is named by the position at which the candidate first has it. An n-gram is then
 * a pair of names, its first n - 1 tokens' and its last token's, so every order costs the same and
 * no hash collision can change a count. What the candidate lacks is ABSENT, as are its extensions.
 */
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "ngrams.h"

#define ABSENT UINT32_MAX
#define GOLDEN 0x9E3779B97F4A7C15u

/* Open addressing, at most a quarter full. A slot holds a name, or ABSENT. */
typedef struct {
    uint32_t *slots;
    size_t mask;
    int shift;
} HashTable;

/* What is known about one of the candidate's words or n-grams. */
typedef struct {
    uint64_t key;    /* a word's hash, or an n-gram's pair of names */
    uint32_t start;  /* a word's span in chars */
    uint32_t length;
    uint32_t count;  /* in the candidate */
    uint32_t reader; /* the reference that `seen` is for */
    uint32_t seen;   /* matches with that reference */
    uint32_t most;   /* matches with the reference that has most */
} Entry;

typedef struct {
    HashTable table;
    Entry *entries;   /* [candidate tokens] */
    size_t *bounds;   /* [texts + 1] as Segment.bounds, but into `tokens` */
    uint32_t *tokens; /* [all tokens] code points, or the names of words */
    uint32_t *names;  /* [all tokens] the name of the n-gram that starts at each */
} Work;

bool reserve(Buffer *buffer, size_t size) {
    if (buffer->data && size <= buffer->size) return true;
    free(buffer->data);
    buffer->data = malloc(size ? size : 1);
    buffer->size = buffer->data ? size : 0;
    return buffer->data != NULL;
}

static int table_bits(size_t entries) {
    int bits = 4;
    while (((size_t)1 << bits) < 4 * entries) bits++;
    return bits;
}

static void clear(HashTable *table, size_t entries) {
    int bits = table_bits(entries);
    table->mask = ((size_t)1 << bits) - 1;
    table->shift = 64 - bits;
    memset(table->slots, 0xFF, sizeof(uint32_t) << bits);
}

static inline size_t first_slot(const HashTable *table, uint64_t key) {
    return (key ^ key >> 29) * GOLDEN >> table->shift;
}

static inline uint32_t *find_word(Work *work, const uint32_t *chars, uint64_t hash, size_t start,
                                  size_t length) {
    for (size_t i = first_slot(&work->table, hash);; i = (i + 1) & work->table.mask) {
        uint32_t *slot = &work->table.slots[i];
        if (*slot == ABSENT) return slot;
        const Entry *entry = &work->entries[*slot];
        if (entry->key == hash && entry->length == length &&
            !memcmp(chars + entry->start, chars + start, length * sizeof *chars))
            return slot;
    }
}

static inline uint32_t *find_ngram(Work *work, uint64_t key) {
    for (size_t i = first_slot(&work->table, key);; i = (i + 1) & work->table.mask) {
        uint32_t *slot = &work->table.slots[i];
        if (*slot == ABSENT || work->entries[*slot].key == key) return slot;
    }
}

/* Splits where str.split() does. */
static void name_words(const Segment *segment, Work *work) {
    const uint32_t *chars = segment->chars;
    size_t count = 0;
    clear(&work->table, (segment->bounds[1] + 1) / 2);
    for (size_t text = 0; text < segment->text_count; text++) {
        size_t end = segment->bounds[text + 1];
        work->bounds[text] = count;
        for (size_t i = segment->bounds[text]; i < end; i++) {
            size_t start = i;
            uint64_t hash = 0;
            for (; i < end && !Py_UNICODE_ISSPACE(chars[i]); i++) hash = (hash + chars[i]) * GOLDEN;
            if (i == start) continue;
            uint32_t *slot = find_word(work, chars, hash, start, i - start);
            if (text == 0 && *slot == ABSENT) {
                *slot = count;
                work->entries[count] = (Entry){.key = hash, .start = start, .length = i - start};
            }
            work->tokens[count++] = *slot;
        }
    }
    work->bounds[segment->text_count] = count;
}

static void name_candidate_ngrams(Work *work, size_t n) {
    size_t count = work->bounds[1] - n + 1;
    clear(&work->table, count);
    for (size_t i = 0; i < count; i++) {
        uint64_t key = (uint64_t)work->names[i] << 32 | work->tokens[i + n - 1];
        uint32_t *slot = find_ngram(work, key);
        if (*slot == ABSENT) {
            *slot = i;
            work->entries[i] = (Entry){.key = key};
        }
        work->entries[*slot].count++;
        work->names[i] = *slot;
    }
}

/* Returns the matches with this reference, and adds to `pooled` those that no earlier one had. */
static int64_t match_reference(Work *work, size_t text, size_t n, int64_t *pooled) {
    int64_t matches = 0, fresh = 0;
    for (size_t i = work->bounds[text], end = work->bounds[text + 1]; i + n <= end; i++) {
        if (work->names[i] == ABSENT) continue;
        uint64_t key = (uint64_t)work->names[i] << 32 | work->tokens[i + n - 1];
        uint32_t name = work->names[i] = *find_ngram(work, key);
        if (name == ABSENT) continue;
        Entry *entry = &work->entries[name];
        uint32_t seen = entry->reader == text ? entry->seen : 0;
        bool counts = seen < entry->count, is_fresh = counts && seen == entry->most;
        entry->reader = text;
        entry->seen = seen + counts;
        entry->most += is_fresh;
        matches += counts;
        fresh += is_fresh;
    }
    *pooled += fresh;
    return matches;
}

static bool lay_out(const Segment *segment, bool by_character, Buffer *scratch, Work *work) {
    size_t texts = segment->text_count, chars = segment->bounds[texts];
    size_t entries = by_character ? segment->bounds[1] : (segment->bounds[1] + 1) / 2;
    size_t slots = (size_t)1 << table_bits(entries);
    size_t size = entries * sizeof(Entry) + (texts + 1) * sizeof(size_t) +
                  (slots + 2 * chars) * sizeof(uint32_t);
    if (!reserve(scratch, size)) return false;
    work->entries = scratch->data;
    work->bounds = (size_t *)(work->entries + entries);
    work->table.slots = (uint32_t *)(work->bounds + texts + 1);
    work->tokens = work->table.slots + slots;
    work->names = work->tokens + chars;
    return true;
}

bool count_segment(const Segment *segment, size_t order, bool by_character, Buffer *scratch,
                   int64_t *pooled, int64_t *pairs) {
    Work work;
    size_t texts = segment->text_count, width = 2 + order;
    if (!lay_out(segment, by_character, scratch, &work)) return false;
    if (by_character) {
        memcpy(work.bounds, segment->bounds, (texts + 1) * sizeof(size_t));
        memcpy(work.tokens, segment->chars, segment->bounds[texts] * sizeof(uint32_t));
    } else {
        name_words(segment, &work);
    }

    size_t length = work.bounds[1];
    pooled[0] = length;
    for (size_t text = 1; text < texts; text++) {
        const uint32_t *reference = work.tokens + work.bounds[text];
        size_t reference_length = work.bounds[text + 1] - work.bounds[text], aligned = 0;
        for (size_t i = 0; i < length && i < reference_length; i++)
            aligned += work.tokens[i] == reference[i];
        pairs[(text - 1) * width] = reference_length;
        pairs[(text - 1) * width + 1] = aligned;
    }

    memset(work.names, 0, work.bounds[texts] * sizeof(uint32_t)); /* all 0-grams are alike */
    for (size_t n = 1; n <= order && n <= length; n++) {
        name_candidate_ngrams(&work, n);
        for (size_t text = 1; text < texts; text++)
            pairs[(text - 1) * width + 1 + n] = match_reference(&work, text, n, &pooled[n]);
        if (pooled[n] == 0) break;
    }
    return true;
}
