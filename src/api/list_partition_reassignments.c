#include "schema/list_partition_reassignments.h"

#include "api/handlers.h"
#include "server/controller_call.h"

/* The reply, with room for every topic that it may come to list. */
struct listing {
    struct arena *arena;
    struct list_partition_reassignments_response *out;
    ARRAY(struct list_partition_reassignments_response_partition) partitions; /* Of one topic. */
};

/* Takes NULL. */
static void add_partition(struct listing *listing, const struct partition_state *partition) {
    if (!partition || !partition_is_reassigning(partition))
        return;
    arena_hold(listing->arena, shared_ref(partition));
    ARRAY_PUSH(&listing->partitions, (struct list_partition_reassignments_response_partition){
                                         .partition_index = partition->index,
                                         .replicas = (int32_t *)partition->replicas,
                                         .replica_count = partition->replica_count,
                                         .adding_replicas = partition->adding,
                                         .adding_replica_count = partition->adding_count,
                                         .removing_replicas = partition->removing,
                                         .removing_replica_count = partition->removing_count,
                                     });
}

static void end_topic(struct listing *listing, const char *name) {
    size_t count = listing->partitions.count;
    if (count == 0)
        return;
    listing->out->topics[listing->out->topic_count++] =
        (struct list_partition_reassignments_response_topic){
            .name = arena_text(listing->arena, name),
            .partitions = arena_copy(listing->arena, listing->partitions.items,
                                     count * sizeof(*listing->partitions.items)),
            .partition_count = (int32_t)count,
        };
    listing->partitions.count = 0;
}

static void list_all(struct listing *listing, const struct image *image) {
    listing->out->topics = list_partition_reassignments_response_topic_new(
        listing->arena, (int32_t)image->topics.count);
    TREE_EACH(&image->topic_names, struct topic_name, entry) {
        const struct topic_state *topic = image_find_topic_by_id(image, entry->id);
        TREE_EACH(&topic->partitions, struct partition_state, partition) {
            add_partition(listing, partition);
        }
        end_topic(listing, topic->name);
    }
}

/* As in Kafka, what does not exist is simply not being reassigned. */
static void list_named(struct listing *listing, const struct image *image,
                       const struct list_partition_reassignments_request *in) {
    listing->out->topics =
        list_partition_reassignments_response_topic_new(listing->arena, in->topic_count);
    for (int32_t i = 0; i < in->topic_count; i++) {
        const struct list_partition_reassignments_request_topic *wanted = &in->topics[i];
        const struct topic_state *topic = image_find_topic(image, wanted->name);
        for (int32_t j = 0; topic && j < wanted->partition_index_count; j++)
            add_partition(listing, topic_find_partition(topic, wanted->partition_indexes[j]));
        end_topic(listing, wanted->name);
    }
}

struct list_partition_reassignments_response *
decide_list_partition_reassignments(struct controller_call *call,
                                    const struct list_partition_reassignments_request *in) {
    struct listing listing = {&call->arena,
                              list_partition_reassignments_response_new(&call->arena)};
    listing.out->error_message = NULL;
    struct err err;
    if (!controller_call_authorize(call, ACL_DESCRIBE, CLUSTER_RESOURCE, &err)) {
        listing.out->error_code = (int16_t)err.code;
        listing.out->error_message = arena_text(&call->arena, err.message);
    } else if (in->topic_count < 0) {
        list_all(&listing, &call->controller->image);
    } else {
        list_named(&listing, &call->controller->image, in);
    }
    ARRAY_FREE(&listing.partitions);
    return listing.out;
}
