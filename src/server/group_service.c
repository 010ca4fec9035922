#include "server/group_service.h"

#include "group/errand.h"

struct group_service {
    struct coordinator *coordinator;
    struct pool *errand_pool;
};

static void *create(const struct broker_config *config) { return groups_new(config); }
static void destroy(void *groups) { groups_free(groups); }
static struct heap *deadlines(void *groups) { return groups_deadlines(groups); }

static int64_t commit_timeout_ms(const struct broker_config *config) {
    return config->offsets_commit_timeout_ms;
}

static bool replay(void *groups, struct bytes key, struct bytes value, struct err *err) {
    return groups_replay(groups, key, value, err);
}

static bool replay_pending(void *groups, int64_t producer_id, struct bytes key, struct bytes value,
                           struct err *err) {
    return groups_replay_pending(groups, producer_id, key, value, err);
}

static void replay_marker(void *groups, int64_t producer_id, bool is_commit) {
    groups_replay_marker(groups, producer_id, is_commit);
}

static void observe(void *groups, const struct image *image, const struct broker_config *config) {
    groups_observe(groups, image, config);
}

static void activate(void *groups, const struct image *image, struct decision *decision) {
    groups_activate(groups, image, decision);
}

static void topic_deleted(void *groups, const struct topic_state *topic,
                          struct decision *decision) {
    groups_topic_deleted(groups, topic->name, decision);
}

static const struct coordinator_machine group_machine = {
    .topic = OFFSETS_TOPIC,
    .commit_timeout_ms = commit_timeout_ms,
    .create = create,
    .destroy = destroy,
    .replay = replay,
    .replay_pending = replay_pending,
    .replay_marker = replay_marker,
    .observe = observe,
    .activate = activate,
    .topic_deleted = topic_deleted,
    .deadlines = deadlines,
};

struct group_service *group_service_new(const struct broker *broker) {
    struct group_service *service = NEW(struct group_service);
    service->coordinator = coordinator_new(broker, &group_machine);
    service->errand_pool =
        pool_new("klamm-groups", broker->static_config->group_coordinator_background_threads);
    return service;
}

void group_service_view_changed(struct group_service *service, struct shard *shard,
                                const struct view *before) {
    coordinator_view_changed(service->coordinator, shard, before);
}

void group_service_stop(struct group_service *service, struct shard *shard) {
    coordinator_stop(service->coordinator, shard);
}

void group_service_free(struct group_service *service) {
    if (!service)
        return;
    pool_free(service->errand_pool);
    coordinator_free(service->coordinator);
    free(service);
}

struct pool *group_service_pool(const struct group_service *service) {
    return service->errand_pool;
}

const struct groups *group_service_peek(const struct shard *shard, int32_t partition_index) {
    return coordinator_peek(shard->broker->groups->coordinator, shard, partition_index);
}

void group_service_submit(struct shard *shard, struct operation *operation) {
    coordinator_submit(shard->broker->groups->coordinator, shard, operation);
}

int32_t offsets_topic_partition_count(const struct view *view) {
    const struct topic_state *topic = image_find_topic(&view->image, OFFSETS_TOPIC);
    return topic ? topic_partition_count(topic) : 0;
}

const char *request_client_host(struct request *req) {
    return arena_printf(req->arena, "/%s", req->principal.host);
}

bool request_authorize_topics(const struct request *req, const char *const *names, int32_t count,
                              struct err *err) {
    for (int32_t i = 0; i < count; i++)
        if (!request_authorize(req, ACL_DESCRIBE, TOPIC_RESOURCE(names[i]), err))
            return false;
    return true;
}

enum kafka_code request_check_group(const struct request *req, enum acl_operation operation,
                                    const char *group_id) {
    struct err err;
    if (!request_authorize(req, operation, GROUP_RESOURCE(group_id), &err))
        return err.code;
    return group_id[0] ? NO_ERROR : INVALID_GROUP_ID;
}

struct item {
    int32_t number;
    struct item *next;
};

/* An inquiry's items in one partition. */
struct part {
    struct operation operation;
    struct inquiry *inquiry;
    struct link link;
    struct item first, *last;

    struct errand *errand; /* What the last decision left. */
    struct errand *finished_errand;
    struct job job;
    struct operation errand_operation;
};

struct inquiry *inquiry_new(struct request *req, const struct inquiry_kind *kind, const void *in,
                            void *out) {
    struct inquiry *inquiry = ARENA_NEW(req->arena, struct inquiry);
    inquiry->req = req;
    inquiry->kind = kind;
    inquiry->in = in;
    inquiry->out = out;
    return inquiry;
}

static bool is_too_large(struct inquiry *inquiry) {
    return atomic_load_explicit(&inquiry->answer_bytes, memory_order_relaxed) >
           GROUPS_MAX_ANSWER_BYTES;
}

static void decide_part(struct operation *operation, void *groups, const struct image *image,
                        struct decision *decision) {
    struct part *part = CONTAINER_OF(operation, struct part, operation);
    struct inquiry *inquiry = part->inquiry;
    struct group_step step = {groups, image, decision, &operation->call};
    const struct arena *arena = &operation->call.arena;
    for (const struct item *item = &part->first; item && !is_too_large(inquiry);
         item = item->next) {
        size_t size_before = arena->size_bytes;
        inquiry->kind->decide(inquiry, item->number, &step);
        if (arena->size_bytes > size_before)
            atomic_fetch_add(&inquiry->answer_bytes, arena->size_bytes - size_before);
    }
    part->errand = groups_take_errand(groups);
}

