/* Lists, sets and deletes clients' quotas. <klamm/klamm.h> has the conventions that every call
 * follows. The structs here will never grow. */
#ifndef KLAMM_QUOTA_H
#define KLAMM_QUOTA_H

#include <klamm/admin.h>

#ifdef __cplusplus
extern "C" {
#endif

#define KLAMM_QUOTA_DEFAULT_USER 1u
#define KLAMM_QUOTA_DEFAULT_CLIENT_ID 2u
#define KLAMM_QUOTA_DEFAULT_IP 4u

/* Whom a quota is for: a user, a client id, the two together, or an IP address. Each part is either
 * named, or is the default for all that have no quota of their own, or is absent. */
typedef struct klamm_quota_entity {
    const char *user, *client_id, *ip; /* NULL unless it is named. */
    uint64_t defaults;                 /* Of KLAMM_QUOTA_DEFAULT_*. */
} klamm_quota_entity;

typedef struct klamm_quota_value {
    const char *key; /* Such as "producer_byte_rate". */
    double value;
} klamm_quota_value;

typedef struct klamm_quota {
    klamm_quota_entity entity;
    const char *key;
    double value;
} klamm_quota;

/* Owns its quotas, which are sorted by IP address, user, client id and key. An absent part comes
 * first, and then a default. */
typedef struct klamm_quota_list klamm_quota_list;
KLAMM_API size_t klamm_quota_list_count(const klamm_quota_list *list);
/* NULL past the end. */
KLAMM_API const klamm_quota *klamm_quota_list_get(const klamm_quota_list *list, size_t index);
/* Takes NULL. */
KLAMM_API void klamm_quota_list_free(klamm_quota_list *list);

/* Those of each entity that has all the filter's parts, whatever else it has. NULL lists all. */
KLAMM_API klamm_error *klamm_admin_list_quotas(klamm_admin *admin, const klamm_quota_entity *filter,
                                               const klamm_call_options *options,
                                               klamm_quota_list **list);
/* Those that are set for this very entity, and none that it only falls back on. */
KLAMM_API klamm_error *klamm_admin_describe_quotas(klamm_admin *admin,
                                                   const klamm_quota_entity *entity,
                                                   const klamm_call_options *options,
                                                   klamm_quota_list **list);
/* Both change all the keys or none, and leave the entity's others as they are. */
KLAMM_API klamm_error *klamm_admin_set_quotas(klamm_admin *admin, const klamm_quota_entity *entity,
                                              const klamm_quota_value *values, size_t count,
                                              const klamm_call_options *options);
/* A key that is not set is no error. */
KLAMM_API klamm_error *klamm_admin_delete_quotas(klamm_admin *admin,
                                                 const klamm_quota_entity *entity,
                                                 const char *const *keys, size_t count,
                                                 const klamm_call_options *options);

#ifdef __cplusplus
}
#endif

#endif
