/* klamm placement report */
#include "cli/output.h"
#include "cli/placement_view.h"
#include "placement/racks.h"
#include "placement/skew.h"

#include <inttypes.h>
#include <stdio.h>

enum { MAX_RISKS_SHOWN = 20 };

enum measure { REPLICAS, LEADERS, PREFERRED_LEADERS, BYTES, MEASURE_COUNT };
static const char *const measure_names[] = {"replicas", "leaders", "preferred_leaders", "bytes"};
static const char *const measure_titles[] = {"replicas", "leaders", "preferred leaders", "bytes"};

struct load {
    int64_t of[MEASURE_COUNT];
};

struct rack_load {
    struct load load;
    int broker_count, offline_count, read_only_count; /* The last two if it is lost. */
};

struct risk {
    int32_t partition, rack;
    bool goes_offline; /* Else it only falls under its minimum. */
};

struct report {
    const struct placement_view *view;
    struct racks racks;
    struct load *brokers;
    struct rack_load *rack_loads;
    struct skew skews[MEASURE_COUNT]; /* Among the brokers that run and are not cordoned. */
    ARRAY(struct risk) risks;
};

static int32_t rack_of(const struct report *report, int32_t broker_id) {
    int32_t place = layout_find_broker(&report->view->layout, broker_id);
    return place < 0 ? -1 : report->racks.of_broker[place];
}

/* By who is in sync now, as only those could take over. */
static void find_risks(struct report *report, int32_t place) {
    const struct placement_view *view = report->view;
    const klamm_partition *state = view->viewed[place].state;
    uint32_t minimum =
        partition_minimum(&view->health.topics.items[view->partitions[place].topic], state);
    for (uint32_t i = 0; i < klamm_partition_in_sync_replica_count(state); i++) {
        int32_t rack = rack_of(report, klamm_partition_in_sync_replicas(state)[i]);
        uint32_t left = 0;
        bool is_new = rack >= 0 && report->racks.names[rack];
        for (uint32_t j = 0; is_new && j < klamm_partition_in_sync_replica_count(state); j++) {
            bool is_lost = rack_of(report, klamm_partition_in_sync_replicas(state)[j]) == rack;
            left += !is_lost;
            is_new = !is_lost || j >= i;
        }
        if (!is_new || left >= minimum)
            continue;
        ARRAY_PUSH(&report->risks, (struct risk){place, rack, left == 0});
        report->rack_loads[rack].offline_count += left == 0;
        report->rack_loads[rack].read_only_count += left > 0;
    }
}

static int compare_risks(const void *first, const void *second) {
    const struct risk *a = first, *b = second;
    if (a->goes_offline != b->goes_offline)
        return b->goes_offline - a->goes_offline;
    return a->partition != b->partition ? COMPARE(a->partition, b->partition)
                                        : COMPARE(a->rack, b->rack);
}

static void count_partitions(struct report *report) {
    const struct layout *layout = &report->view->layout;
    for (int32_t i = 0; i < layout->partition_count; i++) {
        struct replica_list replicas = layout->partitions[i].replicas;
        int32_t leader =
            layout_find_broker(layout, klamm_partition_leader(report->view->viewed[i].state));
        if (leader >= 0)
            report->brokers[leader].of[LEADERS]++;
        for (int32_t j = 0; j < replicas.count; j++) {
            struct load *load = &report->brokers[layout_find_broker(layout, replicas.ids[j])];
            load->of[REPLICAS]++;
            load->of[PREFERRED_LEADERS] += j == 0;
        }
        find_risks(report, i);
    }
    ARRAY_SORT(&report->risks, compare_risks);
}

static struct report report_of(const struct placement_view *view, struct arena *arena) {
    int32_t count = view->layout.broker_count;
    const char **names = ARENA_ARRAY(arena, const char *, count);
    for (int32_t i = 0; i < count; i++)
        names[i] = view->brokers[i].rack;
    struct report report = {view, racks_number(names, count, arena),
                            ARENA_ARRAY(arena, struct load, count),
                            ARENA_ARRAY(arena, struct rack_load, count)};
    count_partitions(&report);
    for (int32_t i = 0; i < count; i++) {
        struct rack_load *rack = &report.rack_loads[report.racks.of_broker[i]];
        rack->broker_count++;
        report.brokers[i].of[BYTES] = view->broker_bytes[i];
        for (int measure = 0; measure < MEASURE_COUNT; measure++) {
            int64_t share = report.brokers[i].of[measure];
            rack->load.of[measure] = add_saturating(rack->load.of[measure], MAX(share, 0));
            if (view->brokers[i].role == BROKER_OPEN)
                skew_add(&report.skews[measure], share);
        }
    }
    return report;
}

static const char *state_of(const struct layout_broker *broker) {
    static const char *const states[] = {
        [BROKER_OPEN] = "serving", [BROKER_HELD] = "fenced", [BROKER_DRAINED] = "cordoned"};
    return broker->is_unknown ? "unknown" : states[broker->role];
}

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

static void print_json(const struct report *report) {
    const struct layout *layout = &report->view->layout;
    json_t *brokers = json_array(), *racks = json_array(), *risks = json_array();
    json_t *skews = json_object();
    for (int32_t i = 0; i < layout->broker_count; i++) {
        const struct layout_broker *broker = &layout->brokers[i];
        json_t *head = json_pack("{si so ss}", "id", broker->id, "rack", json_of_text(broker->rack),
                                 "state", state_of(broker));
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
    if (measure == BYTES)
        text_table_add(table, "%s", amount < 0 ? "-" : output_size(amount).text);
    else
        text_table_add(table, "%" PRId64, amount);
}

static void add_load(struct text_table *table, struct load load) {
    for (int i = 0; i < MEASURE_COUNT; i++)
        add_amount(table, i, load.of[i]);
}

static void print_brokers(const struct report *report) {
    const struct layout *layout = &report->view->layout;
    struct text_table table = text_table_with((const char *[]){
        "BROKER", "RACK", "STATE", "REPLICAS", "LEADERS", "PREFERRED", "BYTES", NULL});
    for (int32_t i = 0; i < layout->broker_count; i++) {
        text_table_add(&table, "%d", layout->brokers[i].id);
        text_table_add(&table, "%s", layout->brokers[i].rack ? layout->brokers[i].rack : "-");
        text_table_add(&table, "%s", state_of(&layout->brokers[i]));
        add_load(&table, report->brokers[i]);
    }
    text_table_print_and_free(&table);
}

static void print_racks(const struct report *report) {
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

static void print_skews(const struct report *report) {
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

static void print_risks(const struct report *report) {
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
        struct report report = report_of(&view, &call.arena);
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
