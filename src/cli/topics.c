/* klamm topics */
#include "cli/invocation.h"
#include "cli/output.h"

#include <limits.h>
#include <stdio.h>

static uint32_t replication_factor(const klamm_topic *topic) {
    return klamm_topic_partition_count(topic) > 0
               ? klamm_partition_replica_count(klamm_topic_partition_at(topic, 0))
               : 0;
}

static json_t *topic_json(const klamm_topic *topic, bool has_partitions) {
    json_t *object = json_pack("{so so sb sI sI}", "name", json_of_text(klamm_topic_name(topic)),
                               "id", json_of_text(klamm_topic_id(topic)), "internal",
                               (klamm_topic_flags(topic) & KLAMM_TOPIC_INTERNAL) != 0,
                               "partition_count", (json_int_t)klamm_topic_partition_count(topic),
                               "replication_factor", (json_int_t)replication_factor(topic));
    if (!has_partitions)
        return object;
    json_t *partitions = json_array();
    for (uint32_t i = 0; i < klamm_topic_partition_count(topic); i++) {
        const klamm_partition *partition = klamm_topic_partition_at(topic, i);
        json_array_append_new(
            partitions,
            json_pack("{si so si so so}", "partition", klamm_partition_index(partition), "leader",
                      klamm_partition_leader(partition) < 0
                          ? json_null()
                          : json_integer(klamm_partition_leader(partition)),
                      "leader_epoch", klamm_partition_leader_epoch(partition), "replicas",
                      output_json_ids(klamm_partition_replicas(partition),
                                      klamm_partition_replica_count(partition)),
                      "in_sync_replicas",
                      output_json_ids(klamm_partition_in_sync_replicas(partition),
                                      klamm_partition_in_sync_replica_count(partition))));
    }
    json_object_set_new(object, "partitions", partitions);
    return object;
}

static void add_rows(struct text_table *table, const klamm_topic *topic, bool has_partitions) {
    if (!has_partitions) {
        text_table_add(table, "%s", klamm_topic_name(topic));
        text_table_add(table, "%u", klamm_topic_partition_count(topic));
        text_table_add(table, "%u", replication_factor(topic));
        return;
    }
    for (uint32_t i = 0; i < klamm_topic_partition_count(topic); i++) {
        const klamm_partition *partition = klamm_topic_partition_at(topic, i);
        text_table_add(table, "%s", klamm_topic_name(topic));
        text_table_add(table, "%d", klamm_partition_index(partition));
        text_table_add_ids(table, &(int32_t){klamm_partition_leader(partition)},
                           klamm_partition_leader(partition) >= 0);
        text_table_add_ids(table, klamm_partition_replicas(partition),
                           klamm_partition_replica_count(partition));
        text_table_add_ids(table, klamm_partition_in_sync_replicas(partition),
                           klamm_partition_in_sync_replica_count(partition));
    }
}

static void print_topics(const struct invocation *call, const klamm_topic_list *list,
                         bool has_internal, bool has_partitions) {
    static const char *const headings[][6] = {
        {"TOPIC", "PARTITIONS", "REPLICAS"},
        {"TOPIC", "PARTITION", "LEADER", "REPLICAS", "IN-SYNC"},
    };
    json_t *array = call->wants_json ? json_array() : NULL;
    struct text_table table =
        array ? (struct text_table){0} : text_table_with(headings[has_partitions]);
    const klamm_topic *topic;
    for (size_t i = 0; (topic = klamm_topic_list_get(list, i)); i++) {
        if ((klamm_topic_flags(topic) & KLAMM_TOPIC_INTERNAL) && !has_internal)
            continue;
        if (array)
            json_array_append_new(array, topic_json(topic, has_partitions));
        else
            add_rows(&table, topic, has_partitions);
    }
    if (array)
        output_json_print_take(array);
    else
        text_table_print_and_free(&table);
}

static int show(struct command_syntax syntax, bool has_partitions, int argc, char **argv) {
    struct invocation call = {0};
    bool has_internal = false;
    const struct command_option options[] = {
        {"internal", 0, NULL, "Include the cluster's own topics.", .flag = &has_internal}, {0}};
    syntax.options = options;
    size_t count = (size_t)invocation_parse(&call, syntax, argc, argv);
    const char *const *names = (const char *const *)argv;
    klamm_topic_list *list = NULL;
    bool ok =
        invocation_open_admin(&call) &&
        (count > 0 ? invocation_describe_topics(&call, names, count, &list)
                   : invocation_check(&call, klamm_admin_list_topics(call.admin, NULL, &list)));
    if (ok)
        print_topics(&call, list, has_internal || count > 0, has_partitions);
    klamm_topic_list_free(list);
    return invocation_end(&call, ok);
}

