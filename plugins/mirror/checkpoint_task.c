/* MirrorCheckpointConnector's task. It first reads its groups' old checkpoints. Then, in each
 * round, it reads the new offset syncs and takes one group for each poll: it translates the group's
 * offsets, writes those that have changed as checkpoints, and commits them on the target. */
#include "classes.h"
#include "offset_map.h"
#include "reader.h"
#include "table.h"
#include "timer.h"

/* A group's latest checkpoint in one partition. */
struct known {
    struct mirror_checkpoint checkpoint;
    bool is_set, is_written;
};

/* Where one of the source's partitions has gone. */
struct copy {
    struct mirror_map map;
    const char *topic_id; /* On the target, when last seen; or NULL. */
};

struct group {
    const char *id;
    bool is_in_use; /* On the target, when last tried. */
};

enum stage { READING_CHECKPOINTS, RESTING, READING_SYNCS, TRANSLATING };

struct task {
    struct mirror_flow flow;
    struct group *groups;
    size_t group_count, next_group;
    struct mirror_table group_ids;
    struct mirror_table copies; /* Of struct copy, by a sync's key. */
    struct mirror_table knowns; /* Of struct known, by a checkpoint's key. */
    struct mirror_reader syncs, checkpoints;
    struct mirror_timer emit, commit;
    enum stage stage;
    bool emits, commits; /* In this round. */
};

/* One of a group's offsets, on its way from the source to the target. */
struct item {
    klamm_offset target;
    int64_t upstream;
    const char *metadata;
    klamm_bytes key;
    struct copy *copy; /* NULL if the partition has no syncs. */
};

struct items {
    struct item *items;
    size_t count;
};

/* Reading */

static bool take_sync(void *state, const klamm_record *record) {
    struct task *task = state;
    struct mirror_sync sync;
    if (!mirror_sync_read(record, &sync))
        return false;
    struct copy *copy = mirror_table_add(&task->copies, record->key.value.as.bytes, sizeof(*copy),
                                         task->flow.arena);
    mirror_map_add(&copy->map, sync, task->flow.arena);
    return true;
}

static bool take_checkpoint(void *state, const klamm_record *record) {
    struct task *task = state;
    klamm_bytes group;
    if (!mirror_checkpoint_read_group(record, &group))
        return false;
    if (!mirror_table_find(&task->group_ids, group))
        return true;
    struct known *known = mirror_table_add(&task->knowns, record->key.value.as.bytes,
                                           sizeof(*known), task->flow.arena);
    known->is_set = known->is_written = mirror_checkpoint_read(record, &known->checkpoint);
    return known->is_set || record->value.value.type == KLAMM_NULL;
}

/* Translating */

static struct items gather(struct task *task, const char *group,
                           const klamm_outcome_list *offsets) {
    struct mirror_flow *flow = &task->flow;
    size_t count = klamm_outcome_list_count(offsets);
    struct items all = {klamm_allocate(flow->scratch, count, sizeof(struct item))};
    for (size_t i = 0; i < count; i++) {
        const klamm_outcome *offset = klamm_outcome_list_get(offsets, i);
        const char *topic = klamm_outcome_name(offset), *metadata = klamm_outcome_metadata(offset);
        if (klamm_outcome_error(offset) || klamm_outcome_offset(offset) < 0 ||
            !mirror_filter_passes(&flow->topics, topic) || !mirror_flow_allows(flow, topic))
            continue;
        const char *target_topic = mirror_target_topic(&flow->naming, topic, flow->scratch);
        int32_t partition = klamm_outcome_partition(offset);
        all.items[all.count++] = (struct item){
            {target_topic, partition, MIRROR_UNTRANSLATED},
            klamm_outcome_offset(offset),
            metadata ? metadata : "",
            mirror_checkpoint_key(group, target_topic, partition, flow->scratch),
            mirror_table_find(&task->copies, mirror_sync_key(topic, partition, flow->scratch)),
        };
    }
    return all;
}

static klamm_error *check_topic_ids(struct mirror_flow *flow, struct items all) {
    const char **names = klamm_allocate(flow->scratch, all.count, sizeof(*names));
    size_t count = 0;
    for (size_t i = 0; i < all.count; i++) {
        if (count == 0 || strcmp(names[count - 1], all.items[i].target.topic) != 0)
            names[count++] = all.items[i].target.topic;
    }
    klamm_topic_list *topics = NULL;
    klamm_error *error =
        klamm_admin_describe_topics(flow->admins[MIRROR_TARGET], names, count, NULL, &topics);
    for (size_t i = 0; i < all.count; i++) {
        struct copy *copy = all.items[i].copy;
        const klamm_topic *topic = mirror_find_topic(topics, all.items[i].target.topic);
        const char *id = topic ? klamm_topic_id(topic) : NULL;
        if (!copy || !id)
            continue;
        bool is_same = copy->topic_id && strcmp(copy->topic_id, id) == 0;
        mirror_map_note_target(&copy->map, copy->topic_id && !is_same);
        if (!is_same)
            copy->topic_id = klamm_printf(flow->arena, "%s", id);
    }
    klamm_topic_list_free(topics);
    return error;
}

