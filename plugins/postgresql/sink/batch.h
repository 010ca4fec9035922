/* postgresql/sink/batch.h: writes a run of records, and rejects those that cannot be written. */
#pragma once

#include "../connection.h"
#include "settings.h"

struct pg_batch {
    struct pg_connection *connection;
    const struct pg_sink_settings *settings;
    klamm_arena *arena;
    const klamm_record *const *records;
    bool *is_settled; /* For each record: it has been committed or rejected, and is passed over. */
    size_t count;
};

/* It takes one transaction, unless the server refuses a row. After an error, disconnect; if that
 * is retriable, call again for the rest. */
klamm_error *pg_batch_write(const struct pg_batch *batch);
