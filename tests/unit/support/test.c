#include "support/test.h"

#include "base/array.h"
#include "base/logger.h"
#include "base/text.h"
#include "os/file.h"
#include "os/thread.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

struct test_case {
    struct test test;
    const char *name;
    void (*run)(struct test *t);
    struct arena arena;
    struct rng rng;
    struct err err;
    char *folder;
    pthread_mutex_t logged_mutex;
    struct buffer logged;
};

static ARRAY(struct test_case) cases;

void test_register(const char *name, void (*run)(struct test *t)) {
    ARRAY_PUSH(&cases, (struct test_case){.name = name, .run = run});
}

const char *test_folder(struct test *t) {
    struct test_case *test_case = CONTAINER_OF(t, struct test_case, test);
    if (!test_case->folder) {
        const char *parent = getenv("TMPDIR");
        test_case->folder = text_printf("%s/klamm-test-XXXXXX", parent ? parent : "/tmp");
        EXPECT(mkdtemp(test_case->folder));
    }
    return test_case->folder;
}

static void record_message(void *context, enum logger_level level, const char *message) {
    static const char *const names[] = {"DEBUG", "INFO", "WARN", "ERROR"};
    struct test_case *test_case = context;
    mutex_lock(&test_case->logged_mutex);
    buffer_printf(&test_case->logged, "%s %s\n", names[level], message);
    mutex_unlock(&test_case->logged_mutex);
}

const char *test_logged(struct test *t) {
    struct test_case *test_case = CONTAINER_OF(t, struct test_case, test);
    mutex_lock(&test_case->logged_mutex);
    const char *text = arena_text(t->arena, buffer_text(&test_case->logged));
    mutex_unlock(&test_case->logged_mutex);
    return text;
}

void test_fail(const char *file, int line, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vprint_error(format, arguments);
    va_end(arguments);
    print_error("\n");
    _fail(file, line);
    abort();
}

void test_expect_int(const char *file, int line, const char *what, int64_t actual,
                     int64_t expected) {
    if (actual != expected)
        test_fail(file, line, "%s is %" PRId64 ", expected %" PRId64, what, actual, expected);
}

void test_expect_text(const char *file, int line, const char *actual, const char *expected) {
    if (!text_equal(actual, expected))
        test_fail(file, line, "found:\n%s\nexpected:\n%s", actual ? actual : "(null)",
                  expected ? expected : "(null)");
}

void test_expect_contains(const char *file, int line, const char *text, const char *part) {
    if (!text || !strstr(text, part))
        test_fail(file, line, "found:\n%s\nexpected it to contain:\n%s", text ? text : "(null)",
                  part);
}

static void run_case(void **state) {
    struct test_case *test_case = *state;
    test_case->rng = rng_from_seed(1);
    test_case->test = (struct test){&test_case->arena, &test_case->rng, &test_case->err};
    mutex_init(&test_case->logged_mutex);
    logger_set_sink(record_message, test_case);
    test_case->run(&test_case->test);
}

static int tear_down(void **state) {
    struct test_case *test_case = *state;
    arena_free(&test_case->arena);
    logger_set_sink(NULL, NULL);
    buffer_free(&test_case->logged);
    bool ok = !test_case->folder || folder_remove(test_case->folder, &test_case->err);
    free(test_case->folder);
    return ok ? 0 : -1;
}

/* No test may find the user's credentials, or ask an instance's metadata service for some. */
static void keep_away_from_aws(void) {
    for (char **entry = environ; *entry;) {
        char *name = strndup(*entry, strcspn(*entry, "="));
        bool is_dropped = strncmp(name, "AWS_", 4) == 0 && getenv(name) && unsetenv(name) == 0;
        entry = is_dropped ? environ : entry + 1;
        free(name);
    }
    setenv("AWS_EC2_METADATA_DISABLED", "true", 1);
    setenv("AWS_SHARED_CREDENTIALS_FILE", "/dev/null", 1);
    setenv("AWS_CONFIG_FILE", "/dev/null", 1);
}

int main(int argc, char **argv) {
    keep_away_from_aws();
    ARRAY(struct CMUnitTest) chosen = {0};
    for (size_t i = 0; i < cases.count; i++)
        if (argc < 2 || strstr(cases.items[i].name, argv[1]))
            ARRAY_PUSH(&chosen, (struct CMUnitTest){cases.items[i].name, run_case, NULL, tear_down,
                                                    &cases.items[i]});
    if (chosen.count == 0) {
        fprintf(stderr, "no test matches\n");
        return 1;
    }
    int failures = _cmocka_run_group_tests(argv[0], chosen.items, chosen.count, NULL, NULL);
    ARRAY_FREE(&chosen);
    ARRAY_FREE(&cases);
    return failures != 0;
}
