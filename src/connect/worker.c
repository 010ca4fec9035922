#include "connect/worker.h"

#include "admin/operation.h"
#include "base/logger.h"
#include "base/text.h"
#include "client/deadline.h"
#include "connect/rest/rest.h"
#include "connect/sdk/error.h"
#include "connect/setup/connector_file.h"
#include "connect/setup/spec.h"
#include "connect/store/worker_topics.h"
#include "connect/topic_creation.h"
#include "os/file.h"
#include "os/thread.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>

enum { RETRY_PAUSE_MS = 250, STOP_CHECK_MS = 100 };

struct worker {
    struct worker_config *config;
    const struct worker_options *options;
    json_t *connectors; /* Of the files. */
    struct classes *classes;
    klamm_admin *admin;
    char *cluster_id, *id;
    struct services services;
    _Atomic int64_t session_end_ms;
    struct log_level log_level;
    struct rest *rest;
    struct herder *herder;
    struct seat *seat;

    /* The watcher waits for a signal, or for `end_fd`, and then ends whatever else is waiting. */
    pthread_t watcher;
    int end_fd;
    atomic_bool is_stopping, was_asked_to_stop;
    struct err failure; /* The seat's, to be read once that has halted. */
};

static void *watch_for_end(void *argument) {
    struct worker *worker = argument;
    struct pollfd fds[] = {{worker->options->stop_fd, POLLIN}, {worker->end_fd, POLLIN}};
    while (poll(fds, COUNT_OF(fds), -1) < 0)
        ASSERT(errno == EINTR);
    worker->was_asked_to_stop = fds[0].revents != 0;
    worker->is_stopping = true;
    admin_interrupt(worker->admin);
    return NULL;
}

static void give_up(void *context, const struct err *why) {
    struct worker *worker = context;
    worker->failure = *why;
    eventfd_write(worker->end_fd, 1);
}

static void configs_changed(void *context) {
    struct worker *worker = context;
    herder_wake(worker->herder);
    if (worker->seat)
        seat_wake(worker->seat);
}

static void set_log_level(void *context, const char *logger, const char *level) {
    if (log_level_knows_logger(logger))
        log_level_set(&((struct worker *)context)->log_level, level);
}

/* All that can be checked without a cluster is checked first. */

static bool read_connector_files(struct worker *worker, struct err *err) {
    struct text_list paths = worker->options->connector_files;
    for (size_t i = 0; i < paths.count; i++) {
        struct buffer contents = {0};
        json_t *body = file_read_all(paths.items[i], PROPERTIES_MAX_FILE_BYTES, &contents, err)
                           ? connector_file_parse(paths.items[i], buffer_bytes(&contents), err)
                           : NULL;
        buffer_free(&contents);
        if (!body)
            return false;
        json_array_append_new(worker->connectors, body);
    }
    return true;
}

static void make_parts(struct worker *worker) {
    const struct worker_config *config = worker->config;
    bool is_distributed = worker_is_distributed(config);
    worker->id = text_copy(rest_worker_id(worker->rest));
    worker->services = (struct services){
        .config = config,
        .classes = worker->classes,
        .configs = config_store_new_take(
            is_distributed ? topic_log_new(config->config_topic, &config->client, KEEP_LATE_WRITES)
                           : local_log_new(NULL)),
        .statuses = status_store_new_take(
            is_distributed ? topic_log_new(config->status_topic, &config->client, KEEP_LATE_WRITES)
                           : local_log_new(NULL)),
        .offsets = source_offsets_new_take(
            is_distributed ? topic_log_new(config->offset_topic, &config->client, DROP_LATE_WRITES)
                           : local_log_new(config->offset_file)),
        .worker_id = worker->id,
        .session_end_ms = &worker->session_end_ms,
    };
    worker->session_end_ms = is_distributed ? 0 : INT64_MAX;
    worker->herder = herder_open(&worker->services);
    if (is_distributed)
        worker->seat = seat_new(&worker->services, worker->herder);
}

static bool prepare(struct worker *worker, struct err *err) {
    worker->classes = classes_load(worker->config->plugin_path);
    if (!spec_check_worker(worker->config, worker->classes, err) ||
        !read_connector_files(worker, err) ||
        !(worker->admin = admin_of_properties(&worker->config->properties, err)) ||
        !(worker->rest = rest_open(worker->config, err)))
        return false;
    make_parts(worker);
    return true;
}

bool worker_check(const struct worker_config *config, struct err *err) {
    struct classes *classes = classes_load(config->plugin_path);
    klamm_admin *admin = spec_check_worker(config, classes, err)
                             ? admin_of_properties(&config->properties, err)
                             : NULL;
    bool ok = admin && rest_check(config, err);
    klamm_admin_close(admin);
    classes_free(classes);
    return ok;
}

/* Starting */

static bool try_cluster(struct worker *worker, struct err *err) {
    klamm_cluster *cluster;
    if (!error_check_take(klamm_admin_describe_cluster(worker->admin, NULL, &cluster), err))
        return false;
    text_replace(&worker->cluster_id, klamm_cluster_id(cluster));
    klamm_cluster_free(cluster);
    return !worker->seat || worker_topics_ensure(worker->admin, worker->config, err);
}

