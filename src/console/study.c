#include "console/study.h"

#include "base/text.h"

enum tone group_state_tone(const char *state) {
    return text_equal(state, "Stable")                               ? TONE_GOOD
           : text_equal(state, "Empty") || text_equal(state, "Dead") ? TONE_PLAIN
                                                                     : TONE_WARN;
}

enum hindrance study_hindrance(const struct study *study, size_t partition) {
    const struct group_partition *row = &study->report.partitions[partition];
    const int64_t *marks = study->extents[partition].marks;
    if (row->state && klamm_partition_leader(row->state) < 0)
        return HAS_NO_LEADER;
    bool is_held = marks[MARK_STABLE] >= 0 && marks[MARK_STABLE] < row->end_offset;
    if (row->offset < 0 && row->owner >= 0 && is_held) /* It may have had nothing to commit. */
        return WAITS_FOR_TRANSACTION;
    if (row->lag <= 0)
        return NO_HINDRANCE;
    if (row->offset < marks[MARK_START])
        return IS_BEFORE_START;
    if (row->owner < 0)
        return row->lag > HISTORY_NEGLIGIBLE_LAG &&
                       group_state_tone(klamm_group_state(study->report.group)) == TONE_GOOD
                   ? HAS_NO_OWNER
                   : NO_HINDRANCE;
    /* A reader that is past the stable offset does not wait for transactions. */
    if (is_held && row->offset <= marks[MARK_STABLE] &&
        row->offset >= marks[MARK_STABLE] - HISTORY_NEGLIGIBLE_LAG)
        return WAITS_FOR_TRANSACTION;
    if (study->trends.partitions[partition].stuck_ms >= HISTORY_SURE_MS)
        return IS_STUCK;
    return row->offset < marks[MARK_LOCAL_START] ? READS_TIER : NO_HINDRANCE;
}

const char *hindrance_name(enum hindrance hindrance) {
    static const char *const names[HINDRANCE_COUNT] = {
        [HAS_NO_LEADER] = "no leader", [IS_BEFORE_START] = "records deleted",
        [HAS_NO_OWNER] = "no member",  [WAITS_FOR_TRANSACTION] = "open transaction",
        [IS_STUCK] = "stuck",          [READS_TIER] = "in the tier"};
    return names[hindrance];
}

struct route_of_reads study_route(const struct study *study, size_t partition) {
    const struct group_report *report = &study->report;
    const struct group_partition *row = &report->partitions[partition];
    if (!row->state || row->owner < 0 || study->is_shared)
        return (struct route_of_reads){0};
    struct route_of_reads route = {
        cluster_rack_of(report->cluster, klamm_partition_leader(row->state)),
        report->members[row->owner].rack};
    if (route.reader_rack && !*route.reader_rack)
        route.reader_rack = NULL;
    for (uint32_t i = 0; study->has_rack_reads && route.source_rack && route.reader_rack &&
                         i < klamm_partition_in_sync_replica_count(row->state);
         i++)
        if (text_equal(
                cluster_rack_of(report->cluster, klamm_partition_in_sync_replicas(row->state)[i]),
                route.reader_rack))
            route.source_rack = route.reader_rack;
    return route;
}

bool route_crosses_racks(struct route_of_reads route) {
    return route.source_rack && route.reader_rack &&
           !text_equal(route.source_rack, route.reader_rack);
}

const char *study_partition_name(struct page *page, const struct study *study, size_t partition) {
    klamm_topic_partition id = study->report.partitions[partition].id;
    return TEXT(page, "%s-%d", NAME(page, id.topic), id.partition);
}

static const char *given_name(const klamm_member *member) {
    return klamm_member_instance_id(member) ? klamm_member_instance_id(member)
                                            : klamm_member_client_id(member);
}

const char *study_member_name(struct page *page, const struct study *study, int32_t member) {
    enum { SUFFIX_LENGTH = 6 };
    const klamm_member *found = klamm_group_member(study->report.group, (size_t)member);
    const char *id = klamm_member_id(found), *name = NAME(page, given_name(found));
    return study->has_alike_members || !*name
               ? TEXT(page, "%s …%s", name, id + strlen(id) - MIN(strlen(id), SUFFIX_LENGTH))
               : name;
}

