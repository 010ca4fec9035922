#include "os/pool.h"

#include "os/thread.h"

#include <stdatomic.h>

struct pool {
    const char *thread_name;
    size_t max_threads;
    pthread_mutex_t mutex;
    pthread_cond_t has_work;
    struct list queue;
    size_t queued_count, idle_count;
    ARRAY(pthread_t) threads;
    bool ending;
};

struct pool *pool_new(const char *thread_name, int max_threads) {
    ASSERT(max_threads > 0);
    struct pool *pool = NEW(struct pool);
    pool->thread_name = thread_name;
    pool->max_threads = (size_t)max_threads;
    mutex_init(&pool->mutex);
    ASSERT(pthread_cond_init(&pool->has_work, NULL) == 0);
    return pool;
}

void pool_free(struct pool *pool) {
    if (!pool)
        return;
    mutex_lock(&pool->mutex);
    pool->ending = true;
    pthread_cond_broadcast(&pool->has_work);
    mutex_unlock(&pool->mutex);
    for (size_t i = 0; i < pool->threads.count; i++)
        thread_join(pool->threads.items[i]);
    ARRAY_FREE(&pool->threads);
    pthread_cond_destroy(&pool->has_work);
    mutex_destroy(&pool->mutex);
    free(pool);
}

static struct job *take_job(struct pool *pool) {
    mutex_lock(&pool->mutex);
    pool->idle_count++;
    while (list_is_empty(&pool->queue) && !pool->ending)
        pthread_cond_wait(&pool->has_work, &pool->mutex);
    pool->idle_count--;
    struct job *job = LIST_FIRST_ITEM(&pool->queue, struct job, link);
    if (job) {
        list_remove(&pool->queue, &job->link);
        pool->queued_count--;
    }
    mutex_unlock(&pool->mutex);
    return job;
}

static void finish_job(struct task *task) {
    struct job *job = CONTAINER_OF(task, struct job, task);
    job->done(job);
}

static void *run_jobs(void *pool) {
    thread_give_way();
    for (struct job *job; (job = take_job(pool));) {
        bool reports_back = job->done != NULL;
        job->work(job);
        if (reports_back)
            loop_post(job->loop, &job->task, finish_job);
    }
    return NULL;
}

void pool_submit(struct pool *pool, struct job *job, void (*work)(struct job *job),
                 struct loop *loop, void (*done)(struct job *job)) {
    *job = (struct job){.work = work, .done = done, .loop = loop};
    mutex_lock(&pool->mutex);
    list_append(&pool->queue, &job->link);
    pool->queued_count++;
    /* While the pool is ending, only its own threads submit, and they will see the job. */
    if (pool->queued_count > pool->idle_count && pool->threads.count < pool->max_threads &&
        !pool->ending)
        ARRAY_PUSH(&pool->threads, thread_start(pool->thread_name, run_jobs, pool));
    pthread_cond_signal(&pool->has_work);
    mutex_unlock(&pool->mutex);
}

struct parallel_run {
    atomic_size_t next;
    size_t count;
    void (*visit)(void *context, size_t index);
    void *context;
};

static void *visit_remaining(void *argument) {
    struct parallel_run *run = argument;
    for (size_t index; (index = atomic_fetch_add(&run->next, 1)) < run->count;)
        run->visit(run->context, index);
    return NULL;
}

void parallel_each(size_t count, int max_threads, void (*visit)(void *context, size_t index),
                   void *context) {
    enum { ITEMS_WORTH_A_THREAD = 8 };
    struct parallel_run run = {.count = count, .visit = visit, .context = context};
    ARRAY(pthread_t) threads = {0};
    while (threads.count + 1 < MIN((size_t)max_threads, count / ITEMS_WORTH_A_THREAD))
        ARRAY_PUSH(&threads, thread_start("klamm-parallel", visit_remaining, &run));
    visit_remaining(&run);
    for (size_t i = 0; i < threads.count; i++)
        thread_join(threads.items[i]);
    ARRAY_FREE(&threads);
}
