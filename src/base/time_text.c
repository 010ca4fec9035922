#include "base/time_text.h"

#include "base/text.h"

#include <time.h>

static bool take(const char **next, char wanted) {
    bool is_there = **next == wanted;
    *next += is_there;
    return is_there;
}

static size_t count_digits(const char *text) { return strspn(text, "0123456789"); }

static bool take_digits(const char **next, size_t count, int *value) {
    if (count_digits(*next) < count)
        return false;
    for (*value = 0; count > 0; count--)
        *value = *value * 10 + (*(*next)++ - '0');
    return true;
}

static bool take_fraction(const char **next, int *ms) {
    if (!take(next, '.'))
        return true;
    size_t count = count_digits(*next);
    if (count < 1 || count > 3 || !take_digits(next, count, ms))
        return false;
    for (; count < 3; count++)
        *ms *= 10;
    return true;
}

static bool take_zone(const char **next, int *minutes_east) {
    int sign = **next == '-' ? -1 : 1, hours, minutes = 0;
    if (take(next, 'Z') || !(take(next, '+') || take(next, '-')))
        return true;
    if (!take_digits(next, 2, &hours))
        return false;
    if ((take(next, ':') || **next) && !take_digits(next, 2, &minutes))
        return false;
    *minutes_east = sign * (hours * 60 + minutes);
    return hours < 24 && minutes < 60;
}

bool time_text_to_moment(const char *text, int64_t *wall_ms) {
    if (text_to_i64(text, wall_ms))
        return *wall_ms >= 0;
    struct tm typed = {0};
    int ms = 0, minutes_east = 0;
    if (!(take_digits(&text, 4, &typed.tm_year) && take(&text, '-') &&
          take_digits(&text, 2, &typed.tm_mon) && take(&text, '-') &&
          take_digits(&text, 2, &typed.tm_mday)))
        return false;
    if (take(&text, 'T') && !(take_digits(&text, 2, &typed.tm_hour) && take(&text, ':') &&
                              take_digits(&text, 2, &typed.tm_min) && take(&text, ':') &&
                              take_digits(&text, 2, &typed.tm_sec) && take_fraction(&text, &ms) &&
                              take_zone(&text, &minutes_east)))
        return false;
    typed.tm_year -= 1900;
    typed.tm_mon -= 1;
    struct tm real = typed; /* timegm() carries 30 February over into March. */
    *wall_ms = ((int64_t)timegm(&real) - (int64_t)minutes_east * 60) * 1000 + ms;
    return !*text && *wall_ms >= 0 && real.tm_mon == typed.tm_mon &&
           real.tm_mday == typed.tm_mday && real.tm_hour == typed.tm_hour &&
           real.tm_min == typed.tm_min;
}

static bool take_letter(const char **next, char capital) {
    return take(next, capital) || take(next, (char)(capital - 'A' + 'a'));
}

/* Returns whether a number with that unit came next. Only seconds may have a fraction. */
static bool take_part(const char **next, char unit, int64_t unit_ms, int64_t *duration_ms) {
    const char *text = *next;
    size_t count = count_digits(text);
    int value, fraction_ms = 0;
    if (count < 1 || count > 9 || !take_digits(&text, count, &value))
        return false;
    if (unit == 'S' && (take(&text, '.') || take(&text, ',')))
        for (int weight = 100; *text >= '0' && *text <= '9'; weight /= 10)
            fraction_ms += (*text++ - '0') * weight;
    if (!take_letter(&text, unit))
        return false;
    *duration_ms += value * unit_ms + fraction_ms;
    *next = text;
    return true;
}

bool time_text_to_duration(const char *text, int64_t *duration_ms) {
    *duration_ms = 0;
    if (!take_letter(&text, 'P'))
        return false;
    bool has_part = take_part(&text, 'D', DAY_MS, duration_ms);
    if (take_letter(&text, 'T')) {
        has_part = take_part(&text, 'H', HOUR_MS, duration_ms);
        has_part = take_part(&text, 'M', MINUTE_MS, duration_ms) || has_part;
        has_part = take_part(&text, 'S', SECOND_MS, duration_ms) || has_part;
    }
    return has_part && !*text;
}
