/* The list of groups, with those that lag most first. */
#include "base/text.h"
#include "console/pages/pages.h"
#include "console/study.h"
#include "os/clock.h"

/* Each costs several requests. With more, the list is by name and only its page is measured. */
enum { MAX_RANKED_GROUPS = 200 };

struct row {
    const klamm_group *group;
    int64_t member_count, lag; /* Each is -1 if it is not known. */
    const char *topics;
};

static const char *topics_of(struct page *page, const struct group_report *report) {
    int64_t count = 0;
    for (size_t i = 0; i < report->partition_count; i++)
        count += i == 0 ||
                 !text_equal(report->partitions[i].id.topic, report->partitions[i - 1].id.topic);
    const char *first = count > 0 ? NAME(page, report->partitions->id.topic) : DASH;
    return count > 1 ? TEXT(page, "%s and %s more", first, COUNT(page, count - 1))
                     : TEXT(page, "%s", first);
}

/* A coordinator that is hung costs the page one wait, and not one for each of its groups. */
static void measure(struct page *page, struct row *rows, size_t first, size_t end) {
    int32_t silent_broker = -1;
    for (struct row *row = rows + first; row < rows + end; row++) {
        if (klamm_group_coordinator(row->group) == silent_broker)
            continue;
        if (clock_now_ms() >= page->survey.deadline_ms) {
            err_set(&page->err, REQUEST_TIMED_OUT, "the time for this page ran out");
            survey_tolerate(&page->survey, "the lag of some groups");
            return;
        }
        struct arena arena = {0};
        struct survey brief = page->survey;
        brief.arena = &arena;
        struct group_report report;
        bool ok = group_report_read(&report, &brief, klamm_group_id(row->group));
        if (ok)
            *row = (struct row){row->group, (int64_t)klamm_group_member_count(report.group),
                                report.lag, topics_of(page, &report)};
        else if (page->err.code == REQUEST_TIMED_OUT || page->err.code == NETWORK_EXCEPTION)
            silent_broker = klamm_group_coordinator(row->group);
        if (ok && report.problem)
            err_set(&page->err, LEADER_NOT_AVAILABLE, "%s", report.problem);
        if (ok ? report.problem != NULL : page->err.code != GROUP_ID_NOT_FOUND)
            survey_tolerate(&page->survey, "the lag of some groups");
        arena_free(&arena);
    }
}

static int compare_lags(const void *a, const void *b) {
    const struct row *left = a, *right = b;
    return left->lag != right->lag
               ? COMPARE(right->lag, left->lag)
               : strcmp(klamm_group_id(left->group), klamm_group_id(right->group));
}

static void draw_rows(struct page *page, const struct row *rows, struct slice slice) {
    int64_t most = 0;
    for (size_t i = slice.first; i < slice.end; i++)
        most = MAX(most, rows[i].lag);
    draw_table_begin(page, "Group|State|Type|Reads|#Members|#Lag|");
    for (const struct row *row = rows + slice.first; row < rows + slice.end; row++) {
        const char *id = klamm_group_id(row->group), *state = klamm_group_state(row->group);
        PUT(page, "<tr><td class='name'><a href='%s'>%s</a></td><td>",
            URL(page, "/group?id=%s", id), *id ? NAME(page, id) : "(no name)");
        draw_badge(page, group_state_tone(state), state);
        PUT(page, "</td><td>%s</td><td class='name'>%s</td>",
            text_equal(klamm_group_protocol_type(row->group), "connect")
                ? "connect"
                : klamm_group_type_name(klamm_group_type_of(row->group)),
            row->topics);
        draw_number(page, COUNT(page, row->member_count));
        draw_number(page, COUNT(page, row->lag));
        PUT(page, "<td class='gauge'>");
        draw_meter(page, row->lag, most);
        PUT(page, "</td></tr>");
    }
    draw_table_end(page);
}

/* No broker lists the groups of a partition that has no leader. */
static void note_missing_groups(struct page *page) {
    const klamm_topic *topic = survey_topic(&page->survey, "__consumer_offsets");
    int offline_count = 0;
    for (size_t i = 0; topic && i < klamm_topic_partition_count(topic); i++)
        offline_count += klamm_partition_leader(klamm_topic_partition_at(topic, i)) < 0;
    if (offline_count == 0)
        return;
    err_set(&page->err, COORDINATOR_NOT_AVAILABLE, "__consumer_offsets has %s with no leader",
            PLURAL(page, offline_count, "partition"));
    survey_tolerate(&page->survey, "the groups that have no coordinator");
}

bool groups_page(struct page *page) {
    const klamm_group_list *list = survey_groups(&page->survey);
    if (!list)
        return false;
    struct row *rows = ARENA_ARRAY(&page->arena, struct row, klamm_group_list_count(list));
    const char *wanted = page_typed(page, "q");
    size_t count = 0;
    const klamm_group *group;
    for (size_t i = 0; (group = klamm_group_list_get(list, i)); i++)
        if (strcasestr(klamm_group_id(group), wanted))
            rows[count++] = (struct row){group, -1, -1, DASH};
    struct slice slice;
    if (!slice_choose(page, "page", count, &slice))
        return false;
    page->title = "Groups";
    note_missing_groups(page);
    draw_filter_begin(page, "Name contains");
    draw_filter_end(page);
    if (count == 0) {
        draw_empty(page,
                   *wanted ? "No group matches."
                   : page->session->user
                       ? "There are no groups that you may describe."
                       : "There are no groups yet. To make one: klamm consume TOPIC --group NAME");
        return true;
    }
    bool is_ranked = count <= MAX_RANKED_GROUPS;
    measure(page, rows, is_ranked ? 0 : slice.first, is_ranked ? count : slice.end);
    if (is_ranked)
        array_sort(rows, count, sizeof(*rows), compare_lags);
    draw_rows(page, rows, slice);
    draw_pager(page, slice);
    PUT(page, "<p class='note foot'>%s Open a group to see why it lags.</p>",
        is_ranked ? "Those that lag most come first."
                  : TEXT(page, "These are by name. Narrow them to %d to rank them by lag.",
                         MAX_RANKED_GROUPS));
    return true;
}
