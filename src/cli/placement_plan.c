/* klamm placement plan */
#include "base/text.h"
#include "cli/output.h"
#include "cli/placement.h"
#include "cli/plan_file.h"

#include <inttypes.h>

struct wishes {
    ARRAY(int32_t) drained;
    word_array topics;
    int64_t replication_factor; /* 0 to keep each partition's. */
    struct plan_options options;
};

static bool mark_drained(struct placement_view *view, const struct wishes *wishes,
                         struct err *err) {
    for (size_t i = 0; i < wishes->drained.count; i++) {
        int32_t id = wishes->drained.items[i], place = layout_find_broker(&view->layout, id);
        if (place < 0)
            return fail(
                err, BROKER_NOT_AVAILABLE,
                "the cluster has no broker %d; 'klamm placement report' lists those that it has",
                id);
        view->brokers[place].role = BROKER_DRAINED;
    }
    for (int32_t i = 0; i < view->layout.broker_count; i++)
        if (view->brokers[i].role == BROKER_HELD)
            command_note("broker %d is down, so its replicas stay; --drain %d would replace them",
                         view->brokers[i].id, view->brokers[i].id);
    return true;
}

static bool choose_partitions(struct placement_view *view, const struct wishes *wishes,
                              struct err *err) {
    bool *is_chosen = ARENA_ARRAY(&view->arena, bool, view->layout.topic_count);
    for (size_t i = 0; i < wishes->topics.count; i++) {
        int32_t place = placement_view_find_topic(view, wishes->topics.items[i]);
        if (place < 0)
            return fail(err, UNKNOWN_TOPIC_OR_PARTITION, "topic '%s' does not exist",
                        wishes->topics.items[i]);
        is_chosen[place] = true;
    }
    placement_view_hold_strays(view);
    int held_count = 0;
    for (int32_t i = 0; i < view->layout.partition_count; i++) {
        struct layout_partition *partition = &view->partitions[i];
        bool is_wanted = wishes->topics.count == 0 || is_chosen[partition->topic];
        held_count += is_wanted && partition->is_held;
        partition->is_held |= !is_wanted;
        if (wishes->replication_factor > 0)
            partition->wanted_count = (int32_t)wishes->replication_factor;
    }
    if (held_count > 0)
        command_note("%d partitions are left out, as they are offline, already being moved, or on "
                     "a broker that the cluster no longer has",
                     held_count);
    return true;
}

/* A partition with fewer replicas than its minimum counts them all, so writes would go on; but with
 * less safety than its owner asked for. */
static void point_out_minimums(const struct placement_view *view, const struct plan *plan) {
    for (int32_t i = 0; i < plan->step_count; i++) {
        const struct layout_partition *partition = &view->partitions[plan->steps[i].partition];
        const struct topic_health *topic = &view->health.topics.items[partition->topic];
        if (partition->wanted_count < MIN(topic->min_in_sync_replicas, partition->replicas.count)) {
            command_note("topic '%s' would have fewer replicas than its min.insync.replicas of %d",
                         klamm_topic_name(topic->topic), topic->min_in_sync_replicas);
            return;
        }
    }
}

static void print(const struct placement_view *view, const struct plan *plan, struct arena *arena) {
    struct plan_file file = {ARENA_ARRAY(arena, klamm_assignment, plan->step_count)};
    for (const struct plan_step *step = plan->steps; step < plan->steps + plan->step_count;
         step++) {
        const struct layout_partition *partition = &view->partitions[step->partition];
        file.steps[file.count++] =
            (klamm_assignment){view->layout.topics[partition->topic].name, partition->index,
                               (uint32_t)step->replicas.count, step->replicas.ids};
    }
    plan_file_print(file);
    point_out_minimums(view, plan);
    if (plan->step_count == 0)
        command_note("there is nothing to move");
    else
        command_note("%d partitions change, and %" PRId64 " replicas are copied: about %s",
                     plan->step_count, plan->move_count,
                     size_format(placement_view_plan_bytes(view, plan)).text);
}

static bool make_plan(struct placement_view *view, const struct wishes *wishes,
                      struct invocation *call) {
    struct err *err = &call->err;
    struct plan plan;
    if (!mark_drained(view, wishes, err) || !choose_partitions(view, wishes, err))
        return false;
    if (!plan_make(&view->layout, wishes->options, &call->arena, &plan, err))
        return fail(err, err->code, "%s; %s", err->message,
                    err->code == INVALID_REPLICATION_FACTOR
                        ? "add a broker, or lower --replication-factor"
                        : "add a broker to that rack first, or give --allow-fewer-racks");
    print(view, &plan, &call->arena);
    return true;
}

static void read_drained(const word_array *words, const char *path, struct arena *arena,
                         struct wishes *wishes) {
    for (size_t i = 0; i < words->count; i++) {
        struct text_list items = text_list_split(words->items[i], arena);
        for (size_t j = 0; j < MAX(items.count, 1); j++) {
            int32_t id;
            if (items.count == 0 || !text_to_i32(items.items[j], &id) || id < 0)
                command_usage_error(path, "--drain is '%s'; expected a broker's id",
                                    words->items[i]);
            ARRAY_PUSH(&wishes->drained, id);
        }
    }
}

int placement_plan(int argc, char **argv) {
    struct wishes wishes = {0};
    word_array drained = {0};
    const char *priority = "rack";
    const struct command_option options[] = {
        {"drain", 0, "BROKER", "Leave it with nothing; may be repeated.", .texts = &drained},
        {"replication-factor", 0, "N", "Give each partition this many replicas.",
         .number = &wishes.replication_factor, .min = 1, .max = INT16_MAX},
        {"topic", 0, "TOPIC", "Change only this topic; may be repeated.", .texts = &wishes.topics},
        {"priority", 0, "rack|broker", "As replica.placer.priority (rack).", .text = &priority},
        {"allow-fewer-racks", 0, NULL, "Drain a broker even if it is its rack's last.",
         .flag = &wishes.options.allows_fewer_racks},
        {0},
    };
    const struct command_syntax syntax = {
        "klamm placement plan",
        "",
        0,
        0,
        "Prints the fewest moves that balance the cluster, for 'klamm placement apply' or Kafka's\n"
        "reassign-partitions tool. It changes nothing. Cordoned brokers are drained.",
        options};
    struct invocation call = {0};
    struct placement_view view = {0};
    invocation_parse(&call, syntax, argc, argv);
    read_drained(&drained, syntax.path, &call.arena, &wishes);
    if (text_equal(priority, "broker"))
        wishes.options.priority = PRIORITY_BROKER;
    else if (!text_equal(priority, "rack"))
        command_usage_error(syntax.path, "--priority is '%s'; expected rack or broker", priority);
    bool ok = invocation_open_admin(&call) && placement_view_read(&view, &call) &&
              make_plan(&view, &wishes, &call);
    placement_view_free(&view);
    ARRAY_FREE(&drained);
    ARRAY_FREE(&wishes.drained);
    ARRAY_FREE(&wishes.topics);
    return invocation_end(&call, ok);
}
