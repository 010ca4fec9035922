/* One group: why it lags, and the figures behind that. */
#include "base/text.h"
#include "console/pages/pages.h"
#include "console/study.h"

static const char *const direction_names[] = {"measuring", "steady", "growing", "shrinking"};

static const char *rack_text(struct page *page, const char *rack) {
    return rack ? NAME(page, rack) : DASH;
}

static void draw_totals(struct page *page, const struct study *study) {
    const struct trend *trend = &study->trends.group;
    const klamm_group *group = study->report.group;
    const char *span = trend->span_ms > 0
                           ? TEXT(page, "records, over the last %s", DURATION(page, trend->span_ms))
                           : NULL;
    PUT(page, "<dl class='tiles'>");
    draw_tile(page, "Lag", COUNT(page, study->report.lag),
              trend->direction ? TEXT(page, "records, and %s", direction_names[trend->direction])
                               : "records");
    draw_tile(page, "Written each second", RATE(page, trend->written_per_s), span);
    draw_tile(page, "Committed each second", RATE(page, trend->read_per_s), span);
    draw_tile(page, "Members", COUNT(page, klamm_group_member_count(group)),
              TEXT(page, "for %s", PLURAL(page, study->report.partition_count, "partition")));
    draw_tile(page, "State", klamm_group_state(group),
              TEXT(page, "%s group, on broker %d",
                   klamm_group_type_name(klamm_group_type_of(group)),
                   klamm_group_coordinator(group)));
    PUT(page, "</dl>");
}

struct ranked {
    int64_t lag;
    size_t place;
};

static int compare_ranked(const void *a, const void *b) {
    const struct ranked *left = a, *right = b;
    return left->lag != right->lag ? COMPARE(right->lag, left->lag)
                                   : COMPARE(left->place, right->place);
}

static void draw_trend(struct page *page, const struct study *study, size_t place) {
    const struct trend *trend = &study->trends.partitions[place];
    PUT(page, "<td class='trend'>");
    draw_sparkline(page, trend);
    enum hindrance hindrance = study_hindrance(study, place);
    if (hindrance != NO_HINDRANCE)
        draw_badge(page, hindrance == READS_TIER ? TONE_WARN : TONE_BAD, hindrance_name(hindrance));
    else if (trend->direction == DIRECTION_GROWING)
        draw_badge(page, TONE_WARN, direction_names[trend->direction]);
    else if (trend->point_count > 0)
        PUT(page, " <span class='note'>%s</span>", direction_names[trend->direction]);
    PUT(page, "</td>");
}

static void draw_partition(struct page *page, const struct study *study, size_t place) {
    const struct group_partition *row = &study->report.partitions[place];
    const struct trend *trend = &study->trends.partitions[place];
    PUT(page, "<tr><td class='name'><a href='%s'>%s</a></td>",
        URL(page, "/records?topic=%s&partition=%d&from=%" PRId64, row->id.topic, row->id.partition,
            MAX(row->offset, 0)),
        study_partition_name(page, study, place));
    draw_number(page, COUNT(page, row->lag));
    draw_trend(page, study, place);
    draw_number(page, RATE(page, trend->written_per_s));
    draw_number(page, RATE(page, trend->read_per_s));
    draw_number(page, OFFSET(page, row->offset));
    PUT(page, "<td class='name'>%s</td><td>",
        row->owner < 0     ? DASH
        : study->is_shared ? "shared"
                           : study_member_name(page, study, row->owner));
    struct route_of_reads route = study_route(study, place);
    if (route.source_rack)
        PUT(page, "%s → %s", NAME(page, route.source_rack),
            route.reader_rack ? NAME(page, route.reader_rack) : "?");
    if (route_crosses_racks(route))
        draw_badge(page, TONE_PLAIN, "cross-rack");
    PUT(page, "</td></tr>");
}

static void draw_partitions(struct page *page, const struct study *study, struct slice slice) {
    struct ranked *order = ARENA_ARRAY(&page->arena, struct ranked, slice.count);
    for (size_t i = 0; i < slice.count; i++)
        order[i] = (struct ranked){study->report.partitions[i].lag, i};
    array_sort(order, slice.count, sizeof(*order), compare_ranked);
    PUT(page, "<h2>Partitions <small>those that lag most first; each links to its first unread "
              "record</small></h2>");
    draw_table_begin(page, "Partition|#Lag|Trend|#Written/s|#Committed/s|#Offset|Member|Racks");
    for (size_t i = slice.first; i < slice.end; i++)
        draw_partition(page, study, order[i].place);
    draw_table_end(page);
    draw_pager(page, slice);
}

struct seat {
    const struct tally *tally;
    int32_t place;
};

static int compare_seats(const void *a, const void *b) {
    const struct tally *left = ((const struct seat *)a)->tally,
                       *right = ((const struct seat *)b)->tally;
    int order = text_compare_nulls_last(left->rack, right->rack);
    return order                     ? order
           : left->lag != right->lag ? COMPARE(right->lag, left->lag)
                                     : COMPARE(left, right);
}

