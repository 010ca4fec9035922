#include "api/group_answers.h"
#include "api/handlers.h"

/* What Kafka says too, unless it has a plug-in that stores descriptions (KIP-1331). */
enum { DESCRIPTION_NOT_STORED = 1 };

static bool describe(const struct groups *groups, void *group, struct arena *arena,
                     struct err *err) {
    return groups_describe_streams(groups, group, arena, err);
}

static bool may_see_topics(const struct request *req,
                           const struct streams_group_describe_response_topic_info *topics,
                           int32_t count) {
    struct err err;
    for (int32_t i = 0; i < count; i++)
        if (!request_authorize_topics(req, &topics[i].name, 1, &err))
            return false;
    return true;
}

static bool may_see(const struct request *req, const void *described) {
    const struct streams_group_describe_response_group *group = described;
    struct err err;
    for (int32_t s = 0; group->topology && s < group->topology->subtopology_count; s++) {
        const struct streams_group_describe_response_subtopology *part =
            &group->topology->subtopologies[s];
        if (!request_authorize_topics(req, part->source_topics, part->source_topic_count, &err) ||
            !request_authorize_topics(req, part->repartition_sink_topics,
                                      part->repartition_sink_topic_count, &err) ||
            !may_see_topics(req, part->repartition_source_topics,
                            part->repartition_source_topic_count) ||
            !may_see_topics(req, part->state_changelog_topics, part->state_changelog_topic_count))
            return false;
    }
    return true;
}

static const struct description_kind kind = {
    DESCRIPTION_SHAPE(streams_group_describe_response_group), .check = check_streams_are_enabled,
    .describe = describe, .may_see = may_see};

void handle_streams_group_describe(struct request *req,
                                   const struct streams_group_describe_request *in) {
    struct streams_group_describe_response *out = streams_group_describe_response_new(req->arena);
    out->group_count = in->group_id_count;
    out->groups = streams_group_describe_response_group_new(req->arena, in->group_id_count);
    for (int32_t i = 0; in->include_topology_description && i < out->group_count; i++)
        out->groups[i].topology_description_status = DESCRIPTION_NOT_STORED;
    describe_modern_groups(req, (struct descriptions){&kind, in->group_ids, in->group_id_count,
                                                      in->include_authorized_operations,
                                                      out->groups, out});
}
