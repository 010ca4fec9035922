#include "table.h"

#include <stdlib.h>

/* A bad name or default, a system column's name, and too many columns. */
#define STATES_OF_A_ROW "22 42701 54"

static int compare_names(const void *a, const void *b) {
    return strcmp(((const struct pg_column *)a)->name, ((const struct pg_column *)b)->name);
}

const struct pg_column *pg_table_column(const struct pg_table *table, const char *name) {
    return bsearch(&(struct pg_column){name}, table->columns, table->column_count,
                   sizeof(struct pg_column), compare_names);
}

static klamm_error *read_columns(struct pg_table *table) {
    /* A table with no columns has one row here, with no name. */
    static const char sql[] =
        "SELECT relkind, attname, (SELECT typoutput IN ('json_out'::regproc, 'jsonb_out'::regproc)"
        " FROM pg_catalog.pg_type y WHERE y.oid = atttypid),"
        " relnamespace = 'pg_catalog'::regnamespace"
        " FROM pg_catalog.pg_class c LEFT JOIN pg_catalog.pg_attribute"
        " ON attrelid = c.oid AND attnum > 0 AND NOT attisdropped WHERE c.oid = to_regclass($1)";
    const struct libpq *pq = table->connection->pq;
    PGresult *result;
    klamm_error *error =
        pg_run(table->connection, (struct pg_query){sql, &table->quoted_name, 1}, &result);
    if (error)
        return error;
    table->column_count = (size_t)pq->ntuples(result);
    table->exists = table->column_count > 0;
    table->columns = klamm_allocate(table->arena, table->column_count, sizeof(struct pg_column));
    for (int i = 0; i < pq->ntuples(result); i++)
        table->columns[i] = (struct pg_column){
            pg_copy(table->arena, pq->getvalue(result, i, 1), (size_t)pq->getlength(result, i, 1)),
            *pq->getvalue(result, i, 2) == 't'};
    qsort(table->columns, table->column_count, sizeof(struct pg_column), compare_names);
    /* The catalog comes first in every search path, so a topic's name could lead there. */
    if (table->exists && *pq->getvalue(result, 0, 3) == 't')
        error = klamm_fail("it is a system catalog; put a schema in table.name.format");
    else if (table->exists && !strchr(table->settings->table_kinds, *pq->getvalue(result, 0, 0)))
        error = klamm_fail("it is not of a kind that table.types lists");
    pq->clear(result);
    return error;
}

klamm_error *pg_table_open(struct pg_table *table) {
    struct pg_name name =
        pg_name_for_topic(&table->settings->table_format, table->topic, table->arena);
    for (size_t i = 0; i < name.count; i++) {
        klamm_error *error = pg_name_check("table", name.parts[i]);
        if (error)
            return klamm_error_within(error, "shorten table.name.format, or use RegexRouter");
    }
    table->quoted_name = pg_name_quote(&name, table->arena);
    klamm_error *error = read_columns(table);
    if (!error && !table->exists && !table->settings->creates)
        error = klamm_fail("it does not exist; create it, or set auto.create");
    return klamm_error_within(error, "table %s", table->quoted_name);
}

static bool is_listed_timestamp(const struct pg_table *table, const struct pg_cell *cell) {
    klamm_type type = cell->data.schema ? cell->data.schema->type : cell->data.value.type;
    return (type == KLAMM_INT64 || type == KLAMM_STRING) &&
           pg_list_has(table->settings->timestamp_fields, cell->name);
}

klamm_error *pg_table_encode(const struct pg_table *table, const struct pg_cell *cell,
                             struct pg_parameter *parameter) {
    klamm_error *error;
    if (is_listed_timestamp(table, cell)) {
        error = pg_encode_timestamp(cell->data, table->settings->timestamp_units_per_second,
                                    table->arena, parameter);
    } else {
        const struct pg_column *column =
            cell->data.value.type == KLAMM_ARRAY ? pg_table_column(table, cell->name) : NULL;
        error = pg_encode(cell->data, column && column->is_json, table->arena, parameter);
    }
    return klamm_error_within(error, "field \"%s\"", cell->name);
}

/* A definition takes no parameters, so the server is asked to quote the value. */
static klamm_error *add_default(struct pg_table *table, struct pg_text *sql, struct pg_cell cell,
                                klamm_error **refusal) {
    struct pg_parameter parameter;
    cell.data.value = cell.data.schema->default_value;
    if ((*refusal = pg_table_encode(table, &cell, &parameter)))
        return NULL;
    PGresult *result;
    struct pg_query query = {"SELECT quote_literal($1::text)", &parameter.text, 1};
    klamm_error *error = pg_run(table->connection, query, &result);
    if (!error) {
        pg_text_printf(sql, " DEFAULT %s", table->connection->pq->getvalue(result, 0, 0));
        table->connection->pq->clear(result);
    }
    return error;
}