static void draw_tally(struct page *page, const struct tally *tally, bool has_lag) {
    draw_number(page, COUNT(page, tally->partitions));
    draw_number(page, tally->rack ? COUNT(page, tally->with_replica) : DASH);
    draw_number(page, tally->rack ? COUNT(page, tally->with_leader) : DASH);
    draw_number(page, has_lag ? COUNT(page, tally->lag) : DASH);
    PUT(page, "</tr>");
}

static void draw_members(struct page *page, const struct study *study, struct slice slice) {
    const struct group_report *report = &study->report;
    struct seat *seats = ARENA_ARRAY(&page->arena, struct seat, slice.count);
    for (size_t i = 0; i < slice.count; i++)
        seats[i] = (struct seat){&report->members[i], (int32_t)i};
    array_sort(seats, slice.count, sizeof(*seats), compare_seats);
    PUT(page, "<h2>Members by rack</h2>");
    draw_table_begin(
        page, "Member|Id|Host|#Partitions|#With a replica in its rack|#With the leader|#Lag");
    const struct tally *rack = report->racks;
    for (size_t i = slice.first; i < slice.end; i++) {
        bool is_new = i == slice.first;
        for (; !text_equal(rack->rack, seats[i].tally->rack); rack++)
            is_new = true;
        if (is_new) {
            PUT(page, "<tr class='sum'><th scope='row' colspan='3'>%s%s <small>%s</small></th>",
                rack->rack ? "Rack " : "No rack", NAME(page, rack->rack),
                PLURAL(page, rack->members, "member"));
            draw_tally(page, rack, !study->is_shared);
        }
        const klamm_member *member = klamm_group_member(report->group, (size_t)seats[i].place);
        PUT(page, "<tr><td class='name'>%s</td><td class='name note'>%s</td><td>%s</td>",
            study_member_name(page, study, seats[i].place), NAME(page, klamm_member_id(member)),
            NAME(page, klamm_member_host(member) + (*klamm_member_host(member) == '/')));
        draw_tally(page, seats[i].tally, !study->is_shared);
    }
    draw_table_end(page);
    draw_pager(page, slice);
}

static void draw_traffic(struct page *page, const struct study *study) {
    PUT(page, "<h2>Traffic between racks <small>an estimate</small></h2>");
    draw_table_begin(page, "From brokers in|To members in|#Partitions|#Records/s|#Bytes/s");
    for (size_t i = 0; i < MIN(study->flow_count, ROWS_PER_PAGE); i++) {
        const struct flow *flow = &study->flows[i];
        PUT(page, "<tr><td>%s</td><td>%s", rack_text(page, flow->route.source_rack),
            rack_text(page, flow->route.reader_rack));
        if (route_crosses_racks(flow->route))
            draw_badge(page, TONE_PLAIN, "cross-rack");
        PUT(page, "</td>");
        draw_number(page, COUNT(page, flow->partition_count));
        draw_number(page, RATE(page, flow->records_per_s));
        draw_number(page, SIZE(page, (int64_t)MIN(flow->bytes_per_s, 1e18)));
        PUT(page, "</tr>");
    }
    draw_table_end(page);
    PUT(page,
        "<p class='note foot'>%sIt is taken from the assignment, the committed offsets and the "
        "mean size of a stored "
        "record. Each broker counts its exact bytes, for all groups together, in "
        "<a href='/metrics'>klamm_fetched_bytes_total</a>.</p>",
        study->flow_count > ROWS_PER_PAGE
            ? TEXT(page, "%s are left out. ",
                   PLURAL(page, study->flow_count - ROWS_PER_PAGE, "pair"))
            : "");
}

bool group_page(struct page *page) {
    const char *id = page_required(page, "id");
    struct study study;
    struct slice partitions, members;
    if (!id || !study_group(&study, page, id) ||
        !slice_choose(page, "page", study.report.partition_count, &partitions) ||
        !slice_choose(page, "members", klamm_group_member_count(study.report.group), &members))
        return false;
    page->title = *id ? NAME(page, id) : "(no name)";
    page->is_measuring = study.report.lag >= 0 && !study.report.problem &&
                         study.trends.group.direction == DIRECTION_UNKNOWN &&
                         study.trends.group.point_count > 0;
    finding_array findings = diagnose(page, &study);
    draw_findings_take(page, &findings);
    draw_totals(page, &study);
    if (partitions.count > 0) {
        PUT(page, "<h2>Lag over time <small>in UTC, since you first looked</small></h2>");
        draw_lag_chart(page, &study.trends.group);
        draw_partitions(page, &study, partitions);
    }
    if (members.count > 0)
        draw_members(page, &study, members);
    if (study.flow_count > 0)
        draw_traffic(page, &study);
    return true;
}
