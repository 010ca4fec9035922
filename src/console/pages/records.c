/* The record browser: a stretch of one partition, and one record. */
#include "survey/records.h"
#include "base/text.h"
#include "base/time_text.h"
#include "base/utf8.h"
#include "console/pages/pages.h"

#include <ctype.h>

enum {
    LISTED_KEY_BYTES = 80,
    LISTED_VALUE_BYTES = 240,
    SHOWN_TEXT_BYTES = 256 * 1024,
    SHOWN_HEADER_BYTES = 1024,
    SHOWN_HEADERS = 100,
    TEXT_BYTES_PER_BINARY = 8, /* A binary field shows that much less. */
    MAX_SEARCHED_RECORDS = 100000,
    MAX_SEARCHED_BYTES = 64 * 1024 * 1024,
};

static const struct {
    enum tone tone;
    const char *badge;
} standings[] = {
    [RECORD_ABORTED] = {TONE_BAD, "aborted"},
    [RECORD_UNSETTLED] = {TONE_WARN, "not yet stable"},
    [RECORD_HELD_BACK] = {TONE_PLAIN, "behind an open transaction"},
    [RECORD_COMMIT_MARK] = {TONE_PLAIN, "commit marker"},
    [RECORD_ABORT_MARK] = {TONE_PLAIN, "abort marker"},
};

struct browsing {
    struct page *page;
    struct extent extent;
    int32_t partition_count;
    const char *wanted;
    int64_t next_offset, shown_count, seen_count, seen_bytes;
    bool is_cut_short;
};

static bool is_marker(enum standing standing) {
    return standing == RECORD_COMMIT_MARK || standing == RECORD_ABORT_MARK;
}

static void draw_standing(struct page *page, enum standing standing) {
    if (standings[standing].badge)
        draw_badge(page, standings[standing].tone, standings[standing].badge);
}

static void draw_hexadecimal(struct page *page, struct bytes bytes, bool is_dump) {
    enum { LINE_BYTES = 16 };
    for (size_t first = 0; first < bytes.size; first += LINE_BYTES) {
        char digits[3 * LINE_BYTES + 1] = "", letters[LINE_BYTES + 1] = "";
        for (size_t i = 0; i < MIN(LINE_BYTES, bytes.size - first); i++) {
            uint8_t byte = bytes.data[first + i];
            memcpy(digits + 3 * i,
                   (char[]){"0123456789abcdef"[byte >> 4], "0123456789abcdef"[byte & 15], ' '}, 3);
            letters[i] = (char)(byte < 0x80 && isprint(byte) ? byte : '.');
        }
        PUT(page, "%s", is_dump ? TEXT(page, "%06zx  %-48s %s\n", first, digits, letters) : digits);
    }
}

/* As text if all of it is, and otherwise in hexadecimal. */
static void draw_bytes(struct page *page, struct bytes bytes, size_t limit_bytes, bool is_dump) {
    if (!bytes.data || bytes.size == 0) {
        PUT(page, "<i>%s</i>", bytes.data ? "empty" : "null");
        return;
    }
    bool is_text = html_is_text(bytes);
    size_t size = MIN(bytes.size, is_text ? limit_bytes : limit_bytes / TEXT_BYTES_PER_BINARY);
    while (is_text && size < bytes.size && (bytes.data[size] & 0xc0) == 0x80)
        size--;
    if (is_text) {
        PUT(page, "%s", arena_text_n(&page->arena, (const char *)bytes.data, size));
    } else {
        PUT(page, "<i>binary</i>%s", is_dump ? "\n" : " ");
        draw_hexadecimal(page, (struct bytes){bytes.data, size}, is_dump);
    }
    if (size < bytes.size)
        PUT(page, "<i>… %s more</i>", SIZE(page, (int64_t)(bytes.size - size)));
}

static bool open_partition(struct browsing *browsing) {
    struct page *page = browsing->page;
    const char *name = page_required(page, "topic");
    const klamm_topic *topic = name ? survey_topic(&page->survey, name) : NULL;
    int64_t index = 0;
    if (!topic ||
        !page_number(page, "partition", (int64_t)klamm_topic_partition_count(topic) - 1, &index))
        return false;
    page->parent_title = name;
    page->parent_url = URL(page, "/topic?name=%s", name);
    browsing->partition_count = (int32_t)klamm_topic_partition_count(topic);
    struct extent *extent = &browsing->extent;
    *extent = extent_of(name, (int32_t)index, klamm_topic_partition_at(topic, (size_t)index));
    return extents_read_mark(&page->survey, extent, 1, MARK_START) &&
           extents_read_mark(&page->survey, extent, 1, MARK_END) &&
           (!extent->error || fail(&page->err, LEADER_NOT_AVAILABLE, "%s", extent->error));
}

