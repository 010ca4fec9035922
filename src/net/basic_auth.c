#include "net/basic_auth.h"

#include "base/base64.h"
#include "base/logger.h"
#include "base/text.h"
#include "net/openssl_library.h"
#include "net/sasl/scram.h"
#include "os/file.h"

#include <strings.h>

#define SCHEME "Basic "

/* Kafka lets everyone in if the file has no users. No message names one: a line that has lost its
 * user begins with a password. */
static bool check_users(const struct properties *passwords, const char *path, struct err *err) {
    for (size_t i = 0; i < passwords->entries.count; i++) {
        const struct property *entry = &passwords->entries.items[i];
        if (!*entry->key || !*entry->value || strchr(entry->key, ':'))
            return fail(err, INVALID_CONFIG,
                        "%s: expected USER=PASSWORD, with neither empty and no colon in the user",
                        entry->origin);
    }
    return passwords->entries.count > 0 ||
           fail(err, INVALID_CONFIG, "%s has no users; expected lines of USER=PASSWORD", path);
}

struct basic_auth *basic_auth_parse(const char *path, struct bytes contents,
                                    int64_t failure_delay_ms, struct err *err) {
    struct basic_auth *auth = NEW(struct basic_auth);
    auth->failure_delay_ms = failure_delay_ms;
    if (openssl_load(err) && properties_parse(&auth->passwords, path, contents, err) &&
        check_users(&auth->passwords, path, err))
        return auth;
    basic_auth_close(auth);
    return NULL;
}

struct basic_auth *basic_auth_open(const char *path, int64_t failure_delay_ms, struct err *err) {
    struct buffer contents = {0};
    struct basic_auth *auth = NULL;
    if (file_read_all(path, PROPERTIES_MAX_FILE_BYTES, &contents, err))
        auth = basic_auth_parse(path, buffer_bytes(&contents), failure_delay_ms, err);
    else
        err->code = INVALID_CONFIG;
    buffer_free(&contents);
    return auth;
}

void basic_auth_close(struct basic_auth *auth) {
    if (auth)
        properties_free(&auth->passwords);
    free(auth);
}

/* Leaves the user in the buffer, and returns the password that follows it there; or NULL. */
static const char *read_header(const char *header, struct buffer *user) {
    if (strncasecmp(header, SCHEME, strlen(SCHEME)) != 0)
        return NULL;
    header += strlen(SCHEME);
    header += strspn(header, " ");
    struct bytes token = {(const uint8_t *)header, strcspn(header, " \t")};
    if (header[token.size + strspn(header + token.size, " \t")] || !base64_decode(token, user) ||
        strlen(buffer_text(user)) != user->size)
        return NULL;
    char *colon = strchr(buffer_text(user), ':');
    if (colon)
        *colon = '\0';
    return colon ? colon + 1 : NULL;
}

/* A name that no user has is left out, since it may be a password or a forged line. */
static void report(const struct sockaddr *peer, bool is_basic, const struct property *user) {
    struct address address = {.size = peer->sa_family == AF_INET ? sizeof(address.v4)
                                                                 : sizeof(address.v6)};
    memcpy(&address.v6, peer, address.size);
    LOG_WARN("an HTTP login from %s failed: %s%s", address_format(&address).text,
             !is_basic ? "it is not basic authentication"
             : user    ? "the password is wrong for "
                       : "there is no such user",
             user ? user->key : "");
}

enum login_verdict basic_auth_judge(const struct basic_auth *auth, const char *header,
                                    const struct sockaddr *peer) {
    if (!auth || !header)
        return auth ? LOGIN_MISSING : LOGIN_ACCEPTED;
    struct buffer name = {0};
    const char *password = read_header(header, &name);
    const struct property *user =
        password ? properties_find(&auth->passwords, (const char *)name.data) : NULL;
    bool is_right = secrets_are_equal(bytes_of_text(password ? password : ""),
                                      bytes_of_text(user ? user->value : "")) &&
                    user;
    if (!is_right && peer)
        report(peer, password != NULL, user);
    buffer_free(&name);
    return is_right ? LOGIN_ACCEPTED : LOGIN_FAILED;
}

char *basic_auth_own_header(const struct basic_auth *auth) {
    const struct property *user = &auth->passwords.entries.items[0];
    struct buffer pair = {0}, header = {0};
    buffer_printf(&pair, "%s:%s", user->key, user->value);
    buffer_printf(&header, SCHEME);
    base64_encode(buffer_bytes(&pair), &header);
    buffer_free(&pair);
    return buffer_text(&header);
}
