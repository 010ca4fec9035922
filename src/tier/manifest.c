#include "tier/manifest.h"

#include "config/json.h"
#include "protocol/crc.h"
#include "tier/lineage.h"

#include <inttypes.h>
#include <stdio.h>

enum { PLAIN_VERSION = 1, ABORTS_VERSION = 2, OFFSET_DIGITS = 20 };

struct object_key topic_folder(struct uuid topic_id) {
    struct object_key key;
    snprintf(key.text, sizeof(key.text), "%s/", uuid_format(topic_id).text);
    return key;
}

struct object_key partition_folder(struct remote_partition partition) {
    struct object_key key;
    snprintf(key.text, sizeof(key.text), "%s/%.249s-%d/", uuid_format(partition.topic_id).text,
             partition.topic, partition.index);
    return key;
}

struct object_key segment_key(struct remote_partition partition, int64_t start_offset,
                              struct uuid id, const char *suffix) {
    struct object_key key = partition_folder(partition);
    size_t length = strlen(key.text);
    snprintf(key.text + length, sizeof(key.text) - length, "%020" PRId64 "-%s%s", start_offset,
             uuid_format(id).text, suffix);
    return key;
}

const char *segment_key_parse(struct remote_partition partition, const char *key, struct uuid *id) {
    static const char *const suffixes[] = {LOG_OBJECT, SNAPSHOT_OBJECT, ABORTS_OBJECT,
                                           MANIFEST_OBJECT};
    struct object_key folder = partition_folder(partition);
    if (strncmp(key, folder.text, strlen(folder.text)) != 0)
        return NULL;
    const char *name = key + strlen(folder.text), *dot = strchr(name, '.');
    struct uuid_text text = {{0}};
    if (!dot || strspn(name, "0123456789") != OFFSET_DIGITS || name[OFFSET_DIGITS] != '-' ||
        (size_t)(dot - name) - OFFSET_DIGITS - 1 >= sizeof(text.text))
        return NULL;
    memcpy(text.text, name + OFFSET_DIGITS + 1, (size_t)(dot - name) - OFFSET_DIGITS - 1);
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        if (strcmp(dot, suffixes[i]) == 0 && uuid_parse(text.text, id))
            return suffixes[i];
    }
    return NULL;
}

static void manifest_destroy(void *value) {
    struct manifest *manifest = value;
    ARRAY_FREE(&manifest->epochs);
    ARRAY_FREE(&manifest->chunks);
    free(manifest);
}

struct manifest *manifest_new(void) {
    struct manifest *manifest = NEW(struct manifest);
    shared_init(&manifest->shared, manifest_destroy);
    return manifest;
}

static json_int_t checksum(const json_t *object) {
    struct buffer text = {0};
    json_append(&text, object, 0);
    uint32_t crc = crc32c(text.data, text.size);
    buffer_free(&text);
    return crc;
}

void manifest_format(const struct manifest *manifest, struct remote_partition partition,
                     struct buffer *out) {
    json_t *epochs = json_array(), *chunks = json_array();
    for (size_t i = 0; i < manifest->epochs.count; i++)
        json_array_append_new(epochs,
                              json_pack("[iI]", manifest->epochs.items[i].leader_epoch,
                                        (json_int_t)manifest->epochs.items[i].start_offset));
    for (size_t i = 0; i < manifest->chunks.count; i++) {
        const struct chunk *chunk = &manifest->chunks.items[i];
        json_t *row = json_pack("[iIII]", chunk->size_bytes, (json_int_t)chunk->next_offset,
                                (json_int_t)chunk->max_timestamp, (json_int_t)chunk->crc);
        if (manifest->abort_count > 0) {
            json_array_append_new(row, json_integer(chunk->abort_count));
            json_array_append_new(row, json_integer(chunk->aborts_crc));
        }
        json_array_append_new(chunks, row);
    }
    json_t *object = json_pack(
        "{si so ss si ss sI sI sI si sI so so}", "version",
        manifest->abort_count > 0 ? ABORTS_VERSION : PLAIN_VERSION, "topic",
        json_of_text(partition.topic), "topic_id", uuid_format(partition.topic_id).text,
        "partition", partition.index, "segment_id", uuid_format(manifest->segment_id).text,
        "start_offset", (json_int_t)manifest->start_offset, "end_offset",
        (json_int_t)manifest->end_offset, "max_timestamp", (json_int_t)manifest->max_timestamp,
        "size_bytes", manifest->size_bytes, "snapshot_bytes", (json_int_t)manifest->snapshot_bytes,
        "epochs", epochs, "chunks", chunks);
    json_object_set_new(object, "crc32c", json_integer(checksum(object)));
    json_append(out, object, 0);
    buffer_append(out, "\n", 1);
    json_decref(object);
}

static bool read_epochs(struct manifest *manifest, json_t *array) {
    struct epoch_start last = {-1, -1};
    for (size_t i = 0; i < json_array_size(array); i++) {
        json_int_t epoch, offset;
        if (json_unpack(json_array_get(array, i), "[II]", &epoch, &offset) != 0 ||
            epoch <= last.leader_epoch || epoch > INT32_MAX || offset <= last.start_offset ||
            offset > manifest->end_offset)
            return false;
        last = (struct epoch_start){(int32_t)epoch, offset};
        ARRAY_PUSH(&manifest->epochs, last);
    }
    return manifest->epochs.count > 0;
}

