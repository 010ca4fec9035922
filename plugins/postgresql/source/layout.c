#include "layout.h"

#include <stdlib.h>

struct column {
    const char *name;
    struct pg_type type;
    bool is_known_nullable; /* Of a view's or a query's column, nothing is known. */
    bool is_serial;
};

struct columns {
    struct column *items;
    size_t count;
};

/* A result's own description sees through domains. */
static klamm_error *describe(struct pg_connection *connection, const char *from, klamm_arena *arena,
                             struct columns *columns) {
    const struct libpq *pq = connection->pq;
    struct pg_query query = {klamm_printf(arena, "SELECT * FROM %s AS t LIMIT 0", from)};
    PGresult *result;
    klamm_error *error = pg_run(connection, query, &result);
    if (error)
        return error;
    columns->count = (size_t)pq->nfields(result);
    columns->items = klamm_allocate(arena, columns->count, sizeof(struct column));
    for (int i = 0; i < pq->nfields(result); i++)
        columns->items[i] =
            (struct column){klamm_printf(arena, "%s", pq->fname(result, i)),
                            {pq->ftype(result, i), pq->fmod(result, i), .is_optional = true}};
    pq->clear(result);
    return NULL;
}

static klamm_error *add_what_the_catalog_knows(struct pg_connection *connection, const char *from,
                                               struct columns *columns) {
    static const char sql[] =
        "SELECT attname, attnotnull, attndims,"
        " attidentity <> '' OR pg_get_expr(adbin, adrelid) LIKE 'nextval(%'"
        " FROM pg_catalog.pg_attribute JOIN pg_catalog.pg_class c ON c.oid = attrelid"
        " LEFT JOIN pg_catalog.pg_attrdef ON adrelid = attrelid AND adnum = attnum"
        " WHERE attrelid = $1::regclass AND relkind IN ('r', 'p') AND attnum > 0"
        " AND NOT attisdropped ORDER BY attnum";
    const struct libpq *pq = connection->pq;
    PGresult *result;
    klamm_error *error = pg_run(connection, (struct pg_query){sql, &from, 1}, &result);
    if (error)
        return error;
    for (int i = 0; i < pq->ntuples(result) && (size_t)i < columns->count; i++) {
        struct column *column = &columns->items[i];
        if (!pg_equal(column->name, pq->getvalue(result, i, 0)))
            break; /* This snapshot is from before a change that the lock waited for. */
        column->is_known_nullable = column->type.is_optional = *pq->getvalue(result, i, 1) != 't';
        column->type.dimension_count = (int)strtol(pq->getvalue(result, i, 2), NULL, 10);
        column->is_serial = *pq->getvalue(result, i, 3) == 't';
    }
    pq->clear(result);
    return NULL;
}

static const struct column *find(struct columns columns, const char *name) {
    for (size_t i = 0; i < columns.count; i++) {
        if (pg_equal(columns.items[i].name, name))
            return &columns.items[i];
    }
    return NULL;
}

static void add_reference(struct pg_text *text, const struct column *column) {
    pg_text_add(text, "t.");
    pg_text_add_name(text, column->name);
}

static klamm_error *no_such_column(const char *role, const char *name) {
    return klamm_fail("it has no column \"%s\" to be its %s column; names are case-sensitive", name,
                      role);
}

static klamm_error *may_be_null(const char *name) {
    return klamm_fail("the column \"%s\" may be null, and such a row would never be read; make it "
                      "NOT NULL, or set validate.non.null=false",
                      name);
}

