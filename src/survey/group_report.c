#include "survey/group_report.h"

#include "base/array.h"
#include "base/text.h"

/* A leader that is out of reach costs only the lag of its partitions. */
enum { LOG_END_PATIENCE_MS = 5000 };

static struct group_partition *find_partition(const struct group_report *report,
                                              klamm_topic_partition id) {
    return bsearch(&id, report->partitions, report->partition_count, sizeof(*report->partitions),
                   partition_id_compare);
}

static const klamm_topic_partition *assignment_of(const struct group_report *report, size_t member,
                                                  size_t *count) {
    return klamm_member_partitions(klamm_group_member(report->group, member),
                                   KLAMM_HOLDING_ASSIGNED, count);
}

static void gather_partitions(struct group_report *report, const klamm_outcome_list *offsets,
                              struct arena *arena) {
    ARRAY(klamm_topic_partition) ids = {0};
    const klamm_outcome *offset;
    for (size_t i = 0; (offset = klamm_outcome_list_get(offsets, i)); i++)
        ARRAY_PUSH(&ids, (klamm_topic_partition){klamm_outcome_name(offset),
                                                 klamm_outcome_partition(offset)});
    size_t member_count = klamm_group_member_count(report->group), count;
    for (size_t i = 0; i < member_count; i++) {
        const klamm_topic_partition *assigned = assignment_of(report, i, &count);
        for (size_t j = 0; j < count; j++)
            ARRAY_PUSH(&ids, assigned[j]);
    }
    report->partition_count = ids.count > 0 ? partition_ids_sort(ids.items, ids.count) : 0;
    report->partitions = ARENA_ARRAY(arena, struct group_partition, report->partition_count);
    for (size_t i = 0; i < MIN(report->partition_count, ids.count); i++)
        report->partitions[i] = (struct group_partition){ids.items[i], NULL, -1, -1, -1, -1};
    ARRAY_FREE(&ids);
    for (size_t i = 0; i < member_count; i++) {
        const klamm_topic_partition *assigned = assignment_of(report, i, &count);
        for (size_t j = 0; j < count; j++)
            find_partition(report, assigned[j])->owner = (int32_t)i;
    }
}

static const klamm_outcome_list *read_ends(struct group_report *report, struct survey *survey) {
    const char **names = ARENA_ARRAY(survey->arena, const char *, report->partition_count);
    size_t name_count = 0, query_count = 0;
    for (size_t i = 0; i < report->partition_count; i++) {
        if (name_count == 0 || !text_equal(names[name_count - 1], report->partitions[i].id.topic))
            names[name_count++] = report->partitions[i].id.topic;
    }
    const klamm_topic_list *topics = survey_topics(survey, names, name_count);
    if (!topics)
        return NULL;
    klamm_offset *queries = ARENA_ARRAY(survey->arena, klamm_offset, report->partition_count);
    for (size_t i = 0; i < report->partition_count; i++) {
        struct group_partition *row = &report->partitions[i];
        const klamm_topic *topic = topic_list_find(topics, row->id.topic);
        row->state = topic ? klamm_topic_partition_at(topic, (size_t)row->id.partition) : NULL;
        if (row->state && klamm_partition_leader(row->state) >= 0)
            queries[query_count++] =
                (klamm_offset){row->id.topic, row->id.partition, KLAMM_OFFSET_LATEST};
    }
    return survey_log_offsets(survey, queries, query_count, LOG_END_PATIENCE_MS);
}

static int64_t add_lag(int64_t sum, int64_t lag) {
    return lag < 0 ? sum : add_saturating(MAX(sum, 0), lag);
}

static int64_t offset_of(struct group_report *report, const klamm_outcome *outcome) {
    if (outcome && klamm_outcome_error(outcome) && !report->problem)
        report->problem = klamm_error_message(klamm_outcome_error(outcome));
    return outcome ? klamm_outcome_offset(outcome) : -1;
}

bool group_report_read(struct group_report *report, struct survey *survey, const char *id) {
    *report = (struct group_report){survey_group(survey, id), .lag = -1};
    if (!report->group)
        return false;
    klamm_group_type type = klamm_group_type_of(report->group);
    const klamm_outcome_list *offsets = survey_group_offsets(survey, id, type), *ends;
    if (!offsets)
        return false;
    gather_partitions(report, offsets, survey->arena);
    if (!(ends = read_ends(report, survey)))
        return false;
    for (size_t i = 0; i < report->partition_count; i++) {
        struct group_partition *row = &report->partitions[i];
        const klamm_outcome *at =
            klamm_outcome_list_find(offsets, row->id.topic, row->id.partition);
        row->offset = offset_of(report, at);
        row->end_offset =
            offset_of(report, klamm_outcome_list_find(ends, row->id.topic, row->id.partition));
        /* Only the broker knows what a share group has finished beyond its start offset. */
        if (type == KLAMM_GROUP_SHARE)
            row->lag = at ? klamm_outcome_lag(at) : -1;
        else if (row->offset >= 0 && row->end_offset >= 0)
            row->lag = MAX(row->end_offset - row->offset, 0);
        report->lag = add_lag(report->lag, row->lag);
    }
    return true;
}

/* Counting */

static bool is_in_rack(const struct group_report *report, int32_t broker_id, const char *rack) {
    return rack && text_equal(cluster_rack_of(report->cluster, broker_id), rack);
}

static struct tally count_member(const struct group_report *report, size_t member) {
    struct tally tally = {klamm_member_rack_id(klamm_group_member(report->group, member)),
                          .members = 1, .lag = -1};
    size_t count;
    const klamm_topic_partition *assigned = assignment_of(report, member, &count);
    for (size_t i = 0; i < count; i++) {
        const struct group_partition *row = find_partition(report, assigned[i]);
        const klamm_partition *state = row->state;
        bool has_replica = false;
        for (uint32_t j = 0; state && j < klamm_partition_replica_count(state); j++)
            has_replica =
                has_replica || is_in_rack(report, klamm_partition_replicas(state)[j], tally.rack);
        tally.partitions++;
        tally.with_replica += has_replica;
        tally.with_leader += state && is_in_rack(report, klamm_partition_leader(state), tally.rack);
        tally.lag = add_lag(tally.lag, row->lag);
    }
    return tally;
}

static void add_tally(struct tally *sum, const struct tally *part) {
    sum->members += part->members;
    sum->partitions += part->partitions;
    sum->with_replica += part->with_replica;
    sum->with_leader += part->with_leader;
    sum->lag = add_lag(sum->lag, part->lag);
}

static int compare_racks(const void *a, const void *b) {
    return text_compare_nulls_last(((const struct tally *)a)->rack,
                                   ((const struct tally *)b)->rack);
}

bool group_report_count(struct group_report *report, struct survey *survey) {
    if (!(report->cluster = survey_brokers(survey)))
        return false;
    size_t count = klamm_group_member_count(report->group);
    report->members = ARENA_ARRAY(survey->arena, struct tally, count);
    report->racks = ARENA_ARRAY(survey->arena, struct tally, count);
    for (size_t i = 0; i < count; i++)
        report->members[i] = count_member(report, i);
    struct tally *sorted = arena_copy(survey->arena, report->members, count * sizeof(*sorted));
    array_sort(sorted, count, sizeof(*sorted), compare_racks);
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || !text_equal(sorted[i].rack, sorted[i - 1].rack))
            report->racks[report->rack_count++] = (struct tally){sorted[i].rack, .lag = -1};
        add_tally(&report->racks[report->rack_count - 1], &sorted[i]);
        add_tally(&report->total, &sorted[i]);
    }
    report->total.lag = report->lag;
    return true;
}
