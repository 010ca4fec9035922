/* net/inbox.h: the bytes received on one socket, cut into frames.
 *
 * Memory follows what has arrived, never what a size field promises. An inbox borrows a large
 * buffer from its loop's spares while it is being read, and an idle one holds none. */
#pragma once

#include "net/channel.h"

enum { MAX_SPARE_BUFFERS = 8 };

/* One per loop. A zeroed one is ready. */
struct spare_buffers {
    struct buffer items[MAX_SPARE_BUFFERS];
    int count;
};

void spare_buffers_free(struct spare_buffers *spares);

/* A zeroed inbox is empty and ready. */
struct inbox {
    struct buffer buffer;
    size_t start; /* Of the first frame that has not been consumed. */
};

/* One channel_receive(), for an inbox without a whole frame. */
enum receive_result inbox_receive(struct inbox *inbox, struct channel *channel,
                                  struct spare_buffers *spares, struct err *err);
/* The first frame without its size, or null if it has not all arrived. Its bytes may be changed,
 * and stay in place until the next inbox_receive() or inbox_rest(). Fails on a size that is
 * negative or over the limit. */
MUST_USE bool inbox_peek(const struct inbox *inbox, int32_t limit_bytes, struct bytes *frame,
                         struct err *err);
void inbox_consume(struct inbox *inbox, struct bytes frame);
/* Gives back what memory it can, before the loop turns to other sockets. */
void inbox_rest(struct inbox *inbox, struct spare_buffers *spares);
void inbox_free(struct inbox *inbox);
