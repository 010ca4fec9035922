/* Opens built-in classes by the last part of their names. All is closed after the test. */
#pragma once

#include "connect/sdk/arena.h"
#include "connect/sdk/config.h"
#include "connect/sdk/error.h"
#include "support/test.h"

struct instance {
    union {
        const klamm_class *class;
        const klamm_converter_class *converter;
        const klamm_transform_class *transform;
        const klamm_predicate_class *predicate;
    };
    klamm_config *config;
    void *state;
};

const klamm_class *find_class(const char *name);
/* With the settings that have the prefix. NULL, with t->err, if validation finds fault. */
struct instance *try_open(struct test *t, const char *name, const struct properties *settings,
                          const char *prefix);
/* The settings are a properties file. */
struct instance *opened(struct test *t, const char *name, const char *settings);
klamm_arena *new_arena(struct test *t);

/* For calls that return a klamm_error. */
#define EXPECT_SUCCESS(call) EXPECT_OK(error_check_take(call, t->err))
#define EXPECT_FAILURE(call, part) EXPECT_ERROR(error_check_take(call, t->err), PLUGIN_FAILED, part)

/* The text so many times over. */
const char *repeated(struct test *t, const char *text, size_t count);
const char *text_of(struct test *t, klamm_bytes bytes);
