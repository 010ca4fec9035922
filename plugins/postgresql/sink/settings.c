#include "settings.h"

#include "../connection.h"

const klamm_key pg_sink_keys[] = {
    PG_COMMON_KEYS,
    {"insert.mode", KLAMM_KEY_STRING, "insert", "The statement that writes a record.", 0,
     "insert,upsert,update"},
    {"pk.mode", KLAMM_KEY_STRING, "none", "Where a row's primary key comes from.", 0,
     "none,kafka,record_key,record_value"},
    {"pk.fields", KLAMM_KEY_LIST, "", "The primary key's fields; by default all that pk.mode has."},
    {"delete.enabled", KLAMM_KEY_BOOLEAN, "false",
     "Whether a tombstone deletes its key's row. It needs pk.mode=record_key."},
    {"fields.whitelist", KLAMM_KEY_LIST, "",
     "The value's fields to write beside the key's; by default all."},
    {"table.name.format", KLAMM_KEY_STRING, "${topic}",
     "The TABLE or SCHEMA.TABLE to write, in which ${topic} stands for the record's topic."},
    {"auto.create", KLAMM_KEY_BOOLEAN, "false", "Whether to create a table that is missing."},
    {"auto.evolve", KLAMM_KEY_BOOLEAN, "false", "Whether to add columns that are missing."},
    {"batch.size", KLAMM_KEY_INT, "3000", "The most records in one transaction.", .max = INT32_MAX},
    {"max.retries", KLAMM_KEY_INT, "10", "How often in a row to retry after trouble that may pass.",
     .max = INT32_MAX},
    {"retry.backoff.ms", KLAMM_KEY_INT, "3000", "The time before a retry.", .max = INT32_MAX},
    {"replace.null.with.default", KLAMM_KEY_BOOLEAN, "true",
     "Whether a null field is written as its schema's default."},
    {"string.output.value.column.name", KLAMM_KEY_STRING, "record_value",
     "The column for a value that is just a string."},
    {"timestamp.fields.list", KLAMM_KEY_LIST, "",
     "Fields that are int64s or strings, and are to be written as timestamps."},
    {"timestamp.precision.mode", KLAMM_KEY_STRING, "microseconds",
     "What those fields count, since 1970.", 0, "microseconds,nanoseconds"},
    {"date.timezone", KLAMM_KEY_STRING, "UTC",
     "A date is written as it is, whatever db.timezone is.", KLAMM_KEY_REFUSED},
    {"trim.sensitive.log", KLAMM_KEY_BOOLEAN, "false",
     "Whether to keep the server's messages, which may quote a row, out of errors."},
};
_Static_assert(PG_COUNT_OF(pg_sink_keys) == PG_SINK_KEY_COUNT, "count the keys again");

struct pg_sink_settings pg_sink_settings_of(const klamm_config *config, klamm_arena *arena) {
    static const char *const coordinates[] = {"__connect_topic", "__connect_partition",
                                              "__connect_offset"};
    const char *verb = klamm_config_text(config, "insert.mode");
    const char *key_mode = klamm_config_text(config, "pk.mode");
    int64_t batch_size = klamm_config_integer(config, "batch.size");
    bool is_in_nanos =
        pg_equal(klamm_config_text(config, "timestamp.precision.mode"), "nanoseconds");
    struct pg_sink_settings settings = {
        .verb = pg_equal(verb, "insert")   ? PG_INSERT
                : pg_equal(verb, "upsert") ? PG_UPSERT
                                           : PG_UPDATE,
        .key_mode = pg_equal(key_mode, "none")         ? PG_KEY_NONE
                    : pg_equal(key_mode, "kafka")      ? PG_KEY_KAFKA
                    : pg_equal(key_mode, "record_key") ? PG_KEY_RECORD_KEY
                                                       : PG_KEY_RECORD_VALUE,
        .key_fields = pg_list_of(config, "pk.fields", arena),
        .whitelist = pg_list_of(config, "fields.whitelist", arena),
        .timestamp_fields = pg_list_of(config, "timestamp.fields.list", arena),
        .timestamp_units_per_second = is_in_nanos ? 1000000000 : 1000000,
        .string_column = klamm_config_text(config, "string.output.value.column.name"),
        .table_kinds = pg_table_kinds(pg_list_of(config, "table.types", arena), arena),
        .deletes = klamm_config_boolean(config, "delete.enabled"),
        .creates = klamm_config_boolean(config, "auto.create"),
        .evolves = klamm_config_boolean(config, "auto.evolve"),
        .replaces_null = klamm_config_boolean(config, "replace.null.with.default"),
        .batch_size = batch_size > 0 ? (size_t)batch_size : 1,
        .max_retries = klamm_config_integer(config, "max.retries"),
        .retry_backoff_ms = klamm_config_integer(config, "retry.backoff.ms"),
    };
    if (settings.key_mode == PG_KEY_KAFKA && settings.key_fields.count == 0)
        settings.key_fields = (struct pg_list){coordinates, PG_COUNT_OF(coordinates)};
    if (!pg_name_parse(klamm_config_text(config, "table.name.format"), arena,
                       &settings.table_format))
        settings.table_format.count = 0;
    return settings;
}

static void check_key_fields(klamm_config *config, const struct pg_sink_settings *settings) {
    struct pg_list fields = settings->key_fields;
    if (settings->key_mode == PG_KEY_KAFKA && fields.count != 3)
        klamm_config_reject(config, "pk.fields",
                            "with pk.mode=kafka, pk.fields names the topic's, the partition's and "
                            "the offset's column, or is empty");
    for (size_t i = 0; i < fields.count; i++) {
        klamm_error *error = pg_name_check("column", fields.items[i]);
        if (error)
            klamm_config_reject(config, "pk.fields", "pk.fields: %s", klamm_error_message(error));
        else if (pg_list_has((struct pg_list){fields.items, i}, fields.items[i]))
            klamm_config_reject(config, "pk.fields", "pk.fields has %s twice", fields.items[i]);
        klamm_error_free(error);
    }
}

void pg_sink_check(klamm_config *config) {
    klamm_arena *arena = klamm_arena_new();
    struct pg_sink_settings settings = pg_sink_settings_of(config, arena);
    pg_check_common_keys(config);
    check_key_fields(config, &settings);
    if (settings.verb != PG_INSERT && settings.key_mode == PG_KEY_NONE)
        klamm_config_reject(config, "pk.mode", "insert.mode=%s needs a pk.mode other than none",
                            klamm_config_text(config, "insert.mode"));
    if (settings.deletes && settings.key_mode != PG_KEY_RECORD_KEY)
        klamm_config_reject(config, "delete.enabled", "delete.enabled needs pk.mode=record_key");
    if (settings.table_format.count == 0)
        klamm_config_reject(config, "table.name.format",
                            "expected TABLE or SCHEMA.TABLE as table.name.format");
    klamm_arena_free(arena);
}
