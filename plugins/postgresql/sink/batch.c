#include "batch.h"

#include "table.h"
#include "transaction.h"

/* The batch's records as statements and parameters. */
struct plan {
    struct pg_table *tables; /* There is room for one a record, and a transform may use it. */
    size_t table_count;
    struct pg_write *writes;
    size_t count;
    struct pg_row last_row; /* That of the last write. */
};

static klamm_error *reject(const struct pg_batch *batch, size_t index, klamm_error *cause) {
    klamm_error *error =
        klamm_sink_reject(batch->connection->context, batch->records[index], cause);
    batch->is_settled[index] = !error;
    return error;
}

static klamm_error *find_table(const struct pg_batch *batch, struct plan *plan, const char *topic,
                               struct pg_table **table) {
    for (size_t i = plan->table_count; i-- > 0;) {
        *table = &plan->tables[i];
        if (pg_equal((*table)->topic, topic))
            return NULL;
    }
    *table = &plan->tables[plan->table_count++];
    **table = (struct pg_table){batch->connection, batch->settings, batch->arena, topic};
    return pg_table_open(*table);
}

/* An error is the row's alone. */
static klamm_error *add_write(struct plan *plan, const struct pg_table *table,
                              const struct pg_row *row, size_t index) {
    const char **parameters = klamm_allocate(table->arena, row->count, sizeof(*parameters));
    Oid *types = klamm_allocate(table->arena, row->count, sizeof(*types));
    for (size_t i = 0; i < row->count; i++) {
        struct pg_parameter parameter;
        klamm_error *error = pg_table_encode(table, &row->cells[i], &parameter);
        if (error)
            return error;
        parameters[i] = parameter.text;
        types[i] = parameter.oid;
    }
    const struct pg_statement *statement =
        plan->count > 0 ? plan->writes[plan->count - 1].statement : NULL;
    if (!statement || statement->table != table->quoted_name ||
        !pg_rows_are_alike(row, &plan->last_row) ||
        memcmp(types, statement->types, row->count * sizeof(*types)) != 0) {
        struct pg_statement *next = klamm_allocate(table->arena, 1, sizeof(*next));
        *next = (struct pg_statement){pg_row_statement(row, table->quoted_name, table->arena),
                                      table->quoted_name, types, row->count};
        statement = next;
    }
    plan->writes[plan->count++] = (struct pg_write){statement, parameters, index};
    plan->last_row = *row;
    return NULL;
}

static klamm_error *add_record(const struct pg_batch *batch, struct plan *plan, size_t index) {
    const klamm_record *record = batch->records[index];
    struct pg_row row;
    klamm_error *refusal = pg_row_of(record, batch->settings, batch->arena, &row);
    if (refusal)
        return reject(batch, index, refusal);
    struct pg_table *table;
    klamm_error *error = find_table(batch, plan, record->topic, &table);
    if (error)
        return error;
    if (row.verb == PG_DELETE && !table->exists) { /* A key is too little to create it from. */
        batch->is_settled[index] = true;
        return NULL;
    }
    if ((error = pg_table_fit(table, &row, &refusal)))
        return klamm_error_within(error, "table %s", table->quoted_name);
    refusal = refusal ? refusal : add_write(plan, table, &row, index);
    return refusal
               ? reject(batch, index, klamm_error_within(refusal, "table %s", table->quoted_name))
               : NULL;
}

/* A refusal undoes its whole transaction. The rows before it are then written again, and those
 * after it in transactions that start at one row and double, so that the work stays in proportion
 * to the batch however many are refused. Savepoints would do it too, but more than 64 in a
 * transaction slow the server's other sessions. */
static klamm_error *write_all(const struct pg_batch *batch, const struct plan *plan) {
    size_t size = plan->count;
    for (size_t start = 0; start < plan->count;) {
        const struct pg_write *writes = &plan->writes[start];
        if (batch->is_settled[writes->record_index]) {
            start++;
            size = 1;
            continue;
        }
        size_t count = 1;
        while (count < size && start + count < plan->count &&
               !batch->is_settled[writes[count].record_index])
            count++;
        struct pg_blame blame = {.index = count};
        klamm_error *error = pg_connect(batch->connection);
        if (error)
            return error;
        if (!(error = pg_transact(batch->connection, writes, count, &blame))) {
            for (size_t i = 0; i < count; i++)
                batch->is_settled[writes[i].record_index] = true;
            start += count;
            size = 2 * count;
        } else if (blame.is_refusal && blame.index == count && count > 1) {
            klamm_error_free(error); /* A deferred constraint does not say which row broke it. */
            size = count / 2;
        } else {
            const struct pg_write *culprit = &writes[blame.index < count ? blame.index : 0];
            error = klamm_error_within(error, "table %s", culprit->statement->table);
            if (!blame.is_refusal || (error = reject(batch, culprit->record_index, error)))
                return error;
        }
    }
    return NULL;
}

klamm_error *pg_batch_write(const struct pg_batch *batch) {
    klamm_arena_clear(batch->arena);
    struct plan plan = {
        .tables = klamm_allocate(batch->arena, batch->count, sizeof(struct pg_table)),
        .writes = klamm_allocate(batch->arena, batch->count, sizeof(struct pg_write)),
    };
    klamm_error *error = pg_connect(batch->connection);
    for (size_t i = 0; i < batch->count && !error; i++) {
        if (!batch->is_settled[i])
            error = add_record(batch, &plan, i);
    }
    return error ? error : write_all(batch, &plan);
}
