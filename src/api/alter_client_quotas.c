#include "schema/alter_client_quotas.h"

#include "api/handlers.h"
#include "base/repeats.h"
#include "base/utf8.h"
#include "config/connections.h"
#include "metadata/levels.h"
#include "metadata/quotas.h"
#include "server/controller_call.h"

#include <math.h>

enum { MAX_ENTRIES = 10000, MAX_QUOTED_BYTES = 100 };

struct change {
    struct quota_entity entity; /* It comes first, for the comparison. All null if it is wrong. */
    const char *complaint;
};

static bool read_part(const struct alter_client_quotas_request_entity *part,
                      struct quota_entity *entity, struct arena *arena, struct err *err) {
    const char *type = part->entity_type, *name = part->entity_name;
    enum quota_subject subject = quota_subject_named(type);
    if (subject == QUOTA_SUBJECT_COUNT)
        return fail(err, INVALID_REQUEST,
                    "the entity type is '%.*s'; expected user, client-id or ip",
                    utf8_prefix_length(type, MAX_QUOTED_BYTES), type);
    if (entity->names[subject])
        return fail(err, INVALID_REQUEST, "the entity has more than one %s", type);
    if (name && (!*name || strlen(name) > MAX_QUOTA_NAME_BYTES))
        return fail(err, INVALID_REQUEST,
                    "the %s has %zu bytes; expected from 1 to %d, or null for the default", type,
                    strlen(name), MAX_QUOTA_NAME_BYTES);
    entity->names[subject] = !name                 ? QUOTA_DEFAULT
                             : subject == QUOTA_IP ? numeric_host_normalize(name, arena)
                                                   : name;
    return entity->names[subject] ||
           fail(err, INVALID_REQUEST, "the ip is '%.*s'; expected a numeric address",
                utf8_prefix_length(name, MAX_QUOTED_BYTES), name);
}

static bool read_entity(const struct alter_client_quotas_request_entry *in,
                        struct quota_entity *entity, struct arena *arena, struct err *err) {
    for (int32_t i = 0; i < in->entity_count; i++)
        if (!read_part(&in->entity[i], entity, arena, err))
            return false;
    return (in->entity_count == 1 || (in->entity_count == 2 && !entity->names[QUOTA_IP])) ||
           fail(err, INVALID_REQUEST, "an entity is a user, a client-id, both, or an ip alone");
}

static bool check_rate(enum quota_kind kind, double rate, struct err *err) {
    bool is_whole = kind != QUOTA_REQUEST && kind != QUOTA_MUTATION;
    double most = kind == QUOTA_CONNECTION ? INT32_MAX : (double)INT64_MAX;
    return (rate > 0 && rate <= most && (!is_whole || rate == floor(rate))) ||
           fail(err, INVALID_REQUEST, "%s is %g; expected a %snumber above 0, up to %.0f",
                quota_keys[kind], rate, is_whole ? "whole " : "", most);
}

static bool edit_rates(const struct alter_client_quotas_request_entry *in, bool is_address,
                       double rates[QUOTA_KIND_COUNT], struct err *err) {
    bool is_seen[QUOTA_KIND_COUNT] = {0};
    for (int32_t i = 0; i < in->op_count; i++) {
        const struct alter_client_quotas_request_op *op = &in->ops[i];
        enum quota_kind kind = quota_kind_named(op->key);
        bool applies = kind != QUOTA_KIND_COUNT && (kind == QUOTA_CONNECTION) == is_address;
        if (!applies && op->remove)
            continue;
        if (!applies)
            return fail(err, INVALID_REQUEST, "the key is '%.*s'; expected %s",
                        utf8_prefix_length(op->key, MAX_QUOTED_BYTES), op->key,
                        is_address ? quota_keys[QUOTA_CONNECTION]
                                   : "producer_byte_rate, consumer_byte_rate, request_percentage "
                                     "or controller_mutation_rate");
        if (is_seen[kind])
            return fail(err, INVALID_REQUEST, "%s is given more than once", op->key);
        if (!op->remove && !check_rate(kind, op->value, err))
            return false;
        is_seen[kind] = true;
        rates[kind] = op->remove ? 0 : op->value;
    }
    return true;
}

static bool apply(struct controller_call *call, const struct alter_client_quotas_request_entry *in,
                  struct quota_entity entity, struct err *err) {
    const struct image *image = &call->controller->image;
    const struct client_quota *old = image_find_quota(image, entity);
    double rates[QUOTA_KIND_COUNT] = {0};
    if (old)
        memcpy(rates, old->rates, sizeof(rates));
    if (!image_check_level(image, ACCESS_LEVEL, "quotas", err) ||
        !edit_rates(in, entity.names[QUOTA_IP] != NULL, rates, err))
        return false;
    if (!old && image->quotas.count >= MAX_QUOTA_ENTITIES)
        return fail(err, POLICY_VIOLATION, "the cluster has the limit of %d entities with quotas",
                    MAX_QUOTA_ENTITIES);
    quota_write(call->step.records, entity, rates);
    return true;
}

static bool check(const struct controller_call *call, int32_t count, const struct change *change,
                  enum repeat repeat, struct err *err) {
    if (!controller_call_authorize(call, ACL_ALTER_CONFIGS, CLUSTER_RESOURCE, err))
        return false;
    if (count > MAX_ENTRIES)
        return fail(err, POLICY_VIOLATION, "a request may change %d entities", MAX_ENTRIES);
    if (change->complaint)
        return fail(err, INVALID_REQUEST, "%s", change->complaint);
    return repeat == NOT_REPEATED ||
           fail(err, INVALID_REQUEST, "the request names this entity more than once");
}

static int compare_changes(const void *a, const void *b) { return quota_entity_compare(a, b); }

static void echo_entity(const struct alter_client_quotas_request_entry *in,
                        struct alter_client_quotas_response_entry *out, struct arena *arena) {
    out->entity = alter_client_quotas_response_entity_new(arena, in->entity_count);
    out->entity_count = in->entity_count;
    for (int32_t i = 0; i < in->entity_count; i++)
        out->entity[i] = (struct alter_client_quotas_response_entity){in->entity[i].entity_type,
                                                                      in->entity[i].entity_name};
}

struct alter_client_quotas_response *
decide_alter_client_quotas(struct controller_call *call,
                           const struct alter_client_quotas_request *in) {
    struct arena *arena = &call->arena;
    struct err err;
    struct change *changes = ARENA_ARRAY(arena, struct change, in->entry_count);
    for (int32_t i = 0; in->entry_count <= MAX_ENTRIES && i < in->entry_count; i++)
        if (!read_entity(&in->entries[i], &changes[i].entity, arena, &err))
            changes[i] = (struct change){.complaint = arena_text(arena, err.message)};
    const enum repeat *repeats = FIND_REPEATS(arena, changes, in->entry_count, compare_changes);

    struct alter_client_quotas_response *out = alter_client_quotas_response_new(arena);
    out->entries = alter_client_quotas_response_entry_new(arena, in->entry_count);
    out->entry_count = in->entry_count;
    for (int32_t i = 0; i < in->entry_count; i++) {
        bool ok = check(call, in->entry_count, &changes[i], repeats[i], &err) &&
                  apply(call, &in->entries[i], changes[i].entity, &err);
        controller_call_settle(call, !in->validate_only);
        out->entries[i].error_code = (int16_t)(ok ? NO_ERROR : err.code);
        out->entries[i].error_message =
            ok || i >= MAX_ENTRIES ? NULL : arena_text(arena, err.message);
        echo_entity(&in->entries[i], &out->entries[i], arena);
    }
    return out;
}
