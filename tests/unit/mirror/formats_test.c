#include "fixture.h"

#define BYTES(text) ((klamm_bytes){(const uint8_t *)(text), sizeof(text) - 1})
#define EXPECT_BYTES(actual, text)                                                                 \
    (EXPECT_INT((actual).size, sizeof(text) - 1),                                                  \
     EXPECT(memcmp((actual).data, text, sizeof(text) - 1) == 0))

#define KEY "\0\1t\0\0\0\3"
#define OFFSETS "\0\0\0\1\0\0\0\2\0\0\0\0\0\0\1\0"

static const int64_t upstream = INT64_C(0x100000002), downstream = 256;

TEST(formats, a_sync_is_kafkas_with_its_run_in_a_header) {
    struct mirror_sync_record out;
    mirror_sync_write((struct mirror_sync){upstream, downstream, 7}, "syncs",
                      mirror_sync_key("t", 3, test_arena(t)), &out);
    EXPECT_BYTES(out.record.key.value.as.bytes, KEY);
    EXPECT_BYTES(out.record.value.value.as.bytes, OFFSETS);
    EXPECT_BYTES(out.record.headers[0].key, "klamm.run");
    EXPECT_BYTES(out.record.headers[0].data.value.as.bytes, "\0\0\0\0\0\0\0\0\0\7");
    struct mirror_sync sync;
    EXPECT(mirror_sync_read(&out.record, &sync));
    EXPECT_INT(sync.upstream, upstream);
    EXPECT_INT(sync.downstream, downstream);
    EXPECT_INT(sync.run_length, 7);
}

TEST(formats, a_run_that_is_absent_or_cannot_be_believed_is_empty) {
    struct mirror_sync sync;
    klamm_record kafkas = mirror_record("syncs", BYTES(KEY), BYTES(OFFSETS));
    EXPECT(mirror_sync_read(&kafkas, &sync));
    EXPECT_INT(sync.run_length, 0);
    struct mirror_sync_record out;
    mirror_sync_write((struct mirror_sync){300, 6, 7}, "syncs", BYTES(KEY), &out);
    EXPECT(mirror_sync_read(&out.record, &sync));
    EXPECT_INT(sync.run_length, 0);
    mirror_sync_write((struct mirror_sync){300, 300, 7}, "syncs", BYTES(KEY), &out);
    out.run[1] = 1; /* A later version. */
    EXPECT(mirror_sync_read(&out.record, &sync));
    EXPECT_INT(sync.run_length, 0);
}

TEST(formats, other_records_are_not_syncs) {
    klamm_bytes values[] = {{0},
                            BYTES(""),
                            {(const uint8_t *)OFFSETS, 15},
                            BYTES(OFFSETS "\0"),
                            BYTES("\xff\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0"),
                            BYTES("\0\0\0\0\0\0\0\0\x7f\xff\xff\xff\xff\xff\xff\xff")};
    struct mirror_sync sync;
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        klamm_record record = mirror_record("syncs", BYTES(KEY), values[i]);
        EXPECT(!mirror_sync_read(&record, &sync));
    }
    klamm_record keyless = mirror_record("syncs", (klamm_bytes){0}, BYTES(OFFSETS));
    EXPECT(!mirror_sync_read(&keyless, &sync));
}

TEST(formats, a_checkpoint_is_kafkas) {
    klamm_arena *arena = test_arena(t);
    klamm_bytes key = mirror_checkpoint_key("gr", "t", 3, arena), group;
    klamm_bytes value =
        mirror_checkpoint_value((struct mirror_checkpoint){upstream, downstream}, "m", arena);
    EXPECT_BYTES(key, "\0\2gr" KEY);
    EXPECT_BYTES(value, "\0\0" OFFSETS "\0\1m");
    klamm_record record = mirror_record("checkpoints", key, value);
    struct mirror_checkpoint checkpoint;
    EXPECT(mirror_checkpoint_read_group(&record, &group));
    EXPECT_BYTES(group, "gr");
    EXPECT(mirror_checkpoint_read(&record, &checkpoint));
    EXPECT_INT(checkpoint.upstream, upstream);
    EXPECT_INT(checkpoint.downstream, downstream);
}

TEST(formats, other_records_are_not_checkpoints) {
    klamm_record record = mirror_record("checkpoints", BYTES("\0\3gr"), BYTES("\0\1" OFFSETS));
    klamm_bytes group;
    struct mirror_checkpoint checkpoint;
    EXPECT(!mirror_checkpoint_read_group(&record, &group));
    EXPECT(!mirror_checkpoint_read(&record, &checkpoint));
}

TEST(formats, a_heartbeat_is_kafkas) {
    klamm_bytes key = mirror_heartbeat_key("s", "tt", test_arena(t));
    klamm_bytes value = mirror_heartbeat_value(256, test_arena(t));
    EXPECT_BYTES(key, "\0\1s\0\2tt");
    EXPECT_BYTES(value, "\0\0\0\0\0\0\0\0\1\0");
}
