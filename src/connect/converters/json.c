/* JsonConverter: its settings, and the envelope {"schema":...,"payload":...}. */
#include "connect/converters/converters.h"
#include "connect/converters/json_reader.h"
#include "connect/converters/json_writer.h"
#include "connect/converters/schema_cache.h"
#include "connect/data/unicode.h"

#define BEFORE_SCHEMA "{\"schema\":"
#define BEFORE_PAYLOAD ",\"payload\":"

/* Working memory beyond this is given back after the record that needed it. */
enum { MAX_KEPT_BYTES = 1024 * 1024 };

struct json_converter {
    bool has_schemas;
    const klamm_schema *fixed_schema;
    struct arena arena;
    struct json_parser parser;
    struct json_writer writer;
    struct schema_cache cache;
};

static const klamm_key keys[] = {
    {"schemas.enable", KLAMM_KEY_BOOLEAN, "true", "Whether each message holds its schema."},
    {"schemas.cache.size", KLAMM_KEY_INT, "1000", "How many schemas are kept once read.", .min = 0,
     .max = INT32_MAX},
    {"schema.content", KLAMM_KEY_STRING, NULL,
     "The schema of all messages that are read, which then hold only a payload."},
    {"decimal.format", KLAMM_KEY_STRING, "BASE64", "How decimals are written. Both forms are read.",
     .choices = "BASE64,NUMERIC"},
    {"replace.null.with.default", KLAMM_KEY_BOOLEAN, "true",
     "Whether a null becomes its schema's default."},
};

static klamm_error *open_json(const klamm_config *config, klamm_part part, void **state) {
    (void)part;
    struct json_converter *json = *state = NEW(struct json_converter);
    json->has_schemas = klamm_config_boolean(config, "schemas.enable");
    json->writer.uses_defaults = klamm_config_boolean(config, "replace.null.with.default");
    json->writer.has_numeric_decimals =
        strcmp(klamm_config_text(config, "decimal.format"), "NUMERIC") == 0;
    json->cache.max_count = (size_t)klamm_config_integer(config, "schemas.cache.size");
    json->cache.uses_defaults = json->writer.uses_defaults;
    struct bytes content = bytes_of_text(klamm_config_text(config, "schema.content"));
    if (content.size == 0)
        return NULL;
    return schema_cache_read(&json->cache, content, &json->arena, &json->fixed_schema);
}

static void close_json(void *state) {
    struct json_converter *json = state;
    json_parser_free(&json->parser);
    buffer_free(&json->writer.out);
    schema_cache_clear(&json->cache);
    arena_free(&json->arena);
    free(json);
}

static void check_json(klamm_config *config) {
    void *state;
    klamm_error *error = open_json(config, KLAMM_PART_VALUE, &state);
    if (error)
        klamm_config_reject(config, "schema.content", "Invalid schema.content: %s",
                            klamm_error_message(error));
    klamm_error_free(error);
    close_json(state);
}

static klamm_error *write_envelope(struct json_writer *writer, const klamm_data *data) {
    text_write(BEFORE_SCHEMA, &writer->out);
    klamm_error *error = json_write_schema(writer, data->schema);
    text_write(BEFORE_PAYLOAD, &writer->out);
    if (!error)
        error = json_write_value(writer, data);
    text_write("}", &writer->out);
    return error;
}

static klamm_error *encode_json(void *state, const char *topic, const klamm_data *data,
                                klamm_arena *arena, klamm_bytes *bytes) {
    (void)topic;
    struct json_converter *json = state;
    struct buffer *out = &json->writer.out;
    *bytes = (klamm_bytes){0};
    if (!data->schema && data->value.type == KLAMM_NULL)
        return NULL;
    out->size = 0;
    klamm_error *error = json->has_schemas ? write_envelope(&json->writer, data)
                                           : json_write_value(&json->writer, data);
    if (!error)
        *bytes = public_bytes(arena_bytes(&arena->arena, buffer_bytes(out)));
    if (out->capacity > MAX_KEPT_BYTES)
        buffer_free(out);
    return error;
}

