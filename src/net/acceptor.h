/* net/acceptor.h: takes the connections that arrive at a listening socket. Threads: its loop's. */
#pragma once

#include "net/address.h"
#include "os/loop.h"

struct acceptor;

/* `accepted` takes the new descriptor. The listening one is borrowed. */
struct acceptor *acceptor_new(struct loop *loop, int listening_fd,
                              void (*accepted)(void *context, int fd, const struct address *peer),
                              void *context);
/* Leaves connections in the backlog for that long. It may be called from `accepted`. */
void acceptor_pause(struct acceptor *acceptor, int64_t delay_ms);
/* Takes NULL. */
void acceptor_free(struct acceptor *acceptor);
