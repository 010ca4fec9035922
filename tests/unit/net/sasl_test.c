#include "net/openssl_library.h"
#include "net/sasl/client.h"
#include "net/sasl/server.h"
#include "support/test.h"

/* The exchange is that of RFC 7677, section 3. */
#define CLIENT_NONCE "rOprNGfwEbeRWgbNEkqO"
#define NONCE CLIENT_NONCE "%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0"
#define SALT "W22ZaJ0SNY7soEsUEjb6gQ=="

static void release_options(void *options) { properties_free(options); }

static struct sasl_client *client_of(struct test *t, enum sasl_mechanism mechanism,
                                     const char *user, const char *password) {
    EXPECT_OK(openssl_load(t->err));
    struct credentials *credentials = ARENA_NEW(t->arena, struct credentials);
    credentials->mechanism = mechanism;
    properties_set(&credentials->options, "username", user);
    properties_set(&credentials->options, "password", password);
    arena_defer(t->arena, release_options, &credentials->options);
    struct sasl_client *client = ARENA_NEW(t->arena, struct sasl_client);
    client->credentials = credentials;
    arena_adopt(t->arena, &client->arena);
    return client;
}

static struct sasl_client *client_of_the_rfc(struct test *t) {
    struct sasl_client *client = client_of(t, SASL_SCRAM_SHA_256, "user", "pencil");
    client->step_count = 1;
    client->nonce = CLIENT_NONCE;
    client->bare = "n=user,r=" CLIENT_NONCE;
    return client;
}

TEST(scram, the_client_gives_the_rfcs_proof_and_takes_only_its_signature) {
    struct sasl_client *client = client_of_the_rfc(t);
    struct bytes message;
    EXPECT_OK(
        sasl_client_step(client, bytes_of_text("r=" NONCE ",s=" SALT ",i=4096"), &message, t->err));
    EXPECT_TEXT(sasl_text_of(message, t->arena),
                "c=biws,r=" NONCE ",p=dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ=");
    EXPECT_ERROR(sasl_client_step(client,
                                  bytes_of_text("v=7rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4="),
                                  &message, t->err),
                 SASL_AUTHENTICATION_FAILED, "cannot show that it knows the password");
    EXPECT_OK(sasl_client_step(
        client, bytes_of_text("v=6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4="), &message, t->err));
    EXPECT(!message.data);
}

TEST(scram, the_client_answers_no_challenge_that_is_weak_or_anothers) {
    struct bytes message;
    EXPECT_ERROR(sasl_client_step(client_of_the_rfc(t), bytes_of_text("r=" NONCE ",s=" SALT ",i=1"),
                                  &message, t->err),
                 SASL_AUTHENTICATION_FAILED, "asks for 1 iterations");
    EXPECT_ERROR(sasl_client_step(client_of_the_rfc(t), bytes_of_text("r=other,s=" SALT ",i=4096"),
                                  &message, t->err),
                 SASL_AUTHENTICATION_FAILED, "malformed");
}

static bool find_nobody(const void *context, const char *user, enum sasl_mechanism mechanism,
                        struct scram_credential *credential) {
    (void)context, (void)user, (void)mechanism, (void)credential;
    return false;
}

static const char *salt_offered_to(struct test *t, const char *user) {
    struct sasl_client *client = client_of(t, SASL_SCRAM_SHA_512, user, "any");
    struct sasl_authority authority = {SASL_SCRAM_SHA_512};
    struct sasl_server server = {&authority};
    struct sasl_world world = {.find_credential = find_nobody};
    struct buffer challenge = {0};
    struct bytes message;
    EXPECT_OK(sasl_client_step(client, EMPTY_BYTES, &message, t->err));
    EXPECT_INT(sasl_server_step(&server, message, &world, &challenge, t->err), SASL_GOES_ON);
    EXPECT_TEXT(server.user, user);
    const char *salt = arena_text(t->arena, strstr(buffer_text(&challenge), ",s="));
    EXPECT_OK(sasl_client_step(client, buffer_bytes(&challenge), &message, t->err));
    EXPECT_INT(sasl_server_step(&server, message, &world, &challenge, t->err), SASL_FAILED);
    buffer_free(&challenge);
    arena_free(&server.arena);
    return salt;
}

TEST(scram, a_user_who_does_not_exist_has_a_steady_salt_of_its_own) {
    EXPECT_TEXT(salt_offered_to(t, "a,b=c"), salt_offered_to(t, "a,b=c"));
    EXPECT(strcmp(salt_offered_to(t, "a"), salt_offered_to(t, "b")) != 0);
}
