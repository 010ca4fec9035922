#include "protocol/acl.h"

#include "base/text.h"

#include <arpa/inet.h>

#define NAME_IN(names, number)                                                                     \
    ((number) > 0 && (size_t)(number) < COUNT_OF(names) ? (names)[number] : "UNKNOWN")

const char *acl_resource_type_name(int resource_type) {
    static const char *const names[] = {
        NULL, "ANY", "TOPIC", "GROUP", "CLUSTER", "TRANSACTIONAL_ID", "DELEGATION_TOKEN", "USER"};
    return NAME_IN(names, resource_type);
}

const char *acl_pattern_type_name(int pattern_type) {
    static const char *const names[] = {NULL, "ANY", "MATCH", "LITERAL", "PREFIXED"};
    return NAME_IN(names, pattern_type);
}

const char *acl_operation_name(int operation) {
    static const char *const names[] = {
        [ACL_ANY_OPERATION] = "ANY",
        [ACL_ALL] = "ALL",
        [ACL_READ] = "READ",
        [ACL_WRITE] = "WRITE",
        [ACL_CREATE] = "CREATE",
        [ACL_DELETE] = "DELETE",
        [ACL_ALTER] = "ALTER",
        [ACL_DESCRIBE] = "DESCRIBE",
        [ACL_CLUSTER_ACTION] = "CLUSTER_ACTION",
        [ACL_DESCRIBE_CONFIGS] = "DESCRIBE_CONFIGS",
        [ACL_ALTER_CONFIGS] = "ALTER_CONFIGS",
        [ACL_IDEMPOTENT_WRITE] = "IDEMPOTENT_WRITE",
        [ACL_CREATE_TOKENS] = "CREATE_TOKENS",
        [ACL_DESCRIBE_TOKENS] = "DESCRIBE_TOKENS",
        [ACL_TWO_PHASE_COMMIT] = "TWO_PHASE_COMMIT",
    };
    return NAME_IN(names, operation);
}

const char *acl_permission_name(int permission) {
    static const char *const names[] = {NULL, "ANY", "DENY", "ALLOW"};
    return NAME_IN(names, permission);
}

int32_t acl_operations_of(int resource_type) {
#define BIT(operation) (1 << ACL_##operation)
    switch (resource_type) {
    case RESOURCE_TOPIC:
        return BIT(READ) | BIT(WRITE) | BIT(CREATE) | BIT(DELETE) | BIT(ALTER) | BIT(DESCRIBE) |
               BIT(DESCRIBE_CONFIGS) | BIT(ALTER_CONFIGS);
    case RESOURCE_GROUP:
        return BIT(READ) | BIT(DELETE) | BIT(DESCRIBE) | BIT(DESCRIBE_CONFIGS) | BIT(ALTER_CONFIGS);
    case RESOURCE_CLUSTER:
        return BIT(CREATE) | BIT(ALTER) | BIT(DESCRIBE) | BIT(CLUSTER_ACTION) |
               BIT(DESCRIBE_CONFIGS) | BIT(ALTER_CONFIGS) | BIT(IDEMPOTENT_WRITE);
    case RESOURCE_TRANSACTIONAL_ID: return BIT(WRITE) | BIT(DESCRIBE) | BIT(TWO_PHASE_COMMIT);
    case RESOURCE_DELEGATION_TOKEN: return BIT(DESCRIBE);
    case RESOURCE_USER: return BIT(CREATE_TOKENS) | BIT(DESCRIBE_TOKENS);
    default: return 0;
    }
#undef BIT
}

static bool check_number(const char *what, int number, int min, int max, struct err *err) {
    return (number >= min && number <= max) ||
           fail(err, INVALID_REQUEST, "the %s is %d, but must be %d to %d", what, number, min, max);
}

/* Each enum starts with the values that only a filter may have. */
static bool check_numbers(const struct acl *acl, struct acl least, struct err *err) {
    return check_number("resource type", acl->resource_type, least.resource_type, RESOURCE_USER,
                        err) &&
           check_number("pattern type", acl->pattern_type, least.pattern_type, ACL_PREFIXED, err) &&
           check_number("operation", acl->operation, least.operation, ACL_TWO_PHASE_COMMIT, err) &&
           check_number("permission type", acl->permission, least.permission, ACL_ALLOW, err);
}