/* The list */

static bool find_first(struct browsing *browsing, int64_t *first) {
    struct page *page = browsing->page;
    const struct extent *extent = &browsing->extent;
    const char *from = page_typed(page, "from");
    int64_t start = extent->marks[MARK_START], end = extent->marks[MARK_END], wall_ms;
    if (!*from) {
        *first = *browsing->wanted ? start : end - ROWS_PER_PAGE;
    } else if (!text_to_i64(from, first)) {
        if (!time_text_to_moment(from, &wall_ms))
            return fail(&page->err, INVALID_REQUEST,
                        "'%s' is neither an offset nor a time such as 2027-01-31T14:05:00Z", from);
        const klamm_outcome *found = klamm_outcome_list_get(
            survey_log_offsets(&page->survey,
                               &(klamm_offset){extent->id.topic, extent->id.partition, wall_ms}, 1,
                               0),
            0);
        if (!found || !survey_check_item(&page->survey, klamm_outcome_error(found)))
            return false;
        *first = klamm_outcome_offset(found) < 0 ? end : klamm_outcome_offset(found);
    }
    *first = MAX(MIN(*first, end), start);
    return true;
}

static bool contains(struct bytes bytes, const char *text) {
    return bytes.data && memmem(bytes.data, bytes.size, text, strlen(text));
}

static void draw_row(struct browsing *browsing, const struct record *record,
                     enum standing standing) {
    struct page *page = browsing->page;
    klamm_topic_partition id = browsing->extent.id;
    if (browsing->shown_count++ == 0)
        draw_table_begin(page, "Offset|Time|Key|Value");
    PUT(page,
        "<tr><th scope='row'><a href='%s'>%" PRId64
        "</a></th><td class='time'>%s</td><td class='data short'>",
        URL(page, "/record?topic=%s&partition=%d&offset=%" PRId64, id.topic, id.partition,
            record->offset),
        record->offset, words_moment(&page->arena, record->timestamp));
    if (!is_marker(standing))
        draw_bytes(page, record->key, LISTED_KEY_BYTES, false);
    PUT(page, "</td><td class='data'>");
    if (!is_marker(standing))
        draw_bytes(page, record->value, LISTED_VALUE_BYTES, false);
    draw_standing(page, standing);
    PUT(page, "</td></tr>");
}

static bool list_record(void *context, const struct record *record, enum standing standing) {
    struct browsing *browsing = context;
    if (!*browsing->wanted || contains(record->key, browsing->wanted) ||
        contains(record->value, browsing->wanted))
        draw_row(browsing, record, standing);
    browsing->next_offset = record->offset + 1;
    browsing->seen_bytes += (int64_t)(record->key.size + record->value.size + record->headers.size);
    browsing->is_cut_short = browsing->shown_count == ROWS_PER_PAGE ||
                             ++browsing->seen_count == MAX_SEARCHED_RECORDS ||
                             browsing->seen_bytes >= MAX_SEARCHED_BYTES;
    return !browsing->is_cut_short;
}

static void draw_form(const struct browsing *browsing) {
    struct page *page = browsing->page;
    PUT(page,
        "<form class='filter' action='/records' role='search'><input type='hidden' name='topic' "
        "value='%s'>"
        "<label>Partition <input type='number' name='partition' min='0' max='%d' "
        "value='%d'></label>"
        "<label>From <input name='from' placeholder='an offset, or 2027-01-31T14:05:00Z' size='32' "
        "value='%s'></label>"
        "<label>Containing <input type='search' name='q' "
        "value='%s'></label><button>Show</button></form>",
        browsing->extent.id.topic, browsing->partition_count - 1, browsing->extent.id.partition,
        page_typed(page, "from"), browsing->wanted);
}

static void draw_jump(struct page *page, const char *title, int64_t offset) {
    PUT(page, "<a class='button' href='%s'>%s</a>",
        page_url_with(page, "from", OFFSET(page, offset)), title);
}

static void draw_jumps(const struct browsing *browsing, int64_t first) {
    struct page *page = browsing->page;
    int64_t start = browsing->extent.marks[MARK_START], end = browsing->extent.marks[MARK_END];
    int64_t next = browsing->is_cut_short ? browsing->next_offset : end;
    PUT(page, "<nav class='pager' aria-label='Pages'><span>");
    if (*browsing->wanted && next > first)
        PUT(page, "Searched from %" PRId64 " to %" PRId64 ". ", first, next - 1);
    PUT(page, "The partition has offsets %" PRId64 " to %" PRId64 ".</span>", start, end - 1);
    if (first > start)
        draw_jump(page, "Oldest", start);
    if (first > start && !*browsing->wanted)
        draw_jump(page, "Older", MAX(first - ROWS_PER_PAGE, start));
    if (next < end)
        draw_jump(page, *browsing->wanted ? "Search on" : "Newer", next);
    if (*page_typed(page, "from") && !*browsing->wanted)
        PUT(page, "<a class='button' href='%s'>Newest</a>", page_url_with(page, "from", NULL));
    PUT(page, "</nav>");
}

