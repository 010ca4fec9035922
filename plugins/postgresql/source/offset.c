#include "offset.h"

static klamm_value map_of(const klamm_value *items, size_t item_count, klamm_arena *arena) {
    klamm_value *copy = klamm_allocate(arena, item_count, sizeof(*copy));
    memcpy(copy, items, item_count * sizeof(*copy));
    return klamm_list_value(KLAMM_MAP, copy, item_count / 2);
}

klamm_value pg_partition_value(const char *label, klamm_arena *arena) {
    klamm_value query[] = {klamm_text_value("query"), klamm_text_value("query")};
    klamm_value table[] = {klamm_text_value("protocol"), klamm_text_value("1"),
                           klamm_text_value("table"), klamm_text_value(label)};
    return label ? map_of(table, PG_COUNT_OF(table), arena)
                 : map_of(query, PG_COUNT_OF(query), arena);
}

/* A null `text` stands for any. */
static bool has_text(const klamm_value *map, const char *key, const char *text) {
    const klamm_value *value = klamm_map_get(map, key);
    return value && value->type == KLAMM_STRING &&
           (!text || (value->as.bytes.size == strlen(text) &&
                      memcmp(value->as.bytes.data, text, strlen(text)) == 0));
}

klamm_error *pg_partition_check(const klamm_value *partition) {
    if ((has_text(partition, "query", "query") && partition->as.list.count == 1) ||
        (has_text(partition, "protocol", "1") && has_text(partition, "table", NULL) &&
         partition->as.list.count == 2))
        return NULL;
    return klamm_fail(
        "expected the partition {\"protocol\": \"1\", \"table\": \"SCHEMA.TABLE\"} or "
        "{\"query\": \"query\"}");
}

klamm_value pg_offset_value(const struct pg_offset *offset, klamm_arena *arena) {
    klamm_value items[6];
    size_t count = 0;
    if (offset->has_incrementing) {
        items[count++] = klamm_text_value("incrementing");
        items[count++] = klamm_integer_value(KLAMM_INT64, offset->incrementing);
    }
    int64_t timestamp_ms;
    if (offset->has_timestamp && pg_instant_count(offset->timestamp, 1000, &timestamp_ms)) {
        items[count++] = klamm_text_value("timestamp");
        items[count++] = klamm_integer_value(KLAMM_INT64, timestamp_ms);
        items[count++] = klamm_text_value("timestamp_nanos");
        items[count++] = klamm_integer_value(KLAMM_INT64, (int64_t)offset->timestamp.micros * 1000);
    }
    return map_of(items, count, arena);
}

static bool get_integer(const klamm_value *map, const char *key, int64_t *number) {
    const klamm_value *value = klamm_map_get(map, key);
    if (!value || !klamm_type_is_integer(value->type))
        return false;
    *number = value->as.integer;
    return true;
}

klamm_error *pg_offset_parse(const klamm_value *value, struct pg_offset *offset) {
    *offset = (struct pg_offset){0};
    if (value->type == KLAMM_NULL)
        return NULL;
    int64_t timestamp_ms = 0, nanos = 0;
    offset->has_incrementing = get_integer(value, "incrementing", &offset->incrementing);
    offset->has_timestamp = get_integer(value, "timestamp", &timestamp_ms);
    bool has_nanos = offset->has_timestamp && get_integer(value, "timestamp_nanos", &nanos);
    size_t count = (size_t)offset->has_incrementing + offset->has_timestamp + has_nanos;
    if (value->type != KLAMM_MAP || value->as.list.count != count || nanos < 0 || nanos > 999999999)
        return klamm_fail(
            "expected an offset with whole numbers as \"incrementing\", as "
            "\"timestamp\" in ms, and perhaps as \"timestamp_nanos\" below a billion");
    offset->timestamp = pg_instant_of(timestamp_ms, 1000);
    if (has_nanos)
        offset->timestamp.micros = (int32_t)(nanos / 1000);
    return NULL;
}
