/* klamm groups reset-offsets: plans a new offset for each partition, and with --execute sets it. */
#include "base/text.h"
#include "base/time_text.h"
#include "cli/groups.h"
#include "cli/output.h"
#include "os/clock.h"

#define PATH "klamm groups reset-offsets"
#define NOT_GIVEN INT64_MIN

struct reset {
    struct invocation call;
    const char *group_id;
    word_array selections; /* Each is TOPIC or TOPIC:N,N... */
    bool wants_all_topics, is_share, executes;
    /* One of these says where to go. The earliest and the latest are offsets that get clamped. */
    int64_t offset, shift, time_ms;

    klamm_group_type type;
    bool has_members;
    const klamm_outcome_list *current;
    ARRAY(klamm_topic_partition) partitions;
    klamm_offset *plan; /* One for each of those. */
};

/* Options */

static void parse_time(struct reset *reset, const char *moment, const char *duration) {
    if (moment && !time_text_to_moment(moment, &reset->time_ms))
        command_usage_error(PATH,
                            "--to-datetime is '%s'; expected a time such as 2026-01-31T09:30:00Z, "
                            "or milliseconds since 1970",
                            moment);
    int64_t duration_ms = 0;
    if (duration && !time_text_to_duration(duration, &duration_ms))
        command_usage_error(PATH, "--by-duration is '%s'; expected one such as PT30M or P1DT12H",
                            duration);
    int64_t wall_ms = clock_wall_ms();
    if (duration)
        reset->time_ms = MAX(wall_ms - duration_ms, 0);
}

/* A partition of -1 stands for all of the topic's. */
static void parse_selection(struct reset *reset, const char *selection) {
    char *rest = arena_text(&reset->call.arena, selection);
    const char *topic = strsep(&rest, ":");
    if (!rest)
        ARRAY_PUSH(&reset->partitions, (klamm_topic_partition){topic, -1});
    while (rest) {
        int32_t index;
        if (!text_to_i32(strsep(&rest, ","), &index) || index < 0)
            command_usage_error(PATH, "--topic is '%s'; expected TOPIC, or TOPIC:0,1,2", selection);
        ARRAY_PUSH(&reset->partitions, (klamm_topic_partition){topic, index});
    }
}

static void parse(struct reset *reset, int argc, char **argv) {
    bool to_earliest = false, to_latest = false, is_dry = false;
    const char *moment = NULL, *duration = NULL;
    reset->offset = reset->shift = reset->time_ms = NOT_GIVEN;
    const struct command_option options[] = {
        {"topic", 't', "TOPIC[:N,...]", "A topic, or some of its partitions; may be repeated.",
         .texts = &reset->selections},
        {"all-topics", 0, NULL, "Every partition that the group has an offset for.",
         .flag = &reset->wants_all_topics},
        {"to-earliest", 0, NULL, "Go to the oldest record,", .flag = &to_earliest},
        {"to-latest", 0, NULL, "or to the end,", .flag = &to_latest},
        {"to-offset", 0, "N", "or to this offset,", .number = &reset->offset, .max = INT64_MAX},
        {"to-datetime", 0, "TIME", "or to a time such as 2026-01-31T09:30:00Z,", .text = &moment},
        {"by-duration", 0, "DURATION", "or to as long ago as PT30M or P1DT12H,", .text = &duration},
        {"shift-by", 0, "N", "or N records on; back, if it is negative.", .number = &reset->shift,
         .min = -INT64_MAX, .max = INT64_MAX},
        {"share", 0, NULL, "If the group does not exist, make it a share group.",
         .flag = &reset->is_share},
        {"dry-run", 0, NULL, "Only show the plan. This is the default.", .flag = &is_dry},
        {"execute", 0, NULL, "Set the offsets.", .flag = &reset->executes},
        {0},
    };
    const struct command_syntax syntax = {
        PATH, "GROUP", 1, 1, "Moves where a group that has no members will read next.", options};
    invocation_parse(&reset->call, syntax, argc, argv);
    reset->group_id = argv[0];
    if ((reset->selections.count > 0) == reset->wants_all_topics)
        command_usage_error(PATH, "'" PATH "' needs either --topic TOPIC or --all-topics");
    int target_count = to_earliest + to_latest + (reset->offset != NOT_GIVEN) + (moment != NULL) +
                       (duration != NULL) + (reset->shift != NOT_GIVEN);
    if (target_count != 1)
        command_usage_error(PATH,
                            "'" PATH "' needs one of --to-earliest, --to-latest, --to-offset, "
                            "--to-datetime, --by-duration and --shift-by");
    if (is_dry && reset->executes)
        command_usage_error(PATH, "found both --dry-run and --execute; expected at most one");
    if (to_earliest || to_latest)
        reset->offset = to_earliest ? 0 : INT64_MAX;
    parse_time(reset, moment, duration);
    for (size_t i = 0; i < reset->selections.count; i++)
        parse_selection(reset, reset->selections.items[i]);
}

