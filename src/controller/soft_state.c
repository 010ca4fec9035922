#include "controller/soft_state.h"

#include "controller/balancer.h"

void soft_state_free(struct soft_state *soft) {
    if (!soft)
        return;
    TABLE_EACH(&soft->sessions, struct broker_session, session, entry) {
        broker_session_end(soft, session->broker_id);
    }
    balancer_free(soft->balancer);
    free(soft);
}

struct broker_session *broker_session_find(const struct soft_state *soft, int32_t broker_id) {
    return TABLE_FIND(&soft->sessions, &broker_id, sizeof(broker_id), struct broker_session, entry);
}

struct broker_session *broker_session_renew(struct soft_state *soft, int32_t broker_id,
                                            int64_t deadline_ms) {
    struct broker_session *session = broker_session_find(soft, broker_id);
    if (!session) {
        session = NEW(struct broker_session);
        session->broker_id = broker_id;
        session->size_bytes = -1;
        table_add(&soft->sessions, &session->entry, &session->broker_id, sizeof(broker_id));
    }
    session->deadline_ms = deadline_ms;
    return session;
}

void broker_session_end(struct soft_state *soft, int32_t broker_id) {
    struct broker_session *session = broker_session_find(soft, broker_id);
    if (session)
        table_remove(&soft->sessions, &session->entry);
    free(session);
}
