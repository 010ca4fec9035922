/* klamm placement report */
#include "cli/output.h"
#include "cli/placement.h"
#include "survey/loads.h"

#include <inttypes.h>
#include <stdio.h>

enum { MAX_RISKS_SHOWN = 20 };

static const char *const measure_names[] = {"replicas", "leaders", "preferred_leaders", "bytes"};
static const char *const measure_titles[] = {"replicas", "leaders", "preferred leaders", "bytes"};

static const char *effect_of(const struct risk *risk) {
    return risk->goes_offline ? "offline" : "under-minimum";
}

/* JSON */

static json_t *with_load(json_t *object, struct load load) {
    for (int i = 0; i < MEASURE_COUNT; i++)
        json_object_set_new(object, measure_names[i],
                            load.of[i] < 0 ? json_null() : json_integer(load.of[i]));
    return object;
}

static void print_json(const struct loads *report) {
    const struct layout *layout = &report->view->layout;
    json_t *brokers = json_array(), *racks = json_array(), *risks = json_array();
    json_t *skews = json_object();
    for (int32_t i = 0; i < layout->broker_count; i++) {
        const struct layout_broker *broker = &layout->brokers[i];
        json_t *head = json_pack("{si so ss}", "id", broker->id, "rack", json_of_text(broker->rack),
                                 "state", layout_broker_state(broker));
        json_array_append_new(brokers, with_load(head, report->brokers[i]));
    }
    for (int32_t i = 0; i < report->racks.count; i++) {
        const struct rack_load *rack = &report->rack_loads[i];
        json_t *head =
            json_pack("{so si si si}", "rack", json_of_text(report->racks.names[i]), "brokers",
                      rack->broker_count, "offline_if_lost", rack->offline_count,
                      "under_minimum_if_lost", rack->read_only_count);
        json_array_append_new(racks, with_load(head, rack->load));
    }
    for (int i = 0; i < MEASURE_COUNT; i++)
        json_object_set_new(skews, measure_names[i], output_json_skew(report->skews[i]));
    for (size_t i = 0; i < report->risks.count; i++) {
        const struct risk *risk = &report->risks.items[i];
        const struct layout_partition *partition = &layout->partitions[risk->partition];
        json_array_append_new(risks, json_pack("{so si so ss}", "topic",
                                               json_of_text(layout->topics[partition->topic].name),
                                               "partition", partition->index, "rack",
                                               json_of_text(report->racks.names[risk->rack]),
                                               "effect", effect_of(risk)));
    }
    output_json_print_take(json_pack("{so so so so}", "brokers", brokers, "racks", racks, "skew",
                                     skews, "at_risk", risks));
}

/* Tables */

static void add_amount(struct text_table *table, int measure, int64_t amount) {
    if (measure == MEASURE_BYTES)
        text_table_add(table, "%s", amount < 0 ? "-" : size_format(amount).text);
    else
        text_table_add(table, "%" PRId64, amount);
}

static void add_load(struct text_table *table, struct load load) {
    for (int i = 0; i < MEASURE_COUNT; i++)
        add_amount(table, i, load.of[i]);
}

static void print_brokers(const struct loads *report) {
    const struct layout *layout = &report->view->layout;
    struct text_table table = text_table_with((const char *[]){
        "BROKER", "RACK", "STATE", "REPLICAS", "LEADERS", "PREFERRED", "BYTES", NULL});
    for (int32_t i = 0; i < layout->broker_count; i++) {
        text_table_add(&table, "%d", layout->brokers[i].id);
        text_table_add(&table, "%s", layout->brokers[i].rack ? layout->brokers[i].rack : "-");
        text_table_add(&table, "%s", layout_broker_state(&layout->brokers[i]));
        add_load(&table, report->brokers[i]);
    }
    text_table_print_and_free(&table);
}

static void print_racks(const struct loads *report) {
    struct text_table table = text_table_with((const char *[]){
        "RACK", "BROKERS", "REPLICAS", "LEADERS", "PREFERRED", "BYTES", "IF IT IS LOST", NULL});
    for (int32_t i = 0; i < report->racks.count; i++) {
        const struct rack_load *rack = &report->rack_loads[i];
        const char *name = report->racks.names[i];
        text_table_add(&table, "%s", name ? name : "-");
        text_table_add(&table, "%d", rack->broker_count);
        add_load(&table, rack->load);
        if (name)
            text_table_add(&table, "%d offline, %d under their minimum", rack->offline_count,
                           rack->read_only_count);
        else
            text_table_add(&table, "unknown: set broker.rack");
    }
    putchar('\n');
    text_table_print_and_free(&table);
}

static void print_skews(const struct loads *report) {
    struct text_table table =
        text_table_with((const char *[]){"SKEW", "LEAST", "MOST", "SPREAD", "MOST/MEAN", NULL});
    for (int i = 0; i < MEASURE_COUNT; i++) {
        text_table_add(&table, "%s", measure_titles[i]);
        add_amount(&table, i, report->skews[i].least);
        add_amount(&table, i, report->skews[i].most);
        add_amount(&table, i, skew_spread(report->skews[i]));
        text_table_add(&table, "%.3f", skew_ratio(report->skews[i]));
    }
    putchar('\n');
    text_table_print_and_free(&table);
}

static void print_risks(const struct loads *report) {
    const struct placement_view *view = report->view;
    struct text_table table = text_table_with(
        (const char *[]){"TOPIC", "PARTITION", "IN-SYNC", "WITHOUT RACK", "WOULD BE", NULL});
    for (size_t i = 0; i < MIN(report->risks.count, MAX_RISKS_SHOWN); i++) {
        const struct risk *risk = &report->risks.items[i];
        const klamm_partition *state = view->viewed[risk->partition].state;
        text_table_add(&table, "%s",
                       view->layout.topics[view->partitions[risk->partition].topic].name);
        text_table_add(&table, "%d", klamm_partition_index(state));
        text_table_add_ids(&table, klamm_partition_in_sync_replicas(state),
                           klamm_partition_in_sync_replica_count(state));
        text_table_add(&table, "%s", report->racks.names[risk->rack]);
        text_table_add(&table, "%s", effect_of(risk));
    }
    putchar('\n');
    text_table_print_and_free(&table);
    if (report->risks.count > MAX_RISKS_SHOWN)
        printf("and %zu more, which --json lists\n", report->risks.count - MAX_RISKS_SHOWN);
}

int placement_report(int argc, char **argv) {
    const struct command_syntax syntax = {
        "klamm placement report", "", 0, 0,
        "Shows the replicas, leaders and bytes of each broker and rack, how uneven they are, and\n"
        "the partitions that the loss of one rack would take down."};
    struct invocation call = {0};
    struct placement_view view = {0};
    invocation_parse(&call, syntax, argc, argv);
    bool ok = invocation_open_admin(&call) && placement_view_read(&view, &call);
    if (ok) {
        struct loads report = loads_of(&view, &call.arena);
        if (call.wants_json) {
            print_json(&report);
        } else {
            print_brokers(&report);
            print_racks(&report);
            print_skews(&report);
        }
        if (!call.wants_json && report.risks.count > 0)
            print_risks(&report);
        ARRAY_FREE(&report.risks);
    }
    placement_view_free(&view);
    return invocation_end(&call, ok);
}
