#include "tier/store/s3/upload.h"

#include "base/base64.h"
#include "base/logger.h"
#include "base/text.h"
#include "os/clock.h"
#include "protocol/crc.h"
#include "tier/store/s3/listing.h"

enum { MAX_PARTS = 10000, STEP_BYTES = 256 * 1024, ABORT_TIMEOUT_MS = 1000 };

struct upload {
    struct bucket *bucket;
    const char *key, *id;
    struct store_call call;
    struct buffer parts; /* The XML that completes it. */
    struct arena arena;
};

/* The header has to go first, so the bytes are read twice; the second time they are cached. */
static bool add_checksum(struct s3_request *request, struct arena *arena, struct err *err) {
    const struct object_source *source = request->body;
    uint8_t *step = memory_alloc(STEP_BYTES), big_endian[4];
    uint32_t crc = 0;
    bool ok = true;
    for (int64_t done = 0; ok && done < source->size_bytes; done += STEP_BYTES) {
        size_t size = (size_t)MIN(source->size_bytes - done, STEP_BYTES);
        ok = source_read(source, done, step, size, err);
        crc = ok ? crc32c_extend(crc, step, size) : 0;
    }
    free(step);
    store_i32(big_endian, (int32_t)crc);
    struct buffer text = {0};
    base64_encode((struct bytes){big_endian, sizeof(big_endian)}, &text);
    request->header =
        (struct field){"x-amz-checksum-crc32c", arena_text(arena, buffer_text(&text))};
    buffer_free(&text);
    return ok;
}

/* The whole object, or one of its parts. */
static bool send_bytes(struct upload *upload, struct s3_request *request, struct arena *arena,
                       struct s3_reply *reply, struct err *err) {
    request->method = "PUT";
    request->key = upload->key;
    request->permission = "s3:PutObject";
    return (!upload->bucket->sends_checksums || add_checksum(request, arena, err)) &&
           bucket_ask(upload->bucket, request, &upload->call, arena, reply, err) &&
           (reply->http.etag[0] ||
            fail(err, KAFKA_STORAGE_ERROR, "the reply of %s has no ETag; is that an S3 endpoint?",
                 upload->bucket->authority));
}

static bool begin(struct upload *upload, struct err *err) {
    struct object_source nothing = {EMPTY_BYTES.data};
    struct s3_request request = {
        "POST",
        upload->key,
        "s3:PutObject",
        .query = {{"uploads", ""}},
        .header = {"x-amz-checksum-algorithm", upload->bucket->sends_checksums ? "CRC32C" : NULL},
        .body = &nothing,
        .result = "InitiateMultipartUploadResult"};
    struct s3_reply reply;
    if (!bucket_ask(upload->bucket, &request, &upload->call, &upload->arena, &reply, err))
        return false;
    if (!xml_text(reply.xml, "UploadId")[0])
        return fail(err, KAFKA_STORAGE_ERROR, "the server gave the upload no id");
    upload->id = xml_text(reply.xml, "UploadId");
    buffer_printf(&upload->parts,
                  "<CompleteMultipartUpload xmlns=\"http://s3.amazonaws.com/doc/2006-03-01/\">");
    return true;
}

static bool send_part(struct upload *upload, int number, struct object_source part,
                      struct err *err) {
    struct arena arena = {0};
    struct s3_request request = {
        .query = {{"partNumber", arena_printf(&arena, "%d", number)}, {"uploadId", upload->id}},
        .body = &part};
    struct s3_reply reply;
    bool ok =
        send_bytes(upload, &request, &arena, &reply, err) || err_prefix(err, "part %d", number);
    if (ok) {
        buffer_printf(&upload->parts, "<Part>");
        if (request.header.value)
            buffer_printf(&upload->parts, "<ChecksumCRC32C>%s</ChecksumCRC32C>",
                          request.header.value);
        buffer_printf(&upload->parts, "<ETag>%s</ETag><PartNumber>%d</PartNumber></Part>",
                      xml_escape(reply.http.etag, &arena), number);
        store_call_renew(&upload->call);
    }
    arena_free(&arena);
    return ok;
}

