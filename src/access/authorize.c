#include "access/authorize.h"

#define BIT(operation) (1 << ACL_##operation)

static const struct {
    int32_t operations;
    enum kafka_code refusal;
} resource_types[] = {
    [RESOURCE_TOPIC] = {BIT(READ) | BIT(WRITE) | BIT(CREATE) | BIT(DELETE) | BIT(ALTER) |
                            BIT(DESCRIBE) | BIT(DESCRIBE_CONFIGS) | BIT(ALTER_CONFIGS),
                        TOPIC_AUTHORIZATION_FAILED},
    [RESOURCE_GROUP] = {BIT(READ) | BIT(DELETE) | BIT(DESCRIBE) | BIT(DESCRIBE_CONFIGS) |
                            BIT(ALTER_CONFIGS),
                        GROUP_AUTHORIZATION_FAILED},
    [RESOURCE_CLUSTER] = {BIT(CREATE) | BIT(ALTER) | BIT(DESCRIBE) | BIT(CLUSTER_ACTION) |
                              BIT(DESCRIBE_CONFIGS) | BIT(ALTER_CONFIGS) | BIT(IDEMPOTENT_WRITE),
                          CLUSTER_AUTHORIZATION_FAILED},
    [RESOURCE_TRANSACTIONAL_ID] = {BIT(WRITE) | BIT(DESCRIBE),
                                   TRANSACTIONAL_ID_AUTHORIZATION_FAILED},
};

int32_t authorized_operations(const struct image *image, const struct principal *principal,
                              struct resource resource) {
    (void)image, (void)principal;
    return resource_types[resource.type].operations;
}

bool authorize(const struct image *image, const struct principal *principal,
               enum acl_operation operation, struct resource resource, struct err *err) {
    if (authorized_operations(image, principal, resource) & (1 << operation))
        return true;
    return fail(err, resource_types[resource.type].refusal, "%s is not allowed to do that to '%s'",
                principal->name, resource.name);
}
