#include "store/etcd/keyring.h"

#include "base/text.h"
#include "config/broker_config.h"
#include "net/openssl_library.h"
#include "os/file.h"

#include <arpa/inet.h>
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

/* Every voter's key has the same name, and etcd tries each. */
#define VOTER_NAME "Klamm voter"
#define MEMBER_NAME "Klamm etcd member"

enum { MAX_PUBLIC_KEY_BYTES = 256, MAX_FILE_BYTES = 4096 };

struct keyring {
    const char *folder;
    EVP_PKEY *key;
    struct bytes public_key;
    struct bytes trusted[MAX_VOTERS]; /* Null for none, and for this voter's own. */
    struct arena arena;
};

/* The folder is private, so the file is at no time within another user's reach. */
static bool write_pem(const struct keyring *keyring, const char *name, BIO *pem,
                      enum durability durability, struct err *err) {
    char *data, *path = text_printf("%s/%s", keyring->folder, name);
    long size = openssl()->BIO_ctrl(pem, BIO_CTRL_INFO, 0, (void *)&data);
    bool ok = file_replace(path, (struct bytes){(uint8_t *)data, (size_t)size}, durability, err);
    free(path);
    return ok;
}

static BIO *new_pem(void) {
    BIO *pem = openssl()->BIO_new(openssl()->BIO_s_mem());
    ASSERT(pem);
    return pem;
}

static bool make_key(struct keyring *keyring, struct err *err) {
    BIO *pem = new_pem();
    keyring->key = openssl()->EVP_PKEY_Q_keygen(NULL, NULL, "EC", "P-256");
    bool ok =
        keyring->key &&
                openssl()->PEM_write_bio_PrivateKey(pem, keyring->key, NULL, NULL, 0, NULL, NULL)
            ? write_pem(keyring, KEYRING_KEY_NAME, pem, SYNCED, err)
            : fail(err, INVALID_CONFIG, "cannot make a key for etcd: %s", openssl_take_reason());
    openssl()->BIO_free(pem);
    return ok;
}

static bool read_key(struct keyring *keyring, const char *path, struct err *err) {
    struct buffer contents = {0};
    bool ok = file_read_all(path, MAX_FILE_BYTES, &contents, err);
    if (ok) {
        BIO *pem = openssl()->BIO_new_mem_buf(buffer_text(&contents), (int)contents.size);
        /* With a password, even an empty one, it asks no terminal for one. */
        keyring->key = openssl()->PEM_read_bio_PrivateKey(pem, NULL, NULL, (void *)"");
        openssl()->BIO_free(pem);
        ok = keyring->key ||
             fail(err, CORRUPT_MESSAGE, "%s is damaged (%s); remove it, and a new key is made",
                  path, openssl_take_reason());
    }
    buffer_free(&contents);
    return ok;
}

static bool make_private(const char *path, mode_t mode, struct err *err) {
    return chmod(path, mode) == 0 ||
           fail_errno(err, KAFKA_STORAGE_ERROR, "cannot make %s private", path);
}

static bool load(struct keyring *keyring, const char *folder, struct err *err) {
    struct arena *arena = &keyring->arena;
    const char *own = arena_printf(arena, "%s/" KEYRING_FOLDER_NAME, folder);
    if (!folder_create(own, err) || !make_private(own, S_IRWXU, err))
        return false;
    char *absolute = realpath(own, NULL);
    if (!absolute)
        return fail_errno(err, KAFKA_STORAGE_ERROR, "cannot find %s", own);
    keyring->folder = arena_text(arena, absolute);
    free(absolute);
    const char *path = arena_printf(arena, "%s/" KEYRING_KEY_NAME, keyring->folder);
    if (!(file_exists(path) ? read_key(keyring, path, err) : make_key(keyring, err)) ||
        !make_private(path, S_IRUSR | S_IWUSR, err))
        return false;
    int size = openssl()->i2d_PUBKEY(keyring->key, NULL);
    if (size <= 0 || size > MAX_PUBLIC_KEY_BYTES)
        return fail(err, CORRUPT_MESSAGE,
                    "%s is no key that Klamm made; remove it, and a new one is", path);
    uint8_t *der = ARENA_ARRAY(arena, uint8_t, (size_t)size);
    keyring->public_key = (struct bytes){der, (size_t)size};
    openssl()->i2d_PUBKEY(keyring->key, &der);
    return true;
}

bool keyring_exists(const char *folder) {
    char *path = text_printf("%s/" KEYRING_FOLDER_NAME "/" KEYRING_KEY_NAME, folder);
    bool exists = file_exists(path);
    free(path);
    return exists;
}

static char *trusted_path(const struct keyring *keyring, size_t index) {
    return text_printf("%s/voter-%zu.der", keyring->folder, index);
}

/* One that cannot be read is learnt again. */
static void load_trusted(struct keyring *keyring, size_t index) {
    struct buffer key = {0};
    char *path = trusted_path(keyring, index);
    if (file_read_all(path, MAX_PUBLIC_KEY_BYTES, &key, &(struct err){0}))
        keyring_trust(keyring, index, buffer_bytes(&key));
    free(path);
    buffer_free(&key);
}

static bool store_trusted(const struct keyring *keyring, struct err *err) {
    bool ok = true;
    for (size_t i = 0; ok && i < COUNT_OF(keyring->trusted); i++) {
        char *path = trusted_path(keyring, i);
        ok = keyring->trusted[i].data
                 ? file_replace(path, keyring->trusted[i], SYNCED, err)
                 : unlink(path) == 0 || errno == ENOENT ||
                       fail_errno(err, KAFKA_STORAGE_ERROR, "cannot remove %s", path);
        free(path);
    }
    return ok;
}