static klamm_error *add_definition(struct pg_table *table, struct pg_text *sql,
                                   const struct pg_cell *cell, klamm_error **refusal) {
    const klamm_schema *schema = cell->data.schema;
    bool has_default = schema && schema->default_value.type != KLAMM_NULL;
    pg_text_add_name(sql, cell->name);
    pg_text_printf(sql, " %s",
                   is_listed_timestamp(table, cell) ? "timestamptz"
                                                    : pg_column_type(cell->data, table->arena));
    /* Rows that are already there have only the default to offer. */
    if (schema && !schema->is_optional && (has_default || !table->exists))
        pg_text_add(sql, " NOT NULL");
    return has_default ? add_default(table, sql, *cell, refusal) : NULL;
}

/* Creates the table, or adds the columns that it lacks. */
static klamm_error *define(struct pg_table *table, const struct pg_row *row,
                           klamm_error **refusal) {
    struct pg_text sql = {table->arena};
    pg_text_printf(&sql, table->exists ? "ALTER TABLE %s " : "CREATE TABLE %s (",
                   table->quoted_name);
    const char *separator = "";
    for (size_t i = 0; i < row->count; i++) {
        if (pg_table_column(table, row->cells[i].name))
            continue;
        pg_text_printf(&sql, "%s%s", separator, table->exists ? "ADD IF NOT EXISTS " : "");
        separator = ", ";
        klamm_error *error = add_definition(table, &sql, &row->cells[i], refusal);
        if (error || *refusal)
            return error;
    }
    if (!table->exists) {
        for (size_t i = 0; i < row->key_count; i++) {
            pg_text_add(&sql, i == 0 ? ", PRIMARY KEY (" : ", ");
            pg_text_add_name(&sql, row->cells[i].name);
        }
        pg_text_add(&sql, row->key_count > 0 ? "))" : ")");
    }
    klamm_error *error = pg_run(table->connection, (struct pg_query){sql.data}, NULL);
    if (!error)
        klamm_log(table->connection->context, KLAMM_INFO, "%s the table %s",
                  table->exists ? "added columns to" : "created", table->quoted_name);
    return error;
}

static klamm_error *change(struct pg_table *table, const struct pg_row *row,
                           klamm_error **refusal) {
    bool existed = table->exists;
    klamm_error *failure = define(table, row, refusal);
    if (*refusal || klamm_error_is_retriable(failure))
        return failure;
    if (failure && pg_state_is_in(table->connection, STATES_OF_A_ROW)) {
        *refusal = failure;
        return NULL;
    }
    klamm_error *error = read_columns(table);
    if (!error && failure && (existed || !table->exists))
        return failure;
    klamm_error_free(failure); /* Another task was creating it at the same time. */
    return error;
}

/* Returns the first cell that has no column. */
static const struct pg_cell *trim(const struct pg_table *table, struct pg_row *row) {
    const struct pg_cell *missing = NULL;
    size_t kept = 0;
    for (size_t i = 0; i < row->count; i++) {
        struct pg_cell cell = row->cells[i];
        bool has_column = pg_table_column(table, cell.name) != NULL;
        if (!has_column && !cell.data.schema && cell.data.value.type == KLAMM_NULL)
            continue;
        if (!has_column && !missing)
            missing = &row->cells[kept];
        row->cells[kept++] = cell;
    }
    row->count = kept;
    return missing;
}

klamm_error *pg_table_fit(struct pg_table *table, struct pg_row *row, klamm_error **refusal) {
    const struct pg_cell *missing = trim(table, row);
    klamm_error *error = NULL;
    if (row->count == 0) {
        *refusal = klamm_fail("the record has no field to write");
        return NULL;
    }
    if (!table->exists) {
        error = change(table, row, refusal);
        missing = trim(table, row);
    }
    if (!error && !*refusal && missing) {
        if (table->settings->evolves && row->verb != PG_DELETE)
            error = change(table, row, refusal);
        else
            *refusal = klamm_fail("it has no column \"%s\"; add it, set auto.evolve, or leave the "
                                  "field out with fields.whitelist",
                                  missing->name);
    }
    return error;
}
