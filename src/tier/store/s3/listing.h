/* tier/store/s3/listing.h: what a bucket has under a prefix, page by page. Threads: any. */
#pragma once

#include "tier/store/s3/bucket.h"

MUST_USE bool listing_objects(struct bucket *bucket, const char *prefix, struct key_sink *sink,
                              struct store_call *call, struct err *err);

typedef bool upload_visitor(void *context, const char *key, const char *upload_id, struct err *err);
/* The multipart uploads that are unfinished. If the server will not tell, there are none, and that
 * is logged once: the lack of that permission should not stop retention. */
MUST_USE bool listing_uploads(struct bucket *bucket, const char *prefix, upload_visitor *visit,
                              void *context, struct store_call *call, struct err *err);
