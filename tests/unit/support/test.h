/* Unit tests on cmocka. TEST(suite, name) { ... } registers itself and gets `t`.
 * A test program runs all its tests, or those whose "suite.name" contains its argument. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/rng.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#undef fail /* cmocka's; ours is in base/err.h. */
#include "base/err.h"

struct test {
    struct arena *arena; /* Freed, with its deferred cleanups, after the test. */
    struct rng *rng;     /* With the same seed in every run. */
    struct err *err;
};

/* An empty folder that is removed after the test; the same one each time within it. */
const char *test_folder(struct test *t);
/* Everything logged since the test began, one "LEVEL message" a line. */
const char *test_logged(struct test *t);

#define TEST(suite, name)                                                                          \
    static void test_##suite##_##name(struct test *t);                                             \
    __attribute__((constructor)) static void register_##suite##_##name(void) {                     \
        test_register(#suite "." #name, test_##suite##_##name);                                    \
    }                                                                                              \
    static void test_##suite##_##name(__attribute__((unused)) struct test *t)

#define FAIL_TEST(...) test_fail(__FILE__, __LINE__, __VA_ARGS__)
#define EXPECT(condition) ((condition) ? (void)0 : FAIL_TEST("expected %s", #condition))
#define EXPECT_INT(actual, expected)                                                               \
    test_expect_int(__FILE__, __LINE__, #actual, (int64_t)(actual), (int64_t)(expected))
#define EXPECT_TEXT(actual, expected) test_expect_text(__FILE__, __LINE__, actual, expected)
#define EXPECT_CONTAINS(text, part) test_expect_contains(__FILE__, __LINE__, text, part)
/* For calls that take t->err and return false or NULL on failure. */
#define EXPECT_OK(call) ((call) ? (void)0 : FAIL_TEST("%s failed: %s", #call, t->err->message))
#define EXPECT_ERROR(call, expected_code, message_part)                                            \
    (EXPECT(!(call)), EXPECT_CONTAINS(t->err->message, message_part),                              \
     EXPECT_TEXT(kafka_code_name(t->err->code), kafka_code_name(expected_code)))

void test_register(const char *name, void (*run)(struct test *t));
_Noreturn PRINTF_LIKE(3, 4) void test_fail(const char *file, int line, const char *format, ...);
void test_expect_int(const char *file, int line, const char *what, int64_t actual,
                     int64_t expected);
void test_expect_text(const char *file, int line, const char *actual, const char *expected);
void test_expect_contains(const char *file, int line, const char *text, const char *part);
