#include "net/tls_stores.h"

#include "os/file.h"
#include "protocol/wire.h"

#include <strings.h>

enum { MAX_STORE_BYTES = 16 * 1024 * 1024 };

static const uint32_t jks_magic = 0xfeedfeed, jceks_magic = 0xcececece;

struct store_keys {
    const char *location, *password, *type;
    bool has_key;
};

static const struct store_keys key_store = {"ssl.keystore.location", "ssl.keystore.password",
                                            "ssl.keystore.type", true};
static const struct store_keys trust_store = {"ssl.truststore.location", "ssl.truststore.password",
                                              "ssl.truststore.type", false};

void tls_store_free(struct tls_store *store) {
    for (size_t i = 0; i < store->certificates.count; i++)
        openssl()->X509_free(store->certificates.items[i]);
    ARRAY_FREE(&store->certificates);
    if (store->key)
        openssl()->EVP_PKEY_free(store->key);
    store->key = NULL;
}

/* A value in a properties file has lost its line breaks, and a file may have a byte order mark or
 * be indented. OpenSSL wants each block's first and last line to stand alone. */
static BIO *open_pem(struct bytes text, struct buffer *lines) {
    struct buffer decoded = {0};
    text_decode(text, &decoded);
    const char *next = buffer_text(&decoded);
    for (const char *begin, *body, *end, *last;
         (begin = strstr(next, "-----BEGIN ")) && (body = strstr(begin + 5, "-----")) &&
         (end = strstr(body += 5, "-----END ")) && (last = strstr(end + 5, "-----"));) {
        next = last + 5;
        buffer_printf(lines, "%.*s", (int)(body - begin), begin);
        if (memchr(body, ':', (size_t)(end - body))) { /* OpenSSL's older way to encrypt. */
            buffer_append(lines, body, (size_t)(end - body));
        } else {
            for (size_t column = 0; body < end; body++)
                if (!strchr(" \t\r\n", *body))
                    buffer_printf(lines, "%s%c", column++ % 64 ? "" : "\n", *body);
            buffer_printf(lines, "\n");
        }
        buffer_printf(lines, "%.*s\n", (int)(next - end), end);
    }
    buffer_free(&decoded);
    BIO *source = openssl()->BIO_new_mem_buf(buffer_text(lines), (int)lines->size);
    ASSERT(source);
    return source;
}

/* Without one, OpenSSL would ask at the terminal. */
static int give_password(char *out, int size, int is_writing, void *password) {
    (void)is_writing;
    size_t length = password ? strlen(password) : 0;
    if (!password || length >= (size_t)size)
        return -1;
    memcpy(out, password, length + 1);
    return (int)length;
}

static bool read_pem_certificates(struct tls_store *store, struct bytes text, struct err *err) {
    const struct openssl *ssl = openssl();
    struct buffer lines = {0};
    BIO *source = open_pem(text, &lines);
    for (X509 *next; (next = ssl->PEM_read_bio_X509_AUX(source, NULL, give_password, NULL));)
        ARRAY_PUSH(&store->certificates, next);
    bool is_at_end = ERR_GET_REASON(ssl->ERR_peek_last_error()) == PEM_R_NO_START_LINE;
    const char *reason = openssl_take_reason();
    ssl->BIO_free(source);
    buffer_free(&lines);
    if (!is_at_end)
        return fail(err, INVALID_CONFIG, "certificate %zu cannot be read: %s",
                    store->certificates.count + 1, reason);
    return store->certificates.count > 0 ||
           fail(err, INVALID_CONFIG, "it has no certificate in PEM");
}

static bool read_pem_key(struct tls_store *store, struct bytes text, const char *password,
                         struct err *err) {
    struct buffer lines = {0};
    BIO *source = open_pem(text, &lines);
    store->key = openssl()->PEM_read_bio_PrivateKey(source, NULL, give_password, (void *)password);
    const char *reason = openssl_take_reason();
    if (!store->key && strstr(buffer_text(&lines), "ENCRYPTED"))
        fail(err, INVALID_CONFIG, "its key is encrypted, and ssl.key.password is %s",
             password ? "wrong" : "not set");
    else if (!store->key && strstr(buffer_text(&lines), "PRIVATE KEY"))
        fail(err, INVALID_CONFIG, "its key cannot be read: %s", reason);
    else if (!store->key)
        fail(err, INVALID_CONFIG, "it has no private key in PEM");
    openssl()->BIO_free(source);
    buffer_free(&lines);
    return store->key != NULL;
}

static bool explain_pkcs12_failure(const struct store_keys *keys, struct err *err) {
    int code = ERR_GET_REASON(openssl()->ERR_peek_last_error());
    const char *reason = openssl_take_reason();
    if (code == PKCS12_R_MAC_VERIFY_FAILURE)
        return fail(err, INVALID_CONFIG, "%s is not its password", keys->password);
    return fail(
        err, INVALID_CONFIG,
        "it cannot be read (%s); if Java 8 wrote it, its cipher is too old, so copy it with a "
        "current `keytool -importkeystore`",
        reason);
}

