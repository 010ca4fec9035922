/* Before version 8 a request is about one group. It is handled as a list of one. */
#include "api/handlers.h"
#include "server/group_service.h"

enum {
    FIRST_VERSION_WITH_GROUP_ERROR = 2,
    FIRST_VERSION_WITH_MANY_GROUPS = 8,
    FIRST_VERSION_WITH_TOPIC_IDS = 10,
};

static bool wants_all(const struct offset_fetch_request_group *group) {
    return group->topic_count < 0;
}

static void decide(const struct inquiry *inquiry, int32_t item, const struct group_step *step) {
    const struct offset_fetch_request *in = inquiry->in;
    struct offset_fetch_response *out = inquiry->out;
    struct arena *arena = &step->call->arena;
    struct offset_fetch_response_group *group = &out->groups[item];
    group->error_code = (int16_t)groups_admit_fetch(step->groups, &in->groups[item]);
    if (group->error_code != NO_ERROR)
        group->topic_count = 0;
    else if (wants_all(&in->groups[item]))
        groups_fetch_all_offsets(step->groups, step->image, group, arena);
    else
        groups_fetch_offsets(step->groups, step->image, group, arena);
    if (in->require_stable)
        groups_hide_unstable_offsets(step->groups, group);
}

static void refuse_topic(struct offset_fetch_response_group_topic *topic, enum kafka_code code) {
    for (int32_t i = 0; i < topic->partition_count; i++)
        topic->partitions[i] = (struct offset_fetch_response_group_partition){
            .partition_index = topic->partitions[i].partition_index,
            .committed_offset = -1,
            .committed_leader_epoch = -1,
            .metadata = "",
            .error_code = (int16_t)code,
        };
}

static void refuse(const struct inquiry *inquiry, int32_t item, enum kafka_code code) {
    struct offset_fetch_response *out = inquiry->out;
    struct offset_fetch_response_group *group = &out->groups[item];
    group->error_code = (int16_t)code;
    if (inquiry->req->version >= FIRST_VERSION_WITH_GROUP_ERROR)
        group->topic_count = 0;
    for (int32_t i = 0; i < group->topic_count; i++)
        refuse_topic(&group->topics[i], code);
}

static void hide_forbidden_topics(const struct request *req,
                                  struct offset_fetch_response_group *group) {
    int32_t kept = 0;
    for (int32_t i = 0; i < group->topic_count; i++)
        if (request_is_allowed(req, ACL_DESCRIBE, TOPIC_RESOURCE(group->topics[i].name)))
            group->topics[kept++] = group->topics[i];
    group->topic_count = kept;
}

static void answer_for_one_group(struct offset_fetch_response *out, struct arena *arena) {
    const struct offset_fetch_response_group *group = &out->groups[0];
    out->error_code = group->error_code;
    out->topic_count = group->topic_count;
    out->topics = offset_fetch_response_topic_new(arena, group->topic_count);
    for (int32_t t = 0; t < group->topic_count; t++) {
        const struct offset_fetch_response_group_topic *from = &group->topics[t];
        struct offset_fetch_response_topic *to = &out->topics[t];
        to->name = from->name;
        to->partition_count = from->partition_count;
        to->partitions = offset_fetch_response_partition_new(arena, from->partition_count);
        for (int32_t p = 0; p < from->partition_count; p++)
            to->partitions[p] = (struct offset_fetch_response_partition){
                .partition_index = from->partitions[p].partition_index,
                .committed_offset = from->partitions[p].committed_offset,
                .committed_leader_epoch = from->partitions[p].committed_leader_epoch,
                .metadata = from->partitions[p].metadata,
                .error_code = from->partitions[p].error_code,
            };
    }
}

static const void *finish(const struct inquiry *inquiry) {
    const struct offset_fetch_request *in = inquiry->in;
    struct offset_fetch_response *out = inquiry->out;
    for (int32_t i = 0; i < in->group_count; i++)
        if (wants_all(&in->groups[i]))
            hide_forbidden_topics(inquiry->req, &out->groups[i]);
    if (inquiry->req->version < FIRST_VERSION_WITH_MANY_GROUPS)
        answer_for_one_group(out, inquiry->req->arena);
    return out;
}

static const struct inquiry_kind kind = {.decide = decide, .refuse = refuse, .finish = finish};

static const struct offset_fetch_request *as_list_of_one(const struct offset_fetch_request *in,
                                                         struct arena *arena) {
    struct offset_fetch_request *list = arena_copy(arena, in, sizeof(*in));
    struct offset_fetch_request_group *group = offset_fetch_request_group_new(arena, 1);
    list->groups = group;
    list->group_count = 1;
    group->group_id = in->group_id;
    group->topic_count = in->topic_count;
    group->topics = offset_fetch_request_group_topic_new(arena, MAX(in->topic_count, 0));
    for (int32_t i = 0; i < in->topic_count; i++) {
        group->topics[i].name = in->topics[i].name;
        group->topics[i].partition_indexes = in->topics[i].partition_indexes;
        group->topics[i].partition_index_count = in->topics[i].partition_index_count;
    }
    return list;
}

static void prepare_topic(struct request *req,
                          const struct offset_fetch_request_group_topic *wanted,
                          struct offset_fetch_response_group_topic *out) {
    out->name = wanted->name;
    out->topic_id = wanted->topic_id;
    out->partition_count = wanted->partition_index_count;
    out->partitions = offset_fetch_response_group_partition_new(req->arena, out->partition_count);
    for (int32_t i = 0; i < out->partition_count; i++)
        out->partitions[i].partition_index = wanted->partition_indexes[i];

    if (req->version >= FIRST_VERSION_WITH_TOPIC_IDS) {
        const struct topic_state *topic =
            image_find_topic_by_id(&request_view(req)->image, wanted->topic_id);
        if (!topic) {
            refuse_topic(out, UNKNOWN_TOPIC_ID);
            return;
        }
        out->name = arena_text(req->arena, topic->name);
    }
    struct err err;
    if (!request_authorize(req, ACL_DESCRIBE, TOPIC_RESOURCE(out->name), &err))
        refuse_topic(out, err.code);
}

void handle_offset_fetch(struct request *req, const struct offset_fetch_request *in) {
    if (req->version < FIRST_VERSION_WITH_MANY_GROUPS)
        in = as_list_of_one(in, req->arena);
    struct offset_fetch_response *out = offset_fetch_response_new(req->arena);
    out->group_count = in->group_count;
    out->groups = offset_fetch_response_group_new(req->arena, in->group_count);
    struct inquiry *inquiry = inquiry_new(req, &kind, in, out);
    for (int32_t g = 0; g < in->group_count; g++) {
        const struct offset_fetch_request_group *wanted = &in->groups[g];
        struct offset_fetch_response_group *group = &out->groups[g];
        group->group_id = wanted->group_id;
        group->topic_count = MAX(wanted->topic_count, 0);
        group->topics = offset_fetch_response_group_topic_new(req->arena, group->topic_count);
        for (int32_t t = 0; t < group->topic_count; t++)
            prepare_topic(req, &wanted->topics[t], &group->topics[t]);
        struct err err;
        if (request_authorize(req, ACL_DESCRIBE, GROUP_RESOURCE(wanted->group_id), &err))
            inquiry_add_group(inquiry, wanted->group_id, g);
        else
            refuse(inquiry, g, err.code);
    }
    inquiry_send(inquiry);
}
