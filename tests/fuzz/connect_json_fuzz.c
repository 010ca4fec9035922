/* Any bytes are either refused by JsonConverter or give sound data, which it can write and read
 * again, and which Flatten either refuses or leaves sound. */
#include "connect/converters/converters.h"
#include "connect/sdk/arena.h"
#include "connect/sdk/config.h"
#include "fuzz.h"

extern const klamm_transform_class flatten_value_transform;

#define LOGICAL(name) "\"name\":\"org.apache.kafka.connect.data." name "\""

void fuzz_seeds(void (*add)(struct bytes seed)) {
    add(bytes_of_text("{\"schema\":null,\"payload\":{\"a\":[1,-2.5e3,true,null],\"b\":{\"c\":"
                      "\"\\u00e9\\ud83d\\ude00\\n\xe2\x82\xac\"},\"a\":12345678901234567890}}"));
    add(bytes_of_text(
        "{\"schema\":{\"type\":\"struct\",\"fields\":[{\"type\":\"int8\",\"default\":1,"
        "\"field\":\"a\"},{\"type\":\"struct\",\"optional\":true,\"fields\":[{\"type\":"
        "\"float\",\"field\":\"c\"}],\"field\":\"b\"}],\"version\":2},\"payload\":{\"b\":"
        "{\"c\":1.5}}}"));
    add(bytes_of_text("{\"schema\":{\"type\":\"array\",\"items\":{\"type\":\"bytes\"," LOGICAL(
        "Decimal") ",\"parameters\":{\"scale\":\"2\"}}},\"payload\":[\"BNI=\",-12.34,1e30]}"));
    add(bytes_of_text(
        "{\"payload\":[[1,2],[3,4],[1,5]],\"schema\":{\"type\":\"map\",\"keys\":{"
        "\"type\":\"double\"},\"values\":{\"type\":\"int32\"," LOGICAL("Time") "}}}"));
}

static bool succeeds(klamm_error *error) {
    bool ok = !error;
    ASSERT(ok || klamm_error_message(error)[0]);
    klamm_error_free(error);
    return ok;
}

/* Encodes the data, and puts what that decodes to in its place. */
static struct bytes rewrite(void *json, klamm_data *data, klamm_arena *arena) {
    klamm_bytes bytes;
    ASSERT(succeeds(klamm_data_check(data)));
    ASSERT(succeeds(json_converter.encode(json, "t", data, arena, &bytes)));
    ASSERT(succeeds(json_converter.decode(json, "t", bytes, arena, data)));
    return private_bytes(bytes);
}

static void flatten(klamm_data data, klamm_arena *arena) {
    const klamm_transform_class *class = &flatten_value_transform;
    klamm_config *config = config_new(&class->base, &(struct properties){0}, "", NULL);
    klamm_record record = {.value = data};
    void *state;
    ASSERT(succeeds(class->open(config, &state)));
    if (succeeds(class->apply(state, &record, KLAMM_KIND_SINK, arena)))
        ASSERT(succeeds(klamm_data_check(&record.value)));
    class->close(state);
    config_free(config);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct properties settings = {0};
    properties_set(&settings, "decimal.format", size % 2 ? "NUMERIC" : "BASE64");
    klamm_config *config = config_new(&json_converter.base, &settings, "", NULL);
    klamm_arena *arena = klamm_arena_new();
    klamm_data decoded;
    void *json;
    ASSERT(succeeds(json_converter.open(config, KLAMM_PART_VALUE, &json)));
    if (succeeds(json_converter.decode(json, "t", (klamm_bytes){data, size}, arena, &decoded))) {
        ASSERT(klamm_data_format(&decoded, arena).data);
        flatten(decoded, arena);
        rewrite(json, &decoded, arena); /* The first time, a negative zero may lose its sign. */
        struct bytes second = rewrite(json, &decoded, arena);
        ASSERT(bytes_equal(rewrite(json, &decoded, arena), second));
    }
    json_converter.close(json);
    klamm_arena_free(arena);
    config_free(config);
    properties_free(&settings);
    return 0;
}
