/* Threads claim tasks one at a time, and the caller works too. So a job never waits for a worker
 * that is asleep, or that has lost its core to the server's event loop, to get started.
 *
 * Each thread starts on its own run of neighbouring tasks, so that what it prefetches for the next
 * task reaches the right core. Then it helps with the others' runs. */
#include "pool.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

/* Long enough to bridge the Python between two kernels, which is far shorter than waking takes. */
#define SPIN_NANOSECONDS 100000
#define MOST_RUNS 64

static pthread_mutex_t one_job = PTHREAD_MUTEX_INITIALIZER, sleep_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t job_posted = PTHREAD_COND_INITIALIZER, job_done = PTHREAD_COND_INITIALIZER;
static int started = 1;
static atomic_int wanted = 1;

static struct {
    _Alignas(64) atomic_int unclaimed;
    atomic_int unfinished;
    Task task; /* these four are stable while any task is unfinished */
    void *job;
    int count, run_count;
    _Alignas(64) atomic_int sleepers;
    atomic_bool caller_sleeps;
    struct { _Alignas(64) atomic_int next; } runs[MOST_RUNS];
} pool;

static int64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

/* Waits briefly for a counter to be zero, or not to be, yielding to whoever needs the core. */
static bool spin_until(atomic_int *counter, bool zero) {
    for (int64_t deadline = 0;; sched_yield()) {
        for (int i = 0; i < 128; i++) {
            if ((atomic_load(counter) == 0) == zero) return true;
#if defined(__x86_64__)
            __builtin_ia32_pause();
#elif defined(__aarch64__)
            __asm__ volatile("yield");
#endif
        }
        if (!deadline) deadline = now() + SPIN_NANOSECONDS;
        else if (now() > deadline) return false;
    }
}

static void wake(pthread_cond_t *condition) {
    pthread_mutex_lock(&sleep_lock);
    pthread_mutex_unlock(&sleep_lock);
    pthread_cond_broadcast(condition);
}

static int run_start(int run) { return (int)((int64_t)pool.count * run / pool.run_count); }

/* The thread has taken one from `unclaimed`, so some run still holds a task for it. */
static int next_task(int thread) {
    for (int run = thread % pool.run_count;; run = (run + 1) % pool.run_count) {
        int task = atomic_fetch_add(&pool.runs[run].next, 1);
        if (task < run_start(run + 1)) return task;
    }
}

static void run_tasks(int thread) {
    int left = atomic_load(&pool.unclaimed);
    while (left > 0) {
        if (!atomic_compare_exchange_weak(&pool.unclaimed, &left, left - 1)) continue;
        pool.task(pool.job, next_task(thread));
        if (atomic_fetch_sub(&pool.unfinished, 1) == 1 && atomic_load(&pool.caller_sleeps))
            wake(&job_done);
        left = atomic_load(&pool.unclaimed);
    }
}

static void *work(void *argument) {
    const int number = (int)(intptr_t)argument;
    for (;;) {
        while (number < atomic_load(&wanted) && spin_until(&pool.unclaimed, false))
            run_tasks(number);
        pthread_mutex_lock(&sleep_lock);
        atomic_fetch_add(&pool.sleepers, 1);
        if (number >= atomic_load(&wanted) || atomic_load(&pool.unclaimed) == 0)
            pthread_cond_wait(&job_posted, &sleep_lock);
        atomic_fetch_sub(&pool.sleepers, 1);
        pthread_mutex_unlock(&sleep_lock);
    }
    return NULL;
}

int pool_resize(int threads) {
    pthread_mutex_lock(&one_job);
    for (pthread_t thread; started < threads; started++) {
        if (pthread_create(&thread, NULL, work, (void *)(intptr_t)started) != 0) break;
        pthread_detach(thread);
    }
    threads = threads < started ? threads : started;
    atomic_store(&wanted, threads);
    pthread_mutex_unlock(&one_job);
    return threads;
}

int pool_size(void) { return atomic_load(&wanted); }

void pool_run(Task task, void *job, int count) {
    if (count <= 1 || pool_size() == 1) {
        for (int i = 0; i < count; i++) task(job, i);
        return;
    }
    pthread_mutex_lock(&one_job);
    pool.task = task, pool.job = job, pool.count = count;
    pool.run_count = pool_size() < MOST_RUNS ? pool_size() : MOST_RUNS;
    for (int run = 0; run < pool.run_count; run++) atomic_store(&pool.runs[run].next, run_start(run));
    atomic_store(&pool.unfinished, count);
    atomic_store(&pool.unclaimed, count);
    if (atomic_load(&pool.sleepers) > 0) wake(&job_posted);
    run_tasks(0);
    if (!spin_until(&pool.unfinished, true)) {
        /* A worker lost its core in mid-task. Sleeping offers it this one. */
        pthread_mutex_lock(&sleep_lock);
        atomic_store(&pool.caller_sleeps, true);
        while (atomic_load(&pool.unfinished) > 0) pthread_cond_wait(&job_done, &sleep_lock);
        atomic_store(&pool.caller_sleeps, false);
        pthread_mutex_unlock(&sleep_lock);
    }
    pthread_mutex_unlock(&one_job);
}
