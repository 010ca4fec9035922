#include "server/fetch_session.h"

#include "base/list.h"
#include "base/shared.h"
#include "base/table.h"
#include "metadata/topic_name.h"
#include "os/thread.h"

enum { INITIAL_EPOCH = 0, FINAL_EPOCH = -1, FIRST_VERSION_WITH_TOPIC_IDS = 13 };
/* A session that was used more recently is never evicted for a new one. */
#define MIN_EVICTION_AGE_MS (2 * MINUTE_MS)

/* A name too long for a topic is cut, which leaves it still too long. */
struct partition_key {
    struct uuid topic_id;
    int32_t index;
    char topic_name[MAX_TOPIC_NAME_LENGTH + 2];
};

struct remembered {
    struct table_entry entry;
    struct fetch_target target;
    int64_t high_watermark, last_stable_offset, log_start_offset; /* As last reported, or -1. */
    uint8_t key[];
};

struct fetch_session {
    struct shared shared;
    struct fetch_sessions *owner;
    int32_t id;
    bool uses_topic_ids;

    /* Under the owner's mutex. */
    struct table_entry entry;
    struct link link;
    int64_t used_ms;

    pthread_mutex_t mutex;
    int32_t next_epoch;
    struct table partitions; /* Those that last had records come last, so that all get a turn. */
};

struct fetch_sessions {
    size_t max_count;
    atomic_int_fast64_t partition_count;
    pthread_mutex_t mutex;
    struct table by_id;
    struct list by_use; /* Least recently used first. */
};

/* Returns how many of the key's bytes count. */
static size_t key_of(const struct fetch_target *target, struct partition_key *key) {
    size_t length = strnlen(target->topic_name, sizeof(key->topic_name) - 1);
    key->topic_id = target->topic_id;
    key->index = target->index;
    memcpy(key->topic_name, target->topic_name, length);
    key->topic_name[length] = '\0';
    return offsetof(struct partition_key, topic_name) + length + 1;
}

static struct remembered *recall(struct fetch_session *session, const struct fetch_target *target) {
    struct partition_key key;
    size_t size = key_of(target, &key);
    return TABLE_FIND(&session->partitions, &key, size, struct remembered, entry);
}

static bool remember(struct fetch_session *session, const struct fetch_target *target) {
    struct remembered *partition = recall(session, target);
    if (!partition) {
        if (atomic_load(&session->owner->partition_count) >= MAX_SESSION_PARTITIONS)
            return false;
        atomic_fetch_add(&session->owner->partition_count, 1);
        struct partition_key key;
        size_t size = key_of(target, &key);
        partition = memory_alloc(sizeof(*partition) + size);
        memcpy(partition->key, &key, size);
        partition->high_watermark = partition->last_stable_offset = partition->log_start_offset =
            -1;
        table_add(&session->partitions, &partition->entry, partition->key, size);
    }
    partition->target = *target;
    partition->target.topic_name =
        (const char *)partition->key + offsetof(struct partition_key, topic_name);
    return true;
}

static void forget(struct fetch_session *session, struct remembered *partition) {
    if (!partition)
        return;
    atomic_fetch_sub(&session->owner->partition_count, 1);
    table_remove(&session->partitions, &partition->entry);
    free(partition);
}

static void session_destroy(void *value) {
    struct fetch_session *session = value;
    TABLE_EACH(&session->partitions, struct remembered, each, entry) {
        forget(session, each);
    }
    mutex_destroy(&session->mutex);
    free(session);
}

struct fetch_sessions *fetch_sessions_new(int32_t max_count) {
    struct fetch_sessions *sessions = NEW(struct fetch_sessions);
    sessions->max_count = (size_t)max_count;
    mutex_init(&sessions->mutex);
    return sessions;
}

static struct fetch_session *find_locked(struct fetch_sessions *sessions, int32_t id) {
    return TABLE_FIND(&sessions->by_id, &id, sizeof(id), struct fetch_session, entry);
}

/* The caller is left with the cache's reference, to drop once it has unlocked. */
static void unlist_locked(struct fetch_sessions *sessions, struct fetch_session *session) {
    table_remove(&sessions->by_id, &session->entry);
    list_remove(&sessions->by_use, &session->link);
}

