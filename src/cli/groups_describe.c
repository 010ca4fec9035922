/* klamm groups describe: joins a group's members with its offsets, the logs' ends and the racks of
 * the replicas. */
#include "base/text.h"
#include "cli/groups.h"
#include "cli/groups_holdings.h"
#include "cli/output.h"

#include <stdio.h>

/* A leader that is out of reach costs only the lag of its partitions. */
enum { LOG_END_PATIENCE_MS = 5000 };

/* Each is -1 if it is not known. */
struct progress {
    int64_t offset, end_offset, lag;
};

/* Of one member, one rack or the group. */
struct tally {
    const char *rack;
    int64_t members, partitions, with_replica, with_leader;
    int64_t lag; /* Over the partitions where it is known; -1 if there are none. */
};

struct report {
    struct invocation *call;
    const klamm_group *group;
    klamm_cluster *cluster;
    const klamm_topic_list *topics;
    const klamm_outcome_list *offsets, *ends;
    ARRAY(klamm_topic_partition) partitions; /* Those that are assigned or have an offset. */
    struct tally *members, total;
    ARRAY(struct tally) racks;
};

static const klamm_partition *find_partition(const struct report *report,
                                             klamm_topic_partition id) {
    const klamm_topic *topic = cli_groups_find_topic(report->topics, id.topic);
    return topic ? klamm_topic_partition_at(topic, (size_t)id.partition) : NULL;
}

static void gather_partitions(struct report *report) {
    const klamm_outcome *offset;
    for (size_t i = 0; (offset = klamm_outcome_list_get(report->offsets, i)); i++)
        ARRAY_PUSH(&report->partitions, (klamm_topic_partition){klamm_outcome_name(offset),
                                                                klamm_outcome_partition(offset)});
    const klamm_member *member;
    for (size_t i = 0; (member = klamm_group_member(report->group, i)); i++) {
        size_t count;
        const klamm_topic_partition *assigned =
            klamm_member_partitions(member, KLAMM_HOLDING_ASSIGNED, &count);
        for (size_t j = 0; j < count; j++)
            ARRAY_PUSH(&report->partitions, assigned[j]);
    }
    if (report->partitions.count > 0)
        report->partitions.count =
            cli_groups_sort_partitions(report->partitions.items, report->partitions.count);
}

static bool load_logs(struct report *report) {
    struct invocation *call = report->call;
    const char **names = ARENA_ARRAY(&call->arena, const char *, report->partitions.count);
    size_t name_count = 0, query_count = 0;
    for (size_t i = 0; i < report->partitions.count; i++) {
        if (name_count == 0 ||
            !text_equal(names[name_count - 1], report->partitions.items[i].topic))
            names[name_count++] = report->partitions.items[i].topic;
    }
    if (!(report->topics = cli_groups_load_topics(call, names, name_count)))
        return false;
    klamm_offset *queries = ARENA_ARRAY(&call->arena, klamm_offset, report->partitions.count);
    for (size_t i = 0; i < report->partitions.count; i++) {
        klamm_topic_partition id = report->partitions.items[i];
        const klamm_partition *partition = find_partition(report, id);
        if (partition && klamm_partition_leader(partition) >= 0)
            queries[query_count++] = (klamm_offset){id.topic, id.partition, KLAMM_OFFSET_LATEST};
    }
    report->ends = cli_groups_query_logs(call, queries, query_count, LOG_END_PATIENCE_MS);
    return report->ends != NULL;
}

static void note_first_error(const klamm_outcome_list *list) {
    const klamm_outcome *outcome;
    for (size_t i = 0; (outcome = klamm_outcome_list_get(list, i)); i++) {
        if (klamm_outcome_error(outcome)) {
            command_note("some lag is not known: %s",
                         klamm_error_message(klamm_outcome_error(outcome)));
            return;
        }
    }
}

static bool load(struct report *report, const char *id) {
    struct invocation *call = report->call;
    if (!(report->group = cli_groups_find(call, id)) ||
        !(report->offsets = cli_groups_load_offsets(call, id, klamm_group_type_of(report->group))))
        return false;
    gather_partitions(report);
    if (!load_logs(report) ||
        !invocation_check(call, klamm_admin_describe_cluster(call->admin, NULL, &report->cluster)))
        return false;
    note_first_error(report->offsets);
    note_first_error(report->ends);
    return true;
}

