/* tier/metadata/catalog.h: the remote log metadata manager. It follows the whole of the topic
 * __remote_log_metadata, so a broker knows of a partition before it is given it, and of a topic
 * after that is deleted. A local snapshot spares it the topic's history at a start.
 * Threads: any. */
#pragma once

#include "config/broker_config.h"
#include "tier/metadata/remote_log.h"

struct catalog;

/* Checks the settings, and logs those that do nothing. Fails with INVALID_CONFIG. */
MUST_USE struct catalog *catalog_open(const struct broker_config *config, struct err *err);

struct catalog_options {
    const char *folder; /* For the snapshot. */
    /* HOST:PORT of remote.log.metadata.manager.listener.name or, without that, of this broker's
     * listener for other brokers: where clients go that are given no bootstrap.servers. */
    const char *own_address;
    /* Called, on the catalog's thread and with no lock held, when more of it has become ready. */
    void (*on_ready)(void *context);
    void *context;
};

/* Returns at once. A thread then creates the topic if need be and reads it, for as long as that
 * takes, and logs what stands in its way. The options are copied. */
void catalog_start(struct catalog *catalog, const struct catalog_options *options);
/* Fails the calls that wait, and all later ones. */
void catalog_interrupt(struct catalog *catalog);
/* Saves the snapshot. Takes NULL, and one that was never started. */
void catalog_close(struct catalog *catalog);

/* Does not block, so a loop may call it. Fails with REPLICA_NOT_AVAILABLE, saying why, until the
 * partition's part of the topic has once been read to its end. */
MUST_USE bool catalog_get(struct catalog *catalog, struct remote_partition partition,
                          struct remote_log *log, struct err *err);
/* Those of a topic, or with a zero id of all, that have any segment. Their names are in the arena.
 */
struct remote_partition *catalog_list(struct catalog *catalog, struct uuid topic_id,
                                      struct arena *arena, size_t *count);
/* Drops what it remembers, such as `deleted_until`, of a deleted topic's empty partitions. */
void catalog_forget_topic(struct catalog *catalog, struct uuid topic_id);

/* The rest block, for up to consume.wait.ms. After a timeout, a record may yet be written. */

/* Waits until it has all that has been written so far about the partition. */
MUST_USE bool catalog_catch_up(struct catalog *catalog, struct remote_partition partition,
                               struct err *err);
/* These two return once their records have been read back. A record that breaks the state rules is
 * dropped by every reader, so it is catalog_get() that tells what has come of one. */
/* The segment is in REMOTE_COPY_STARTED. Its broker and time are filled in. */
MUST_USE bool catalog_add(struct catalog *catalog, struct remote_partition partition,
                          const struct remote_segment *const *segments, size_t count,
                          struct err *err);
MUST_USE bool catalog_update(struct catalog *catalog, struct remote_partition partition,
                             const struct uuid *ids, size_t count, enum remote_state state,
                             struct err *err);

struct catalog_condition {
    bool is_ready; /* All of it. */
    int64_t segment_count;
};
struct catalog_condition catalog_get_condition(struct catalog *catalog);
