#include "base/text.h"
#include "tier/store/s3/bucket.h"
#include "tier/store/s3/libraries.h"
#include "tier/store/s3/url.h"

enum { MAX_NAME_BYTES = 255 };

static bool is_name(const char *text, const char *characters) {
    return strlen(text) <= MAX_NAME_BYTES && is_made_of(text, characters) && !is_made_of(text, ".");
}

/* Leaves it null if nothing names one. */
static bool find_region(struct bucket *bucket, struct store_settings *settings, struct err *err) {
    struct arena *arena = &bucket->arena;
    const char *region = arena_text(arena, store_setting_text(settings, "storage.s3.region"));
    region = region ? region : aws_variable("AWS_REGION", arena);
    region = region ? region : aws_variable("AWS_DEFAULT_REGION", arena);
    struct profile_files files = profile_files_find(arena);
    struct properties profile = {0};
    bool ok = region || profile_read(&files, &profile, err);
    bucket->region = region ? region : arena_text(arena, properties_get(&profile, "region"));
    properties_free(&profile);
    return ok && (!bucket->region || is_name(bucket->region, LETTERS_AND_DIGITS "-_") ||
                  fail(err, INVALID_CONFIG,
                       "S3's region is not a region's name; set %sstorage.s3.region to one such "
                       "as eu-north-1",
                       settings->config->tier_store_prefix));
}

static bool find_endpoint(struct bucket *bucket, struct store_settings *settings, struct err *err) {
    struct arena *arena = &bucket->arena;
    const struct property *set = store_setting(settings, "storage.s3.endpoint.url");
    const char *given = set ? set->value : aws_variable("AWS_ENDPOINT_URL_S3", arena);
    given = given ? given : aws_variable("AWS_ENDPOINT_URL", arena);
    if (!bucket->region && !given)
        return store_setting_required(settings, "storage.s3.region",
                                      "the bucket's region, such as eu-north-1", err);
    bucket->region = bucket->region ? bucket->region : "us-east-1";
    struct url url;
    if (!url_parse(given ? given : aws_endpoint("s3", bucket->region, arena), arena, &url) ||
        strchr(url.path, '?'))
        return fail(err, INVALID_CONFIG, "%s is not an endpoint's URL; " URL_EXPECTED,
                    set ? set->key : "AWS_ENDPOINT_URL_S3 or AWS_ENDPOINT_URL");

    bool is_path_style = given != NULL;
    if (!store_setting_flag(settings, "storage.s3.path.style.access.enabled", &is_path_style, err))
        return false;
    /* No certificate covers a name with dots, and an address has no names below it. */
    is_path_style |= url.has_numeric_host || !is_made_of(bucket->name, LOWER_CASE_AND_DIGITS "-");
    int path_length = (int)strlen(url.path) - text_ends_with(url.path, "/");
    bucket->scheme = url.scheme;
    bucket->authority =
        is_path_style ? url.authority : arena_printf(arena, "%s.%s", bucket->name, url.authority);
    bucket->path = arena_printf(arena, "%.*s%s%s", path_length, url.path, is_path_style ? "/" : "",
                                is_path_style ? bucket->name : "");
    return true;
}

bool bucket_configure(struct bucket *bucket, struct store_settings *settings, struct err *err) {
    const struct property *name =
        store_setting_required(settings, "storage.s3.bucket.name", "a bucket that exists", err);
    if (!name)
        return false;
    if (!is_name(name->value, LETTERS_AND_DIGITS ".-_"))
        return store_setting_refuse(name, err, "a bucket's name alone, with no s3:// or slash");
    bucket->name = arena_text(&bucket->arena, name->value);
    bucket->part_bytes = 32 * MIB;
    bucket->sends_checksums = true;
    int64_t stall_ms = 10 * SECOND_MS;
    if (!find_region(bucket, settings, err) || !find_endpoint(bucket, settings, err) ||
        !store_setting_number(settings, "storage.s3.multipart.upload.part.size", 5 * MIB, 5 * GIB,
                              &bucket->part_bytes, err) ||
        !store_setting_number(settings, "storage.s3.socket.timeout.ms", 1, HOUR_MS, &stall_ms,
                              err) ||
        !store_setting_flag(settings, "storage.aws.checksum.check.enabled",
                            &bucket->sends_checksums, err) ||
        !key_source_choose(settings, bucket->region, &bucket->arena, &bucket->key_source, err) ||
        !s3_libraries_load(err))
        return false;
    bucket->connections = connections_new(aws_variable("AWS_CA_BUNDLE", &bucket->arena), stall_ms);
    bucket->keyring = keyring_new(&bucket->key_source, bucket->connections);
    return true;
}

void bucket_free(struct bucket *bucket) {
    keyring_free(bucket->keyring);
    connections_free(bucket->connections);
    arena_free(&bucket->arena);
    free(bucket);
}
