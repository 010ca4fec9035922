#include "api/topic_lookup.h"

#include "metadata/topic_name.h"

const struct hosted_topic *request_find_topic(const struct request *req,
                                              enum acl_operation operation, const char *name,
                                              struct uuid id, struct err *err) {
    const struct view *view = request_view(req);
    const struct hosted_topic *topic =
        name ? view_find_topic(view, name) : view_find_topic_by_id(view, id);
    if (!topic && !name) {
        fail(err, UNKNOWN_TOPIC_ID, "there is no topic with the id %s", uuid_format(id).text);
        return NULL;
    }
    if (!request_authorize(req, operation, TOPIC_RESOURCE(name ? name : topic->state->name), err))
        return NULL;
    /* Quoting a name of 32 KiB for each partition of a request would hold the loop for minutes. */
    if (!topic && strnlen(name, MAX_TOPIC_NAME_LENGTH + 1) > MAX_TOPIC_NAME_LENGTH)
        fail(err, UNKNOWN_TOPIC_OR_PARTITION, "no topic has a name of over %d characters",
             MAX_TOPIC_NAME_LENGTH);
    else if (!topic)
        fail(err, UNKNOWN_TOPIC_OR_PARTITION, "there is no topic '%s'", name);
    return topic;
}

struct partition *request_find_partition(const struct request *req, enum acl_operation operation,
                                         const char *name, int32_t index, struct err *err) {
    const struct hosted_topic *topic =
        request_find_topic(req, operation, name, (struct uuid){{0}}, err);
    return topic ? hosted_topic_partition(topic, index, err) : NULL;
}
