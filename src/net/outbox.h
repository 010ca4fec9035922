/* net/outbox.h: what is waiting to be sent on one socket: bytes, with ranges of files between them
 * that the kernel sends straight from its page cache. A zeroed outbox is empty and ready. */
#pragma once

#include "base/array.h"
#include "net/channel.h"

struct file_range {
    int fd;
    int64_t position;
    size_t size;
    const void *owner;     /* A shared value that keeps the descriptor open. */
    const uint8_t *memory; /* If it is set, it stands in for the file. */
};

struct placed_range {
    size_t position;
    struct file_range range;
};

struct outbox {
    struct buffer buffer; /* Append to it directly. */
    size_t sent_bytes;
    ARRAY(struct placed_range) ranges;
    size_t sent_ranges;
};

/* Has `range` sent before the buffer's byte at `position`. Positions must not decrease. The
 * outbox holds a reference to the owner until then. */
void outbox_insert(struct outbox *outbox, size_t position, struct file_range range);

enum send_result { SENT_ALL, SENT_SOME, SEND_FAILED };
/* Sends what the socket will take, what the channel holds included, and adds the amount to
 * `*total_bytes`. */
enum send_result outbox_send(struct outbox *outbox, struct channel *channel, int64_t *total_bytes);
/* The memory that it and the channel hold for what is unsent. */
size_t outbox_held_bytes(const struct outbox *outbox, const struct channel *channel);
void outbox_free(struct outbox *outbox);

static inline bool outbox_is_sent(const struct outbox *outbox, const struct channel *channel) {
    return outbox->buffer.size == 0 && !(channel->tls && channel_has_unsent(channel));
}
