/* tier/store/s3/bucket.h: where a bucket is, and signed requests to it. Threads: any. */
#pragma once

#include "tier/store/s3/keyring.h"
#include "tier/store/s3/xml.h"

struct bucket {
    struct backend backend;
    const char *name, *region;
    const char *scheme, *authority;
    const char *path; /* Encoded, with no final slash. Empty for a virtual host. */
    int64_t part_bytes;
    bool sends_checksums;
    struct connections *connections;
    struct key_source key_source;
    struct keyring *keyring;
    atomic_bool has_warned_of_uploads;
    struct arena arena;
};

/* Fills in a zeroed bucket, but for its backend. Fails with INVALID_CONFIG. */
MUST_USE bool bucket_configure(struct bucket *bucket, struct store_settings *settings,
                               struct err *err);
/* Also after that has failed. */
void bucket_free(struct bucket *bucket);

enum { MAX_QUERY_FIELDS = 5 };

struct s3_request {
    const char *method;
    const char *key;                      /* NULL for the bucket itself. */
    const char *permission;               /* The one that it needs. */
    struct field query[MAX_QUERY_FIELDS]; /* By name. Those with a null value are left out. */
    struct field header; /* If it has a value. It is "range", or starts with "x-amz-checksum-". */
    const struct object_source *body; /* That of a POST is in memory, and is signed. */
    struct object_range *range;
    const char *result; /* The root element that a success has, if any. */
    bool may_be_slow;
};

struct s3_reply {
    struct reply http;
    const struct xml *xml;
    const char *error; /* S3's code, such as "NoSuchKey", or empty. Set after any failure too. */
};

/* One try. An error in the reply is a failure, whatever its status. */
MUST_USE bool bucket_try(struct bucket *bucket, const struct s3_request *request,
                         const struct store_call *call, struct arena *arena, struct s3_reply *reply,
                         struct err *err);
/* As many as the call allows, for a step that should not make its whole operation start over. */
MUST_USE bool bucket_ask(struct bucket *bucket, const struct s3_request *request,
                         struct store_call *call, struct arena *arena, struct s3_reply *reply,
                         struct err *err);
