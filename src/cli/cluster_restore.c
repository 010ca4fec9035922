/* klamm cluster restore: gives a stopped voter a journal file made from a backup. With several
 * voters that file then seeds etcd, as it does when a cluster grows from one. */
#include "cli/cluster_backup.h"
#include "cli/settings_files.h"
#include "controller/restore.h"
#include "metadata/levels.h"
#include "metadata/replay.h"
#include "os/clock.h"
#include "server/storage.h"
#include "store/backup_file.h"
#include "store/journal_file.h"
#include "store/quorum_folder.h"

#include <inttypes.h>
#include <time.h>

struct restoring {
    const char *backup_path;
    const struct broker_config *config;
    bool may_replace;
    struct buffer file, records;
    struct backup backup;
    struct image image;
    struct storage storage;
    struct arena arena;
};

static const char *describe_time(int64_t wall_ms, struct arena *arena) {
    char text[64] = "an unknown time";
    time_t seconds = wall_ms / SECOND_MS;
    struct tm parts;
    if (gmtime_r(&seconds, &parts))
        strftime(text, sizeof(text), "%Y-%m-%d %H:%M:%S UTC", &parts);
    return arena_text(arena, text);
}

static bool read_backup(struct restoring *job, struct err *err) {
    if (!backup_file_read(job->backup_path, &job->file, &job->backup, err))
        return false;
    job->image.sequence = job->backup.sequence;
    return (image_replay_within(&job->image, job->backup.records,
                                highest_supported_level(job->config), err) &&
            (*job->image.cluster_id || fail(err, CORRUPT_MESSAGE, "it names no cluster"))) ||
           err_prefix(err, "cannot use %s", job->backup_path);
}

/* Inspecting also locks the folders, and so fails while the node runs. */
static bool check_node(struct restoring *job, struct err *err) {
    if (!job->config->is_controller)
        return fail(err, INVALID_CONFIG,
                    "node %d is only a broker; restore on a voter, and the brokers will follow it",
                    job->config->node_id);
    if (!storage_inspect(&job->storage, job->config, err))
        return false;
    const char *own = job->storage.cluster_id, *folder = job->storage.data_folders->journal_path;
    if (own && strcmp(own, job->image.cluster_id) != 0)
        return fail(err, INCONSISTENT_CLUSTER_ID,
                    "the backup is of cluster %s, but this node's folders belong to cluster %s; "
                    "use that cluster's backup, or give this node empty folders",
                    job->image.cluster_id, own);
    return job->may_replace || !quorum_folder_has_metadata(folder) ||
           fail(err, INVALID_REQUEST,
                "%s has metadata. If the cluster cannot go on with it, stop every node and add "
                "--force, which sets it aside",
                folder);
}

static void point_out_newer_snapshot(struct restoring *job, const char *folder) {
    const char *path = arena_printf(&job->arena, "%s/" LOCAL_SNAPSHOT_NAME, folder);
    struct buffer file = {0};
    struct backup own;
    if (backup_file_read(path, &file, &own, &(struct err){0}) &&
        own.sequence > job->backup.sequence)
        command_note("this node's %s is newer than that, at entry %" PRId64
                     "; consider restoring it instead, before any node starts",
                     path, own.sequence);
    buffer_free(&file);
}

static bool restore(struct restoring *job, struct err *err) {
    if (!read_backup(job, err) || !check_node(job, err) || !storage_create(&job->storage, err))
        return false;
    const char *folder = job->storage.data_folders->journal_path;
    int64_t wall_ms = clock_wall_ms();
    if (quorum_folder_has_metadata(folder)) {
        const char *aside = arena_printf(&job->arena, "%s/replaced.%" PRId64, folder, wall_ms);
        if (!quorum_folder_set_aside(folder, aside, err))
            return false;
        command_note("moved this node's former metadata to %s", aside);
    }
    int64_t sequence = restore_write_snapshot(&job->image, wall_ms, &job->records);
    if (!journal_file_create(folder, sequence, buffer_bytes(&job->records), err))
        return false;
    command_note("restored cluster %s to %s as of entry %" PRId64 ", taken at %s, with %" PRId64
                 " partitions. Start every voter, and start or restart every broker",
                 job->image.cluster_id, folder, job->backup.sequence,
                 describe_time(job->backup.taken_at_ms, &job->arena), job->image.partition_count);
    point_out_newer_snapshot(job, folder);
    return true;
}

int cluster_restore(int argc, char **argv) {
    struct restoring job = {0};
    word_array overrides = {0};
    const struct command_option options[] = {
        {"force", 0, NULL, "Set aside the metadata that the node has.", .flag = &job.may_replace},
        {"override", 0, "KEY=VALUE", "Set a key, as for 'klamm serve'.", .texts = &overrides},
        {0},
    };
    const struct command_syntax syntax = {
        "klamm cluster restore",
        "BACKUP [SERVER_PROPERTIES]",
        1,
        2,
        "Gives a stopped voter the metadata of a backup, or of any node's\n"
        "__klamm_metadata/snapshot. Run it on one voter, and on each other that still has\n"
        "metadata. The brokers keep their records.",
        options};
    const char *path = command_parse(&syntax, argc, argv) > 1 ? argv[1] : NULL;
    job.backup_path = argv[0];
    struct err err;
    job.config = settings_load_broker(path, &overrides, &err);
    ARRAY_FREE(&overrides);
    if (!job.config)
        return command_fail(&err);
    bool ok = restore(&job, &err);
    storage_close(&job.storage);
    image_free(&job.image);
    buffer_free(&job.file);
    buffer_free(&job.records);
    arena_free(&job.arena);
    shared_unref(job.config);
    return ok ? EXIT_SUCCESS : command_fail(&err);
}