static bool read_pkcs12(struct tls_store *store, struct bytes contents, const char *password,
                        const struct store_keys *keys, struct err *err) {
    const struct openssl *ssl = openssl();
    PKCS12 *file = ssl->d2i_PKCS12(NULL, &contents.data, (long)contents.size);
    if (!file) {
        ssl->ERR_clear_error();
        return fail(err, INVALID_CONFIG, "it is neither PEM nor PKCS12");
    }
    X509 *own = NULL;
    STACK_OF(X509) *others = NULL;
    bool ok = ssl->PKCS12_parse(file, password ? password : "", &store->key, &own, &others) ||
              explain_pkcs12_failure(keys, err);
    if (own)
        ARRAY_PUSH(&store->certificates, own);
    for (int i = 0; i < ssl->OPENSSL_sk_num((OPENSSL_STACK *)others); i++)
        ARRAY_PUSH(&store->certificates, ssl->OPENSSL_sk_value((OPENSSL_STACK *)others, i));
    ssl->OPENSSL_sk_free((OPENSSL_STACK *)others);
    ssl->PKCS12_free(file);
    if (ok && keys->has_key && !own)
        return fail(err, INVALID_CONFIG, "it has no private key with its certificate");
    return ok &&
           (store->certificates.count > 0 || fail(err, INVALID_CONFIG, "it has no certificate"));
}

/* For a shell, in single quotes. */
static void quote(const char *path, struct buffer *out) {
    for (; *path; path++)
        buffer_printf(out, "%s%c", *path == '\'' ? "'\\'" : "", *path);
}

static bool refuse_jks(const char *path, struct err *err) {
    struct buffer word = {0};
    quote(path, &word);
    fail(err, INVALID_CONFIG,
         "only Java reads a JKS file; convert it with: keytool -importkeystore -srckeystore '%s' "
         "-destkeystore '%s.p12' -deststoretype PKCS12",
         buffer_text(&word), buffer_text(&word));
    buffer_free(&word);
    return false;
}

static bool read_contents(struct tls_store *store, const struct properties *settings,
                          const struct store_keys *keys, struct bytes contents, struct err *err) {
    enum { DER_SEQUENCE = 0x30 };
    uint32_t magic = contents.size >= sizeof(magic) ? (uint32_t)load_i32(contents.data) : 0;
    if (magic == jks_magic || magic == jceks_magic)
        return refuse_jks(security_text(settings, keys->location), err);
    if (magic >> 24 == DER_SEQUENCE && magic >> 16 & 0x80)
        return read_pkcs12(store, contents, security_text(settings, keys->password), keys, err);
    return read_pem_certificates(store, contents, err) &&
           (!keys->has_key ||
            read_pem_key(store, contents, security_text(settings, "ssl.key.password"), err));
}

static bool read_file(struct tls_store *store, const struct properties *settings,
                      const struct store_keys *keys, struct err *err) {
    const char *path = security_text(settings, keys->location);
    const char *type = security_text(settings, keys->type);
    if (type && strcasecmp(type, "JKS") != 0 && strcasecmp(type, "PEM") != 0 &&
        strcasecmp(type, "PKCS12") != 0)
        return security_reject(settings, keys->type, err, "expected PEM or PKCS12, not %s", type);
    struct buffer contents = {0};
    bool ok = !path || (file_read_all(path, MAX_STORE_BYTES, &contents, err) &&
                        (read_contents(store, settings, keys, buffer_bytes(&contents), err) ||
                         err_prefix(err, "%s", path)));
    buffer_free(&contents);
    return ok || security_reject(settings, keys->location, err, "%s", err->message);
}

static bool check_has_no_file(const struct properties *settings, const char *key,
                              const struct store_keys *keys, struct err *err) {
    return !security_text(settings, keys->location) ||
           security_reject(settings, key, err, "set either this or %s", keys->location);
}

bool tls_store_read_keys(struct tls_store *store, const struct properties *settings,
                         struct err *err) {
    static const char key_key[] = "ssl.keystore.key",
                      chain_key[] = "ssl.keystore.certificate.chain";
    const char *key = security_text(settings, key_key), *chain = security_text(settings, chain_key);
    if (!key && !chain)
        return read_file(store, settings, &key_store, err);
    if (!key || !chain)
        return security_reject(settings, key ? key_key : chain_key, err, "it needs %s too",
                               key ? chain_key : key_key);
    return check_has_no_file(settings, key_key, &key_store, err) &&
           (read_pem_key(store, bytes_of_text(key), security_text(settings, "ssl.key.password"),
                         err) ||
            security_reject(settings, key_key, err, "%s", err->message)) &&
           (read_pem_certificates(store, bytes_of_text(chain), err) ||
            security_reject(settings, chain_key, err, "%s", err->message));
}

bool tls_store_read_trust(struct tls_store *store, const struct properties *settings,
                          struct err *err) {
    static const char key[] = "ssl.truststore.certificates";
    const char *text = security_text(settings, key);
    if (!text)
        return read_file(store, settings, &trust_store, err);
    return check_has_no_file(settings, key, &trust_store, err) &&
           (read_pem_certificates(store, bytes_of_text(text), err) ||
            security_reject(settings, key, err, "%s", err->message));
}
