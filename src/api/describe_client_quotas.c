#include "schema/describe_client_quotas.h"

#include "api/handlers.h"
#include "base/text.h"
#include "config/connections.h"
#include "metadata/quotas.h"

enum { MATCH_EXACT, MATCH_DEFAULT, MATCH_ANY };

struct filter {
    bool is_wanted[QUOTA_SUBJECT_COUNT];
    struct quota_entity entity; /* Null for a wanted subject that may have any name. */
    bool is_strict;
};

static bool add_component(struct filter *filter,
                          const struct describe_client_quotas_request_component *in,
                          struct arena *arena, struct err *err) {
    enum quota_subject subject = quota_subject_named(in->entity_type);
    if (subject == QUOTA_SUBJECT_COUNT)
        return fail(err, *in->entity_type ? UNSUPPORTED_VERSION : INVALID_REQUEST,
                    "an entity type must be user, client-id or ip");
    if (filter->is_wanted[subject])
        return fail(err, INVALID_REQUEST, "the filter has more than one %s", in->entity_type);
    if (in->match_type < MATCH_EXACT || in->match_type > MATCH_ANY ||
        (in->match_type == MATCH_EXACT) != (in->match != NULL))
        return fail(err, INVALID_REQUEST,
                    "the match type is %d; expected 0 with a name, or 1 or 2 without one",
                    in->match_type);
    const char *name = in->match_type == MATCH_DEFAULT ? QUOTA_DEFAULT : in->match;
    const char *address = name && subject == QUOTA_IP ? numeric_host_normalize(name, arena) : NULL;
    filter->is_wanted[subject] = true;
    filter->entity.names[subject] = address ? address : name;
    return true;
}

static bool read_filter(const struct describe_client_quotas_request *in, struct filter *filter,
                        struct arena *arena, struct err *err) {
    *filter = (struct filter){.is_strict = in->strict};
    for (int32_t i = 0; i < in->component_count; i++)
        if (!add_component(filter, &in->components[i], arena, err))
            return false;
    return !filter->is_wanted[QUOTA_IP] || in->component_count == 1 ||
           fail(err, INVALID_REQUEST, "a filter cannot have an ip beside a user or a client-id");
}

static bool matches(const struct filter *filter, const struct quota_entity *entity) {
    for (int i = 0; i < QUOTA_SUBJECT_COUNT; i++) {
        const char *wanted = filter->entity.names[i], *name = entity->names[i];
        if (filter->is_wanted[i] ? !name || (wanted && !text_equal(wanted, name))
                                 : name && filter->is_strict)
            return false;
    }
    return true;
}

static struct describe_client_quotas_response_entry describe(const struct client_quota *quota,
                                                             struct arena *arena) {
    struct describe_client_quotas_response_entry out = {
        .entity = describe_client_quotas_response_entity_new(arena, QUOTA_SUBJECT_COUNT),
        .values = describe_client_quotas_response_value_new(arena, QUOTA_KIND_COUNT),
    };
    for (int i = 0; i < QUOTA_SUBJECT_COUNT; i++) {
        const char *name = quota->entity.names[i];
        if (name)
            out.entity[out.entity_count++] = (struct describe_client_quotas_response_entity){
                quota_subjects[i], *name ? name : NULL};
    }
    for (int i = 0; i < QUOTA_KIND_COUNT; i++)
        if (quota->rates[i] > 0)
            out.values[out.value_count++] =
                (struct describe_client_quotas_response_value){quota_keys[i], quota->rates[i]};
    return out;
}

/* No name is empty, though that is how a default is held. */
static bool asks_for_empty_name(const struct describe_client_quotas_request *in) {
    for (int32_t i = 0; i < in->component_count; i++)
        if (in->components[i].match && !*in->components[i].match)
            return true;
    return false;
}

void handle_describe_client_quotas(struct request *req,
                                   const struct describe_client_quotas_request *in) {
    struct describe_client_quotas_response *out = describe_client_quotas_response_new(req->arena);
    const struct tree *quotas = &request_view(req)->image.quotas;
    struct filter filter;
    struct err err;
    if (!request_authorize(req, ACL_DESCRIBE_CONFIGS, CLUSTER_RESOURCE, &err) ||
        !read_filter(in, &filter, req->arena, &err)) {
        out->error_code = (int16_t)err.code;
        out->error_message = err.message;
        out->entry_count = -1;
    } else if (!asks_for_empty_name(in)) {
        out->entries = arena_alloc(req->arena, quotas->count * sizeof(*out->entries));
        TREE_EACH(quotas, struct client_quota, quota) {
            if (matches(&filter, &quota->entity))
                out->entries[out->entry_count++] = describe(quota, req->arena);
        }
    }
    request_reply(req, out);
}
