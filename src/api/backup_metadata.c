#include "api/handlers.h"
#include "schema/store_calls.h"
#include "server/local_snapshot.h"

struct backup_job {
    const struct image *image;
    struct backup_metadata_response *out;
    struct buffer file;
};

static void encode(void *context) {
    struct backup_job *job = context;
    local_snapshot_encode(job->image, &job->file);
    job->out->file = buffer_bytes(&job->file);
}

static void free_file(void *file) { buffer_free(file); }

static void list_nodes(struct request *req, const struct view *view,
                       struct backup_metadata_response *out) {
    const struct broker_config *config = view->config;
    if (req->listener->is_controller) {
        out->nodes = backup_metadata_response_node_new(req->arena, (int32_t)config->voter_count);
        for (size_t i = 0; i < config->voter_count; i++)
            out->nodes[out->node_count++] = (struct backup_metadata_response_node){
                config->voters[i].address.host, config->voters[i].address.port};
        return;
    }
    out->nodes = backup_metadata_response_node_new(req->arena, (int32_t)view->image.brokers.count);
    TREE_EACH(&view->image.brokers, struct broker_state, broker) {
        const struct endpoint *endpoint = broker_find_endpoint(broker, req->listener->name);
        if (endpoint && !broker->is_fenced)
            out->nodes[out->node_count++] =
                (struct backup_metadata_response_node){endpoint->host, (uint16_t)endpoint->port};
    }
}

void handle_backup_metadata(struct request *req, const struct backup_metadata_request *in) {
    const struct view *view = request_hold_view(req);
    struct backup_metadata_response *out = backup_metadata_response_new(req->arena);
    out->node_id = req->shard->broker->node_id;
    struct err err;
    if (!request_authorize(req, ACL_CLUSTER_ACTION, CLUSTER_RESOURCE, &err) ||
        (!*view->image.cluster_id &&
         !fail(&err, BROKER_NOT_AVAILABLE, "node %d has no metadata yet", out->node_id))) {
        out->error_code = (int16_t)err.code;
        out->error_message = err.message;
        request_reply(req, out);
        return;
    }
    out->cluster_id = view->image.cluster_id;
    out->sequence = view->image.sequence;
    list_nodes(req, view, out);
    if (in->wants_file) {
        struct backup_job *job = ARENA_NEW(req->arena, struct backup_job);
        *job = (struct backup_job){&view->image, out};
        arena_defer(req->arena, free_file, &job->file);
        request_add_blocking_part(req, encode, job);
    }
    request_reply_when_done(req, out);
}
