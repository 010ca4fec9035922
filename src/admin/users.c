/* libklamm's calls about SCRAM credentials. */
#include "admin/operation.h"
#include "net/openssl_library.h"
#include "net/sasl/scram.h"
#include "schema/alter_user_scram_credentials.h"
#include "schema/describe_user_scram_credentials.h"

#include <klamm/user.h>

_Static_assert((int)KLAMM_SCRAM_SHA_256 == SASL_SCRAM_SHA_256 &&
                   (int)KLAMM_SCRAM_SHA_512 == SASL_SCRAM_SHA_512,
               "the public mechanisms are passed on as they are");

struct klamm_credential_list {
    struct arena arena;
    ARRAY(klamm_credential) credentials;
};

size_t klamm_credential_list_count(const klamm_credential_list *list) {
    return list ? list->credentials.count : 0;
}

const klamm_credential *klamm_credential_list_get(const klamm_credential_list *list, size_t index) {
    return index < klamm_credential_list_count(list) ? &list->credentials.items[index] : NULL;
}

void klamm_credential_list_free(klamm_credential_list *list) {
    if (!list)
        return;
    ARRAY_FREE(&list->credentials);
    arena_free(&list->arena);
    free(list);
}

static bool check_filled(struct operation *operation, const char *what, const char *text) {
    return operation_check_text(operation, what, text) &&
           (*text || fail(&operation->err, INVALID_REQUEST, "%s is empty", what));
}

static bool check_mechanism(struct operation *operation, int32_t mechanism) {
    return sasl_is_scram(mechanism) ||
           fail(&operation->err, INVALID_REQUEST,
                "the mechanism is %d; expected KLAMM_SCRAM_SHA_256 or KLAMM_SCRAM_SHA_512",
                mechanism);
}

/* Listing */

static int compare_credentials(const void *left, const void *right) {
    const klamm_credential *a = left, *b = right;
    int order = strcmp(a->user, b->user);
    return order != 0 ? order : COMPARE(a->mechanism, b->mechanism);
}

static bool check_described(const void *reply, struct err *err) {
    const struct describe_user_scram_credentials_response *response = reply;
    bool ok = client_check_code(response->error_code, response->error_message, err);
    for (int32_t i = 0; ok && i < response->result_count; i++)
        ok = response->results[i].error_code == RESOURCE_NOT_FOUND ||
             client_check_code(response->results[i].error_code, response->results[i].error_message,
                               err);
    return ok;
}

static bool list_credentials(struct operation *operation, const char *user,
                             klamm_credential_list **result) {
    struct describe_user_scram_credentials_request_user wanted = {user};
    struct describe_user_scram_credentials_request request = {&wanted, user ? 1 : -1};
    struct describe_user_scram_credentials_response response;
    struct operation_request sent = {
        {EXCHANGE(describe_user_scram_credentials, 0, 0, &request, &response)},
        TO_CONTROLLER,
        .is_repeatable = true,
        .check = check_described,
    };
    if (!operation_run(operation, &sent))
        return false;
    klamm_credential_list *list = *result = NEW(klamm_credential_list);
    for (int32_t u = 0; u < response.result_count; u++) {
        const struct describe_user_scram_credentials_response_result *found = &response.results[u];
        for (int32_t i = 0; i < found->credential_info_count; i++)
            ARRAY_PUSH(&list->credentials,
                       (klamm_credential){found->user, found->credential_infos[i].mechanism,
                                          found->credential_infos[i].iterations});
    }
    ARRAY_SORT(&list->credentials, compare_credentials);
    list->arena = operation->arena;
    operation->arena = (struct arena){0};
    return true;
}

klamm_error *klamm_admin_list_credentials(klamm_admin *admin, const char *user,
                                          const klamm_call_options *options,
                                          klamm_credential_list **list) {
    struct operation operation = {0};
    if (list)
        *list = NULL;
    bool ok = operation_begin_call(&operation, admin, options) &&
              operation_check_pointer(&operation, "the place for the list", list) &&
              (!user || check_filled(&operation, "the user's name", user)) &&
              list_credentials(&operation, user, list);
    return operation_end(&operation, ok);
}

/* Changing. Kafka takes only one change for a user in a request. */

static bool check_altered(const void *reply, struct err *err) {
    const struct alter_user_scram_credentials_response *response = reply;
    return operation_check_result_count(response->result_count, err) &&
           client_check_code(response->results->error_code, response->results->error_message, err);
}

static bool alter(struct operation *operation,
                  struct alter_user_scram_credentials_request request) {
    struct alter_user_scram_credentials_response response;
    struct operation_request sent = {
        {EXCHANGE(alter_user_scram_credentials, 0, 0, &request, &response)},
        TO_CONTROLLER,
        .is_repeatable = request.deletion_count == 0,
        .check = check_altered,
    };
    return operation_run(operation, &sent);
}

static bool set_credential(struct operation *operation, const klamm_credential *credential,
                           const char *password) {
    int32_t iterations = credential->iterations ? credential->iterations : SCRAM_MIN_ITERATIONS;
    if (iterations < SCRAM_MIN_ITERATIONS || iterations > SCRAM_MAX_ITERATIONS)
        return fail(&operation->err, INVALID_REQUEST, "iterations is %d; expected %d to %d",
                    iterations, SCRAM_MIN_ITERATIONS, SCRAM_MAX_ITERATIONS);
    if (!openssl_load(&operation->err))
        return false;
    struct bytes salt = random_secret(&operation->arena, SCRAM_SALT_BYTES);
    struct scram_key salted =
        scram_salt_password((enum sasl_mechanism)credential->mechanism, password, salt, iterations);
    struct alter_user_scram_credentials_request_upsertion upsertion = {
        credential->user, (int8_t)credential->mechanism, iterations, salt,
        scram_key_bytes(&salted)};
    return alter(operation, (struct alter_user_scram_credentials_request){.upsertions = &upsertion,
                                                                          .upsertion_count = 1});
}

klamm_error *klamm_admin_set_credential(klamm_admin *admin, const klamm_credential *credential,
                                        const char *password, const klamm_call_options *options) {
    struct operation operation = {0};
    bool ok = operation_begin_call(&operation, admin, options) &&
              operation_check_pointer(&operation, "the credential", credential) &&
              check_filled(&operation, "the user's name", credential->user) &&
              check_mechanism(&operation, credential->mechanism) &&
              check_filled(&operation, "the password", password) &&
              set_credential(&operation, credential, password);
    return operation_end(&operation, ok);
}

klamm_error *klamm_admin_delete_credential(klamm_admin *admin, const char *user,
                                           klamm_scram_mechanism mechanism,
                                           const klamm_call_options *options) {
    struct operation operation = {0};
    struct alter_user_scram_credentials_request_deletion deletion = {user, (int8_t)mechanism};
    bool ok = operation_begin_call(&operation, admin, options) &&
              check_filled(&operation, "the user's name", user) &&
              check_mechanism(&operation, (int32_t)mechanism) &&
              alter(&operation, (struct alter_user_scram_credentials_request){
                                    .deletions = &deletion, .deletion_count = 1});
    return operation_end(&operation, ok);
}