static void close_session(struct fetch_sessions *sessions, int32_t id) {
    mutex_lock(&sessions->mutex);
    struct fetch_session *session = find_locked(sessions, id);
    if (session)
        unlist_locked(sessions, session);
    mutex_unlock(&sessions->mutex);
    shared_unref(session);
}

void fetch_sessions_free(struct fetch_sessions *sessions) {
    if (!sessions)
        return;
    LIST_EACH(&sessions->by_use, struct fetch_session, each, link) {
        close_session(sessions, each->id);
    }
    mutex_destroy(&sessions->mutex);
    free(sessions);
}

/* A reference to a new, empty session, or NULL if there is no room. */
static struct fetch_session *open_session(struct fetch_sessions *sessions, bool uses_topic_ids,
                                          int64_t now_ms, struct rng *rng) {
    mutex_lock(&sessions->mutex);
    struct fetch_session *stale = LIST_FIRST_ITEM(&sessions->by_use, struct fetch_session, link);
    bool is_full = table_count(&sessions->by_id) >= sessions->max_count ||
                   atomic_load(&sessions->partition_count) > MAX_SESSION_PARTITIONS / 2;
    if (stale && is_full && now_ms - stale->used_ms >= MIN_EVICTION_AGE_MS)
        unlist_locked(sessions, stale);
    else
        stale = NULL;
    struct fetch_session *session = NULL;
    if (table_count(&sessions->by_id) < sessions->max_count) {
        session = NEW(struct fetch_session);
        *session = (struct fetch_session){.owner = sessions,
                                          .uses_topic_ids = uses_topic_ids,
                                          .used_ms = now_ms,
                                          .next_epoch = 1};
        shared_init(&session->shared, session_destroy);
        mutex_init(&session->mutex);
        do
            session->id = 1 + (int32_t)rng_below(rng, INT32_MAX);
        while (find_locked(sessions, session->id));
        table_add(&sessions->by_id, &session->entry, &session->id, sizeof(session->id));
        list_append(&sessions->by_use, &session->link);
        shared_ref(session);
    }
    mutex_unlock(&sessions->mutex);
    shared_unref(stale);
    return session;
}

/* A reference, or NULL. */
static struct fetch_session *use_session(struct fetch_sessions *sessions, int32_t id,
                                         int64_t now_ms) {
    mutex_lock(&sessions->mutex);
    struct fetch_session *session = shared_ref(find_locked(sessions, id));
    if (session) {
        session->used_ms = now_ms;
        list_remove(&sessions->by_use, &session->link);
        list_append(&sessions->by_use, &session->link);
    }
    mutex_unlock(&sessions->mutex);
    return session;
}

static void list_requested(const struct fetch_request *in, struct arena *arena,
                           struct fetch_plan *plan) {
    size_t count = 0;
    for (int32_t i = 0; i < in->topic_count; i++)
        count += (size_t)in->topics[i].partition_count;
    *plan = (struct fetch_plan){.targets = arena_alloc(arena, count * sizeof(struct fetch_target))};
    for (int32_t i = 0; i < in->topic_count; i++) {
        const struct fetch_request_topic *topic = &in->topics[i];
        for (int32_t j = 0; j < topic->partition_count; j++) {
            const struct fetch_request_partition *partition = &topic->partitions[j];
            plan->targets[plan->target_count++] = (struct fetch_target){
                .topic_name = topic->topic,
                .topic_id = topic->topic_id,
                .index = partition->partition,
                .leader_epoch = partition->current_leader_epoch,
                .last_fetched_epoch = partition->last_fetched_epoch,
                .max_bytes = partition->partition_max_bytes,
                .offset = partition->fetch_offset,
            };
        }
    }
}

static bool remember_all(struct fetch_session *session, const struct fetch_plan *plan,
                         struct err *err) {
    for (int32_t i = 0; i < plan->target_count; i++)
        if (!remember(session, &plan->targets[i]))
            return fail(err, FETCH_SESSION_ID_NOT_FOUND, "the session has outgrown the cache");
    return true;
}