static bool are_members_alike(const klamm_group *group, struct arena *arena) {
    size_t count = klamm_group_member_count(group);
    const char **names = ARENA_ARRAY(arena, const char *, count);
    for (size_t i = 0; i < count; i++)
        names[i] = given_name(klamm_group_member(group, i));
    array_sort((void *)names, count, sizeof(*names), text_compare_indirect);
    for (size_t i = 1; i < count; i++)
        if (text_equal(names[i], names[i - 1]))
            return true;
    return false;
}

static struct flow flow_of(const struct study *study, size_t partition) {
    const struct extent *extent = &study->extents[partition];
    struct flow flow = {study_route(study, partition), 1,
                        study->trends.partitions[partition].read_per_s, -1};
    int64_t local_count =
        study->report.partitions[partition].end_offset - MAX(extent->marks[MARK_LOCAL_START], 0);
    if (flow.records_per_s >= 0 && extent->size_bytes >= 0)
        flow.bytes_per_s =
            local_count > 0 ? flow.records_per_s * (double)extent->size_bytes / (double)local_count
                            : 0;
    return flow;
}

static int compare_flows(const void *a, const void *b) {
    const struct route_of_reads *left = a, *right = b;
    int order = text_compare_nulls_last(left->source_rack, right->source_rack);
    return order ? order : text_compare_nulls_last(left->reader_rack, right->reader_rack);
}

static double add_known(double a, double b) { return a < 0 || b < 0 ? MAX(a, b) : a + b; }

static void sum_flows(struct study *study, struct arena *arena) {
    struct flow *flows = study->flows =
        ARENA_ARRAY(arena, struct flow, study->report.partition_count);
    size_t count = 0;
    for (size_t i = 0; i < study->report.partition_count; i++) {
        flows[count] = flow_of(study, i);
        count += flows[count].route.source_rack != NULL;
    }
    array_sort(flows, count, sizeof(*flows), compare_flows);
    for (size_t i = 0; i < count; i++) {
        struct flow *sum = study->flow_count > 0 ? &flows[study->flow_count - 1] : NULL;
        if (!sum || compare_flows(sum, &flows[i]) != 0) {
            flows[study->flow_count++] = flows[i];
            continue;
        }
        sum->partition_count++;
        sum->records_per_s = add_known(sum->records_per_s, flows[i].records_per_s);
        sum->bytes_per_s = add_known(sum->bytes_per_s, flows[i].bytes_per_s);
    }
}

/* Asking for a coordinator would make the topic, and the console changes nothing. */
static bool check_any_exists(struct page *page, const char *id) {
    return survey_topic(&page->survey, "__consumer_offsets") ||
           page->err.code == TOPIC_AUTHORIZATION_FAILED ||
           (page->err.code == UNKNOWN_TOPIC_OR_PARTITION &&
            fail(&page->err, GROUP_ID_NOT_FOUND, "group '%s' does not exist", id));
}

bool study_group(struct study *study, struct page *page, const char *id) {
    *study = (struct study){.has_rack_reads = page->config->replica_selector_class != NULL};
    struct group_report *report = &study->report;
    if (!check_any_exists(page, id) || !group_report_read(report, &page->survey, id) ||
        !group_report_count(report, &page->survey))
        return false;
    if (report->problem) {
        err_set(&page->err, LEADER_NOT_AVAILABLE, "%s", report->problem);
        survey_tolerate(&page->survey, "the lag of some partitions");
    }
    study->trends = sessions_follow(page->sessions, page->session, report, &page->arena);
    study->is_shared = klamm_group_type_of(report->group) == KLAMM_GROUP_SHARE;
    study->has_alike_members = are_members_alike(report->group, &page->arena);
    study->extents = ARENA_ARRAY(&page->arena, struct extent, report->partition_count);
    for (size_t i = 0; i < report->partition_count; i++) {
        const struct group_partition *row = &report->partitions[i];
        study->extents[i] =
            extent_of(row->id.topic, row->id.partition, row->end_offset >= 0 ? row->state : NULL);
    }
    static const enum mark marks[] = {MARK_START, MARK_LOCAL_START, MARK_STABLE};
    page_measure(page, study->extents, report->partition_count, marks, COUNT_OF(marks));
    sum_flows(study, &page->arena);
    return true;
}
