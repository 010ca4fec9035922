#include "tier/store/s3/signer.h"

#include "base/buffer.h"
#include "base/text.h"
#include "tier/store/s3/libraries.h"
#include "tier/store/s3/url.h"

#include <stdio.h>
#include <time.h>

struct digest {
    uint8_t bytes[SHA256_DIGEST_LENGTH];
};

static char *in_hex(struct digest digest, struct arena *arena) {
    char *text = arena_alloc(arena, 2 * sizeof(digest.bytes) + 1);
    for (size_t i = 0; i < sizeof(digest.bytes); i++)
        snprintf(text + 2 * i, 3, "%02x", digest.bytes[i]);
    return text;
}

static struct digest keyed_hash(const void *key, size_t key_size, const char *text) {
    const struct s3_libraries *crypto = s3_libraries();
    struct digest digest;
    ASSERT(crypto->HMAC(crypto->EVP_sha256(), key, (int)key_size, (const uint8_t *)text,
                        strlen(text), digest.bytes, NULL));
    return digest;
}

char *signer_hash(struct bytes bytes, struct arena *arena) {
    struct digest digest;
    ASSERT(s3_libraries()->SHA256(bytes.data, bytes.size, digest.bytes));
    return in_hex(digest, arena);
}

char *signer_time(int64_t wall_ms, struct arena *arena) {
    char text[32];
    struct tm parts;
    ASSERT(gmtime_r(&(time_t){wall_ms / SECOND_MS}, &parts));
    return arena_text_n(arena, text, strftime(text, sizeof(text), "%Y%m%dT%H%M%SZ", &parts));
}

char *signer_query(const struct field *fields, size_t count, struct arena *arena) {
    char *query = arena_text_n(arena, "", 0);
    for (size_t i = 0; i < count; i++) {
        if (!fields[i].value)
            continue;
        query = arena_printf(arena, "%s%s%s=%s", query, query[0] ? "&" : "", fields[i].name,
                             url_encode(fields[i].value, arena));
    }
    return query;
}

char *signer_authorization(const struct signable *request, const struct aws_keys *keys,
                           const char *region, struct arena *arena) {
    const char *names = "", *time = NULL, *payload_hash = NULL;
    struct buffer canonical = {0};
    buffer_printf(&canonical, "%s\n%s\n%s\n", request->method, request->path, request->query);
    for (size_t i = 0; i < request->header_count; i++) {
        struct field header = request->headers[i];
        ASSERT(i == 0 || strcmp(request->headers[i - 1].name, header.name) < 0);
        buffer_printf(&canonical, "%s:%s\n", header.name, header.value);
        names = arena_printf(arena, "%s%s%s", names, i > 0 ? ";" : "", header.name);
        if (text_equal(header.name, "x-amz-date"))
            time = header.value;
        if (text_equal(header.name, "x-amz-content-sha256"))
            payload_hash = header.value;
    }
    ASSERT(time && payload_hash);
    buffer_printf(&canonical, "\n%s\n%s", names, payload_hash);
    const char *day = arena_text_n(arena, time, strlen("YYYYMMDD"));
    const char *scope = arena_printf(arena, "%s/%s/s3/aws4_request", day, region);
    const char *to_sign = arena_printf(arena, "AWS4-HMAC-SHA256\n%s\n%s\n%s", time, scope,
                                       signer_hash(buffer_bytes(&canonical), arena));
    buffer_free(&canonical);

    const char *first_key = arena_printf(arena, "AWS4%s", keys->secret);
    struct digest digest = keyed_hash(first_key, strlen(first_key), day);
    const char *const steps[] = {region, "s3", "aws4_request", to_sign};
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        digest = keyed_hash(digest.bytes, sizeof(digest.bytes), steps[i]);
    return arena_printf(arena, "AWS4-HMAC-SHA256 Credential=%s/%s, SignedHeaders=%s, Signature=%s",
                        keys->id, scope, names, in_hex(digest, arena));
}