static struct progress progress_of(const struct report *report, klamm_topic_partition id) {
    const klamm_outcome *at = klamm_outcome_list_find(report->offsets, id.topic, id.partition);
    const klamm_outcome *end = klamm_outcome_list_find(report->ends, id.topic, id.partition);
    struct progress progress = {at ? klamm_outcome_offset(at) : -1,
                                end ? klamm_outcome_offset(end) : -1, -1};
    /* Only the broker knows what a share group has finished beyond its start offset. */
    if (klamm_group_type_of(report->group) == KLAMM_GROUP_SHARE)
        progress.lag = at ? klamm_outcome_lag(at) : -1;
    else if (progress.offset >= 0 && progress.end_offset >= 0)
        progress.lag = MAX(progress.end_offset - progress.offset, 0);
    return progress;
}

/* Counting */

static bool is_in_rack(const struct report *report, int32_t broker_id, const char *rack) {
    for (uint32_t i = 0; rack && i < klamm_cluster_broker_count(report->cluster); i++) {
        if (klamm_broker_id(klamm_cluster_broker_at(report->cluster, i)) == broker_id)
            return text_equal(klamm_broker_rack(klamm_cluster_broker_at(report->cluster, i)), rack);
    }
    return false;
}

static int64_t add_lag(int64_t sum, int64_t lag) {
    return lag < 0 ? sum : add_saturating(MAX(sum, 0), lag);
}

static struct tally count_member(const struct report *report, const klamm_member *member) {
    struct tally tally = {klamm_member_rack_id(member), .members = 1, .lag = -1};
    size_t count;
    const klamm_topic_partition *assigned =
        klamm_member_partitions(member, KLAMM_HOLDING_ASSIGNED, &count);
    for (size_t i = 0; i < count; i++) {
        const klamm_partition *partition = find_partition(report, assigned[i]);
        bool has_replica = false;
        for (uint32_t j = 0; partition && j < klamm_partition_replica_count(partition); j++)
            has_replica = has_replica ||
                          is_in_rack(report, klamm_partition_replicas(partition)[j], tally.rack);
        tally.partitions++;
        tally.with_replica += has_replica;
        tally.with_leader +=
            partition && is_in_rack(report, klamm_partition_leader(partition), tally.rack);
        tally.lag = add_lag(tally.lag, progress_of(report, assigned[i]).lag);
    }
    return tally;
}

static void add_tally(struct tally *sum, const struct tally *part) {
    sum->members += part->members;
    sum->partitions += part->partitions;
    sum->with_replica += part->with_replica;
    sum->with_leader += part->with_leader;
}

/* Members without a rack come last. */
static int compare_racks(const void *a, const void *b) {
    const char *left = ((const struct tally *)a)->rack, *right = ((const struct tally *)b)->rack;
    return left && right ? strcmp(left, right) : COMPARE(!left, !right);
}

static void count_all(struct report *report) {
    size_t count = klamm_group_member_count(report->group);
    report->members = ARENA_ARRAY(&report->call->arena, struct tally, count);
    for (size_t i = 0; i < count; i++)
        report->members[i] = count_member(report, klamm_group_member(report->group, i));
    struct tally *sorted =
        arena_copy(&report->call->arena, report->members, count * sizeof(*sorted));
    array_sort(sorted, count, sizeof(*sorted), compare_racks);
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || !text_equal(sorted[i].rack, sorted[i - 1].rack))
            ARRAY_PUSH(&report->racks, (struct tally){sorted[i].rack});
        add_tally(&report->racks.items[report->racks.count - 1], &sorted[i]);
        add_tally(&report->total, &sorted[i]);
    }
    report->total.lag = -1;
    for (size_t i = 0; i < report->partitions.count; i++)
        report->total.lag =
            add_lag(report->total.lag, progress_of(report, report->partitions.items[i]).lag);
}

/* JSON */

