/* console/widgets.h: the parts that pages are made of. */
#pragma once

#include "console/page.h"
#include "console/words.h"

#define COUNT(page, count) words_count(&(page)->arena, (int64_t)(count))
#define PLURAL(page, count, noun) words_plural(&(page)->arena, (int64_t)(count), noun)
#define OFFSET(page, offset) words_offset(&(page)->arena, offset)
#define SIZE(page, size_bytes) words_size(&(page)->arena, size_bytes)
#define RATE(page, per_second) words_rate(&(page)->arena, per_second)
#define DURATION(page, duration_ms) words_duration(&(page)->arena, duration_ms)
/* For what a client has named, which may be long. */
#define NAME(page, text) words_clip(&(page)->arena, text, 256)

enum { ROWS_PER_PAGE = 50 };

/* The worst first. */
enum tone { TONE_BAD, TONE_WARN, TONE_PLAIN, TONE_GOOD };

void draw_badge(struct page *page, enum tone tone, const char *text);
/* Inside <dl class='tiles'>. The note may be null. */
void draw_tile(struct page *page, const char *label, const char *value, const char *note);
void draw_meter(struct page *page, int64_t share, int64_t whole);
void draw_empty(struct page *page, const char *text);
/* A form with the field `q`, which is left open for more. */
void draw_filter_begin(struct page *page, const char *label);
void draw_filter_end(struct page *page);

/* The headings have bars between them, and that of a column of numbers starts with '#'. */
void draw_table_begin(struct page *page, const char *headings);
void draw_table_end(struct page *page);
/* A cell of such a column. */
void draw_number(struct page *page, const char *text);

struct finding {
    enum tone tone;
    const char *headline, *detail;
    const char *url, *url_title; /* May be null. */
};

typedef ARRAY(struct finding) finding_array;

/* The worst first. It frees the array. */
void draw_findings_take(struct page *page, finding_array *findings);

/* The rows of a list that a field of the query asks for. A page past the last is the last. */
struct slice {
    const char *key;
    size_t first, end, count;
};

MUST_USE bool slice_choose(struct page *page, const char *key, size_t count, struct slice *slice);
void draw_pager(struct page *page, struct slice slice);

/* In chart.c */
void draw_sparkline(struct page *page, const struct trend *trend);
void draw_lag_chart(struct page *page, const struct trend *trend);
