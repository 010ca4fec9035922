/* tier/store/s3/signer.h: AWS Signature Version 4, as S3 takes it in a header. */
#pragma once

#include "base/arena.h"

struct aws_keys {
    const char *id, *secret;
    const char *token; /* NULL unless they are temporary. */
};

/* A header or a parameter of a query. */
struct field {
    const char *name, *value;
};

struct signable {
    const char *method;
    const char *path, *query; /* Encoded, as they are sent. */
    /* All are signed. They are sorted, and their names are in lower case. x-amz-date and
     * x-amz-content-sha256 are among them. */
    const struct field *headers;
    size_t header_count;
};

/* The value of the Authorization header. */
NEVER_NULL char *signer_authorization(const struct signable *request, const struct aws_keys *keys,
                                      const char *region, struct arena *arena);
/* From fields that are sorted by name. Those with a null value are left out. */
NEVER_NULL char *signer_query(const struct field *fields, size_t count, struct arena *arena);
/* The values of x-amz-content-sha256 and x-amz-date. */
NEVER_NULL char *signer_hash(struct bytes bytes, struct arena *arena);
NEVER_NULL char *signer_time(int64_t wall_ms, struct arena *arena);
