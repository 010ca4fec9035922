/* base/err.h: a failure, as a Kafka error code and a message that says what was found and what was
 * expected. It lives on the caller's stack and is meaningful only after a call has failed. */
#pragma once

#include "base/base.h"

enum kafka_code {
#define KAFKA_CODE(name, number, retriable) name = (number),
#include "base/kafka_codes.def"
#undef KAFKA_CODE
};

struct err {
    enum kafka_code code;
    char message[508];
};

/* Fills in `err` and yields false, so that `return fail(err, CODE, "...")` ends a function. */
#define fail(err, code, ...) err_failed((err_set(err, code, __VA_ARGS__), 0))
/* The same for a failed system call: the text of errno follows the message. */
#define fail_errno(err, code, ...) err_failed((err_set_errno(err, code, __VA_ARGS__), 0))
/* Puts "CONTEXT: " before the message and yields false. */
#define err_prefix(err, ...) err_failed((err_add_context(err, __VA_ARGS__), 0))

PRINTF_LIKE(3, 4) void err_set(struct err *err, enum kafka_code code, const char *format, ...);
PRINTF_LIKE(3, 4)
void err_set_errno(struct err *err, enum kafka_code code, const char *format, ...);
PRINTF_LIKE(2, 3) void err_add_context(struct err *err, const char *format, ...);

/* Analyzers do not look into variadic functions; through this one they see the false. */
static inline bool err_failed(int ignored) {
    (void)ignored;
    return false;
}

/* Both take any number that a peer may send. */
const char *kafka_code_name(int code);
bool kafka_code_is_retriable(int code);
