/* FileStreamSource: each line of some files, or of standard input, becomes a record. */
#include "tail.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    CHUNK_BYTES = 256 * 1024,
    MAX_LINE_BYTES = 64 * 1024 * 1024,
    IDLE_REST_MS = 100,
    FILES_PER_REST_MS = 10, /* Looking at many idle files takes a bounded share of a core. */
};

static const klamm_key keys[] = {
    {"file", KLAMM_KEY_STRING, NULL,
     "The one file to read. With neither this nor `files`, standard input."},
    {"topic", KLAMM_KEY_STRING, NULL, "Where the lines go.", KLAMM_KEY_REQUIRED},
    {"batch.size", KLAMM_KEY_INT, "2000", "The most lines between two offsets.", .min = 1,
     .max = INT32_MAX},
    {"files", KLAMM_KEY_LIST, NULL, "Paths or globs, whose files are divided among the tasks."},
    {"files.refresh.interval.ms", KLAMM_KEY_LONG, "5000", "How often globs are matched again.",
     .min = 1, .max = INT64_MAX},
    KLAMM_TASK_GROUPING_KEY("contiguous"),
};

static bool has(const klamm_config *config, const char *key) {
    const char *text = klamm_config_text(config, key);
    return text && *text;
}

static void check(klamm_config *config) {
    if (has(config, "file") && has(config, "files"))
        klamm_config_reject(config, "files", "file and files are both set; expected one of them");
    file_check_allowed(config, "file", klamm_config_text(config, "file"));
    klamm_arena *arena = klamm_arena_new();
    size_t count;
    const char *const *patterns = klamm_config_list(config, "files", arena, &count);
    for (size_t i = 0; i < count && i < MAX_FILES; i++)
        file_check_allowed(config, "files", patterns[i]);
    klamm_arena_free(arena);
}

static bool reads_pipe(const klamm_config *config) {
    struct stat status;
    return has(config, "file") && stat(klamm_config_text(config, "file"), &status) == 0 &&
           S_ISFIFO(status.st_mode);
}

static klamm_error *check_exactly_once(const klamm_config *config) {
    if (!has(config, "file") && !has(config, "files"))
        return klamm_fail("Standard input cannot be read again; set file or files.");
    return reads_pipe(config) ? klamm_fail("A named pipe cannot be read again.") : NULL;
}

static klamm_error *check_offset(const klamm_config *config, const klamm_value *partition,
                                 const klamm_value *offset) {
    if (!has(config, "file") && !has(config, "files"))
        return klamm_fail(
            "Offsets cannot be modified if the 'file' configuration is unspecified. This is "
            "because stdin is used for input and offsets are not tracked.");
    if (offset->type == KLAMM_NULL)
        return NULL;
    const klamm_value *position = klamm_map_get(offset, "position");
    if (partition->type == KLAMM_NULL)
        return klamm_fail("Partition objects cannot be null");
    if (!klamm_map_get(partition, "filename"))
        return klamm_fail("Partition objects should contain the key 'filename'");
    if (!position)
        return klamm_fail("Offset objects should either be null or contain the key 'position'");
    if (position->type != KLAMM_INT64)
        return klamm_fail(
            "The value for the 'position' key in the offset is expected to be a Long value");
    if (position->as.integer < 0)
        return klamm_fail(
            "The value for the 'position' key in the offset should be a non-negative value");
    return NULL;
}

/* The connector */

struct planner {
    klamm_context *context;
    const klamm_config *config;
    klamm_arena *arena;
    struct listing listing;
    size_t refused_count;
};

/* Sizes change all the time, so only other names make for another plan. */
static klamm_error *refresh(void *state) {
    struct planner *planner = state;
    klamm_arena *arena = klamm_arena_new();
    struct listing listing;
    klamm_error *error = listing_read(planner->config, arena, &listing);
    if (listing.refused_count > planner->refused_count)
        klamm_log(planner->context, KLAMM_WARN, "passing over %zu of the files that match: %s",
                  listing.refused_count, listing.first_refusal);
    planner->refused_count = listing.refused_count;
    bool is_same = !error && listing.count == planner->listing.count;
    for (size_t i = 0; is_same && i < listing.count; i++)
        is_same = strcmp(listing.names[i], planner->listing.names[i]) == 0;
    klamm_context_rest(planner->context,
                       klamm_config_integer(planner->config, "files.refresh.interval.ms"));
    if (error || is_same) {
        klamm_arena_free(arena);
        return error;
    }
    klamm_arena_free(planner->arena);
    planner->arena = arena;
    planner->listing = listing;
    klamm_context_replan(planner->context);
    return NULL;
}

static klamm_error *start_planner(klamm_context *context, const klamm_config *config,
                                  void **state) {
    struct planner *planner = *state = calloc(1, sizeof(*planner));
    if (!planner)
        abort();
    *planner = (struct planner){context, config};
    return has(config, "files") ? refresh(planner) : NULL;
}

