#include "net/sasl/jwt.h"

#include "base/array.h"
#include "base/shared.h"
#include "base/text.h"
#include "config/properties.h"
#include "net/openssl_library.h"
#include "net/sasl/scram.h"

#include <openssl/core_names.h>

enum { MAX_KEYS = 1000, MIN_RSA_BITS = 2048, MAX_NUMBER_BYTES = 2048 };

struct key {
    const char *id, *algorithm; /* Either may be null. */
    int curve_bits;             /* 0 for RSA. */
    EVP_PKEY *key;
};

struct jwks {
    struct shared shared;
    struct arena arena;
    ARRAY(struct key) keys;
};

static const char *text_at(const json_t *object, const char *name) {
    return jansson()->string_value(jansson()->object_get(object, name));
}

/* Null for null or malformed text. */
static struct bytes from_base64url(const char *text, size_t length, struct arena *arena) {
    if (!text)
        return NULL_BYTES;
    char *padded = arena_printf(arena, "%.*s%.*s", (int)length, text, (int)(-length % 4), "===");
    for (char *letter = padded; (letter = strpbrk(letter, "-_"));)
        *letter = *letter == '-' ? '+' : '/';
    return sasl_from_base64(padded, arena);
}

static void release_json(void *value) { jansson()->delete(value); }

static json_t *object_of(const char *text, size_t length, struct arena *arena) {
    struct bytes json = from_base64url(text, length, arena);
    json_t *value = json.data
                        ? jansson()->loadb((const char *)json.data, json.size,
                                           JSON_REJECT_DUPLICATES | JSON_DECODE_INT_AS_REAL, NULL)
                        : NULL;
    arena_defer(arena, release_json, value);
    return json_is_object(value) ? value : NULL;
}

bool jwt_parse(const char *text, struct arena *arena, struct jwt *jwt, struct err *err) {
    if (!jansson_load(err))
        return false;
    const char *first = strchr(text, '.'), *second = first ? strchr(first + 1, '.') : NULL;
    if (!second)
        return fail(err, SASL_AUTHENTICATION_FAILED, "the token is not a JWT of three parts");
    *jwt = (struct jwt){
        .header = object_of(text, (size_t)(first - text), arena),
        .claims = object_of(first + 1, (size_t)(second - first - 1), arena),
        .signed_part = {(const uint8_t *)text, (size_t)(second - text)},
        .signature = from_base64url(second + 1, strlen(second + 1), arena),
    };
    return (jwt->header && jwt->claims && jwt->signature.data) ||
           fail(err, SASL_AUTHENTICATION_FAILED, "a part of the token is malformed");
}

bool jwt_read_time(const struct jwt *jwt, const char *claim, int64_t *wall_ms) {
    const double limit_s = 1e15;
    const json_t *value = jansson()->object_get(jwt->claims, claim);
    *wall_ms = (int64_t)(MAX(MIN(jansson()->number_value(value), limit_s), 0) * SECOND_MS);
    return json_is_number(value);
}

/* Keys */

static struct bytes bytes_at(const json_t *object, const char *name, struct arena *arena) {
    const char *text = text_at(object, name);
    struct bytes bytes = from_base64url(text, text ? strlen(text) : 0, arena);
    return bytes.size <= MAX_NUMBER_BYTES ? bytes : NULL_BYTES;
}

static void release_number(void *number) { openssl()->BN_free(number); }

static bool push_number(OSSL_PARAM_BLD *builder, const char *name, struct bytes bytes,
                        struct arena *arena) {
    BIGNUM *number = bytes.data ? openssl()->BN_bin2bn(bytes.data, (int)bytes.size, NULL) : NULL;
    arena_defer(arena, release_number, number);
    return number && openssl()->OSSL_PARAM_BLD_push_BN(builder, name, number);
}

