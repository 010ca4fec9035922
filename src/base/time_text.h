/* base/time_text.h: moments and durations as people type them, in ISO 8601. */
#pragma once

#include "base/base.h"

/* YYYY-MM-DD[THH:MM:SS[.mmm][Z|+HH:MM|-HH:MM]], in UTC unless it says otherwise and not before
 * 1970; or milliseconds since then. */
MUST_USE bool time_text_to_moment(const char *text, int64_t *wall_ms);
/* P[nD][T[nH][nM][n[.n]S]] in either case, as Java's Duration has it: at least one part, and at
 * most nine digits before each unit or point. */
MUST_USE bool time_text_to_duration(const char *text, int64_t *duration_ms);