static bool take_prefix(struct bytes *text, struct bytes prefix) {
    if (text->size < prefix.size || memcmp(text->data, prefix.data, prefix.size) != 0)
        return false;
    *text = (struct bytes){text->data + prefix.size, text->size - prefix.size};
    return true;
}

/* Most messages are laid out as Kafka writes them, with the schema of the one before. Then only the
 * payload is parsed. NULL for any other message, and for one with a fault. */
static const struct json_node *parse_familiar(struct json_converter *json, struct bytes text,
                                              struct bytes schema_text, struct arena *arena) {
    if (!schema_text.data || !take_prefix(&text, bytes_of_text(BEFORE_SCHEMA)) ||
        !take_prefix(&text, schema_text) || !take_prefix(&text, bytes_of_text(BEFORE_PAYLOAD)) ||
        text.size < 2 || text.data[0] <= ' ' || text.data[0] > '{' ||
        text.data[text.size - 1] != '}')
        return NULL;
    text.size--;
    const struct json_node *payload;
    klamm_error *error = json_parser_run(&json->parser, text, arena, &payload);
    bool is_whole = !error && json_parser_rest(&json->parser).size == 0;
    klamm_error_free(error);
    return is_whole ? payload : NULL;
}

static klamm_error *parse_envelope(struct json_converter *json, struct bytes text,
                                   struct arena *arena, const klamm_schema **schema,
                                   const struct json_node **payload) {
    struct bytes schema_text = schema_cache_latest(&json->cache);
    *payload = parse_familiar(json, text, schema_text, arena);
    if (!*payload) {
        const struct json_node *root;
        klamm_error *error = json_parser_run(&json->parser, text, arena, &root);
        if (error)
            return error;
        const struct json_node *schema_node = json_node_member(root, bytes_of_text("schema"));
        *payload = json_node_member(root, bytes_of_text("payload"));
        if (!schema_node || !*payload || root->count != 2)
            return klamm_fail(
                "JsonConverter with schemas.enable requires \"schema\" and \"payload\" "
                "and no other members. For plain JSON, set schemas.enable=false");
        if (schema_node->kind != JSON_KIND_OBJECT && schema_node->kind != JSON_KIND_NULL)
            return klamm_fail("\"schema\" is %s; expected an object or null",
                              json_node_description(schema_node));
        schema_text = schema_node->text;
    }
    return klamm_error_within(schema_cache_read(&json->cache, schema_text, arena, schema),
                              "schema");
}

static klamm_error *decode_json(void *state, const char *topic, klamm_bytes bytes,
                                klamm_arena *arena, klamm_data *data) {
    (void)topic;
    struct json_converter *json = state;
    struct json_reader reader = {&arena->arena, json->writer.uses_defaults};
    *data = (klamm_data){0};
    if (!bytes.data)
        return NULL;
    const struct json_node *payload;
    data->schema = json->has_schemas ? json->fixed_schema : NULL;
    klamm_error *error =
        json->has_schemas && !json->fixed_schema
            ? parse_envelope(json, private_bytes(bytes), reader.arena, &data->schema, &payload)
            : json_parser_run(&json->parser, private_bytes(bytes), reader.arena, &payload);
    if (!error)
        error = json_read_value(&reader, payload, data->schema, &data->value);
    if (json->parser.nodes.capacity * sizeof(struct json_node) > MAX_KEPT_BYTES ||
        json->parser.unescaped.capacity > MAX_KEPT_BYTES)
        json_parser_free(&json->parser);
    return error;
}

const klamm_converter_class json_converter = {
    CONVERTER("json.JsonConverter", .keys = keys, .key_count = COUNT_OF(keys), .check = check_json),
    open_json, encode_json, decode_json, close_json};
