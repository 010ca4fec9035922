#include "pass.h"

#include <inttypes.h>
#include <stdio.h>

enum { MAX_WAIT_MS = 200 };

struct statement {
    struct pg_text sql;
    const char *parameters[3];
    size_t parameter_count;
};

/* Returns its placeholder. */
static const char *add_parameter(struct statement *statement, const char *value, const char *type) {
    statement->parameters[statement->parameter_count++] = value;
    return klamm_printf(statement->sql.arena, "$%zu::%s", statement->parameter_count, type);
}

/* The time from which rows may still be written, and so none is read. A column that rounds can
 * give a later row a time that has passed, by up to a tick. */
static const char *upper_bound(const struct pg_pass *pass, struct statement *statement) {
    int64_t lag_micros = pass->settings->delay_ms * 1000 + pass->layout.tick_micros - 1;
    const char *lag = klamm_printf(pass->arena, "%" PRId64 ".%06" PRId64 " seconds",
                                   lag_micros / 1000000, lag_micros % 1000000);
    const char *instant =
        klamm_printf(pass->arena, "(now() - %s)", add_parameter(statement, lag, "interval"));
    if (pass->layout.has_zone)
        return instant;
    /* During an hour that clocks will repeat, the server takes a local time for the second one.
     * The difference holds that hour's rows back until it comes round again. */
    return klamm_printf(pass->arena, "%s::timestamp - (%s::timestamp::timestamptz - %s)", instant,
                        instant, instant);
}

static const char *lower_bound(const struct pg_pass *pass, struct statement *statement) {
    const struct pg_position *position = &pass->feed->position;
    bool has_zone = pass->layout.has_zone;
    if (*position->timestamp_text)
        return add_parameter(statement, position->timestamp_text,
                             has_zone ? "timestamptz" : "timestamp");
    struct pg_text text = {pass->arena};
    pg_text_add_timestamp(&text, position->offset.timestamp);
    const char *instant = add_parameter(statement, text.data, "timestamptz");
    if (has_zone)
        return instant;
    /* Just after clocks go forward, an instant is also a skipped time by the day before's rules. */
    const char *skipped = klamm_printf(
        pass->arena, "((%s - interval '24 hours')::timestamp + interval '24 hours')", instant);
    return klamm_printf(pass->arena,
                        "least(%s::timestamp, CASE WHEN %s::timestamptz = %s THEN %s END)", instant,
                        skipped, instant, skipped);
}

static void add_conditions(const struct pg_pass *pass, struct statement *statement) {
    const struct pg_offset *offset = &pass->feed->position.offset;
    const char *timestamp = pass->layout.timestamp, *incrementing = pass->layout.incrementing;
    struct pg_text *sql = &statement->sql;
    const char *last_id = NULL;
    if (incrementing && offset->has_incrementing && (!timestamp || offset->has_timestamp))
        last_id = add_parameter(
            statement, klamm_printf(pass->arena, "%" PRId64, offset->incrementing), "int8");
    pg_text_add(sql, " WHERE true");
    if (incrementing)
        pg_text_printf(sql, " AND %s IS NOT NULL", incrementing);
    if (timestamp)
        pg_text_printf(sql, " AND %s < %s", timestamp, upper_bound(pass, statement));
    if (timestamp && offset->has_timestamp) {
        const char *last_time = lower_bound(pass, statement);
        if (last_id)
            pg_text_printf(sql, " AND (%s, %s) > (%s, %s)", timestamp, incrementing, last_time,
                           last_id);
        else
            pg_text_printf(sql, " AND %s %s %s", timestamp, incrementing ? ">=" : ">", last_time);
    } else if (last_id) {
        pg_text_printf(sql, " AND %s > %s", incrementing, last_id);
    }
    pg_text_printf(sql, " ORDER BY %s%s%s", timestamp ? timestamp : "",
                   timestamp && incrementing ? ", " : "", incrementing ? incrementing : "");
}

/* After the fields come any incrementing value, and then any timestamp as it is and as an instant.
 */
static klamm_error *send_select(struct pg_pass *pass) {
    const struct pg_layout *layout = &pass->layout;
    struct statement statement = {{pass->arena}};
    pg_text_printf(&statement.sql, "SELECT %s", layout->select_list);
    if (layout->incrementing)
        pg_text_printf(&statement.sql, ", %s", layout->incrementing);
    if (layout->timestamp)
        pg_text_printf(&statement.sql, ", %s, %s::timestamptz", layout->timestamp,
                       layout->timestamp);
    pg_text_printf(&statement.sql, " FROM %s AS t", pass->feed->relation.from);
    if (layout->timestamp || layout->incrementing)
        add_conditions(pass, &statement);
    struct pg_connection *connection = pass->connection;
    klamm_error *error =
        pg_send(connection, (struct pg_query){statement.sql.data, statement.parameters,
                                              statement.parameter_count});
    if (!error && !connection->pq->setSingleRowMode(connection->session))
        return pg_lost(connection);
    return error;
}

klamm_error *pg_pass_begin(struct pg_pass *pass, struct pg_feed *feed) {
    klamm_arena_clear(pass->arena);
    pass->feed = feed;
    pass->last = feed->position;
    pass->has_moved = pass->is_ahead = false;
    klamm_error *error = pg_run(pass->connection, (struct pg_query){pass->settings->begin}, NULL);
    if (!error)
        error = pg_layout_read(pass->connection, pass->settings, &feed->relation, pass->arena,
                               &pass->layout);
    if (error || (error = send_select(pass)))
        pass->feed = NULL;
    return error;
}