static bool check_text(const char *what, const char *text, size_t max_bytes, struct err *err) {
    size_t length = text ? strlen(text) : 0;
    return (length > 0 && length <= max_bytes) ||
           fail(err, INVALID_REQUEST, "the %s has %zu bytes, but must have 1 to %zu", what, length,
                max_bytes);
}

bool acl_check(const struct acl *acl, struct err *err) {
    static const struct acl least = {RESOURCE_TOPIC, .pattern_type = ACL_LITERAL,
                                     .operation = ACL_ALL, .permission = ACL_DENY};
    if (!check_numbers(acl, least, err) ||
        !check_text("resource's name", acl->name, ACL_MAX_NAME_BYTES, err) ||
        !check_text("principal", acl->principal, ACL_MAX_PRINCIPAL_BYTES, err) ||
        !check_text("host", acl->host, ACL_MAX_HOST_BYTES, err))
        return false;
    if (acl->resource_type == RESOURCE_CLUSTER && !text_equal(acl->name, ACL_CLUSTER_NAME))
        return fail(err, INVALID_REQUEST, "the cluster's name in an ACL is " ACL_CLUSTER_NAME);
    if (!strchr(acl->principal, ':'))
        return fail(err, INVALID_REQUEST,
                    "the principal is '%.200s', but must be TYPE:NAME, as in User:alice",
                    acl->principal);
    return !strchr(acl->host, '/') || address_range_parse(acl->host).size_bytes > 0 ||
           fail(err, INVALID_REQUEST, "the host is '%s', but a block is written as 10.1.0.0/16",
                acl->host);
}

bool acl_check_filter(const struct acl *filter, struct err *err) {
    static const struct acl least = {RESOURCE_ANY, .pattern_type = ACL_ANY_PATTERN,
                                     .operation = ACL_ANY_OPERATION,
                                     .permission = ACL_ANY_PERMISSION};
    return check_numbers(filter, least, err);
}

static bool pattern_matches(const struct acl *filter, const struct acl *acl) {
    if (filter->pattern_type >= ACL_LITERAL && filter->pattern_type != acl->pattern_type)
        return false;
    if (!filter->name || text_equal(filter->name, acl->name))
        return true;
    return filter->pattern_type == ACL_MATCH &&
           (acl->pattern_type == ACL_PREFIXED ? text_starts_with(filter->name, acl->name)
                                              : text_equal(acl->name, ACL_WILDCARD));
}

bool acl_filter_matches(const struct acl *filter, const struct acl *acl) {
    return (filter->resource_type == RESOURCE_ANY || filter->resource_type == acl->resource_type) &&
           (filter->operation == ACL_ANY_OPERATION || filter->operation == acl->operation) &&
           (filter->permission == ACL_ANY_PERMISSION || filter->permission == acl->permission) &&
           (!filter->principal || text_equal(filter->principal, acl->principal)) &&
           (!filter->host || text_equal(filter->host, acl->host)) && pattern_matches(filter, acl);
}

struct address_range address_range_parse(const char *text) {
    char address[INET6_ADDRSTRLEN];
    size_t length = strcspn(text, "/");
    if (length >= sizeof(address))
        return (struct address_range){0};
    memcpy(address, text, length);
    address[length] = '\0';
    bool is_v6 = strchr(address, ':') != NULL;
    struct address_range range = {.size_bytes = is_v6 ? 16 : 4};
    int32_t bits = 8 * range.size_bytes;
    const char *suffix = text + length;
    if (inet_pton(is_v6 ? AF_INET6 : AF_INET, address, range.bytes) != 1 ||
        (*suffix && (suffix[1] < '0' || !text_to_i32(suffix + 1, &bits))) ||
        bits > 8 * range.size_bytes)
        return (struct address_range){0};
    range.prefix_bits = (uint8_t)bits;
    return range;
}

bool address_range_holds(const struct address_range *range, const struct address_range *address) {
    size_t whole_bytes = range->prefix_bits / 8;
    int odd_bits = range->prefix_bits % 8;
    return range->size_bytes > 0 && range->size_bytes == address->size_bytes &&
           memcmp(range->bytes, address->bytes, whole_bytes) == 0 &&
           (odd_bits == 0 ||
            (range->bytes[whole_bytes] ^ address->bytes[whole_bytes]) >> (8 - odd_bits) == 0);
}
