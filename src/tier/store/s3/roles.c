#include "tier/store/s3/roles.h"

#include "base/text.h"
#include "os/file.h"
#include "tier/store/s3/url.h"
#include "tier/store/s3/xml.h"

#include <jansson.h>
#include <time.h>

enum { MAX_TOKEN_BYTES = 64 * 1024 };

static bool fits_a_header(const char *text) {
    for (const char *next = text; *next; next++)
        if (*next < ' ' || *next > '~')
            return false;
    return text[0] && strlen(text) <= MAX_TOKEN_BYTES;
}

bool aws_keys_check(const struct aws_keys *keys, struct err *err) {
    if (!keys->id || !keys->secret || !keys->id[0] || !keys->secret[0])
        return fail(err, INVALID_CONFIG, "expected both an access key's id and its secret");
    return (fits_a_header(keys->id) && strlen(keys->secret) <= MAX_TOKEN_BYTES &&
            (!keys->token || fits_a_header(keys->token))) ||
           fail(err, INVALID_CONFIG, "expected keys of printable ASCII, and of at most 64 KiB");
}

const char *unless_it_quotes(const char *words, const char *secret) {
    /* The server may have cut it short. */
    bool quotes = secret && memmem(words, strlen(words), secret, strnlen(secret, 12));
    return quotes ? "(withheld, as it quotes a secret)" : words;
}

/* Replies */

/* Such as 2030-01-02T03:04:05Z; there may be a fraction, and an offset in place of the Z. */
static bool parse_time(const char *text, int64_t *wall_ms) {
    struct tm parts = {0}, zone = {0};
    const char *rest = strptime(text, "%Y-%m-%dT%H:%M:%S", &parts);
    if (rest && *rest == '.')
        rest += 1 + strspn(rest + 1, "0123456789");
    rest = rest ? strptime(rest, "%z", &zone) : NULL;
    *wall_ms = (timegm(&parts) - zone.tm_gmtoff) * SECOND_MS;
    return rest && !*rest;
}

static bool grant_finish(struct grant *grant, const char *expiry, struct err *err) {
    if (!grant->keys.token[0])
        grant->keys.token = NULL;
    grant->expires_wall_ms = INT64_MAX;
    if (!aws_keys_check(&grant->keys, err))
        return err_prefix(err, "the reply has no usable keys");
    return !expiry[0] || parse_time(expiry, &grant->expires_wall_ms) ||
           fail(err, KAFKA_STORAGE_ERROR, "the reply's Expiration is not a time");
}

bool grant_from_xml(struct bytes reply, struct arena *arena, struct grant *grant, struct err *err) {
    const struct xml *given = xml_child(
        xml_child(xml_parse(reply, arena), "AssumeRoleWithWebIdentityResult"), "Credentials");
    grant->keys =
        (struct aws_keys){xml_text(given, "AccessKeyId"), xml_text(given, "SecretAccessKey"),
                          xml_text(given, "SessionToken")};
    return grant_finish(grant, xml_text(given, "Expiration"), err);
}

static const char *member(const json_t *object, const char *name, struct arena *arena) {
    const char *text = json_string_value(json_object_get(object, name));
    return text ? arena_text(arena, text) : "";
}

bool grant_from_json(struct bytes reply, struct arena *arena, struct grant *grant,
                     struct err *err) {
    json_t *given = json_loadb((const char *)reply.data, reply.size, 0, NULL);
    grant->keys =
        (struct aws_keys){member(given, "AccessKeyId", arena),
                          member(given, "SecretAccessKey", arena), member(given, "Token", arena)};
    const char *expiry = member(given, "Expiration", arena), *code = member(given, "Code", arena);
    json_decref(given);
    if (code[0] && !text_equal(code, "Success"))
        return fail(err, KAFKA_STORAGE_ERROR, "the reply is %.60s", code);
    return grant_finish(grant, expiry, err);
}

/* Requests */

static const char *trimmed(struct bytes bytes, struct arena *arena) {
    return text_trimmed((const char *)bytes.data, bytes.size, arena);
}

static const char *read_token(const char *path, struct arena *arena, struct err *err) {
    struct buffer contents = {0}, text = {0};
    const char *token = NULL;
    if (file_read_all(path, MAX_TOKEN_BYTES, &contents, err)) {
        text_decode(buffer_bytes(&contents), &text);
        token = trimmed(buffer_bytes(&text), arena);
    }
    buffer_free(&contents);
    buffer_free(&text);
    return token;
}