/* `which` is KLAMM_OFFSET_EARLIEST or _LATEST. */
static klamm_error *list_bounds(struct mirror_flow *flow, struct items all, int64_t which,
                                klamm_outcome_list **list) {
    klamm_offset *queries = klamm_allocate(flow->scratch, all.count, sizeof(*queries));
    for (size_t i = 0; i < all.count; i++) {
        queries[i] = all.items[i].target;
        queries[i].offset = which;
    }
    return klamm_admin_list_offsets(flow->admins[MIRROR_TARGET], queries, all.count, NULL, list);
}

/* -1 if the list has none. */
static int64_t offset_in(const klamm_outcome_list *list, const struct item *item) {
    const klamm_outcome *outcome =
        klamm_outcome_list_find(list, item->target.topic, item->target.partition);
    return outcome && !klamm_outcome_error(outcome) ? klamm_outcome_offset(outcome) : -1;
}

/* A consumer resets, by default to the end, if it has no offset or one that is not in the log. So a
 * group that is behind every sync goes to the log's start. So does one that the syncs put past its
 * end, since the target has then lost records. */
static int64_t translate(const struct task *task, const struct item *item, int64_t start,
                         int64_t end) {
    if (!item->copy)
        return start;
    const struct known *known = mirror_table_find(&task->knowns, item->key);
    int64_t offset = mirror_map_translate(&item->copy->map, item->upstream,
                                          known && known->is_set ? &known->checkpoint : NULL);
    return offset < start || offset > end ? start : offset;
}

/* Keeps the items whose partitions have copies. Without any syncs, a log that has records is not
 * known to be one. */
static klamm_error *translate_all(struct task *task, struct items *all) {
    struct mirror_flow *flow = &task->flow;
    klamm_outcome_list *starts = NULL, *ends = NULL;
    klamm_error *error = list_bounds(flow, *all, KLAMM_OFFSET_EARLIEST, &starts);
    if (!error)
        error = list_bounds(flow, *all, KLAMM_OFFSET_LATEST, &ends);
    if (!error)
        error = check_topic_ids(flow, *all);
    size_t kept = 0;
    for (size_t i = 0; !error && i < all->count; i++) {
        struct item item = all->items[i];
        int64_t start = offset_in(starts, &item), end = offset_in(ends, &item);
        if (start < 0 || end < 0 || (!item.copy && start != end))
            continue;
        item.target.offset = translate(task, &item, start, end);
        all->items[kept++] = item;
    }
    all->count = kept;
    klamm_outcome_list_free(starts);
    klamm_outcome_list_free(ends);
    return error;
}

/* Writing */

static klamm_error *keep_checkpoint(struct task *task, const char *group, const struct item *item) {
    struct mirror_flow *flow = &task->flow;
    struct known *known = mirror_table_add(&task->knowns, item->key, sizeof(*known), flow->arena);
    if (!known->is_set || known->checkpoint.upstream != item->upstream ||
        known->checkpoint.downstream != item->target.offset)
        *known = (struct known){{item->upstream, item->target.offset}, .is_set = true};
    if (known->is_written || !task->emits)
        return NULL;
    klamm_record record =
        mirror_record(task->checkpoints.topic, item->key,
                      mirror_checkpoint_value(known->checkpoint, item->metadata, flow->scratch));
    klamm_error *error = klamm_source_emit(flow->context, &record);
    if (error)
        return error;
    known->is_written = true;
    klamm_value pairs[] = {
        klamm_text_value("partition"), klamm_integer_value(KLAMM_INT32, item->target.partition),
        klamm_text_value("topic"),     klamm_text_value(item->target.topic),
        klamm_text_value("group"),     klamm_text_value(group)};
    return mirror_mark_zero(flow->context, pairs, COUNT_OF(pairs) / 2);
}

/* The coordinator itself refuses the commit if the group has members, so none can slip in. */
static klamm_error *move_group_on(struct mirror_flow *flow, struct group *group, struct items all) {
    klamm_admin *admin = flow->admins[MIRROR_TARGET];
    klamm_outcome_list *present;
    klamm_error *error = klamm_admin_list_group_offsets(admin, group->id, NULL, &present);
    if (error)
        return error;
    klamm_offset *offsets = klamm_allocate(flow->scratch, all.count, sizeof(*offsets));
    const char **metadata = klamm_allocate(flow->scratch, all.count, sizeof(*metadata));
    size_t count = 0;
    for (size_t i = 0; i < all.count; i++) {
        const klamm_offset *wanted = &all.items[i].target;
        const klamm_outcome *found =
            klamm_outcome_list_find(present, wanted->topic, wanted->partition);
        if (found && (klamm_outcome_error(found) || klamm_outcome_offset(found) >= wanted->offset))
            continue;
        offsets[count] = *wanted;
        metadata[count++] = all.items[i].metadata;
    }
    klamm_outcome_list_free(present);
    if (count == 0)
        return NULL;
    error =
        klamm_admin_commit_group_offsets(admin, group->id, offsets, metadata, count, NULL, NULL);
    bool was_in_use = group->is_in_use;
    group->is_in_use = klamm_error_code(error) == MIRROR_UNKNOWN_MEMBER_ID;
    if (!group->is_in_use)
        return error;
    if (!was_in_use)
        klamm_log(flow->context, KLAMM_INFO,
                  "group '%s' has members on the target, so its offsets there are left alone",
                  group->id);
    klamm_error_free(error);
    return NULL;
}

