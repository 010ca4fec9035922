/* The file is the eight bytes "KLAMMRLM", an int32 version (0), and then frames:
 *
 *     int32 size, int32 checksum, and a message of that size
 *
 * The first message is a catalog_head, which counts what the catalog_blocks after it hold; see
 * schema/klamm/catalog_snapshot.schema. A checksum is the CRC-32C of all the messages so far, so a
 * frame that is lost or out of place shows. Blocks are small, so that neither writing nor reading
 * needs memory for the whole file. */
#include "tier/metadata/snapshot.h"

#include "base/text.h"
#include "os/file.h"
#include "protocol/crc.h"
#include "schema/catalog_snapshot.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#define MAGIC "KLAMMRLM"

enum {
    VERSION = 0,
    MAGIC_BYTES = sizeof(MAGIC) - 1,
    FRAME_HEADER_BYTES = 8,
    BLOCK_EPOCHS = 4096, /* A block ends with the segment that brings it to this many. */
    WRITE_BYTES = 1024 * 1024,
    MAX_FRAME_BYTES = 64 * 1024 * 1024,
};

struct stream {
    int fd;
    int64_t position, size_bytes;
    uint32_t checksum;
    struct buffer buffer;
};

/* Writing */

static bool flush(struct stream *stream, struct err *err) {
    size_t size = stream->buffer.size;
    stream->buffer.size = 0;
    stream->position += (int64_t)size;
    return file_write_at(stream->fd, stream->position - (int64_t)size, stream->buffer.data, size,
                         err);
}

static bool write_frame(struct stream *stream, const struct message_type *type, const void *message,
                        struct err *err) {
    struct buffer *out = &stream->buffer;
    buffer_extend(out, FRAME_HEADER_BYTES);
    size_t start = out->size;
    message_encode(type, message, VERSION, out, NULL);
    stream->checksum = crc32c_extend(stream->checksum, out->data + start, out->size - start);
    store_i32(out->data + start - FRAME_HEADER_BYTES, (int32_t)(out->size - start));
    store_i32(out->data + start - sizeof(int32_t), (int32_t)stream->checksum);
    return out->size < WRITE_BYTES || flush(stream, err);
}

static struct catalog_block_segment entry_of(const struct remote_segment *segment,
                                             struct arena *arena) {
    struct catalog_block_epoch *epochs =
        ARENA_ARRAY(arena, struct catalog_block_epoch, segment->epoch_count);
    for (int32_t i = 0; i < segment->epoch_count; i++)
        epochs[i] = (struct catalog_block_epoch){segment->epochs[i].leader_epoch,
                                                 segment->epochs[i].start_offset};
    return (struct catalog_block_segment){
        .id = segment->id,
        .start_offset = segment->start_offset,
        .end_offset = segment->end_offset,
        .max_timestamp = segment->max_timestamp,
        .event_ms = segment->event_ms,
        .size_bytes = segment->size_bytes,
        .broker_id = segment->broker_id,
        .state = (int8_t)segment->state,
        .epochs = epochs,
        .epoch_count = segment->epoch_count,
    };
}

static bool write_ledger(struct stream *stream, const struct ledger *ledger, struct err *err) {
    struct tree_cursor cursor = remote_log_seek(&ledger->log, 0);
    const struct remote_segment *next = tree_next(&cursor);
    bool ok;
    do {
        struct arena arena = {0};
        struct catalog_block block = {
            .topic = ledger->topic,
            .topic_id = ledger->key.topic_id,
            .partition = ledger->key.index,
            .deleted_until = ledger->log.deleted_until,
            .deletion = (int8_t)ledger->deletion,
            .segments = ARENA_ARRAY(&arena, struct catalog_block_segment,
                                    MIN(ledger->log.segments.count, BLOCK_EPOCHS)),
        };
        for (int32_t epochs = 0; next && epochs < BLOCK_EPOCHS; next = tree_next(&cursor)) {
            block.segments[block.segment_count++] = entry_of(next, &arena);
            epochs += next->epoch_count;
        }
        ok = write_frame(stream, &catalog_block_type, &block, err);
        arena_free(&arena);
    } while (ok && next);
    return ok;
}

