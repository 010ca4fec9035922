/* klamm groups, with the verbs list and delete. */
#include "cli/groups.h"

#include "base/text.h"
#include "cli/output.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <strings.h>

json_t *cli_groups_number_json(int64_t number) {
    return number < 0 ? json_null() : json_integer(number);
}

const char *cli_groups_number_text(struct invocation *call, int64_t number) {
    return number < 0 ? "-" : arena_printf(&call->arena, "%" PRId64, number);
}

/* list */

static void print_groups(const struct invocation *call, const klamm_group_list *list,
                         const char *wanted_type, const char *wanted_state) {
    static const char *const headings[] = {"GROUP", "TYPE", "STATE", "PROTOCOL", NULL};
    json_t *array = call->wants_json ? json_array() : NULL;
    struct text_table table = array ? (struct text_table){0} : text_table_with(headings);
    const klamm_group *group;
    for (size_t i = 0; (group = klamm_group_list_get(list, i)); i++) {
        const char *type = klamm_group_type_name(klamm_group_type_of(group));
        const char *state = klamm_group_state(group), *protocol = klamm_group_protocol_type(group);
        if ((wanted_type && strcasecmp(wanted_type, type) != 0) ||
            (wanted_state && strcasecmp(wanted_state, state) != 0))
            continue;
        if (array) {
            json_array_append_new(array, json_pack("{so ss so so}", "group_id",
                                                   json_of_text(klamm_group_id(group)), "type",
                                                   type, "state", json_of_text(state),
                                                   "protocol_type", json_of_text(protocol)));
            continue;
        }
        text_table_add(&table, "%s", klamm_group_id(group));
        text_table_add(&table, "%s", type);
        text_table_add(&table, "%s", *state ? state : "-");
        text_table_add(&table, "%s", *protocol ? protocol : "-");
    }
    if (array)
        output_json_print_take(array);
    else
        text_table_print_and_free(&table);
}

static bool is_type(const char *name) {
    for (klamm_group_type type = KLAMM_GROUP_CLASSIC; type <= KLAMM_GROUP_STREAMS; type++) {
        if (strcasecmp(name, klamm_group_type_name(type)) == 0)
            return true;
    }
    return false;
}

static int list_groups(int argc, char **argv) {
    struct invocation call = {0};
    const char *type = NULL, *state = NULL;
    const struct command_option options[] = {
        {"type", 0, "TYPE", "Only classic, consumer, share or streams groups.", .text = &type},
        {"state", 0, "STATE", "Only those in this state, such as Stable or Empty.", .text = &state},
        {0},
    };
    const struct command_syntax syntax = {
        "klamm groups list", "", 0, 0, "Lists the groups of every type.", options};
    invocation_parse(&call, syntax, argc, argv);
    if (type && !is_type(type))
        command_usage_error(syntax.path,
                            "--type is '%s'; expected classic, consumer, share or streams", type);
    klamm_group_list *list = NULL;
    bool ok = invocation_open_admin(&call) &&
              invocation_check(&call, klamm_admin_list_groups(call.admin, NULL, &list));
    if (ok)
        print_groups(&call, list, type, state);
    klamm_group_list_free(list);
    return invocation_end(&call, ok);
}

/* delete */

static bool delete_topic_offsets(struct invocation *call, const char *id, const char *topic) {
    const klamm_group *group = survey_group(&call->survey, id);
    const klamm_outcome_list *offsets =
        group ? survey_group_offsets(&call->survey, id, klamm_group_type_of(group)) : NULL;
    if (!offsets)
        return false;
    klamm_topic_partition *partitions =
        ARENA_ARRAY(&call->arena, klamm_topic_partition, klamm_outcome_list_count(offsets));
    size_t count = 0;
    const klamm_outcome *offset;
    for (size_t i = 0; (offset = klamm_outcome_list_get(offsets, i)); i++) {
        if (text_equal(klamm_outcome_name(offset), topic))
            partitions[count++] = (klamm_topic_partition){topic, klamm_outcome_partition(offset)};
    }
    if (count == 0)
        return fail(&call->err, UNKNOWN_TOPIC_OR_PARTITION,
                    "group '%s' has no offsets for topic '%s'", id, topic);
    if (klamm_group_type_of(group) == KLAMM_GROUP_SHARE)
        return invocation_check(
            call, klamm_admin_delete_share_offsets(call->admin, id, &topic, 1, NULL, NULL));
    return invocation_check(
        call, klamm_admin_delete_group_offsets(call->admin, id, partitions, count, NULL, NULL));
}

/* `problem` is null after a success. */
static void report_deletion(json_t *array, const char *id, const char *topic, const char *problem) {
    if (array)
        json_array_append_new(array, json_pack("{so ss so}", "group_id", json_of_text(id), "result",
                                               problem ? "failed" : "deleted", "error",
                                               json_of_text(problem)));
    if (problem)
        command_note("%s", problem);
    else if (!array && topic)
        command_note("deleted the offsets of group '%s' for topic '%s'", id, topic);
    else if (!array)
        command_note("deleted group '%s'", id);
}

static int delete_groups(int argc, char **argv) {
    struct invocation call = {0};
    const char *topic = NULL;
    const struct command_option options[] = {
        {"topic", 't', "TOPIC", "Keep the group, and delete its offsets for this topic.",
         .text = &topic},
        {0},
    };
    const struct command_syntax syntax = {
        "klamm groups delete",
        "GROUP...",
        1,
        INT_MAX,
        "Deletes groups that have no members, with their offsets.",
        options};
    size_t count = (size_t)invocation_parse(&call, syntax, argc, argv), failures = 0;
    const char *const *ids = (const char *const *)argv;
    klamm_outcome_list *outcomes = NULL;
    if (!invocation_open_admin(&call) ||
        (!topic && !invocation_check(
                       &call, klamm_admin_delete_groups(call.admin, ids, count, NULL, &outcomes))))
        return invocation_end(&call, false);
    json_t *array = call.wants_json ? json_array() : NULL;
    for (size_t i = 0; i < count; i++) {
        bool ok =
            topic ? delete_topic_offsets(&call, ids[i], topic)
                  : invocation_check_item(
                        &call, klamm_outcome_error(klamm_outcome_list_find(outcomes, ids[i], -1)));
        report_deletion(array, ids[i], topic, ok ? NULL : call.err.message);
        failures += !ok;
    }
    if (array)
        output_json_print_take(array);
    klamm_outcome_list_free(outcomes);
    int status = invocation_end(&call, true);
    return failures > 0 ? EXIT_FAILURE : status;
}

int command_groups(int argc, char **argv) {
    static const struct command verbs[] = {
        {"list", list_groups, "List the groups."},
        {"describe", cli_groups_describe, "Show a group's members, their racks and their lag."},
        {"reset-offsets", cli_groups_reset_offsets, "Move where a group will read next."},
        {"delete", delete_groups, "Delete groups, or their offsets for a topic."},
        {0},
    };
    return command_dispatch("klamm groups",
                            "Shows and changes classic, consumer, share and streams groups.", verbs,
                            argc, argv);
}
