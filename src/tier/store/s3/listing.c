#include "tier/store/s3/listing.h"

#include "base/logger.h"
#include "base/text.h"
#include "tier/store/s3/url.h"

/* Keys are asked for encoded, since a stranger's may hold what XML cannot. Not every server does.
 */
static bool is_encoded(const struct xml *page) {
    return text_equal(xml_text(page, "EncodingType"), "url");
}

static const char *decoded(const char *key, bool encodes, struct arena *arena) {
    return encodes ? url_decode_form(key, arena) : key;
}

static bool is_truncated(const struct xml *page) {
    return text_equal(xml_text(page, "IsTruncated"), "true");
}

/* Returns whether the marker has changed. */
static bool advance(char **marker, const char *next) {
    bool changes = next[0] && !text_equal(*marker, next);
    text_replace(marker, next[0] ? next : NULL);
    return changes;
}

static bool fail_to_advance(struct err *err) {
    return fail(err, KAFKA_STORAGE_ERROR,
                "the server's listing is cut short, with no way to go on");
}

bool listing_objects(struct bucket *bucket, const char *prefix, struct key_sink *sink,
                     struct store_call *call, struct err *err) {
    char *token = NULL;
    bool ok = true;
    for (bool has_more = true; ok && has_more;) {
        struct arena arena = {0};
        struct s3_request request = {"GET", .permission = "s3:ListBucket",
                                     .query = {{"continuation-token", token},
                                               {"encoding-type", "url"},
                                               {"list-type", "2"},
                                               {"prefix", prefix}},
                                     .result = "ListBucketResult"};
        struct s3_reply reply;
        ok = bucket_ask(bucket, &request, call, &arena, &reply, err);
        bool encodes = is_encoded(reply.xml);
        for (const struct xml *item = xml_child(reply.xml, "Contents"); ok && item;
             item = item->next)
            ok = !xml_is(item, "Contents") ||
                 sink->add(sink, decoded(xml_text(item, "Key"), encodes, &arena), err);
        has_more = is_truncated(reply.xml);
        if (ok && has_more && !advance(&token, xml_text(reply.xml, "NextContinuationToken")))
            ok = fail_to_advance(err);
        arena_free(&arena);
    }
    free(token);
    return ok;
}

static bool will_not_tell(struct bucket *bucket, const struct s3_reply *reply,
                          const struct err *err) {
    if (!text_equal(reply->error, "AccessDenied") && !text_equal(reply->error, "NotImplemented"))
        return false;
    if (!atomic_exchange(&bucket->has_warned_of_uploads, true))
        LOG_WARN("%s: uploads that a crash leaves unfinished cannot be found and removed: %s",
                 bucket->backend.name, err->message);
    return true;
}

bool listing_uploads(struct bucket *bucket, const char *prefix, upload_visitor *visit,
                     void *context, struct store_call *call, struct err *err) {
    char *key_marker = NULL, *id_marker = NULL;
    bool ok = true;
    for (bool has_more = true; ok && has_more;) {
        struct arena arena = {0};
        struct s3_request request = {"GET", .permission = "s3:ListBucketMultipartUploads",
                                     .query = {{"encoding-type", "url"},
                                               {"key-marker", key_marker},
                                               {"prefix", prefix},
                                               {"upload-id-marker", id_marker},
                                               {"uploads", ""}},
                                     .result = "ListMultipartUploadsResult"};
        struct s3_reply reply;
        ok = bucket_ask(bucket, &request, call, &arena, &reply, err) ||
             will_not_tell(bucket, &reply, err);
        bool encodes = is_encoded(reply.xml);
        for (const struct xml *item = xml_child(reply.xml, "Upload"); ok && item; item = item->next)
            ok = !xml_is(item, "Upload") ||
                 visit(context, decoded(xml_text(item, "Key"), encodes, &arena),
                       xml_text(item, "UploadId"), err);
        has_more = is_truncated(reply.xml);
        bool key_moves =
            advance(&key_marker, decoded(xml_text(reply.xml, "NextKeyMarker"), encodes, &arena));
        bool id_moves = advance(&id_marker, xml_text(reply.xml, "NextUploadIdMarker"));
        if (ok && has_more && !key_moves && !id_moves)
            ok = fail_to_advance(err);
        arena_free(&arena);
    }
    free(key_marker);
    free(id_marker);
    return ok;
}
