#include "fixture.h"

#define PARTITION "07 6576656e7473 0123456789abcdef99aabbcc00112233 00000002 00 "
#define SEGMENT_ID "00000000000000000000000000000005 "
#define FULL_ID PARTITION SEGMENT_ID "00 "
/* Offsets 100 to 199, broker 3, the newest record at 1000 and the event at 2000. */
#define FACTS "0000000000000064 00000000000000c7 00000003 00000000000003e8 00000000000007d0 "
#define EPOCH_4_AT_100 "00000004 0000000000000064 00 "
#define EPOCH_6_AT_150 "00000006 0000000000000096 00 "
#define EPOCHS "03 " EPOCH_4_AT_100 EPOCH_6_AT_150
#define SIZE "00001000 "
#define ADD "010000 " FULL_ID FACTS EPOCHS SIZE "00 00 00"
#define UPDATE_TO(state) "010100 " FULL_ID "00000003 00000000000007d0 00 " state " 00"

static struct bytes from_hex(struct test *t, const char *hex) {
    uint8_t *data = arena_alloc(t->arena, strlen(hex) + 1);
    size_t size = 0;
    for (; *hex; hex += *hex == ' ' ? 1 : 2) {
        if (*hex != ' ')
            data[size++] = (uint8_t)strtol((char[]){hex[0], hex[1], 0}, NULL, 16);
    }
    return (struct bytes){data, size};
}

static struct remote_event event;

static bool decode(struct test *t, const char *hex) {
    return remote_event_decode(from_hex(t, hex), t->arena, &event, t->err);
}

static void expect_encoded(struct test *t, const char *hex) {
    struct buffer out = {0};
    remote_event_encode(&event, &out);
    EXPECT(bytes_equal(buffer_bytes(&out), from_hex(t, hex)));
    buffer_free(&out);
}

static void expect_the_segment(void) {
    const struct remote_segment *segment = event.segment;
    EXPECT(uuid_equal(segment->id, id_of(5)));
    EXPECT(segment->start_offset == 100 && segment->end_offset == 199);
    EXPECT(segment->max_timestamp == 1000 && segment->event_ms == 2000);
    EXPECT(segment->broker_id == 3 && segment->size_bytes == 4096);
    EXPECT_INT(segment->epoch_count, 2);
    EXPECT(segment->epochs[0].leader_epoch == 4 && segment->epochs[0].start_offset == 100);
    EXPECT(segment->epochs[1].leader_epoch == 6 && segment->epochs[1].start_offset == 150);
}

static void expect_the_partition(void) {
    EXPECT_TEXT(event.partition.topic, "events");
    EXPECT(uuid_equal(event.partition.topic_id, events(2).topic_id));
    EXPECT_INT(event.partition.index, 2);
    EXPECT(event.broker_id == 3 && event.event_ms == 2000);
}

TEST(event, partitions_go_where_kafkas_partitioner_sends_them) {
    EXPECT_INT(shard_of(events(0), 50), 8);
    EXPECT_INT(shard_of(events(1), 50), 13);
    EXPECT_INT(shard_of(events(2), 50), 31);
}

TEST(event, an_add_is_read_and_written_in_kafkas_layout) {
    EXPECT_OK(decode(t, ADD));
    EXPECT_INT(event.type, EVENT_ADD);
    expect_the_partition();
    expect_the_segment();
    expect_encoded(t, ADD);
}

TEST(event, an_update_is_read_and_written_in_kafkas_layout) {
    EXPECT_OK(decode(t, UPDATE_TO("02")));
    EXPECT_INT(event.type, EVENT_UPDATE);
    expect_the_partition();
    EXPECT(uuid_equal(event.segment_id, id_of(5)));
    EXPECT_INT(event.state, REMOTE_DELETE_STARTED);
    expect_encoded(t, UPDATE_TO("02"));
}

TEST(event, a_partitions_deletion_is_read) {
    EXPECT_OK(decode(t, "010200 " PARTITION "00000003 00000000000007d0 01 00"));
    EXPECT_INT(event.type, EVENT_DELETE_PARTITION);
    expect_the_partition();
    EXPECT_INT(event.deletion, DELETION_STARTED);
}

TEST(event, a_snapshot_entry_is_read_but_applies_to_no_partition) {
    EXPECT_OK(decode(t, "010300 " SEGMENT_ID FACTS EPOCHS SIZE "00 01 00"));
    expect_the_segment();
    EXPECT_INT(event.segment->state, REMOTE_COPY_FINISHED);
    EXPECT_ERROR(inventory_apply(empty_inventory(t), &event, t->err), INVALID_RECORD,
                 "of no partition");
}

TEST(event, custom_metadata_tags_and_epochs_in_any_order_are_taken) {
    EXPECT_OK(decode(t, "010000 " FULL_ID FACTS "03 " EPOCH_6_AT_150
                        "00000004 0000000000000001 00 " SIZE "03 abcd 00 02 000101 0901ff"));
    expect_the_segment();
}

TEST(event, what_a_later_release_wrote_is_told_from_damage) {
    EXPECT_ERROR(decode(t, "010001 00"), UNSUPPORTED_VERSION, "frame 1, type 0 and version 1");
    EXPECT_ERROR(decode(t, "010400 00"), UNSUPPORTED_VERSION, "type 4");
    EXPECT_ERROR(decode(t, "020000 00"), UNSUPPORTED_VERSION, "frame 2");
    EXPECT_ERROR(decode(t, "68656c6c6f"), INVALID_RECORD, "not remote log metadata");
    EXPECT_ERROR(remote_event_decode(NULL_BYTES, t->arena, &event, t->err), INVALID_RECORD,
                 "not remote log metadata");
}

TEST(event, a_record_that_is_cut_short_or_makes_no_sense_is_refused) {
    struct bytes whole = from_hex(t, ADD);
    for (size_t size = 0; size < whole.size; size++)
        EXPECT_ERROR(
            remote_event_decode((struct bytes){whole.data, size}, t->arena, &event, t->err),
            INVALID_RECORD, "");
    EXPECT_ERROR(decode(t, ADD "00"), INVALID_RECORD, "too many");
    EXPECT_ERROR(decode(t, UPDATE_TO("04")), INVALID_RECORD, "its state is 4");
    EXPECT_ERROR(decode(t, "010000 " FULL_ID FACTS "01 " SIZE "00 00 00"), INVALID_RECORD,
                 "no leader epoch");
    EXPECT_ERROR(
        decode(t, "010000 " FULL_ID FACTS "03 " EPOCH_4_AT_100 EPOCH_4_AT_100 SIZE "00 00 00"),
        INVALID_RECORD, "cannot follow");
}
