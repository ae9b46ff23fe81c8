#include "ngrams.h"

static inline int class_of(uint32_t c, const uint8_t *classes, size_t class_count) {
    return c < class_count ? classes[c] : PLAIN;
}

size_t space_out(const uint32_t *text, size_t length, const uint8_t *classes, size_t class_count,
                 uint32_t *out) {
    size_t written = 0;
    int previous = PLAIN;
    bool holds = true; /* whether the previous character holds on to a mark that follows it */
    for (size_t i = 0; i < length; i++) {
        int class = class_of(text[i], classes, class_count);
        if (class == PLAIN) {
            out[written++] = text[i];
            holds = false;
            previous = PLAIN;
            continue;
        }
        bool alone;
        if (class == MARK) {
            alone = !holds ||
                    (i + 1 < length && class_of(text[i + 1], classes, class_count) != DIGIT);
            holds = !holds;
        } else {
            alone = class == ALONE || (class == DASH && previous == DIGIT);
            holds = class == DIGIT;
        }
        if (alone) out[written++] = ' ';
        out[written++] = text[i];
        if (alone) out[written++] = ' ';
        previous = class;
    }
    return written;
}
