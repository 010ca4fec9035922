/* klamm placement simulate */
#include "base/text.h"
#include "cli/output.h"
#include "cli/placement.h"
#include "config/broker_config.h"
#include "os/clock.h"
#include "plugin/placer_choice.h"
#include "plugin/placer_helper.h"

#include <inttypes.h>
#include <stdio.h>

#define PATH "klamm placement simulate"

enum { MAX_BROKERS_DESCRIBED = 4096, MAX_PARTITIONS = 2000000, MAX_REPLICAS = 20000000 };

struct scenario {
    struct usable_brokers brokers;
    int64_t topic_count, partition_count, replica_count, seed;
    const char *topic_prefix;
    struct properties settings;
};

struct outcome {
    const char *placer;
    struct usable_brokers brokers;
    struct skew replicas, leaders;
    int64_t single_rack_count;
    ARRAY(int64_t) successions; /* Of each new partition: its leader's id, then its heir's. */
    int64_t worst_handover, elapsed_us;
};

/* The cluster */

static void describe_brokers(struct scenario *scenario, int64_t count, const char *text,
                             struct arena *arena) {
    struct text_list items = text_list_split(text, arena);
    word_array racks = {0};
    for (size_t i = 0; i < items.count; i++) {
        const char *item = items.items[i], *equals = strchr(item, '=');
        int32_t size = 1;
        if (!*item || equals == item ||
            (equals && (count > 0 || !text_to_i32(equals + 1, &size) || size < 1)) ||
            racks.count + (size_t)size > MAX_BROKERS_DESCRIBED)
            command_usage_error(PATH,
                                "--racks is '%s'; expected A,B,C, or without --brokers sizes "
                                "as in A=4,B=2, for at most %d brokers",
                                text, MAX_BROKERS_DESCRIBED);
        while (size-- > 0)
            ARRAY_PUSH(&racks, text_trimmed(item, strcspn(item, "="), arena));
    }
    struct usable_brokers *brokers = &scenario->brokers;
    brokers->count = count > 0 ? (int32_t)count : (int32_t)racks.count;
    brokers->items = ARENA_ARRAY(arena, struct usable_broker, brokers->count);
    for (int32_t i = 0; i < brokers->count; i++)
        brokers->items[i] = (struct usable_broker){
            i + 1, racks.count > 0 ? racks.items[(size_t)i % racks.count] : NULL};
    ARRAY_FREE(&racks);
}

static bool read_brokers(struct scenario *scenario, struct invocation *call) {
    struct placement_view view = {0};
    bool ok = invocation_open_admin(call) && placement_view_read(&view, call);
    struct usable_brokers found = {
        ARENA_ARRAY(&view.arena, struct usable_broker, view.layout.broker_count)};
    for (int32_t i = 0; ok && i < view.layout.broker_count; i++) {
        const struct layout_broker *broker = &view.brokers[i];
        if (broker->role != BROKER_DRAINED && !broker->is_unknown)
            found.items[found.count++] =
                (struct usable_broker){broker->id, broker->rack, broker->role == BROKER_HELD,
                                       .size_bytes = view.broker_bytes[i]};
    }
    for (int32_t i = 0; ok && i < view.layout.partition_count; i++) {
        struct replica_list replicas = view.partitions[i].replicas;
        usable_brokers_add(found, &(struct placement){1, replicas.count, (int32_t *)replicas.ids});
    }
    scenario->brokers = usable_brokers_copy(found, &call->arena);
    placement_view_free(&view);
    return ok;
}

/* One placer */

static void note_placement(struct outcome *outcome, const struct placement *placement) {
    usable_brokers_add(outcome->brokers, placement);
    for (int32_t i = 0; i < placement->partition_count; i++) {
        const int32_t *ids = placement_replicas(placement, i);
        const char *rack = usable_brokers_find(outcome->brokers, ids[0])->rack;
        int32_t alike = 1;
        while (alike < placement->replica_count &&
               text_equal(usable_brokers_find(outcome->brokers, ids[alike])->rack, rack))
            alike++;
        outcome->single_rack_count += rack && alike == placement->replica_count;
        if (placement->replica_count > 1)
            ARRAY_PUSH(&outcome->successions, (int64_t)ids[0] << 32 | ids[1]);
    }
}

