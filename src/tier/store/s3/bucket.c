#include "tier/store/s3/bucket.h"

#include "base/text.h"
#include "os/clock.h"
#include "tier/store/s3/url.h"

enum { MAX_HEADERS = 7 };

struct attempt {
    struct bucket *bucket;
    const struct s3_request *request;
    struct aws_keys keys;
    struct arena *arena;
    struct s3_reply *reply;
};

/* What an error means */

#define IS_ONE_OF(code, ...) is_one_of(code, (const char *const[]){__VA_ARGS__, NULL})

static bool is_one_of(const char *code, const char *const *codes) {
    while (*codes && !text_equal(code, *codes))
        codes++;
    return *codes != NULL;
}

static bool has_expired(const char *code) {
    return IS_ONE_OF(code, "ExpiredToken", "TokenRefreshRequired");
}

static bool refuses_keys(const char *code) {
    return has_expired(code) || IS_ONE_OF(code, "InvalidAccessKeyId", "SignatureDoesNotMatch",
                                          "InvalidToken", "InvalidTokenId");
}

static bool may_pass(const struct attempt *attempt) {
    const char *code = attempt->reply->error;
    int status = attempt->reply->http.status;
    return status_may_pass(status) || status_is_success(status) ||
           (has_expired(code) && !attempt->bucket->key_source.fixed.id) ||
           IS_ONE_OF(code, "SlowDown", "RequestTimeout", "OperationAborted", "IncompleteBody",
                     "BadDigest", "XAmzContentChecksumMismatch", "XAmzContentSHA256Mismatch");
}

/* The cause and its cure, or NULL if the server's own words have to do. */
static const char *advice(const struct attempt *attempt) {
    const struct bucket *bucket = attempt->bucket;
    const struct s3_reply *reply = attempt->reply;
    const char *code = reply->error, *region = xml_text(reply->xml, "Region");
    struct arena *arena = attempt->arena;
    region = region[0] ? region : reply->http.bucket_region;
    if (text_equal(code, "NoSuchBucket"))
        return arena_printf(arena, "there is no such bucket at %s; create it", bucket->authority);
    if (text_equal(code, "RequestTimeTooSkewed"))
        return "this machine's clock is too far from the server's; set it right";
    if (refuses_keys(code))
        return arena_printf(arena, "the server does not accept the keys from %s",
                            bucket->key_source.name);
    if (region[0] && !text_equal(region, bucket->region) && reply->http.status <= 400)
        return arena_printf(arena, "the bucket is in the region %.40s, but s3.region is %s", region,
                            bucket->region);
    if (reply->http.status / 100 == 3 || text_equal(code, "IllegalLocationConstraintException"))
        return "the bucket is elsewhere; check s3.region and s3.endpoint.url";
    if (text_equal(code, "AccessDenied"))
        return arena_printf(arena, "access is denied to the keys from %s; they need %s",
                            bucket->key_source.name, attempt->request->permission);
    if (text_equal(code, "NotImplemented") && attempt->request->body &&
        attempt->request->header.value)
        return "the server may lack checksums; try aws.checksum.check.enabled=false";
    return NULL;
}

static bool explain(const struct attempt *attempt, struct err *err) {
    const struct s3_reply *reply = attempt->reply;
    if (attempt->request->range && reply->http.status == 404 &&
        text_equal(reply->error, "NoSuchKey"))
        return fail(err, OBJECT_NOT_FOUND, "there is no such object");
    if (refuses_keys(reply->error))
        keyring_doubt(attempt->bucket->keyring, &attempt->keys);
    const char *words = xml_text(reply->xml, "Message"), *cause = advice(attempt);
    words = unless_it_quotes(unless_it_quotes(words, attempt->keys.secret), attempt->keys.token);
    const char *said =
        arena_printf(attempt->arena, "HTTP %d%s%.60s%s%.200s", reply->http.status,
                     reply->error[0] ? " " : "", reply->error, words[0] ? ": " : "", words);
    enum kafka_code code = may_pass(attempt) ? STORE_MAY_PASS : KAFKA_STORAGE_ERROR;
    return cause ? fail(err, code, "%s (%s)", cause, said)
                 : fail(err, code, "%s answered %s", attempt->bucket->authority, said);
}

