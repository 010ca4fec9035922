/* S3RemoteStorageManager. */
#include "base/logger.h"
#include "base/text.h"
#include "tier/store/s3/listing.h"
#include "tier/store/s3/upload.h"

#include <inttypes.h>

static struct bucket *bucket_of(struct backend *backend) {
    return CONTAINER_OF(backend, struct bucket, backend);
}

static bool s3_put(struct backend *backend, const char *key, struct object_source source,
                   struct store_call *call, struct err *err) {
    return upload_object(bucket_of(backend), key, source, call, err);
}

/* Whether what came is the range, or all of it that the object has. */
static bool is_the_range(const struct reply *reply, const struct object_range *range,
                         struct arena *arena) {
    if (reply->status != 206)
        return reply->status == 200 && range->position == 0;
    int64_t end = range->position + (int64_t)range->filled_bytes;
    const char *span =
        arena_printf(arena, "bytes %" PRId64 "-%" PRId64 "/", range->position, end - 1);
    return range->filled_bytes == range->size_bytes
               ? text_starts_with(reply->content_range, span)
               : text_equal(reply->content_range, arena_printf(arena, "%s%" PRId64, span, end));
}

static bool s3_get(struct backend *backend, const char *key, struct object_range *range,
                   struct store_call *call, struct err *err) {
    struct arena arena = {0};
    const char *wanted = arena_printf(&arena, "bytes=%" PRId64 "-%" PRId64, range->position,
                                      range->position + (int64_t)range->size_bytes - 1);
    struct s3_request request = {"GET", key, "s3:GetObject and s3:ListBucket",
                                 .header = {"range", wanted}, .range = range};
    struct s3_reply reply;
    bool ok = bucket_try(bucket_of(backend), &request, call, &arena, &reply, err);
    if (ok && !is_the_range(&reply.http, range, &arena))
        ok = fail(err, STORE_MAY_PASS, "asked for %s, the server sent %zu bytes as '%.60s'", wanted,
                  range->filled_bytes, reply.http.content_range);
    arena_free(&arena);
    return ok || reply.http.status == 416; /* The object ends before the range begins. */
}

static bool s3_delete(struct backend *backend, const char *key, struct store_call *call,
                      struct err *err) {
    struct arena arena = {0};
    struct s3_request request = {"DELETE", key, "s3:DeleteObject"};
    struct s3_reply reply;
    bool ok = bucket_try(bucket_of(backend), &request, call, &arena, &reply, err) ||
              text_equal(reply.error, "NoSuchKey");
    arena_free(&arena);
    return ok && upload_abort_all(bucket_of(backend), key, call, err);
}

static bool add_upload(void *context, const char *key, const char *upload_id, struct err *err) {
    (void)upload_id;
    struct key_sink *sink = context;
    return sink->add(sink, key, err);
}

static bool s3_list(struct backend *backend, const char *folder, struct key_sink *sink,
                    struct store_call *call, struct err *err) {
    return listing_objects(bucket_of(backend), folder, sink, call, err) &&
           listing_uploads(bucket_of(backend), folder, add_upload, sink, call, err);
}

static void s3_close(struct backend *backend) { bucket_free(bucket_of(backend)); }

struct backend *s3_backend_open(struct store_settings *settings, struct err *err) {
    static const struct backend_operations operations = {s3_put, s3_get, s3_delete, s3_list,
                                                         s3_close};
    struct bucket *bucket = NEW(struct bucket);
    if (!bucket_configure(bucket, settings, err)) {
        bucket_free(bucket);
        return NULL;
    }
    bucket->backend = (struct backend){&operations, text_printf("s3://%s", bucket->name)};
    LOG_INFO("%s is at %s://%s%s in %s, with keys from %s", bucket->backend.name, bucket->scheme,
             bucket->authority, bucket->path, bucket->region, bucket->key_source.name);
    return &bucket->backend;
}
