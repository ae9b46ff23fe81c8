/* One row's softmax and best tokens, from estimates of its logits.
 *
 * The estimates come from the whole int8 layer, or from a screen: a low-rank copy of it. The best
 * of them become candidates, which are scored in full from the float16 weights. The softmax's
 * denominator is the candidates' sum plus the estimated rest, and depends on nothing that was
 * asked. Every logit that is reported is a full one.
 */
#include <math.h>
#include <string.h>

#include "program.h"

typedef struct {
    int first;  /* candidates that a row starts with */
    int spread; /* candidates for each token that it must report */
} Depth;

static const Depth WHOLE = {16, 2}, SCREENED = {96, 8};
/* A screened row then takes every token whose estimated log-probability is above minus this much,
 * and this many times the error that the first estimates turned out to have. So a row looks further
 * when it is unsure of the next token, or when its state is unlike those the screen was fitted to.
 */
static const float MARGIN = 6.5f, ERRORS = 3;
/* Tokens from the rest, whose errors say how far off a screen's estimate of the rest's sum is. */
enum { SAMPLES = 48 };

typedef struct {
    const Kernels *kernels;
    const Instruction *select;
    const float *state;
    Estimate *estimates, *maxima;
    int groups, floor, count;
    int32_t *tokens; /* [count] */
    float *logits;   /* [count] */
    float *masses;    /* [strips] */
    Estimate *values; /* [count]: what they were estimated at */
} Candidates;

size_t selection_scratch(int vocabulary) {
    return (padded_outputs(vocabulary) + 64) *
           (sizeof(int32_t) + sizeof(float) + 2 * sizeof(Estimate));
}

static void score_in_full(const Candidates *c, const int32_t *tokens, int count, float *logits) {
    const Instruction *select = c->select;
    c->kernels->dot_rows(c->state, select->table, select->width, tokens, count, logits);
    for (int i = 0; i < count && select->numbers; i++) logits[i] += select->numbers[tokens[i]];
}

/* Returns how many it added. */
static int add_candidates(Candidates *c, int wanted, int least) {
    int32_t *tokens = c->tokens + c->count;
    c->floor = c->kernels->find_floor(c->maxima, c->groups, smaller(wanted, c->groups / 2), least);
    const int added = c->kernels->take_from(c->floor, c->estimates, c->groups, c->maxima, tokens,
                                            c->values + c->count);
    score_in_full(c, tokens, added, c->logits + c->count);
    c->count += added;
    return added;
}

/* offset: a logit less its estimate, but for the error. */
static void look_further(Candidates *c, float offset) {
    float squares = 0;
    for (int i = 0; i < c->count; i++) {
        const float error = c->logits[i] - offset - c->values[i] / ESTIMATE_UNITS;
        squares += error * error;
    }
    const float margin = MARGIN + ERRORS * sqrtf(squares / (float)c->count);
    const float floor =
        (c->kernels->log_sum_exp(c->logits, c->count) - margin - offset) * ESTIMATE_UNITS;
    if (floor < (float)c->floor) add_candidates(c, c->groups, (int)fmaxf(floor, LOWEST_ESTIMATE));
}

/* Scores tokens at even steps through the rest's estimated mass, and returns what their errors add
 * to the log of that mass. */
static float sample_excess(const Candidates *c, double total, float offset) {
    int32_t tokens[SAMPLES];
    float logits[SAMPLES], sum = 0, squares = 0;
    double passed = 0;
    for (int n = 0, strip = 0; n < SAMPLES; n++) {
        const double aim = total * (n + 0.5) / SAMPLES;
        while (passed + c->masses[strip] < aim) passed += c->masses[strip++];
        float left = (float)(aim - passed);
        for (int token = strip * STRIP; token < (strip + 1) * STRIP && left >= 0; token++) {
            const float mass = rough_exponential(c->estimates[token], c->floor);
            if (mass > 0) tokens[n] = token, left -= mass;
        }
    }
    score_in_full(c, tokens, SAMPLES, logits);
    for (int n = 0; n < SAMPLES; n++) {
        const float error = logits[n] - offset - c->estimates[tokens[n]] / ESTIMATE_UNITS;
        const float bounded = fmaxf(fminf(error, 5), -5); /* so that no one token decides */
        sum += bounded, squares += bounded * bounded;
    }
    const float mean = sum / SAMPLES;
    return mean + (squares / SAMPLES - mean * mean) / 2;
}

static float log_of_rest(const Candidates *c, float offset) {
    const int size = c->groups * GROUP_SIZE;
    /* No mark may have any mass. */
    if (c->floor - 127 * 32 < EXCLUDED) return -INFINITY;
    c->kernels->sum_strips(c->estimates, size, c->floor, c->masses);
    double total = 0;
    for (int strip = 0; strip < size / STRIP; strip++) total += c->masses[strip];
    if (total == 0) return -INFINITY;
    if (c->select->mean_row) offset += sample_excess(c, total, offset);
    return offset + logf((float)total / LINE_EXCESS) + (float)c->floor / ESTIMATE_UNITS;
}

