#include "console/words.h"

#include "base/size_text.h"
#include "base/utf8.h"

#include <inttypes.h>
#include <time.h>

const char *words_count(struct arena *arena, int64_t count) {
    return count < 1000 ? words_offset(arena, count)
                        : arena_printf(arena, "%s,%03d", words_count(arena, count / 1000),
                                       (int)(count % 1000));
}

const char *words_plural(struct arena *arena, int64_t count, const char *noun) {
    return arena_printf(arena, "%s %s%s", words_count(arena, count), noun, count == 1 ? "" : "s");
}

const char *words_offset(struct arena *arena, int64_t offset) {
    return offset < 0 ? DASH : arena_printf(arena, "%" PRId64, offset);
}

const char *words_size(struct arena *arena, int64_t size_bytes) {
    return size_bytes < 0 ? DASH : arena_text(arena, size_format(size_bytes).text);
}

const char *words_rate(struct arena *arena, double per_second) {
    if (per_second < 0)
        return DASH;
    return per_second > 0 && per_second < 10
               ? arena_printf(arena, "%.1f", per_second)
               : words_count(arena, (int64_t)MIN(per_second + 0.5, 1e18));
}

const char *words_duration(struct arena *arena, int64_t duration_ms) {
    static const struct {
        int64_t ms;
        const char *name;
    } units[] = {{SECOND_MS, "s"}, {MINUTE_MS, "min"}, {HOUR_MS, "h"}, {DAY_MS, "days"}};
    size_t unit = 0;
    while (unit + 1 < COUNT_OF(units) && duration_ms >= 2 * units[unit + 1].ms)
        unit++;
    return duration_ms < 0
               ? DASH
               : arena_printf(arena, "%s %s", words_count(arena, duration_ms / units[unit].ms),
                              units[unit].name);
}

static const char *date_text(struct arena *arena, int64_t wall_ms) {
    char text[64];
    struct tm parts;
    return gmtime_r(&(time_t){wall_ms / 1000}, &parts) &&
                   strftime(text, sizeof(text), "%FT%T", &parts)
               ? arena_text(arena, text)
               : "T";
}

const char *words_clock(struct arena *arena, int64_t wall_ms) {
    return wall_ms < 0 ? DASH : strchr(date_text(arena, wall_ms), 'T') + 1;
}

const char *words_moment(struct arena *arena, int64_t wall_ms) {
    return wall_ms < 0
               ? DASH
               : arena_printf(arena, "%s.%03dZ", date_text(arena, wall_ms), (int)(wall_ms % 1000));
}

const char *words_clip(struct arena *arena, const char *text, int limit_bytes) {
    if (!text || strnlen(text, (size_t)limit_bytes + 1) <= (size_t)limit_bytes)
        return text;
    return arena_printf(arena, "%.*s…", utf8_prefix_length(text, limit_bytes), text);
}
