/* metadata/quotas.h: the rates to which users, client ids and addresses are held, in the image. */
#pragma once

#include "base/buffer.h"
#include "metadata/image.h"

enum { MAX_QUOTA_ENTITIES = 200 * 1000, MAX_QUOTA_NAME_BYTES = 1024 };

/* The numbers are stored. */
enum quota_kind {
    QUOTA_PRODUCE,
    QUOTA_FETCH,
    QUOTA_REQUEST,
    QUOTA_MUTATION,
    QUOTA_CONNECTION,
    QUOTA_KIND_COUNT,
};

enum quota_subject { QUOTA_USER, QUOTA_CLIENT_ID, QUOTA_IP, QUOTA_SUBJECT_COUNT };

/* Their names in Kafka's protocol. */
extern const char *const quota_keys[QUOTA_KIND_COUNT], *const quota_subjects[QUOTA_SUBJECT_COUNT];
/* Each returns the enum's count for a name that is not there. */
enum quota_kind quota_kind_named(const char *key);
enum quota_subject quota_subject_named(const char *name);

#define QUOTA_DEFAULT ""

/* A name is NULL for a subject that has no part in it. An address stands alone. */
struct quota_entity {
    const char *names[QUOTA_SUBJECT_COUNT];
};

struct client_quota {
    struct shared shared;
    struct quota_entity entity;
    double rates[QUOTA_KIND_COUNT]; /* 0 where it sets none. */
    char storage[];
};

int quota_entity_compare(const struct quota_entity *a, const struct quota_entity *b);
/* NULL if there is none. */
const struct client_quota *image_find_quota(const struct image *image, struct quota_entity entity);

struct allowance {
    double rate;                 /* 0 if there is no limit. */
    struct quota_entity sharers; /* The names that those who share it have in common. */
};

/* From the most specific entity that covers the client and has a rate of that kind. */
struct allowance image_find_allowance(const struct image *image, enum quota_kind kind,
                                      struct quota_entity client);

/* Writes an entity's whole state. With no rate left, that removes it. */
void quota_write(struct buffer *out, struct quota_entity entity,
                 const double rates[QUOTA_KIND_COUNT]);

/* For metadata/replay.c and record.c. */
MUST_USE bool replay_quota(struct image *image, const void *body, struct err *err);
void quotas_write_snapshot(const struct image *image, struct buffer *out);
