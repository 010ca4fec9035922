/* console/words.h: numbers and times, for people. A negative one is not known, and is a dash. */
#pragma once

#include "base/arena.h"

#define DASH "–"

/* "12,345" */
const char *words_count(struct arena *arena, int64_t count);
/* "1 topic", "2 topics" */
const char *words_plural(struct arena *arena, int64_t count, const char *noun);
/* Without separators, so that it can be pasted. */
const char *words_offset(struct arena *arena, int64_t offset);
const char *words_size(struct arena *arena, int64_t size_bytes);
/* "0.4", "1,200" */
const char *words_rate(struct arena *arena, double per_second);
/* "40 s", "12 min" */
const char *words_duration(struct arena *arena, int64_t duration_ms);
/* Both are in UTC: "14:05:09", and "2027-01-31T14:05:09.250Z". */
const char *words_clock(struct arena *arena, int64_t wall_ms);
const char *words_moment(struct arena *arena, int64_t wall_ms);
/* At most that many bytes of it, and an ellipsis if there are more. */
const char *words_clip(struct arena *arena, const char *text, int limit_bytes);
