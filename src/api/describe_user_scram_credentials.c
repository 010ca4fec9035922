#include "schema/describe_user_scram_credentials.h"

#include "api/handlers.h"
#include "base/repeats.h"
#include "base/text.h"
#include "config/security.h"
#include "metadata/credentials.h"

static void describe(const struct image *image, const char *user, struct arena *arena,
                     struct describe_user_scram_credentials_response_result *out) {
    *out = (struct describe_user_scram_credentials_response_result){
        user, .credential_infos = describe_user_scram_credentials_response_info_new(arena, 2)};
    for (int mechanism = SASL_SCRAM_SHA_256; mechanism <= SASL_SCRAM_SHA_512; mechanism++) {
        const struct credential_record *record =
            image_find_credential(image, user, (int8_t)mechanism);
        if (record)
            out->credential_infos[out->credential_info_count++] =
                (struct describe_user_scram_credentials_response_info){(int8_t)mechanism,
                                                                       record->iterations};
    }
    if (out->credential_info_count == 0) {
        out->error_code = RESOURCE_NOT_FOUND;
        out->error_message = "the user has no SCRAM credential";
    }
}

static void describe_all(struct request *req,
                         struct describe_user_scram_credentials_response *out) {
    const struct image *image = &request_view(req)->image;
    out->results = describe_user_scram_credentials_response_result_new(
        req->arena, (int32_t)image->credentials.count);
    const char *last = NULL;
    TREE_EACH(&image->credentials, struct credential, credential) {
        if (!text_equal(credential->record.user, last))
            describe(image, credential->record.user, req->arena,
                     &out->results[out->result_count++]);
        last = credential->record.user;
    }
}

static void describe_named(struct request *req,
                           const struct describe_user_scram_credentials_request *in,
                           struct describe_user_scram_credentials_response *out) {
    const enum repeat *repeats =
        FIND_REPEATS(req->arena, in->users, in->user_count, text_compare_indirect);
    out->results = describe_user_scram_credentials_response_result_new(req->arena, in->user_count);
    for (int32_t i = 0; i < in->user_count; i++) {
        const char *user = in->users[i].name;
        if (repeats[i] == NOT_REPEATED)
            describe(&request_view(req)->image, user, req->arena,
                     &out->results[out->result_count++]);
        else if (repeats[i] == FIRST_OF_SEVERAL)
            out->results[out->result_count++] =
                (struct describe_user_scram_credentials_response_result){
                    user, DUPLICATE_RESOURCE, "the request names the user more than once"};
    }
}

void handle_describe_user_scram_credentials(
    struct request *req, const struct describe_user_scram_credentials_request *in) {
    struct describe_user_scram_credentials_response *out =
        describe_user_scram_credentials_response_new(req->arena);
    struct err err;
    out->error_message = NULL;
    if (!request_authorize(req, ACL_DESCRIBE, CLUSTER_RESOURCE, &err)) {
        out->error_code = (int16_t)err.code;
        out->error_message = arena_text(req->arena, err.message);
    } else if (in->user_count > 0) {
        describe_named(req, in, out);
    } else {
        describe_all(req, out);
    }
    request_reply(req, out);
}
