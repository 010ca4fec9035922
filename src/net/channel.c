/* OpenSSL reads the socket itself but writes into a buffer, which never blocks it. So many records
 * leave in one system call, and no write has to be repeated with the same bytes. */
#include "net/channel.h"

#include "net/tls_subject.h"
#include "os/file.h"

#include <errno.h>
#include <pthread.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    MAX_SEALED_BYTES = 64 * 1024, /* So much is encrypted at a time. */
    MAX_KEPT_BYTES = 4096,
    /* Beyond what was sent, a peer can make TLS itself answer it. */
    MAX_UNSENT_BYTES = 1024 * 1024,
};

struct tls {
    SSL *session;
    int fd;
    struct buffer sealed;
    size_t sent_bytes;
    bool is_starved; /* The last read wanted more from the socket than it had. */
    bool has_failed;
    int socket_errno;
};

static int read_socket(BIO *bio, char *data, int size) {
    struct tls *tls = openssl()->BIO_get_data(bio);
    ssize_t count = recv(tls->fd, data, (size_t)size, 0);
    tls->socket_errno = count < 0 ? errno : 0;
    openssl()->BIO_clear_flags(bio, BIO_FLAGS_RWS | BIO_FLAGS_SHOULD_RETRY);
    if (tls->socket_errno == EAGAIN || tls->socket_errno == EINTR)
        openssl()->BIO_set_flags(bio, BIO_FLAGS_READ | BIO_FLAGS_SHOULD_RETRY);
    return (int)count;
}

static int write_buffer(BIO *bio, const char *data, int size) {
    struct tls *tls = openssl()->BIO_get_data(bio);
    if (tls->sealed.size > MAX_UNSENT_BYTES)
        return -1;
    buffer_append(&tls->sealed, data, (size_t)size);
    return size;
}

static long control(BIO *bio, int command, long number, void *pointer) {
    (void)bio, (void)number, (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

static BIO_METHOD *method;

static void make_method(void) {
    const struct openssl *ssl = openssl();
    method = ssl->BIO_meth_new(ssl->BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "channel");
    ASSERT(method && ssl->BIO_meth_set_read(method, read_socket) &&
           ssl->BIO_meth_set_write(method, write_buffer) &&
           ssl->BIO_meth_set_ctrl(method, control));
}

void channel_secure(struct channel *channel, struct tls_source *source, const char *host) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_method);
    const struct openssl *ssl = openssl();
    struct tls *tls = channel->tls = NEW(struct tls);
    *tls = (struct tls){tls_source_begin(source, host), channel->fd, .is_starved = true};
    BIO *bio = ssl->BIO_new(method);
    ASSERT(bio);
    ssl->BIO_set_data(bio, tls);
    ssl->BIO_set_init(bio, 1);
    ssl->SSL_set_bio(tls->session, bio, bio);
}

bool channel_flush(struct channel *channel) {
    struct tls *tls = channel->tls;
    if (!channel_has_unsent(channel))
        return true;
    ssize_t count = send(channel->fd, tls->sealed.data + tls->sent_bytes,
                         tls->sealed.size - tls->sent_bytes, MSG_NOSIGNAL);
    if (count < 0)
        return errno == EAGAIN || errno == EINTR;
    tls->sent_bytes += (size_t)count;
    if (tls->sent_bytes < tls->sealed.size)
        return true;
    tls->sealed.size = tls->sent_bytes = 0;
    if (tls->sealed.capacity > MAX_KEPT_BYTES)
        buffer_free(&tls->sealed);
    return true;
}

void channel_close(struct channel *channel) {
    struct tls *tls = channel->tls;
    if (tls) {
        if (!tls->has_failed && channel_is_established(channel))
            openssl()->SSL_shutdown(tls->session);
        bool was_told = channel_flush(channel); /* If it was not, it sees the socket close. */
        (void)was_told;
        openssl()->SSL_free(tls->session);
        openssl()->ERR_clear_error();
        buffer_free(&tls->sealed);
        free(tls);
    }
    file_close(channel->fd);
    *channel = (struct channel){-1};
}

static enum receive_result explain(struct tls *tls, struct err *err) {
    const struct openssl *ssl = openssl();
    int code = ssl->SSL_get_error(tls->session, 0);
    tls->is_starved = true;
    if (code == SSL_ERROR_WANT_READ)
        return RECEIVED_ALL;
    tls->has_failed = true;
    bool has_reason = ssl->ERR_peek_error() != 0;
    const char *reason = openssl_take_reason();
    long verdict = ssl->SSL_get_verify_result(tls->session);
    errno = tls->socket_errno;
    if (code == SSL_ERROR_ZERO_RETURN || (!has_reason && errno == 0))
        return RECEIVED_END;
    if (!has_reason)
        fail_errno(err, NETWORK_EXCEPTION, "cannot receive");
    else if (verdict != X509_V_OK)
        fail(err, SASL_AUTHENTICATION_FAILED, "its TLS certificate is not accepted: %s",
             ssl->X509_verify_cert_error_string(verdict));
    else
        fail(err, SASL_AUTHENTICATION_FAILED, "TLS failed: %s", reason);
    return RECEIVE_FAILED;
}

