/* Lag over time, as SVG. A line is drawn in a square of 1,000 units, which the style stretches. */
#include "console/widgets.h"
#include "os/clock.h"

static const int SIDE = 1000;

static int64_t highest(const struct trend *trend) {
    int64_t most = 1;
    for (size_t i = 0; i < trend->point_count; i++)
        most = MAX(most, trend->points[i].lag);
    return most;
}

/* The next even number of two digits and some zeroes, so that its half is round too. */
static int64_t round_up(int64_t lag) {
    int64_t step = 2;
    while (lag / step >= 10)
        step *= 10;
    return add_saturating(lag - lag % step, lag % step ? step : 0);
}

static int64_t span_of(const struct trend *trend) {
    return trend->points[trend->point_count - 1].at_ms - trend->points->at_ms;
}

static void draw_points(struct page *page, const struct trend *trend, int64_t top) {
    for (const struct lag_point *point = trend->points; point < trend->points + trend->point_count;
         point++)
        PUT(page, "%.1f,%.1f ",
            SIDE * (double)(point->at_ms - trend->points->at_ms) / (double)span_of(trend),
            SIDE - SIDE * (double)point->lag / (double)top);
}

static void draw_line(struct page *page, const struct trend *trend, int64_t top) {
    PUT(page, "<polygon points='0,%d ", SIDE);
    draw_points(page, trend, top);
    PUT(page, "%d,%d'/><polyline points='", SIDE, SIDE);
    draw_points(page, trend, top);
    PUT(page, "'/>");
}

void draw_sparkline(struct page *page, const struct trend *trend) {
    PUT(page,
        "<svg class='spark' viewBox='0 0 %d %d' preserveAspectRatio='none' aria-hidden='true'>",
        SIDE, SIDE);
    if (trend->point_count >= 2)
        draw_line(page, trend, highest(trend));
    PUT(page, "</svg>");
}

void draw_lag_chart(struct page *page, const struct trend *trend) {
    if (trend->point_count < 2) {
        draw_empty(page,
                   "Sampling has begun. The chart appears once the lag has been measured twice.");
        return;
    }
    int64_t top = round_up(highest(trend));
    const struct lag_point *last = &trend->points[trend->point_count - 1];
    int64_t end_wall_ms = clock_wall_ms() - (clock_now_ms() - last->at_ms);
    PUT(page,
        "<figure class='chart'><div class='y'><span>%s</span><span>%s</span><span>0</span></div>"
        "<svg viewBox='0 0 %d %d' preserveAspectRatio='none' role='img' "
        "aria-label='Lag went from %s to %s in %s'><path d='M0 0H%dM0 %dH%dM0 %dH%d'/>",
        COUNT(page, top), COUNT(page, top / 2), SIDE, SIDE, COUNT(page, trend->points->lag),
        COUNT(page, last->lag), DURATION(page, span_of(trend)), SIDE, SIDE / 2, SIDE, SIDE, SIDE);
    draw_line(page, trend, top);
    PUT(page, "</svg><div class='x'>");
    for (int halves = 2; halves >= 0; halves--)
        PUT(page, "<span>%s</span>",
            words_clock(&page->arena, end_wall_ms - span_of(trend) * halves / 2));
    PUT(page, "</div></figure>");
}
