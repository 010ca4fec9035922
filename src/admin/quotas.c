/* libklamm's calls about clients' quotas. */
#include "admin/operation.h"
#include "base/text.h"
#include "schema/alter_client_quotas.h"
#include "schema/describe_client_quotas.h"

#include <klamm/quota.h>
#include <math.h>

enum { MATCH_NAME, MATCH_DEFAULT };

/* In the order of sorting. */
static const struct part {
    const char *type;
    size_t offset;
    uint64_t default_flag;
} parts[] = {
    {"ip", offsetof(klamm_quota_entity, ip), KLAMM_QUOTA_DEFAULT_IP},
    {"user", offsetof(klamm_quota_entity, user), KLAMM_QUOTA_DEFAULT_USER},
    {"client-id", offsetof(klamm_quota_entity, client_id), KLAMM_QUOTA_DEFAULT_CLIENT_ID},
};
#define EACH_PART(part)                                                                            \
    for (const struct part *part = parts; part < parts + COUNT_OF(parts); part++)

static const char *name_of(const klamm_quota_entity *entity, const struct part *part) {
    const char *name;
    memcpy(&name, (const char *)entity + part->offset, sizeof(name));
    return name;
}

static bool has_part(const klamm_quota_entity *entity, const struct part *part) {
    return name_of(entity, part) || (entity->defaults & part->default_flag);
}

static bool check_entity(struct operation *operation, const klamm_quota_entity *entity,
                         bool may_be_empty) {
    struct err *err = &operation->err;
    if (!operation_check_pointer(operation, "the entity", entity))
        return false;
    uint64_t unknown_flags = entity->defaults;
    int count = 0;
    EACH_PART(part) {
        const char *name = name_of(entity, part);
        if (name && (entity->defaults & part->default_flag))
            return fail(err, INVALID_REQUEST, "the %s is both named and the default", part->type);
        if (name && !operation_check_text(operation, "an entity's name", name))
            return false;
        unknown_flags &= ~part->default_flag;
        count += has_part(entity, part);
    }
    if (unknown_flags != 0)
        return fail(err, INVALID_REQUEST, "the entity's defaults have a flag that is not known");
    if (count > 1 && has_part(entity, &parts[0]))
        return fail(err, INVALID_REQUEST, "an IP address goes with no user or client id");
    return count > 0 || may_be_empty ||
           fail(err, INVALID_REQUEST, "the entity has no user, client id or IP address");
}

/* Listing */

struct klamm_quota_list {
    struct arena arena;
    ARRAY(klamm_quota) quotas;
};

size_t klamm_quota_list_count(const klamm_quota_list *list) {
    return list ? list->quotas.count : 0;
}

const klamm_quota *klamm_quota_list_get(const klamm_quota_list *list, size_t index) {
    return index < klamm_quota_list_count(list) ? &list->quotas.items[index] : NULL;
}

void klamm_quota_list_free(klamm_quota_list *list) {
    if (!list)
        return;
    ARRAY_FREE(&list->quotas);
    arena_free(&list->arena);
    free(list);
}

static int compare_quotas(const void *left, const void *right) {
    const klamm_quota *a = left, *b = right;
    EACH_PART(part) {
        const char *ours = name_of(&a->entity, part), *theirs = name_of(&b->entity, part);
        int order = ours && theirs ? strcmp(ours, theirs)
                                   : COMPARE(has_part(&a->entity, part) + (ours != NULL),
                                             has_part(&b->entity, part) + (theirs != NULL));
        if (order != 0)
            return order;
    }
    return strcmp(a->key, b->key);
}

/* False for one with a type of part that is not known, which would pass for a wider entity. */
static bool read_entity(const struct describe_client_quotas_response_entry *entry,
                        klamm_quota_entity *entity) {
    int32_t known_count = 0;
    *entity = (klamm_quota_entity){0};
    for (int32_t i = 0; i < entry->entity_count; i++) {
        const char *name = entry->entity[i].entity_name;
        EACH_PART(part) {
            if (!text_equal(entry->entity[i].entity_type, part->type) || has_part(entity, part))
                continue;
            memcpy((char *)entity + part->offset, &name, sizeof(name));
            entity->defaults |= name ? 0 : part->default_flag;
            known_count++;
        }
    }
    return known_count == entry->entity_count;
}

static bool check_described(const void *reply, struct err *err) {
    const struct describe_client_quotas_response *response = reply;
    return client_check_code(response->error_code, response->error_message, err);
}