static enum receive_result receive_sealed(struct tls *tls, struct buffer *buffer, size_t wanted,
                                          struct err *err) {
    const struct openssl *ssl = openssl();
    size_t start = buffer->size, end = start + wanted, count;
    if (tls->has_failed)
        return RECEIVED_END;
    ssl->ERR_clear_error();
    do {
        if (!ssl->SSL_read_ex(tls->session, buffer->data + buffer->size, end - buffer->size,
                              &count)) {
            enum receive_result result = explain(tls, err);
            /* What came before the end counts, and the next call reports that. */
            return result == RECEIVED_END && buffer->size > start ? RECEIVED_SOME : result;
        }
        buffer->size += count;
        tls->is_starved = false;
    } while (buffer->size < end && ssl->SSL_has_pending(tls->session));
    return buffer->size == end ? RECEIVED_SOME : RECEIVED_ALL;
}

enum receive_result channel_receive(struct channel *channel, struct buffer *buffer, size_t wanted,
                                    struct err *err) {
    if (channel->tls)
        return receive_sealed(channel->tls, buffer, wanted, err);
    ssize_t count = recv(channel->fd, buffer->data + buffer->size, wanted, 0);
    if (count < 0 && errno != EAGAIN && errno != EINTR) {
        fail_errno(err, NETWORK_EXCEPTION, "cannot receive");
        return RECEIVE_FAILED;
    }
    buffer->size += (size_t)MAX(count, 0);
    return count == 0 ? RECEIVED_END : count == (ssize_t)wanted ? RECEIVED_SOME : RECEIVED_ALL;
}

/* Fails with EAGAIN while the socket has not taken what is sealed. */
static bool make_room(struct channel *channel) {
    if (channel->tls->sealed.size < MAX_SEALED_BYTES)
        return true;
    if (!channel_flush(channel))
        return false;
    errno = EAGAIN;
    return !channel_has_unsent(channel);
}

static bool seal(struct tls *tls, const uint8_t *data, size_t size) {
    enum { FRAMING_BYTES = 512 };
    size_t count;
    buffer_reserve(&tls->sealed, size + FRAMING_BYTES);
    if (openssl()->SSL_write_ex(tls->session, data, size, &count))
        return true;
    tls->has_failed = true;
    openssl()->ERR_clear_error();
    errno = EPIPE;
    return false;
}

ssize_t channel_send(struct channel *channel, const uint8_t *data, size_t size, bool has_more) {
    if (!channel->tls)
        return send(channel->fd, data, size, MSG_NOSIGNAL | (has_more ? MSG_MORE : 0));
    size_t done = 0;
    for (size_t step; done < size && make_room(channel); done += step) {
        step = MIN(size - done, MAX_SEALED_BYTES);
        if (!seal(channel->tls, data + done, step))
            break;
    }
    return done > 0 ? (ssize_t)done : -1;
}

ssize_t channel_send_file(struct channel *channel, int fd, int64_t *position, size_t size) {
    if (!channel->tls)
        return sendfile(channel->fd, fd, position, size);
    uint8_t plain[MAX_SEALED_BYTES];
    size_t done = 0;
    ssize_t count = -1;
    while (done < size && make_room(channel)) {
        count = pread(fd, plain, MIN(size - done, sizeof(plain)), *position);
        if (count <= 0 || !seal(channel->tls, plain, (size_t)count))
            break;
        *position += count;
        done += (size_t)count;
    }
    return done > 0 || count == 0 ? (ssize_t)done : -1;
}

bool channel_has_unread(const struct channel *channel) {
    const struct tls *tls = channel->tls;
    return tls && !tls->is_starved && openssl()->SSL_has_pending(tls->session);
}

size_t channel_unsent_bytes(const struct channel *channel) {
    return channel->tls ? channel->tls->sealed.size - channel->tls->sent_bytes : 0;
}

bool channel_is_established(const struct channel *channel) {
    return !channel->tls || openssl()->SSL_is_init_finished(channel->tls->session);
}

bool channel_describe_peer(const struct channel *channel, struct buffer *subject) {
    X509 *certificate =
        channel->tls ? openssl()->SSL_get0_peer_certificate(channel->tls->session) : NULL;
    if (certificate)
        tls_subject_write(openssl()->X509_get_subject_name(certificate), subject);
    return certificate != NULL;
}