static klamm_error *plan(void *state, int32_t max_tasks) {
    (void)max_tasks;
    const struct planner *planner = state;
    if (has(planner->config, "files"))
        return klamm_plan_grouped(planner->context, "files", planner->listing.names,
                                  planner->listing.sizes, planner->listing.count);
    klamm_plan_task(planner->context, NULL, 0);
    return NULL;
}

static void stop_planner(void *state) {
    klamm_arena_free(((struct planner *)state)->arena);
    free(state);
}

/* A task */

struct task {
    klamm_context *context;
    klamm_arena *arena, *scratch;
    klamm_record record;
    int64_t batch_size;
    struct tail *tails;
    size_t tail_count, next_tail;
    int stream_fd; /* Standard input or a pipe, in place of tails; else -1. It has no offsets. */
    bool has_stream_begun;
    uint8_t *chunk;
    size_t capacity, kept; /* A stream's unfinished line is kept at the chunk's start. */
};

static void resize_chunk(struct task *task, size_t capacity) {
    task->chunk = realloc(task->chunk, capacity); // NOLINT(bugprone-suspicious-realloc-usage)
    if (!task->chunk)
        abort();
    task->capacity = capacity;
}

static klamm_error *open_tails(struct task *task, const klamm_config *config) {
    const char *file = klamm_config_text(config, "file");
    size_t count = 1;
    const char *const *names =
        has(config, "file") ? &file : klamm_config_list(config, "files", task->arena, &count);
    task->tails = klamm_allocate(task->arena, count, sizeof(*task->tails));
    klamm_error *error = NULL;
    while (!error && task->tail_count < count) {
        const char *name = names[task->tail_count];
        struct tail *tail = &task->tails[task->tail_count++];
        *tail = (struct tail){names == &file ? name : file_name_decode(name, task->arena), name, -1,
                              .config = config};
        error = tail_open(tail, task->context, task->scratch);
        klamm_arena_clear(task->scratch);
    }
    return error;
}

static klamm_error *start_task(klamm_context *context, const klamm_config *config, void **state) {
    klamm_arena *arena = klamm_arena_new();
    struct task *task = *state = klamm_allocate(arena, 1, sizeof(*task));
    *task = (struct task){context,
                          arena,
                          klamm_arena_new(),
                          KLAMM_RECORD_INIT,
                          klamm_config_integer(config, "batch.size"),
                          .stream_fd = -1};
    task->record.topic = klamm_config_text(config, "topic");
    task->record.value.schema = klamm_schema_of(KLAMM_STRING, false);
    resize_chunk(task, CHUNK_BYTES);
    const char *file = klamm_config_text(config, "file");
    if (reads_pipe(config))
        return file_open_allowed(config, "cannot open", file, O_RDONLY | O_NONBLOCK,
                                 &task->stream_fd);
    if (has(config, "file") || has(config, "files"))
        return open_tails(task, config);
    task->stream_fd = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
    return task->stream_fd < 0 ? file_failure("cannot open", "standard input") : NULL;
}

static void stop_task(void *state) {
    struct task *task = state;
    for (size_t i = 0; i < task->tail_count; i++)
        tail_close(&task->tails[i]);
    if (task->stream_fd >= 0)
        close(task->stream_fd);
    free(task->chunk);
    klamm_arena_free(task->scratch);
    klamm_arena_free(task->arena);
}

/* The lines of a chunk. As in Kafka, one ends with LF, CR LF or CR. */
struct lines {
    const uint8_t *next, *end;
    const uint8_t *feed, *carriage_return; /* The first of each from `next` on, or `end`. */
    bool is_last;
};

static const uint8_t *find(const struct lines *lines, int byte) {
    const uint8_t *found = memchr(lines->next, byte, (size_t)(lines->end - lines->next));
    return found ? found : lines->end;
}

static struct lines lines_of(const uint8_t *chunk, size_t size, bool is_first, bool is_last) {
    bool has_mark = is_first && size >= 3 && memcmp(chunk, "\xef\xbb\xbf", 3) == 0;
    struct lines lines = {chunk + (has_mark ? 3 : 0), chunk + size, .is_last = is_last};
    lines.feed = find(&lines, '\n');
    lines.carriage_return = find(&lines, '\r');
    return lines;
}

static bool next_line(struct lines *lines, klamm_bytes *line) {
    if (lines->feed < lines->next)
        lines->feed = find(lines, '\n');
    if (lines->carriage_return < lines->next)
        lines->carriage_return = find(lines, '\r');
    const uint8_t *stop =
        lines->feed < lines->carriage_return ? lines->feed : lines->carriage_return;
    bool may_go_on = stop == lines->end || (*stop == '\r' && stop + 1 == lines->end);
    if (lines->next == lines->end || (may_go_on && !lines->is_last))
        return false;
    *line = (klamm_bytes){lines->next, (size_t)(stop - lines->next)};
    lines->next = may_go_on ? lines->end : stop + (*stop == '\r' && stop[1] == '\n' ? 2 : 1);
    return true;
}

