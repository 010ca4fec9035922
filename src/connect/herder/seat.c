/* The group is a classic one, of protocol type "connect" as Kafka's workers' is, but its protocol
 * has a name of its own. So a coordinator keeps the two kinds of worker apart: they could not run
 * each other's plug-ins. That name ends with the config topic's, since workers that read different
 * ones would never agree on a position, and would rebalance for ever. */
#include "connect/herder/seat.h"

#include "base/logger.h"
#include "client/deadline.h"
#include "client/participant.h"
#include "connect/herder/protocol_name.h"
#include "os/thread.h"

enum { WARNING_INTERVAL_MS = 60000 };

struct seat {
    const struct services *services;
    struct herder *herder;
    void (*give_up)(void *context, const struct err *why);
    void *context;
    struct client *client;
    struct group_route route;
    struct participant *participant; /* Null until it starts. */
    pthread_t thread;
    atomic_bool is_halting;
    struct leader leader;

    pthread_mutex_t mutex; /* For the rest, which only the thread changes. */
    pthread_cond_t changed;
    bool is_settled;
    const struct assignment *assignment;
    struct worker_address leader_address; /* Its id lives in the assignment. */
    const struct roster *roster;
};

static void unsettle(struct seat *seat) {
    mutex_lock(&seat->mutex);
    seat->is_settled = false;
    mutex_unlock(&seat->mutex);
}

static void settle_take(struct seat *seat, const struct assignment *assignment,
                        const struct verdict *verdict) {
    herder_assign(seat->herder, assignment);
    mutex_lock(&seat->mutex);
    const struct assignment *old_assignment = seat->assignment;
    const struct roster *old_roster = seat->roster;
    seat->assignment = assignment;
    seat->leader_address = (struct worker_address){verdict->leader_id, verdict->is_leader_https};
    seat->roster = shared_ref(seat->leader.roster);
    seat->is_settled = !verdict->must_rejoin;
    pthread_cond_broadcast(&seat->changed);
    mutex_unlock(&seat->mutex);
    shared_unref(old_assignment);
    shared_unref(old_roster);
}

static bool take_verdict(struct seat *seat, struct bytes bytes, struct err *err) {
    const struct services *services = seat->services;
    struct assignment *assignment = assignment_new();
    struct verdict verdict;
    if (!verdict_decode(arena_bytes(&assignment->arena, bytes), &assignment->arena, &verdict,
                        err)) {
        shared_unref(assignment);
        return fail(err, COORDINATOR_LOAD_IN_PROGRESS, "the leader's assignment: %s", err->message);
    }
    assignment->units = verdict.units;
    assignment->config_position = verdict.config_position;
    assignment->generation = participant_identity(seat->participant).generation;
    LOG_INFO("generation %d of group '%s', led by %s: this worker has %zu connectors and tasks",
             assignment->generation, services->config->group_id, verdict.leader_id,
             verdict.units.count);
    if (participant_identity(seat->participant).is_leader)
        leader_tidy_statuses(&seat->leader, services, assignment->generation);
    else
        leader_resign(&seat->leader);
    if (verdict.must_rejoin)
        participant_request_join(seat->participant);
    settle_take(seat, assignment, &verdict);
    return true;
}

static bool assign(void *context, const struct join_group_response_member *members, int32_t count,
                   struct sync_group_request_assignment *assignments, struct arena *arena,
                   struct err *err) {
    struct seat *seat = context;
    return leader_assign(&seat->leader, seat->services, members, count, assignments, arena, err);
}

static struct patience sync_patience(const struct seat *seat) {
    return (struct patience){deadline_in(seat->services->config->sync_timeout_ms),
                             &seat->is_halting};
}

static bool rejoin(struct seat *seat, struct err *err) {
    const struct services *services = seat->services;
    unsettle(seat);
    participant_request_join(seat->participant);
    if (!config_store_catch_up(services->configs, sync_patience(seat), err))
        return false;
    struct subscription subscription = {services->worker_id, herder_await_stops(seat->herder),
                                        seat->assignment->generation, seat->assignment->units,
                                        services->config->advertises_https};
    /* So that what it has said of a unit comes before what the next owner says. */
    if (!status_store_sync(services->statuses, sync_patience(seat), err))
        LOG_DEBUG("%s", err->message);
    struct arena arena = {0};
    struct group_protocol protocol = {
        WORKER_PROTOCOL_TYPE,
        arena_printf(&arena, WORKER_PROTOCOL_PREFIX "%s", services->config->config_topic),
        subscription_encode(&subscription, &arena),
        assign,
        seat,
        .tells_of_eviction = true};
    struct bytes verdict;
    bool ok = participant_join(seat->participant, &protocol, &arena, &verdict, err) &&
              take_verdict(seat, verdict, err);
    arena_free(&arena);
    return ok;
}

/* The leader has taken this worker for dead: its units show as unassigned, or run elsewhere. */
static void let_go(struct seat *seat) {
    LOG_WARN("group '%s' has not heard from this worker in time; it stops its %zu connectors and "
             "tasks, and joins again",
             seat->services->config->group_id, seat->assignment->units.count);
    leader_resign(&seat->leader);
    settle_take(seat, assignment_new(), &(struct verdict){.must_rejoin = true});
}

