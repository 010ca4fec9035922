#include "fixture.h"

#include "base/text.h"
#include "metadata/record.h"
#include "metadata/replay.h"

static bool admits_all(const void *context, const struct image *image, const char *topic) {
    (void)context, (void)image;
    return !text_equal(topic, "secret");
}

static void take_records(struct fixture *f) {
    struct decision *decision = &f->decision;
    groups_settle(f->groups, decision);
    struct bytes key, value;
    for (size_t position = 0; decision_next_record(decision, &position, &key, &value);)
        ARRAY_PUSH(&f->log, (struct stored_record){arena_bytes(f->t->arena, key),
                                                   arena_bytes(f->t->arena, value)});
    decision_clear_records(decision);
    decision->notes.size = 0;
    struct errand *errand = groups_take_errand(f->groups);
    if (!errand)
        return;
    errand_free(f->errand);
    f->errand = errand;
}

void run_errand(struct fixture *f) {
    struct errand *errand = f->errand;
    f->errand = NULL;
    errand->work(errand, (struct topic_gate){admits_all});
    groups_finish_errand(f->groups, errand, &f->decision);
    errand_free(errand);
    take_records(f);
}

void end_decision(struct fixture *f) {
    take_records(f);
    while (f->errand && !f->holds_errands)
        run_errand(f);
}

static void change_image(struct fixture *f, struct buffer *records) {
    struct test *t = f->t;
    EXPECT_OK(image_replay(&f->image, buffer_bytes(records), t->err));
    buffer_free(records);
    groups_observe(f->groups, &f->image, f->config);
}

void set_broker(struct fixture *f, int32_t id, const char *rack, bool is_fenced) {
    struct buffer records = {0};
    WRITE_RECORD(&records, broker_record, .broker_id = id, .is_fenced = is_fenced, .rack = rack,
                 .cordoned_log_dirs = "");
    change_image(f, &records);
}

static void write_partition(struct buffer *records, struct uuid id, int32_t index,
                            int32_t broker_id) {
    WRITE_RECORD(records, partition_record, .topic_id = id, .partition_index = index,
                 .leader = NO_BROKER, .last_known_leader = NO_BROKER, .replicas = &broker_id,
                 .replica_count = 1);
}

void grow_topic(struct fixture *f, const char *name, int32_t partition_count) {
    struct buffer records = {0};
    const struct topic_state *topic = image_find_topic(&f->image, name);
    struct uuid id = topic ? topic->id : uuid_random(f->t->rng);
    if (!topic)
        WRITE_RECORD(&records, topic_record, .topic_id = id, .name = name);
    for (int32_t i = topic ? topic_partition_count(topic) : 0; i < partition_count; i++)
        write_partition(&records, id, i, i % 3);
    change_image(f, &records);
}

void move_partition(struct fixture *f, const char *name, int32_t index, int32_t broker_id) {
    struct buffer records = {0};
    write_partition(&records, image_find_topic(&f->image, name)->id, index, broker_id);
    change_image(f, &records);
}

void delete_topic(struct fixture *f, const char *name) {
    struct buffer records = {0};
    WRITE_RECORD(&records, remove_topic_record, .topic_id = image_find_topic(&f->image, name)->id);
    change_image(f, &records);
}

static void set_time(struct fixture *f, int64_t now_ms) {
    f->decision.now_ms = now_ms;
    f->decision.wall_ms = DAY_MS + now_ms;
}

void advance_ms(struct fixture *f, int64_t duration_ms) {
    int64_t end_ms = f->decision.now_ms + duration_ms;
    struct heap *deadlines = groups_deadlines(f->groups);
    for (const struct heap_node *first;
         (first = heap_first(deadlines)) && first->deadline <= end_ms;) {
        set_time(f, first->deadline);
        EXPECT(deadline_expire_next(deadlines, &f->decision));
        EXPECT(!f->groups->errand); /* Nobody would carry it. */
        take_records(f);
    }
    set_time(f, end_ms);
}

void restart(struct fixture *f, bool is_compacted) {
    struct test *t = f->t;
    struct table later_keys = {0};
    struct table_entry *entries = NEW_ARRAY(struct table_entry, f->log.count);
    for (size_t i = f->log.count; is_compacted && i-- > 0;) {
        struct bytes key = f->log.items[i].key;
        if (table_find(&later_keys, key.data, key.size))
            f->log.items[i].key = NULL_BYTES;
        else
            table_add(&later_keys, &entries[i], key.data, key.size);
    }
    table_clear(&later_keys);
    free(entries);
    groups_free(f->groups);
    f->groups = groups_new(f->config);
    size_t kept = 0;
    for (size_t i = 0; i < f->log.count; i++) {
        struct stored_record record = f->log.items[i];
        if (!record.key.data)
            continue;
        EXPECT_OK(groups_replay(f->groups, record.key, record.value, t->err));
        f->log.items[kept++] = record;
    }
    f->log.count = kept;
    groups_observe(f->groups, &f->image, f->config);
    groups_activate(f->groups, &f->image, &f->decision);
    take_records(f);
}

