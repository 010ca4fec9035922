#include "net/sasl/server.h"

#include "base/text.h"
#include "net/openssl_library.h"
#include "net/sasl/login_options.h"

#include <strings.h>

enum { NONCE_BYTES = 18 };

bool sasl_authority_open(struct sasl_authority *authority, const struct properties *settings,
                         const char *listener, enum sasl_mechanism mechanism, struct err *err) {
    authority->mechanism = mechanism;
    if (!openssl_load(err) ||
        !security_check_class(settings, "sasl.server.callback.handler.class", err) ||
        !login_options_read(settings, listener, mechanism, &authority->options, err))
        return false;
    ASSERT(openssl()->RAND_bytes(authority->secret, sizeof(authority->secret)) == 1);
    if (mechanism == SASL_OAUTHBEARER)
        return (authority->tokens = token_judge_open(settings, &authority->options, err)) != NULL;
    for (size_t i = 0; i < authority->options.entries.count; i++)
        if (text_starts_with(authority->options.entries.items[i].key, "user_"))
            return true;
    return mechanism != SASL_PLAIN ||
           security_reject(settings, "sasl.jaas.config", err,
                           "PLAIN needs its users here, as PlainLoginModule required "
                           "user_NAME=\"PASSWORD\";");
}

void sasl_authority_close(struct sasl_authority *authority) {
    properties_free(&authority->options);
    token_judge_close(authority->tokens);
}

static enum sasl_outcome refuse(struct err *err, const char *why) {
    fail(err, SASL_AUTHENTICATION_FAILED, "%s", why);
    return SASL_FAILED;
}

/* Nobody may act as another. */
static bool take_user(struct sasl_server *server, const char *user, const char *acts_as,
                      struct err *err) {
    if (!user || !*user || strlen(user) > SASL_MAX_USER_BYTES)
        return fail(err, SASL_AUTHENTICATION_FAILED, "a user's name has 1 to %d bytes",
                    SASL_MAX_USER_BYTES);
    server->user = user;
    return !acts_as || !*acts_as || text_equal(acts_as, user) ||
           fail(err, SASL_AUTHENTICATION_FAILED, "it asks to act as another user");
}

/* RFC 4616: whom to act as, the user and the password, with a zero byte between each two. */
static enum sasl_outcome step_plain(struct sasl_server *server, struct bytes message,
                                    struct err *err) {
    const char *acts_as = arena_text_n(&server->arena, (const char *)message.data, message.size);
    const char *end = acts_as + message.size, *user = acts_as + strlen(acts_as) + 1;
    const char *password = user < end ? user + strlen(user) + 1 : end;
    if (password >= end || password + strlen(password) != end)
        return refuse(err, "its message is not a user and a password");
    if (!take_user(server, user, acts_as, err))
        return SASL_FAILED;
    const char *expected =
        properties_get(&server->authority->options, arena_printf(&server->arena, "user_%s", user));
    bool is_right =
        secrets_are_equal(bytes_of_text(password), bytes_of_text(expected ? expected : ""));
    return is_right ? SASL_SUCCEEDED
                    : refuse(err, expected ? "the password is wrong" : "there is no such user");
}

/* One who does not exist is led on like any other, so that nobody learns who does. */
static enum sasl_outcome begin_scram(struct sasl_server *server, const char *text,
                                     const struct sasl_world *world, struct buffer *answer,
                                     struct err *err) {
    struct arena *arena = &server->arena;
    const struct sasl_authority *authority = server->authority;
    const char *next = text, *acts_as;
    if (!sasl_take_header(&next, &acts_as, arena))
        return refuse(err, "its first message is malformed");
    const char *bare = next;
    const char *user = sasl_unescape_name(scram_take(&next, 'n', arena), arena);
    const char *nonce = scram_take(&next, 'r', arena);
    if (!user || !nonce || !*nonce)
        return refuse(err, "its first message is malformed");
    if (!take_user(server, user, acts_as, err))
        return SASL_FAILED;
    if (strcasestr(next, "tokenauth=true"))
        return refuse(err, "Klamm has no delegation tokens");

    struct scram_key decoy = scram_sign(
        authority->mechanism, (struct bytes){authority->secret, sizeof(authority->secret)},
        bytes_of_text(user));
    struct scram_credential credential;
    if (!world->find_credential(world->context, user, authority->mechanism, &credential))
        credential = (struct scram_credential){{decoy.data, SCRAM_SALT_BYTES},
                                               .iterations = SCRAM_MIN_ITERATIONS};
    server->header =
        sasl_to_base64((struct bytes){(const uint8_t *)text, (size_t)(bare - text)}, arena);
    server->nonce = arena_printf(arena, "%s%s", nonce,
                                 sasl_to_base64(random_secret(arena, NONCE_BYTES), arena));
    const char *first = arena_printf(arena, "r=%s,s=%s,i=%d", server->nonce,
                                     sasl_to_base64(credential.salt, arena), credential.iterations);
    server->transcript = arena_printf(arena, "%s,%s", bare, first);
    buffer_printf(answer, "%s", first);
    return SASL_GOES_ON;
}

