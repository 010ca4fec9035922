/* postgresql/sink/settings.h: the sink's settings. */
#pragma once

#include "../names.h"

enum { PG_SINK_KEY_COUNT = 28 };
extern const klamm_key pg_sink_keys[];
void pg_sink_check(klamm_config *config);

enum pg_verb { PG_INSERT, PG_UPSERT, PG_UPDATE, PG_DELETE };
enum pg_key_mode { PG_KEY_NONE, PG_KEY_KAFKA, PG_KEY_RECORD_KEY, PG_KEY_RECORD_VALUE };

struct pg_sink_settings {
    enum pg_verb verb;
    enum pg_key_mode key_mode;
    struct pg_list key_fields, whitelist, timestamp_fields;
    int64_t timestamp_units_per_second;
    const char *string_column;
    struct pg_name table_format; /* It has no parts if the setting is malformed. */
    const char *table_kinds;
    bool deletes, creates, evolves, replaces_null;
    size_t batch_size;
    int64_t max_retries, retry_backoff_ms;
};

struct pg_sink_settings pg_sink_settings_of(const klamm_config *config, klamm_arena *arena);