static void list_remembered(struct fetch_session *session, struct arena *arena,
                            struct fetch_plan *plan) {
    plan->targets = arena_alloc(arena, table_count(&session->partitions) * sizeof(*plan->targets));
    plan->target_count = 0;
    const char *name = "";
    TABLE_EACH(&session->partitions, struct remembered, partition, entry) {
        if (strcmp(name, partition->target.topic_name) != 0)
            name = arena_text(arena, partition->target.topic_name);
        plan->targets[plan->target_count] = partition->target;
        plan->targets[plan->target_count++].topic_name = name;
    }
}

static bool continue_locked(struct fetch_session *session, const struct fetch_request *in,
                            bool uses_topic_ids, struct arena *arena, struct fetch_plan *plan,
                            struct err *err) {
    if (in->session_epoch != session->next_epoch)
        return fail(err, INVALID_FETCH_SESSION_EPOCH, "the session's next epoch is %d, not %d",
                    session->next_epoch, in->session_epoch);
    if (uses_topic_ids != session->uses_topic_ids)
        return fail(err, FETCH_SESSION_TOPIC_ID_ERROR, "a session uses either names or ids");
    if (!remember_all(session, plan, err))
        return false;
    for (int32_t i = 0; i < in->forgotten_topics_data_count; i++) {
        const struct fetch_request_forgotten_topic *topic = &in->forgotten_topics_data[i];
        for (int32_t j = 0; j < topic->partition_count; j++)
            forget(session, recall(session, &(struct fetch_target){topic->topic, topic->topic_id,
                                                                   topic->partitions[j]}));
    }
    session->next_epoch = session->next_epoch == INT32_MAX ? 1 : session->next_epoch + 1;
    list_remembered(session, arena, plan);
    return true;
}

bool fetch_sessions_plan(struct fetch_sessions *sessions, const struct fetch_request *in,
                         int version, int64_t now_ms, struct rng *rng, struct arena *arena,
                         struct fetch_plan *plan, struct err *err) {
    bool uses_topic_ids = version >= FIRST_VERSION_WITH_TOPIC_IDS;
    list_requested(in, arena, plan);
    plan->is_incremental = in->session_epoch != INITIAL_EPOCH && in->session_epoch != FINAL_EPOCH;
    if (!plan->is_incremental && in->session_id != 0)
        close_session(sessions, in->session_id);
    if (in->session_epoch == FINAL_EPOCH)
        return true;

    struct fetch_session *session = plan->is_incremental
                                        ? use_session(sessions, in->session_id, now_ms)
                                        : open_session(sessions, uses_topic_ids, now_ms, rng);
    if (!session)
        return !plan->is_incremental ||
               fail(err, FETCH_SESSION_ID_NOT_FOUND, "there is no session %d", in->session_id);
    arena_hold(arena, session);
    mutex_lock(&session->mutex);
    bool ok = plan->is_incremental ? continue_locked(session, in, uses_topic_ids, arena, plan, err)
                                   : remember_all(session, plan, err);
    mutex_unlock(&session->mutex);
    if (ok ? plan->is_incremental && plan->target_count == 0
           : err->code == FETCH_SESSION_ID_NOT_FOUND) {
        close_session(sessions, session->id);
    } else if (ok) {
        plan->session = session;
        plan->session_id = session->id;
    }
    return ok || !plan->is_incremental;
}

bool fetch_plan_report(const struct fetch_plan *plan, const struct fetch_target *target,
                       const struct fetch_response_partition *result) {
    struct fetch_session *session = plan->session;
    if (!session)
        return true;
    bool has_news = result->records.size > 0 || result->error_code != NO_ERROR ||
                    result->diverging_epoch.end_offset >= 0 || result->preferred_read_replica >= 0;
    mutex_lock(&session->mutex);
    struct remembered *partition = recall(session, target);
    if (partition) {
        has_news |= partition->high_watermark != result->high_watermark ||
                    partition->last_stable_offset != result->last_stable_offset ||
                    partition->log_start_offset != result->log_start_offset;
        partition->high_watermark = result->high_watermark;
        partition->last_stable_offset = result->last_stable_offset;
        partition->log_start_offset = result->log_start_offset;
        if (result->records.size > 0)
            table_move_last(&session->partitions, &partition->entry);
    }
    mutex_unlock(&session->mutex);
    return has_news || !plan->is_incremental;
}
