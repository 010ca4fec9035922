#include "connect/converters/json_reader.h"
#include "connect/data/map.h"
#include "connect/data/number.h"

static const struct json_node *member(const struct json_node *object, const char *name) {
    return json_node_member(object, bytes_of_text(name));
}

static klamm_error *copy_text(struct json_reader *reader, struct bytes text, const char **copy) {
    if (memchr(text.data, '\0', text.size))
        return klamm_fail("a name or text in a schema holds the character U+0000");
    *copy = arena_text_n(reader->arena, (const char *)text.data, text.size);
    return NULL;
}

/* As in Kafka, one that is not a string counts as absent. */
static klamm_error *read_text(struct json_reader *reader, const struct json_node *node,
                              const char **text) {
    return json_node_is(node, JSON_KIND_STRING) ? copy_text(reader, node->text, text) : NULL;
}

static klamm_error *read_type(const struct json_node *node, klamm_type *type) {
    if (!json_node_is(node, JSON_KIND_STRING))
        return klamm_fail("a schema must be an object with a \"type\"");
    for (*type = KLAMM_BOOLEAN; *type <= KLAMM_STRUCT; ++*type) {
        if (bytes_equal(node->text, bytes_of_text(json_type_name(*type))))
            return NULL;
    }
    return klamm_fail("the type \"%.*s\" is unknown; expected boolean, int8, int16, int32, int64, "
                      "float, double, string, bytes, array, map or struct",
                      (int)MIN(node->text.size, 40), node->text.data);
}

static klamm_error *read_parameters(struct json_reader *reader, const struct json_node *node,
                                    klamm_schema *schema) {
    if (!json_node_is(node, JSON_KIND_OBJECT))
        return NULL;
    klamm_value *items = ARENA_ARRAY(reader->arena, klamm_value, 2 * node->count);
    for (size_t i = 0; i < 2 * node->count; i++) {
        if (node[1 + i].kind != JSON_KIND_STRING)
            return klamm_fail("a schema's parameters must be strings");
        items[i] = string_value(node[1 + i].text);
    }
    schema->parameter_count = map_linked(items, node->count, reader->arena).as.list.count;
    klamm_property *parameters = ARENA_ARRAY(reader->arena, klamm_property, node->count);
    schema->parameters = parameters;
    klamm_error *error = NULL;
    for (size_t i = 0; !error && i < 2 * schema->parameter_count; i++)
        error = copy_text(reader, private_bytes(items[i].as.bytes),
                          i % 2 ? &parameters[i / 2].value : &parameters[i / 2].key);
    return error;
}

static klamm_error *read_schema(struct json_reader *reader, const struct json_node *node, int depth,
                                const klamm_schema **result);

static klamm_error *read_fields(struct json_reader *reader, const struct json_node *list, int depth,
                                klamm_schema *schema) {
    if (!json_node_is(list, JSON_KIND_ARRAY))
        return klamm_fail("a struct's schema needs an array of \"fields\"");
    klamm_field *fields = ARENA_ARRAY(reader->arena, klamm_field, list->count);
    schema->fields = fields;
    schema->field_count = list->count;
    const struct json_node *node = list + 1;
    for (size_t i = 0; i < list->count; i++, node = json_node_next(node)) {
        klamm_error *error = read_text(reader, member(node, "field"), &fields[i].name);
        if (!fields[i].name)
            return error ? error : klamm_fail("field %zu of a struct has no name in \"field\"", i);
        if ((error = read_schema(reader, node, depth + 1, &fields[i].schema)))
            return error_within_item(error, KLAMM_STRUCT, schema, i, depth);
    }
    return schema_check_field_names(schema, reader->arena);
}

static klamm_error *read_part(struct json_reader *reader, const struct json_node *node,
                              const char *name, int depth, const klamm_schema **part) {
    const struct json_node *found = member(node, name);
    return found ? read_schema(reader, found, depth + 1, part)
                 : klamm_fail("the schema of an array or map lacks its \"%s\"", name);
}

static klamm_error *read_contents(struct json_reader *reader, const struct json_node *node,
                                  int depth, klamm_schema *schema) {
    if (!data_type_is_list(schema->type))
        return NULL;
    if (depth >= KLAMM_MAX_DEPTH)
        return value_too_deep();
    if (schema->type == KLAMM_STRUCT)
        return read_fields(reader, member(node, "fields"), depth, schema);
    if (schema->type == KLAMM_ARRAY)
        return read_part(reader, node, "items", depth, &schema->value_schema);
    klamm_error *error = read_part(reader, node, "keys", depth, &schema->key_schema);
    return error ? error : read_part(reader, node, "values", depth, &schema->value_schema);
}

static klamm_error *read_schema(struct json_reader *reader, const struct json_node *node, int depth,
                                const klamm_schema **result) {
    klamm_schema *schema = ARENA_NEW(reader->arena, klamm_schema);
    *result = schema;
    klamm_error *error;
    if ((error = read_type(member(node, "type"), &schema->type)) ||
        (error = read_contents(reader, node, depth, schema)) ||
        (error = read_text(reader, member(node, "name"), &schema->name)) ||
        (error = read_text(reader, member(node, "doc"), &schema->doc)) ||
        (error = read_parameters(reader, member(node, "parameters"), schema)))
        return error;

    const struct json_node *optional = member(node, "optional"), *version = member(node, "version");
    schema->is_optional = json_node_is(optional, JSON_KIND_BOOLEAN) && *optional->text.data == 't';
    int64_t number = 0;
    schema->has_version =
        json_node_is(version, JSON_KIND_INTEGER) && integer_read(version->text, &number);
    schema->version = (int32_t)number;

    const struct json_node *default_node = member(node, "default");
    klamm_value default_value = {0};
    if (default_node && (error = json_read_value(reader, default_node, schema, &default_value)))
        return klamm_error_within(error, "default");
    schema->default_value = default_value;
    return NULL;
}

klamm_error *json_read_schema(struct json_reader *reader, const struct json_node *node,
                              const klamm_schema **schema) {
    *schema = NULL;
    return node->kind == JSON_KIND_NULL ? NULL : read_schema(reader, node, 0, schema);
}
