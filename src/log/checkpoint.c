#include "log/checkpoint.h"

#include "protocol/crc.h"

enum { VERSION = 0, CRC_POSITION = 2, BODY_POSITION = 6 };
#define MAX_FILE_BYTES (256 * MIB) /* Over two million segments. */

static int64_t offset_or_none(int64_t offset) { return offset == INT64_MAX ? -1 : offset; }

static struct checkpoint_segment describe_segment(const struct segment *segment) {
    const struct segment_summary *summary = &segment->summary;
    return (struct checkpoint_segment){
        .base_offset = summary->base_offset,
        .end_offset = summary->end_offset,
        .size_bytes = summary->size_bytes,
        .first_timestamp = summary->first_timestamp,
        .max_timestamp = summary->max_timestamp,
        .max_timestamp_offset = summary->max_timestamp_offset,
        .delete_horizon_ms = summary->delete_horizon_ms,
        .indexed_position = summary->indexed_position,
        .indexed_timestamp = summary->indexed_timestamp,
        .has_gaps = summary->has_gaps,
        .has_transactions = summary->has_transactions,
        .offset_index_bytes = index_size_bytes(&segment->indexes[OFFSET_INDEX]),
        .offset_index_crc = index_crc(&segment->indexes[OFFSET_INDEX]),
        .time_index_bytes = index_size_bytes(&segment->indexes[TIME_INDEX]),
        .time_index_crc = index_crc(&segment->indexes[TIME_INDEX]),
        .abort_index_bytes =
            summary->has_transactions ? index_size_bytes(&segment->indexes[ABORT_INDEX]) : -1,
        .abort_index_crc = index_crc(&segment->indexes[ABORT_INDEX]),
        .first_aborted_offset = offset_or_none(summary->first_aborted_offset),
    };
}

static void restore_index(struct index *index, int32_t size_bytes, uint32_t crc) {
    index->dropped_bytes = index->saved_bytes = size_bytes;
    index->dropped_crc = crc;
}

void checkpoint_restore_segment(const struct checkpoint_segment *saved, struct segment *segment) {
    segment->summary = (struct segment_summary){
        .base_offset = saved->base_offset,
        .end_offset = saved->end_offset,
        .size_bytes = saved->size_bytes,
        .first_timestamp = saved->first_timestamp,
        .max_timestamp = saved->max_timestamp,
        .max_timestamp_offset = saved->max_timestamp_offset,
        .delete_horizon_ms = saved->delete_horizon_ms,
        .indexed_position = saved->indexed_position,
        .indexed_timestamp = saved->indexed_timestamp,
        .first_aborted_offset =
            saved->first_aborted_offset < 0 ? INT64_MAX : saved->first_aborted_offset,
        .has_gaps = saved->has_gaps,
        .has_transactions = saved->has_transactions,
    };
    restore_index(&segment->indexes[OFFSET_INDEX], saved->offset_index_bytes,
                  saved->offset_index_crc);
    restore_index(&segment->indexes[TIME_INDEX], saved->time_index_bytes, saved->time_index_crc);
    restore_index(&segment->indexes[ABORT_INDEX], MAX(saved->abort_index_bytes, 0),
                  saved->abort_index_crc);
    segment->checked[0] = (struct span){saved->size_bytes, INT32_MAX};
}

static int compare_to_saved(const void *base_offset, const void *saved) {
    return COMPARE(*(const int64_t *)base_offset,
                   ((const struct checkpoint_segment *)saved)->base_offset);
}

const struct checkpoint_segment *checkpoint_find_segment(const struct checkpoint *checkpoint,
                                                         int64_t base_offset) {
    return checkpoint->segment_count == 0
               ? NULL
               : bsearch(&base_offset, checkpoint->segments, (size_t)checkpoint->segment_count,
                         sizeof(*checkpoint->segments), compare_to_saved);
}

struct fallbacks checkpoint_fallbacks(const struct checkpoint *checkpoint) {
    struct fallbacks fallbacks = {0};
    for (size_t i = 0; i < MIN((size_t)checkpoint->fallback_count, COUNT_OF(fallbacks.items)); i++)
        fallbacks.items[i] =
            (struct snapshot){checkpoint->fallbacks[i].offset, checkpoint->fallbacks[i].has_file};
    return fallbacks;
}

static void encode(const struct checkpoint *checkpoint, struct buffer *out) {
    size_t start = out->size, body = start + BODY_POSITION;
    write_i16(out, VERSION);
    write_i32(out, 0);
    checkpoint_encode(checkpoint, VERSION, out);
    store_i32(out->data + start + CRC_POSITION,
              (int32_t)crc32c(out->data + body, out->size - body));
}

