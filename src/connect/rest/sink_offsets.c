#include "connect/rest/sink_offsets.h"

#include "base/text.h"
#include "connect/sdk/error.h"
#include "connect/setup/client_settings.h"

/* Gives the call its admin client, and returns the group's id. */
static const char *reach_group(struct rest_call *call, const struct spec *spec) {
    const struct worker_config *config = call->services->config;
    struct unit unit = {call->name, NO_TASK};
    struct properties consumer =
        client_settings_for(config, &spec->properties, unit, ROLE_CONSUMER);
    struct properties admin = client_settings_for(config, &spec->properties, unit, ROLE_ADMIN);
    const char *group_id = arena_text(&call->arena, properties_get(&consumer, "group.id"));
    const struct property *servers = properties_find(&consumer, "bootstrap.servers");
    if (servers) /* The group is in the cluster that the sink reads. */
        properties_put(&admin, *servers);
    struct err err;
    bool ok = call_open_admin(call, &admin, &err) || refuse_for(call, &err);
    properties_free(&consumer);
    properties_free(&admin);
    return ok ? group_id : NULL;
}

/* A group that does not exist has no offsets, which is all that any of these needs to know. */
static bool check_take(struct rest_call *call, const char *verb, klamm_error *error) {
    struct err err;
    if (error_check_take(error, &err) || err.code == GROUP_ID_NOT_FOUND)
        return true;
    bool has_members = err.code == NON_EMPTY_GROUP || err.code == UNKNOWN_MEMBER_ID ||
                       err.code == GROUP_SUBSCRIBED_TO_TOPIC;
    return refuse(
        call, 500, "Failed to %s consumer group offsets for connector %s%s: %s", verb, call->name,
        has_members ? " either because its tasks haven't stopped completely yet or the connector "
                      "was resumed, or because something else is in its group"
                    : "",
        err.message);
}

json_t *sink_offsets_list(struct rest_call *call, const struct spec *spec) {
    const char *group_id = reach_group(call, spec);
    klamm_outcome_list *list = NULL;
    if (!group_id ||
        !check_take(call, "list",
                    klamm_admin_list_group_offsets(call->admin, group_id, NULL, &list)))
        return NULL;
    json_t *entries = json_array();
    for (size_t i = 0; list && i < klamm_outcome_list_count(list); i++) {
        const klamm_outcome *outcome = klamm_outcome_list_get(list, i);
        if (klamm_outcome_offset(outcome) >= 0)
            json_array_append_new(
                entries, json_pack("{s{si so} s{sI}}", "partition", "kafka_partition",
                                   klamm_outcome_partition(outcome), "kafka_topic",
                                   json_of_text(klamm_outcome_name(outcome)), "offset",
                                   "kafka_offset", (json_int_t)klamm_outcome_offset(outcome)));
    }
    klamm_outcome_list_free(list);
    return entries;
}

static bool read_number(struct rest_call *call, const json_t *member, const char *noun,
                        const char *capitalized, int64_t max, int64_t *number) {
    const char *text =
        json_is_string(member) ? json_string_value(member) : json_text(member, 0, &call->arena);
    return (text_to_i64(text, number) && *number >= 0 && *number <= max) ||
           refuse(call, 400,
                  "Failed to parse the following Kafka %s value in the provided offsets: '%s'. %s "
                  "values "
                  "for sink connectors need to be integers. They start from 0.",
                  noun, text, capitalized);
}

/* An offset of -1 is one to remove. */
static bool read_entry(struct rest_call *call, const json_t *entry, klamm_offset *result) {
    const json_t *partition = json_object_get(entry, "partition"),
                 *offset = json_object_get(entry, "offset");
    const json_t *topic = json_object_get(partition, "kafka_topic");
    const json_t *index = json_object_get(partition, "kafka_partition");
    if (!json_is_object(partition))
        return refuse(call, 400,
                      "The partition for a sink connector offset cannot be null or missing");
    if (!topic || !index)
        return refuse(call, 400,
                      "The partition for a sink connector offset must contain the keys "
                      "'kafka_topic' and 'kafka_partition'");
    if (!(result->topic = json_scalar_text(topic, &call->arena)))
        return refuse(call, 400, "Kafka topic names must be valid strings and may not be null");
    if (json_is_null(index))
        return refuse(call, 400, "Kafka partitions must be valid numbers and may not be null");
    int64_t number;
    if (!read_number(call, index, "partition", "Partition", INT32_MAX, &number))
        return false;
    result->partition = (int32_t)number;
    result->offset = -1;
    if (!offset || json_is_null(offset))
        return true;
    if (!json_object_get(offset, "kafka_offset"))
        return refuse(call, 400,
                      "The offset for a sink connector should either be null or contain the "
                      "key 'kafka_offset'");
    return read_number(call, json_object_get(offset, "kafka_offset"), "offset", "Offset", INT64_MAX,
                       &result->offset);
}

bool sink_offsets_alter(struct rest_call *call, const struct spec *spec, const json_t *entries) {
    size_t count = json_array_size(entries), set_count = 0, removed_count = 0;
    klamm_offset *set = ARENA_ARRAY(&call->arena, klamm_offset, count);
    klamm_topic_partition *removed = ARENA_ARRAY(&call->arena, klamm_topic_partition, count);
    for (size_t i = 0; i < count; i++) {
        klamm_offset offset;
        if (!read_entry(call, json_array_get(entries, i), &offset))
            return false;
        if (offset.offset >= 0)
            set[set_count++] = offset;
        else
            removed[removed_count++] = (klamm_topic_partition){offset.topic, offset.partition};
    }
    const char *group_id = reach_group(call, spec);
    return group_id &&
           (set_count == 0 || check_take(call, "alter",
                                         klamm_admin_alter_group_offsets(call->admin, group_id, set,
                                                                         set_count, NULL, NULL))) &&
           (removed_count == 0 ||
            check_take(call, "delete",
                       klamm_admin_delete_group_offsets(call->admin, group_id, removed,
                                                        removed_count, NULL, NULL)));
}

bool sink_offsets_reset(struct rest_call *call, const struct spec *spec) {
    const char *group_id = reach_group(call, spec);
    return group_id && check_take(call, "reset",
                                  klamm_admin_delete_groups(call->admin, &group_id, 1, NULL, NULL));
}
