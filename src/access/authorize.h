/* access/authorize.h: may this caller do that? Every handler asks, where Kafka's does. No ACL can
 * be stored and start-up refuses an authorizer, so each operation that exists is allowed. */
#pragma once

#include "metadata/image.h"

struct principal {
    const char *name; /* Such as "User:ANONYMOUS". */
    const char *host; /* The client's IP address. */
};

/* Both are numbered as on the wire. */
enum acl_operation {
    ACL_READ = 3,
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
};

enum acl_resource_type {
    RESOURCE_TOPIC = 2,
    RESOURCE_GROUP,
    RESOURCE_CLUSTER,
    RESOURCE_TRANSACTIONAL_ID,
};

struct resource {
    enum acl_resource_type type;
    const char *name;
};

#define TOPIC_RESOURCE(name) ((struct resource){RESOURCE_TOPIC, name})
#define GROUP_RESOURCE(name) ((struct resource){RESOURCE_GROUP, name})
#define TRANSACTIONAL_ID_RESOURCE(name) ((struct resource){RESOURCE_TRANSACTIONAL_ID, name})
#define CLUSTER_RESOURCE ((struct resource){RESOURCE_CLUSTER, "kafka-cluster"})

/* Fails with the resource's own AUTHORIZATION_FAILED code. */
MUST_USE bool authorize(const struct image *image, const struct principal *principal,
                        enum acl_operation operation, struct resource resource, struct err *err);
/* A bit for each operation that is allowed, as replies carry them. */
int32_t authorized_operations(const struct image *image, const struct principal *principal,
                              struct resource resource);
