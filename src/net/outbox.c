#include "net/outbox.h"

#include "base/shared.h"

#include <errno.h>

/* A larger buffer is given back once sent, so that an idle connection stays small. */
enum { MAX_KEPT_BYTES = 4096 };

void outbox_insert(struct outbox *outbox, size_t position, struct file_range range) {
    ASSERT(range.size > 0 && position > 0 && position <= outbox->buffer.size);
    shared_ref(range.owner);
    ARRAY_PUSH(&outbox->ranges, (struct placed_range){position, range});
}

static enum send_result result_of_short_send(ssize_t count) {
    return count > 0 || (count < 0 && (errno == EAGAIN || errno == EINTR)) ? SENT_SOME
                                                                           : SEND_FAILED;
}

static enum send_result send_bytes(struct outbox *outbox, struct channel *channel, size_t end,
                                   bool has_more, int64_t *total_bytes) {
    if (outbox->sent_bytes == end)
        return SENT_ALL;
    ssize_t count = channel_send(channel, outbox->buffer.data + outbox->sent_bytes,
                                 end - outbox->sent_bytes, has_more);
    outbox->sent_bytes += (size_t)MAX(count, 0);
    *total_bytes += MAX(count, 0);
    return outbox->sent_bytes == end ? SENT_ALL : result_of_short_send(count);
}

/* A file that has become shorter than the range fails: the frame's size can no longer be met. */
static enum send_result send_range(struct file_range *range, struct channel *channel,
                                   int64_t *total_bytes) {
    ssize_t count = range->memory
                        ? channel_send(channel, range->memory + range->position, range->size, false)
                        : channel_send_file(channel, range->fd, &range->position, range->size);
    range->position += range->memory ? MAX(count, 0) : 0;
    range->size -= (size_t)MAX(count, 0);
    *total_bytes += MAX(count, 0);
    return range->size == 0 ? SENT_ALL : result_of_short_send(count);
}

enum send_result outbox_send(struct outbox *outbox, struct channel *channel, int64_t *total_bytes) {
    enum send_result result;
    for (; outbox->sent_ranges < outbox->ranges.count; outbox->sent_ranges++) {
        struct placed_range *next = &outbox->ranges.items[outbox->sent_ranges];
        if ((result = send_bytes(outbox, channel, next->position, true, total_bytes)) != SENT_ALL ||
            (result = send_range(&next->range, channel, total_bytes)) != SENT_ALL)
            return result;
        shared_unref(next->range.owner);
    }
    if ((result = send_bytes(outbox, channel, outbox->buffer.size, false, total_bytes)) != SENT_ALL)
        return result;
    if (outbox->buffer.capacity > MAX_KEPT_BYTES)
        outbox_free(outbox);
    outbox->buffer.size = outbox->sent_bytes = outbox->ranges.count = outbox->sent_ranges = 0;
    if (!channel->tls)
        return SENT_ALL;
    return !channel_flush(channel)       ? SEND_FAILED
           : channel_has_unsent(channel) ? SENT_SOME
                                         : SENT_ALL;
}

size_t outbox_held_bytes(const struct outbox *outbox, const struct channel *channel) {
    if (outbox_is_sent(outbox, channel))
        return 0;
    size_t size = outbox->buffer.capacity + channel_unsent_bytes(channel);
    for (size_t i = outbox->sent_ranges; i < outbox->ranges.count; i++) {
        const struct file_range *range = &outbox->ranges.items[i].range;
        size += sizeof(struct placed_range) + (range->memory ? range->size : 0);
    }
    return size;
}

void outbox_free(struct outbox *outbox) {
    for (size_t i = outbox->sent_ranges; i < outbox->ranges.count; i++)
        shared_unref(outbox->ranges.items[i].range.owner);
    ARRAY_FREE(&outbox->ranges);
    buffer_free(&outbox->buffer);
    *outbox = (struct outbox){0};
}
