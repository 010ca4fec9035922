#include "net/tls_source.h"

#include "base/text.h"
#include "net/tls_stores.h"
#include "os/thread.h"

#include <strings.h>
#include <sys/stat.h>

enum { READ_AHEAD_BYTES = 64 * 1024 };

/* What shows that a file has changed. It has no padding. */
struct stamp {
    int64_t device, inode, size_bytes, changed_s, changed_ns;
};

struct stamps {
    struct stamp key_store, trust_store;
};

struct tls_source {
    struct shared shared;
    enum tls_side side;
    bool checks_host;

    pthread_mutex_t refresh_mutex; /* It is held while files are read, and guards the next two. */
    struct properties settings;
    struct stamps stamps;

    pthread_mutex_t mutex;
    SSL_CTX *context;
};

struct versions {
    bool has_1_2, has_1_3;
};

static struct versions enabled_versions(const struct properties *settings, enum tls_side side,
                                        struct arena *arena) {
    const char *text = security_text(settings, "ssl.enabled.protocols");
    struct text_list names = text_list_split(text ? text : "TLSv1.2,TLSv1.3", arena);
    bool is_capped =
        side == TLS_CLIENT && text_equal(security_text(settings, "ssl.protocol"), "TLSv1.2");
    return (struct versions){text_list_holds(names, "TLSv1.2"),
                             text_list_holds(names, "TLSv1.3") && !is_capped};
}

/* A version none of whose suites is listed cannot be spoken. */
static bool set_suites(SSL_CTX *context, const struct properties *settings,
                       struct versions *versions, struct arena *arena, struct err *err) {
    const struct openssl *ssl = openssl();
    struct text_list names = text_list_split(security_text(settings, "ssl.cipher.suites"), arena);
    const char *lists[2] = {"", ""}; /* Of TLS 1.2 and 1.3. */
    for (size_t i = 0; i < names.count; i++) {
        const char *name = ssl->OPENSSL_cipher_name(names.items[i]);
        if (text_equal(name, "(NONE)"))
            return security_reject(settings, "ssl.cipher.suites", err, "OpenSSL has no suite %s",
                                   names.items[i]);
        const char **list = &lists[text_equal(name, names.items[i])];
        *list = arena_printf(arena, "%s%s%s", *list, **list ? ":" : "", name);
    }
    if (names.count > 0) {
        versions->has_1_2 &= *lists[0] && ssl->SSL_CTX_set_cipher_list(context, lists[0]);
        versions->has_1_3 &= *lists[1] && ssl->SSL_CTX_set_ciphersuites(context, lists[1]);
    }
    return true;
}

static bool set_versions(SSL_CTX *context, const struct properties *settings, enum tls_side side,
                         struct err *err) {
    struct arena arena = {0};
    struct versions versions = enabled_versions(settings, side, &arena);
    bool ok = set_suites(context, settings, &versions, &arena, err);
    arena_free(&arena);
    if (ok && !versions.has_1_2 && !versions.has_1_3)
        return security_reject(settings, "ssl.enabled.protocols", err,
                               "expected TLSv1.2 or TLSv1.3, with a suite of its own in any "
                               "ssl.cipher.suites");
    openssl()->SSL_CTX_ctrl(context, SSL_CTRL_SET_MIN_PROTO_VERSION,
                            versions.has_1_2 ? TLS1_2_VERSION : TLS1_3_VERSION, NULL);
    openssl()->SSL_CTX_ctrl(context, SSL_CTRL_SET_MAX_PROTO_VERSION,
                            versions.has_1_3 ? TLS1_3_VERSION : TLS1_2_VERSION, NULL);
    return ok;
}

static bool use_keys(SSL_CTX *context, const struct tls_store *store) {
    const struct openssl *ssl = openssl();
    bool ok = ssl->SSL_CTX_use_certificate(context, store->certificates.items[0]) &&
              ssl->SSL_CTX_use_PrivateKey(context, store->key) &&
              ssl->SSL_CTX_check_private_key(context);
    for (size_t i = 1; ok && i < store->certificates.count; i++)
        ok = ssl->SSL_CTX_ctrl(context, SSL_CTRL_CHAIN_CERT, 1, store->certificates.items[i]);
    return ok;
}

static bool set_keys(SSL_CTX *context, const struct properties *settings, enum tls_side side,
                     struct err *err) {
    static const char key[] = "ssl.keystore.location";
    struct tls_store store = {0};
    bool ok = tls_store_read_keys(&store, settings, err);
    if (ok && !store.key && side == TLS_SERVER)
        ok = security_reject(settings, key, err, "a TLS listener needs this, or ssl.keystore.key");
    else if (ok && store.key && !use_keys(context, &store))
        ok = security_reject(settings, security_text(settings, key) ? key : "ssl.keystore.key", err,
                             "the key and the first certificate of %s cannot be used together: %s",
                             security_text(settings, key) ? security_text(settings, key)
                                                          : "its chain",
                             openssl_take_reason());
    tls_store_free(&store);
    return ok;
}

