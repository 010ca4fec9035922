#include "tier/upload.h"

#include "base/logger.h"
#include "log/cursor.h"
#include "os/machine.h"
#include "protocol/crc.h"

#include <inttypes.h>

struct copy {
    struct tier *tier;
    struct upload *upload;
    struct manifest *manifest;
    int32_t position; /* Of its first batch, in the local file. */
    struct producers producers;
    struct buffer snapshot, aborts;
};

static struct object_key key_of(const struct copy *copy, const char *suffix) {
    return segment_key(copy->upload->partition, copy->manifest->start_offset,
                       copy->manifest->segment_id, suffix);
}

/* A log keeps only its latest producers, so those of a segment are carried on from the one before.
 * If that one's are lost, all that follows is still copied; a retry that old is then not noticed.
 */
static bool inherit_producers(struct copy *copy, struct err *err) {
    const struct upload *upload = copy->upload;
    const struct remote_segment *before =
        lineage_find(upload->remote, upload->outline, upload->start_offset - 1).segment;
    if (!before || before->end_offset != upload->start_offset - 1)
        return true;
    struct manifest *manifest = tier_read_manifest(
        copy->tier, upload->partition, before->start_offset, before->id, tier_deadline_ms(), err);
    bool ok = manifest &&
              tier_read_producers(copy->tier, upload->partition, manifest, &copy->producers, err);
    shared_unref(manifest);
    if (!ok)
        tier_blame(copy->tier, TIER_COPY, upload->partition, err);
    return ok || err->code == CORRUPT_MESSAGE || err->code == OBJECT_NOT_FOUND;
}

static void add_batch(struct copy *copy, const struct batch *batch) {
    struct manifest *manifest = copy->manifest;
    size_t count = manifest->chunks.count;
    if (count == 0 ||
        batch->size_bytes > CHUNK_BYTES - manifest->chunks.items[count - 1].size_bytes)
        ARRAY_PUSH(&manifest->chunks,
                   (struct chunk){manifest->size_bytes, .max_timestamp = NO_TIMESTAMP});
    struct chunk *chunk = &manifest->chunks.items[manifest->chunks.count - 1];
    chunk->size_bytes += batch->size_bytes;
    chunk->next_offset = batch_last_offset(batch) + 1;
    chunk->max_timestamp = MAX(chunk->max_timestamp, batch->max_timestamp);
    chunk->crc = crc32c_extend(chunk->crc, batch->data, (size_t)batch->size_bytes);
    manifest->size_bytes += batch->size_bytes;
    manifest->end_offset = batch_last_offset(batch);
    manifest->max_timestamp = MAX(manifest->max_timestamp, batch->max_timestamp);
    producers_apply(&copy->producers, batch, 0);
}

/* It checks every batch, so that damage on disk is never copied. */
static bool scan(struct copy *copy, struct err *err) {
    struct upload *upload = copy->upload;
    struct cursor cursor;
    cursor_open(&cursor, upload->segment->descriptor->fd, &upload->segment->summary);
    bool ok = true;
    for (struct batch batch; ok && !cursor_is_done(&cursor);) {
        ok = cursor_next(&cursor, &batch, err);
        if (ok && batch_last_offset(&batch) < upload->start_offset)
            copy->position = cursor.next.position;
        else if (ok)
            add_batch(copy, &batch);
    }
    upload->has_met_damage = !ok && err->code == CORRUPT_MESSAGE;
    if (!ok)
        err_add_context(err, "the local segment at offset %" PRId64 ", position %d",
                        cursor.base_offset, cursor.next.position);
    cursor_close(&cursor);
    return ok;
}

/* The records' own times are all that there is to go by. */
static void take_snapshot(struct copy *copy) {
    TABLE_EACH(&copy->producers.by_id, struct producer, producer, entry)
        producer->active_ms = producer->last_timestamp;
    producers_expire(&copy->producers, add_saturating(copy->manifest->max_timestamp,
                                                      -copy->upload->producer_expiration_ms));
    if (table_count(&copy->producers.by_id) > 0)
        producers_encode(&copy->producers, &copy->snapshot);
    copy->manifest->snapshot_bytes = (int64_t)copy->snapshot.size;
}

static bool list_aborts(struct copy *copy, struct err *err) {
    struct manifest *manifest = copy->manifest;
    const abort_array *all = &copy->upload->segment->aborts;
    int64_t start_offset = manifest->start_offset;
    for (size_t i = 0; i < manifest->chunks.count; i++) {
        struct chunk *chunk = &manifest->chunks.items[i];
        size_t position = copy->aborts.size;
        for (size_t j = 0; j < all->count; j++)
            if (all->items[j].last_offset >= start_offset &&
                all->items[j].first_offset < chunk->next_offset)
                abort_entry_write(&copy->aborts, &all->items[j]);
        if (copy->aborts.size / ABORT_ENTRY_BYTES > MAX_SEGMENT_ABORTS)
            return fail(err, INVALID_RECORD, "it has over %d aborted transactions",
                        MAX_SEGMENT_ABORTS);
        chunk->first_abort = manifest->abort_count;
        manifest->abort_count = (int32_t)(copy->aborts.size / ABORT_ENTRY_BYTES);
        chunk->abort_count = manifest->abort_count - chunk->first_abort;
        if (chunk->abort_count > 0)
            chunk->aborts_crc = crc32c(copy->aborts.data + position, copy->aborts.size - position);
        start_offset = chunk->next_offset;
    }
    return true;
}