static void replace(const struct partition_set **slot, const struct partition_set *taken) {
    shared_unref(*slot);
    *slot = taken;
}

void obey(struct consumer *member) { replace(&member->owned, shared_ref(member->told)); }

void forget_all(struct consumer *member) {
    replace(&member->told, NULL);
    obey(member);
    member->epoch = 0;
}

void take_gains(struct consumer *member) {
    set_builder builder = {0};
    SET_EACH(member->owned, item)
        ARRAY_PUSH(&builder, *item);
    SET_EACH(member->told, item)
        ARRAY_PUSH(&builder, *item);
    shared_unref(member->owned);
    member->owned = set_builder_finish(&builder);
}

void pass_time(struct fixture *f) {
    advance_ms(f, (int64_t)rng_below(f->t->rng, rng_below(f->t->rng, 10) == 0 ? SESSION_MS : 1000));
    for (struct consumer *member = f->members; member < f->members + MEMBER_COUNT; member++)
        if (!group_of(f) || !modern_find_member(group_of(f), member->id))
            forget_all(member);
}

static enum kafka_code send_heartbeat(struct fixture *f, struct consumer *member, int32_t epoch,
                                      bool is_answer_lost) {
    struct arena arena = {0};
    struct topic_runs runs = set_by_topic(member->owned, &arena);
    struct consumer_group_heartbeat_request in = {
        "g",
        member->id,
        epoch,
        member->instance_id,
        member->rack,
        REBALANCE_MS,
        member->topics,
        member->topic_count,
        member->pattern,
        .topic_partitions = consumer_group_heartbeat_request_topic_new(&arena, runs.count),
        .topic_partition_count = runs.count};
    RUNS_TO_TOPICS(runs, in.topic_partitions);
    struct consumer_group_heartbeat_response out = {0};
    bool ok = groups_consumer_heartbeat(
        f->groups, &(struct consumer_heartbeat){&in, &out, &arena, 1, "client", "/host"},
        &f->decision, f->t->err);
    if (ok && !is_answer_lost && epoch >= 0) {
        set_builder builder = {0};
        SET_BUILDER_ADD_TOPICS(&builder, out.assignment->topic_partitions,
                               out.assignment->topic_partition_count, 0);
        replace(&member->told, set_builder_finish(&builder));
        member->epoch = out.member_epoch;
    }
    arena_free(&arena);
    end_decision(f);
    return ok ? NO_ERROR : f->t->err->code;
}

enum kafka_code beat(struct fixture *f, struct consumer *member, bool is_answer_lost) {
    return send_heartbeat(f, member, member->epoch, is_answer_lost);
}

enum kafka_code leave(struct fixture *f, struct consumer *member, int32_t epoch) {
    forget_all(member);
    return send_heartbeat(f, member, epoch, false);
}

struct modern_group *group_of(const struct fixture *f) {
    const struct group *group = groups_find(f->groups, "g");
    return group ? group->modern : NULL;
}

void settle_down(struct fixture *f, int count) {
    for (int round = 0; round < 6; round++) {
        for (struct consumer *member = f->members; member < f->members + count; member++) {
            if (beat(f, member, false) != NO_ERROR)
                forget_all(member);
            obey(member);
        }
        advance_ms(f, 1000);
    }
    EXPECT_TEXT(modern_state_name(group_of(f)), "Stable");
}

const char *indexes(struct fixture *f, const struct partition_set *set) {
    const char *text = "";
    SET_EACH(set, item)
        text = arena_printf(f->t->arena, "%s%s%d", text, *text ? " " : "", item->key.index);
    return text;
}

static void fixture_free(void *subject) {
    struct fixture *f = subject;
    for (int i = 0; i < MEMBER_COUNT; i++)
        forget_all(&f->members[i]);
    errand_free(f->errand);
    groups_free(f->groups);
    image_free(&f->image);
    decision_free(&f->decision);
    shared_unref(f->config);
    ARRAY_FREE(&f->log);
}

struct fixture *fixture_new(struct test *t, const char *settings) {
    struct fixture *f = ARENA_NEW(t->arena, struct fixture);
    arena_defer(t->arena, fixture_free, f);
    f->t = t;
    EXPECT_OK(f->config = broker_config_load(
                  &(struct config_sources){"s.properties", bytes_of_text(settings)}, t->err));
    f->decision = (struct decision){.rng = t->rng, .max_batch_bytes = MIB};
    set_time(f, 0);
    restart(f, false);
    for (int32_t id = 0; id < 3; id++)
        set_broker(f, id, arena_printf(t->arena, "r%d", id), false);
    grow_topic(f, "t", 6);
    for (int i = 0; i < MEMBER_COUNT; i++)
        f->members[i] = (struct consumer){{(char)('a' + i)}, .topics = {"t"}, .topic_count = 1};
    return f;
}
