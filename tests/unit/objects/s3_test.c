/* Nothing here makes a request: stores are only opened, which reaches no server. */
#include "fixture.h"
#include "os/file.h"
#include "tier/store/s3/keyring.h"
#include "tier/store/s3/libraries.h"
#include "tier/store/s3/url.h"
#include "tier/store/s3/xml.h"

/* The four examples in S3's "Signature Calculations for the Authorization Header". */

static const char *example(struct test *t, const char *method, const char *path, const char *query,
                           const char *body, struct field first, struct field range,
                           struct field last) {
    static const struct aws_keys keys = {"AKIAIOSFODNN7EXAMPLE",
                                         "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY"};
    EXPECT_OK(s3_libraries_load(t->err));
    struct field headers[] = {first,
                              {"host", "examplebucket.s3.amazonaws.com"},
                              range,
                              {"x-amz-content-sha256", signer_hash(bytes_of_text(body), t->arena)},
                              {"x-amz-date", signer_time(1369353600 * SECOND_MS, t->arena)},
                              last};
    struct signable request = {method, url_encode_path(path, t->arena), query, headers};
    for (size_t i = 0; i < COUNT_OF(headers); i++)
        if (headers[i].name)
            headers[request.header_count++] = headers[i];
    return signer_authorization(&request, &keys, "us-east-1", t->arena);
}

TEST(signer, agrees_with_the_examples_of_aws) {
    const struct field none = {0}, lifecycle = {"lifecycle", ""};
    const struct field page[] = {{"marker", NULL}, {"max-keys", "2"}, {"prefix", "J"}};
    EXPECT_TEXT(
        example(t, "GET", "/test.txt", "", "", none, (struct field){"range", "bytes=0-9"}, none),
        "AWS4-HMAC-SHA256 Credential=AKIAIOSFODNN7EXAMPLE/20130524/us-east-1/s3/aws4_request, "
        "SignedHeaders=host;range;x-amz-content-sha256;x-amz-date, "
        "Signature=f0e8bdb87c964420e857bd35b5d6ed310bd44f0170aba48dd91039c6036bdb41");
    EXPECT_CONTAINS(example(t, "PUT", "/test$file.text", "", "Welcome to Amazon S3.",
                            (struct field){"date", "Fri, 24 May 2013 00:00:00 GMT"}, none,
                            (struct field){"x-amz-storage-class", "REDUCED_REDUNDANCY"}),
                    "=98ad721746da40c64f1a55b78f14c238d841ea1380cd77a1b5971af0ece108bd");
    EXPECT_CONTAINS(
        example(t, "GET", "/", signer_query(&lifecycle, 1, t->arena), "", none, none, none),
        "=fea454ca298b7da1c68078a5d1bdbfbbe0d65c699e0f91ac7a200a0136783543");
    EXPECT_CONTAINS(example(t, "GET", "/", signer_query(page, 3, t->arena), "", none, none, none),
                    "=34b48302e7b5fa45bde8084f4b7868a86f0a534bc59db6670ed5711ef69dc6f7");
}

/* Settings */

#define S3 "\nrsm.config.storage.s3."
#define BUCKET CLASS_KEY "S3RemoteStorageManager" S3 "bucket.name=logs"
#define KEYS "\nrsm.config.storage.aws.access.key.id=a\nrsm.config.storage.aws.secret.access.key=b"

static void unset(void *name) { unsetenv(name); }

static void set_variable(struct test *t, const char *name, const char *value) {
    setenv(name, value, 1);
    arena_defer(t->arena, unset, (void *)name);
}

static void expect_address(struct test *t, const char *lines, const char *address) {
    size_t earlier = strlen(test_logged(t));
    EXPECT_OK(store_of(t, arena_printf(t->arena, BUCKET KEYS "%s", lines)));
    EXPECT_CONTAINS(test_logged(t) + earlier, address);
}

TEST(s3, a_bucket_is_a_virtual_host_at_aws_and_a_path_elsewhere) {
    expect_address(t, S3 "region=eu-north-1", "https://logs.s3.eu-north-1.amazonaws.com in");
    expect_address(t, S3 "region=cn-north-1" S3 "path.style.access.enabled=TRUE",
                   "https://s3.cn-north-1.amazonaws.com.cn/logs in");
    expect_address(t, S3 "region=r" S3 "bucket.name=a.b", "https://s3.r.amazonaws.com/a.b in");
    expect_address(t, S3 "endpoint.url=HTTP://localhost:9/s3/",
                   "http://localhost:9/s3/logs in us-east-1");
    expect_address(t, S3 "endpoint.url=http://[::1]:9" S3 "path.style.access.enabled=false",
                   "http://[::1]:9/logs in");
    set_variable(t, "AWS_REGION", "sa-east-1");
    set_variable(t, "AWS_ENDPOINT_URL_S3", "http://localhost:8");
    expect_address(t, "", "http://localhost:8/logs in sa-east-1");
}

static void expect_refusal(struct test *t, const char *lines, const char *message) {
    EXPECT_ERROR(store_of(t, lines), INVALID_CONFIG, message);
    EXPECT(!strstr(t->err->message, "s3cr3t"));
}

TEST(s3, mistaken_settings_are_named) {
    expect_refusal(t, CLASS_KEY "S3RemoteStorageManager",
                   "needs rsm.config.storage.s3.bucket.name");
    expect_refusal(t, BUCKET KEYS, "needs rsm.config.storage.s3.region");
    expect_refusal(t, BUCKET S3 "bucket.name=s3://logs", "with no s3://");
    expect_refusal(t, BUCKET S3 "region=a/b", "not a region's name");
    expect_refusal(t, BUCKET S3 "endpoint.url=localhost:9",
                   "endpoint.url is not an endpoint's URL");
    expect_refusal(t, BUCKET S3 "endpoint.url=http://me:s3cr3t@localhost", "with no user name");
    expect_refusal(t, BUCKET S3 "region=r" S3 "path.style.access.enabled=yes", "true or false");
    expect_refusal(t, BUCKET S3 "region=r" S3 "multipart.upload.part.size=1", "from 5242880");
}

