/* postgresql/sink/table.h: a table that rows are about to go to, which may have to be created or
 * given columns first. It is looked up afresh for each batch, so that nothing known of it is stale.
 */
#pragma once

#include "../connection.h"
#include "row.h"

struct pg_column {
    const char *name;
    bool is_json;
};

struct pg_table {
    struct pg_connection *connection;
    const struct pg_sink_settings *settings;
    klamm_arena *arena;
    const char *topic, *quoted_name;
    bool exists;
    struct pg_column *columns; /* By name. */
    size_t column_count;
};

/* Looks up the table for a topic. Set the first four members, and connect, first. */
klamm_error *pg_table_open(struct pg_table *table);
/* NULL if there is none. */
const struct pg_column *pg_table_column(const struct pg_table *table, const char *name);
/* Makes the table fit the row, as far as the settings allow, and takes from the row any null that
 * has neither a column nor a type to make one. Where only this row is at fault, it sets `refusal`
 * instead of failing. */
klamm_error *pg_table_fit(struct pg_table *table, struct pg_row *row, klamm_error **refusal);
/* The parameter for one of the row's cells. */
klamm_error *pg_table_encode(const struct pg_table *table, const struct pg_cell *cell,
                             struct pg_parameter *parameter);
