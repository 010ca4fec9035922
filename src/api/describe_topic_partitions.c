#include "schema/describe_topic_partitions.h"

#include "api/handlers.h"
#include "api/partition_reach.h"
#include "api/topic_lookup.h"
#include "base/text.h"
#include "metadata/topic_name.h"

/* The reply, as it fills up. Topics come in the order of their names. */
struct page {
    struct request *req;
    struct describe_topic_partitions_request_cursor start;
    int32_t room; /* In partitions. */
    struct describe_topic_partitions_response *out;
};

static void end_page(struct page *page, const char *topic_name, int32_t index) {
    page->out->next_cursor =
        describe_topic_partitions_response_next_cursor_new(page->req->arena, 1);
    page->out->next_cursor->topic_name = topic_name;
    page->out->next_cursor->partition_index = index;
}

static void add_topic(struct page *page, const struct topic_state *topic) {
    struct request *req = page->req;
    int32_t first =
        text_equal(topic->name, page->start.topic_name) ? page->start.partition_index : 0;
    if (page->room == 0) {
        end_page(page, topic->name, first);
        return;
    }
    int32_t left = MAX(topic_partition_count(topic) - first, 0), count = MIN(left, page->room);
    struct describe_topic_partitions_response_topic *out =
        &page->out->topics[page->out->topic_count++];
    out->name = topic->name;
    out->topic_id = topic->id;
    out->is_internal = topic_name_is_internal(topic->name);
    out->topic_authorized_operations =
        request_authorized_operations(req, TOPIC_RESOURCE(topic->name));
    out->partitions = describe_topic_partitions_response_partition_new(req->arena, count);
    out->partition_count = count;
    struct tree_cursor cursor = tree_seek(&topic->partitions, partition_compare_index, &first);
    for (int32_t i = 0; i < count; i++) {
        const struct partition_state *partition = tree_next(&cursor);
        struct partition_reach reach = partition_reach_of(req, partition);
        out->partitions[i] = (struct describe_topic_partitions_response_partition){
            .partition_index = partition->index,
            .leader_id = reach.leader,
            .leader_epoch = partition->leader_epoch,
            .replica_nodes = (int32_t *)partition->replicas,
            .replica_node_count = partition->replica_count,
            .isr_nodes = partition->isr,
            .isr_node_count = partition->isr_count,
            .eligible_leader_replicas = partition->elr,
            .eligible_leader_replica_count = partition->elr_count,
            /* As in Kafka, this holds only the last known leader. */
            .last_known_elr = (int32_t *)&partition->last_known_leader,
            .last_known_elr_count = partition->last_known_leader != NO_BROKER,
            .offline_replicas = reach.offline_replicas,
            .offline_replica_count = reach.offline_count,
        };
    }
    page->room -= count;
    if (count < left)
        end_page(page, topic->name, first + count);
}

static void add_failure(struct page *page, const char *name, enum kafka_code code) {
    struct describe_topic_partitions_response_topic *out =
        &page->out->topics[page->out->topic_count++];
    out->name = name;
    out->error_code = (int16_t)code;
}

static void add_all(struct page *page) {
    const struct image *image = &request_view(page->req)->image;
    /* Only the cursor's topic can be listed with no partitions. */
    size_t most = MIN(image->topics.count, (size_t)page->room + 1);
    page->out->topics =
        describe_topic_partitions_response_topic_new(page->req->arena, (int32_t)most);
    struct tree_cursor cursor =
        tree_seek(&image->topic_names, topic_name_compare, page->start.topic_name);
    for (const struct topic_name *entry; !page->out->next_cursor && (entry = tree_next(&cursor));) {
        if (request_is_allowed(page->req, ACL_DESCRIBE, TOPIC_RESOURCE(entry->name)))
            add_topic(page, image_find_topic_by_id(image, entry->id));
    }
}

static void add_named(struct page *page, const struct describe_topic_partitions_request *in) {
    const char **names = ARENA_ARRAY(page->req->arena, const char *, in->topic_count);
    for (int32_t i = 0; i < in->topic_count; i++)
        names[i] = in->topics[i].name;
    array_sort(names, (size_t)in->topic_count, sizeof(*names), text_compare_indirect);
    for (int32_t i = 0; i < in->topic_count && !page->out->next_cursor; i++) {
        if (strcmp(names[i], page->start.topic_name) < 0 ||
            (i > 0 && text_equal(names[i], names[i - 1])))
            continue;
        struct err err;
        const struct hosted_topic *topic =
            topic_name_check(names[i], &err)
                ? request_find_topic(page->req, ACL_DESCRIBE, names[i], (struct uuid){{0}}, &err)
                : NULL;
        if (topic)
            add_topic(page, topic->state);
        else
            add_failure(page, names[i], err.code);
    }
}

static bool cursor_is_valid(const struct describe_topic_partitions_request *in) {
    if (!in->cursor)
        return true;
    bool is_named = in->topic_count == 0;
    for (int32_t i = 0; i < in->topic_count; i++)
        is_named |= text_equal(in->topics[i].name, in->cursor->topic_name);
    return is_named && in->cursor->partition_index >= 0;
}

void handle_describe_topic_partitions(struct request *req,
                                      const struct describe_topic_partitions_request *in) {
    int32_t limit = request_view(req)->config->max_request_partition_size_limit;
    struct page page = {
        .req = req,
        .start = in->cursor ? *in->cursor : describe_topic_partitions_request_cursor_defaults,
        .room = MAX(MIN(in->response_partition_limit, limit), 1),
        .out = describe_topic_partitions_response_new(req->arena),
    };
    page.out->topics = describe_topic_partitions_response_topic_new(req->arena, in->topic_count);
    if (!cursor_is_valid(in))
        for (int32_t i = 0; i < in->topic_count; i++)
            add_failure(&page, in->topics[i].name, INVALID_REQUEST);
    else if (in->topic_count == 0)
        add_all(&page);
    else
        add_named(&page, in);
    request_reply(req, page.out);
}