static bool push_point(OSSL_PARAM_BLD *builder, const json_t *object, struct arena *arena) {
    enum { UNCOMPRESSED = 4 };
    const char *curve = text_at(object, "crv");
    struct bytes x = bytes_at(object, "x", arena), y = bytes_at(object, "y", arena);
    if (!curve || !text_starts_with(curve, "P-") || !x.data || !y.data)
        return false;
    size_t size = MAX(x.size, y.size);
    uint8_t *point = arena_zeroed(arena, 1 + 2 * size, 1);
    point[0] = UNCOMPRESSED;
    memcpy(point + 1 + size - x.size, x.data, x.size);
    memcpy(point + 1 + 2 * size - y.size, y.data, y.size);
    return openssl()->OSSL_PARAM_BLD_push_utf8_string(builder, OSSL_PKEY_PARAM_GROUP_NAME, curve,
                                                      0) &&
           openssl()->OSSL_PARAM_BLD_push_octet_string(builder, OSSL_PKEY_PARAM_PUB_KEY, point,
                                                       1 + 2 * size);
}

static EVP_PKEY *public_key_of(const json_t *object, bool is_rsa) {
    const struct openssl *ssl = openssl();
    struct arena arena = {0};
    OSSL_PARAM_BLD *builder = ssl->OSSL_PARAM_BLD_new();
    EVP_PKEY_CTX *context = ssl->EVP_PKEY_CTX_new_from_name(NULL, is_rsa ? "RSA" : "EC", NULL);
    ASSERT(builder && context);
    bool is_whole =
        is_rsa
            ? push_number(builder, OSSL_PKEY_PARAM_RSA_N, bytes_at(object, "n", &arena), &arena) &&
                  push_number(builder, OSSL_PKEY_PARAM_RSA_E, bytes_at(object, "e", &arena), &arena)
            : push_point(builder, object, &arena);
    OSSL_PARAM *parameters = is_whole ? ssl->OSSL_PARAM_BLD_to_param(builder) : NULL;
    EVP_PKEY *key = NULL;
    if (parameters && ssl->EVP_PKEY_fromdata_init(context) == 1)
        ssl->EVP_PKEY_fromdata(context, &key, EVP_PKEY_PUBLIC_KEY, parameters);
    ssl->OSSL_PARAM_free(parameters);
    ssl->OSSL_PARAM_BLD_free(builder);
    ssl->EVP_PKEY_CTX_free(context);
    ssl->ERR_clear_error();
    arena_free(&arena);
    return key;
}

static void add_key(struct jwks *set, const json_t *object) {
    const char *type = text_at(object, "kty"), *use = text_at(object, "use");
    bool is_rsa = text_equal(type, "RSA");
    EVP_PKEY *key = (is_rsa || text_equal(type, "EC")) && (!use || text_equal(use, "sig"))
                        ? public_key_of(object, is_rsa)
                        : NULL;
    int bits = key ? openssl()->EVP_PKEY_get_bits(key) : 0;
    if (key && (!is_rsa || bits >= MIN_RSA_BITS))
        ARRAY_PUSH(&set->keys, (struct key){arena_text(&set->arena, text_at(object, "kid")),
                                            arena_text(&set->arena, text_at(object, "alg")),
                                            is_rsa ? 0 : bits, key});
    else
        openssl()->EVP_PKEY_free(key);
}

static void jwks_destroy(void *value) {
    struct jwks *set = value;
    for (size_t i = 0; i < set->keys.count; i++)
        openssl()->EVP_PKEY_free(set->keys.items[i].key);
    ARRAY_FREE(&set->keys);
    arena_free(&set->arena);
    free(set);
}

struct jwks *jwks_parse(struct bytes json, struct err *err) {
    if (!jansson_load(err))
        return NULL;
    struct buffer text = {0};
    text_decode(json, &text);
    json_t *root = jansson()->loadb(buffer_text(&text), text.size, 0, NULL);
    buffer_free(&text);
    const json_t *keys = jansson()->object_get(root, "keys");
    struct jwks *set = NEW(struct jwks);
    shared_init(&set->shared, jwks_destroy);
    for (size_t i = 0; jansson()->array_size(keys) <= MAX_KEYS && i < jansson()->array_size(keys);
         i++)
        add_key(set, jansson()->array_get(keys, i));
    jansson()->delete(root);
    if (set->keys.count > 0)
        return set;
    shared_unref(set);
    fail(err, INVALID_CONFIG,
         "expected JSON with at most %d \"keys\", among them one for signing that is EC, or RSA of "
         "at least %d bits",
         MAX_KEYS, MIN_RSA_BITS);
    return NULL;
}