static klamm_error *choose_timestamp(struct columns columns, struct pg_list names, bool validates,
                                     klamm_arena *arena, struct pg_layout *layout) {
    struct pg_text expression = {arena};
    bool may_all_be_null = true;
    pg_text_add(&expression, names.count > 1 ? "coalesce(" : "");
    for (size_t i = 0; i < names.count; i++) {
        const struct column *column = find(columns, names.items[i]);
        if (!column)
            return no_such_column("timestamp", names.items[i]);
        if (column->type.oid != PG_TIMESTAMP && column->type.oid != PG_TIMESTAMPTZ)
            return klamm_fail("the column \"%s\" is not a timestamp or a timestamptz",
                              column->name);
        layout->has_zone = layout->has_zone || column->type.oid == PG_TIMESTAMPTZ;
        may_all_be_null = may_all_be_null && column->is_known_nullable;
        int64_t tick_micros = 1;
        for (int digits = column->type.modifier; digits >= 0 && digits < 6; digits++)
            tick_micros *= 10;
        if (tick_micros > layout->tick_micros)
            layout->tick_micros = tick_micros;
        pg_text_add(&expression, i > 0 ? ", " : "");
        add_reference(&expression, column);
    }
    pg_text_add(&expression, names.count > 1 ? ")" : "");
    layout->timestamp = expression.data;
    return validates && may_all_be_null ? may_be_null(names.items[0]) : NULL;
}

static klamm_error *choose_incrementing(struct columns columns, const char *name, bool validates,
                                        klamm_arena *arena, struct pg_layout *layout) {
    const struct column *column = name ? find(columns, name) : NULL;
    for (size_t i = 0; !name && !column && i < columns.count; i++)
        column = columns.items[i].is_serial ? &columns.items[i] : NULL;
    if (!column)
        return name ? no_such_column("incrementing", name)
                    : klamm_fail(
                          "it has no serial or identity column; set incrementing.column.name");
    uint32_t oid = column->type.oid;
    if (oid != PG_INT2 && oid != PG_INT4 && oid != PG_INT8 && oid != PG_NUMERIC)
        return klamm_fail("the incrementing column \"%s\" is not an integer", column->name);
    struct pg_text expression = {arena};
    add_reference(&expression, column);
    layout->incrementing = expression.data;
    return validates && column->is_known_nullable ? may_be_null(column->name) : NULL;
}

static void describe_fields(struct columns columns, struct pg_mapping mapping, klamm_arena *arena,
                            struct pg_layout *layout) {
    klamm_field *fields = klamm_allocate(arena, columns.count, sizeof(*fields));
    layout->decoders = klamm_allocate(arena, columns.count, sizeof(const struct pg_decoder *));
    struct pg_text list = {arena};
    for (size_t i = 0; i < columns.count; i++) {
        const struct column *column = &columns.items[i];
        layout->decoders[i] = pg_decoder_new(column->type, mapping, arena);
        fields[i] = (klamm_field){column->name, &layout->decoders[i]->schema};
        pg_text_add(&list, i > 0 ? ", " : "");
        add_reference(&list, column);
        /* The server has the rules of db.timezone. */
        if (column->type.oid == PG_TIMESTAMP)
            pg_text_add(&list, "::timestamptz");
        else if (column->type.oid == PG_TIMESTAMP_ARRAY)
            pg_text_add(&list, "::timestamptz[]");
    }
    layout->select_list = pg_text_get(&list);
    layout->schema.fields = fields;
    layout->schema.field_count = columns.count;
}

klamm_error *pg_layout_read(struct pg_connection *connection,
                            const struct pg_source_settings *settings,
                            const struct pg_relation *relation, klamm_arena *arena,
                            struct pg_layout *layout) {
    *layout = (struct pg_layout){{KLAMM_STRUCT, .name = relation->table}};
    struct columns columns = {0};
    klamm_error *error = describe(connection, relation->from, arena, &columns);
    if (!error && relation->table)
        error = add_what_the_catalog_knows(connection, relation->from, &columns);
    for (size_t i = 0; i < columns.count && !relation->table && !error; i++) {
        if (find(columns, columns.items[i].name) != &columns.items[i])
            error = klamm_fail("it has two columns named \"%s\"; rename one with AS",
                               columns.items[i].name);
    }
    if (!error && settings->uses_timestamp)
        error = choose_timestamp(columns, relation->order.timestamps, settings->validates_non_null,
                                 arena, layout);
    if (!error && settings->uses_incrementing)
        error = choose_incrementing(columns, relation->order.incrementing,
                                    settings->validates_non_null, arena, layout);
    if (!error)
        describe_fields(columns, settings->mapping, arena, layout);
    return error;
}
