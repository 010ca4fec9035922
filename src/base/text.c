#include "base/text.h"

#include "base/buffer.h"

#include <errno.h>

char *text_copy(const char *text) { return text ? memory_copy(text, strlen(text) + 1) : NULL; }

char *text_printf(const char *format, ...) {
    struct buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    return buffer_text(&text);
}

void text_replace(char **slot, const char *text) {
    char *copy = text_copy(text);
    free(*slot);
    *slot = copy;
}

bool text_starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends_with(const char *text, const char *suffix) {
    size_t length = strlen(text), suffix_length = strlen(suffix);
    return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

bool text_to_i64(const char *text, int64_t *value) {
    const char *digits = text + (text[0] == '-' || text[0] == '+');
    if (digits[0] < '0' || digits[0] > '9')
        return false;
    char *end;
    errno = 0;
    long long number = strtoll(text, &end, 10);
    if (errno != 0 || *end != '\0')
        return false;
    *value = number;
    return true;
}

bool text_to_i32(const char *text, int32_t *value) {
    int64_t wide;
    if (!text_to_i64(text, &wide) || wide < INT32_MIN || wide > INT32_MAX)
        return false;
    *value = (int32_t)wide;
    return true;
}

int text_compare_indirect(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}
