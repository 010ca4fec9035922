/* drive_object_store PROPERTIES_FILE: lets tests/harness/object_store.py call the object store.
 *
 * Each line of input is one call, in JSON, and gets one line of output. So does opening the store.
 * With "threads", that many make the call at once. SIGUSR1 interrupts the store. */
#include "tier/store/object_store.h"

#include "base/text.h"
#include "config/json.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/thread.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>

enum { MAX_THREADS = 16 };

struct job {
    struct object_store *store;
    const json_t *order;
    bool ok;
    struct err err;
    struct buffer bytes;
    struct text_list keys;
    struct arena arena;
};

static const char *text_of(const struct job *job, const char *name) {
    return json_string_value(json_object_get(job->order, name));
}

static int64_t number_of(const struct job *job, const char *name) {
    return json_integer_value(json_object_get(job->order, name));
}

static bool put(struct job *job, int64_t deadline_ms) {
    struct object_source source = {NULL, -1, number_of(job, "position"), number_of(job, "size")};
    struct buffer whole = {0};
    if (number_of(job, "in_memory")) {
        ASSERT(file_read_all(text_of(job, "file"), GIB, &whole, &job->err));
        source.data = buffer_bytes(&whole).data;
    } else {
        source.fd = file_open(text_of(job, "file"), O_RDONLY, &job->err);
    }
    bool ok = object_store_put(job->store, text_of(job, "key"), source, deadline_ms, &job->err);
    file_close(source.fd);
    buffer_free(&whole);
    return ok;
}

static void *run(void *argument) {
    struct job *job = argument;
    const char *call = text_of(job, "call"), *key = text_of(job, "key");
    int64_t deadline_ms = clock_now_ms() + number_of(job, "timeout_ms");
    size_t size = (size_t)number_of(job, "size");
    if (text_equal(call, "put"))
        job->ok = put(job, deadline_ms);
    else if (text_equal(call, "get"))
        job->ok = object_store_get(job->store, key, number_of(job, "position"), size,
                                   buffer_extend(&job->bytes, size), deadline_ms, &job->err);
    else if (text_equal(call, "get_all"))
        job->ok = object_store_get_all(job->store, key, size, &job->bytes, deadline_ms, &job->err);
    else if (text_equal(call, "delete"))
        job->ok = object_store_delete(job->store, key, deadline_ms, &job->err);
    else
        job->ok =
            object_store_list(job->store, key, &job->arena, &job->keys, deadline_ms, &job->err);
    return NULL;
}

static void answer(const struct job *job) {
    json_t *keys = json_array();
    for (size_t i = 0; i < job->keys.count; i++)
        json_array_append_new(keys, json_string(job->keys.items[i]));
    json_t *reply = json_pack("{s:o}", "keys", keys);
    if (!job->ok) {
        json_object_set_new(reply, "code", json_string(kafka_code_name(job->err.code)));
        json_object_set_new(reply, "message", json_of_text(job->err.message));
    }
    json_dumpf(reply, stdout, 0);
    json_decref(reply);
    putchar('\n');
    fflush(stdout);
}

static void obey(struct object_store *store, const json_t *order) {
    struct job jobs[MAX_THREADS] = {{store, order}}, *shown = jobs;
    pthread_t threads[MAX_THREADS];
    int64_t count = number_of(jobs, "threads");
    ASSERT(count >= 1 && count <= MAX_THREADS);
    for (int i = 0; i < count; i++) {
        jobs[i] = (struct job){store, order};
        threads[i] = thread_start("call", run, &jobs[i]);
    }
    for (int i = 0; i < count; i++) {
        thread_join(threads[i]);
        shown = jobs[i].ok ? shown : &jobs[i];
        ASSERT(!shown->ok || bytes_equal(buffer_bytes(&jobs[i].bytes), buffer_bytes(&jobs->bytes)));
    }
    if (shown->ok && text_of(shown, "into"))
        ASSERT(file_replace(text_of(shown, "into"), buffer_bytes(&shown->bytes), UNSYNCED,
                            &shown->err));
    answer(shown);
    for (int i = 0; i < count; i++) {
        buffer_free(&jobs[i].bytes);
        arena_free(&jobs[i].arena);
    }
}

static sigset_t only_sigusr1(void) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    return signals;
}

static void *await_signal(void *store) {
    sigset_t signals = only_sigusr1();
    int number;
    ASSERT(sigwait(&signals, &number) == 0);
    object_store_interrupt(store);
    return NULL;
}

static void serve(struct object_store *store) {
    pthread_t waiter = thread_start("signals", await_signal, store);
    for (char line[8192]; fgets(line, sizeof(line), stdin);) {
        json_t *order = json_loads(line, 0, NULL);
        ASSERT(order);
        obey(store, order);
        json_decref(order);
    }
    pthread_kill(waiter, SIGUSR1);
    thread_join(waiter);
}

int main(int argc, char **argv) {
    ASSERT(argc == 2);
    sigset_t signals = only_sigusr1();
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    struct job opening = {0};
    struct buffer file = {0};
    ASSERT(file_read_all(argv[1], MIB, &file, &opening.err));
    struct config_sources sources = {"server.properties", buffer_bytes(&file)};
    struct broker_config *config = broker_config_load(&sources, &opening.err);
    struct object_store *store = config ? object_store_open(config, &opening.err) : NULL;
    shared_unref(config);
    buffer_free(&file);
    opening.ok = store != NULL;
    answer(&opening);
    if (store) {
        object_store_set_cluster(store, "cluster");
        serve(store);
    }
    object_store_close(store);
    return 0;
}
