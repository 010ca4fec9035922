#include "stream.h"

#include "load.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

enum { READ_AHEAD_BYTES = 64 * 1024 };

static SSL *secure(int fd) {
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    SSL *tls = context ? SSL_new(context) : NULL;
    SSL_CTX_free(context);
    if (!tls || !SSL_set_fd(tls, fd))
        die("OpenSSL cannot be used");
    SSL_set_mode(tls, SSL_MODE_ENABLE_PARTIAL_WRITE);
    SSL_set_read_ahead(tls, 1);
    SSL_set_default_read_buffer_len(tls, READ_AHEAD_BYTES);
    if (SSL_connect(tls) != 1 || fcntl(fd, F_SETFL, O_NONBLOCK) != 0)
        die("the TLS handshake failed");
    return tls;
}

struct stream stream_open(int32_t port, bool has_tls) {
    struct sockaddr_in address = {
        .sin_family = AF_INET,
        .sin_port = htons((uint16_t)port),
        .sin_addr.s_addr = htonl(INADDR_LOOPBACK),
    };
    struct timeval patience = {.tv_sec = PATIENCE_S};
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    if (fd < 0 || setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) != 0 ||
        setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) != 0 ||
        connect(fd, (struct sockaddr *)&address, sizeof(address)) != 0)
        die("connecting to port %d: %s", port, strerror(errno));
    return (struct stream){fd, has_tls ? secure(fd) : NULL};
}

void stream_close(struct stream stream) {
    SSL_free(stream.tls);
    close(stream.fd);
}

size_t stream_send(struct stream stream, const uint8_t *data, size_t size) {
    if (!stream.tls) {
        ssize_t sent = send(stream.fd, data, size, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (sent < 0 && errno != EAGAIN)
            die("sending: %s", strerror(errno));
        return (size_t)MAX(sent, 0);
    }
    size_t sent = 0;
    for (size_t step; sent < size && SSL_write_ex(stream.tls, data + sent, size - sent, &step);)
        sent += step;
    if (sent < size && SSL_get_error(stream.tls, 0) != SSL_ERROR_WANT_WRITE)
        die("sending by TLS failed");
    return sent;
}

static void receive_sealed(SSL *tls, struct buffer *received, size_t wanted) {
    size_t size;
    do {
        if (!SSL_read_ex(tls, buffer_reserve(received, wanted), wanted, &size)) {
            if (SSL_get_error(tls, 0) != SSL_ERROR_WANT_READ)
                die("receiving by TLS failed");
            return;
        }
        received->size += size;
    } while (SSL_has_pending(tls));
}

void stream_receive(struct stream stream, struct buffer *received, size_t wanted, bool may_wait) {
    if (stream.tls) {
        if (may_wait && poll(&(struct pollfd){stream.fd, POLLIN}, 1, PATIENCE_S * 1000) <= 0)
            die("the broker has been silent for %d s", PATIENCE_S);
        receive_sealed(stream.tls, received, wanted);
        return;
    }
    ssize_t size = recv(stream.fd, buffer_reserve(received, wanted), wanted, 0);
    if (size <= 0)
        die("receiving: %s", size == 0 ? "the broker closed the connection" : strerror(errno));
    received->size += (size_t)size;
}
