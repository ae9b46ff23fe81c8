/* The scorer's hot loops, on arrays of numbers. scoring/ has them in Python as well. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The classes of scoring/tokenizers.py. */
enum { PLAIN, ALONE, MARK, DIGIT, DASH };

/* Writes `text` to `out`, which has room for 3 * length, with spaces around the characters that
 * stand alone. Returns the length written. Code points past `classes` are PLAIN. */
size_t space_out(const uint32_t *text, size_t length, const uint8_t *classes, size_t class_count,
                 uint32_t *out);

/* One candidate and its references. Text 0 is the candidate. */
typedef struct {
    const uint32_t *chars; /* all texts, end to end: fewer than 2^30 code points */
    const size_t *bounds;  /* text i is chars[bounds[i]] up to chars[bounds[i + 1]] */
    size_t text_count;
} Segment;

/* Memory that is kept from one segment to the next. Start it zeroed, and free `data`. */
typedef struct {
    void *data;
    size_t size;
} Buffer;

/* Makes room for `size` bytes, losing the contents. False if there is no memory. */
bool reserve(Buffer *buffer, size_t size);

/* Adds to zeroed rows, laid out as in scoring/ngrams.py: `pooled` has 1 + order numbers, and
 * `pairs` has 2 + order for each reference. False if there is no memory. */
bool count_segment(const Segment *segment, size_t order, bool by_character, Buffer *scratch,
                   int64_t *pooled, int64_t *pairs);

/* TER's edits between two lists of fewer than 2^20 numbered words, or -1 if there is no memory.
 * `trials` gets the number of shifts that were tried. */
int count_edits(const int32_t *candidate, int length, const int32_t *reference,
                int reference_length, int *trials);
