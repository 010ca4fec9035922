#include "fixture.h"

#include "os/file.h"
#include "tier/metadata/snapshot.h"

static const char *path_of(struct test *t) {
    return arena_printf(t->arena, "%s/" SNAPSHOT_FILE_NAME, test_folder(t));
}

static struct inventory *load(struct test *t) {
    return kept(t, inventory_load(path_of(t), SHARD_COUNT, t->err));
}

/* Partition 0 has the segments; 1 has had one, and is marked for deletion. */
static struct inventory *saved(struct test *t, int segment_count) {
    struct inventory *inventory = empty_inventory(t);
    for (int i = 0; i < segment_count; i++) {
        EXPECT_OK(add(t, inventory, 0, segment_at(t, i, INT64_C(10) * i)));
        if (i % 3 > 0)
            EXPECT_OK(update(t, inventory, 0, i, (enum remote_state)(i % 3)));
    }
    struct ledger *emptied = inventory_find_or_add(inventory, events(1));
    emptied->log.deleted_until = 40;
    emptied->deletion = DELETION_MARKED;
    inventory->bookmarks[2] = (struct bookmark){123, 4, true};
    EXPECT_OK(inventory_save(inventory, path_of(t), t->err));
    return inventory;
}

static struct buffer contents(struct test *t) {
    struct buffer file = {0};
    EXPECT_OK(file_read_all(path_of(t), MIB, &file, t->err));
    arena_defer(t->arena, free, file.data);
    return file;
}

static void overwrite(struct test *t, const uint8_t *data, size_t size) {
    EXPECT_OK(file_replace(path_of(t), (struct bytes){data, size}, UNSYNCED, t->err));
}

TEST(snapshot, many_blocks_come_back_as_they_were_and_take_updates) {
    struct inventory *before = saved(t, 20000), *after = load(t);
    EXPECT_OK(after);
    EXPECT(uuid_equal(after->topic_id, id_of(77)));
    EXPECT_INT(after->segment_count, 20000);
    EXPECT_TEXT(describe(t, after, 0), describe(t, before, 0));
    EXPECT_TEXT(describe(t, after, 1), "until 40");
    EXPECT_INT(inventory_find(after, events(1))->deletion, DELETION_MARKED);
    struct bookmark mark = after->bookmarks[2];
    EXPECT(mark.offset == 123 && mark.leader_epoch == 4 && mark.has_later_records);
    EXPECT_INT(after->bookmarks[0].leader_epoch, -1);
    EXPECT_OK(update(t, after, 0, 19998, REMOTE_COPY_FINISHED));
}

TEST(snapshot, every_field_of_a_segment_is_kept) {
    struct remote_segment *segment = remote_segment_new(2);
    arena_hold(t->arena, segment);
    segment->id = id_of(1);
    segment->start_offset = 2;
    segment->end_offset = 30;
    segment->max_timestamp = 4;
    segment->event_ms = 5;
    segment->size_bytes = 6;
    segment->broker_id = 7;
    segment->epochs[0] = (struct epoch_start){8, 2};
    segment->epochs[1] = (struct epoch_start){9, 10};
    struct inventory *inventory = empty_inventory(t);
    EXPECT_OK(add(t, inventory, 0, segment));
    EXPECT_OK(inventory_save(inventory, path_of(t), t->err));

    const struct ledger *ledger = inventory_find(load(t), events(0));
    const struct remote_segment *back = remote_log_find(&ledger->log, 30, id_of(1));
    EXPECT_TEXT(ledger->topic, "events");
    EXPECT(back->start_offset == 2 && back->max_timestamp == 4 && back->event_ms == 5);
    EXPECT(back->size_bytes == 6 && back->broker_id == 7 && back->epoch_count == 2);
    EXPECT(back->epochs[0].leader_epoch == 8 && back->epochs[1].leader_epoch == 9);
    EXPECT_INT(back->epochs[1].start_offset, 10);
}

TEST(snapshot, a_change_to_any_byte_or_a_cut_anywhere_is_noticed) {
    saved(t, 3);
    struct buffer file = contents(t);
    for (size_t at = 0; at < file.size; at++) {
        overwrite(t, file.data, at);
        EXPECT_ERROR(load(t), CORRUPT_MESSAGE, "cut short");
        file.data[at] ^= 0x10;
        overwrite(t, file.data, file.size);
        EXPECT(!load(t));
        file.data[at] ^= 0x10;
    }
    overwrite(t, file.data, file.size);
    EXPECT_OK(load(t));
}

TEST(snapshot, a_later_version_or_another_partition_count_is_refused) {
    saved(t, 1);
    EXPECT_ERROR(inventory_load(path_of(t), 50, t->err), CORRUPT_MESSAGE, "3 partitions, not 50");
    struct buffer file = contents(t);
    store_i32(file.data + 8, 1);
    overwrite(t, file.data, file.size);
    EXPECT_ERROR(load(t), UNSUPPORTED_VERSION, "it has version 1");
}

TEST(snapshot, a_segment_is_checked_before_its_offsets_are_used) {
    struct inventory *inventory = empty_inventory(t);
    struct remote_segment *segment = remote_segment_new(1);
    inventory_put_take(inventory, inventory_find_or_add(inventory, events(0)), segment);
    segment->start_offset = INT64_MIN;
    EXPECT_OK(inventory_save(inventory, path_of(t), t->err));
    EXPECT_ERROR(load(t), INVALID_RECORD, "cannot run from offset -9223372036854775808 to 0");
}

TEST(snapshot, a_save_that_fails_leaves_the_last_one) {
    saved(t, 2);
    EXPECT_OK(folder_create(arena_printf(t->arena, "%s.tmp", path_of(t)), t->err));
    EXPECT_ERROR(inventory_save(empty_inventory(t), path_of(t), t->err), KAFKA_STORAGE_ERROR,
                 ".tmp");
    EXPECT_TEXT(describe(t, load(t), 0), "0-9:0 10-19:1 until 0");
}