static bool read_chunks(struct manifest *manifest, json_t *array, bool has_aborts) {
    struct chunk last = {.next_offset = manifest->start_offset};
    for (size_t i = 0; i < json_array_size(array); i++) {
        json_int_t size, next_offset, max_timestamp, crc, abort_count = 0, aborts_crc = 0;
        int32_t position = last.position + last.size_bytes;
        if (json_unpack(json_array_get(array, i), has_aborts ? "[IIIIII]" : "[IIII]", &size,
                        &next_offset, &max_timestamp, &crc, &abort_count, &aborts_crc) != 0 ||
            size < BATCH_HEADER_BYTES || size > manifest->size_bytes - position ||
            next_offset <= last.next_offset || abort_count < 0 ||
            abort_count > MAX_SEGMENT_ABORTS - manifest->abort_count)
            return false;
        last = (struct chunk){
            position,      (int32_t)size,         next_offset,          max_timestamp,
            (uint32_t)crc, manifest->abort_count, (int32_t)abort_count, (uint32_t)aborts_crc};
        manifest->abort_count += last.abort_count;
        ARRAY_PUSH(&manifest->chunks, last);
    }
    return last.position + last.size_bytes == manifest->size_bytes &&
           last.next_offset == manifest->end_offset + 1;
}

static bool read_members(struct manifest *manifest, json_t *object,
                         struct remote_partition partition, struct err *err) {
    const char *topic_id, *segment_id;
    json_int_t index, start, end, max_timestamp, size, snapshot_bytes;
    json_t *epochs, *chunks;
    if (json_unpack(object, "{ss sI ss sI sI sI sI sI so so}", "topic_id", &topic_id, "partition",
                    &index, "segment_id", &segment_id, "start_offset", &start, "end_offset", &end,
                    "max_timestamp", &max_timestamp, "size_bytes", &size, "snapshot_bytes",
                    &snapshot_bytes, "epochs", &epochs, "chunks", &chunks) != 0 ||
        start < 0 || end < start || end > INT64_MAX / 2 || size < 1 || size > INT32_MAX ||
        snapshot_bytes < 0)
        return fail(err, CORRUPT_MESSAGE, "a member is missing or impossible");
    if (strcmp(topic_id, uuid_format(partition.topic_id).text) != 0 || index != partition.index ||
        strcmp(segment_id, uuid_format(manifest->segment_id).text) != 0)
        return fail(err, CORRUPT_MESSAGE, "it is another segment's");
    manifest->start_offset = start;
    manifest->end_offset = end;
    manifest->max_timestamp = max_timestamp;
    manifest->size_bytes = (int32_t)size;
    manifest->snapshot_bytes = snapshot_bytes;
    bool has_aborts = json_integer_value(json_object_get(object, "version")) == ABORTS_VERSION;
    return (read_epochs(manifest, epochs) && read_chunks(manifest, chunks, has_aborts)) ||
           fail(err, CORRUPT_MESSAGE, "its epochs or chunks do not fit it");
}

static bool check_whole(json_t *object, struct err *err) {
    json_t *stated = json_object_get(object, "crc32c");
    json_int_t crc = json_is_integer(stated) ? json_integer_value(stated) : -1;
    json_int_t version = json_integer_value(json_object_get(object, "version"));
    if (crc < 0 || json_object_del(object, "crc32c") != 0 || crc != checksum(object))
        return fail(err, CORRUPT_MESSAGE, "it does not match its checksum");
    return version == PLAIN_VERSION || version == ABORTS_VERSION ||
           fail(err, UNSUPPORTED_VERSION, "it is of version %lld, and this release reads up to %d",
                version, ABORTS_VERSION);
}

struct manifest *manifest_parse(struct bytes text, struct remote_partition partition,
                                struct uuid segment_id, struct err *err) {
    json_t *object = json_loadb((const char *)text.data, text.size, JSON_REJECT_DUPLICATES, NULL);
    struct manifest *manifest = manifest_new();
    manifest->segment_id = segment_id;
    if (!check_whole(object, err) || !read_members(manifest, object, partition, err)) {
        shared_unref(manifest);
        manifest = NULL;
    }
    json_decref(object);
    return manifest;
}

size_t manifest_find_chunk(const struct manifest *manifest, int64_t offset) {
    size_t low = 0, high = manifest->chunks.count - 1;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (manifest->chunks.items[middle].next_offset <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct remote_segment *manifest_describe(const struct manifest *manifest) {
    struct remote_segment *segment =
        lineage_new_segment(manifest->epochs.items, manifest->epochs.count, manifest->start_offset,
                            manifest->end_offset);
    ASSERT(segment);
    segment->id = manifest->segment_id;
    segment->max_timestamp = manifest->max_timestamp;
    segment->size_bytes = manifest->size_bytes;
    segment->lacks_aborts = manifest->abort_count == 0;
    return segment;
}
