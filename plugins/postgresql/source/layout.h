/* postgresql/source/layout.h: the columns that a table or query has now, as a schema, and those
 * among them that order its rows. */
#pragma once

#include "../connection.h"
#include "settings.h"

/* A table or a query. */
struct pg_relation {
    const char *from;  /* For a FROM clause. */
    const char *table; /* Its own name, or NULL for a query. */
    struct pg_order_columns order;
};

/* Its expressions are for a statement that calls the relation `t`. */
struct pg_layout {
    klamm_schema schema;
    const struct pg_decoder **decoders;   /* One for each field. */
    const char *select_list;              /* An expression for each field. */
    const char *timestamp, *incrementing; /* Each is NULL if the mode has no use for it. */
    bool has_zone;                        /* The timestamp's type. */
    int64_t tick_micros;                  /* What the timestamp is rounded to. */
};

/* Call it in a transaction, whose lock then keeps the columns as they are. */
klamm_error *pg_layout_read(struct pg_connection *connection,
                            const struct pg_source_settings *settings,
                            const struct pg_relation *relation, klamm_arena *arena,
                            struct pg_layout *layout);