static int compare_numbers(const void *a, const void *b) {
    return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

static void sum_up(struct outcome *outcome) {
    for (int32_t i = 0; i < outcome->brokers.count; i++) {
        const struct usable_broker *broker = &outcome->brokers.items[i];
        if (broker->is_fenced)
            continue;
        skew_add(&outcome->replicas, broker->replica_count);
        skew_add(&outcome->leaders, broker->leader_count);
    }
    ARRAY_SORT(&outcome->successions, compare_numbers);
    const int64_t *pairs = outcome->successions.items;
    for (size_t i = 0, first = 0; i < outcome->successions.count; i++) {
        first = pairs[i] == pairs[first] ? first : i;
        outcome->worst_handover = MAX(outcome->worst_handover, (int64_t)(i - first) + 1);
    }
}

static bool place_topics(const struct scenario *scenario, struct builtin_placer builtin,
                         struct placer_helper *helper, struct outcome *outcome, struct err *err) {
    struct rng rng = rng_from_seed((uint64_t)scenario->seed);
    bool ok = true;
    for (int64_t i = 0; ok && i < scenario->topic_count; i++) {
        struct arena arena = {0};
        const struct properties no_settings = {0};
        struct placer_question question = {
            .topic = arena_printf(&arena, "%.200s%" PRId64, scenario->topic_prefix, i),
            .settings = &no_settings,
            .spec = {0, (int32_t)scenario->partition_count, (int32_t)scenario->replica_count}};
        int64_t start_us = clock_now_us();
        if (helper)
            placer_helper_ask(helper, outcome->brokers, &question, 1, &arena);
        ok = helper ? question.error_code == NO_ERROR ||
                          fail(err, question.error_code, "%s", question.error_message)
                    : builtin_placer_place(builtin, &question.spec, outcome->brokers, &rng, &arena,
                                           &question.placement, err);
        outcome->elapsed_us += clock_now_us() - start_us;
        if (ok)
            note_placement(outcome, &question.placement);
        arena_free(&arena);
    }
    return ok;
}

static bool simulate(struct scenario *scenario, struct outcome *outcome, struct arena *arena,
                     struct err *err) {
    struct properties settings = properties_copy(&scenario->settings);
    properties_put(&settings, (struct property){PLACER_NAME_KEY, outcome->placer, "--placer"});
    struct builtin_placer builtin;
    if (builtin_placer_find(outcome->placer, &builtin) && !builtin.is_balanced)
        properties_remove(&settings, PLACER_PRIORITY_KEY); /* It is for those beside this one. */
    const char *timeout = properties_get(&settings, PLACER_SETTINGS "timeout.ms");
    timeout = timeout ? timeout
                      : setting_find(&broker_settings, PLACER_SETTINGS "timeout.ms")->default_value;
    struct placer_choice choice;
    struct placer_helper *helper = NULL;
    outcome->brokers = usable_brokers_copy(scenario->brokers, arena);
    bool ok =
        placer_choose(&settings, &choice, err) &&
        (!choice.plugin_path || (helper = placer_helper_open(choice.plugin_path, &settings,
                                                             strtol(timeout, NULL, 10), err))) &&
        place_topics(scenario, choice.builtin, helper, outcome, err);
    sum_up(outcome);
    ARRAY_FREE(&outcome->successions);
    placer_helper_close(helper);
    properties_free(&settings);
    return ok;
}

/* All of them */

static json_t *outcome_json(const struct outcome *outcome) {
    json_t *brokers = json_array();
    for (int32_t i = 0; i < outcome->brokers.count; i++) {
        const struct usable_broker *broker = &outcome->brokers.items[i];
        json_array_append_new(brokers, json_pack("{si so sI sI}", "id", broker->id, "rack",
                                                 json_of_text(broker->rack), "replicas",
                                                 (json_int_t)broker->replica_count, "leaders",
                                                 (json_int_t)broker->leader_count));
    }
    return json_pack("{so so so sI sI sf so}", "placer", json_of_text(outcome->placer), "replicas",
                     output_json_skew(outcome->replicas), "leaders",
                     output_json_skew(outcome->leaders), "in_one_rack",
                     (json_int_t)outcome->single_rack_count, "worst_handover",
                     (json_int_t)outcome->worst_handover, "milliseconds",
                     (double)outcome->elapsed_us / 1000, "brokers", brokers);
}

static void print_table(const struct outcome *outcomes, size_t count) {
    struct text_table table =
        text_table_with((const char *[]){"PLACER", "REPLICAS", "MOST/MEAN", "LEADERS", "MOST/MEAN",
                                         "IN ONE RACK", "WORST HANDOVER", "MS", NULL});
    for (const struct outcome *outcome = outcomes; outcome < outcomes + count; outcome++) {
        text_table_add(&table, "%s", outcome->placer);
        const struct skew skews[] = {outcome->replicas, outcome->leaders};
        for (size_t i = 0; i < COUNT_OF(skews); i++) {
            text_table_add(&table, "%" PRId64 " to %" PRId64, skews[i].least, skews[i].most);
            text_table_add(&table, "%.3f", skew_ratio(skews[i]));
        }
        text_table_add(&table, "%" PRId64, outcome->single_rack_count);
        text_table_add(&table, "%" PRId64, outcome->worst_handover);
        text_table_add(&table, "%.1f", (double)outcome->elapsed_us / 1000);
    }
    text_table_print_and_free(&table);
}

static bool compare(struct scenario *scenario, const word_array *placers, struct invocation *call) {
    if (scenario->replica_count == 0)
        scenario->replica_count = MAX(MIN(scenario->brokers.count, 3), 1);
    struct placement_spec spec = {.replica_count = (int32_t)scenario->replica_count};
    if (!placement_check_question(&spec, scenario->brokers, &call->err))
        return false;
    struct outcome *outcomes = ARENA_ARRAY(&call->arena, struct outcome, placers->count);
    for (size_t i = 0; i < placers->count; i++) {
        outcomes[i].placer = placers->items[i];
        if (!simulate(scenario, &outcomes[i], &call->arena, &call->err))
            return false;
    }
    if (!call->wants_json) {
        print_table(outcomes, placers->count);
        return true;
    }
    json_t *list = json_array();
    for (size_t i = 0; i < placers->count; i++)
        json_array_append_new(list, outcome_json(&outcomes[i]));
    output_json_print_take(list);
    return true;
}

static void read_settings(struct scenario *scenario, const word_array *words,
                          const word_array *placers, struct invocation *call) {
    bool has_plugin = false;
    for (size_t i = 0; i < placers->count; i++)
        has_plugin |= names_a_library(placers->items[i]);
    const klamm_property *pairs = invocation_pairs(call, PATH, words->items, words->count);
    for (size_t i = 0; i < words->count; i++) {
        struct property property = {pairs[i].key, pairs[i].value, "--setting"};
        const struct setting *setting = setting_find(&broker_settings, property.key);
        if (!text_starts_with(property.key, PLACER_SETTINGS))
            command_usage_error(PATH,
                                "--setting has the key '%s'; expected one that starts with %s",
                                property.key, PLACER_SETTINGS);
        if (!setting && !has_plugin)
            command_usage_error(PATH, "no built-in placer has the setting %s; they have only %s",
                                property.key, PLACER_PRIORITY_KEY);
        if (setting && !setting_check(setting, &property, &call->err))
            command_usage_error(PATH, "%s", call->err.message);
        properties_put(&scenario->settings, property);
    }
}

int placement_simulate(int argc, char **argv) {
    struct scenario scenario = {.topic_count = 100, .partition_count = 6, .topic_prefix = "topic-"};
    word_array placers = {0}, settings = {0};
    int64_t broker_count = 0;
    const char *racks = NULL;
    const struct command_option options[] = {
        {"placer", 0, "NAME", "A built-in or a plug-in's path; may be repeated (both built-ins).",
         .texts = &placers},
        {"setting", 0, "KEY=VALUE", "One under replica.placer.; may be repeated.",
         .texts = &settings},
        {"brokers", 0, "N", "Describes an empty cluster of this many.", .number = &broker_count,
         .min = 1, .max = MAX_BROKERS_DESCRIBED},
        {"racks", 0, "A,B,...", "Its racks in turn; or with sizes, as A=4,B=2.", .text = &racks},
        {"topics", 0, "N", "Topics to create, one by one (100).", .number = &scenario.topic_count,
         .max = MAX_PARTITIONS},
        {"partitions", 0, "N", "Of each topic (6).", .number = &scenario.partition_count, .min = 1,
         .max = MAX_PARTITIONS},
        {"replication-factor", 0, "N", "Of each topic (3).", .number = &scenario.replica_count,
         .min = 1, .max = INT16_MAX},
        {"topic-prefix", 0, "TEXT", "The start of their names (topic-).",
         .text = &scenario.topic_prefix},
        {"seed", 0, "N", "For the built-ins' random choices (0).", .number = &scenario.seed,
         .max = INT64_MAX},
        {0},
    };
    const struct command_syntax syntax = {
        PATH,
        "",
        0,
        0,
        "Shows how even each placer would leave a cluster after new topics. The cluster is the "
        "one\n"
        "that --brokers or --racks describes, or else the live one. Nothing is changed.",
        options};
    struct invocation call = {0};
    invocation_parse(&call, syntax, argc, argv);
    int64_t total = scenario.topic_count * scenario.partition_count;
    if (total > MAX_PARTITIONS || total * scenario.replica_count > MAX_REPLICAS)
        command_usage_error(PATH, "a simulation may have at most %d partitions and %d replicas",
                            MAX_PARTITIONS, MAX_REPLICAS);
    bool is_described = broker_count > 0 || racks;
    if (is_described && call.bootstrap_servers)
        command_usage_error(PATH, "give either a live cluster or --brokers and --racks, not both");
    read_settings(&scenario, &settings, &placers, &call);
    if (placers.count == 0) {
        ARRAY_PUSH(&placers, STRIPED_PLACER_NAME);
        ARRAY_PUSH(&placers, BALANCED_PLACER_NAME);
    }
    if (is_described)
        describe_brokers(&scenario, broker_count, racks, &call.arena);
    bool ok =
        (is_described || read_brokers(&scenario, &call)) && compare(&scenario, &placers, &call);
    properties_free(&scenario.settings);
    ARRAY_FREE(&placers);
    ARRAY_FREE(&settings);
    return invocation_end(&call, ok);
}
