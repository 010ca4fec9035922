/* client/consumer_state.h: what the consumer's files share. consumer.c drives it; consumer_topics.c
 * follows the metadata; consumer_group.c joins and commits; consumer_offsets.c finds where to start
 * and stop; consumer_fetch.c reads. */
#pragma once

#include "client/consumer.h"
#include "client/deadline.h"
#include "client/participant.h"

#include <stdatomic.h>

enum { UNKNOWN_OFFSET = -1 };

/* A partition that is this consumer's to read. */
struct cursor {
    const char *topic; /* One of the consumer's `topics`, so it may be compared by address. */
    struct uuid topic_id;
    int32_t index, leader, leader_epoch;
    size_t start_index;
    int64_t position;          /* The next offset to hand out. */
    int64_t first_unconfirmed; /* Unknown while everything handed out is confirmed. */
    int64_t committed;
    /* Of the last batch that was read. It speaks of the position only while that is `read_until`.
     */
    int32_t read_epoch;
    int64_t read_until;
    int64_t end; /* INT64_MAX unless one is looked for. */
    enum offset_reset reset;
    const struct fetch_call *fetch; /* The one that will bring its next records. */
    bool is_asked_about;            /* In the ListOffsets that is under way. */
    int failures;
    enum kafka_code trouble; /* The last of those. */
    int64_t failing_since_ms, resume_ms;
};

struct consumer {
    const struct client_config *config;
    struct consumer_options options; /* But for its lists, which are in `topics` and `cursors`. */
    struct client *client;
    struct group_route route;
    struct participant *participant; /* Null unless it joins a group. */
    atomic_bool is_woken;
    bool is_paused, seeks_ends;

    struct arena topics_arena;
    struct text_list topics; /* Sorted. A pattern's change only when the cursors are replaced. */
    ARRAY(struct cursor) cursors; /* By topic and index. */
    bool has_metadata, lacks_commits, has_announced_rebalance;
    bool may_lack_offsets;                       /* Saves a look at every cursor in each poll. */
    int failures;                                /* In a row, to keep up. */
    bool has_news;                               /* See returns_at_news. */
    unsigned offset_timeouts, metadata_timeouts; /* Since each last went well. */
    struct err metadata_problem;
    int64_t metadata_due_ms, commit_due_ms, warning_due_ms;
    /* On a group's leader: the members' topics, and their partitions when it assigned them. */
    struct arena group_arena;
    struct text_list group_topics;
    int64_t group_partition_count;

    struct list fetches;
    size_t fetch_turn;
    struct workspace *workspace;
    struct arena records_arena;
    ARRAY(struct record) records; /* Of the last poll. */
    struct cursor *records_cursor;
};

/* Copies and sorts the names, and drops repeats. */
struct text_list consumer_copy_names(const char *const *names, size_t count, struct arena *arena);
struct cursor *consumer_find_cursor(const struct consumer *consumer, const char *topic,
                                    int32_t index);
/* It has no leader or position yet. NULL if the topic is not one of the consumer's. */
struct cursor *consumer_add_cursor(struct consumer *consumer, const char *topic, int32_t index);
/* After adding some. Repeats are dropped. */
void consumer_sort_cursors(struct consumer *consumer);
/* True if the trouble may pass: the cursor then rests, and its leader is looked up again. */
MUST_USE bool consumer_tolerate(struct consumer *consumer, struct cursor *cursor, struct err *err);
/* The wait for a reply holds up every partition, so with stall_ms it starts short, and doubles with
 * each time that it ran out. */
int64_t consumer_call_deadline_ms(const struct consumer *consumer, unsigned timeouts);
/* Logs a patient consumer's trouble, now and then. */
void consumer_warn(struct consumer *consumer, const struct err *err);

/* Finds the leaders, and any new partitions or topics. */
MUST_USE bool consumer_update_metadata(struct consumer *consumer, struct err *err);
/* With a pattern, and no cursors: makes `topics` those that match now. */
MUST_USE bool consumer_match_topics(struct consumer *consumer, struct err *err);

/* Joins the next generation, and replaces the cursors with those that it assigns. */
MUST_USE bool consumer_rebalance(struct consumer *consumer, struct err *err);
/* On the leader, asks for a rebalance if any topic of the group has grown. One attempt. */
MUST_USE bool consumer_watch_group_topics(struct consumer *consumer, int64_t deadline_ms,
                                          struct err *err);
/* Moves each cursor to the group's committed offset, where there is one. */
MUST_USE bool consumer_load_commits(struct consumer *consumer, struct err *err);

/* Tries to give a position, and an end, to each cursor that lacks one and is not resting. */
MUST_USE bool consumer_resolve_offsets(struct consumer *consumer, struct err *err);

static inline bool cursor_lacks_offset(const struct cursor *cursor) {
    return cursor->position == UNKNOWN_OFFSET || cursor->end == UNKNOWN_OFFSET;
}

/* Returns when a cursor that is backing off will next be ready. */
int64_t consumer_start_fetches(struct consumer *consumer);
/* Whether a fetch from it is overdue: see stall_ms. */
bool consumer_is_stalled_by(const struct consumer *consumer, int32_t broker_id);
/* Fills `records` from the replies that have come, if they hold any. */
MUST_USE bool consumer_read_fetches(struct consumer *consumer, struct err *err);
/* Once the client is gone. */
void consumer_free_fetches(struct consumer *consumer);