static json_t *with_locality(json_t *object, const struct tally *tally) {
    json_object_set_new(object, "assigned_partitions", json_integer(tally->partitions));
    json_object_set_new(object, "replica_in_rack", json_integer(tally->with_replica));
    json_object_set_new(object, "leader_in_rack", json_integer(tally->with_leader));
    return object;
}

static json_t *member_json(const struct report *report, size_t index) {
    const klamm_member *member = klamm_group_member(report->group, index);
    json_t *object = json_pack(
        "{so so so so so so sb so so so}", "member_id", json_of_text(klamm_member_id(member)),
        "instance_id", json_of_text(klamm_member_instance_id(member)), "client_id",
        json_of_text(klamm_member_client_id(member)), "rack_id",
        json_of_text(klamm_member_rack_id(member)), "host", json_of_text(klamm_member_host(member)),
        "epoch", cli_groups_number_json(klamm_member_epoch(member)), "classic",
        klamm_member_is_classic(member), "assignment",
        cli_groups_holding_json(member, KLAMM_HOLDING_ASSIGNED, "topic"), "target_assignment",
        cli_groups_holding_json(member, KLAMM_HOLDING_TARGET, "topic"), "lag",
        cli_groups_number_json(report->members[index].lag));
    if (klamm_group_type_of(report->group) == KLAMM_GROUP_STREAMS)
        cli_groups_add_process_json(object, member);
    return with_locality(object, &report->members[index]);
}

static json_t *report_json(const struct report *report) {
    const klamm_group *group = report->group;
    json_t *members = json_array(), *racks = json_array(), *partitions = json_array();
    for (size_t i = 0; i < klamm_group_member_count(group); i++)
        json_array_append_new(members, member_json(report, i));
    for (size_t i = 0; i < report->racks.count; i++) {
        const struct tally *rack = &report->racks.items[i];
        json_t *object = json_pack("{so sI}", "rack_id", json_of_text(rack->rack), "members",
                                   (json_int_t)rack->members);
        json_array_append_new(racks, with_locality(object, rack));
    }
    for (size_t i = 0; i < report->partitions.count; i++) {
        klamm_topic_partition id = report->partitions.items[i];
        struct progress progress = progress_of(report, id);
        json_array_append_new(
            partitions, json_pack("{so si so so so}", "topic", json_of_text(id.topic), "partition",
                                  id.partition, "offset", cli_groups_number_json(progress.offset),
                                  "end_offset", cli_groups_number_json(progress.end_offset), "lag",
                                  cli_groups_number_json(progress.lag)));
    }
    json_t *object = json_pack(
        "{so ss so so so si so so so so so}", "group_id", json_of_text(klamm_group_id(group)),
        "type", klamm_group_type_name(klamm_group_type_of(group)), "state",
        json_of_text(klamm_group_state(group)), "protocol_type",
        json_of_text(klamm_group_protocol_type(group)), "assignor",
        json_of_text(klamm_group_assignor(group)), "coordinator", klamm_group_coordinator(group),
        "epoch", cli_groups_number_json(klamm_group_epoch(group)), "lag",
        cli_groups_number_json(report->total.lag), "members", members, "racks", racks, "partitions",
        partitions);
    if (klamm_group_type_of(group) == KLAMM_GROUP_STREAMS)
        json_object_set_new(object, "subtopologies", cli_groups_topology_json(group));
    return with_locality(object, &report->total);
}

/* Tables */

static void print_summary(const struct report *report) {
    const klamm_group *group = report->group;
    struct text_table table = text_table_with((const char *[]){
        "GROUP", "TYPE", "STATE", "ASSIGNOR", "COORDINATOR", "MEMBERS", "LAG", NULL});
    text_table_add(&table, "%s", klamm_group_id(group));
    text_table_add(&table, "%s", klamm_group_type_name(klamm_group_type_of(group)));
    text_table_add(&table, "%s", cli_groups_or_dash(klamm_group_state(group)));
    text_table_add(&table, "%s", cli_groups_or_dash(klamm_group_assignor(group)));
    text_table_add(&table, "%d", klamm_group_coordinator(group));
    text_table_add(&table, "%zu", klamm_group_member_count(group));
    text_table_add(&table, "%s", cli_groups_number_text(report->call, report->total.lag));
    text_table_print_and_free(&table);
}

