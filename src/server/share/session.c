#include "server/share/session.h"

#include "server/share/visit.h"

enum { MAX_PARTITIONS_OF_ALL_SESSIONS = 1000 * 1000 };

static bool take_place(atomic_int *count, int32_t limit) {
    bool has_room = atomic_fetch_add(count, 1) < limit;
    if (!has_room)
        atomic_fetch_sub(count, 1);
    return has_room;
}

static void forget(struct share_session *session, struct session_partition *partition) {
    table_remove(&session->partitions, &partition->entry);
    atomic_fetch_sub(&session->group->home->totals->partition_count, 1);
    queue_leave(partition->queue);
    free(partition);
}

static void forget_all(struct share_session *session) {
    TABLE_EACH(&session->partitions, struct session_partition, partition, entry)
        forget(session, partition);
}

static struct share_session *session_new(struct share_group *group, const char *member_id,
                                         struct err *err) {
    struct share_home *home = group->home;
    int32_t limit = home->shard->view->config->group_share_max_share_sessions;
    if (!take_place(&home->totals->session_count, limit)) {
        fail(err, SHARE_SESSION_LIMIT_REACHED,
             "the broker has reached group.share.max.share.sessions, which is %d", limit);
        return NULL;
    }
    size_t length = strlen(member_id);
    struct share_session *session = memory_zeroed(1, sizeof(*session) + length + 1);
    memcpy(session->member_id, member_id, length + 1);
    session->group = group;
    session->holder = ++home->last_holder;
    table_add(&group->sessions, &session->entry, session->member_id, length);
    list_append(&home->sessions, &session->link);
    return session;
}

static bool check_epoch(const struct share_session *session, int32_t epoch, struct err *err) {
    if (!session)
        return fail(err, SHARE_SESSION_NOT_FOUND,
                    "the member has no session here; it must open one with epoch 0");
    return epoch == FINAL_EPOCH || epoch == session->epoch ||
           fail(err, INVALID_SHARE_SESSION_EPOCH, "the session's epoch is %d, not %d",
                session->epoch, epoch);
}

struct share_session *session_enter(struct share_group *group, const char *member_id, int32_t epoch,
                                    struct line *line, struct err *err) {
    struct share_session *session =
        TABLE_FIND_TEXT(&group->sessions, member_id, struct share_session, entry);
    if (epoch != OPENING_EPOCH ? !check_epoch(session, epoch, err)
                               : !session && !(session = session_new(group, member_id, err)))
        return NULL;
    if (session->visit)
        visit_cut_short(session->visit);
    if (epoch == OPENING_EPOCH)
        forget_all(session);
    if (session->line != line) {
        shared_unref(session->line);
        session->line = shared_ref(line);
    }
    session->epoch = epoch == INT32_MAX ? 1 : epoch + 1;
    return session;
}

static struct session_partition *find(const struct share_session *session,
                                      struct partition_key key) {
    return TABLE_FIND(&session->partitions, &key, sizeof(key), struct session_partition, entry);
}

bool session_add(struct share_session *session, struct partition_key key, struct err *err) {
    if (find(session, key))
        return true;
    if (table_count(&session->partitions) == MAX_SESSION_PARTITIONS)
        return fail(err, INVALID_REQUEST, "a share session may have at most %d partitions",
                    MAX_SESSION_PARTITIONS);
    if (!take_place(&session->group->home->totals->partition_count, MAX_PARTITIONS_OF_ALL_SESSIONS))
        return fail(err, SHARE_SESSION_LIMIT_REACHED,
                    "the broker's share sessions have reached %d partitions in all",
                    MAX_PARTITIONS_OF_ALL_SESSIONS);
    struct session_partition *partition = NEW(struct session_partition);
    partition->queue = queue_use(session->group, key);
    table_add(&session->partitions, &partition->entry, &partition->queue->key, sizeof(key));
    partition->queue->wanted_opening++;
    return true;
}

void session_forget(struct share_session *session, struct partition_key key) {
    struct session_partition *partition = find(session, key);
    if (partition)
        forget(session, partition);
}

void session_close(struct share_session *session) {
    struct share_group *group = session->group;
    if (session->visit)
        visit_cut_short(session->visit);
    struct lock_terms terms = share_group_terms(group, session->holder);
    TABLE_EACH(&group->queues, struct queue, queue, entry) {
        int64_t version = queue->window.version;
        if (!timer_is_running(&queue->lock_timer))
            continue;
        window_release(&queue->window, &terms);
        queue_changed(queue, version);
    }
    forget_all(session);
    table_remove(&group->sessions, &session->entry);
    list_remove(&group->home->sessions, &session->link);
    atomic_fetch_sub(&group->home->totals->session_count, 1);
    share_group_tend_soon(group);
    shared_unref(session->line);
    free(session);
}
