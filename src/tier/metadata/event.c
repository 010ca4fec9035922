/* A record has no key. Its value is three unsigned varints, which are the frame's version, the
 * record's type and its version, and then a message of schema/record/remote_log_metadata.schema. */
#include "tier/metadata/event.h"

#include "client/partitioner.h"
#include "schema/remote_log_metadata.h"

enum { FRAME_VERSION = 1, RECORD_VERSION = 0 };

/* Java's Long.hashCode(). */
static uint32_t fold(const uint8_t *bytes) {
    return (uint32_t)load_i32(bytes) ^ (uint32_t)load_i32(bytes + 4);
}

int32_t shard_of(struct remote_partition partition, int32_t shard_count) {
    uint32_t hash = 31 + fold(partition.topic_id.bytes + 8);
    hash = 31 * hash + fold(partition.topic_id.bytes);
    hash = 31 * hash + (uint32_t)partition.index;
    uint8_t key[4];
    store_i32(key, (int32_t)hash);
    return partition_of_key((struct bytes){key, sizeof(key)}, shard_count);
}

static void encode_add(const struct remote_event *event, struct buffer *out) {
    const struct remote_segment *segment = event->segment;
    struct remote_partition partition = event->partition;
    struct remote_log_segment_metadata_record record = {
        .remote_log_segment_id = {{partition.topic, partition.topic_id, partition.index},
                                  segment->id},
        .start_offset = segment->start_offset,
        .end_offset = segment->end_offset,
        .broker_id = event->broker_id,
        .max_timestamp_ms = segment->max_timestamp,
        .event_timestamp_ms = event->event_ms,
        .segment_leader_epochs =
            NEW_ARRAY(struct remote_log_segment_metadata_record_epoch, segment->epoch_count),
        .segment_leader_epoch_count = segment->epoch_count,
        .segment_size_in_bytes = segment->size_bytes,
        .remote_log_segment_state = REMOTE_COPY_STARTED,
        .txn_index_empty = segment->lacks_aborts,
    };
    for (int32_t i = 0; i < segment->epoch_count; i++) {
        record.segment_leader_epochs[i].leader_epoch = segment->epochs[i].leader_epoch;
        record.segment_leader_epochs[i].offset = segment->epochs[i].start_offset;
    }
    remote_log_segment_metadata_record_encode(&record, RECORD_VERSION, out);
    free(record.segment_leader_epochs);
}

static void encode_update(const struct remote_event *event, struct buffer *out) {
    struct remote_partition partition = event->partition;
    struct remote_log_segment_metadata_update_record record = {
        .remote_log_segment_id = {{partition.topic, partition.topic_id, partition.index},
                                  event->segment_id},
        .broker_id = event->broker_id,
        .event_timestamp_ms = event->event_ms,
        .remote_log_segment_state = (int8_t)event->state,
    };
    remote_log_segment_metadata_update_record_encode(&record, RECORD_VERSION, out);
}

void remote_event_encode(const struct remote_event *event, struct buffer *out) {
    ASSERT(event->type == EVENT_ADD || event->type == EVENT_UPDATE);
    write_uvarint(out, FRAME_VERSION);
    write_uvarint(out, event->type);
    write_uvarint(out, RECORD_VERSION);
    if (event->type == EVENT_ADD)
        encode_add(event, out);
    else
        encode_update(event, out);
}

static bool check_state(int state, int last, struct err *err) {
    return (state >= 0 && state <= last) ||
           fail(err, INVALID_RECORD, "its state is %d; expected one from 0 to %d", state, last);
}

static int compare_epochs(const void *a, const void *b) {
    const struct epoch_start *left = a, *right = b;
    return COMPARE(left->leader_epoch, right->leader_epoch);
}

/* To Kafka the epochs are a map, in any order, and the first need not start with the segment. */
static bool finish_segment(struct remote_event *event, struct remote_segment *segment,
                           struct err *err) {
    array_sort(segment->epochs, (size_t)segment->epoch_count, sizeof(*segment->epochs),
               compare_epochs);
    for (int32_t i = 0; i < segment->epoch_count; i++) {
        if (i == 0 || segment->epochs[i].start_offset < segment->start_offset)
            segment->epochs[i].start_offset = segment->start_offset;
    }
    event->segment = segment;
    event->broker_id = segment->broker_id;
    event->event_ms = segment->event_ms;
    return remote_segment_check(segment, err);
}

/* An add and a snapshot entry are different structs with the same fields. */
#define TAKE_SEGMENT(segment, record)                                                              \
    do {                                                                                           \
        (segment)->start_offset = (record).start_offset;                                           \
        (segment)->end_offset = (record).end_offset;                                               \
        (segment)->max_timestamp = (record).max_timestamp_ms;                                      \
        (segment)->event_ms = (record).event_timestamp_ms;                                         \
        (segment)->size_bytes = (record).segment_size_in_bytes;                                    \
        (segment)->broker_id = (record).broker_id;                                                 \
        (segment)->state = (enum remote_state)(record).remote_log_segment_state;                   \
        for (int32_t i = 0; i < (segment)->epoch_count; i++)                                       \
            (segment)->epochs[i] =                                                                 \
                (struct epoch_start){(record).segment_leader_epochs[i].leader_epoch,               \
                                     (record).segment_leader_epochs[i].offset};                    \
    } while (0)

