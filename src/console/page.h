/* console/page.h: one request, from its query to its markup. A page's function draws the part
 * below the heading; if it fails, the error is drawn in its place. */
#pragma once

#include "console/entry.h"
#include "console/html.h"
#include "console/sessions.h"
#include "survey/extents.h"

#include <inttypes.h>

enum { PAGE_MAX_FORM_BYTES = 64 * 1024, PAGE_MAX_FIELDS = 16 };

enum section { SECTION_NONE, SECTION_CLUSTER, SECTION_TOPICS, SECTION_GROUPS, SECTION_CONNECTORS };

struct page {
    const struct broker_config *config;
    const struct entry *entry;
    struct sessions *sessions;
    struct session *session; /* NULL before a login. */
    const char *path;
    struct properties fields; /* Of the query, or of the form that was posted. */
    struct survey survey;

    enum section section;
    const char *title;
    const char *parent_title, *parent_url; /* Null but for a page below a section's second level. */
    bool is_measuring;                     /* It is to be loaded again soon. */
    struct buffer body;

    struct arena arena;
    struct err err;
};

#define PUT(page, ...) html_printf(&(page)->body, __VA_ARGS__)
#define URL(page, ...) html_url(&(page)->arena, __VA_ARGS__)
#define TEXT(page, ...) arena_printf(&(page)->arena, __VA_ARGS__)

void page_free(struct page *page);

/* These fail with INVALID_REQUEST. */
MUST_USE bool page_read_fields(struct page *page, struct bytes form);
MUST_USE const char *page_required(struct page *page, const char *key);
/* Leaves `*number` alone if the field is missing or empty. */
MUST_USE bool page_number(struct page *page, const char *key, int64_t max, int64_t *number);
/* Without the spaces around it. Empty if it is missing. */
NEVER_NULL const char *page_typed(struct page *page, const char *key);

/* This page's address with one field changed, or removed if the value is null. */
const char *page_url_with(struct page *page, const char *key, const char *value);

/* Reads those marks of sorted extents, and their sizes. What cannot be read is a gap. */
void page_measure(struct page *page, struct extent *extents, size_t count, const enum mark *marks,
                  size_t mark_count);

/* The whole document. */
void page_frame(struct page *page, bool is_live, struct buffer *out);
