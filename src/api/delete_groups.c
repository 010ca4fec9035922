#include "schema/delete_groups.h"
#include "api/handlers.h"
#include "base/table.h"
#include "server/group_service.h"

static void decide(const struct inquiry *inquiry, int32_t item, const struct group_step *step) {
    struct delete_groups_response *out = inquiry->out;
    struct delete_groups_response_result *result = &out->results[item];
    result->error_code = (int16_t)groups_delete(step->groups, result->group_id, step->decision);
}

static void refuse(const struct inquiry *inquiry, int32_t item, enum kafka_code code) {
    struct delete_groups_response *out = inquiry->out;
    out->results[item].error_code = (int16_t)code;
}

static const struct inquiry_kind kind = {.decide = decide, .refuse = refuse};

/* A group that is named twice is answered once. */
void handle_delete_groups(struct request *req, const struct delete_groups_request *in) {
    struct delete_groups_response *out = delete_groups_response_new(req->arena);
    out->results = delete_groups_response_result_new(req->arena, in->groups_name_count);
    struct inquiry *inquiry = inquiry_new(req, &kind, in, out);
    struct table seen = {0};
    for (int32_t i = 0; i < in->groups_name_count; i++) {
        const char *group_id = in->groups_names[i];
        if (table_find(&seen, group_id, strlen(group_id)))
            continue;
        table_add(&seen, ARENA_NEW(req->arena, struct table_entry), group_id, strlen(group_id));
        int32_t item = out->result_count++;
        out->results[item].group_id = group_id;
        struct err err;
        if (request_authorize(req, ACL_DELETE, GROUP_RESOURCE(group_id), &err))
            inquiry_add_group(inquiry, group_id, item);
        else
            refuse(inquiry, item, err.code);
    }
    table_clear(&seen);
    inquiry_send(inquiry);
}
