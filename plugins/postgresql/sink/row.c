#include "row.h"

struct cells {
    struct pg_cell *items;
    size_t count;
};

static bool has_fields(klamm_data data) {
    return data.value.type == KLAMM_MAP || (data.value.type == KLAMM_STRUCT && data.schema);
}

static klamm_error *cell_at(klamm_data data, size_t i, klamm_arena *arena, struct pg_cell *cell) {
    const klamm_value *items = data.value.as.list.items;
    if (data.value.type == KLAMM_STRUCT) {
        const klamm_field *field = &data.schema->fields[i];
        *cell = (struct pg_cell){field->name, {field->schema, items[i]}};
        return NULL;
    }
    const klamm_value *key = &items[2 * i];
    if (key->type != KLAMM_STRING)
        return klamm_fail("a map's keys must be strings to name columns");
    *cell = (struct pg_cell){pg_copy(arena, (const char *)key->as.bytes.data, key->as.bytes.size),
                             {data.schema ? data.schema->value_schema : NULL, items[2 * i + 1]}};
    return strlen(cell->name) == key->as.bytes.size
               ? NULL
               : klamm_fail("a column's name cannot hold the character U+0000");
}

static klamm_error *fields_of(klamm_data data, klamm_arena *arena, struct cells *fields) {
    fields->count = data.value.as.list.count;
    fields->items = klamm_allocate(arena, fields->count, sizeof(struct pg_cell));
    klamm_error *error = NULL;
    for (size_t i = 0; i < fields->count && !error; i++)
        error = cell_at(data, i, arena, &fields->items[i]);
    return error;
}

static const struct pg_cell *find(struct cells cells, const char *name) {
    for (size_t i = 0; i < cells.count; i++) {
        if (pg_equal(cells.items[i].name, name))
            return &cells.items[i];
    }
    return NULL;
}

static klamm_error *pick(struct cells fields, struct pg_list names, const char *part,
                         klamm_arena *arena, struct cells *key) {
    if (names.count == 0) {
        *key = fields;
        return fields.count > 0 ? NULL : klamm_fail("the %s has no fields for a primary key", part);
    }
    *key = (struct cells){klamm_allocate(arena, names.count, sizeof(struct pg_cell)), names.count};
    for (size_t i = 0; i < names.count; i++) {
        const struct pg_cell *field = find(fields, names.items[i]);
        if (!field)
            return klamm_fail("the %s has no field \"%s\", which pk.fields names", part,
                              names.items[i]);
        key->items[i] = *field;
    }
    return NULL;
}

static klamm_error *key_from_key(klamm_data data, struct pg_list names, klamm_arena *arena,
                                 struct cells *key) {
    if (data.value.type == KLAMM_NULL)
        return klamm_fail("the record has no key, and pk.mode is record_key");
    if (has_fields(data)) {
        struct cells fields;
        klamm_error *error = fields_of(data, arena, &fields);
        return error ? error : pick(fields, names, "key", arena, key);
    }
    if (names.count != 1)
        return klamm_fail("the key has no fields, so pk.fields must name its one column");
    *key = (struct cells){klamm_allocate(arena, 1, sizeof(struct pg_cell)), 1};
    key->items[0] = (struct pg_cell){names.items[0], data};
    return NULL;
}

static struct cells key_from_place(const klamm_record *record, struct pg_list names,
                                   klamm_arena *arena) {
    klamm_value values[] = {klamm_text_value(record->topic),
                            klamm_integer_value(KLAMM_INT32, record->partition),
                            klamm_integer_value(KLAMM_INT64, record->offset)};
    struct cells key = {klamm_allocate(arena, 3, sizeof(struct pg_cell)), 3};
    for (size_t i = 0; i < key.count; i++)
        key.items[i] = (struct pg_cell){names.items[i], {NULL, values[i]}};
    return key;
}

static klamm_error *value_fields(klamm_data value, const struct pg_sink_settings *settings,
                                 klamm_arena *arena, struct cells *fields) {
    if (has_fields(value))
        return fields_of(value, arena, fields);
    if (value.value.type == KLAMM_NULL)
        return settings->deletes ? NULL
                                 : klamm_fail("the record is a tombstone; set delete.enabled, or "
                                              "drop it with the Filter transform");
    if (value.value.type != KLAMM_STRING)
        return klamm_fail("the value is not a struct, a map or a string; check value.converter, or "
                          "name its column with the HoistField transform");
    *fields = (struct cells){klamm_allocate(arena, 1, sizeof(struct pg_cell)), 1};
    fields->items[0] = (struct pg_cell){settings->string_column, value};
    return NULL;
}