/* A client picks its certificate by these names, or shows none if it has no match. So all are named
 * or none: a certificate that is trusted by itself has an issuer that is not in the store. */
static void name_authorities(SSL_CTX *context, const struct tls_store *store) {
    enum { MAX_NAMED_AUTHORITIES = 100 }; /* Java takes a handshake message of up to 32 KiB. */
    const struct openssl *ssl = openssl();
    bool may_name = store->certificates.count <= MAX_NAMED_AUTHORITIES;
    for (size_t i = 0; may_name && i < store->certificates.count; i++)
        may_name = ssl->X509_check_ca(store->certificates.items[i]) != 0;
    for (size_t i = 0; may_name && i < store->certificates.count; i++)
        ASSERT(ssl->SSL_CTX_add_client_CA(context, store->certificates.items[i]));
}

static bool set_trust(SSL_CTX *context, const struct properties *settings, struct err *err) {
    const struct openssl *ssl = openssl();
    struct tls_store store = {0};
    bool ok = tls_store_read_trust(&store, settings, err);
    X509_STORE *trusted = ssl->SSL_CTX_get_cert_store(context);
    for (size_t i = 0; i < store.certificates.count; i++)
        ASSERT(ssl->X509_STORE_add_cert(trusted, store.certificates.items[i]));
    name_authorities(context, &store); /* Only a server that asks for a certificate sends them. */
    /* As in Java, each is trusted in its own right, whoever signed it. */
    if (store.certificates.count > 0)
        ssl->X509_STORE_set_flags(trusted, X509_V_FLAG_PARTIAL_CHAIN);
    /* The machine's authorities are slow to read, and of no use where no peer is checked. */
    else if (ssl->SSL_CTX_get_verify_mode(context) != SSL_VERIFY_NONE)
        ssl->SSL_CTX_set_default_verify_paths(context);
    tls_store_free(&store);
    return ok;
}

static bool set_verification(SSL_CTX *context, const struct properties *settings,
                             enum tls_side side, struct err *err) {
    const char *auth = side == TLS_CLIENT ? "required" : security_text(settings, "ssl.client.auth");
    int mode = SSL_VERIFY_PEER;
    if (!auth || strcasecmp(auth, "none") == 0)
        mode = SSL_VERIFY_NONE;
    else if (strcasecmp(auth, "required") == 0)
        mode |= SSL_VERIFY_FAIL_IF_NO_PEER_CERT;
    else if (strcasecmp(auth, "requested") != 0)
        return security_reject(settings, "ssl.client.auth", err,
                               "expected none, requested or required, not %s", auth);
    openssl()->SSL_CTX_set_verify(context, mode, NULL);
    return true;
}

/* No session is resumed, so each connection is judged by the trust in force. */
static SSL_CTX *load(enum tls_side side, const struct properties *settings, struct err *err) {
    const struct openssl *ssl = openssl();
    SSL_CTX *context = ssl->SSL_CTX_new(ssl->TLS_method());
    if (!context) {
        fail(err, INVALID_CONFIG, "OpenSSL cannot be used: %s", openssl_take_reason());
        return NULL;
    }
    ssl->SSL_CTX_set_options(context, SSL_OP_NO_TICKET | SSL_OP_NO_RENEGOTIATION |
                                          SSL_OP_IGNORE_UNEXPECTED_EOF |
                                          SSL_OP_CIPHER_SERVER_PREFERENCE);
    ssl->SSL_CTX_set_num_tickets(context, 0);
    ssl->SSL_CTX_ctrl(context, SSL_CTRL_SET_SESS_CACHE_MODE, SSL_SESS_CACHE_OFF, NULL);
    ssl->SSL_CTX_ctrl(context, SSL_CTRL_MODE, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_NO_AUTO_CHAIN,
                      NULL);
    ssl->SSL_CTX_ctrl(context, SSL_CTRL_SET_READ_AHEAD, 1, NULL);
    ssl->SSL_CTX_set_default_read_buffer_len(context, READ_AHEAD_BYTES);
    bool ok = security_check_class(settings, "ssl.engine.factory.class", err) &&
              set_versions(context, settings, side, err) &&
              set_keys(context, settings, side, err) &&
              set_verification(context, settings, side, err) && set_trust(context, settings, err);
    ssl->ERR_clear_error();
    if (ok)
        return context;
    ssl->SSL_CTX_free(context);
    return NULL;
}

