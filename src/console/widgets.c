#include "console/widgets.h"

static const char *const tone_names[] = {"bad", "warn", "plain", "good"};

void draw_badge(struct page *page, enum tone tone, const char *text) {
    PUT(page, " <span class='badge %s'>%s</span>", tone_names[tone], text);
}

void draw_tile(struct page *page, const char *label, const char *value, const char *note) {
    PUT(page, "<div><dt>%s</dt><dd>%s</dd><dd class='note'>%s</dd></div>", label, value, note);
}

/* The policy forbids a style attribute, but not an SVG's own. */
void draw_meter(struct page *page, int64_t share, int64_t whole) {
    PUT(page, "<svg class='meter' aria-hidden='true'><rect width='%.1f%%' height='100%%'/></svg>",
        share > 0 && whole > 0 ? MAX(100 * (double)share / (double)whole, 1) : 0);
}

void draw_empty(struct page *page, const char *text) { PUT(page, "<p class='empty'>%s</p>", text); }

void draw_filter_begin(struct page *page, const char *label) {
    PUT(page,
        "<form class='filter' action='%s' role='search'><label>%s "
        "<input type='search' name='q' value='%s'></label>",
        page->path, label, page_typed(page, "q"));
}

void draw_filter_end(struct page *page) { PUT(page, "<button>Show</button></form>"); }

void draw_table_begin(struct page *page, const char *headings) {
    PUT(page, "<div class='scroll'><table><thead><tr>");
    for (char *rest = arena_text(&page->arena, headings); rest;) {
        const char *heading = strsep(&rest, "|");
        bool is_number = *heading == '#';
        PUT(page, "<th scope='col' class='%s'>%s</th>", is_number ? "number" : "",
            heading + is_number);
    }
    PUT(page, "</tr></thead><tbody>");
}

void draw_table_end(struct page *page) { PUT(page, "</tbody></table></div>"); }

void draw_number(struct page *page, const char *text) {
    PUT(page, "<td class='number'>%s</td>", text);
}

void draw_findings_take(struct page *page, finding_array *findings) {
    static const char *const labels[] = {"Problem", "Warning", "Note", "Good"};
    PUT(page, "<ul class='findings'>");
    for (enum tone tone = TONE_BAD; tone <= TONE_GOOD; tone++) {
        for (size_t i = 0; i < findings->count; i++) {
            const struct finding *finding = &findings->items[i];
            if (finding->tone != tone)
                continue;
            PUT(page, "<li>");
            draw_badge(page, tone, labels[tone]);
            PUT(page, "<p><strong>%s</strong> %s", finding->headline, finding->detail);
            if (finding->url)
                PUT(page, " <a href='%s'>%s</a>", finding->url, finding->url_title);
            PUT(page, "</p></li>");
        }
    }
    PUT(page, "</ul>");
    ARRAY_FREE(findings);
}

bool slice_choose(struct page *page, const char *key, size_t count, struct slice *slice) {
    int64_t number = 1;
    if (!page_number(page, key, INT32_MAX, &number))
        return false;
    size_t first =
        MIN((size_t)MAX(number, 1) - 1, (MAX(count, 1) - 1) / ROWS_PER_PAGE) * ROWS_PER_PAGE;
    *slice = (struct slice){key, first, MIN(first + ROWS_PER_PAGE, count), count};
    return true;
}

static void draw_step(struct page *page, struct slice slice, const char *title, size_t row) {
    PUT(page, "<a class='button' href='%s'>%s</a>",
        page_url_with(page, slice.key, TEXT(page, "%zu", row / ROWS_PER_PAGE + 1)), title);
}

void draw_pager(struct page *page, struct slice slice) {
    if (slice.count <= ROWS_PER_PAGE)
        return;
    PUT(page, "<nav class='pager' aria-label='Pages'><span>%s to %s of %s</span>",
        COUNT(page, slice.first + 1), COUNT(page, slice.end), COUNT(page, slice.count));
    if (slice.first > 0) {
        draw_step(page, slice, "First", 0);
        draw_step(page, slice, "Previous", slice.first - 1);
    }
    if (slice.end < slice.count) {
        draw_step(page, slice, "Next", slice.end);
        draw_step(page, slice, "Last", slice.count - 1);
    }
    PUT(page, "</nav>");
}
