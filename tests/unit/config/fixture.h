/* Everything that these return is released when the test ends. */
#pragma once

#include "support/test.h"

#include "config/broker_config.h"

/* NULL, with t->err set, on failure. */
struct properties *parse_bytes(struct test *t, struct bytes contents);
struct properties *parsed(struct test *t, const char *text);
struct broker_config *try_load_sources(struct test *t, struct config_sources sources);
/* From a file called s.properties. */
struct broker_config *try_load(struct test *t, const char *text);
struct broker_config *loaded(struct test *t, const char *text);
struct broker_config *with_dynamic(struct test *t, const struct broker_config *base,
                                   const char *cluster, const char *broker);
