/* Reads dates by a compiled format. */
#include "connect/data/date_format.h"
#include "connect/data/number.h"

#include <strings.h>

struct reading {
    struct bytes rest;
    int64_t numbers[INT8_MAX]; /* By letter. */
    bool has[INT8_MAX];
    bool has_short_year;
    int64_t zone_ms;
};

klamm_error *date_format_check_readable(const struct date_format *format) {
    for (size_t i = 0; i < format->count; i++) {
        char letter = format->parts[i].letter;
        if (letter && strchr("YwWF", letter))
            return klamm_fail("dates cannot be read by '%c', which counts weeks%s", letter,
                              letter == 'Y' ? "; the year is 'y'" : "");
    }
    return NULL;
}

static void skip(struct reading *reading, size_t size) {
    reading->rest = (struct bytes){reading->rest.data + size, reading->rest.size - size};
}

static int peek(const struct reading *reading) {
    return reading->rest.size > 0 ? reading->rest.data[0] : -1;
}

/* In any case. */
static bool take_word(struct reading *reading, const char *word, size_t size) {
    if (reading->rest.size < size || strncasecmp((const char *)reading->rest.data, word, size) != 0)
        return false;
    skip(reading, size);
    return true;
}

/* In full, or its first three letters. */
static bool take_name(struct reading *reading, const char *const *names, size_t count,
                      int64_t *index) {
    for (size_t i = 0; i < count; i++) {
        size_t size = strlen(names[i]);
        *index = (int64_t)i;
        if (take_word(reading, names[i], size) || take_word(reading, names[i], MIN(size, 3)))
            return true;
    }
    return false;
}

static bool take_digits(struct reading *reading, size_t least, size_t most, int64_t *number) {
    size_t size = 0;
    while (size < MIN(most, reading->rest.size) && is_digit(reading->rest.data[size]))
        size++;
    struct bytes digits = {reading->rest.data, size};
    skip(reading, size);
    return size >= least && integer_read(digits, number) && *number <= INT32_MAX;
}

/* A sign and hours, and then minutes unless there is no `separator`. */
static bool take_offset(struct reading *reading, size_t least_digits, const char *separator) {
    int sign = take_word(reading, "-", 1) ? -1 : take_word(reading, "+", 1);
    int64_t hours, minutes = 0;
    if (sign == 0 || !take_digits(reading, least_digits, 2, &hours) ||
        (separator && !(take_word(reading, separator, strlen(separator)) &&
                        take_digits(reading, 2, 2, &minutes))))
        return false;
    reading->zone_ms = sign * (hours * HOUR_MS + minutes * MINUTE_MS);
    return hours < 24 && minutes < 60;
}

static bool take_zone(struct reading *reading, const struct date_part *part) {
    static const char *const names[] = {"UTC", "Coordinated Universal Time"};
    int64_t ignored;
    if (part->letter == 'X')
        return take_word(reading, "Z", 1) ||
               take_offset(reading, 2, (const char *[]){NULL, "", ":"}[part->width - 1]);
    if (take_word(reading, "GMT", 3))
        return (peek(reading) != '+' && peek(reading) != '-') || take_offset(reading, 1, ":");
    return take_name(reading, names, COUNT_OF(names), &ignored) || take_offset(reading, 2, "");
}

static bool is_numeric(const struct date_part *part) {
    return part->letter && !strchr("GEazZX", part->letter) &&
           !(strchr("ML", part->letter) && part->width >= 3);
}

/* Between numbers with nothing to part them, the pattern's width says where one ends. */
static bool take_number(struct reading *reading, const struct date_part *part, bool is_abutting,
                        int64_t *number) {
    size_t before = reading->rest.size, width = (size_t)part->width;
    bool is_negative = take_word(reading, "-", 1);
    if ((is_abutting && before < width) ||
        !take_digits(reading, 1, is_abutting ? width - is_negative : SIZE_MAX, number))
        return false;
    if (part->letter == 'y')
        reading->has_short_year = width <= 2 && !is_negative && before - reading->rest.size == 2;
    *number = is_negative ? -*number : *number;
    return true;
}