static bool complete(struct upload *upload, struct err *err) {
    buffer_printf(&upload->parts, "</CompleteMultipartUpload>");
    struct object_source body = {upload->parts.data, .size_bytes = (int64_t)upload->parts.size};
    struct s3_request request = {"POST",
                                 upload->key,
                                 "s3:PutObject",
                                 .query = {{"uploadId", upload->id}},
                                 .body = &body,
                                 .result = "CompleteMultipartUploadResult",
                                 .may_be_slow = true};
    struct s3_reply reply;
    if (bucket_ask(upload->bucket, &request, &upload->call, &upload->arena, &reply, err))
        return true;
    /* A try whose reply was lost may have completed it. To be sure, it is all sent again. */
    if (text_equal(reply.error, "NoSuchUpload"))
        err->code = STORE_MAY_PASS;
    return false;
}

/* Aborting */

struct sweep {
    struct bucket *bucket;
    const char *key;
    struct store_call *call;
};

static bool abort_if_ours(void *context, const char *key, const char *id, struct err *err) {
    const struct sweep *job = context;
    /* Without an id, the request would delete the object. */
    if (!text_equal(key, job->key) || !id[0])
        return true;
    struct arena arena = {0};
    struct s3_request request = {"DELETE", key, "s3:AbortMultipartUpload", {{"uploadId", id}}};
    struct s3_reply reply;
    bool ok = bucket_ask(job->bucket, &request, job->call, &arena, &reply, err) ||
              text_equal(reply.error, "NoSuchUpload");
    arena_free(&arena);
    return ok;
}

bool upload_abort_all(struct bucket *bucket, const char *key, struct store_call *call,
                      struct err *err) {
    return listing_uploads(bucket, key, abort_if_ours, &(struct sweep){bucket, key, call}, call,
                           err);
}

/* Gets a moment of its own, since the call may be out of time or interrupted. After a success it
 * looks for what earlier tries have left, among them any whose id never arrived. */
static void clean_up(const struct upload *upload, bool is_complete) {
    struct interruption none;
    interruption_init(&none);
    struct store_call call = store_call_start(&none, clock_now_ms() + ABORT_TIMEOUT_MS);
    struct sweep job = {upload->bucket, upload->key, &call};
    struct err err;
    if (!(is_complete ? upload_abort_all(upload->bucket, upload->key, &call, &err)
                      : abort_if_ours(&job, upload->key, upload->id, &err)))
        LOG_INFO(
            "%s: an unfinished upload of %s may stay until that is next written or deleted: %s",
            upload->bucket->backend.name, upload->key, err.message);
    interruption_destroy(&none);
}

static bool send_in_parts(struct upload *upload, struct object_source source, struct err *err) {
    if (!begin(upload, err))
        return false;
    int64_t part_bytes = MAX(upload->bucket->part_bytes, source.size_bytes / MAX_PARTS + 1);
    bool ok = true;
    for (int64_t done = 0; ok && done < source.size_bytes; done += part_bytes) {
        struct object_source part = {source.data ? source.data + done : NULL, source.fd,
                                     source.position + done,
                                     MIN(part_bytes, source.size_bytes - done)};
        ok = send_part(upload, (int)(done / part_bytes) + 1, part, err);
    }
    ok = ok && complete(upload, err);
    clean_up(upload, ok);
    return ok;
}

bool upload_object(struct bucket *bucket, const char *key, struct object_source source,
                   const struct store_call *call, struct err *err) {
    /* The time that parts earn is this try's alone, or starting over could go on for ever. */
    struct upload upload = {bucket, key, .call = *call};
    struct s3_reply reply;
    bool ok = source.size_bytes > bucket->part_bytes
                  ? send_in_parts(&upload, source, err)
                  : send_bytes(&upload, &(struct s3_request){.body = &source}, &upload.arena,
                               &reply, err);
    buffer_free(&upload.parts);
    arena_free(&upload.arena);
    return ok;
}