static struct stamp stamp_of(const char *path) {
    struct stat status;
    if (!path || stat(path, &status) != 0)
        return (struct stamp){0};
    return (struct stamp){(int64_t)status.st_dev, (int64_t)status.st_ino, status.st_size,
                          status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
}

static struct stamps stamps_of(const struct properties *settings) {
    return (struct stamps){stamp_of(security_text(settings, "ssl.keystore.location")),
                           stamp_of(security_text(settings, "ssl.truststore.location"))};
}

static void tls_source_destroy(void *value) {
    struct tls_source *source = value;
    openssl()->SSL_CTX_free(source->context);
    properties_free(&source->settings);
    mutex_destroy(&source->refresh_mutex);
    mutex_destroy(&source->mutex);
    free(source);
}

struct tls_source *tls_source_open(enum tls_side side, const struct properties *settings,
                                   struct err *err) {
    static const char key[] = "ssl.endpoint.identification.algorithm";
    const char *algorithm = security_text(settings, key);
    if (algorithm && strcasecmp(algorithm, "https") != 0) {
        security_set_error(settings, key, err, "expected https or nothing, not %s", algorithm);
        return NULL;
    }
    struct stamps stamps = stamps_of(settings);
    SSL_CTX *context = openssl_load(err) ? load(side, settings, err) : NULL;
    if (!context)
        return NULL;
    struct tls_source *source = NEW(struct tls_source);
    shared_init(&source->shared, tls_source_destroy);
    mutex_init(&source->refresh_mutex);
    mutex_init(&source->mutex);
    source->side = side;
    source->checks_host = algorithm != NULL;
    source->settings = properties_copy(settings);
    source->stamps = stamps;
    source->context = context;
    return source;
}

enum tls_refresh tls_source_refresh(struct tls_source *source, const struct properties *settings,
                                    struct err *err) {
    mutex_lock(&source->refresh_mutex);
    bool has_changed = settings && !properties_equal(settings, &source->settings);
    if (has_changed) {
        properties_free(&source->settings);
        source->settings = properties_copy(settings);
    }
    struct stamps stamps = stamps_of(&source->settings);
    has_changed |= memcmp(&stamps, &source->stamps, sizeof(stamps)) != 0;
    source->stamps = stamps;
    SSL_CTX *context = has_changed ? load(source->side, &source->settings, err) : NULL;
    if (context) {
        mutex_lock(&source->mutex);
        SSL_CTX *old = source->context;
        source->context = context;
        mutex_unlock(&source->mutex);
        openssl()->SSL_CTX_free(old);
    }
    mutex_unlock(&source->refresh_mutex);
    return context ? TLS_RELOADED : has_changed ? TLS_REFUSED : TLS_UNCHANGED;
}

SSL *tls_source_begin(struct tls_source *source, const char *host) {
    const struct openssl *ssl = openssl();
    mutex_lock(&source->mutex);
    SSL *session = ssl->SSL_new(source->context);
    mutex_unlock(&source->mutex);
    ASSERT(session);
    if (source->side == TLS_SERVER) {
        ssl->SSL_set_accept_state(session);
        return session;
    }
    ssl->SSL_set_connect_state(session);
    host = *host ? host : "localhost";
    if (!strchr(host, ':') &&
        host[strspn(host, "0123456789.")]) /* An address is no server's name. */
        ssl->SSL_ctrl(session, SSL_CTRL_SET_TLSEXT_HOSTNAME, TLSEXT_NAMETYPE_host_name,
                      (void *)host);
    ASSERT(!source->checks_host || ssl->SSL_set1_host(session, host));
    ssl->ERR_clear_error();
    return session;
}

bool tls_source_lend(struct tls_source *source, SSL_CTX *context) {
    const struct openssl *ssl = openssl();
    struct err err;
    mutex_lock(&source->refresh_mutex);
    SSL_CTX *ours = source->context;
    X509 *own = ssl->SSL_CTX_get0_certificate(ours);
    STACK_OF(X509) *chain = NULL;
    ssl->SSL_CTX_ctrl(ours, SSL_CTRL_GET_CHAIN_CERTS, 0, (void *)&chain);
    ssl->SSL_CTX_set1_cert_store(context, ssl->SSL_CTX_get_cert_store(ours));
    bool ok = set_versions(context, &source->settings, source->side, &err) &&
              (!own || ssl->SSL_CTX_use_cert_and_key(context, own,
                                                     ssl->SSL_CTX_get0_privatekey(ours), chain, 1));
    mutex_unlock(&source->refresh_mutex);
    ssl->ERR_clear_error();
    return ok;
}

bool tls_source_checks_host(const struct tls_source *source) { return source->checks_host; }