static bool take_part(struct reading *reading, const struct date_part *part, bool is_abutting) {
    static const char *const eras[] = {"AD", "BC"}, *const halves[] = {"AM", "PM"};
    if (!part->letter)
        return peek(reading) == part->text.data[0] && (skip(reading, 1), true);
    while (peek(reading) == ' ' || peek(reading) == '\t')
        skip(reading, 1);
    size_t letter = (size_t)(part->letter == 'L' ? 'M' : part->letter);
    int64_t *number = &reading->numbers[letter];
    reading->has[letter] = true;
    if (is_numeric(part))
        return take_number(reading, part, is_abutting, number);
    switch (letter) {
    case 'G': return take_name(reading, eras, COUNT_OF(eras), number);
    case 'a': return take_name(reading, halves, COUNT_OF(halves), number);
    case 'E': return take_name(reading, weekday_names, COUNT_OF(weekday_names), number);
    case 'M': return take_name(reading, month_names, COUNT_OF(month_names), number) && ++*number;
    default: return take_zone(reading, part);
    }
}

static int64_t hour_read(const struct reading *reading) {
    const int64_t *numbers = reading->numbers;
    if (reading->has['H'] || reading->has['k'])
        return reading->has['H'] ? numbers['H'] : numbers['k'] == 24 ? 0 : numbers['k'];
    int64_t hour = reading->has['K'] ? numbers['K'] : numbers['h'] == 12 ? 0 : numbers['h'];
    return hour + 12 * numbers['a'];
}

static bool time_read(const struct reading *reading, int64_t year, int64_t *time_ms) {
    const int64_t *numbers = reading->numbers;
    int64_t days = reading->has['D'] && !reading->has['d']
                       ? calendar_days(year, 1, 1) + numbers['D'] - 1
                       : calendar_days(year, numbers['M'], numbers['d']);
    int64_t rest_ms = hour_read(reading) * HOUR_MS + numbers['m'] * MINUTE_MS +
                      numbers['s'] * SECOND_MS + numbers['S'] - reading->zone_ms;
    return !__builtin_mul_overflow(days, DAY_MS, time_ms) &&
           !__builtin_add_overflow(*time_ms, rest_ms, time_ms);
}

static bool resolve(const struct reading *reading, int64_t now_ms, int64_t *time_ms) {
    int64_t year = reading->numbers['y'];
    if (!reading->has_short_year)
        return time_read(reading, reading->numbers['G'] ? 1 - year : year, time_ms);
    struct date now = calendar_date(now_ms);
    int64_t first_year = now.year - 80;
    int64_t start_ms = calendar_days(first_year, now.month, now.day) * DAY_MS + now_ms % DAY_MS;
    year = first_year + floor_remainder(year - first_year, 100);
    return time_read(reading, year, time_ms) &&
           (year != first_year || *time_ms >= start_ms || time_read(reading, year + 100, time_ms));
}

static bool take_all(struct reading *reading, const struct date_format *format, struct bytes text) {
    *reading = (struct reading){text, .numbers = {['y'] = 1970, ['M'] = 1, ['d'] = 1}};
    for (size_t i = 0; i < format->count; i++) {
        bool is_abutting = i + 1 < format->count && is_numeric(&format->parts[i + 1]);
        if (!take_part(reading, &format->parts[i], is_abutting))
            return false;
    }
    return true;
}

klamm_error *date_format_read(const struct date_format *format, struct bytes text, int64_t now_ms,
                              int64_t *time_ms) {
    struct reading reading;
    klamm_error *error = date_format_check_readable(format);
    if (error)
        return error;
    if (!take_all(&reading, format, text))
        return klamm_fail("a date does not match its format at byte %zu",
                          text.size - reading.rest.size);
    return resolve(&reading, now_ms, time_ms) ? NULL : klamm_fail("a date is out of range");
}

bool moment_read(struct bytes text, klamm_data *data) {
#define TEXT(character) {0, 0, {(const uint8_t *)(character), 1}}
    static struct date_part parts[] = {{'y', 4},  TEXT("-"), {'M', 2},  TEXT("-"), {'d', 2},
                                       TEXT("T"), {'H', 2},  TEXT(":"), {'m', 2},  TEXT(":"),
                                       {'s', 2},  TEXT("."), {'S', 3},  TEXT("Z")};
#undef TEXT
    static const struct {
        size_t size;
        struct date_format format;
    } forms[] = {[LOGICAL_DATE] = {10, {parts, 5}},
                 [LOGICAL_TIME] = {13, {parts + 6, 8}},
                 [LOGICAL_TIMESTAMP] = {24, {parts, COUNT_OF(parts)}}};
    for (enum logical_type type = LOGICAL_DATE; type <= LOGICAL_TIMESTAMP; type++) {
        struct reading reading;
        int64_t time_ms;
        if (text.size == forms[type].size && take_all(&reading, &forms[type].format, text) &&
            resolve(&reading, 0, &time_ms)) {
            *data = (klamm_data){schema_of_moment(type, false), moment_value(type, time_ms)};
            return true;
        }
    }
    return false;
}