static bool describe(struct copy *copy, struct err *err) {
    const struct log_outline *outline = copy->upload->outline;
    struct manifest *manifest = copy->manifest;
    manifest->start_offset = copy->upload->start_offset;
    manifest->max_timestamp = NO_TIMESTAMP;
    if (!inherit_producers(copy, err) || !scan(copy, err) || !list_aborts(copy, err))
        return false;
    take_snapshot(copy);
    for (size_t i = 0;
         i < outline->epoch_count && outline->epochs[i].start_offset <= manifest->end_offset; i++)
        ARRAY_PUSH(&manifest->epochs, outline->epochs[i]);
    return (manifest->chunks.count > 0 && manifest->epochs.count > 0) ||
           fail(err, INVALID_RECORD, "the records from offset %" PRId64 " have no leader epoch",
                manifest->start_offset);
}

static bool is_same_run(const struct remote_segment *a, const struct remote_segment *b) {
    return a->start_offset == b->start_offset && a->size_bytes == b->size_bytes &&
           a->epochs[a->epoch_count - 1].leader_epoch == b->epochs[b->epoch_count - 1].leader_epoch;
}

static bool announce(struct copy *copy, struct err *err) {
    struct upload *upload = copy->upload;
    struct remote_segment *segment = manifest_describe(copy->manifest);
    const struct remote_segment *last_try =
        remote_log_find(upload->remote, segment->end_offset, upload->id);
    bool is_retry =
        last_try && last_try->state == REMOTE_COPY_STARTED && is_same_run(last_try, segment);
    struct rng rng = machine_rng();
    if (!is_retry)
        upload->id = uuid_random(&rng);
    copy->manifest->segment_id = segment->id = upload->id;
    const struct remote_segment *added = segment;
    bool ok = is_retry || catalog_add(copy->tier->catalog, upload->partition, &added, 1, err);
    shared_unref(segment);
    return ok;
}

static bool put_and_read_back(const struct copy *copy, const char *suffix, struct bytes bytes,
                              struct err *err) {
    struct object_store *store = copy->tier->store;
    struct object_key key = key_of(copy, suffix);
    struct buffer stored = {0};
    struct object_source source = {.data = bytes.data, .size_bytes = (int64_t)bytes.size};
    bool ok = object_store_put(store, key.text, source, tier_deadline_ms(), err) &&
              object_store_get_all(store, key.text, bytes.size, &stored, tier_deadline_ms(), err) &&
              (bytes_equal(buffer_bytes(&stored), bytes) ||
               fail(err, CORRUPT_MESSAGE, "%s is damaged: it reads back as other bytes", key.text));
    buffer_free(&stored);
    return ok;
}

static bool put_batches(const struct copy *copy, struct err *err) {
    const struct manifest *manifest = copy->manifest;
    struct object_source source = {NULL, copy->upload->segment->descriptor->fd, copy->position,
                                   manifest->size_bytes};
    bool ok = object_store_put(copy->tier->store, key_of(copy, LOG_OBJECT).text, source,
                               tier_deadline_ms(), err);
    struct buffer chunk = {0};
    for (size_t i = copy->upload->verifies_all ? 0 : manifest->chunks.count - 1;
         ok && i < manifest->chunks.count; i++)
        ok = tier_read_chunk(copy->tier, copy->upload->partition, manifest, i, &chunk,
                             tier_deadline_ms(), err);
    buffer_free(&chunk);
    return ok;
}

static bool put_objects(const struct copy *copy, struct err *err) {
    struct buffer manifest = {0};
    manifest_format(copy->manifest, copy->upload->partition, &manifest);
    bool ok =
        (manifest.size <= MAX_MANIFEST_BYTES ||
         fail(err, INVALID_RECORD, "its manifest would be over %d bytes", MAX_MANIFEST_BYTES)) &&
        put_batches(copy, err) &&
        (copy->snapshot.size == 0 ||
         put_and_read_back(copy, SNAPSHOT_OBJECT, buffer_bytes(&copy->snapshot), err)) &&
        (copy->aborts.size == 0 ||
         put_and_read_back(copy, ABORTS_OBJECT, buffer_bytes(&copy->aborts), err)) &&
        put_and_read_back(copy, MANIFEST_OBJECT, buffer_bytes(&manifest), err);
    buffer_free(&manifest);
    return ok || tier_blame(copy->tier, TIER_COPY, copy->upload->partition, err);
}

bool tier_upload(struct tier *tier, struct upload *upload, struct err *err) {
    struct copy copy = {tier, upload, manifest_new()};
    bool ok =
        describe(&copy, err) && announce(&copy, err) && put_objects(&copy, err) &&
        catalog_update(tier->catalog, upload->partition, &upload->id, 1, REMOTE_COPY_FINISHED, err);
    if (ok) {
        tier->copied_bytes += copy.manifest->size_bytes;
        LOG_INFO("%s-%d: copied offsets %" PRId64 " to %" PRId64 ", %d bytes, to the tier",
                 upload->partition.topic, upload->partition.index, copy.manifest->start_offset,
                 copy.manifest->end_offset, copy.manifest->size_bytes);
    }
    shared_unref(copy.manifest);
    producers_free(&copy.producers);
    buffer_free(&copy.snapshot);
    buffer_free(&copy.aborts);
    return ok;
}
