/* The process's worker threads. */
#ifndef LIVEBEAM_POOL_H
#define LIVEBEAM_POOL_H

typedef void (*Task)(void *job, int index);

/* Threads that share a job from now on, the caller included. Returns how many could be had. */
int pool_resize(int threads);
int pool_size(void);

/* Runs task(job, i) for each i below `count`, and returns when all are done. */
void pool_run(Task task, void *job, int count);

#endif
