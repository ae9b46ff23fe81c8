/* Every token's logit from the float16 weights, for the rows that are sampled from. */
#include "pool.h"
#include "program.h"

/* Tokens whose weights stay in the nearest cache while every row reads them. */
enum { CHUNK = 16 };

typedef struct {
    const Kernels *kernels;
    const float *states;
    int rows, width;
    const half *table;
    int tokens;
    float *logits;
    bool started;
} Scoring;

static int one_stage(void *data, int lane) {
    Scoring *s = data;
    if (s->started) return 0;
    s->started = true;
    return smaller(4 * pool_size(), MOST_TASKS);
}

static void score_share(void *data, int lane, int task, int tasks, int thread) {
    const Scoring *s = data;
    const int chunks = divide_up(s->tokens, CHUNK);
    for (int chunk = chunks * task / tasks; chunk < chunks * (task + 1) / tasks; chunk++) {
        const int first = chunk * CHUNK, count = smaller(CHUNK, s->tokens - first);
        int32_t tokens[CHUNK];
        for (int i = 0; i < count; i++) tokens[i] = first + i;
        for (size_t row = 0; row < (size_t)s->rows; row++)
            s->kernels->dot_rows(s->states + row * s->width, s->table, s->width, tokens, count,
                                 s->logits + row * s->tokens + first);
    }
}

void score_all_tokens(const Kernels *kernels, const float *states, int rows, int width,
                      const half *table, int tokens, float *logits) {
    Scoring scoring = {kernels, states, rows, width, table, tokens, logits, false};
    pool_run((Job){1, one_stage, score_share, &scoring});
}
