#include "connect/herder/messages.h"

#include "base/text.h"
#include "schema/worker_protocol.h"

static bool decode(const struct message_type *type, struct bytes bytes, struct arena *arena,
                   void *message, struct err *err) {
    return message_decode_embedded(type, bytes, arena, message) ||
           fail(err, INVALID_REQUEST, "it is not a %s", type->layout->name);
}

static struct bytes encode_units(struct unit_list units, struct arena *arena) {
    struct worker_units message = {worker_units_connector_new(arena, (int32_t)units.count)};
    int32_t *tasks = ARENA_ARRAY(arena, int32_t, units.count);
    struct worker_units_connector *last = NULL;
    for (size_t i = 0; i < units.count; i++) {
        if (!last || !text_equal(last->name, units.items[i].connector)) {
            last = &message.connectors[message.connector_count++];
            *last = (struct worker_units_connector){units.items[i].connector, &tasks[i]};
        }
        last->tasks[last->task_count++] = units.items[i].task;
    }
    return message_encode_embedded(&worker_units_type, &message, 0, arena);
}

static bool decode_units(struct bytes bytes, struct arena *arena, struct unit_list *units,
                         struct err *err) {
    struct worker_units message;
    if (!decode(&worker_units_type, bytes, arena, &message, err))
        return false;
    size_t count = 0;
    for (int32_t i = 0; i < message.connector_count; i++)
        count += (size_t)message.connectors[i].task_count;
    *units = (struct unit_list){ARENA_ARRAY(arena, struct unit, count)};
    for (int32_t i = 0; i < message.connector_count; i++) {
        const struct worker_units_connector *connector = &message.connectors[i];
        for (int32_t j = 0; j < connector->task_count; j++)
            units->items[units->count++] = (struct unit){connector->name, connector->tasks[j]};
    }
    array_sort(units->items, count, sizeof(*units->items), unit_compare);
    return true;
}

struct bytes subscription_encode(const struct subscription *subscription, struct arena *arena) {
    struct worker_subscription message = {
        subscription->worker_id, subscription->config_position, subscription->generation,
        encode_units(subscription->units, arena), subscription->is_https};
    return message_encode_embedded(&worker_subscription_type, &message, 0, arena);
}

bool subscription_decode(struct bytes bytes, struct arena *arena, struct subscription *subscription,
                         struct err *err) {
    struct worker_subscription message;
    if (!decode(&worker_subscription_type, bytes, arena, &message, err))
        return false;
    *subscription = (struct subscription){message.worker_id, message.config_position,
                                          message.generation, .is_https = message.is_https};
    return decode_units(message.units, arena, &subscription->units, err);
}

struct bytes verdict_encode(const struct verdict *verdict, struct arena *arena) {
    struct worker_verdict message = {verdict->leader_id, verdict->config_position,
                                     verdict->must_rejoin, encode_units(verdict->units, arena),
                                     verdict->is_leader_https};
    return message_encode_embedded(&worker_verdict_type, &message, 0, arena);
}

bool verdict_decode(struct bytes bytes, struct arena *arena, struct verdict *verdict,
                    struct err *err) {
    struct worker_verdict message;
    if (!decode(&worker_verdict_type, bytes, arena, &message, err))
        return false;
    *verdict = (struct verdict){message.leader_id, message.config_position, message.must_rejoin,
                                .is_leader_https = message.is_leader_https};
    return decode_units(message.units, arena, &verdict->units, err);
}