static bool describe(struct operation *operation, const klamm_quota_entity *filter, bool is_strict,
                     klamm_quota_list **result) {
    struct describe_client_quotas_request_component components[COUNT_OF(parts)];
    struct describe_client_quotas_request request = {components, .strict = is_strict};
    EACH_PART(part) {
        const char *name = name_of(filter, part);
        if (has_part(filter, part))
            components[request.component_count++] =
                (struct describe_client_quotas_request_component){
                    part->type, name ? MATCH_NAME : MATCH_DEFAULT, name};
    }
    struct describe_client_quotas_response response;
    struct operation_request sent = {
        {EXCHANGE(describe_client_quotas, 0, 1, &request, &response)},
        TO_CONTROLLER,
        .is_repeatable = true,
        .check = check_described,
    };
    if (!operation_run(operation, &sent))
        return false;
    klamm_quota_list *list = *result = NEW(klamm_quota_list);
    for (int32_t e = 0; e < response.entry_count; e++) {
        const struct describe_client_quotas_response_entry *entry = &response.entries[e];
        klamm_quota_entity entity;
        if (!read_entity(entry, &entity))
            continue;
        for (int32_t i = 0; i < entry->value_count; i++)
            ARRAY_PUSH(&list->quotas,
                       (klamm_quota){entity, entry->values[i].key, entry->values[i].value});
    }
    ARRAY_SORT(&list->quotas, compare_quotas);
    list->arena = operation->arena;
    operation->arena = (struct arena){0};
    return true;
}

static klamm_error *call_describe(klamm_admin *admin, const klamm_quota_entity *filter,
                                  bool is_strict, const klamm_call_options *options,
                                  klamm_quota_list **list) {
    struct operation operation = {0};
    if (list)
        *list = NULL;
    bool ok = operation_begin_call(&operation, admin, options) &&
              operation_check_pointer(&operation, "the place for the list", list) &&
              check_entity(&operation, filter, !is_strict) &&
              describe(&operation, filter, is_strict, list);
    return operation_end(&operation, ok);
}

klamm_error *klamm_admin_list_quotas(klamm_admin *admin, const klamm_quota_entity *filter,
                                     const klamm_call_options *options, klamm_quota_list **list) {
    return call_describe(admin, filter ? filter : &(klamm_quota_entity){0}, false, options, list);
}

klamm_error *klamm_admin_describe_quotas(klamm_admin *admin, const klamm_quota_entity *entity,
                                         const klamm_call_options *options,
                                         klamm_quota_list **list) {
    return call_describe(admin, entity, true, options, list);
}

/* Changing */

static bool check_altered(const void *reply, struct err *err) {
    const struct alter_client_quotas_response *response = reply;
    return operation_check_result_count(response->entry_count, err) &&
           client_check_code(response->entries->error_code, response->entries->error_message, err);
}

/* Sets the values, or without any deletes the keys. */
static bool alter(struct operation *operation, const klamm_quota_entity *entity,
                  const klamm_quota_value *values, const char *const *keys, int32_t count) {
    struct alter_client_quotas_request_entity named[COUNT_OF(parts)];
    struct alter_client_quotas_request_entry entry = {
        .entity = named,
        .ops = alter_client_quotas_request_op_new(&operation->arena, count),
        .op_count = count,
    };
    EACH_PART(part) {
        if (has_part(entity, part))
            named[entry.entity_count++] =
                (struct alter_client_quotas_request_entity){part->type, name_of(entity, part)};
    }
    for (int32_t i = 0; i < count; i++) {
        struct alter_client_quotas_request_op *op = &entry.ops[i];
        *op = values ? (struct alter_client_quotas_request_op){values[i].key, values[i].value}
                     : (struct alter_client_quotas_request_op){keys[i], .remove = true};
        if (!operation_check_text(operation, "a quota's key", op->key))
            return false;
        if (!isfinite(op->value))
            return fail(&operation->err, INVALID_REQUEST, "%s is not a finite number", op->key);
    }
    struct alter_client_quotas_request request = {&entry, 1};
    struct alter_client_quotas_response response;
    struct operation_request sent = {
        {EXCHANGE(alter_client_quotas, 0, 1, &request, &response)},
        TO_CONTROLLER,
        .is_repeatable = true,
        .check = check_altered,
    };
    return operation_run(operation, &sent);
}

klamm_error *klamm_admin_set_quotas(klamm_admin *admin, const klamm_quota_entity *entity,
                                    const klamm_quota_value *values, size_t count,
                                    const klamm_call_options *options) {
    struct operation operation = {0};
    bool ok = operation_begin_call(&operation, admin, options) &&
              check_entity(&operation, entity, false) &&
              operation_check_array(&operation, "the array of values", values, count) &&
              alter(&operation, entity, values, NULL, (int32_t)count);
    return operation_end(&operation, ok);
}

klamm_error *klamm_admin_delete_quotas(klamm_admin *admin, const klamm_quota_entity *entity,
                                       const char *const *keys, size_t count,
                                       const klamm_call_options *options) {
    struct operation operation = {0};
    bool ok = operation_begin_call(&operation, admin, options) &&
              check_entity(&operation, entity, false) &&
              operation_check_array(&operation, "the array of keys", keys, count) &&
              alter(&operation, entity, NULL, keys, (int32_t)count);
    return operation_end(&operation, ok);
}
