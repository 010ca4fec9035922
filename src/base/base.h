/* base/base.h: assertions, allocation and the few macros that every file uses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define MUST_USE __attribute__((warn_unused_result))
#define NEVER_NULL __attribute__((returns_nonnull))
#define PRINTF_LIKE(format_index, first_argument)                                                  \
    __attribute__((format(printf, format_index, first_argument)))
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
/* -1, 0 or 1, without the overflow of a subtraction. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
/* The struct that has `*pointer` as its `member`. */
#define CONTAINER_OF(pointer, type, member) ((type *)step_back(pointer, offsetof(type, member)))
static inline void *step_back(const void *pointer, size_t size) { return (char *)pointer - size; }

#define KIB INT64_C(1024)
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)
#define SECOND_MS INT64_C(1000)
#define MINUTE_MS (60 * SECOND_MS)
#define HOUR_MS (60 * MINUTE_MS)
#define DAY_MS (24 * HOUR_MS)

/* For our own bugs only, and on in releases: stopping is better than damaging data. */
#define ASSERT(condition)                                                                          \
    (UNLIKELY(!(condition)) ? assertion_failed(__FILE__, __LINE__, #condition) : (void)0)
#define UNREACHABLE() assertion_failed(__FILE__, __LINE__, "unreachable")
_Noreturn void assertion_failed(const char *file, int line, const char *condition);

/* These abort when memory runs out. Release what they return with free(). */
#define NEW(type) ((type *)memory_zeroed(1, sizeof(type)))
#define NEW_ARRAY(type, count) ((type *)memory_zeroed((size_t)(count), sizeof(type)))
NEVER_NULL void *memory_alloc(size_t size);
NEVER_NULL void *memory_zeroed(size_t count, size_t size);
NEVER_NULL void *memory_resize(void *memory, size_t size);
NEVER_NULL void *memory_copy(const void *memory, size_t size);

/* For deadlines and sizes that an operator may set to the largest number there is. */
static inline int64_t add_saturating(int64_t a, int64_t b) {
    int64_t sum;
    if (__builtin_add_overflow(a, b, &sum))
        return b > 0 ? INT64_MAX : INT64_MIN;
    return sum;
}
