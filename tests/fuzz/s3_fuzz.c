/* Whatever S3, a role's service or a profile's file holds is refused, or is safe to use. */
#include "base/text.h"
#include "fuzz.h"
#include "tier/store/s3/libraries.h"
#include "tier/store/s3/profile.h"
#include "tier/store/s3/roles.h"
#include "tier/store/s3/url.h"
#include "tier/store/s3/xml.h"

void fuzz_seeds(void (*add)(struct bytes seed)) {
    add(bytes_of_text("<?xml version='1.0'?><R><AssumeRoleWithWebIdentityResult><Credentials>"
                      "<AccessKeyId>a</AccessKeyId><SecretAccessKey>b&amp;</SecretAccessKey>"
                      "<SessionToken>c</SessionToken><Expiration>2030-01-02T03:04:05Z</Expiration>"
                      "</Credentials></AssumeRoleWithWebIdentityResult></R>"));
    add(bytes_of_text("<Error><Code>a</Code><Key>a+b%2F%c3%a9</Key><a/><![CDATA[x]]></Error>"));
    add(bytes_of_text("{\"Code\":\"Success\",\"AccessKeyId\":\"a\",\"SecretAccessKey\":\"b\","
                      "\"Token\":\"c\\u0041\",\"Expiration\":\"2030-01-02T03:04:05.6+01:00\"}"));
    add(bytes_of_text("[profile default] ;x\r\na = b #c\ns3 =\n  d=e\n[default]\nf=\n"));
    add(bytes_of_text("https://[::1]:9000/a/b?c=%20"));
    add(bytes_of_text("http://127.0.0.1:80/"));
}

static void check_keys(const struct aws_keys *keys) {
    ASSERT(keys->id[0] && keys->secret[0] && !strpbrk(keys->id, "\r\n"));
    ASSERT(!keys->token || !strpbrk(keys->token, "\r\n"));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct bytes input = {data, size};
    struct arena arena = {0};
    struct err err;
    ASSERT(s3_libraries_load(&err));

    struct grant grant;
    if (grant_from_xml(input, &arena, &grant, &err))
        check_keys(&grant.keys);
    if (grant_from_json(input, &arena, &grant, &err))
        check_keys(&grant.keys);

    const char *key = xml_text(xml_parse(input, &arena), "Key");
    const char *again = arena_printf(&arena, "<a>%s</a>", xml_escape(key, &arena));
    ASSERT(xml_is(xml_parse(bytes_of_text(again), &arena), "a"));

    struct properties profile = {0};
    ASSERT(profile_parse(input, "default", size % 2, &profile) || profile.entries.count == 0);
    properties_free(&profile);

    const char *text = size > 0 ? arena_text_n(&arena, (const char *)data, size) : "";
    ASSERT(text_equal(url_decode_form(url_encode(text, &arena), &arena), text));
    ASSERT(strlen(url_decode_form(text, &arena)) <= strlen(text));
    struct url url;
    ASSERT(!url_parse(text, &arena, &url) || !strpbrk(url.authority, "@/\\?# \r\n"));
    arena_free(&arena);
    return 0;
}
