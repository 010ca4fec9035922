/* Reads an arbitrary manifest, with its checksum put right. */
#include "fuzz.h"

#include "config/json.h"
#include "protocol/crc.h"
#include "tier/manifest.h"

static const struct remote_partition partition = {"t", {{1}}, 0};

static void mend_checksum(struct bytes input, struct buffer *text) {
    json_t *object = json_loadb((const char *)input.data, input.size, 0, NULL);
    if (json_is_object(object)) {
        json_object_del(object, "crc32c");
        json_append(text, object, 0);
        json_object_set_new(object, "crc32c", json_integer(crc32c(text->data, text->size)));
        text->size = 0;
        json_append(text, object, 0);
    } else {
        buffer_append(text, input.data, input.size);
    }
    json_decref(object);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct buffer text = {0};
    struct err err;
    mend_checksum((struct bytes){data, size}, &text);
    struct manifest *manifest =
        manifest_parse(buffer_bytes(&text), partition, (struct uuid){0}, &err);
    if (manifest) {
        struct remote_segment *segment = manifest_describe(manifest);
        ASSERT(remote_segment_check(segment, &err));
        const struct chunk *last =
            &manifest->chunks.items[manifest_find_chunk(manifest, manifest->end_offset)];
        ASSERT(last->position + last->size_bytes == manifest->size_bytes);
        ASSERT(last->first_abort + last->abort_count == manifest->abort_count);
        shared_unref(segment);
    }
    shared_unref(manifest);
    buffer_free(&text);
    return 0;
}

void fuzz_seeds(void (*add)(struct bytes seed)) {
    struct manifest *manifest = manifest_new();
    manifest->start_offset = 10;
    manifest->end_offset = 29;
    manifest->size_bytes = 300;
    ARRAY_PUSH(&manifest->epochs, (struct epoch_start){0, 0});
    ARRAY_PUSH(&manifest->epochs, (struct epoch_start){2, 15});
    ARRAY_PUSH(&manifest->chunks, (struct chunk){0, 100, 20});
    ARRAY_PUSH(&manifest->chunks, (struct chunk){100, 200, 30});
    struct buffer seed = {0};
    manifest_format(manifest, partition, &seed);
    add(buffer_bytes(&seed));
    manifest->abort_count = manifest->chunks.items[1].abort_count = 3;
    seed.size = 0;
    manifest_format(manifest, partition, &seed);
    add(buffer_bytes(&seed));
    buffer_free(&seed);
    shared_unref(manifest);
}
