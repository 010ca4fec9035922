#include "plugin/placer_channel.h"

#include "os/clock.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

enum { MAX_MESSAGE_BYTES = 256 * 1024 * 1024 };

static bool await(struct placer_channel channel, short event, struct err *err) {
    struct pollfd watched[] = {{channel.fd, event}, {channel.interrupt_fd, POLLIN}};
    int64_t left_ms = channel.deadline_ms - clock_now_ms();
    if (left_ms <= 0)
        return fail(err, REQUEST_TIMED_OUT, "its time is up");
    poll(watched, COUNT_OF(watched), (int)MIN(left_ms, INT32_MAX));
    return !watched[1].revents || fail(err, REQUEST_TIMED_OUT, "the node is stopping");
}

static bool transfer(struct placer_channel channel, bool sends, uint8_t *data, size_t size,
                     struct err *err) {
    while (size > 0) {
        ssize_t count = sends ? send(channel.fd, data, size, MSG_DONTWAIT | MSG_NOSIGNAL)
                              : recv(channel.fd, data, size, MSG_DONTWAIT);
        if (count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR))
            return fail(err, NETWORK_EXCEPTION, "it hung up");
        if (count < 0 && !await(channel, sends ? POLLOUT : POLLIN, err))
            return false;
        data += MAX(count, 0);
        size -= (size_t)MAX(count, 0);
    }
    return true;
}

static bool check_size(size_t size, struct err *err) {
    return size <= MAX_MESSAGE_BYTES ||
           fail(err, MESSAGE_TOO_LARGE, "a message has %zu bytes; the limit is %d", size,
                MAX_MESSAGE_BYTES);
}

bool placer_channel_send(struct placer_channel channel, const struct message_type *type,
                         const void *message, struct err *err) {
    struct buffer frame = {0};
    buffer_extend(&frame, sizeof(int32_t));
    message_encode(type, message, 0, &frame, NULL);
    size_t size = frame.size - sizeof(int32_t);
    store_i32(frame.data, (int32_t)size);
    bool ok = check_size(size, err) && transfer(channel, true, frame.data, frame.size, err);
    buffer_free(&frame);
    return ok;
}

bool placer_channel_receive(struct placer_channel channel, const struct message_type *type,
                            struct arena *arena, void *message, struct err *err) {
    uint8_t head[sizeof(int32_t)];
    if (!transfer(channel, false, head, sizeof(head), err))
        return false;
    size_t size = (uint32_t)load_i32(head);
    if (!check_size(size, err))
        return false;
    uint8_t *body = arena_alloc(arena, size);
    struct reader reader = reader_of((struct bytes){body, size});
    return transfer(channel, false, body, size, err) &&
           message_decode(type, &reader, 0, arena, message, err);
}