static klamm_error *read_position(const struct pg_pass *pass, const PGresult *row,
                                  struct pg_position *position) {
    const struct libpq *pq = pass->connection->pq;
    int column = (int)pass->layout.schema.field_count;
    *position =
        (struct pg_position){{pass->layout.timestamp != NULL, pass->layout.incrementing != NULL}};
    if (position->offset.has_incrementing) {
        const char *text = pq->getvalue(row, 0, column++);
        if (!pg_parse_integer(text, &position->offset.incrementing))
            return klamm_fail("its incrementing column holds %.60s, which is no 64-bit integer",
                              text);
    }
    if (position->offset.has_timestamp) {
        snprintf(position->timestamp_text, sizeof(position->timestamp_text), "%s",
                 pq->getvalue(row, 0, column++));
        if (!pg_instant_parse(pq->getvalue(row, 0, column), &position->offset.timestamp))
            return klamm_fail("cannot read the timestamp %s", position->timestamp_text);
    }
    return NULL;
}

static bool is_same_position(const struct pg_position *a, const struct pg_position *b) {
    return a->offset.has_incrementing == b->offset.has_incrementing &&
           a->offset.incrementing == b->offset.incrementing &&
           pg_equal(a->timestamp_text, b->timestamp_text);
}

static void reach_last(struct pg_pass *pass) {
    pass->is_ahead = false;
    if (is_same_position(&pass->feed->position, &pass->last))
        return;
    pass->feed->position = pass->last;
    pass->has_moved = true;
}

static klamm_error *emit_row(struct pg_pass *pass, PGresult *row, bool may_hold) {
    const struct libpq *pq = pass->connection->pq;
    const klamm_schema *schema = &pass->layout.schema;
    struct pg_position position;
    klamm_error *error = read_position(pass, row, &position);
    if (error)
        return error;
    if (!is_same_position(&position, &pass->last)) {
        reach_last(pass);
        if (may_hold) {
            pass->held_row = row;
            return NULL;
        }
    }
    pass->last = position;
    pass->is_ahead = true;
    klamm_arena_clear(pass->row_arena);
    klamm_value *values = klamm_allocate(pass->row_arena, schema->field_count, sizeof(*values));
    for (int i = 0; i < (int)schema->field_count; i++) {
        const struct pg_decoder *decoder = pass->layout.decoders[i];
        if (!pq->getisnull(row, 0, i) && (error = decoder->decode(decoder, pq->getvalue(row, 0, i),
                                                                  (size_t)pq->getlength(row, 0, i),
                                                                  pass->row_arena, &values[i])))
            return klamm_error_within(error, "column \"%s\"", schema->fields[i].name);
    }
    klamm_record record = KLAMM_RECORD_INIT;
    record.topic = pass->feed->topic;
    record.value =
        (klamm_data){schema, klamm_list_value(KLAMM_STRUCT, values, schema->field_count)};
    return klamm_source_emit(pass->connection->context, &record);
}

/* Takes a result that is held or ready. */
static klamm_error *take_result(struct pg_pass *pass, bool may_hold, bool *has_ended) {
    struct pg_connection *connection = pass->connection;
    const struct libpq *pq = connection->pq;
    PGresult *result = pass->held_row ? pass->held_row : pq->getResult(connection->session);
    pass->held_row = NULL;
    ExecStatusType status = pq->resultStatus(result);
    klamm_error *error = status == PGRES_SINGLE_TUPLE ? emit_row(pass, result, may_hold)
                                                      : pg_error_of(connection, result);
    if (!pass->held_row)
        pq->clear(result);
    if (error || status == PGRES_SINGLE_TUPLE)
        return error;
    *has_ended = true;
    reach_last(pass);
    bool is_ready;
    if ((error = pg_await(connection, PG_FOR_EVER, &is_ready)))
        return error;
    pq->clear(pq->getResult(connection->session)); /* The NULL that ends a command. */
    return pg_run(connection, (struct pg_query){"COMMIT"}, NULL);
}

klamm_error *pg_feed_mark(const struct pg_feed *feed, klamm_context *context, klamm_arena *arena) {
    klamm_value offset = pg_offset_value(&feed->position.offset, arena);
    return klamm_source_mark(context, &feed->partition, &offset);
}

klamm_error *pg_pass_continue(struct pg_pass *pass, int64_t max_rows) {
    klamm_context *context = pass->connection->context;
    int64_t deadline_ms = pg_now_ms() + MAX_WAIT_MS;
    bool is_ready = true, has_ended = false;
    klamm_error *error = NULL;
    bool must_cover = klamm_source_transactions(context) != KLAMM_TRANSACTIONS_NONE;
    bool is_overdue = must_cover && pass->is_ahead;
    for (int64_t i = 0; i < max_rows + must_cover && is_ready && !has_ended && !error; i++) {
        if (!pass->held_row)
            error = pg_await(pass->connection, deadline_ms, &is_ready);
        if (!error && is_ready)
            error = take_result(pass, is_overdue || i == max_rows, &has_ended);
        if (pass->held_row)
            break;
    }
    if (pass->has_moved && !(must_cover && pass->is_ahead)) {
        pass->has_moved = false;
        klamm_error *marking = pg_feed_mark(pass->feed, context, pass->row_arena);
        if (error)
            klamm_error_free(marking);
        else
            error = marking;
    }
    if (error || has_ended)
        pass->feed = NULL;
    return error;
}

void pg_pass_drop(struct pg_pass *pass) {
    if (pass->held_row)
        pass->connection->pq->clear(pass->held_row);
    pass->held_row = NULL;
}