/* Trouble with either cluster costs the group this round. Only the worker's own is returned. */
static klamm_error *take_group(struct task *task, struct group *group) {
    struct mirror_flow *flow = &task->flow;
    klamm_outcome_list *offsets = NULL;
    klamm_error *error = NULL;
    klamm_error *trouble = mirror_flow_blame(
        flow, MIRROR_SOURCE,
        klamm_admin_list_group_offsets(flow->admins[MIRROR_SOURCE], group->id, NULL, &offsets));
    struct items all = gather(task, group->id, offsets);
    if (all.count > 0)
        trouble = mirror_flow_blame(flow, MIRROR_TARGET, translate_all(task, &all));
    for (size_t i = 0; !error && i < all.count; i++)
        error = keep_checkpoint(task, group->id, &all.items[i]);
    if (!error && all.count > 0 && task->commits)
        trouble = mirror_flow_blame(flow, MIRROR_TARGET, move_group_on(flow, group, all));
    mirror_flow_warn_take(
        flow, klamm_error_within(trouble, "translating the offsets of group '%.100s'", group->id));
    klamm_outcome_list_free(offsets);
    return error;
}

/* Rounds */

static bool take_turn(struct mirror_timer *timer) {
    bool is_due = mirror_timer_is_due(timer);
    if (is_due)
        mirror_timer_restart(timer);
    return is_due;
}

klamm_error *mirror_checkpoint_task_poll(void *state) {
    struct task *task = state;
    klamm_error *error = NULL;
    bool is_done;
    klamm_arena_clear(task->flow.scratch);
    switch (task->stage) {
    case READING_CHECKPOINTS:
        error = mirror_reader_step(&task->checkpoints, &is_done);
        if (is_done) {
            mirror_reader_close(&task->checkpoints);
            task->stage = RESTING;
        }
        break;
    case RESTING:
        task->emits = take_turn(&task->emit);
        task->commits = take_turn(&task->commit);
        if (task->emits || task->commits)
            task->stage = READING_SYNCS;
        else
            mirror_timer_rest(task->flow.context, &task->emit, &task->commit);
        break;
    case READING_SYNCS:
        error = mirror_reader_step(&task->syncs, &is_done);
        task->next_group = 0;
        if (is_done)
            task->stage = TRANSLATING;
        break;
    case TRANSLATING:
        if (task->next_group < task->group_count)
            error = take_group(task, &task->groups[task->next_group++]);
        else
            task->stage = RESTING;
        break;
    }
    return error;
}

klamm_error *mirror_checkpoint_task_start(klamm_context *context, const klamm_config *config,
                                          void **state) {
    klamm_error *error = mirror_flow_open(context, config, sizeof(struct task), state);
    if (error)
        return error;
    struct task *task = *state;
    struct mirror_flow *flow = &task->flow;
    const char *const *names =
        klamm_config_list(config, MIRROR_ASSIGNED_GROUPS, flow->scratch, &task->group_count);
    task->groups = klamm_allocate(flow->arena, task->group_count, sizeof(*task->groups));
    for (size_t i = 0; i < task->group_count; i++) {
        const char *id = task->groups[i].id = mirror_unescape_group(names[i], flow->arena);
        mirror_table_add(&task->group_ids, mirror_table_key(id), 1, flow->arena);
    }
    task->emit = mirror_timer_new(config, "emit.checkpoints");
    task->commit = mirror_timer_new(config, "sync.group.offsets");
    task->syncs =
        (struct mirror_reader){flow, flow->syncs_side, flow->syncs_topic, take_sync, task};
    task->checkpoints = (struct mirror_reader){flow, MIRROR_TARGET,
                                               mirror_checkpoints_topic(&flow->naming, flow->arena),
                                               take_checkpoint, task};
    error = mirror_flow_lend_admin(flow, MIRROR_SOURCE);
    return error ? error : mirror_flow_lend_admin(flow, MIRROR_TARGET);
}

void mirror_checkpoint_task_stop(void *state) {
    struct task *task = state;
    mirror_reader_close(&task->syncs);
    mirror_reader_close(&task->checkpoints);
    mirror_table_clear(&task->group_ids);
    mirror_table_clear(&task->copies);
    mirror_table_clear(&task->knowns);
    mirror_flow_close(&task->flow);
}