static void print_members(const struct report *report) {
    struct text_table table = text_table_with(
        (const char *[]){"MEMBER", "CLIENT", "RACK", "HOST", "LAG", "ASSIGNMENT", NULL});
    const klamm_member *member;
    for (size_t i = 0; (member = klamm_group_member(report->group, i)); i++) {
        text_table_add(&table, "%s", klamm_member_id(member));
        text_table_add(&table, "%s", cli_groups_or_dash(klamm_member_client_id(member)));
        text_table_add(&table, "%s", cli_groups_or_dash(klamm_member_rack_id(member)));
        text_table_add(&table, "%s", cli_groups_or_dash(klamm_member_host(member)));
        text_table_add(&table, "%s", cli_groups_number_text(report->call, report->members[i].lag));
        cli_groups_add_holding(&table, member, KLAMM_HOLDING_ASSIGNED);
    }
    putchar('\n');
    text_table_print_and_free(&table);
}

static void print_racks(const struct report *report) {
    struct text_table table = text_table_with((const char *[]){
        "RACK", "MEMBERS", "PARTITIONS", "REPLICA-IN-RACK", "LEADER-IN-RACK", NULL});
    for (size_t i = 0; i <= report->racks.count; i++) {
        bool is_total = i == report->racks.count;
        const struct tally *tally = is_total ? &report->total : &report->racks.items[i];
        text_table_add(&table, "%s", is_total ? "(all)" : cli_groups_or_dash(tally->rack));
        const int64_t counts[] = {tally->members, tally->partitions, tally->with_replica,
                                  tally->with_leader};
        for (size_t j = 0; j < COUNT_OF(counts); j++)
            text_table_add(&table, "%s", cli_groups_number_text(report->call, counts[j]));
    }
    putchar('\n');
    text_table_print_and_free(&table);
}

static void print_partitions(const struct report *report) {
    struct text_table table =
        text_table_with((const char *[]){"TOPIC", "PARTITION", "OFFSET", "END", "LAG", NULL});
    for (size_t i = 0; i < report->partitions.count; i++) {
        klamm_topic_partition id = report->partitions.items[i];
        struct progress progress = progress_of(report, id);
        text_table_add(&table, "%s", id.topic);
        text_table_add(&table, "%d", id.partition);
        text_table_add(&table, "%s", cli_groups_number_text(report->call, progress.offset));
        text_table_add(&table, "%s", cli_groups_number_text(report->call, progress.end_offset));
        text_table_add(&table, "%s", cli_groups_number_text(report->call, progress.lag));
    }
    putchar('\n');
    text_table_print_and_free(&table);
}

static void print_report(const struct report *report, bool wants_offsets) {
    bool has_members = klamm_group_member_count(report->group) > 0;
    print_summary(report);
    if (has_members) {
        print_members(report);
        if (klamm_group_type_of(report->group) == KLAMM_GROUP_STREAMS)
            cli_groups_print_tasks(report->group);
        print_racks(report);
    }
    if ((wants_offsets || !has_members) && report->partitions.count > 0)
        print_partitions(report);
}

int cli_groups_describe(int argc, char **argv) {
    struct invocation call = {0};
    bool wants_offsets = false;
    const struct command_option options[] = {
        {"offsets", 0, NULL, "Also show each partition's offset and lag.", .flag = &wants_offsets},
        {0},
    };
    const struct command_syntax syntax = {
        "klamm groups describe",
        "GROUP",
        1,
        1,
        "Shows a group's members, and how much of what they read is in their own racks.",
        options};
    invocation_parse(&call, syntax, argc, argv);
    struct report report = {&call};
    bool ok = invocation_open_admin(&call) && load(&report, argv[0]);
    if (ok) {
        count_all(&report);
        if (call.wants_json)
            output_json_print_take(report_json(&report));
        else
            print_report(&report, wants_offsets);
    }
    klamm_cluster_free(report.cluster);
    ARRAY_FREE(&report.partitions);
    ARRAY_FREE(&report.racks);
    return invocation_end(&call, ok);
}
