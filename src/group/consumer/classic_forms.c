#include "group/consumer/classic_forms.h"

#include "base/text.h"
#include "group/group.h"

static bool decode(const struct message_type *type, struct bytes bytes, void *out,
                   struct arena *arena, struct err *err) {
    return message_decode_embedded(type, bytes, arena, out) ||
           fail(err, INCONSISTENT_GROUP_PROTOCOL, "a classic member's %s cannot be read",
                type == &consumer_protocol_assignment_type ? "assignment" : "subscription");
}

static void add_named(set_builder *builder, const struct image *image, const char *name,
                      const int32_t *indexes, int32_t count) {
    const struct topic_state *topic = image_find_topic(image, name);
    for (int32_t i = 0; topic && i < count; i++)
        if (indexes[i] >= 0 && indexes[i] < topic_partition_count(topic))
            set_builder_add(builder, topic->id, &indexes[i], 1, 0);
}

bool classic_read_joiner(const struct classic_joiner *joiner, const struct image *image,
                         member_profile *profile, const struct partition_set **owned,
                         struct arena *arena, struct err *err) {
    struct consumer_protocol_subscription subscription;
    if (joiner->protocol_count < 1 || joiner->protocol_count > MAX_CLASSIC_PROTOCOLS)
        return fail(err, INCONSISTENT_GROUP_PROTOCOL,
                    "a classic member has %d protocols; expected from 1 to %d",
                    joiner->protocol_count, MAX_CLASSIC_PROTOCOLS);
    if (!decode(&consumer_protocol_subscription_type, joiner->protocols[0].metadata, &subscription,
                arena, err))
        return false;
    struct consumer_group_member_metadata_value_classic *classic =
        consumer_group_member_metadata_value_classic_new(arena, 1);
    classic->session_timeout_ms = joiner->session_timeout_ms;
    classic->supported_protocol_count = joiner->protocol_count;
    classic->supported_protocols =
        consumer_group_member_metadata_value_protocol_new(arena, joiner->protocol_count);
    for (int32_t i = 0; i < joiner->protocol_count; i++) {
        classic->supported_protocols[i].name = joiner->protocols[i].name;
        classic->supported_protocols[i].metadata = joiner->protocols[i].metadata;
    }
    *profile = (member_profile){
        .instance_id = joiner->instance_id,
        .rack_id = subscription.rack_id && subscription.rack_id[0] ? subscription.rack_id : NULL,
        .client_id = joiner->client_id,
        .client_host = joiner->client_host,
        .subscribed_topic_names = subscription.topics,
        .subscribed_topic_name_count = subscription.topic_count,
        .subscribed_topic_regex = "",
        .rebalance_timeout_ms = joiner->rebalance_timeout_ms,
        .classic_member_metadata = classic,
    };
    set_builder builder = {0};
    for (int32_t i = 0; i < subscription.owned_partition_count; i++) {
        const struct consumer_protocol_subscription_owned_partition *topic =
            &subscription.owned_partitions[i];
        add_named(&builder, image, topic->topic, topic->partitions, topic->partition_count);
    }
    *owned = set_builder_finish_in(&builder, arena);
    return true;
}

bool classic_read_assignment(struct bytes bytes, const struct image *image,
                             const struct partition_set **partitions, struct arena *arena,
                             struct err *err) {
    struct consumer_protocol_assignment assignment;
    if (!decode(&consumer_protocol_assignment_type, bytes, &assignment, arena, err))
        return false;
    if (assignment.user_data.size > 0)
        return fail(err, INCONSISTENT_GROUP_PROTOCOL,
                    "its members use a custom assignor that passes user data; change to a stock "
                    "assignor first");
    set_builder builder = {0};
    for (int32_t i = 0; i < assignment.assigned_partition_count; i++) {
        const struct consumer_protocol_assignment_assigned_partition *topic =
            &assignment.assigned_partitions[i];
        add_named(&builder, image, topic->topic, topic->partitions, topic->partition_count);
    }
    *partitions = set_builder_finish_in(&builder, arena);
    return true;
}

static int16_t subscription_version(const struct modern_member *member) {
    const struct consumer_group_member_metadata_value_classic *classic =
        member->profile.classic_member_metadata;
    struct reader reader =
        reader_of(classic->supported_protocol_count > 0 ? classic->supported_protocols[0].metadata
                                                        : EMPTY_BYTES);
    int16_t version = read_i16(&reader);
    return (int16_t)MIN(MAX(version, 0), consumer_protocol_assignment_type.versions.max);
}

struct bytes classic_write_assignment(const struct modern_member *member, struct arena *arena) {
    struct topic_runs runs = set_by_topic(member->progress.assigned, arena);
    struct consumer_protocol_assignment assignment = {
        consumer_protocol_assignment_assigned_partition_new(arena, runs.count)};
    for (const struct topic_run *run = runs.items; run < runs.items + runs.count; run++) {
        const struct topic_state *topic =
            image_find_topic_by_id(&member->group->group->set->now.image, run->topic_id);
        if (topic)
            assignment.assigned_partitions[assignment.assigned_partition_count++] =
                (struct consumer_protocol_assignment_assigned_partition){topic->name, run->indexes,
                                                                         run->count};
    }
    struct buffer buffer = {0};
    int16_t version = subscription_version(member);
    write_i16(&buffer, version);
    consumer_protocol_assignment_encode(&assignment, version, &buffer);
    struct bytes bytes = arena_bytes(arena, buffer_bytes(&buffer));
    buffer_free(&buffer);
    return bytes;
}

const struct bytes *classic_find_protocol(const struct modern_member *member, const char *name) {
    const struct consumer_group_member_metadata_value_classic *classic =
        member->profile.classic_member_metadata;
    for (int32_t i = 0; i < classic->supported_protocol_count; i++)
        if (text_equal(classic->supported_protocols[i].name, name))
            return &classic->supported_protocols[i].metadata;
    return NULL;
}

bool classic_protocol_is_common(const struct modern_group *modern, const char *name,
                                const struct modern_member *excepted) {
    TABLE_EACH(&modern->members, struct modern_member, member, entry) {
        if (member != excepted && member_is_classic(member) && !classic_find_protocol(member, name))
            return false;
    }
    return true;
}