static int64_t rebalance_due_ms(struct seat *seat) {
    struct config_view view = config_store_view(seat->services->configs);
    bool has_new_units = view.units_position > seat->assignment->config_position;
    config_view_free(&view);
    const struct round_memory *memory = &seat->leader.memory;
    if (participant_must_join(seat->participant) || has_new_units)
        return 0;
    return memory->is_waiting ? memory->wait_until_ms : INT64_MAX;
}

static bool check_configs(const struct seat *seat, struct err *err) {
    struct config_view view = config_store_view(seat->services->configs);
    bool has_lost_records = view.has_lost_records;
    config_view_free(&view);
    return !has_lost_records ||
           fail(err, INVALID_CONFIG,
                "topic '%s' has lost records that this worker had read, as when it is deleted and "
                "made again; start the worker again to go by what it holds now",
                seat->services->config->config_topic);
}

static void give_up(struct seat *seat, struct err *err) {
    if (err->code == INCONSISTENT_GROUP_PROTOCOL)
        err_set(err, err->code,
                "group '%s' has members that are not Klamm's workers, or whose "
                "config.storage.topic is not '%s'. JVM workers and Klamm's cannot "
                "share a group: stop all of those first, or use another group.id and other topics",
                seat->services->config->group_id, seat->services->config->config_topic);
    seat->give_up(seat->context, err);
}

static void *take_part(void *argument) {
    struct seat *seat = argument;
    const struct client_config *config = &seat->services->config->client;
    int64_t warning_due_ms = 0;
    for (int failures = 0; !seat->is_halting;) {
        int64_t due_ms = rebalance_due_ms(seat);
        struct err err;
        if (!check_configs(seat, &err)) {
            give_up(seat, &err);
            break;
        }
        if (clock_now_ms() < due_ms) { /* Heartbeats stop unless it keeps asking. */
            client_wait(seat->client,
                        MIN(due_ms, deadline_in(config->max_poll_interval_ms / 3 + 1)));
        } else if (rejoin(seat, &err) || seat->is_halting) {
            failures = 0;
        } else if (err.code == UNKNOWN_MEMBER_ID) {
            let_go(seat);
        } else if (!kafka_code_is_retriable(err.code)) {
            give_up(seat, &err);
            break;
        } else {
            if (clock_now_ms() >= warning_due_ms) {
                LOG_WARN("%s; still trying", err.message);
                warning_due_ms = deadline_in(WARNING_INTERVAL_MS);
            }
            failures += failures < INT32_MAX;
            client_wait(seat->client, deadline_in(client_backoff_ms(seat->client, failures)));
        }
    }
    return NULL;
}

struct seat *seat_new(const struct services *services, struct herder *herder) {
    struct seat *seat = NEW(struct seat);
    seat->services = services;
    seat->herder = herder;
    seat->client = client_new_take(&services->config->client, loop_new());
    seat->route = (struct group_route){seat->client, services->config->group_id};
    seat->assignment = assignment_new();
    mutex_init(&seat->mutex);
    condition_init(&seat->changed);
    return seat;
}

void seat_start(struct seat *seat, void (*on_failure)(void *context, const struct err *why),
                void *context) {
    seat->give_up = on_failure;
    seat->context = context;
    seat->participant = participant_open(&seat->services->config->client, &seat->route,
                                         seat->services->session_end_ms);
    seat->thread = thread_start("klamm-member", take_part, seat);
}

void seat_halt(struct seat *seat) {
    mutex_lock(&seat->mutex);
    seat->is_halting = true;
    pthread_cond_broadcast(&seat->changed);
    mutex_unlock(&seat->mutex);
    client_interrupt(seat->client, true);
    if (seat->participant)
        thread_join(seat->thread);
    client_interrupt(seat->client, false);
}

void seat_leave(struct seat *seat) {
    participant_close(seat->participant);
    seat->participant = NULL;
}

void seat_free(struct seat *seat) {
    if (!seat)
        return;
    client_free(seat->client);
    leader_resign(&seat->leader);
    shared_unref(seat->assignment);
    shared_unref(seat->roster);
    condition_destroy(&seat->changed);
    mutex_destroy(&seat->mutex);
    free(seat);
}

void seat_wake(struct seat *seat) { client_wake(seat->client); }

static bool is_settled_at(const struct seat *seat, int64_t config_position) {
    return seat->is_settled && seat->assignment->config_position >= config_position;
}

bool seat_await(struct seat *seat, int64_t config_position, int64_t deadline_ms,
                struct arena *arena, struct standing *standing) {
    mutex_lock(&seat->mutex);
    while (!is_settled_at(seat, config_position) && !seat->is_halting &&
           condition_wait(&seat->changed, &seat->mutex, deadline_ms))
        continue;
    bool ok = is_settled_at(seat, config_position) && !seat->is_halting;
    if (ok) {
        *standing = (struct standing){seat->leader_address, seat->roster, seat->assignment->units};
        arena_hold(arena, shared_ref(seat->assignment));
        arena_hold(arena, shared_ref(seat->roster));
    }
    mutex_unlock(&seat->mutex);
    return ok;
}
