/* tier/store/s3/upload.h: putting an object in a bucket: at once, or in parts if it is large. Only
 * a few hundred kilobytes of it are in memory at a time. Threads: any. */
#pragma once

#include "tier/store/s3/bucket.h"

MUST_USE bool upload_object(struct bucket *bucket, const char *key, struct object_source source,
                            const struct store_call *call, struct err *err);
/* Aborts every unfinished upload of that key. */
MUST_USE bool upload_abort_all(struct bucket *bucket, const char *key, struct store_call *call,
                               struct err *err);
