#include "os/signals.h"

#include "base/base.h"

#include <errno.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>

static int stop_fd = -1;

static void note_stop(int number) {
    (void)number;
    int saved = errno;
    uint64_t one = 1;
    (void)!write(stop_fd, &one, sizeof(one));
    errno = saved;
}

int signals_catch_stop(void) {
    ASSERT(stop_fd < 0);
    stop_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    ASSERT(stop_fd >= 0);
    struct sigaction once = {.sa_handler = note_stop, .sa_flags = (int)(SA_RESTART | SA_RESETHAND)};
    ASSERT(sigaction(SIGTERM, &once, NULL) == 0 && sigaction(SIGINT, &once, NULL) == 0);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    return stop_fd;
}
