/* Any message of the schema. The first three bytes choose its type and version. A reply also goes
 * to the part of our client that asks for it. */
#include "fuzz.h"

#include "message/clients.h"
#include "schema/all.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size < 3)
        return 0;
    const struct message_type *type =
        all_message_types[(size_t)(data[0] << 8 | data[1]) % COUNT_OF(all_message_types)];
    int version = data[2];
    struct arena arena = {0};
    struct buffer first = {0}, second = {0};
    struct reader reader = reader_of((struct bytes){data + 3, size - 3});
    struct err err;
    void *message = layout_new(type->layout, &arena, 1);
    if (message_decode(type, &reader, version, &arena, message, &err)) {
        /* What was accepted has one canonical form, which reads back as itself. */
        message_encode(type, message, version, &first, NULL);
        reader = reader_of(buffer_bytes(&first));
        ASSERT(message_decode(type, &reader, version, &arena, message, &err));
        ASSERT(reader_left(&reader) == 0);
        message_encode(type, message, version, &second, NULL);
        ASSERT(bytes_equal(buffer_bytes(&first), buffer_bytes(&second)));
        clients_hear(type, version, buffer_bytes(&first));
    }
    ASSERT(arena.size_bytes <= 8192 + 1024 * size);
    buffer_free(&first);
    buffer_free(&second);
    arena_free(&arena);
    return 0;
}

void fuzz_seeds(void (*add)(struct bytes seed)) {
    struct arena arena = {0};
    struct buffer seed = {0};
    for (size_t i = 0; i < COUNT_OF(all_message_types); i++) {
        const struct message_type *type = all_message_types[i];
        for (int32_t count = 1; count <= 2; count++) {
            void *message = layout_new(type->layout, &arena, 1);
            sample_fill(type->layout, message, count, &arena);
            for (int version = type->versions.min; version <= type->versions.max; version++) {
                seed.size = 0;
                write_i16(&seed, (int16_t)i);
                write_i8(&seed, (int8_t)version);
                message_encode(type, message, version, &seed, NULL);
                add(buffer_bytes(&seed));
            }
        }
    }
    buffer_free(&seed);
    arena_free(&arena);
}
