/* postgresql/names.h: the names of tables, as settings, statements, tasks and topics spell them. */
#pragma once

#include "text.h"

/* The server would silently cut a longer name, and so confuse two that start alike. */
#define PG_MAX_NAME_BYTES 63

/* A table, perhaps after its schema, perhaps after its database. */
struct pg_name {
    const char *parts[3];
    size_t count;
};

/* Splits at dots. A part may be in double quotes, as in SQL, but keeps its case either way. */
bool pg_name_parse(const char *text, klamm_arena *arena, struct pg_name *name);
/* For a statement. */
const char *pg_name_quote(const struct pg_name *name, klamm_arena *arena);
/* Fails for one that is empty or too long. `what` is "table" or "column". */
klamm_error *pg_name_check(const char *what, const char *name);
/* Fills in each ${topic}. Whatever the topic holds stays within its part. */
struct pg_name pg_name_for_topic(const struct pg_name *format, const char *topic,
                                 klamm_arena *arena);

/* SCHEMA.TABLE for a task's settings and offsets, with %XX for any byte that could be taken for a
 * separator, a space or a reference to a secret. */
const char *pg_label_of(const char *schema, const char *table, klamm_arena *arena);
bool pg_label_parse(const char *label, klamm_arena *arena, struct pg_name *name);

/* Where a topic's name cannot have a character of the table's, it has "_" for one of ASCII and the
 * bytes in hexadecimal for any other. */
const char *pg_topic_of(const char *prefix, const char *table, klamm_arena *arena);

/* The letters of pg_class.relkind for a list such as "TABLE", "VIEW"; NULL if one is unknown. */
const char *pg_table_kinds(struct pg_list types, klamm_arena *arena);
#define PG_TABLE_TYPES "TABLE, PARTITIONED TABLE, VIEW, MATERIALIZED VIEW and FOREIGN TABLE"
