#include "api/group_answers.h"

#include "metadata/levels.h"

static void *field_at(void *answer, size_t offset) { return (char *)answer + offset; }

#define FIELD(type, answer, offset) (*(type *)field_at(answer, offset))

static void set_error(struct answer_shape shape, void *answer, enum kafka_code code,
                      const char *message) {
    memcpy(answer, shape.layout->defaults, shape.layout->size);
    FIELD(int16_t, answer, shape.error_code) = (int16_t)code;
    FIELD(const char *, answer, shape.error_message) = message;
}

static bool has_failed(struct answer_shape shape, void *answer) {
    return FIELD(int16_t, answer, shape.error_code) != NO_ERROR;
}

struct heartbeat {
    const struct heartbeat_kind *kind;
    const char *group_id;
    void *beat;
    bool is_repeat;
};

static void decide_heartbeat(const struct inquiry *inquiry, int32_t item,
                             const struct group_step *step) {
    (void)item;
    const struct heartbeat *heartbeat = inquiry->in;
    struct err err;
    if (!heartbeat->kind->decide(heartbeat->beat, step, &err))
        set_error(heartbeat->kind->shape, inquiry->out, err.code,
                  arena_text(&step->call->arena, err.message));
}

static void refuse_heartbeat(const struct inquiry *inquiry, int32_t item, enum kafka_code code) {
    (void)item;
    const struct heartbeat *heartbeat = inquiry->in;
    set_error(heartbeat->kind->shape, inquiry->out, code, NULL);
}

static void submit_heartbeat(struct request *req, struct heartbeat heartbeat, void *out);

static void end_heartbeat(const struct inquiry *inquiry) {
    const struct heartbeat *heartbeat = inquiry->in;
    const struct heartbeat_kind *kind = heartbeat->kind;
    bool ok = !has_failed(kind->shape, inquiry->out);
    if (ok && inquiry->has_run_errand && !heartbeat->is_repeat && kind->lacks_news &&
        kind->lacks_news(heartbeat->beat))
        submit_heartbeat(inquiry->req,
                         (struct heartbeat){kind, heartbeat->group_id, heartbeat->beat, true},
                         inquiry->out);
    else if (ok && kind->carry_on)
        kind->carry_on(inquiry->req, heartbeat->beat);
    else
        request_reply(inquiry->req, inquiry->out);
}

static void submit_heartbeat(struct request *req, struct heartbeat heartbeat, void *out) {
    static const struct inquiry_kind inquiry_kind = {
        .decide = decide_heartbeat, .refuse = refuse_heartbeat, .carry_on = end_heartbeat};
    inquire(req, &inquiry_kind, heartbeat.group_id,
            arena_copy(req->arena, &heartbeat, sizeof(heartbeat)), out);
}

void heartbeat_send(struct request *req, const struct heartbeat_kind *kind, const char *group_id,
                    void *beat, void *out) {
    submit_heartbeat(req, (struct heartbeat){kind, group_id, beat}, out);
}

void heartbeat_refuse(struct request *req, const struct heartbeat_kind *kind, void *out,
                      const struct err *err) {
    set_error(kind->shape, out, err->code, err->message);
    request_reply(req, out);
}

bool check_protocol_is_enabled(const struct request *req, enum group_protocols protocol,
                               const char *name, struct err *err) {
    return (request_view(req)->config->group_coordinator_rebalance_protocols & protocol) ||
           fail(err, UNSUPPORTED_VERSION,
                "the broker's group.coordinator.rebalance.protocols lacks %s; use "
                "group.protocol=classic",
                name);
}

bool check_streams_are_enabled(const struct request *req, struct err *err) {
    int level = request_view(req)->image.level;
    if (level < TRANSACTIONS_LEVEL)
        return fail(err, UNSUPPORTED_VERSION,
                    "streams groups need " LEVEL_FEATURE " %d, but the cluster is at %d; raise it, "
                    "or use group.protocol=classic",
                    TRANSACTIONS_LEVEL, level);
    return check_protocol_is_enabled(req, STREAMS_PROTOCOL, "streams", err);
}

static void *group_at(const struct descriptions *all, int32_t item) {
    return (char *)all->groups + (size_t)item * all->kind->shape.layout->size;
}

static void fail_group(const struct descriptions *all, int32_t item, enum kafka_code code,
                       const char *message) {
    set_error(all->kind->shape, group_at(all, item), code, message);
    FIELD(const char *, group_at(all, item), all->kind->group_id) = all->group_ids[item];
}

static void decide_description(const struct inquiry *inquiry, int32_t item,
                               const struct group_step *step) {
    const struct descriptions *all = inquiry->in;
    struct err err;
    if (!all->kind->describe(step->groups, group_at(all, item), &step->call->arena, &err))
        fail_group(all, item, err.code, arena_text(&step->call->arena, err.message));
}

static void refuse_description(const struct inquiry *inquiry, int32_t item, enum kafka_code code) {
    fail_group(inquiry->in, item, code, NULL);
}

static const void *finish_descriptions(const struct inquiry *inquiry) {
    const struct descriptions *all = inquiry->in;
    for (int32_t i = 0; i < all->count; i++) {
        void *group = group_at(all, i);
        if (!all->kind->may_see(inquiry->req, group))
            fail_group(all, i, TOPIC_AUTHORIZATION_FAILED,
                       "the group reads a topic that this client may not describe");
        if (all->include_authorized_operations && !has_failed(all->kind->shape, group))
            FIELD(int32_t, group, all->kind->authorized_operations) =
                request_authorized_operations(inquiry->req, GROUP_RESOURCE(all->group_ids[i]));
    }
    return all->response;
}

void describe_modern_groups(struct request *req, struct descriptions descriptions) {
    static const struct inquiry_kind inquiry_kind = {
        .decide = decide_description, .refuse = refuse_description, .finish = finish_descriptions};
    const struct descriptions *all = arena_copy(req->arena, &descriptions, sizeof(descriptions));
    struct inquiry *inquiry = inquiry_new(req, &inquiry_kind, all, NULL);
    struct err *err = ARENA_NEW(req->arena, struct err);
    bool is_enabled = !all->kind->check || all->kind->check(req, err);
    for (int32_t i = 0; i < all->count; i++) {
        FIELD(const char *, group_at(all, i), all->kind->group_id) = all->group_ids[i];
        enum kafka_code code =
            is_enabled ? request_check_group(req, ACL_DESCRIBE, all->group_ids[i]) : err->code;
        if (code == NO_ERROR)
            inquiry_add_group(inquiry, all->group_ids[i], i);
        else
            fail_group(all, i, code, is_enabled ? NULL : err->message);
    }
    inquiry_send(inquiry);
}
