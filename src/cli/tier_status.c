/* klamm tier status: five ListOffsets for each partition of the tiered topics. */
#include "base/text.h"
#include "cli/invocation.h"
#include "cli/output.h"
#include "cli/tier.h"
#include "survey/extents.h"

#include <inttypes.h>
#include <limits.h>

struct status {
    struct invocation call;
    ARRAY(struct extent) rows;
    ARRAY(bool) are_copying; /* One for each row. */
};

static bool add_rows(struct status *status, const klamm_topic_list *list, bool are_named) {
    struct invocation *call = &status->call;
    size_t count = klamm_topic_list_count(list);
    const char **names = ARENA_ARRAY(&call->arena, const char *, count);
    for (size_t i = 0; i < count; i++)
        names[i] = klamm_topic_name(klamm_topic_list_get(list, i));
    const char **tiered =
        survey_topics_setting(&call->survey, names, count, "remote.storage.enable");
    const char **paused =
        tiered ? survey_topics_setting(&call->survey, names, count, "remote.log.copy.disable")
               : NULL;
    if (!paused)
        return false;
    for (size_t i = 0; i < count; i++) {
        bool is_tiered = text_equal(tiered[i], "true");
        if (!is_tiered && are_named)
            return fail(&call->err, INVALID_CONFIG,
                        "topic '%s' is not tiered; set its remote.storage.enable to true",
                        names[i]);
        const klamm_topic *topic = klamm_topic_list_get(list, i);
        for (uint32_t j = 0; is_tiered && j < klamm_topic_partition_count(topic); j++) {
            const klamm_partition *partition = klamm_topic_partition_at(topic, j);
            ARRAY_PUSH(&status->rows,
                       extent_of(names[i], klamm_partition_index(partition), partition));
            ARRAY_PUSH(&status->are_copying, !text_equal(paused[i], "true"));
        }
    }
    return true;
}

static json_t *range_json(const struct extent *row, struct range range) {
    return row->error || range.last < range.first
               ? json_null()
               : json_pack("{sI sI}", "first", (json_int_t)range.first, "last",
                           (json_int_t)range.last);
}

static void print_json(const struct status *status) {
    json_t *array = json_array();
    for (size_t i = 0; i < status->rows.count; i++) {
        const struct extent *row = &status->rows.items[i];
        json_array_append_new(
            array,
            json_pack("{so si so so so sb so}", "topic", json_of_text(row->id.topic), "partition",
                      row->id.partition, "tiered", range_json(row, extent_tiered_range(row)),
                      "local", range_json(row, extent_local_range(row)), "backlog",
                      row->error ? json_null() : json_integer(extent_backlog(row)), "copying",
                      status->are_copying.items[i], "error", json_of_text(row->error)));
    }
    output_json_print_take(array);
}

static void add_range(struct text_table *table, struct range range) {
    if (range.last < range.first)
        text_table_add(table, "-");
    else
        text_table_add(table, "%" PRId64 "-%" PRId64, range.first, range.last);
}

static void print_table(const struct status *status) {
    struct text_table table = text_table_with(
        (const char *[]){"TOPIC", "PARTITION", "TIERED", "LOCAL", "BACKLOG", "COPYING", NULL});
    for (size_t i = 0; i < status->rows.count; i++) {
        const struct extent *row = &status->rows.items[i];
        text_table_add(&table, "%s", row->id.topic);
        text_table_add(&table, "%d", row->id.partition);
        if (row->error) {
            for (int cell = 0; cell < 3; cell++)
                text_table_add(&table, "?");
        } else {
            add_range(&table, extent_tiered_range(row));
            add_range(&table, extent_local_range(row));
            text_table_add(&table, "%" PRId64, extent_backlog(row));
        }
        text_table_add(&table, status->are_copying.items[i] ? "yes" : "no");
    }
    text_table_print_and_free(&table);
}

static bool check_all_answered(struct status *status) {
    const struct extent *first = NULL;
    size_t count = 0;
    for (size_t i = 0; i < status->rows.count; i++) {
        if (status->rows.items[i].error && count++ == 0)
            first = &status->rows.items[i];
    }
    return !first || fail(&status->call.err, LEADER_NOT_AVAILABLE,
                          "%zu of %zu partitions gave no answer; the first is %s-%d: %s", count,
                          status->rows.count, first->id.topic, first->id.partition, first->error);
}

int tier_status(int argc, char **argv) {
    const struct command_syntax syntax = {
        "klamm tier status", "[TOPIC]...", 0, INT_MAX,
        "Shows each partition's tiered and local offsets, and how many are not yet tiered,\n"
        "for the topics named or for all that are tiered."};
    struct status status = {0};
    struct invocation *call = &status.call;
    size_t count = (size_t)invocation_parse(call, syntax, argc, argv);
    klamm_topic_list *list = NULL;
    bool ok =
        invocation_open_admin(call) &&
        (count > 0 ? invocation_describe_topics(call, (const char *const *)argv, count, &list)
                   : invocation_check(call, klamm_admin_list_topics(call->admin, NULL, &list))) &&
        add_rows(&status, list, count > 0);
    for (enum mark mark = 0; ok && mark < MARK_COUNT; mark++)
        ok = mark == MARK_STABLE ||
             extents_read_mark(&call->survey, status.rows.items, status.rows.count, mark);
    if (ok)
        (call->wants_json ? print_json : print_table)(&status);
    ok = ok && check_all_answered(&status);
    ARRAY_FREE(&status.rows);
    ARRAY_FREE(&status.are_copying);
    klamm_topic_list_free(list);
    return invocation_end(call, ok);
}
