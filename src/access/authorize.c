#include "access/authorize.h"

#include "base/text.h"

#define BIT(operation) (1 << ACL_##operation)
enum { EVERY_RIGHT = INT32_MAX };

static bool is_loaded(struct access access) { return access.image->cluster_id[0] != '\0'; }

static bool is_exempt(struct access access) {
    return !access.config->has_authorizer ||
           text_list_holds(access.config->super_users, access.principal->name) ||
           text_equal(access.principal->name, NODE_PRINCIPAL_NAME);
}

static struct acl filter_for(enum acl_resource_type type, const char *name, const char *principal) {
    return (struct acl){(int8_t)type,      name, ACL_MATCH, principal, NULL, ACL_ANY_OPERATION,
                        ACL_ANY_PERMISSION};
}

static bool is_for_host(const struct acl_state *state, const char *host) {
    if (text_equal(state->acl.host, ACL_WILDCARD))
        return true;
    struct address_range address = address_range_parse(host);
    return address_range_holds(&state->hosts, &address);
}

static int32_t operations_in(const struct acl *acl) {
    return acl->operation == ACL_ALL ? EVERY_RIGHT : 1 << acl->operation;
}

/* Only allowing implies anything: to deny READ does not deny DESCRIBE. */
static int32_t with_implied(int32_t allowed) {
    if (allowed & (BIT(READ) | BIT(WRITE) | BIT(DELETE) | BIT(ALTER)))
        allowed |= BIT(DESCRIBE);
    return allowed & BIT(ALTER_CONFIGS) ? allowed | BIT(DESCRIBE_CONFIGS) : allowed;
}

struct tally {
    const char *host;
    bool is_for_prefix; /* For all names that start with this one, so its literal ACLs are left out.
                         */
    int32_t allowed, denied;
};

static bool count(void *context, const struct acl_state *state) {
    struct tally *tally = context;
    const struct acl *acl = &state->acl;
    bool is_left_out = tally->is_for_prefix && acl->pattern_type == ACL_LITERAL &&
                       !text_equal(acl->name, ACL_WILDCARD);
    if (!is_left_out && is_for_host(state, tally->host))
        *(acl->permission == ACL_ALLOW ? &tally->allowed : &tally->denied) |= operations_in(acl);
    return true;
}

static bool stop(void *context, const struct acl_state *state) {
    (void)state;
    *(bool *)context = true;
    return false;
}

static bool has_acls(struct access access, struct resource resource) {
    bool is_found = false;
    struct acl filter = filter_for(resource.type, resource.name, NULL);
    acls_search(&access.image->acls, &filter, stop, &is_found);
    return is_found;
}

static void search_own(struct access access, struct resource resource, acl_visit *visit,
                       void *context) {
    struct acl filter = filter_for(resource.type, resource.name, access.principal->name);
    acls_search(&access.image->acls, &filter, visit, context);
    filter.principal = ACL_ANY_USER;
    acls_search(&access.image->acls, &filter, visit, context);
}

static int32_t rights_by_acls(struct access access, struct resource resource, bool is_for_prefix) {
    struct tally tally = {access.principal->host, is_for_prefix};
    search_own(access, resource, count, &tally);
    return with_implied(tally.allowed) & ~tally.denied;
}

int32_t access_rights(struct access access, struct resource resource) {
    if (is_exempt(access))
        return EVERY_RIGHT;
    if (!is_loaded(access))
        return 0;
    if (access.config->allows_everyone_if_no_acl && !has_acls(access, resource))
        return EVERY_RIGHT;
    return rights_by_acls(access, resource, false);
}

int32_t access_operations(struct access access, struct resource resource) {
    return access_rights(access, resource) & acl_operations_of((int)resource.type);
}

struct quest {
    struct access access;
    int32_t right;
    bool is_found;
};

static bool try_pattern(void *context, const struct acl_state *state) {
    struct quest *quest = context;
    const struct acl *acl = &state->acl;
    if (!quest->is_found && acl->permission == ACL_ALLOW && (operations_in(acl) & quest->right) &&
        is_for_host(state, quest->access.principal->host)) {
        struct resource resource = {(enum acl_resource_type)acl->resource_type, acl->name};
        quest->is_found =
            rights_by_acls(quest->access, resource, acl->pattern_type == ACL_PREFIXED) &
            quest->right;
    }
    return !quest->is_found;
}

bool access_allows_some(struct access access, enum acl_operation operation,
                        enum acl_resource_type type) {
    /* No pattern but the wildcard covers the empty name, which so stands for one without ACLs. */
    if (access_allows(access, operation, (struct resource){type, ""}))
        return true;
    struct quest quest = {access, 1 << operation};
    search_own(access, (struct resource){type}, try_pattern, &quest);
    return quest.is_found;
}

void access_explain(struct access access, enum acl_operation operation, struct resource resource,
                    struct err *err) {
    static const struct {
        enum kafka_code code;
        const char *noun;
    } types[] = {
        [RESOURCE_TOPIC] = {TOPIC_AUTHORIZATION_FAILED, "topic"},
        [RESOURCE_GROUP] = {GROUP_AUTHORIZATION_FAILED, "group"},
        [RESOURCE_CLUSTER] = {CLUSTER_AUTHORIZATION_FAILED, "cluster"},
        [RESOURCE_TRANSACTIONAL_ID] = {TRANSACTIONAL_ID_AUTHORIZATION_FAILED, "transactional id"},
    };
    ASSERT(resource.type >= RESOURCE_TOPIC && resource.type < COUNT_OF(types));
    if (is_loaded(access))
        err_set(err, types[resource.type].code, "%.300s lacks %s on the %s", access.principal->name,
                acl_operation_name((int)operation), types[resource.type].noun);
    else
        err_set(err, types[resource.type].code,
                "node %d has yet to load the ACLs, and %.300s is not among its super.users",
                access.config->node_id, access.principal->name);
}

bool check_has_authorizer(const struct broker_config *config, struct err *err) {
    return config->has_authorizer ||
           fail(err, SECURITY_DISABLED,
                "node %d has no authorizer; set authorizer.class.name=" STANDARD_AUTHORIZER
                " on every node",
                config->node_id);
}
