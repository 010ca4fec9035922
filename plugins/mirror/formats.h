/* mirror/formats.h: the records of a mirror's own topics, which are MirrorMaker's. Pure.
 *
 * Numbers are big-endian, and a string is an int16 of its length and then its bytes.
 *
 *   offset sync  key    topic on the source, int32 partition
 *                value  int64 upstream, int64 downstream
 *   checkpoint   key    group, topic on the target, int32 partition
 *                value  int16 version 0, int64 upstream, int64 downstream, metadata
 *   heartbeat    key    source alias, target alias
 *                value  int16 version 0, int64 time in milliseconds
 *
 * Our offset syncs also have a header, which Kafka's readers do not look at:
 *
 *   klamm.run           int16 version 0, int64 run length
 */
#pragma once

#include <klamm/data.h>

/* The source's record at `upstream` was copied to `downstream` on the target. So were the
 * `run_length` records before it, to the offsets just before that, with no gap on either side. */
struct mirror_sync {
    int64_t upstream, downstream, run_length;
};

/* A group that is at `upstream` on the source misses nothing if it goes on from `downstream`. */
struct mirror_checkpoint {
    int64_t upstream, downstream;
};

/* Room for a sync's record, so that writing one allocates nothing. */
struct mirror_sync_record {
    klamm_record record;
    klamm_header header;
    uint8_t value[16], run[10];
};

/* No text that these take may be longer than 32,767 bytes, and none from a broker is. */

klamm_bytes mirror_sync_key(const char *topic, int32_t partition, klamm_arena *arena);
/* The record borrows the topic and the key. */
void mirror_sync_write(struct mirror_sync sync, const char *syncs_topic, klamm_bytes key,
                       struct mirror_sync_record *out);
/* False if the record is not a sync. */
bool mirror_sync_read(const klamm_record *record, struct mirror_sync *sync);

klamm_bytes mirror_checkpoint_key(const char *group, const char *topic, int32_t partition,
                                  klamm_arena *arena);
klamm_bytes mirror_checkpoint_value(struct mirror_checkpoint checkpoint, const char *metadata,
                                    klamm_arena *arena);
/* Both give false if the record is not a checkpoint. The group is borrowed from the record. */
bool mirror_checkpoint_read_group(const klamm_record *record, klamm_bytes *group);
bool mirror_checkpoint_read(const klamm_record *record, struct mirror_checkpoint *checkpoint);

klamm_bytes mirror_heartbeat_key(const char *source_alias, const char *target_alias,
                                 klamm_arena *arena);
klamm_bytes mirror_heartbeat_value(int64_t time_ms, klamm_arena *arena);

/* Each of these topics has one partition. */
klamm_record mirror_record(const char *topic, klamm_bytes key, klamm_bytes value);
