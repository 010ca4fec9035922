/* klamm groups describe */
#include "cli/groups.h"
#include "cli/groups_holdings.h"
#include "cli/output.h"
#include "survey/group_report.h"

#include <stdio.h>

/* JSON */

static json_t *with_locality(json_t *object, const struct tally *tally) {
    json_object_set_new(object, "assigned_partitions", json_integer(tally->partitions));
    json_object_set_new(object, "replica_in_rack", json_integer(tally->with_replica));
    json_object_set_new(object, "leader_in_rack", json_integer(tally->with_leader));
    return object;
}

static json_t *member_json(const struct group_report *report, size_t index) {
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

static json_t *report_json(const struct group_report *report) {
    const klamm_group *group = report->group;
    json_t *members = json_array(), *racks = json_array(), *partitions = json_array();
    for (size_t i = 0; i < klamm_group_member_count(group); i++)
        json_array_append_new(members, member_json(report, i));
    for (size_t i = 0; i < report->rack_count; i++) {
        const struct tally *rack = &report->racks[i];
        json_t *object = json_pack("{so sI}", "rack_id", json_of_text(rack->rack), "members",
                                   (json_int_t)rack->members);
        json_array_append_new(racks, with_locality(object, rack));
    }
    for (size_t i = 0; i < report->partition_count; i++) {
        const struct group_partition *row = &report->partitions[i];
        json_array_append_new(partitions,
                              json_pack("{so si so so so}", "topic", json_of_text(row->id.topic),
                                        "partition", row->id.partition, "offset",
                                        cli_groups_number_json(row->offset), "end_offset",
                                        cli_groups_number_json(row->end_offset), "lag",
                                        cli_groups_number_json(row->lag)));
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

static void print_summary(struct invocation *call, const struct group_report *report) {
    const klamm_group *group = report->group;
    struct text_table table = text_table_with((const char *[]){
        "GROUP", "TYPE", "STATE", "ASSIGNOR", "COORDINATOR", "MEMBERS", "LAG", NULL});
    text_table_add(&table, "%s", klamm_group_id(group));
    text_table_add(&table, "%s", klamm_group_type_name(klamm_group_type_of(group)));
    text_table_add(&table, "%s", cli_groups_or_dash(klamm_group_state(group)));
    text_table_add(&table, "%s", cli_groups_or_dash(klamm_group_assignor(group)));
    text_table_add(&table, "%d", klamm_group_coordinator(group));
    text_table_add(&table, "%zu", klamm_group_member_count(group));
    text_table_add(&table, "%s", cli_groups_number_text(call, report->total.lag));
    text_table_print_and_free(&table);
}

static void print_members(struct invocation *call, const struct group_report *report) {
    struct text_table table = text_table_with(
        (const char *[]){"MEMBER", "CLIENT", "RACK", "HOST", "LAG", "ASSIGNMENT", NULL});
    const klamm_member *member;
    for (size_t i = 0; (member = klamm_group_member(report->group, i)); i++) {
        text_table_add(&table, "%s", klamm_member_id(member));
        text_table_add(&table, "%s", cli_groups_or_dash(klamm_member_client_id(member)));
        text_table_add(&table, "%s", cli_groups_or_dash(klamm_member_rack_id(member)));
        text_table_add(&table, "%s", cli_groups_or_dash(klamm_member_host(member)));
        text_table_add(&table, "%s", cli_groups_number_text(call, report->members[i].lag));
        cli_groups_add_holding(&table, member, KLAMM_HOLDING_ASSIGNED);
    }
    putchar('\n');
    text_table_print_and_free(&table);
}

static void print_racks(struct invocation *call, const struct group_report *report) {
    struct text_table table = text_table_with((const char *[]){
        "RACK", "MEMBERS", "PARTITIONS", "REPLICA-IN-RACK", "LEADER-IN-RACK", NULL});
    for (size_t i = 0; i <= report->rack_count; i++) {
        bool is_total = i == report->rack_count;
        const struct tally *tally = is_total ? &report->total : &report->racks[i];
        text_table_add(&table, "%s", is_total ? "(all)" : cli_groups_or_dash(tally->rack));
        const int64_t counts[] = {tally->members, tally->partitions, tally->with_replica,
                                  tally->with_leader};
        for (size_t j = 0; j < COUNT_OF(counts); j++)
            text_table_add(&table, "%s", cli_groups_number_text(call, counts[j]));
    }
    putchar('\n');
    text_table_print_and_free(&table);
}

static void print_partitions(struct invocation *call, const struct group_report *report) {
    struct text_table table =
        text_table_with((const char *[]){"TOPIC", "PARTITION", "OFFSET", "END", "LAG", NULL});
    for (size_t i = 0; i < report->partition_count; i++) {
        const struct group_partition *row = &report->partitions[i];
        text_table_add(&table, "%s", row->id.topic);
        text_table_add(&table, "%d", row->id.partition);
        text_table_add(&table, "%s", cli_groups_number_text(call, row->offset));
        text_table_add(&table, "%s", cli_groups_number_text(call, row->end_offset));
        text_table_add(&table, "%s", cli_groups_number_text(call, row->lag));
    }
    putchar('\n');
    text_table_print_and_free(&table);
}

static void print_report(struct invocation *call, const struct group_report *report,
                         bool wants_offsets) {
    bool has_members = klamm_group_member_count(report->group) > 0;
    print_summary(call, report);
    if (has_members) {
        print_members(call, report);
        if (klamm_group_type_of(report->group) == KLAMM_GROUP_STREAMS)
            cli_groups_print_tasks(report->group);
        print_racks(call, report);
    }
    if ((wants_offsets || !has_members) && report->partition_count > 0)
        print_partitions(call, report);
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
    struct group_report report;
    bool ok = invocation_open_admin(&call) && group_report_read(&report, &call.survey, argv[0]) &&
              group_report_count(&report, &call.survey);
    if (ok) {
        if (report.problem)
            command_note("some lag is not known: %s", report.problem);
        if (call.wants_json)
            output_json_print_take(report_json(&report));
        else
            print_report(&call, &report, wants_offsets);
    }
    return invocation_end(&call, ok);
}
