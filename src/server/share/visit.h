/* server/share/visit.h: a ShareFetch or ShareAcknowledge, on its way to its group's home and back.
 * There it acknowledges, then acquires or waits for records, and it leaves once its
 * acknowledgements are stored. */
#pragma once

#include "server/share/session.h"

struct visit_part {
    struct partition_key key;
    const struct acknowledgement *acks;
    int32_t ack_count;
    bool is_named; /* By the request, and not only by its session. */

    enum kafka_code code, ack_code;
    const char *message, *ack_message; /* May be null. */
    struct records records;
    struct run *acquired;
    int32_t acquired_count;

    /* The rest is the visit's. */
    struct queue *queue;
    bool fetches;
    int64_t generation, awaited_version; /* The latter is 0 unless a save is awaited. */
    struct partition *partition;         /* A reference, once it is fetched from. */
    struct subscription on_log, on_queue;
    struct partition_query query;
    struct log_range range;
    bool is_cold, was_read_cold, has_more;
};

struct visit {
    /* Set these, and zero the rest. */
    struct request *req;
    const char *group_id, *member_id;
    int32_t epoch;
    bool is_fetch, renews;
    int32_t max_wait_ms, min_bytes, max_bytes, max_records;
    bool is_exact;
    struct visit_part *parts; /* It comes back with those of its session too. */
    int32_t part_count;
    struct partition_key *forgotten;
    int32_t forgotten_count;
    /* On the request's loop. It must end the request. */
    void (*done)(struct visit *visit);

    struct err err; /* Of the request as a whole, unless its code is NO_ERROR. */
    int32_t lock_ms;

    /* The rest is its own. */
    struct line *line;
    struct share_home *home;
    struct arena arena;
    struct task task;
    struct share_session *session; /* Null once it will acquire no more. */
    struct waiter waiter;
    struct timer timer;
    struct job job;
    bool is_subscribed, has_expired, is_in_pool;
};

/* On the request's loop, before control has returned to it. */
void visit_prepare(struct visit *visit);
/* On the request's loop. */
void visit_start(struct visit *visit);
/* At home: it will acquire no more. */
void visit_cut_short(struct visit *visit);
