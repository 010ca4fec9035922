/* klamm tier status: five ListOffsets for each partition of the tiered topics. */
#include "base/text.h"
#include "cli/invocation.h"
#include "cli/output.h"
#include "cli/tier.h"

#include <inttypes.h>
#include <limits.h>

enum { UNKNOWN = -1, LEADER_PATIENCE_MS = 5000, TOPICS_PER_CALL = 10000 };

/* Asked in this order, so that one which moves meanwhile does not pass those after it. */
enum mark { START, LOCAL_START, LAST_TIERED, PENDING, END, MARK_COUNT };

static const int64_t mark_queries[MARK_COUNT] = {
    KLAMM_OFFSET_EARLIEST, KLAMM_OFFSET_EARLIEST_LOCAL, KLAMM_OFFSET_LATEST_TIERED,
    KLAMM_OFFSET_EARLIEST_PENDING_UPLOAD, KLAMM_OFFSET_LATEST};

struct row {
    const char *topic;
    int32_t partition;
    bool is_copying;
    int64_t marks[MARK_COUNT];
    const char *error; /* If there is one, the marks mean nothing. */
};

struct status {
    struct invocation call;
    ARRAY(struct row) rows;
};

static bool read_flags(struct invocation *call, const char *const *names, size_t count,
                       const char *key, bool **flags) {
    *flags = ARENA_ARRAY(&call->arena, bool, count);
    for (size_t first = 0; first < count; first += TOPICS_PER_CALL) {
        size_t some = MIN(count - first, TOPICS_PER_CALL);
        klamm_setting_list *list;
        if (!invocation_check(call, klamm_admin_describe_topics_setting(call->admin, names + first,
                                                                        some, key, NULL, &list)))
            return false;
        for (size_t i = 0; i < some; i++)
            (*flags)[first + i] =
                text_equal(klamm_setting_value(klamm_setting_list_get(list, i)), "true");
        klamm_setting_list_free(list);
    }
    return true;
}

static bool add_rows(struct status *status, const klamm_topic_list *list, bool are_named) {
    struct invocation *call = &status->call;
    size_t count = klamm_topic_list_count(list);
    const char **names = ARENA_ARRAY(&call->arena, const char *, count);
    for (size_t i = 0; i < count; i++)
        names[i] = klamm_topic_name(klamm_topic_list_get(list, i));
    bool *is_tiered, *is_paused;
    if (!read_flags(call, names, count, "remote.storage.enable", &is_tiered) ||
        !read_flags(call, names, count, "remote.log.copy.disable", &is_paused))
        return false;
    for (size_t i = 0; i < count; i++) {
        if (!is_tiered[i] && are_named)
            return fail(&call->err, INVALID_CONFIG,
                        "topic '%s' is not tiered; set its remote.storage.enable to true",
                        names[i]);
        const klamm_topic *topic = klamm_topic_list_get(list, i);
        for (uint32_t j = 0; is_tiered[i] && j < klamm_topic_partition_count(topic); j++) {
            const klamm_partition *partition = klamm_topic_partition_at(topic, j);
            struct row row = {names[i], klamm_partition_index(partition), !is_paused[i]};
            if (klamm_partition_leader(partition) < 0)
                row.error = "the partition has no leader";
            ARRAY_PUSH(&status->rows, row);
        }
    }
    return true;
}

static void take_outcome(struct status *status, struct row *row, enum mark mark,
                         const klamm_outcome *outcome) {
    const klamm_error *error = klamm_outcome_error(outcome);
    if (!error)
        row->marks[mark] = klamm_outcome_offset(outcome);
    else if (mark == PENDING && klamm_error_code(error) == UNSUPPORTED_VERSION)
        row->marks[mark] = UNKNOWN; /* An older Kafka. */
    else
        row->error = arena_text(&status->call.arena, klamm_error_message(error));
}

