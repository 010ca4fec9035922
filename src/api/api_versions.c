#include "schema/api_versions.h"

#include "api/handlers.h"
#include "base/text.h"
#include "metadata/levels.h"
#include "server/dispatch.h"

enum { FIRST_VERSION_WITH_LEVEL_ZERO = 4 };

static bool is_software_word(const char *text) {
    static const char legal[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-";
    size_t length = strlen(text);
    return length > 0 && strspn(text, legal) == length && !strchr(".-", text[0]) &&
           !strchr(".-", text[length - 1]);
}

static enum kafka_code check(const struct request *req, const struct api_versions_request *in) {
    if (req->version >= 3 && !(is_software_word(in->client_software_name) &&
                               is_software_word(in->client_software_version)))
        return INVALID_REQUEST;
    if ((in->cluster_id == NULL) != (in->node_id == -1))
        return INVALID_REQUEST;
    /* The client has reached another node than it meant to, as when an address is reused. */
    if (in->cluster_id && !(text_equal(in->cluster_id, request_view(req)->image.cluster_id) &&
                            in->node_id == req->shard->broker->node_id))
        return REBOOTSTRAP_REQUIRED;
    return NO_ERROR;
}

static void list_apis(struct request *req, struct api_versions_response *out) {
    out->api_keys = api_versions_response_api_key_new(req->arena, API_KEY_LIMIT);
    for (int key = 0; key < FIRST_PRIVATE_API_KEY; key++) {
        const struct api *api = req->shard->broker->apis->by_key[key];
        if (api_is_served_on(api, req->listener))
            out->api_keys[out->api_key_count++] = (struct api_versions_response_api_key){
                (int16_t)key, (int16_t)(api->advertises_from_zero ? 0 : api->versions.min),
                api->versions.max};
    }
}

/* Clients that ask in an older version fail at a minimum of 0. */
static void add_feature(struct api_versions_response *out, int version, const char *name,
                        int16_t min, int16_t max, int16_t level) {
    if (min > 0 || version >= FIRST_VERSION_WITH_LEVEL_ZERO)
        out->supported_features[out->supported_feature_count++] =
            (struct api_versions_response_supported_feature){name, min, max};
    if (level > 0)
        out->finalized_features[out->finalized_feature_count++] =
            (struct api_versions_response_finalized_feature){name, level, level};
}

static void list_features(struct request *req, struct api_versions_response *out) {
    const struct view *view = request_view(req);
    const int32_t count = COUNT_OF(kafka_features) + 2;
    out->supported_features = api_versions_response_supported_feature_new(req->arena, count);
    out->finalized_features = api_versions_response_finalized_feature_new(req->arena, count);
    add_feature(out, req->version, LEVEL_FEATURE, FIRST_LEVEL,
                highest_supported_level(view->config), MAX(view->image.level, FIRST_LEVEL));
    add_feature(out, req->version, TRANSACTION_FEATURE, 0, LATEST_TRANSACTION_VERSION,
                image_transaction_version(&view->image));
    for (size_t i = 0; i < COUNT_OF(kafka_features); i++) {
        int16_t level = kafka_feature_level(kafka_features[i], &view->image);
        if (level > 0)
            add_feature(out, req->version, kafka_features[i].name, level, level, level);
    }
    out->finalized_features_epoch = view->image.sequence;
}

void handle_api_versions(struct request *req, const struct api_versions_request *in) {
    struct api_versions_response *out = api_versions_response_new(req->arena);
    out->error_code = (int16_t)check(req, in);
    if (out->error_code == NO_ERROR) {
        list_apis(req, out);
        list_features(req, out);
    }
    request_reply(req, out);
}
