/* api/group_answers.h: what the heartbeats of consumer, share and streams groups have in common,
 * and what their descriptions do. Each has generated structs of its own, which a shape stands for.
 */
#pragma once

#include "server/group_service.h"

struct answer_shape {
    const struct layout *layout;
    size_t error_code, error_message; /* Offsets. */
};

#define ANSWER_SHAPE(type)                                                                         \
    {&type##_layout, offsetof(struct type, error_code), offsetof(struct type, error_message)}

struct heartbeat_kind {
    struct answer_shape shape;
    /* On the coordinator's loop. */
    bool (*decide)(void *beat, const struct group_step *step, struct err *err);
    /* May be null. After a success, on the request's loop; it must end the request. */
    void (*carry_on)(struct request *req, void *beat);
    /* May be null. Whether the answer tells the member nothing, so that its next heartbeat could be
     * the same. If so, one that has waited for an errand is decided once more. */
    bool (*lacks_news)(const void *beat);
};

/* Both end the request, whose response is `out`. `beat` lasts as long as it does. */
void heartbeat_send(struct request *req, const struct heartbeat_kind *kind, const char *group_id,
                    void *beat, void *out);
void heartbeat_refuse(struct request *req, const struct heartbeat_kind *kind, void *out,
                      const struct err *err);

/* Fails with UNSUPPORTED_VERSION unless group.coordinator.rebalance.protocols has it. */
MUST_USE bool check_protocol_is_enabled(const struct request *req, enum group_protocols protocol,
                                        const char *name, struct err *err);
/* The same for streams, which also need a level of klamm.version. */
MUST_USE bool check_streams_are_enabled(const struct request *req, struct err *err);

struct description_kind {
    struct answer_shape shape; /* Of one group. */
    size_t group_id, authorized_operations;
    /* May be null. If it fails, so does every group. */
    bool (*check)(const struct request *req, struct err *err);
    /* On the coordinator's loop. */
    bool (*describe)(const struct groups *groups, void *group, struct arena *arena,
                     struct err *err);
    /* Whether the client may describe every topic that it names. */
    bool (*may_see)(const struct request *req, const void *group);
};

#define DESCRIPTION_SHAPE(type)                                                                    \
    ANSWER_SHAPE(type), offsetof(struct type, group_id),                                           \
        offsetof(struct type, authorized_operations)

struct descriptions {
    const struct description_kind *kind;
    const char *const *group_ids;
    int32_t count;
    bool include_authorized_operations;
    void *groups; /* That many, with their defaults, in `response`. */
    const void *response;
};

/* Ends the request. */
void describe_modern_groups(struct request *req, struct descriptions descriptions);
