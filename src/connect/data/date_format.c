/* Compiles patterns and writes dates; date_read.c reads them. */
#include "connect/data/date_format.h"

#include <ctype.h>
#include <inttypes.h>

static const char letters[] = "GyYMLwWDdFEuaHkKhmsSzZX";

static klamm_error *compile_run(const char *at, struct date_part *part) {
    *part = (struct date_part){*at, (int)strspn(at, (char[]){*at, '\0'})};
    if (!strchr(letters, *at))
        return klamm_fail("'%c' is not a pattern letter; put text in single quotes", *at);
    if (*at == 'X' && part->width > 3)
        return klamm_fail("a zone is X, XX or XXX");
    return NULL;
}

klamm_error *date_format_compile(struct date_format *format, const char *pattern,
                                 struct arena *arena) {
    size_t size = strlen(pattern);
    if (size > DATE_FORMAT_MAX_BYTES)
        return klamm_fail("a date format has at most %d bytes", DATE_FORMAT_MAX_BYTES);
    *format = (struct date_format){ARENA_ARRAY(arena, struct date_part, size)};
    bool is_quoted = false;
    for (const char *at = pattern; *at;) {
        if (at[0] == '\'' && at[1] != '\'') {
            is_quoted = !is_quoted;
            at++;
            continue;
        }
        struct date_part *part = &format->parts[format->count++];
        if (is_quoted || !isalpha((unsigned char)*at)) {
            part->text = (struct bytes){(const uint8_t *)at, 1};
            at += *at == '\'' ? 2 : 1;
            continue;
        }
        klamm_error *error = compile_run(at, part);
        if (error)
            return error;
        at += part->width;
    }
    return is_quoted ? klamm_fail("a single quote is not closed") : NULL;
}

static int64_t day_of_year(int64_t year, int64_t time_ms) {
    return floor_divide(time_ms, DAY_MS) - calendar_days(year, 1, 1) + 1;
}

static int64_t year_of_era(int64_t year) { return year > 0 ? year : 1 - year; }

/* A week begins on Sunday, and belongs to the year in which it ends. */
static int64_t week_number(char letter, const struct date *date, int64_t time_ms) {
    int64_t saturday_ms = add_saturating(time_ms, (6 - date->weekday) * DAY_MS);
    int64_t year = calendar_date(saturday_ms).year;
    return letter == 'Y' ? year : (day_of_year(year, saturday_ms) - 1) / 7 + 1;
}

static int64_t number_for(char letter, const struct date *date, int64_t time_ms) {
    switch (letter) {
    case 'y': return year_of_era(date->year);
    case 'Y':
    case 'w': return week_number(letter, date, time_ms);
    case 'M':
    case 'L': return date->month;
    case 'W': return (date->day + 12 - date->weekday) / 7;
    case 'D': return day_of_year(date->year, time_ms);
    case 'd': return date->day;
    case 'F': return (date->day + 6) / 7;
    case 'u': return date->weekday == 0 ? 7 : date->weekday;
    case 'H': return date->hour;
    case 'k': return (date->hour + 23) % 24 + 1;
    case 'K': return date->hour % 12;
    case 'h': return (date->hour + 11) % 12 + 1;
    case 'm': return date->minute;
    case 's': return date->second;
    default: return date->millisecond;
    }
}

static void write_part(const struct date_part *part, const struct date *date, int64_t time_ms,
                       struct buffer *out) {
    int name_length = part->width >= 4 ? INT8_MAX : 3;
    switch (part->letter) {
    case 0: buffer_append(out, part->text.data, part->text.size); return;
    case 'G': buffer_printf(out, date->year > 0 ? "AD" : "BC"); return;
    case 'E': buffer_printf(out, "%.*s", name_length, weekday_names[date->weekday]); return;
    case 'a': buffer_printf(out, date->hour < 12 ? "AM" : "PM"); return;
    case 'z': buffer_printf(out, part->width >= 4 ? "Coordinated Universal Time" : "UTC"); return;
    case 'Z': buffer_printf(out, "+0000"); return;
    case 'X': buffer_printf(out, "Z"); return;
    default: break;
    }
    if (strchr("ML", part->letter) && part->width >= 3) {
        buffer_printf(out, "%.*s", name_length, month_names[date->month - 1]);
        return;
    }
    int64_t number = number_for(part->letter, date, time_ms);
    bool is_short_year = strchr("yY", part->letter) && part->width == 2;
    buffer_printf(out, "%0*" PRId64, part->width, is_short_year ? number % 100 : number);
}

void date_format_write(const struct date_format *format, int64_t time_ms, struct buffer *out) {
    struct date date = calendar_date(time_ms);
    for (size_t i = 0; i < format->count; i++)
        write_part(&format->parts[i], &date, time_ms, out);
}

void moment_write(enum logical_type type, const klamm_value *value, struct buffer *out) {
    int64_t time_ms = moment_ms(type, value);
    struct date date = calendar_date(time_ms);
    bool has_date = type == LOGICAL_DATE || time_ms < 0 || time_ms >= DAY_MS;
    if (has_date)
        buffer_printf(out, "%04" PRId64 "-%02d-%02d", year_of_era(date.year), date.month, date.day);
    if (!has_date || time_ms % DAY_MS != 0)
        buffer_printf(out, "%s%02d:%02d:%02d.%03dZ", has_date ? "T" : "", date.hour, date.minute,
                      date.second, date.millisecond);
}
