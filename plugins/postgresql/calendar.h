/* postgresql/calendar.h: dates and times, to and from the server's ISO style. As in PostgreSQL, the
 * calendar is Gregorian all the way back. */
#pragma once

#include "text.h"

#define PG_SECONDS_PER_DAY 86400

struct pg_instant {
    int64_t seconds; /* Since 1970. */
    int32_t micros;  /* From 0 to 999,999, also before 1970. */
    int infinity;    /* 1 or -1 for those two values, whose other members mean nothing. */
};

/* Reads a date or a timestamp, such as "0044-03-15 12:00:00.25+00:49:56 BC". One with no zone is
 * taken for UTC. */
bool pg_instant_parse(const char *text, struct pg_instant *instant);
/* Reads "23:59:59.5". */
bool pg_time_parse(const char *text, int64_t *micros);

/* Both count units since 1970, of which a second has 1,000, a million or a billion. They round
 * down, and the extremes of an int64 are the infinities. False if the count does not fit. */
struct pg_instant pg_instant_of(int64_t count, int64_t per_second);
bool pg_instant_count(struct pg_instant instant, int64_t per_second, int64_t *count);

void pg_text_add_date(struct pg_text *text, struct pg_instant instant);
/* In UTC, and saying so. */
void pg_text_add_timestamp(struct pg_text *text, struct pg_instant instant);

/* Java's "+02:00" and "GMT+2" are east of Greenwich, where PostgreSQL would take them for west. */
const char *pg_zone_of(const char *java_zone, klamm_arena *arena);
