/* A coordinator asks this, or an operator's tool that aborts a hanging transaction. */
#include "schema/write_txn_markers.h"

#include "api/handlers.h"
#include "metadata/levels.h"
#include "server/txn/marking.h"

struct part {
    struct marking marking;
    struct write_txn_markers_response_partition *result;
};

static void marked(struct marking *marking) {
    CONTAINER_OF(marking, struct part, marking)->result->error_code = (int16_t)marking->code;
    request_finish_part(marking->context);
}

static void mark(struct request *req, const struct marker_write *marker,
                 struct txn_partition partition,
                 struct write_txn_markers_response_partition *result) {
    struct part *part = ARENA_NEW(req->arena, struct part);
    *part = (struct part){{partition, marker, marked, req}, result};
    request_add_part(req);
    marking_start(req->shard, &part->marking);
}

static void write_marker(struct request *req, const struct write_txn_markers_request_marker *in,
                         enum kafka_code refusal, struct write_txn_markers_response_marker *out) {
    struct marker_write *marker = ARENA_NEW(req->arena, struct marker_write);
    *marker = (struct marker_write){in->producer_id, in->producer_epoch, in->coordinator_epoch,
                                    in->transaction_result, in->transaction_version};
    if (refusal == NO_ERROR && (in->producer_id < 0 || in->producer_epoch < 0))
        refusal = INVALID_REQUEST;
    *out = (struct write_txn_markers_response_marker){
        in->producer_id, write_txn_markers_response_topic_new(req->arena, in->topic_count),
        in->topic_count};
    for (int32_t t = 0; t < in->topic_count; t++) {
        const struct write_txn_markers_request_topic *topic = &in->topics[t];
        struct write_txn_markers_response_partition *results =
            write_txn_markers_response_partition_new(req->arena, topic->partition_index_count);
        out->topics[t] = (struct write_txn_markers_response_topic){topic->name, results,
                                                                   topic->partition_index_count};
        for (int32_t p = 0; p < topic->partition_index_count; p++) {
            int32_t index = topic->partition_indexes[p];
            results[p] = (struct write_txn_markers_response_partition){index, (int16_t)refusal};
            if (refusal == NO_ERROR)
                mark(req, marker, (struct txn_partition){topic->name, index}, &results[p]);
        }
    }
}

static bool check(const struct request *req, const struct write_txn_markers_request *in,
                  struct err *err) {
    if (!request_is_allowed(req, ACL_ALTER, CLUSTER_RESOURCE) &&
        !request_authorize(req, ACL_CLUSTER_ACTION, CLUSTER_RESOURCE, err))
        return false;
    int64_t count = 0;
    for (int32_t m = 0; m < in->marker_count; m++)
        for (int32_t t = 0; t < in->markers[m].topic_count; t++)
            count += in->markers[m].topics[t].partition_index_count;
    if (count > TXN_MAX_PARTITIONS)
        return fail(err, INVALID_REQUEST, "it has more markers than a transaction has partitions");
    return image_check_transactions(&request_view(req)->image, err);
}

void handle_write_txn_markers(struct request *req, const struct write_txn_markers_request *in) {
    struct err err;
    enum kafka_code refusal = check(req, in, &err) ? NO_ERROR : err.code;
    struct write_txn_markers_response *out = write_txn_markers_response_new(req->arena);
    out->marker_count = in->marker_count;
    out->markers = write_txn_markers_response_marker_new(req->arena, in->marker_count);
    for (int32_t i = 0; i < in->marker_count; i++)
        write_marker(req, &in->markers[i], refusal, &out->markers[i]);
    request_reply_when_done(req, out);
}