static float find_normalizer(Candidates *c, Depth depth) {
    const Instruction *select = c->select;
    float offset = 0;
    do add_candidates(c, depth.first - c->count, LOWEST_ESTIMATE);
    while (c->count < smaller(depth.first, select->table_rows));
    if (select->mean_row) {
        c->kernels->dot_rows(c->state, select->mean_row, select->width, &(int32_t){0}, 1, &offset);
        look_further(c, offset);
    }
    float parts[] = {c->kernels->log_sum_exp(c->logits, c->count), -INFINITY};
    if (c->count < select->table_rows) parts[1] = log_of_rest(c, offset);
    return c->kernels->log_sum_exp(parts, 2);
}

/* A token that a screen passed over may turn out likely, and is then missing from the denominator.
 * So it is added to its own, and its probability stays below one. */
static float passed_over(float logit, float normalizer) {
    if (isnan(logit - normalizer)) return NAN;
    return fminf(logit, normalizer) - log1pf(expf(-fabsf(logit - normalizer)));
}

/* The groups' maxima are found again, so that no time goes on looking at tokens that are left out. */
static void apply_mask(Candidates *c, const uint8_t *mask, int bytes) {
    typedef Estimate Eight __attribute__((vector_size(8 * sizeof(Estimate))));
    const Eight bits = {1, 2, 4, 8, 16, 32, 64, 128};
    for (int i = 0; i < bytes; i++) {
        Eight values, allowed = (bits & (Estimate)mask[i]) != 0;
        memcpy(&values, c->estimates + 8 * i, sizeof values);
        values = (values & allowed) | (~allowed & (Estimate)EXCLUDED);
        memcpy(c->estimates + 8 * i, &values, sizeof values);
    }
    c->kernels->find_maxima(c->estimates, c->groups, c->maxima);
}

/* Returns how many candidates are left. */
static int exclude(Candidates *c, const Query *query, int row) {
    const TokenLists excluded = query->excluded;
    const Masks masks = query->allowed;
    int left = c->count;
    if (!excluded.starts && !masks.count) return left;
    if (excluded.starts)
        for (int i = excluded.starts[row]; i < excluded.starts[row + 1]; i++)
            c->estimates[excluded.tokens[i]] = EXCLUDED;
    for (int i = 0; i < masks.count; i++)
        if (masks.rows[i] == row) apply_mask(c, masks.bits + (size_t)i * masks.bytes, masks.bytes);
    for (int i = 0; i < c->count; i++)
        if (c->estimates[c->tokens[i]] == EXCLUDED) c->logits[i] = -INFINITY, left--;
    return left;
}

int select_tokens(const Kernels *kernels, const Instruction *select, const float *state,
                  Estimate *estimates, const Query *query, int row, void *scratch) {
    const Depth depth = select->mean_row ? SCREENED : WHOLE;
    const int size = (int)padded_outputs(select->table_rows);
    Candidates c = {kernels,          select, state, estimates, .groups = size / GROUP_SIZE,
                    .tokens = scratch};
    c.logits = (float *)(c.tokens + size + 1), c.masses = c.logits + size;
    c.values = (Estimate *)(c.masses + size / STRIP);
    c.maxima = c.values + size + 1;
    for (int token = select->table_rows; token < size; token++) estimates[token] = TAKEN;
    kernels->find_maxima(estimates, c.groups, c.maxima);
    const float normalizer = query->normalizers[row] = find_normalizer(&c, depth);

    if (query->extra.starts) {
        const int first = query->extra.starts[row], count = query->extra.starts[row + 1] - first;
        score_in_full(&c, query->extra.tokens + first, count, query->extra_log_probs + first);
        for (int i = first; i < first + count; i++) {
            const float logit = query->extra_log_probs[i];
            const bool is_counted = !select->mean_row || estimates[query->extra.tokens[i]] == TAKEN;
            query->extra_log_probs[i] =
                (is_counted ? logit : passed_over(logit, normalizer)) - normalizer;
        }
    }

    const int counted = c.count,
              needed =
                  depth.spread * smaller(query->counts ? query->counts[row] : query->count, size);
    for (int left = exclude(&c, query, row); left < needed && c.floor > LOWEST_ESTIMATE;)
        left += add_candidates(&c, needed - left, LOWEST_ESTIMATE);
    for (int i = counted; i < c.count && select->mean_row; i++)
        c.logits[i] = passed_over(c.logits[i], normalizer);
    float *log_probs = query->log_probs + (size_t)row * query->count;
    int32_t *tokens = query->tokens + (size_t)row * query->count;
    const int found = kernels->largest(c.logits, c.count, query->count, log_probs, tokens);
    for (int i = 0; i < found; i++) log_probs[i] -= normalizer, tokens[i] = c.tokens[tokens[i]];
    for (int i = found; i < query->count; i++) log_probs[i] = -INFINITY, tokens[i] = 0;
    return c.count;
}

/* Every token's logit from the float16 weights, for the rows that are sampled from. */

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
