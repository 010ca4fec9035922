/* postgresql/source/offset.h: how far a table has been read, as the worker stores it.
 *
 * The format is that of Confluent's JDBC connector, so that a connector which moves here goes on
 * from where it was. A table's partition is {"protocol": "1", "table": "SCHEMA.TABLE"} and a
 * query's is {"query": "query"}. An offset has "incrementing", or "timestamp" in milliseconds since
 * 1970 with "timestamp_nanos" for the whole fraction of its second, or all three. */
#pragma once

#include "../calendar.h"

struct pg_offset {
    bool has_timestamp, has_incrementing;
    struct pg_instant timestamp;
    int64_t incrementing;
};

/* `label` is NULL for a query. */
klamm_value pg_partition_value(const char *label, klamm_arena *arena);
klamm_error *pg_partition_check(const klamm_value *partition);

klamm_value pg_offset_value(const struct pg_offset *offset, klamm_arena *arena);
/* Null is the start of the table. */
klamm_error *pg_offset_parse(const klamm_value *value, struct pg_offset *offset);
