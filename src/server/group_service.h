/* server/group_service.h: the group coordinator, which is group/groups.h run by
 * server/coordinator.h, and the way in which a handler reaches it. server/broker.h says when the
 * node calls the first four functions. */
#pragma once

#include "group/groups.h"
#include "metadata/topic_name.h"
#include "os/pool.h"
#include "server/coordinator.h"
#include "server/request.h"

struct group_service;

struct group_service *group_service_new(const struct broker *broker);
void group_service_view_changed(struct group_service *service, struct shard *shard,
                                const struct view *before);
void group_service_stop(struct group_service *service, struct shard *shard);
/* Takes NULL. */
void group_service_free(struct group_service *service);
/* For work on groups that would hold up a loop. */
struct pool *group_service_pool(const struct group_service *service);
/* As coordinator_peek(). */
const struct groups *group_service_peek(const struct shard *shard, int32_t partition_index);
/* As coordinator_submit(). */
void group_service_submit(struct shard *shard, struct operation *operation);

/* A request that is with the coordinators of the groups that it names. Each group is an item,
 * numbered by the handler, and has a part of `out` that only its coordinator touches meanwhile. */
struct inquiry {
    struct request *req;
    const void *in;
    void *out;
    /* As an operation's. It may be set before any group is added. */
    const struct operation_transaction *transaction;
    /* Whether a group went on, after its decision, with the result of an errand. */
    bool has_run_errand;

    /* The rest is the service's. */
    const struct inquiry_kind *kind;
    struct list parts;
    int32_t unfinished_count;
    atomic_size_t answer_bytes;
};

/* What a coordinator has to hand while it decides. */
struct group_step {
    struct groups *groups;
    const struct image *image;
    struct decision *decision;
    struct call *call; /* The answer is allocated in its arena, never in the request's. */
};

struct inquiry_kind {
    /* On the coordinator's loop. The items of one partition make one decision. */
    void (*decide)(const struct inquiry *inquiry, int32_t item, const struct group_step *step);
    /* For one item that `decide` hands, with its call, to a function that answers it later. */
    bool may_wait;
    /* On the request's loop, for an item whose coordinator failed before or after `decide`. It must
     * leave nothing of what that wrote. */
    void (*refuse)(const struct inquiry *inquiry, int32_t item, enum kafka_code code);
    /* On the request's loop, when all are back. Returns the response; if absent, that is `out`. */
    const void *(*finish)(const struct inquiry *inquiry);
    /* In place of `finish`, for a request with more to do. It must end the request, now or later.
     */
    void (*carry_on)(const struct inquiry *inquiry);
};

/* It lives in the request's arena. */
NEVER_NULL struct inquiry *inquiry_new(struct request *req, const struct inquiry_kind *kind,
                                       const void *in, void *out);
void inquiry_add_group(struct inquiry *inquiry, const char *group_id, int32_t item);
/* For a question to all groups: `partition_index` is also the item. */
void inquiry_add_partition(struct inquiry *inquiry, int32_t partition_index);
/* Ends the request, at once or later. */
void inquiry_send(struct inquiry *inquiry);
/* All three, for a request about one group, whose item is 0. */
void inquire(struct request *req, const struct inquiry_kind *kind, const char *group_id,
             const void *in, void *out);

/* 0 until the topic exists. */
int32_t offsets_topic_partition_count(const struct view *view);
/* NO_ERROR if the client may do that to the group, whose id may not be empty. */
enum kafka_code request_check_group(const struct request *req, enum acl_operation operation,
                                    const char *group_id);
/* Whether the client may describe all of the topics. */
MUST_USE bool request_authorize_topics(const struct request *req, const char *const *names,
                                       int32_t count, struct err *err);
/* As Java prints an address, which is what tools show. */
NEVER_NULL const char *request_client_host(struct request *req);
