#include "cli/plan_throttles.h"

#include "base/buffer.h"

bool replica_list_has(struct replica_list list, int32_t broker_id) {
    for (int32_t i = 0; i < list.count; i++)
        if (list.ids[i] == broker_id)
            return true;
    return false;
}

/* What has gone or is down needs no throttle, and must not stop the rest. */
static bool alter(struct invocation *call, klamm_resource resource, const char *name,
                  const klamm_property changes[static 2]) {
    return invocation_check(
               call, klamm_admin_alter_settings(call->admin, resource, name, changes, 2, NULL)) ||
           call->err.code == UNKNOWN_TOPIC_OR_PARTITION || call->err.code == BROKER_NOT_AVAILABLE;
}

bool throttles_set_rate(const struct placement_view *view, int64_t bytes_per_second,
                        struct invocation *call) {
    const char *rate = bytes_per_second > 0
                           ? arena_printf(&call->arena, "%lld", (long long)bytes_per_second)
                           : NULL;
    const klamm_property changes[] = {{"leader.replication.throttled.rate", rate},
                                      {"follower.replication.throttled.rate", rate}};
    for (int32_t i = 0; i < view->layout.broker_count; i++)
        if (view->broker_bytes[i] >= 0 &&
            !alter(call, KLAMM_RESOURCE_BROKER,
                   arena_printf(&call->arena, "%d", view->brokers[i].id), changes))
            return false;
    return true;
}

static void list_replica(struct buffer *list, int32_t partition, int32_t broker_id) {
    buffer_printf(list, "%s%d:%d", list->size > 0 ? "," : "", partition, broker_id);
}

bool throttles_list_moves(const char *topic, const struct throttled_move *moves, size_t count,
                          struct invocation *call) {
    struct buffer leaders = {0}, followers = {0};
    for (const struct throttled_move *move = moves; count > 0; move++, count--) {
        for (int32_t i = 0; i < move->from.count; i++)
            list_replica(&leaders, move->partition, move->from.ids[i]);
        for (int32_t i = 0; i < move->to.count; i++)
            if (!replica_list_has(move->from, move->to.ids[i]))
                list_replica(&followers, move->partition, move->to.ids[i]);
    }
    const klamm_property changes[] = {
        {"leader.replication.throttled.replicas", leaders.size > 0 ? buffer_text(&leaders) : NULL},
        {"follower.replication.throttled.replicas",
         followers.size > 0 ? buffer_text(&followers) : NULL},
    };
    bool ok = alter(call, KLAMM_RESOURCE_TOPIC, topic, changes);
    buffer_free(&leaders);
    buffer_free(&followers);
    return ok;
}

bool throttles_clear(const struct placement_view *view, struct plan_file plan,
                     struct invocation *call) {
    klamm_reassignment_list *others;
    if (!invocation_check(call, klamm_admin_list_reassignments(call->admin, NULL, &others)))
        return false;
    size_t other_count = klamm_reassignment_list_count(others);
    bool *is_passed = ARENA_ARRAY(&call->arena, bool, view->layout.topic_count), ok = true;
    for (size_t i = 0; i < other_count; i++) {
        int32_t topic = placement_view_find_topic(
            view, klamm_reassignment_topic(klamm_reassignment_list_get(others, i)));
        if (topic >= 0)
            is_passed[topic] = true;
    }
    klamm_reassignment_list_free(others);
    for (size_t i = 0; ok && i < plan.count; i++) {
        int32_t topic = placement_view_find_topic(view, plan.steps[i].topic);
        if (topic < 0 || is_passed[topic])
            continue;
        is_passed[topic] = true;
        ok = throttles_list_moves(plan.steps[i].topic, NULL, 0, call);
    }
    if (ok && other_count > 0)
        command_note("the brokers' throttles stay, as %zu other partitions are being moved",
                     other_count);
    return ok && (other_count > 0 || throttles_set_rate(view, 0, call));
}
