/* Lists, adds and removes ACLs. <klamm/klamm.h> has the conventions that every call follows. */
#ifndef KLAMM_ACL_H
#define KLAMM_ACL_H

#include <klamm/admin.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The enums have the numbers of Kafka's protocol. */

typedef enum klamm_acl_resource {
    KLAMM_ACL_TOPIC = 2,
    KLAMM_ACL_GROUP,
    KLAMM_ACL_CLUSTER,
    KLAMM_ACL_TRANSACTIONAL_ID,
    KLAMM_ACL_DELEGATION_TOKEN,
    KLAMM_ACL_USER
} klamm_acl_resource;

typedef enum klamm_acl_pattern {
    KLAMM_ACL_MATCH = 2, /* Only in a filter: every pattern that covers the name. */
    KLAMM_ACL_LITERAL,   /* That name; or every name, if it is "*". */
    KLAMM_ACL_PREFIXED
} klamm_acl_pattern;

typedef enum klamm_acl_operation {
    KLAMM_ACL_ALL = 2, /* In a filter it matches only an ACL that has this very value. */
    KLAMM_ACL_READ,
    KLAMM_ACL_WRITE,
    KLAMM_ACL_CREATE,
    KLAMM_ACL_DELETE,
    KLAMM_ACL_ALTER,
    KLAMM_ACL_DESCRIBE,
    KLAMM_ACL_CLUSTER_ACTION,
    KLAMM_ACL_DESCRIBE_CONFIGS,
    KLAMM_ACL_ALTER_CONFIGS,
    KLAMM_ACL_IDEMPOTENT_WRITE,
    KLAMM_ACL_CREATE_TOKENS,
    KLAMM_ACL_DESCRIBE_TOKENS,
    KLAMM_ACL_TWO_PHASE_COMMIT
} klamm_acl_operation;

typedef enum klamm_acl_permission { KLAMM_ACL_DENY = 2, KLAMM_ACL_ALLOW } klamm_acl_permission;

/* An ACL, or a filter of them. In a filter, a field that is 0 or NULL matches anything; in a new
 * ACL it has the default that is given here, or is an error. This struct will never grow. */
typedef struct klamm_acl {
    const char *principal; /* Such as "User:alice", or "User:*" for all. */
    const char *host;      /* An IP address, a CIDR block, or by default "*". */
    const char *name;      /* Of the resource. The cluster's is "kafka-cluster" by default. */
    int32_t resource;      /* A klamm_acl_resource. */
    int32_t pattern;       /* A klamm_acl_pattern; by default KLAMM_ACL_LITERAL. */
    int32_t operation;     /* A klamm_acl_operation. */
    int32_t permission;    /* A klamm_acl_permission; by default KLAMM_ACL_ALLOW. */
} klamm_acl;

/* Owns its ACLs, which are sorted by resource and then by principal. */
typedef struct klamm_acl_list klamm_acl_list;
KLAMM_API size_t klamm_acl_list_count(const klamm_acl_list *list);
/* NULL past the end. */
KLAMM_API const klamm_acl *klamm_acl_list_get(const klamm_acl_list *list, size_t index);
/* Takes NULL. */
KLAMM_API void klamm_acl_list_free(klamm_acl_list *list);

/* These fail with 54, SECURITY_DISABLED, if the cluster has no authorizer. */

/* A null filter lists all. */
KLAMM_API klamm_error *klamm_admin_list_acls(klamm_admin *admin, const klamm_acl *filter,
                                             const klamm_call_options *options,
                                             klamm_acl_list **list);
/* At most 10,000. None is sent unless all are well formed, and one that exists is left as it is.
 * If the cluster refuses some, the others are added all the same. */
KLAMM_API klamm_error *klamm_admin_create_acls(klamm_admin *admin, const klamm_acl *acls,
                                               size_t count, const klamm_call_options *options);
/* Removes the ACLs that any of the filters matches, at most 10,000, and lists them unless `removed`
 * is NULL. If the cluster refuses some filters, the others take effect all the same. */
KLAMM_API klamm_error *klamm_admin_delete_acls(klamm_admin *admin, const klamm_acl *filters,
                                               size_t count, const klamm_call_options *options,
                                               klamm_acl_list **removed);

#ifdef __cplusplus
}
#endif

#endif