struct keyring *keyring_open(const char *folder, size_t voter_count, struct err *err) {
    if (!openssl_load(err))
        return NULL;
    struct keyring *keyring = NEW(struct keyring);
    if (!load(keyring, folder, err)) {
        keyring_close(keyring);
        return NULL;
    }
    for (size_t i = 0; i < voter_count; i++)
        load_trusted(keyring, i);
    return keyring;
}

void keyring_close(struct keyring *keyring) {
    if (!keyring)
        return;
    for (size_t i = 0; i < COUNT_OF(keyring->trusted); i++)
        bytes_free(keyring->trusted[i]);
    openssl()->EVP_PKEY_free(keyring->key);
    arena_free(&keyring->arena);
    free(keyring);
}

const char *keyring_folder(const struct keyring *keyring) { return keyring->folder; }

struct bytes keyring_public_key(const struct keyring *keyring) { return keyring->public_key; }

static EVP_PKEY *parse_public_key(struct bytes der) {
    if (der.size == 0 || der.size > MAX_PUBLIC_KEY_BYTES)
        return NULL;
    EVP_PKEY *key = openssl()->d2i_PUBKEY(NULL, &der.data, (long)der.size);
    openssl()->ERR_clear_error();
    return key;
}

bool keyring_trust(struct keyring *keyring, size_t index, struct bytes public_key) {
    ASSERT(index < COUNT_OF(keyring->trusted));
    struct bytes *slot = &keyring->trusted[index];
    if (bytes_equal(public_key, *slot))
        return false;
    EVP_PKEY *key =
        bytes_equal(public_key, keyring->public_key) ? NULL : parse_public_key(public_key);
    bool is_change = key || slot->data;
    bytes_free(*slot);
    *slot = key ? bytes_copy(public_key) : NULL_BYTES;
    openssl()->EVP_PKEY_free(key);
    return is_change;
}

static bool set_name(X509_NAME *name, const char *common_name) {
    return openssl()->X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_ASC,
                                                 (const uint8_t *)common_name, -1, -1, 0);
}

/* It is good at any date: a key counts for as long as its voter shows it, whatever the clocks say.
 */
static bool certify(const struct keyring *keyring, EVP_PKEY *key, const char *name,
                    int extension_id, const char *extension_value, BIO *out) {
    const struct openssl *ssl = openssl();
    X509 *certificate = ssl->X509_new();
    X509_EXTENSION *extension =
        ssl->X509V3_EXT_nconf_nid(NULL, NULL, extension_id, extension_value);
    bool ok = certificate && extension && ssl->X509_set_version(certificate, X509_VERSION_3) &&
              ssl->ASN1_INTEGER_set(ssl->X509_get_serialNumber(certificate), 1) &&
              ssl->ASN1_TIME_set_string(ssl->X509_getm_notBefore(certificate), "700101000000Z") &&
              ssl->ASN1_TIME_set_string(ssl->X509_getm_notAfter(certificate), "99991231235959Z") &&
              set_name(ssl->X509_get_subject_name(certificate), name) &&
              set_name(ssl->X509_get_issuer_name(certificate), VOTER_NAME) &&
              ssl->X509_set_pubkey(certificate, key) &&
              ssl->X509_add_ext(certificate, extension, -1) &&
              ssl->X509_sign(certificate, keyring->key, ssl->EVP_sha256()) > 0 &&
              ssl->PEM_write_bio_X509(out, certificate);
    ssl->X509_EXTENSION_free(extension);
    ssl->X509_free(certificate);
    return ok;
}

static bool certify_voter(const struct keyring *keyring, struct bytes public_key, BIO *out) {
    EVP_PKEY *key = parse_public_key(public_key);
    bool ok =
        key && certify(keyring, key, VOTER_NAME, NID_basic_constraints, "critical,CA:TRUE", out);
    openssl()->EVP_PKEY_free(key);
    return ok;
}

static bool certify_member(const struct keyring *keyring, const char *host, BIO *out) {
    struct in_addr ignored;
    bool is_number = strchr(host, ':') || inet_pton(AF_INET, host, &ignored) == 1;
    /* An IPv6 address's zone is no part of its name. */
    char *names = text_printf("%s:%.*s", is_number ? "IP" : "DNS", (int)strcspn(host, "%"), host);
    bool ok = certify(keyring, keyring->key, MEMBER_NAME, NID_subject_alt_name, names, out);
    free(names);
    return ok;
}

bool keyring_write_certificates(const struct keyring *keyring, const char *host, struct err *err) {
    BIO *member = new_pem(), *trusted = new_pem();
    bool ok = certify_member(keyring, host, member) &&
              certify_voter(keyring, keyring->public_key, trusted);
    for (size_t i = 0; ok && i < COUNT_OF(keyring->trusted); i++)
        ok = !keyring->trusted[i].data || certify_voter(keyring, keyring->trusted[i], trusted);
    ok = ok ? store_trusted(keyring, err) &&
                  write_pem(keyring, KEYRING_MEMBER_NAME, member, UNSYNCED, err) &&
                  write_pem(keyring, KEYRING_TRUSTED_NAME, trusted, UNSYNCED, err)
            : fail(err, INVALID_CONFIG, "cannot make etcd's certificate for %s: %s", host,
                   openssl_take_reason());
    openssl()->BIO_free(member);
    openssl()->BIO_free(trusted);
    return ok;
}