static bool write_inventory(struct stream *stream, const struct inventory *inventory,
                            struct err *err) {
    struct catalog_head head = {
        .topic_id = inventory->topic_id,
        .bookmarks = NEW_ARRAY(struct catalog_head_bookmark, inventory->shard_count),
        .bookmark_count = inventory->shard_count,
        .partition_count = (int64_t)table_count(&inventory->ledgers),
        .segment_count = inventory->segment_count,
    };
    for (int32_t i = 0; i < inventory->shard_count; i++) {
        struct bookmark mark = inventory->bookmarks[i];
        head.bookmarks[i] =
            (struct catalog_head_bookmark){mark.offset, mark.leader_epoch, mark.has_later_records};
    }
    buffer_append(&stream->buffer, MAGIC, MAGIC_BYTES);
    write_i32(&stream->buffer, VERSION);
    bool ok = write_frame(stream, &catalog_head_type, &head, err);
    free(head.bookmarks);
    TABLE_EACH(&inventory->ledgers, struct ledger, ledger, entry)
        ok = ok && write_ledger(stream, ledger, err);
    return ok && flush(stream, err);
}

bool inventory_save(const struct inventory *inventory, const char *path, struct err *err) {
    char *draft = text_printf("%s.tmp", path);
    struct stream stream = {.fd = file_open(draft, O_WRONLY | O_CREAT | O_TRUNC, err)};
    bool ok = stream.fd >= 0 && write_inventory(&stream, inventory, err) &&
              file_sync(stream.fd, err) &&
              (rename(draft, path) == 0 || fail_errno(err, KAFKA_STORAGE_ERROR, "renaming")) &&
              folder_sync_parent(path, err);
    if (!ok)
        unlink(draft);
    file_close(stream.fd);
    buffer_free(&stream.buffer);
    free(draft);
    return ok;
}

/* Reading */

static bool read_next(struct stream *stream, int64_t size, struct err *err) {
    if (size < 0 || size > MAX_FRAME_BYTES || size > stream->size_bytes - stream->position)
        return fail(err, CORRUPT_MESSAGE, "it is cut short or damaged at byte %" PRId64,
                    stream->position);
    stream->buffer.size = 0;
    stream->position += size;
    return file_read_at(stream->fd, stream->position - size,
                        buffer_extend(&stream->buffer, (size_t)size), (size_t)size, err);
}

static bool read_frame(struct stream *stream, const struct message_type *type, struct arena *arena,
                       void *message, struct err *err) {
    if (!read_next(stream, FRAME_HEADER_BYTES, err))
        return false;
    uint32_t expected = (uint32_t)load_i32(stream->buffer.data + sizeof(int32_t));
    if (!read_next(stream, load_i32(stream->buffer.data), err))
        return false;
    stream->checksum = crc32c_extend(stream->checksum, stream->buffer.data, stream->buffer.size);
    if (stream->checksum != expected)
        return fail(err, CORRUPT_MESSAGE, "its checksum is wrong before byte %" PRId64,
                    stream->position);
    struct reader reader = reader_of(buffer_bytes(&stream->buffer));
    return message_decode(type, &reader, VERSION, arena, message, err);
}

static bool read_version(struct stream *stream, struct err *err) {
    if (!read_next(stream, MAGIC_BYTES + sizeof(int32_t), err))
        return false;
    if (memcmp(stream->buffer.data, MAGIC, MAGIC_BYTES) != 0)
        return fail(err, CORRUPT_MESSAGE, "it is not a snapshot of remote log metadata");
    int32_t version = load_i32(stream->buffer.data + MAGIC_BYTES);
    return version == VERSION ||
           fail(err, UNSUPPORTED_VERSION, "it has version %d, and this release reads %d", version,
                VERSION);
}

