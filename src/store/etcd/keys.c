#include "store/etcd/keys.h"

#include "base/base64.h"
#include "base/text.h"

#include <inttypes.h>

static json_t *bytes_json(struct bytes bytes) {
    struct buffer text = {0};
    base64_encode(bytes, &text);
    json_t *json = json_stringn_nocheck(buffer_text(&text), text.size);
    buffer_free(&text);
    return json;
}

static json_t *key_json(const char *key) { return key ? bytes_json(bytes_of_text(key)) : NULL; }

static json_t *number_json(int64_t number) { return json_sprintf("%" PRId64, number); }

/* The bytes have a terminator after them. */
static bool parse_bytes(const json_t *json, struct arena *arena, struct bytes *out) {
    struct buffer bytes = {0};
    struct bytes text = {(const uint8_t *)json_string_value(json), json_string_length(json)};
    bool ok = base64_decode(text, &bytes);
    *out = (struct bytes){(const uint8_t *)arena_text_n(arena, buffer_text(&bytes), bytes.size),
                          bytes.size};
    buffer_free(&bytes);
    return ok;
}

static bool parse_revision(const json_t *reply, int64_t *revision, struct err *err) {
    const char *text =
        json_string_value(json_object_get(json_object_get(reply, "header"), "revision"));
    return (text && text_to_i64(text, revision)) ||
           fail(err, REQUEST_TIMED_OUT, "etcd answered without a revision");
}

bool keys_read(struct gateway *gateway, struct key_range range, struct arena *arena,
               struct key_values *out, struct err *err) {
    json_t *request = json_pack("{so so* so}", "key", key_json(range.from), "range_end",
                                key_json(range.to), "revision", number_json(range.revision));
    json_t *reply = gateway_call_take(gateway, "kv/range", request, range.size_bytes, err);
    if (!reply)
        return false;
    const json_t *found = json_object_get(reply, "kvs");
    out->count = json_array_size(found);
    out->items = ARENA_ARRAY(arena, struct key_value, out->count);
    bool ok = parse_revision(reply, &out->revision, err);
    for (size_t i = 0; ok && i < out->count; i++) {
        const json_t *item = json_array_get(found, i);
        struct bytes key;
        ok = (parse_bytes(json_object_get(item, "key"), arena, &key) &&
              parse_bytes(json_object_get(item, "value"), arena, &out->items[i].value)) ||
             fail(err, REQUEST_TIMED_OUT, "etcd answered with a key or value that is not base64");
        out->items[i].key = (const char *)key.data;
    }
    json_decref(reply);
    return ok;
}

static void add_take(json_t **array, json_t *item) {
    if (!*array)
        *array = json_array();
    ASSERT(json_array_append_new(*array, item) == 0);
}

void key_change_require(struct key_change *change, const char *key, struct bytes value) {
    add_take(&change->conditions, value.data
                                      ? json_pack("{so ss so}", "key", key_json(key), "target",
                                                  "VALUE", "value", bytes_json(value))
                                      : json_pack("{so ss ss}", "key", key_json(key), "target",
                                                  "VERSION", "version", "0"));
}

void key_change_put(struct key_change *change, const char *key, struct bytes value) {
    add_take(&change->operations, json_pack("{s{so so}}", "request_put", "key", key_json(key),
                                            "value", bytes_json(value)));
    change->size_bytes += value.size;
}

void key_change_delete(struct key_change *change, const char *from, const char *to) {
    add_take(&change->operations, json_pack("{s{so so}}", "request_delete_range", "key",
                                            key_json(from), "range_end", key_json(to)));
}

void key_change_free(struct key_change *change) {
    json_decref(change->conditions);
    json_decref(change->operations);
    *change = (struct key_change){0};
}

bool key_change_commit(struct key_change *change, struct gateway *gateway,
                       struct key_outcome *outcome, struct err *err) {
    json_t *request =
        json_pack("{so* so*}", "compare", change->conditions, "success", change->operations);
    json_t *reply = gateway_call_take(gateway, "kv/txn", request, change->size_bytes, err);
    *change = (struct key_change){0};
    outcome->conditions_held = json_is_true(json_object_get(reply, "succeeded"));
    bool ok = reply && parse_revision(reply, &outcome->revision, err);
    json_decref(reply);
    return ok;
}

bool keys_compact(struct gateway *gateway, int64_t revision, struct err *err) {
    json_t *request = json_pack("{so}", "revision", number_json(revision));
    json_t *reply = gateway_call_take(gateway, "kv/compaction", request, 0, err);
    bool ok = reply || err->code == OFFSET_OUT_OF_RANGE;
    json_decref(reply);
    return ok;
}
