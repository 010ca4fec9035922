#include "cli/lines.h"

#include "cli/command.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>

struct bytes lines_separator(const char *path, const char *option, struct arena *arena) {
    if (!option)
        return NULL_BYTES;
    if (!*option || strchr(option, '\n'))
        command_usage_error(path,
                            "--key-separator needs at least one character, and no line break");
    char *separator = arena_text(arena, option), *end = separator;
    for (; *option; option++) {
        bool is_tab = option[0] == '\\' && option[1] == 't';
        *end++ = (char)(is_tab ? '\t' : *option);
        option += is_tab;
    }
    return (struct bytes){(const uint8_t *)separator, (size_t)(end - separator)};
}

/* A signal handler has no other way to find these. */
static atomic_bool is_interrupted;
static _Atomic(void (*)(void *)) signal_hook;
static _Atomic(void *) signal_context;

static void handle_signal(int number) {
    (void)number;
    int saved_errno = errno;
    signal(SIGINT, SIG_DFL);
    signal(SIGTERM, SIG_DFL);
    is_interrupted = true;
    void (*hook)(void *) = signal_hook;
    if (hook)
        hook(signal_context);
    errno = saved_errno;
}

void lines_catch_signals(void) {
    struct sigaction action = {.sa_handler = handle_signal};
    sigemptyset(&action.sa_mask);
    ASSERT(sigaction(SIGINT, &action, NULL) == 0 && sigaction(SIGTERM, &action, NULL) == 0);
}

void lines_on_signal(void (*hook)(void *context), void *context) {
    signal_hook = NULL;
    signal_context = context;
    signal_hook = hook;
}

bool lines_interrupted(void) { return is_interrupted; }

bool lines_wait(int fd, short events) {
    /* They stay blocked from the test of the flag to the start of the wait. */
    sigset_t ours, before;
    sigemptyset(&ours);
    sigaddset(&ours, SIGINT);
    sigaddset(&ours, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &ours, &before);
    struct pollfd wanted = {.fd = fd, .events = events};
    while (!is_interrupted && ppoll(&wanted, 1, NULL, &before) < 0 && errno == EINTR)
        continue;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return !is_interrupted;
}
