#include "server/broadcast.h"

struct visit {
    struct task task;
    struct broadcast *broadcast;
    struct shard *shard;
};

struct broadcast {
    void (*visit)(void *context, struct shard *shard, struct task *finished);
    void (*done)(void *context);
    void *context;
    int remaining;
    struct visit visits[];
};

static void count_answer(struct task *task) {
    struct broadcast *broadcast = CONTAINER_OF(task, struct visit, task)->broadcast;
    if (--broadcast->remaining > 0)
        return;
    broadcast->done(broadcast->context);
    free(broadcast);
}

static void answer(struct task *task) {
    struct shard *shard = CONTAINER_OF(task, struct visit, task)->shard;
    loop_post(shard->broker->control_loop, task, count_answer);
}

static void arrive(struct task *task) {
    struct visit *visit = CONTAINER_OF(task, struct visit, task);
    task->run = answer;
    visit->broadcast->visit(visit->broadcast->context, visit->shard, task);
}

void broadcast(struct broker *broker,
               void (*visit)(void *context, struct shard *shard, struct task *finished),
               void (*done)(void *context), void *context) {
    if (broker->shard_count == 0) {
        done(context);
        return;
    }
    struct broadcast *all =
        memory_alloc(sizeof(*all) + (size_t)broker->shard_count * sizeof(struct visit));
    *all = (struct broadcast){visit, done, context, broker->shard_count};
    for (int i = 0; i < broker->shard_count; i++) {
        all->visits[i] = (struct visit){.broadcast = all, .shard = broker->shards[i]};
        loop_post(broker->shards[i]->loop, &all->visits[i].task, arrive);
    }
}
