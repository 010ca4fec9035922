#include "console/history.h"

#include "base/array.h"
#include "base/buffer.h"
#include "base/text.h"
#include "protocol/crc.h"

struct position {
    int64_t end_offset, lag; /* The lag is -1 if either is not known. */
};

struct series {
    klamm_topic_partition id; /* It owns the name. */
    int64_t offset, stuck_since_ms;
    struct position positions[HISTORY_RECENT_SAMPLES];
};

/* Sample n is at n modulo the size of each array. */
struct history {
    size_t count;
    struct lag_point totals[HISTORY_SAMPLES];
    uint32_t shapes[HISTORY_RECENT_SAMPLES];
    struct series *series; /* Sorted. */
    size_t series_count;
};

struct history *history_new(void) { return NEW(struct history); }

static void free_series(struct history *history) {
    for (size_t i = 0; i < history->series_count; i++)
        free((void *)history->series[i].id.topic);
    free(history->series);
}

void history_free(struct history *history) {
    free_series(history);
    free(history);
}

static const struct series *find_series(const struct history *history, klamm_topic_partition id) {
    return history->series_count > 0 ? bsearch(&id, history->series, history->series_count,
                                               sizeof(*history->series), partition_id_compare)
                                     : NULL;
}

/* It changes with the members, and with who has which partition. */
static uint32_t shape_of(const struct group_report *report) {
    struct buffer text = {0};
    const klamm_member *member;
    for (size_t i = 0; (member = klamm_group_member(report->group, i)); i++)
        buffer_printf(&text, "%s,", klamm_member_id(member));
    for (size_t i = 0; i < report->partition_count; i++)
        buffer_printf(&text, "%d,", report->partitions[i].owner);
    uint32_t shape = crc32c(buffer_text(&text), text.size);
    buffer_free(&text);
    return shape;
}

static struct series carry_on(const struct history *history, const struct group_partition *row,
                              int64_t now_ms) {
    const struct series *old = find_series(history, row->id);
    struct series series = old ? *old : (struct series){.offset = -1};
    for (size_t i = 0; !old && i < HISTORY_RECENT_SAMPLES; i++)
        series.positions[i].lag = -1;
    series.id = (klamm_topic_partition){text_copy(row->id.topic), row->id.partition};
    struct position *position = &series.positions[history->count % HISTORY_RECENT_SAMPLES];
    *position = (struct position){row->end_offset, row->end_offset < 0 ? -1 : row->lag};
    int64_t offset = position->lag > HISTORY_NEGLIGIBLE_LAG ? row->end_offset - row->lag : -1;
    if (offset < 0 || offset != series.offset)
        series.stuck_since_ms = now_ms;
    series.offset = offset;
    return series;
}

static int64_t time_of(const struct history *history, size_t sample) {
    return history->totals[sample % HISTORY_SAMPLES].at_ms;
}

void history_add(struct history *history, const struct group_report *report, int64_t now_ms) {
    if (history->count > 0 &&
        now_ms - time_of(history, history->count - 1) < HISTORY_INTERVAL_MS * 3 / 4)
        return;
    size_t count = 0, limit = MIN(report->partition_count, HISTORY_MAX_PARTITIONS);
    struct series *series = NEW_ARRAY(struct series, limit);
    bool is_whole = true; /* A sum that lacks a partition would look like progress. */
    for (size_t i = 0; i < report->partition_count; i++) {
        const struct group_partition *row = &report->partitions[i];
        is_whole &= !row->state || row->offset < 0 || row->lag >= 0;
        if (row->state && count < limit)
            series[count++] = carry_on(history, row, now_ms);
    }
    free_series(history);
    history->series = series;
    history->series_count = count;
    history->totals[history->count % HISTORY_SAMPLES] =
        (struct lag_point){now_ms, is_whole ? report->lag : -1};
    history->shapes[history->count++ % HISTORY_RECENT_SAMPLES] = shape_of(report);
}

/* Lag is a sawtooth, since offsets are committed now and then. So it counts as moving only if all
 * of the last third of the time is beyond all of the first. */
