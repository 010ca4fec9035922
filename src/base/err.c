#include "base/err.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

/* The arguments may include the message that is being replaced, so it is built on the side. */
PRINTF_LIKE(3, 0)
static void set_message(struct err *err, const char *cause, const char *format, va_list arguments) {
    ASSERT(err);
    char message[sizeof(err->message)] = "";
    int length = vsnprintf(message, sizeof(message), format, arguments);
    if (cause && length >= 0 && (size_t)length < sizeof(message))
        length += snprintf(message + length, sizeof(message) - (size_t)length, ": %s", cause);
    if (length < 0 || (size_t)length >= sizeof(message)) {
        size_t end = sizeof(message) - sizeof("...");
        while (end > 0 && ((unsigned char)message[end] & 0xc0) == 0x80) /* Inside a character. */
            end--;
        memcpy(message + end, "...", sizeof("..."));
    }
    memcpy(err->message, message, sizeof(message));
}

void err_set(struct err *err, enum kafka_code code, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    set_message(err, NULL, format, arguments);
    va_end(arguments);
    err->code = code;
}

void err_set_errno(struct err *err, enum kafka_code code, const char *format, ...) {
    int number = errno;
    char scratch[128];
    va_list arguments;
    va_start(arguments, format);
    set_message(err, strerror_r(number, scratch, sizeof(scratch)), format, arguments);
    va_end(arguments);
    err->code = code;
    errno = number;
}

void err_add_context(struct err *err, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    set_message(err, err->message, format, arguments);
    va_end(arguments);
}

static const struct {
    const char *name;
    bool retriable;
} codes[] = {
#define KAFKA_CODE(name, number, retriable) [(number) + 1] = {#name, retriable},
#include "base/kafka_codes.def"
#undef KAFKA_CODE
};

static bool is_known(int code) { return code >= -1 && code < (int)COUNT_OF(codes) - 1; }

const char *kafka_code_name(int code) {
    return is_known(code) ? codes[code + 1].name : "UNKNOWN_ERROR_CODE";
}

bool kafka_code_is_retriable(int code) { return is_known(code) && codes[code + 1].retriable; }
