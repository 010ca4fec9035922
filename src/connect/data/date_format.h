/* connect/data/date_format.h: Java's SimpleDateFormat, in UTC and American English. */
#pragma once

#include "base/buffer.h"
#include "connect/data/calendar.h"

enum { DATE_FORMAT_MAX_BYTES = 1000 };

/* A run of one pattern letter, or else (`letter` is 0) text that stands for itself. */
struct date_part {
    char letter;
    int width;
    struct bytes text;
};

struct date_format {
    struct date_part *parts;
    size_t count;
};

/* The format borrows from the pattern. */
MUST_USE klamm_error *date_format_compile(struct date_format *format, const char *pattern,
                                          struct arena *arena);
void date_format_write(const struct date_format *format, int64_t time_ms, struct buffer *out);

/* Fails if it has a letter that can be written but not read. */
MUST_USE klamm_error *date_format_check_readable(const struct date_format *format);
/* Lenient, as Java is: month 13 is the next January, and text after the date is passed over. A year
 * of two digits is put between 80 years before `now_ms` and 20 after. */
MUST_USE klamm_error *date_format_read(const struct date_format *format, struct bytes text,
                                       int64_t now_ms, int64_t *time_ms);

/* As headers and casts have it: "12:30:00.000Z" for a time on the first day of 1970, else
 * "2024-02-29" for a midnight, else "2024-02-29T12:30:00.000Z". */
void moment_write(enum logical_type type, const klamm_value *value, struct buffer *out);
/* Takes any of those three forms, and perhaps others of their lengths. */
MUST_USE bool moment_read(struct bytes text, klamm_data *data);