#define PARTITION_OF(entry) ((struct remote_partition){(entry).name, (entry).id, (entry).partition})

static bool decode_add(struct reader *reader, struct arena *arena, struct remote_event *event,
                       struct err *err) {
    struct remote_log_segment_metadata_record record;
    if (!remote_log_segment_metadata_record_decode(reader, RECORD_VERSION, arena, &record, err) ||
        !check_state(record.remote_log_segment_state, REMOTE_DELETE_FINISHED, err))
        return false;
    struct remote_segment *segment = remote_segment_new(record.segment_leader_epoch_count);
    arena_hold(arena, segment);
    TAKE_SEGMENT(segment, record);
    segment->id = record.remote_log_segment_id.id;
    event->partition = PARTITION_OF(record.remote_log_segment_id.topic_id_partition);
    return finish_segment(event, segment, err);
}

static bool decode_snapshot_entry(struct reader *reader, struct arena *arena,
                                  struct remote_event *event, struct err *err) {
    struct remote_log_segment_metadata_snapshot_record record;
    if (!remote_log_segment_metadata_snapshot_record_decode(reader, RECORD_VERSION, arena, &record,
                                                            err) ||
        !check_state(record.remote_log_segment_state, REMOTE_DELETE_FINISHED, err))
        return false;
    struct remote_segment *segment = remote_segment_new(record.segment_leader_epoch_count);
    arena_hold(arena, segment);
    TAKE_SEGMENT(segment, record);
    segment->id = record.segment_id;
    return finish_segment(event, segment, err);
}

static bool decode_update(struct reader *reader, struct arena *arena, struct remote_event *event,
                          struct err *err) {
    struct remote_log_segment_metadata_update_record record;
    if (!remote_log_segment_metadata_update_record_decode(reader, RECORD_VERSION, arena, &record,
                                                          err) ||
        !check_state(record.remote_log_segment_state, REMOTE_DELETE_FINISHED, err))
        return false;
    event->partition = PARTITION_OF(record.remote_log_segment_id.topic_id_partition);
    event->segment_id = record.remote_log_segment_id.id;
    event->broker_id = record.broker_id;
    event->event_ms = record.event_timestamp_ms;
    event->state = (enum remote_state)record.remote_log_segment_state;
    return true;
}

static bool decode_deletion(struct reader *reader, struct arena *arena, struct remote_event *event,
                            struct err *err) {
    struct remote_partition_delete_metadata_record record;
    if (!remote_partition_delete_metadata_record_decode(reader, RECORD_VERSION, arena, &record,
                                                        err) ||
        !check_state(record.remote_partition_delete_state, DELETION_FINISHED, err))
        return false;
    event->partition = PARTITION_OF(record.topic_id_partition);
    event->broker_id = record.broker_id;
    event->event_ms = record.event_timestamp_ms;
    event->deletion = (enum partition_deletion)record.remote_partition_delete_state;
    return true;
}

bool remote_event_decode(struct bytes value, struct arena *arena, struct remote_event *event,
                         struct err *err) {
    static bool (*const decoders[])(struct reader *, struct arena *, struct remote_event *,
                                    struct err *) = {decode_add, decode_update, decode_deletion,
                                                     decode_snapshot_entry};
    struct reader reader = reader_of(value.data ? value : EMPTY_BYTES);
    uint32_t frame = read_uvarint(&reader), type = read_uvarint(&reader);
    uint32_t version = read_uvarint(&reader);
    /* Text that has strayed into the topic is not taken for a frame of the far future. */
    if (reader.failed || frame < FRAME_VERSION || frame >= ' ')
        return fail(err, INVALID_RECORD, "it is not remote log metadata");
    if (frame > FRAME_VERSION || type >= COUNT_OF(decoders) || version > RECORD_VERSION)
        return fail(err, UNSUPPORTED_VERSION,
                    "it has frame %u, type %u and version %u, but this release reads only frame 1, "
                    "types 0 to 3 and version 0",
                    frame, type, version);
    *event = (struct remote_event){.type = (enum event_type)type};
    if (!decoders[type](&reader, arena, event, err))
        return fail(err, INVALID_RECORD, "%s", err->message);
    if (reader_left(&reader) > 0)
        return fail(err, INVALID_RECORD, "it has %zu bytes too many", reader_left(&reader));
    return event->partition.index >= 0 ||
           fail(err, INVALID_RECORD, "it is about partition %d", event->partition.index);
}
