/* protocol/acl.h: an ACL, or a filter of them, as Kafka's protocol has it. The enums are numbered
 * as on the wire. */
#pragma once

#include "base/err.h"

enum acl_resource_type {
    RESOURCE_ANY = 1,
    RESOURCE_TOPIC,
    RESOURCE_GROUP,
    RESOURCE_CLUSTER,
    RESOURCE_TRANSACTIONAL_ID,
    RESOURCE_DELEGATION_TOKEN,
    RESOURCE_USER,
};

enum acl_pattern_type {
    ACL_ANY_PATTERN = 1,
    ACL_MATCH, /* In a filter: every pattern that covers the name. */
    ACL_LITERAL,
    ACL_PREFIXED,
};

enum acl_operation {
    ACL_ANY_OPERATION = 1,
    ACL_ALL,
    ACL_READ,
    ACL_WRITE,
    ACL_CREATE,
    ACL_DELETE,
    ACL_ALTER,
    ACL_DESCRIBE,
    ACL_CLUSTER_ACTION,
    ACL_DESCRIBE_CONFIGS,
    ACL_ALTER_CONFIGS,
    ACL_IDEMPOTENT_WRITE,
    ACL_CREATE_TOKENS,
    ACL_DESCRIBE_TOKENS,
    ACL_TWO_PHASE_COMMIT,
};

enum acl_permission { ACL_ANY_PERMISSION = 1, ACL_DENY, ACL_ALLOW };

#define ACL_WILDCARD "*" /* As a literal name, or a host. */
#define ACL_ANY_USER "User:*"
#define ACL_CLUSTER_NAME "kafka-cluster"

/* The numbers may be any that a peer sent, until they are checked. In a filter, a null string
 * matches anything. */
struct acl {
    int8_t resource_type;
    const char *name;
    int8_t pattern_type;
    const char *principal, *host;
    int8_t operation, permission;
};

enum { ACL_MAX_NAME_BYTES = 4096, ACL_MAX_PRINCIPAL_BYTES = 4096, ACL_MAX_HOST_BYTES = 255 };
enum { ACL_MAX_PER_REQUEST = 10 * 1000 };

/* Both fail with INVALID_REQUEST. */
MUST_USE bool acl_check(const struct acl *acl, struct err *err);
MUST_USE bool acl_check_filter(const struct acl *filter, struct err *err);
bool acl_filter_matches(const struct acl *filter, const struct acl *acl);

/* As Kafka spells them, such as "TRANSACTIONAL_ID"; "UNKNOWN" for any other number. */
const char *acl_resource_type_name(int resource_type);
const char *acl_pattern_type_name(int pattern_type);
const char *acl_operation_name(int operation);
const char *acl_permission_name(int permission);
/* A bit, 1 << operation, for each that can be done to that type of resource. */
int32_t acl_operations_of(int resource_type);

/* The addresses that an ACL's host stands for. */
struct address_range {
    uint8_t size_bytes; /* 4 or 16; 0 for no address at all. */
    uint8_t prefix_bits;
    uint8_t bytes[16];
};

/* Of an IP address or a CIDR block. Any other text gives a range that holds nothing. */
struct address_range address_range_parse(const char *text);
bool address_range_holds(const struct address_range *range, const struct address_range *address);
