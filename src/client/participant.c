#include "client/participant.h"

#include "base/text.h"
#include "client/deadline.h"
#include "os/thread.h"
#include "schema/heartbeat.h"
#include "schema/leave_group.h"

#include <stdatomic.h>

enum {
    JOIN_MARGIN_MS = 5000, /* For the reply to travel, after the longest rebalance. */
    LEAVE_TIMEOUT_MS = 5000,
    NO_GENERATION = -1,
};

struct participant {
    const struct client_config *config;
    struct group_route *route;
    struct group_route heartbeat_route; /* The thread's. */
    pthread_t thread;
    bool is_leader;
    atomic_bool is_silent;
    _Atomic int64_t *session_end_ms; /* May be null. It is written with the mutex. */

    pthread_mutex_t mutex; /* For the rest. Only the owner's thread writes the identity. */
    char *member_id;
    int32_t generation;      /* NO_GENERATION while joining. */
    int32_t last_generation; /* The same, but it stays through a join. */
    bool must_join;
    int64_t last_poll_ms;
};

/* What the coordinator answered to a request that was sent at that time. */
static void note_session(struct participant *participant, const char *member_id, int code,
                         int64_t sent_ms) {
    _Atomic int64_t *end_ms = participant->session_end_ms;
    mutex_lock(&participant->mutex);
    if (end_ms && text_equal(member_id, participant->member_id)) {
        if (code == NO_ERROR || code == REBALANCE_IN_PROGRESS)
            *end_ms = MAX(*end_ms, sent_ms + participant->config->session_timeout_ms);
        else if (code == UNKNOWN_MEMBER_ID)
            *end_ms = 0;
    }
    mutex_unlock(&participant->mutex);
}

static bool send_heartbeat(struct participant *participant, struct arena *arena, struct err *err) {
    const struct client_config *config = participant->config;
    struct heartbeat_request request = {config->group_id, 0, NULL, config->group_instance_id};
    mutex_lock(&participant->mutex);
    /* A member needs none while its join is parked, but would not know that it is still heard. */
    request.generation_id =
        participant->session_end_ms ? participant->last_generation : participant->generation;
    request.member_id = arena_text(arena, participant->member_id);
    bool is_stuck = clock_now_ms() - participant->last_poll_ms > config->max_poll_interval_ms;
    mutex_unlock(&participant->mutex);
    if (request.generation_id == NO_GENERATION || is_stuck || participant->is_silent)
        return true;

    struct heartbeat_response response;
    struct exchange exchange = {EXCHANGE(heartbeat, 3, 4, &request, &response), .arena = arena};
    struct group_route *route = &participant->heartbeat_route;
    int64_t sent_ms = clock_now_ms();
    if (group_route_call(route, &exchange, sent_ms + config->session_timeout_ms / 2, err)) {
        note_session(participant, request.member_id, response.error_code, sent_ms);
        if (group_route_check(route, response.error_code, err))
            return true;
    }
    if (kafka_code_is_retriable(err->code) || err->code == BROKER_NOT_AVAILABLE)
        return false;
    /* A lasting problem shows again in the join, where it can be reported. */
    mutex_lock(&participant->mutex);
    if (participant->generation == request.generation_id)
        participant->must_join = true;
    mutex_unlock(&participant->mutex);
    client_wake(participant->route->client);
    return true;
}

static void *send_heartbeats(void *argument) {
    struct participant *participant = argument;
    struct client *client = participant->heartbeat_route.client;
    int64_t interval_ms = participant->config->heartbeat_interval_ms;
    int64_t due_ms = deadline_in(interval_ms);
    for (int failures = 0; !client_is_interrupted(client);) {
        if (clock_now_ms() < due_ms) {
            client_wait(client, due_ms);
            continue;
        }
        struct arena arena = {0};
        struct err err;
        failures = send_heartbeat(participant, &arena, &err) ? 0 : failures + 1;
        arena_free(&arena);
        int64_t backoff_ms = client_backoff_ms(client, failures);
        due_ms = deadline_in(failures > 0 ? MIN(backoff_ms, interval_ms) : interval_ms);
    }
    return NULL;
}

