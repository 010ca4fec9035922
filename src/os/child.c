#include "os/child.h"

#include "base/text.h"
#include "os/clock.h"
#include "os/file.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { WAIT_STEP_MS = 2, REPORT_FD = CHILD_CHANNEL_FD + 1, EXIT_NOT_EXECUTED = 127 };

struct child {
    pid_t id;
    int output_fd, channel_fd;
    bool has_ended;
    int status;
};

/* The child's ends; the first two may be -1. */
struct ends {
    int output_fd, channel_fd, report_fd;
};

/* Links are kept, since a program may go by the name that it is called. */
static char *program_at(const char *folder, size_t folder_length, const char *name) {
    char *path =
        text_printf("%.*s%s%s", (int)folder_length, folder, folder_length ? "/" : "", name);
    char *absolute = NULL;
    if (file_is_regular(path) && access(path, X_OK) == 0) {
        char *current = path[0] == '/' ? NULL : get_current_dir_name();
        absolute = current ? text_printf("%s/%s", current, path) : text_copy(path);
        free(current);
    }
    free(path);
    return absolute;
}

char *child_find_program(const char *name) {
    if (strchr(name, '/'))
        return program_at("", 0, name);
    const char *folders = getenv("PATH");
    for (folders = folders ? folders : "/usr/local/bin:/usr/bin:/bin";; folders++) {
        size_t length = strcspn(folders, ":");
        char *path = program_at(folders, length, name);
        folders += length;
        if (path || *folders == '\0')
            return path;
    }
}

/* From here to exec, other threads' locks may be held for ever: only system calls are safe. */

static bool arrange_descriptors(struct ends *ends, long fd_limit) {
    int null_fd = open("/dev/null", O_RDONLY);
    if (null_fd < 0 || dup2(null_fd, STDIN_FILENO) < 0)
        return false;
    if (ends->output_fd >= 0 &&
        (dup2(ends->output_fd, STDOUT_FILENO) < 0 || dup2(ends->output_fd, STDERR_FILENO) < 0))
        return false;
    /* Out of the way first, as either may have the number that the other is to get. */
    int report_fd = fcntl(ends->report_fd, F_DUPFD_CLOEXEC, REPORT_FD + 1);
    if (report_fd < 0)
        return false;
    ends->report_fd = report_fd;
    if (ends->channel_fd < 0)
        close(CHILD_CHANNEL_FD);
    else if (dup2(ends->channel_fd, CHILD_CHANNEL_FD) < 0 ||
             fcntl(CHILD_CHANNEL_FD, F_SETFD, 0) < 0)
        return false;
    if (dup3(report_fd, REPORT_FD, O_CLOEXEC) < 0)
        return false;
    ends->report_fd = REPORT_FD;
    if (close_range(REPORT_FD + 1, ~0u, 0) != 0) /* Before Linux 5.9. */
        for (long fd = REPORT_FD + 1; fd < fd_limit; fd++)
            close((int)fd);
    return true;
}

static void reset_signals(void) {
    struct sigaction usual = {.sa_handler = SIG_DFL};
    for (int number = 1; number < NSIG; number++)
        sigaction(number, &usual, NULL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

static _Noreturn void become_program(const struct child_options *options, pid_t parent,
                                     struct ends ends, long fd_limit) {
    /* The parent may have died before the kernel was asked to watch it. */
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent && setpgid(0, 0) == 0 &&
        arrange_descriptors(&ends, fd_limit) && (!options->folder || chdir(options->folder) == 0)) {
        reset_signals();
        execve(options->program, (char *const *)options->arguments,
               options->environment ? (char *const *)options->environment : environ);
    }
    int number = errno;
    (void)!write(ends.report_fd, &number, sizeof(number));
    _exit(EXIT_NOT_EXECUTED);
}

/* Signals are blocked meanwhile, so that none of this process's handlers runs in the child. */
static pid_t fork_program(const struct child_options *options, struct ends ends) {
    pid_t parent = getpid();
    long fd_limit = sysconf(_SC_OPEN_MAX);
    sigset_t all, previous;
    sigfillset(&all);
    ASSERT(pthread_sigmask(SIG_SETMASK, &all, &previous) == 0);
    pid_t id = fork();
    if (id == 0)
        become_program(options, parent, ends, fd_limit);
    ASSERT(pthread_sigmask(SIG_SETMASK, &previous, NULL) == 0);
    return id;
}

/* A successful exec closes the pipe with nothing written. */
static int read_report(int fd) {
    int number = 0;
    while (read(fd, &number, sizeof(number)) < 0 && errno == EINTR)
        continue;
    return number;
}

struct child *child_start(const struct child_options *options, struct err *err) {
    int report[2] = {-1, -1}, output[2] = {-1, -1}, channel[2] = {-1, -1};
    bool has_pipes =
        pipe2(report, O_CLOEXEC) == 0 &&
        (!options->captures_output ||
         (pipe2(output, O_CLOEXEC) == 0 && fcntl(output[0], F_SETFL, O_NONBLOCK) == 0)) &&
        (!options->has_channel || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel) == 0);
    pid_t id =
        has_pipes ? fork_program(options, (struct ends){output[1], channel[1], report[1]}) : -1;
    int number = errno;
    file_close(report[1]);
    file_close(output[1]);
    file_close(channel[1]);
    if (id > 0)
        number = read_report(report[0]);
    file_close(report[0]);

    struct child *child = NEW(struct child);
    *child = (struct child){
        .id = id, .output_fd = output[0], .channel_fd = channel[0], .has_ended = id < 0};
    if (id > 0 && number == 0)
        return child;
    child_free(child);
    errno = number;
    fail_errno(err, UNKNOWN_SERVER_ERROR, "cannot run %s", options->program);
    return NULL;
}

/* ECHILD, where SIGCHLD is ignored, means that it has ended too. */
static bool reap(struct child *child, int flags) {
    while (!child->has_ended) {
        pid_t found = waitpid(child->id, &child->status, flags);
        if (found == 0)
            return false;
        child->has_ended = found > 0 || errno != EINTR;
    }
    return true;
}

void child_free(struct child *child) {
    if (!child)
        return;
    child_signal(child, SIGKILL);
    reap(child, 0);
    file_close(child->output_fd);
    file_close(child->channel_fd);
    free(child);
}

pid_t child_id(const struct child *child) { return child->id; }

int child_output_fd(const struct child *child) { return child->output_fd; }

int child_channel_fd(const struct child *child) { return child->channel_fd; }

void child_close_channel(struct child *child) {
    file_close(child->channel_fd);
    child->channel_fd = -1;
}

void child_signal(struct child *child, int number) {
    if (!child->has_ended)
        kill(child->id, number);
}

bool child_wait(struct child *child, int64_t timeout_ms) {
    int64_t deadline_ms = add_saturating(clock_now_ms(), timeout_ms);
    while (!reap(child, WNOHANG) && clock_now_ms() < deadline_ms)
        poll(NULL, 0, WAIT_STEP_MS);
    return child->has_ended;
}

struct child_ending child_ending(const struct child *child) {
    ASSERT(child->has_ended);
    int status = child->status;
    struct child_ending ending = {.is_success = WIFEXITED(status) && WEXITSTATUS(status) == 0};
    if (WIFSIGNALED(status))
        snprintf(ending.text, sizeof(ending.text), "was killed by signal %d (%s)", WTERMSIG(status),
                 strsignal(WTERMSIG(status)));
    else
        snprintf(ending.text, sizeof(ending.text), "exited with status %d", WEXITSTATUS(status));
    return ending;
}