static bool interpret(const struct attempt *attempt, struct err *err) {
    struct s3_reply *reply = attempt->reply;
    const char *result = attempt->request->result;
    reply->xml = xml_parse(reply->http.body, attempt->arena);
    bool is_error = xml_is(reply->xml, "Error");
    if (is_error)
        reply->error = xml_text(reply->xml, "Code");
    if (is_error || !status_is_success(reply->http.status))
        return explain(attempt, err);
    return !result || xml_is(reply->xml, result) ||
           fail(err, STORE_MAY_PASS, "the reply of %s is no %s; is that an S3 endpoint?",
                attempt->bucket->authority, result);
}

/* Sending */

static const char *payload_hash(const struct s3_request *request, struct arena *arena) {
    if (!request->body)
        return signer_hash(EMPTY_BYTES, arena);
    /* The signature covers the CRC, which costs a fraction of what SHA-256 would. */
    if (text_equal(request->method, "PUT"))
        return "UNSIGNED-PAYLOAD";
    return signer_hash((struct bytes){request->body->data, (size_t)request->body->size_bytes},
                       arena);
}

static size_t sign(const struct attempt *attempt, const char *path, const char *query,
                   struct field headers[MAX_HEADERS]) {
    const struct s3_request *request = attempt->request;
    const struct field all[MAX_HEADERS - 1] = {
        {"content-type", text_equal(request->method, "POST") && request->body->size_bytes > 0
                             ? "application/xml"
                             : NULL},
        {"host", attempt->bucket->authority},
        request->header,
        {"x-amz-content-sha256", payload_hash(request, attempt->arena)},
        {"x-amz-date", signer_time(clock_wall_ms(), attempt->arena)},
        {"x-amz-security-token", attempt->keys.token},
    };
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(all); i++)
        if (all[i].value)
            headers[count++] = all[i];
    struct signable signable = {request->method, path, query, headers, count};
    headers[count] = (struct field){
        "authorization",
        signer_authorization(&signable, &attempt->keys, attempt->bucket->region, attempt->arena)};
    return count + 1;
}

bool bucket_try(struct bucket *bucket, const struct s3_request *request,
                const struct store_call *call, struct arena *arena, struct s3_reply *reply,
                struct err *err) {
    struct attempt attempt = {bucket, request, .arena = arena, .reply = reply};
    *reply = (struct s3_reply){.error = ""};
    if (!keyring_get(bucket->keyring, call, arena, &attempt.keys, err))
        return false;
    const char *path = bucket->path[0] ? bucket->path : "/";
    if (request->key)
        path = arena_printf(arena, "%s/%s", bucket->path, url_encode_path(request->key, arena));
    const char *query = signer_query(request->query, MAX_QUERY_FIELDS, arena);
    struct field headers[MAX_HEADERS];
    struct transfer transfer = {
        .method = request->method,
        .url = arena_printf(arena, "%s://%s%s%s%s", bucket->scheme, bucket->authority, path,
                            query[0] ? "?" : "", query),
        .headers = headers,
        .header_count = sign(&attempt, path, query, headers),
        .body = request->body,
        .range = request->range,
        .may_be_slow = request->may_be_slow,
    };
    if (!transfer_run(bucket->connections, &transfer, call, arena, &reply->http, err))
        return err_prefix(err, "at %s", bucket->authority);
    return interpret(&attempt, err);
}

bool bucket_ask(struct bucket *bucket, const struct s3_request *request, struct store_call *call,
                struct arena *arena, struct s3_reply *reply, struct err *err) {
    while (!bucket_try(bucket, request, call, arena, reply, err))
        if (!store_call_retry(call, err))
            return false;
    return true;
}
