#include "server/local_snapshot.h"

#include "base/logger.h"
#include "base/text.h"
#include "metadata/record.h"
#include "os/clock.h"
#include "os/file.h"
#include "store/backup_file.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

enum {
    DELAY_MS = 2000,
    REST_FACTOR = 50, /* It spends at most that fraction of its time writing a large image. */
    RETRY_MS = 30000,
};

struct local_snapshot {
    const char *folder;
    struct loop *loop;
    struct pool *pool;
    struct timer timer;
    struct image offered;
    bool is_due, is_writing, is_stopping;

    /* While it is writing, the rest is the pool's. */
    struct job job;
    struct image image;
    bool has_written, has_failed;
    int64_t rest_ms;
};

void local_snapshot_encode(const struct image *image, struct buffer *out) {
    struct buffer records = {0};
    int64_t wall_ms = clock_wall_ms();
    image_write_snapshot(image, wall_ms, &records);
    backup_file_encode(
        &(struct backup){image->sequence, wall_ms, image->restored_at_ms, buffer_bytes(&records)},
        out);
    buffer_free(&records);
}

int64_t local_snapshot_read_sequence(const char *folder) {
    char *path = text_printf("%s/" LOCAL_SNAPSHOT_NAME, folder);
    struct buffer file = {0};
    struct backup backup;
    int64_t sequence =
        backup_file_read(path, &file, &backup, &(struct err){0}) ? backup.sequence : -1;
    buffer_free(&file);
    free(path);
    return sequence;
}

struct local_snapshot *local_snapshot_new(const char *folder, struct loop *loop,
                                          struct pool *pool) {
    struct local_snapshot *snapshot = NEW(struct local_snapshot);
    *snapshot = (struct local_snapshot){.folder = folder, .loop = loop, .pool = pool};
    return snapshot;
}

/* It may know of topics that the restored backup lacks, so that the operator wants it after all. */
static bool keep_if_before_restore(const char *path, const struct image *image, struct err *err) {
    struct buffer file = {0};
    struct backup former;
    char *kept = text_printf("%s.before-restore", path);
    bool ok = image->restored_at_ms == 0 || !backup_file_read(path, &file, &former, err) ||
              former.restored_at_ms == image->restored_at_ms || rename(path, kept) == 0 ||
              fail_errno(err, KAFKA_STORAGE_ERROR, "cannot rename %s", path);
    free(kept);
    buffer_free(&file);
    return ok;
}

/* The folder above is not made again: if that has gone, so has its disk. */
static bool store(const struct local_snapshot *snapshot, const struct image *image,
                  struct err *err) {
    if (mkdir(snapshot->folder, ACCESSPERMS) != 0 && errno != EEXIST)
        return fail_errno(err, KAFKA_STORAGE_ERROR, "cannot create %s", snapshot->folder);
    char *path = text_printf("%s/" LOCAL_SNAPSHOT_NAME, snapshot->folder);
    struct buffer file = {0};
    local_snapshot_encode(image, &file);
    bool ok = (snapshot->has_written || keep_if_before_restore(path, image, err)) &&
              file_replace(path, buffer_bytes(&file), SYNCED, err);
    buffer_free(&file);
    free(path);
    return ok;
}

static void write_image(struct job *job) {
    struct local_snapshot *snapshot = CONTAINER_OF(job, struct local_snapshot, job);
    int64_t start_ms = clock_now_ms();
    struct err err;
    bool ok = store(snapshot, &snapshot->image, &err);
    if (!ok && !snapshot->has_failed)
        LOG_WARN("this node's copy of the metadata is out of date: %s", err.message);
    snapshot->has_failed = !ok;
    snapshot->has_written = snapshot->has_written || ok;
    int64_t taken_ms = clock_now_ms() - start_ms;
    snapshot->rest_ms = ok ? MIN(REST_FACTOR * taken_ms, RETRY_MS) : RETRY_MS;
    image_free(&snapshot->image);
}

static void start_writing(struct timer *timer);

static void schedule(struct local_snapshot *snapshot) {
    if (snapshot->is_due && !snapshot->is_writing && !snapshot->is_stopping &&
        !timer_is_running(&snapshot->timer))
        timer_start(snapshot->loop, &snapshot->timer, MAX(DELAY_MS, snapshot->rest_ms),
                    start_writing);
}

static void image_written(struct job *job) {
    struct local_snapshot *snapshot = CONTAINER_OF(job, struct local_snapshot, job);
    snapshot->is_writing = false;
    snapshot->is_due = snapshot->is_due || snapshot->has_failed;
    schedule(snapshot);
}

static void start_writing(struct timer *timer) {
    struct local_snapshot *snapshot = CONTAINER_OF(timer, struct local_snapshot, timer);
    snapshot->image = image_copy(&snapshot->offered);
    snapshot->is_due = false;
    snapshot->is_writing = true;
    pool_submit(snapshot->pool, &snapshot->job, write_image, snapshot->loop, image_written);
}

void local_snapshot_offer(struct local_snapshot *snapshot, const struct image *image) {
    image_free(&snapshot->offered);
    snapshot->offered = image_copy(image);
    snapshot->is_due = true;
    schedule(snapshot);
}

void local_snapshot_stop(struct local_snapshot *snapshot) {
    snapshot->is_stopping = true;
    timer_stop(snapshot->loop, &snapshot->timer);
}

void local_snapshot_close(struct local_snapshot *snapshot) {
    if (!snapshot)
        return;
    ASSERT(!snapshot->is_writing);
    if (snapshot->is_due) {
        snapshot->image = image_copy(&snapshot->offered);
        write_image(&snapshot->job);
    }
    image_free(&snapshot->offered);
    free(snapshot);
}
