#include "net/sasl/scram.h"

#include "base/base64.h"
#include "base/text.h"
#include "net/openssl_library.h"

static const EVP_MD *digest_of(enum sasl_mechanism mechanism) {
    return mechanism == SASL_SCRAM_SHA_512 ? openssl()->EVP_sha512() : openssl()->EVP_sha256();
}

struct scram_key scram_hash(enum sasl_mechanism mechanism, struct bytes data) {
    struct scram_key hash;
    unsigned size;
    ASSERT(
        openssl()->EVP_Digest(data.data, data.size, hash.data, &size, digest_of(mechanism), NULL));
    hash.size = size;
    return hash;
}

struct scram_key scram_sign(enum sasl_mechanism mechanism, struct bytes key, struct bytes data) {
    struct scram_key signature;
    unsigned size;
    ASSERT(openssl()->HMAC(digest_of(mechanism), key.data, (int)key.size, data.data, data.size,
                           signature.data, &size));
    signature.size = size;
    return signature;
}

struct scram_key scram_salt_password(enum sasl_mechanism mechanism, const char *password,
                                     struct bytes salt, int32_t iterations) {
    struct scram_key key = {.size = mechanism == SASL_SCRAM_SHA_512 ? 64 : 32};
    ASSERT(openssl()->PKCS5_PBKDF2_HMAC(password, -1, salt.data, (int)salt.size, iterations,
                                        digest_of(mechanism), (int)key.size, key.data));
    return key;
}

struct scram_keys scram_derive(enum sasl_mechanism mechanism, struct bytes salted_password) {
    struct scram_keys keys = {
        .client = scram_sign(mechanism, salted_password, bytes_of_text("Client Key")),
        .server = scram_sign(mechanism, salted_password, bytes_of_text("Server Key")),
    };
    keys.stored = scram_hash(mechanism, scram_key_bytes(&keys.client));
    return keys;
}

struct scram_key scram_mix(struct scram_key key, struct bytes other) {
    ASSERT(key.size == other.size);
    for (size_t i = 0; i < key.size; i++)
        key.data[i] ^= other.data[i];
    return key;
}

/* Through their hashes, so that it does not tell their lengths either. */
bool secrets_are_equal(struct bytes a, struct bytes b) {
    struct scram_key left = scram_hash(SASL_SCRAM_SHA_256, a),
                     right = scram_hash(SASL_SCRAM_SHA_256, b);
    return openssl()->CRYPTO_memcmp(left.data, right.data, left.size) == 0;
}

struct bytes random_secret(struct arena *arena, size_t size) {
    uint8_t *data = arena_alloc(arena, size);
    ASSERT(openssl()->RAND_bytes(data, (int)size) == 1);
    return (struct bytes){data, size};
}

char *sasl_text_of(struct bytes message, struct arena *arena) {
    char *text = arena_text_n(arena, (const char *)message.data, message.size);
    return strlen(text) == message.size ? text : NULL;
}

const char *scram_take(const char **text, char name, struct arena *arena) {
    const char *start = *text;
    if (!start || start[0] != name || start[1] != '=')
        return NULL;
    size_t length = strcspn(start, ",");
    *text += length + (start[length] == ',');
    return arena_text_n(arena, start + 2, length - 2);
}

struct bytes sasl_from_base64(const char *text, struct arena *arena) {
    struct buffer decoded = {0};
    bool ok = text && base64_decode(bytes_of_text(text), &decoded);
    struct bytes bytes = ok ? arena_bytes(arena, buffer_bytes(&decoded)) : NULL_BYTES;
    buffer_free(&decoded);
    return bytes;
}

const char *sasl_to_base64(struct bytes bytes, struct arena *arena) {
    struct buffer encoded = {0};
    base64_encode(bytes, &encoded);
    const char *text = arena_printf(arena, "%s", buffer_text(&encoded));
    buffer_free(&encoded);
    return text;
}

const char *sasl_escape_name(const char *name, struct arena *arena) {
    char *text = arena_zeroed(arena, 3 * strlen(name) + 1, 1), *end = text;
    for (; *name; name++) {
        if (*name == ',' || *name == '=')
            end = stpcpy(end, *name == ',' ? "=2C" : "=3D");
        else
            *end++ = *name;
    }
    return text;
}

const char *sasl_unescape_name(const char *text, struct arena *arena) {
    if (!text || !*text)
        return NULL;
    char *name = arena_zeroed(arena, strlen(text) + 1, 1), *end = name;
    for (; *text; text += *text == '=' ? 3 : 1) {
        if (text_starts_with(text, "=2C"))
            *end++ = ',';
        else if (*text != '=' || text_starts_with(text, "=3D"))
            *end++ = *text;
        else
            return NULL;
    }
    return name;
}

/* "y" is from a client that could bind the channel, had the server offered to. */
bool sasl_take_header(const char **text, const char **acts_as, struct arena *arena) {
    *acts_as = NULL;
    if (!*text || !(text_starts_with(*text, "n,") || text_starts_with(*text, "y,")))
        return false;
    *text += 2;
    if (**text == ',') {
        (*text)++;
        return true;
    }
    *acts_as = sasl_unescape_name(scram_take(text, 'a', arena), arena);
    return *acts_as != NULL;
}
