#include "schema/delete_groups.h"
#include "api/handlers.h"
#include "api/share_states.h"
#include "base/table.h"
#include "server/group_service.h"

/* Of one request, that are looked for in the share state. */
enum { MAX_UNKNOWN_GROUPS = 100 };

/* A share group's state is with another coordinator. It goes first, and the group in a second
 * round, so that after any failure the deletion can be asked for again. */
struct deletion {
    struct delete_groups_response *out;
    bool *has_state; /* By item. */
    bool is_second_round;
    int32_t unanswered_count;
    struct inquiry *second_round;
};

static void decide(const struct inquiry *inquiry, int32_t item, const struct group_step *step) {
    const struct deletion *deletion = inquiry->out;
    struct delete_groups_response_result *result = &deletion->out->results[item];
    struct err err;
    bool is_deferred =
        !deletion->is_second_round &&
        groups_check_idle_share_group(step->groups, result->group_id, false, step->decision, &err);
    if (!is_deferred)
        result->error_code = (int16_t)groups_delete(step->groups, result->group_id, step->decision);
    /* A fetch that comes after its group has gone leaves state behind. */
    deletion->has_state[item] = is_deferred || result->error_code == GROUP_ID_NOT_FOUND;
}

static void refuse(const struct inquiry *inquiry, int32_t item, enum kafka_code code) {
    const struct deletion *deletion = inquiry->out;
    deletion->has_state[item] = false;
    deletion->out->results[item].error_code = (int16_t)code;
}

static void count_answer(struct deletion *deletion) {
    if (--deletion->unanswered_count > 0)
        return;
    deletion->is_second_round = true;
    for (int32_t i = 0; i < deletion->out->result_count; i++)
        if (deletion->has_state[i] && deletion->out->results[i].error_code == NO_ERROR)
            inquiry_add_group(deletion->second_round, deletion->out->results[i].group_id, i);
    inquiry_send(deletion->second_round);
}

struct state_deletion {
    struct deletion *deletion;
    int32_t item;
};

static void state_deleted(struct state_question *question) {
    const struct state_deletion *subject = question->context;
    int16_t *code = &subject->deletion->out->results[subject->item].error_code;
    if (*code == NO_ERROR)
        *code = (int16_t)state_question_code(question);
    count_answer(subject->deletion);
}

static void carry_on(const struct inquiry *inquiry) {
    struct request *req = inquiry->req;
    struct deletion *deletion = inquiry->out;
    if (deletion->is_second_round) {
        request_reply(req, deletion->out);
        return;
    }
    deletion->second_round = inquiry_new(req, inquiry->kind, inquiry->in, deletion);
    deletion->unanswered_count = 1;
    int32_t unknown_count = 0;
    for (int32_t i = 0; i < deletion->out->result_count; i++) {
        if (!deletion->has_state[i] || !has_share_states(req) ||
            (deletion->out->results[i].error_code != NO_ERROR &&
             ++unknown_count > MAX_UNKNOWN_GROUPS))
            continue;
        struct state_deletion *subject = ARENA_NEW(req->arena, struct state_deletion);
        *subject = (struct state_deletion){deletion, i};
        struct state_question *question =
            state_question_new(req, deletion->out->results[i].group_id, 1, subject);
        state_question_add(question, SHARE_DELETE);
        deletion->unanswered_count++;
        state_question_send(question, state_deleted);
    }
    count_answer(deletion);
}

static const struct inquiry_kind kind = {.decide = decide, .refuse = refuse, .carry_on = carry_on};

/* A group that is named twice is answered once. */
void handle_delete_groups(struct request *req, const struct delete_groups_request *in) {
    struct delete_groups_response *out = delete_groups_response_new(req->arena);
    out->results = delete_groups_response_result_new(req->arena, in->groups_name_count);
    struct deletion *deletion = ARENA_NEW(req->arena, struct deletion);
    *deletion = (struct deletion){out, ARENA_ARRAY(req->arena, bool, in->groups_name_count)};
    struct inquiry *inquiry = inquiry_new(req, &kind, in, deletion);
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
