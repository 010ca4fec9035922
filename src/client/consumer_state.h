/* client/consumer_state.h: what the consumer's files share. consumer.c drives it; consumer_group.c
 * joins and commits; consumer_offsets.c finds where to start and stop; consumer_fetch.c reads. */
#pragma once

#include "client/consumer.h"
#include "client/deadline.h"
#include "client/participant.h"

enum { UNKNOWN_OFFSET = -1 };

/* A partition that is this consumer's to read. */
struct cursor {
    int32_t index, leader, leader_epoch;
    int64_t position;          /* The next offset to hand out. */
    int64_t first_unconfirmed; /* Unknown while everything handed out is confirmed. */
    int64_t committed;
    /* Of the last batch that was read. It speaks of the position only while that is `read_until`.
     */
    int32_t read_epoch;
    int64_t read_until;
    int64_t end; /* Where to stop. */
    enum offset_reset reset;
    const struct fetch_call *fetch; /* The one that will bring its next records. */
    int failures;
    int64_t failing_since_ms, resume_ms;
};

struct consumer {
    const struct client_config *config;
    struct consumer_options options;
    struct client *client;
    struct group_route route;
    struct participant *participant; /* Null unless it joins a group. */

    ARRAY(struct cursor) cursors; /* By index, perhaps with gaps. */
    int32_t partition_count;      /* Of the topic, when last seen. */
    int64_t metadata_due_ms, commit_due_ms;
    /* On a group's leader: the members' topics, and their partitions when it assigned them. */
    struct arena group_arena;
    struct text_list group_topics;
    int64_t group_partition_count;

    struct list fetches;
    size_t fetch_turn;
    struct workspace *workspace;
    struct arena records_arena;
    ARRAY(struct record) records; /* Of the last poll. */
    int32_t records_partition;
};

struct cursor *consumer_find_cursor(const struct consumer *consumer, int32_t index);
/* It has no leader or position yet. The cursors must stay in order. */
struct cursor *consumer_add_cursor(struct consumer *consumer, int32_t index);
/* One attempt. */
MUST_USE bool consumer_refresh_metadata(struct consumer *consumer, int64_t deadline_ms,
                                        struct err *err);

/* Joins the next generation, and replaces the cursors with those that it assigns. */
MUST_USE bool consumer_rebalance(struct consumer *consumer, struct err *err);
/* On the leader, asks for a rebalance if any topic of the group has grown. One attempt. */
MUST_USE bool consumer_watch_group_topics(struct consumer *consumer, int64_t deadline_ms,
                                          struct err *err);
/* Moves each cursor to the group's committed offset, where there is one. */
MUST_USE bool consumer_load_commits(struct consumer *consumer, struct err *err);
/* A commit whose failure is passed over if a later commit or a rebalance will put it right. */
MUST_USE bool consumer_auto_commit(struct consumer *consumer, struct err *err);

/* Gives a position, and an end, to each cursor that lacks one. */
MUST_USE bool consumer_resolve_offsets(struct consumer *consumer, struct err *err);

/* Returns when a cursor that is backing off will next be ready. */
int64_t consumer_start_fetches(struct consumer *consumer);
/* Fills `records` from the replies that have come, if they hold any. */
MUST_USE bool consumer_read_fetches(struct consumer *consumer, struct err *err);
/* Once the client is gone. */
void consumer_free_fetches(struct consumer *consumer);
