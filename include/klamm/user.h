/* Lists, sets and deletes users' SCRAM credentials. <klamm/klamm.h> has the conventions that every
 * call follows. */
#ifndef KLAMM_USER_H
#define KLAMM_USER_H

#include <klamm/admin.h>

#ifdef __cplusplus
extern "C" {
#endif

/* With the numbers of Kafka's protocol. */
typedef enum klamm_scram_mechanism {
    KLAMM_SCRAM_SHA_256 = 1,
    KLAMM_SCRAM_SHA_512
} klamm_scram_mechanism;

/* A user has at most one for each mechanism, and exists while it has any. This struct will never
 * grow. */
typedef struct klamm_credential {
    const char *user;
    int32_t mechanism; /* A klamm_scram_mechanism. */
    int32_t iterations;
} klamm_credential;

/* Owns its credentials, which are sorted by user and then by mechanism. */
typedef struct klamm_credential_list klamm_credential_list;
KLAMM_API size_t klamm_credential_list_count(const klamm_credential_list *list);
/* NULL past the end. */
KLAMM_API const klamm_credential *klamm_credential_list_get(const klamm_credential_list *list,
                                                            size_t index);
/* Takes NULL. */
KLAMM_API void klamm_credential_list_free(klamm_credential_list *list);

/* Those of one user, which are none if it does not exist; or, for NULL, of all. */
KLAMM_API klamm_error *klamm_admin_list_credentials(klamm_admin *admin, const char *user,
                                                    const klamm_call_options *options,
                                                    klamm_credential_list **list);
/* Creates the credential or replaces it. Its iterations are 4,096 to 16,384, or 0 for the least.
 * The password is salted here and is never sent, but what is sent is enough to log in with. */
KLAMM_API klamm_error *klamm_admin_set_credential(klamm_admin *admin,
                                                  const klamm_credential *credential,
                                                  const char *password,
                                                  const klamm_call_options *options);
/* Fails with 91, RESOURCE_NOT_FOUND, if there is none. Connections that have logged in stay. */
KLAMM_API klamm_error *klamm_admin_delete_credential(klamm_admin *admin, const char *user,
                                                     klamm_scram_mechanism mechanism,
                                                     const klamm_call_options *options);

#ifdef __cplusplus
}
#endif

#endif
