/* Each thread has a home lane, and helps with the others when its own has nothing for it. Tasks are
 * claimed one at a time, and the caller works too. So a job never waits for a worker that is
 * asleep, or that has lost its core to a neighbour, except to finish the one task that it holds.
 *
 * Threads that share a home start on different runs of neighbouring tasks, so that what one
 * prefetches for its next task reaches the right core. */
#include "program.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

/* Long enough to bridge another thread's task, since waking takes far longer. */
#define SPIN_NANOSECONDS 100000
#define MOST_THREADS 1024

static pthread_mutex_t sleep_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static pthread_t workers[MOST_THREADS];
static atomic_int size = 1;

typedef struct {
    _Alignas(64) _Atomic uint64_t unclaimed; /* a bit for each task */
    atomic_int tasks, unfinished;
} Lane;

static struct {
    Job job; /* stable while any task is unfinished */
    atomic_int lane_count;
    atomic_bool stopping;
    _Alignas(64) atomic_uint changes;
    atomic_int open_lanes, sleepers;
    Lane lanes[MOST_LANES];
} pool;

static int64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

/* Spins briefly, yielding to whoever needs the core. Then it sleeps, which offers this core to a
 * thread that has lost its own in mid-task. */
static void wait_for_change(unsigned seen) {
    for (int64_t deadline = 0;; sched_yield()) {
        for (int i = 0; i < 128; i++) {
            if (atomic_load(&pool.changes) != seen) return;
#if defined(__x86_64__)
            __builtin_ia32_pause();
#elif defined(__aarch64__)
            __asm__ volatile("yield");
#endif
        }
        if (!deadline) deadline = now() + SPIN_NANOSECONDS;
        else if (now() > deadline) break;
    }
    pthread_mutex_lock(&sleep_lock);
    atomic_fetch_add(&pool.sleepers, 1);
    if (atomic_load(&pool.changes) == seen) pthread_cond_wait(&changed, &sleep_lock);
    pthread_mutex_unlock(&sleep_lock);
}

static void announce_change(void) {
    atomic_fetch_add(&pool.changes, 1);
    if (atomic_load(&pool.sleepers) == 0) return;
    pthread_mutex_lock(&sleep_lock);
    atomic_store(&pool.sleepers, 0);
    pthread_mutex_unlock(&sleep_lock);
    pthread_cond_broadcast(&changed);
}

/* A stage of one task is run on the spot. */
static void advance(int number, int thread) {
    Lane *lane = &pool.lanes[number];
    int tasks;
    while ((tasks = pool.job.advance(pool.job.data, number)) == 1)
        pool.job.run(pool.job.data, number, 0, 1, thread);
    if (tasks == 0) {
        if (atomic_fetch_sub(&pool.open_lanes, 1) > 1) return;
    } else {
        atomic_store(&lane->tasks, tasks);
        atomic_store(&lane->unfinished, tasks);
        atomic_store(&lane->unclaimed, UINT64_MAX >> (64 - tasks));
    }
    announce_change();
}

/* Runs the first unclaimed task from `share` of the way along, or else the last. */
static bool run_task(int number, float share, int thread) {
    Lane *lane = &pool.lanes[number];
    for (uint64_t unclaimed = atomic_load(&lane->unclaimed); unclaimed;) {
        const int start = (int)(share * (float)atomic_load(&lane->tasks));
        const uint64_t onward = start < 64 ? unclaimed >> start << start : 0;
        const int task = onward ? __builtin_ctzll(onward) : 63 - __builtin_clzll(unclaimed);
        if (!atomic_compare_exchange_weak(&lane->unclaimed, &unclaimed,
                                          unclaimed ^ (uint64_t)1 << task))
            continue;
        /* The first stage is a single task that only starts the lane. */
        const int tasks = atomic_load(&lane->tasks);
        if (tasks > 1) pool.job.run(pool.job.data, number, task, tasks, thread);
        if (atomic_fetch_sub(&lane->unfinished, 1) == 1) advance(number, thread);
        return true;
    }
    return false;
}

static bool run_any_task(int thread) {
    const int lanes = atomic_load(&pool.lane_count);
    if (lanes == 0) return false;
    const int home = thread % lanes, housemates = (pool_size() - home + lanes - 1) / lanes;
    if (run_task(home, (float)(thread / lanes) / (float)housemates, thread)) return true;
    for (int other = 1; other < lanes; other++)
        if (run_task((home + other) % lanes, 1, thread)) return true;
    return false;
}

/* The caller, thread 0, works until the job ends. */
static void *work(void *argument) {
    const int thread = (int)(intptr_t)argument;
    for (;;) {
        const unsigned seen = atomic_load(&pool.changes);
        if (thread ? atomic_load(&pool.stopping) : atomic_load(&pool.open_lanes) == 0) return NULL;
        if (!run_any_task(thread)) wait_for_change(seen);
    }
}

int pool_size(void) { return atomic_load(&size); }

int pool_resize(int threads) {
    atomic_store(&pool.stopping, true);
    announce_change();
    for (int thread = 1; thread < pool_size(); thread++) pthread_join(workers[thread], NULL);
    atomic_store(&pool.stopping, false);
    atomic_store(&pool.lane_count, 0);
    int started = 1;
    while (started < threads && started < MOST_THREADS &&
           pthread_create(&workers[started], NULL, work, (void *)(intptr_t)started) == 0)
        started++;
    atomic_store(&size, started);
    return started;
}

void pool_run(Job job) {
    pool.job = job;
    atomic_store(&pool.lane_count, job.lanes);
    atomic_store(&pool.open_lanes, job.lanes);
    for (Lane *lane = pool.lanes; lane < pool.lanes + job.lanes; lane++) {
        atomic_store(&lane->tasks, 1);
        atomic_store(&lane->unfinished, 1);
        atomic_store(&lane->unclaimed, 1);
    }
    announce_change();
    work(0);
}
