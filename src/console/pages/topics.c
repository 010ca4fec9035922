/* The list of topics. Only those on the page are measured. */
#include "base/text.h"
#include "console/pages/pages.h"
#include "survey/extents.h"
#include "survey/health.h"

enum { MAX_MEASURED_PARTITIONS = 20000 };

struct row {
    const klamm_topic *topic;
    int64_t offline_count, lagging_count;
    struct extent *extents; /* NULL if it is not measured. */
};

static struct row row_of(const klamm_topic *topic) {
    struct row row = {topic};
    const klamm_partition *partition;
    for (size_t i = 0; (partition = klamm_topic_partition_at(topic, i)); i++) {
        row.offline_count += klamm_partition_leader(partition) < 0;
        row.lagging_count += partition_is_under_replicated(partition);
    }
    return row;
}

static size_t choose_rows(struct page *page, const klamm_topic_list *list, struct row *rows) {
    const char *wanted = page_typed(page, "q"), *show = page_typed(page, "show");
    size_t count = 0;
    const klamm_topic *topic;
    for (size_t i = 0; (topic = klamm_topic_list_get(list, i)); i++) {
        struct row row = row_of(topic);
        bool is_shown = text_equal(show, "troubled") ? row.offline_count + row.lagging_count > 0
                        : text_equal(show, "all")
                            ? true
                            : !text_starts_with(klamm_topic_name(topic), "__");
        if (is_shown && strcasestr(klamm_topic_name(topic), wanted))
            rows[count++] = row;
    }
    return count;
}

static void measure(struct page *page, struct row *rows, struct slice slice) {
    size_t count = 0, room = 0;
    for (size_t i = slice.first; i < slice.end; i++)
        room = MIN(room + klamm_topic_partition_count(rows[i].topic), MAX_MEASURED_PARTITIONS);
    struct extent *extents = ARENA_ARRAY(&page->arena, struct extent, room);
    for (struct row *row = rows + slice.first; row < rows + slice.end; row++) {
        if (count + klamm_topic_partition_count(row->topic) > room)
            continue;
        row->extents = extents + count;
        const klamm_partition *state;
        for (size_t i = 0; (state = klamm_topic_partition_at(row->topic, i)); i++)
            extents[count++] = extent_of(klamm_topic_name(row->topic), (int32_t)i, state);
    }
    static const enum mark marks[] = {MARK_START, MARK_LAST_TIERED, MARK_END};
    page_measure(page, extents, count, marks, COUNT_OF(marks));
}

static void draw_row(struct page *page, const struct row *row) {
    const char *name = klamm_topic_name(row->topic);
    uint32_t partition_count = klamm_topic_partition_count(row->topic);
    int64_t records = row->extents ? 0 : -1, size_bytes = records;
    bool is_tiered = false;
    for (uint32_t i = 0; row->extents && i < partition_count; i++) {
        const struct extent *extent = &row->extents[i];
        int64_t held = extent_offset_count(extent);
        records = records < 0 || held < 0 ? -1 : add_saturating(records, held);
        size_bytes = size_bytes < 0 || extent->size_bytes < 0
                         ? -1
                         : add_saturating(size_bytes, extent->size_bytes);
        is_tiered |= extent->marks[MARK_LAST_TIERED] >= 0;
    }
    PUT(page, "<tr><td class='name'><a href='%s'>%s</a>", URL(page, "/topic?name=%s", name), name);
    if (is_tiered)
        draw_badge(page, TONE_PLAIN, "tiered");
    PUT(page, "</td><td>");
    if (row->offline_count > 0)
        draw_badge(page, TONE_BAD, TEXT(page, "%s offline", COUNT(page, row->offline_count)));
    else if (row->lagging_count > 0)
        draw_badge(page, TONE_WARN,
                   TEXT(page, "%s under-replicated", COUNT(page, row->lagging_count)));
    else
        PUT(page, "<span class='note'>%s</span>", partition_count > 0 ? "in sync" : DASH);
    PUT(page, "</td>");
    draw_number(page, COUNT(page, partition_count));
    draw_number(page, partition_count > 0
                          ? COUNT(page, klamm_partition_replica_count(
                                            klamm_topic_partition_at(row->topic, 0)))
                          : DASH);
    draw_number(page, COUNT(page, records));
    draw_number(page, SIZE(page, size_bytes));
    PUT(page, "</tr>");
}

static void draw_filter(struct page *page) {
    static const char *const choices[][2] = {
        {"", "without internal ones"}, {"all", "all"}, {"troubled", "offline or under-replicated"}};
    draw_filter_begin(page, "Name contains");
    PUT(page, "<label>Topics <select name='show'>");
    for (size_t i = 0; i < COUNT_OF(choices); i++)
        PUT(page, "<option value='%s'%s>%s</option>", choices[i][0],
            text_equal(choices[i][0], page_typed(page, "show")) ? " selected" : "", choices[i][1]);
    PUT(page, "</select></label>");
    draw_filter_end(page);
}

bool topics_page(struct page *page) {
    const klamm_topic_list *list = survey_topics(&page->survey, NULL, 0);
    if (!list)
        return false;
    struct row *rows = ARENA_ARRAY(&page->arena, struct row, klamm_topic_list_count(list));
    struct slice slice;
    if (!slice_choose(page, "page", choose_rows(page, list, rows), &slice))
        return false;
    page->title = "Topics";
    draw_filter(page);
    if (slice.count == 0) {
        draw_empty(page, *page_typed(page, "q") || *page_typed(page, "show") ? "No topic matches."
                         : page->session->user
                             ? "There are no topics that you may describe."
                             : "There are no topics yet. To make one: klamm topics create NAME");
        return true;
    }
    measure(page, rows, slice);
    draw_table_begin(page, "Topic|State|#Partitions|#Replicas|#Records (estimate)|#Size");
    for (size_t i = slice.first; i < slice.end; i++)
        draw_row(page, &rows[i]);
    draw_table_end(page);
    draw_pager(page, slice);
    PUT(page,
        "<p class='note foot'>Records are counted by their offsets, so compaction and transactions "
        "make the figure too high. The size is that of one replica, on local disk.</p>");
    return true;
}
