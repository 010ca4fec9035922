/* One topic: its partitions, where their records are, and its own settings. */
#include "base/text.h"
#include "console/pages/pages.h"

static bool is_in_sync(const klamm_partition *state, int32_t id) {
    for (uint32_t i = 0; i < klamm_partition_in_sync_replica_count(state); i++)
        if (klamm_partition_in_sync_replicas(state)[i] == id)
            return true;
    return false;
}

static void draw_replicas(struct page *page, const klamm_cluster *cluster,
                          const klamm_partition *state) {
    PUT(page, "<td>");
    for (uint32_t i = 0; i < klamm_partition_replica_count(state); i++) {
        int32_t id = klamm_partition_replicas(state)[i];
        bool leads = id == klamm_partition_leader(state), lags = !is_in_sync(state, id);
        const char *rack = cluster_rack_of(cluster, id);
        PUT(page, "<span class='chip %s' title='%s'>%d%s%s</span> ",
            leads  ? "leader"
            : lags ? "leaving"
                   : "",
            leads  ? "The leader"
            : lags ? "Out of sync"
                   : "In sync",
            id, rack ? " · " : "", NAME(page, rack));
    }
    PUT(page, "</td>");
}

static const char *range_text(struct page *page, struct range range) {
    return range.last < range.first
               ? DASH
               : TEXT(page, "%" PRId64 " to %" PRId64, range.first, range.last);
}

static void draw_range(struct page *page, const struct extent *extent, struct range range,
                       const char *kind, int y) {
    double whole = (double)extent_offset_count(extent);
    if (range.last >= range.first && whole > 0)
        PUT(page, "<rect class='%s' x='%.1f%%' width='%.1f%%' y='%d%%' height='50%%'/>", kind,
            MIN(100 * (double)(range.first - extent->marks[MARK_START]) / whole, 99),
            MAX(100 * ((double)(range.last - range.first) + 1) / whole, 1), y);
}

static void draw_ranges(struct page *page, const struct extent *extent, bool is_tiered) {
    if (extent_offset_count(extent) < 0) {
        PUT(page, "<td colspan='%d'>", is_tiered ? 5 : 2);
        draw_badge(page, TONE_BAD, "not known");
        PUT(page, " %s</td>", extent->error);
        return;
    }
    if (is_tiered) {
        PUT(page, "<td><svg class='ranges' aria-hidden='true'>");
        draw_range(page, extent, extent_tiered_range(extent), "tiered", 0);
        draw_range(page, extent, extent_local_range(extent), "local", 50);
        PUT(page, "</svg></td>");
        draw_number(page, range_text(page, extent_tiered_range(extent)));
    }
    draw_number(page, range_text(page, extent_local_range(extent)));
    if (is_tiered)
        draw_number(page, COUNT(page, extent_backlog(extent)));
    draw_number(page, SIZE(page, extent->size_bytes));
}

static void free_settings(void *list) { klamm_setting_list_free(list); }

/* NULL if they are a gap. */
static const klamm_setting_list *read_settings(struct page *page, const char *name) {
    klamm_setting_list *list;
    if (!survey_check(&page->survey,
                      klamm_admin_describe_settings(page->survey.admin, KLAMM_RESOURCE_TOPIC, name,
                                                    survey_options(&page->survey, 0), &list)))
        survey_tolerate(&page->survey, "the topic's settings");
    arena_defer(&page->arena, free_settings, list);
    return list;
}

static bool uses_tier(const klamm_setting_list *settings, const struct extent *extents,
                      size_t count) {
    bool is_tiered = false;
    const klamm_setting *setting;
    for (size_t i = 0; (setting = klamm_setting_list_get(settings, i)); i++)
        is_tiered |= text_equal(klamm_setting_key(setting), "remote.storage.enable") &&
                     text_equal(klamm_setting_value(setting), "true");
    for (size_t i = 0; i < count; i++)
        is_tiered |= extents[i].marks[MARK_LAST_TIERED] >= 0;
    return is_tiered;
}

static void draw_settings(struct page *page, const klamm_setting_list *settings) {
    size_t count = 0;
    const klamm_setting *setting;
    PUT(page, "<h2>Its own settings</h2>");
    for (size_t i = 0; (setting = klamm_setting_list_get(settings, i)); i++) {
        if (klamm_setting_source(setting) != KLAMM_SOURCE_TOPIC)
            continue;
        if (count++ == 0)
            draw_table_begin(page, "Key|Value");
        PUT(page, "<tr><th scope='row'>%s</th><td class='data'>%s</td></tr>",
            klamm_setting_key(setting), klamm_setting_value(setting));
    }
    if (count > 0)
        draw_table_end(page);
    else
        draw_empty(page, "It has none, and follows the brokers' defaults.");
}

bool topic_page(struct page *page) {
    const char *name = page->title = page_required(page, "name");
    const klamm_topic *topic = name ? survey_topic(&page->survey, name) : NULL;
    const klamm_cluster *cluster = topic ? survey_brokers(&page->survey) : NULL;
    struct slice slice;
    if (!cluster || !slice_choose(page, "page", klamm_topic_partition_count(topic), &slice))
        return false;
    const klamm_setting_list *settings = read_settings(page, name);
    size_t count = slice.end - slice.first;
    struct extent *extents = ARENA_ARRAY(&page->arena, struct extent, count);
    for (size_t i = slice.first; i < slice.end; i++)
        extents[i - slice.first] = extent_of(name, (int32_t)i, klamm_topic_partition_at(topic, i));
    static const enum mark marks[] = {MARK_START, MARK_LOCAL_START, MARK_LAST_TIERED, MARK_PENDING,
                                      MARK_END};
    page_measure(page, extents, count, marks, COUNT_OF(marks));
    bool is_tiered = uses_tier(settings, extents, count);
    PUT(page,
        "<p class='note'>%s · id %s. Of each one's replicas, <span class='chip leader'>the "
        "leader</span> "
        "and any <span class='chip leaving'>out of sync</span> are marked.",
        PLURAL(page, slice.count, "partition"), klamm_topic_id(topic));
    if (is_tiered)
        PUT(page, " Offsets are <span class='key tiered'>in the tier</span>, <span class='key "
                  "local'>on local disk</span>, or both.");
    PUT(page, "</p>");
    draw_table_begin(page, is_tiered ? "Partition|Replicas|Where|#Tiered offsets|#Local "
                                       "offsets|#Not yet tiered|#Local size|Records"
                                     : "Partition|Replicas|#Offsets|#Size|Records");
    for (size_t i = slice.first; i < slice.end; i++) {
        PUT(page, "<tr><th scope='row'>%zu</th>", i);
        draw_replicas(page, cluster, klamm_topic_partition_at(topic, i));
        draw_ranges(page, &extents[i - slice.first], is_tiered);
        PUT(page, "<td><a href='%s' aria-label='Browse partition %zu'>Browse</a></td></tr>",
            URL(page, "/records?topic=%s&partition=%zu", name, i), i);
    }
    draw_table_end(page);
    draw_pager(page, slice);
    if (settings)
        draw_settings(page, settings);
    return true;
}
