#include "os/child.h"
#include "support/test.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

static void free_child(void *child) { child_free(child); }

static struct child *start_shell(struct test *t, const char *script) {
    struct child_options options = {
        .program = "/bin/sh",
        .arguments = (const char *[]){"sh", "-c", script, NULL},
        .environment = (const char *[]){"GIVEN=yes", "PATH=/usr/bin:/bin", NULL},
        .folder = "/usr",
        .captures_output = true,
    };
    struct child *child = child_start(&options, t->err);
    EXPECT_OK(child);
    arena_defer(t->arena, free_child, child);
    return child;
}

static const char *output_of(struct test *t, struct child *child) {
    EXPECT(child_wait(child, MINUTE_MS));
    char *text = arena_zeroed(t->arena, 1000, 1);
    EXPECT(read(child_output_fd(child), text, 999) >= 0);
    return text;
}

TEST(child, runs_where_and_with_what_it_is_told) {
    setenv("NOT_GIVEN", "yes", 1);
    struct child *child = start_shell(t, "echo $GIVEN,$NOT_GIVEN; pwd >&2; exit 3");
    EXPECT_TEXT(output_of(t, child), "yes,\n/usr\n");
    EXPECT_TEXT(child_ending(child).text, "exited with status 3");
    EXPECT(!child_ending(child).is_success);
}

TEST(child, inherits_no_descriptor_even_one_that_is_not_marked) {
    int fd = fcntl(STDERR_FILENO, F_DUPFD, 20);
    struct child *child = start_shell(t, "ls /proc/$$/fd");
    close(fd);
    EXPECT_TEXT(output_of(t, child), "0\n1\n2\n");
    EXPECT(child_ending(child).is_success);
}

TEST(child, takes_signals_that_its_parent_ignores) {
    void (*previous)(int) = signal(SIGTERM, SIG_IGN);
    struct child *child = start_shell(t, "exec sleep 100");
    signal(SIGTERM, previous);
    EXPECT(!child_wait(child, 0));
    child_signal(child, SIGTERM);
    EXPECT(child_wait(child, MINUTE_MS));
    EXPECT_CONTAINS(child_ending(child).text, "was killed by signal 15");
}

TEST(child, program_that_cannot_be_run_is_an_error) {
    struct child_options options = {.program = "/no/such",
                                    .arguments = (const char *[]){"x", NULL}};
    EXPECT_ERROR(child_start(&options, t->err), UNKNOWN_SERVER_ERROR,
                 "cannot run /no/such: No such file");
}

TEST(child, programs_are_found_as_a_shell_would) {
    char *path = child_find_program("sh");
    EXPECT(path && path[0] == '/');
    EXPECT_CONTAINS(path, "bin/sh");
    free(path);
    EXPECT(!child_find_program("no-such-program"));
    EXPECT(!child_find_program("/etc/passwd"));
    EXPECT(!child_find_program("/usr"));
}
