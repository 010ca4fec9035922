#include "console/page.h"

#include "base/text.h"
#include "base/url_text.h"
#include "console/words.h"
#include "os/clock.h"

void page_free(struct page *page) {
    properties_free(&page->fields);
    buffer_free(&page->body);
    arena_free(&page->arena);
    shared_unref(page->session);
}

bool page_read_fields(struct page *page, struct bytes form) {
    if (form.size > PAGE_MAX_FORM_BYTES)
        return fail(&page->err, INVALID_REQUEST, "the form has %zu bytes; the limit is %d",
                    form.size, PAGE_MAX_FORM_BYTES);
    char *rest =
        form.size > 0 ? arena_text_n(&page->arena, (const char *)form.data, form.size) : NULL;
    for (int count = 0; rest; count++) {
        if (count == PAGE_MAX_FIELDS)
            return fail(&page->err, INVALID_REQUEST, "there are more than %d fields",
                        PAGE_MAX_FIELDS);
        char *value = strsep(&rest, "&"), *key = strsep(&value, "=");
        if (*key)
            properties_set(&page->fields, url_decode_form(key, &page->arena),
                           url_decode_form(value ? value : "", &page->arena));
    }
    return true;
}

const char *page_required(struct page *page, const char *key) {
    const char *value = properties_get(&page->fields, key);
    if (!value)
        err_set(&page->err, INVALID_REQUEST, "the address lacks the field '%s'", key);
    return value;
}

const char *page_typed(struct page *page, const char *key) {
    const char *value = properties_get(&page->fields, key);
    return value ? text_trimmed(value, strlen(value), &page->arena) : "";
}

bool page_number(struct page *page, const char *key, int64_t max, int64_t *number) {
    const char *text = page_typed(page, key);
    return !*text || (text_to_i64(text, number) && *number >= 0 && *number <= max) ||
           fail(&page->err, INVALID_REQUEST, "%s is '%s'; expected a number from 0 to %" PRId64,
                key, text, max);
}

const char *page_url_with(struct page *page, const char *key, const char *value) {
    struct properties fields = properties_copy(&page->fields);
    if (value)
        properties_set(&fields, key, value);
    else
        properties_remove(&fields, key);
    const char *url = page->path;
    for (size_t i = 0; i < fields.entries.count; i++)
        url = TEXT(page, "%s%c%s", url, i == 0 ? '?' : '&',
                   URL(page, "%s=%s", fields.entries.items[i].key, fields.entries.items[i].value));
    properties_free(&fields);
    return url;
}

void page_measure(struct page *page, struct extent *extents, size_t count, const enum mark *marks,
                  size_t mark_count) {
    struct survey *survey = &page->survey;
    bool ok = true;
    for (size_t i = 0; ok && i < mark_count; i++)
        ok = extents_read_mark(survey, extents, count, marks[i]);
    for (size_t i = 0; ok && i < count; i++)
        if (extents[i].error && extents[i].leader >= 0)
            ok = fail(&page->err, LEADER_NOT_AVAILABLE, "%s", extents[i].error);
    if (!ok)
        survey_tolerate(survey, "the offsets of some partitions");
    /* Few users may describe the cluster, and the others need not be told so on every page. */
    if (!extents_read_sizes(survey, extents, count) &&
        page->err.code != CLUSTER_AUTHORIZATION_FAILED)
        survey_tolerate(survey, "the sizes of some partitions");
}

static const struct {
    const char *title, *url;
} sections[] = {
    [SECTION_CLUSTER] = {"Cluster", "/"},
    [SECTION_TOPICS] = {"Topics", "/topics"},
    [SECTION_GROUPS] = {"Groups", "/groups"},
    [SECTION_CONNECTORS] = {"Connectors", "/connectors"},
};

static void draw_bar(struct page *page, struct buffer *out) {
    html_printf(out, "<header class='bar'><a class='brand' href='/'>"
                     "<img src='/console.svg' alt='' width='22' height='22'>Klamm</a>");
    if (page->session) {
        html_printf(out, "<nav aria-label='Sections'>");
        for (enum section section = SECTION_CLUSTER; section < COUNT_OF(sections); section++)
            html_printf(out, "<a href='%s' aria-current='%s'>%s</a>", sections[section].url,
                        section == page->section ? "true" : "false", sections[section].title);
        html_printf(out, "</nav><span class='where'>Node %d</span>", page->config->node_id);
    }
    if (page->session && page->session->user)
        html_printf(out,
                    "<form method='post' action='/logout'><span class='user'>%s</span> "
                    "<button>Log out</button></form>",
                    page->session->user);
    html_printf(out, "</header>");
}

static void draw_heading(struct page *page, bool is_live, struct buffer *out) {
    html_printf(out, "<div class='heading'><div>");
    if (page->section && !text_equal(page->path, sections[page->section].url)) {
        html_printf(out, "<p class='crumbs'><a href='%s'>%s</a> /", sections[page->section].url,
                    sections[page->section].title);
        if (page->parent_url)
            html_printf(out, " <a href='%s'>%s</a> /", page->parent_url, page->parent_title);
        html_printf(out, "</p>");
    }
    html_printf(out, "<h1>%s</h1></div>", page->title);
    if (page->section)
        html_printf(out, "<p class='fresh'>As of %s UTC <a class='button' href='%s'>%s</a></p>",
                    words_clock(&page->arena, clock_wall_ms()),
                    page_url_with(page, "live", is_live ? "0" : "1"),
                    is_live ? "Stop refreshing" : "Keep refreshing");
    html_printf(out, "</div>");
}

static void draw_gaps(const struct survey *survey, struct buffer *out) {
    if (survey->gap_count == 0)
        return;
    html_printf(out, "<aside class='gaps'><strong>This page is incomplete.</strong> It lacks:<ul>");
    for (int i = 0; i < survey->gap_count; i++)
        html_printf(out, "<li>%s</li>", survey->gaps[i]);
    html_printf(out, "</ul></aside>");
}

void page_frame(struct page *page, bool is_live, struct buffer *out) {
    html_printf(out,
                "<!doctype html><html lang='en'><head><meta charset='utf-8'>"
                "<meta name='viewport' content='width=device-width, initial-scale=1'>"
                "<title>%s · Klamm</title><link rel='stylesheet' href='/console.css'>"
                "<link rel='icon' href='/console.svg'></head><body>"
                "<a class='skip' href='#main'>Skip to the content</a>",
                page->title);
    draw_bar(page, out);
    html_printf(out, "<main id='main' class='%s'>", page->session ? "wide" : "narrow");
    draw_heading(page, is_live, out);
    draw_gaps(&page->survey, out);
    buffer_append(out, page->body.data, page->body.size);
    html_printf(out, "</main></body></html>\n");
}