struct participant *participant_open(const struct client_config *config, struct group_route *route,
                                     _Atomic int64_t *session_end_ms) {
    struct participant *participant = NEW(struct participant);
    participant->config = config;
    participant->route = route;
    participant->heartbeat_route =
        (struct group_route){client_new_take(config, loop_new()), config->group_id};
    participant->member_id = text_copy("");
    participant->session_end_ms = session_end_ms;
    participant->generation = participant->last_generation = NO_GENERATION;
    participant->must_join = true;
    mutex_init(&participant->mutex);
    participant->thread = thread_start("klamm-heartbeat", send_heartbeats, participant);
    return participant;
}

/* If this fails, the session runs out instead. */
static void leave(struct participant *participant) {
    struct arena arena = {0};
    struct leave_group_request request = leave_group_request_defaults;
    struct leave_group_response response;
    request.group_id = participant->config->group_id;
    request.members = leave_group_request_member_new(&arena, request.member_count = 1);
    request.members->member_id = participant->member_id;
    struct exchange exchange = {EXCHANGE(leave_group, 3, 5, &request, &response), .arena = &arena};
    struct err err;
    (void)!group_route_call(participant->route, &exchange, deadline_in(LEAVE_TIMEOUT_MS), &err);
    arena_free(&arena);
}

void participant_close(struct participant *participant) {
    if (!participant)
        return;
    client_interrupt(participant->heartbeat_route.client, true);
    thread_join(participant->thread);
    client_free(participant->heartbeat_route.client);
    if (*participant->member_id && !participant->config->group_instance_id)
        leave(participant);
    mutex_destroy(&participant->mutex);
    free(participant->member_id);
    free(participant);
}

bool participant_must_join(struct participant *participant) {
    mutex_lock(&participant->mutex);
    int64_t now_ms = clock_now_ms();
    if (now_ms - participant->last_poll_ms > participant->config->max_poll_interval_ms)
        participant->must_join = true;
    participant->last_poll_ms = now_ms;
    bool must_join = participant->must_join;
    mutex_unlock(&participant->mutex);
    return must_join;
}

void participant_fall_silent(struct participant *participant) { participant->is_silent = true; }

void participant_request_join(struct participant *participant) {
    mutex_lock(&participant->mutex);
    participant->must_join = true;
    mutex_unlock(&participant->mutex);
}

struct member_identity participant_identity(const struct participant *participant) {
    return (struct member_identity){participant->member_id, participant->generation,
                                    participant->is_leader};
}

static void set_identity(struct participant *participant, const char *member_id,
                         int32_t generation) {
    mutex_lock(&participant->mutex);
    text_replace(&participant->member_id, member_id);
    participant->generation = generation;
    if (generation != NO_GENERATION || !*participant->member_id)
        participant->last_generation = generation;
    participant->must_join = generation == NO_GENERATION;
    participant->last_poll_ms = clock_now_ms();
    mutex_unlock(&participant->mutex);
}

/* Both of its requests may be parked for a whole rebalance. */
static bool call_parked(struct participant *participant, struct exchange *exchange,
                        struct err *err) {
    exchange->timeout_ms = (int64_t)participant->config->max_poll_interval_ms + JOIN_MARGIN_MS;
    return group_route_call(participant->route, exchange, INT64_MAX, err);
}

static bool join(struct participant *participant, const struct group_protocol *protocol,
                 struct arena *arena, struct join_group_response *joined, struct err *err) {
    const struct client_config *config = participant->config;
    struct join_group_request request = {
        .group_id = config->group_id,
        .session_timeout_ms = config->session_timeout_ms,
        .rebalance_timeout_ms = config->max_poll_interval_ms,
        .member_id = participant->member_id,
        .group_instance_id = config->group_instance_id,
        .protocol_type = protocol->type,
        .protocols = &(struct join_group_request_protocol){protocol->name, protocol->metadata},
        .protocol_count = 1,
    };
    struct exchange exchange = {EXCHANGE(join_group, 5, 9, &request, joined), .arena = arena};
    if (!call_parked(participant, &exchange, err))
        return false;
    if (joined->error_code == NO_ERROR || joined->error_code == MEMBER_ID_REQUIRED)
        set_identity(participant, joined->member_id, NO_GENERATION);
    return group_route_check(participant->route, joined->error_code, err);
}

