#include "admin/described.h"

#include "base/text.h"
#include "schema/consumer_protocol.h"

enum { MEMBER_TYPE_CLASSIC = 0 };

static void add_classic_member(klamm_group *group,
                               const struct describe_groups_response_member *found) {
    struct arena arena = {0};
    bool is_consumer = text_equal(group->protocol_type, "consumer");
    struct consumer_protocol_subscription subscription;
    if (!is_consumer || !message_decode_embedded(&consumer_protocol_subscription_type,
                                                 found->member_metadata, &arena, &subscription))
        subscription = consumer_protocol_subscription_defaults;
    struct consumer_protocol_assignment assignment;
    if (!is_consumer || !message_decode_embedded(&consumer_protocol_assignment_type,
                                                 found->member_assignment, &arena, &assignment))
        assignment = consumer_protocol_assignment_defaults;
    klamm_member_options options = {
        .id = found->member_id,
        .instance_id = found->group_instance_id,
        .rack_id = text_equal(subscription.rack_id, "") ? NULL : subscription.rack_id,
        .client_id = found->client_id,
        .host = found->client_host,
        .epoch = -1,
        .topics = subscription.topics,
        .topic_count = (size_t)subscription.topic_count,
        .flags = KLAMM_MEMBER_CLASSIC,
    };
    klamm_member *member = description_add_member(group, &options);
    for (int32_t i = 0; i < assignment.assigned_partition_count; i++) {
        const struct consumer_protocol_assignment_assigned_partition *run =
            &assignment.assigned_partitions[i];
        description_add_partitions(group, member, KLAMM_HOLDING_ASSIGNED, run->topic,
                                   run->partitions, run->partition_count);
    }
    description_sort_partitions(member);
    arena_free(&arena);
}

klamm_group *described_classic(const struct describe_groups_response_group *found) {
    klamm_group *group = description_new(&(klamm_group_options){
        .type = KLAMM_GROUP_CLASSIC,
        .id = found->group_id,
        .state = found->group_state,
        .protocol_type = found->protocol_type,
        .assignor = found->protocol_data,
        .epoch = -1,
        .assignment_epoch = -1,
    });
    for (int32_t i = 0; i < found->member_count; i++)
        add_classic_member(group, &found->members[i]);
    return group;
}

static void
add_consumer_partitions(klamm_group *group, klamm_member *member, klamm_holding holding,
                        const struct consumer_group_describe_response_assignment *from) {
    for (int32_t i = 0; i < from->topic_partition_count; i++) {
        const struct consumer_group_describe_response_topic *topic = &from->topic_partitions[i];
        description_add_partitions(group, member, holding, topic->topic_name, topic->partitions,
                                   topic->partition_count);
    }
}

klamm_group *described_consumer(const struct consumer_group_describe_response_group *found) {
    klamm_group *group = description_new(&(klamm_group_options){
        .type = KLAMM_GROUP_CONSUMER,
        .id = found->group_id,
        .state = found->group_state,
        .protocol_type = "consumer",
        .assignor = found->assignor_name,
        .epoch = found->group_epoch,
        .assignment_epoch = found->assignment_epoch,
    });
    for (int32_t i = 0; i < found->member_count; i++) {
        const struct consumer_group_describe_response_member *from = &found->members[i];
        const char *pattern = from->subscribed_topic_regex;
        klamm_member_options options = {
            .id = from->member_id,
            .instance_id = from->instance_id,
            .rack_id = from->rack_id,
            .client_id = from->client_id,
            .host = from->client_host,
            .epoch = from->member_epoch,
            .pattern = text_equal(pattern, "") ? NULL : pattern,
            .topics = from->subscribed_topic_names,
            .topic_count = (size_t)from->subscribed_topic_name_count,
            .flags = from->member_type == MEMBER_TYPE_CLASSIC ? KLAMM_MEMBER_CLASSIC : 0,
        };
        /* The coordinator took a classic member's from its subscription, where empty is absent. */
        if (options.flags && text_equal(options.rack_id, ""))
            options.rack_id = NULL;
        klamm_member *member = description_add_member(group, &options);
        add_consumer_partitions(group, member, KLAMM_HOLDING_ASSIGNED, &from->assignment);
        add_consumer_partitions(group, member, KLAMM_HOLDING_TARGET, &from->target_assignment);
        description_sort_partitions(member);
    }
    return group;
}

klamm_group *described_share(const struct share_group_describe_response_group *found) {
    klamm_group *group = description_new(&(klamm_group_options){
        .type = KLAMM_GROUP_SHARE,
        .id = found->group_id,
        .state = found->group_state,
        .protocol_type = "share",
        .assignor = found->assignor_name,
        .epoch = found->group_epoch,
        .assignment_epoch = found->assignment_epoch,
    });
    for (int32_t i = 0; i < found->member_count; i++) {
        const struct share_group_describe_response_member *from = &found->members[i];
        klamm_member_options options = {
            .id = from->member_id,
            .rack_id = from->rack_id,
            .client_id = from->client_id,
            .host = from->client_host,
            .epoch = from->member_epoch,
            .topics = from->subscribed_topic_names,
            .topic_count = (size_t)from->subscribed_topic_name_count,
        };
        klamm_member *member = description_add_member(group, &options);
        for (int32_t j = 0; j < from->assignment.topic_partition_count; j++) {
            const struct share_group_describe_response_topic *topic =
                &from->assignment.topic_partitions[j];
            description_add_partitions(group, member, KLAMM_HOLDING_ASSIGNED, topic->topic_name,
                                       topic->partitions, topic->partition_count);
        }
        description_sort_partitions(member);
    }
    return group;
}

