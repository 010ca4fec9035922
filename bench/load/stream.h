/* A socket to a broker on loopback, with or without TLS. The TLS is OpenSSL's as any client has it,
 * and trusts any certificate. */
#pragma once

#include "base/buffer.h"

enum { PATIENCE_S = 60 };

struct stream {
    int fd;
    struct ssl_st *tls;
};

struct stream stream_open(int32_t port, bool has_tls);
void stream_close(struct stream stream);

/* Returns how much was taken without waiting. What was not must be offered again. */
size_t stream_send(struct stream stream, const uint8_t *data, size_t size);
/* Adds up to `wanted` bytes, or more if TLS has already taken them from the socket. */
void stream_receive(struct stream stream, struct buffer *received, size_t wanted, bool may_wait);
