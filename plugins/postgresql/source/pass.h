/* postgresql/source/pass.h: one pass over the rows of a table or query that are past its position.
 *
 * It is a single statement, whose rows are taken one at a time, so the server sorts at most once
 * and the worker holds one row. Several rows may have the same position. It is therefore reached,
 * and marked, only when a row with a later one comes or the pass ends: a pass that is cut short may
 * repeat rows, but skips none. In a transaction a mark must cover every row, so a poll ends at such
 * a later row, and holds it for the next. */
#pragma once

#include "layout.h"
#include "offset.h"

struct pg_position {
    struct pg_offset offset;
    /* The timestamp as its column has it, or empty if only the offset is known. For a column with
     * no zone this says more, since an hour that clocks skip has the next hour's instants. */
    char timestamp_text[48];
};

/* What is kept of a table or query between passes. */
struct pg_feed {
    struct pg_relation relation;
    const char *label; /* NULL for a query. */
    const char *topic;
    klamm_value partition;
    struct pg_position position; /* Every row up to here has been emitted. */
    int64_t due_ms;
};

struct pg_pass {
    struct pg_connection *connection;
    const struct pg_source_settings *settings;
    klamm_arena *arena, *row_arena;
    struct pg_feed *feed; /* NULL between passes. */
    struct pg_layout layout;
    struct pg_position last; /* Of the last row, or the feed's before the first. */
    bool has_moved;          /* The feed's position, since it was marked. */
    bool is_ahead;           /* Rows have been emitted that the feed's position does not cover. */
    PGresult *held_row;      /* May be NULL. */
};

/* After an error from either, the pass has ended; disconnect. */
klamm_error *pg_pass_begin(struct pg_pass *pass, struct pg_feed *feed);
/* Emits up to so many rows, waiting a moment at most, and marks what they complete. */
klamm_error *pg_pass_continue(struct pg_pass *pass, int64_t max_rows);
/* For one that is left unfinished. */
void pg_pass_drop(struct pg_pass *pass);

klamm_error *pg_feed_mark(const struct pg_feed *feed, klamm_context *context, klamm_arena *arena);
