#include "os/loop_door.h"

#include "os/thread.h"

struct loop_door {
    pthread_mutex_t mutex;
    pthread_cond_t has_run;
    bool is_open;
};

struct call {
    struct task task;
    struct loop_door *door;
    void (*run)(void *context); /* Or else: */
    void (*begin)(void *context, struct task *finished);
    void *context;
    bool has_run;
};

struct loop_door *loop_door_new(void) {
    struct loop_door *door = NEW(struct loop_door);
    mutex_init(&door->mutex);
    condition_init(&door->has_run);
    return door;
}

void loop_door_free(struct loop_door *door) {
    if (!door)
        return;
    condition_destroy(&door->has_run);
    mutex_destroy(&door->mutex);
    free(door);
}

void loop_door_set(struct loop_door *door, bool is_open) {
    mutex_lock(&door->mutex);
    door->is_open = is_open;
    mutex_unlock(&door->mutex);
}

static void finish_call(struct task *task) {
    struct call *call = CONTAINER_OF(task, struct call, task);
    struct loop_door *door = call->door;
    mutex_lock(&door->mutex);
    call->has_run = true;
    pthread_cond_broadcast(&door->has_run);
    mutex_unlock(&door->mutex);
}

static void run_call(struct task *task) {
    struct call *call = CONTAINER_OF(task, struct call, task);
    if (call->begin) {
        task->run = finish_call;
        call->begin(call->context, task);
    } else {
        call->run(call->context);
        finish_call(task);
    }
}

static bool make_call(struct loop *loop, struct call call) {
    struct loop_door *door = call.door;
    mutex_lock(&door->mutex);
    if (door->is_open) {
        loop_post(loop, &call.task, run_call);
        while (!call.has_run)
            pthread_cond_wait(&door->has_run, &door->mutex);
    }
    mutex_unlock(&door->mutex);
    return call.has_run;
}

bool loop_door_call(struct loop_door *door, struct loop *loop, void (*run)(void *context),
                    void *context) {
    return make_call(loop, (struct call){.door = door, .run = run, .context = context});
}

bool loop_door_await(struct loop_door *door, struct loop *loop,
                     void (*begin)(void *context, struct task *finished), void *context) {
    return make_call(loop, (struct call){.door = door, .begin = begin, .context = context});
}
