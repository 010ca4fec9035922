/* client/consumer.h: reads topics, alone or as a member of a classic group.
 *
 * Only what the caller has confirmed is ever committed. Troubles that may pass are retried for
 * default.api.timeout.ms, or for ever if the config is patient.
 * Threads: one at a time, but for consumer_wake() and consumer_interrupt(). */
#pragma once

#include "base/uuid.h"
#include "client/config.h"
#include "protocol/record.h"

enum { NO_START_OFFSET = -1 };

struct consumer;

struct consumer_start {
    const char *topic;
    int32_t partition;
    int64_t offset; /* Instead of the committed offset or auto.offset.reset; or NO_START_OFFSET. */
    /* The leader epoch of the batch before the offset, by which a truncation there is noticed. */
    bool has_last_epoch;
    int32_t last_epoch;
};

/* What to read is given in one of three ways. With the first two and a group.id, it joins the
 * group; with the last it uses the group only for offsets. */
struct consumer_options {
    struct text_list topics;
    bool (*wants_topic)(const void *pattern,
                        const char *topic); /* Of those that aren't internal. */
    const void *pattern;
    const struct consumer_start *starts; /* No partition twice. */
    size_t start_count;

    bool stops_at_end; /* Of each partition, as it is when the consumer gets it. */
    /* Under read_committed, an end is past any open transactions, so these are waited out. */
    bool awaits_transactions;
    bool returns_at_news; /* A poll also ends when consumer_progress() may have changed. */
    /* For a patient consumer, unless it is 0: a leader that is this late with a reply is taken to
     * be frozen, so that the other partitions do not wait behind it, and its successor is found
     * before a timeout. */
    int32_t stall_ms;
};

/* A run of one partition's records, in order. It all lasts until the next poll. */
struct consumed {
    const char *topic;
    int32_t partition;
    size_t start_index; /* Its place among the options' starts. */
    const struct record *records;
    size_t count;
    /* These two come without records. */
    bool is_finished;    /* The ends have been reached: see stops_at_end, consumer_find_ends(). */
    bool will_rebalance; /* At the next poll. Without enable.auto.commit, this is the time to
                            commit. */
};

/* Connects to nothing yet. The config and the pattern are borrowed. */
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
/* Tries until the deadline. With enable.auto.commit, polls also commit now and then, and before
 * each rebalance. */
MUST_USE bool consumer_commit(struct consumer *consumer, int64_t deadline_ms, struct err *err);
/* Whether a commit has failed only because the group has moved on. The next poll rejoins it. */
bool consumer_is_overtaken(struct consumer *consumer, const struct err *err);

/* Has one later poll say is_finished, once all that the partitions hold now has been handed out. */
void consumer_find_ends(struct consumer *consumer);
/* Where the next poll goes on from, or -1. */
int64_t consumer_position(const struct consumer *consumer, const char *topic, int32_t partition);

struct consumer_progress {
    struct uuid topic_id;    /* Zero until it is known. */
    int64_t position, end;   /* Each is -1 until it is known. */
    int32_t last_epoch;      /* Of the batch before the position, or -1. */
    enum kafka_code trouble; /* Why the last attempt failed, or NO_ERROR. */
};

/* For following partitions one by one. Both take only one of the consumer's. */
struct consumer_progress consumer_progress(const struct consumer *consumer, const char *topic,
                                           int32_t partition);
/* Has the next polls find where the partition ends now. */
void consumer_find_end(struct consumer *consumer, const char *topic, int32_t partition);
/* Why a patient consumer's last look at the metadata failed, unless the code is NO_ERROR. */
const struct err *consumer_metadata_problem(const struct consumer *consumer);

/* While it is set, polls hand out nothing, but keep the consumer's place in its group. */
void consumer_pause(struct consumer *consumer, bool is_paused);
/* Keeps that place without a poll, and tells whether the group waits for one. Records that are
 * unconfirmed at that poll go to their partition's next owner. */
bool consumer_is_awaited(struct consumer *consumer);

/* Lets its session in the group run out, for a caller that is stuck. From any thread. */
void consumer_fall_silent(struct consumer *consumer);
/* Has the poll that is under way, or else the next, return soon. */
void consumer_wake(struct consumer *consumer);
/* While it is set, polls and commits fail at once. It may be called from a signal handler. */
void consumer_interrupt(struct consumer *consumer, bool is_interrupted);
