/* connect/sdk/pattern.h: what the built-in transforms need of a pattern, beyond matching. */
#pragma once

#include "base/bytes.h"

#include <klamm/connector.h>

enum { PATTERN_MAX_CAPTURES = 100 };

/* These are for a pattern of one expression. The count includes capture 0, the whole match. */
size_t pattern_capture_count(const klamm_pattern *pattern);
/* The number of the capture (?<NAME>...), or -1. */
int pattern_find_capture(const klamm_pattern *pattern, const char *name);
/* If it matches, fills in that many captures, which borrow from the text. Unused ones are null.
 * They are of the first match at the start, as in Java's replaceFirst(), which may end early. */
bool pattern_capture(const klamm_pattern *pattern, const char *text, struct bytes *captures);