static void find_direction(struct trend *trend) {
    size_t count = MIN(trend->point_count, HISTORY_RECENT_SAMPLES);
    if (count == 0)
        return;
    const struct lag_point *points = trend->points + trend->point_count - count;
    trend->span_ms = points[count - 1].at_ms - points->at_ms;
    if (trend->span_ms < HISTORY_SURE_MS)
        return;
    int64_t least[3] = {INT64_MAX, INT64_MAX, INT64_MAX}, most[3] = {0};
    for (size_t i = 0; i < count; i++) {
        int64_t third = MIN(3 * (points[i].at_ms - points->at_ms) / trend->span_ms, 2);
        least[third] = MIN(least[third], points[i].lag);
        most[third] = MAX(most[third], points[i].lag);
    }
    trend->direction = least[2] > most[0] && least[2] > HISTORY_NEGLIGIBLE_LAG ? DIRECTION_GROWING
                       : most[2] < least[0]                                    ? DIRECTION_SHRINKING
                                                                               : DIRECTION_STEADY;
}

static size_t first_kept(const struct history *history, size_t capacity) {
    return history->count - MIN(history->count, capacity);
}

static struct trend trend_of(const struct history *history, const struct series *series,
                             struct arena *arena) {
    struct trend trend = {.written_per_s = -1, .read_per_s = -1};
    if (!series)
        return trend;
    struct lag_point *points = ARENA_ARRAY(arena, struct lag_point, HISTORY_RECENT_SAMPLES);
    struct position first = {0}, last = {0};
    for (size_t i = first_kept(history, HISTORY_RECENT_SAMPLES); i < history->count; i++) {
        struct position position = series->positions[i % HISTORY_RECENT_SAMPLES];
        if (position.lag < 0)
            continue;
        first = trend.point_count == 0 ? position : first;
        last = position;
        points[trend.point_count++] = (struct lag_point){time_of(history, i), position.lag};
    }
    trend.points = points;
    find_direction(&trend);
    trend.stuck_ms = time_of(history, history->count - 1) - series->stuck_since_ms;
    if (trend.span_ms > 0) {
        double seconds = (double)trend.span_ms / 1000;
        double written = (double)last.end_offset - (double)first.end_offset;
        trend.written_per_s = MAX(written, 0) / seconds;
        trend.read_per_s = MAX(written - (double)last.lag + (double)first.lag, 0) / seconds;
    }
    return trend;
}

struct trends history_trends(const struct history *history, const struct group_report *report,
                             struct arena *arena) {
    struct lag_point *points = ARENA_ARRAY(arena, struct lag_point, HISTORY_SAMPLES);
    struct trends trends = {{points, .written_per_s = -1, .read_per_s = -1},
                            ARENA_ARRAY(arena, struct trend, report->partition_count)};
    struct trend *group = &trends.group;
    for (size_t i = first_kept(history, HISTORY_SAMPLES); i < history->count; i++)
        if (history->totals[i % HISTORY_SAMPLES].lag >= 0)
            points[group->point_count++] = history->totals[i % HISTORY_SAMPLES];
    find_direction(group);
    for (size_t i = 0; i < report->partition_count; i++) {
        struct trend *trend = &trends.partitions[i];
        *trend = trend_of(history, find_series(history, report->partitions[i].id), arena);
        if (trend->written_per_s >= 0 && report->partition_count <= HISTORY_MAX_PARTITIONS) {
            group->written_per_s = MAX(group->written_per_s, 0) + trend->written_per_s;
            group->read_per_s = MAX(group->read_per_s, 0) + trend->read_per_s;
        }
    }
    /* One rebalance may show in several samples running. */
    bool was_changing = false;
    for (size_t i = first_kept(history, HISTORY_RECENT_SAMPLES) + 1; i < history->count; i++) {
        bool is_changing = history->shapes[i % HISTORY_RECENT_SAMPLES] !=
                           history->shapes[(i - 1) % HISTORY_RECENT_SAMPLES];
        trends.rebalance_count += is_changing && !was_changing;
        was_changing = is_changing;
    }
    return trends;
}