static bool take_head(struct inventory *inventory, const struct catalog_head *head,
                      struct err *err) {
    if (head->bookmark_count != inventory->shard_count)
        return fail(err, CORRUPT_MESSAGE, "it is of a topic with %d partitions, not %d",
                    head->bookmark_count, inventory->shard_count);
    inventory->topic_id = head->topic_id;
    for (int32_t i = 0; i < head->bookmark_count; i++) {
        struct catalog_head_bookmark mark = head->bookmarks[i];
        if (mark.offset < 0)
            return fail(err, CORRUPT_MESSAGE, "it has a negative offset");
        inventory->bookmarks[i] =
            (struct bookmark){mark.offset, mark.leader_epoch, mark.has_later_records};
    }
    return true;
}

static struct remote_segment *segment_of(const struct catalog_block_segment *entry) {
    struct remote_segment *segment = remote_segment_new(entry->epoch_count);
    segment->id = entry->id;
    segment->start_offset = entry->start_offset;
    segment->end_offset = entry->end_offset;
    segment->max_timestamp = entry->max_timestamp;
    segment->event_ms = entry->event_ms;
    segment->size_bytes = entry->size_bytes;
    segment->broker_id = entry->broker_id;
    segment->state = (enum remote_state)entry->state;
    for (int32_t i = 0; i < entry->epoch_count; i++)
        segment->epochs[i] =
            (struct epoch_start){entry->epochs[i].leader_epoch, entry->epochs[i].start_offset};
    return segment;
}

static bool take_block(struct inventory *inventory, const struct catalog_block *block,
                       struct err *err) {
    if (block->partition < 0 || block->deleted_until < 0 || block->deletion < DELETION_NONE ||
        block->deletion >= DELETION_FINISHED)
        return fail(err, CORRUPT_MESSAGE, "it has a partition in no valid state");
    struct ledger *ledger = inventory_find_or_add(
        inventory, (struct remote_partition){block->topic, block->topic_id, block->partition});
    ledger->log.deleted_until = block->deleted_until;
    ledger->deletion = (enum partition_deletion)block->deletion;
    for (int32_t i = 0; i < block->segment_count; i++) {
        const struct catalog_block_segment *entry = &block->segments[i];
        if (entry->state < 0 || entry->state >= REMOTE_DELETE_FINISHED)
            return fail(err, CORRUPT_MESSAGE, "it has a segment in state %d", entry->state);
        struct remote_segment *segment = segment_of(entry);
        if (!remote_segment_check(segment, err)) {
            shared_unref(segment);
            return false;
        }
        inventory_put_take(inventory, ledger, segment);
    }
    return true;
}

static bool read_inventory(struct stream *stream, struct inventory *inventory, struct err *err) {
    struct arena arena = {0};
    struct catalog_head head;
    bool ok = read_version(stream, err) &&
              read_frame(stream, &catalog_head_type, &arena, &head, err) &&
              take_head(inventory, &head, err);
    while (ok && stream->position < stream->size_bytes) {
        struct catalog_block block;
        arena_free(&arena);
        ok = read_frame(stream, &catalog_block_type, &arena, &block, err) &&
             take_block(inventory, &block, err);
    }
    arena_free(&arena);
    if (ok && (inventory->segment_count != head.segment_count ||
               (int64_t)table_count(&inventory->ledgers) != head.partition_count))
        return fail(err, CORRUPT_MESSAGE, "it is cut short");
    return ok;
}

struct inventory *inventory_load(const char *path, int32_t shard_count, struct err *err) {
    struct inventory *inventory = inventory_new((struct uuid){{0}}, shard_count);
    struct stream stream = {.fd = file_open(path, O_RDONLY, err)};
    bool ok = stream.fd >= 0 && file_size(stream.fd, &stream.size_bytes, err) &&
              read_inventory(&stream, inventory, err);
    file_close(stream.fd);
    buffer_free(&stream.buffer);
    if (ok)
        return inventory;
    inventory_free(inventory);
    return NULL;
}
