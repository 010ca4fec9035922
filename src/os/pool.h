/* os/pool.h: a bounded number of threads for work that may block. They start when first needed.
 * Threads: any. */
#pragma once

#include "base/list.h"
#include "os/loop.h"

struct pool;

/* It lives inside its submitter's data, so the queue is bounded by whatever bounds those. */
struct job {
    void (*work)(struct job *job);
    void (*done)(struct job *job);
    struct loop *loop;
    struct link link;
    struct task task;
};

struct pool *pool_new(const char *thread_name, int max_threads);
/* Finishes the work of every job submitted so far, then ends the threads. Takes NULL. */
void pool_free(struct pool *pool);

/* Runs `work` on a pool thread, then `done` on `loop`. With a null `done` the pool does not touch
 * the job once `work` has begun, so `work` may free it. */
void pool_submit(struct pool *pool, struct job *job, void (*work)(struct job *job),
                 struct loop *loop, void (*done)(struct job *job));

/* Calls `visit(context, i)` for each i below `count`, on at most `max_threads` threads including
 * the caller's, and returns when all are done. */
void parallel_each(size_t count, int max_threads, void (*visit)(void *context, size_t index),
                   void *context);