static bool synchronize(struct participant *participant, const struct group_protocol *protocol,
                        const struct join_group_response *joined, struct arena *arena,
                        struct bytes *assignment, struct err *err) {
    struct sync_group_request request = {
        .group_id = participant->config->group_id,
        .generation_id = joined->generation_id,
        .member_id = joined->member_id,
        .group_instance_id = participant->config->group_instance_id,
        .protocol_type = protocol->type,
        .protocol_name = protocol->name,
    };
    participant->is_leader = text_equal(joined->leader, joined->member_id);
    if (participant->is_leader) {
        request.assignments = sync_group_request_assignment_new(arena, joined->member_count);
        request.assignment_count = joined->skip_assignment ? 0 : joined->member_count;
        if (!protocol->assign(protocol->context, joined->members, joined->member_count,
                              request.assignments, arena, err))
            return false;
    }
    struct sync_group_response response;
    struct exchange exchange = {EXCHANGE(sync_group, 3, 5, &request, &response), .arena = arena};
    int64_t sent_ms = clock_now_ms();
    if (!call_parked(participant, &exchange, err) ||
        !group_route_check(participant->route, response.error_code, err))
        return false;
    *assignment = response.assignment;
    set_identity(participant, joined->member_id, joined->generation_id);
    note_session(participant, joined->member_id, NO_ERROR, sent_ms);
    return true;
}

static const char *advice(enum kafka_code code) {
    switch (code) {
    case INCONSISTENT_GROUP_PROTOCOL:
        return "; its members have no assignor in common with this one";
    case INVALID_SESSION_TIMEOUT: return "; set session.timeout.ms within the broker's limits";
    case FENCED_INSTANCE_ID: return "; another member has taken this group.instance.id";
    case COORDINATOR_NOT_AVAILABLE: return "; check the broker's offsets.topic.replication.factor";
    default: return "";
    }
}

static bool try_to_join(struct participant *participant, const struct group_protocol *protocol,
                        struct arena *arena, struct bytes *assignment, struct err *err) {
    struct retry retry = {0};
    for (;;) {
        struct join_group_response joined;
        bool had_id = *participant->member_id;
        arena_free(arena);
        if (join(participant, protocol, arena, &joined, err) &&
            synchronize(participant, protocol, &joined, arena, assignment, err))
            return true;
        if (err->code == MEMBER_ID_REQUIRED && !had_id && *participant->member_id)
            continue;
        if (err->code == UNKNOWN_MEMBER_ID) {
            note_session(participant, participant->member_id, UNKNOWN_MEMBER_ID, 0);
            set_identity(participant, "", NO_GENERATION);
        }
        if (err->code == UNKNOWN_MEMBER_ID && had_id && protocol->tells_of_eviction)
            return false;
        /* The group moved on meanwhile. That is no fault, however often it happens. */
        bool is_overtaken = err->code == UNKNOWN_MEMBER_ID || err->code == ILLEGAL_GENERATION ||
                            err->code == REBALANCE_IN_PROGRESS || err->code == MEMBER_ID_REQUIRED;
        if (is_overtaken)
            err->code = COORDINATOR_LOAD_IN_PROGRESS;
        if (is_overtaken || retry.deadline_ms == 0)
            retry = (struct retry){deadline_in(participant->config->default_api_timeout_ms)};
        if (!client_retry(participant->route->client, &retry, err))
            return false;
    }
}

bool participant_join(struct participant *participant, const struct group_protocol *protocol,
                      struct arena *arena, struct bytes *assignment, struct err *err) {
    set_identity(participant, participant->member_id, NO_GENERATION);
    struct arena scratch = {0};
    bool ok = try_to_join(participant, protocol, &scratch, assignment, err) ||
              fail(err, err->code, "joining group '%s': %s%s", participant->config->group_id,
                   err->message, advice(err->code));
    if (ok)
        *assignment = arena_bytes(arena, *assignment);
    arena_free(&scratch);
    return ok;
}
