/* client/consumer.h: reads a topic, alone or as a member of a classic group.
 *
 * Only what the caller has confirmed is ever committed. Troubles that may pass are retried for
 * default.api.timeout.ms. Threads: one at a time, but for consumer_interrupt(). */
#pragma once

#include "client/config.h"
#include "protocol/record.h"

enum { ALL_PARTITIONS = -1, NO_START_OFFSET = -1 };

struct consumer;

struct consumer_options {
    const char *topic;
    /* With ALL_PARTITIONS and a group.id it joins the group. Given a partition, it uses the group
     * only for offsets. */
    int32_t partition;
    int64_t start_offset; /* Instead of the committed offset or auto.offset.reset. */
    bool stops_at_end;    /* Of each partition, as it is when the consumer gets it. */
};

/* A run of one partition's records, in order. They last until the next poll. */
struct consumed {
    int32_t partition;
    const struct record *records;
    size_t count;
    bool is_finished; /* With stops_at_end: no more will come. */
};

/* Connects to nothing yet. The config and the topic's name are borrowed. */
struct consumer *consumer_open(const struct client_config *config,
                               const struct consumer_options *options);
/* Leaves the group without committing. Takes NULL. */
void consumer_close(struct consumer *consumer);

/* Returns no records if none come within the timeout; a rebalance or a retry may take longer.
 * Batches are checked, and control batches and, if so configured, aborted ones are skipped. */
MUST_USE bool consumer_poll(struct consumer *consumer, int64_t timeout_ms,
                            struct consumed *consumed, struct err *err);
/* The caller is done with the first `count` records of the last poll. */
void consumer_confirm(struct consumer *consumer, size_t count);
/* With enable.auto.commit, polls also do this now and then, and before each rebalance. */
MUST_USE bool consumer_commit(struct consumer *consumer, struct err *err);

/* While it is set, polls and commits fail at once. It may be called from a signal handler. */
void consumer_interrupt(struct consumer *consumer, bool is_interrupted);
