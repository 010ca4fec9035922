/* FileStreamSink: each record's value becomes a line of a file, or of standard output. */
#include "file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

static const klamm_key keys[] = {
    {"file", KLAMM_KEY_STRING, NULL, "The file to add to. Without it, standard output."},
};

struct task {
    const char *path;
    int fd;
    klamm_arena *arena;
    uint8_t *text;
    size_t size, capacity;
};

static void check(klamm_config *config) {
    file_check_allowed(config, "file", klamm_config_text(config, "file"));
}

static klamm_error *start(klamm_context *context, const klamm_config *config, void **state) {
    (void)context;
    struct task *task = *state = calloc(1, sizeof(*task));
    if (!task)
        abort();
    const char *path = klamm_config_text(config, "file");
    task->arena = klamm_arena_new();
    task->path = path ? path : "standard output";
    if (path)
        return file_open_allowed(config, "Couldn't find or create file", path,
                                 O_WRONLY | O_CREAT | O_APPEND | O_NOCTTY, &task->fd);
    task->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    return task->fd < 0 ? file_failure("cannot open", task->path) : NULL;
}

static void add_line(struct task *task, klamm_bytes line) {
    if (task->capacity - task->size <= line.size) {
        task->capacity = 2 * (task->size + line.size + 1);
        task->text =
            realloc(task->text, task->capacity); // NOLINT(bugprone-suspicious-realloc-usage)
        if (!task->text)
            abort();
    }
    if (line.size > 0)
        memcpy(task->text + task->size, line.data, line.size);
    task->size += line.size;
    task->text[task->size++] = '\n';
}

/* In one write, so that the lines of tasks that share a file do not mix. */
static klamm_error *put(void *state, const klamm_record *const *records, size_t count) {
    struct task *task = state;
    task->size = 0;
    klamm_arena_clear(task->arena);
    for (size_t i = 0; i < count; i++)
        add_line(task, klamm_data_format(&records[i]->value, task->arena));
    for (size_t written = 0; written < task->size;) {
        ssize_t result = write(task->fd, task->text + written, task->size - written);
        if (result < 0 && errno != EINTR)
            return file_failure("cannot write to", task->path);
        written += result < 0 ? 0 : (size_t)result;
    }
    return NULL;
}

/* A pipe or a terminal has nothing to sync. */
static klamm_error *flush(void *state) {
    const struct task *task = state;
    return fdatasync(task->fd) == 0 || errno == EINVAL || errno == EROFS
               ? NULL
               : file_failure("cannot sync", task->path);
}

static void stop(void *state) {
    struct task *task = state;
    if (task->fd >= 0)
        close(task->fd);
    klamm_arena_free(task->arena);
    free(task->text);
    free(task);
}

const klamm_sink_class file_sink = {
    .base = {sizeof(klamm_sink_class), KLAMM_KIND_SINK,
             "org.apache.kafka.connect.file.FileStreamSinkConnector", NULL, keys,
             sizeof(keys) / sizeof(keys[0]), check},
    .start = start,
    .put = put,
    .flush = flush,
    .stop = stop,
};
