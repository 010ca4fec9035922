#include "schema/update_features.h"

#include "api/handlers.h"
#include "base/logger.h"
#include "base/text.h"
#include "controller/features.h"
#include "metadata/levels.h"
#include "server/controller_call.h"

#define CHANGING LEVEL_FEATURE " and " TRANSACTION_FEATURE

enum upgrade_type { UPGRADE = 1, SAFE_DOWNGRADE, UNSAFE_DOWNGRADE };

static bool check_is_unchanged(const struct image *image,
                               const struct update_features_request_update *update,
                               struct err *err) {
    for (size_t i = 0; i < COUNT_OF(kafka_features); i++) {
        int16_t level = kafka_feature_level(kafka_features[i], image);
        if (text_equal(update->feature, kafka_features[i].name))
            return update->max_version_level == level ||
                   fail(err, INVALID_UPDATE_VERSION,
                        "%s can only be at level %d; the features that can change are " CHANGING,
                        update->feature, level);
    }
    return fail(err, INVALID_UPDATE_VERSION,
                "there is no feature %s; those that can change are " CHANGING, update->feature);
}

static bool allows_downgrade(const struct update_features_request_update *update) {
    return update->allow_downgrade || update->upgrade_type != UPGRADE;
}

/* All of the updates or none. Of several for one feature the last counts, as in Kafka. */
static bool update(struct controller_call *call, const struct update_features_request *in,
                   struct err *err) {
    const struct update_features_request_update *own = NULL, *transactions = NULL;
    for (int32_t i = 0; i < in->feature_update_count; i++) {
        const struct update_features_request_update *next = &in->feature_updates[i];
        if (next->upgrade_type < UPGRADE || next->upgrade_type > UNSAFE_DOWNGRADE)
            return fail(err, INVALID_UPDATE_VERSION, "the upgrade type is %d, but must be 1 to 3",
                        next->upgrade_type);
        if (text_equal(next->feature, LEVEL_FEATURE))
            own = next;
        else if (text_equal(next->feature, TRANSACTION_FEATURE))
            transactions = next;
        else if (!check_is_unchanged(&call->controller->image, next, err))
            return false;
    }
    const struct controller *controller = call->controller;
    if (own && !controller_set_level(controller, own->max_version_level, allows_downgrade(own),
                                     &call->step, err))
        return false;
    return !transactions ||
           controller_set_transaction_version(
               controller, (int16_t)(own ? own->max_version_level : controller->image.level),
               transactions->max_version_level, allows_downgrade(transactions), &call->step, err);
}

struct update_features_response *decide_update_features(struct controller_call *call,
                                                        const struct update_features_request *in) {
    struct update_features_response *out = update_features_response_new(&call->arena);
    struct err err;
    if (!controller_call_authorize(call, ACL_ALTER, CLUSTER_RESOURCE, &err) ||
        !update(call, in, &err)) {
        out->error_code = (int16_t)err.code;
        out->error_message = arena_text(&call->arena, err.message);
        return out;
    }
    out->error_message = NULL;
    int16_t old_level = call->controller->image.level;
    controller_call_settle(call, !in->validate_only);
    if (call->controller->image.level != old_level)
        LOG_INFO(LEVEL_FEATURE " goes from %d to %d, on request", old_level,
                 call->controller->image.level);
    out->results = update_features_response_result_new(&call->arena, in->feature_update_count);
    out->result_count = in->feature_update_count;
    for (int32_t i = 0; i < in->feature_update_count; i++)
        out->results[i] = (struct update_features_response_result){in->feature_updates[i].feature};
    return out;
}