static bool check_status(const struct reply *reply, const char *what, struct err *err) {
    return status_is_success(reply->status) ||
           fail(err, status_may_pass(reply->status) ? STORE_MAY_PASS : KAFKA_STORAGE_ERROR,
                "asking for %s got HTTP %d", what, reply->status);
}

bool role_ask_sts(const struct role *role, struct connections *connections,
                  const struct store_call *call, struct arena *arena, struct grant *grant,
                  struct err *err) {
    const char *token = read_token(role->token_file, arena, err);
    if (!token)
        return false;
    const struct field fields[] = {{"Action", "AssumeRoleWithWebIdentity"},
                                   {"RoleArn", role->arn},
                                   {"RoleSessionName", role->session_name},
                                   {"Version", "2011-06-15"},
                                   {"WebIdentityToken", token}};
    struct bytes form = bytes_of_text(signer_query(fields, COUNT_OF(fields), arena));
    struct field type = {"content-type", "application/x-www-form-urlencoded"};
    struct object_source body = {form.data, .size_bytes = (int64_t)form.size};
    struct transfer transfer = {"POST", role->url, &type, 1, &body};
    struct reply reply;
    if (!transfer_run(connections, &transfer, call, arena, &reply, err))
        return false;
    if (status_is_success(reply.status))
        return grant_from_xml(reply.body, arena, grant, err);
    const struct xml *error = xml_child(xml_parse(reply.body, arena), "Error");
    const char *code = xml_text(error, "Code");
    bool may_pass = status_may_pass(reply.status) || text_equal(code, "IDPCommunicationError") ||
                    text_equal(code, "Throttling");
    return fail(err, may_pass ? STORE_MAY_PASS : KAFKA_STORAGE_ERROR, "HTTP %d %.60s: %.160s",
                reply.status, code, unless_it_quotes(xml_text(error, "Message"), token));
}

bool role_ask_container(const struct role *role, struct connections *connections,
                        const struct store_call *call, struct arena *arena, struct grant *grant,
                        struct err *err) {
    struct field proof = {"authorization", role->token};
    if (role->token_file && !(proof.value = read_token(role->token_file, arena, err)))
        return false;
    if (proof.value && !fits_a_header(proof.value))
        return fail(err, KAFKA_STORAGE_ERROR, "the authorization token is not one line of ASCII");
    struct transfer transfer = {"GET", role->url, &proof, proof.value != NULL,
                                .avoids_proxy = true};
    struct reply reply;
    return transfer_run(connections, &transfer, call, arena, &reply, err) &&
           check_status(&reply, "keys", err) && grant_from_json(reply.body, arena, grant, err);
}

bool role_ask_instance(const struct role *role, struct connections *connections,
                       const struct store_call *call, struct arena *arena, struct grant *grant,
                       struct err *err) {
    struct field header = {"x-aws-ec2-metadata-token-ttl-seconds", "300"};
    struct object_source nothing = {EMPTY_BYTES.data};
    struct transfer transfer = {"PUT",    arena_printf(arena, "%s/latest/api/token", role->url),
                                &header,  1,
                                &nothing, .avoids_proxy = true};
    struct reply reply;
    if (!transfer_run(connections, &transfer, call, arena, &reply, err) ||
        !check_status(&reply, "a session", err))
        return false;
    header = (struct field){"x-aws-ec2-metadata-token", trimmed(reply.body, arena)};
    if (!fits_a_header(header.value))
        return fail(err, KAFKA_STORAGE_ERROR, "the session's token is not one line of ASCII");

    transfer.method = "GET";
    transfer.body = NULL;
    transfer.url = arena_printf(arena, "%s/latest/meta-data/iam/security-credentials/", role->url);
    if (!transfer_run(connections, &transfer, call, arena, &reply, err))
        return false;
    const char *name = trimmed(reply.body, arena);
    if (reply.status == 404 || (reply.status == 200 && !name[0]))
        return fail(err, KAFKA_STORAGE_ERROR, "this instance has no role");
    if (!check_status(&reply, "the role's name", err))
        return false;
    if (!is_made_of(name, LETTERS_AND_DIGITS "+=,.@_-"))
        return fail(err, KAFKA_STORAGE_ERROR, "the reply is not a role's name");

    transfer.url = arena_printf(arena, "%s%s", transfer.url, name);
    return transfer_run(connections, &transfer, call, arena, &reply, err) &&
           check_status(&reply, "keys", err) && grant_from_json(reply.body, arena, grant, err);
}
