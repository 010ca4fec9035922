#include "net/sasl/client.h"

#include "base/text.h"

#define HEADER "n,,"
#define HEADER_IN_BASE64 "biws"

enum { NONCE_BYTES = 18 };

static const char *option(const struct sasl_client *client, const char *name) {
    return properties_get(&client->credentials->options, name);
}

static struct bytes plain_message(struct sasl_client *client) {
    const char *user = option(client, "username");
    char *text = arena_printf(&client->arena, " %s %s", user, option(client, "password"));
    struct bytes message = bytes_of_text(text);
    text[0] = text[1 + strlen(user)] = '\0';
    return message;
}

static struct bytes bearer_message(struct sasl_client *client) {
    static const char prefix[] = "extension_";
    const struct properties *options = &client->credentials->options;
    struct buffer text = {0};
    buffer_printf(&text, HEADER "\1auth=Bearer %s\1", client->token);
    for (size_t i = 0; i < options->entries.count; i++) {
        const struct property *entry = &options->entries.items[i];
        if (text_starts_with(entry->key, prefix))
            buffer_printf(&text, "%s=%s\1", entry->key + strlen(prefix), entry->value);
    }
    buffer_printf(&text, "\1");
    struct bytes message = arena_bytes(&client->arena, buffer_bytes(&text));
    buffer_free(&text);
    return message;
}

static struct bytes begin_scram(struct sasl_client *client) {
    struct arena *arena = &client->arena;
    client->nonce = sasl_to_base64(random_secret(arena, NONCE_BYTES), arena);
    client->bare = arena_printf(arena, "n=%s,r=%s",
                                sasl_escape_name(option(client, "username"), arena), client->nonce);
    return bytes_of_text(arena_printf(arena, HEADER "%s", client->bare));
}

static bool prove(struct sasl_client *client, const char *challenge, struct bytes *message,
                  struct err *err) {
    struct arena *arena = &client->arena;
    enum sasl_mechanism mechanism = client->credentials->mechanism;
    const char *next = challenge, *nonce = scram_take(&next, 'r', arena);
    struct bytes salt = sasl_from_base64(scram_take(&next, 's', arena), arena);
    const char *count = scram_take(&next, 'i', arena);
    int32_t iterations;
    if (!nonce || !text_starts_with(nonce, client->nonce) || !salt.data || !count ||
        !text_to_i32(count, &iterations))
        return fail(err, SASL_AUTHENTICATION_FAILED, "the server's SCRAM challenge is malformed");
    if (iterations < SCRAM_MIN_ITERATIONS || iterations > SCRAM_MAX_ITERATIONS)
        return fail(err, SASL_AUTHENTICATION_FAILED,
                    "the server asks for %d iterations; expected %d to %d", iterations,
                    SCRAM_MIN_ITERATIONS, SCRAM_MAX_ITERATIONS);

    struct scram_key salted =
        scram_salt_password(mechanism, option(client, "password"), salt, iterations);
    struct scram_keys keys = scram_derive(mechanism, scram_key_bytes(&salted));
    const char *start = arena_printf(arena, "c=" HEADER_IN_BASE64 ",r=%s", nonce);
    struct bytes transcript =
        bytes_of_text(arena_printf(arena, "%s,%s,%s", client->bare, challenge, start));
    struct scram_key proof =
        scram_mix(scram_sign(mechanism, scram_key_bytes(&keys.stored), transcript),
                  scram_key_bytes(&keys.client));
    client->server_signature = scram_sign(mechanism, scram_key_bytes(&keys.server), transcript);
    *message = bytes_of_text(
        arena_printf(arena, "%s,p=%s", start, sasl_to_base64(scram_key_bytes(&proof), arena)));
    return true;
}

static bool check_server(struct sasl_client *client, const char *text, struct err *err) {
    struct bytes signature =
        sasl_from_base64(scram_take(&text, 'v', &client->arena), &client->arena);
    return (signature.data &&
            secrets_are_equal(signature, scram_key_bytes(&client->server_signature))) ||
           fail(err, SASL_AUTHENTICATION_FAILED,
                "the server cannot show that it knows the password");
}

bool sasl_client_step(struct sasl_client *client, struct bytes challenge, struct bytes *message,
                      struct err *err) {
    enum sasl_mechanism mechanism = client->credentials->mechanism;
    const char *text = sasl_text_of(challenge, &client->arena);
    int step = client->step_count++;
    *message = NULL_BYTES;
    if (step == 0)
        *message = (mechanism == SASL_PLAIN         ? plain_message
                    : mechanism == SASL_OAUTHBEARER ? bearer_message
                                                    : begin_scram)(client);
    else if (sasl_is_scram(mechanism))
        return step == 1 ? prove(client, text, message, err) : check_server(client, text, err);
    else if (mechanism == SASL_OAUTHBEARER && step == 1 && challenge.size > 0)
        *message = bytes_of_text("\1"); /* The server then says why it refuses the token. */
    else if (step > 1)
        return fail(err, SASL_AUTHENTICATION_FAILED, "the server refused the token");
    return true;
}