static enum sasl_outcome finish_scram(struct sasl_server *server, const char *text,
                                      const struct sasl_world *world, struct buffer *answer,
                                      struct err *err) {
    struct arena *arena = &server->arena;
    enum sasl_mechanism mechanism = server->authority->mechanism;
    const char *next = text, *proof_start = text ? strrchr(text, ',') : NULL;
    const char *header = scram_take(&next, 'c', arena), *nonce = scram_take(&next, 'r', arena);
    next = proof_start ? proof_start + 1 : NULL;
    struct bytes proof = sasl_from_base64(scram_take(&next, 'p', arena), arena);
    /* librdkafka before 2.6.1 puts its own nonce in front once more. */
    if (!proof.data || !text_equal(header, server->header) || !nonce ||
        !text_ends_with(nonce, server->nonce))
        return refuse(err, "its last message does not answer the challenge");

    static const uint8_t no_key[SCRAM_MAX_KEY_BYTES];
    struct scram_credential credential;
    bool exists = world->find_credential(world->context, server->user, mechanism, &credential);
    if (!exists)
        credential.stored_key = (struct bytes){no_key, sizeof(no_key)};
    struct bytes transcript = bytes_of_text(
        arena_printf(arena, "%s,%.*s", server->transcript, (int)(proof_start - text), text));
    struct scram_key signature = scram_sign(mechanism, credential.stored_key, transcript);
    if (proof.size != signature.size)
        return refuse(err, "its proof has the wrong size");
    struct scram_key client_key = scram_mix(signature, proof);
    struct scram_key stored_key = scram_hash(mechanism, scram_key_bytes(&client_key));
    if (!secrets_are_equal(scram_key_bytes(&stored_key), credential.stored_key) || !exists)
        return refuse(err, exists ? "the password is wrong" : "the user has no such credential");
    signature = scram_sign(mechanism, credential.server_key, transcript);
    buffer_printf(answer, "v=%s", sasl_to_base64(scram_key_bytes(&signature), arena));
    return SASL_SUCCEEDED;
}

/* RFC 7628: a header, then KEY=VALUE pairs that each start and end with the byte 1. A bad token is
 * answered with a status, which the client must acknowledge before it hears of the failure. */
static enum sasl_outcome step_bearer(struct sasl_server *server, const char *text,
                                     const struct sasl_world *world, struct buffer *answer,
                                     struct err *err) {
    static const char mark[] = "\1auth=Bearer ";
    if (server->refusal)
        return refuse(err, server->refusal);
    const char *acts_as, *token = NULL;
    if (sasl_take_header(&text, &acts_as, &server->arena) && text_ends_with(text, "\1\1"))
        token = strcasestr(text, mark);
    if (!token)
        return refuse(err, "its message has no bearer token");
    token += strlen(mark) + strspn(token + strlen(mark), " ");
    const char *user = token_judge_admit(
        server->authority->tokens, arena_text_n(&server->arena, token, strcspn(token, "\1")),
        world->wall_ms, &server->arena, &server->expires_wall_ms, err);
    if (user)
        return take_user(server, user, acts_as, err) ? SASL_SUCCEEDED : SASL_FAILED;
    server->refusal = arena_text(&server->arena, err->message);
    buffer_printf(answer, "{\"status\":\"invalid_token\"}");
    return SASL_GOES_ON;
}

enum sasl_outcome sasl_server_step(struct sasl_server *server, struct bytes message,
                                   const struct sasl_world *world, struct buffer *answer,
                                   struct err *err) {
    enum sasl_mechanism mechanism = server->authority->mechanism;
    if (mechanism == SASL_PLAIN)
        return step_plain(server, message, err);
    const char *text = sasl_text_of(message, &server->arena);
    if (mechanism == SASL_OAUTHBEARER)
        return step_bearer(server, text, world, answer, err);
    return (server->step_count++ == 0 ? begin_scram : finish_scram)(server, text, world, answer,
                                                                    err);
}
