/* The messages of a login, as a server and as a client gets them; tokens; and an issuer's keys. The
 * first byte chooses the mechanism, and a newline parts one message from the next. */
#include "fuzz.h"

#include "base/base64.h"
#include "base/shared.h"
#include "net/openssl_library.h"
#include "net/sasl/client.h"
#include "net/sasl/jwt.h"
#include "net/sasl/server.h"
#include "os/file.h"

#include <stdio.h>
#include <sys/mman.h>

/* The generator of P-256, whose private key is 1. No seed is signed with it. */
#define KEYS                                                                                       \
    "{\"keys\":[{\"kty\":\"EC\",\"kid\":\"k\",\"crv\":\"P-256\","                                  \
    "\"x\":\"axfR8uEsQkf4vOblY6RA8ncDfYEt6zOg9KE5RdiYwpY\","                                       \
    "\"y\":\"T-NC4v4af5uO5-tKfA-eFivOM1drMV7Oy7ZAaDe_UfU\"},{\"kty\":\"RSA\",\"n\":\"AQ\",\"e\":"  \
    "\"AQAB\"}]}"

static struct token_judge *the_judge(void) {
    static struct token_judge *judge;
    if (judge)
        return judge;
    struct properties settings = {0};
    struct err err;
    char url[64];
    int fd = memfd_create("keys", 0);
    snprintf(url, sizeof(url), "file:/proc/self/fd/%d", fd);
    properties_set(&settings, "sasl.oauthbearer.jwks.endpoint.url", url);
    properties_set(&settings, "sasl.oauthbearer.expected.audience", "a");
    properties_set(&settings, "sasl.oauthbearer.expected.issuer", "i");
    ASSERT(openssl_load(&err) && file_write_at(fd, 0, KEYS, strlen(KEYS), &err) &&
           (judge = token_judge_open(&settings, NULL, &err)));
    properties_free(&settings);
    file_close(fd);
    return judge;
}

static bool find_credential(const void *context, const char *user, enum sasl_mechanism mechanism,
                            struct scram_credential *credential) {
    (void)context, (void)mechanism;
    struct bytes key = bytes_of_text("thirty-two bytes that fit no one");
    *credential = (struct scram_credential){key, key, key, SCRAM_MIN_ITERATIONS};
    return user[0] == 'a';
}

/* No input has the password, a proof or a signature, so none may get in. */
static void serve(enum sasl_mechanism mechanism, struct bytes input) {
    struct sasl_authority authority = {mechanism, .tokens = the_judge()};
    properties_set(&authority.options, "user_a", "what no mutation will guess\n");
    struct sasl_server server = {&authority};
    struct buffer answer = {0};
    struct err err;
    for (enum sasl_outcome outcome = SASL_GOES_ON; outcome == SASL_GOES_ON && input.size > 0;) {
        const uint8_t *end = memchr(input.data, '\n', input.size);
        size_t size = end ? (size_t)(end - input.data) : input.size;
        outcome = sasl_server_step(&server, (struct bytes){input.data, size},
                                   &(struct sasl_world){1, find_credential}, &answer, &err);
        ASSERT(outcome != SASL_SUCCEEDED);
        input =
            (struct bytes){input.data + size + (end != NULL), input.size - size - (end != NULL)};
        server.nonce = "n"; /* So that a last message can answer it. */
    }
    buffer_free(&answer);
    arena_free(&server.arena);
    properties_free(&authority.options);
}

/* Past its form, a challenge costs some milliseconds, so no seed has a count that is accepted. */
static void hear_challenge(struct bytes input) {
    struct credentials credentials = {.mechanism = SASL_SCRAM_SHA_256};
    properties_set(&credentials.options, "password", "p");
    struct sasl_client client = {&credentials, .step_count = 1, .nonce = "n", .bare = "n=a,r=n"};
    struct bytes message;
    struct err err;
    ASSERT(sasl_client_step(&client, input, &message, &err)
               ? message.size > 0
               : err.code == SASL_AUTHENTICATION_FAILED);
    arena_free(&client.arena);
    properties_free(&credentials.options);
}

/* An issuer may have signed any claims, so these are read as if the signature had held. */
static void read_claims(struct bytes claims) {
    struct arena arena = {0};
    struct buffer token = {0};
    struct jwt jwt;
    struct err err;
    int64_t wall_ms;
    buffer_printf(&token, "e30.");
    base64_encode(claims, &token);
    buffer_printf(&token, ".AA");
    if (jwt_parse(buffer_text(&token), &arena, &jwt, &err) && jwt_read_time(&jwt, "exp", &wall_ms))
        ASSERT(json_is_number(json_object_get(jwt.claims, "exp")));
    buffer_free(&token);
    arena_free(&arena);
}

static void hear_from_server(struct bytes input) {
    struct credentials credentials = {.mechanism = SASL_SCRAM_SHA_256};
    struct sasl_client client = {&credentials, .step_count = 2, .server_signature.size = 32};
    struct bytes message;
    struct err err;
    ASSERT(!sasl_client_step(&client, input, &message, &err));
    arena_free(&client.arena);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size == 0)
        return 0;
    struct bytes input = {data + 1, size - 1};
    struct err err;
    if (data[0] == 'k' && the_judge())
        shared_unref(jwks_parse(input, &err));
    else if (data[0] == 'c' && the_judge())
        hear_from_server(input);
    else if (data[0] == 'r' && the_judge())
        hear_challenge(input);
    else if (data[0] == 't' && the_judge())
        read_claims(input);
    else
        serve((enum sasl_mechanism)(data[0] % SASL_MECHANISM_COUNT), input);
    return 0;
}

static void add_part(struct buffer *out, const char *text, const char *after) {
    base64_encode(bytes_of_text(text), out);
    buffer_printf(out, "%s", after);
}

void fuzz_seeds(void (*add)(struct bytes seed)) {
    add((struct bytes){(const uint8_t *)"\0a\0a\0secret", 11});
    add(bytes_of_text("\1n,a=a=2Cb,n=a=2Cb,r=abc,x=y\nc=bixhPWE9MkNiLA==,r=n,p="
                      "AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA="));
    add(bytes_of_text("\2y,,n=b=3D,r=abc\nc=eSws,r=n,p=AAAA"));
    add(bytes_of_text("cv=AQIDBAUGBwgJCgsMDQ4PEBESExQVFhcYGRobHB0eHyA=,x=y"));
    add(bytes_of_text("rr=nm,s=c2FsdA==,i=1,x=y"));
    add(bytes_of_text("t{\"exp\":1.5e18,\"a\":[\"\\u00e9\"]}"));
    add(bytes_of_text("k" KEYS));
    struct buffer bearer = {0};
    buffer_printf(&bearer, "\3n,,\1auth=Bearer ");
    add_part(&bearer, "{\"alg\":\"ES256\",\"kid\":\"k\"}", ".");
    add_part(&bearer, "{\"sub\":\"a\",\"exp\":9e9,\"iat\":0,\"aud\":[\"a\"],\"iss\":\"i\"}", ".");
    add_part(&bearer, "a signature of sixty-four bytes, which is the size that it needs",
             "\1e=f\1\1\n\1");
    add(buffer_bytes(&bearer));
    buffer_free(&bearer);
}