void checkpoint_format(const struct log *log, struct fallbacks fallbacks, struct buffer *out) {
    struct arena arena = {0};
    struct checkpoint checkpoint = {
        .start_offset = log->start_offset,
        .tiered_span = log->start_offset - log->tiered_start_offset,
        .recovery_point = log_end_offset(log),
        .first_dirty_offset = log->first_dirty_offset,
        .high_watermark = log->high_watermark,
        .fallback_count = COUNT_OF(fallbacks.items),
        .first_open_offset = offset_or_none(producers_first_open_offset(&log->producers)),
        .hold_count = (int32_t)log->holds.count,
        .is_truncation = log->is_being_truncated,
        .epoch_count = (int32_t)log->epochs.starts.count,
        .segment_count = (int32_t)log->segments.count,
    };
    checkpoint.fallbacks = checkpoint_fallback_new(&arena, checkpoint.fallback_count);
    for (int32_t i = 0; i < checkpoint.fallback_count; i++)
        checkpoint.fallbacks[i] =
            (struct checkpoint_fallback){fallbacks.items[i].offset, fallbacks.items[i].has_file};
    checkpoint.producers =
        checkpoint_producer_new(&arena, (int32_t)table_count(&log->producers.by_id));
    TABLE_EACH(&log->producers.by_id, struct producer, producer, entry)
        checkpoint.producers[checkpoint.producer_count++] =
            (struct checkpoint_producer){.id = producer->id, .active_ms = producer->active_ms};
    checkpoint.holds = checkpoint_hold_new(&arena, checkpoint.hold_count);
    for (int32_t i = 0; i < checkpoint.hold_count; i++)
        checkpoint.holds[i] = (struct checkpoint_hold){log->holds.items[i].first_offset,
                                                       log->holds.items[i].marker_offset};
    checkpoint.epochs = checkpoint_epoch_new(&arena, checkpoint.epoch_count);
    for (int32_t i = 0; i < checkpoint.epoch_count; i++) {
        checkpoint.epochs[i].leader_epoch = log->epochs.starts.items[i].leader_epoch;
        checkpoint.epochs[i].start_offset = log->epochs.starts.items[i].start_offset;
    }
    checkpoint.segments = checkpoint_segment_new(&arena, checkpoint.segment_count);
    for (int32_t i = 0; i < checkpoint.segment_count; i++)
        checkpoint.segments[i] = describe_segment(log->segments.items[i]);
    encode(&checkpoint, out);
    arena_free(&arena);
}

bool checkpoint_write(const struct directory *directory, const struct checkpoint *checkpoint,
                      struct err *err) {
    struct buffer contents = {0};
    encode(checkpoint, &contents);
    bool ok = directory_replace(directory, CHECKPOINT_FILE, buffer_bytes(&contents), SYNCED, err);
    buffer_free(&contents);
    return ok;
}

/* With -1 for none, and room for counting on. */
static bool is_offset(int64_t offset) { return offset >= -1 && offset <= INT64_MAX / 4 * 3; }

static bool is_possible_segment(const struct checkpoint_segment *segment, int64_t least_offset) {
    return segment->base_offset >= least_offset && segment->end_offset >= segment->base_offset &&
           is_offset(segment->end_offset) &&
           segment->end_offset - segment->base_offset - 1 <= INT32_MAX &&
           is_offset(segment->max_timestamp_offset) && segment->size_bytes >= 0 &&
           segment->indexed_position >= 0 && segment->offset_index_bytes >= 0 &&
           segment->time_index_bytes >= 0;
}

/* Recovery computes with these numbers, and a CRC does not show that a Klamm wrote them. */
static bool is_possible(const struct checkpoint *checkpoint) {
    bool ok = is_offset(checkpoint->start_offset) && is_offset(checkpoint->recovery_point) &&
              is_offset(checkpoint->first_dirty_offset) && is_offset(checkpoint->high_watermark) &&
              is_offset(checkpoint->tiered_span) && is_offset(checkpoint->first_open_offset);
    for (int32_t i = 0; ok && i < checkpoint->fallback_count; i++)
        ok = is_offset(checkpoint->fallbacks[i].offset);
    for (int32_t i = 0; ok && i < checkpoint->epoch_count; i++)
        ok = is_offset(checkpoint->epochs[i].start_offset);
    for (int32_t i = 0; ok && i < checkpoint->hold_count; i++)
        ok = is_offset(checkpoint->holds[i].first_offset) &&
             is_offset(checkpoint->holds[i].marker_offset);
    for (int32_t i = 0; ok && i < checkpoint->segment_count; i++)
        ok = is_possible_segment(&checkpoint->segments[i],
                                 i > 0 ? checkpoint->segments[i - 1].base_offset + 1 : 0);
    return ok;
}

static bool decode(struct bytes contents, struct arena *arena, struct checkpoint *checkpoint,
                   struct err *err) {
    struct reader reader = reader_of(contents);
    int version = read_i16(&reader);
    uint32_t crc = (uint32_t)read_i32(&reader);
    if (reader.failed || crc != crc32c(reader.next, reader_left(&reader)))
        return fail(err, CORRUPT_MESSAGE, "its bytes do not match its CRC");
    return checkpoint_decode(&reader, version, arena, checkpoint, err) &&
           (is_possible(checkpoint) ||
            fail(err, CORRUPT_MESSAGE, "it has an offset or a size that no log can have"));
}

bool checkpoint_read(const struct directory *directory, struct arena *arena,
                     struct checkpoint *checkpoint, struct err *err) {
    struct buffer contents = {0};
    bool ok = directory_read(directory, CHECKPOINT_FILE, MAX_FILE_BYTES, &contents, err) &&
              (decode(buffer_bytes(&contents), arena, checkpoint, err) ||
               directory_blame(directory, CHECKPOINT_FILE, err));
    buffer_free(&contents);
    return ok;
}
