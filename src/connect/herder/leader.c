#include "connect/herder/leader.h"

#include "base/logger.h"
#include "client/deadline.h"

#include <inttypes.h>

static void roster_destroy(void *value) {
    arena_free(&((struct roster *)value)->arena);
    free(value);
}

struct worker_address roster_find_owner(const struct roster *roster, struct unit unit) {
    for (int32_t i = 0; i < roster->count; i++) {
        if (unit_list_find(roster->given[i], unit))
            return (struct worker_address){roster->workers[i].worker_id,
                                           roster->workers[i].is_https};
    }
    return (struct worker_address){0};
}

static struct unit_list list_units(const struct config_view *view, struct arena *arena) {
    size_t count = 0;
    TREE_EACH(&view->connectors, struct connector, connector)
        count += 1 + (size_t)connector_task_count(connector);
    struct unit_list units = {ARENA_ARRAY(arena, struct unit, count)};
    TREE_EACH(&view->connectors, struct connector, connector) {
        const char *name = arena_text(arena, connector->name);
        for (int32_t task = NO_TASK; task < connector_task_count(connector); task++)
            units.items[units.count++] = (struct unit){name, task};
    }
    return units;
}

/* It must know of all that any member does, or it would take away what it has not heard of. */
static bool read_units(const struct services *services, struct roster *roster,
                       struct unit_list *units, struct err *err) {
    struct config_view view = config_store_view(services->configs);
    bool is_behind = false;
    for (int32_t i = 0; i < roster->count; i++)
        is_behind |= roster->workers[i].config_position > view.position;
    if (is_behind) {
        config_view_free(&view);
        struct patience patience = {deadline_in(services->config->sync_timeout_ms)};
        if (!config_store_catch_up(services->configs, patience, err))
            return false;
        view = config_store_view(services->configs);
    }
    *units = list_units(&view, &roster->arena);
    config_view_free(&view);
    return true;
}

static bool read_members(struct roster *roster, const struct join_group_response_member *members,
                         int32_t count, struct err *err) {
    if (count < 1 || count > MAX_WORKERS)
        return fail(err, GROUP_MAX_SIZE_REACHED, "it has %d workers; the limit is %d", count,
                    MAX_WORKERS);
    roster->workers = ARENA_ARRAY(&roster->arena, struct subscription, count);
    roster->given = ARENA_ARRAY(&roster->arena, struct unit_list, count);
    roster->count = count;
    for (int32_t i = 0; i < count; i++) {
        if (!subscription_decode(members[i].metadata, &roster->arena, &roster->workers[i], err))
            return err_prefix(err, "the subscription of member %s", members[i].member_id);
    }
    return true;
}

bool leader_assign(struct leader *leader, const struct services *services,
                   const struct join_group_response_member *members, int32_t count,
                   struct sync_group_request_assignment *assignments, struct arena *arena,
                   struct err *err) {
    struct roster *roster = NEW(struct roster);
    shared_init(&roster->shared, roster_destroy);
    shared_unref(leader->roster);
    leader->roster = roster;
    struct round round = {
        .members = ARENA_ARRAY(arena, struct round_member, count),
        .member_count = count,
        .now_ms = clock_now_ms(),
        .delay_ms = services->config->rebalance_delay_ms,
    };
    if (!read_members(roster, members, count, err) ||
        !read_units(services, roster, &round.units, err))
        return false;
    int64_t position = INT64_MAX;
    for (int32_t i = 0; i < count; i++) {
        const struct subscription *worker = &roster->workers[i];
        round.members[i] =
            (struct round_member){members[i].member_id, worker->generation, worker->units};
        position = MIN(position, worker->config_position);
    }
    bool was_waiting = leader->memory.is_waiting;
    round_decide(&round, &leader->memory, &roster->arena);
    if (leader->memory.is_waiting && !was_waiting)
        LOG_WARN("a worker has left; its work waits for up to scheduled.rebalance.max.delay.ms, "
                 "%" PRId64 " ms, for one to join",
                 round.delay_ms);
    for (int32_t i = 0; i < count; i++) {
        roster->given[i] = round.members[i].given;
        struct verdict verdict = {services->worker_id, position, round.needs_another,
                                  roster->given[i], services->config->advertises_https};
        assignments[i].member_id = members[i].member_id;
        assignments[i].assignment = verdict_encode(&verdict, arena);
    }
    return true;
}

/* A worker that has it, or has had it until now, records its status. */
static bool is_cared_for(const struct roster *roster, struct unit unit) {
    for (int32_t i = 0; i < roster->count; i++) {
        if (unit_list_find(roster->workers[i].units, unit))
            return true;
    }
    return roster_find_owner(roster, unit).id != NULL;
}

void leader_tidy_statuses(const struct leader *leader, const struct services *services,
                          int32_t generation) {
    struct config_view configs = config_store_view(services->configs);
    struct status_view view = status_store_view(services->statuses);
    TREE_EACH(&view.statuses, struct status, status) {
        if (is_cared_for(leader->roster, status->unit))
            continue;
        if (!config_view_settings(&configs, status->unit))
            status_store_remove(services->statuses, status->unit);
        else if (status->state != UNIT_UNASSIGNED)
            status_store_put(services->statuses, &(struct status){.unit = status->unit,
                                                                  .state = UNIT_UNASSIGNED,
                                                                  .worker_id = status->worker_id,
                                                                  .generation = generation});
    }
    status_view_free(&view);
    config_view_free(&configs);
}

void leader_resign(struct leader *leader) {
    round_memory_free(&leader->memory);
    shared_unref(leader->roster);
    leader->roster = NULL;
}
