/* A follower's partition, on a real log, given replies that no sound leader would send. */
#include "protocol/batch_builder.h"
#include "server/partition_replica.h"
#include "server/partition_upkeep.h"
#include "support/test.h"

enum { LEADER = 2 };

static void set_leader(struct test *t, struct partition *partition, int32_t leader, int32_t epoch) {
    struct broker_config config = {.node_id = 1, .replica_lag_time_max_ms = 1000};
    struct partition_state *state = arena_zeroed(t->arena, 1, sizeof(*state) + 2 * sizeof(int32_t));
    state->leader = leader;
    state->leader_epoch = state->partition_epoch = epoch;
    state->replicas[0] = 1;
    state->replicas[1] = LEADER;
    state->isr = state->replicas;
    state->replica_count = state->isr_count = 2;
    struct hosted_topic *topic = ARENA_NEW(t->arena, struct hosted_topic);
    partition_set_state(partition, &(struct view){.config = &config}, topic, state);
}

/* In leader epoch 5. */
static struct partition *open_follower(struct test *t) {
    struct partition_services *services = ARENA_NEW(t->arena, struct partition_services);
    struct log_config config = {.segment_bytes = MIB,
                                .segment_index_bytes = MIB,
                                .segment_ms = INT64_MAX,
                                .flush_messages = INT64_MAX,
                                .flush_ms = INT64_MAX};
    const char *path = arena_printf(t->arena, "%s/t-0", test_folder(t));
    struct partition *partition = partition_new(services, "t-0", 0);
    arena_hold(t->arena, partition);
    EXPECT_INT(partition_open(partition, path, uuid_random(t->rng), &config), NO_ERROR);
    set_leader(t, partition, LEADER, 5);
    return partition;
}

/* Batches of two records each from offset 0 on, with one digit for the epoch of each. */
static struct bytes batches_of(struct test *t, const char *epochs) {
    struct buffer buffer = {0};
    for (int64_t i = 0; epochs[i]; i++) {
        struct batch_builder builder;
        batch_builder_start(&builder, &buffer);
        batch_builder_add(&builder, &(struct record){.value = bytes_of_text("a")});
        batch_builder_add(&builder, &(struct record){.value = bytes_of_text("b")});
        struct batch batch = batch_builder_finish(&builder, (struct compression){0}, NULL);
        batch_stamp(&batch, 2 * i, epochs[i] - '0');
    }
    struct bytes bytes = arena_bytes(t->arena, (struct bytes){buffer.data, buffer.size});
    buffer_free(&buffer);
    return bytes;
}

static struct fetched next_fetch(struct partition *partition) {
    struct fetched fetched = {.reply = {.diverging = NO_EPOCH_BOUND}};
    EXPECT(partition_next_fetch(partition, LEADER, 1, &fetched.fetch));
    return fetched;
}

static enum copy_result copy(struct test *t, struct partition *partition, struct bytes batches) {
    struct fetched fetched = next_fetch(partition);
    return partition_copy(partition, &fetched, batches, t->err);
}

static int64_t end_offset(struct partition *partition) {
    return partition_get_condition(partition).end_offset;
}

TEST(partition_copy, it_stops_before_a_batch_whose_crc_is_wrong) {
    struct partition *partition = open_follower(t);
    struct bytes batches = batches_of(t, "555");
    size_t size = batches.size / 3;
    ((uint8_t *)batches.data)[2 * size - 2] ^= 1;
    EXPECT_INT(copy(t, partition, batches), COPY_DONE);
    EXPECT_INT(copy(t, partition, (struct bytes){batches.data + size, 2 * size}), COPY_FAILED);
    EXPECT_CONTAINS(t->err->message, "the leader sent a damaged batch");
    EXPECT_INT(end_offset(partition), 2);
    EXPECT(!partition_get_condition(partition).is_damaged);
}

TEST(partition_copy, it_stops_before_a_batch_from_an_epoch_above_the_fetchs) {
    struct partition *partition = open_follower(t);
    EXPECT_INT(copy(t, partition, batches_of(t, "6")), COPY_FAILED);
    EXPECT_INT(copy(t, partition, batches_of(t, "4566")), COPY_DONE);
    EXPECT_INT(end_offset(partition), 4);
}

TEST(partition_copy, it_leaves_out_a_batch_that_is_cut_short) {
    struct partition *partition = open_follower(t);
    struct bytes batches = batches_of(t, "55");
    EXPECT_INT(copy(t, partition, (struct bytes){batches.data, 5}), COPY_FAILED);
    EXPECT_INT(copy(t, partition, (struct bytes){batches.data, batches.size - 1}), COPY_DONE);
    EXPECT_INT(end_offset(partition), 2);
}

TEST(partition_copy, a_cut_that_was_asked_for_is_not_made_once_the_replica_leads) {
    struct partition *partition = open_follower(t);
    EXPECT_INT(copy(t, partition, batches_of(t, "344")), COPY_DONE);
    struct fetched fetched = next_fetch(partition);
    fetched.reply.diverging = (struct epoch_bound){4, 4};
    EXPECT_INT(partition_copy(partition, &fetched, EMPTY_BYTES, t->err), COPY_NEEDS_WORKER);
    EXPECT_OK(partition_finish_copy(partition, &fetched, t->err));
    EXPECT_INT(end_offset(partition), 4);

    fetched = next_fetch(partition);
    fetched.reply.diverging = (struct epoch_bound){3, 2};
    EXPECT_INT(partition_copy(partition, &fetched, EMPTY_BYTES, t->err), COPY_NEEDS_WORKER);
    set_leader(t, partition, 1, 6);
    EXPECT_OK(partition_finish_copy(partition, &fetched, t->err));
    EXPECT_INT(end_offset(partition), 4);
}

TEST(partition_copy, an_epoch_in_which_it_led_but_wrote_nothing_leaves_no_trace) {
    struct partition *partition = open_follower(t);
    set_leader(t, partition, 1, 6);
    set_leader(t, partition, LEADER, 7);
    EXPECT_INT(copy(t, partition, batches_of(t, "57")), COPY_DONE);
    set_leader(t, partition, 1, 8);
    struct epoch_end end;
    EXPECT_OK(partition_epoch_end(partition, NO_EPOCH, 6, &end, t->err));
    EXPECT_INT(end.leader_epoch, 5);
    EXPECT_INT(end.end_offset, 2);
}