static klamm_error *add_cell(struct pg_row *row, struct pg_cell cell, bool replaces_null) {
    if (row->count == PG_MAX_COLUMNS)
        return klamm_fail("the record has more fields than the %d columns that a table can",
                          PG_MAX_COLUMNS);
    if (replaces_null && cell.data.value.type == KLAMM_NULL && cell.data.schema)
        cell.data.value = cell.data.schema->default_value;
    if (row->count < row->key_count && cell.data.value.type == KLAMM_NULL)
        return klamm_fail("the primary key's field \"%s\" is null", cell.name);
    row->cells[row->count++] = cell;
    return pg_name_check("column", cell.name);
}

klamm_error *pg_row_of(const klamm_record *record, const struct pg_sink_settings *settings,
                       klamm_arena *arena, struct pg_row *row) {
    struct cells fields = {0}, key = {0};
    klamm_error *error = value_fields(record->value, settings, arena, &fields);
    if (!error && settings->key_mode == PG_KEY_KAFKA)
        key = key_from_place(record, settings->key_fields, arena);
    else if (!error && settings->key_mode == PG_KEY_RECORD_KEY)
        error = key_from_key(record->key, settings->key_fields, arena, &key);
    else if (!error && settings->key_mode == PG_KEY_RECORD_VALUE)
        error = pick(fields, settings->key_fields, "value", arena, &key);
    *row = (struct pg_row){record->value.value.type == KLAMM_NULL ? PG_DELETE : settings->verb,
                           klamm_allocate(arena, key.count + fields.count, sizeof(struct pg_cell)),
                           .key_count = key.count};
    for (size_t i = 0; i < key.count && !error; i++)
        error = add_cell(row, key.items[i], settings->replaces_null);
    for (size_t i = 0; i < fields.count && !error; i++) {
        const char *name = fields.items[i].name;
        if (!find(key, name) &&
            (settings->whitelist.count == 0 || pg_list_has(settings->whitelist, name)))
            error = add_cell(row, fields.items[i], settings->replaces_null);
    }
    if (!error && row->count == 0)
        return klamm_fail("the record has no field to write");
    return error;
}

bool pg_rows_are_alike(const struct pg_row *a, const struct pg_row *b) {
    bool is_alike = a->verb == b->verb && a->count == b->count && a->key_count == b->key_count;
    for (size_t i = 0; is_alike && i < a->count; i++)
        is_alike = pg_equal(a->cells[i].name, b->cells[i].name);
    return is_alike;
}

enum form { NAME, PARAMETER, NAME_IS_PARAMETER };

static void add_cells(struct pg_text *sql, const struct pg_row *row, size_t start, size_t end,
                      enum form form, const char *separator) {
    for (size_t i = start; i < end; i++) {
        pg_text_add(sql, i > start ? separator : "");
        if (form != PARAMETER)
            pg_text_add_name(sql, row->cells[i].name);
        if (form != NAME)
            pg_text_printf(sql, "%s$%zu", form == PARAMETER ? "" : " = ", i + 1);
    }
}

static void add_insert(struct pg_text *sql, const struct pg_row *row, const char *table) {
    /* Without the alias, a table named "excluded" could not be written. */
    pg_text_printf(sql, "INSERT INTO %s AS t (", table);
    add_cells(sql, row, 0, row->count, NAME, ", ");
    pg_text_add(sql, ") VALUES (");
    add_cells(sql, row, 0, row->count, PARAMETER, ", ");
    pg_text_add(sql, ")");
    if (row->verb != PG_UPSERT)
        return;
    pg_text_add(sql, " ON CONFLICT (");
    add_cells(sql, row, 0, row->key_count, NAME, ", ");
    pg_text_add(sql, row->count == row->key_count ? ") DO NOTHING" : ") DO UPDATE SET ");
    for (size_t i = row->key_count; i < row->count; i++) {
        pg_text_add(sql, i > row->key_count ? ", " : "");
        pg_text_add_name(sql, row->cells[i].name);
        pg_text_add(sql, " = excluded.");
        pg_text_add_name(sql, row->cells[i].name);
    }
}

const char *pg_row_statement(const struct pg_row *row, const char *table, klamm_arena *arena) {
    struct pg_text sql = {arena};
    if (row->verb == PG_INSERT || row->verb == PG_UPSERT) {
        add_insert(&sql, row, table);
        return sql.data;
    }
    if (row->verb == PG_DELETE) {
        pg_text_printf(&sql, "DELETE FROM %s", table);
    } else if (row->count == row->key_count) { /* There is nothing to set. */
        pg_text_printf(&sql, "SELECT FROM %s", table);
    } else {
        pg_text_printf(&sql, "UPDATE %s SET ", table);
        add_cells(&sql, row, row->key_count, row->count, NAME_IS_PARAMETER, ", ");
    }
    pg_text_add(&sql, " WHERE ");
    add_cells(&sql, row, 0, row->key_count, NAME_IS_PARAMETER, " AND ");
    return sql.data;
}
