/* net/sasl/jansson_library.h: jansson's reader, loaded when a token is first needed, so that a
 * program linked with libklamm.a needs no library but libuv. Threads: any. */
#pragma once

#include "base/err.h"

#include <jansson.h>

#define JANSSON_FUNCTIONS(X)                                                                       \
    X(loadb)                                                                                       \
    X(delete)                                                                                      \
    X(object_get)                                                                                  \
    X(array_size)                                                                                  \
    X(array_get)                                                                                   \
    X(string_value)                                                                                \
    X(number_value)

struct jansson {
#define MEMBER(name) __typeof__(json_##name) *(name);
    JANSSON_FUNCTIONS(MEMBER)
#undef MEMBER
};

/* Fails with INVALID_CONFIG, saying how to install it. */
MUST_USE bool jansson_load(struct err *err);
/* Once it has been loaded. */
const struct jansson *jansson(void);