static klamm_error *emit(struct task *task, klamm_bytes line) {
    task->record.value.value = klamm_string_value(line, task->scratch);
    return klamm_source_emit(task->context, &task->record);
}

static klamm_error *grow_for_line(struct task *task, const char *path, int64_t position) {
    if (task->capacity >= MAX_LINE_BYTES)
        return klamm_fail("the line at byte %" PRId64 " of %s is over the limit of %d bytes",
                          position, path, MAX_LINE_BYTES);
    resize_chunk(task, 2 * task->capacity);
    return NULL;
}

static klamm_error *emit_lines(struct task *task, struct tail *tail, struct lines *lines) {
    int64_t start = tail->position, unmarked = 0;
    klamm_error *error = NULL;
    for (klamm_bytes line; !error && next_line(lines, &line);) {
        if ((error = emit(task, line)))
            return error;
        tail->position = start + (lines->next - task->chunk);
        if (++unmarked % task->batch_size == 0)
            error = tail_mark(tail, task->context);
    }
    if (lines->is_last) /* It may have held nothing but a byte order mark. */
        tail->position = start + (lines->end - task->chunk);
    return error || tail->position == start ? error : tail_mark(tail, task->context);
}

static klamm_error *read_tail(struct task *task, struct tail *tail, bool *is_idle) {
    struct unread unread;
    klamm_error *error = tail_look(tail, task->context, task->scratch, &unread);
    *is_idle = unread.size_bytes == 0;
    if (error || *is_idle)
        return error;
    int64_t start = tail->position;
    bool is_all = (uint64_t)unread.size_bytes <= task->capacity;
    ssize_t size =
        pread(tail->fd, task->chunk, is_all ? (size_t)unread.size_bytes : task->capacity, start);
    if (size < 0)
        return file_failure("cannot read", tail->path);
    struct lines lines = lines_of(task->chunk, (size_t)size, start == 0, unread.is_last && is_all);
    if ((error = emit_lines(task, tail, &lines)))
        return error;
    if (is_all)
        tail->drained_size = start + size;
    return !is_all && tail->position == start ? grow_for_line(task, tail->path, start) : NULL;
}

static klamm_error *read_stream(struct task *task) {
    struct pollfd fds[] = {{task->stream_fd, POLLIN},
                           {klamm_context_stop_fd(task->context), POLLIN}};
    if (poll(fds, 2, IDLE_REST_MS) <= 0 || !fds[0].revents)
        return NULL;
    ssize_t count = read(task->stream_fd, task->chunk + task->kept, task->capacity - task->kept);
    if (count < 0)
        return errno == EAGAIN || errno == EINTR ? NULL : file_failure("cannot read", "its input");
    if (count == 0)
        klamm_context_rest(task->context, IDLE_REST_MS);
    struct lines lines =
        lines_of(task->chunk, task->kept + (size_t)count, !task->has_stream_begun, count == 0);
    klamm_error *error = NULL;
    for (klamm_bytes line; !error && next_line(&lines, &line);)
        error = emit(task, line);
    task->has_stream_begun |= lines.next > task->chunk;
    task->kept = (size_t)(lines.end - lines.next);
    if (lines.next > task->chunk)
        memmove(task->chunk, lines.next, task->kept);
    return !error && task->kept == task->capacity ? grow_for_line(task, "its input", 0) : error;
}

/* One chunk of one file, so that none can starve the others. */
static klamm_error *poll_task(void *state) {
    struct task *task = state;
    klamm_arena_clear(task->scratch);
    if (task->stream_fd >= 0)
        return read_stream(task);
    bool is_idle = true;
    klamm_error *error = NULL;
    for (size_t i = 0; !error && is_idle && i < task->tail_count; i++)
        error = read_tail(task, &task->tails[task->next_tail++ % task->tail_count], &is_idle);
    if (is_idle)
        klamm_context_rest(task->context,
                           IDLE_REST_MS + (int64_t)task->tail_count / FILES_PER_REST_MS);
    return error;
}

const klamm_source_class file_source = {
    .base = {sizeof(klamm_source_class), KLAMM_KIND_SOURCE,
             "org.apache.kafka.connect.file.FileStreamSourceConnector", NULL, keys,
             sizeof(keys) / sizeof(keys[0]), check},
    .planner = {start_planner, plan, refresh, stop_planner},
    .start = start_task,
    .poll = poll_task,
    .stop = stop_task,
    .check_offset = check_offset,
    .check_exactly_once = check_exactly_once,
};
