/* postgresql/sink/transaction.h: writes rows in one transaction and one round trip. Each is a
 * statement of its own in libpq's pipeline, so they take effect in order, and a failure names one.
 */
#pragma once

#include "../connection.h"

/* Rows that are alike share one, which is then prepared once. */
struct pg_statement {
    const char *sql;
    const char *table;
    const Oid *types;
    size_t parameter_count;
};

struct pg_write {
    const struct pg_statement *statement;
    const char *const *parameters;
    size_t record_index;
};

struct pg_blame {
    bool is_refusal; /* A row is at fault, and not the table, the role or the server. */
    size_t index;    /* Of the write; or their count, if it was the commit that failed. */
};

/* After an error nothing is written, unless the connection was lost during the commit. */
klamm_error *pg_transact(struct pg_connection *connection, const struct pg_write *writes,
                         size_t count, struct pg_blame *blame);