static bool reach_cluster(struct worker *worker, struct err *err) {
    int64_t patience_ms = worker->config->client.default_api_timeout_ms;
    int64_t deadline_ms = deadline_in(patience_ms);
    for (bool has_warned = false; !try_cluster(worker, err); has_warned = true) {
        if (!err_may_pass(err) || clock_now_ms() >= deadline_ms)
            return false;
        if (!has_warned)
            LOG_WARN("%s; trying for default.api.timeout.ms, %d ms", err->message,
                     (int)patience_ms);
        poll(&(struct pollfd){worker->options->stop_fd, POLLIN}, 1, RETRY_PAUSE_MS);
    }
    return true;
}

static bool join_group(struct worker *worker, struct err *err) {
    seat_start(worker->seat, give_up, worker);
    struct arena arena = {0};
    struct standing standing;
    while (!worker->is_stopping &&
           !seat_await(worker->seat, 0, deadline_in(STOP_CHECK_MS), &arena, &standing))
        continue;
    arena_free(&arena);
    return !worker->is_stopping || fail(err, UNKNOWN_SERVER_ERROR, "stopped before it had joined");
}

/* A group outlives its workers, so there a file only creates what is missing. */
static bool create_connectors(struct worker *worker, struct err *err) {
    for (size_t i = 0; i < json_array_size(worker->connectors); i++) {
        const char *path = worker->options->connector_files.items[i];
        if (rest_create_connector(worker->rest, json_array_get(worker->connectors, i), err))
            continue;
        if (!worker->seat || err->code != TOPIC_ALREADY_EXISTS)
            return err_prefix(err, "%s", path);
        LOG_INFO("%s: %s, and is left as it is", path, err->message);
    }
    return true;
}

static bool start(struct worker *worker, struct err *err) {
    const struct services *services = &worker->services;
    struct patience patience = {INT64_MAX, &worker->is_stopping};
    struct config_listener listener = {configs_changed, set_log_level, worker};
    if (!reach_cluster(worker, err) || !source_offsets_start(services->offsets, err) ||
        !status_store_start(services->statuses, patience, err) ||
        !config_store_start(services->configs, listener, patience, err) ||
        (worker->seat && !join_group(worker, err)))
        return false;
    rest_serve(worker->rest,
               (struct rest_subjects){services, worker->herder, worker->seat, &worker->log_level,
                                      worker->cluster_id, &worker->is_stopping});
    LOG_INFO("the %s worker %s serves its REST API at %s",
             worker->seat ? "distributed" : "standalone", worker->id, rest_local_url(worker->rest));
    return create_connectors(worker, err) &&
           worker->options->ready(worker->options->context, worker->id,
                                  rest_local_url(worker->rest), err);
}

/* Stopping */

/* It leaves its group last, so that no other worker starts what is still running here. */
static bool halt(struct worker *worker, bool has_started) {
    if (worker->seat)
        seat_halt(worker->seat);
    rest_close(worker->rest);
    bool is_quiet = !worker->herder || herder_halt(worker->herder);
    struct err err;
    if (has_started &&
        !status_store_sync(worker->services.statuses,
                           (struct patience){deadline_in(worker->config->sync_timeout_ms)}, &err))
        LOG_WARN("the last statuses are not recorded: %s", err.message);
    if (worker->seat)
        seat_leave(worker->seat);
    return is_quiet;
}

static void worker_free(struct worker *worker) {
    config_store_free(worker->services.configs); /* First, since it calls the next two. */
    seat_free(worker->seat);
    herder_free(worker->herder);
    status_store_free(worker->services.statuses);
    source_offsets_free(worker->services.offsets);
    klamm_admin_close(worker->admin);
    classes_free(worker->classes);
    json_decref(worker->connectors);
    file_close(worker->end_fd);
    worker_config_free(worker->config);
    free(worker->cluster_id);
    free(worker->id);
    free(worker);
}

/* A task that would not stop may still be using it. Kept here, it is not taken for a leak. */
static struct worker *volatile abandoned;

bool worker_run_take(struct worker_config *config, const struct worker_options *options,
                     struct err *err) {
    json_object_seed(0); /* Before there are threads. */
    struct worker *worker = NEW(struct worker);
    worker->config = config;
    worker->options = options;
    worker->connectors = json_array();
    worker->end_fd = eventfd(0, EFD_CLOEXEC);
    ASSERT(worker->end_fd >= 0);
    bool has_started = false;
    if (prepare(worker, err)) {
        worker->watcher = thread_start("klamm-watcher", watch_for_end, worker);
        if (!(has_started = start(worker, err)))
            eventfd_write(worker->end_fd, 1);
        thread_join(worker->watcher);
    }
    bool ok = worker->was_asked_to_stop;
    if (ok)
        LOG_INFO("stopping");
    bool is_quiet = halt(worker, has_started);
    if (worker->failure.code != NO_ERROR)
        *err = worker->failure;
    if (is_quiet)
        worker_free(worker);
    else
        abandoned = worker;
    return ok;
}
