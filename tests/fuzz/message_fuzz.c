/* Any message of the schema. The first two bytes choose its type and version. */
#include "fuzz.h"

#include "schema/all.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size < 2)
        return 0;
    const struct message_type *type = all_message_types[data[0] % COUNT_OF(all_message_types)];
    struct arena arena = {0};
    struct buffer first = {0}, second = {0};
    struct reader reader = reader_of((struct bytes){data + 2, size - 2});
    struct err err;
    void *message = layout_new(type->layout, &arena, 1);
    if (message_decode(type, &reader, data[1], &arena, message, &err)) {
        /* What was accepted has one canonical form, which reads back as itself. */
        message_encode(type, message, data[1], &first, NULL);
        reader = reader_of(buffer_bytes(&first));
        ASSERT(message_decode(type, &reader, data[1], &arena, message, &err));
        ASSERT(reader_left(&reader) == 0);
        message_encode(type, message, data[1], &second, NULL);
        ASSERT(bytes_equal(buffer_bytes(&first), buffer_bytes(&second)));
    }
    ASSERT(arena.size_bytes <= 8192 + 1024 * size);
    buffer_free(&first);
    buffer_free(&second);
    arena_free(&arena);
    return 0;
}

/* Gives each array two elements and each string some text, at every depth. */
static void fill(const struct layout *layout, uint8_t *value, struct arena *arena) {
    for (int i = 0; i < layout->field_count; i++) {
        const struct field *field = &layout->fields[i];
        size_t size = field_value_size(field);
        int32_t count = field->is_array ? 2 : 1;
        uint8_t *items = value + field->offset;
        if (field->is_array || field->is_pointer) {
            items = arena_zeroed(arena, (size_t)count, size);
            memcpy(value + field->offset, &items, sizeof(items));
        }
        if (field->is_array)
            memcpy(value + field->count_offset, &count, sizeof(count));
        for (uint8_t *item = items; count > 0; count--, item += size) {
            if (field->kind == FIELD_STRUCT)
                fill(field->layout, item, arena);
            else if (field->kind == FIELD_STRING)
                memcpy(item, &(const char *){"text"}, size);
        }
    }
}

void fuzz_seeds(void (*add)(struct bytes seed)) {
    struct arena arena = {0};
    struct buffer seed = {0};
    for (size_t i = 0; i < COUNT_OF(all_message_types); i++) {
        const struct message_type *type = all_message_types[i];
        void *message = layout_new(type->layout, &arena, 1);
        fill(type->layout, message, &arena);
        for (int version = type->versions.min; version <= type->versions.max; version++) {
            seed.size = 0;
            write_i8(&seed, (int8_t)i);
            write_i8(&seed, (int8_t)version);
            message_encode(type, message, version, &seed, NULL);
            add(buffer_bytes(&seed));
        }
    }
    buffer_free(&seed);
    arena_free(&arena);
}
