#include "connect/store/java_map.h"

#include "protocol/wire.h"

#define LITERAL(text) ((struct bytes){(const uint8_t *)(text), sizeof(text) - 1})

#define MAP_START                                                                                  \
    LITERAL("\xac\xed\x00\x05\x73\x72\x00\x11"                                                     \
            "java.util.HashMap"                                                                    \
            "\x05\x07\xda\xc1\xc3\x16\x60\xd1\x03\x00\x02"                                         \
            "F\x00\x0a"                                                                            \
            "loadFactor"                                                                           \
            "I\x00\x09"                                                                            \
            "threshold"                                                                            \
            "\x78\x70")
#define COUNTS_START LITERAL("\x77\x08")
#define FIRST_ARRAY                                                                                \
    LITERAL("\x75\x72\x00\x02[B\xac\xf3\x17\xf8\x06\x08\x54\xe0\x02\x00\x00\x78\x70")
#define LATER_ARRAY LITERAL("\x75\x71\x00\x7e\x00\x02")
#define NO_ARRAY LITERAL("\x70")
#define MAP_END LITERAL("\x78")

enum { THREE_QUARTERS_AS_FLOAT = 0x3f400000, FEWEST_BUCKETS = 16 };

static void put(struct buffer *out, struct bytes bytes) {
    buffer_append(out, bytes.data, bytes.size);
}

static void write_array(struct buffer *out, struct bytes array, bool *has_described_class) {
    if (!array.data) {
        put(out, NO_ARRAY);
        return;
    }
    put(out, *has_described_class ? LATER_ARRAY : FIRST_ARRAY);
    *has_described_class = true;
    write_i32(out, (int32_t)array.size);
    put(out, array);
}

void java_map_write(const struct keyed_record *records, size_t count, struct buffer *out) {
    int32_t bucket_count = FEWEST_BUCKETS;
    while ((size_t)bucket_count / 4 * 3 < count)
        bucket_count *= 2;
    put(out, MAP_START);
    write_i32(out, THREE_QUARTERS_AS_FLOAT);
    write_i32(out, bucket_count / 4 * 3);
    put(out, COUNTS_START);
    write_i32(out, bucket_count);
    write_i32(out, (int32_t)count);
    bool has_described_class = false;
    for (size_t i = 0; i < count; i++) {
        write_array(out, records[i].key, &has_described_class);
        write_array(out, records[i].value, &has_described_class);
    }
    put(out, MAP_END);
}

static bool skip(struct reader *reader, struct bytes expected) {
    return reader_left(reader) >= expected.size &&
           memcmp(reader->next, expected.data, expected.size) == 0 &&
           read_raw(reader, expected.size);
}

static bool read_array(struct reader *reader, struct bytes *array) {
    *array = NULL_BYTES;
    if (skip(reader, NO_ARRAY))
        return true;
    if (!skip(reader, LATER_ARRAY) && !skip(reader, FIRST_ARRAY))
        return false;
    array->size = (uint32_t)read_i32(reader);
    array->data = read_raw(reader, array->size);
    return !reader->failed;
}

bool java_map_read(struct bytes file, keyed_log_apply *apply, void *context, struct err *err) {
    if (file.size == 0)
        return true;
    struct reader reader = reader_of(file);
    if (!skip(&reader, MAP_START) || !read_raw(&reader, 8) || !skip(&reader, COUNTS_START) ||
        !read_raw(&reader, 4))
        return fail(err, CORRUPT_MESSAGE, "it is not a Connect worker's file of offsets");
    int32_t count = read_i32(&reader);
    for (int32_t i = 0; i < count; i++) {
        struct keyed_record record;
        if (!read_array(&reader, &record.key) || !read_array(&reader, &record.value))
            return fail(err, CORRUPT_MESSAGE, "offset %d of its %d is damaged or cut short", i + 1,
                        count);
        apply(context, record, i + 1);
    }
    return (count >= 0 && skip(&reader, MAP_END) && reader_left(&reader) == 0) ||
           fail(err, CORRUPT_MESSAGE, "it does not end after the %d offsets that it counts", count);
}