/* A partition that has failed is not asked about again, so it costs one wait at most. */
static bool read_mark(struct status *status, enum mark mark) {
    struct invocation *call = &status->call;
    klamm_offset *queries = ARENA_ARRAY(&call->arena, klamm_offset, status->rows.count);
    size_t count = 0;
    for (size_t i = 0; i < status->rows.count; i++) {
        const struct row *row = &status->rows.items[i];
        if (!row->error)
            queries[count++] = (klamm_offset){row->topic, row->partition, mark_queries[mark]};
    }
    klamm_call_options options = KLAMM_CALL_OPTIONS_INIT;
    options.timeout_ms = LEADER_PATIENCE_MS;
    klamm_outcome_list *outcomes;
    if (!invocation_check(
            call, klamm_admin_list_offsets(call->admin, queries, count, &options, &outcomes)))
        return false;
    for (size_t i = 0; i < status->rows.count; i++) {
        struct row *row = &status->rows.items[i];
        if (!row->error)
            take_outcome(status, row, mark,
                         klamm_outcome_list_find(outcomes, row->topic, row->partition));
    }
    klamm_outcome_list_free(outcomes);
    return true;
}

/* Empty if `last` is below `first`. */
struct range {
    int64_t first, last;
};

static struct range tiered_range(const struct row *row) {
    return (struct range){row->marks[START], row->marks[LAST_TIERED]};
}

static struct range local_range(const struct row *row) {
    return (struct range){MAX(row->marks[START], row->marks[LOCAL_START]), row->marks[END] - 1};
}

/* The offsets that are only on local disk, those of the active segment included. */
static int64_t backlog(const struct row *row) {
    int64_t first = row->marks[PENDING];
    if (first == UNKNOWN)
        first = MAX(row->marks[LAST_TIERED] + 1, local_range(row).first);
    return MAX(row->marks[END] - first, 0);
}

static json_t *range_json(const struct row *row, struct range range) {
    return row->error || range.last < range.first
               ? json_null()
               : json_pack("{sI sI}", "first", (json_int_t)range.first, "last",
                           (json_int_t)range.last);
}

static void print_json(const struct status *status) {
    json_t *array = json_array();
    for (size_t i = 0; i < status->rows.count; i++) {
        const struct row *row = &status->rows.items[i];
        json_array_append_new(
            array,
            json_pack("{so si so so so sb so}", "topic", json_of_text(row->topic), "partition",
                      row->partition, "tiered", range_json(row, tiered_range(row)), "local",
                      range_json(row, local_range(row)), "backlog",
                      row->error ? json_null() : json_integer(backlog(row)), "copying",
                      row->is_copying, "error", json_of_text(row->error)));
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
        const struct row *row = &status->rows.items[i];
        text_table_add(&table, "%s", row->topic);
        text_table_add(&table, "%d", row->partition);
        if (row->error) {
            for (int cell = 0; cell < 3; cell++)
                text_table_add(&table, "?");
        } else {
            add_range(&table, tiered_range(row));
            add_range(&table, local_range(row));
            text_table_add(&table, "%" PRId64, backlog(row));
        }
        text_table_add(&table, row->is_copying ? "yes" : "no");
    }
    text_table_print_and_free(&table);
}

static bool check_all_answered(struct status *status) {
    const struct row *first = NULL;
    size_t count = 0;
    for (size_t i = 0; i < status->rows.count; i++) {
        if (status->rows.items[i].error && count++ == 0)
            first = &status->rows.items[i];
    }
    return !first || fail(&status->call.err, LEADER_NOT_AVAILABLE,
                          "%zu of %zu partitions gave no answer; the first is %s-%d: %s", count,
                          status->rows.count, first->topic, first->partition, first->error);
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
    for (enum mark mark = START; ok && mark < MARK_COUNT; mark++)
        ok = read_mark(&status, mark);
    if (ok)
        (call->wants_json ? print_json : print_table)(&status);
    ok = ok && check_all_answered(&status);
    ARRAY_FREE(&status.rows);
    klamm_topic_list_free(list);
    return invocation_end(call, ok);
}