/* Signatures */

/* A token has the two numbers side by side, and OpenSSL wants them in DER. */
static struct bytes der_of_ec_signature(struct bytes signature, struct arena *arena) {
    const struct openssl *ssl = openssl();
    int half = (int)signature.size / 2;
    ECDSA_SIG *pair = ssl->ECDSA_SIG_new();
    ASSERT(pair && ssl->ECDSA_SIG_set0(pair, ssl->BN_bin2bn(signature.data, half, NULL),
                                       ssl->BN_bin2bn(signature.data + half, half, NULL)));
    uint8_t *der = arena_alloc(arena, (size_t)ssl->i2d_ECDSA_SIG(pair, NULL)), *end = der;
    int size = ssl->i2d_ECDSA_SIG(pair, &end);
    ssl->ECDSA_SIG_free(pair);
    return (struct bytes){der, (size_t)size};
}

static bool is_signed_by(const struct jwt *jwt, const struct key *key, char family, int hash_bits) {
    const struct openssl *ssl = openssl();
    if (key->curve_bits > 0 && jwt->signature.size != 2 * (size_t)((key->curve_bits + 7) / 8))
        return false;
    struct arena arena = {0};
    struct bytes signature =
        key->curve_bits > 0 ? der_of_ec_signature(jwt->signature, &arena) : jwt->signature;
    const EVP_MD *digest = hash_bits == 256   ? ssl->EVP_sha256()
                           : hash_bits == 384 ? ssl->EVP_sha384()
                                              : ssl->EVP_sha512();
    EVP_MD_CTX *context = ssl->EVP_MD_CTX_new();
    EVP_PKEY_CTX *padding;
    bool ok =
        context && ssl->EVP_DigestVerifyInit(context, &padding, digest, NULL, key->key) == 1 &&
        (family != 'P' || ssl->EVP_PKEY_CTX_set_rsa_padding(padding, RSA_PKCS1_PSS_PADDING) > 0) &&
        ssl->EVP_DigestVerify(context, signature.data, signature.size, jwt->signed_part.data,
                              jwt->signed_part.size) == 1;
    ssl->EVP_MD_CTX_free(context);
    ssl->ERR_clear_error();
    arena_free(&arena);
    return ok;
}

bool jwks_verify(const struct jwks *set, const struct jwt *jwt, bool *lacks_key, struct err *err) {
    const char *algorithm = text_at(jwt->header, "alg"), *id = text_at(jwt->header, "kid");
    int32_t hash_bits = 0;
    *lacks_key = false;
    if (!algorithm || strlen(algorithm) != 5 || !strchr("REP", algorithm[0]) ||
        algorithm[1] != 'S' || !text_to_i32(algorithm + 2, &hash_bits) ||
        (hash_bits != 256 && hash_bits != 384 && hash_bits != 512))
        return fail(err, SASL_AUTHENTICATION_FAILED, "the token is not signed with RS, PS or ES");
    if (jansson()->object_get(jwt->header, "crit"))
        return fail(err, SASL_AUTHENTICATION_FAILED, "the token has a critical extension");
    int curve_bits = algorithm[0] != 'E' ? 0 : hash_bits == 512 ? 521 : hash_bits;
    *lacks_key = true;
    for (size_t i = 0; i < set->keys.count; i++) {
        const struct key *key = &set->keys.items[i];
        if ((id && !text_equal(key->id, id)) || key->curve_bits != curve_bits ||
            (key->algorithm && !text_equal(key->algorithm, algorithm)))
            continue;
        *lacks_key = false;
        if (is_signed_by(jwt, key, algorithm[0], hash_bits))
            return true;
    }
    return fail(err, SASL_AUTHENTICATION_FAILED,
                *lacks_key ? "the issuer's keys do not include the token's"
                           : "the token's signature is wrong");
}
