/* Each partition of the offsets topic lists its own groups, and the lists are joined. */
#include "api/handlers.h"
#include "server/group_service.h"

struct lists {
    struct list_groups_response *by_partition;
    int32_t count;
};

static void decide(const struct inquiry *inquiry, int32_t item, const struct group_step *step) {
    struct lists *lists = inquiry->out;
    groups_list(step->groups, inquiry->in, &lists->by_partition[item], &step->call->arena);
}

/* A partition that another broker leads is for that broker to list. */
static void refuse(const struct inquiry *inquiry, int32_t item, enum kafka_code code) {
    struct lists *lists = inquiry->out;
    lists->by_partition[item].group_count = 0;
    lists->by_partition[item].error_code = (int16_t)(code == NOT_COORDINATOR ? NO_ERROR : code);
}

static const void *finish(const struct inquiry *inquiry) {
    const struct request *req = inquiry->req;
    const struct lists *lists = inquiry->out;
    struct list_groups_response *out = list_groups_response_new(req->arena);
    int32_t total = 0;
    for (int32_t i = 0; i < lists->count; i++) {
        total += lists->by_partition[i].group_count;
        out->error_code = lists->by_partition[i].error_code;
        if (out->error_code != NO_ERROR)
            return out;
    }
    bool may_see_all = request_is_allowed(req, ACL_DESCRIBE, CLUSTER_RESOURCE);
    out->groups = list_groups_response_group_new(req->arena, total);
    for (int32_t i = 0; i < lists->count; i++) {
        for (int32_t g = 0; g < lists->by_partition[i].group_count; g++) {
            const struct list_groups_response_group *group = &lists->by_partition[i].groups[g];
            if (may_see_all ||
                request_is_allowed(req, ACL_DESCRIBE, GROUP_RESOURCE(group->group_id)))
                out->groups[out->group_count++] = *group;
        }
    }
    return out;
}

static const struct inquiry_kind kind = {.decide = decide, .refuse = refuse, .finish = finish};

void handle_list_groups(struct request *req, const struct list_groups_request *in) {
    struct lists *lists = ARENA_NEW(req->arena, struct lists);
    lists->count = offsets_topic_partition_count(request_view(req));
    lists->by_partition = ARENA_ARRAY(req->arena, struct list_groups_response, lists->count);
    struct inquiry *inquiry = inquiry_new(req, &kind, in, lists);
    for (int32_t i = 0; i < lists->count; i++)
        inquiry_add_partition(inquiry, i);
    inquiry_send(inquiry);
}
