/* postgresql/sink/row.h: a record as named cells, and the statement that writes them. */
#pragma once

#include "../encode.h"
#include "settings.h"

/* As many as a table can have. */
#define PG_MAX_COLUMNS 1600

struct pg_cell {
    const char *name;
    klamm_data data;
};

struct pg_row {
    enum pg_verb verb;
    struct pg_cell *cells; /* The primary key's come first. */
    size_t count, key_count;
};

/* It borrows from the record. An error is that record's alone. */
klamm_error *pg_row_of(const klamm_record *record, const struct pg_sink_settings *settings,
                       klamm_arena *arena, struct pg_row *row);
bool pg_rows_are_alike(const struct pg_row *a, const struct pg_row *b);
/* Its parameters are the cells, in order. `table` is quoted. */
const char *pg_row_statement(const struct pg_row *row, const char *table, klamm_arena *arena);
