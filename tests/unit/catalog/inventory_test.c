#include "fixture.h"

static bool delete_partition(struct test *t, struct inventory *inventory,
                             enum partition_deletion deletion) {
    struct remote_event event = {EVENT_DELETE_PARTITION, events(0), .deletion = deletion};
    return inventory_apply(inventory, &event, t->err);
}

TEST(inventory, a_segment_is_copied_deleted_and_forgotten) {
    struct inventory *inventory = empty_inventory(t);
    EXPECT_OK(add(t, inventory, 0, segment_at(t, 1, 0)));
    EXPECT_TEXT(describe(t, inventory, 0), "0-9:0 until 0");
    EXPECT_OK(update(t, inventory, 0, 1, REMOTE_COPY_FINISHED));
    EXPECT_TEXT(describe(t, inventory, 0), "0-9:1 until 0");
    EXPECT_OK(update(t, inventory, 0, 1, REMOTE_DELETE_STARTED));
    EXPECT_TEXT(describe(t, inventory, 0), "0-9:2 until 10");
    EXPECT_OK(update(t, inventory, 0, 1, REMOTE_DELETE_FINISHED));
    EXPECT_TEXT(describe(t, inventory, 0), "until 10");
    EXPECT(inventory_forget_topic(inventory, events(0).topic_id));
    EXPECT_TEXT(describe(t, inventory, 0), "none");
}

TEST(inventory, a_repeated_add_does_not_take_a_segment_back) {
    struct inventory *inventory = empty_inventory(t);
    EXPECT_OK(add(t, inventory, 0, segment_at(t, 1, 0)));
    EXPECT_OK(update(t, inventory, 0, 1, REMOTE_COPY_FINISHED));
    EXPECT_ERROR(add(t, inventory, 0, segment_at(t, 1, 0)), INVALID_RECORD,
                 "cannot go from COPY_SEGMENT_FINISHED to COPY_SEGMENT_STARTED");
    EXPECT_TEXT(describe(t, inventory, 0), "0-9:1 until 0");
}

TEST(inventory, a_partitions_segments_go_when_its_deletion_has_finished_in_order) {
    struct inventory *inventory = empty_inventory(t);
    EXPECT_OK(add(t, inventory, 0, segment_at(t, 1, 0)));
    EXPECT_OK(add(t, inventory, 1, segment_at(t, 2, 0)));
    EXPECT_ERROR(delete_partition(t, inventory, DELETION_FINISHED), INVALID_RECORD,
                 "from not begun to finished");
    EXPECT_OK(delete_partition(t, inventory, DELETION_MARKED));
    EXPECT_OK(delete_partition(t, inventory, DELETION_STARTED));
    EXPECT_OK(delete_partition(t, inventory, DELETION_STARTED));
    EXPECT_ERROR(delete_partition(t, inventory, DELETION_MARKED), INVALID_RECORD, "to marked");
    EXPECT_TEXT(describe(t, inventory, 0), "0-9:0 until 0");
    EXPECT_OK(delete_partition(t, inventory, DELETION_FINISHED));
    EXPECT_OK(delete_partition(t, inventory, DELETION_FINISHED));
    EXPECT_TEXT(describe(t, inventory, 0), "none");
    EXPECT_INT(inventory->segment_count, 1);
}

TEST(inventory, forgetting_a_shard_or_a_topic_leaves_the_rest) {
    struct inventory *inventory = empty_inventory(t);
    for (int32_t i = 0; i < 12; i++)
        EXPECT_OK(add(t, inventory, i, segment_at(t, i, 0)));
    inventory->bookmarks[0].offset = inventory->bookmarks[1].offset = 5;
    EXPECT(!inventory_forget_topic(inventory, events(0).topic_id));
    inventory_forget_shard(inventory, 1);
    for (int32_t i = 0; i < 12; i++)
        EXPECT_TEXT(describe(t, inventory, i),
                    shard_of(events(i), SHARD_COUNT) == 1 ? "none" : "0-9:0 until 0");
    EXPECT(inventory->segment_count > 0 && inventory->segment_count < 12);
    EXPECT(inventory->bookmarks[0].offset == 5 && inventory->bookmarks[1].offset == 0);
}

enum { MODEL_IDS = 150, ABSENT = -1 };

struct model {
    int states[MODEL_IDS];
    int64_t starts[MODEL_IDS], deleted_until;
};

/* Returns whether the rules allow it. A new state of 0 is an add, or else an update that may not
 * be. */
static bool model_apply(struct model *model, int number, bool is_add, int to, int64_t start) {
    static const bool allowed[4][4] = {{1, 1, 1, 0}, {0, 1, 1, 0}, {0, 0, 1, 1}};
    int from = model->states[number];
    if (from == ABSENT && !is_add)
        return to == REMOTE_DELETE_FINISHED;
    if (is_add != (to == REMOTE_COPY_STARTED) || (from != ABSENT && !allowed[from][to]))
        return false;
    if (is_add)
        model->starts[number] = start;
    if (from == REMOTE_COPY_FINISHED && to == REMOTE_DELETE_STARTED)
        model->deleted_until = MAX(model->deleted_until, model->starts[number] + 10);
    model->states[number] = to == REMOTE_DELETE_FINISHED ? ABSENT : to;
    return true;
}

static void expect_as_model(const struct inventory *inventory, const struct model *model) {
    const struct remote_log *log = &inventory_find(inventory, events(0))->log;
    int count = 0, from_500 = 0;
    for (int i = 0; i < MODEL_IDS; i++) {
        const struct remote_segment *segment = remote_log_find(log, model->starts[i] + 9, id_of(i));
        EXPECT_INT(segment ? (int)segment->state : ABSENT, model->states[i]);
        count += segment != NULL;
        from_500 += segment && segment->end_offset >= 500;
    }
    for (struct tree_cursor cursor = remote_log_seek(log, 500); tree_next(&cursor);)
        from_500--;
    EXPECT_INT(from_500, 0);
    EXPECT_INT(log->segments.count, count);
    EXPECT_INT(inventory->segment_count, count);
    EXPECT_INT(log->deleted_until, model->deleted_until);
}

TEST(inventory, random_records_come_to_what_a_plain_model_says_and_leave_copies_alone) {
    struct inventory *inventory = empty_inventory(t);
    struct model model = {0};
    for (int i = 0; i < MODEL_IDS; i++)
        model.states[i] = ABSENT;
    inventory_find_or_add(inventory, events(0));
    for (int round = 0; round < 300; round++) {
        struct inventory *copy = inventory_copy(inventory);
        struct model before = model;
        for (int step = 0; step < 100; step++) {
            int number = (int)rng_below(t->rng, MODEL_IDS), to = (int)rng_below(t->rng, 4);
            bool is_add = rng_below(t->rng, 8) < (to == REMOTE_COPY_STARTED ? 7u : 1u);
            struct remote_segment *segment =
                segment_at(t, number, (int64_t)rng_below(t->rng, 10 * (uint64_t)round + 1));
            segment->state = (enum remote_state)to;
            EXPECT_INT(is_add ? add(t, inventory, 0, segment)
                              : update(t, inventory, 0, number, segment->state),
                       model_apply(&model, number, is_add, to, segment->start_offset));
        }
        expect_as_model(inventory, &model);
        expect_as_model(copy, &before);
        inventory_free(copy);
    }
}
