#include "base/shared.h"
#include "net/inbox.h"
#include "net/outbox.h"
#include "os/file.h"
#include "protocol/wire.h"
#include "support/test.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

struct pipe {
    int fds[2];
    struct inbox inbox;
    struct outbox outbox;
    struct spare_buffers spares;
};

static void pipe_free(void *subject) {
    struct pipe *pipe = subject;
    inbox_free(&pipe->inbox);
    outbox_free(&pipe->outbox);
    spare_buffers_free(&pipe->spares);
    close(pipe->fds[0]);
    close(pipe->fds[1]);
}

static struct pipe *pipe_new(struct test *t) {
    struct pipe *pipe = ARENA_NEW(t->arena, struct pipe);
    EXPECT(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pipe->fds) == 0);
    arena_defer(t->arena, pipe_free, pipe);
    return pipe;
}

/* Sends and receives by turns until a whole frame has come. */
static struct bytes next_frame(struct test *t, struct pipe *pipe) {
    for (;;) {
        struct bytes frame;
        EXPECT_OK(inbox_peek(&pipe->inbox, INT32_MAX, &frame, t->err));
        if (frame.data) {
            inbox_consume(&pipe->inbox, frame);
            return frame;
        }
        if (rng_below(t->rng, 2))
            inbox_rest(&pipe->inbox, &pipe->spares);
        EXPECT(outbox_send(&pipe->outbox, &(struct channel){pipe->fds[0]}, &(int64_t){0}) !=
               SEND_FAILED);
        EXPECT(inbox_receive(&pipe->inbox, &(struct channel){pipe->fds[1]}, &pipe->spares,
                             t->err) <= RECEIVED_ALL);
    }
}

TEST(inbox, frames_of_every_size_arrive_whole_and_in_order) {
    enum { COUNT = 100 };
    struct pipe *pipe = pipe_new(t);
    struct bytes sent[COUNT];
    for (int i = 0; i < COUNT; i++) {
        size_t size = rng_below(t->rng, (uint64_t)1 << rng_below(t->rng, 23));
        uint8_t *data = arena_alloc(t->arena, size);
        rng_fill(t->rng, data, size);
        sent[i] = (struct bytes){data, size};
        write_i32(&pipe->outbox.buffer, (int32_t)size);
        buffer_append(&pipe->outbox.buffer, data, size);
    }
    for (int i = 0; i < COUNT; i++)
        EXPECT(bytes_equal(next_frame(t, pipe), sent[i]));
    inbox_rest(&pipe->inbox, &pipe->spares);
    EXPECT_INT(pipe->inbox.buffer.capacity, 0);
}

TEST(inbox, a_size_alone_holds_no_memory_and_one_over_the_limit_is_refused) {
    struct pipe *pipe = pipe_new(t);
    struct bytes frame;
    EXPECT(write(pipe->fds[0], "\x05\0\0\0abc", 7) == 7);
    for (int i = 0; i < 3; i++) {
        EXPECT_INT(
            inbox_receive(&pipe->inbox, &(struct channel){pipe->fds[1]}, &pipe->spares, t->err),
            RECEIVED_ALL);
        EXPECT(pipe->inbox.buffer.capacity <= 128 * KIB);
        inbox_rest(&pipe->inbox, &pipe->spares);
        EXPECT(pipe->inbox.buffer.capacity <= 64);
    }
    EXPECT_ERROR(inbox_peek(&pipe->inbox, 1000, &frame, t->err), INVALID_REQUEST,
                 "claims 83886080 bytes but the limit is 1000");
}

static void forget(void *value) { (void)value; }

TEST(outbox, ranges_of_a_file_go_between_the_bytes_and_are_then_released) {
    const char *path = arena_printf(t->arena, "%s/file", test_folder(t));
    EXPECT_OK(file_replace(path, bytes_of_text("0123456789"), UNSYNCED, t->err));
    int fd = file_open(path, O_RDONLY, t->err);
    struct shared owner;
    shared_init(&owner, forget);
    struct pipe *pipe = pipe_new(t);
    write_i32(&pipe->outbox.buffer, 8);
    buffer_append(&pipe->outbox.buffer, "abc", 3);
    outbox_insert(&pipe->outbox, 5, (struct file_range){fd, 7, 3, &owner});
    outbox_insert(&pipe->outbox, 7, (struct file_range){fd, 1, 2, &owner});
    EXPECT(!shared_is_unique(&owner));
    EXPECT(bytes_equal(next_frame(t, pipe), bytes_of_text("a789bc12")));
    EXPECT(shared_is_unique(&owner) && outbox_is_sent(&pipe->outbox, &(struct channel){0}));

    write_i32(&pipe->outbox.buffer, 1);
    outbox_insert(&pipe->outbox, 4, (struct file_range){fd, 10, 1, &owner});
    EXPECT_INT(outbox_send(&pipe->outbox, &(struct channel){pipe->fds[0]}, &(int64_t){0}),
               SEND_FAILED);
    outbox_free(&pipe->outbox);
    EXPECT(shared_is_unique(&owner));
    file_close(fd);
}
