/* access/authorize.h: may this caller do that? The rules are those of Kafka's StandardAuthorizer,
 * over an image's ACLs. Handlers ask through their request or controller call, which also logs a
 * denial. Threads: any. */
#pragma once

#include "metadata/image.h"

struct principal {
    const char *name; /* Such as "User:ANONYMOUS". */
    const char *host; /* The client's IP address. */
};

/* What a node does of its own accord, which is always allowed. No connection has this name, and
 * only one that has CLUSTER_ACTION can forward a call under it. */
#define NODE_PRINCIPAL_NAME "Klamm:node"
#define NODE_PRINCIPAL ((struct principal){NODE_PRINCIPAL_NAME, "127.0.0.1"})

struct resource {
    enum acl_resource_type type;
    const char *name;
};

#define TOPIC_RESOURCE(name) ((struct resource){RESOURCE_TOPIC, name})
#define GROUP_RESOURCE(name) ((struct resource){RESOURCE_GROUP, name})
#define TRANSACTIONAL_ID_RESOURCE(name) ((struct resource){RESOURCE_TRANSACTIONAL_ID, name})
#define CLUSTER_RESOURCE ((struct resource){RESOURCE_CLUSTER, ACL_CLUSTER_NAME})

/* Who asks, and what decides. An empty image is one that has yet to be loaded, so it admits only
 * super users. */
struct access {
    const struct broker_config *config;
    const struct image *image;
    const struct principal *principal;
};

/* A bit, 1 << operation, for each that is allowed. For access_allows(). */
int32_t access_rights(struct access access, struct resource resource);

static inline bool access_allows(struct access access, enum acl_operation operation,
                                 struct resource resource) {
    return !access.config->has_authorizer || (access_rights(access, resource) & (1 << operation));
}

/* The rights that mean something for that type of resource, as replies carry them. */
int32_t access_operations(struct access access, struct resource resource);
/* Whether there could be a resource of that type to which the operation is allowed. */
bool access_allows_some(struct access access, enum acl_operation operation,
                        enum acl_resource_type type);

/* Words a denial, with the resource's own AUTHORIZATION_FAILED code. It leaves out the resource's
 * name, which the caller may not know. */
void access_explain(struct access access, enum acl_operation operation, struct resource resource,
                    struct err *err);
/* Fails with SECURITY_DISABLED. */
MUST_USE bool check_has_authorizer(const struct broker_config *config, struct err *err);
