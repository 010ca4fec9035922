/* net/socket.h: non-blocking TCP sockets. Failures are NETWORK_EXCEPTION, and return -1. */
#pragma once

#include "net/address.h"

/* A size of -1 or 0 leaves that buffer to the kernel, which then fits it to the traffic. */
struct socket_options {
    int send_buffer_bytes, receive_buffer_bytes;
};

/* An empty host means every interface, of both families where the machine has IPv6. A name that has
 * both kinds of address is bound at its IPv4 one, as Java does. `bound` gets the real port. */
MUST_USE int socket_listen(const char *host, int port, int backlog, struct socket_options options,
                           struct address *bound, struct err *err);
/* Leaves errno set, to EAGAIN when nobody is waiting. */
MUST_USE int socket_accept(int listening_fd, struct address *peer);

/* Starts connecting. Once the socket is writable, socket_finish_connect() tells how it went. */
MUST_USE int socket_connect(const struct address *address, struct socket_options options,
                            struct err *err);
MUST_USE bool socket_finish_connect(int fd, struct err *err);