static void add_tasks(klamm_group *group, klamm_member *member, klamm_holding holding,
                      const struct streams_group_describe_response_task_ids *tasks, int32_t count) {
    for (int32_t i = 0; i < count; i++)
        description_add_partitions(group, member, holding, tasks[i].subtopology_id,
                                   tasks[i].partitions, tasks[i].partition_count);
}

/* A task reads the partition with its own number from each source of its subtopology. */
static void add_sources(klamm_group *group, klamm_member *member, klamm_holding holding,
                        const struct streams_group_describe_response_assignment *from) {
    for (int32_t i = 0; group->subtopology_count > 0 && i < from->active_task_count; i++) {
        const struct streams_group_describe_response_task_ids *tasks = &from->active_tasks[i];
        const klamm_subtopology *part =
            bsearch(&tasks->subtopology_id, group->subtopologies, group->subtopology_count,
                    sizeof(*part), text_compare_indirect);
        for (int use = 0; part && use <= KLAMM_TOPIC_USE_REPARTITION_SOURCE; use++)
            for (size_t k = 0; k < part->topics[use].count; k++)
                description_add_partitions(group, member, holding, part->topics[use].items[k],
                                           tasks->partitions, tasks->partition_count);
    }
}

static struct text_list
internal_names(klamm_group *group, const struct streams_group_describe_response_topic_info *topics,
               int32_t count) {
    const char **names = NEW_ARRAY(const char *, count);
    for (int32_t i = 0; i < count; i++)
        names[i] = topics[i].name;
    struct text_list list = description_names(group, names, (size_t)count);
    free(names);
    return list;
}

static void add_topology(klamm_group *group,
                         const struct streams_group_describe_response_topology *topology) {
    group->subtopology_count = topology ? (size_t)MAX(topology->subtopology_count, 0) : 0;
    group->subtopologies = ARENA_ARRAY(&group->arena, klamm_subtopology, group->subtopology_count);
    for (size_t i = 0; topology && i < group->subtopology_count; i++) {
        const struct streams_group_describe_response_subtopology *from =
            &topology->subtopologies[i];
        group->subtopologies[i] = (klamm_subtopology){
            arena_text(&group->arena, from->subtopology_id),
            {description_names(group, from->source_topics, (size_t)from->source_topic_count),
             internal_names(group, from->repartition_source_topics,
                            from->repartition_source_topic_count),
             description_names(group, from->repartition_sink_topics,
                               (size_t)from->repartition_sink_topic_count),
             internal_names(group, from->state_changelog_topics,
                            from->state_changelog_topic_count)}};
    }
    array_sort(group->subtopologies, group->subtopology_count, sizeof(klamm_subtopology),
               text_compare_indirect);
}

static void add_process(klamm_group *group, klamm_member *member,
                        const struct streams_group_describe_response_member *from) {
    struct arena *arena = &group->arena;
    member->process_id = arena_text(arena, from->process_id);
    if (from->user_endpoint)
        member->endpoint =
            arena_printf(arena, strchr(from->user_endpoint->host, ':') ? "[%s]:%d" : "%s:%d",
                         from->user_endpoint->host, from->user_endpoint->port);
    member->tag_count = (size_t)from->client_tag_count;
    member->tags = ARENA_ARRAY(arena, klamm_tag, member->tag_count);
    for (size_t i = 0; i < member->tag_count; i++)
        member->tags[i] = (klamm_tag){arena_text(arena, from->client_tags[i].key),
                                      arena_text(arena, from->client_tags[i].value)};
    array_sort(member->tags, member->tag_count, sizeof(klamm_tag), text_compare_indirect);
}

klamm_group *described_streams(const struct streams_group_describe_response_group *found) {
    klamm_group *group = description_new(&(klamm_group_options){
        .type = KLAMM_GROUP_STREAMS,
        .id = found->group_id,
        .state = found->group_state,
        .protocol_type = "streams",
        .assignor = found->assignor_name,
        .epoch = found->group_epoch,
        .assignment_epoch = found->assignment_epoch,
    });
    add_topology(group, found->topology);
    for (int32_t i = 0; i < found->member_count; i++) {
        const struct streams_group_describe_response_member *from = &found->members[i];
        const struct streams_group_describe_response_assignment *has = &from->assignment;
        klamm_member_options options = {
            .id = from->member_id,
            .instance_id = from->instance_id,
            .rack_id = from->rack_id,
            .client_id = from->client_id,
            .host = from->client_host,
            .epoch = from->member_epoch,
            .flags = from->is_classic ? KLAMM_MEMBER_CLASSIC : 0,
        };
        klamm_member *member = description_add_member(group, &options);
        add_process(group, member, from);
        add_sources(group, member, KLAMM_HOLDING_ASSIGNED, has);
        add_sources(group, member, KLAMM_HOLDING_TARGET, &from->target_assignment);
        add_tasks(group, member, KLAMM_HOLDING_ACTIVE_TASKS, has->active_tasks,
                  has->active_task_count);
        add_tasks(group, member, KLAMM_HOLDING_STANDBY_TASKS, has->standby_tasks,
                  has->standby_task_count);
        add_tasks(group, member, KLAMM_HOLDING_WARMUP_TASKS, has->warmup_tasks,
                  has->warmup_task_count);
        description_sort_partitions(member);
    }
    return group;
}
