#include "calendar.h"

#include <inttypes.h>
#include <time.h>

enum { MICROS_PER_SECOND = 1000000 };

static bool is_digit(char c) { return c >= '0' && c <= '9'; }

static bool skip(const char **text, const char *expected) {
    bool is_there = pg_starts_with(*text, expected);
    *text += is_there ? strlen(expected) : 0;
    return is_there;
}

static bool read_number(const char **text, int max_digits, int *number) {
    const char *start = *text;
    for (*number = 0; is_digit(**text) && *text - start < max_digits; ++*text)
        *number = *number * 10 + (**text - '0');
    return *text > start;
}

/* Reads HH[:MM[:SS]]. */
static bool read_clock(const char **text, int64_t *seconds) {
    int hour, minute = 0, second = 0;
    if (!read_number(text, 2, &hour) || (skip(text, ":") && !read_number(text, 2, &minute)) ||
        (skip(text, ":") && !read_number(text, 2, &second)))
        return false;
    *seconds = hour * 3600 + minute * 60 + second;
    return true;
}

static int32_t read_fraction(const char **text) {
    int32_t micros = 0;
    if (skip(text, ".")) {
        for (int32_t unit = MICROS_PER_SECOND / 10; is_digit(**text); unit /= 10, ++*text)
            micros += (**text - '0') * unit;
    }
    return micros;
}

bool pg_instant_parse(const char *text, struct pg_instant *instant) {
    *instant = (struct pg_instant){.infinity = (int)pg_equal(text, "infinity") -
                                               (int)pg_equal(text, "-infinity")};
    if (instant->infinity)
        return true;
    int year, month, day;
    if (!read_number(&text, 7, &year) || !skip(&text, "-") || !read_number(&text, 2, &month) ||
        !skip(&text, "-") || !read_number(&text, 2, &day))
        return false;
    int64_t clock_s = 0, zone_s = 0;
    if (text[0] == ' ' && is_digit(text[1])) {
        text++;
        if (!read_clock(&text, &clock_s))
            return false;
        instant->micros = read_fraction(&text);
        int sign = skip(&text, "+") ? 1 : skip(&text, "-") ? -1 : 0;
        if (sign != 0 && !read_clock(&text, &zone_s))
            return false;
        zone_s *= sign;
    }
    if (skip(&text, " BC"))
        year = 1 - year;
    struct tm midnight = {.tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day};
    instant->seconds = timegm(&midnight) + clock_s - zone_s;
    return !*text;
}

bool pg_time_parse(const char *text, int64_t *micros) {
    int64_t seconds;
    if (!read_clock(&text, &seconds))
        return false;
    *micros = seconds * MICROS_PER_SECOND + read_fraction(&text);
    return !*text;
}

struct pg_instant pg_instant_of(int64_t count, int64_t per_second) {
    if (count == INT64_MAX || count == INT64_MIN)
        return (struct pg_instant){.infinity = count > 0 ? 1 : -1};
    int64_t seconds = count / per_second, rest = count % per_second;
    if (rest < 0) {
        seconds--;
        rest += per_second;
    }
    return (struct pg_instant){seconds, (int32_t)(rest * MICROS_PER_SECOND / per_second)};
}

bool pg_instant_count(struct pg_instant instant, int64_t per_second, int64_t *count) {
    if (instant.infinity) {
        *count = instant.infinity > 0 ? INT64_MAX : INT64_MIN;
        return true;
    }
    return !__builtin_mul_overflow(instant.seconds, per_second, count) &&
           !__builtin_add_overflow(*count, instant.micros * per_second / MICROS_PER_SECOND, count);
}

static void add_instant(struct pg_text *text, struct pg_instant instant, bool has_time) {
    if (instant.infinity) {
        pg_text_add(text, instant.infinity > 0 ? "infinity" : "-infinity");
        return;
    }
    /* It cannot fail: even an int64 of milliseconds has fewer years than an int holds. */
    struct tm parts = {0};
    gmtime_r(&(time_t){instant.seconds}, &parts);
    int year = parts.tm_year + 1900;
    pg_text_printf(text, "%04d-%02d-%02d", year > 0 ? year : 1 - year, parts.tm_mon + 1,
                   parts.tm_mday);
    if (has_time)
        pg_text_printf(text, " %02d:%02d:%02d.%06" PRId32 "+00", parts.tm_hour, parts.tm_min,
                       parts.tm_sec, instant.micros);
    pg_text_add(text, year > 0 ? "" : " BC");
}

void pg_text_add_date(struct pg_text *text, struct pg_instant instant) {
    add_instant(text, instant, false);
}

void pg_text_add_timestamp(struct pg_text *text, struct pg_instant instant) {
    add_instant(text, instant, true);
}

const char *pg_zone_of(const char *java_zone, klamm_arena *arena) {
    const char *text = java_zone;
    if (pg_equal(text, "Z"))
        return "UTC";
    if (!skip(&text, "GMT") && !skip(&text, "UTC"))
        skip(&text, "UT");
    char sign = *text;
    int hour, minute = 0;
    if (!(skip(&text, "+") || skip(&text, "-")) || !read_number(&text, 2, &hour))
        return java_zone;
    skip(&text, ":");
    read_number(&text, 2, &minute);
    return *text ? java_zone
                 : klamm_printf(arena, "UTC%c%02d:%02d", sign == '+' ? '-' : '+', hour, minute);
}
