#include "schema/delete_topics.h"

#include "api/handlers.h"
#include "base/repeats.h"
#include "controller/topics.h"
#include "server/limits/throttling.h"

enum { FIRST_VERSION_WITH_DISABLED_CODE = 3, FIRST_VERSION_WITH_QUOTA_ERROR = 5 };

/* Whoever may describe a topic may learn that there is none, or the name that goes with an id. */
static bool may_delete(const struct controller_call *call,
                       struct delete_topics_response_topic *topic, const char *name, bool exists,
                       struct err *err) {
    if (controller_call_is_allowed(call, ACL_DELETE, CLUSTER_RESOURCE))
        return true;
    struct resource resource = TOPIC_RESOURCE(name);
    bool may_describe = controller_call_is_allowed(call, ACL_DESCRIBE, resource);
    bool is_by_name = topic->name != NULL;
    if (may_describe)
        topic->name = name;
    if (may_describe && !exists)
        return true;
    return controller_call_authorize(call, ACL_DELETE, resource, err) &&
           (!is_by_name || controller_call_authorize(call, ACL_DESCRIBE, resource, err));
}

/* Fills in whichever of the name and the id is missing, where the topic exists and may go. */
static bool identify(struct controller_call *call, struct delete_topics_response_topic *topic,
                     struct err *err) {
    const struct image *image = &call->controller->image;
    if ((topic->name != NULL) != uuid_is_zero(topic->topic_id))
        return fail(err, INVALID_REQUEST, "give either a topic's name or its id");
    if (!call->controller->config->delete_topic_enable)
        return fail(err,
                    call->version >= FIRST_VERSION_WITH_DISABLED_CODE ? TOPIC_DELETION_DISABLED
                                                                      : INVALID_REQUEST,
                    "topics cannot be deleted while delete.topic.enable is false");
    const struct topic_state *found = topic->name ? image_find_topic(image, topic->name)
                                                  : image_find_topic_by_id(image, topic->topic_id);
    const char *name = found ? arena_text(&call->arena, found->name) : topic->name;
    if (name && !may_delete(call, topic, name, found != NULL, err))
        return false;
    if (found) {
        topic->name = name;
        topic->topic_id = found->id;
    }
    return true;
}

static bool delete_topic(struct controller_call *call,
                         const struct delete_topics_response_topic *topic, enum repeat repeat,
                         int32_t *throttle_time_ms, struct err *err) {
    if (repeat != NOT_REPEATED)
        return fail(err, INVALID_REQUEST, "the request names this topic more than once");
    if (uuid_is_zero(topic->topic_id))
        return fail(err, UNKNOWN_TOPIC_OR_PARTITION, "there is no topic '%s'", topic->name);
    const struct topic_state *state =
        image_find_topic_by_id(&call->controller->image, topic->topic_id);
    return (!state || controller_call_charge(call, topic_partition_count(state),
                                             call->version >= FIRST_VERSION_WITH_QUOTA_ERROR,
                                             throttle_time_ms, err)) &&
           controller_delete_topic(call->controller, topic->topic_id, &call->step, err);
}

static void refuse(struct delete_topics_response_topic *topic, const struct err *err,
                   struct arena *arena) {
    topic->error_code = (int16_t)err->code;
    topic->error_message = arena_text(arena, err->message);
}

static int compare_topics(const void *left, const void *right) {
    const struct delete_topics_response_topic *a = left, *b = right;
    int order = a->error_code != b->error_code ? COMPARE(a->error_code, b->error_code)
                                               : uuid_compare(a->topic_id, b->topic_id);
    return order != 0 ? order : strcmp(a->name ? a->name : "", b->name ? b->name : "");
}

struct delete_topics_response *decide_delete_topics(struct controller_call *call,
                                                    const struct delete_topics_request *in) {
    struct arena *arena = &call->arena;
    int32_t count = in->topic_count + in->topic_name_count; /* A version has only one of the two. */
    struct delete_topics_response_topic *topics = delete_topics_response_topic_new(arena, count);
    for (int32_t i = 0; i < count; i++) {
        topics[i].name = in->topic_count > 0 ? in->topics[i].name : in->topic_names[i];
        if (in->topic_count > 0)
            topics[i].topic_id = in->topics[i].topic_id;
        struct err err;
        if (!identify(call, &topics[i], &err))
            refuse(&topics[i], &err, arena);
    }
    const enum repeat *repeats = FIND_REPEATS(arena, topics, count, compare_topics);
    struct delete_topics_response *out = delete_topics_response_new(arena);
    out->responses = topics;
    for (int32_t i = 0; i < count; i++) {
        struct err err;
        if (repeats[i] == LATER_OF_SEVERAL)
            continue;
        if (topics[i].error_code == NO_ERROR &&
            !delete_topic(call, &topics[i], repeats[i], &out->throttle_time_ms, &err))
            refuse(&topics[i], &err, arena);
        controller_call_settle(call, true);
        topics[out->response_count++] = topics[i];
    }
    return out;
}