static void finish_part(struct inquiry *inquiry) {
    if (--inquiry->unfinished_count > 0)
        return;
    if (is_too_large(inquiry))
        request_close_connection(inquiry->req, "the answer to its %s would be over %d bytes",
                                 inquiry->req->api->name, GROUPS_MAX_ANSWER_BYTES);
    else if (inquiry->kind->carry_on)
        inquiry->kind->carry_on(inquiry);
    else
        request_reply(inquiry->req,
                      inquiry->kind->finish ? inquiry->kind->finish(inquiry) : inquiry->out);
}

static bool may_describe(const void *context, const struct image *image, const char *topic) {
    const struct request *req = context;
    return access_allows((struct access){req->shard->broker->static_config, image, &req->principal},
                         ACL_DESCRIBE, TOPIC_RESOURCE(topic));
}

static void run_errand(struct job *job) {
    struct part *part = CONTAINER_OF(job, struct part, job);
    part->errand->work(part->errand, (struct topic_gate){may_describe, part->inquiry->req});
}

static void decide_errand(struct operation *operation, void *groups, const struct image *image,
                          struct decision *decision) {
    (void)image;
    struct part *part = CONTAINER_OF(operation, struct part, errand_operation);
    groups_finish_errand(groups, part->finished_errand, decision);
    part->errand = groups_take_errand(groups);
}

static void carry_errand(struct part *part);

static void errand_returned(struct operation *operation) {
    struct part *part = CONTAINER_OF(operation, struct part, errand_operation);
    errand_free(part->finished_errand);
    carry_errand(part);
}

static void errand_done(struct job *job) {
    struct part *part = CONTAINER_OF(job, struct part, job);
    struct shard *shard = part->inquiry->req->shard;
    part->inquiry->has_run_errand = true;
    part->finished_errand = part->errand;
    part->errand = NULL;
    part->errand_operation =
        (struct operation){part->operation.partition_index, decide_errand, .done = errand_returned};
    group_service_submit(shard, &part->errand_operation);
}

/* Even if the decision was not committed, as its group waits for it. The reply waits too, so that
 * each connection has at most one under way. */
static void carry_errand(struct part *part) {
    const struct shard *shard = part->inquiry->req->shard;
    if (part->errand)
        pool_submit(shard->broker->groups->errand_pool, &part->job, run_errand, shard->loop,
                    errand_done);
    else
        finish_part(part->inquiry);
}

static void part_returned(struct operation *operation) {
    struct part *part = CONTAINER_OF(operation, struct part, operation);
    struct inquiry *inquiry = part->inquiry;
    if (operation->call.arena.size_bytes > 0)
        arena_adopt(inquiry->req->arena, &operation->call.arena);
    if (operation->failure != NO_ERROR)
        for (const struct item *item = &part->first; item; item = item->next)
            inquiry->kind->refuse(inquiry, item->number, operation->failure);
    carry_errand(part);
}

static void add_part(struct inquiry *inquiry, int32_t partition_index, int32_t item) {
    struct part *part = ARENA_NEW(inquiry->req->arena, struct part);
    part->operation.partition_index = partition_index;
    part->operation.decide = decide_part;
    part->operation.may_wait = inquiry->kind->may_wait;
    part->operation.done = part_returned;
    part->operation.transaction = inquiry->transaction;
    part->inquiry = inquiry;
    part->first.number = item;
    part->last = &part->first;
    list_append(&inquiry->parts, &part->link);
}

void inquiry_add_partition(struct inquiry *inquiry, int32_t partition_index) {
    add_part(inquiry, partition_index, partition_index);
}

void inquiry_add_group(struct inquiry *inquiry, const char *group_id, int32_t item) {
    struct coordinator_place place;
    if (!coordinator_locate(&request_view(inquiry->req)->image, OFFSETS_TOPIC, group_id, &place)) {
        inquiry->kind->refuse(inquiry, item, NOT_COORDINATOR);
        return;
    }
    LIST_EACH(&inquiry->parts, struct part, part, link) {
        if (part->operation.partition_index != place.partition_index)
            continue;
        part->last = part->last->next = ARENA_NEW(inquiry->req->arena, struct item);
        part->last->number = item;
        return;
    }
    add_part(inquiry, place.partition_index, item);
}

void inquiry_send(struct inquiry *inquiry) {
    struct shard *shard = inquiry->req->shard;
    inquiry->unfinished_count = 1; /* For this function, since a part may be back at once. */
    LIST_EACH(&inquiry->parts, struct part, part, link) {
        inquiry->unfinished_count++;
        group_service_submit(shard, &part->operation);
    }
    finish_part(inquiry);
}

void inquire(struct request *req, const struct inquiry_kind *kind, const char *group_id,
             const void *in, void *out) {
    struct inquiry *inquiry = inquiry_new(req, kind, in, out);
    inquiry_add_group(inquiry, group_id, 0);
    inquiry_send(inquiry);
}
