/* postgresql/source/settings.h: the source's settings. */
#pragma once

#include "../decode.h"

enum { PG_SOURCE_KEY_COUNT = 39 };
extern const klamm_key pg_source_keys[];
void pg_source_check(klamm_config *config);
klamm_error *pg_source_check_exactly_once(const klamm_config *config);

/* What a task needs of them. */
struct pg_source_settings {
    const char *query; /* NULL for tables. */
    const char *topic_prefix;
    const char *begin; /* The statement that starts a transaction. */
    bool uses_timestamp, uses_incrementing, validates_non_null;
    int64_t delay_ms;
    struct pg_mapping mapping;
};

struct pg_source_settings pg_source_settings_of(const klamm_config *config, klamm_arena *arena);

/* The columns that order a table's rows. */
struct pg_order_columns {
    struct pg_list timestamps; /* The first that is not null counts. */
    const char *incrementing;  /* NULL for the table's serial or identity column. */
};

/* `table` is SCHEMA.TABLE, or NULL for a query. */
klamm_error *pg_order_columns_of(const klamm_config *config, const char *table, klamm_arena *arena,
                                 struct pg_order_columns *columns);
