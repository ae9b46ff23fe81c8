/* The process's worker threads. One caller at a time may use them. */
#ifndef LIVEBEAM_POOL_H
#define LIVEBEAM_POOL_H

enum { MOST_LANES = 64, MOST_TASKS = 64 };

/* A job has lanes that never wait for each other. A lane is a series of stages, and a stage has
 * tasks that can run at once. */
typedef struct {
    int lanes;
    /* Moves a lane on to its next stage, or its first. Returns the stage's tasks, or 0 at the end. */
    int (*advance)(void *data, int lane);
    void (*run)(void *data, int lane, int task, int tasks, int thread);
    void *data;
} Job;

/* Threads that share a job from now on, the caller included. Returns how many could be had. */
int pool_resize(int threads);
int pool_size(void);

/* Returns when every lane has ended. */
void pool_run(Job job);

#endif
