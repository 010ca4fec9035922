/* server/share/queue.h: one partition as one share group reads it on its leader: a window
 * (group/share/window.h), its locks' timer, and the visits that wait on it. It exists while it is
 * used, locked or unsaved. Threads: its group's home. */
#pragma once

#include "group/modern/partition_set.h"
#include "group/share/window.h"
#include "server/share/service.h"

/* A group's part of one broker. It holds its shard. */
struct share_group {
    struct table_entry entry;
    struct share_home *home;
    struct group_config config;
    struct table sessions, queues;

    /* The rest is for server/share/keeper.c. */
    struct list restless;    /* Queues that may need to be opened, saved or freed. */
    struct state_call *call; /* One is out at a time, with all that was due. */
    struct task task;
    bool is_posted, has_warned;
    char id[];
};

struct queue {
    struct table_entry entry;
    struct partition_key key;
    struct share_group *group;
    int64_t user_count;
    struct list subscriptions; /* Woken when records or room may have come free, or a save ends. */

    /* While this broker leads it in one epoch. The generation rises when all that is forgotten. */
    struct partition *partition; /* A reference, or NULL. */
    int32_t leader_epoch;
    int64_t generation;
    enum kafka_code loss_code; /* Why it last rose. */

    struct window window;
    struct timer lock_timer;
    bool is_loaded;
    /* A new session may follow a reset of the offsets, so each has the stored state looked at
     * again. Records are handed out while these two are equal. */
    int64_t wanted_opening, done_opening;
    int64_t refused_until_ms; /* After a refused opening, as of a leader that has been deposed. */
    int64_t saved_version, failed_version; /* Of the window. */
    int32_t state_epoch, snapshot_epoch;
    struct link link;
};

/* A group that is left with no session and no queue goes once control returns to the loop. */
NEVER_NULL struct share_group *share_group_need(struct share_home *home, const char *id);
void share_group_read_config(struct share_group *group);
/* Has the group open, save and free what is due. */
void share_group_tend_soon(struct share_group *group);
struct lock_terms share_group_terms(const struct share_group *group, uint64_t holder);

NEVER_NULL struct queue *queue_use(struct share_group *group, struct partition_key key);
void queue_leave(struct queue *queue);
/* Fails unless this broker leads the partition. It starts afresh when the leader's epoch is new. */
MUST_USE bool queue_follow_leader(struct queue *queue, struct partition_status *status,
                                  struct err *err);
/* Forgets the window, and has it opened again when it is next wanted. */
void queue_lose(struct queue *queue, enum kafka_code code);

static inline bool queue_is_ready(const struct queue *queue) {
    return queue->is_loaded && queue->wanted_opening == queue->done_opening;
}

/* Both have it looked after. The second is for after any change to its window. */
void queue_stir(struct queue *queue);
void queue_changed(struct queue *queue, int64_t version_before);
void queue_wake(const struct queue *queue);
/* Frees it, if nothing keeps it. */
void queue_free_if_idle(struct queue *queue);