bool records_page(struct page *page) {
    struct browsing browsing = {page, .wanted = page_typed(page, "q")};
    int64_t first;
    if (!open_partition(&browsing) || !find_first(&browsing, &first))
        return false;
    const struct extent *extent = &browsing.extent;
    page->title = TEXT(page, "Records of partition %d", extent->id.partition);
    draw_form(&browsing);
    if (!records_visit(&page->survey, extent, first, extent->marks[MARK_END], list_record,
                       &browsing)) {
        if (browsing.next_offset == 0)
            return false;
        browsing.is_cut_short = survey_tolerate(&page->survey, "later records");
    }
    if (browsing.shown_count > 0)
        draw_table_end(page);
    else
        draw_empty(page, extent_offset_count(extent) == 0 ? "The partition is empty."
                         : *browsing.wanted               ? "No key or value there contains that."
                                                          : "There are no records from there on.");
    if (extent_offset_count(extent) > 0)
        draw_jumps(&browsing, first);
    return true;
}

/* One record */

static void draw_field(struct page *page, const char *title, struct bytes bytes) {
    PUT(page, "<h2>%s <small>%s</small></h2><pre class='card data'>\n", title,
        bytes.data ? SIZE(page, (int64_t)bytes.size) : "");
    draw_bytes(page, bytes, SHOWN_TEXT_BYTES, true);
    PUT(page, "</pre>");
}

static void draw_headers(struct page *page, const struct record *record) {
    PUT(page, "<h2>Headers</h2>");
    draw_table_begin(page, "Key|Value");
    struct bytes rest = record->headers;
    struct record_header header;
    for (int i = 0; i < SHOWN_HEADERS && record_header_next(&rest, &header); i++) {
        PUT(page, "<tr><td class='data short'>");
        draw_bytes(page, header.key, SHOWN_HEADER_BYTES, false);
        PUT(page, "</td><td class='data'>");
        draw_bytes(page, header.value, SHOWN_HEADER_BYTES, false);
        PUT(page, "</td></tr>");
    }
    draw_table_end(page);
    if (record->header_count > SHOWN_HEADERS)
        PUT(page, "<p class='note'>And %s more.</p>",
            COUNT(page, record->header_count - SHOWN_HEADERS));
}

static bool show_record(void *context, const struct record *record, enum standing standing) {
    struct browsing *browsing = context;
    struct page *page = browsing->page;
    klamm_topic_partition id = browsing->extent.id;
    browsing->shown_count++;
    PUT(page, "<p>%s", words_moment(&page->arena, record->timestamp));
    draw_standing(page, standing);
    PUT(page, " · <a href='%s'>Browse from here</a></p>",
        URL(page, "/records?topic=%s&partition=%d&from=%" PRId64, id.topic, id.partition,
            record->offset));
    draw_field(page, "Key", record->key);
    draw_field(page, "Value", record->value);
    if (record->header_count > 0)
        draw_headers(page, record);
    PUT(page,
        "<p class='note foot'>For all of its bytes: <code>klamm consume -p %d -o %" PRId64
        " -n 1 --json -- %s</code></p>",
        id.partition, record->offset, id.topic);
    return false;
}

bool record_page(struct page *page) {
    struct browsing browsing = {page};
    int64_t offset = -1;
    if (!page_required(page, "offset") || !page_number(page, "offset", INT64_MAX - 1, &offset) ||
        !open_partition(&browsing))
        return false;
    const struct extent *extent = &browsing.extent;
    page->title = TEXT(page, "Offset %" PRId64 " of partition %d", offset, extent->id.partition);
    bool is_within = offset >= extent->marks[MARK_START] && offset < extent->marks[MARK_END];
    return (!is_within ||
            records_visit(&page->survey, extent, offset, offset + 1, show_record, &browsing)) &&
           (browsing.shown_count > 0 ||
            fail(&page->err, RESOURCE_NOT_FOUND,
                 "%s-%d has no record at offset %" PRId64
                 "; it has been deleted or compacted, or is not yet written",
                 extent->id.topic, extent->id.partition, offset));
}