/* Planning */

static bool load_group(struct reset *reset) {
    struct invocation *call = &reset->call;
    const klamm_group *group = survey_group(&call->survey, reset->group_id);
    if (!group) {
        /* A group can be given its offsets before its first member joins. */
        reset->type = reset->is_share ? KLAMM_GROUP_SHARE : KLAMM_GROUP_CLASSIC;
        if (call->err.code != GROUP_ID_NOT_FOUND || reset->wants_all_topics)
            return false;
        command_note("group '%s' does not exist yet; setting its offsets creates it",
                     reset->group_id);
        return true;
    }
    reset->type = klamm_group_type_of(group);
    reset->has_members = klamm_group_member_count(group) > 0;
    if (reset->is_share && reset->type != KLAMM_GROUP_SHARE)
        return fail(&call->err, INVALID_REQUEST, "'%s' is a %s group; leave out --share",
                    reset->group_id, klamm_group_type_name(reset->type));
    if (reset->has_members && reset->executes)
        return fail(&call->err, NON_EMPTY_GROUP, "group '%s' has members; stop them first",
                    reset->group_id);
    reset->current = survey_group_offsets(&call->survey, reset->group_id, reset->type);
    return reset->current != NULL;
}

static bool expand_whole_topics(struct reset *reset) {
    struct invocation *call = &reset->call;
    size_t count = reset->partitions.count;
    const char **names = ARENA_ARRAY(&call->arena, const char *, count);
    for (size_t i = 0; i < count; i++)
        names[i] = reset->partitions.items[i].topic;
    const klamm_topic_list *topics = survey_topics(&call->survey, names, count);
    for (size_t i = 0; topics && i < count; i++) {
        const klamm_topic *topic = topic_list_find(topics, names[i]);
        if (!invocation_check_item(call, klamm_topic_error(topic)))
            return false;
        if (reset->partitions.items[i].partition >= 0)
            continue;
        reset->partitions.items[i].partition = 0;
        for (int32_t j = 1; j < (int32_t)klamm_topic_partition_count(topic); j++)
            ARRAY_PUSH(&reset->partitions, (klamm_topic_partition){names[i], j});
    }
    return topics != NULL;
}

static bool select_partitions(struct reset *reset) {
    if (!reset->wants_all_topics && !expand_whole_topics(reset))
        return false;
    const klamm_outcome *has;
    for (size_t i = 0; reset->wants_all_topics && (has = klamm_outcome_list_get(reset->current, i));
         i++)
        ARRAY_PUSH(&reset->partitions,
                   (klamm_topic_partition){klamm_outcome_name(has), klamm_outcome_partition(has)});
    reset->partitions.count = partition_ids_sort(reset->partitions.items, reset->partitions.count);
    return reset->partitions.count > 0 ||
           fail(&reset->call.err, INVALID_REQUEST,
                "group '%s' has no offsets; name a topic with --topic", reset->group_id);
}

/* An offset for each partition, or NULL if any leader did not give one. */
static const int64_t *query_all(struct reset *reset, int64_t query) {
    struct invocation *call = &reset->call;
    size_t count = reset->partitions.count;
    klamm_offset *queries = ARENA_ARRAY(&call->arena, klamm_offset, count);
    for (size_t i = 0; i < count; i++)
        queries[i] = (klamm_offset){reset->partitions.items[i].topic,
                                    reset->partitions.items[i].partition, query};
    const klamm_outcome_list *found = survey_log_offsets(&call->survey, queries, count, 0);
    int64_t *offsets = ARENA_ARRAY(&call->arena, int64_t, count);
    for (size_t i = 0; found && i < count; i++) {
        const klamm_outcome *outcome = klamm_outcome_list_get(found, i); /* Both are sorted. */
        if (!invocation_check_item(call, klamm_outcome_error(outcome)))
            return NULL;
        offsets[i] = klamm_outcome_offset(outcome);
    }
    return found ? offsets : NULL;
}

static int64_t current_offset(const struct reset *reset, klamm_topic_partition id) {
    const klamm_outcome *has = klamm_outcome_list_find(reset->current, id.topic, id.partition);
    return has ? klamm_outcome_offset(has) : -1;
}

