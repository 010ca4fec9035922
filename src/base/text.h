/* base/text.h: C strings. Where a function takes a null string, it says so. */
#pragma once

#include "base/base.h"

/* A copy on the heap; null stays null. */
char *text_copy(const char *text);
/* On the heap. */
NEVER_NULL PRINTF_LIKE(1, 2) char *text_printf(const char *format, ...);
/* Frees `*slot` and stores a copy of `text`, which may be null or the old value. */
void text_replace(char **slot, const char *text);

/* Null equals only null. */
static inline bool text_equal(const char *a, const char *b) {
    return a && b ? strcmp(a, b) == 0 : a == b;
}

bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);
/* The whole text as a decimal number with an optional sign; no spaces, no overflow. */
MUST_USE bool text_to_i64(const char *text, int64_t *value);
MUST_USE bool text_to_i32(const char *text, int32_t *value);
/* For sorting an array of strings. */
int text_compare_indirect(const void *a, const void *b);
