#include "cli/groups_holdings.h"

#include "base/text.h"

#include <stdio.h>

json_t *cli_groups_holding_json(const klamm_member *member, klamm_holding holding,
                                const char *key) {
    size_t count;
    const klamm_topic_partition *held = klamm_member_partitions(member, holding, &count);
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(array, json_pack("{so si}", key, json_of_text(held[i].topic),
                                               "partition", held[i].partition));
    return array;
}

void cli_groups_add_holding(struct text_table *table, const klamm_member *member,
                            klamm_holding holding) {
    size_t count;
    const klamm_topic_partition *held = klamm_member_partitions(member, holding, &count);
    struct buffer text = {0};
    for (size_t i = 0; i < count; i++) {
        if (i > 0 && text_equal(held[i].topic, held[i - 1].topic))
            buffer_printf(&text, ",%d", held[i].partition);
        else
            buffer_printf(&text, "%s%s:%d", i > 0 ? " " : "", held[i].topic, held[i].partition);
    }
    text_table_add(table, "%s", cli_groups_or_dash(buffer_text(&text)));
    buffer_free(&text);
}

void cli_groups_add_process_json(json_t *object, const klamm_member *member) {
    size_t count;
    const klamm_tag *tags = klamm_member_tags(member, &count);
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(array, json_pack("{so so}", "key", json_of_text(tags[i].key), "value",
                                               json_of_text(tags[i].value)));
    json_object_set_new(object, "process_id", json_of_text(klamm_member_process_id(member)));
    json_object_set_new(object, "endpoint", json_of_text(klamm_member_endpoint(member)));
    json_object_set_new(object, "tags", array);
    json_object_set_new(
        object, "tasks",
        json_pack(
            "{so so so}", "active",
            cli_groups_holding_json(member, KLAMM_HOLDING_ACTIVE_TASKS, "subtopology"), "standby",
            cli_groups_holding_json(member, KLAMM_HOLDING_STANDBY_TASKS, "subtopology"), "warmup",
            cli_groups_holding_json(member, KLAMM_HOLDING_WARMUP_TASKS, "subtopology")));
}

json_t *cli_groups_topology_json(const klamm_group *group) {
    static const char *const keys[] = {"sources", "repartition_sources", "repartition_sinks",
                                       "changelogs"};
    json_t *all = json_array();
    const klamm_subtopology *part;
    for (size_t i = 0; (part = klamm_group_subtopology(group, i)); i++) {
        json_t *object = json_pack("{so}", "id", json_of_text(klamm_subtopology_id(part)));
        for (klamm_topic_use use = 0; use < COUNT_OF(keys); use++) {
            size_t count;
            const char *const *names = klamm_subtopology_topics(part, use, &count);
            json_t *array = json_array();
            for (size_t j = 0; j < count; j++)
                json_array_append_new(array, json_of_text(names[j]));
            json_object_set_new(object, keys[use], array);
        }
        json_array_append_new(all, object);
    }
    return all;
}

static void add_tags(struct text_table *table, const klamm_member *member) {
    size_t count;
    const klamm_tag *tags = klamm_member_tags(member, &count);
    struct buffer text = {0};
    for (size_t i = 0; i < count; i++)
        buffer_printf(&text, "%s%s=%s", i > 0 ? "," : "", tags[i].key, tags[i].value);
    text_table_add(table, "%s", cli_groups_or_dash(buffer_text(&text)));
    buffer_free(&text);
}

void cli_groups_print_tasks(const klamm_group *group) {
    struct text_table table = text_table_with(
        (const char *[]){"MEMBER", "PROCESS", "RACK", "TAGS", "ACTIVE", "STANDBY", NULL});
    const klamm_member *member;
    for (size_t i = 0; (member = klamm_group_member(group, i)); i++) {
        text_table_add(&table, "%s", klamm_member_id(member));
        text_table_add(&table, "%s", cli_groups_or_dash(klamm_member_process_id(member)));
        text_table_add(&table, "%s", cli_groups_or_dash(klamm_member_rack_id(member)));
        add_tags(&table, member);
        cli_groups_add_holding(&table, member, KLAMM_HOLDING_ACTIVE_TASKS);
        cli_groups_add_holding(&table, member, KLAMM_HOLDING_STANDBY_TASKS);
    }
    putchar('\n');
    text_table_print_and_free(&table);
}
