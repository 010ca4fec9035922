#include "formats.h"

enum { VERSION = 0, INT16_BYTES = 2, INT32_BYTES = 4, INT64_BYTES = 8 };

static const char run_header[] = "klamm.run";

static uint8_t *put_number(uint8_t *at, int64_t number, size_t size) {
    for (size_t i = 0; i < size; i++)
        at[i] = (uint8_t)((uint64_t)number >> (8 * (size - 1 - i)));
    return at + size;
}

static size_t text_size(const char *text) { return INT16_BYTES + strlen(text); }

static uint8_t *put_text(uint8_t *at, const char *text) {
    size_t length = strlen(text);
    return mempcpy(put_number(at, (int64_t)length, INT16_BYTES), text, length);
}

/* None of the numbers is ever negative. Offsets leave room to step past them. */
static bool take_number(klamm_bytes *rest, size_t size, int64_t *number) {
    if (rest->size < size || rest->data[0] & 0x80)
        return false;
    *number = 0;
    for (size_t i = 0; i < size; i++)
        *number = *number << 8 | rest->data[i];
    *rest = (klamm_bytes){rest->data + size, rest->size - size};
    return *number < INT64_MAX;
}

static bool take_version(klamm_bytes *rest) {
    int64_t version;
    return take_number(rest, INT16_BYTES, &version) && version == VERSION;
}

static klamm_bytes bytes_of(const klamm_data *data) {
    return data->value.type == KLAMM_BYTES ? data->value.as.bytes : (klamm_bytes){0};
}

static klamm_data data_of(klamm_bytes bytes) {
    static const klamm_schema schema = {.type = KLAMM_BYTES};
    return (klamm_data){&schema, klamm_bytes_value(KLAMM_BYTES, bytes.data, bytes.size)};
}

klamm_record mirror_record(const char *topic, klamm_bytes key, klamm_bytes value) {
    klamm_record record = KLAMM_RECORD_INIT;
    record.topic = topic;
    record.partition = 0;
    record.key = data_of(key);
    record.value = data_of(value);
    return record;
}

klamm_bytes mirror_sync_key(const char *topic, int32_t partition, klamm_arena *arena) {
    size_t size = text_size(topic) + INT32_BYTES;
    uint8_t *key = klamm_allocate(arena, size, 1);
    put_number(put_text(key, topic), partition, INT32_BYTES);
    return (klamm_bytes){key, size};
}

void mirror_sync_write(struct mirror_sync sync, const char *syncs_topic, klamm_bytes key,
                       struct mirror_sync_record *out) {
    put_number(put_number(out->value, sync.upstream, INT64_BYTES), sync.downstream, INT64_BYTES);
    put_number(put_number(out->run, VERSION, INT16_BYTES), sync.run_length, INT64_BYTES);
    out->header = (klamm_header){{(const uint8_t *)run_header, strlen(run_header)},
                                 data_of((klamm_bytes){out->run, sizeof(out->run)})};
    out->record = mirror_record(syncs_topic, key, (klamm_bytes){out->value, sizeof(out->value)});
    out->record.headers = &out->header;
    out->record.header_count = 1;
}

/* 0 is always true of a sync, so that is what a header says that cannot be read or believed. */
static int64_t read_run_length(const klamm_record *record, const struct mirror_sync *sync) {
    for (size_t i = 0; i < record->header_count; i++) {
        klamm_bytes key = record->headers[i].key, rest = bytes_of(&record->headers[i].data);
        int64_t length;
        if (key.size == strlen(run_header) && memcmp(key.data, run_header, key.size) == 0 &&
            take_version(&rest) && take_number(&rest, INT64_BYTES, &length) &&
            length <= sync->upstream && length <= sync->downstream)
            return length;
    }
    return 0;
}

bool mirror_sync_read(const klamm_record *record, struct mirror_sync *sync) {
    klamm_bytes rest = bytes_of(&record->value);
    if (bytes_of(&record->key).size == 0 || !take_number(&rest, INT64_BYTES, &sync->upstream) ||
        !take_number(&rest, INT64_BYTES, &sync->downstream) || rest.size > 0)
        return false;
    sync->run_length = read_run_length(record, sync);
    return true;
}

klamm_bytes mirror_checkpoint_key(const char *group, const char *topic, int32_t partition,
                                  klamm_arena *arena) {
    size_t size = text_size(group) + text_size(topic) + INT32_BYTES;
    uint8_t *key = klamm_allocate(arena, size, 1);
    put_number(put_text(put_text(key, group), topic), partition, INT32_BYTES);
    return (klamm_bytes){key, size};
}

klamm_bytes mirror_checkpoint_value(struct mirror_checkpoint checkpoint, const char *metadata,
                                    klamm_arena *arena) {
    size_t size = INT16_BYTES + 2 * INT64_BYTES + text_size(metadata);
    uint8_t *value = klamm_allocate(arena, size, 1);
    uint8_t *at = put_number(value, VERSION, INT16_BYTES);
    at = put_number(at, checkpoint.upstream, INT64_BYTES);
    put_text(put_number(at, checkpoint.downstream, INT64_BYTES), metadata);
    return (klamm_bytes){value, size};
}

bool mirror_checkpoint_read_group(const klamm_record *record, klamm_bytes *group) {
    klamm_bytes rest = bytes_of(&record->key);
    int64_t length;
    if (!take_number(&rest, INT16_BYTES, &length) || (size_t)length > rest.size)
        return false;
    *group = (klamm_bytes){rest.data, (size_t)length};
    return true;
}

bool mirror_checkpoint_read(const klamm_record *record, struct mirror_checkpoint *checkpoint) {
    klamm_bytes rest = bytes_of(&record->value);
    return take_version(&rest) && take_number(&rest, INT64_BYTES, &checkpoint->upstream) &&
           take_number(&rest, INT64_BYTES, &checkpoint->downstream);
}

klamm_bytes mirror_heartbeat_key(const char *source_alias, const char *target_alias,
                                 klamm_arena *arena) {
    size_t size = text_size(source_alias) + text_size(target_alias);
    uint8_t *key = klamm_allocate(arena, size, 1);
    put_text(put_text(key, source_alias), target_alias);
    return (klamm_bytes){key, size};
}

klamm_bytes mirror_heartbeat_value(int64_t time_ms, klamm_arena *arena) {
    size_t size = INT16_BYTES + INT64_BYTES;
    uint8_t *value = klamm_allocate(arena, size, 1);
    put_number(put_number(value, VERSION, INT16_BYTES), time_ms, INT64_BYTES);
    return (klamm_bytes){value, size};
}
