#include "connect/json.h"

/* jansson's iteration does not change an object, though it is not declared so. */
#define EACH_MEMBER(object, key, value) json_object_foreach((json_t *)(object), key, value)

enum { DOUBLE_DIGITS = 15 };

json_t *json_of_bytes(struct bytes bytes) {
    return bytes.data ? json_loadb((const char *)bytes.data, bytes.size, JSON_DECODE_ANY, NULL)
                      : NULL;
}

json_t *json_read(struct bytes contents, struct err *err) {
    struct buffer text = {0};
    text_decode(contents, &text);
    json_error_t error;
    json_t *value = json_loadb(buffer_text(&text), text.size, JSON_DECODE_ANY, &error);
    buffer_free(&text);
    if (value)
        return value;
    char *quotation = strstr(error.text, " near '"); /* It may be of a secret. */
    if (quotation)
        *quotation = '\0';
    err_set(err, INVALID_REQUEST, "%s, at line %d, column %d", error.text, error.line,
            error.column);
    return NULL;
}

char *json_text(const json_t *value, size_t flags, struct arena *arena) {
    struct buffer buffer = {0};
    json_append(&buffer, value, flags);
    char *text = arena_text(arena, buffer_text(&buffer));
    buffer_free(&buffer);
    return text;
}

char *json_text_take(json_t *value, struct arena *arena) {
    char *text = json_text(value, 0, arena);
    json_decref(value);
    return text;
}

const char *json_scalar_text(const json_t *value, struct arena *arena) {
    if (json_is_number(value) || json_is_boolean(value))
        return json_text(value, JSON_REAL_PRECISION(DOUBLE_DIGITS), arena);
    return json_string_value(value);
}

json_t *json_of_properties(const struct properties *properties) {
    json_t *object = json_object();
    for (size_t i = 0; i < properties->entries.count; i++) {
        const struct property *entry = &properties->entries.items[i];
        json_object_set_new(object, entry->key, json_of_text(entry->value));
    }
    return object;
}

bool json_to_properties(const json_t *object, struct properties *properties,
                        struct properties *nulls, struct err *err) {
    if (!json_is_object(object))
        return fail(err, INVALID_REQUEST, "A configuration must be a JSON object of strings");
    if (json_object_size(object) > PROPERTIES_MAX_KEYS)
        return fail(err, INVALID_REQUEST, "The configuration has %zu keys; the limit is %d",
                    json_object_size(object), PROPERTIES_MAX_KEYS);
    struct arena arena = {0};
    bool ok = true;
    const char *key;
    const json_t *member;
    EACH_MEMBER(object, key, member) {
        const char *text = json_scalar_text(member, &arena);
        if (strlen(key) > PROPERTIES_MAX_KEY_BYTES)
            ok = fail(err, INVALID_REQUEST, "A key of the configuration has over %d bytes",
                      PROPERTIES_MAX_KEY_BYTES);
        else if (text)
            properties_set(properties, key, text);
        else if (!json_is_null(member))
            ok = fail(err, INVALID_REQUEST, "The value of '%s' is %s; expected a string", key,
                      json_is_array(member) ? "an array" : "an object");
        else if (nulls)
            properties_set(nulls, key, "");
        if (!ok)
            break;
    }
    arena_free(&arena);
    return ok;
}

static json_t *json_of_scalar(const klamm_value *value) {
    if (klamm_type_is_integer(value->type))
        return json_integer(value->as.integer);
    switch (value->type) {
    case KLAMM_NULL: return json_null();
    case KLAMM_BOOLEAN: return json_boolean(value->as.boolean);
    case KLAMM_FLOAT32:
    case KLAMM_FLOAT64: return json_real(value->as.real);
    case KLAMM_STRING:
        return memchr(value->as.bytes.data, 0, value->as.bytes.size)
                   ? NULL
                   : json_stringn((const char *)value->as.bytes.data, value->as.bytes.size);
    default: return NULL;
    }
}

json_t *json_of_flat_value(const klamm_value *value, struct err *err) {
    if (value->type == KLAMM_NULL)
        return json_null();
    json_t *object = json_object();
    bool ok = value->type == KLAMM_MAP;
    for (size_t i = 0; ok && i < value->as.list.count; i++) {
        const klamm_value *pair = &value->as.list.items[2 * i];
        json_t *key = json_of_scalar(pair);
        ok = json_is_string(key) &&
             json_object_set_new(object, json_string_value(key), json_of_scalar(pair + 1)) == 0;
        json_decref(key);
    }
    if (ok)
        return object;
    json_decref(object);
    err_set(err, INVALID_REQUEST,
            "a source's partition or offset must be a map from strings to booleans, finite "
            "numbers, null or UTF-8 strings without a zero byte");
    return NULL;
}

static klamm_value scalar_of_json(const json_t *json, struct arena *arena) {
    if (json_is_integer(json))
        return klamm_integer_value(KLAMM_INT64, json_integer_value(json));
    if (json_is_real(json))
        return (klamm_value){KLAMM_FLOAT64, .as.real = json_real_value(json)};
    if (json_is_boolean(json))
        return (klamm_value){KLAMM_BOOLEAN, .as.boolean = json_is_true(json)};
    return klamm_text_value(arena_text(arena, json_string_value(json)));
}

bool json_to_flat_value(const json_t *json, struct arena *arena, klamm_value *value,
                        struct err *err) {
    *value = (klamm_value){0};
    if (!json || json_is_null(json))
        return true;
    if (!json_is_object(json))
        return fail(err, INVALID_REQUEST, "A partition or offset must be a JSON object or null");
    klamm_value *next = ARENA_ARRAY(arena, klamm_value, 2 * json_object_size(json));
    *value = klamm_list_value(KLAMM_MAP, next, json_object_size(json));
    const char *key;
    const json_t *member;
    EACH_MEMBER(json, key, member) {
        if (json_is_object(member) || json_is_array(member))
            return fail(
                err, INVALID_REQUEST,
                "Offsets may only contain primitive types as values, but field %s contains %s", key,
                json_is_array(member) ? "ARRAY" : "MAP");
        *next++ = klamm_text_value(arena_text(arena, key));
        *next++ = scalar_of_json(member, arena);
    }
    return true;
}
