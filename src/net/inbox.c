#include "net/inbox.h"

#include "protocol/frame.h"

enum {
    READ_BYTES = 128 * 1024, /* Takes in several pipelined batches of Java's default size. */
    /* A large frame is read up to its end and only a little past it, since what follows it has to
     * be moved to the front afterwards. */
    LOOKAHEAD_BYTES = 512,
    MAX_SPARE_BYTES = 2 * 1024 * 1024,
    MAX_WASTE_FACTOR = 16, /* A resting inbox holds at most this many times its contents. */
};

void spare_buffers_free(struct spare_buffers *spares) {
    while (spares->count > 0)
        buffer_free(&spares->items[--spares->count]);
}

/* Moves the unconsumed bytes into `to`, and returns the buffer that they were in. */
static struct buffer move_to(struct inbox *inbox, struct buffer to) {
    struct buffer from = inbox->buffer;
    to.size = 0;
    if (from.size > inbox->start)
        buffer_append(&to, from.data + inbox->start, from.size - inbox->start);
    *inbox = (struct inbox){.buffer = to};
    return from;
}

/* How much to ask the socket for, given that the unconsumed bytes start the buffer. */
static size_t wanted_bytes(const struct buffer *buffer) {
    if (buffer->size < FRAME_SIZE_BYTES)
        return READ_BYTES - buffer->size;
    size_t frame_end = FRAME_SIZE_BYTES + (size_t)load_i32(buffer->data);
    ASSERT(frame_end > buffer->size);
    size_t believable = MAX(buffer->capacity, 2 * buffer->size);
    return MIN(MAX(frame_end + LOOKAHEAD_BYTES, READ_BYTES), MAX(believable, READ_BYTES)) -
           buffer->size;
}

enum receive_result inbox_receive(struct inbox *inbox, struct channel *channel,
                                  struct spare_buffers *spares, struct err *err) {
    if (inbox->buffer.capacity < READ_BYTES && spares->count > 0) {
        struct buffer small = move_to(inbox, spares->items[--spares->count]);
        buffer_free(&small);
    }
    struct buffer *buffer = &inbox->buffer;
    buffer_drop_front(buffer, inbox->start);
    inbox->start = 0;

    size_t wanted = wanted_bytes(buffer);
    if (buffer->capacity < buffer->size + wanted) { /* Exactly: doubling would overshoot. */
        buffer->capacity = buffer->size + wanted;
        buffer->data = memory_resize(buffer->data, buffer->capacity);
    }
    return channel_receive(channel, buffer, wanted, err);
}

bool inbox_peek(const struct inbox *inbox, int32_t limit_bytes, struct bytes *frame,
                struct err *err) {
    *frame = NULL_BYTES;
    size_t available = inbox->buffer.size - inbox->start;
    if (available < FRAME_SIZE_BYTES)
        return true;
    const uint8_t *start = inbox->buffer.data + inbox->start;
    int32_t size = load_i32(start);
    if (size < 0 || size > limit_bytes) {
        const char *hint = start[0] == 0x16 && start[1] == 0x03 ? " (it looks like TLS)"
                           : memcmp(start, "GET ", 4) == 0      ? " (it looks like HTTP)"
                                                                : "";
        return fail(err, INVALID_REQUEST, "a frame claims %d bytes but the limit is %d%s", size,
                    limit_bytes, hint);
    }
    if (available - FRAME_SIZE_BYTES >= (size_t)size)
        *frame = (struct bytes){start + FRAME_SIZE_BYTES, (size_t)size};
    return true;
}

void inbox_consume(struct inbox *inbox, struct bytes frame) {
    inbox->start += FRAME_SIZE_BYTES + frame.size;
}

void inbox_rest(struct inbox *inbox, struct spare_buffers *spares) {
    size_t capacity = inbox->buffer.capacity, held = inbox->buffer.size - inbox->start;
    if (held * MAX_WASTE_FACTOR >= capacity)
        return;
    struct buffer large = move_to(inbox, (struct buffer){0});
    if (capacity >= READ_BYTES && capacity <= MAX_SPARE_BYTES && spares->count < MAX_SPARE_BUFFERS)
        spares->items[spares->count++] = large;
    else
        buffer_free(&large);
}

void inbox_free(struct inbox *inbox) {
    buffer_free(&inbox->buffer);
    inbox->start = 0;
}
