#include "api/group_answers.h"
#include "api/handlers.h"

static bool describe(const struct groups *groups, void *group, struct arena *arena,
                     struct err *err) {
    return groups_describe_consumer(groups, group, arena, err);
}

static bool
may_see_assignment(const struct request *req,
                   const struct consumer_group_describe_response_assignment *assignment) {
    struct err err;
    for (int32_t i = 0; i < assignment->topic_partition_count; i++)
        if (!request_authorize_topics(req, &assignment->topic_partitions[i].topic_name, 1, &err))
            return false;
    return true;
}

static bool may_see(const struct request *req, const void *described) {
    const struct consumer_group_describe_response_group *group = described;
    for (int32_t m = 0; m < group->member_count; m++)
        if (!may_see_assignment(req, &group->members[m].assignment) ||
            !may_see_assignment(req, &group->members[m].target_assignment))
            return false;
    return true;
}

static const struct description_kind kind = {
    DESCRIPTION_SHAPE(consumer_group_describe_response_group), .describe = describe,
    .may_see = may_see};

void handle_consumer_group_describe(struct request *req,
                                    const struct consumer_group_describe_request *in) {
    struct consumer_group_describe_response *out = consumer_group_describe_response_new(req->arena);
    out->group_count = in->group_id_count;
    out->groups = consumer_group_describe_response_group_new(req->arena, in->group_id_count);
    describe_modern_groups(req, (struct descriptions){&kind, in->group_ids, in->group_id_count,
                                                      in->include_authorized_operations,
                                                      out->groups, out});
}