static bool make_plan(struct reset *reset) {
    /* The ends come before the times, so that a record written in between is not skipped. */
    const int64_t *starts = query_all(reset, KLAMM_OFFSET_EARLIEST), *timed = NULL;
    const int64_t *ends = starts ? query_all(reset, KLAMM_OFFSET_LATEST) : NULL;
    if (!ends || (reset->time_ms != NOT_GIVEN && !(timed = query_all(reset, reset->time_ms))))
        return false;
    reset->plan = ARENA_ARRAY(&reset->call.arena, klamm_offset, reset->partitions.count);
    for (size_t i = 0; i < reset->partitions.count; i++) {
        klamm_topic_partition id = reset->partitions.items[i];
        int64_t wanted = reset->offset;
        if (timed) {
            wanted = timed[i] < 0 ? ends[i] : timed[i];
        } else if (reset->shift != NOT_GIVEN) {
            int64_t now = current_offset(reset, id);
            if (now < 0)
                return fail(&reset->call.err, INVALID_REQUEST,
                            "group '%s' has no offset for %s-%d to shift", reset->group_id,
                            id.topic, id.partition);
            wanted = now + MIN(reset->shift, INT64_MAX - now);
        }
        reset->plan[i] =
            (klamm_offset){id.topic, id.partition, MIN(MAX(wanted, starts[i]), ends[i])};
    }
    return true;
}

/* Acting */

static klamm_error *set_offsets(const struct reset *reset, klamm_outcome_list **outcomes) {
    klamm_admin *admin = reset->call.admin;
    size_t count = reset->partitions.count;
    if (reset->type == KLAMM_GROUP_SHARE)
        return klamm_admin_alter_share_offsets(admin, reset->group_id, reset->plan, count, NULL,
                                               outcomes);
    return klamm_admin_alter_group_offsets(admin, reset->group_id, reset->plan, count, NULL,
                                           outcomes);
}

static const klamm_error *error_at(const klamm_outcome_list *outcomes, size_t index) {
    return outcomes ? klamm_outcome_error(klamm_outcome_list_get(outcomes, index)) : NULL;
}

static void print_json(const struct reset *reset, const klamm_outcome_list *outcomes) {
    json_t *array = json_array();
    for (size_t i = 0; i < reset->partitions.count; i++) {
        klamm_topic_partition id = reset->partitions.items[i];
        const klamm_error *error = error_at(outcomes, i);
        json_array_append_new(array,
                              json_pack("{so si so sI so}", "topic", json_of_text(id.topic),
                                        "partition", id.partition, "offset",
                                        cli_groups_number_json(current_offset(reset, id)),
                                        "new_offset", (json_int_t)reset->plan[i].offset, "error",
                                        json_of_text(error ? klamm_error_message(error) : NULL)));
    }
    output_json_print_take(json_pack("{so sb so}", "group_id", json_of_text(reset->group_id),
                                     "executed", reset->executes, "partitions", array));
}

static void print_table(struct reset *reset, const klamm_outcome_list *outcomes) {
    struct text_table table =
        text_table_with((const char *[]){"TOPIC", "PARTITION", "OFFSET", "NEW-OFFSET", NULL});
    for (size_t i = 0; i < reset->partitions.count; i++) {
        klamm_topic_partition id = reset->partitions.items[i];
        text_table_add(&table, "%s", id.topic);
        text_table_add(&table, "%d", id.partition);
        text_table_add(&table, "%s",
                       cli_groups_number_text(&reset->call, current_offset(reset, id)));
        text_table_add(&table, "%s",
                       error_at(outcomes, i)
                           ? "(failed)"
                           : cli_groups_number_text(&reset->call, reset->plan[i].offset));
    }
    text_table_print_and_free(&table);
    if (!reset->executes)
        command_note("this is only the plan; %sadd --execute to carry it out",
                     reset->has_members ? "stop the group's members, then " : "");
}

static bool carry_out(struct reset *reset) {
    klamm_outcome_list *outcomes = NULL;
    if (reset->executes && !invocation_check(&reset->call, set_offsets(reset, &outcomes)))
        return false;
    if (reset->call.wants_json)
        print_json(reset, outcomes);
    else
        print_table(reset, outcomes);
    bool ok = true;
    for (size_t i = 0; ok && i < reset->partitions.count; i++)
        ok = invocation_check_item(&reset->call, error_at(outcomes, i));
    klamm_outcome_list_free(outcomes);
    return ok;
}

int cli_groups_reset_offsets(int argc, char **argv) {
    struct reset reset = {0};
    parse(&reset, argc, argv);
    bool ok = invocation_open_admin(&reset.call) && load_group(&reset) &&
              select_partitions(&reset) && make_plan(&reset) && carry_out(&reset);
    ARRAY_FREE(&reset.selections);
    ARRAY_FREE(&reset.partitions);
    return invocation_end(&reset.call, ok);
}
