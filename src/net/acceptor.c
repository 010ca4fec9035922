#include "net/acceptor.h"

#include "base/logger.h"
#include "net/socket.h"

#include <errno.h>

enum { MAX_ACCEPTS_PER_ROUND = 64, PAUSE_MS = 100 };

struct acceptor {
    struct loop *loop;
    int fd;
    struct watch *watch;
    struct timer pause;
    bool is_failing;
    void (*accepted)(void *context, int fd, const struct address *peer);
    void *context;
};

static void resume(struct timer *timer) {
    watch_set(CONTAINER_OF(timer, struct acceptor, pause)->watch, WATCH_READ);
}

void acceptor_pause(struct acceptor *acceptor, int64_t delay_ms) {
    watch_set(acceptor->watch, 0);
    timer_start(acceptor->loop, &acceptor->pause, delay_ms, resume);
}

/* Without descriptors or memory the socket stays readable, so only a pause stops a busy loop. */
static void pause_after_failure(struct acceptor *acceptor) {
    struct err err;
    fail_errno(&err, NETWORK_EXCEPTION, "cannot accept connections for now");
    if (!acceptor->is_failing)
        LOG_WARN("%s", err.message);
    acceptor->is_failing = true;
    acceptor_pause(acceptor, PAUSE_MS);
}

static void accept_waiting(void *context, int events) {
    (void)events;
    struct acceptor *acceptor = context;
    for (int i = 0; i < MAX_ACCEPTS_PER_ROUND && !timer_is_running(&acceptor->pause); i++) {
        struct address peer;
        int fd = socket_accept(acceptor->fd, &peer);
        if (fd < 0) {
            if (errno != EAGAIN && errno != EINTR && errno != ECONNABORTED)
                pause_after_failure(acceptor);
            return;
        }
        acceptor->is_failing = false;
        acceptor->accepted(acceptor->context, fd, &peer);
    }
}

struct acceptor *acceptor_new(struct loop *loop, int listening_fd,
                              void (*accepted)(void *context, int fd, const struct address *peer),
                              void *context) {
    struct acceptor *acceptor = NEW(struct acceptor);
    *acceptor = (struct acceptor){
        .loop = loop, .fd = listening_fd, .accepted = accepted, .context = context};
    acceptor->watch = watch_new(loop, listening_fd, accept_waiting, acceptor);
    watch_set(acceptor->watch, WATCH_READ);
    return acceptor;
}

void acceptor_free(struct acceptor *acceptor) {
    if (!acceptor)
        return;
    timer_stop(acceptor->loop, &acceptor->pause);
    watch_free(acceptor->watch);
    free(acceptor);
}
