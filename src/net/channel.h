/* net/channel.h: a non-blocking socket, with or without TLS. Threads: one at a time.
 *
 * With TLS, bytes may wait inside the channel in either direction, where no watch on the socket
 * sees them. Its owner asks channel_has_unread() and channel_has_unsent(). */
#pragma once

#include "net/tls_source.h"

#include <sys/types.h>

struct channel {
    int fd;
    struct tls *tls; /* NULL without. */
};

/* `host` is the server that a client is for. The handshake goes on as the channel is read. */
void channel_secure(struct channel *channel, struct tls_source *source, const char *host);
/* Closes the socket too, if there is one, and leaves -1. */
void channel_close(struct channel *channel);

enum receive_result {
    RECEIVED_SOME, /* More may be waiting. */
    RECEIVED_ALL,  /* That was all there is for now, perhaps nothing. */
    RECEIVED_END,  /* The peer will send no more. */
    RECEIVE_FAILED,
};

/* Adds up to `wanted` bytes to the buffer, which has room for them. A fault of TLS is
 * SASL_AUTHENTICATION_FAILED, and any other NETWORK_EXCEPTION. */
enum receive_result channel_receive(struct channel *channel, struct buffer *buffer, size_t wanted,
                                    struct err *err);
/* As send(). With TLS the bytes may be held back until a flush, and with `has_more` until the next
 * call. */
ssize_t channel_send(struct channel *channel, const uint8_t *data, size_t size, bool has_more);
/* As sendfile(). */
ssize_t channel_send_file(struct channel *channel, int fd, int64_t *position, size_t size);
/* Sends what the socket will take of what is unsent. Fails with errno set. */
MUST_USE bool channel_flush(struct channel *channel);

bool channel_has_unread(const struct channel *channel);
size_t channel_unsent_bytes(const struct channel *channel);
static inline bool channel_has_unsent(const struct channel *channel) {
    return channel_unsent_bytes(channel) > 0;
}
/* Whether it may be sent on: any handshake has ended. */
bool channel_is_established(const struct channel *channel);

/* Appends the subject of the peer's certificate, as Java writes one. False if it showed none. */
MUST_USE bool channel_describe_peer(const struct channel *channel, struct buffer *subject);
