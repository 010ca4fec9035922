#include "schema/alter_user_scram_credentials.h"

#include "api/handlers.h"
#include "base/repeats.h"
#include "base/text.h"
#include "metadata/levels.h"
#include "metadata/record.h"
#include "server/controller_call.h"
#include "server/security/scram_users.h"

enum { MAX_CHANGES = 10000 };

struct change {
    const char *user; /* It comes first, for the comparison. */
    int8_t mechanism;
    const struct alter_user_scram_credentials_request_upsertion *upsertion; /* NULL to delete. */
};

static bool apply(struct controller_call *call, const struct change *change, struct err *err) {
    const struct image *image = &call->controller->image;
    if (!image_check_level(image, ACCESS_LEVEL, "credentials", err))
        return false;
    if (!*change->user)
        return fail(err, UNACCEPTABLE_CREDENTIAL, "a user's name cannot be empty");
    if (!sasl_is_scram(change->mechanism))
        return fail(err, UNSUPPORTED_SASL_MECHANISM,
                    "the mechanism is %d; expected 1 for SCRAM-SHA-256 or 2 for -512",
                    change->mechanism);
    bool exists = image_find_credential(image, change->user, change->mechanism) != NULL;
    const struct alter_user_scram_credentials_request_upsertion *wanted = change->upsertion;
    if (wanted && !exists && image->credentials.count >= MAX_CREDENTIALS)
        return fail(err, POLICY_VIOLATION, "the cluster has the limit of %d credentials",
                    MAX_CREDENTIALS);
    if (wanted)
        return scram_user_write(call->step.records, change->user,
                                (enum sasl_mechanism)change->mechanism, wanted->iterations,
                                wanted->salt, wanted->salted_password, err);
    if (!exists)
        return fail(err, RESOURCE_NOT_FOUND, "the user has no credential for %s",
                    sasl_mechanism_name((enum sasl_mechanism)change->mechanism));
    WRITE_RECORD(call->step.records, credential_record, change->user, change->mechanism, 0,
                 EMPTY_BYTES, EMPTY_BYTES, EMPTY_BYTES);
    return true;
}

static bool check(const struct controller_call *call, int32_t count, enum repeat repeat,
                  struct err *err) {
    if (!controller_call_authorize(call, ACL_ALTER, CLUSTER_RESOURCE, err))
        return false;
    if (count > MAX_CHANGES)
        return fail(err, POLICY_VIOLATION, "a request may change %d credentials", MAX_CHANGES);
    return repeat == NOT_REPEATED ||
           fail(err, DUPLICATE_RESOURCE, "a request may change only one credential of each user");
}

struct alter_user_scram_credentials_response *
decide_alter_user_scram_credentials(struct controller_call *call,
                                    const struct alter_user_scram_credentials_request *in) {
    struct arena *arena = &call->arena;
    int32_t count = in->deletion_count + in->upsertion_count;
    struct change *changes = ARENA_ARRAY(arena, struct change, count);
    for (int32_t i = 0; i < in->deletion_count; i++)
        changes[i] = (struct change){in->deletions[i].name, in->deletions[i].mechanism};
    for (int32_t i = 0; i < in->upsertion_count; i++)
        changes[in->deletion_count + i] = (struct change){
            in->upsertions[i].name, in->upsertions[i].mechanism, &in->upsertions[i]};
    const enum repeat *repeats = FIND_REPEATS(arena, changes, count, text_compare_indirect);

    struct alter_user_scram_credentials_response *out =
        alter_user_scram_credentials_response_new(arena);
    out->results = alter_user_scram_credentials_response_result_new(arena, count);
    for (int32_t i = 0; i < count; i++) {
        if (repeats[i] == LATER_OF_SEVERAL)
            continue;
        struct err err;
        bool ok = check(call, count, repeats[i], &err) && apply(call, &changes[i], &err);
        out->results[out->result_count++] = (struct alter_user_scram_credentials_response_result){
            changes[i].user, (int16_t)(ok ? NO_ERROR : err.code),
            ok ? NULL : arena_text(arena, err.message)};
        controller_call_settle(call, ok);
    }
    return out;
}
