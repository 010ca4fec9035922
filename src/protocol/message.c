#include "protocol/message.h"

void *layout_new(const struct layout *layout, struct arena *arena, int32_t count) {
    size_t length = (size_t)MAX(count, 0);
    uint8_t *items = arena_alloc(arena, length * layout->size);
    for (size_t i = 0; i < length; i++)
        memcpy(items + i * layout->size, layout->defaults, layout->size);
    return items;
}

const int32_t *message_throttle_time(const struct message_type *type, const void *response) {
    for (int i = 0; i < type->layout->field_count; i++) {
        const struct field *field = &type->layout->fields[i];
        if (field->kind == FIELD_INT32 && strcmp(field->name, "throttle_time_ms") == 0)
            return (const void *)((const uint8_t *)response + field->offset);
    }
    return NULL;
}

size_t field_value_size(const struct field *field) {
    static const size_t sizes[] = {
        [FIELD_BOOL] = sizeof(bool),          [FIELD_INT8] = sizeof(int8_t),
        [FIELD_INT16] = sizeof(int16_t),      [FIELD_INT32] = sizeof(int32_t),
        [FIELD_INT64] = sizeof(int64_t),      [FIELD_FLOAT64] = sizeof(double),
        [FIELD_UUID] = sizeof(struct uuid),   [FIELD_STRING] = sizeof(const char *),
        [FIELD_BYTES] = sizeof(struct bytes), [FIELD_RECORDS] = sizeof(struct records),
    };
    return field->kind == FIELD_STRUCT ? field->layout->size : sizes[field->kind];
}
