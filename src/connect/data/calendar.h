/* connect/data/calendar.h: dates in UTC by Java's default calendar, which is Julian before
 * 15 October 1582. */
#pragma once

#include "connect/data/schema.h"

struct date {
    int64_t year;   /* 0 is 1 BC. */
    int month, day; /* From 1. */
    int weekday;    /* 0 is Sunday. */
    int hour, minute, second, millisecond;
};

extern const char *const month_names[12], *const weekday_names[7];

static inline int64_t floor_divide(int64_t a, int64_t b) { return a / b - (a % b < 0); }
static inline int64_t floor_remainder(int64_t a, int64_t b) { return a % b + (a % b < 0 ? b : 0); }

struct date calendar_date(int64_t time_ms);
/* Days since 1970. A month or day out of range carries over. Each must fit in 32 bits. */
int64_t calendar_days(int64_t year, int64_t month, int64_t day);

/* The milliseconds since 1970 of a date, time or timestamp. */
static inline int64_t moment_ms(enum logical_type type, const klamm_value *value) {
    return type == LOGICAL_DATE ? (int32_t)value->as.integer * DAY_MS : value->as.integer;
}

/* The date, the time of day or the timestamp at an instant. */
static inline klamm_value moment_value(enum logical_type type, int64_t time_ms) {
    if (type == LOGICAL_TIMESTAMP)
        return klamm_integer_value(KLAMM_INT64, time_ms);
    return klamm_integer_value(KLAMM_INT32, type == LOGICAL_DATE
                                                ? floor_divide(time_ms, DAY_MS)
                                                : floor_remainder(time_ms, DAY_MS));
}

static inline bool logical_type_is_moment(enum logical_type type) {
    return type != NOT_LOGICAL && type != LOGICAL_DECIMAL;
}