TEST(s3, keys_that_cannot_work_stop_start_up) {
    const char *lines = BUCKET S3 "endpoint.url=http://localhost:9";
    expect_refusal(t, lines, "there are no keys for S3: set rsm.config.storage.aws.access.key.id");
    expect_refusal(t, BUCKET S3 "region=r\nrsm.config.storage.aws.secret.access.key=s3cr3t",
                   "expected both");
    set_variable(t, "AWS_CONTAINER_CREDENTIALS_FULL_URI", "http://127.0.0.1.invalid/s3cr3t");
    expect_refusal(t, lines, "FULL_URI must be an https URL");
    set_variable(t, "AWS_PROFILE", "tier");
    expect_refusal(t, lines, "AWS_PROFILE is 'tier', but neither");
    const char *config = arena_printf(t->arena, "%s/config", test_folder(t));
    EXPECT_OK(file_replace(config, bytes_of_text("[profile tier]\nrole_arn=a"), UNSYNCED, t->err));
    setenv("AWS_CONFIG_FILE", config, 1);
    expect_refusal(t, lines, "the profile 'tier': it has role_arn, which Klamm cannot use");
    setenv("AWS_CONFIG_FILE", "/dev/null", 1);
    unsetenv("AWS_PROFILE");
    set_variable(t, "AWS_ACCESS_KEY_ID", "a\r\nb");
    set_variable(t, "AWS_SECRET_ACCESS_KEY", "s3cr3t");
    expect_refusal(t, lines, "printable ASCII");
}

/* What is parsed */

static const char *profile_of(struct test *t, const char *text, const char *name, bool is_config) {
    struct properties found = {0};
    const char *shown = profile_parse(bytes_of_text(text), name, is_config, &found) ? "" : "absent";
    for (size_t i = 0; i < found.entries.count; i++)
        shown = arena_printf(t->arena, "%s%s=%s,", shown, found.entries.items[i].key,
                             found.entries.items[i].value);
    properties_free(&found);
    return shown;
}

TEST(profile, is_read_as_people_save_it) {
    const char *text = "\xef\xbb\xbf[default]\r\n  A = 1 ; why\r\n# b=2\r\n  c=x=y#z\r\n"
                       "[ profile  p ] # which\ns3 =\n  region = inner\nregion=outer\n[p]\nd=4";
    EXPECT_TEXT(profile_of(t, text, "default", true), "a=1,c=x=y#z,");
    EXPECT_TEXT(profile_of(t, text, "p", true), "region=outer,");
    EXPECT_TEXT(profile_of(t, text, "p", false), "d=4,");
    EXPECT_TEXT(profile_of(t, "[p]\ns3 =\n  region = inner", "p", false), "");
    EXPECT_TEXT(profile_of(t, text, "q", false), "absent");
}

static int64_t expiry_of(struct test *t, const char *time) {
    const char *reply = arena_printf(
        t->arena, "{\"AccessKeyId\":\"a\",\"SecretAccessKey\":\"b\",\"Expiration\":\"%s\"}", time);
    struct grant grant;
    return grant_from_json(bytes_of_text(reply), t->arena, &grant, t->err) ? grant.expires_wall_ms
                                                                           : -1;
}

TEST(roles, an_expiry_may_have_a_fraction_or_an_offset) {
    EXPECT_INT(expiry_of(t, "2013-05-24T00:00:00Z"), 1369353600 * SECOND_MS);
    EXPECT_INT(expiry_of(t, "2013-05-24T02:00:00.123456+02:00"), 1369353600 * SECOND_MS);
    EXPECT_INT(expiry_of(t, ""), INT64_MAX);
    EXPECT_INT(expiry_of(t, "2013-05-24"), -1);
}

TEST(keyring, renews_five_minutes_early_or_half_way) {
    EXPECT_INT(keyring_pause_ms(1000 + HOUR_MS, 1000), 55 * MINUTE_MS);
    EXPECT_INT(keyring_pause_ms(1000 + 4 * MINUTE_MS, 1000), 2 * MINUTE_MS);
    EXPECT_INT(keyring_pause_ms(0, 1000), SECOND_MS);
    EXPECT_INT(keyring_pause_ms(INT64_MAX, 1000), MINUTE_MS);
}

TEST(xml, gives_texts_and_refuses_entities_and_depth) {
    EXPECT_OK(s3_libraries_load(t->err));
    const struct xml *root =
        xml_parse(bytes_of_text(" \n<a x='1'><b><c>no</c></b> <c>&lt;&#38;</c></a>"), t->arena);
    EXPECT_TEXT(xml_text(root, "c"), "<&");
    EXPECT_TEXT(xml_escape("<&>", t->arena), "&lt;&amp;&gt;");
    EXPECT(!xml_parse(bytes_of_text("<!DOCTYPE a [<!ENTITY e 'x'>]><a>&e;</a>"), t->arena));
    EXPECT(!xml_parse(bytes_of_text("<a><b>cut</b>"), t->arena));
    const char *deep = "";
    for (int depth = 1; depth <= 17; depth++) {
        deep = arena_printf(t->arena, "<a>%s</a>", deep);
        EXPECT_INT(xml_parse(bytes_of_text(deep), t->arena) != NULL, depth <= 16);
    }
}