static int list_topics(int argc, char **argv) {
    const struct command_syntax syntax = {"klamm topics list", "", 0, 0, "Lists the topics."};
    return show(syntax, false, argc, argv);
}

static int describe_topics(int argc, char **argv) {
    const struct command_syntax syntax = {
        "klamm topics describe", "[TOPIC]...", 0, INT_MAX,
        "Shows each partition's leader and replicas, for the topics named or for all."};
    return show(syntax, true, argc, argv);
}

static int report_change(struct invocation *call, bool ok, const char *topic, const char *result) {
    if (ok && call->wants_json)
        output_json_print_take(
            json_pack("{so ss}", "topic", json_of_text(topic), "result", result));
    else if (ok)
        fprintf(stderr, "Topic %s %s.\n", topic, result);
    return invocation_end(call, ok);
}

static int create_topic(int argc, char **argv) {
    struct invocation call = {0};
    int64_t partitions = 0, replicas = 0;
    bool may_exist = false;
    word_array settings = {0};
    const struct command_option options[] = {
        {"partitions", 'p', "N", "By default the broker's num.partitions.", .number = &partitions,
         .min = 1, .max = INT32_MAX},
        {"replication-factor", 'r', "N", "By default the broker's default.replication.factor.",
         .number = &replicas, .min = 1, .max = INT16_MAX},
        {"config", 'c', "KEY=VALUE", "A setting of the topic's own; may be repeated.",
         .texts = &settings},
        {"if-not-exists", 0, NULL, "Succeed if the topic exists already.", .flag = &may_exist},
        {0},
    };
    const struct command_syntax syntax = {"klamm topics create", "TOPIC", 1, 1,
                                          "Creates a topic.",    options};
    invocation_parse(&call, syntax, argc, argv);
    klamm_topic_options wanted = KLAMM_TOPIC_OPTIONS_INIT;
    wanted.partition_count = (int32_t)partitions;
    wanted.replication_factor = (int32_t)replicas;
    wanted.settings = invocation_pairs(&call, syntax.path, settings.items, settings.count);
    wanted.setting_count = settings.count;
    ARRAY_FREE(&settings);
    bool ok = invocation_open_admin(&call) &&
              invocation_check(&call, klamm_admin_create_topic(call.admin, argv[0], &wanted));
    bool is_excused = !ok && may_exist && call.err.code == TOPIC_ALREADY_EXISTS;
    return report_change(&call, ok || is_excused, argv[0], ok ? "created" : "unchanged");
}

static int delete_topic(int argc, char **argv) {
    struct invocation call = {0};
    bool may_be_missing = false;
    const struct command_option options[] = {
        {"if-exists", 0, NULL, "Succeed if there is no such topic.", .flag = &may_be_missing}, {0}};
    const struct command_syntax syntax = {
        "klamm topics delete", "TOPIC", 1, 1, "Deletes a topic and all its records.", options};
    invocation_parse(&call, syntax, argc, argv);
    bool ok = invocation_open_admin(&call) &&
              invocation_check(&call, klamm_admin_delete_topic(call.admin, argv[0], NULL));
    bool is_excused = !ok && may_be_missing && call.err.code == UNKNOWN_TOPIC_OR_PARTITION;
    return report_change(&call, ok || is_excused, argv[0], ok ? "deleted" : "unchanged");
}

static int add_partitions(int argc, char **argv) {
    struct invocation call = {0};
    int64_t total = 0;
    const struct command_option options[] = {
        {"total", 0, "N", "How many the topic is to have in all.", .number = &total, .min = 1,
         .max = INT32_MAX},
        {0},
    };
    const struct command_syntax syntax = {
        "klamm topics add-partitions",
        "TOPIC --total N",
        1,
        1,
        "Adds partitions. From then on, a key's records may go to another partition than before.",
        options};
    invocation_parse(&call, syntax, argc, argv);
    if (total == 0)
        command_usage_error(syntax.path, "'%s' needs --total N", syntax.path);
    bool ok = invocation_open_admin(&call) &&
              invocation_check(
                  &call, klamm_admin_add_partitions(call.admin, argv[0], (int32_t)total, NULL));
    return report_change(&call, ok, argv[0], "changed");
}

int command_topics(int argc, char **argv) {
    static const struct command verbs[] = {
        {"list", list_topics, "List the topics."},
        {"describe", describe_topics, "Show partitions, their leaders and their replicas."},
        {"create", create_topic, "Create a topic."},
        {"delete", delete_topic, "Delete a topic."},
        {"add-partitions", add_partitions, "Give a topic more partitions."},
        {0},
    };
    return command_dispatch("klamm topics", "Shows and changes topics.", verbs, argc, argv);
}
